"""Implements `NodeAutoscaler` for Cluster Autoscaler."""

import re
from collections.abc import Iterator, Sequence

from k8slint.controllers.node_autoscalers import flags
from k8slint.controllers.node_autoscalers.interface import (
    Candidacy,
    Evidence,
    GraceLimit,
    SimulationOptions,
)
from k8slint.controllers.node_autoscalers.local_storage import local_storage_obstacle
from k8slint.controllers.node_autoscalers.obstacles import (
    SAFE,
    Obstacle,
    Reason,
    budget_obstacle,
    mark_safe,
)
from k8slint.controllers.node_autoscalers.owners import controller_lookup, not_replicated
from k8slint.controllers.scheduler.priorities import priority_of
from k8slint.controllers.scheduler.taints import Taint, taint_keys
from k8slint.core.objects import Object
from k8slint.core.settings import CLUSTER_AUTOSCALER, NEWEST_PATCH, Autoscaler, Version
from k8slint.core.targets import UnseenRelease
from k8slint.core.units import timestamp
from k8slint.core.values import (
    as_written,
    dig,
    integer,
    is_placeholder,
    mapping,
    sequence,
    text,
)
from k8slint.core.versions import containers_running, version_in
from k8slint.model import keys
from k8slint.model.cluster import Cluster
from k8slint.model.installed import image_pattern
from k8slint.model.keys import SAFE_TO_EVICT
from k8slint.model.kinds import JOB, REPLICA_SET, STATEFUL_SET
from k8slint.model.pods import Pod

TITLE = "Cluster Autoscaler"
NEWEST = (1, 36, NEWEST_PATCH)

_IMAGE = image_pattern("cluster-autoscaler(?:-(?:amd64|arm64|s390x))?")
_DRAIN_TAINT = Taint("ToBeDeletedByClusterAutoscaler", "NoSchedule", None)
# These platforms run the autoscaler outside the cluster, with their own defaults.
_PLATFORM_LABELS = {"cloud.google.com/gke-nodepool": "gke", "kubernetes.azure.com/cluster": "aks"}

# The versions that introduced each behaviour. Backports are listed first.
ON_COMPLETION_SINCE = (1, 36, 0)
SYSTEM_TIMEOUT_SINCE = (1, 33, 0)
_CUSTOM_FLAG_SINCE = (1, 27, 0)
_RULE_ORDER_SINCE = (1, 29, 0)
_DRAIN_PRIORITIES_SINCE = (1, 29, 0)
# Between these versions, a pod with `preemptionPolicy: Never` is never expendable.
_READS_PREEMPTION_SINCE = (1, 30, 0)
_IGNORES_PREEMPTION_SINCE = ((1, 30, 5), (1, 31, 3), (1, 32, 2), (1, 33, 1))
# Between these versions, the simulation removes a node before it reschedules the node's pods.
_REMOVES_NODE_SINCE = (1, 32, 3)
_KEEPS_NODE_SINCE = ((1, 33, 5), (1, 34, 4), (1, 35, 1), (1, 36, 0))


def settings_in(cluster: Cluster) -> Autoscaler:
    """Return Cluster Autoscaler's version and flags, even if Karpenter also runs."""
    return cluster.autoscaler.beside or cluster.autoscaler


def removes_nodes(autoscaler: Autoscaler) -> bool:
    return not autoscaler.is_cluster_autoscaler or bool(autoscaler.flags[flags.SCALE_DOWN])


def detect(objects: Sequence[Object]) -> Iterator[Evidence]:
    for obj in objects:
        if obj.kind == "Node" and keys.POOL_LABEL not in obj.labels:
            labels = sorted(_PLATFORM_LABELS.keys() & obj.labels.keys())
            yield from (Evidence(platform=_PLATFORM_LABELS[key]) for key in labels)
    if version := newest_kubelet(objects):
        yield Evidence(kubelet_version=version)
    for container, version in containers_running(_IMAGE, objects):
        yield Evidence(CLUSTER_AUTOSCALER, version, flags=flags.flags_of(container))


def newest_kubelet(objects: Sequence[Object]) -> Version | None:
    """Return the newest minor version of the nodes. Cluster Autoscaler's version follows it."""
    nodes = (obj for obj in objects if obj.kind == "Node")
    written = {text(node.get("status", "nodeInfo", "kubeletVersion")) for node in nodes}
    matches = filter(None, (re.match(r"v?1\.(\d{1,3})\b", each) for each in written))
    minor = max((int(match[1]) for match in matches), default=None)
    return None if minor is None else min((1, minor, NEWEST_PATCH), NEWEST)


def detect_in_release(release: UnseenRelease) -> Iterator[Evidence]:
    values = release.values
    # The chart deploys nothing unless its values configure a node group.
    groups = (
        values.get(key)
        for key in ("autoDiscovery", "autoscalingGroups", "autoscalingGroupsnamePrefix")
    )
    if release.chart == "cluster-autoscaler" and values.get("replicaCount") != 0 and any(groups):
        # The chart ignores the part of a key after `_`, so that a flag can be repeated. It passes
        # a flag that has an empty value without `=`.
        arguments = [
            f"--{name.partition('_')[0]}" + ("" if value in (None, "") else f"={as_written(value)}")
            for name, value in mapping(values.get("extraArgs")).items()
        ]
        arguments += map(as_written, sequence(values.get("customArgs")))
        version = version_in(as_written(dig(values, "image", "tag")))
        yield Evidence(CLUSTER_AUTOSCALER, version, flags=flags.flags_of({"args": arguments}))


def node_obstacles(cluster: Cluster, node: Object, pods: list[Pod]) -> Iterator[Obstacle]:
    if not removes_nodes(settings_in(cluster)):
        why = f"Cluster Autoscaler runs with `--{flags.SCALE_DOWN}=false`"
        yield Obstacle(Reason.NO_SCALE_DOWN, node.at(), why, fix_hint="remove that flag")
    if node.annotations.get(keys.SCALE_DOWN_DISABLED) == "true":
        place = node.at("metadata", "annotations", keys.SCALE_DOWN_DISABLED)
        why = f"the node is annotated `{keys.SCALE_DOWN_DISABLED}`"
        yield Obstacle(Reason.SCALE_DOWN_DISABLED, place, why, fix_hint="remove the annotation")


def candidacy(cluster: Cluster, node: Object, pods: Sequence[Pod]) -> Candidacy:
    # Only `drain` needs these modules, which import most of the scheduler.
    from k8slint.controllers.node_autoscalers.node_groups import by_group_size
    from k8slint.controllers.node_autoscalers.utilization import by_utilization

    if _DRAIN_TAINT.key in taint_keys(node):
        return Candidacy(False, "Cluster Autoscaler is already removing it")
    counted = [pod for pod in pods if _is_counted(cluster, pod)]
    found = by_utilization(cluster, settings_in(cluster), node, counted)
    by_size = by_group_size(cluster, node)
    if by_size is None or (by_size.is_considered is None and not found.is_considered):
        return found
    return found._replace(is_considered=by_size.is_considered, why=by_size.why)


def _is_counted(cluster: Cluster, pod: Pod) -> bool:
    return not (pod.finished or is_expendable(cluster, pod) or _is_long_terminating(cluster, pod))


def simulation_options(cluster: Cluster) -> SimulationOptions:
    autoscaler = settings_in(cluster)
    is_removed = autoscaler.since(_REMOVES_NODE_SINCE) and not autoscaler.since(*_KEEPS_NODE_SINCE)
    return SimulationOptions(keeps_domains=not is_removed)


def must_reschedule(cluster: Cluster, pod: Pod) -> bool:
    waits_for_completion = pod.annotations.get(SAFE_TO_EVICT) == "on-completion"
    if waits_for_completion and settings_in(cluster).since(ON_COMPLETION_SINCE):
        return False
    return not (pod.is_daemon or pod.is_mirror) and _is_counted(cluster, pod)


def takes_room(cluster: Cluster, pod: Pod) -> bool:
    return not is_expendable(cluster, pod)


def is_destination(cluster: Cluster, node: Object) -> bool:
    return node.spec.get("unschedulable") is not True


def waits_for(cluster: Cluster, pod: Pod) -> bool:
    autoscaler = settings_in(cluster)
    is_skipped = pod.is_daemon and not _drain_priorities(autoscaler)
    return removes_nodes(autoscaler) and not (
        is_expendable(cluster, pod) or is_skipped or pod.is_mirror
    )


def _drain_priorities(autoscaler: Autoscaler) -> Sequence[tuple[int, int]]:
    is_read = autoscaler.since(_DRAIN_PRIORITIES_SINCE)
    return autoscaler.flags[flags.DRAIN_PRIORITIES] if is_read else ()


def loses(cluster: Cluster, pod: Pod) -> bool:
    return False  # A pod with no controller blocks its node instead of being evicted.


def protecting_key(pod: Pod) -> str | None:
    value = pod.annotations.get(SAFE_TO_EVICT)
    return SAFE_TO_EVICT if value in ("false", "on-completion") or is_placeholder(value) else None


def drain_taints(cluster: Cluster) -> list[Taint]:
    return [_DRAIN_TAINT]


def grace_limit(cluster: Cluster, pod: Pod) -> GraceLimit | None:
    autoscaler = settings_in(cluster)
    # A DaemonSet's pod cannot opt out.
    opts_out = protecting_key(pod) and not pod.is_daemon
    if pod.is_mirror or opts_out or not removes_nodes(autoscaler):
        return None
    if not (pairs := _drain_priorities(autoscaler)):
        return GraceLimit(autoscaler.flags[flags.MAX_GRACE], f"--{flags.MAX_GRACE}")
    if (priority := priority_of(cluster, pod)) is None:
        seconds = max(seconds for _, seconds in pairs)  # No priority gets more than this.
    else:
        reached = (pair for pair in pairs if pair[0] <= priority.value)
        seconds = max(reached, default=pairs[0])[1]
    return GraceLimit(seconds, f"--{flags.DRAIN_PRIORITIES}")


def obstacles(cluster: Cluster, pod: Pod) -> Iterator[Obstacle]:
    """Yield a pod's obstacles, in the order of Cluster Autoscaler's drainability rules."""
    autoscaler = settings_in(cluster)
    if not removes_nodes(autoscaler):
        return
    if is_expendable(cluster, pod) or pod.is_mirror or _is_long_terminating(cluster, pod):
        return
    checks_owners = autoscaler.flags[flags.SKIP_CUSTOM] or not autoscaler.since(_CUSTOM_FLAG_SINCE)
    if checks_owners:
        yield from controller_lookup(cluster, autoscaler, pod)
    if pod.is_daemon:
        return
    safe = pod.annotations.get(SAFE_TO_EVICT)
    if safe == "true" and not autoscaler.since(_RULE_ORDER_SINCE):
        yield from filter(None, [budget_obstacle(cluster, pod)])
    if safe == "true" or _is_terminal(pod):
        return
    annotation = pod.metadata_at("annotations", SAFE_TO_EVICT) if safe else None
    if annotation and safe == "on-completion" and autoscaler.since(ON_COMPLETION_SINCE):
        why = "it is marked as safe to evict only after it completes"
        yield Obstacle(Reason.WAITS, annotation, why, verdict="waits")
        return
    found = list(_unless_safe_to_evict(cluster, pod, checks_owners))
    if found and (is_placeholder(safe) or pod.has_unknown_annotations):
        why = "the input does not show whether it is marked as safe to evict"
        yield Obstacle(found[0].reason, found[0].place, why, verdict="unknown")
    else:
        yield from found


def _unless_safe_to_evict(cluster: Cluster, pod: Pod, checks_owners: bool) -> Iterator[Obstacle]:
    autoscaler = settings_in(cluster)
    yield from not_replicated(cluster, pod, checks_owners)
    is_system = pod.subject.namespace == "kube-system" and autoscaler.flags[flags.SKIP_SYSTEM]
    if is_system and not cluster.budgets_of(pod):
        if _outlived_timeout(cluster, pod):
            return
        yield _system_pod(cluster, pod)
    steps = [_opted_out(pod), local_storage_obstacle(autoscaler, pod)]
    if not autoscaler.since(_RULE_ORDER_SINCE):
        steps.reverse()
    yield from filter(None, [*steps, budget_obstacle(cluster, pod)])


def is_expendable(cluster: Cluster, pod: Pod) -> bool:
    """Return whether a pod's priority is too low to block a node or cause a scale-up."""
    priority = priority_of(cluster, pod)
    settings = settings_in(cluster)
    if priority is None or priority.value >= settings.flags[flags.PRIORITY_CUTOFF]:
        return False
    if settings.since(*_IGNORES_PREEMPTION_SINCE) or not settings.since(_READS_PREEMPTION_SINCE):
        return True
    inherited = priority.source.get("preemptionPolicy") if priority.source else None
    return pod.spec.get("preemptionPolicy", inherited) in (None, "PreemptLowerPriority")


def system_pod_timeout(autoscaler: Autoscaler) -> float | None:
    """Return the age in seconds at which a system pod with no PDB stops blocking, or None."""
    return (
        autoscaler.flags[flags.SYSTEM_TIMEOUT] if autoscaler.since(SYSTEM_TIMEOUT_SINCE) else None
    )


def miscounts_gated_pods(autoscaler: Autoscaler) -> bool:
    """Return whether proactive scale-up is on in a version that treats gated pods as missing."""
    if not autoscaler.is_cluster_autoscaler or not autoscaler.flags[flags.PROACTIVE]:
        return False
    return autoscaler.since((1, 31, 0)) and not autoscaler.since((1, 33, 3), (1, 34, 2))


def gets_fake_pods(cluster: Cluster, pod: Pod) -> bool:
    """Return whether proactive scale-up adds fake pods, which it copies from an existing pod."""
    owner = pod.controller_kind
    in_parallel = pod.subject.get("spec", "podManagementPolicy") == "Parallel"
    if pod.object or not (owner in (REPLICA_SET, JOB) or (owner == STATEFUL_SET and in_parallel)):
        return False
    return cluster.size(pod).highest > 1


def _is_terminal(pod: Pod) -> bool:
    stays_down = pod.spec.get("restartPolicy") in ("Never", "OnFailure")
    return pod.phase == "Failed" or (pod.phase == "Succeeded" and stays_down)


def _is_long_terminating(cluster: Cluster, pod: Pod) -> bool:
    deleted = timestamp(pod.object.metadata.get("deletionTimestamp")) if pod.object else None
    if deleted is None:
        return False
    grace = integer(pod.spec.get("terminationGracePeriodSeconds"), 30) or 0
    return grace + 30 < cluster.now - deleted


def _outlived_timeout(cluster: Cluster, pod: Pod) -> bool:
    timeout = system_pod_timeout(settings_in(cluster))
    if timeout is None or not (pod.object and pod.live):
        return False
    created = timestamp(pod.object.metadata.get("creationTimestamp"))
    return created is not None and cluster.now > created + timeout


def _system_pod(cluster: Cluster, pod: Pod) -> Obstacle:
    has_scale = cluster.has_scalable_controller(pod)
    may_have_budget = cluster.may_have_other_budgets(pod) or cluster.owner_of(pod.subject).partial
    add_budget = "add a PodDisruptionBudget with `maxUnavailable: 1` for it"
    return Obstacle(
        reason=Reason.SYSTEM_POD,
        place=pod.subject.at("metadata", "namespace"),
        why="it runs in kube-system and no PDB selects it",
        fix_hint=add_budget if has_scale else mark_safe(pod),
        verdict="unknown" if may_have_budget else "blocked",
        # Where a PDB would work, the hint asks for one, and a fix cannot add an object.
        annotation=None if has_scale else SAFE,
    )


def _opted_out(pod: Pod) -> Obstacle | None:
    if pod.annotations.get(SAFE_TO_EVICT) != "false":
        return None
    place = pod.metadata_at("annotations", SAFE_TO_EVICT)
    fix_hint = "remove the annotation" if place.value is not None else mark_safe(pod)
    return Obstacle(
        Reason.NOT_SAFE, place, 'it is annotated `safe-to-evict: "false"`', fix_hint=fix_hint
    )
