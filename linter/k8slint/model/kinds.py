"""Describes how a kind of object creates pods. Plugins and the configuration can add kinds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from k8slint.core.objects import GroupKind, Object, Place
from k8slint.core.values import integer, key_path
from k8slint.model.catalog import Catalog

REPLICA_SET = ("apps", "ReplicaSet")
STATEFUL_SET = ("apps", "StatefulSet")
DAEMON_SET = ("apps", "DaemonSet")
DEPLOYMENT = ("apps", "Deployment")
REPLICATION_CONTROLLER = ("", "ReplicationController")
JOB = ("batch", "Job")
CRON_JOB = ("batch", "CronJob")
POD = ("", "Pod")
NODE = ("", "Node")
NAMESPACE = ("", "Namespace")
CONFIG_MAP = ("", "ConfigMap")
PRIORITY_CLASS = ("scheduling.k8s.io", "PriorityClass")
PROVISIONER = ("karpenter.sh", "Provisioner")
NODE_POOL = ("karpenter.sh", "NodePool")
NODE_CLAIM = ("karpenter.sh", "NodeClaim")


class LocalVolume(NamedTuple):
    """An `emptyDir` or `hostPath` volume, written in a pod or added by an operator or a mesh."""

    # The name is empty if it is unknown, or if an operator adds several volumes.
    name: str
    # The field that causes the volume, or that would prevent it.
    place: Place
    in_memory: bool = False
    fix_hint: str = ""
    is_host_path: bool = False
    # The service mesh that adds the volume, and whether it certainly does.
    mesh: str = ""
    is_certain: bool = True


@dataclass(frozen=True, slots=True)
class PodSet:
    """Where an object describes a group of identical pods, and what its controller adds to them."""

    # Mappings that contain `labels` and `annotations`. A later one overrides an earlier one.
    metadata: tuple[Place, ...]
    spec: Place | None = None
    # None if the number is unknown.
    replicas: int | None = 1
    replicas_at: Place | None = None
    # Converts a number of replicas to a number of pods, if the two differ.
    count: Callable[[int], int] | None = None
    # Whether the kind's scale subresource sets `replicas`.
    scaled: bool = True
    # Whether the object's own controller can run more pods than `replicas`.
    elastic: bool = False
    # The largest number of replicas of an elastic set, if the object sets one.
    maximum: int | None = None
    role: str = ""
    # These two override `pod_owner` and `finite` of the WorkloadKind.
    owner: GroupKind | None = None
    finite: bool | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    # Default annotations, which those in the manifest override.
    annotations: Mapping[str, str] = field(default_factory=dict)
    # A field that contains pod annotations directly. They override those in `metadata`.
    annotations_at: Place | None = None
    # The keys of the object's own annotations that its operator copies to the pods.
    inherited: tuple[str, ...] = ()
    # Whether `replicas` pods wait for work indefinitely, although each one runs to completion.
    idles: bool = False
    volumes: tuple[LocalVolume, ...] = ()
    # False if the operator completes the spec, so that a missing field may still be set.
    whole_spec: bool = True
    # False if the metadata may come from an object that is not in the input.
    whole_metadata: bool = True
    # False if another object describes the same pods.
    counted: bool = True
    # Whether the operator has a webhook that may reject evictions.
    has_eviction_webhook: bool = False

    def sections(self, name: str) -> list[Place]:
        """Return the fields that can set `labels` or `annotations`. Later ones take precedence."""
        places = [metadata.at(name) for metadata in self.metadata]
        if self.annotations_at and name == "annotations":
            places.append(self.annotations_at)
        return places


class OperatorBudget(NamedTuple):
    """A PodDisruptionBudget (PDB) that an operator creates."""

    name: str
    # The field that causes the PDB, or that would prevent it.
    place: Place
    # The `spec` of the PDB. `allBut: n` means that the operator keeps `minAvailable` at n below the
    # number of pods. Without a selector, the PDB selects the object's own pods.
    spec: Mapping[str, Any]
    why: str
    fix_hint: str
    # If set, the PDB selects only the object's pods with this role.
    role: str | None = None
    # Whether the operator moves the pod out of the PDB when its node is cordoned.
    moves_pod_on_cordon: bool = False


@dataclass(frozen=True, slots=True)
class WorkloadKind:
    """A kind of object that creates pods. Paths are dotted, as in `spec.template`."""

    group: str
    kind: str
    template: str = "spec.template"
    # None if the number of pods is unknown.
    replicas: str | None = "spec.replicas"
    selector: str | None = None
    # The kind in the controller reference of its pods. None means this kind itself.
    pod_owner: GroupKind | None = None
    # Whether the kind has a scale subresource. If None, only a CRD in the input can tell.
    scalable: bool | None = None
    # Whether the scale subresource reports a selector, which autoscalers need.
    scale_has_selector: bool = True
    # Whether its pods run to completion.
    finite: bool = False
    # Whether it runs one pod on each node.
    per_node: bool = False
    # Returns the pods of a kind that `template` and `replicas` cannot describe.
    pod_sets: Callable[[Object, Catalog], Iterable[PodSet]] | None = None
    budgets: Callable[[Object], Iterable[OperatorBudget]] | None = None
    # Returns the mappings that users mistake for pod annotations, each with the correct metadata.
    lookalikes: Callable[[Object], Iterable[tuple[Place, Place]]] | None = None
    # Whether the kind is unknown, and counts as a workload only because it has a pod template.
    is_inferred: bool = False

    @property
    def group_kind(self) -> GroupKind:
        return self.group, self.kind

    def pod_sets_of(self, obj: Object, catalog: Catalog) -> Iterable[PodSet]:
        if self.pod_sets:
            return self.pod_sets(obj, catalog)
        replicas = obj.at(*key_path(self.replicas)) if self.replicas and not self.per_node else None
        return [from_template(obj.at(*key_path(self.template)), replicas)]


def from_template(
    template: Place, replicas: Place | None, default: int | None = 1, **details: Any
) -> PodSet:
    """Return the PodSet that a complete pod template describes."""
    details.setdefault("metadata", (template.at("metadata"),))
    return PodSet(
        spec=template.at("spec"),
        replicas=replica_count(replicas, default) if replicas else None,
        replicas_at=replicas,
        **details,
    )


def replica_count(place: Place, default: int | None = 1) -> int | None:
    count = integer(place.value, default)
    return count if count is None or 0 <= count < 2**31 else None


def is_count(value: str) -> bool:
    """Return whether text is a whole number of 0 or more that fits in 64 bits."""
    return value.isascii() and value.isdigit() and len(value) < 19


def job_pods(job: Place, **details: Any) -> PodSet:
    """Return the pods of a Job. It runs `parallelism` pods, or `completions` if that is smaller."""
    parallelism = job.at("parallelism")
    completions = job.at("completions")
    limit = replica_count(completions, None)
    is_limited = limit is not None and limit < (replica_count(parallelism) or 0)
    replicas = completions if is_limited else parallelism
    return from_template(job.at("template"), replicas, **details)
