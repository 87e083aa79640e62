"""Pods that no new node will help, and pods that outstay a failed one."""
