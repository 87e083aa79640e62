"""Baseline entries, and how an entry still matches a finding whose name has changed."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from k8slint.core.apis import CLUSTER_SCOPED
from k8slint.core.objects import Place
from k8slint.core.targets import Target, TargetKey
from k8slint.core.values import REDACTED
from k8slint.engine.check.matches import Identity, Match
from k8slint.inputs.sources.helm.layout import DEFAULT_RELEASE
from k8slint.inputs.sources.run import Run

FIELDS = ("source", "rule", "object", "key")
_OVERLAP = "selector-overlap"
_CLUSTER_SCOPED = {kind for _, kind in CLUSTER_SCOPED}
_NAMESPACE = re.compile(r"(?<= )[^/ ]+/")
_VARIABLE = re.compile(rf"\$\{{[^}}]*\}}|{REDACTED}")


@dataclass(eq=False, slots=True)
class BaselineEntry:
    identity: Identity
    # The other objects that the finding involved. A finding that involves one more is new.
    others: frozenset[str]
    # If this is false, the entry applies to its source in every environment.
    names_environment: bool
    place: Place | None = None
    # The targets in which the entry has hidden a finding.
    used_in: set[Target] = field(default_factory=set)

    @property
    def is_used(self) -> bool:
        return bool(self.used_in)

    def is_for(self, target: TargetKey) -> bool:
        """Return whether the entry applies to a target, given that it has the entry's source."""
        return not self.names_environment or self.identity.target == target

    @property
    def written(self) -> dict[str, Any]:
        fields: dict[str, Any] = {name: getattr(self.identity, name) for name in FIELDS}
        if self.names_environment:
            fields["environment"] = self.identity.environment
        if self.identity.cluster:
            fields["cluster"] = self.identity.cluster
        return fields | ({"with": sorted(self.others)} if self.others else {})


def without_false_namespace(name: str) -> str:
    """Drop the namespace that older baselines gave to cluster-scoped kinds such as StorageClass."""
    kind = name.partition(" ")[0]
    return _NAMESPACE.sub("", name, count=1) if kind in _CLUSTER_SCOPED else name


def aliases_of(match: Match, entries: Iterable[BaselineEntry]) -> list[BaselineEntry]:
    """Return the entries that hide a finding under another name.

    Such an entry was written when the chart was checked by itself, when a value in the name was
    not masked, when k8slint gave the object another name, or when overlapping
    selectors were reported in pairs.
    """
    identity = match.identity
    entries = list(entries)
    # The chart of an inferred release was checked before, without its real name and namespace.
    is_inferred = match.target.is_inferred
    former = [entry for entry in entries if is_inferred or entry.identity.source != identity.source]
    normalize = _normalizer_for(match)
    if identity.rule == _OVERLAP and match.others:
        return _pairs_covering(match, entries, normalize if former else str)
    others = set(map(normalize, match.others))
    was_renamed = REDACTED in repr(identity) or match.target.changed_name_parts
    candidates = entries if was_renamed else former
    for entry in candidates:
        if (
            normalize(entry.identity.object) == normalize(identity.object)
            and normalize(entry.identity.key) == normalize(identity.key)
            and match.target not in entry.used_in
            and others <= set(map(normalize, entry.others))
        ):
            return [entry]
    # A chart is no longer explored once it has an environment.
    kind = identity.object.partition(" ")[0]
    explored = (entry for entry in entries if is_inferred and entry.identity.is_explored)
    return [entry for entry in explored if entry.identity.object.startswith(f"{kind} in ")][:1]


def _pairs_covering(
    match: Match, entries: list[BaselineEntry], normalize: Callable[[str], str]
) -> list[BaselineEntry]:
    """Return the entries for pairs of objects that together cover one overlap of selectors."""
    subject = normalize(match.identity.object)
    others = set(map(normalize, match.others))
    pairs = [
        (entry, {normalize(entry.identity.object), *map(normalize, entry.others)})
        for entry in entries
    ]
    if not others <= {name for _, names in pairs if subject in names for name in names}:
        return []
    return [entry for entry, names in pairs if len(names & {subject, *others}) > 1]


def deployed_sources(match: Match, run: Run) -> set[str]:
    """Return the chart, overlay or files that a deployer points at, without their bases."""
    target = match.target
    if not (target.deployer or target.generator or match.rule.name == _OVERLAP):
        return set()
    files = {place.object.document.file.path for place in match.places}
    return set(map(run.stored_path, files | target.charts))


def former_sources(match: Match, run: Run) -> set[str]:
    """Return the finding's source, and the ones that it had before something deployed it."""
    deployed = deployed_sources(match, run)
    roots = map(run.stored_path, match.target.roots if deployed else ())
    return {match.identity.source, *deployed, *roots}


def _normalizer_for(match: Match) -> Callable[[str], str]:
    """Return a function that drops what a deployer adds to a name: its namespace and release."""
    names = [os.path.basename(chart) for chart in match.target.charts]
    if names:
        names += [DEFAULT_RELEASE, match.origin.release_name if match.origin else ""]
    added = {word for name in names for word in re.findall(r"\w+", name)}

    def normalize(written: str) -> str:
        for part in match.target.changed_name_parts:
            written = written.replace(part, "")
        words = re.findall(r"\w+", _VARIABLE.sub("", _NAMESPACE.sub("", written)))
        return " ".join(word for word in words if word not in added)

    return normalize
