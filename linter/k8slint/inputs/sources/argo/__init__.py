"""Argo CD's Application."""
