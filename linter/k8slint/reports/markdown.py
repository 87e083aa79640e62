"""The `markdown` format, for a step summary or a comment on a pull request."""

from collections.abc import Iterator, Sequence

from k8slint.core.grouping import grouped
from k8slint.core.objects import Location
from k8slint.core.results import Diagnostic, Result, Suggestion
from k8slint.core.wording import listed, plural
from k8slint.reports.changes import comparison_tables
from k8slint.reports.details import (
    edit_verb,
    fix_note,
    headline,
    in_repository,
    is_edited_elsewhere,
    lines_to_edit,
    target_note,
)
from k8slint.reports.markup import MOST_ROWS, bullets, escaped, markdown_table
from k8slint.reports.statistics import tables_of
from k8slint.reports.summary import summary_lines
from k8slint.reports.terminal import DEFAULT_DISPLAY, Display, printable

# This limit applies to each of the tables that follow the findings of a change.
_MOST_OTHER_ROWS = 30
# The diffs take at most this many characters, which is half of GitHub's limit for a comment.
_ROOM_FOR_FIXES = 32_000


def render(result: Result, display: Display = DEFAULT_DISPLAY) -> str:
    first, *rest = summary_lines(result, display.verbose, lists_changes=False)
    lines = ["## k8slint", "", escaped(first), ""]
    if result.errors:
        errors = result.errors[:MOST_ROWS]
        lines += [*(f"- **Could not check** {escaped(str(error))}" for error in errors), ""]
    for heading, counts in tables_of(result.summary.statistics).items():
        lines += markdown_table(("Findings", heading), counts)
    if result.findings:
        worst_first = sorted(result.findings, key=lambda finding: -finding.severity)
        rows = [_row(finding, result) for finding in worst_first]
        lines += ["### New", ""] if result.comparison else []
        lines += markdown_table(("Level", "Rule", "Where", "Finding", "How to fix it"), rows)
        lines += _fixes(worst_first, result)
    if result.comparison:
        for (title, *headings), pairs in comparison_tables(result.comparison).items():
            lines += [f"### {title}", "", *markdown_table(headings, pairs, _MOST_OTHER_ROWS)]
    return "\n".join([*lines, *bullets(rest)]).rstrip() + "\n"


def _row(finding: Diagnostic, result: Result) -> tuple[str, ...]:
    where = listed((_place(at, result) for at in lines_to_edit(finding)), most=4)
    if is_edited_elsewhere(finding):
        where += f"; the reported field is at {_place(finding.location, result)}"
    if finding.owners:
        where += f"; owned by {listed(finding.owners)}"
    what = headline(finding) + (f": {finding.label}" if finding.label else "")
    what = "; ".join(filter(None, (what, target_note(finding))))
    return finding.severity.word, finding.rule, where, what, finding.help


def _place(location: Location, result: Result) -> str:
    line = f"{in_repository(location.path, result)}:{location.line}"
    return f"{line} ({edit_verb(location)} `{location.key}`)" if location.key else line


def _fixes(findings: Sequence[Diagnostic], result: Result) -> list[str]:
    """Return the section that shows each fix once, as a diff. A diff is never shown in part."""
    lines = []
    room = _ROOM_FOR_FIXES
    left_out = 0
    fixes = {finding.suggestion: finding for finding in findings if finding.suggestion}
    for suggestion, finding in fixes.items():
        heading = f"**{escaped(finding.rule)}**, {escaped(str(finding.object))}."
        # Every line of a diff starts with `-`, `+` or `@`, so none of them can close the fence.
        diff = ["```diff", *map(printable, _diff(suggestion, result)), "```"]
        section = [f"{heading} {escaped(fix_note(suggestion))}", "", *diff, ""]
        if (size := sum(len(line) + 1 for line in section)) <= room:
            lines += section
            room -= size
        else:
            left_out += 1
    if left_out:
        advice = "To see them all, run k8slint with `--diff --unsafe-fixes`."
        lines += [f"There is no room for {plural(left_out, 'more diff')}. {advice}", ""]
    return ["### Fixes", "", *lines] if lines else []


def _diff(suggestion: Suggestion, result: Result) -> Iterator[str]:
    for path, parts in grouped(suggestion.replacements, lambda part: part.path).items():
        yield f"--- a/{in_repository(path, result)}"
        yield f"+++ b/{in_repository(path, result)}"
        shift = 0
        for part in parts:
            yield f"@@ -{part.line},{len(part.old)} +{part.line + shift},{len(part.new)} @@"
            shift += len(part.new) - len(part.old)
            kept = int(part.old[:1] == part.new[:1])
            sides = (" ", part.old[:kept]), ("-", part.old[kept:]), ("+", part.new[kept:])
            for sign, lines in sides:
                yield from (sign + line.rstrip("\r\n") for line in lines)
