"""Groups plain files into targets.

The files of a repository, or even of one folder, may be meant for different clusters.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from k8slint.core.objects import Object
from k8slint.core.results import Gap
from k8slint.core.values import entries, is_placeholder
from k8slint.inputs.sources.registry import DEPLOYERS
from k8slint.inputs.syntax.manifests import Manifest
from k8slint.inputs.system.workspace import Workspace, paths_above

# This returns equal keys for two definitions of one workload, PDB or autoscaler, and None for any
# other object.
ObjectKeyFunction = Callable[[Object], object]

_PATCH = re.compile(r"(?<![a-z])patch")


@dataclass(frozen=True, eq=False, slots=True)
class FileGroup:
    """Plain manifests that are checked together as one target."""

    name: str
    manifests: Sequence[Manifest]

    @property
    def paths(self) -> frozenset[str]:
        return frozenset(manifest.path for manifest in self.manifests)


def groups_near(paths: Sequence[str], names: Sequence[str], workspace: Workspace) -> set[str]:
    """Return the names of the groups that these files might have joined, had they been read."""
    if not paths:
        return set()
    if len(names) == 1:
        return set(names)
    folders = {os.path.dirname(workspace.absolute(path)) for path in paths}
    above = {folder for path in paths for folder in paths_above(workspace.absolute(path))}
    return {
        name
        for name in names
        if (absolute := workspace.absolute(name)) in above or folders & {*paths_above(absolute)}
    }


def cluster_of(
    group: FileGroup, homes: Mapping[str, str], identity: ObjectKeyFunction
) -> str | None:
    """Return the cluster that a group of plain files is in, or None if it is not known.

    `homes` maps each file that contains a deployer to its cluster. The other files in the same
    folder are taken to be in that cluster too.
    """
    names = {homes[path] for path in group.paths if path in homes}
    folders = {os.path.dirname(path) for path in group.paths if path in homes}
    elsewhere = (
        manifest for manifest in group.manifests if os.path.dirname(manifest.path) not in folders
    )
    if len(names) != 1 or any(identity(obj) for manifest in elsewhere for obj in manifest.objects):
        return None
    return names.pop()


def first_clash(manifests: Sequence[Manifest], identity: ObjectKeyFunction) -> str | None:
    """Describe the first object that two files both define, or return None if there is none."""
    for path, obj in _clashes(manifests, identity):
        return f"{path} and {obj.document.file.path} both define {obj}"
    return None


def _clashes(
    manifests: Sequence[Manifest], identity: ObjectKeyFunction
) -> Iterator[tuple[str, Object]]:
    """Yield each object that an earlier file also defines, after the path of that file."""
    defined_in: dict[object, str] = {}
    for manifest in manifests:
        for obj in manifest.objects:
            key = identity(obj)
            if key and defined_in.setdefault(key, manifest.path) != manifest.path:
                yield defined_in[key], obj


def apart_from_dumps(
    manifests: Sequence[Manifest], identity: ObjectKeyFunction, named: Collection[str]
) -> list[Sequence[Manifest]]:
    """Separate the dump of a cluster from the files of a repository that deploys to it.

    Files that only add to a dump stay with it, such as a new PDB that the user named.
    """
    live = {one.path for one in manifests if one.objects and one.objects[0].live}
    folders = {
        os.path.dirname(one.path)
        for one in manifests
        if one.path in live and any(obj.kind in ("Node", "Pod") for obj in one.objects)
    }
    dumped = {path for path in live if os.path.dirname(path) in folders}
    written = [one for one in manifests if one.path not in dumped]
    if not (dumped and written):
        return [manifests]
    found = (one for one in written if one.path not in named)
    is_repository = any(any(map(identity, one.objects)) or one.has_any(DEPLOYERS) for one in found)
    if not (is_repository or first_clash(manifests, identity)):
        return [manifests]
    return [[one for one in manifests if one.path in dumped], written]


def group(
    manifests: Sequence[Manifest], identity: ObjectKeyFunction, workspace: Workspace
) -> Iterator[FileGroup]:
    """Yield the files as one group, unless two of them define the same object.

    In that case, split the group by folder, and then by file if necessary.
    """
    if len(manifests) <= 1:
        yield from (FileGroup(manifest.path, [manifest]) for manifest in manifests)
        return
    folders = {os.path.dirname(manifest.path) for manifest in manifests}
    absolute = {folder: workspace.absolute(folder) for folder in folders}
    top = os.path.commonpath(list(absolute.values()))
    if not first_clash(manifests, identity):
        yield FileGroup(workspace.relative(top), manifests)
        return
    parts: dict[str, list[Manifest]] = {}
    for manifest in manifests:
        below = absolute[os.path.dirname(manifest.path)][len(top) :].lstrip(os.sep)
        parts.setdefault(below.partition(os.sep)[0], []).append(manifest)
    if len(folders) == 1 or len(parts) == 1:  # Several paths may be spellings of one folder.
        yield from _split_folder(workspace.relative(top), manifests, identity)
        return
    for members in parts.values():
        yield from group(members, identity, workspace)


def _split_folder(
    folder: str, manifests: Sequence[Manifest], identity: ObjectKeyFunction
) -> Iterator[FileGroup]:
    """Yield each file of a folder as its own group, unless only unknown names are repeated.

    Two objects that are both named `${NAME}` do not show that a folder has several environments,
    so then the other files stay together.
    """
    clashes = list(_clashes(manifests, identity))
    apart = {manifest.path for manifest in manifests}
    if all(is_placeholder(obj.name) for _, obj in clashes):
        apart = {path for first, obj in clashes for path in (first, obj.document.file.path)}
    yield from (
        FileGroup(manifest.path, [manifest]) for manifest in manifests if manifest.path in apart
    )
    if rest := [manifest for manifest in manifests if manifest.path not in apart]:
        yield FileGroup(folder if rest[1:] else rest[0].path, rest)


def without_stray_patches(
    manifest: Manifest, is_named: bool, kustomizations: set[str], workspace: Workspace
) -> Manifest:
    """Return the manifest without the Kustomize patches that no kustomization uses.

    If such a patch were checked, it would be reported as an invalid object.
    """
    path = manifest.path
    if manifest.objects and "patch" in path and not is_named:
        folders = kustomizations.intersection(paths_above(workspace.absolute(path)))
        if any(_PATCH.search(workspace.relative(path, folder)) for folder in folders):
            reason = "it looks like a patch, but no kustomization uses it"
            return Manifest(path, gap=Gap(path, reason, "unused-patch"))
    if not (patches := [obj for obj in manifest.objects if obj.group == "apps" and _is_patch(obj)]):
        return manifest
    objects = tuple(obj for obj in manifest.objects if obj not in patches)
    reason = f"{patches[0]} has no selector and looks like a patch"
    return manifest._replace(objects=objects, gap=Gap(path, reason, "unused-patch"))


def _is_patch(obj: Object) -> bool:
    if "selector" in obj.spec or not obj.spec:
        return False
    containers = entries(obj.get("spec", "template", "spec", "containers"))
    is_complete = containers and all("image" in container for _, container in containers)
    return not is_complete or bool(_PATCH.search(os.path.basename(obj.document.file.path)))
