"""Implements `NodeAutoscaler` for Karpenter. Only voluntary disruption is modelled."""

from collections.abc import Iterator, Sequence

from k8slint.controllers.node_autoscalers.consolidation import (
    STABLE_SINCE,
    budget_obstacle_now,
    delay_obstacle,
    node_opt_outs,
    pool_obstacles,
)
from k8slint.controllers.node_autoscalers.interface import (
    Candidacy,
    Evidence,
    GraceLimit,
    SimulationOptions,
)
from k8slint.controllers.node_autoscalers.node_claims import (
    DRAIN_TAINT,
    OLD_DRAIN_TAINT,
    is_being_removed,
    is_starting,
    lacks_claim,
)
from k8slint.controllers.node_autoscalers.obstacles import (
    Obstacle,
    Reason,
    budget_obstacle,
    overlap_obstacle,
)
from k8slint.controllers.scheduler.pools import KARPENTER_IMAGE, POOLS_RESOURCE
from k8slint.controllers.scheduler.provisioning import hosting_pools
from k8slint.controllers.scheduler.taints import Taint, tolerations_of
from k8slint.core.objects import Object
from k8slint.core.settings import KARPENTER, NEWEST_PATCH
from k8slint.core.targets import UnseenRelease
from k8slint.core.units import duration, timestamp
from k8slint.core.values import is_placeholder
from k8slint.core.versions import containers_running, version_in
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.installed import image_pattern
from k8slint.model.keys import DO_NOT_DISRUPT, DO_NOT_EVICT, POOL_LABEL, SAFE_TO_EVICT
from k8slint.model.kinds import DAEMON_SET, NODE, NODE_POOL, PROVISIONER, STATEFUL_SET
from k8slint.model.node_labels import requires_non_karpenter_node
from k8slint.model.pods import Pod

TITLE = "Karpenter"
NEWEST = (1, 14, NEWEST_PATCH)

DO_NOT_DISRUPT_SINCE = (0, 32, 0)
DURATIONS_SINCE = (1, 12, 0)
_COUNTS_BUDGETS_SINCE = (1, 7, 0)


def detect(objects: Sequence[Object]) -> Iterator[Evidence]:
    for obj in objects:
        if obj.group_kind == NODE_POOL:
            is_beta = obj.get("apiVersion") == "karpenter.sh/v1beta1"
            yield Evidence(KARPENTER, newest_possible=(0, 37, NEWEST_PATCH) if is_beta else NEWEST)
        elif obj.group_kind == PROVISIONER:
            yield Evidence(KARPENTER, newest_possible=(0, 32, NEWEST_PATCH))
        elif obj.kind == "Node" and POOL_LABEL in obj.labels:
            yield Evidence(KARPENTER)
    for _, version in containers_running(image_pattern(KARPENTER_IMAGE), objects):
        yield Evidence(KARPENTER, version)


def detect_in_release(release: UnseenRelease) -> Iterator[Evidence]:
    if release.chart == "karpenter" and release.values.get("replicas") != 0:
        yield Evidence(KARPENTER, version_in(release.version))


def node_obstacles(cluster: Cluster, node: Object, pods: list[Pod]) -> Iterator[Obstacle]:
    if is_foreign_node(cluster, node):
        why = "it belongs to no NodePool, so Karpenter never removes it"
        yield Obstacle(Reason.NOT_MANAGED, node.at("metadata", "labels"), why)
        return
    if POOL_LABEL in node.labels and lacks_claim(cluster, node):
        why = "it has no NodeClaim, so Karpenter never removes it"
        fix_hint = "drain and delete the node yourself"
        yield Obstacle(Reason.NOT_MANAGED, node.at(), why, fix_hint=fix_hint)
        return
    yield from opt_out_obstacles(cluster, node)
    if (pool := pool_of(cluster, node)) is None:
        if POOL_LABEL in node.labels and cluster.lists(NODE_POOL):
            why = f"its NodePool {node.labels[POOL_LABEL]} does not exist"
            fix_hint = "create the NodePool again, or drain and delete the node yourself"
            yield Obstacle(Reason.POOL_SETTINGS, node.at(), why, fix_hint=fix_hint)
        return
    if (replicas := pool.at("spec", "replicas")).value is not None:
        yield Obstacle(
            Reason.POOL_SETTINGS,
            replicas,
            f"{pool} has a fixed number of nodes",
            fix_hint="lower its `replicas`",
        )
    is_occupied = any(must_reschedule(cluster, pod) for pod in pods)
    found = [
        obstacle
        for obstacle in pool_obstacles(cluster, pool)
        # Karpenter reads an annotation from the node itself, not from the NodePool's template.
        if "annotations" not in obstacle.place.path
        and (is_occupied or not obstacle.only_if_occupied)
    ]
    if not (found or is_starting(node)):
        spent = budget_obstacle_now(cluster, pool, "Underutilized" if is_occupied else "Empty")
        found += filter(None, [spent, delay_obstacle(cluster, pool, node)])
    yield from (obstacle._replace(why=f"{pool}: {obstacle.why}") for obstacle in found)


def opt_out_obstacles(cluster: Cluster, node: Object) -> Iterator[Obstacle]:
    for place in node_opt_outs(cluster, node.at("metadata", "annotations")):
        why = f"the node is annotated `{place.path[-1]}`"
        yield Obstacle(Reason.DO_NOT_DISRUPT, place, why, fix_hint="remove the annotation")


def pool_of(cluster: Cluster, node: Object) -> Object | None:
    return cluster.catalog.find(node, NODE_POOL, node.labels.get(POOL_LABEL, ""))


def is_foreign_node(cluster: Cluster, node: Object) -> bool:
    return POOL_LABEL not in node.labels and _has_pooled_nodes(cluster)


@cached
def _has_pooled_nodes(cluster: Cluster) -> bool:
    """Return whether any node has a NodePool. If none has, all count as Karpenter's nodes."""
    return any(POOL_LABEL in node.labels for node in cluster.catalog.all(NODE))


def candidacy(cluster: Cluster, node: Object, pods: Sequence[Pod]) -> Candidacy:
    if is_starting(node):
        return Candidacy(False, "Karpenter has not finished initializing it")
    if is_being_removed(cluster, node):
        return Candidacy(False, "Karpenter is already removing it")
    pool = pool_of(cluster, node)
    if pool is None and POOL_LABEL in node.labels:
        why = f"its NodePool {node.labels[POOL_LABEL]} is not in the dump"
        return Candidacy(None, why, missing_kind=POOLS_RESOURCE)
    is_balanced = pool and pool.get("spec", "disruption", "consolidationPolicy") == "Balanced"
    if is_balanced and any(must_reschedule(cluster, pod) for pod in pods):
        why = "the policy `Balanced` weighs the saving against the disruption, which needs prices"
        return Candidacy(None, why)
    return Candidacy(True, "Karpenter has no utilization threshold")


def simulation_options(cluster: Cluster) -> SimulationOptions:
    last_resort = "Karpenter can still replace it, if one cheaper node could run those pods"
    return SimulationOptions(keeps_domains=False, uses_node_pools=True, last_resort=last_resort)


def takes_room(cluster: Cluster, pod: Pod) -> bool:
    return True


def is_destination(cluster: Cluster, node: Object) -> bool:
    return not (is_starting(node) or is_being_removed(cluster, node))


def must_reschedule(cluster: Cluster, pod: Pod) -> bool:
    owner = pod.controller_kind
    is_leaving = pod.finished or (pod.deleting and owner != STATEFUL_SET)
    return not (is_leaving or pod.is_mirror or owner == DAEMON_SET)


def waits_for(cluster: Cluster, pod: Pod) -> bool:
    """Return whether Karpenter evicts a pod.

    Karpenter skips static pods and pods that tolerate its taint. They are killed with the node.
    """
    is_skipped = pod.is_mirror or tolerations_of(pod, drain_taints(cluster)[0])
    return not is_skipped and not is_on_other_nodes(cluster, pod)


def is_on_other_nodes(cluster: Cluster, pod: Pod) -> bool:
    """Return whether a pod runs only on nodes that Karpenter does not manage."""
    name = pod.node_name if pod.live else ""
    if name and _has_pooled_nodes(cluster) and (node := cluster.catalog.first_named(NODE, name)):
        return POOL_LABEL not in node.labels
    return requires_non_karpenter_node(pod)


def loses(cluster: Cluster, pod: Pod) -> bool:
    if pod.controller or pod.hook or pod.finished or pod.deleting or pod.is_mirror:
        return False
    if is_on_other_nodes(cluster, pod):
        return False
    # Karpenter does not read `safe-to-evict`, but the annotation shows that the pod may be lost.
    return not _opt_out(cluster, pod) and pod.annotations.get(SAFE_TO_EVICT) != "true"


def protecting_key(pod: Pod) -> str | None:
    for key in (DO_NOT_DISRUPT, DO_NOT_EVICT):
        value = pod.annotations.get(key)
        is_timed = key == DO_NOT_DISRUPT and (duration(value) or 0) > 0
        if value == "true" or is_timed or is_placeholder(value):
            return key
    return None


def drain_taints(cluster: Cluster) -> list[Taint]:
    return [DRAIN_TAINT if cluster.autoscaler.since(STABLE_SINCE) else OLD_DRAIN_TAINT]


def grace_limit(cluster: Cluster, pod: Pod) -> GraceLimit | None:
    """Return the NodePool's `terminationGracePeriod`, which applies even to protected pods."""
    if is_on_other_nodes(cluster, pod):
        return None
    limits = []
    field = "terminationGracePeriod"
    for pool in hosting_pools(cluster, pod):
        if pool.source is None:
            return None
        place = pool.source.at("spec", "template", "spec", field)
        if pod.is_mirror or (seconds := duration(place.value)) is None:
            return None
        limits.append(GraceLimit(seconds, field, place))
    # The pod may run in any of these NodePools, so only the longest limit is certain.
    return max(limits, key=lambda limit: limit.seconds, default=None)


def obstacles(cluster: Cluster, pod: Pod) -> Iterator[Obstacle]:
    if pod.finished or pod.deleting or is_on_other_nodes(cluster, pod):
        return
    opt_out = _opt_out(cluster, pod)
    if opt_out and opt_out.verdict == "blocked":
        yield opt_out
    if waits_for(cluster, pod):
        yield from _pdb_obstacles(cluster, pod)
    # An obstacle that only delays the node's removal comes after those that block it.
    if opt_out and opt_out.verdict != "blocked":
        yield opt_out


def _opt_out(cluster: Cluster, pod: Pod) -> Obstacle | None:
    autoscaler = cluster.autoscaler
    keys = [DO_NOT_DISRUPT] if autoscaler.since(DO_NOT_DISRUPT_SINCE) else []
    if not autoscaler.since(STABLE_SINCE):
        keys.append(DO_NOT_EVICT)
    for key in keys:
        if (value := pod.annotations.get(key)) is None:
            continue
        place = pod.metadata_at("annotations", key)
        if value == "true":
            why = f"it is annotated `{key}`"
            return Obstacle(Reason.DO_NOT_DISRUPT, place, why, fix_hint="remove the annotation")
        if is_placeholder(value):
            why = f"the value of `{key}` is not known"
            return Obstacle(Reason.DO_NOT_DISRUPT, place, why, verdict="unknown")
        seconds = duration(value) if autoscaler.since(DURATIONS_SINCE) else None
        started = timestamp(pod.status.get("startTime"))
        if seconds and seconds > 0 and (started is None or cluster.now < started + seconds):
            why = f"`{key}` protects it for {value} after it starts"
            return Obstacle(Reason.DO_NOT_DISRUPT, place, why, verdict="waits")
    return None


def _pdb_obstacles(cluster: Cluster, pod: Pod) -> Iterator[Obstacle]:
    budgets = cluster.budgets_of(pod)
    if len(budgets) > 1 and cluster.autoscaler.since(_COUNTS_BUDGETS_SINCE):
        if cluster.size(pod).least != 0:
            yield overlap_obstacle(cluster, pod)
    elif budgets and budgets[0].always_allows_unhealthy and pod.readiness == "False":
        return
    yield from filter(None, [budget_obstacle(cluster, pod)])


def missing_pools(cluster: Cluster) -> set[str]:
    """Return the NodePools that nodes refer to, if the input has none. They may keep the nodes."""
    if cluster.lists(NODE_POOL):
        return set()
    return {node.labels.get(POOL_LABEL, "") for node in cluster.catalog.all(NODE)} - {""}
