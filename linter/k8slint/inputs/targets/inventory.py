"""From the paths of a run to its targets."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from k8slint.core.ledger import Entry, Ledger
from k8slint.core.objects import STANDARD_INPUT, File
from k8slint.core.results import Gap, InputError, Problem, State
from k8slint.core.targets import Target, Unseen
from k8slint.core.wording import listed, plural
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import (
    read_text,
)
from k8slint.inputs.system.workspace import read_stream
from k8slint.inputs.targets import loose
from k8slint.inputs.targets.accounting import (
    Acceptances,
    entries_of_walk,
    entry_for_file,
    entry_of,
    parts_of_unchecked,
    unused_manifests,
    unused_values,
)
from k8slint.inputs.targets.discovery import Found, discover
from k8slint.inputs.targets.rendered import (
    rendered_targets,
    target_of,
    unseen_in,
    with_unfollowed_deployers,
)
from k8slint.inputs.targets.scope import scope_of
from k8slint.inputs.targets.survey import Survey, take_survey
from k8slint.inputs.targets.touched import touched_groups


@dataclass
class Inventory:
    run: Run
    targets: list[Target] = field(default_factory=list)
    # These are out of the run's scope. They were read for what they show of their clusters.
    unchanged: list[Target] = field(default_factory=list)
    # The identities of all deployments that are out of scope.
    passed_over: set[str] = field(default_factory=set)
    # By cluster. None holds what is in no known cluster.
    unseen: Mapping[str | None, Sequence[Unseen]] = field(default_factory=dict)
    ledger: Ledger = field(default_factory=Ledger)
    # Errors that are about no one deployment or file.
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # YAML and JSON files that hold no Kubernetes object, and that nothing reads.
    other_files: list[str] = field(default_factory=list)
    deployments: Sequence[Deployment] = ()
    # Their keys, by whether anything has needed them.
    rendered: set[object] = field(default_factory=set)
    not_rendered: set[object] = field(default_factory=set)
    # The paths of all the loose manifests, in scope or not.
    loose_paths: set[str] = field(default_factory=set)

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
    survey = take_survey(found, run, scope, evidence_pattern)
    for entry in entries_of_walk(found.gaps, survey.taken, scope, run):
        inventory.record(entry)
    _add_deployments(inventory, found, survey)
    _add_loose(inventory, found, survey, identity)
    if "-" in settings.paths:
        _add_standard_input(inventory)
    if settings.cluster:
        from k8slint.inputs.sources.live import CLUSTER, read_cluster

        manifests, kinds = read_cluster(run)
        inventory.problems += [error for each in manifests for error in each.errors]
        inventory.targets.append(replace(target_of(CLUSTER, manifests, None), listed=kinds))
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
        message = f"no Kubernetes object found in {where}"
        if settings.picked:
            message = f"no target matches {listed(settings.picked, 'or')}; see --list-targets"
        inventory.problems.append(Problem(None, None, message))
    inventory.notices += sorted(run.notices)
    inventory.targets.sort(key=lambda target: target.name)
    return inventory


def _add_deployments(inventory: Inventory, found: Found, survey: Survey) -> None:
    run, workspace = inventory.run, inventory.run.workspace
    follower, deployments = survey.follower, survey.deployments
    run.cache.trim()
    unchecked = {}
    for deployment in (each for each in deployments if each not in follower.unchanged):
        inventory.record(entry := entry_of(deployment, follower.outputs[deployment]))
        if entry.state in ("unchecked", "left-out"):
            unchecked[deployment] = entry
    for deployment, target in rendered_targets(survey):
        (inventory.unchanged if deployment in follower.unchanged else inventory.targets).append(
            target
        )
    inventory.passed_over = {each.identity for each in deployments if each in follower.unchanged}
    inventory.not_rendered = {each.key for each in deployments if each in follower.passed_over}
    inventory.rendered = {each.key for each in deployments if each not in follower.passed_over}
    inventory.unseen, inventory.deployments = unseen_in(survey), deployments
    inventory.record_files(parts_of_unchecked(deployments, unchecked, run))
    reserved = [path for path in found.reserved if follower.scope.counts([path])]
    inventory.record_files(
        unused_manifests(() if run.settings.picked else reserved, survey.taken, run)
    )
    named = list(map(workspace.relative, run.settings.paths))
    if run.settings.other_version:  # The change may include files outside the run's paths.
        tops = follower.scope.paths
        named = [path for path in named if any(workspace.is_within(path, top) for top in tops)]
    inventory.record_files(unused_values(named, deployments, run))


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
        target = target_of(manifest.path, [manifest], namespace)
        inventory.targets.append(with_unfollowed_deployers(target, [manifest]))
    else:
        inventory.problems.append(Problem(manifest.path, None, "holds no Kubernetes object"))


def _add_loose(
    inventory: Inventory, found: Found, survey: Survey, identity: loose.Identity
) -> None:
    scope, manifests = survey.follower.scope, survey.loose
    workspace, namespace = inventory.run.workspace, inventory.run.settings.default_namespace
    if (paths := scope.loose_paths) is not None:
        manifests = [m for m in manifests if any(workspace.is_within(m.path, p) for p in paths)]
    layered = {workspace.absolute(each.name) for each in found.deployments if each.is_layered}
    manifests = [
        loose.without_stray_patches(each, each.path in found.named, layered, workspace)
        for each in manifests
    ]
    globs = inventory.run.settings.picked
    for manifest in (each for each in manifests if scope.counts([each.path]) and not globs):
        if not (manifest.is_manifest or manifest.gap):
            inventory.other_files.append(manifest.path)
        if manifest.gap:
            state: State = "partial" if manifest.objects else "unchecked"
            inventory.record(entry_for_file(manifest.gap, inventory.run, state))
    holding = [manifest for manifest in manifests if manifest.is_manifest]
    inventory.loose_paths = {workspace.real(each.path) for each in holding}
    unread = [gap.path for gap in found.gaps if gap.cause == "broken-link"]
    unread += [each.path for each in manifests if each.gap and not each.is_foreign]
    groups = list(loose.group(holding, identity, workspace))
    beside_unread = loose.groups_near(unread, groups, workspace)
    touched = touched_groups(groups, manifests, survey, identity)
    homes = {top.name: name for top, name in survey.clusters.items() if top.is_loose}
    for group in groups:
        target = replace(target_of(group.name, group.manifests, namespace), loose=True)
        target = replace(target, partial=target.partial or group in beside_unread)
        if cluster := loose.cluster_of(group, homes, identity):
            target = replace(target, cluster=cluster)
        else:
            target = with_unfollowed_deployers(target, group.manifests)
        if globs and not target.is_named_by(globs):
            touched.discard(group)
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
