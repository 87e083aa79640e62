"""Where results and messages go."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

from k8slint.core.results import Problem, UsageError
from k8slint.reports.terminal import Painter, printable


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (
        stream.isatty() and os.environ.get("TERM") != "dumb"
    )


def print_errors(*problems: Problem) -> None:
    paint = Painter(wants_colour(sys.stderr))
    for problem in problems:
        print(f"{paint('error', 'error:')} {printable(str(problem))}", file=sys.stderr)


def print_notices(lines: Iterable[str]) -> None:
    sys.stdout.flush()
    for line in lines:
        print(printable(line), file=sys.stderr)


def write_report(report: str, path: str | None) -> None:
    """Write a report to a file, or to standard output if there is none."""
    if path in (None, "-"):
        sys.stdout.write(report)
        return
    try:
        os.makedirs(os.path.dirname(str(path)) or ".", exist_ok=True)
        with open(
            str(path), "w", encoding="utf-8", errors="backslashreplace", newline="\n"
        ) as file:
            file.write(report)
    except OSError as error:
        raise UsageError(f"cannot be written: {error.strerror}", path) from error
