"""Where pods can run."""
