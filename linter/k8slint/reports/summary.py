"""The lines that end a run: what was checked, found and passed over."""

from collections import Counter
from collections.abc import Iterator

from k8slint.core.findings import Severity
from k8slint.core.results import Result
from k8slint.core.wording import listed, plural
from k8slint.reports.changes import comparison_line, comparison_lists
from k8slint.reports.coverage import coverage_line, cure_lines, gap_lines


def summary_lines(result: Result, lists_changes: bool = True) -> Iterator[str]:
    summary = result.summary
    if result.comparison:
        yield comparison_line(result.comparison, len(result.findings))
        yield from comparison_lists(result.comparison) if lists_changes else ()
    checked = f"{plural(summary.objects, 'object')} in {plural(summary.files, 'file')}"
    checked += f" ({plural(summary.targets, 'target')}): {findings_counted(result)}."
    coverage = coverage_line(result)
    yield from (coverage, f"Read {checked}") if coverage else (f"Checked {checked}",)
    if result.errors:
        yield (f"The check is incomplete: {plural(len(result.errors), 'error')}; see above.")
    counted = [(summary.suppressed, "suppressed"), (summary.baselined, "in the baseline")]
    if accepted := [f"{count:,} {how}" for count, how in counted if count]:
        yield f"Accepted findings: {listed(accepted)}."
    counted = [(summary.fixable, "--fix"), (summary.fixable_unsafely, "--fix --unsafe-fixes")]
    if offers := [
        f"{count:,} with {flags}" for count, flags in counted if count and not result.fixes
    ]:
        yield f"Fixes to try: {listed(offers)}."
    for level in (Severity.WARNING, Severity.NOTE):
        counts = {rule: count for (rule, at), count in summary.hidden.items() if at == level}
        if counts:
            rules = ", ".join(f"{rule} {count:,}" for rule, count in counts.items())
            total = plural(sum(counts.values()), level.word)
            yield f"{total} hidden ({rules}); show with --min-severity {level.word}."
    if summary.other_files:
        yield f"Skipped {plural(summary.other_files, 'file')} with no Kubernetes object."
    yield from gap_lines(result.skipped)
    if summary.autoscaler:
        yield f"Judged by {summary.autoscaler}."
    yield from summary.notices
    yield from cure_lines(summary.coverage)


def findings_counted(result: Result) -> str:
    counts = Counter(finding.severity for finding in result.findings)
    levels = [plural(counts[level], level.word) for level in sorted(counts, reverse=True)]
    if result.summary.failing_unseen:
        levels.append("hidden findings that fail the run")
    has_gap = result.errors or any(gap.state != "left-out" for gap in result.skipped)
    nothing = "no new findings" if result.comparison else "no findings"
    return listed(levels) or (f"{nothing} in what was checked" if has_gap else nothing)
