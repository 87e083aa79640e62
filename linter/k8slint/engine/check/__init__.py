"""The steps of `k8slint check`: collect, judge, accept and report."""
