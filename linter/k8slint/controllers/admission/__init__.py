"""What the API server and webhooks reject."""
