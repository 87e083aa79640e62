"""Finds the nodes on which a Pending pod fits, and whether an autoscaler would add one for it."""

from functools import partial
from typing import NamedTuple

from k8slint.controllers.node_autoscalers import flags
from k8slint.controllers.node_autoscalers.cluster_autoscaler import is_expendable
from k8slint.controllers.node_autoscalers.detection import running_for
from k8slint.controllers.node_autoscalers.karpenter import is_foreign_node
from k8slint.controllers.node_autoscalers.node_groups import (
    node_groups,
    possible_groups,
    why_never_removed,
)
from k8slint.controllers.scheduler.dumps import (
    current_snapshot,
    doubt_about_nodes,
    node_index_of,
    waiting_pods,
    with_new_nodes,
)
from k8slint.controllers.scheduler.filter_reasons import Doubt, FilterResult
from k8slint.controllers.scheduler.filters import FilterSetting, run_filters
from k8slint.controllers.scheduler.fit import NodeShape
from k8slint.controllers.scheduler.gates import gates_of
from k8slint.controllers.scheduler.groups import members_of, terms_of
from k8slint.controllers.scheduler.launching import NO_POOLS, Launch, launches
from k8slint.controllers.scheduler.nodes import NodeSet, numbers_in
from k8slint.controllers.scheduler.offerings import spread_domains
from k8slint.controllers.scheduler.pools import pool_shapes
from k8slint.controllers.scheduler.preferences import attempts, filter_attempt
from k8slint.controllers.scheduler.provisioning import refusal
from k8slint.controllers.scheduler.snapshot import Snapshot
from k8slint.core.objects import Object
from k8slint.core.values import text
from k8slint.core.wording import listed
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.node_labels import requires_non_karpenter_node
from k8slint.model.pods import Pod


class ScaleUpVerdict(NamedTuple):
    # This is None if the answer is not known.
    gets_node: bool | None
    why: str
    doubts: tuple[Doubt, ...] = ()


class PendingPodFit(NamedTuple):
    # The names of the nodes that pass every filter, or None if they are not known.
    fits: list[str] | None
    # The reasons why the pod does not fit on the other nodes.
    reasons: list[str]
    doubts: list[Doubt]
    outlook: ScaleUpVerdict


def pending_pod_fit(cluster: Cluster, pod: Pod) -> PendingPodFit:
    fleet = node_index_of(cluster)
    found = run_filters(current_snapshot(cluster), pod, FilterSetting())
    doubts = [*found.doubts_about(fleet.all), *filter(None, [doubt_about_nodes(cluster)])]
    fits = None if doubts else fleet.names(fleet.all & ~found.closed)
    outlook = _scale_up_verdict(cluster, pod, found, fits)
    return PendingPodFit(
        fits, found.reasons(fleet.all), list(dict.fromkeys([*doubts, *outlook.doubts])), outlook
    )


def _scale_up_verdict(
    cluster: Cluster, pod: Pod, found: FilterResult, fits: list[str] | None
) -> ScaleUpVerdict:
    if why := _why_ignored(cluster, pod, found, fits):
        return ScaleUpVerdict(False, why)
    is_karpenter = running_for(cluster, pod).is_karpenter
    outlook = (_node_pool_verdict if is_karpenter else _node_group_verdict)(cluster, pod)
    if fits is None and outlook.gets_node is not False:
        why = "it is not known whether the pod needs a new node, or whether one would help"
        return ScaleUpVerdict(None, why, outlook.doubts)
    return outlook


def _why_ignored(cluster: Cluster, pod: Pod, found: FilterResult, fits: list[str] | None) -> str:
    """Return why no autoscaler looks for a new node for a pod, or an empty string."""
    autoscaler = running_for(cluster, pod)
    if gates := [f"`{name}`" for name, _ in gates_of(pod)]:
        return f"the scheduler ignores it while it has {listed(gates)} in `schedulingGates`"
    if pod.deleting:
        return "it is being deleted"
    if found.waits_for:
        return "it is waiting for a PVC, so a new node would not help"
    if name := text(pod.status.get("nominatedNodeName")):
        return f"it is waiting for pods of lower priority to leave {name}"
    if fits:
        return "it fits on an existing node"
    if pod.stays_with_node:
        return "it can run only on one specific node, so a new node would not help"
    if autoscaler.is_absent:
        return "no node autoscaler runs"
    if autoscaler.is_cluster_autoscaler and is_expendable(cluster, pod):
        return f"its priority is below Cluster Autoscaler's `--{flags.PRIORITY_CUTOFF}`"
    return ""


def _node_group_verdict(cluster: Cluster, pod: Pod) -> ScaleUpVerdict:
    """Try a new copy of each existing node, because a dump does not show the node groups."""
    snapshot, new = _with_new_nodes(cluster, False)
    found = run_filters(snapshot, pod, FilterSetting())
    if suitable := new & ~(found.closed | found.doubtful):
        models = [name.removeprefix("new ") for name in snapshot.fleet.names(suitable)]
        return ScaleUpVerdict(
            True, f"it fits a new node like {listed(models, 'or', 3)}, if that node group can grow"
        )
    doubts = found.doubts_about(new)
    if not doubts and (full := _groups_at_maximum(cluster, pod)):
        why = f"it fits a new node of {listed(full, 'or', 3)}, which is at its maximum size"
        return ScaleUpVerdict(False, why)
    if doubts or not new:
        return ScaleUpVerdict(None, "it is not known whether a new node would help", tuple(doubts))
    reasons = ", ".join(found.reasons(new))
    return ScaleUpVerdict(
        False,
        f"it would not fit on a new node like any existing one ({reasons}), but a node group that "
        "has no nodes now may suit it",
    )


def _groups_at_maximum(cluster: Cluster, pod: Pod) -> list[str]:
    """Return the node groups that suit a pod, but cannot grow."""
    if not node_groups(cluster):
        return []
    snapshot, new = _with_new_nodes(cluster, True)
    suitable = numbers_in(new & ~run_filters(snapshot, pod, FilterSetting()).closed)
    nodes = (snapshot.fleet.nodes[number].object for number in suitable)
    return sorted({group.name for node in nodes for group in possible_groups(cluster, node)})


@cached
def _with_new_nodes(cluster: Cluster, at_maximum: bool) -> tuple[Snapshot, NodeSet]:
    """Add a node to each node group that can grow, or else to each that is at its maximum size."""

    def is_model(node: Object) -> bool:
        if why_never_removed(node) or (
            cluster.autoscaler.is_karpenter and not is_foreign_node(cluster, node)
        ):
            return False
        if not node_groups(cluster):
            return not at_maximum
        are_full = [group.size >= group.maximum for group in possible_groups(cluster, node)]
        return bool(are_full) and all(are_full) == at_maximum

    return with_new_nodes(cluster, node_index_of(cluster).those(lambda node: is_model(node.object)))


def _node_pool_verdict(cluster: Cluster, pod: Pod) -> ScaleUpVerdict:
    if requires_non_karpenter_node(pod):
        return ScaleUpVerdict(False, "it requires nodes that Karpenter does not create")
    if refused := refusal(cluster, pod):
        return ScaleUpVerdict(
            False, f"Karpenter does not launch a node for it, because {refused.why}"
        )
    unknown = "it is not known whether a NodePool can run it"
    if not pool_shapes(cluster):
        return ScaleUpVerdict(None, unknown, (NO_POOLS,))
    snapshot = current_snapshot(cluster)
    setting = FilterSetting(offered_domains=partial(spread_domains, cluster))
    strict = run_filters(snapshot, pod, setting)
    answers: dict[NodeShape, Launch] = {}
    uncertain: dict[NodeShape, Launch] = {}
    for attempt in attempts(cluster, pod):
        result = strict.copy()
        filter_attempt(snapshot, pod, attempt, setting, result)
        answers = dict(launches(cluster, pod, attempt, result))
        if suitable := [
            pool for pool, each in answers.items() if each.is_possible and not each.is_assumed
        ]:
            if doubts := strict.doubts_about_new_nodes:
                return ScaleUpVerdict(None, unknown, tuple(doubts))
            why = "can launch a node for it, if an instance type that suits it is available"
            return ScaleUpVerdict(True, f"{listed(suitable, 'or', 3)} {why}")
        uncertain |= {pool: each for pool, each in answers.items() if each.is_possible is not False}
    reasons = listed(
        (f"{pool} {each.why}" for pool, each in (uncertain or answers).items()), most=4
    )
    if uncertain:
        return ScaleUpVerdict(None, reasons)
    if _must_join_pending_pod(cluster, pod):
        return ScaleUpVerdict(None, "its pod affinity selects another pod that is still Pending")
    return ScaleUpVerdict(False, f"it fits no NodePool: {reasons}")


def _must_join_pending_pod(cluster: Cluster, pod: Pod) -> bool:
    groups = (
        members_of(cluster, term.group).surely for term in terms_of(cluster, pod, "podAffinity")
    )
    return any(
        pod not in members and not members.isdisjoint(waiting_pods(cluster)) for members in groups
    )
