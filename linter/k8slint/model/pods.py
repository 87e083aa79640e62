"""One type for both an actual pod and a pod template."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from k8slint.core.objects import GroupKind, Object, Place
from k8slint.core.values import (
    NOTHING,
    Fields,
    condition_in,
    dig,
    dotted,
    entries,
    is_placeholder,
    mapping,
    text,
)
from k8slint.model.keys import DAEMONSET_POD, MIRROR
from k8slint.model.kinds import NODE, LocalVolume, PodSet
from k8slint.model.owners import Owner
from k8slint.model.sidecars import Sidecar

# Name prefixes of the containers and volumes that service meshes and agents inject.
INJECTED = (
    *("istio", "workload-", "credential-socket", "linkerd", "kuma-", "consul-", "envoy"),
    *("vault-", "home-init", "home-sidecar", "dapr", "datadog", "opentelemetry", "gke-gcsfuse"),
)


@dataclass(frozen=True, eq=False, slots=True)
class Pod:
    """A pod, or a pod template that stands for all the pods made from it."""

    # The workload that the pod belongs to.
    subject: Object
    # The Pod object, or None for a template.
    object: Object | None
    set: PodSet
    # These include the labels that the controller adds.
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    spec: Fields
    controller: Owner | None
    # Whether the pod runs to completion.
    finite: bool
    # Whether it belongs to a Helm or Argo CD hook, which runs briefly during a deploy or a test.
    hook: bool
    # A name that distinguishes it from the workload's other templates, if each has its own
    # metadata.
    part: str = ""
    per_node: bool = False
    # The proxy that a mesh will inject. None for a pod from a cluster, whose spec already has it.
    sidecar: Sidecar | None = None

    def at(self, *path: str | int) -> Place:
        """Return the place of a field in the pod's spec."""
        return self.set.spec.at(*path) if self.set.spec else self.subject.at("spec")

    def metadata_at(self, section: str, key: str | None = None) -> Place:
        """Return the place where a label or annotation is written, or else where to add it."""
        sections = self.set.sections(section) or [self.subject.at("spec")]
        places = [place if key is None else place.at(key) for place in reversed(sections)]
        if key and key in self.set.inherited:
            places.append(self.subject.at("metadata", section, key))
        return next((place for place in places if place.value is not None), places[0])

    @property
    def annotations_field(self) -> str:
        """The field for pod annotations, for messages: `spec.template.metadata.annotations`."""
        if self.live and self.controller:
            return "`metadata.annotations` in its controller's pod template"
        section = self.set.sections("annotations")[-1]
        field = dotted(section.path)
        is_elsewhere = section.object not in (self.subject, self.object)
        return f"`{field}` of {section.object}" if is_elsewhere else f"`{field}`"

    @property
    def name(self) -> str:
        return (self.object or self.subject).name

    @property
    def node_name(self) -> str:
        """The node that runs the pod, or an empty string for a template or a Pending pod."""
        return text(self.spec.get("nodeName")) if self.object else ""

    @property
    def controller_kind(self) -> GroupKind | None:
        return self.controller.group_kind if self.controller else None

    @property
    def has_whole_spec(self) -> bool:
        """False if an operator completes the spec, so that a missing field may still be set."""
        return self.set.spec is not None and self.set.whole_spec

    @property
    def has_unknown_annotations(self) -> bool:
        """Whether the pod may have annotations that the input does not show."""
        sections = (place.value for place in self.set.sections("annotations"))
        return not self.set.whole_metadata or any(
            map(is_placeholder, (*sections, *self.annotations))
        )

    @property
    def live(self) -> bool:
        """Whether the pod comes from a cluster. Other pods are assumed to be new and Ready."""
        return self.object is not None and self.object.live

    @property
    def status(self) -> Fields:
        obj = self.object
        return mapping(obj.data.get("status")) if obj and obj.live else NOTHING

    @property
    def phase(self) -> str:
        return text(self.status.get("phase")) or "Running"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def deleting(self) -> bool:
        return self.object is not None and bool(self.object.metadata.get("deletionTimestamp"))

    @property
    def readiness(self) -> str:
        """The status of the pod's Ready condition, or an empty string if it has none."""
        if not self.status:
            return "True"
        return text(self.condition("Ready").get("status"))

    @property
    def is_healthy(self) -> bool:
        """Whether a PDB counts the pod as available."""
        return self.readiness == "True" and not self.deleting

    def condition(self, name: str) -> Fields:
        """Return the status condition of this type, or an empty mapping."""
        return condition_in(self.status, name)

    @property
    def is_mirror(self) -> bool:
        return self.controller_kind == NODE or MIRROR in self.annotations

    @property
    def is_daemon(self) -> bool:
        """Whether a DaemonSet of any API group owns the pod, or an annotation marks it as such."""
        owner = self.controller
        by_kind = owner is not None and owner.kind == "DaemonSet"
        return by_kind or self.annotations.get(DAEMONSET_POD) == "true"

    @property
    def is_deleted_on_success(self) -> bool:
        """Whether the pod belongs to a hook that is deleted as soon as it succeeds."""
        policies = (
            value
            for key, value in self.subject.annotations.items()
            if key.endswith("hook-delete-policy")
        )
        return self.hook and any("succeeded" in policy.lower() for policy in policies)

    @property
    def stays_with_node(self) -> bool:
        """Whether the pod is tied to its node, and is never moved to another one."""
        return self.per_node or self.is_daemon or self.is_mirror

    @property
    def is_long_running(self) -> bool:
        return not (self.finite or self.hook)

    def containers(self, field: str = "containers") -> Iterator[tuple[Place, Fields]]:
        for index, container in entries(self.spec.get(field)):
            yield self.at(field, index), container

    def long_running_containers(self) -> Iterator[tuple[Place, Fields]]:
        """Yield the pod's containers and native sidecars."""
        yield from self.containers()
        for place, container in self.containers("initContainers"):
            if container.get("restartPolicy") == "Always":
                yield place, container

    def written_local_volumes(self) -> Iterator[LocalVolume]:
        for index, volume in entries(self.spec.get("volumes")):
            name = text(volume.get("name"))
            sources = [key for key, value in volume.items() if key != "name" and value is not None]
            if "hostPath" in sources:
                yield LocalVolume(name, self.at("volumes", index), is_host_path=True)
            elif "emptyDir" in sources or not sources:  # A volume defaults to `emptyDir`.
                in_memory = dig(volume, "emptyDir", "medium") == "Memory"
                yield LocalVolume(name, self.at("volumes", index), in_memory=in_memory)

    def local_volumes(self) -> list[LocalVolume]:
        """Return the pod's own local volumes, and those that its operator or its mesh adds."""
        added = list(self.set.volumes)
        if sidecar := self.sidecar:
            place = self.metadata_at("annotations")
            added += [
                LocalVolume(name, place, mesh=sidecar.mesh, is_certain=sidecar.is_certain)
                for name in sidecar.volumes
            ]
        if added:
            names = [text(volume.get("name")) for _, volume in entries(self.spec.get("volumes"))]
            added = [volume for volume in added if volume.name not in names]
        return [*self.written_local_volumes(), *added]

    def may_have_volume(self, name: str) -> bool:
        """Return whether the pod has a volume, or an operator or well-known webhook may add it."""
        claims = entries(self.subject.get("spec", "volumeClaimTemplates"))
        names = [volume.get("name") for _, volume in entries(self.spec.get("volumes"))]
        names += [dig(claim, "metadata", "name") for _, claim in claims]
        if not self.has_whole_spec or self.set.volumes or any(map(is_placeholder, names)):
            return True
        return name in names or name.startswith(INJECTED)

    def __str__(self) -> str:
        return f"{self.subject} ({self.part})" if self.part else str(self.subject)
