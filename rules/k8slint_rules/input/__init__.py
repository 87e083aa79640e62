"""Manifests that the API server rejects or misreads."""
