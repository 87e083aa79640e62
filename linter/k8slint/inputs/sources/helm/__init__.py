"""Helm charts: loading, rendering, and tracing the output back to templates and values."""
