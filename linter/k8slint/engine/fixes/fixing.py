"""`--fix` and `--diff`: edits are drafted, checked by linting the drafts, and only then written."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from k8slint.core.results import Diagnostic, FixOutcome, Problem, Result, name_of
from k8slint.engine.check.accept import stored_baseline
from k8slint.engine.check.changes import Change, Options, Ranking, options_for
from k8slint.engine.check.edit_lines import line_of_change, remedies_for
from k8slint.engine.check.matches import Match
from k8slint.engine.check.owners import owned_options
from k8slint.engine.check.review import Review, assess, collect_for_rules
from k8slint.engine.clusters import selected_clusters
from k8slint.engine.command import Command
from k8slint.engine.fixes.edits import Draft
from k8slint.engine.fixes.proof import Batch, FailedProof, failed_fixes, harmful_fixes
from k8slint.engine.fixes.suggestions import with_suggestions, worth_suggesting
from k8slint.inputs.syntax.editing import CannotEdit
from k8slint.inputs.system.paths import PathSet
from k8slint.inputs.system.writing import ChangedMeanwhile, write_atomically
from k8slint.inputs.targets.inventory import Inventory
from k8slint.inputs.targets.selection import units_using

_MOST_ROUNDS = 60
# If more changes than this may have caused a problem, all of them are rejected.
_MOST_SUSPECTS = 12

# The content of each changed file, by path: before and after a batch of changes.
Files = Mapping[str, tuple[bytes, bytes]]


class _Plan(NamedTuple):
    """The ways to fix the findings of one version of the files."""

    review: Review
    options: Mapping[Match, Options]
    ranking: Ranking
    # This has every target that may read an edited file, even outside the paths of the run.
    inventory: Inventory
    # The command that collected `inventory`, if that is not the review's own.
    wider: Command | None


@dataclass(slots=True)
class Fixer:
    command: Command
    # This checks the repository: all of it, or the part that `--changed` or `--since` selects.
    review: Callable[[Command], Review]
    unsafe: bool
    # The content of each changed file, by path: as it is on disk, and with the fixes applied.
    before: dict[str, bytes] = field(default_factory=dict)
    after: dict[str, bytes] = field(default_factory=dict)
    # The changes that must not be tried again for each finding, with the reason.
    _rejected: dict[object, dict[object, str]] = field(default_factory=dict)
    # The changes that must not be tried in the same round as each change.
    _kept_apart: dict[object, set[object]] = field(default_factory=dict)

    def run(self, write: bool) -> Result:
        """Return the findings that remain after fixing, or all findings if `write` is false."""
        first = self._review({})
        plan = self._plan(first, first.acceptance.standing)
        fixed: list[tuple[FixOutcome, Sequence[str]]] = []
        for _ in range(_MOST_ROUNDS):
            batch, files = self._draft(plan)
            if not batch:
                break
            if trial := self._proved(plan, batch, files):
                self.before = {path: old for path, (old, _) in files.items()} | self.before
                self.after |= {path: new for path, (_, new) in files.items()}
                fixed += [(_fixed(match, change), change.paths) for match, change in batch.items()]
                plan = self._plan(trial, trial.acceptance.standing)
        rest = list(self._not_fixed(plan))
        failures = dict(self._write()) if write else {}
        current = self._review({}) if failures else plan.review
        done = []
        for outcome, paths in fixed:
            reason = next((failures[path] for path in paths if path in failures), "")
            done.append(replace(outcome, state="left", reason=reason) if reason else outcome)
        result = (current if write else first).result
        errors = (*result.errors, *(Problem(path, None, why) for path, why in failures.items()))
        outcomes = sorted(
            [*done, *rest], key=lambda outcome: (outcome.edit_at.path, outcome.edit_at.line)
        )
        status = 2 if errors else result.exit_status
        return replace(result, fixes=tuple(outcomes), errors=errors, exit_status=status)

    def suggest(self) -> Result:
        """Return all findings, each with the edits that would fix it. Nothing is written."""
        review = self._review({})
        return with_suggestions(review, self.proved_changes(review, review.result.findings))

    def proved_changes(self, review: Review, findings: Sequence[Diagnostic]) -> dict[Match, Change]:
        """Return the changes that fix these findings of a review. Nothing is written."""
        plan = self._plan(review, worth_suggesting(review, findings))
        proved: dict[Match, Change] = {}
        for _ in range(_MOST_ROUNDS):
            batch, files = self._draft(plan)
            if not batch:
                break
            if self._proved(plan, batch, files):
                proved |= batch
                rest = {match: own for match, own in plan.options.items() if match not in proved}
                plan = plan._replace(options=rest)
        return proved

    def _review(self, contents: Mapping[str, bytes]) -> Review:
        workspace = self.command.workspace.with_drafts(
            {**self.command.workspace.drafts, **contents}
        )
        return self.review(replace(self.command, workspace=workspace))

    def _plan(self, review: Review, matches: Sequence[Match]) -> _Plan:
        lowest = self.command.settings.report.min_severity
        wanted = [
            match
            for match in matches
            if match.severity >= lowest and (fix := match.finding.fix)
            if self.unsafe or not fix.risk
        ]
        inventory = review.inventory
        options = options_for(wanted, inventory.run)
        if (ownership := self.command.settings.report.ownership).picked:
            options = owned_options(options, review.result.findings, ownership)
        shared = [match for match, own in options.items() if own.changes and match.target.identity]
        wider = self._wider_command(inventory, shared)
        if wider is None:
            return _Plan(review, options, Ranking(options, inventory), inventory, None)
        # A shared file may be edited if every target that it changes needs the edit.
        inventory = collect_for_rules(wider)
        paths = {path for match in shared for one in options[match].changes for path in one.paths}
        users = inventory.selecting(units_using(inventory.units, PathSet(wider.workspace, paths)))
        baseline = stored_baseline(wider.workspace, wider.settings.accept)
        standing = assess(wider, users, selected_clusters(wider, users), baseline)[1].standing
        known = {match.identity for match in options}
        rules = {match.rule for match in shared}
        others = [one for one in standing if one.rule in rules and one.identity not in known]
        ranking = Ranking(options, inventory, options_for(others, inventory.run))
        return _Plan(review, options, ranking, inventory, wider)

    def _wider_command(self, inventory: Inventory, matches: Sequence[Match]) -> Command | None:
        """Return a command for the whole repository, unless the run already checks all of it."""
        if not matches:
            return None
        settings = inventory.run.settings
        workspace = inventory.run.workspace
        files = {workspace.absolute(path) for match in matches for path in match.target.files}
        scope = tuple(settings.configured_paths or (settings.repository,))
        if files:
            scope += (workspace.relative(os.path.commonpath(list(map(os.path.dirname, files)))),)
        is_searched = all(
            any(workspace.is_within(path, top) for top in inventory.paths) for path in scope
        )
        if is_searched and inventory.is_all_selected and not inventory.is_compared:
            return None
        wider = settings._replace(paths=(), configured_paths=scope, picked=())
        widened = self.command.settings._replace(collect=wider)
        return replace(self.command, workspace=workspace, settings=widened)

    def _draft(self, plan: _Plan) -> tuple[Batch, Files]:
        # Safe fixes go first, because they may make an unsafe fix unnecessary. A fix that may
        # change any field is tried apart from the others, because it would hide their mistakes.
        for kind in product((False, True), repeat=2):
            draft = Draft(plan.review.inventory.run.workspace)
            batch = {}
            drafted = set()
            postponed: set[object] = set()
            for match, options in plan.options.items():
                rejected = self._rejected.setdefault(_key_of(match), {})
                for change in plan.ranking.sorted(options.changes):
                    own_kind = bool(change.fix.risk), change.fix.changes == "any field"
                    if change.outline in rejected or own_kind != kind:
                        continue
                    if change.outline in postponed:
                        break
                    try:
                        if objection := plan.ranking.objection_to(change):
                            raise CannotEdit(objection)
                        if change.signature in drafted or draft.add(change):
                            batch[match] = change
                            drafted.add(change.signature)
                            postponed |= self._kept_apart.get(change.outline, set()) - {
                                change.outline
                            }
                        break
                    except CannotEdit as reason:
                        rejected[change.outline] = str(reason)
            if batch:
                return batch, draft.files()
        return {}, {}

    def _proved(self, plan: _Plan, batch: Batch, files: Files) -> Review | None:
        """Check the drafted files. Return their review, or None after rejecting some changes."""
        trial = self._review(self.after | {path: new for path, (_, new) in files.items()})
        after = trial.inventory
        if plan.wider:
            after = collect_for_rules(replace(plan.wider, workspace=after.run.workspace))
        rejections = list(harmful_fixes(batch, plan.ranking, plan.inventory, after)) or list(
            failed_fixes(batch, plan.review, trial, self.unsafe)
        )
        for rejection in rejections:
            self._reject(rejection, batch)
        return None if rejections else trial

    def _reject(self, rejection: FailedProof, batch: Batch) -> None:
        """Reject the change that caused a problem. If it is not known, try the suspects apart."""
        changes = {batch[match].outline for match in rejection.suspects}
        if 1 < len(changes) <= _MOST_SUSPECTS:
            for change in changes:
                self._kept_apart.setdefault(change, set()).update(changes)
            return
        for match in rejection.suspects:
            self._rejected[_key_of(match)].setdefault(batch[match].outline, rejection.reason)

    def _not_fixed(self, plan: _Plan) -> Iterator[FixOutcome]:
        for match, remedy in remedies_for(list(plan.options), plan.review.inventory).items():
            options = plan.options[match]
            reasons = [*self._rejected.get(_key_of(match), {}).values(), *options.reasons]
            has_no_file = all(map(plan.ranking.objection_to, options.changes))
            if has_no_file:
                reasons = [*options.reasons, *reasons]
            fix = remedy.fix or match.finding.fix
            yield FixOutcome(
                rule=match.rule.name,
                object=name_of(match.finding.place.subject),
                location=match.location,
                edit_at=remedy.edit_at,
                title=fix.title if fix else "",
                state="values" if remedy.values and has_no_file else "left",
                risk=fix.risk if fix else "",
                reason=next(iter(reasons), "it overlaps another fix; run `--fix` again"),
                values=remedy.values,
                target=match.target.name,
            )

    def _write(self) -> Iterator[tuple[str, str]]:
        for path, content in self.after.items():
            try:
                write_atomically(
                    self.command.workspace.on_disk(path), content, expected=self.before[path]
                )
            except ChangedMeanwhile:
                yield path, "the file changed while it was being checked, so it was not written"
            except OSError as error:
                yield path, f"the file cannot be written: {error.strerror}"


def _key_of(match: Match) -> object:
    return match.identity, match.number, match.target.name


def _fixed(match: Match, change: Change) -> FixOutcome:
    return FixOutcome(
        rule=match.rule.name,
        object=name_of(match.finding.place.subject),
        location=match.location,
        edit_at=line_of_change(match, change),
        title=change.fix.title,
        state="fixed",
        risk=change.fix.risk,
        target=match.target.name,
    )
