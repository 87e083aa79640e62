"""Finds what stops a cluster's node autoscaler from removing the nodes of its pods."""

from collections.abc import Iterator, Sequence

from k8slint.controllers.budgets.disruption import allowance
from k8slint.controllers.budgets.eviction import Eviction, eviction_of
from k8slint.controllers.budgets.operators import has_eviction_webhook, operator_budget
from k8slint.controllers.node_autoscalers.cluster_autoscaler import removes_nodes
from k8slint.controllers.node_autoscalers.detection import autoscaler_of, running_for
from k8slint.controllers.node_autoscalers.obstacles import (
    Obstacle,
    Reason,
    budget_obstacle,
    overlap_obstacle,
)
from k8slint.core.grouping import grouped
from k8slint.core.wording import plural
from k8slint.model.budgets import Budget
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod


@cached
def obstacles_of(cluster: Cluster, pod: Pod) -> Sequence[Obstacle]:
    """Return everything that blocks a pod's eviction. The autoscaler reports only the first."""
    return tuple(autoscaler_of(cluster, pod).obstacles(cluster, pod))


def refusal_pins_node(cluster: Cluster, pod: Pod) -> bool:
    """Return whether a refused eviction of this pod blocks the removal of its node."""
    # A manual drain cordons the node first, so an operator can move the pod. An autoscaler checks
    # the PDB first, and never starts the drain.
    if cluster.autoscaler.is_absent:
        generated = [operator_budget(cluster, budget) for budget in cluster.budgets_of(pod)]
        if generated and all(pdb and pdb.moves_pod_on_cordon for pdb in generated):
            return False
    return autoscaler_of(cluster, pod).waits_for(cluster, pod)


def eviction_in_drain(cluster: Cluster, pod: Pod) -> Eviction:
    """Return the Eviction API's answer once a drain has evicted the other pods of the node."""
    if stall := _stalled_pods(cluster).get(pod):
        return "budget-exhausted" if stall.verdict == "blocked" else "unknown"
    return eviction_of(cluster, pod)


@cached
def _stalled_pods(cluster: Cluster) -> dict[Pod, Obstacle]:
    """Return the pods at which a drain stops, because their PDB was used up on the same node.

    Nothing replaces a pod that has no controller, so its PDB never recovers from its eviction.
    """
    stalled: dict[Pod, Obstacle] = {}
    bare = (pod for pod in cluster.pods if pod.live and not pod.controller)
    for budget in dict.fromkeys(budget for pod in bare for budget in cluster.budgets_of(pod)):
        allowed = allowance(cluster, budget).exactly
        evicted = (
            pod
            for pod in cluster.selected_by(budget).pods
            if pod.node_name and pod.is_healthy
            if eviction_of(cluster, pod) == "allowed" and refusal_pins_node(cluster, pod)
        )
        for pods in grouped(evicted, lambda pod: pod.node_name).values():
            lost = sorted((pod for pod in pods if not pod.controller), key=lambda pod: pod.name)
            if not allowed or len(lost) < allowed:
                continue
            why = (
                f"{budget} allows {plural(allowed, 'eviction')}, and then no more, because "
                f"this node has {plural(len(lost), 'pod')} that no controller would recreate"
            )
            fix_hint = "run these pods from a controller, or let the PDB allow more disruptions"
            obstacle = Obstacle(Reason.BUDGET, budget.limit_at, why, fix_hint)
            stalled |= dict.fromkeys(lost[allowed:], obstacle)
            # The other pods can be evicted only if their turn comes first.
            others = (pod for pod in pods if pod.controller)
            stalled |= dict.fromkeys(others, obstacle._replace(verdict="unknown"))
    return stalled


def eviction_obstacle(cluster: Cluster, pod: Pod) -> Obstacle | None:
    """Return why the Eviction API refuses, or may refuse, to evict a pod now."""
    if (eviction := eviction_of(cluster, pod)) == "allowed":
        return None
    if eviction == "multiple-budgets":
        found: Obstacle | None = overlap_obstacle(cluster, pod)
    else:
        found = budget_obstacle(cluster, pod)
    if found is None and has_eviction_webhook(cluster, pod):
        why = "its operator's webhook checks evictions, and may refuse them"
        found = Obstacle(Reason.WEBHOOK, pod.subject.at("spec"), why, verdict="unknown")
    elif found is None and eviction == "budget-exhausted":
        budget = cluster.budgets_of(pod)[0]
        why = f"{budget} was changed, and its status is not updated yet"
        found = Obstacle(
            Reason.BUDGET, budget.limit_at, why, fix_hint="wait for its status to be updated"
        )
    return found


def refusal_of(cluster: Cluster, pod: Pod) -> Obstacle | None:
    """Return why an eviction is or may be refused. The verdict says if that blocks the node."""
    if (found := eviction_obstacle(cluster, pod)) is None:
        return _stalled_pods(cluster).get(pod)
    if refusal_pins_node(cluster, pod):
        return found
    because = "a drain does not wait for these pods"
    if not removes_nodes(running_for(cluster, pod)):
        because = "scale-down is off"
    elif autoscaler_of(cluster, pod).waits_for(cluster, pod):
        because = "the operator switches over to another pod when the node is cordoned"
    why = f"{found.why}; this does not block a node, because {because}"
    return Obstacle(found.reason, found.place, why, verdict="drainable")


def pods_block_no_node(cluster: Cluster, pods: Sequence[Pod]) -> bool:
    """Return whether all the pods are DaemonSet pods whose PDBs cannot block a node."""
    return all(pod.is_daemon and not refusal_pins_node(cluster, pod) for pod in pods)


def allows_unready_evictions(cluster: Cluster, budget: Budget, pods: Sequence[Pod]) -> bool:
    """Return whether all the pods are unready and can be evicted because of `AlwaysAllow`.

    Cluster Autoscaler ignores that policy, so the PDB still blocks its nodes.
    """
    return budget.always_allows_unhealthy and all(
        pod.readiness == "False" and not running_for(cluster, pod).is_cluster_autoscaler
        for pod in pods
    )


def obstacles(cluster: Cluster, *reasons: str) -> Iterator[tuple[Pod, Obstacle]]:
    """Return each workload's obstacles that have these reasons.

    Hooks, and workloads that run no pods, are skipped.
    """
    return (pair for pair in _all_obstacles(cluster) if pair[1].reason in reasons)


@cached
def _all_obstacles(cluster: Cluster) -> Sequence[tuple[Pod, Obstacle]]:
    # In a dump, one pod represents all the pods of its workload.
    found: dict[object, tuple[Pod, Obstacle]] = {}
    for pod in cluster.pods:
        if pod.hook or cluster.size(pod) == (0, 0):
            continue
        for obstacle in obstacles_of(cluster, pod):
            key = (pod.subject, pod.set.role, obstacle.reason, obstacle.why)
            found.setdefault(key, (pod, obstacle))
    return list(found.values())
