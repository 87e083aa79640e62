"""The lines that end a run: the counts, what was not checked, and the next step."""

from collections import Counter
from collections.abc import Iterator

from k8slint.core.findings import Severity
from k8slint.core.results import Result, Summary
from k8slint.core.wording import listed, plural
from k8slint.reports.changes import comparison_line, comparison_lists
from k8slint.reports.coverage import all_gap_lines, checked_targets, gap_lines, unchecked_advice


def summary_lines(result: Result, verbose: bool, lists_changes: bool = True) -> Iterator[str]:
    summary = result.summary
    is_empty = not (summary.targets or result.findings or result.comparison)
    if result.comparison:
        yield comparison_line(result.comparison, len(result.findings))
        if lists_changes:
            yield from comparison_lists(result.comparison, verbose)
    size = f"{plural(summary.objects, 'object')} in {plural(summary.files, 'file')}"
    if is_empty and (total := summary.coverage.unchecked + summary.coverage.accepted):
        yield f"Nothing was checked: k8slint found {plural(total, 'target')}, but could check none."
    else:
        yield f"Checked {checked_targets(summary)} ({size}): {_findings_counted(result)}."
    yield from _gaps(result, verbose)
    if left_out := listed(_left_out(summary, verbose), most=9):
        yield f"Not shown: {left_out}."
    if summary.autoscaler:
        # With --verbose, a notice gives this advice in full.
        needs_advice = summary.is_autoscaler_assumed and not verbose
        advice = " Set yours with --node-autoscaler or --platform." if needs_advice else ""
        yield autoscaler_line(summary.autoscaler) + advice
    yield from (line for line in summary.notices if verbose or line not in summary.routine_notices)
    if step := _next_step(result):
        yield step


def _findings_counted(result: Result) -> str:
    counts = Counter(finding.severity for finding in result.findings)
    levels = [plural(counts[level], level.word) for level in sorted(counts, reverse=True)]
    if result.summary.failing_hidden_rules:
        levels.append("hidden findings that fail the run")
    if levels:
        return listed(levels)
    nothing = "no new findings" if result.comparison else "no findings"
    has_gap = result.errors or any(gap.state != "left-out" for gap in result.skipped)
    return f"{nothing} in what was checked" if has_gap else nothing


def _gaps(result: Result, verbose: bool) -> Iterator[str]:
    summary = result.summary
    already_listed = set(result.comparison.newly_unchecked if result.comparison else ())
    if verbose:
        unlisted = [gap for gap in result.skipped if gap not in already_listed]
        yield from all_gap_lines(unlisted, summary.coverage.failed)
        if summary.other_files:
            yield f"Skipped {plural(summary.other_files, 'file')} with no Kubernetes object."
        return
    # A library chart is checked in the charts that use it, so it matters only if there are none.
    gaps = [gap for gap in result.skipped if gap.cause != "library-chart" or not summary.targets]
    yield from gap_lines(gaps, summary.coverage.unchecked_causes, already_listed)


def _left_out(summary: Summary, verbose: bool) -> Iterator[str]:
    for level in (Severity.WARNING, Severity.NOTE):
        counts = {rule: count for (rule, at), count in summary.hidden.items() if at == level}
        if counts:
            by_rule = ", ".join(f"{rule} {count:,}" for rule, count in counts.items())
            details = f"{by_rule}; " if verbose else ""
            total = plural(sum(counts.values()), level.word)
            yield f"{total} ({details}use --min-severity {level.word})"
    if summary.of_other_owners:
        yield f"{plural(summary.of_other_owners, 'finding')} that --owner leaves out"
    if summary.suppressed:
        yield plural(summary.suppressed, "suppressed finding")
    if summary.baselined:
        yield f"{plural(summary.baselined, 'finding')} in the baseline"
    if summary.coverage.accepted and not verbose:
        yield f"{plural(summary.coverage.accepted, 'target')} accepted as unchecked (use --verbose)"


def autoscaler_line(autoscaler: str) -> str:
    return f"Node autoscaler: {autoscaler}."


def _next_step(result: Result) -> str:
    summary = result.summary
    if result.errors:
        errors = "error" if len(result.errors) == 1 else f"{len(result.errors):,} errors"
        return f"The check is incomplete. Fix the {errors} above, and run k8slint again."
    if summary.coverage.unchecked:
        return unchecked_advice(summary.coverage)
    if summary.failing_hidden_rules:
        return "To see the findings that fail the run, lower --min-severity to the --fail-on level."
    if summary.fixable and not result.fixes:
        return f"To fix {plural(summary.fixable, 'finding')} automatically, run again with --fix."
    if summary.fixable_unsafely and not result.fixes:
        return (
            f"To preview automatic fixes for {plural(summary.fixable_unsafely, 'finding')}, "
            "run again with --diff --unsafe-fixes."
        )
    if result.findings:
        worst = max(result.findings, key=lambda finding: finding.severity)
        return f"To read more about a rule, run `k8slint explain {worst.rule}`."
    return ""
