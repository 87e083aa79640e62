"""From the paths of a run to its targets."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from k8slint.core.documents import STANDARD_INPUT, SourceFile
from k8slint.core.objects import GroupKind, Object
from k8slint.core.results import Problem, Skipped
from k8slint.core.settings import Settings
from k8slint.core.targets import Target
from k8slint.core.values import entries
from k8slint.core.wording import plural
from k8slint.inputs import loose
from k8slint.inputs.discovery import CHART_FILE, MANIFEST_ENDINGS, discover, is_within, relative
from k8slint.inputs.documents import decode
from k8slint.inputs.manifests import Manifest, read_file, read_text


@dataclass(slots=True)
class Inventory:
    targets: list[Target] = field(default_factory=list)
    # Read only to see which autoscaler runs, since no changed file belongs to them.
    bystanders: list[Target] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    other_files: int = 0


def take_inventory(
    settings: Settings, wanted: Collection[GroupKind], identity: loose.Identity
) -> Inventory:
    inventory = Inventory()
    paths = [path for path in settings.paths if path != "-"]
    found = discover(["."] if settings.changed else paths)
    changed = {relative(path) for path in paths}

    files = []
    for path in found.files:
        if chart := _chart_of(path) if path in found.named else None:
            found.charts.append(chart)
        elif path in found.named or not any(is_within(path, k) for k in found.kustomizations):
            files.append(path)
    unrendered = [Skipped(path, "a Helm chart; pipe `helm template` in") for path in found.charts]
    unrendered += [
        Skipped(p, "a kustomization; pipe `kustomize build` in") for p in found.kustomizations
    ]
    manifests = [read_file(path, wanted, path in found.named) for path in files]
    manifests = [_without_patches(manifest, inventory) for manifest in manifests]
    holding = [manifest for manifest in manifests if manifest.is_manifest]
    others = [manifest for manifest in manifests if not manifest.is_manifest]
    if settings.changed:
        unrendered = [item for item in unrendered if any(is_within(p, item.path) for p in changed)]
        others = [manifest for manifest in others if manifest.path in changed]
        inventory.skipped = [item for item in inventory.skipped if item.path in changed]
    else:
        inventory.errors += found.errors
        inventory.skipped += found.skipped
    inventory.skipped += [*unrendered, *(Skipped(m.path, m.skipped) for m in others if m.skipped)]
    inventory.other_files = sum(not manifest.skipped for manifest in others)

    # What a deleted or emptied file held is gone from the targets around it.
    blank = {manifest.path for manifest in others if manifest.blank}
    gone = [path for path in changed if path in blank or not os.path.exists(path)]
    gone = [path for path in gone if path.lower().endswith(MANIFEST_ENDINGS)]
    groups = list(loose.group(holding, identity))
    touched = _touched(groups, changed, gone) if settings.changed else groups
    for group in groups:
        target = _target(group.name, group.manifests, settings.namespace, is_loose=True)
        if group in touched:
            inventory.targets.append(target)
            inventory.errors += [error for manifest in group.manifests for error in manifest.errors]
        else:
            inventory.bystanders.append(target)
    if len(groups) > 1 and touched and (clash := loose.first_clash(holding, identity)):
        inventory.notices.append(
            f"Files were split into {plural(len(groups), 'target')}, since {clash.object} is in "
            f"both {clash.other_path} and {clash.object.document.file.path}."
        )
    if "-" in settings.paths:
        manifest = read_text(
            SourceFile(STANDARD_INPUT, decode(sys.stdin.buffer.read())), wanted, True
        )
        inventory.errors += manifest.errors
        if manifest.is_manifest:
            inventory.targets.append(_target(STANDARD_INPUT, [manifest], settings.namespace))
        else:
            inventory.errors.append(Problem(STANDARD_INPUT, None, "holds no Kubernetes object"))
    if settings.cluster:
        from k8slint.inputs.live import read_cluster

        manifest = read_cluster(settings.context, wanted)
        inventory.errors += manifest.errors
        inventory.targets.append(_target(manifest.path, [manifest], None))
    if not (inventory.targets or inventory.errors or settings.changed):
        inventory.errors.append(
            Problem(None, None, f"no Kubernetes object found in {', '.join(paths)}")
        )
    return inventory


def _target(
    name: str, manifests: Sequence[Manifest], namespace: str | None, is_loose: bool = False
) -> Target:
    return Target(
        name,
        [obj for manifest in manifests for obj in manifest.objects],
        [item for manifest in manifests for item in manifest.unread],
        frozenset(manifest.path for manifest in manifests),
        namespace,
        is_loose,
        partial=any(manifest.errors for manifest in manifests),
    )


def _touched(groups: list[loose.Group], changed: set[str], gone: list[str]) -> list[loose.Group]:
    return [
        group
        for group in groups
        if any(manifest.path in changed for manifest in group.manifests)
        or any(
            is_within(group.name, os.path.dirname(p) or ".") or is_within(p, group.name)
            for p in gone
        )
    ]


def _chart_of(path: str) -> str | None:
    folder = os.path.dirname(os.path.abspath(path))
    while not os.path.isfile(os.path.join(folder, CHART_FILE)):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return relative(folder)


def _without_patches(manifest: Manifest, inventory: Inventory) -> Manifest:
    patches = [obj for obj in manifest.objects if _is_patch(obj)]
    if not patches:
        return manifest
    reason = f"{patches[0]} has no selector and looks like a patch"
    inventory.skipped.append(Skipped(manifest.path, reason))
    return replace(manifest, objects=tuple(obj for obj in manifest.objects if obj not in patches))


def _is_patch(obj: Object) -> bool:
    if obj.group != "apps" or "selector" in obj.spec or not obj.spec:
        return False
    containers = entries(obj.get("spec", "template", "spec", "containers"))
    is_whole = containers and all("image" in container for _, container in containers)
    return not is_whole or bool(re.search("patch", os.path.basename(obj.document.file.path)))
