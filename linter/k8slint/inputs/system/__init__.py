"""Files, programs and threads."""
