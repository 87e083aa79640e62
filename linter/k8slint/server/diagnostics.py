"""Turns findings and errors into the diagnostics of the protocol."""

import inspect
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types as lsp

from k8slint.core.objects import Location
from k8slint.core.results import Diagnostic, Problem
from k8slint.engine.command import Command
from k8slint.reports.details import (
    edit_verb,
    headline,
    help_lines,
    lines_to_edit,
    other_places,
    target_note,
)
from k8slint.reports.terminal import printable
from k8slint.server.texts import Texts

_SOURCE = "k8slint"
_MOST_OTHER_EDITS = 10
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}


class Shown(NamedTuple):
    """A diagnostic, and the real path of its file."""

    path: str
    diagnostic: lsp.Diagnostic
    # For a finding, these are its index in the result and the line to edit.
    finding: tuple[int, Location] | None = None


def shown_findings(
    findings: Sequence[Diagnostic], command: Command, texts: Texts
) -> Iterator[Shown]:
    """Yield a diagnostic at each line to edit of each finding."""
    links = {rule: _link_to(rule, command) for rule in {finding.rule for finding in findings}}
    for index, finding in enumerate(findings):
        for location in lines_to_edit(finding):
            if (place := texts.place(location)) is None:
                continue
            diagnostic = lsp.Diagnostic(
                range=place[1],
                message=_message(finding, location),
                severity=_SEVERITIES[finding.severity.word],
                code=finding.rule,
                code_description=links[finding.rule],
                source=_SOURCE,
                related_information=list(_related(finding, location, texts)),
                data={"fingerprint": finding.fingerprint, "environments": finding.environments},
            )
            yield Shown(place[0], diagnostic, (index, location))


def shown_error(error: Problem, texts: Texts) -> Shown | None:
    """Return the diagnostic of an error, or None if it belongs to no file."""
    place = texts.place(Location(error.path, error.line or 1, 1)) if error.path else None
    if place is None:
        return None
    message = printable(error.message)
    return Shown(place[0], lsp.Diagnostic(place[1], message, _SEVERITIES["error"], source=_SOURCE))


def _message(finding: Diagnostic, location: Location) -> str:
    lines = (
        headline(finding),
        finding.label,
        finding.consequence,
        target_note(finding),
        f"{edit_verb(location)} the value `{location.key}`" if location.key else "",
        *help_lines(finding),
    )
    return "\n".join(printable(line) for line in lines if line)


def _related(
    finding: Diagnostic, shown_at: Location, texts: Texts
) -> Iterator[lsp.DiagnosticRelatedInformation]:
    others = (location for location in lines_to_edit(finding) if location != shown_at)
    edits = [
        ("also edit this line, to fix the same problem in another target", location)
        for location in others
    ]
    for message, location in (*other_places(finding), *edits[:_MOST_OTHER_EDITS]):
        if place := texts.place(location):
            where = lsp.Location(texts.uri(place[0]), place[1])
            yield lsp.DiagnosticRelatedInformation(where, printable(message))


def _link_to(rule: str, command: Command) -> lsp.CodeDescription | None:
    """Link to the installed file that defines and documents a rule, which needs no network."""
    check = command.registry.rules[rule].check
    if inspect.isfunction(check):
        path = inspect.getfile(inspect.unwrap(check))
    elif configuration := command.settings.configuration:  # The rule is a policy.
        path = configuration.object.document.file.path
    else:
        return None
    return lsp.CodeDescription(Path(command.workspace.absolute(path)).as_uri())
