"""Suppressions and baseline entries that match nothing, as far as this run can tell."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from k8slint.core.findings import Severity
from k8slint.core.objects import Location
from k8slint.core.results import Diagnostic, ObjectName
from k8slint.core.settings import Settings
from k8slint.core.wording import unknown_name
from k8slint.engine.check.diagnostics import Identity, fingerprint_of, stored_path
from k8slint.engine.check.suppression import Suppression
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.syntax.manifests import read_file
from k8slint.inputs.system.paths import is_within
from k8slint.inputs.targets.discovery import discover
from k8slint.inputs.targets.inventory import Inventory

if TYPE_CHECKING:
    from k8slint.engine.check.baseline import Entry

UNUSED = "unused-suppression"


@dataclass(frozen=True)
class Coverage:
    """What a run looked at. Of anything else it cannot say that a finding is gone."""

    settings: Settings
    inventory: Inventory
    # All rules, and those that were left out or crashed.
    known: Collection[str]
    idle: Collection[str]

    @cached_property
    def is_whole(self) -> bool:
        settings = self.settings
        if settings.changed or self.inventory.errors or "-" in settings.paths:
            return False
        everything = settings.configured_paths or (
            settings.config_folder if settings.configuration else settings.root,
        )

        def was_named(path: str) -> bool:
            return any(is_within(path, named) for named in settings.paths)

        if not settings.paths or all(map(was_named, everything)):
            return True
        if not all(any(is_within(path, top) for top in everything) for path in settings.paths):
            return False
        found = discover(everything, settings)
        return all(map(was_named, (*found.charts, *found.kustomizations))) and all(
            was_named(path) or not read_file(path, ()).is_manifest for path in found.files
        )

    @cached_property
    def _sources(self) -> set[str]:
        targets = self.inventory.targets
        loose = {stored_path(p, self.settings) for t in targets if not t.identity for p in t.files}
        return loose | {target.identity for target in targets}

    def has_seen(self, entry: "Entry") -> bool:
        source = entry.identity.source
        if entry.identity.rule in self.idle or self.inventory.errors:
            return False
        if source in self._sources:
            return True
        # It is gone, unless it is only out of this run's reach.
        path = os.path.join(self.settings.root, source)
        is_remote = " > " in source and self.inventory.skipped and not self.settings.fetch
        is_outside = os.path.exists(path) and not any(is_within(path, p) for p in self._roots)
        return not (is_remote or is_outside or source.startswith("<")) and self.is_whole

    @property
    def _roots(self) -> Iterable[str]:
        return (
            self.settings.paths or self.settings.configured_paths or (self.settings.config_folder,)
        )


def unused(
    suppressions: Iterable[Suppression],
    entries: Iterable["Entry"],
    coverage: Coverage,
    level: Severity,
) -> Iterator[Diagnostic]:
    # One annotation in a base is read once for each overlay, and one use is enough.
    by_place: dict[object, list[Suppression]] = {}
    everything = list(suppressions)
    for each in everything if not all(each.is_used for each in everything) else ():
        by_place.setdefault((str(each.locate()), each.rule), []).append(each)
    dead = [
        (group[0].locate(), group[0].rule, complaint)
        for group in by_place.values()
        if not any(each.is_used for each in group)
        and (complaint := _why_unused(group[0], coverage))
    ]
    for entry in entries:
        if not entry.is_used and entry.place and coverage.has_seen(entry):
            known = entry.identity
            message = f"the baseline's `{known.rule}` for {known.object} matches nothing"
            dead.append((locate(entry.place), known.rule, (message, "write the baseline again")))
    seen: Counter[Identity] = Counter()
    for location, rule, (message, cure) in dead:
        identity = Identity(stored_path(location.path, coverage.settings), UNUSED, rule, "")
        seen[identity] += 1
        yield _diagnostic(
            location, rule, message, cure, level, fingerprint_of(identity, seen[identity])
        )


def _why_unused(suppression: Suppression, coverage: Coverage) -> tuple[str, str] | None:
    rule, form = suppression.rule, suppression.form
    if suppression.expired_on:
        return f"this suppression expired on {suppression.expired_on}", "remove it, or renew it"
    if form != "entry" and not rule:
        example = (
            "`# k8slint: ignore[RULE] reason`" if form == "comment" else "rule names, with commas"
        )
        return f"this {form} names no rule, and so hides nothing", f"write {example}"
    if form != "entry" and rule not in coverage.known:
        return f"this {form} hides nothing", unknown_name("rule", rule, coverage.known)
    is_broad = not rule or "*" in rule
    may_be_idle = (
        bool(coverage.idle) if is_broad else any(r in coverage.idle for r in rule.split(","))
    )
    if (
        may_be_idle
        or coverage.inventory.errors
        or (suppression.needs_whole_run and not coverage.is_whole)
    ):
        return None
    what = f"`{rule}` finding" if rule else "finding"
    return f"this {form} matches no {what}", "remove it, or move it to where the finding is shown"


def _diagnostic(
    location: Location, rule: str, message: str, cure: str, level: Severity, fingerprint: str
) -> Diagnostic:
    subject = ObjectName("Suppression", None, rule)
    return Diagnostic(UNUSED, level, message, "", "", cure, subject, location, (), (), fingerprint)
