"""From the paths of a run to its targets."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from k8slint.core.objects import STANDARD_INPUT, File
from k8slint.core.results import Gap, InputError, Problem
from k8slint.core.targets import Target
from k8slint.core.wording import plural
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.registry import DEPLOYERS
from k8slint.inputs.sources.renderers import Output
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import (
    MANIFEST_ENDINGS,
    NO_MANIFEST,
    Manifest,
    gaps_in,
    read_file,
    read_text,
)
from k8slint.inputs.system.workspace import read_stream
from k8slint.inputs.targets import loose
from k8slint.inputs.targets.discovery import Found, discover
from k8slint.inputs.targets.explorer import Explorer, claims_of
from k8slint.inputs.targets.scope import Changes, Scope, changes_of, scope_of


@dataclass(slots=True)
class Inventory:
    run: Run
    targets: list[Target] = field(default_factory=list)
    # No changed file belongs to these. They were read only to see which autoscaler runs.
    unchanged: list[Target] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    other_files: int = 0
    # The deployments and loose files that have a gap, as a baseline names them.
    incomplete: set[str] = field(default_factory=set)


def take_inventory(run: Run, identity: loose.Identity, evidence_pattern: str) -> Inventory:
    inventory, settings, scope = Inventory(run), run.settings, scope_of(run)
    found = discover(scope.paths, run)
    if not settings.changed:
        inventory.errors += found.errors
    inventory.gaps += [gap for gap in found.gaps if scope.counts([gap.path])]
    manifests = _add_deployments(inventory, found, Explorer(run, scope, evidence_pattern))
    _add_loose(inventory, manifests, found, scope, identity)
    if "-" in settings.paths:
        _add_standard_input(inventory)
    if settings.cluster:
        from k8slint.inputs.sources.live import read_cluster

        manifest = read_cluster(settings.context, run.wanted)
        inventory.errors += manifest.errors
        inventory.targets.append(_target_of(manifest.path, [manifest], None))
    has_values = settings.helm.values or settings.helm.set_values
    if has_values and not (inventory.errors or any(each.charts for each in inventory.targets)):
        inventory.notices.append("--values and --set had no effect: there is no chart here.")
    has_objects = settings.cluster or any(t.objects or t.unread for t in inventory.targets)
    if not (has_objects or inventory.errors or settings.changed):
        where = ", ".join(settings.paths or scope.paths) or "the configured targets"
        inventory.errors.append(Problem(None, None, f"no Kubernetes object found in {where}"))
    inventory.targets.sort(key=lambda target: target.name)
    inventory.errors = list(dict.fromkeys(inventory.errors))
    inventory.gaps = sorted(set(inventory.gaps), key=lambda gap: (gap.path, gap.reason))
    return inventory


def _target_of(name: str, manifests: Sequence[Manifest], namespace: str | None) -> Target:
    return Target(
        name=name,
        objects=[obj for manifest in manifests for obj in manifest.objects],
        unread=[item for manifest in manifests for item in manifest.unread],
        files=frozenset(manifest.path for manifest in manifests),
        namespace=namespace,
        # What a deployer brings runs beside these objects, unseen.
        partial=any(manifest.errors or manifest.has_any(DEPLOYERS) for manifest in manifests),
        written_files=lambda: filter(None, (manifest.file for manifest in manifests)),
    )


def _add_deployments(inventory: Inventory, found: Found, explorer: Explorer) -> list[Manifest]:
    """Adds a target for each deployment, and returns the files that belong to none."""
    run, workspace = inventory.run, inventory.run.workspace
    configured, bare = _configured(run, explorer.scope), found.top_deployments()
    owned = {path for deployment in (*configured, *bare) for path in deployment.files}
    manifests = [
        read_file(workspace, path, run.wanted, named=path in found.named)
        for path in found.files
        if not (owned and workspace.real(path) in owned)
    ]
    deployments = explorer.explore(configured, bare, manifests)
    run.cache.trim()
    names = Counter(deployment.name for deployment in deployments)
    for deployment in deployments:
        output, is_changed = explorer.outputs[deployment], deployment not in explorer.unchanged
        if is_changed:
            inventory.errors += output.errors
            inventory.gaps += output.gaps
        if output.gaps:
            inventory.incomplete.add(deployment.identity)
        if output.manifests:
            target = _rendered_target(_unique_name(deployment, names), deployment, output)
            (inventory.targets if is_changed else inventory.unchanged).append(target)
    taken = claims_of(deployments)
    return [each for each in manifests if not (taken and workspace.real(each.path) in taken)]


def _configured(run: Run, scope: Scope) -> list[Deployment]:
    if not (settings := run.settings).targets:
        return []
    from k8slint.inputs.targets.configured import configured_deployment

    deployments = [configured_deployment(target, run) for target in settings.targets]
    if scope.changes or settings.changed or not (settings.paths or settings.cluster):
        return deployments
    named = changes_of(run.workspace, scope.paths)
    return [each for each in deployments if named.reach(each.files, each.watched)]


def _rendered_target(name: str, deployment: Deployment, output: Output) -> Target:
    target = _target_of(name, output.manifests, deployment.namespace)
    return replace(
        target,
        files=frozenset(deployment.files),
        partial=target.partial or bool(output.gaps or output.errors),
        made_of=" and ".join(dict.fromkeys(each.made_of for each in deployment.renderers)),
        charts=frozenset(chart for each in deployment.renderers for chart in each.charts),
        is_layered=deployment.is_layered,
        identity=deployment.identity,
        deployer=deployment.deployer,
        autoscaler=deployment.autoscaler,
        written_files=partial(_commented_files, deployment),
    )


def _unique_name(deployment: Deployment, names: Counter[str]) -> str:
    """Two clusters often deploy a release of the same name."""
    if names[deployment.name] > 1 and deployment.parent:
        return f"{deployment.name} of {_unique_name(deployment.parent, names)}"
    return deployment.name


def _commented_files(deployment: Deployment) -> Iterator[File]:
    for renderer in deployment.renderers:
        for path, content in renderer.contents():
            if path and "k8slint" in (text := decode(content)):
                yield File(path, text)


def _add_standard_input(inventory: Inventory) -> None:
    try:
        content = read_stream(sys.stdin.buffer, STANDARD_INPUT) if sys.stdin else b""
    except InputError as error:
        inventory.errors.append(error.problem)
        return
    manifest = read_text(File(STANDARD_INPUT, decode(content)), inventory.run.wanted, named=True)
    inventory.errors += manifest.errors
    if manifest.is_manifest:
        namespace = inventory.run.settings.default_namespace
        inventory.targets.append(_target_of(manifest.path, [manifest], namespace))
    else:
        inventory.errors.append(Problem(manifest.path, None, "holds no Kubernetes object"))


def _add_loose(
    inventory: Inventory,
    manifests: Sequence[Manifest],
    found: Found,
    scope: Scope,
    identity: loose.Identity,
) -> None:
    workspace, namespace = inventory.run.workspace, inventory.run.settings.default_namespace
    if (paths := scope.loose_paths) is not None:
        manifests = [m for m in manifests if any(workspace.is_within(m.path, p) for p in paths)]
    manifests = [loose.without_stray_patches(manifest, found, workspace) for manifest in manifests]
    counted = [manifest for manifest in manifests if scope.counts([manifest.path])]
    inventory.gaps += gaps_in(counted)
    inventory.other_files += sum(not (each.is_manifest or each.gap_reason) for each in counted)
    holding = [manifest for manifest in manifests if manifest.is_manifest]
    unread = [gap.path for gap in found.gaps]
    unread += [each.path for each in manifests if each.gap_reason not in ("", NO_MANIFEST)]
    inventory.incomplete.update(map(inventory.run.stored_path, unread))
    gone = _gone(inventory, manifests, found, scope.changes) if scope.changes else []
    groups, is_any_checked = list(loose.group(holding, identity, workspace)), False
    for group in groups:
        target = replace(_target_of(group.name, group.manifests, namespace), loose=True)
        if any(len(groups) == 1 or group.is_near(path, workspace) for path in unread):
            target = replace(target, partial=True)
        if scope.counts(target.files) or any(group.is_near(path, workspace) for path in gone):
            is_any_checked = True
            inventory.targets.append(target)
            inventory.errors += [error for manifest in group.manifests for error in manifest.errors]
        else:
            inventory.unchanged.append(target)
    if len(groups) > 1 and is_any_checked and (clash := loose.first_clash(holding, identity)):
        inventory.notices.append(
            f"Loose files were split into {plural(len(groups), 'target')}, since {clash.object} is "
            f"in both {clash.other_path} and {clash.object.document.file.path}. "
            "`targets` in the configuration can say what belongs together."
        )


def _gone(
    inventory: Inventory, manifests: Sequence[Manifest], found: Found, changes: Changes
) -> list[str]:
    """Loose files that were deleted or emptied. What they held is gone from the targets around."""
    workspace = inventory.run.workspace
    owned = {path for target in inventory.targets for path in target.files}
    watched = {folder for each in found.deployments for folder in each.watched} - {"."}
    blank = {manifest.path for manifest in manifests if manifest.blank}
    return [
        path
        for path in changes.paths - owned
        if (path in blank or not workspace.exists(path))
        and path.lower().endswith(MANIFEST_ENDINGS)
        and not any(workspace.is_within(path, folder) for folder in watched)
    ]
