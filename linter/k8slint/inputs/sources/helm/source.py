"""Helm as a source of targets. Each chart folder or archive is one target."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from k8slint.inputs.sources.deployments import Deployment, load_or_record
from k8slint.inputs.sources.helm.layout import (
    ARCHIVE_ENDINGS,
    CHART_FILE,
    DEFAULT_NAMESPACE,
    HELMFILES,
    RENDERED_FOLDERS,
    RESERVED_FOLDERS,
    holds_object,
    is_own_file,
)
from k8slint.inputs.sources.interface import Source
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.workspace import Listing

_NOT_VALUES_FILES = (
    "values.yaml",
    "requirements.yaml",
    "kustomization.yaml",
    "kustomization.yml",
    *HELMFILES,
)


class Helm(Source):
    markers = (CHART_FILE,)
    endings = ARCHIVE_ENDINGS
    own_folders = RENDERED_FOLDERS
    reserved_folders = RESERVED_FOLDERS

    def find(self, listing: Listing, run: Run) -> Iterator[Deployment]:
        archives = [name for name in listing.files if name.lower().endswith(ARCHIVE_ENDINGS)]
        paths = [listing.path_of(name) for name in archives]
        if CHART_FILE in listing.files:
            paths.append(listing.folder)
        for path in map(run.workspace.real, paths):
            # A new version of a packaged chart is the same target.
            identity = re.sub(r"-v?\d+\.\d+\.\d+[^/]*\.tgz$", ".tgz", run.stored_path(path))
            namespace = run.settings.default_namespace or DEFAULT_NAMESPACE
            is_bare = not (run.settings.helm.values or run.settings.helm.set_values)
            found = Deployment(path, (identity,), namespace=namespace, path=path, is_bare=is_bare)
            load = partial(_load, path, listing.is_named, run)
            loaded = load_or_record(found, load, run, [path], _own_files(listing, path, run))
            if loaded.renderers:
                yield loaded
            if is_bare and run.workspace.is_folder(path) and not (loaded.gaps or loaded.errors):
                yield from _environments(path, found, listing, run)

    def has_part(self, folder: str, path: str, run: Run) -> bool:
        workspace = run.workspace
        first, _, below = workspace.relative(path, folder).partition("/")
        if not workspace.is_file(folder, CHART_FILE):
            if below or not first.startswith("values-"):
                return False
            from k8slint.inputs.sources.helm.environments import is_beside_chart

            return is_beside_chart(path, workspace)
        if first in (*RENDERED_FOLDERS, "charts", "files", CHART_FILE):
            return True
        # A file here may be a values file, or a manifest that is checked by itself if it is named.
        if first.startswith("values") or first in RESERVED_FOLDERS:
            return not holds_object(workspace.read_or_empty(path))
        return may_be_values_file(path, run)


def is_values_file_of(chart: str, path: str, run: Run) -> bool:
    """Return whether a file that the user named may be a values file in a chart's folder."""
    first = run.workspace.relative(path, chart).partition("/")[0]
    is_elsewhere = first in ("..", *RENDERED_FOLDERS, "charts", "files")
    return not is_elsewhere and may_be_values_file(path, run)


def may_be_values_file(path: str, run: Run) -> bool:
    content = run.workspace.read_or_empty(path)
    is_yaml = path.endswith((".yaml", ".yml")) and os.path.basename(path) not in _NOT_VALUES_FILES
    return bool(is_yaml and content) and not re.search(rb"(?m)^(?:apiVersion|kind):", content)


def _environments(path: str, bare: Deployment, listing: Listing, run: Run) -> Iterator[Deployment]:
    """Yield a deployment for each environment of a chart."""
    from k8slint.inputs.sources.helm.environments import environments_of
    from k8slint.inputs.sources.helm.inferred import for_environment
    from k8slint.inputs.sources.helm.with_values import with_release

    for name, files, is_test in environments_of(listing, run):
        deployment = replace(for_environment(bare, name, files[-1]), is_test=is_test)
        load = partial(with_release, chart=path, files=files, run=run)
        yield load_or_record(deployment, load, run, [path, *files], files)


def _own_files(listing: Listing, chart: str, run: Run) -> Iterator[str]:
    if not run.workspace.is_folder(chart):
        return
    for name in listing.files:
        if is_own_file(name, run.workspace.read_or_empty(listing.path_of(name))):
            yield listing.path_of(name)


def _load(path: str, is_named: bool, run: Run, found: Deployment) -> Deployment:
    from k8slint.inputs.sources.helm.archives import contains_chart
    from k8slint.inputs.sources.helm.with_values import with_release

    if not (is_named or run.workspace.is_folder(path) or contains_chart(run.workspace, path)):
        return found
    return with_release(found, chart=path, files=(), run=run)
