"""The `json` format. A later release may add fields, but never removes or changes one."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from k8slint.core.objects import Location
from k8slint.core.results import Comparison, Diagnostic, FixOutcome, Gap, Problem, Result

_STATES = ("checked", "partial", "unchecked", "accepted")
_GAP_FIELDS = ("path", "reason", "cause", "help", "state")


def render(result: Result) -> str:
    summary = result.summary
    levels = Counter(finding.severity.word for finding in result.findings)
    return dumps(
        {
            "version": 1,
            "findings": [_finding(finding) for finding in result.findings],
            **(_comparison(result.comparison) if result.comparison else {}),
            **errors_and_gaps(result.errors, result.skipped),
            **({"statistics": summary.statistics._asdict()} if summary.statistics else {}),
            "rules": [rule.name for rule in result.rules],
            "fixes": [_fix(fix) for fix in result.fixes],
            "summary": {
                "coverage": {state: getattr(summary.coverage, state) for state in _STATES},
                "files": summary.files,
                "objects": summary.objects,
                "targets": summary.targets,
                "other_files": summary.other_files,
                "findings": {level: levels[level] for level in ("error", "warning", "note")},
                "hidden": sum(summary.hidden.values()),
                "suppressed": summary.suppressed,
                "baselined": summary.baselined,
                "of_other_owners": summary.of_other_owners,
                "autoscaler": summary.autoscaler,
                "notices": summary.notices,
            },
        }
    )


def dumps(document: object) -> str:
    # CI runners treat `##[` as the start of a command, anywhere in a line.
    return json.dumps(document, indent=2).replace("##[", "##\\u005b") + "\n"


def errors_and_gaps(errors: Sequence[Problem], gaps: Sequence[Gap]) -> dict[str, Any]:
    return {"errors": list(map(asdict, errors)), "skipped": list(map(gap_fields, gaps))}


def gap_fields(gap: Gap) -> dict[str, Any]:
    return {name: getattr(gap, name) for name in _GAP_FIELDS}


def _comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "since": {"reference": comparison.reference, "base": comparison.base},
        "cured": list(map(_finding, comparison.cured)),
        "newly_unchecked": list(map(gap_fields, comparison.newly_unchecked)),
        "newly_pinning": [
            {**asdict(workload.object), "target": workload.target, "why": workload.why}
            for workload in comparison.newly_pinning
        ],
    }


def location_fields(location: Location | None) -> dict[str, Any] | None:
    if location is None:
        return None
    fields: dict[str, Any] = {key: getattr(location, key) for key in ("path", "line", "column")}
    if location.source:
        fields["source"] = location.source
    if location.rendered:
        fields["rendered"] = location.rendered
    if not location.is_exact:
        fields["exact"] = False
    if location.key:
        fields["key"] = location.key
    if location.is_key_missing:
        fields["is_key_missing"] = True
    if key := location.values_key:
        fields["values_key"] = {
            "key": key.key,
            "location": location_fields(key.location),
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
        "object": asdict(finding.object),
        "location": location_fields(finding.location),
        "edit_at": location_fields(finding.edit_at),
        "other_edits": list(map(location_fields, finding.other_edits)),
        "owners": finding.owners,
        "related": [
            {
                "message": related.message,
                "object": asdict(related.object),
                "location": location_fields(related.location),
            }
            for related in finding.related
        ],
        "targets": finding.targets,
        "other_objects": [*map(asdict, finding.other_objects)],
        "environments": finding.environments,
        "when": finding.when,
        "fingerprint": finding.fingerprint,
        **({"values": finding.values} if finding.values else {}),
        **({"patch": finding.patch} if finding.patch else {}),
        **({"more_objects": [*map(asdict, more)]} if (more := finding.more_objects) else {}),
    }


def _fix(fix: FixOutcome) -> dict[str, Any]:
    return {
        "rule": fix.rule,
        "object": asdict(fix.object),
        "location": location_fields(fix.location),
        "edit_at": location_fields(fix.edit_at),
        "title": fix.title,
        "state": fix.state,
        "risk": fix.risk or None,
        "reason": fix.reason or None,
        "values": fix.values,
        "target": fix.target,
    }
