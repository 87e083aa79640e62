"""Helmfile, read without running it."""
