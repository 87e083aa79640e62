"""Drives a run: settings, plugins, rules and what becomes of their findings."""
