"""Two runs and their difference: `--since`, and `drain --against`."""
