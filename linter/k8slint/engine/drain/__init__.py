"""The steps of `k8slint drain`."""
