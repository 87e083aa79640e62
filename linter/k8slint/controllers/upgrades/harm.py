"""Finds what a drain destroys, and the workloads that it leaves without a Ready pod."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from k8slint.controllers.budgets.disruption import allowance
from k8slint.controllers.budgets.eviction import eviction_of
from k8slint.controllers.scheduler.pinning import exclusive_claims, node_pin
from k8slint.core.grouping import grouped
from k8slint.core.objects import Place
from k8slint.core.wording import listed
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.jobs import why_not_retried
from k8slint.model.keys import SAFE_TO_EVICT, SAFE_VOLUMES
from k8slint.model.kinds import CRON_JOB, JOB
from k8slint.model.pods import INJECTED, Pod

_ADD_REPLICAS = "run at least 2 replicas, with a PDB that has `maxUnavailable: 1`"


class Damage(NamedTuple):
    pod: Pod
    reason: str
    place: Place
    why: str
    fix_hint: str


def losses(cluster: Cluster, evicted: Iterable[Pod]) -> Iterator[Damage]:
    """Yield what is gone for good once these pods are evicted."""
    for pod in evicted:
        if pod.finished or pod.deleting or (pod.hook and not pod.live):
            continue
        if not pod.controller:
            why = "it has no controller, so nothing creates it again"
            fix_hint = (
                "run it from a Deployment or a Job; `kubectl drain` needs --force to evict it"
            )
            yield Damage(pod, "BarePod", pod.subject.at(), why, fix_hint)
        yield from _failed_job(cluster, pod)
        yield from _deleted_data(pod)


def _failed_job(cluster: Cluster, pod: Pod) -> Iterator[Damage]:
    job = cluster.chains.parent(pod.object) if pod.object else pod.subject
    if job and job.group_kind in (JOB, CRON_JOB) and (cause := why_not_retried(job)):
        why = f"an eviction fails the Job's work with no retry, because {cause[1]}"
        fix_hint = (
            "let it finish first, or add a `podFailurePolicy` rule that ignores the pod condition "
            "`DisruptionTarget`"
        )
        yield Damage(pod, "JobNotRetried", cause[0], why, fix_hint)


def _deleted_data(pod: Pod) -> Iterator[Damage]:
    # These annotations are meant for Cluster Autoscaler, but they say that the data can be lost.
    if pod.annotations.get(SAFE_TO_EVICT) == "true":
        return
    expendable = pod.annotations.get(SAFE_VOLUMES, "").split(",")
    volumes = [
        volume
        for volume in pod.local_volumes()
        if not (volume.is_host_path or volume.mesh or volume.name.startswith(INJECTED))
        and not (volume.name and volume.name in expendable)
    ]
    if volumes:
        names = listed(f"`{volume.name}`" for volume in volumes if volume.name)
        which = f"volume{'s' if volumes[1:] else ''} {names}" if names else "volumes"
        why = f"the data in its emptyDir {which} is deleted"
        fix_hint = "if the data must be kept, use a PersistentVolumeClaim"
        yield Damage(pod, "EmptyDirData", volumes[0].place, why, fix_hint)


def outages(cluster: Cluster, evicted: Iterable[Pod]) -> Iterator[Damage]:
    """Yield the workloads whose Ready pods are all among these, and can leave with one node."""
    leaving = set(evicted)
    for pods in _serving_pods(cluster):
        first = pods[0]
        if not (leaving.issuperset(pods) and _can_all_be_evicted(cluster, pods)):
            continue
        count = sum(cluster.size(pod).least or 0 for pod in pods)
        if not first.live and any(cluster.size(pod).least is None for pod in pods):
            continue
        if count == 1:
            is_scaled = not first.live and cluster.scaled_range(first.subject)
            why = (
                "its only Ready pod can be evicted" if first.live else "its only pod can be evicted"
            )
            why = f"at its minimum scale, {why}" if is_scaled else why
            place = first.set.replicas_at or first.subject.at()
            yield Damage(first, "SinglePod", place, why, _ADD_REPLICAS)
        elif len(set(map(_only_node, pods))) == 1 and _only_node(first):
            why = f"its {count:,} Ready pods share one node, and can all be evicted at once"
            fix_hint = "spread its pods over nodes, and give it a PDB that has `maxUnavailable: 1`"
            yield Damage(first, "PodsOnOneNode", first.at(), why, fix_hint)


def unspread_workloads(cluster: Cluster, evicted: Iterable[Pod]) -> Iterator[Pod]:
    """Yield a template of each workload that goes down if its pods happen to share a node."""
    leaving = set(evicted)
    for pods in _serving_pods(cluster):
        first = pods[0]
        is_placed = first.live or _only_node(first) or any(exclusive_claims(first))
        has_several = pods[1:] or cluster.size(first).least != 1
        if (
            first in leaving
            and has_several
            and not is_placed
            and _can_all_be_evicted(cluster, pods)
        ):
            yield first


@cached
def _serving_pods(cluster: Cluster) -> list[list[Pod]]:
    """Return the Ready pods of each workload that is meant to keep running."""
    pods = (
        pod
        for pod in cluster.pods
        if pod.controller and pod.is_long_running and pod.set.counted
        if pod.is_healthy and cluster.size(pod).least != 0
    )

    def workload(pod: Pod) -> object:
        # A pod whose controller is not in the dump is a workload of its own in the model.
        owner = pod.controller if pod.subject is pod.object else None
        return (pod.subject.namespace, owner.kind, owner.name) if owner else pod.subject

    return list(grouped(pods, workload).values())


def _only_node(pod: Pod) -> str:
    pin = None if pod.live else node_pin(pod)
    return pin.names[0] if pin and len(pin.names) == 1 else pod.node_name


def _can_all_be_evicted(cluster: Cluster, pods: list[Pod]) -> bool:
    if any(eviction_of(cluster, pod) not in ("allowed", "unknown") for pod in pods):
        return False
    protected = (pod for pod in pods if cluster.budgets_of(pod))
    return all(
        sum(cluster.size(pod).least or 1 for pod in own) <= allowance(cluster, budget).most
        for budget, own in grouped(protected, lambda pod: cluster.budgets_of(pod)[0]).items()
    )
