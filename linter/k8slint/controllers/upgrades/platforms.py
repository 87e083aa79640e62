"""Says what drains each node in an upgrade, and what it does when the drain stalls."""

from k8slint.controllers.node_autoscalers.detection import running_for
from k8slint.controllers.node_autoscalers.karpenter import is_on_other_nodes
from k8slint.core.objects import Object
from k8slint.core.upgrades import Platform
from k8slint.model.cluster import Cluster
from k8slint.model.keys import POOL_LABEL
from k8slint.model.kinds import NODE
from k8slint.model.pods import Pod

KUBECTL = Platform(
    "kubectl",
    "kubectl drain",
    timeout_seconds=None,
    on_stall="kubectl retries until its own --timeout, which is for ever by default. It stops with "
    "an error if several PDBs select a pod. Either way, the node stays cordoned.",
    source="https://kubernetes.io/docs/reference/kubectl/generated/kubectl_drain/",
    adds_node=False,
    deletes_node=False,
)
EKS = Platform(
    "eks",
    "EKS managed node groups",
    timeout_seconds=15 * 60,
    on_stall="After 15 minutes on one node, the update fails with PodEvictionFailure. If you "
    "force the update, EKS deletes the remaining pods instead.",
    source="https://docs.aws.amazon.com/eks/latest/userguide/managed-node-update-behavior.html",
    adds_node=True,
    deletes_node=True,
)
GKE = Platform(
    "gke",
    "GKE surge upgrades",
    timeout_seconds=60 * 60,
    on_stall="After 1 hour on one node, GKE removes the remaining pods in spite of their PDBs, "
    "and the upgrade continues.",
    source="https://cloud.google.com/kubernetes-engine/docs/concepts/node-pool-upgrade-strategies",
    adds_node=True,
    deletes_node=True,
)
AKS = Platform(
    "aks",
    "AKS node pools",
    timeout_seconds=30 * 60,
    on_stall="After the drain timeout, which is 30 minutes by default, the upgrade fails. With "
    "`undrainableNodeBehavior: Cordon`, AKS cordons the node and keeps a new one in its place.",
    source="https://learn.microsoft.com/en-us/dotnet/api/microsoft.azure.management."
    "containerservice.models.agentpoolupgradesettings.draintimeoutinminutes",
    adds_node=True,
    deletes_node=False,
)
DRIFT = Platform(
    "karpenter",
    "Karpenter drift",
    timeout_seconds=None,
    on_stall="Karpenter keeps the old node until you fix the cause. If the NodeClaim has a "
    "`terminationGracePeriod`, Karpenter starts the drain anyway, and deletes the remaining pods "
    "by the end of that period.",
    source="https://karpenter.sh/docs/concepts/disruption/",
    adds_node=True,
    deletes_node=True,
)

_BY_NAME = {platform.name: platform for platform in (EKS, GKE, AKS)}
_BY_LABEL = {
    "eks.amazonaws.com/nodegroup": EKS,
    "cloud.google.com/gke-nodepool": GKE,
    "kubernetes.azure.com/agentpool": AKS,
}


def platform_of_node(cluster: Cluster, node: Object | None) -> Platform:
    labels = node.labels if node else {}
    if POOL_LABEL in labels:
        return DRIFT if cluster.autoscaler.is_karpenter else KUBECTL
    named = _BY_NAME.get(cluster.autoscaler.platform or "", KUBECTL)
    return next((platform for key, platform in _BY_LABEL.items() if key in labels), named)


def platform_of(cluster: Cluster, pod: Pod) -> Platform:
    if (node := cluster.catalog.first_named(NODE, pod.node_name)) or pod.live:
        return platform_of_node(cluster, node)
    if running_for(cluster, pod).is_karpenter and not is_on_other_nodes(cluster, pod):
        return DRIFT
    return platform_of_node(cluster, None)
