"""Prepares the files that reports are written to. A report never overwrites an input file."""

import argparse
import json
import os
from collections.abc import Iterable
from contextlib import suppress

from k8slint.core.objects import File
from k8slint.core.results import UsageError
from k8slint.core.values import mapping, one_or_more, sequence
from k8slint.inputs.sources.registry import INPUT_ENDINGS, MARKERS
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import read_text
from k8slint.inputs.system.workspace import Workspace

_FILE_OPTIONS = ("config", "baseline", "write_baseline", "values", "plugin")
_OTHER_INPUT_ENDINGS = (".tpl", ".env", ".py")


def claim_report_files(paths: Iterable[str | None], options: argparse.Namespace) -> None:
    """Refuse input files, and empty old reports so that an interrupted run leaves no stale one."""
    workspace = Workspace()
    for path in refuse_input_files(paths, options):
        # /dev/stdout can be a link to the log file, which must not be emptied.
        if workspace.is_file(path) and not workspace.absolute(path).startswith("/dev/"):
            with suppress(OSError):  # The error is reported later, when the report is written.
                os.truncate(workspace.on_disk(path), 0)


def refuse_input_files(paths: Iterable[str | None], options: argparse.Namespace) -> list[str]:
    """Return the paths that name files. Stop if one of them is an input."""
    workspace = Workspace()
    files = [path for path in paths if path and path != "-"]
    given = [one_or_more(getattr(options, name, None)) for name in _FILE_OPTIONS]
    named = {workspace.real(path) for option_paths in given for path in option_paths}
    for path in files:
        if workspace.real(path) in named or _is_input(workspace, path):
            message = "the report would overwrite this input file; choose another file name"
            raise UsageError(message, path)
    return files


def _is_input(workspace: Workspace, path: str) -> bool:
    if not (source := decode(workspace.read_or_empty(path))).strip():
        return False
    name = os.path.basename(workspace.real(path))
    try:
        value = json.loads(source)
    except (ValueError, RecursionError):
        is_json = name.lower().endswith(".json")  # It may be a report that was cut short.
        has_input_ending = name.lower().endswith((*INPUT_ENDINGS, *_OTHER_INPUT_ENDINGS))
        if name in MARKERS or (has_input_ending and not is_json):
            return True
    else:
        is_baseline = "entries" in mapping(value)
        is_patch = any("op" in mapping(item) for item in sequence(value))
        if is_baseline or is_patch or name.startswith(("values", ".k8slint.")):
            return True
    return read_text(File(path, source), ()).has_objects
