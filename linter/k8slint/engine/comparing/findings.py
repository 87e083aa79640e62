"""`check --since` and `check --changed`: the findings that a change adds and resolves."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from k8slint.core.results import Comparison, NewlyPinning, Problem, TargetList, UsageError
from k8slint.engine.check.accept import Acceptance, stored_baseline
from k8slint.engine.check.baseline import Baseline
from k8slint.engine.check.engine_rules import built_in_rule
from k8slint.engine.check.matches import Match
from k8slint.engine.check.owners import owned_matches
from k8slint.engine.check.report import count_findings, report
from k8slint.engine.check.review import Review, assess, collect_for_rules, list_targets
from k8slint.engine.check.unused import UNUSED
from k8slint.engine.clusters import clusters_of
from k8slint.engine.command import Command
from k8slint.engine.comparing.budgets import with_lost_pods_raised
from k8slint.engine.comparing.moves import Moves
from k8slint.engine.comparing.versions import Versions, compare
from k8slint.engine.comparing.workloads import workload_changes
from k8slint.engine.config.selection import enabled_rules
from k8slint.inputs.system.paths import PathSet


class _CheckedVersions:
    """The affected clusters of both versions, with their findings paired."""

    def __init__(self, command: Command, reference: str | None) -> None:
        baseline = stored_baseline(command.workspace, command.settings.accept)
        self.versions = compare(command, reference, collect_for_rules, _shows_unused(command))
        old_baseline = Baseline(())
        before = self.versions.before
        now = self.versions.now
        with suppress(UsageError):  # The change may be what adds the baseline.
            old_baseline = stored_baseline(before.command.workspace, before.command.settings.accept)
        old_clusters = clusters_of(before.command, before.plans)
        self.old_evaluation, self.old = assess(
            before.command, before.affected, old_clusters, old_baseline
        )
        clusters = clusters_of(now.command, now.plans)
        evaluation, self.new = assess(now.command, now.affected, clusters, baseline)
        self.evaluation = evaluation._replace(notices=(*evaluation.notices, *self.versions.notices))
        self._moves = Moves(self.versions)
        standing = with_lost_pods_raised(
            self.new.standing, evaluation, old_clusters.clusters, self.versions, self._moves
        )
        self.new = self.new._replace(standing=standing)

    def added(self) -> Iterator[Match]:
        uncertain = self.versions.now.uncertain
        clusters = {target.cluster for target in uncertain if target.cluster}
        for earlier, match in self._moves.paired(
            self.old.standing, self.new.standing, _is_no_worse
        ):
            if match is None:
                continue
            # A file whose earlier content is unknown may have defined the object that is missing.
            may_have_lost = match.finding.is_about_absence and match.target.cluster in clusters
            if earlier is None or may_have_lost or not uncertain.isdisjoint(match.targets):
                yield match

    def resolved(self) -> Iterator[Match]:
        """Yield the findings that are gone. One that is now accepted or unchecked is not gone."""
        old = dict.fromkeys([*self.old_evaluation.matches, *self.old.standing])
        new = dict.fromkeys([*self.evaluation.matches, *self.new.standing])
        rules = {enabled.rule.name for enabled in self.evaluation.rules}
        if self.evaluation.errors:  # A rule has crashed, so any finding may be missing.
            return
        for earlier, match in self._moves.paired(old, new):
            if (
                earlier
                and not match
                and earlier.rule.name in rules
                and not (earlier.when and earlier.target.key in self.evaluation.gaps)
                and not self.versions.is_newly_unchecked(earlier.identity.source)
                and self.versions.before.uncertain.isdisjoint(earlier.targets)
            ):
                yield earlier

    def review(self, shown: set[Match], errors: Sequence[Problem] = ()) -> Review:
        now = self.versions.now
        evaluation = self.evaluation._replace(errors=(*self.evaluation.errors, *errors))
        standing = [match for match in self.new.standing if match in shown]
        targets = set(now.changed.targets)
        suppressed, baselined = (
            [match for match in matches if not targets.isdisjoint(match.targets)]
            for matches in (self.new.suppressed, self.new.baselined)
        )
        acceptance = self.new._replace(
            standing=standing, suppressed=suppressed, baselined=baselined
        )
        settings = now.command.settings.report
        result = report(now.changed, evaluation, acceptance, settings, self.versions.has_changed)
        return Review(now.changed, evaluation, acceptance, result)


def _is_no_worse(old: Match, new: Match) -> bool:
    return new.severity <= old.severity and new.others <= old.others


def _shows_unused(command: Command) -> bool:
    """Return whether unused suppressions are reported. Finding them needs every cluster checked."""
    threshold = command.settings.report.lowest_severity
    unused = built_in_rule(UNUSED, enabled_rules(command.registry, command.settings))
    return unused is not None and (unused.severity or unused.rule.severity) >= threshold


def _doubts_about(added: set[Match], versions: Versions) -> Iterator[Problem]:
    """Yield an error for each file that may be unchanged, if it makes findings count as new."""
    command = versions.now.command
    shown = (match for match in added if match.severity >= command.settings.report.min_severity)
    targets = {target for match in shown for target in match.targets}
    files = {path for target in targets for path in target.files}
    for path in sorted(
        PathSet(command.workspace, versions.past.maybe_unchanged).overlapping(files)
    ):
        folder, name = os.path.split(path)
        advice = shlex.join(["git", "-C", folder or ".", "add", "--", name])
        message = (
            "k8slint cannot tell whether this file has changed, because Git stores it through a "
            f"filter such as git-crypt; run `{advice}`, which stages nothing if the file is "
            "unchanged, and then run k8slint again"
        )
        yield Problem(path, None, message)


def review_changed_files(command: Command) -> Review:
    """Report the findings that the change adds, and all findings of the targets that it changes."""
    checked = _CheckedVersions(command, None)
    targets = set(checked.versions.now.changed.targets)
    files = {path for target in targets for path in target.files}
    existing = [
        match
        for match in checked.new.standing
        if not targets.isdisjoint(match.targets)
        or (match.rule.name == UNUSED and match.location.path in files)
    ]
    return checked.review({*checked.added(), *existing})


def list_changed_targets(command: Command) -> TargetList:
    return list_targets(command, compare(command, None, collect_for_rules).now.changed)


def review_since(reference: str, command: Command) -> Review:
    checked = _CheckedVersions(command, reference)
    levels = command.settings.report
    versions = checked.versions
    added = set(checked.added())
    resolved = Acceptance(list(checked.resolved()), suppressed=(), baselined=(), notices=())
    existing = [
        match
        for match in checked.new.standing
        if match not in added and match.severity >= levels.min_severity
    ]
    changes = workload_changes(
        versions, checked.old_evaluation.clusters, checked.evaluation.clusters
    )
    pinning = (change.latest for change in changes if change.starts_pinning)
    summary = Comparison(
        reference=reference,
        base=versions.past.commit,
        cured=report(versions.before.changed, checked.old_evaluation, resolved, levels).findings,
        older=count_findings(
            owned_matches(existing, versions.now.changed, levels.ownership),
            versions.now.changed.run,
        ).total(),
        newly_unchecked=tuple(versions.newly_unchecked()),
        newly_pinning=tuple(
            NewlyPinning(
                verdict.object,
                verdict.target,
                "; ".join(obstacle.why for obstacle in verdict.obstacles),
            )
            for verdict in pinning
        ),
    )
    review = checked.review(added, list(_doubts_about(added, versions)))
    return review._replace(result=replace(review.result, comparison=summary))
