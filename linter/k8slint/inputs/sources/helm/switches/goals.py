"""Defines the goals of each render, and combines as many goals as possible into one render."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from k8slint.core.values import KeyPath, mapping, value_at
from k8slint.inputs.sources.helm.switches.combinations import Changes, Combination, solutions_for
from k8slint.inputs.sources.helm.switches.expressions import Expression, call, keys_in
from k8slint.inputs.sources.helm.switches.outlines import (
    HORIZONTAL_AUTOSCALER_KINDS,
    PDB_KIND,
    FieldOutput,
    KindBranch,
    TemplateKind,
    TemplateOutline,
    is_printed,
)
from k8slint.inputs.sources.helm.switches.reading import Switches

PDB_LIMIT_FIELDS = ("minAvailable", "maxUnavailable")
_WELL_KNOWN = re.compile(r"(?i)autoscal\w+|[hv]pa|pdb|\w*disruptionBudget|\w+PodAutoscaler")


class Goal(NamedTuple):
    """A condition that should be true, or values that should be set."""

    condition: Expression = True
    changes: tuple[tuple[KeyPath, object], ...] = ()
    # The template that the goal is for.
    source: str = ""


def printing(branch: KindBranch) -> Goal:
    return Goal(branch.condition, source=branch.source)


def setting(changes: Changes) -> Goal:
    return Goal(changes=tuple(changes.items()))


def combined(
    goals: Iterable[Goal], start: Combination, switches: Switches
) -> tuple[Combination, list[tuple[Goal, Changes]]]:
    """Return a combination that meets each goal which does not undo an earlier one.

    Also return the goals that needed changes, each with its changes.
    """
    current = start
    met: list[Expression] = []
    effective = []
    for goal in goals:
        for solution in solutions_for(
            goal.condition, current.plus(dict(goal.changes)), switches.choices
        ):
            if solution is current or all(map(solution.may_hold, met)):
                if changes := changes_between(current, solution):
                    effective.append((goal, changes))
                current = solution
                met.append(goal.condition)
                break
    return current, effective


def changes_between(old: Combination, new: Combination) -> Changes:
    keys = {**old.changes, **new.changes}
    after = {key: value_at(new.values, key) for key in keys}
    return {key: value for key, value in after.items() if value != value_at(old.values, key)}


def _keys_of_fields(outlines: Iterable[TemplateOutline]) -> list[KeyPath]:
    """Return the keys that are read by templates which can render an autoscaler or a PDB."""
    expressions = [
        expression
        for outline in outlines
        if not all(branch.is_workload for branch in outline.branches)
        for expression in outline.expressions
    ]
    return keys_in(*expressions)


def samples(switches: Switches) -> Iterator[Goal]:
    """Yield goals that fill the optional fields of autoscalers and PDBs, except a PDB's limits."""
    keys = _keys_of_fields(switches.outlines.values())
    for key in keys:
        is_read_whole = not any(other[: len(key)] == key != other for other in keys)
        is_empty = key and value_at(switches.values, key) in (None, "", {}, [])
        is_optional = is_empty and is_read_whole and key[-1] not in PDB_LIMIT_FIELDS
        if is_optional and (sample := switches.choices.sample(key)):
            yield setting({key: sample})


def other_pdb_limits(outlines: Iterable[TemplateOutline], base: Combination) -> Iterator[Goal]:
    """Yield goals that change each PDB from `minAvailable` to `maxUnavailable`, or the reverse."""
    keys = _keys_of_fields(outlines)
    for holder in dict.fromkeys(key[:-1] for key in keys if key and key[-1] in PDB_LIMIT_FIELDS):
        given = mapping(value_at(base.values, holder))
        new, old = PDB_LIMIT_FIELDS if given.get("maxUnavailable") else reversed(PDB_LIMIT_FIELDS)
        if (*holder, new) in keys and not given.get(new):
            yield setting({(*holder, new): 1} | ({(*holder, old): None} if given.get(old) else {}))


def overrides(
    outlines: Sequence[TemplateOutline], base: Combination, whole_names: bool
) -> Iterator[Goal]:
    """Yield goals that override names and namespaces.

    `fullnameOverride` hides the other overrides in most names, so it is tried separately, with
    `whole_names`.
    """
    # A key that only an autoscaler or a PDB reads lets the user point it at another workload.
    own = keys_in(*(output.printed for output in _workload_outputs(outlines)))
    numbers = count()
    outputs = [output for outline in outlines for output in outline.identifying_outputs]
    keys = {key for output in outputs for key in output.keys if key}
    for key in sorted(keys, key=lambda key: (len(key), str(key))):
        name = str(key[-1]).lower()
        value = value_at(base.values, key)
        if name.endswith("fullnameoverride") != whole_names or type(value) not in (str, type(None)):
            continue
        if name in ("namespaceoverride", "forcenamespace") or (name == "namespace" and key in own):
            yield setting({key: "elsewhere"})
        elif name.endswith("nameoverride") or (name == "name" and value and key in own):
            yield setting({key: f"renamed{next(numbers) or ''}"})


def naming_switches(outlines: Sequence[TemplateOutline], base: Combination) -> Iterator[Goal]:
    """Yield goals that flip each boolean which changes only a workload's name or labels."""
    conditions = [branch.condition for outline in outlines for branch in outline.branches]
    guards = set(keys_in(*conditions))
    outputs = _workload_outputs(outlines)
    for key in dict.fromkeys(key for output in outputs for key in output.keys if key not in guards):
        if type(value := value_at(base.values, key)) is bool:
            yield setting({key: not value})


def _workload_outputs(outlines: Iterable[TemplateOutline]) -> list[FieldOutput]:
    """Return what the templates of workloads print for their names, labels and selectors."""
    of_workloads = (outline for outline in outlines if outline.has_workload)
    return [output for outline in of_workloads for output in outline.identifying_outputs]


def well_known_switches(values: object, key: KeyPath = ()) -> Iterator[Goal]:
    """Yield goals for the usual autoscaler and PDB switches, for conditions that cannot be read."""
    is_well_known = key and _WELL_KNOWN.fullmatch(str(key[-1]))
    for name, value in mapping(values).items():
        if is_well_known and name in ("enabled", "create") and value is False:
            yield setting({(*key, name): True})
        yield from well_known_switches(value, (*key, name))


def mismatch_goals(
    dependent: TemplateKind, workload: TemplateKind, base: Combination, switches: Switches
) -> Iterator[Goal]:
    """Yield goals that keep an autoscaler or a PDB, but disable its workload or set `replicas`.

    In a correct chart, the conditions of the two templates agree, so there are no such goals.
    """
    conditions = [branch.condition for branch in switches.branches_of(dependent)]
    conditions = list(filter(base.may_hold, conditions))
    if not conditions:
        return
    is_kept = call("and", *conditions)
    is_targeted = _targets_kind(workload.kind, switches.outlines[dependent.source])
    workloads = [branch for branch in switches.branches if branch.is_workload]
    for branch in switches.branches_of(workload):
        if not base.may_hold(branch.condition):
            continue
        is_orphaned = call("and", call("not", branch.condition), is_kept, is_targeted)
        for solution in _other_solutions(is_orphaned, base, switches):
            # A PDB still works if a workload of another kind replaces this one.
            if dependent.kind != PDB_KIND or _count(workloads, solution) < _count(workloads, base):
                changes = changes_between(base, solution)
                yield Goal(is_orphaned, tuple(changes.items()), dependent.source)
        if dependent.kind not in HORIZONTAL_AUTOSCALER_KINDS:
            continue
        outputs = switches.outlines[branch.source].replica_outputs
        count_keys = keys_in(*(output.printed for output in outputs))
        for output in outputs:
            has_both = call("and", output.condition, branch.condition, is_kept)
            for solution in _other_solutions(has_both, base, switches):
                changes = changes_between(base, solution)
                # If `replicas` is rendered only when the user sets it, that is the user's choice.
                if changes.keys().isdisjoint(count_keys):
                    yield Goal(has_both, tuple(changes.items()), dependent.source)


def _targets_kind(kind: str, autoscaler: TemplateOutline) -> Expression:
    """Return the condition under which an autoscaler refers to a workload of this kind."""
    conditions = [
        call("and", output.condition, is_printed(kind, output.printed))
        for output in autoscaler.outputs
        if output.field.endswith("argetRef.kind") and output.printed != ""
    ]
    return call("or", *conditions) if conditions else True


def _other_solutions(
    condition: Expression, base: Combination, switches: Switches
) -> list[Combination]:
    solutions = solutions_for(condition, base, switches.choices)
    return [solution for solution in solutions if solution.changes != base.changes]


def _count(branches: Collection[KindBranch], combination: Combination) -> int:
    return sum(combination.may_hold(branch.condition) for branch in branches)
