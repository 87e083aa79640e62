"""Applies the filters of kube-scheduler's default profile to a pod and the nodes of a dump."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

from k8slint.controllers.scheduler import filter_reasons
from k8slint.controllers.scheduler.binding import filter_devices, filter_volumes
from k8slint.controllers.scheduler.filter_reasons import (
    DomainRule,
    Doubt,
    FilterReason,
    FilterResult,
    lack_of,
)
from k8slint.controllers.scheduler.groups import (
    anti_affinity_holders,
    members_of,
    terms_against,
    terms_of,
)
from k8slint.controllers.scheduler.nodes import NodeIndex, NodeSet, numbers_in, union
from k8slint.controllers.scheduler.ports import HostPort, host_ports
from k8slint.controllers.scheduler.snapshot import Snapshot
from k8slint.controllers.scheduler.taints import (
    CORDON,
    compares_numbers,
    tolerates_all,
    tolerations_in,
)
from k8slint.controllers.scheduler.terms import PodGroup, Spread, Term, strict_spreads
from k8slint.core.values import entries
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.node_labels import NODE_NAME, alternatives_of, may_select_nodes
from k8slint.model.pods import Pod
from k8slint.model.resources import PODS, scheduled_requests

_NAMESPACES = Doubt(
    "an affinity term selects namespaces by label, but the namespaces are not in the dump",
    "namespaces",
)
_COMPARISON = Doubt("a toleration uses `Gt` or `Lt`, whose effect depends on a feature gate")
_ROOM = Doubt("the dump does not show the allocatable resources of some nodes")


class FilterSetting(NamedTuple):
    """How the simulation differs from the current cluster while nodes are being emptied."""

    # Nodes that accept no pod, whatever it tolerates.
    withheld: NodeSet = 0
    # Nodes that are being emptied, and are therefore tainted.
    emptied: NodeSet = 0
    # Whether the emptied nodes still count as domains of a spread constraint.
    keeps_domains: bool = True
    # Returns the domains of a pod's spread constraint that count even if they have no node.
    offered_domains: Callable[[Pod, Spread], Collection[str]] | None = None


def run_filters(
    snapshot: Snapshot, pod: Pod, setting: FilterSetting, filled: Collection[int] = ()
) -> FilterResult:
    """Run all filters for a pod.

    Free resources are those of the initial snapshot, except on the nodes in `filled`.
    """
    result = FilterResult()
    fleet = snapshot.fleet
    spec = pod.spec
    cordoned, tainted = fleet.untolerated_nodes(tolerations_in(spec))
    matching = _matching(fleet, pod)
    result.close((filter_reasons.CORDONED, cordoned | (setting.withheld & fleet.cordoned)))
    result.close((filter_reasons.TAINTED, tainted))
    tolerations = [toleration for _, toleration in entries(spec.get("tolerations"))]
    if any(map(compares_numbers, tolerations)):
        result.doubt(_COMPARISON, fleet.untolerated_nodes(tolerations)[1] & ~tainted)
    result.close((filter_reasons.UNAVAILABLE, setting.withheld))
    result.close((filter_reasons.MISMATCHED, ~matching))
    if ports := _ports(snapshot.cluster)[0].get(pod):
        result.close(
            (filter_reasons.PORT_TAKEN, union(_nodes_using(snapshot, port) for port in ports))
        )
    _filter_room(snapshot, pod, filled, result)
    filter_volumes(snapshot, pod, result)
    if "topologySpreadConstraints" in spec:
        filter_spread(snapshot, pod, strict_spreads(pod), setting, result)
    _filter_affinity(snapshot, pod, result)
    filter_devices(snapshot, pod, result)
    return result


def _matching(fleet: NodeIndex, pod: Pod) -> NodeSet:
    return fleet.meeting(alternatives_of(pod)) if may_select_nodes(pod) else fleet.all


def _filter_room(
    snapshot: Snapshot, pod: Pod, filled: Collection[int], result: FilterResult
) -> None:
    unknown = snapshot.fleet.of_unknown_size
    closed = []
    for resource, amount in scheduled_requests(snapshot.cluster, pod).items():
        reason = filter_reasons.TOO_MANY_PODS if resource == PODS else lack_of(resource)
        closed.append((reason, snapshot.lacking(resource, amount, filled) & ~unknown))
    result.close(*closed)
    if unknown:
        result.doubt(_ROOM, unknown)


@cached
def _ports(cluster: Cluster) -> tuple[dict[Pod, list[HostPort]], dict[int, list[Pod]]]:
    """Return the host ports of each pod that has any, and the pods that use each port number."""
    by_pod = {pod: ports for pod in cluster.pods if (ports := list(host_ports(pod)))}
    by_number: dict[int, list[Pod]] = {}
    for pod, ports in by_pod.items():
        for number in {port.number for port in ports}:
            by_number.setdefault(number, []).append(pod)
    return by_pod, by_number


def _nodes_using(snapshot: Snapshot, port: HostPort) -> NodeSet:
    def holders() -> list[Pod]:
        by_pod, by_number = _ports(snapshot.cluster)
        return [pod for pod in by_number[port.number] if any(map(port.clashes_with, by_pod[pod]))]

    return snapshot.tally((port.number, port.protocol, port.address), holders, NODE_NAME).occupied


def filter_spread(
    snapshot: Snapshot,
    pod: Pod,
    spreads: Sequence[Spread],
    setting: FilterSetting,
    result: FilterResult,
    reason: FilterReason = filter_reasons.SKEWED,
) -> None:
    if not spreads:
        return
    fleet = snapshot.fleet
    matching = _matching(fleet, pod)
    tolerations = tolerations_in(pod.spec)
    untolerated = fleet.untolerated_nodes(tolerations)[1]
    if not tolerates_all(tolerations, [CORDON]):
        untolerated |= setting.emptied
    labelled = fleet.all
    for spread in spreads:
        labelled &= fleet.with_label(spread.term.key)
    for spread in spreads:
        group, key = spread.term
        eligible = labelled & (matching if spread.honors_labels else -1)
        gone = 0 if setting.keeps_domains else setting.emptied
        if spread.honors_taints:
            # The emptied nodes have no pods, so keeping them eligible changes no count.
            gone |= untolerated & setting.emptied
            eligible &= ~(untolerated & ~setting.emptied)
        pods = partial(_undeleted_pods, snapshot.cluster, group)
        counts = snapshot.tally(("staying", group), pods, key, eligible).counts
        domains = _domain_count(fleet, key, eligible, gone)
        for value in setting.offered_domains(pod, spread) if setting.offered_domains else ():
            domains += not fleet.domains(key).get(value, 0) & eligible & ~gone
        has_empty = len(counts) < domains
        most = spread.most_in_a_domain(domains, 0 if has_empty else min(counts.values(), default=0))
        full = (domain for domain, count in counts.items() if count + spread.counts_itself > most)
        result.close((lack_of(f"the label {key}"), ~fleet.with_label(key)))
        result.close_domains(DomainRule(reason, key, union(full)))


def _undeleted_pods(cluster: Cluster, group: PodGroup) -> list[Pod]:
    return [pod for pod in members_of(cluster, group).surely if not pod.deleting]


def _domain_count(fleet: NodeIndex, key: str, eligible: NodeSet, gone: NodeSet) -> int:
    touched = {fleet.domain_of(number, key) for number in numbers_in(gone & eligible)}
    return fleet.domain_count(key, eligible) - sum(
        not domain & eligible & ~gone for domain in touched
    )


def _filter_affinity(snapshot: Snapshot, pod: Pod, result: FilterResult) -> None:
    cluster = snapshot.cluster
    if "affinity" in pod.spec:
        if terms := terms_of(cluster, pod, "podAffinity"):
            filter_pod_affinity(snapshot, pod, terms, result)
        for term in terms_of(cluster, pod, "podAntiAffinity"):
            filter_anti_affinity(snapshot, term, result)
    for term, is_sure in terms_against(cluster).get(pod, ()):
        occupied = _occupied_domains(snapshot, anti_affinity_holders(cluster)[term], term.key)
        if not is_sure:
            result.doubt(_NAMESPACES, occupied)
        elif occupied:
            reason = filter_reasons.EXISTING_ANTI_AFFINITY
            result.close_domains(DomainRule(reason, term.key, occupied))


def filter_anti_affinity(
    snapshot: Snapshot,
    term: Term,
    result: FilterResult,
    reason: FilterReason = filter_reasons.POD_ANTI_AFFINITY,
) -> None:
    surely, perhaps = members_of(snapshot.cluster, term.group)
    occupied = _occupied_domains(snapshot, surely, term.key)
    result.close_domains(DomainRule(reason, term.key, occupied))
    if perhaps:
        result.doubt(_NAMESPACES, _occupied_domains(snapshot, perhaps, term.key))


def _occupied_domains(snapshot: Snapshot, pods: frozenset[Pod], key: str) -> NodeSet:
    """Return the nodes of every topology domain that has one of the pods."""
    return snapshot.tally(pods, lambda: pods, key).occupied


def filter_pod_affinity(
    snapshot: Snapshot,
    pod: Pod,
    terms: Sequence[Term],
    result: FilterResult,
    reason: FilterReason = filter_reasons.POD_AFFINITY,
) -> None:
    """Apply pod affinity. Another pod counts only if it matches all the terms."""
    surely, is_known = _affinity_matches(snapshot.cluster, tuple(term.group for term in terms))
    if not is_known:
        result.doubt(_NAMESPACES)
        return
    occupied = [_occupied_domains(snapshot, surely, term.key) for term in terms]
    # The first pod of a group with affinity to itself can go to any node that has the labels.
    is_first = pod in surely and not any(occupied)
    for term, nodes in zip(terms, occupied, strict=True):
        allowed = snapshot.fleet.with_label(term.key) if is_first else nodes
        result.close_domains(DomainRule(reason, term.key, ~allowed, allows_new=is_first))


@cached
def _affinity_matches(
    cluster: Cluster, groups: tuple[PodGroup, ...]
) -> tuple[frozenset[Pod], bool]:
    """Return the pods that certainly match all groups, and whether that set is complete."""
    members = [members_of(cluster, group) for group in groups]
    certain = frozenset.intersection(*(member.surely for member in members))
    possible = frozenset.intersection(*(member.surely | member.perhaps for member in members))
    return certain, certain == possible
