"""What holds a node apart from its pods, and which pods an autoscaler would evict."""

from collections.abc import Iterator

from k8slint.controllers.node_autoscalers import cluster_autoscaler, karpenter
from k8slint.controllers.node_autoscalers.consolidation import (
    NODE_POOL,
    node_opt_outs,
    pool_obstacles,
)
from k8slint.controllers.scheduler.provisioning import POOL_LABEL
from k8slint.core.drain import Hold
from k8slint.core.objects import Object
from k8slint.model.cluster import Cluster, cached
from k8slint.model.keys import SCALE_DOWN_DISABLED
from k8slint.model.pods import Pod


def node_holds(cluster: Cluster, node: Object, pods: list[Pod]) -> Iterator[Hold]:
    if (
        cluster.autoscaler.is_cluster_autoscaler
        and node.annotations.get(SCALE_DOWN_DISABLED) == "true"
    ):
        why = f"the node is annotated `{SCALE_DOWN_DISABLED}`"
        yield Hold("ScaleDownDisabledAnnotation", why, "remove the annotation")
    if not cluster.autoscaler.is_karpenter:
        return
    if POOL_LABEL not in node.labels and _has_pooled_nodes(cluster):
        yield Hold("NotManaged", "it belongs to no NodePool, so Karpenter never removes it", "")
        return
    for place in node_opt_outs(cluster, node.at("metadata", "annotations")):
        yield Hold(
            "DoNotDisrupt", f"the node is annotated `{place.path[-1]}`", "remove the annotation"
        )
    if (pool := cluster.catalog.find(node, NODE_POOL, node.labels.get(POOL_LABEL, ""))) is None:
        return
    if pool.spec.get("replicas") is not None:
        yield Hold("ConsolidationDisabled", f"{pool} is static", "lower its `replicas`")
    for brake in pool_obstacles(cluster, pool):
        is_annotation = "annotations" in brake.place.path  # The node's own copy decides.
        if not is_annotation and (not brake.only_if_occupied or any(map(_occupies, pods))):
            yield Hold("ConsolidationDisabled", f"{pool}: {brake.why}", brake.cure)


def must_evict(cluster: Cluster, pod: Pod) -> bool:
    """Whether a drain waits for this pod's eviction."""
    if cluster.autoscaler.is_karpenter:
        return karpenter.evicts(cluster, pod)
    is_ignored = cluster.autoscaler.is_cluster_autoscaler and cluster_autoscaler.is_expendable(
        cluster, pod
    )
    return not (is_ignored or pod.is_daemon or pod.is_mirror)


@cached
def _has_pooled_nodes(cluster: Cluster) -> bool:
    """If none has, the question is what Karpenter would do with these nodes if they were its."""
    return any(POOL_LABEL in node.labels for node in cluster.objects("", "Node"))


def _occupies(pod: Pod) -> bool:
    owner = pod.controller.group_kind if pod.controller else None
    is_leaving = pod.finished or (pod.deleting and owner != ("apps", "StatefulSet"))
    return not (is_leaving or pod.is_mirror or owner == ("apps", "DaemonSet"))
