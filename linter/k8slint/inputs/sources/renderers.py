"""The interface of a renderer, which produces objects from files, a release or a build."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from k8slint.core.causes import Cause
from k8slint.core.results import Gap, Problem
from k8slint.core.targets import UnseenRelease
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import (
    Manifest,
    gaps_in,
    manifests_under,
    read_file,
    unknown_values_gap,
)
from k8slint.inputs.system.workspace import Workspace


class GapFound(Exception):
    """The input may be valid, but checking it needs something that this run does not have."""

    def __init__(self, reason: str, cause: Cause) -> None:
        super().__init__(reason)
        self.cause = cause


def unknown_values(names: Sequence[str]) -> GapFound:
    gap = unknown_values_gap("", names)
    return GapFound(gap.reason, gap.cause)


def skipped_post_renderer() -> GapFound:
    reason = "the release was checked without its post-renderer, which k8slint never runs"
    return GapFound(reason, "plugin")


class Pin(NamedTuple):
    """A version that a deployment requests, where k8slint uses the copy on disk instead."""

    version: str
    # Whether the copy on disk has that version.
    is_satisfied: bool


# The key identifies the copy that was used, such as a folder or a chart archive.
Pins = dict[Hashable, Pin]


class Output(NamedTuple):
    manifests: tuple[Manifest, ...] = ()
    gaps: tuple[Gap, ...] = ()
    errors: tuple[Problem, ...] = ()
    # The cause of the first render that failed.
    failure: Cause | None = None


class Renderer:
    made_of = "files"
    # The content of each input file, by path. A file that is named but missing has empty content.
    files: Mapping[str, bytes]
    # The files that contain whole objects, and so cannot change the objects of other files.
    resources: Collection[str] = ()
    # The charts and kustomizations that it includes, which need no separate check.
    roots: Collection[str] = ()
    # Adding, deleting or changing a file at or under these paths may change the output.
    watched: Collection[str] = ()
    # The paths of its charts and all their subcharts, except library charts.
    chart_folders: Collection[str] = ()
    # The input files that are given to Helm as values.
    values_files: Collection[str] = ()
    # These two are passed on to its `Target`.
    charts: Collection[str] = ()
    is_layered = False
    # Whether it only claims its files and is never rendered, like a library chart.
    is_idle = False

    def unseen_releases(self) -> Iterable[UnseenRelease]:
        return ()

    def is_other_environments_file(self, path: str) -> bool:
        """Return whether a file that it claims or watches belongs to another environment."""
        return False

    def render(self) -> Output:
        raise NotImplementedError

    def contents(self) -> Iterable[tuple[str, bytes]]:
        """Return the path and content of each input. The path is empty if an input has none."""
        return self.files.items()

    def inputs(self) -> Hashable:
        """Return a value that is equal in two versions only if the same files are read."""
        return tuple(self.contents())

    def unseen_inputs(self) -> Iterable[Hashable]:
        """Return the inputs of the parts that cannot be rendered, such as a chart's version."""
        return ()

    def pins(self) -> Pins:
        return {}


class Files(Renderer):
    """Reads plain manifests without changing them."""

    def __init__(self, paths: Iterable[str], watched: Collection[str], run: Run) -> None:
        self.files = {path: run.workspace.read_or_empty(path) for path in paths}
        self.resources = self.files
        self.watched = watched
        self._run = run

    def render(self) -> Output:
        manifests = [read_file(self._run.workspace, path, self._run.wanted) for path in self.files]
        return Output(
            tuple(manifest for manifest in manifests if manifest.is_manifest), gaps_in(manifests)
        )


class Unloaded(Renderer):
    """Claims the files of a deployment that failed to load, so they do not count as plain files."""

    is_idle = True

    def __init__(
        self,
        owned: Iterable[str],
        watched: Iterable[str],
        workspace: Workspace,
        roots: Collection[str] = (),
    ) -> None:
        self.roots = roots
        files = [file for path in owned for file in (path, *manifests_under(workspace, path))]
        self.files = {workspace.real(file): b"" for file in files if workspace.is_file(file)}
        self.resources = self.files
        self.watched = [name for path in watched for name in (path, workspace.real(path))]
