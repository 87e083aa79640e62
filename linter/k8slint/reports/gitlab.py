"""GitLab's Code Quality report."""

import hashlib
import json
from typing import Any

from k8slint.core.results import Result
from k8slint.reports.coverage import coverage_line, describe_gap
from k8slint.reports.details import description, headline, in_repository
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
                headline(finding) + (f"; {finding.help}" if finding.help else "")
            ),
            "content": {"body": "\n".join(f"    {line}" for line in description(finding))},
            "severity": _SEVERITIES[finding.severity.word],
            "fingerprint": finding.fingerprint,
            "location": location(finding.location.path, finding.location.line),
        }
        for finding in result.findings
    ]
    issues += [
        {
            "type": "issue",
            "check_name": "k8slint-error",
            "description": printable(error.message),
            "severity": "blocker",
            "fingerprint": hashlib.sha256(ascii(str(error)).encode()).hexdigest()[:32],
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
            "fingerprint": hashlib.sha256(ascii((gap.path, gap.reason)).encode()).hexdigest()[:32],
            "location": location(gap.path, None),
        }
        for gap in result.skipped
        if gap.state != "left-out"
    ]
    return json.dumps([*unchecked, *issues], indent=2) + "\n"
