"""What is deployed together."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from k8slint.core.objects import File, GroupKind, Location, Object, Origin, Unread
from k8slint.core.settings import AutoscalerChoice
from k8slint.core.values import Fields


class UnseenRelease(NamedTuple):
    """A remote chart that was not fetched. Its name and values may still show an autoscaler."""

    chart: str
    version: str
    values: Fields
    repository: str


@dataclass(frozen=True, eq=False, slots=True)
class Target:
    """Its objects meet each other, and those of the other targets of its cluster."""

    name: str
    objects: Sequence[Object]
    unread: Sequence[Unread]
    # The files that it was made from.
    files: frozenset[str]
    # For objects that state none.
    namespace: str | None = None
    # Loose files only seem to belong together, so their folders count.
    loose: bool = False
    # Part of it could not be read, so an absent object proves nothing.
    partial: bool = False
    # Values that were not seen may override any of its chart's defaults.
    has_unseen_values: bool = False
    # A program that is never run may change any field of its objects.
    has_unseen_patches: bool = False
    # The files whose values win over the unseen ones, beside the deployer's own.
    winning_files: Collection[str] = ()
    # For a running cluster: kinds of which it was asked for all, though it may have none.
    listed: Collection[GroupKind] = ()
    # For people only: "Helm chart", "kustomization", "files".
    made_of: str = "files"
    # The charts that were rendered for it.
    charts: frozenset[str] = frozenset()
    # The charts and kustomizations that would be checked by themselves but for it.
    roots: frozenset[str] = frozenset()
    # It is a chart that is given no values, or only those of a test.
    is_bare: bool = False
    is_test: bool = False
    # Those of its rendered texts.
    origins: Sequence[Origin] = ()
    # Targets outside this run may use its bases, patches or chart too.
    shares_files: bool = False
    # Unlike the name, the same from any working directory and in each environment.
    # Empty for loose files.
    identity: str = ""
    # The Flux or Argo CD object that deploys it, and the name of the target that holds that object.
    deployer: Object | None = None
    parent: str | None = None
    # The ApplicationSet or Helmfile that made it, as one of many.
    generator: object = None
    # None if nothing says where it is deployed. It then meets no other target.
    cluster: str | None = None
    environment: str | None = None
    autoscaler: AutoscalerChoice = field(default_factory=AutoscalerChoice)
    # The manifests, templates and patches behind it, in which comments may stand.
    written_files: Callable[[], Iterable[File]] = tuple
    # Moves a location in a fetched repository to the field that asks for that repository.
    shown_at: Callable[[Location], Location] = lambda location: location

    @property
    def namespaces(self) -> set[str | None]:
        """None stands for any."""
        return {self.namespace, *(obj.namespace for obj in self.objects)} - {None} or {None}

    @property
    def names(self) -> list[str]:
        """All that a pattern may pick it by."""
        return names_of(self.name, self.identity, self.cluster, self.environment)

    def is_named_by(self, globs: Iterable[str]) -> bool:
        return any_match(self.names, globs)


class Unseen(NamedTuple):
    """What is deployed to a cluster and could not be checked."""

    # None stands for any.
    namespaces: Collection[str | None]
    releases: Sequence[UnseenRelease] = ()
    environment: str | None = None


def names_of(name: str, identity: str, cluster: str | None, environment: str | None) -> list[str]:
    plain = name.replace(f" ({environment})", "")
    return [name, plain, identity, *filter(None, (cluster, environment))]


def any_match(names: Collection[str], globs: Iterable[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs for name in names)
