"""Chooses the values to try for each values key."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from k8slint.core.values import Fields, KeyPath, dig, mapping, sequence, value_at
from k8slint.inputs.sources.helm.charts import Chart
from k8slint.inputs.sources.helm.placeholders import placeholder_for
from k8slint.inputs.sources.helm.switches.expressions import (
    API_VERSIONS,
    Call,
    Expression,
    Value,
    parts_of,
)
from k8slint.inputs.sources.helm.switches.outlines import CHOSEN_KINDS, TemplateOutline
from k8slint.inputs.sources.helm.switches.samples import SAMPLE_METRIC, sample_for
from k8slint.inputs.syntax.documents import decode

_COMPARISONS = ("eq", "ne", "has", "contains", "lt", "le", "gt", "ge")
_KINDS = {kind.lower(): kind for kind in CHOSEN_KINDS}
_WORD = re.compile(r"[\w<>./-]+")
# The keys that can fill an empty mapping, where that mapping enables an autoscaler or a PDB.
_ENABLING_KEYS = ("enabled", "create", "maxUnavailable", "minAvailable", "maxReplicas")
_HOLDS_TEXT = re.compile("(?i)(?:name|url|host|token|password|secret)$")
_LINES_OF_COMMENT = 4


class Choices:
    def __init__(
        self,
        values: Fields,
        outlines: Sequence[TemplateOutline],
        charts: Mapping[tuple[str, ...], Chart],
    ) -> None:
        self._values = values
        self._charts = charts
        self._known: dict[KeyPath, list[Any]] = {}
        self._compared: dict[KeyPath, dict[Expression, None]] = {}
        self._schemas: dict[Chart, object] = {}
        self._read: set[KeyPath] = set()
        expressions = [branch.condition for outline in outlines for branch in outline.branches]
        for outline in outlines:
            expressions += outline.expressions
        for part in parts_of(*expressions):
            if type(part) is Value:
                self._read.update(part.key[: end + 1] for end in range(len(part.key)))
            elif type(part) is Call and part.function in _COMPARISONS and part.arguments:
                self._note_comparison(part)

    def _note_comparison(self, comparison: Call) -> None:
        if comparison.function == "has" and type(comparison.arguments[0]) is str:
            return  # The value is a list.
        operands = [result for argument in comparison.arguments for result in _results_of(argument)]
        constants = [operand for operand in operands if type(operand) in (str, int)]
        for key in (operand.key for operand in operands if type(operand) is Value):
            self._compared.setdefault(key, {}).update(dict.fromkeys(constants))

    def of(self, key: KeyPath) -> list[Any]:
        """Return the values to try for a key, likeliest first. They may include its default."""
        if key not in self._known:
            self._known[key] = list(self._find(key)) if key else []
        return self._known[key]

    def sample(self, key: KeyPath) -> Any:
        sample = sample_for(key)
        default = value_at(self._values, key)
        if type(default) in (dict, list) and type(default) is not type(sample):
            return None
        is_text = type(sample) is int and self._schema_of(key).get("type") == "string"
        return str(sample) if is_text else sample

    def _find(self, key: KeyPath) -> Iterator[Any]:
        default = value_at(self._values, key)
        compared = self._compared.get(key, ())
        numbers = sorted({n + step for n in compared if type(n) is int for step in (0, 1)} - {0})
        if key[0] == API_VERSIONS:
            yield True
        elif type(default) is bool or (
            default is None and re.search("(?i)enabled?$|create$", str(key[-1]))
        ):
            yield from (True, False)
        elif default in ("true", "false"):
            yield from ("true", "false")
        elif words := self._words(key, default):
            yield from words
        elif default and type(default) not in (int, float):
            return
        elif (sample := self.sample(key)) is not None and not default:
            yield from (sample, *numbers)
        elif numbers or type(default) in (int, float):
            yield from numbers or [1]
        elif type(default) is not list:
            yield from self._enabling_values(key, default)
        elif key[-1] == "metrics":
            yield [SAMPLE_METRIC]

    def _words(self, key: KeyPath, default: object) -> list[str]:
        if default is not None and type(default) is not str:
            return []
        compared = self._compared.get(key, ())
        words = [word for word in compared if type(word) is str and _WORD.fullmatch(word)]
        if all(kind in words for kind in CHOSEN_KINDS):  # The value is printed as a `kind`.
            words = [word for word in words if word not in CHOSEN_KINDS]
        enum = sequence(self._schema_of(key).get("enum"))
        if allowed := [word for word in enum if type(word) is str]:
            return allowed
        if any(str(word).lower() in _KINDS for word in (default, *words)):
            words += self._kinds_mentioned(key)
        # A template may compare kinds in lower case, so spell each kind in the default's case.
        is_lower = type(default) is str and default.islower()
        kinds = [word.lower() for word in words if word.lower() in _KINDS]
        spelt = [kind if is_lower else _KINDS[kind] for kind in kinds]
        if words and type(default) is str:
            words.append(default)
        return list(dict.fromkeys([*spelt, *words]))

    def _owner_of(self, key: KeyPath) -> tuple[Chart, KeyPath]:
        """Return the chart that a key belongs to, and the key relative to that chart."""
        prefix = max((prefix for prefix in self._charts if key[: len(prefix)] == prefix), key=len)
        return self._charts[prefix], key[len(prefix) :]

    def _schema_of(self, key: KeyPath) -> Fields:
        chart, own = self._owner_of(key)
        if chart not in self._schemas:
            self._schemas[chart] = {}
            with suppress(ValueError, RecursionError):  # Helm reports an invalid schema.
                self._schemas[chart] = json.loads(chart.files.get("values.schema.json", b"{}"))
        path = (step for name in own for step in ("properties", name))
        return mapping(dig(self._schemas[chart], *path))

    def _kinds_mentioned(self, key: KeyPath) -> list[str]:
        """Return the kinds in a key's comment, or on the template lines that read the key."""
        chart = self._owner_of(key)[0]
        name = re.escape(str(key[-1]))
        comment = rf"(?m)(?:^ *#.*\n){{0,{_LINES_OF_COMMENT}}} *{name}:.*"
        lines = re.findall(comment, decode(chart.files.get("values.yaml", b"")))
        lines += [line for line in chart.templates.splitlines() if re.search(rf"\.{name}\b", line)]
        return [kind for word, kind in _KINDS.items() if word in "\n".join(lines).lower()]

    def _enabling_values(self, key: KeyPath, default: object) -> Iterator[Any]:
        for name in _ENABLING_KEYS:
            if (*key, name) in self._read:
                yield {name: sample_for((name,)) or True}
        if default == "":
            yield placeholder_for(key)
        elif default is None and not any(read[:-1] == key for read in self._read):
            yield placeholder_for(key) if _HOLDS_TEXT.search(str(key[-1])) else True


def _results_of(expression: Expression) -> Iterator[Expression]:
    """Yield the keys and constants that can become an expression's result, without conditions."""
    pending = [expression]
    seen = set()
    while pending:
        if type(part := pending.pop()) is not Call:
            yield part
        elif part not in seen and part.function not in (*_COMPARISONS, "not", "len"):
            seen.add(part)
            pending += reversed(
                part.arguments[:2] if part.function == "ternary" else part.arguments
            )
