"""Renders two versions of a repository, and selects the clusters in which anything differs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache, cached_property
from typing import NamedTuple

from k8slint.core.ledger import sources_leading_to
from k8slint.core.objects import Location
from k8slint.core.results import Gap, UsageError
from k8slint.core.targets import Target
from k8slint.core.wording import listed
from k8slint.engine.clusters import ClusterPlan
from k8slint.engine.command import Command
from k8slint.engine.comparing.affected import affected_clusters, plans_by_digest
from k8slint.engine.config.setup import registry_of
from k8slint.inputs.changes.differences import RenderedVersion
from k8slint.inputs.changes.history import past_of_files, past_since
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.system.past import Past, PastWorkspace
from k8slint.inputs.system.workspace import Workspace
from k8slint.inputs.targets.inventory import Inventory
from k8slint.inputs.targets.units import Unit


class Side(NamedTuple):
    """The part of one version that is checked."""

    command: Command
    # The clusters that differ from the other version, and everything that is deployed to them.
    plans: Sequence[ClusterPlan]
    affected: Inventory
    # Only the units that differ themselves. Their gaps and errors are reported.
    changed: Inventory
    # The targets whose earlier version could not be rendered exactly.
    uncertain: set[Target]


class Versions:
    def __init__(self, past: Past, before: Side, now: Side, notices: Sequence[str]) -> None:
        self.past = past
        self.before = before
        self.now = now
        self.notices = notices
        self._changed_lines = cache(self._compare_lines)

    def has_changed(self, location: Location) -> bool:
        return not location.is_key_missing and location.line in self._changed_lines(location.path)

    def _compare_lines(self, path: str) -> set[int]:
        old, new = (
            decode(side.command.workspace.read_or_empty(path)).replace("\r", "").split("\n")
            for side in (self.before, self.now)
        )
        if old == new:
            return set()
        blocks = SequenceMatcher(None, old, new).get_opcodes()
        return {line + 1 for tag, _, _, a, b in blocks if tag != "equal" for line in range(a, b)}

    def newly_unchecked(self) -> list[Gap]:
        known = {(gap.path, gap.cause, gap.state) for gap in self.before.changed.ledger.gaps()}
        gaps = (gap for gap in self.now.changed.ledger.gaps() if gap.state != "left-out")
        return [gap for gap in gaps if (gap.path, gap.cause, gap.state) not in known]

    def is_newly_unchecked(self, source: str) -> bool:
        """Return whether less of a file or target is checked now than was before."""
        return not self._newly_unchecked.isdisjoint(sources_leading_to(source))

    @cached_property
    def _newly_unchecked(self) -> set[str]:
        old = _incomplete(self.before.affected)
        new = _incomplete(self.now.affected)
        return {subject for subject, _ in new - old}


def _incomplete(inventory: Inventory) -> set[tuple[str, object]]:
    return {
        (entry.subject, (entry.state, *sorted({gap.cause for gap in entry.gaps}), *entry.paths))
        for entry in inventory.ledger.entries
        if entry.is_incomplete
    }


def _past_of(command: Command, reference: str | None) -> Past:
    workspace = command.workspace
    settings = command.settings
    for path in settings.collect.helm.values:
        if not workspace.is_file(path):
            message = (
                "--since and --changed need a regular values file, not a pipe; "
                "save the values to a file"
            )
            raise UsageError(message, path)
    if reference is None:
        past = past_of_files(workspace, settings.collect.repository, settings.changed or ())
    else:
        past = past_since(workspace, settings.collect.repository, reference)
    # The edits that `--fix` is trying are part of the change, although they are not on disk.
    on_disk = workspace.with_drafts({})
    drafted = set(map(workspace.absolute, workspace.drafts)) - past.added - past.files.keys()
    return past | Past(files={path: on_disk.read(path) for path in drafted})


def compare(
    command: Command,
    reference: str | None,
    collect: Callable[[Command], Inventory],
    checks_all: bool = False,
) -> Versions:
    """Render both versions, and select what to check in each.

    `reference` is None for `--changed`. With `checks_all`, every cluster counts as affected.
    """
    past = _past_of(command, reference)
    earlier = PastWorkspace.of(command.workspace, past)
    old_command, notices = _with_settings_of(earlier, command)
    before = RenderedVersion(replace(collect(old_command), is_compared=True), past)
    now = RenderedVersion(replace(collect(command), is_compared=True), past)
    units = [*before.inventory.units, *now.inventory.units]
    own_files = [*old_command.settings.collect.own_files, *command.settings.collect.own_files]
    # The configuration and the baseline apply to every target.
    if now.changed_paths.overlapping(own_files):
        changed = set(units)
    else:
        changed = before.differing_from(now) | now.differing_from(before)

    uncertain = before.uncertain(now) | now.uncertain(before)
    plans = [plans_by_digest(old_command, before), plans_by_digest(command, now)]
    affected = {*plans[0], *plans[1]}
    if not checks_all:
        affected = affected_clusters(plans, (before, now), changed)
    old_plans = [plan for digest, plan in plans[0].items() if digest in affected]
    new_plans = [plan for digest, plan in plans[1].items() if digest in affected]
    old = _side(old_command, before, old_plans, changed, uncertain)
    new = _side(command, now, new_plans, changed, uncertain)
    if checks_all:
        old = old._replace(affected=before.inventory)
        new = new._replace(affected=now.inventory)
    unseen = dict(now.unseen_changes_from(before))
    absent = list(now.not_checked_out())
    selected = before.inventory.selected | now.inventory.selected
    has_anything = any(unit.target or unit.deployment for unit in selected)
    reported = replace(
        new.changed,
        units=[*new.changed.units, *absent],
        selected=new.changed.selected.union(absent),
        named=sorted(now.changed_paths.overlapping(now.inventory.paths)),
        unseen_changes=unseen,
        # If neither version has anything to check, --since fails as a full run does.
        is_compared=command.settings.changed is not None or has_anything,
    )
    notices += _notices(past, new, command.workspace)
    return Versions(past, old, new._replace(changed=reported), notices)


def _with_settings_of(earlier: Workspace, command: Command) -> tuple[Command, list[str]]:
    """Return the command for the earlier version, with its own configuration if that is valid."""
    current = command.settings
    notices = []
    try:
        old = command.settings_in(earlier) if command.settings_in else current
        written = [
            settings.configuration and settings.configuration.value for settings in (old, current)
        ]
        registry = command.registry if written[0] == written[1] else registry_of(old)
    except UsageError as error:
        old = current
        registry = command.registry
        notices = [
            "The earlier version was checked with the current configuration, "
            f"because its own configuration has an error: {error.problems[0]}"
        ]
    old = old._replace(accept=old.accept._replace(write_baseline=None))
    return replace(command, workspace=earlier, settings=old, registry=registry), notices


def _side(
    command: Command,
    version: RenderedVersion,
    plans: Sequence[ClusterPlan],
    changed: set[Unit],
    uncertain: set[Unit],
) -> Side:
    inventory = replace(version.inventory, named=())
    targets = {target for plan in plans for target in plan.targets}
    checked = [unit for unit in inventory.units if unit.target in targets]
    return Side(
        command,
        plans,
        affected=inventory.selecting([*checked, *changed]),
        changed=inventory.selecting(changed),
        uncertain={unit.target for unit in uncertain if unit.target and unit in version.digests},
    )


def _notices(past: Past, now: Side, workspace: Workspace) -> Iterator[str]:
    for path, notice in sorted(past.unknown.items()):
        if notice and (now.uncertain or not workspace.exists(path)):
            yield notice
    if now.uncertain and not past.unknown:
        names = listed(sorted(target.name for target in now.uncertain))
        yield (
            f"The earlier version of {names} needs a chart or a Git revision that is not on disk, "
            "so existing findings there may be shown as new."
        )
    if past.is_sparse:
        yield "This is a sparse checkout, so the files outside it were not checked."
