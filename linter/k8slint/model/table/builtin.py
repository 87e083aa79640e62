"""The workload kinds that are built into Kubernetes."""

from dataclasses import replace

from k8slint.core.objects import Object
from k8slint.model.catalog import Catalog
from k8slint.model.jobs import job_spec
from k8slint.model.kinds import JOB, REPLICA_SET, PodSet, WorkloadKind, job_pods


def _pod(pod: Object, _: Catalog) -> list[PodSet]:
    return [PodSet((pod.at("metadata"),), pod.at("spec"), scaled=False)]


def _job(job: Object, _: Catalog) -> list[PodSet]:
    return [job_pods(job_spec(job))]


_SELECTOR = "spec.selector"
_APPS = (
    WorkloadKind("apps", "Deployment", selector=_SELECTOR, pod_owner=REPLICA_SET, scalable=True),
    WorkloadKind("apps", "ReplicaSet", selector=_SELECTOR, scalable=True),
    WorkloadKind("apps", "DaemonSet", selector=_SELECTOR, scalable=False, per_node=True),
)

KINDS = (
    WorkloadKind("", "Pod", scalable=False, pod_sets=_pod),
    WorkloadKind("", "ReplicationController", selector=_SELECTOR, scalable=True),
    *_APPS,
    *(
        replace(kind, group="extensions", pod_owner=kind.pod_owner or kind.group_kind)
        for kind in _APPS
    ),
    WorkloadKind("apps", "StatefulSet", selector=_SELECTOR, scalable=True),
    WorkloadKind("batch", "Job", selector=_SELECTOR, scalable=False, finite=True, pod_sets=_job),
    WorkloadKind("batch", "CronJob", pod_owner=JOB, scalable=False, finite=True, pod_sets=_job),
)
