"""Applies the configuration's `unchecked` list and `--allow-unchecked` to the ledger."""

import os
import re
from collections.abc import Iterator

from k8slint.core.ledger import LedgerEntry
from k8slint.core.objects import Place
from k8slint.core.results import Gap, State
from k8slint.core.values import one_or_more
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.gitignore import Patterns, covers


class Acceptances:
    """The gaps that the user has accepted, in the configuration or with `--allow-unchecked`."""

    def __init__(self, run: Run) -> None:
        self._run = run
        # The entries, by the file or folder name that they end in. Other entries are under "".
        self._entries: dict[str, list[tuple[Place, Patterns]]] = {}
        for place in run.settings.unchecked:
            globs = one_or_more(place.value.get("path"))
            patterns = run.patterns_of(globs)
            for name in set(map(_last_name, globs)) or {""}:
                self._entries.setdefault(name, []).append((place, patterns))

    def applied(self, entry: LedgerEntry) -> LedgerEntry:
        """Return the entry, marked as accepted if it is.

        An accepted error becomes a gap, so that it is still listed.
        """
        if entry.state in ("unchecked", "partial") and self.covering(entry):
            gaps = [*entry.gaps, *_as_gaps(entry)]
            state: State = "accepted" if entry.state == "unchecked" else "partial"
            return entry._replace(state=state, gaps=gaps, errors=())
        if self._run.settings.allow_unchecked and entry.fails and not entry.errors:
            return entry._replace(state="accepted")
        return entry

    def covering(self, entry: LedgerEntry) -> set[Place]:
        """Return the items of the configuration's `unchecked` list that accept this entry."""
        if not (self._entries and (gaps := [*entry.gaps, *_as_gaps(entry)])):
            return set()
        # A deployment with several gaps is matched by its main cause, which the summary shows.
        cause = entry.cause or gaps[0].cause
        # Older configurations accept a failed download as `render-failed`.
        former_name = "render-failed" if cause == "fetch-failed" else cause
        paths = [*entry.paths, *(gap.path for gap in gaps)]
        workspace = self._run.workspace
        names = {"", *(name for path in paths for name in workspace.absolute(path).split(os.sep))}
        return {
            place
            for name in names
            for place, patterns in self._entries.get(name, ())
            if place.value.get("cause") in (None, cause, former_name)
            and (
                "path" not in place.value
                or any(covers(workspace, patterns, path) for path in paths)
            )
        }


def _last_name(glob: str) -> str:
    """Return the name that a pattern ends in, or nothing if that has special characters."""
    name = glob.rstrip("/").rpartition("/")[2]
    return name if re.fullmatch(r"[\w-][\w.-]*", name, re.ASCII) else ""


def _as_gaps(entry: LedgerEntry) -> Iterator[Gap]:
    if entry.cause:
        for error in entry.errors:
            yield Gap(error.path or entry.subject, error.message, entry.cause)
