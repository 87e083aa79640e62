"""Decides which folders a run searches, given the paths that the user named."""

import os
import re
from typing import NamedTuple

from k8slint.inputs.sources.helm.source import may_be_values_file
from k8slint.inputs.sources.registry import SOURCES
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.large_files import is_large_json


class Scope(NamedTuple):
    paths: tuple[str, ...]
    # If the user named a part of a chart or a kustomization, the search is widened to find what
    # uses that part. Plain files are then checked only in these paths, the others that were named.
    loose_paths: tuple[str, ...] | None = None

    @property
    def is_widened(self) -> bool:
        return self.loose_paths is not None


def scope_of(run: Run) -> Scope:
    settings = run.settings

    def is_in_workspace(path: str) -> bool:
        return not os.path.isabs(path) and run.workspace.is_within(path, ".")

    if not (settings.paths or settings.cluster):
        return Scope(settings.default_paths)
    paths = [path for path in settings.paths if path != "-"]
    owners = {path: owner for path in paths if (owner := _owner_of(path, run))}
    if not owners:
        # A values file outside a chart is checked with the charts that the repository has.
        may_widen = "-" not in settings.paths and all(map(is_in_workspace, paths))
        if paths and may_widen and all(_is_values_file(path, run) for path in paths):
            return Scope((*paths, *(settings.configured_paths or ["."])), tuple(paths))
        return Scope(tuple(paths))
    plain = tuple(path for path in paths if path not in owners)
    project_paths = settings.configured_paths
    if not project_paths and any(map(is_in_workspace, owners)):
        project_paths = (".",)
    return Scope((*plain, *project_paths, *owners.values()), plain)


def _is_values_file(path: str, run: Run) -> bool:
    """Return whether a file may have values, and has neither objects nor Helmfile releases."""
    if is_large_json(run.workspace, path):
        return False
    content = run.workspace.read_or_empty(path)
    is_other = re.search(rb"apiVersion|(?m:^(?:releases|helmfiles|bases):)", content)
    return may_be_values_file(path, run) and not is_other and "helmfile" not in path


def _owner_of(path: str, run: Run) -> str | None:
    """Return the folder of the outermost chart or kustomization that a path is a part of."""
    if not run.workspace.exists(path):
        return None
    for folder in reversed(run.workspace.folders_above(path)):
        if any(source.has_part(folder, path, run) for source in SOURCES):
            return run.workspace.relative(folder)
    return None
