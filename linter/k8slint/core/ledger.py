"""What became of each deployment and each file that may hold a Kubernetes object."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from k8slint.core.causes import Cause
from k8slint.core.results import Coverage, Gap, Problem, State


class Entry(NamedTuple):
    # A deployment's identity, or a file's path from the repository's root, as baselines have them.
    subject: str
    state: State
    # Only an unchecked deployment fails a run. A file may never have been meant for a cluster.
    is_deployment: bool = False
    gaps: Sequence[Gap] = ()
    errors: Sequence[Problem] = ()
    # For a deployment that is not checked whole: why, and the paths that it is known by.
    cause: Cause | None = None
    paths: Sequence[str] = ()

    @property
    def fails(self) -> bool:
        return self.is_deployment and self.state == "unchecked"


class Ledger:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._not_whole: set[str] = set()

    def record(self, entry: Entry) -> None:
        self.entries.append(entry)
        if entry.state not in ("checked", "left-out"):
            self._not_whole.add(entry.subject)

    def add_gap(self, subject: str, gap: Gap) -> None:
        """To a deployment that is recorded already, which is then checked only in part."""
        index, entry = next(
            (index, each)
            for index, each in enumerate(self.entries)
            if each.subject == subject and each.state in ("checked", "partial")
        )
        gaps, cause = [*entry.gaps, gap], entry.cause or gap.cause
        self.entries[index] = entry._replace(state="partial", gaps=gaps, cause=cause)

    def missed(self, subject: str) -> bool:
        """Whether some or all of it went unchecked."""
        return subject in self._not_whole

    @property
    def missed_any(self) -> bool:
        return bool(self._not_whole)

    @property
    def errors(self) -> Iterator[Problem]:
        return (error for entry in self.entries for error in entry.errors)

    def gaps(self) -> list[Gap]:
        """Each once. One that several deployments share fails the run if any of them does."""
        found: dict[Gap, Gap] = {}
        for entry in sorted(self.entries, key=lambda each: each.fails):
            for gap in entry.gaps:
                found[gap] = replace(gap, state=entry.state, fails=entry.fails)
        return sorted(found.values(), key=lambda gap: (gap.path, gap.reason))

    def coverage(self) -> Coverage:
        deployments = [entry for entry in self.entries if entry.is_deployment]
        states = Counter(entry.state for entry in deployments)

        def causes(state: State) -> dict[Cause, int]:
            found = sorted(each.cause for each in deployments if each.cause and each.state == state)
            return dict(Counter(found).most_common())

        return Coverage(
            checked=states["checked"],
            partial=states["partial"],
            unchecked=states["unchecked"],
            accepted=states["accepted"],
            files=sum(
                bool(each.gaps) and not each.is_deployment and each.state != "left-out"
                for each in self.entries
            ),
            unchecked_causes=causes("unchecked"),
            accepted_causes=causes("accepted"),
        )
