"""Runs the user's own helm, kustomize and kubectl."""

import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

# kubectl logs each retry before it says what went wrong.
_LOG_LINE = re.compile(r"(?m)^[EWI]\d{4} [\d:.]+ +\d+ \S+\] .*\n")


class ProgramFailed(Exception):
    """With a message for the user, in the program's own words where it had any."""


class ProgramRefused(ProgramFailed):
    """It ran to its end, and did not take its input."""


def run_program(
    command: Sequence[str],
    seconds: float,
    environment: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> bytes:
    """What it prints. No shell is involved, so no argument is ever interpreted."""
    name = " ".join(command[:2])
    if (program := shutil.which(command[0])) is None:
        raise ProgramFailed(f"`{command[0]}` was not found on PATH; install it")
    try:
        done = subprocess.run(
            [program, *command[1:]],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            env=environment,
            cwd=cwd,
        )
    except subprocess.TimeoutExpired:
        raise ProgramFailed(f"`{name}` did not finish within {seconds:g} seconds") from None
    except (OSError, ValueError) as error:
        raise ProgramFailed(f"`{name}` could not be started: {error}") from None
    if done.returncode:
        said = _LOG_LINE.sub("", done.stderr.decode(errors="replace"))
        # Warnings come before the error itself.
        said = " ".join(re.split(r"(?mi)^error: ", said, maxsplit=1)[-1].split())
        said = said or f"exit status {done.returncode}"
        raise ProgramRefused(f"`{name}` failed: {said}")
    return done.stdout
