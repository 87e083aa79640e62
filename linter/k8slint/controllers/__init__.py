"""What the real controllers decide about a cluster."""
