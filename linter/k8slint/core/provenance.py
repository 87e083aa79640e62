"""What `drain` knows about the place in Git that a live workload comes from."""

from dataclasses import dataclass

from k8slint.core.objects import Location
from k8slint.core.results import ObjectName


@dataclass(frozen=True, slots=True)
class Drift:
    """A field that affects drains, and has another value in Git than in the cluster."""

    object: ObjectName
    # The field is empty if the whole object exists on only one side.
    field: str
    # A value is None if the field or the object is missing on that side.
    in_git: str | None
    in_cluster: str | None


@dataclass(frozen=True, slots=True)
class Provenance:
    """Where the repository defines a live workload. Without a target, that is unknown."""

    target: str | None = None
    # The manifest, base or template in which the workload is written.
    path: str | None = None
    # If several targets could have deployed the workload, these are their names.
    candidates: tuple[str, ...] = ()
    # The remaining fields are set only for a workload that blocks a node.
    edit_at: Location | None = None
    owners: tuple[str, ...] = ()
    differences: tuple[Drift, ...] = ()
    # The workload would block no node if the cluster had the version in Git.
    is_fixed_in_git: bool = False
