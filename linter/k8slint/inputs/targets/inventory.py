"""Collects all the targets of a run, and selects the ones to report on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from k8slint.core.ledger import Ledger, LedgerEntry
from k8slint.core.objects import Place
from k8slint.core.results import Gap, Problem
from k8slint.core.targets import Target, TargetKey, Unseen
from k8slint.core.values import UNKNOWN
from k8slint.core.wording import listed
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.paths import PathSet
from k8slint.inputs.targets import loose
from k8slint.inputs.targets.acceptances import Acceptances
from k8slint.inputs.targets.accounting import (
    parts_of_unchecked,
    skipped_unit,
    units_of_walk,
    unused_manifests,
    unused_values,
)
from k8slint.inputs.targets.discovery import discover
from k8slint.inputs.targets.graph import resolve_deployments
from k8slint.inputs.targets.loose_targets import loose_units
from k8slint.inputs.targets.rendered import deployment_units
from k8slint.inputs.targets.scan import Scan
from k8slint.inputs.targets.scope import scope_of
from k8slint.inputs.targets.selection import units_named, units_using
from k8slint.inputs.targets.streams import read_streams
from k8slint.inputs.targets.units import Unit


@dataclass(frozen=True, eq=False)
class Inventory:
    """Everything that was found and rendered, and the part of it that the run reports on."""

    run: Run
    units: Sequence[Unit]
    # The units to report on. The others are read only to complete their clusters.
    selected: frozenset[Unit]
    # The paths that were searched.
    paths: Sequence[str]
    # The files that were named or have changed. An unused values file among them is listed.
    named: Sequence[str]
    # Errors that do not belong to one deployment or file.
    problems: Sequence[Problem] = ()
    # Why the plain files were split into several targets, if they were.
    split_notice: str = ""
    # Gaps that were found after rendering.
    later_gaps: Mapping[TargetKey, Gap] = field(default_factory=dict)
    # The units in which a change affects a part that could not be rendered.
    unseen_changes: Mapping[Unit, Gap] = field(default_factory=dict)
    # Whether this is one of two versions being compared. If so, having no objects is not an error.
    is_compared: bool = False

    def selecting(self, units: Iterable[Unit]) -> "Inventory":
        return replace(self, selected=self.selected.intersection(units))

    @cached_property
    def all_targets(self) -> list[Target]:
        targets = (unit.target for unit in self.units if unit.target)
        return sorted(targets, key=lambda target: target.name)

    @cached_property
    def targets(self) -> list[Target]:
        selected = {unit.target for unit in self.selected}
        return [target for target in self.all_targets if target in selected]

    @property
    def checked_count(self) -> int:
        """Count the selected targets, except those whose main part could not be rendered."""
        unchecked = [unit for unit in self.units if unit.deployment and unit.entries[0].fails]
        return len(set(self.targets) - {unit.target for unit in (*unchecked, *self.unseen_changes)})

    @property
    def is_all_selected(self) -> bool:
        return len(self.selected) == len(self.units)

    @cached_property
    def deployments(self) -> list[Deployment]:
        return [unit.deployment for unit in self.units if unit.deployment]

    @cached_property
    def unseen(self) -> Mapping[str | None, Sequence[Unseen]]:
        """Map each cluster to what could not be rendered in it. None is the unknown cluster."""
        found: dict[str | None, list[Unseen]] = {}
        for unit in self.units:
            deployment = unit.deployment
            output = unit.output
            hides_objects = any(gap.cause != "generates-nothing" for gap in output.gaps)
            if deployment and (hides_objects or output.errors):
                releases = [
                    release
                    for renderer in deployment.renderers
                    for release in renderer.unseen_releases()
                ]
                namespaces = () if unit.target else [deployment.namespace]
                if UNKNOWN.search(deployment.namespace or ""):
                    namespaces = [None]
                unseen = Unseen(namespaces, releases, deployment.environment)
                found.setdefault(unit.cluster, []).append(unseen)
        return found

    @cached_property
    def other_files(self) -> list[str]:
        """Return the YAML and JSON files that have no Kubernetes object and that nothing reads."""
        others = (unit for unit in self.selected if not (unit.entries or unit.target))
        return sorted(path for unit in others for path in unit.paths)

    @cached_property
    def _entries(self) -> list[LedgerEntry]:
        entries = []
        unchecked = {}
        for unit in self.units:
            if unit not in self.selected:
                continue
            for entry in unit.entries:
                has_objects = unit.target and unit.target.has_objects
                if unit.deployment and entry.state in ("unchecked", "left-out") and not has_objects:
                    unchecked[unit.deployment] = entry
                if unit.deployment and unit.deployment.key in self.later_gaps:
                    entry = entry.with_gap(self.later_gaps[unit.deployment.key])
                if unit in self.unseen_changes:
                    # The gap of the change replaces the one that only names the revision.
                    kept = [gap for gap in entry.gaps if gap.cause != "other-revision"]
                    entry = entry._replace(gaps=kept)
                    entry = entry.with_gap(self.unseen_changes[unit])._replace(state="unchecked")
                entries.append(entry)
        has_gap = {gap.path for entry in entries for gap in entry.gaps}
        named = [path for path in self.named if path not in has_gap]
        gaps = [
            *parts_of_unchecked(self.deployments, unchecked, self.run),
            *unused_values(named, self.deployments, self.run),
        ]
        return entries + [entry for gap in gaps for entry in skipped_unit(gap, self.run).entries]

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(map(Acceptances(self.run).applied, self._entries))

    def unused_acceptances(self) -> set[Place]:
        covering = Acceptances(self.run).covering
        return set(self.run.settings.unchecked).difference(*map(covering, self._entries))

    @cached_property
    def errors(self) -> list[Problem]:
        errors = list(dict.fromkeys([*self.problems, *self.ledger.errors]))
        settings = self.run.settings
        coverage = self.ledger.coverage()
        has_objects = settings.cluster or any(target.has_objects for target in self.targets)
        if errors or has_objects or self.is_compared or coverage.unchecked or coverage.accepted:
            return errors
        if settings.picked and not self.selected:
            names = listed(settings.picked, "or")
            message = f"no target matches {names}; use --list-targets to see their names"
            return [Problem(None, None, message)]
        where = ", ".join(settings.paths or self.paths) or "the configured targets"
        return [Problem(None, None, f"no Kubernetes object found in {where}")]

    @property
    def notices(self) -> Iterator[str]:
        run = self.run
        helm = run.settings.helm
        if self.split_notice and any(target.loose for target in self.targets):
            yield self.split_notice
        has_charts = any(target.charts for target in self.targets)
        if (helm.values or helm.set_values) and not (self.errors or has_charts):
            yield "--values and --set had no effect, because no chart was rendered."
        causes = self.ledger.coverage().unchecked_causes
        if run.workspace.hides and (self.errors or "missing-source" in causes):
            yield "Under pre-commit, k8slint ignores untracked files. Add new files with `git add`."
        yield from sorted(run.notices)


def take_inventory(run: Run, identity: loose.ObjectKeyFunction) -> Inventory:
    settings = run.settings
    workspace = run.workspace
    scope = scope_of(run)
    found = discover(scope.paths, run)
    graph = resolve_deployments(found, run, scope)
    scan = Scan(run)
    plain_file_units, split_notice = loose_units(found, graph, scope, identity, scan)
    walked = set(map(workspace.relative, scope.paths))
    problems = [error for error in found.errors if not error.path or error.path in walked]
    units = [
        *(_unreadable_folder(error, run) for error in found.errors if error not in problems),
        *units_of_walk(found.gaps, graph.taken, scope.paths, run),
        *deployment_units(graph),
        *(skipped_unit(gap, run) for gap in unused_manifests(found.reserved, graph.taken, run)),
        *plain_file_units,
    ]
    units = scan.with_unread(units, [*found.seen, *found.reserved], graph.taken)
    selected = set(units)
    named = [workspace.relative(path) for path in settings.paths if path != "-"]
    if scope.is_widened:
        values_files = {deployment.environment_file or "" for deployment in found.deployments}
        selected = units_using(units, PathSet(workspace, named), values_files)
    if settings.picked:
        selected &= units_named(units, settings.picked)
    for unit, errors in read_streams(run):
        problems += errors
        if unit:
            units.append(unit)
            selected.add(unit)
    return Inventory(run, units, frozenset(selected), scope.paths, named, problems, split_notice)


def _unreadable_folder(error: Problem, run: Run) -> Unit:
    path = error.path or "."
    return Unit([LedgerEntry(run.stored_path(path), "unchecked", errors=[error])], paths=[path])
