"""Asks whichever node autoscaler is running."""

from collections.abc import Iterator, Sequence

from k8slint.controllers.node_autoscalers import cluster_autoscaler, karpenter
from k8slint.controllers.node_autoscalers.obstacles import Obstacle
from k8slint.controllers.scheduler.provisioning import mismatches
from k8slint.controllers.scheduler.scheduling import Taint
from k8slint.core.objects import Place
from k8slint.core.settings import CLUSTER_AUTOSCALER, KARPENTER
from k8slint.core.units import duration
from k8slint.core.values import is_placeholder
from k8slint.model.cluster import Cluster, cached
from k8slint.model.keys import CORDON_TAINT, DO_NOT_DISRUPT, DO_NOT_EVICT, SAFE_TO_EVICT
from k8slint.model.pods import Pod


@cached
def obstacles_of(cluster: Cluster, pod: Pod) -> Sequence[Obstacle]:
    """Everything that keeps a pod on its node. The first one is the autoscaler's answer."""
    if cluster.autoscaler.is_cluster_autoscaler:
        return tuple(cluster_autoscaler.obstacles(cluster, pod))
    return tuple(karpenter.obstacles(cluster, pod)) if cluster.autoscaler.is_karpenter else ()


def obstacles(cluster: Cluster, *reasons: str) -> Iterator[Obstacle]:
    """Each workload's obstacles of these kinds, but for those of short-lived hook pods."""
    return (obstacle for obstacle in _all_obstacles(cluster) if obstacle.reason in reasons)


@cached
def _all_obstacles(cluster: Cluster) -> Sequence[Obstacle]:
    # In a dump, one pod speaks for the others of its workload.
    found: dict[object, Obstacle] = {}
    for pod in cluster.pods:
        for obstacle in () if pod.hook else obstacles_of(cluster, pod):
            found.setdefault((pod.subject, pod.set.role, obstacle.reason, obstacle.why), obstacle)
    return list(found.values())


def drain_taints(cluster: Cluster) -> list[Taint]:
    """The taints that keep pods off a node while it is drained."""
    cordon = Taint(CORDON_TAINT, "NoSchedule")
    if cluster.autoscaler.is_cluster_autoscaler:
        return [Taint("ToBeDeletedByClusterAutoscaler", "NoSchedule", None), cordon]
    if cluster.autoscaler.is_karpenter:
        return [karpenter.disruption_taint(cluster.autoscaler), cordon]
    return [cordon]


def grace_limit(cluster: Cluster, pod: Pod) -> tuple[float, Place | None] | None:
    """The seconds that a drain gives a pod to stop, and the NodePool field that says so."""
    if cluster.autoscaler.is_cluster_autoscaler:
        return cluster.autoscaler.flags["max-graceful-termination-sec"], None
    places = [
        pool.at("spec", "template", "spec", "terminationGracePeriod")
        for pool, mismatch in mismatches(cluster, pod).items()
        if mismatch is None
    ]
    limits = [
        (seconds, place) for place in places if (seconds := duration(place.value)) is not None
    ]
    # It may land in any of them, so only the most patient counts.
    return (
        max(limits, key=lambda limit: limit[0]) if places and len(limits) == len(places) else None
    )


def protection_of(pod: Pod) -> dict[str, str]:
    """For each autoscaler that a pod asks not to evict it, the annotation that asks."""
    asked = {}
    for autoscaler, key, values in (
        (CLUSTER_AUTOSCALER, SAFE_TO_EVICT, ("false", "on-completion")),
        (KARPENTER, DO_NOT_EVICT, ("true",)),
        (KARPENTER, DO_NOT_DISRUPT, ("true",)),
    ):
        value = pod.annotations.get(key)
        is_timed = key == DO_NOT_DISRUPT and (duration(value) or 0) > 0
        if value in values or is_timed or is_placeholder(value):
            asked[autoscaler] = key
    return asked
