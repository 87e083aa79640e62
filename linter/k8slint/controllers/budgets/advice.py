"""Messages that explain why a PDB allows no eviction, and how to fix it."""

from k8slint.controllers.budgets.disruption import Blockage, replicas_needed
from k8slint.controllers.budgets.operators import operator_budget
from k8slint.core.wording import plural
from k8slint.model.budgets import MAX_UNAVAILABLE, Budget
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.selection import Selection
from k8slint.model.workloads import POD_NAME


def explain_blockage(budget: Budget, blocked: Blockage) -> str:
    """Return the reason why a PDB allows no eviction, with the numbers that show it."""
    limit = budget.limit
    counts = blocked.tally
    if budget.made_by_operator:
        return budget.made_by_operator.why
    if limit is None or not limit.field:
        return "a PDB with neither `minAvailable` nor `maxUnavailable` allows no eviction"
    if counts.unscalable:
        return (
            f"the PDB needs a replica count, but {counts.unscalable[0].subject} has no "
            "scale subresource"
        )
    if blocked.when == "now":
        return (
            f"{counts.healthy} of {counts.expected} pods are healthy, and {counts.must_stay} must "
            "stay available"
        )
    if not counts.expected:
        return "the PDB needs a controller's replica count, but its pods have no controller"
    if not counts.is_exact or limit.field == MAX_UNAVAILABLE:
        return "every pod must stay available"
    if counts.must_stay > counts.healthy:
        return (
            f"{counts.must_stay} must stay available, but the PDB selects only "
            f"{plural(counts.healthy, 'pod')}"
        )
    all_pods = {1: "the only pod", 2: "both pods"}.get(counts.healthy, f"all {counts.healthy} pods")
    if limit.is_percentage and limit.amount < 100:
        rounding = f"{limit.written} of {counts.expected} rounds up to {counts.must_stay}"
        return f"{rounding}, so {all_pods} must stay available"
    return f"{all_pods} must stay available"


def fix_hint_for(cluster: Cluster, budget: Budget, blocked: Blockage) -> str:
    made = operator_budget(cluster, budget)
    if made and blocked.when != "now":
        return made.fix_hint
    return _hint_for_limit(cluster, budget, blocked) + unready_pods_hint(cluster, budget)


def unready_pods_hint(cluster: Cluster, budget: Budget) -> str:
    """Return the end of a fix hint, if a PDB also protects running pods that are not Ready."""
    if budget.always_allows_unhealthy or operator_budget(cluster, budget):
        return ""
    pods = cluster.selected_by(budget).pods
    if not any(pod.phase == "Running" and pod.readiness != "True" for pod in pods):
        return ""
    hint = "; `unhealthyPodEvictionPolicy: AlwaysAllow` lets a drain evict pods that are not Ready"
    if cluster.autoscaler.is_cluster_autoscaler:
        hint += ", but Cluster Autoscaler ignores that field"
    return hint


def _hint_for_limit(cluster: Cluster, budget: Budget, blocked: Blockage) -> str:
    if blocked.when == "now":
        return "find out why its pods are not Ready"
    if not can_count_replicas(cluster, budget):
        if blocked.tally.healthy == 1 or not blocked.tally.is_exact:
            return "remove the PDB, or set `minAvailable` to an integer below the number of pods"
        return f"use `minAvailable: {blocked.tally.healthy - 1}`, or narrow the selector"
    needed = replicas_needed(budget.limit) if budget.limit else None
    if needed is None:
        return "use `maxUnavailable: 1`"
    if blocked.when == "at minimum scale":
        return (
            f"use `maxUnavailable: 1`, or raise the pod autoscaler's minimum to {needed} replicas"
        )
    return f"use `maxUnavailable: 1`, or run at least {needed} replicas"


def can_count_replicas(cluster: Cluster, budget: Budget) -> bool:
    """Return whether `maxUnavailable` would be subtracted from the number of selected pods."""
    selection = cluster.selected_by(budget)
    return _all_have_scales(cluster, selection) and not _omits_ordinals(cluster, selection)


@cached
def _omits_ordinals(cluster: Cluster, selection: Selection) -> bool:
    """Return whether only some pods of a StatefulSet are selected. Its scale counts them all."""
    workloads = {
        cluster.workload_of(pod.subject) for pod in selection.pods if POD_NAME in pod.labels
    }
    siblings = {pod for workload in workloads if workload for pod in workload.pods}
    return any(cluster.size(pod).least for pod in siblings.difference(selection.pods))


@cached
def _all_have_scales(cluster: Cluster, selection: Selection) -> bool:
    return all(map(cluster.has_scalable_controller, selection.pods))
