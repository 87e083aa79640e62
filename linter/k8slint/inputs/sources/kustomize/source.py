"""The Kustomize source, in which each kustomization is a deployment."""

from collections.abc import Iterator

from k8slint.core.results import Gap
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.interface import Source
from k8slint.inputs.sources.kustomize.layout import KUSTOMIZATION_FILES, kustomization_in
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.workspace import Listing


class Kustomize(Source):
    markers = KUSTOMIZATION_FILES

    def find(self, listing: Listing, run: Run) -> Iterator[Deployment]:
        is_marked = any(name in listing.files for name in KUSTOMIZATION_FILES)
        if not (is_marked and kustomization_in(run.workspace, listing.folder)):
            return
        from k8slint.inputs.sources.kustomize.builds import Build
        from k8slint.inputs.sources.kustomize.loading import load_tree

        folder = run.workspace.real(listing.folder)
        build = Build(load_tree(folder, run), run)
        build.is_idle = build.tree.is_component
        unused = Gap(
            folder, "k8slint found no kustomization that uses this component", "unused-component"
        )
        yield Deployment(
            name=folder,
            identity=(run.stored_path(folder),),
            renderers=(build,),
            namespace=run.settings.default_namespace,
            path=folder,
            gaps=(unused,) if build.is_idle else (),
        )

    def has_part(self, folder: str, path: str, run: Run) -> bool:
        if not kustomization_in(run.workspace, folder):
            return False
        from k8slint.inputs.sources.kustomize.loading import load_tree

        tree = load_tree(folder, run)
        files = run.once(
            ("files", tree), lambda: {file for part in tree.family() for file in part.files}
        )
        real = run.workspace.real(path)
        return real in files or (tree.is_component and real == tree.folder)
