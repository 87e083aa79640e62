"""A chart's switches: the values that decide which objects it prints, and how they are named."""
