"""Descriptions of a finding, and paths, that several formats share."""

import os
import re
from collections.abc import Iterator

from k8slint.core.objects import STANDARD_INPUT, Location
from k8slint.core.results import Diagnostic, Result, Suggestion
from k8slint.core.wording import listed, plural
from k8slint.core.yaml_text import flow
from k8slint.reports.terminal import printable

_MOST_RELATED = 5
_MOST_ENVIRONMENTS = 12


def in_repository(path: str, result: Result) -> str:
    if path == STANDARD_INPUT:
        return path
    try:
        return os.path.relpath(path, result.root).replace(os.sep, "/")
    except ValueError:
        return path


def lines_to_edit(finding: Diagnostic) -> tuple[Location, ...]:
    return finding.edit_at, *finding.other_edits


def is_edited_elsewhere(finding: Diagnostic) -> bool:
    """Return whether the line to edit differs from the line that has the reported field."""
    return line_of(finding.edit_at) != line_of(finding.location)


def line_of(location: Location) -> str:
    return f"{location.path}:{location.line}"


def edit_verb(location: Location) -> str:
    return "add" if location.is_key_missing else "edit"


def _edit_note(location: Location) -> str:
    """Return what to do at a line to edit."""
    if not location.key:
        return f"edit {line_of(location)}"
    return f"{edit_verb(location)} the value `{location.key}` at {line_of(location)}"


def edit_notes(finding: Diagnostic) -> Iterator[str]:
    """Yield where to edit, unless that is only the line of the reported field."""
    if is_edited_elsewhere(finding) or finding.other_edits:
        yield _edit_note(finding.edit_at)
    for other in finding.other_edits[:_MOST_RELATED]:
        yield f"for another target, {_edit_note(other)}"
    if more := len(finding.other_edits[_MOST_RELATED:]):
        yield f"and {plural(more, 'more line')} to edit"
    if is_edited_elsewhere(finding):
        yield f"the reported field is at {line_of(finding.location)}"


def other_places(finding: Diagnostic) -> list[tuple[str, Location]]:
    """Return the places that explain a finding, apart from the lines to edit, with their labels."""
    places = [(related.message, related.location) for related in finding.related]
    if is_edited_elsewhere(finding):
        places.insert(0, (finding.label or "the reported field", finding.location))
    return places


def fix_note(suggestion: Suggestion) -> str:
    if suggestion.risk:
        return f"Unsafe fix: {suggestion.title}. Risk: {suggestion.risk}."
    return f"Fix: {suggestion.title}."


def origin_notes(location: Location) -> Iterator[str]:
    """Yield notes on how a line of a template or patch produced the reported field."""
    if not location.is_exact:
        yield "k8slint could not find the exact line in this file"
    if location.rendered:
        yield f"renders as `{location.rendered}`"
    if key := location.values_key:
        verb = "depends on" if key.is_condition else "comes from"
        where = line_of(key.location) if key.location else key.set_by
        yield f"{verb} the value `{key.key}` ({where})"


def target_note(finding: Diagnostic) -> str:
    """Return the targets and environments of a finding, unless its path makes them obvious."""
    path = finding.location.path
    environments = finding.environments
    suffixes = re.compile("|".join(re.escape(f" ({name})") for name in environments))
    names = list(dict.fromkeys(suffixes.sub("", target) for target in finding.targets))
    obvious = (name in (".", path) or path.startswith(f"{name}/") for name in names)
    notes = [] if len(names) < 2 and all(obvious) else [f"in {listed(names)}"]
    if environments:
        noun = "environments" if environments[1:] else "environment"
        in_environments = {suffixes.sub("", name) for name in finding.targets if name not in names}
        has_defaults = not in_environments.isdisjoint(finding.targets)
        defaults = ", and with the chart's default values" if has_defaults else ""
        notes.append(f"in the {noun} {listed(environments, most=_MOST_ENVIRONMENTS)}{defaults}")
    return "; ".join(notes)


def when_note(finding: Diagnostic) -> str:
    return f"when the chart is rendered with {', '.join(finding.when)}" if finding.when else ""


def headline(finding: Diagnostic) -> str:
    """Return the text of a finding for a format that has one line for it."""
    return ", ".join(filter(None, (finding.message, when_note(finding))))


def help_lines(finding: Diagnostic) -> Iterator[str]:
    """Yield the help, and the Helm values or the patch that would fix the finding."""
    if finding.help:
        yield f"help: {finding.help}"
    if finding.values:
        yield f"values: {flow(finding.values)}"
    if finding.patch:
        yield flow(finding.patch)


def description(finding: Diagnostic) -> list[str]:
    """Return what the text format shows apart from the excerpts, as printable lines."""
    related = [f"{line_of(other.location)}: {other.message}" for other in finding.related]
    more = len(related[_MOST_RELATED:]) + len(finding.more_objects)
    lines = [
        finding.message,
        finding.label,
        when_note(finding),
        *edit_notes(finding),
        *([f"from {finding.location.source}"] if finding.location.source else []),
        *origin_notes(finding.location),
        *related[:_MOST_RELATED],
        f"and {more:,} more" if more else "",
        finding.consequence,
        target_note(finding),
        *help_lines(finding),
    ]
    return [printable(line) for line in lines if line]
