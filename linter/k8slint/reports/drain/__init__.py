"""The formats of `k8slint drain`."""
