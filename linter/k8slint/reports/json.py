"""Findings for programs. The document may gain fields, and never loses or changes one."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from k8slint.core.objects import Location
from k8slint.core.results import Diagnostic, FixOutcome, Gap, ObjectName, Problem, Result


def render(result: Result) -> str:
    summary = result.summary
    levels = Counter(finding.severity.word for finding in result.findings)
    return dumps(
        {
            "version": 1,
            "findings": [_finding(finding) for finding in result.findings],
            **errors_and_gaps(result.errors, result.skipped),
            "rules": [rule.name for rule in result.rules],
            "fixes": [_fix(fix) for fix in result.fixes],
            "summary": {
                "files": summary.files,
                "objects": summary.objects,
                "targets": summary.targets,
                "other_files": summary.other_files,
                "findings": {level: levels[level] for level in ("error", "warning", "note")},
                "hidden": sum(summary.hidden.values()),
                "suppressed": summary.suppressed,
                "baselined": summary.baselined,
                "autoscaler": summary.autoscaler,
                "notices": summary.notices,
            },
        }
    )


def dumps(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2) + "\n"


def errors_and_gaps(errors: Sequence[Problem], gaps: Sequence[Gap]) -> dict[str, Any]:
    return {
        "errors": [{"path": e.path, "line": e.line, "message": e.message} for e in errors],
        "skipped": [{"path": item.path, "reason": item.reason} for item in gaps],
    }


def object_fields(name: ObjectName) -> dict[str, Any]:
    return {"kind": name.kind, "namespace": name.namespace, "name": name.name}


def location_fields(location: Location) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "path": location.path,
        "line": location.line,
        "column": location.column,
    }
    if location.source:
        fields["source"] = location.source
    if location.rendered:
        fields["rendered"] = location.rendered
    if not location.is_exact:
        fields["exact"] = False
    if key := location.values_key:
        fields["values_key"] = {
            "key": key.key,
            "location": location_fields(key.location) if key.location else None,
            "set_by": key.set_by or None,
            "is_condition": key.is_condition,
        }
    return fields


def _finding(finding: Diagnostic) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity.word,
        "message": finding.message,
        "label": finding.label,
        "consequence": finding.consequence,
        "help": finding.help,
        "object": object_fields(finding.object),
        "location": location_fields(finding.location),
        "related": [
            {
                "message": each.message,
                "object": object_fields(each.object),
                "location": location_fields(each.location),
            }
            for each in finding.related
        ],
        "targets": finding.targets,
        "fingerprint": finding.fingerprint,
        **({"values": finding.values} if finding.values else {}),
        **({"more_objects": [*map(object_fields, more)]} if (more := finding.more_objects) else {}),
    }


def _fix(fix: FixOutcome) -> dict[str, Any]:
    return {
        "rule": fix.rule,
        "object": object_fields(fix.object),
        "location": location_fields(fix.location),
        "title": fix.title,
        "state": fix.state,
        "risk": fix.risk or None,
        "reason": fix.reason or None,
        "values": fix.values,
        "target": fix.target,
    }
