"""Scheduling gates and Kueue's queues."""
