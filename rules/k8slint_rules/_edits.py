"""Edits that several rules' fixes need."""

from collections.abc import Sequence
from itertools import takewhile

from k8slint import Cluster, Edit, Fix, Place, Pod
from k8slint.core.values import as_written


def annotating(pod: Pod, line: str) -> Edit:
    """Return the edit that sets a pod annotation, which is written as `key: "value"`."""
    key, _, value = line.partition(": ")
    return Edit("set", pod.metadata_at("annotations", key), value.strip('"'))


def moving(source: Place, destinations: Sequence[Place]) -> Fix:
    """Return the fix that moves an annotation or a label."""
    edits = [Edit("set", place, as_written(source.value)) for place in destinations]
    return Fix("move it to the correct place", [*edits, Edit("remove", source)])


def is_in_fixed_selector(cluster: Cluster, place: Place) -> bool:
    """Return whether a field is in a workload's selector, which Kubernetes never lets change."""
    keys = takewhile(lambda step: type(step) is str, place.path)
    return (
        "selector" in (str(key).lower() for key in keys)
        and cluster.workload_of(place.subject) is not None
    )
