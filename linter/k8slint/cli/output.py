"""Writes reports, errors and notices."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from k8slint.core.results import Problem, UsageError
from k8slint.reports.terminal import Painter, printable


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
    return is_terminal or bool(os.environ.get("FORCE_COLOR"))


def print_errors(*problems: Problem) -> None:
    paint = Painter(wants_colour(sys.stderr))
    for problem in problems:
        print(f"{paint('error', 'error:')} {printable(str(problem))}", file=sys.stderr)


def print_notices(lines: Iterable[str]) -> None:
    sys.stdout.flush()
    for line in lines:
        print(printable(line), file=sys.stderr)


def write_report(report: str, path: str | None) -> None:
    """Write a report to a file, or to standard output if no file is given."""
    if path is None or path == "-":
        sys.stdout.write(report)
        return
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(report, encoding="utf-8", errors="backslashreplace", newline="\n")
    except OSError as error:
        raise UsageError(f"cannot be written: {error.strerror}", path) from error
