"""Expressions for what a template computes from a chart's values, as far as that is known.

They are used to choose what to render. Findings always come from the output of Helm itself.
"""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from k8slint.core.values import Fields, KeyPath, as_written, value_at

# The API versions that are passed to Helm are stored under this key, which no chart uses.
API_VERSIONS = "--api-versions"

_MAX_DEPTH = 40


class Value(NamedTuple):
    """The value at a key of the top chart."""

    key: KeyPath


@dataclass(frozen=True, eq=False, slots=True)
class Call:
    function: str
    arguments: tuple["Expression", ...] = ()
    depth: int = 0


Expression = Value | Call | str | int | float | bool | None
UNKNOWN = Call("unknown")


def call(function: str, *arguments: Expression) -> Call:
    depth = max((argument.depth for argument in arguments if type(argument) is Call), default=0) + 1
    return Call(function, arguments, depth) if depth < _MAX_DEPTH else UNKNOWN


def parts_of(*expressions: Expression) -> Iterator[Expression]:
    """Yield the expressions and all their parts. A call that is used twice is yielded once."""
    pending = list(reversed(expressions))
    seen = set()
    while pending:
        part = pending.pop()
        if type(part) is not Call:
            yield part
        elif part not in seen:
            seen.add(part)
            pending += reversed(part.arguments)
            yield part


def keys_in(*expressions: Expression) -> list[KeyPath]:
    return list(dict.fromkeys(part.key for part in parts_of(*expressions) if type(part) is Value))


class Evaluator:
    """The results of expressions for one set of values."""

    def __init__(self, values: Fields) -> None:
        self.values = values
        self._results: dict[Call, Any] = {}

    def truth(self, expression: Expression) -> bool | None:
        """Return whether an expression is true, or None if that is not known."""
        result = self.result(expression)
        return None if result is UNKNOWN else bool(result)

    def result(self, expression: Expression) -> Any:
        if type(expression) is Value:
            return value_at(self.values, expression.key)
        if type(expression) is not Call:
            return expression
        if expression not in self._results:
            self._results[expression] = self._computed(expression)
        return self._results[expression]

    def _computed(self, called: Call) -> Any:
        if called.function in ("and", "or"):
            return self._first_decisive(called)
        if called.function == "ternary":
            truth = self.truth(called.arguments[2])
            return UNKNOWN if truth is None else self.result(called.arguments[0 if truth else 1])
        if called.function not in FUNCTIONS:
            return UNKNOWN
        arguments = [self.result(argument) for argument in called.arguments]
        if any(argument is UNKNOWN for argument in arguments):
            return UNKNOWN
        try:
            return FUNCTIONS[called.function](*arguments)
        except (TypeError, ValueError, AttributeError, OverflowError):
            return UNKNOWN

    def _first_decisive(self, called: Call) -> Any:
        result = None
        is_known = True
        for argument in called.arguments:
            if (result := self.result(argument)) is UNKNOWN:
                is_known = False
            elif bool(result) == (called.function == "or"):
                return result
        return result if is_known else UNKNOWN


def _printf(form: str, *parts: object) -> str:
    remaining = map(as_written, parts)
    return re.sub("%[a-z]", lambda _: next(remaining, ""), form)


def _kind_of(value: object) -> str:
    kinds = {dict: "map", list: "slice", str: "string", bool: "bool", type(None): "invalid"}
    return kinds.get(type(value), "float64")


# The Go and Sprig functions that are common in conditions and names.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "not": operator.not_,
    "eq": lambda first, *others: first in others,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "len": len,
    "int": lambda value: int(float(value or 0)),
    "add": lambda *numbers: sum(numbers),
    "sub": operator.sub,
    "mul": operator.mul,
    "print": lambda *parts: "".join(map(as_written, parts)),
    "printf": _printf,
    "lower": str.lower,
    "upper": str.upper,
    "title": lambda text: text[:1].upper() + text[1:],
    "trim": str.strip,
    "contains": lambda part, text: part in text,
    "hasPrefix": lambda start, text: text.startswith(start),
    "list": lambda *items: list(items),
    "has": lambda item, items: item in (items or ()),
    "kindIs": lambda kind, value: _kind_of(value) == kind,
    # These two are k8slint's own, for `hasKey` and `mergeOverwrite`.
    "isSet": lambda value: value is not None,
    "firstSet": lambda *values: next((value for value in values if value is not None), None),
}
