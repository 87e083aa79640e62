"""Combinations of changed values, and the search for those that make a condition true."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, islice, product
from typing import Any

from k8slint.core.values import Fields, KeyPath, as_written, mapping, value_at
from k8slint.inputs.sources.helm.switches.choices import Choices
from k8slint.inputs.sources.helm.switches.expressions import (
    API_VERSIONS,
    Call,
    Evaluator,
    Expression,
    call,
    keys_in,
)
from k8slint.inputs.sources.helm.values import leaves_of, list_in, set_key

Changes = Mapping[KeyPath, Any]

_MAX_SOLUTIONS = 6
# The limit for a comparison that must be solved by trying values and pairs of values.
_MAX_TRIES = 300


class Combination:
    """A set of switches, each with a value that differs from its default."""

    def __init__(self, defaults: Fields, changes: Changes) -> None:
        self.defaults = defaults
        self.changes = {
            key: value
            for key, value in changes.items()
            if not _is_same(value_at(defaults, key), value)
        }

    @cached_property
    def values(self) -> Fields:
        values = self.defaults
        for key, value in self.changes.items():
            values = _with(values, key, value)
        return values

    @cached_property
    def evaluation(self) -> Evaluator:
        return Evaluator(self.values)

    def may_hold(self, condition: Expression) -> bool:
        return self.evaluation.truth(condition) is not False

    def plus(self, changes: Changes) -> "Combination":
        """Add changes. A mapping is added key by key, so a later change can undo a part of it."""
        leaves = dict(
            leaf for key, value in changes.items() for leaf in leaves_of(key, value, (dict,))
        )
        return Combination(self.defaults, {**self.changes, **leaves}) if changes else self

    def only(self, keys: Collection[KeyPath]) -> "Combination":
        kept = {key: value for key, value in self.changes.items() if key in keys}
        return Combination(self.defaults, kept)

    @property
    def api_versions(self) -> list[str]:
        return sorted(str(key[1]) for key in self.changes if key[0] == API_VERSIONS)

    @property
    def values_file(self) -> Fields:
        """The changes as a values file. A changed list has all its items, as Helm replaces it."""
        found: Fields = {}
        for key in sorted((key for key in self.changes if key[0] != API_VERSIONS), key=str):
            whole = list_in(key) or key
            found = _with(found, whole, value_at(self.values, whole))
        return found

    @property
    def words(self) -> list[str]:
        """The changes as arguments for `--set` and `--api-versions`."""
        assignments = sorted(
            f"{set_key(path)}={'null' if item is None else as_written(item)}"
            for key, value in self.changes.items()
            if key[0] != API_VERSIONS
            for path, item in leaves_of(key, value)
        )
        return [*assignments, *(f"{API_VERSIONS} {version}" for version in self.api_versions)]


def _is_same(one: object, other: object) -> bool:
    return one == other and (type(one) is bool) == (type(other) is bool)


def _with(holder: Any, key: KeyPath, value: Any) -> Any:
    if not key:
        return value
    inner = _with(value_at(holder, key[:1]), key[1:], value)
    if type(holder) is list:
        return [inner if index == key[0] else item for index, item in enumerate(holder)]
    return {**mapping(holder), str(key[0]): inner}


def solutions_for(
    condition: Expression, start: Combination, choices: Choices
) -> Iterator[Combination]:
    """Yield a few combinations that differ little from `start`, and may make a condition true."""
    solutions = islice(_solve(condition, True, start, choices), _MAX_SOLUTIONS)
    return (solution for solution in solutions if solution.may_hold(condition))


def _solve(
    expression: Expression, wanted: bool, start: Combination, choices: Choices
) -> Iterator[Combination]:
    truth = start.evaluation.truth(expression)
    if truth is wanted:
        yield start
        return
    match expression:
        case Call("not", (inner,)):
            yield from _solve(inner, not wanted, start, choices)
        case Call("ternary", (one, other, condition)):
            either = call(
                "or", call("and", condition, one), call("and", call("not", condition), other)
            )
            yield from _solve(either, wanted, start, choices)
        case Call("and" | "or", parts) if (expression.function == "and") is wanted:
            yield from _solve_all(parts, wanted, start, choices)
        case Call("and" | "or", parts):
            found = (
                solution for part in parts for solution in _solve(part, wanted, start, choices)
            )
            # `start` comes last, because it is not known to be a solution.
            yield from sorted(islice(found, _MAX_SOLUTIONS), key=lambda solution: solution is start)
        case _:
            yield from _solve_by_trial(expression, wanted, start, choices)
            if truth is None:
                yield start


def _solve_all(
    parts: Sequence[Expression], wanted: bool, start: Combination, choices: Choices
) -> list[Combination]:
    solutions = [start]
    for count, part in enumerate(parts):
        found = (
            further for solution in solutions for further in _solve(part, wanted, solution, choices)
        )
        kept = (
            solution
            for solution in found
            if all(
                solution.evaluation.truth(earlier) in (wanted, None) for earlier in parts[:count]
            )
        )
        solutions = list(islice(kept, _MAX_SOLUTIONS))
    return solutions


def _solve_by_trial(
    expression: Expression, wanted: bool, start: Combination, choices: Choices
) -> Iterator[Combination]:
    """Yield the solutions that change one key or, if there are none, those that change two."""
    options = [[(key, value) for value in choices.of(key)] for key in keys_in(expression)]
    for count in (1, 2):
        tries = (dict(pairs) for keys in combinations(options, count) for pairs in product(*keys))
        candidates = map(start.plus, islice(tries, _MAX_TRIES))
        if found := [tried for tried in candidates if tried.evaluation.truth(expression) is wanted]:
            yield from found
            return
