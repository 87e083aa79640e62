"""Groups loose files into targets. A repository is not one cluster, and nor is every folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from k8slint.core.objects import Object
from k8slint.inputs.syntax.manifests import Manifest
from k8slint.inputs.system.paths import relative

# The same for two definitions of one workload, budget or scaler. None for any other object.
Identity = Callable[[Object], object]


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    manifests: Sequence[Manifest]


@dataclass(frozen=True, slots=True)
class Clash:
    object: Object
    other_path: str


def first_clash(manifests: Sequence[Manifest], identity: Identity) -> Clash | None:
    defined_in: dict[object, str] = {}
    for manifest in manifests:
        for obj in manifest.objects:
            if (key := identity(obj)) and defined_in.setdefault(
                key, manifest.path
            ) != manifest.path:
                return Clash(obj, defined_in[key])
    return None


def group(manifests: Sequence[Manifest], identity: Identity) -> Iterator[Group]:
    """One group, unless two files define the same thing: then one a folder, or one a file."""
    if len(manifests) <= 1:
        yield from (Group(manifest.path, [manifest]) for manifest in manifests)
        return
    folders = {os.path.dirname(manifest.path) for manifest in manifests}
    absolute = {folder: os.path.abspath(folder) for folder in folders}
    top = os.path.commonpath(list(absolute.values()))
    if not first_clash(manifests, identity):
        yield Group(relative(top), manifests)
        return
    parts: dict[str, list[Manifest]] = {}
    for manifest in manifests:
        below = absolute[os.path.dirname(manifest.path)][len(top) :].lstrip(os.sep)
        part = manifest.path if len(folders) == 1 else below.partition(os.sep)[0]
        parts.setdefault(part, []).append(manifest)
    if len(parts) == 1:  # Two spellings of one folder.
        parts = {manifest.path: [manifest] for manifest in manifests}
    for members in parts.values():
        yield from group(members, identity)
