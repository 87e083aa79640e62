"""Finds the units that differ between two fully rendered versions of a repository."""

import os
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property

from k8slint.core.ledger import unchecked_entry
from k8slint.core.results import Gap
from k8slint.inputs.sources.helm.layout import is_encrypted
from k8slint.inputs.sources.renderers import GapFound, Pin, Pins
from k8slint.inputs.system import gitignore
from k8slint.inputs.system.past import Past
from k8slint.inputs.system.paths import PathSet
from k8slint.inputs.targets.inventory import Inventory
from k8slint.inputs.targets.loose import groups_near
from k8slint.inputs.targets.selection import units_using
from k8slint.inputs.targets.units import Unit


class RenderedVersion:
    """One version of a repository, with a digest of each of its units."""

    def __init__(self, inventory: Inventory, past: Past) -> None:
        self.inventory = inventory
        self._past = past
        self._workspace = inventory.run.workspace
        self.changed_paths = PathSet(self._workspace, past.changed)
        self._unseen = {unit: frozenset(self._unseen_inputs(unit)) for unit in inventory.units}
        self._pins = {unit: _pins_of(unit) for unit in inventory.units}
        self.digests = {
            unit: (_digest(unit), self._unseen[unit], frozenset(self._pins[unit].items()))
            for unit in inventory.units
        }
        self._by_key = {unit.deployment.key: unit for unit in inventory.units if unit.deployment}

    def uncertain(self, other: "RenderedVersion") -> set[Unit]:
        """Return the units whose earlier version could not be rendered exactly."""
        repinned = {unit for unit in self.digests if any(self._changed_pins(unit, other))}
        return repinned | self._users_of_unknown_files

    def _changed_pins(self, unit: Unit, other: "RenderedVersion") -> Iterator[Pin]:
        """Yield each pin that asks for another version than in `other`, but uses the same files."""
        if unit.deployment and (counterpart := other._by_key.get(unit.deployment.key)):
            for key, pin in self._pins[unit].items():
                if other._pins[counterpart].get(key, pin).version != pin.version:
                    yield pin

    @cached_property
    def _users_of_unknown_files(self) -> set[Unit]:
        workspace = self._workspace
        units = self.inventory.units
        unknown = PathSet(workspace, self._past.unknown)
        groups = {unit.target.name: unit for unit in units if unit.target and unit.target.loose}
        # A deleted file counts as a plain file, unless it was in a folder that a target watches.
        folders = (path for deployment in self.inventory.deployments for path in deployment.watched)
        removed = {
            workspace.relative(path) for path, notice in self._past.unknown.items() if notice
        }
        removed -= unknown.overlapping(path for path in folders if path != ".")
        deleted = [path for path in removed if not workspace.exists(path)]
        near = groups_near(deleted, [*groups], workspace)
        return units_using(units, unknown) | {groups[name] for name in near}

    def differing_from(self, other: "RenderedVersion") -> set[Unit]:
        known = set(other.digests.values())
        absent = PathSet(self._workspace, self._past.not_checked_out)
        unequal = {unit for unit, digest in self.digests.items() if digest not in known}
        unread = set(filter(self._has_unread_change, self.digests.keys() - unequal))
        return unequal.union(
            unread, self._users_of_unknown_files, units_using(self.inventory.units, absent)
        )

    def _has_unread_change(self, unit: Unit) -> bool:
        """Return whether a file has changed that the unit needs but could not read."""
        deployment = unit.deployment
        if deployment is None:
            return not unit.target and bool(self.changed_paths.overlapping(unit.paths))
        paths = list(deployment.unseen_paths)
        if (deployment.gaps or deployment.errors) and not unit.target:
            paths += [*deployment.files, *deployment.watched]
        return not all(
            map(deployment.is_other_environments_file, self.changed_paths.overlapping(paths))
        )

    def unseen_changes_from(self, before: "RenderedVersion") -> Iterator[tuple[Unit, Gap]]:
        """Yield each rendered unit in which the change affects a part that was not rendered."""
        gone = (before._by_key[key] for key in before._by_key.keys() - self._by_key.keys())
        # A target that has only moved has the same unrendered parts as before.
        moved = {part for unit in gone for part in before._unseen[unit]}
        for unit in self.inventory.selected - self._users_of_unknown_files:
            if not (unit.target and (deployment := unit.deployment)):
                continue
            earlier = before._by_key.get(deployment.key)
            known = before._unseen[earlier] if earlier else moved
            cause = unit.entries[0].cause or "missing-source"
            unmet = (pin for pin in self._changed_pins(unit, before) if not pin.is_satisfied)
            has_new_unseen_input = bool(self._unseen[unit] - known)
            if pin := next(unmet, None):
                reason = (
                    f"the target now asks for {pin.version}, "
                    "but the local copy that k8slint checked is not at that version"
                )
            elif has_new_unseen_input or self.changed_paths.overlapping(deployment.unseen_paths):
                reason = "the change affects a part of this target that could not be rendered"
            else:
                continue
            yield unit, deployment.gap(GapFound(reason, cause))

    def _unseen_inputs(self, unit: Unit) -> Iterator[Hashable]:
        deployment = unit.deployment
        read = self._workspace.read_or_empty
        if not (deployment and unit.output.gaps):
            return
        yield from deployment.unseen_inputs
        for renderer in deployment.renderers:
            yield from renderer.unseen_inputs()
        yield from filter(is_encrypted, map(read, deployment.generator_files))
        yield from (read(gap.path) for gap in unit.output.gaps if gap.cause == "template")

    def not_checked_out(self) -> Iterator[Unit]:
        """Yield a unit that fails the run for each changed folder that is not checked out."""
        run = self.inventory.run
        workspace = self._workspace
        walked = PathSet(workspace, self.inventory.paths)
        gaps: dict[Gap, None] = {}
        for path, reason in self._past.not_checked_out.items():
            if walked.overlapping([path]) and not gitignore.covers(workspace, run.excluded, path):
                while not workspace.exists(os.path.dirname(path)):
                    path = os.path.dirname(path)
                gaps[Gap(workspace.relative(path), reason, "missing-source")] = None
        for gap in gaps:
            yield Unit([unchecked_entry(run.stored_path(gap.path), gap)])


def _digest(unit: Unit) -> Hashable:
    """Return a value that is equal in two versions only if the unit's inputs and output are.

    The value contains the full texts. That is cheap, because Python hashes a string only once
    and the two versions share most strings.
    """
    deployment = unit.deployment
    # Errors are compared without their lines, which an unrelated edit can move.
    outcome = tuple(
        (tuple(entry.gaps), tuple(replace(error, line=None) for error in entry.errors))
        for entry in unit.entries
    )
    if deployment is None:
        return frozenset(unit.paths), tuple(_texts(unit)), outcome
    deployer = deployment.deployer
    settings = (
        deployment.namespace,
        deployment.autoscaler,
        deployment.has_unseen_values,
        deployment.has_unseen_patches,
        deployment.overriding_files,
        deployer and (deployer.spec or deployer.data),
        # If the target was rendered, the objects that it reads are part of its inputs or output.
        None if unit.target else [obj.data for obj in deployment.referenced_objects],
    )
    inputs = tuple(renderer.inputs() for renderer in deployment.renderers)
    return deployment.key, repr(settings), inputs, tuple(_texts(unit)), outcome


def _texts(unit: Unit) -> Iterator[Hashable]:
    for manifest in unit.output.manifests:
        file = manifest.template.written if manifest.template else manifest.file
        yield manifest.path, file and file.text


def _pins_of(unit: Unit) -> Pins:
    if unit.deployment is None:
        return {}
    parts = [unit.deployment.pins, *(renderer.pins() for renderer in unit.deployment.renderers)]
    return {key: pin for part in parts for key, pin in part.items()}
