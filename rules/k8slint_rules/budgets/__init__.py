"""PodDisruptionBudgets that block, or that protect nothing."""
