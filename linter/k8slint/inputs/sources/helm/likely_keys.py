"""Guesses which values keys set a field of a chart's output. A render must confirm each guess."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from k8slint.core.objects import Place
from k8slint.core.values import Fields, KeyPath, dig, dotted, entries, has_path, mapping, text
from k8slint.inputs.sources.helm.probing import ChartTemplate
from k8slint.inputs.sources.helm.templates import ANY_ITEM
from k8slint.inputs.sources.helm.tracing import ChartOrigin, is_same_value
from k8slint.inputs.sources.helm.unused.reads import Reads
from k8slint.inputs.syntax.written import with_text_parsed

# These fields only hold other fields, so a values key of the same name says nothing.
_CONTAINERS = frozenset({"spec", "template", "metadata", "jobTemplate"})
_REPLICAS = re.compile(r"replica(?:s|count)$|^(?:count|size|instances)$")
# The fields of a deployer that hold Helm values.
_VALUES_FIELDS = ("values", "valuesObject")


def traced_key(origin: ChartOrigin, place: Place) -> KeyPath | None:
    """Return the key of a field whose value, or whose parent's value, a template prints as is."""
    trace = origin.trace(place)
    if trace is None or trace.key is None or trace.is_condition:
        return None
    return (*trace.key, *place.path[len(place.nearest().path) :])


def likely_keys(origin: ChartOrigin, template: ChartTemplate, place: Place) -> Iterator[KeyPath]:
    """Yield the keys that may set a field, the most likely first."""
    yield from filter(None, [traced_key(origin, place)])
    chart = origin.release.chart
    values = origin.values_of(template)[1]
    prefix = template.values_prefix
    words = set(re.findall(r"\w+", template.document.file.text))
    nearby = _words_around(origin, template, place)
    is_printed = bool(nearby) and any(node.is_action for node in origin.nodes_of(place))
    path = place.path
    ranks: dict[KeyPath, tuple[int, ...]] = {}
    for read in origin.release.run.shared.kept(("reads", chart), partial(Reads, chart)).keys:
        if not read or (read[: len(prefix)] != prefix and read[0] != "global"):
            continue
        rests = [path[end + 1 :] for end, step in enumerate(path) if _is_named_like(read[-1], step)]
        is_named = bool(rests)
        for rest in rests or ([()] if nearby else []):
            for start in _expanded(values, read):
                key = (*start, *rest)
                value = dig(values, *key)
                # A helper may print a key of any name, so a key with the field's value is likely.
                is_equal = is_printed and is_same_value(value, place.value)
                is_near = read[-1] in nearby and type(value) not in (dict, list)
                if (is_named or is_near or is_equal) and _can_be_set(values, key):
                    ranks[key] = (
                        is_named,
                        is_named or is_near,
                        "template" in path and "pod" in dotted(start[-2:]).lower(),
                        _affinity(start, values, place),
                        all(ANY_ITEM in step or step in words for step in read[len(prefix) :]),
                        -len(start),
                    )
    yield from sorted(sorted(ranks, key=dotted), key=ranks.__getitem__, reverse=True)


def _words_around(origin: ChartOrigin, template: ChartTemplate, place: Place) -> set[str]:
    """Return the words of the actions that print a scalar, and of the condition around them."""
    if place.value is None or type(place.value) in (dict, list):
        return set()
    source = template.document.file.text
    nodes = origin.nodes_of(place)
    starts = [node.start for node in nodes if node.is_action]
    starts += [node.condition.start for node in nodes[:1] if node.condition]
    return {
        word for start in starts for word in re.findall(r"\w+", source[start:].partition("}}")[0])
    }


def _is_named_like(key: str, field: str | int) -> bool:
    if type(field) is not str or field in _CONTAINERS:
        return False
    name = key.lower()
    return name.endswith(field.lower()) or (field == "replicas" and bool(_REPLICAS.search(name)))


def _expanded(values: Any, pattern: Sequence[str | int], start: KeyPath = ()) -> Iterator[KeyPath]:
    """Yield the keys that match a pattern. Only a step with a wildcard must exist already."""
    if not pattern:
        yield start
        return
    value = dig(values, *start)
    steps: Sequence[str | int] = pattern[:1]
    if ANY_ITEM in str(pattern[0]):
        keys = (key for key in mapping(value) if fnmatchcase(key, str(pattern[0])))
        steps = [*keys, *(index for index, _ in entries(value))]
    for step in steps:
        yield from _expanded(values, pattern[1:], (*start, step))


def _can_be_set(values: Any, key: KeyPath) -> bool:
    for end, step in enumerate(key):
        holder = dig(values, *key[:end])
        is_possible = has_path(holder, (step,)) if type(step) is int else not holder
        if not (is_possible or (type(holder) is dict and type(step) is str)):
            return False
    return True


def _affinity(key: KeyPath, values: Any, place: Place) -> int:
    """Return how much of the object's or container's name is in a key or in its list items."""
    names = [place.object.name]
    for end, step in enumerate(place.path):
        if type(step) is int:
            names.append(text(dig(place.object.get(*place.path[: end + 1]), "name")))
    best = 0
    for end, step in enumerate(key):
        is_item = type(step) is int
        words = mapping(dig(values, *key[: end + 1])).values() if is_item else [step]
        best = max([best, *(_length_in(text(word), names) for word in words)])
    return best


def _length_in(word: str, names: Sequence[str]) -> int:
    plain = re.sub(r"[\W_]", "", word).lower()
    return len(plain) if any(plain in re.sub(r"[\W_]", "", name) for name in names) else 0


def passed_on_key(
    origin: ChartOrigin, template: ChartTemplate, place: Place, is_for_edit: bool = False
) -> KeyPath | None:
    """Return the key that a parent chart passes on as a field of a deployer, or that it would.

    A parent chart is slow to render, so this compares its values with the deployer instead. For an
    edit, a key of this deployer alone is preferred to a shared one that sets the field now.
    """
    parsed = with_text_parsed(place)
    exists = has_path(parsed.object.data, place.path)
    current = dict(_passed_on(origin, template, parsed, True)) if exists else {}
    ranks = current
    if not exists or (is_for_edit and current and max(current.values())[0] <= 0):
        possible = dict(_passed_on(origin, template, parsed, False))
        ranks = {
            **{key: rank for key, rank in possible.items() if not exists or rank[0] > 0},
            **current,
        }
    return max(ranks, key=ranks.__getitem__, default=None)


def _passed_on(
    origin: ChartOrigin, template: ChartTemplate, place: Place, is_set: bool
) -> Iterator[tuple[KeyPath, tuple[int, int]]]:
    """Yield keys with their ranks. With `is_set`, yield only those that have the field's value."""
    values = origin.values_of(template)[1]
    path = place.path
    prefix = template.values_prefix
    nodes = origin.nodes_of(place) if is_set else list(template.output_nodes.values())
    if nodes and not any(node.is_action for node in nodes):
        return
    reads = {key for node in nodes for key in (node.keys if is_set else node.all_keys)}
    roots = [key for read in sorted(reads) for key in _expanded(values, (*prefix, *read))]
    # Each item is a key, the number of steps of `path` that it stands for, and how well it fits.
    holders: list[tuple[KeyPath, int, int]] = []
    for root in roots:
        if is_set:
            holders.append((root, len(path), sys.maxsize))
        elif not dig(values, *root) and str(root[-1]).lower().endswith("values"):
            ends = (end + 1 for end, step in enumerate(path[:-1]) if step in _VALUES_FIELDS)
            holders += [(root, end, 0) for end in ends]
    starts = roots if is_set and roots else [prefix]
    mappings = origin.release.run.once(
        (_Mappings, origin, prefix, *starts), partial(_Mappings, values, starts)
    )
    counts = Counter(
        (number, cut)
        for cut in range(1, len(path))
        for number in mappings.sharing_items_with(mapping(place.object.get(*path[:cut])))
    )
    for (number, cut), shared in sorted(counts.items()):
        holder, given = mappings.all[number]
        is_in_place = path[cut - 1] in (*_VALUES_FIELDS, *holder[-1:])
        # Unrelated mappings often have one item in common, such as `replicas: 3`.
        if shared == len(given) or shared > 1 or (is_set and is_in_place):
            holders.append((holder, cut, shared))
    for holder, cut, fit in sorted(holders, key=lambda item: item[2]):
        key = (*holder, *path[cut:])
        is_equal = has_path(values, key) and is_same_value(dig(values, *key), place.value)
        if is_equal if is_set else _can_be_set(values, key):
            # An item of a list that does not name the deployer is probably for another one.
            affinity = _affinity(holder, values, place) or -any(type(one) is int for one in holder)
            yield key, (affinity, fit)


class _Mappings:
    """The mappings below some keys, with an index, because a parent chart can have thousands."""

    def __init__(self, values: Any, starts: Sequence[KeyPath]) -> None:
        keys = dict.fromkeys(key for start in starts for key in _mappings_in(values, start))
        self.all = [(key, dig(values, *key)) for key in keys]
        self._by_name: dict[str, list[tuple[int, Any]]] = {}
        for number, (_, given) in enumerate(self.all):
            for name, value in given.items():
                self._by_name.setdefault(name, []).append((number, value))

    def sharing_items_with(self, other: Fields) -> list[int]:
        """Return the number of a mapping once for each item that it has in common with another."""
        return [
            number
            for name, wanted in other.items()
            for number, value in self._by_name.get(name, ())
            if value == wanted
        ]


def _mappings_in(values: Any, start: KeyPath) -> Iterator[KeyPath]:
    pending = [(start, dig(values, *start))]
    while pending:
        key, value = pending.pop()
        if type(value) is dict:
            yield key
        inner: list[tuple[str | int, Any]] = [*mapping(value).items(), *entries(value)]
        pending += [((*key, step), item) for step, item in inner if type(item) in (dict, list)]
