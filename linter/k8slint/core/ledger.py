"""Records whether each target, and each file that may hold a Kubernetes object, was checked."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from k8slint.core.causes import Cause
from k8slint.core.results import Coverage, Gap, Problem, State
from k8slint.core.wording import plural


class LedgerEntry(NamedTuple):
    # The source of a target or the path of a file, in the form that a baseline stores.
    subject: str
    state: State
    # Only an unchecked target fails a run. A file may never have been meant for a cluster.
    is_deployment: bool = False
    gaps: Sequence[Gap] = ()
    errors: Sequence[Problem] = ()
    # If a target is not fully checked, these are the cause and the paths that identify it.
    cause: Cause | None = None
    paths: Sequence[str] = ()

    @property
    def fails(self) -> bool:
        return self.is_deployment and self.state == "unchecked"

    @property
    def is_incomplete(self) -> bool:
        return self.state not in ("checked", "left-out")

    def with_gap(self, gap: Gap) -> "LedgerEntry":
        state = "partial" if self.state == "checked" else self.state
        return self._replace(state=state, gaps=[*self.gaps, gap], cause=self.cause or gap.cause)


def unchecked_entry(subject: str, gap: Gap, fails: bool = True) -> LedgerEntry:
    """Return the entry of something that seems to be deployed, but that no source can render."""
    return LedgerEntry(subject, "unchecked", fails, [gap], cause=gap.cause, paths=[gap.path])


def failed_download(error: Problem) -> str | None:
    """Return the message without the target's name, if it is about a download that failed."""
    match = re.match(r"(?s)(?:[^`]*?: )?(cannot fetch .*)", error.message)
    return match[1] if match else None


def sources_leading_to(source: str) -> Iterator[str]:
    """Yield the source of each target that leads to this one, as a baseline writes them."""
    return accumulate(source.split(" > "), "{} > {}".format)


class Ledger:
    def __init__(self, entries: Iterable[LedgerEntry]) -> None:
        self.entries = tuple(entries)
        self._incomplete = {entry.subject for entry in self.entries if entry.is_incomplete}

    def missed(self, source: str) -> bool:
        """Return whether any part of a file or target, or of what deploys it, was not checked."""
        return not self._incomplete.isdisjoint(sources_leading_to(source))

    @property
    def missed_any(self) -> bool:
        return bool(self._incomplete)

    @property
    def errors(self) -> Iterator[Problem]:
        """Yield the errors. A failed download is reported once, however many targets need it."""
        errors = [error for entry in self.entries for error in entry.errors]
        counts = Counter(map(failed_download, errors))
        for error in errors:
            if (download := failed_download(error)) is None:
                yield error
            elif count := counts.pop(download, 0):
                more = f" (also needed by {plural(count - 1, 'other target')})" if count > 1 else ""
                yield replace(error, message=error.message + more)

    def gaps(self) -> list[Gap]:
        """Return each gap once. A shared gap fails the run if any target that has it does."""
        found: dict[Gap, Gap] = {}
        for entry in sorted(self.entries, key=lambda entry: entry.fails):
            for gap in entry.gaps:
                found[gap] = replace(gap, state=entry.state, fails=entry.fails)
        return sorted(found.values(), key=lambda gap: (gap.path, gap.reason))

    def coverage(self) -> Coverage:
        states = Counter(entry.state for entry in self.entries if entry.is_deployment)
        paths_by_cause: dict[Cause, list[str]] = {}
        failed = set()
        for entry in self.entries:
            if entry.fails and entry.cause:
                path = next(iter(entry.paths), ".")
                paths_by_cause.setdefault(entry.cause, []).append(path)
                if entry.errors:
                    failed.add((entry.cause, path))
        causes = sorted(paths_by_cause, key=lambda cause: (-len(paths_by_cause[cause]), cause))
        files = (entry for entry in self.entries if entry.gaps and not entry.is_deployment)
        return Coverage(
            checked=states["checked"],
            partial=states["partial"],
            unchecked=states["unchecked"],
            accepted=states["accepted"],
            files=sum(
                entry.state != "left-out" and entry.gaps[0].cause != "unknown-value"
                for entry in files
            ),
            unchecked_causes={cause: sorted(paths_by_cause[cause]) for cause in causes},
            failed=tuple(sorted(failed)),
        )
