"""Calculates how many evictions a PDB allows, as the disruption controller does."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from k8slint.core.values import integer
from k8slint.model.budgets import ALL_BUT, MIN_AVAILABLE, Budget, Limit
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster, Size
from k8slint.model.kinds import DEPLOYMENT, REPLICA_SET
from k8slint.model.pods import Pod
from k8slint.model.selection import Selection

# This replaces an unknown number of pods, to find the most evictions that a PDB could allow.
_MANY = 10**12
_UNKNOWN = Size(None, None)


class PodCounts(NamedTuple):
    """The counts of a PDB's status."""

    healthy: int
    expected: int
    must_stay: int
    # The pods whose controller lacks a scale subresource that the PDB needs. One blocks the PDB.
    unscalable: Sequence[Pod] = ()

    @property
    def allowed(self) -> int:
        if self.unscalable or self.expected <= 0:
            return 0
        return max(0, self.healthy - self.must_stay)

    @property
    def is_exact(self) -> bool:
        return max(self.healthy, self.expected) < _MANY


class Allowance(NamedTuple):
    """The number of evictions that a PDB allows. It is a range, because sizes may be unknown."""

    fewest: int
    most: int

    @property
    def exactly(self) -> int | None:
        return self.most if self.fewest == self.most else None

    @property
    def exhausted(self) -> bool | None:
        """Return whether no eviction is allowed, or None if that is not known."""
        return None if self.fewest == 0 < self.most else self.most == 0


class Blockage(NamedTuple):
    """The situation in which a PDB allows no eviction, and the pods that it then blocks."""

    when: Literal["always", "at minimum scale", "while a job runs", "now"]
    tally: PodCounts
    pods: Sequence[Pod]


def percentage_of(total: int, percent: int) -> int:
    """Return the percentage rounded up, as Kubernetes does for both fields of a PDB."""
    return -(-total * percent // 100)


def must_stay(limit: Limit, expected: int) -> int:
    amount = percentage_of(expected, limit.amount) if limit.is_percentage else limit.amount
    return amount if limit.field == MIN_AVAILABLE else max(0, expected - amount)


def replicas_needed(limit: Limit) -> int | None:
    """Return the fewest pods with which a limit allows an eviction, or None if it never does."""
    if limit.field == MIN_AVAILABLE and not limit.is_percentage:
        return limit.amount + 1
    enough = (count for count in range(1, 101) if count > must_stay(limit, count))
    return next(enough, None) if limit.field else None


@cached
def allowance(cluster: Cluster, budget: Budget) -> Allowance:
    """Return the evictions that a PDB allows, from its status or else at minimum scale."""
    if recorded := recorded_tally(budget):
        return Allowance(recorded[1], recorded[1])
    if budget.limit is None:
        return Allowance(0, _MANY)
    return _allowance(cluster, budget.limit, cluster.selected_by(budget))


def recorded_tally(budget: Budget) -> tuple[PodCounts, int] | None:
    """Return the counts in a live PDB's status, and the disruptions that it allows."""
    if (status := budget.status) is None:
        return None
    names = ("currentHealthy", "expectedPods", "desiredHealthy", "disruptionsAllowed")
    healthy, expected, desired, allowed = (integer(status.get(name)) or 0 for name in names)
    return PodCounts(healthy, expected, desired), allowed


def tally(cluster: Cluster, budget: Budget) -> PodCounts | None:
    """Return the pod counts that `allowance` is based on, or None if they are not known."""
    if recorded := recorded_tally(budget):
        return recorded[0]
    if budget.limit is None or allowance(cluster, budget).exactly is None:
        return None
    counted = _count_pods(cluster, budget.limit, cluster.selected_by(budget).pods, _least_or_many)
    return counted if counted.is_exact else None


def blockage(cluster: Cluster, budget: Budget) -> Blockage | None:
    """Return when a PDB is certain to block the eviction of all its pods, if it ever is."""
    selection = cluster.selected_by(budget)
    recorded = recorded_tally(budget)
    if budget.limit is None or (recorded and recorded[1] > 0):
        return None
    found = _blockage(cluster, budget.limit, selection)
    if found or not recorded:
        return found
    running = [pod for pod in selection.pods if pod.phase == "Running"]
    return Blockage("now", recorded[0], running) if running else None


def guards_work_that_ends(cluster: Cluster, budget: Budget) -> bool:
    """Return whether a PDB's limit is written to keep all its pods, and all of them will finish."""
    pods = [pod for pod in cluster.selected_by(budget).pods if _has_replicas(cluster, pod)]
    if not (pods and budget.limit and budget.limit.field):
        return False
    count = sum(_least_or_one(cluster.size(pod)) for pod in pods)
    will_finish = all(pod.finite and not pod.set.idles for pod in pods)
    return will_finish and must_stay(budget.limit, count) >= count


def unscalable_pods(cluster: Cluster, budget: Budget) -> Sequence[Pod]:
    """Return the selected pods whose controller lacks a scale subresource that the PDB needs."""
    if budget.limit is None or not budget.limit.needs_scale:
        return ()
    return _unscalable(cluster, cluster.selected_by(budget))


@cached
def _unscalable(cluster: Cluster, selection: Selection) -> Sequence[Pod]:
    pods = (pod for pod in selection.pods if _has_replicas(cluster, pod))
    return [pod for pod in pods if pod.controller and _scale(cluster, pod) is None]


@cached
def _allowance(cluster: Cluster, limit: Limit, selection: Selection) -> Allowance:
    pods = [*selection.pods, *selection.maybe]
    choices = [selection.pods, pods] if selection.maybe else [pods]
    most = max(_count_pods(cluster, limit, choice, _least_or_many).allowed for choice in choices)
    if limit.needs_scale and any(_is_scale_unknown(cluster, pod) for pod in pods):
        return Allowance(0, most)
    fewest = min(_count_pods(cluster, limit, choice, _least_or_one).allowed for choice in choices)
    return Allowance(fewest, most)


@cached
def _blockage(cluster: Cluster, limit: Limit, selection: Selection) -> Blockage | None:
    def allows(pods: Sequence[Pod], count_of: Callable[[Size], int]) -> bool:
        choices = (pods, [*pods, *selection.maybe]) if selection.maybe else (pods,)
        return any(
            _count_pods(cluster, limit, choice, count_of, all_ready=True).allowed
            for choice in choices
        )

    running = [pod for pod in selection.pods if _has_replicas(cluster, pod)]
    long_running = [pod for pod in running if pod.is_long_running]
    when: Literal["always", "at minimum scale", "while a job runs"]
    if long_running and not allows(long_running, _least_or_many):
        pods = long_running
        when = (
            "at minimum scale"
            if allows(_with_autoscaled_templates(cluster, pods), _most_or_many)
            else "always"
        )
    elif len(running) > len(long_running) and not all(pod.hook or pod.finished for pod in running):
        if allows(running, _least_or_many):
            return None
        pods = running
        when = "while a job runs"
    else:
        return None
    return Blockage(when, _count_pods(cluster, limit, pods, _least_or_many, all_ready=True), pods)


def _with_autoscaled_templates(cluster: Cluster, pods: Sequence[Pod]) -> Sequence[Pod]:
    """Replace the live pods of autoscaled workloads with their templates, which can scale up."""
    replaced: dict[Pod, None] = {}
    for pod in pods:
        workload = cluster.workload_of(pod.subject)
        is_autoscaled = pod.live and workload and cluster.scaled_range(pod.subject)
        replaced.update(dict.fromkeys(workload.templates if is_autoscaled and workload else (pod,)))
    return list(replaced)


def _has_replicas(cluster: Cluster, pod: Pod) -> bool:
    return pod.set.counted and cluster.size(pod).least != 0


def _least_or_one(size: Size) -> int:
    return 1 if size.least is None else size.least


def _least_or_many(size: Size) -> int:
    return _MANY if size.least is None else size.least


def _most_or_many(size: Size) -> int:
    return _MANY if size.most is None or size.least is None else max(size.least, size.most)


def _count_pods(
    cluster: Cluster,
    limit: Limit,
    pods: Sequence[Pod],
    count_of: Callable[[Size], int],
    all_ready: bool = False,
) -> PodCounts:
    selected = 0
    healthy = 0
    scales: dict[object, int] = {}
    unscalable = []
    for pod in pods:
        if not pod.set.counted or not (count := count_of(cluster.size(pod))):
            continue
        selected += count
        if all_ready or pod.is_healthy:
            healthy += count
        # A pod with no controller counts as healthy, but does not add to the expected pods.
        if limit.needs_scale and pod.controller:
            if (scale := _scale(cluster, pod)) is None:
                unscalable.append(pod)
            elif scale[1] == _UNKNOWN:
                scales[pod] = count
            else:
                scales[scale[0]] = count_of(scale[1])
    if not limit.field:
        return PodCounts(healthy, 0, 0)
    expected = sum(scales.values()) if limit.needs_scale and limit.field != ALL_BUT else selected
    return PodCounts(healthy, expected, must_stay(limit, expected), unscalable=unscalable)


def _is_scale_unknown(cluster: Cluster, pod: Pod) -> bool:
    """Return whether it is unknown if the pod's controller has a scale, or what that scale is."""
    if not pod.controller or not (scale := _scale(cluster, pod)) or scale[1] != _UNKNOWN:
        return False
    workload = cluster.workload_of(pod.subject)
    is_plain = (
        workload and not pod.object and len(workload.pods) == 1 and not workload.kind.is_inferred
    )
    return not (is_plain and cluster.has_scalable_controller(pod))


@cached
def _scale(cluster: Cluster, pod: Pod) -> tuple[object, Size] | None:
    """Return the controller that scales a pod and its replicas, or None if it has no scale."""
    workload = cluster.workload_of(pod.subject)
    if not pod.controller or not workload or workload.kind.is_inferred:
        return pod, _UNKNOWN
    has_scale = cluster.scales.exists(pod.controller.group_kind)
    if not has_scale:
        return None if has_scale is False else (pod, _UNKNOWN)
    if pod.object is None:
        siblings = [other for other in workload.pods if other.controller == pod.controller]
        if pod.controller.group_kind == DEPLOYMENT or not all(
            other.set.scaled for other in siblings
        ):
            return pod, _UNKNOWN
        return (pod.subject, pod.controller), cluster.total_size(siblings)
    if (owner := cluster.chains.parent(pod.object)) is None:
        return pod, _UNKNOWN
    grandparent = cluster.chains.parent(owner)
    if owner.group_kind == REPLICA_SET and grandparent and grandparent.group_kind == DEPLOYMENT:
        owner = grandparent
    replicas = cluster.scales.replicas(owner)
    return owner, Size(replicas, replicas)
