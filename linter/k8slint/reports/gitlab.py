"""GitLab's Code Quality report."""

import hashlib
from typing import Any

from k8slint.core.results import Result
from k8slint.reports.coverage import coverage_line, describe_gap
from k8slint.reports.details import description, edit_notes, headline, in_repository, lines_to_edit
from k8slint.reports.json import dumps
from k8slint.reports.terminal import printable

_SEVERITIES = {"error": "critical", "warning": "major", "note": "info"}


def render(result: Result) -> str:
    def location(path: str | None, line: int | None) -> dict[str, Any]:
        return {"path": in_repository(path or result.root, result), "lines": {"begin": line or 1}}

    issues = [
        {
            "type": "issue",
            "check_name": finding.rule,
            "description": printable(
                "; ".join(filter(None, (headline(finding), finding.help, *edit_notes(finding))))
            ),
            "content": {"body": "\n".join(f"    {line}" for line in description(finding))},
            "severity": _SEVERITIES[finding.severity.word],
            # GitLab shows only one of the issues that have the same fingerprint.
            "fingerprint": _hashed((finding.fingerprint, number))
            if number
            else finding.fingerprint,
            "location": location(at.path, at.line),
        }
        for finding in result.findings
        for number, at in enumerate(lines_to_edit(finding))
    ]
    issues += [
        {
            "type": "issue",
            "check_name": "k8slint-error",
            "description": printable(error.message),
            "severity": "blocker",
            "fingerprint": _hashed(str(error)),
            "location": location(error.path, error.line),
        }
        for error in result.errors
    ]
    unchecked = [
        {
            "type": "issue",
            "check_name": "k8slint-unchecked",
            "description": printable(f"not checked: {describe_gap(gap)}"),
            "content": {"body": coverage_line(result)},
            "severity": "blocker" if gap.fails else "info",
            "fingerprint": _hashed((gap.path, gap.reason)),
            "location": location(gap.path, None),
        }
        for gap in result.skipped
        if gap.state != "left-out"
    ]
    return dumps([*unchecked, *issues])


def _hashed(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
