"""What keeps a node from being removed."""
