"""Helm as a source: each chart folder or archive is a deployment."""

import re
from collections.abc import Iterator
from dataclasses import replace

from k8slint.inputs.sources.deployments import Deployment, load_or_record
from k8slint.inputs.sources.helm.layout import ARCHIVE_ENDINGS, CHART_FILE, CHART_FOLDERS
from k8slint.inputs.sources.interface import Source
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.workspace import Listing


class Helm(Source):
    markers = (CHART_FILE,)
    endings = ARCHIVE_ENDINGS
    own_folders = CHART_FOLDERS

    def find(self, listing: Listing, run: Run) -> Iterator[Deployment]:
        if CHART_FILE in listing.files:
            yield _deployment(listing.folder, run)
        for name in (name for name in listing.files if name.lower().endswith(ARCHIVE_ENDINGS)):
            from k8slint.inputs.sources.helm.archives import is_chart_archive

            if listing.is_named or is_chart_archive(run.workspace.on_disk(listing.folder, name)):
                yield _deployment(listing.path_of(name), run)

    def has_part(self, folder: str, path: str, run: Run) -> bool:
        if not run.workspace.is_file(folder, CHART_FILE):
            return False
        first = run.workspace.relative(path, folder).partition("/")[0]
        return first in CHART_FOLDERS or first == CHART_FILE or first.startswith("values")


def _deployment(found_at: str, run: Run) -> Deployment:
    from k8slint.inputs.sources.helm.releases import DEFAULT_NAMESPACE
    from k8slint.inputs.sources.helm.renderer import ReleaseRenderer

    path, namespace = run.workspace.real(found_at), run.settings.default_namespace

    def load(deployment: Deployment) -> Deployment:
        renderer = ReleaseRenderer(path, run, name=run.settings.helm.release, namespace=namespace)
        return replace(deployment, renderers=(renderer,))

    # A new version of a packaged chart is the same target.
    identity = re.sub(r"-v?\d+\.\d+\.\d+[^/]*\.tgz$", ".tgz", run.stored_path(path))
    found = Deployment(path, identity, namespace=namespace or DEFAULT_NAMESPACE, path=path)
    return load_or_record(found, load, run, [path])
