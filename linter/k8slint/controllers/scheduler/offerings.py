"""Finds the zones, and the other values of a node label, that NodePools offer."""

from k8slint.controllers.scheduler.dumps import node_index_of
from k8slint.controllers.scheduler.fit import NodeShape
from k8slint.controllers.scheduler.pools import (
    ARCH,
    CAPACITY_TYPE,
    OS,
    REGION,
    class_of,
    pool_fault,
    pool_shapes,
)
from k8slint.controllers.scheduler.taints import tolerates_all, tolerations_in
from k8slint.controllers.scheduler.terms import Spread
from k8slint.core.values import entries, text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.keys import HOSTNAME, ZONE
from k8slint.model.node_labels import Needs, allows, alternatives_of, listed_values, standard_key
from k8slint.model.pods import Pod

# A value that starts with this is not in the dump, but is assumed to exist. No label has a space.
ASSUMED = "assumed "
# A NodePool that does not limit its zones is assumed to offer at least this many.
USUAL_ZONES = 3
_USUAL_VALUES = {CAPACITY_TYPE: {"on-demand", "spot"}, ARCH: {"amd64", "arm64"}, OS: {"linux"}}


def why_idle(cluster: Cluster, pool: NodeShape) -> str:
    """Return why Karpenter leaves a NodePool out when it places pods, or an empty string."""
    if fault := pool_fault(cluster, pool):
        return fault.why
    if pool.source and pool.source.spec.get("replicas") is not None:
        return "has a fixed number of nodes"
    is_deleted = pool.source and pool.source.metadata.get("deletionTimestamp")
    return "is being deleted" if is_deleted else ""


@cached
def active_pools(cluster: Cluster) -> list[NodeShape]:
    return [pool for pool in pool_shapes(cluster) if not why_idle(cluster, pool)]


def spread_domains(cluster: Cluster, pod: Pod, spread: Spread) -> set[str]:
    """Return the domains that Karpenter counts for a spread constraint, even without a node.

    They come from every NodePool, and not only from those that the pod can use.
    """
    key = standard_key(spread.term.key)
    if key == HOSTNAME:
        return {ASSUMED}
    tolerations = tolerations_in(pod.spec)
    on_key = {tuple(need for need in needs if need.key == key) for needs in alternatives_of(pod)}
    return {
        value
        for pool in active_pools(cluster)
        if not spread.honors_taints or tolerates_all(tolerations, pool.taints)
        for needs in on_key
        for value in offered_values(cluster, pool, needs, key)
    }


@cached
def offered_values(cluster: Cluster, pool: NodeShape, needs: Needs, key: str) -> set[str]:
    """Return the values that a label can have on a new node that meets the requirements."""
    own = [need for need in pool.labels if need.key == key]
    if not (own or pool.may_carry(key)):
        return set()
    combined = [*own, *(need for need in needs if need.key == key)]
    values = listed_values(combined)
    if key == ZONE and (zones := class_zones(cluster, pool)):
        values = zones
    elif values is None:
        values = _usual_values(cluster, key) if pool.may_carry(key) else set()
    return {value for value in values if allows(combined, key, value)}


@cached
def class_zones(cluster: Cluster, pool: NodeShape) -> set[str]:
    """Return the zones of the subnets in the status of a NodePool's node class, if it has any."""
    classes = cluster.catalog.named(*class_of(pool.source)) if pool.source else ()
    subnets = (subnet for each in classes for _, subnet in entries(each.get("status", "subnets")))
    return {text(subnet.get("zone")) for subnet in subnets} - {""}


@cached
def seen_values(cluster: Cluster, key: str) -> set[str]:
    """Return the values of a label that the nodes have, or that the NodePools list."""
    values = set(node_index_of(cluster).domains(key))
    for pool in pool_shapes(cluster):
        values |= listed_values([need for need in pool.labels if need.key == key]) or set()
    return values


def _usual_values(cluster: Cluster, key: str) -> set[str]:
    if key in _USUAL_VALUES:
        return _USUAL_VALUES[key]
    seen = seen_values(cluster, key)
    least = USUAL_ZONES if "zone" in key else 1 if key == REGION else len(seen) + 1
    return seen | {f"{ASSUMED}{number}" for number in range(len(seen), least)}
