"""The fix for most mistakes in a PDB's `minAvailable` or `maxUnavailable`."""

from k8slint import Budget, Cluster, Edit, Fix
from k8slint.controllers.budgets.advice import can_count_replicas
from k8slint.model.budgets import MAX_UNAVAILABLE


def one_at_a_time(cluster: Cluster, budget: Budget, risk: str) -> Fix | None:
    """Return a fix that sets `maxUnavailable: 1`, or None if that would not work for the pods."""
    return limiting(budget, MAX_UNAVAILABLE, risk) if can_count_replicas(cluster, budget) else None


def limiting(budget: Budget, field: str, risk: str) -> Fix:
    """Return a fix that replaces the PDB's limit with a `minAvailable` or `maxUnavailable` of 1."""
    edits = [Edit("set", budget.object.at("spec", field), 1)]
    if budget.limit and budget.limit.field not in (field, ""):
        edits.insert(0, Edit("rename", budget.limit_at, field))
    return Fix(f"use `{field}: 1`", edits, risk)
