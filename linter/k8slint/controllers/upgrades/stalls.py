"""Finds the pods at which a drain for an upgrade stops, or may stop."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from k8slint.controllers.budgets.disruption import allowance
from k8slint.controllers.budgets.eviction import eviction_of
from k8slint.controllers.budgets.operators import has_eviction_webhook, operator_moves_pods
from k8slint.controllers.node_autoscalers import karpenter
from k8slint.controllers.node_autoscalers.consolidation import drift_obstacle
from k8slint.controllers.node_autoscalers.obstacles import WORST_VERDICT_FIRST, Obstacle, Reason
from k8slint.controllers.node_autoscalers.scale_down import eviction_obstacle
from k8slint.controllers.scheduler.taints import CORDON, tolerations_of
from k8slint.controllers.upgrades.choice import evicted_pods, is_evicted
from k8slint.controllers.upgrades.platforms import DRIFT, EKS, GKE, platform_of, platform_of_node
from k8slint.controllers.upgrades.replacements import Setback, setbacks
from k8slint.controllers.upgrades.webhooks import webhook_obstacle
from k8slint.core.grouping import grouped
from k8slint.core.objects import Object
from k8slint.core.selectors import NodeChoice
from k8slint.core.units import timestamp
from k8slint.core.values import condition_in, integer, sequence
from k8slint.core.wording import listed, plural
from k8slint.model.budgets import Budget
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod

_ONLY_DRIFT = "; this stops Karpenter from replacing the node, but not `kubectl drain`"


class UsedUp(NamedTuple):
    """The pods whose PDB allows an eviction now, but not after other pods have been evicted."""

    obstacles: dict[Pod, Obstacle]
    # The kinds to add to the dump to get a certain answer for a pod, as kubectl names them.
    missing_kinds: dict[Pod, tuple[str, ...]]


@cached
def stalls_of(cluster: Cluster, choice: NodeChoice, pod: Pod) -> Sequence[Obstacle]:
    """Return what stops the drain at a pod, or may stop it. What is certain comes first."""
    found = list(_stalls(cluster, choice, pod)) if is_evicted(pod) else []
    if platform_of(cluster, pod) is DRIFT:
        reasons = {obstacle.reason for obstacle in found if obstacle.verdict != "drainable"}
        found += [
            _only_for_drift(obstacle)
            for obstacle in karpenter.obstacles(cluster, pod)
            if obstacle.reason not in reasons
        ]
    return sorted(found, key=lambda obstacle: WORST_VERDICT_FIRST.index(obstacle.verdict))


def _only_for_drift(obstacle: Obstacle) -> Obstacle:
    if obstacle.verdict != "blocked":
        return obstacle
    return obstacle._replace(why=obstacle.why + _ONLY_DRIFT, verdict="unknown")


def _stalls(cluster: Cluster, choice: NodeChoice, pod: Pod) -> Iterator[Obstacle]:
    if refusal := eviction_obstacle(cluster, pod):
        yield _unless_operator_helps(cluster, pod, refusal)
    elif used_up := used_up_budgets(cluster, choice).obstacles.get(pod):
        yield used_up
    if not has_eviction_webhook(cluster, pod) and (webhook := webhook_obstacle(cluster, pod)):
        yield webhook
    yield from _slow_termination(cluster, pod)
    is_replaced = pod.controller and not (pod.finished or pod.hook)
    if is_replaced and platform_of(cluster, pod) is EKS and (places := tolerations_of(pod, CORDON)):
        why = "it tolerates a cordon, so its replacement can start on the node that EKS is draining"
        fix_hint = "tolerate only the taints that the pods need"
        yield Obstacle(Reason.TOLERATES_CORDON, places[0], why, fix_hint, verdict="unknown")


def _unless_operator_helps(cluster: Cluster, pod: Pod, refusal: Obstacle) -> Obstacle:
    budgets = cluster.budgets_of(pod)
    if len(budgets) != 1 or refusal.verdict != "blocked":
        return refusal
    if has_eviction_webhook(cluster, pod):
        why = f"{refusal.why}; its operator's webhook sees the eviction, and may move the pod"
        return Obstacle(Reason.WEBHOOK, refusal.place, why, verdict="unknown")
    if operator_moves_pods(cluster, budgets[0]):
        why = f"{refusal.why}; the drain continues once its operator has moved the pod"
        return Obstacle(refusal.reason, refusal.place, why, verdict="drainable")
    return refusal


def _slow_termination(cluster: Cluster, pod: Pod) -> Iterator[Obstacle]:
    metadata = pod.object.metadata if pod.object else {}
    deadline = timestamp(metadata.get("deletionTimestamp"))
    if deadline and deadline < cluster.now and (finalizers := sequence(metadata.get("finalizers"))):
        why = f"it is Terminating, and the drain waits for its finalizer {listed(finalizers)}"
        fix_hint = "find out why the finalizer's controller does not remove it"
        yield Obstacle(Reason.SLOW_TERMINATION, pod.at(), why, fix_hint, verdict="unknown")
    platform = platform_of(cluster, pod)
    grace = pod.at("terminationGracePeriodSeconds")
    limit = None if platform is GKE or pod.finished else platform.timeout_seconds
    if limit and (seconds := integer(grace.value) or 0) > limit:
        why = (
            f"it may take {seconds:,} seconds to stop, and {platform.name.upper()} fails the "
            f"upgrade after {limit:,} seconds"
        )
        fix_hint = "lower `terminationGracePeriodSeconds`, unless the pods always stop sooner"
        yield Obstacle(Reason.SLOW_TERMINATION, grace, why, fix_hint, verdict="unknown")


def node_stalls(cluster: Cluster, node: Object, pods: Sequence[Pod]) -> Iterator[Obstacle]:
    """Yield what may stop the drain of a node, apart from its pods."""
    is_silent = condition_in(node.get("status"), "Ready").get("status") == "Unknown"
    if is_silent and any(is_evicted(pod) and not pod.finished for pod in pods):
        why = "its kubelet does not answer, so evicted pods stay Terminating and the drain waits"
        fix_hint = "repair or delete the node"
        yield Obstacle(Reason.SLOW_TERMINATION, node.at(), why, fix_hint, verdict="unknown")
    if platform_of_node(cluster, node) is not DRIFT:
        return
    yield from map(_only_for_drift, karpenter.opt_out_obstacles(cluster, node))
    pool = karpenter.pool_of(cluster, node)
    if pool and (spent := drift_obstacle(cluster, pool)):
        yield _only_for_drift(
            spent._replace(reason=Reason.DRIFT_BUDGET, why=f"{pool}: {spent.why}")
        )


@cached
def used_up_budgets(cluster: Cluster, choice: NodeChoice) -> UsedUp:
    """Drain the nodes in the order of their names, and follow what each PDB still allows."""
    counted = (
        pod
        for pod in evicted_pods(cluster, choice)
        if cluster.budgets_of(pod) and pod.set.counted and not (pod.finished or pod.hook)
        if pod.is_healthy and eviction_of(cluster, pod) == "allowed"
    )
    found = UsedUp({}, {})
    for budget, pods in grouped(counted, lambda pod: cluster.budgets_of(pod)[0]).items():
        allowed = allowance(cluster, budget).exactly
        if allowed and sum(_count(cluster, pod) for pod in pods) > allowed:
            _follow(cluster, budget, allowed, pods, found)
    return found


def _count(cluster: Cluster, pod: Pod) -> int:
    return cluster.size(pod).least or 1


def _follow(
    cluster: Cluster, budget: Budget, allowed: int, pods: Sequence[Pod], found: UsedUp
) -> None:
    """Add the pods of one PDB that may wait for ever, because replacements are not Ready."""
    by_node = sorted(grouped(pods, lambda pod: pod.node_name).items())
    unready = {
        pod: setback for _, own in by_node for pod, setback in setbacks(cluster, own).items()
    }
    total = sum(_count(cluster, pod) for pod in unready)
    if total < allowed:
        return

    def obstacle(setback: Setback, when: str) -> Obstacle:
        why = f"{budget} allows {plural(allowed, 'eviction')}, and {when}: {setback.why}"
        return Obstacle(Reason.NO_REPLACEMENT, budget.limit_at, why, setback.fix_hint)

    # The number of pods from earlier nodes that never come back, and the reason for one of them.
    lost = 0
    earlier: list[Setback] = []
    for _, own in by_node:
        certain = [pod for pod in own if pod in unready and unready[pod].lasts != "unknown"]
        if lost >= allowed:
            when = "is used up by the nodes that are drained before this one"
            found.obstacles.update(dict.fromkeys(own, obstacle(earlier[0], when)))
        elif lost + sum(_count(cluster, pod) for pod in certain) > allowed:
            found.obstacles.update(
                {pod: obstacle(unready[pod], "does not recover") for pod in certain}
            )
        for pod in certain:
            if unready[pod].lasts == "for ever":
                lost += _count(cluster, pod)
                earlier.append(unready[pod])
    # In another order, or if a doubt comes true, any pod may find the PDB used up by the others.
    for pod in pods:
        if pod in found.obstacles or total - (pod in unready) < allowed:
            continue
        setback = unready.get(pod) or next(iter(unready.values()))
        when = {
            "for ever": "may be used up by pods that are evicted before this one",
            "until uncordoned": "then no more until the drained node is uncordoned or replaced",
            "unknown": "then possibly no more",
        }[setback.lasts]
        found.obstacles[pod] = obstacle(setback, when)._replace(verdict="unknown")
        found.missing_kinds[pod] = setback.missing_kinds
