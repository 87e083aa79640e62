"""A kustomization in memory, with the files and the other kustomizations that it refers to."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from k8slint.core.objects import File, Object, Place
from k8slint.core.results import Gap, InputError
from k8slint.core.values import mapping, sequence
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer
from k8slint.inputs.sources.renderers import GapFound, Pins
from k8slint.inputs.syntax.document_objects import objects_in
from k8slint.inputs.syntax.documents import decode, documents_in
from k8slint.inputs.system.workspace import Workspace

# The fields that name files, in a kustomization or in a built-in plugin's settings.
_FILE_FIELDS = (
    *("crds", "configurations", "openapi.path", "patchesstrategicmerge", "patchesjson6902.path"),
    *("patches", "patches.path", "replacements.path", "path", "paths", "targetfilepath"),
    *(
        f"{holder}{key}"
        for holder in ("", "configmapgenerator.", "secretgenerator.")
        for key in ("files", "env", "envs")
    ),
)


@dataclass(eq=False, slots=True)
class Tree:
    """A kustomization, with the files and the other kustomizations that it refers to."""

    folder: str
    # The fields that Kustomize is given instead of the original file.
    data: dict[str, Any] = field(default_factory=dict)
    # Where the fields are written: the kustomization file, followed by the deployer.
    written: list[Place] = field(default_factory=list)
    resource_files: list[str] = field(default_factory=list)
    bases: list["Tree"] = field(default_factory=list)
    components: list["Tree"] = field(default_factory=list)
    # The kustomizations that produce its generators and transformers.
    helpers: list["Tree"] = field(default_factory=list)
    # The charts that k8slint renders for it, by the file that receives their output.
    charts: dict[str, ReleaseRenderer] = field(default_factory=dict)
    # The content of its files, by the path that it uses, which may be a symbolic link.
    files: dict[str, bytes] = field(default_factory=dict)
    # The folders where it looked for a chart, or expected a kustomization and found none.
    watched: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    # The files that exist only in the temporary copy: downloads, and empty placeholders.
    downloads: dict[str, bytes] = field(default_factory=dict)
    # Whether Kustomize itself fetches something, such as a patch, on every build.
    has_remote: bool = False
    # The remote charts that it is built without.
    unseen: list[ReleaseRenderer] = field(default_factory=list)
    pins: Pins = field(default_factory=dict)
    # The error to raise when it is built. It is deferred so that the tree still claims its files.
    failure: InputError | GapFound | None = None

    @property
    def is_component(self) -> bool:
        return self.data.get("kind") == "Component"

    def family(self) -> list["Tree"]:
        """Return this kustomization and all those that it includes, directly or not."""
        found: dict[Tree, None] = {}
        pending = [self]
        while pending:
            if (tree := pending.pop()) not in found:
                found[tree] = None
                pending += [*tree.bases, *tree.components, *tree.helpers]
        return list(found)

    def add_chart(self, release: ReleaseRenderer, workspace: Workspace) -> None:
        name = f"k8slint-chart-{len(self.charts)}.yaml"
        self.charts[workspace.relative(os.path.join(self.folder, name))] = release
        self.data["resources"] = [*sequence(self.data.get("resources")), name]

    def with_overlay(self, overlay: "Overlay", folder: str, workspace: Workspace) -> "Tree":
        """Return a new kustomization in another folder, which has this one as its base."""
        data = {**overlay.fields, "resources": [workspace.relative(self.folder, folder)]}
        return Tree(folder, data, [overlay.place], bases=[self])


@dataclass(frozen=True, slots=True)
class Overlay:
    """The fields that Flux, Argo CD or Helmfile adds to a folder's kustomization."""

    place: Place
    fields: Mapping[str, Any]


def objects_of(content: bytes, path: str = "") -> list[Object]:
    spans = documents_in(File(path, decode(content)))
    return [obj for span in spans for obj in objects_in(span)]


def named_files(value: object, path: str = "") -> Iterator[str]:
    if type(value) is str and path in _FILE_FIELDS and value:
        yield value.partition("=")[2] if path.endswith("files") and "=" in value else value
    for item in sequence(value):
        yield from named_files(item, path)
    for key, item in mapping(value).items():
        yield from named_files(item, f"{path}.{key.casefold()}".removeprefix("."))
