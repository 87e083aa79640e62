"""Markdown, for a step summary or a comment on a pull request."""

import re

from k8slint.core.results import Diagnostic, Result
from k8slint.reports.details import headline, in_repository
from k8slint.reports.summary import summary_lines
from k8slint.reports.terminal import printable

# With the cap on a cell, this stays under the 1 MiB that GitHub takes as a step summary.
_MOST_ROWS = 200
_LONGEST_CELL = 600
_MARKUP = re.compile(r"[\\`*_{}\[\]<>#!|~&@$]|:(?=\S)|(?<=www)\.")


def render(result: Result) -> str:
    first, *rest = summary_lines(result)
    lines = ["## k8slint", "", _text(first), ""]
    if result.errors:
        lines += [
            *(f"- **Could not check** {_text(str(e))}" for e in result.errors[:_MOST_ROWS]),
            "",
        ]
    if result.findings:
        worst_first = sorted(result.findings, key=lambda finding: -finding.severity)
        lines += ["| Level | Rule | Where | Finding | Cure |", "|---|---|---|---|---|"]
        lines += [*(_row(finding, result) for finding in worst_first[:_MOST_ROWS]), ""]
        if more := len(worst_first[_MOST_ROWS:]):
            lines += [f"And {more:,} more, which the other formats list.", ""]
    for line in rest:
        lines.append(f"  - {_text(line[4:])}" if line.startswith("  - ") else f"- {_text(line)}")
    return "\n".join(lines).rstrip() + "\n"


def _row(finding: Diagnostic, result: Result) -> str:
    where = f"{in_repository(finding.location.path, result)}:{finding.location.line}"
    what = headline(finding) + (f": {finding.label}" if finding.label else "")
    cells = finding.severity.word, finding.rule, where, what, finding.help
    return f"| {' | '.join(map(_text, cells))} |"


def _text(words: str) -> str:
    """Nothing in it is markup, a link or a mention. Only simple code spans are kept as they are."""
    shown = printable(words)
    shown = shown if len(shown) <= _LONGEST_CELL else f"{shown[:_LONGEST_CELL]}..."
    parts = re.split(r"(`[\w .,:/=%\"-]+`)", shown) if shown.count("`") % 2 == 0 else [shown]
    return "".join(
        part if index % 2 else _MARKUP.sub(_escape, part) for index, part in enumerate(parts)
    )


def _escape(match: re.Match[str]) -> str:
    entities = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "@": "@&#8203;"}
    is_line_number = match[0] == ":" and match.string[match.end()].isdigit()
    return ":" if is_line_number else entities.get(match[0], f"\\{match[0]}")
