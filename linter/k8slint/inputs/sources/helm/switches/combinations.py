"""Changes to a release's values, and the search for those under which a condition holds."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import combinations, islice, product
from typing import Any

from k8slint.core.values import Fields, KeyPath, as_written, mapping, value_at
from k8slint.inputs.sources.helm.switches.choices import Choices
from k8slint.inputs.sources.helm.switches.expressions import (
    API_VERSIONS,
    Call,
    Evaluation,
    Expression,
    call,
    keys_in,
)

Changes = Mapping[KeyPath, Any]

_MOST_WAYS = 6
# For a comparison that no single value decides.
_MOST_PAIRS = 300


class Combination:
    """Some switches, each with its value."""

    def __init__(self, defaults: Fields, changes: Changes) -> None:
        self.defaults = defaults
        self.changes = {k: v for k, v in changes.items() if not _is_same(value_at(defaults, k), v)}

    @cached_property
    def values(self) -> Fields:
        return reduce(
            lambda values, each: _with(values, *each), self.changes.items(), self.defaults
        )

    @cached_property
    def evaluation(self) -> Evaluation:
        return Evaluation(self.values)

    def may_hold(self, condition: Expression) -> bool:
        return self.evaluation.truth(condition) is not False

    def plus(self, changes: Changes) -> "Combination":
        """A mapping is taken key by key, so that a later change can undo a part of it."""
        leaves = dict(leaf for each in changes.items() for leaf in _leaves(*each, (dict,)))
        return Combination(self.defaults, {**self.changes, **leaves}) if changes else self

    def only(self, keys: Collection[KeyPath]) -> "Combination":
        return Combination(self.defaults, {k: v for k, v in self.changes.items() if k in keys})

    @property
    def api_versions(self) -> list[str]:
        return sorted(str(key[1]) for key in self.changes if key[0] == API_VERSIONS)

    @property
    def values_file(self) -> Fields:
        """Helm replaces a list whole, so one with a changed item is there with all its items."""
        found: Fields = {}
        for key in sorted((each for each in self.changes if each[0] != API_VERSIONS), key=str):
            end = next((index for index, step in enumerate(key) if type(step) is int), len(key))
            found = _with(found, key[:end], value_at(self.values, key[:end]))
        return found

    @property
    def words(self) -> list[str]:
        """As `--set` and `--api-versions` take them."""
        settings = (each for each in self.changes.items() if each[0][0] != API_VERSIONS)
        words = sorted(_assignment(*leaf) for each in settings for leaf in _leaves(*each))
        return [*words, *(f"{API_VERSIONS} {each}" for each in self.api_versions)]


def _is_same(one: object, other: object) -> bool:
    return one == other and (type(one) is bool) == (type(other) is bool)


def _with(holder: Any, key: KeyPath, value: Any) -> Any:
    if not key:
        return value
    inner = _with(value_at(holder, key[:1]), key[1:], value)
    if type(holder) is list:
        return [inner if index == key[0] else item for index, item in enumerate(holder)]
    return {**mapping(holder), str(key[0]): inner}


def _leaves(
    key: KeyPath, value: Any, opened: Collection[type] = (dict, list)
) -> Iterator[tuple[KeyPath, Any]]:
    if type(value) in opened:
        for step in value if type(value) is dict else range(len(value)):
            yield from _leaves((*key, step), value[step], opened)
    else:
        yield key, value


def _assignment(key: KeyPath, value: Any) -> str:
    steps = (
        f"[{e}]" if type(e) is int else "." + re.sub(r"[.,=[]", r"\\\g<0>", str(e)) for e in key
    )
    return f"{''.join(steps)[1:]}={'null' if value is None else as_written(value)}"


def ways_to(condition: Expression, start: Combination, choices: Choices) -> Iterator[Combination]:
    """A few combinations, each `start` with little changed, under which it may hold."""
    ways = islice(_ways(condition, True, start, choices), _MOST_WAYS)
    return (each for each in ways if each.may_hold(condition))


def _ways(
    expression: Expression, wanted: bool, start: Combination, choices: Choices
) -> Iterator[Combination]:
    truth = start.evaluation.truth(expression)
    if truth is wanted:
        yield start
        return
    match expression:
        case Call("not", (inner,)):
            yield from _ways(inner, not wanted, start, choices)
        case Call("ternary", (one, other, condition)):
            either = call(
                "or", call("and", condition, one), call("and", call("not", condition), other)
            )
            yield from _ways(either, wanted, start, choices)
        case Call("and" | "or", parts) if (expression.function == "and") is wanted:
            yield from _ways_for_all(parts, wanted, start, choices)
        case Call("and" | "or", parts):
            found = (way for each in parts for way in _ways(each, wanted, start, choices))
            # One that merely may do comes last.
            yield from sorted(islice(found, _MOST_WAYS), key=lambda way: way is start)
        case _:
            yield from _by_trying(expression, wanted, start, choices)
            if truth is None:
                yield start


def _ways_for_all(
    parts: Sequence[Expression], wanted: bool, start: Combination, choices: Choices
) -> list[Combination]:
    ways = [start]
    for count, part in enumerate(parts):
        found = (further for way in ways for further in _ways(part, wanted, way, choices))
        kept = (
            way
            for way in found
            if all(way.evaluation.truth(each) in (wanted, None) for each in parts[:count])
        )
        ways = list(islice(kept, _MOST_WAYS))
    return ways


def _by_trying(
    expression: Expression, wanted: bool, start: Combination, choices: Choices
) -> Iterator[Combination]:
    """Tries the choices of one key at a time, and failing that of two."""
    options = [[(key, each) for each in choices.of(key)] for key in keys_in(expression)]
    for count in (1, 2):
        tries = (dict(each) for keys in combinations(options, count) for each in product(*keys))
        ways = map(start.plus, islice(tries, _MOST_PAIRS))
        if found := [each for each in ways if each.evaluation.truth(expression) is wanted]:
            yield from found
            return
