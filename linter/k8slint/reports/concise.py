"""One line for each finding, as editors and grep take it."""

from k8slint.core.results import Diagnostic, Result
from k8slint.reports.details import headline
from k8slint.reports.terminal import Painter, printable


def render(result: Result, colour: bool = False) -> str:
    return "".join(_line(finding, Painter(colour)) for finding in result.findings)


def _line(finding: Diagnostic, paint: Painter) -> str:
    level, source = finding.severity.word, finding.location.source
    message = printable(headline(finding) + (f" (from {source})" if source else ""))
    heading = paint(level, f"{level}[{finding.rule}]")
    return f"{paint('bold', str(finding.location))}: {heading}: {message}\n"
