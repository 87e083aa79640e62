"""Decides whether each node of a dump can be removed, and why its Pending pods have no node."""

from collections.abc import Iterable, Iterator, Sequence

from k8slint.controllers.node_autoscalers.detection import autoscaler_of_node
from k8slint.controllers.node_autoscalers.emptying import plan_for, turns
from k8slint.controllers.node_autoscalers.interface import Candidacy
from k8slint.controllers.node_autoscalers.node_groups import group_name, why_never_removed
from k8slint.controllers.node_autoscalers.obstacles import Obstacle, Reason
from k8slint.controllers.node_autoscalers.scale_down import refusal_pins_node
from k8slint.controllers.node_autoscalers.scale_up import pending_pod_fit
from k8slint.controllers.scheduler.dumps import (
    lacks_pods,
    missing_nodes,
    node_index_of,
    waiting_pods,
)
from k8slint.controllers.scheduler.filter_reasons import Doubt
from k8slint.controllers.upgrades.choice import is_evicted
from k8slint.controllers.upgrades.stalls import node_stalls, used_up_budgets
from k8slint.core.drain import NodeVerdict, PendingPod, Placement, Usage
from k8slint.core.objects import Object
from k8slint.core.values import text
from k8slint.engine.drain.verdicts import located, pod_verdict, worst_eviction, worst_verdict
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import NODE
from k8slint.model.pods import Pod
from k8slint.model.resources import allocatable_of, scheduled_requests

_INSTANCE_TYPES = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")


@cached
def pods_by_node(cluster: Cluster) -> dict[str, list[Pod]]:
    """Return the pods of each node, including the nodes that only live pods name."""
    names = (*(node.name for node in cluster.catalog.all(NODE)), *missing_nodes(cluster))
    by_node: dict[str, list[Pod]] = {name: [] for name in names}
    for pod in cluster.pods:
        if pod.object and (name := pod.node_name) in by_node:
            by_node[name].append(pod)
    return by_node


def node_verdict(cluster: Cluster, name: str) -> NodeVerdict:
    node = cluster.catalog.first_named(NODE, name)
    pods = pods_by_node(cluster)[name]
    own = _own_obstacles(cluster, node, pods) if node else []
    obstacles = tuple(located(obstacle) for obstacle in own if obstacle.verdict != "waits")
    delays = tuple(obstacle.why for obstacle in own if obstacle.verdict == "waits")
    verdicts = sorted((pod_verdict(cluster, pod) for pod in pods), key=lambda pod: pod.name)
    verdict, reason = worst_verdict(verdicts)
    # Karpenter looks at a NodePool's settings only after the node itself and its pods.
    if cluster.upgrade:
        verdict = "unknown" if obstacles and verdict != "blocked" else verdict
    elif obstacles and not (reason and obstacles[0].reason == Reason.POOL_SETTINGS):
        verdict, reason = "blocked", obstacles[0].reason
    if verdict == "drainable" and (delays or lacks_pods(cluster)):
        verdict = "unknown" if lacks_pods(cluster) else "waits"
    requests = [scheduled_requests(cluster, pod) for pod in pods if not pod.finished]
    allocatable = allocatable_of(node) if node else {}
    labels = node.labels if node else {}
    not_allowed = [
        pod_verdict(cluster, pod)
        for pod in pods
        if pod_verdict(cluster, pod).eviction != "allowed"
        if (is_evicted(pod) if cluster.upgrade else refusal_pins_node(cluster, pod))
    ]

    def usage(resource: str, unit: int) -> Usage:
        requested = sum(request.get(resource, 0) for request in requests)
        return Usage(requested / unit, allocatable.get(resource, 0) / unit or None)

    return NodeVerdict(
        name=name,
        target=cluster.targets[0].name,
        verdict=verdict,
        reason=reason,
        eviction=worst_eviction(not_allowed),
        obstacles=obstacles,
        delays=delays,
        pods=tuple(verdicts),
        cpu=usage("cpu", 1000),
        memory=usage("memory", 1),
        instance_type=next(filter(None, map(labels.get, _INSTANCE_TYPES)), None),
        placement=_placement(cluster, node, pods, obstacles[0].why if obstacles else ""),
        group=group_name(node) if node else None,
        kubelet_version=text(node and node.get("status", "nodeInfo", "kubeletVersion")) or None,
        is_cordoned=node is not None and node.spec.get("unschedulable") is True,
    )


def _own_obstacles(cluster: Cluster, node: Object, pods: list[Pod]) -> list[Obstacle]:
    if cluster.upgrade:
        return list(node_stalls(cluster, node, pods))
    return list(autoscaler_of_node(cluster, node).node_obstacles(cluster, node, pods))


def _placement(
    cluster: Cluster, node: Object | None, pods: Sequence[Pod], why_blocked: str
) -> Placement:
    if cluster.upgrade:
        by_pod = used_up_budgets(cluster, cluster.upgrade).missing_kinds
        kinds = {kind for pod in pods for kind in by_pod.get(pod, ())}
        return Placement(missing_kinds=("pods",) if lacks_pods(cluster) else tuple(sorted(kinds)))
    why_kept = why_never_removed(node) if node else ""
    if lacks_pods(cluster):
        why = why_blocked or why_kept
        return Placement(
            False if why else None, why or "the dump contains no pods", missing_kinds=("pods",)
        )
    if not cluster.settings.placement:
        return Placement(False, why_kept) if why_kept else Placement()
    if node is None:
        return Placement(missing_kinds=("nodes",))
    autoscaler = autoscaler_of_node(cluster, node)
    nodes = node_index_of(cluster).nodes
    candidacy = (
        Candidacy(False, why_kept) if why_kept else autoscaler.candidacy(cluster, node, pods)
    )
    plan = plan_for(cluster, node.name)

    def name_of(pod: Pod) -> str:
        return pod_verdict(cluster, pod).name

    notes = list(turns(cluster, list(plan.moves))) if plan.is_movable else []
    doubts = [doubt for own in plan.doubtful.values() for doubt in own]
    if plan.homeless and not why_blocked:
        notes += filter(None, [autoscaler.simulation_options(cluster).last_resort])
    return Placement(
        is_considered=False if why_blocked else candidacy.is_considered,
        why_considered=why_blocked or candidacy.why,
        utilization=candidacy.utilization,
        threshold=candidacy.threshold,
        is_movable=plan.is_movable,
        moves={name_of(pod): nodes[number].name for pod, number in plan.moves.items()},
        homeless={name_of(pod): tuple(reasons) for pod, reasons in plan.homeless.items()},
        doubtful={name_of(pod): _explanations(doubts) for pod, doubts in plan.doubtful.items()},
        notes=tuple(notes),
        missing_kinds=_missing_kinds([*doubts, Doubt(candidacy.why, candidacy.missing_kind)]),
    )


def pending_pods(cluster: Cluster) -> Iterator[PendingPod]:
    if cluster.upgrade or not cluster.settings.placement:
        return
    for pod in waiting_pods(cluster):
        prospect = pending_pod_fit(cluster, pod)
        yield PendingPod(
            namespace=pod.subject.namespace,
            name=pod.name,
            workload=pod_verdict(cluster, pod).workload,
            target=cluster.targets[0].name,
            fits=None if prospect.fits is None else tuple(prospect.fits),
            reasons=tuple(prospect.reasons),
            doubts=_explanations(prospect.doubts),
            gets_node=prospect.outlook.gets_node,
            outlook=prospect.outlook.why,
            missing_kinds=_missing_kinds(prospect.doubts),
        )


def _explanations(doubts: Iterable[Doubt]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(doubt.why for doubt in doubts))


def _missing_kinds(doubts: Iterable[Doubt]) -> tuple[str, ...]:
    return tuple(sorted({doubt.kind for doubt in doubts if doubt.kind}))
