"""Label selectors, and an index that answers them without trying every pod."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from k8slint.core.values import as_written, is_placeholder, sequence, string_map, text

T = TypeVar("T")
Labels = Mapping[str, str]

# The value of a label that a controller fills in, such as `pod-template-hash`.
UNKNOWN = "${unknown}"

_TERM = r"(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([^)]*)\))?\s*(?:,|$)"


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Labels) -> bool | None:
        """None if it depends on a value that is not known."""
        value = labels.get(self.key)
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        if value is None:
            return self.operator == "NotIn"
        if value in self.values:
            return self.operator == "In"
        if is_placeholder(value) or any(map(is_placeholder, self.values)):
            return None
        return self.operator == "NotIn"

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) == 1:
            return f"{self.key}{'=' if self.operator == 'In' else '!='}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector(NamedTuple):
    """All requirements must hold. With none, it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Labels) -> bool | None:
        """None if it depends on a value that is not known."""
        answer: bool | None = True
        for requirement in self.requirements:
            holds = requirement.holds(labels)
            if holds is False:
                return False
            if holds is None:
                answer = None
        return answer

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements)) or "{}"


def from_labels(labels: Labels) -> Selector:
    return Selector(tuple([Requirement(key, "In", (labels[key],)) for key in sorted(labels)]))


def from_label_selector(value: Any) -> Selector | None:
    """`matchLabels` and `matchExpressions`. None if absent or malformed."""
    if type(value) is not dict or not value.keys() <= {"matchLabels", "matchExpressions"}:
        return None
    labels, expressions = value.get("matchLabels"), value.get("matchExpressions")
    if type(labels) not in (dict, type(None)) or type(expressions) not in (list, type(None)):
        return None
    selector = from_labels(string_map(labels))
    if not expressions:
        return selector
    requirements = set(selector.requirements)
    for expression in expressions:
        if type(expression) is not dict:
            return None
        key, operator = text(expression.get("key")), text(expression.get("operator"))
        values = tuple(sorted(map(as_written, sequence(expression.get("values")))))
        if not key or operator not in (("In", "NotIn") if values else ("Exists", "DoesNotExist")):
            return None
        requirements.add(Requirement(key, operator, values))
    return Selector(tuple(sorted(requirements)))


def from_string(written: str) -> Selector | None:
    """The form that a scale subresource reports: `app=web,tier in (a,b),!canary`."""
    requirements, position, term = [], 0, re.compile(_TERM)
    while position < len(written):
        if not (match := term.match(written, position)):
            return None
        negated, key, sign, value, word, values = match.groups()
        if sign:
            requirements.append(Requirement(key, "NotIn" if sign == "!=" else "In", (value,)))
        elif word:
            items = tuple(sorted(item.strip() for item in values.split(",")))
            requirements.append(Requirement(key, "In" if word == "in" else "NotIn", items))
        else:
            requirements.append(Requirement(key, "DoesNotExist" if negated else "Exists"))
        position = match.end()
    return Selector(tuple(sorted(requirements))) if requirements else None


class LabelIndex(Generic[T]):
    """Tries a selector only on the items that carry its rarest label."""

    def __init__(self, items: Iterable[T], labels_of: Callable[[T], Labels]) -> None:
        self._items = [(item, labels_of(item)) for item in items]
        self._by_key: dict[str, dict[str, list[int]]] = {}
        for position, (_, labels) in enumerate(self._items):
            for key, value in labels.items():
                self._by_key.setdefault(key, {}).setdefault(value, []).append(position)
        self._unknown: dict[str, list[str]] = {}

    def select(self, selector: Selector) -> Iterator[tuple[T, bool]]:
        """Items that match or may match, in their first order, each with whether it is certain."""
        for position in self._candidates(selector):
            item, labels = self._items[position]
            if (answer := selector.matches(labels)) is not False:
                yield item, answer is True

    def _candidates(self, selector: Selector) -> Iterable[int]:
        options = [
            self._postings(requirement)
            for requirement in selector.requirements
            if requirement.operator in ("In", "Exists")
        ]
        if not options:
            return range(len(self._items))
        rarest = min(options, key=lambda postings: sum(map(len, postings)))
        return sorted({position for posting in rarest for position in posting})

    def _postings(self, requirement: Requirement) -> list[list[int]]:
        by_value = self._by_key.get(requirement.key, {})
        if requirement.operator == "Exists" or any(map(is_placeholder, requirement.values)):
            return list(by_value.values())
        if requirement.key not in self._unknown:
            self._unknown[requirement.key] = list(filter(is_placeholder, by_value))
        values = (*requirement.values, *self._unknown[requirement.key])
        return [by_value[value] for value in values if value in by_value]
