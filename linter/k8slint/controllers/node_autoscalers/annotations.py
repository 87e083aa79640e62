"""The annotations that node autoscalers read, with their valid places and values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from k8slint.controllers.node_autoscalers import cluster_autoscaler, karpenter
from k8slint.controllers.node_autoscalers.consolidation import STABLE_SINCE
from k8slint.controllers.node_autoscalers.local_storage import SAFE_VOLUMES_SINCE
from k8slint.core.objects import Place
from k8slint.core.settings import CLUSTER_AUTOSCALER, KARPENTER, Autoscaler
from k8slint.core.units import duration
from k8slint.core.values import (
    Fields,
    KeyPath,
    as_written,
    dotted,
    is_placeholder,
    mapping,
    value_at,
)
from k8slint.core.wording import closest
from k8slint.model import keys
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import NODE, NODE_POOL
from k8slint.model.pods import Pod
from k8slint.model.workloads import Workload

Holder = Literal["pod", "node"]


class KnownKey(NamedTuple):
    name: str
    reader: str
    read_on: tuple[Holder, ...]
    # The valid values, or None if any string is valid.
    values: tuple[str, ...] | None = ("true", "false")
    takes_duration: bool = False

    def accepts(self, value: str, holder: Holder) -> bool:
        if self.values is None or value in self.values or is_placeholder(value):
            return True
        seconds = duration(value) if self.takes_duration and holder == "pod" else None
        return seconds is not None and (seconds > 0 or not self.values)

    def matters_to(self, autoscaler: Autoscaler) -> bool:
        """Return whether the autoscaler that reads this key runs, or may run."""
        return (
            autoscaler.name == self.reader or autoscaler.is_assumed or autoscaler.beside is not None
        )


_KNOWN = {
    key.name: key
    for key in (
        KnownKey(
            keys.SAFE_TO_EVICT,
            CLUSTER_AUTOSCALER,
            ("pod",),
            values=("true", "false", "on-completion"),
        ),
        KnownKey(keys.SAFE_VOLUMES, CLUSTER_AUTOSCALER, ("pod",), values=None),
        KnownKey(keys.DAEMONSET_POD, CLUSTER_AUTOSCALER, ("pod",)),
        KnownKey(keys.ENABLE_DS_EVICTION, CLUSTER_AUTOSCALER, ("pod",)),
        KnownKey(keys.SCALE_UP_DELAY, CLUSTER_AUTOSCALER, ("pod",), values=(), takes_duration=True),
        KnownKey(keys.SCALE_DOWN_DISABLED, CLUSTER_AUTOSCALER, ("node",)),
        KnownKey(keys.DO_NOT_DISRUPT, KARPENTER, ("pod", "node"), takes_duration=True),
        KnownKey(keys.DO_NOT_EVICT, KARPENTER, ("pod",)),
        KnownKey(keys.DO_NOT_CONSOLIDATE, KARPENTER, ("node",)),
    )
}
_RESEMBLES_KNOWN_KEY = re.compile(
    r"evict|disr[au]pt|autoscal|karpent|consolidat|scale-?down", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class AutoscalerAnnotation:
    """One occurrence in a manifest of a known key, or of a misspelling of one."""

    key: KnownKey
    place: Place
    holder: Holder
    # The places where the autoscaler reads the key. They include `place` if it is correct.
    proper_places: Sequence[Place]
    # The pod template that has the annotation, or that the annotation is meant for.
    pod: Pod | None = None

    @property
    def written_key(self) -> str:
        return str(self.place.path[-1])

    @property
    def value(self) -> str:
        return as_written(self.place.value)

    @property
    def is_misspelt(self) -> bool:
        return self.written_key != self.key.name

    @property
    def is_in_place(self) -> bool:
        """Return whether the key is in a section where its autoscaler looks for it."""
        in_section = any(place.path[:-1] == self.place.path[:-1] for place in self.proper_places)
        return in_section and self.holder in self.key.read_on

    @property
    def proper_field(self) -> str:
        """Return the field where the key belongs, such as `spec.template.metadata.annotations`."""
        proper = self.proper_places[0]
        field = f"`{dotted(proper.path[:-1])}`"
        return field if proper.object is self.place.object else f"{field} of {proper.object}"

    @property
    def is_also_set_correctly(self) -> bool:
        """Return whether the same key is also set in a place where the autoscaler reads it."""
        others = [place for place in self.proper_places if place != self.place]
        return self.holder in self.key.read_on and any(place.value is not None for place in others)


class VersionProblem(NamedTuple):
    """The reason why the running version of an autoscaler ignores an annotation."""

    why: str
    fix_hint: str
    # The key that this version reads instead.
    successor: str | None = None


@cached
def autoscaler_annotations(cluster: Cluster) -> Sequence[AutoscalerAnnotation]:
    found = [annotation for workload in cluster.workloads for annotation in _on_workload(workload)]
    for node in cluster.catalog.all(NODE):
        found += _on_node(node.at("metadata"))
    for pool in cluster.catalog.all(NODE_POOL):
        found += _on_node(pool.at("spec", "template", "metadata"))
    return found


def reader_of(cluster: Cluster, annotation: AutoscalerAnnotation) -> Autoscaler:
    """Return the cluster's autoscaler. If it has two, return the one that the key is for."""
    beside = cluster.autoscaler.beside
    return beside if beside and beside.name == annotation.key.reader else cluster.autoscaler


def protection(autoscaler: Autoscaler, holder: Holder = "pod") -> str:
    """Return the annotation, as `key: "value"`, that protects a pod or a node in this version."""
    on_pod = holder == "pod"
    if autoscaler.is_cluster_autoscaler:
        return f'{keys.SAFE_TO_EVICT}: "false"' if on_pod else f'{keys.SCALE_DOWN_DISABLED}: "true"'
    if autoscaler.since(karpenter.DO_NOT_DISRUPT_SINCE):
        return f'{keys.DO_NOT_DISRUPT}: "true"'
    return f'{keys.DO_NOT_EVICT if on_pod else keys.DO_NOT_CONSOLIDATE}: "true"'


def why_ignored(autoscaler: Autoscaler, annotation: AutoscalerAnnotation) -> VersionProblem | None:
    name = annotation.key.name
    if autoscaler.name != annotation.key.reader:
        return None
    is_legacy = name in (keys.DO_NOT_EVICT, keys.DO_NOT_CONSOLIDATE)
    if is_legacy and autoscaler.since(STABLE_SINCE):
        return _renamed("this annotation was removed in Karpenter 1.0", keys.DO_NOT_DISRUPT)
    if name == keys.DO_NOT_DISRUPT and not autoscaler.since(karpenter.DO_NOT_DISRUPT_SINCE):
        older_key = keys.DO_NOT_EVICT if annotation.pod else keys.DO_NOT_CONSOLIDATE
        return _renamed("this annotation was added in Karpenter 0.32", older_key)
    is_timed = (
        name == keys.DO_NOT_DISRUPT and annotation.pod and (duration(annotation.value) or 0) > 0
    )
    if is_timed and not autoscaler.since(karpenter.DURATIONS_SINCE):
        return VersionProblem(
            "durations were added in Karpenter 1.12", 'upgrade Karpenter, or write "true"'
        )
    if name == keys.SAFE_VOLUMES and not autoscaler.since(*SAFE_VOLUMES_SINCE):
        fix_hint = f'upgrade Cluster Autoscaler, or write `{keys.SAFE_TO_EVICT}: "true"`'
        return VersionProblem(
            "this annotation was added in Cluster Autoscaler 1.27, 1.26.3, 1.25.2 and 1.24.2",
            fix_hint,
        )
    waits = name == keys.SAFE_TO_EVICT and annotation.value == "on-completion"
    if waits and not autoscaler.since(cluster_autoscaler.ON_COMPLETION_SINCE):
        fix_hint = 'upgrade Cluster Autoscaler, or write "false"'
        return VersionProblem("`on-completion` was added in Cluster Autoscaler 1.36", fix_hint)
    return None


def _renamed(why: str, successor: str) -> VersionProblem:
    return VersionProblem(why, f"write `{successor}`", successor)


@lru_cache(maxsize=4096)
def _intended_key(written: str) -> KnownKey | None:
    if written in _KNOWN or not _RESEMBLES_KNOWN_KEY.search(written) or is_placeholder(written):
        return _KNOWN.get(written)
    prefix, _, name = written.strip().rpartition("/")
    # Other projects have keys of the same name under their own domains.
    if prefix and not re.search("autoscal.r|[kc]arpent", prefix, re.IGNORECASE):
        return _KNOWN.get(closest(written, _KNOWN, cutoff=0.93) or "")
    by_name = {key.rpartition("/")[2]: known for key, known in _KNOWN.items()}
    return by_name.get(closest(name.replace("_", "-"), by_name, cutoff=0.87) or "")


def _keys_in(sections: Sequence[Place]) -> Iterator[tuple[KnownKey, Place]]:
    for section in sections:
        for written, value in mapping(section.value).items():
            # A label without a domain is the user's own label, even if it resembles a known key.
            is_private = section.path[-1] == "labels" and "/" not in written
            if value is not None and not is_private and (key := _intended_key(written)):
                yield key, section.at(written)


def _may_hold_known_key(metadata: Fields) -> bool:
    keys = (*mapping(metadata.get("annotations")), *mapping(metadata.get("labels")))
    return any(map(_intended_key, keys))


def _on_node(metadata: Place) -> Iterator[AutoscalerAnnotation]:
    holders = dict.fromkeys((metadata.object.at("metadata"), metadata))
    sections = [holder.at(section) for holder in holders for section in ("annotations", "labels")]
    for key, place in _keys_in(sections):
        yield AutoscalerAnnotation(key, place, "node", [metadata.at("annotations", key.name)])


def _on_workload(workload: Workload) -> Iterator[AutoscalerAnnotation]:
    obj = workload.object
    seen = set[KeyPath]()
    for pod in workload.templates:
        own = [
            metadata
            for metadata in pod.set.metadata
            if metadata.object is obj and _may_hold_known_key(mapping(metadata.value))
        ]
        sections = [metadata.at(name) for metadata in own for name in ("annotations", "labels")]
        seen.update(metadata.path for metadata in pod.set.metadata)
        for key, place in _keys_in([*sections, *filter(None, [pod.set.annotations_at])]):
            proper = [section.at(key.name) for section in reversed(pod.set.sections("annotations"))]
            yield AutoscalerAnnotation(key, place, "pod", proper_places=proper, pod=pod)
    if workload.kind.is_inferred or not workload.templates:
        return
    # Users often mistake metadata above a pod template, or inside its spec, for the pod's metadata.
    above = {path[:depth] for path in seen for depth in range(len(path))}
    specs = (pod.set.spec for pod in workload.templates)
    above |= {spec.path for spec in specs if spec and spec.object is obj}
    above.add(())
    first = workload.templates[0]
    lookalikes = dict(workload.kind.lookalikes(obj)) if workload.kind.lookalikes else {}
    for section, metadata in lookalikes.items():
        for key, place in _keys_in([section]):
            proper = [metadata.at("annotations", key.name)]
            yield AutoscalerAnnotation(key, place, "pod", proper, first)
    paths = [
        (*path, *last)
        for path in above
        if (holder := mapping(value_at(obj.data, path)))
        for last in _LOOKALIKES
        if last[0] in holder and (*path, *last[:-1]) not in seen and value_at(holder, last)
    ]
    paths.sort(key=str)
    for key, place in _keys_in(
        [obj.at(*path) for path in paths if obj.at(*path) not in lookalikes]
    ):
        proper = [pod.metadata_at("annotations", key.name) for pod in workload.templates]
        yield AutoscalerAnnotation(key, place, "pod", list(dict.fromkeys(proper)), first)


_LOOKALIKES = (
    ("annotations",),
    ("metadata", "annotations"),
    ("metadata", "labels"),
    ("workflowMetadata", "annotations"),
)
