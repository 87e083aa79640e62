"""What the disruption controller and the Eviction API make of budgets."""
