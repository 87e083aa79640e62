"""Checks that drafted fixes resolve their findings, and do nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from k8slint.core.findings import Severity
from k8slint.core.grouping import grouped, paired
from k8slint.core.objects import Edit, Place
from k8slint.core.results import Problem
from k8slint.core.values import dotted
from k8slint.engine.check.changes import Change, Ranking, options_for
from k8slint.engine.check.matches import Match
from k8slint.engine.check.review import Review
from k8slint.inputs.syntax.field_changes import (
    FieldChange,
    changes_between,
    identity_of,
    intended_changes,
)
from k8slint.inputs.targets.inventory import Inventory
from k8slint.inputs.targets.units import Unit

# The changes that are tried together, each for one finding.
Batch = Mapping[Match, Change]


class FailedProof(NamedTuple):
    """A problem with the drafted files, and the findings whose changes may have caused it."""

    suspects: Sequence[Match]
    reason: str


_BREAKS = "the edited files would fail to parse or render"


def failed_fixes(
    batch: Batch, before: Review, after: Review, unsafe: bool
) -> Iterator[FailedProof]:
    """Yield each fix that does not resolve its finding, or that causes a new finding."""
    if set(map(_without_line, after.result.errors)) - set(map(_without_line, before.result.errors)):
        survivors = {target.name for target in after.inventory.targets}
        broken = [match for match in batch if match.target.name not in survivors]
        yield from (FailedProof([match], _BREAKS) for match in broken)
        yield from () if broken else [FailedProof(list(batch), _BREAKS)]
        return
    unfixed = [match for match in before.evaluation.matches if match not in batch]
    fixed = {match.identity: match for match in batch}
    standing = set(after.acceptance.standing)
    keys = [attrgetter("identity")]
    pairs = paired(
        unfixed, after.evaluation.matches, keys, lambda old, new: new.severity <= old.severity
    )
    for match in (new for old, new in pairs if new and not old):
        old = fixed.get(match.identity)
        if old and not _is_uncovered(match, old, batch[old]):
            yield FailedProof([old], "the edit would not resolve the finding")
        elif match in standing:
            names = {match.identity.object, *match.others}
            suspects = [one for one in batch if names & {one.identity.object, *one.others}]
            if match.severity < Severity.WARNING:
                # A new note is worth accepting in exchange for a warning, but not for another note.
                suspects = [one for one in suspects if one.severity < Severity.WARNING]
                if not suspects:
                    continue
            if _is_fixed_next(match, after, unsafe):
                continue
            nearby = [one for one in suspects if one.target.name == match.target.name]
            reason = (
                f"the edit would lead to a new `{match.rule.name}` finding: {match.finding.message}"
            )
            yield FailedProof(nearby or suspects or list(batch), reason)


def _is_uncovered(match: Match, old: Match, change: Change) -> bool:
    """Return whether a finding is about a value in another file, which the fixed one overrode."""
    return change.fix.changes != "edited fields" and match.location.path != old.location.path


def _is_fixed_next(match: Match, review: Review, unsafe: bool) -> bool:
    """Return whether the next round can apply the preferred fix of a new finding.

    Its other fixes do not count, because they may undo what the first edit achieved.
    """
    fix = match.finding.fix
    if fix is None or (fix.risk and not unsafe):
        return False
    options = options_for([match], review.inventory.run).values()
    return any(change.fix is fix for own in options for change in own.changes)


def _without_line(problem: Problem) -> Problem:
    return replace(problem, line=None)


def harmful_fixes(
    batch: Batch, ranking: Ranking, before: Inventory, after: Inventory
) -> Iterator[FailedProof]:
    """Yield each fix that changes a field of any target that no finding there asks to change."""
    intended: dict[str, set[FieldChange]] = {}
    # A deployer, or a ConfigMap of values, changes with the values or patches that it passes on.
    carriers = set()
    # Text that these targets ignored should now take effect, and may change any field.
    unrestricted = set()
    changes = {change.signature: change for change in batch.values()}.values()
    for match, change in (pair for one in changes for pair in ranking.wanting(one)):
        if not any(target.identity for target in match.targets):
            continue
        edits = _edits_to_deployed_fields(change)
        for target in match.targets:
            intended.setdefault(target.name, set()).update(intended_changes(edits))
            if change.fix.changes == "any field":
                unrestricted.add(target.name)
        edited = {edit.place.object for edit in edits}
        through = change.through if change.key or not edits else ()
        others = filter(None, (*through, match.target.deployer))
        carriers |= {identity_of(obj) for obj in others if obj not in edited}
    later = _by_key(after)
    for key, unit in _by_key(before).items():
        name = unit.target.name if unit.target else key[0]
        changed = _changes_to(unit, later.get(key))
        if name in unrestricted and key in later and later[key].target:
            own = [match for match in batch if match.target.name == name]
            if own and changed == {}:
                yield FailedProof(
                    own,
                    "the suggested key would have no effect either; check the template",
                )
            continue
        if changed is None:
            reason = f"the edit would add or remove objects of {name}, or stop it from rendering"
            yield FailedProof(_suspects(batch, ranking, unit, None), reason)
            continue
        for field, place in changed.items():
            origin = place.object.document.file.origin
            is_expected = field in intended.get(name, ()) or field.object in carriers
            if not (is_expected or (origin and origin.is_random(place))):
                reason = (
                    f"the edit would also change `{dotted(place.path)}` of {place.object} in {name}"
                )
                yield FailedProof(_suspects(batch, ranking, unit, field), reason)


def _edits_to_deployed_fields(change: Change) -> Sequence[Edit]:
    return change.fix.edits if change.fix.changes == "edited fields" else ()


def _by_key(inventory: Inventory) -> dict[tuple[str, object, int], Unit]:
    """Return the deployments by a key that is the same before and after an edit."""
    pairs = ((unit.deployment, unit) for unit in inventory.units if unit.deployment)
    groups = grouped(pairs, lambda pair: (pair[0].name, pair[0].key))
    return {(*key, at): unit for key, own in groups.items() for at, (_, unit) in enumerate(own)}


def _changes_to(unit: Unit, later: Unit | None) -> dict[FieldChange, Place] | None:
    if later is None or len(unit.output.manifests) != len(later.output.manifests):
        return None
    found: dict[FieldChange, Place] = {}
    for old, new in zip(unit.output.manifests, later.output.manifests, strict=True):
        if old.file and new.file and old.file.text != new.file.text:
            if (changes := changes_between(old.file, new.file)) is None:
                return None
            found |= changes
    return found


def _suspects(batch: Batch, ranking: Ranking, unit: Unit, field: FieldChange | None) -> list[Match]:
    """Return the findings whose changes are the most likely cause of a change to a target."""
    deployments = {unit.deployment, *unit.deployment.ancestors} if unit.deployment else set()
    readers = [
        match
        for match, change in batch.items()
        if match.target is unit.target
        or any(reader.deployment in deployments for reader in ranking.readers_of(change))
    ] or list(batch)
    alike = [
        match
        for match in readers
        for own in intended_changes(_edits_to_deployed_fields(batch[match]))
        if field and (own.path[-1], own.value) == (field.path[-1], field.value)
    ]
    return alike or readers
