"""The Eviction API's answer, which every autoscaler and `kubectl drain` must get past."""

from typing import Literal

from k8slint.autoscalers.disruption import allowance, tally
from k8slint.core.values import integer
from k8slint.model.budgets import Budget
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod

Eviction = Literal["allowed", "budget-exhausted", "multiple-budgets", "unknown"]


def eviction_of(cluster: Cluster, pod: Pod) -> Eviction:
    if pod.phase == "Pending" or pod.finished or pod.deleting or cluster.size(pod).least == 0:
        return "allowed"
    budgets = cluster.budgets_of(pod)
    if len(budgets) > 1:
        return "multiple-budgets"
    if pod.set.guarded or cluster.may_have_other_budgets(pod):
        return "unknown"
    if not budgets or (pod.readiness != "True" and _lets_unready_go(cluster, budgets[0])):
        return "allowed"
    exhausted = _is_stale(budgets[0]) or allowance(cluster, budgets[0]).exhausted
    return "unknown" if exhausted is None else "budget-exhausted" if exhausted else "allowed"


def _lets_unready_go(cluster: Cluster, budget: Budget) -> bool:
    if budget.always_allows_unhealthy:
        return True
    counts = tally(cluster, budget)
    return counts is not None and not counts.unscalable and counts.healthy >= counts.must_stay > 0


def _is_stale(budget: Budget) -> bool:
    """The API refuses until the controller has caught up with the budget's last change."""
    observed = integer((budget.status or {}).get("observedGeneration"))
    return observed is not None and observed < (
        integer(budget.object.metadata.get("generation")) or 0
    )
