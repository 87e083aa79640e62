"""Decides whether the pod that replaces an evicted pod can become Ready."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from k8slint.controllers.node_autoscalers.node_groups import group_name
from k8slint.controllers.scheduler import filter_reasons
from k8slint.controllers.scheduler.dumps import (
    bound_pods,
    current_snapshot,
    doubt_about_nodes,
    lasting_taints,
    node_index_of,
    with_new_nodes,
)
from k8slint.controllers.scheduler.filter_reasons import Doubt, FilterReason, lack_of
from k8slint.controllers.scheduler.filters import FilterSetting, run_filters
from k8slint.controllers.scheduler.moves import MovePlan, Mover
from k8slint.controllers.scheduler.nodes import NodeSet, union
from k8slint.controllers.scheduler.pinning import node_pin
from k8slint.controllers.scheduler.priorities import priority_of
from k8slint.controllers.scheduler.snapshot import Snapshot
from k8slint.controllers.scheduler.taints import CORDON, tolerates_all, tolerations_in
from k8slint.controllers.upgrades.choice import is_evicted
from k8slint.controllers.upgrades.platforms import platform_of
from k8slint.core.values import condition_in, dig, entries, text
from k8slint.core.wording import listed
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import STATEFUL_SET
from k8slint.model.pods import Pod
from k8slint.model.resources import scheduled_requests

# A new pod from the same template is likely to wait for the same reason.
_FAILURES = (
    *("ErrImagePull", "ImagePullBackOff", "InvalidImageName"),
    *("CreateContainerConfigError", "CrashLoopBackOff"),
)
_ALLOW_MORE = "let the PDB allow more disruptions"
_ADD_NODE = f"add a node that suits these pods before you drain, or {_ALLOW_MORE}"


class Setback(NamedTuple):
    """Why the replacement of a pod is not Ready."""

    # "until uncordoned" means that the replacement fits only on the drained node itself.
    lasts: Literal["for ever", "until uncordoned", "unknown"]
    why: str
    fix_hint: str = ""
    # The kinds to add to the dump to get an answer, as kubectl names them.
    missing_kinds: tuple[str, ...] = ()


def setbacks(cluster: Cluster, pods: Sequence[Pod]) -> Mapping[Pod, Setback]:
    """Return those of the pods whose replacements may not become Ready. They share one node."""
    found = {
        pod: Setback(
            "for ever",
            f"nothing replaces {pod}, because it has no controller",
            f"run {pod.name} from a controller, or {_ALLOW_MORE}",
        )
        for pod in pods
        if not pod.controller
    }
    replaced = [pod for pod in pods if pod.controller]
    if replaced and replaced[0].node_name:
        found |= _unplaced(cluster, replaced)
    for pod in replaced:
        if pod not in found and (setback := _pinned(cluster, pod) or _failing(cluster, pod)):
            found[pod] = setback
    return found


def _pinned(cluster: Cluster, pod: Pod) -> Setback | None:
    """Return a setback if a template names its nodes in a way that was not simulated."""
    workload = cluster.workload_of(pod.subject)
    templates = workload.templates if pod.live and workload else (pod,)
    if len(templates) != 1 or templates[0].object or not (pin := node_pin(templates[0])):
        return None
    place, names = pin
    why = f"a replacement pod can run only on the node {listed(names, 'or')}"
    fix_hint = f"select nodes by a label that new nodes have too, or {_ALLOW_MORE}"
    is_deleted = platform_of(cluster, pod).deletes_node
    # A pod with `nodeName` skips the scheduler, so it starts again on the cordoned node.
    if place.path[-1] == "nodeName":
        return Setback("unknown", why, fix_hint) if is_deleted else None
    if pod.live:
        return None
    if names[1:] or _tolerates_cordon(pod):
        return Setback("unknown", why, fix_hint)
    return Setback("until uncordoned", why, fix_hint)


def _failing(cluster: Cluster, pod: Pod) -> Setback | None:
    """Return a setback if the pod's controller already fails to run other pods."""
    if not pod.object or not (controller := cluster.chains.parent(pod.object)):
        return None
    if condition_in(controller.get("status"), "ReplicaFailure").get("status") == "True":
        why = f"{controller} cannot create pods now, so it may not replace this one"
        return Setback("unknown", why, "see the condition `ReplicaFailure` in its status")
    is_ordered = (
        controller.group_kind == STATEFUL_SET
        and controller.spec.get("podManagementPolicy") != "Parallel"
    )
    for other in _unready_pods(cluster).get(controller, ()):
        fix_hint = f"make {other.name} Ready first"
        if is_ordered and (len(other.name), other.name) < (len(pod.name), pod.name):
            why = f"its StatefulSet does not replace it until {other.name} is Ready"
            return Setback("unknown", why, fix_hint)
        for field in ("initContainerStatuses", "containerStatuses"):
            for _, status in entries(other.status.get(field)):
                if (reason := text(dig(status, "state", "waiting", "reason"))) in _FAILURES:
                    why = f"a replacement pod may fail with {reason}, as {other.name} does"
                    return Setback("unknown", why, fix_hint)
    return None


@cached
def _unready_pods(cluster: Cluster) -> dict[object, list[Pod]]:
    """Return the pods that should be Ready and are not, by their controller."""
    found: dict[object, list[Pod]] = {}
    for pod in cluster.pods:
        if pod.object and pod.readiness != "True" and not (pod.finished or pod.deleting):
            found.setdefault(cluster.chains.parent(pod.object), []).append(pod)
    return found


def _unplaced(cluster: Cluster, pods: Sequence[Pod]) -> dict[Pod, Setback]:
    """Return the pods whose replacements the scheduler may find no node for."""
    number = node_index_of(cluster).number_of.get(pods[0].node_name)
    if number is None:
        return dict.fromkeys(pods, _uncertain(list(filter(None, [doubt_about_nodes(cluster)]))))
    together = _plan_of_node(cluster, number)
    if all(pod in together.moves for pod in pods) and not together.homeless:
        return {}
    # Only the pods that fit nowhere even when they go first are certain to stay Pending.
    alone = _plan(cluster, number, pods)
    is_crowded = any(
        pod not in pods and _fits_alone(cluster, number, pod) for pod in together.homeless
    )
    found = {}
    for pod in pods:
        if doubts := alone.doubtful.get(pod):
            found[pod] = _uncertain(doubts)
        elif pod in alone.homeless:
            if setback := _homeless(cluster, number, pod):
                found[pod] = setback
        elif is_crowded or (pod not in together.moves and not alone.homeless):
            why = "the other nodes lack room for all pods of its node, so a new pod may be Pending"
            found[pod] = Setback("unknown", why, _ADD_NODE)
    return found


def _uncertain(doubts: Collection[Doubt]) -> Setback:
    why = listed(dict.fromkeys(doubt.why for doubt in doubts))
    kinds = tuple(doubt.kind for doubt in doubts if doubt.kind)
    return Setback("unknown", f"a replacement pod may fit on no node, because {why}", "", kinds)


def _homeless(cluster: Cluster, number: int, pod: Pod) -> Setback | None:
    """Return the setback of a pod that fits on no other node, unless it can return at once."""
    if doubt := doubt_about_nodes(cluster):
        return _uncertain([doubt])
    snapshot = current_snapshot(cluster)
    platform = platform_of(cluster, pod)
    others = snapshot.fleet.all & ~(1 << number)
    snapshot.remove_pod(pod)
    result = run_filters(snapshot, pod, FilterSetting())
    snapshot.put(pod, number)

    def closed_without(*ignored: FilterReason) -> NodeSet:
        reasons = (pair for pairs in result.filters for pair in pairs)
        closed = union(nodes for reason, nodes in reasons if reason not in ignored)
        return -1 if result.waits_for else closed

    room = [filter_reasons.TOO_MANY_PODS, *map(lack_of, scheduled_requests(cluster, pod))]
    can_return = not (
        closed_without(filter_reasons.CORDONED, filter_reasons.TAINTED, *room) >> number & 1
    ) and tolerates_all(tolerations_in(pod.spec), lasting_taints(snapshot.fleet.nodes[number]))
    if can_return and _tolerates_cordon(pod) and not platform.deletes_node:
        return None
    reasons = _plan_of_node(cluster, number, False).homeless.get(pod) or result.reasons(others)
    why = f"a replacement pod fits on no other node ({', '.join(reasons) or 'they are full'})"
    if platform.adds_node:
        why += ", and not on a new node of the same group"
    if others & ~closed_without(*room) and _priority(cluster, pod) > _lowest_priority(cluster):
        return Setback("unknown", f"{why}, unless it preempts other pods", _ADD_NODE)
    if can_return and pod not in _plan(cluster, number, [pod], adds_node=True).moves:
        fix_hint = f"move these pods and their data off the node yourself, or {_ALLOW_MORE}"
        lasts_for_ever = platform.deletes_node and not _tolerates_cordon(pod)
        if platform.deletes_node and not lasts_for_ever:
            return Setback("unknown", why, fix_hint)
        return Setback("for ever" if lasts_for_ever else "until uncordoned", why, fix_hint)
    autoscaler = cluster.autoscaler
    if not (autoscaler.is_absent or autoscaler.is_assumed or result.waits_for):
        return Setback("unknown", f"{why}, unless {autoscaler.title} adds a node for it", _ADD_NODE)
    if can_return:
        return Setback("until uncordoned", why, _ADD_NODE)
    fix_hint = "correct the pod's node selector, affinity or volumes, or add a node that suits it"
    return Setback(
        "for ever", f"{why}, and not on its current node after the upgrade either", fix_hint
    )


def _tolerates_cordon(pod: Pod) -> bool:
    return tolerates_all(tolerations_in(pod.spec), [CORDON])


def _priority(cluster: Cluster, pod: Pod) -> int:
    priority = priority_of(cluster, pod)
    return priority.value if priority else 0


@cached
def _lowest_priority(cluster: Cluster) -> int:
    return min(_priority(cluster, pod) for pod in bound_pods(cluster))


@cached
def _fits_alone(cluster: Cluster, number: int, pod: Pod) -> bool:
    return pod in _plan(cluster, number, [pod]).moves


@cached
def _plan_of_node(cluster: Cluster, number: int, adds_node: bool | None = None) -> MovePlan:
    pods = current_snapshot(cluster).pods_on[number]
    moved = [pod for pod in pods if pod.controller and is_evicted(pod) and not pod.deleting]
    return _plan(cluster, number, moved, adds_node)


def _plan(
    cluster: Cluster, number: int, pods: Sequence[Pod], adds_node: bool | None = None
) -> MovePlan:
    """Place some pods of a node on the other nodes.

    By default, these include a new node of the same group if the pods' platform adds one.
    """
    if adds_node is None:
        adds_node = platform_of(cluster, pods[0]).adds_node
    snapshot, withheld = current_snapshot(cluster), 0
    if adds_node:
        snapshot, new, by_group = _with_new_nodes(cluster)
        withheld = new & ~by_group[group_name(snapshot.fleet.nodes[number].object)]
    return Mover(snapshot, FilterSetting(withheld), set(pods).__contains__).plan(number)


@cached
def _with_new_nodes(cluster: Cluster) -> tuple[Snapshot, NodeSet, dict[str | None, NodeSet]]:
    """Return a snapshot with a copy of each type of node, the copies, and each group's nodes."""
    snapshot, new = with_new_nodes(cluster, node_index_of(cluster).all)
    return snapshot, new, snapshot.fleet.grouped_by(lambda node: group_name(node.object))
