"""Pods that no new node will help, and pods that stay on a failed one."""
