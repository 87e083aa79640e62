"""Groups loose files into targets. A repository is not one cluster, and nor is every folder."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from k8slint.core.objects import Object
from k8slint.core.values import entries
from k8slint.inputs.syntax.manifests import Manifest
from k8slint.inputs.system.workspace import Workspace
from k8slint.inputs.targets.discovery import Found

# The same for two definitions of one workload, budget or scaler. None for any other object.
Identity = Callable[[Object], object]

_PATCH = re.compile(r"(?<![a-z])patch")


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    manifests: Sequence[Manifest]

    def is_near(self, path: str, workspace: Workspace) -> bool:
        """Whether the objects of a file that was not read might have joined this group."""
        folder = os.path.dirname(path) or "."
        return workspace.is_within(self.name, folder) or workspace.is_within(path, self.name)


@dataclass(frozen=True, slots=True)
class Clash:
    object: Object
    other_path: str


def first_clash(manifests: Sequence[Manifest], identity: Identity) -> Clash | None:
    defined_in: dict[object, str] = {}
    for manifest in manifests:
        for obj in manifest.objects:
            key = identity(obj)
            if key and defined_in.setdefault(key, manifest.path) != manifest.path:
                return Clash(obj, defined_in[key])
    return None


def group(
    manifests: Sequence[Manifest], identity: Identity, workspace: Workspace
) -> Iterator[Group]:
    """One group, unless two files define the same thing: then one a folder, or one a file."""
    if len(manifests) <= 1:
        yield from (Group(manifest.path, [manifest]) for manifest in manifests)
        return
    folders = {os.path.dirname(manifest.path) for manifest in manifests}
    absolute = {folder: workspace.absolute(folder) for folder in folders}
    top = os.path.commonpath(list(absolute.values()))
    if not first_clash(manifests, identity):
        yield Group(workspace.relative(top), manifests)
        return
    parts: dict[str, list[Manifest]] = {}
    for manifest in manifests:
        below = absolute[os.path.dirname(manifest.path)][len(top) :].lstrip(os.sep)
        part = manifest.path if len(folders) == 1 else below.partition(os.sep)[0]
        parts.setdefault(part, []).append(manifest)
    if len(parts) == 1:  # Two spellings of one folder.
        parts = {manifest.path: [manifest] for manifest in manifests}
    for members in parts.values():
        yield from group(members, identity, workspace)


def without_stray_patches(manifest: Manifest, found: Found, workspace: Workspace) -> Manifest:
    """A patch that no kustomization names any more would pass for a broken object."""
    path = manifest.path
    if manifest.objects and "patch" in path and path not in found.named:
        folders = [each.name for each in found.deployments if each.is_layered]
        inner = [workspace.relative(path, f) for f in folders if workspace.is_within(path, f)]
        if any(map(_PATCH.search, inner)):
            return Manifest(path, gap_reason="looks like a patch, and no kustomization names it")
    if not (patches := [obj for obj in manifest.objects if obj.group == "apps" and _is_patch(obj)]):
        return manifest
    objects = tuple(obj for obj in manifest.objects if obj not in patches)
    reason = f"{patches[0]} has no selector and looks like a patch"
    return replace(manifest, objects=objects, gap_reason=reason)


def _is_patch(obj: Object) -> bool:
    if "selector" in obj.spec or not obj.spec:
        return False
    containers = entries(obj.get("spec", "template", "spec", "containers"))
    is_whole = containers and all("image" in container for _, container in containers)
    return not is_whole or bool(_PATCH.search(os.path.basename(obj.document.file.path)))
