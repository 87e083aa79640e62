"""From the paths of a run to its targets."""
