"""What Flux and Argo CD have in common: local sources, and the objects that a deployer names."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from k8slint.core.objects import GroupKind, Object
from k8slint.core.values import text
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.fetching import without_login
from k8slint.inputs.sources.renderers import Context, GapFound, Recipe, RenderFailed
from k8slint.inputs.syntax.manifests import Manifest
from k8slint.inputs.system.paths import (
    is_within,
    may_read,
    plain_url,
    real,
    remotes_of,
    repository_of,
)


@dataclass(frozen=True, slots=True)
class Surroundings:
    context: Context
    # The path arguments that are folders.
    folders: Sequence[str]
    # The file, chart or kustomization that the deployer came from, at the start of it all.
    home: str
    # Those that were deployed with it, and then all others that have been read.
    beside: Sequence[Manifest]
    elsewhere: Sequence[Manifest]
    # For a deployer that states none.
    namespace: str | None

    def find(self, group_kind: GroupKind, name: str, namespace: str | None) -> Object | None:
        for manifests in (self.beside, self.elsewhere):
            found = [
                obj
                for manifest in manifests
                for obj in self._of_kind(manifest, group_kind)
                if obj.name == name and (not namespace or obj.namespace in (None, namespace))
            ]
            if found:
                return max(found, key=self._nearness)
        return None

    def _of_kind(self, manifest: Manifest, group_kind: GroupKind) -> list[Object]:
        if (key := (manifest.file, group_kind)) not in self.context.loaded:
            self.context.loaded[key] = manifest.of_kinds([group_kind])
        objects: list[Object] = self.context.loaded[key]
        return objects

    def _nearness(self, obj: Object) -> int:
        paths = [os.path.abspath(path) for path in (self.home, obj.document.file.path)]
        return len(os.path.commonpath(paths))

    def local(self, path: str, url: str, is_flux_system: bool = False) -> tuple[str, str]:
        """The root of a Git source that is this repository, and a path of it."""
        repository = repository_of(self.home)
        inner = os.path.normpath(path.lstrip("/") or ".")
        is_ours = is_flux_system or bool(repository and plain_url(url) in remotes_of(repository))
        if inner != "." or is_ours:
            around = [folder for folder in self.folders if is_within(self.home, folder)]
            around = around or ["."] * is_within(self.home, ".")
            # Any repository has the path `.`, so only the root that was shown to be ours counts.
            for root in [repository] if repository and inner == "." else [repository, *around]:
                found = real(root, inner) if root else ""
                if root and os.path.exists(found) and is_within(found, real(root)):
                    return root, found
        source = f"another repository, {without_login(url)}" if url and not is_ours else ""
        raise GapFound(f"its path {inner} is " + (f"in {source}" if source else "not here"))


@dataclass(slots=True)
class Deployed:
    """What one Flux or Argo CD object comes to."""

    namespace: str | None = None
    recipes: list[Recipe] = field(default_factory=list)
    consulted: list[Object] = field(default_factory=list)
    # What could not be seen.
    gaps: list[str] = field(default_factory=list)


def values_files(paths: list[str], root: str, may_lack: bool) -> Iterator[values.Layer]:
    for path in paths:
        if not may_read(path, root):
            raise RenderFailed(f"it names {path}, which is outside the repository")
        if os.path.isfile(path):
            yield values.from_file(path)
        elif not may_lack:
            raise RenderFailed(f"its values file {path} does not exist")


def reference(obj: Object, *path: str | int) -> tuple[str, str, str | None]:
    """The kind, name and namespace that a `sourceRef` or the like gives."""
    kind, name, namespace = (text(obj.get(*path, key)) for key in ("kind", "name", "namespace"))
    return kind, name, namespace or obj.namespace
