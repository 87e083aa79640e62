"""From the paths of a run to its targets."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from k8slint.core.objects import STANDARD_INPUT, File, GroupKind, Object
from k8slint.core.results import Gap, Problem
from k8slint.core.settings import Settings
from k8slint.core.targets import Target
from k8slint.core.values import entries
from k8slint.core.wording import plural
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import Manifest, read_file, read_text, target_of
from k8slint.inputs.system.limits import Unreadable, read_stream
from k8slint.inputs.system.paths import is_within, real
from k8slint.inputs.targets import loose
from k8slint.inputs.targets.discovery import MANIFEST_ENDINGS, Found, discover
from k8slint.inputs.targets.scope import Changes, Scope, scope_of

_PATCH = re.compile(r"(?<![a-z])patch")


@dataclass(slots=True)
class Inventory:
    targets: list[Target] = field(default_factory=list)
    # Read only to see which autoscaler runs, since no changed file belongs to them.
    bystanders: list[Target] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    skipped: list[Gap] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    other_files: int = 0


def take_inventory(
    settings: Settings, wanted: Collection[GroupKind], identity: loose.Identity
) -> Inventory:
    inventory = Inventory()
    scope = scope_of(settings, wanted)
    found = discover(scope.paths, settings)
    if not settings.changed:
        inventory.errors += found.errors
    inventory.skipped += [
        s for s in found.skipped if not scope.changes or scope.changes.reach([s.path])
    ]

    manifests = _add_rendered(inventory, found, scope, settings, wanted)
    if scope.loose_paths is not None:
        manifests = [m for m in manifests if any(is_within(m.path, p) for p in scope.loose_paths)]
    _add_loose(inventory, manifests, found, scope.changes, settings, identity)
    if "-" in settings.paths:
        _add_standard_input(inventory, wanted, settings.default_namespace)
    if settings.cluster:
        from k8slint.inputs.sources.live import read_cluster

        manifest = read_cluster(settings.context, wanted)
        inventory.errors += manifest.errors
        inventory.targets.append(target_of(manifest.path, [manifest], None))
    is_all_plain = all(target.made_of == "files" for target in inventory.targets)
    if (settings.values or settings.set_values) and is_all_plain and not inventory.errors:
        inventory.notices.append("--values and --set had no effect: there is no chart here.")
    has_objects = settings.cluster or any(t.objects or t.unread for t in inventory.targets)
    if not (has_objects or inventory.errors or settings.changed):
        where = ", ".join(settings.paths or scope.paths) or "the configured targets"
        inventory.errors.append(Problem(None, None, f"no Kubernetes object found in {where}"))
    inventory.targets.sort(key=lambda target: target.name)
    inventory.errors = list(dict.fromkeys(inventory.errors))
    inventory.skipped = sorted(set(inventory.skipped), key=lambda item: (item.path, item.reason))
    return inventory


def _add_rendered(
    inventory: Inventory,
    found: Found,
    scope: Scope,
    settings: Settings,
    wanted: Collection[GroupKind],
) -> list[Manifest]:
    """Adds the targets that are not loose files, and returns the files that are."""

    def read(paths: Sequence[str]) -> list[Manifest]:
        return [read_file(path, wanted, path in found.named) for path in paths]

    is_plain = not (found.charts or found.kustomizations or settings.targets)
    manifests = read(found.files) if is_plain else []
    if is_plain and not any(manifest.deploys for manifest in manifests):
        return manifests
    # Plain manifests never pay for importing all this.
    from k8slint.inputs.targets.rendered_targets import render_all

    rendered = render_all(found, scope, settings, wanted, lambda paths: manifests or read(paths))
    inventory.targets += rendered.targets
    inventory.bystanders += rendered.bystanders
    inventory.errors += rendered.errors
    inventory.skipped += rendered.skipped
    return [manifest for manifest in rendered.loose if real(manifest.path) not in rendered.taken]


def _add_standard_input(
    inventory: Inventory, wanted: Collection[GroupKind], namespace: str | None
) -> None:
    try:
        file = File(STANDARD_INPUT, decode(read_stream(sys.stdin.buffer)) if sys.stdin else "")
    except Unreadable as error:
        inventory.errors.append(Problem(STANDARD_INPUT, None, error.message))
        return
    manifest = read_text(file, wanted, named=True)
    inventory.errors += manifest.errors
    if manifest.is_manifest:
        inventory.targets.append(target_of(manifest.path, [manifest], namespace))
    else:
        inventory.errors.append(Problem(manifest.path, None, "holds no Kubernetes object"))


def _add_loose(
    inventory: Inventory,
    manifests: Sequence[Manifest],
    found: Found,
    changes: Changes | None,
    settings: Settings,
    identity: loose.Identity,
) -> None:
    holding, blank = [], set()
    for manifest in manifests:
        manifest, reason = _without_stray_patches(manifest, found)
        counts = not changes or changes.reach([manifest.path])
        if counts and (reason := reason or manifest.skipped):
            inventory.skipped.append(Gap(manifest.path, reason))
        if manifest.is_manifest:
            holding.append(manifest)
        elif counts and not reason:
            inventory.other_files += 1
            blank |= {manifest.path} if manifest.blank else set()

    gone = _gone(changes, blank, inventory.targets, found) if changes else []
    groups, is_any_touched = list(loose.group(holding, identity)), False
    for group in groups:
        target = replace(
            target_of(group.name, group.manifests, settings.default_namespace), loose=True
        )
        if not changes or changes.reach(target.files) or _has_lost(group, gone):
            is_any_touched = True
            inventory.targets.append(target)
            inventory.errors += [error for manifest in group.manifests for error in manifest.errors]
        else:
            inventory.bystanders.append(target)
    if len(groups) > 1 and is_any_touched and (clash := loose.first_clash(holding, identity)):
        inventory.notices.append(
            f"Loose files were split into {plural(len(groups), 'target')}, since {clash.object} is "
            f"in both {clash.other_path} and {clash.object.document.file.path}. "
            "`targets` in the configuration can say what belongs together."
        )


def _gone(changes: Changes, blank: set[str], rendered: Sequence[Target], found: Found) -> list[str]:
    """Loose files that were deleted or emptied. What they held is gone from the targets around."""
    owned = {path for target in rendered for path in target.files}
    return [
        path
        for path in changes.paths - owned
        if (path in blank or not os.path.exists(path))
        and path.lower().endswith(MANIFEST_ENDINGS)
        and not any(is_within(path, chart) for chart in found.charts if chart != ".")
    ]


def _has_lost(group: loose.Group, gone: Sequence[str]) -> bool:
    return any(
        is_within(group.name, os.path.dirname(path) or ".") or is_within(path, group.name)
        for path in gone
    )


def _without_stray_patches(manifest: Manifest, found: Found) -> tuple[Manifest, str]:
    """A patch that no kustomization names any more would pass for a broken object."""
    path = manifest.path
    if manifest.objects and "patch" in path and path not in found.named:
        holders = [folder for folder in found.kustomizations if is_within(path, folder)]
        if any(_PATCH.search(os.path.relpath(path, folder)) for folder in holders):
            return Manifest(path), "looks like a patch, and no kustomization names it"
    patches = [obj for obj in manifest.objects if obj.group == "apps" and _is_patch(obj)]
    if not patches:
        return manifest, ""
    objects = tuple(obj for obj in manifest.objects if obj not in patches)
    return replace(
        manifest, objects=objects
    ), f"{patches[0]} has no selector and looks like a patch"


def _is_patch(obj: Object) -> bool:
    if "selector" in obj.spec or not obj.spec:
        return False
    containers = entries(obj.get("spec", "template", "spec", "containers"))
    is_whole = containers and all("image" in container for _, container in containers)
    return not is_whole or bool(_PATCH.search(os.path.basename(obj.document.file.path)))
