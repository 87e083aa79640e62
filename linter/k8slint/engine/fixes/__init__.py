"""`--fix` and `--diff`."""
