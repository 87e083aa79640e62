"""The third step of a check: remove the findings that suppressions and the baseline accept."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from k8slint.core.settings import AcceptSettings
from k8slint.core.wording import plural
from k8slint.engine.check.baseline import Baseline, read_baseline, write_baseline
from k8slint.engine.check.checked_scope import CheckedScope
from k8slint.engine.check.engine_rules import built_in_rule
from k8slint.engine.check.evaluation import Evaluation
from k8slint.engine.check.matches import Match, numbered, prepare_locations
from k8slint.engine.check.suppression import Suppressions
from k8slint.engine.check.unused import UNUSED, unused_entries, unused_suppressions
from k8slint.inputs.system.workspace import Workspace


class Acceptance(NamedTuple):
    # The findings that nobody has accepted.
    standing: Sequence[Match]
    suppressed: Sequence[Match]
    baselined: Sequence[Match]
    notices: Sequence[str]


def stored_baseline(workspace: Workspace, settings: AcceptSettings) -> Baseline:
    """Read the baseline. Call this before the slow steps, so that a bad file stops a run early."""
    path = settings.write_baseline or settings.baseline
    is_new = settings.write_baseline and not workspace.read_or_empty(settings.write_baseline)
    return read_baseline(workspace, path) if path and not is_new else Baseline(())


def accept(
    evaluation: Evaluation, scope: CheckedScope, baseline: Baseline, settings: AcceptSettings
) -> Acceptance:
    run = scope.inventory.run
    notices = []
    suppressions = Suppressions(run, settings.suppress, evaluation, scope.inventory)
    if suppressions.need_locations:
        prepare_locations(evaluation.matches, run)
    unused = built_in_rule(UNUSED, evaluation.rules)
    # This is a generator, so it tests the suppressions only after the other matches have used them.
    about_unused = numbered(unused_suppressions(suppressions, scope, unused)) if unused else ()
    is_suppressed = {
        match: suppressions.hide(match) for match in chain(evaluation.matches, about_unused)
    }
    unsuppressed = [match for match, is_hidden in is_suppressed.items() if not is_hidden]
    existing = {deployment.key for deployment in scope.inventory.deployments}
    if path := settings.write_baseline:
        # A note that an earlier run recorded is kept, even if this run would not record it.
        wanted = [
            match
            for match in unsuppressed
            if baseline.hide(match, run, existing)
            or match.severity >= settings.min_recorded_severity
        ]
        baseline, notice = _rewrite_baseline(path, baseline, wanted, scope, settings)
        notices.append(notice)
    standing: list[Match] = []
    baselined: list[Match] = []
    for match in unsuppressed:
        (baselined if baseline.hide(match, run, existing) else standing).append(match)
    if unused:
        for match in numbered(unused_entries(baseline.entries, scope, unused)):
            is_suppressed[match] = suppressions.hide(match)
            if not is_suppressed[match]:
                standing.append(match)
    if expired := sum(bool(entry.expired_on) for entry in suppressions.entries):
        notices.append(
            f"{plural(expired, 'suppression')} expired, and can no longer hide findings."
        )
    suppressed = [match for match, is_hidden in is_suppressed.items() if is_hidden]
    return Acceptance(standing, suppressed=suppressed, baselined=baselined, notices=notices)


def _rewrite_baseline(
    path: str,
    old: Baseline,
    matches: Sequence[Match],
    scope: CheckedScope,
    settings: AcceptSettings,
) -> tuple[Baseline, str]:
    """Write the baseline file. Return the baseline that now applies, and a notice for the user."""
    if scope.has_errors and not scope.inventory.targets:
        return old, f"{path} was not written, because nothing could be checked."
    # Entries for anything that this run did not check are kept. That includes an entry that was
    # used here, because an unchecked environment may need it too.
    kept = [
        entry
        for entry in old.entries
        if (scope.may_be_needed_elsewhere(entry) or not entry.is_used)
        and not scope.would_have_found(entry)
    ]
    workspace = scope.inventory.run.workspace
    notice = f"Wrote {plural(write_baseline(workspace, path, matches, kept), 'entry')} to {path}."
    if scope.has_errors or scope.inventory.ledger.missed_any:
        notice += (
            f" Kept {plural(len(kept), 'existing entry')} "
            "for files or targets that could not be checked this time."
        )
    if not settings.baseline or workspace.real(settings.baseline) != workspace.real(path):
        notice += " To use this file, pass it to --baseline or set `baseline` in the configuration."
    return read_baseline(workspace, path), notice
