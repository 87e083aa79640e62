"""Finds the Helm values that change a field of a chart's output, and confirms them by a render."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from k8slint.core.objects import Edit, File, Place
from k8slint.core.results import InputError
from k8slint.core.values import KeyPath, dig, has_path, merged, nested
from k8slint.inputs.sources.helm.likely_keys import likely_keys, traced_key
from k8slint.inputs.sources.helm.probing import ChartTemplate
from k8slint.inputs.sources.helm.tracing import ChartOrigin
from k8slint.inputs.sources.helm.values import from_data, list_in
from k8slint.inputs.sources.output import redacted
from k8slint.inputs.syntax.editing import CannotEdit, applied
from k8slint.inputs.syntax.field_changes import (
    FieldChange,
    changes_between,
    edited_objects,
    identity_of,
    intended_changes,
)
from k8slint.inputs.system.programs import InputRejected, ProgramFailed

T = TypeVar("T")

# A key and its new value. None removes the key.
Assignment = tuple[KeyPath, Any]
# Some values, and what they change in the output.
_Trial = tuple[list[Assignment], set[FieldChange]]


class Solution(NamedTuple):
    """The values that make some edits to a chart's output."""

    assignments: list[Assignment]
    # The values also make the same change to other objects, because no value changes only one.
    is_shared: bool


# Each key that is tried takes one render.
_MOST_KEYS = 5


def solution_for(origin: ChartOrigin, edits: Sequence[Edit]) -> Solution | None:
    """Return the values that make the edits and no change of another kind, if there are any."""
    purpose = [
        (identity_of(edit.place.object), edit.place.path, edit.action, edit.value) for edit in edits
    ]
    found = _cached(origin, ("solution", purpose), lambda: _Search(origin, edits).run())
    if found is None:
        return None
    assignments, is_shared = found
    return Solution([(tuple(key), value) for key, value in assignments], is_shared)


def confirmed_key(origin: ChartOrigin, template: ChartTemplate, place: Place) -> KeyPath | None:
    """Return a key whose value changes a field, or adds a field that is missing."""

    def search() -> KeyPath | None:
        value = place.value
        keys = list(dict.fromkeys(likely_keys(origin, template, place)))
        if type(value) in (dict, list):
            values = origin.values_of(template)[1]
            keys = [key for key in keys if type(dig(values, *key)) is type(value)]
        for key in keys[:_MOST_KEYS]:
            trial = [(key, _other_than(value))]
            changes = _changes_from(origin, template, place, trial, validate=False)
            if any(_is_within(change, place) for change in changes or ()):
                return key
        return None

    key = _cached(origin, ("key", identity_of(place.object), place.path), search)
    return tuple(key) if key else None


def _other_than(value: Any) -> Any:
    if type(value) is int:
        return value + 1
    if type(value) is list:
        return [*value, *(value[:1] or ["k8slint"])]
    return f"{value}0" if value and type(value) is not dict else {"k8slint": "probe"}


def random_fields(origin: ChartOrigin, file: File) -> set[tuple[str, KeyPath]]:
    """Return the kind and the path of each field that is different in a second render."""

    def compare() -> list[tuple[str, KeyPath]]:
        again = File("", redacted(origin.release.template(), origin.release.run))
        places = (changes_between(file, again) or {}).values()
        return [(place.object.kind, place.path) for place in places]

    return {(kind, tuple(path)) for kind, path in _cached(origin, "random", compare) or ()}


def as_values(assignments: Sequence[Assignment], current: Any) -> dict[str, Any]:
    """Return a values file's content. Helm replaces a list as a whole, so it has whole lists."""
    result: dict[str, Any] = {}
    for key, value in assignments:
        end = len(list_in(key) or key)
        if key[end:]:
            whole = dig(merged(current, result), *key[:end])
            is_removed = value is None and has_path(whole, key[end:])
            value = applied(whole, "remove" if is_removed else "set", key[end:], value)
        result = merged(result, nested(key[:end], value))
    return result


def _cached(origin: ChartOrigin, purpose: object, compute: Callable[[], T]) -> T | None:
    with suppress(ProgramFailed, InputError, CannotEdit):
        # The result is also kept in memory, because a private release is never cached on disk.
        release = origin.release
        return release.run.once((origin, repr(purpose)), lambda: release.cached(purpose, compute))
    return None


class _Search:
    def __init__(self, origin: ChartOrigin, edits: Sequence[Edit]) -> None:
        self._origin = origin
        self._intended = intended_changes(edits)
        # New fields come first, because setting one often removes the field that it replaces.
        self._goals = sorted(dict(_goals_of(edits)).items(), key=lambda goal: goal[1] is None)

    def run(self) -> Solution | None:
        chosen, done = self._one_by_one() or self._all_at_once() or ([], set())
        if not (chosen and self._intended <= done):
            return None
        return Solution(chosen, is_shared=done != self._intended)

    def _one_by_one(self) -> _Trial | None:
        chosen: list[Assignment] = []
        done: set[FieldChange] = set()
        for place, value in self._goals:
            needed = {change for change in self._intended if _is_within(change, place)}
            if needed <= done:
                continue
            trials = ([*chosen, (key, value)] for key in self._keys_for(place))
            if (best := self._narrowest(place, trials, needed)) is None:
                return None
            chosen, done = best
        return chosen, done

    def _all_at_once(self) -> _Trial | None:
        """Try the likeliest key of each field, since a chart may reject half of a change."""
        trial = [(key, value) for place, value in self._goals for key in self._keys_for(place)[:1]]
        if len(trial) < 2:
            return None
        return self._narrowest(self._goals[0][0], iter([trial]), self._intended)

    def _keys_for(self, place: Place) -> list[KeyPath]:
        origin = self._origin
        if (template := origin.template_of(place.object)) is None:
            return []
        # A chart that has `pdb.minAvailable` is likely to have `pdb.maxUnavailable`.
        siblings = [
            (*key[:-1], place.path[-1])
            for other, _ in self._goals
            if place.value is None and other != place and other.path[:-1] == place.path[:-1]
            if (key := traced_key(origin, other))
        ]
        keys = dict.fromkeys([*siblings, *likely_keys(origin, template, place)])
        return list(keys)[:_MOST_KEYS]

    def _narrowest(
        self, place: Place, trials: Iterator[list[Assignment]], needed: set[FieldChange]
    ) -> _Trial | None:
        template = self._origin.template_of(place.object)
        alike = {(change.path[-1], change.value) for change in self._intended}
        best = None
        for trial in trials:
            changes = template and _changes_from(self._origin, template, place, trial, True)
            if not (changes and needed <= changes):
                continue
            others = changes - self._intended
            if not others:
                return trial, changes
            if best is None and all((change.path[-1], change.value) in alike for change in others):
                best = trial, changes
        return best


def _goals_of(edits: Sequence[Edit]) -> Iterator[tuple[Place, Any]]:
    """Yield each field that the edits change, with the value that it should have afterwards."""
    results = dict(edited_objects(edits))
    for edit in edits:
        obj, path = edit.place.object, edit.place.path
        paths = [path]
        if edit.action == "rename":
            paths.append((*path[:-1], edit.value))
        elif type(path[-1]) is int and edit.action != "set":
            paths = [path[:-1]]
        yield from ((obj.at(*one), dig(results[obj], *one)) for one in paths)


def _is_within(change: FieldChange, place: Place) -> bool:
    is_below = change.path[: len(place.path)] == place.path
    return is_below and change.object == identity_of(place.object)


def _changes_from(
    origin: ChartOrigin,
    template: ChartTemplate,
    place: Place,
    assignments: Sequence[Assignment],
    validate: bool,
) -> set[FieldChange] | None:
    """Return what some values change in the output that has a place, or None if they fail."""
    release = origin.release
    # An option such as `--set` would override the new values.
    layers = [
        layer
        for layer in release.layers
        if layer.option == "--values"
        or not any(has_path(layer.data, key) for key, _ in assignments)
    ]
    values = from_data(as_values(assignments, origin.values_of(template)[1]))
    try:
        output = replace(release, layers=(*layers, values)).template(validate=validate)
    except InputRejected:
        return None
    changes = changes_between(place.object.document.file, File("", redacted(output, release.run)))
    if changes is None:
        return None
    return {
        change
        for change, changed in changes.items()
        if _is_within(change, place) or not origin.is_random(changed)
    }
