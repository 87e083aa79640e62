"""Targets, which are the units that k8slint renders and checks."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from k8slint.core.objects import File, GroupKind, Location, Object, Origin, Unread
from k8slint.core.settings import AutoscalerChoice
from k8slint.core.values import Fields


class UnseenRelease(NamedTuple):
    """A remote chart that was not fetched. Its name and values may still show an autoscaler."""

    chart: str
    version: str
    values: Fields
    repository: str


class TargetKey(NamedTuple):
    """What identifies a target in any version of the repository, from any working directory."""

    # A path from the repository's root, then each deployer after ` > `, as in a baseline.
    source: str
    environment: str = ""
    cluster: str = ""


@dataclass(frozen=True, eq=False, slots=True)
class TargetSpec:
    """What is known of a target before it is rendered."""

    name: str
    # The file or chart where the target was found, and then each deployer that leads to it.
    # This is the same in every environment, and is empty for plain files.
    identity: tuple[str, ...] = ()
    environment: str | None = None
    # The destination of its Application, or the kubeconfig context of its Helmfile release.
    stated_cluster: str | None = None
    # The namespace of the objects that state none.
    namespace: str | None = None
    autoscaler: AutoscalerChoice = field(default_factory=AutoscalerChoice)
    # The Flux or Argo CD object that deploys it.
    deployer: Object | None = None
    # The ApplicationSet or Helmfile that generated the target.
    generator: object = None
    # The target is a chart with its default values, or with the values of one of its tests.
    is_bare: bool = False
    is_test: bool = False
    # The target is a chart with values that a script passes, or whose keys fit the chart.
    is_inferred: bool = False
    # Baselines from earlier releases of k8slint may differ in these parts of its objects' names.
    changed_name_parts: Sequence[str] = ()
    # A values file that could not be read may override any of its chart's defaults.
    has_unseen_values: bool = False
    # A program that k8slint does not run may change any field of the target's objects.
    has_unseen_patches: bool = False
    # The unknown conditions that decide whether it is deployed, such as a Terraform `count`.
    conditions: frozenset[str] = frozenset()
    # The files whose values override the unread ones, as the deployer's own values do.
    overriding_files: Collection[str] = ()

    @property
    def source(self) -> str:
        return " > ".join(self.identity)

    @property
    def key(self) -> TargetKey:
        return TargetKey(self.source, self.environment or "", self.stated_cluster or "")

    def spec_fields(self) -> dict[str, Any]:
        """Return the fields to copy to a `Target`, except the name, which may need to be longer."""
        return {
            spec_field.name: getattr(self, spec_field.name) for spec_field in fields(TargetSpec)[1:]
        }


@dataclass(frozen=True, eq=False, slots=True)
class Target(TargetSpec):
    """Objects that are checked together, and with the other targets of their cluster."""

    objects: Sequence[Object] = ()
    unread: Sequence[Unread] = ()
    # The files that the target was read or rendered from.
    files: frozenset[str] = frozenset()
    # The target is a group of plain files. They may not belong together, so their folders matter.
    loose: bool = False
    # A part of the target could not be read, so an object that seems to be missing may exist.
    partial: bool = False
    # For a running cluster, the kinds that were listed completely, even if there are no objects.
    listed: Collection[GroupKind] = ()
    # A description for the user, such as "Helm chart", "kustomization" or "files".
    made_of: str = "files"
    # The charts that were rendered for it.
    charts: frozenset[str] = frozenset()
    # The charts and kustomizations that would be checked by themselves without this target.
    roots: frozenset[str] = frozenset()
    # The origins of its rendered texts.
    origins: Sequence[Origin] = ()
    # The target is a kustomization, whose bases and patches other targets may also use.
    is_layered: bool = False
    # The name of the target that contains this target's deployer.
    parent: str | None = None
    # This is None if nothing says where the target is deployed. It is then checked by itself.
    cluster: str | None = None
    # This returns the manifests, templates and patches, which may contain suppression comments.
    written_files: Callable[[], Iterable[File]] = tuple
    # This maps a location in a fetched repository to the field that refers to that repository.
    shown_at: Callable[[Location], Location] = lambda location: location

    @property
    def has_objects(self) -> bool:
        return bool(self.objects or self.unread)

    @property
    def namespaces(self) -> set[str | None]:
        """Return the namespaces of the target's objects. None means any namespace."""
        return {self.namespace, *(obj.namespace for obj in self.objects)} - {None} or {None}

    @property
    def names(self) -> list[str]:
        """Return all the names by which a pattern can select the target."""
        return names_of(self, self.cluster)

    def is_named_by(self, globs: Iterable[str]) -> bool:
        return any_match(self.names, globs)


class Unseen(NamedTuple):
    """Something that is deployed to a cluster but could not be checked."""

    # None means any namespace.
    namespaces: Collection[str | None]
    releases: Sequence[UnseenRelease] = ()
    environment: str | None = None


def names_of(spec: TargetSpec, cluster: str | None) -> list[str]:
    plain = spec.name.replace(f" ({spec.environment})", "")
    return [spec.name, plain, spec.source, *filter(None, (cluster, spec.environment))]


def any_match(names: Collection[str], globs: Iterable[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs for name in names)
