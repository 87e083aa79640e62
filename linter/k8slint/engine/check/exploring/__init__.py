"""Exploring: finds the faults behind a chart's switches, each with the values that show it."""
