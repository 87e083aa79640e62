"""What is deployed together."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from k8slint.core.objects import File, Object, Unread
from k8slint.core.settings import AutoscalerChoice


@dataclass(frozen=True, eq=False, slots=True)
class Target:
    """Objects are related to each other only within one target."""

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
    # For people only: "Helm chart", "kustomization", "files".
    made_of: str = "files"
    # The charts that were rendered for it.
    charts: frozenset[str] = frozenset()
    # It has bases and patches, which other targets may use too.
    is_layered: bool = False
    # Unlike the name, the same from any working directory. Empty for loose files.
    identity: str = ""
    # The Flux or Argo CD object that deploys it.
    deployer: Object | None = None
    autoscaler: AutoscalerChoice = field(default_factory=AutoscalerChoice)
    # The manifests, templates and patches behind it, in which comments may stand.
    written_files: Callable[[], Iterable[File]] = tuple
