"""Asks whichever node autoscaler is running."""

from collections.abc import Iterator, Sequence

from k8slint.autoscalers import cluster_autoscaler, karpenter
from k8slint.autoscalers.obstacles import Obstacle
from k8slint.model.cluster import Cluster, remembered
from k8slint.model.keys import CORDON_TAINT
from k8slint.model.pods import Pod
from k8slint.model.scheduling import Taint


@remembered
def obstacles_of(cluster: Cluster, pod: Pod) -> Sequence[Obstacle]:
    """Everything that keeps a pod on its node. The first one is the autoscaler's answer."""
    if cluster.autoscaler.is_cluster_autoscaler:
        return tuple(cluster_autoscaler.obstacles(cluster, pod))
    return tuple(karpenter.obstacles(cluster, pod)) if cluster.autoscaler.is_karpenter else ()


def obstacles(cluster: Cluster, *reasons: str) -> Iterator[Obstacle]:
    """Each workload's obstacles of these kinds, but for those of short-lived hook pods."""
    return (obstacle for obstacle in _all_obstacles(cluster) if obstacle.reason in reasons)


@remembered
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
