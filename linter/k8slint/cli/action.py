"""The entry point of the GitHub Action. Inputs come from environment variables, not a shell."""

import io
import json
import os
import secrets
import shlex
import sys
import tempfile
from pathlib import Path

from k8slint.cli.main import main as k8slint
from k8slint.cli.main import prepare_process
from k8slint.cli.output import print_errors
from k8slint.core.results import Problem


def main() -> int:
    prepare_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        reports = {name: Path(folder, name) for name in ("github", "markdown", "json")}
        # The log shows lines of users' files, which GitHub must not run as workflow commands.
        token = secrets.token_hex(16)
        print(f"::stop-commands::{token}")
        try:
            status = k8slint(_arguments(reports))
        except ValueError as error:
            message = "cannot split the Action's `paths` or `args` input; check its quotes"
            print_errors(Problem(None, None, f"{message}: {error}"))
            status = 2
        finally:
            print(f"::{token}::")
        written = {name: p.read_text(encoding="utf-8") for name, p in reports.items() if p.exists()}
    print(
        written.get("github", "::error title=k8slint::k8slint could not run; see the log.\n"),
        end="",
    )
    _append("GITHUB_STEP_SUMMARY", written.get("markdown", ""))
    result = json.loads(written.get("json", "{}"))
    levels = result.get("summary", {}).get("findings", {})
    outputs = {
        **{f"{level}s": levels.get(level, 0) for level in ("error", "warning", "note")},
        "findings": sum(levels.values()),
        "cured": len(result.get("cured", ())),
        "problems": len(result.get("errors", ())),
        "unchecked": result.get("summary", {}).get("coverage", {}).get("unchecked", 0),
        "exit-code": status,
    }
    _append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))
    return status


def _arguments(reports: dict[str, Path]) -> list[str]:
    arguments = ["check", *(f"--report={name}={path}" for name, path in reports.items())]
    for name in ("config", "baseline", "fail-on", "since"):
        if value := _input(name):
            arguments.append(f"--{name}={value}")
    for name in ("allow-unchecked", "fetch", "run-commands"):
        if (value := _input(name).lower()) not in ("", "false"):
            # The parser reports an error for any value other than `true`.
            arguments.append(f"--{name}" + ("" if value == "true" else f"={value}"))
    if sarif := _input("sarif-file"):
        arguments.append(f"--report=sarif={sarif}")
    lines = [line.strip() for line in _input("paths").splitlines() if line.strip()]
    paths = [p for line in lines for p in ([line] if os.path.exists(line) else shlex.split(line))]
    return [*arguments, *shlex.split(_input("args")), "--", *paths]


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)


if __name__ == "__main__":
    sys.exit(main())
