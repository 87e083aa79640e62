"""Reads the state of the nodes that Karpenter has created from a dump."""

from k8slint.controllers.scheduler.taints import Taint, taint_keys
from k8slint.core.objects import Object
from k8slint.core.values import condition_in, text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import NODE_CLAIM

DRAIN_TAINT = Taint("karpenter.sh/disrupted", "NoSchedule")
OLD_DRAIN_TAINT = Taint("karpenter.sh/disruption", "NoSchedule", "disrupting")


def claim_of(cluster: Cluster, node: Object) -> Object | None:
    claims = _claims(cluster)
    return claims.get(text(node.spec.get("providerID"))) or claims.get(node.name)


@cached
def _claims(cluster: Cluster) -> dict[str, Object]:
    """Return the NodeClaims by the provider ID and by the name of their nodes."""
    return {
        key: claim
        for claim in cluster.catalog.all(NODE_CLAIM)
        for field in ("providerID", "nodeName")
        if (key := text(claim.get("status", field)))
    }


def lacks_claim(cluster: Cluster, node: Object) -> bool:
    """Return whether the dump shows that a node has no NodeClaim."""
    return cluster.lists(NODE_CLAIM) and claim_of(cluster, node) is None


def is_starting(node: Object) -> bool:
    return (
        "karpenter.sh/registered" in node.labels and "karpenter.sh/initialized" not in node.labels
    )


def is_being_removed(cluster: Cluster, node: Object) -> bool:
    objects = filter(None, (node, claim_of(cluster, node)))
    is_tainted = not taint_keys(node).isdisjoint((DRAIN_TAINT.key, OLD_DRAIN_TAINT.key))
    return is_tainted or any(obj.metadata.get("deletionTimestamp") for obj in objects)


def is_not_ready(node: Object) -> bool:
    return condition_in(node.get("status"), "Ready").get("status") in ("False", "Unknown")


def counts_in_budget(cluster: Cluster, node: Object) -> bool:
    """Return whether a node is among those that a NodePool disruption budget is computed from."""
    claim = claim_of(cluster, node)
    is_gone = (
        claim and condition_in(claim.get("status"), "InstanceTerminating").get("status") == "True"
    )
    return not (is_gone or is_starting(node) or lacks_claim(cluster, node))
