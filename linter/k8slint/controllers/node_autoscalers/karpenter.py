"""Whether Karpenter may voluntarily disrupt a pod's node."""

from collections.abc import Iterator

from k8slint.controllers.node_autoscalers.obstacles import (
    Obstacle,
    Reason,
    budget_obstacle,
    overlap_obstacle,
)
from k8slint.controllers.scheduler.scheduling import Taint, tolerations_of
from k8slint.core.settings import Autoscaler
from k8slint.core.units import duration, timestamp
from k8slint.core.values import is_placeholder
from k8slint.model.cluster import Cluster
from k8slint.model.keys import DO_NOT_DISRUPT, DO_NOT_EVICT
from k8slint.model.pods import Pod

DO_NOT_DISRUPT_SINCE = (0, 32, 0)
STABLE_SINCE = (1, 0, 0)
DURATIONS_SINCE = (1, 12, 0)
_COUNTS_BUDGETS_SINCE = (1, 7, 0)


def disruption_taint(autoscaler: Autoscaler) -> Taint:
    if autoscaler.since(STABLE_SINCE):
        return Taint("karpenter.sh/disrupted", "NoSchedule")
    return Taint("karpenter.sh/disruption", "NoSchedule", "disrupting")


def evicts(cluster: Cluster, pod: Pod) -> bool:
    """It leaves static pods, and those that tolerate its taint, to die with the node."""
    return not pod.is_mirror and not tolerations_of(pod, disruption_taint(cluster.autoscaler))


def obstacles(cluster: Cluster, pod: Pod) -> Iterator[Obstacle]:
    """The first decides. The others are those that curing it would uncover."""
    if pod.finished or pod.deleting:
        return
    opt_out = _opt_out(cluster, pod)
    if opt_out and opt_out.verdict == "blocked":
        yield opt_out
    if evicts(cluster, pod):
        yield from _budgets(cluster, pod)
    # What only delays the node comes after what holds it.
    if opt_out and opt_out.verdict != "blocked":
        yield opt_out


def _opt_out(cluster: Cluster, pod: Pod) -> Obstacle | None:
    autoscaler = cluster.autoscaler
    keys = [DO_NOT_DISRUPT] * autoscaler.since(DO_NOT_DISRUPT_SINCE)
    keys += [DO_NOT_EVICT] * (not autoscaler.since(STABLE_SINCE))
    for key in keys:
        if (value := pod.annotations.get(key)) is None:
            continue
        place = pod.metadata_at("annotations", key)
        if value == "true":
            why = f"it is annotated `{key}`"
            return Obstacle(Reason.DO_NOT_DISRUPT, pod, place, why, "remove the annotation")
        if is_placeholder(value):
            why = f"the value of `{key}` is not known"
            return Obstacle(Reason.DO_NOT_DISRUPT, pod, place, why, "", "unknown")
        seconds = duration(value) if autoscaler.since(DURATIONS_SINCE) else None
        started = timestamp(pod.status.get("startTime"))
        if seconds and seconds > 0 and (started is None or cluster.now < started + seconds):
            why = f"it is protected for {value} after it starts"
            return Obstacle(Reason.DO_NOT_DISRUPT, pod, place, why, "", "waits")
    return None


def _budgets(cluster: Cluster, pod: Pod) -> Iterator[Obstacle]:
    budgets = cluster.budgets_of(pod)
    if len(budgets) > 1 and cluster.autoscaler.since(_COUNTS_BUDGETS_SINCE):
        if cluster.size(pod).least != 0:
            yield overlap_obstacle(cluster, pod)
    elif budgets and budgets[0].always_allows_unhealthy and pod.readiness == "False":
        return
    yield from filter(None, [budget_obstacle(cluster, pod)])
