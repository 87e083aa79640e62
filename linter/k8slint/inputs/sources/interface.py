"""What k8slint asks of a source: a way of deploying, such as Helm or Flux."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from k8slint.core.objects import GroupKind, Object
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import Manifest
from k8slint.inputs.system.workspace import Listing


@dataclass(frozen=True, slots=True)
class Surroundings:
    """Where an object that deploys something was met."""

    run: Run
    # The deployment whose output holds it, and that output.
    parent: Deployment
    beside: Sequence[Manifest]
    # All that has been read so far.
    elsewhere: Sequence[Manifest]
    # The path arguments that are folders.
    folders: Sequence[str]

    @property
    def home(self) -> str:
        """The file, chart or kustomization that the chain of deployments starts at."""
        return self.parent.top.path or min(self.parent.top.files, default=".")


class Source:
    """It finds deployments in folders, or follows objects to them. Every run imports each
    source, so its methods import what is slow to load."""

    # The names, and the endings, of the files that `find` looks for.
    markers: Collection[str] = ()
    endings: tuple[str, ...] = ()
    # Beside a marker, these folders belong to its deployment and are not searched.
    own_folders: Collection[str] = ()
    # The kinds that `follow` takes, and an expression that matches the text of any such object.
    kinds: Collection[GroupKind] = ()
    kinds_pattern = ""

    def find(self, listing: Listing, run: Run) -> Iterable[Deployment]:
        """The deployments in one folder. The listing lacks what is ignored or excluded."""
        return ()

    def has_part(self, folder: str, path: str, run: Run) -> bool:
        """Whether a path at or below a folder is checked only as a part of its deployment."""
        return False

    def follow(self, obj: Object, around: Surroundings) -> Iterable[Deployment]:
        """The deployments that an object asks for."""
        return ()
