"""The reports of `drain --against`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import NamedTuple

from k8slint.core.differences import AutoscalerComparison, Difference, EffectKind
from k8slint.core.grouping import grouped
from k8slint.core.wording import plural
from k8slint.reports.details import line_of
from k8slint.reports.drain.folding import Folding, more_line
from k8slint.reports.drain.frames import framed_markdown, framed_text, markdown_section
from k8slint.reports.drain.wording import unchecked_lines
from k8slint.reports.json import dumps, errors_and_gaps, location_fields
from k8slint.reports.terminal import Painter, printable

_TITLES: dict[EffectKind, str] = {
    "loses_protection": "Loses protection from eviction",
    "starts_pinning": "Starts to block nodes",
    "outages": "Goes down when one node is removed",
    "left_behind": "Stays on a node group",
    "stops_pinning": "Stops blocking nodes",
    "unread_annotations": "Has annotations that would be ignored",
}
_ANNOTATION_KEY = re.compile(r"[\w.-]+/[\w.-]+")
# Without `--verbose`, these limits shorten each section of the text.
_MOST_CAUSES = 10
_MOST_ENTRIES = 5


class _SharedEdit(NamedTuple):
    """The objects that are changed by editing the same lines, such as those of one template."""

    names: str
    where: str
    objects: int


class _SharedCause(NamedTuple):
    """The entries that have the same explanations, each of which is a pair of why and fix."""

    explanations: tuple[tuple[str, str], ...]
    entries: list[_SharedEdit]

    @property
    def objects(self) -> int:
        return sum(entry.objects for entry in self.entries)


_Sections = dict[str, list[_SharedCause]]


def render_text(result: AutoscalerComparison, colour: bool = False, verbose: bool = False) -> str:
    paint = Painter(colour)
    folding = Folding(verbose)
    sections = _sections(result, folding)
    blocks = [
        [paint("bold", title), *(f"  {printable(line)}" for line in _cause_lines(causes, folding))]
        for title, causes in sections.items()
    ]
    return framed_text(_headline(result, sections), blocks, _notes(result, verbose), paint)


def _cause_lines(causes: Sequence[_SharedCause], folding: Folding) -> Iterator[str]:
    shown_causes, hidden_causes = folding.split(causes, _MOST_CAUSES)
    for cause in shown_causes:
        shown, hidden = folding.split(cause.entries, _MOST_ENTRIES)
        for entry in shown:
            yield f"{entry.names} ({entry.where})" if entry.where else entry.names
        if hidden:
            yield more_line(sum(entry.objects for entry in hidden))
        for why, fix_hint in cause.explanations:
            yield f"  {why}"
            if fix_hint:
                yield f"    fix: {fix_hint}"
    if hidden_causes:
        yield more_line(sum(cause.objects for cause in hidden_causes), "for other reasons")


def render_markdown(result: AutoscalerComparison, verbose: bool = False) -> str:
    sections = _sections(result, Folding(verbose))
    lines = []
    for title, causes in sections.items():
        rows = [row for cause in causes for row in _markdown_rows(cause)]
        lines += markdown_section(title, ("What", "Where", "Why", "Fix"), rows, verbose)
    return framed_markdown(
        _headline(result, sections), lines, _notes(result, verbose), result.errors
    )


def _markdown_rows(cause: _SharedCause) -> Iterator[tuple[str, ...]]:
    first, *others = cause.entries
    whys = "; ".join(why for why, _ in cause.explanations)
    fixes = "; ".join(dict.fromkeys(fix_hint for _, fix_hint in cause.explanations if fix_hint))
    yield first.names, first.where, whys, fixes
    for entry in others:
        yield entry.names, entry.where, "as above", "as above" if fixes else ""


def render_json(result: AutoscalerComparison) -> str:
    lists: dict[str, object] = {
        kind: [
            {
                **asdict(difference.object),
                "target": difference.target,
                "why": difference.why,
                "cure": difference.fix_hint,
                "location": location_fields(difference.location),
            }
            for difference in result.differences
            if difference.kind == kind
        ]
        for kind in _TITLES
    }
    summary = {
        "autoscaler": result.autoscaler,
        "against": result.against,
        "notices": result.notices,
    }
    return dumps(
        {"version": 1, **lists, **errors_and_gaps(result.errors, result.gaps), "summary": summary}
    )


def _sections(result: AutoscalerComparison, folding: Folding) -> _Sections:
    """Return the causes under each title. The cause that affects the most objects is first."""
    shows_targets = len({difference.target for difference in result.differences}) > 1
    by_kind = grouped(_by_object(result.differences), lambda differences: differences[0].kind)
    sections = {}
    for kind, title in _TITLES.items():
        causes = []
        for explanations, objects in grouped(by_kind.get(kind, ()), _explanations).items():
            by_edit = grouped(objects, lambda found: _where(found) or found[0].object)
            entries = [_entry(group, shows_targets, folding) for group in by_edit.values()]
            causes.append(_SharedCause(explanations, entries))
        if causes:
            sections[title] = sorted(causes, key=lambda cause: -cause.objects)
    return sections


def _by_object(differences: Sequence[Difference]) -> Iterator[list[Difference]]:
    """Yield the differences of one kind for one object in one target.

    If anything else changes for an object, its ignored annotations are listed with that change.
    An outage is listed with the lost protection that causes it.
    """
    for found in grouped(differences, lambda item: (item.object, item.target)).values():
        by_kind = grouped(found, lambda difference: difference.kind)
        if "loses_protection" in by_kind:
            by_kind["loses_protection"] += by_kind.pop("outages", ())
        first, *others = (by_kind[kind] for kind in _TITLES if kind in by_kind)
        if others and "unread_annotations" in by_kind:
            annotations = others.pop()
            first += [item for item in annotations if not _repeats(item, first)]
        yield first
        yield from others


def _repeats(annotation: Difference, differences: Sequence[Difference]) -> bool:
    """Return whether a lost protection already asks for the annotation that replaces this one."""
    replacements = set(_ANNOTATION_KEY.findall(annotation.fix_hint))
    return any(
        replacements.intersection(_ANNOTATION_KEY.findall(difference.fix_hint))
        for difference in differences
        if difference.kind == "loses_protection"
    )


def _explanations(differences: Sequence[Difference]) -> tuple[tuple[str, str], ...]:
    return tuple((difference.why, difference.fix_hint) for difference in differences)


def _where(differences: Sequence[Difference]) -> str:
    locations = filter(None, (difference.location for difference in differences))
    return ", ".join(dict.fromkeys(map(line_of, locations)))


def _entry(
    group: Sequence[Sequence[Difference]], shows_targets: bool, folding: Folding
) -> _SharedEdit:
    objects = dict.fromkeys(differences[0].object for differences in group)
    names = folding.listed(objects)
    if shows_targets:
        names += f" in {folding.listed((differences[0].target for differences in group), most=2)}"
    return _SharedEdit(names, _where(group[0]), len(objects))


def _headline(result: AutoscalerComparison, sections: _Sections) -> list[str]:
    if not result.against:
        return ["There are no workloads to compare."]
    move = f"From {result.autoscaler} to {result.against}"
    if not sections:
        return [f"{move}, nothing changes."]
    counts = [
        f"{title}: {plural(sum(cause.objects for cause in causes), 'object')}."
        for title, causes in sections.items()
    ]
    return [f"{move}:", *counts]


def _notes(result: AutoscalerComparison, verbose: bool) -> list[str]:
    return [*unchecked_lines(result.gaps, verbose), *result.notices]
