"""Drives a run: settings, plugins, rules, findings and fixes."""
