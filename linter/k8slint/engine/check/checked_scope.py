"""What a run checked. Only within this scope does a missing finding mean that it is resolved."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from k8slint.core.findings import Rule
from k8slint.engine.check.baseline_entries import BaselineEntry
from k8slint.inputs.syntax.manifests import read_file
from k8slint.inputs.targets.discovery import Discovered, walk
from k8slint.inputs.targets.inventory import Inventory
from k8slint.inputs.targets.units import Unit


@dataclass(frozen=True, eq=False)
class CheckedScope:
    """What a run has checked, which decides whether an unused entry may be reported."""

    inventory: Inventory
    # A rule crashed, so any finding may be missing.
    has_crashed: bool
    known_rules: Mapping[str, Rule]
    # The rules that did not run on every target.
    disabled_rules: Collection[str]
    # A rule that runs by default is disabled. A suppression of all rules may be meant for it.
    has_disabled_default_rule: bool
    # The charts that were explored completely.
    explored_charts: Collection[str]

    @cached_property
    def has_errors(self) -> bool:
        return self.has_crashed or bool(self.inventory.errors)

    @cached_property
    def is_whole(self) -> bool:
        """Return whether the run's paths include everything that a run without paths checks."""
        run = self.inventory.run
        settings = run.settings
        workspace = run.workspace
        if not self.inventory.is_all_selected or self.has_errors or "-" in settings.paths:
            return False
        everything = settings.configured_paths or (settings.config_folder or settings.repository,)

        def is_under(tops: Iterable[str], path: str) -> bool:
            return any(workspace.is_within(path, top) for top in tops)

        def is_missed(item: object) -> bool:
            if isinstance(item, Discovered):
                return not is_under(settings.paths, item.deployment.path or ".")
            if isinstance(item, str) and not is_under(settings.paths, item):
                return read_file(workspace, item, ()).is_manifest
            return False

        if not settings.paths or all(is_under(settings.paths, top) for top in everything):
            return True
        are_inside = all(is_under(everything, path) for path in settings.paths)
        return are_inside and not any(map(is_missed, walk(everything, run)))

    @cached_property
    def _sources(self) -> set[str]:
        # Some rules report nothing in a target that has a file which cannot be parsed.
        targets = [
            target for target in self.inventory.targets if not (self.has_errors and target.partial)
        ]
        stored_path = self.inventory.run.stored_path
        plain_files = {
            stored_path(path) for target in targets if not target.identity for path in target.files
        }
        return plain_files | {target.source for target in targets}

    @cached_property
    def _not_fully_checked(self) -> dict[str, list[Unit]]:
        """Return the units that were not selected, or have a gap or an error, by source."""
        found: dict[str, list[Unit]] = {}
        for unit in self.inventory.units:
            has_gap = unit.output.gaps or unit.output.errors
            if unit.deployment and (has_gap or unit not in self.inventory.selected):
                found.setdefault(unit.deployment.source, []).append(unit)
        return found

    def may_be_needed_elsewhere(self, entry: BaselineEntry) -> bool:
        """Return whether a baseline entry may hide a finding that this run could not see."""
        return any(
            unit.deployment
            and entry.is_for(unit.deployment.key)
            and unit.target not in entry.used_in
            for unit in self._not_fully_checked.get(entry.identity.source, ())
        )

    def has_unexplored_chart(self, source: str) -> bool:
        """Return whether a source has a chart that was not fully explored. "" means any source."""
        stored_path = self.inventory.run.stored_path
        return any(
            target.source not in self.explored_charts
            and stored_path(chart) not in self.explored_charts
            for target in self.inventory.targets
            if source in ("", target.source) and (target.is_bare or target.is_test)
            for chart in target.charts
        )

    def would_have_found(self, entry: BaselineEntry) -> bool:
        """Return whether this run would have made the entry's finding, if it were still there."""
        identity = entry.identity
        source = identity.source
        run = self.inventory.run
        is_missed = self.inventory.ledger.missed(source) or self.may_be_needed_elsewhere(entry)
        if identity.rule in self.disabled_rules or self.has_crashed or is_missed:
            return False
        path = os.path.join(run.settings.repository, source)
        if identity.is_explored and (source in self._sources or run.workspace.exists(path)):
            return source in self.explored_charts
        if source in self._sources:
            return True
        # The source no longer exists, unless it is only outside the paths of this run.
        is_outside = run.workspace.exists(path) and not any(
            run.workspace.is_within(path, top)
            for top in run.settings.paths or run.settings.default_paths
        )
        return not (is_outside or source.startswith("<")) and self.is_whole
