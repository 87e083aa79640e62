"""Finds the workloads that Kueue queues, their queues, and how Kueue delays their pods."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from k8slint.core.objects import Object, Place
from k8slint.core.values import as_written, sequence, text
from k8slint.model.cluster import Cluster
from k8slint.model.jobs import job_template
from k8slint.model.keys import QUEUE_NAME
from k8slint.model.kinds import CRON_JOB, DEPLOYMENT, JOB, POD, STATEFUL_SET
from k8slint.model.kueue_settings import counted_requests, manages
from k8slint.model.owners import controller_of
from k8slint.model.pods import Pod
from k8slint.model.resources import requests_of
from k8slint.model.table.serving import LEADER_WORKER_SET
from k8slint.model.workloads import Workload

KUEUE = "kueue.x-k8s.io"
LOCAL_QUEUE, CLUSTER_QUEUE = (KUEUE, "LocalQueue"), (KUEUE, "ClusterQueue")

# The pods of these kinds are created with Kueue's scheduling gate.
_GATED = frozenset({POD, DEPLOYMENT, STATEFUL_SET, LEADER_WORKER_SET})
# These kinds have no pods until Kueue admits them.
_SUSPENDED = frozenset(
    {
        JOB,
        CRON_JOB,
        ("jobset.x-k8s.io", "JobSet"),
        ("kubeflow.org", "MPIJob"),
        *(("ray.io", kind) for kind in ("RayJob", "RayCluster", "RayService")),
    }
)
# Kueue's default configuration omits these kinds, so they count as queued only with a queue label.
_SUSPENDED_IF_LABELLED = frozenset(
    {
        ("sparkoperator.k8s.io", "SparkApplication"),
        *(("kubeflow.org", f"{name}Job") for name in ("PyTorch", "TF", "XGBoost", "Paddle", "JAX")),
    }
)


class Queuing(NamedTuple):
    queue_name: str
    # The queue label, or the workload itself if it goes to the `default` queue.
    place: Place
    by_gate: bool
    local_queue: Object | None
    # Whether the workload comes from a cluster in which Kueue has already admitted it.
    is_admitted: bool = False


def queue_label_at(obj: Object) -> Place | None:
    """Return the label that names an object's queue, or None if Kueue does not support the kind."""
    kind = obj.group_kind
    is_known = kind in _GATED or kind in _SUSPENDED or kind in _SUSPENDED_IF_LABELLED
    return job_template(obj).at("metadata", "labels", QUEUE_NAME) if is_known else None


def queuing_of(cluster: Cluster, workload: Workload) -> Queuing | None:
    obj = workload.object
    if (place := queue_label_at(obj)) is None or controller_of(obj):
        return None
    by_gate = obj.group_kind in _GATED
    queuing = partial(Queuing, by_gate=by_gate, is_admitted=_is_admitted(workload, by_gate))
    if (
        by_gate
        and place.value is None
        and any(QUEUE_NAME in pod.labels for pod in workload.templates)
    ):
        # Kueue also reads the label from the pods themselves.
        in_template = workload.templates[0].metadata_at("labels", QUEUE_NAME)
        if in_template.value is not None:
            place = in_template
    if name := as_written(place.value):
        on_pods = by_gate and place.path[0] != "metadata"
        if manages(cluster, obj.group_kind) is False and not (on_pods and manages(cluster, POD)):
            return None
        return queuing(name, place, local_queue=cluster.catalog.find(obj, LOCAL_QUEUE, name))
    if obj.namespace in ("kube-system", "kueue-system"):
        return None
    default = cluster.catalog.find(obj, LOCAL_QUEUE, "default")
    if default is None or not cluster.together(obj, default):
        return None
    is_managed = manages(cluster, obj.group_kind)
    if is_managed is False or (is_managed is None and obj.group_kind in _SUSPENDED_IF_LABELLED):
        return None
    return queuing("default", obj.at(), local_queue=default)


def cluster_queue_of(cluster: Cluster, queuing: Queuing) -> Object | None:
    local_queue = queuing.local_queue
    if local_queue is None:
        return None
    name = text(local_queue.spec.get("clusterQueue"))
    return cluster.catalog.find(local_queue, CLUSTER_QUEUE, name)


def flavor_choices(cluster: Cluster, queue: Object, pod: Pod) -> Iterator[list[Object | None]]:
    """Yield the flavors of each resource group that a pod uses. A missing flavor is None."""
    needed = {"pods", *counted_requests(cluster, requests_of(cluster, pod))}
    for group in queue.at("spec", "resourceGroups").mappings():
        if not needed.isdisjoint(map(text, sequence(group.value.get("coveredResources")))):
            names = (text(flavor.value.get("name")) for flavor in group.at("flavors").mappings())
            yield [cluster.find(queue, KUEUE, "ResourceFlavor", name) for name in names]


def _is_admitted(workload: Workload, by_gate: bool) -> bool:
    obj = workload.object
    # The next Job of a CronJob has not been admitted yet.
    if not obj.live or obj.group_kind == CRON_JOB:
        return False
    if by_gate:
        return not any(pod.spec.get("schedulingGates") for pod in workload.pods)
    return not (obj.get("spec", "suspend") or obj.get("spec", "runPolicy", "suspend"))
