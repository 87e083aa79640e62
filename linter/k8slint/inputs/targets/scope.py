"""The paths and changes that a run covers."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from k8slint.inputs.sources.registry import INPUT_ENDINGS, MARKERS, SOURCES
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Changes:
    workspace: Workspace
    # Each by the name that was given, and by its real one.
    paths: frozenset[str]
    folders: Sequence[str]

    def reach(self, files: Iterable[str], watched: Iterable[str] = ()) -> bool:
        is_within = self.workspace.is_within
        return any(
            path in self.paths or any(is_within(path, folder) for folder in self.folders)
            for path in files
        ) or any(is_within(path, folder) for folder in watched for path in self.paths)


@dataclass(frozen=True, slots=True)
class Scope:
    paths: tuple[str, ...]
    # None: every target found under the paths counts.
    changes: Changes | None = None
    # Where loose files count, if that is not everywhere.
    loose_paths: tuple[str, ...] | None = None

    def counts(self, files: Iterable[str], watched: Iterable[str] = ()) -> bool:
        return self.changes is None or self.changes.reach(files, watched)


def changes_of(workspace: Workspace, paths: Iterable[str]) -> Changes:
    names = {name for path in paths for name in (workspace.relative(path), workspace.real(path))}
    return Changes(workspace, frozenset(names), list(filter(workspace.is_folder, names)))


def scope_of(run: Run) -> Scope:
    settings, workspace = run.settings, run.workspace
    paths = [path for path in settings.paths if path != "-"]
    everything = settings.configured_paths or (".",)
    if not settings.changed and not (settings.paths or settings.cluster):
        return Scope(settings.default_paths)
    if settings.changed:
        changes = changes_of(workspace, filter(None, paths))
        if changes.reach(settings.own_files):
            return Scope(everything)
        # Most commits hold nothing for k8slint, and need no look at the tree.
        has_input = any(_may_be_input(workspace, path) for path in changes.paths)
        return Scope(everything if has_input else (), changes)
    # Naming a part of a chart or a kustomization checks the targets that use it.
    owners = {path: owner for path in paths if (owner := _owner_of(path, run))}
    if not owners:
        return Scope(tuple(paths))
    plain = tuple(path for path in paths if path not in owners)
    is_near = any(not os.path.isabs(path) and workspace.is_within(path, ".") for path in owners)
    around = everything if is_near or settings.configured_paths else ()
    return Scope((*plain, *around, *owners.values()), changes_of(workspace, paths), plain)


def _may_be_input(workspace: Workspace, path: str) -> bool:
    if path.lower().endswith(INPUT_ENDINGS) or workspace.is_folder(path):
        return True
    folders = workspace.folders_above(path)
    return any(workspace.is_file(folder, name) for folder in folders for name in MARKERS)


def _owner_of(path: str, run: Run) -> str | None:
    """The folder of the outermost deployment that a path is a part of."""
    for folder in reversed(run.workspace.folders_above(path) if run.workspace.exists(path) else []):
        if any(source.has_part(folder, path, run) for source in SOURCES):
            return run.workspace.relative(folder)
    return None
