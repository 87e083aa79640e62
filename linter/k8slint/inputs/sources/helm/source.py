"""Helm as a source: each chart folder or archive is a deployment."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from k8slint.inputs.sources.deployments import Deployment, load_or_record
from k8slint.inputs.sources.helm.layout import (
    ARCHIVE_ENDINGS,
    CHART_FILE,
    DEFAULT_NAMESPACE,
    RENDERED_FOLDERS,
    RESERVED_FOLDERS,
    holds_object,
    is_own_file,
)
from k8slint.inputs.sources.interface import Source
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.workspace import Listing


class Helm(Source):
    markers = (CHART_FILE,)
    endings = ARCHIVE_ENDINGS
    own_folders = RENDERED_FOLDERS
    reserved_folders = RESERVED_FOLDERS

    def find(self, listing: Listing, run: Run) -> Iterator[Deployment]:
        paths = [listing.path_of(n) for n in listing.files if n.lower().endswith(ARCHIVE_ENDINGS)]
        if CHART_FILE in listing.files:
            paths.append(listing.folder)
        for path in map(run.workspace.real, paths):
            # A new version of a packaged chart is the same target.
            identity = re.sub(r"-v?\d+\.\d+\.\d+[^/]*\.tgz$", ".tgz", run.stored_path(path))
            namespace = run.settings.default_namespace or DEFAULT_NAMESPACE
            found = Deployment(path, identity, namespace=namespace, path=path)
            load, owned = partial(_load, run, listing.is_named), _own_files(listing, path, run)
            loaded = load_or_record(found, load, run, [path], owned)
            if loaded.renderers:
                yield loaded

    def has_part(self, folder: str, path: str, run: Run) -> bool:
        if not run.workspace.is_file(folder, CHART_FILE):
            return False
        first = run.workspace.relative(path, folder).partition("/")[0]
        # These may be values, or a manifest that is checked by itself when it is named.
        if first.startswith("values") or first in ("ci", "tests"):
            return not holds_object(run.workspace.read_or_empty(path))
        return first in (*RENDERED_FOLDERS, *RESERVED_FOLDERS, CHART_FILE)


def _own_files(listing: Listing, chart: str, run: Run) -> Iterator[str]:
    for name in listing.files if run.workspace.is_folder(chart) else ():
        if is_own_file(name, run.workspace.read_or_empty(listing.path_of(name))):
            yield listing.path_of(name)


def _load(run: Run, is_named: bool, found: Deployment) -> Deployment:
    from k8slint.inputs.sources.helm.archives import holds_chart
    from k8slint.inputs.sources.helm.renderer import ReleaseRenderer

    path, settings = found.name, run.settings
    if not (is_named or run.workspace.is_folder(path) or holds_chart(run.workspace.on_disk(path))):
        return found
    name, namespace = settings.helm.release, settings.default_namespace
    return replace(found, renderers=(ReleaseRenderer(path, run, name=name, namespace=namespace),))
