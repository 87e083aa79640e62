"""Turns matches into diagnostics: with lines, and merged across targets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from k8slint.core.results import Diagnostic, RelatedLocation, name_of
from k8slint.core.values import Fields, dotted, mapping
from k8slint.engine.check.matches import Match
from k8slint.inputs.syntax.locations import locate

# A finding on thousands of objects names them all, and shows the lines of this many.
MOST_RELATED = 100


def diagnose(match: Match, values: Fields | None) -> Diagnostic:
    finding = match.finding
    cure = finding.help
    if values and finding.fix and finding.fix.edits[0].adds_annotation:
        cure += f"; in this chart, the values key `{_holder_in(values)}` sets it"
    return Diagnostic(
        rule=match.rule.name,
        severity=match.severity,
        message=finding.message,
        label=finding.label,
        consequence=finding.consequence,
        help=cure,
        object=name_of(finding.place.subject),
        location=match.location,
        related=tuple(
            RelatedLocation(
                each.message, name_of(each.place.subject), match.target.shown_at(locate(each.place))
            )
            for each in finding.related[:MOST_RELATED]
        ),
        targets=(match.target.name,) if match.target.name else (),
        environments=(match.target.environment,) if match.target.environment else (),
        fingerprint=match.fingerprint,
        values=values,
        when=match.when,
        more_objects=tuple(
            dict.fromkeys(name_of(each.place.subject) for each in finding.related[MOST_RELATED:])
        ),
    )


def _holder_in(values: Fields) -> str:
    path: tuple[str, ...] = ()
    while values:
        key = next(iter(values))
        path, values = (*path, key), mapping(values[key])
    return dotted(path[:-1])


def merged(diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """The same rule at the same place in several targets is one finding, at its highest level."""
    groups: dict[object, list[Diagnostic]] = {}
    # Counted, since distinct objects of one target can come from one line.
    seen: Counter[object] = Counter()
    for diagnostic in sorted(diagnostics, key=_order):
        spot = diagnostic.rule, str(diagnostic.location), diagnostic.location.source
        groups.setdefault((spot, seen[spot, diagnostic.targets]), []).append(diagnostic)
        seen[spot, diagnostic.targets] += 1
    return sorted(map(_as_one, groups.values()), key=_order)


def _as_one(group: list[Diagnostic]) -> Diagnostic:
    if len(group) == 1:
        return group[0]
    worst = min(group, key=lambda each: (-each.severity, len(each.when), each.targets))
    return replace(
        worst,
        other_objects=tuple(dict.fromkeys(e.object for e in group if e.object != worst.object)),
        targets=tuple(sorted({name for each in group for name in each.targets})),
        environments=tuple(sorted({name for each in group for name in each.environments})),
    )


def _order(diagnostic: Diagnostic) -> tuple[object, ...]:
    location = diagnostic.location
    return location.path, location.line, location.column, diagnostic.rule, diagnostic.message
