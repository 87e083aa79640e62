"""The preferences of a pod, which Karpenter treats as requirements for as long as it can."""

from collections.abc import Iterator
from typing import NamedTuple

from k8slint.controllers.scheduler import filter_reasons
from k8slint.controllers.scheduler.dumps import node_index_of
from k8slint.controllers.scheduler.filter_reasons import FilterResult
from k8slint.controllers.scheduler.filters import (
    FilterSetting,
    filter_anti_affinity,
    filter_pod_affinity,
    filter_spread,
)
from k8slint.controllers.scheduler.nodes import NodeSet
from k8slint.controllers.scheduler.pools import KARPENTER_IMAGE, pool_shapes
from k8slint.controllers.scheduler.snapshot import Snapshot
from k8slint.controllers.scheduler.taints import Taint, taints_at, tolerates_all, tolerations_in
from k8slint.controllers.scheduler.terms import Spread, Term, spreads_of, term_of
from k8slint.core.objects import Object
from k8slint.core.values import entries
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.installed import installed_containers, installed_flag
from k8slint.model.node_labels import Needs, alternatives_of, heaviest_first, needs_of_expressions
from k8slint.model.pods import Pod


class Attempt(NamedTuple):
    """What Karpenter asks of a node in one attempt to place a pod."""

    # The pod's `nodeSelector` with one term of its required node affinity.
    required: Needs
    # The heaviest remaining term of its preferred node affinity.
    preferred: Needs = ()
    near: tuple[Term, ...] = ()
    apart: tuple[Term, ...] = ()
    spreads: tuple[Spread, ...] = ()
    avoids_soft_taints: bool = True


def attempts(cluster: Cluster, pod: Pod) -> Iterator[Attempt]:
    """Yield Karpenter's attempts for a pod. Each one gives up one more thing than the last."""
    *earlier, last = alternatives_of(pod)
    attempt = Attempt(last)
    node_terms: list[Needs] = []
    if _respects_preferences(cluster):
        node_terms = [
            tuple(needs_of_expressions(term.at("preference", "matchExpressions")))
            for term in heaviest_first(pod, "nodeAffinity")
        ]
        attempt = Attempt(
            required=last,
            preferred=node_terms[0] if node_terms else (),
            near=_preferred_terms(pod, "podAffinity"),
            apart=_preferred_terms(pod, "podAntiAffinity"),
            spreads=tuple(spreads_of(pod, "ScheduleAnyway")),
        )
    yield from (attempt._replace(required=needs) for needs in earlier)
    yield attempt
    while attempt.near:
        yield (attempt := attempt._replace(near=attempt.near[1:]))
    while attempt.apart:
        yield (attempt := attempt._replace(apart=attempt.apart[1:]))
    for needs in [*node_terms, ()][1:]:
        yield (attempt := attempt._replace(preferred=needs))
    while attempt.spreads:
        yield (attempt := attempt._replace(spreads=attempt.spreads[1:]))
    if _has_soft_tainted_pool(cluster):
        yield attempt._replace(avoids_soft_taints=False)


def filter_attempt(
    snapshot: Snapshot, pod: Pod, attempt: Attempt, setting: FilterSetting, result: FilterResult
) -> None:
    """Exclude the nodes that the scheduler would accept, but that this attempt does not."""
    fleet = snapshot.fleet
    if "affinity" in pod.spec:
        result.close((filter_reasons.OTHER_TERM, ~fleet.meeting([attempt.required])))
        result.close((filter_reasons.NOT_PREFERRED, ~fleet.meeting([attempt.preferred])))
    for term in attempt.near:
        filter_pod_affinity(snapshot, pod, [term], result, filter_reasons.SOFT_AFFINITY)
    for term in attempt.apart:
        filter_anti_affinity(snapshot, term, result, filter_reasons.SOFT_ANTI_AFFINITY)
    for spread in attempt.spreads:
        filter_spread(snapshot, pod, [spread], setting, result, filter_reasons.SOFT_SKEWED)
    if attempt.avoids_soft_taints:
        for taints, nodes in soft_tainted_nodes(snapshot.cluster).items():
            if not tolerates_all(tolerations_in(pod.spec), taints):
                result.close((filter_reasons.SOFT_TAINT, nodes))


def soft_taints_of(pool: Object | None) -> list[Taint]:
    return list(taints_at(pool.at("spec", "template", "spec", "taints"), soft=True)) if pool else []


@cached
def _has_soft_tainted_pool(cluster: Cluster) -> bool:
    return any(soft_taints_of(shape.source) for shape in pool_shapes(cluster))


@cached
def soft_tainted_nodes(cluster: Cluster) -> dict[tuple[Taint, ...], NodeSet]:
    groups = node_index_of(cluster).grouped_by(
        lambda node: tuple(taints_at(node.object.at("spec", "taints"), soft=True))
    )
    return {taints: nodes for taints, nodes in groups.items() if taints}


def _preferred_terms(pod: Pod, affinity: str) -> tuple[Term, ...]:
    terms = (term.at("podAffinityTerm").value for term in heaviest_first(pod, affinity))
    return tuple(term_of(pod, fields) for fields in terms if type(fields) is dict)


@cached
def _respects_preferences(cluster: Cluster) -> bool:
    """Return False if Karpenter's Deployment sets the preference policy `Ignore`."""
    policies = [
        variable.get("value")
        for container, _ in installed_containers(cluster.catalog, KARPENTER_IMAGE)
        for _, variable in entries(container.get("env"))
        if variable.get("name") == "PREFERENCE_POLICY"
    ]
    policies += installed_flag(cluster.catalog, KARPENTER_IMAGE, "preference-policy") or ()
    return "Ignore" not in policies
