"""Kustomizations: what they take in, building them, and who wrote each field."""
