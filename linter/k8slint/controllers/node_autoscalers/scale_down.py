"""The obstacles that a cluster's own node autoscaler meets."""

from collections.abc import Iterator, Sequence

from k8slint.controllers.node_autoscalers.detection import autoscaler_of
from k8slint.controllers.node_autoscalers.obstacles import Obstacle
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod


@cached
def obstacles_of(cluster: Cluster, pod: Pod) -> Sequence[Obstacle]:
    """Everything that keeps a pod on its node. The first one is the autoscaler's answer."""
    return tuple(autoscaler_of(cluster).obstacles(cluster, pod))


def obstacles(cluster: Cluster, *reasons: str) -> Iterator[tuple[Pod, Obstacle]]:
    """Each workload's obstacles of these kinds, but for those of short-lived hook pods."""
    return (pair for pair in _all_obstacles(cluster) if pair[1].reason in reasons)


@cached
def _all_obstacles(cluster: Cluster) -> Sequence[tuple[Pod, Obstacle]]:
    # In a dump, one pod stands for the others of its workload.
    found: dict[object, tuple[Pod, Obstacle]] = {}
    for pod in cluster.pods:
        for each in () if pod.hook else obstacles_of(cluster, pod):
            found.setdefault((pod.subject, pod.set.role, each.reason, each.why), (pod, each))
    return list(found.values())
