"""From the paths of a run to its targets."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from k8slint.core.ledger import Entry, Ledger
from k8slint.core.objects import STANDARD_INPUT, File
from k8slint.core.results import Gap, InputError, Problem, State
from k8slint.core.targets import Target
from k8slint.core.wording import plural
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.registry import DEPLOYERS
from k8slint.inputs.sources.renderers import Output
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import (
    Manifest,
    read_text,
)
from k8slint.inputs.system.workspace import read_stream
from k8slint.inputs.targets import loose
from k8slint.inputs.targets.accounting import (
    Acceptances,
    entry_for_file,
    entry_of,
    parts_of_unchecked,
    unused_manifests,
    unused_values,
)
from k8slint.inputs.targets.discovery import Found, discover
from k8slint.inputs.targets.scope import scope_of
from k8slint.inputs.targets.survey import Survey, take_survey
from k8slint.inputs.targets.touched import touched_groups


@dataclass
class Inventory:
    run: Run
    targets: list[Target] = field(default_factory=list)
    # No changed file belongs to these. They were read only to see which autoscaler runs.
    unchanged: list[Target] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)
    # Errors that are about no one deployment or file.
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    other_files: int = 0

    @cached_property
    def acceptances(self) -> Acceptances:
        return Acceptances(self.run)

    @property
    def errors(self) -> list[Problem]:
        return list(dict.fromkeys([*self.problems, *self.ledger.errors]))

    def record(self, entry: Entry) -> None:
        self.ledger.record(self.acceptances.applied(entry))

    def record_files(self, gaps: Iterable[Gap]) -> None:
        for gap in gaps:
            self.record(entry_for_file(gap, self.run))


def take_inventory(run: Run, identity: loose.Identity, evidence_pattern: str) -> Inventory:
    inventory, settings, scope = Inventory(run), run.settings, scope_of(run, evidence_pattern)
    found = discover(scope.paths, run)
    inventory.problems += [each for each in found.errors if scope.counts([each.path or "."])]
    inventory.record_files(gap for gap in found.gaps if scope.counts([gap.path]))
    survey = take_survey(found, run, scope, evidence_pattern)
    _add_deployments(inventory, found, survey)
    _add_loose(inventory, found, survey, identity)
    if "-" in settings.paths:
        _add_standard_input(inventory)
    if settings.cluster:
        from k8slint.inputs.sources.live import read_cluster

        manifest = read_cluster(settings.context, run.wanted)
        inventory.problems += manifest.errors
        inventory.targets.append(_target_of(manifest.path, [manifest], None))
    errors, coverage = inventory.errors, inventory.ledger.coverage()
    has_values = settings.helm.values or settings.helm.set_values
    if has_values and not (errors or any(each.charts for each in inventory.targets)):
        inventory.notices.append("--values and --set had no effect: no chart was rendered.")
    if run.workspace.hides and (errors or "missing-source" in coverage.unchecked_causes):
        inventory.notices.append(
            "Under pre-commit, a file counts only once `git add` has added it."
        )
    has_objects = settings.cluster or any(t.objects or t.unread for t in inventory.targets)
    if not (has_objects or errors or settings.changed or coverage.unchecked or coverage.accepted):
        where = ", ".join(settings.paths or scope.paths) or "the configured targets"
        inventory.problems.append(Problem(None, None, f"no Kubernetes object found in {where}"))
    inventory.targets.sort(key=lambda target: target.name)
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


def _add_deployments(inventory: Inventory, found: Found, survey: Survey) -> None:
    run, workspace = inventory.run, inventory.run.workspace
    explorer, deployments = survey.explorer, survey.deployments
    run.cache.trim()
    names = Counter(deployment.name for deployment in deployments)
    unchecked = {}
    for deployment in deployments:
        output, is_changed = explorer.outputs[deployment], deployment not in explorer.unchanged
        if is_changed:
            inventory.record(entry := entry_of(deployment, output))
            if entry.state in ("unchecked", "left-out"):
                unchecked[deployment] = entry
        if output.manifests:
            target = _rendered_target(_unique_name(deployment, names), deployment, output)
            (inventory.targets if is_changed else inventory.unchanged).append(target)
    taken, scope = survey.taken, explorer.scope
    inventory.record_files(parts_of_unchecked(deployments, unchecked, run))
    reserved = [path for path in found.reserved if scope.counts([path])]
    inventory.record_files(unused_manifests(reserved, taken, run))
    inventory.record_files(
        unused_values(map(workspace.relative, run.settings.paths), deployments, run)
    )


def _rendered_target(name: str, deployment: Deployment, output: Output) -> Target:
    target = _target_of(name, output.manifests, deployment.namespace)
    return replace(
        target,
        files=frozenset(deployment.files),
        partial=target.partial or bool(output.gaps or output.errors),
        made_of=" and ".join(dict.fromkeys(each.made_of for each in deployment.renderers)),
        charts=frozenset(chart for each in deployment.renderers for chart in each.charts),
        has_unseen_values=deployment.has_unseen_values,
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
        inventory.problems.append(error.problem)
        return
    manifest = read_text(File(STANDARD_INPUT, decode(content)), inventory.run.wanted, named=True)
    inventory.problems += manifest.errors
    if manifest.is_manifest:
        namespace = inventory.run.settings.default_namespace
        inventory.targets.append(_target_of(manifest.path, [manifest], namespace))
    else:
        inventory.problems.append(Problem(manifest.path, None, "holds no Kubernetes object"))


def _add_loose(
    inventory: Inventory, found: Found, survey: Survey, identity: loose.Identity
) -> None:
    scope, manifests = survey.explorer.scope, survey.loose
    workspace, namespace = inventory.run.workspace, inventory.run.settings.default_namespace
    if (paths := scope.loose_paths) is not None:
        manifests = [m for m in manifests if any(workspace.is_within(m.path, p) for p in paths)]
    layered = {workspace.absolute(each.name) for each in found.deployments if each.is_layered}
    manifests = [
        loose.without_stray_patches(each, each.path in found.named, layered, workspace)
        for each in manifests
    ]
    for manifest in (each for each in manifests if scope.counts([each.path])):
        inventory.other_files += not (manifest.is_manifest or manifest.gap)
        if manifest.gap:
            state: State = "partial" if manifest.objects else "unchecked"
            inventory.record(entry_for_file(manifest.gap, inventory.run, state))
    holding = [manifest for manifest in manifests if manifest.is_manifest]
    unread = [gap.path for gap in found.gaps if gap.cause == "broken-link"]
    unread += [each.path for each in manifests if each.gap and not each.is_foreign]
    groups = list(loose.group(holding, identity, workspace))
    beside_unread = loose.groups_near(unread, groups, workspace)
    touched = touched_groups(groups, manifests, survey, identity)
    for group in groups:
        target = replace(_target_of(group.name, group.manifests, namespace), loose=True)
        target = replace(target, partial=target.partial or group in beside_unread)
        (inventory.targets if group in touched else inventory.unchanged).append(target)
        for manifest in (each for each in group.manifests if each.errors and group in touched):
            subject = inventory.run.stored_path(manifest.path)
            inventory.record(Entry(subject, "partial", errors=manifest.errors))
    if len(groups) > 1 and touched and (clash := loose.first_clash(holding, identity)):
        inventory.notices.append(
            f"Loose files were split into {plural(len(groups), 'target')}, since {clash.object} is "
            f"in both {clash.other_path} and {clash.object.document.file.path}. "
            "`targets` in the configuration can say what belongs together."
        )
