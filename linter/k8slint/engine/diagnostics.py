"""Turns findings into diagnostics: with lines, and merged across targets."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from k8slint.core.objects import Object
from k8slint.core.results import Diagnostic, ObjectName, RelatedLocation
from k8slint.core.targets import Target
from k8slint.engine.rules import Raised
from k8slint.inputs.locations import locate


def name_of(obj: Object) -> ObjectName:
    return ObjectName(obj.kind, obj.namespace, obj.name)


def fingerprints(raised: Sequence[Raised]) -> list[str]:
    """For each finding of a target, a name that stays the same when lines or documents move."""
    seen: Counter[str] = Counter()
    prints = []
    for each in raised:
        place, key = each.finding.place, each.finding.key
        steps = ".".join(step for step in place.path if type(step) is str)
        file = place.object.document.file.path
        identity = "\0".join(
            (each.rule.name, file, place.subject.group, str(place.subject), key or steps)
        )
        seen[identity] += 1
        content = f"{identity}\0{seen[identity]}".encode(errors="backslashreplace")
        prints.append(hashlib.sha256(content).hexdigest()[:32])
    return prints


def diagnose(target: Target, raised: Raised, fingerprint: str) -> Diagnostic:
    finding, subject = raised.finding, raised.finding.place.subject
    location = locate(finding.place)
    return Diagnostic(
        raised.rule.name,
        raised.severity,
        finding.message,
        finding.label,
        finding.consequence,
        finding.help,
        name_of(subject),
        location,
        tuple(
            RelatedLocation(each.message, name_of(each.place.subject), locate(each.place))
            for each in finding.related
        ),
        (target.name,),
        fingerprint,
    )


def merged(by_target: Iterable[list[Diagnostic]]) -> list[Diagnostic]:
    """The same rule at the same place in several targets is one finding, at its highest level."""
    groups: dict[object, list[Diagnostic]] = {}
    for diagnostics in by_target:
        # Counted, since distinct objects of one target can come from one line.
        seen: Counter[object] = Counter()
        for diagnostic in sorted(diagnostics, key=_order):
            spot = diagnostic.rule, str(diagnostic.location)
            groups.setdefault((spot, seen[spot]), []).append(diagnostic)
            seen[spot] += 1
    return sorted(map(_as_one, groups.values()), key=_order)


def _as_one(group: list[Diagnostic]) -> Diagnostic:
    if len(group) == 1:
        return group[0]
    worst = min(group, key=lambda each: (-each.severity, each.targets))
    return replace(worst, targets=tuple(sorted({name for each in group for name in each.targets})))


def _order(diagnostic: Diagnostic) -> tuple[object, ...]:
    location = diagnostic.location
    return location.path, location.line, location.column, diagnostic.rule, diagnostic.message
