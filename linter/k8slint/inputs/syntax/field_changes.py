"""Finds the fields that differ between two renders, and those that a fix should change."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from k8slint.core.grouping import grouped
from k8slint.core.objects import Edit, File, Object, Place
from k8slint.core.values import Fields, KeyPath, mapping, text
from k8slint.inputs.syntax.document_objects import objects_in
from k8slint.inputs.syntax.documents import documents_in
from k8slint.inputs.syntax.editing import SAME_IF_EMPTY, applied

# A chart puts a checksum of its values on its pods, so that they restart when a value changes.
_CHECKSUM = re.compile(r"[0-9a-f]{32,}")


class FieldChange(NamedTuple):
    # The text of the object's document before the change, and the object's path in it.
    object: tuple[str, KeyPath]
    path: KeyPath
    # The new value as JSON. It is `null` for a field that is removed.
    value: str


def identity_of(obj: Object) -> tuple[str, KeyPath]:
    """Return a key that is equal for all copies of an object."""
    return obj.document.text, obj.prefix


def edited_objects(edits: Sequence[Edit]) -> Iterator[tuple[Object, Any]]:
    """Yield each object with its data after the edits, or raise CannotEdit."""
    for obj, own in grouped(edits, lambda edit: edit.place.object).items():
        data = obj.data
        for edit in own:
            data = applied(data, edit.action, edit.place.path, edit.value)
        yield obj, data


def intended_changes(edits: Sequence[Edit]) -> set[FieldChange]:
    return {change for obj, data in edited_objects(edits) for change in _changes_to(obj, data)}


def changes_between(before: File, after: File) -> dict[FieldChange, Place] | None:
    """Return the changed fields with their places in `before`, or None if objects come or go."""
    old_spans, new_spans = list(documents_in(before)), list(documents_in(after))
    if len(old_spans) != len(new_spans):
        return None
    changes: dict[FieldChange, Place] = {}
    for old_span, new_span in zip(old_spans, new_spans, strict=True):
        if old_span.text == new_span.text:
            continue
        old, new = objects_in(old_span), objects_in(new_span)
        if len(old) != len(new):
            return None
        for obj, other in zip(old, new, strict=True):
            changes |= {change: obj.at(*change.path) for change in _changes_to(obj, other.data)}
    return changes


def _changes_to(obj: Object, data: Any) -> Iterator[FieldChange]:
    for path, value in _differences(obj.data, data, ()):
        yield FieldChange(identity_of(obj), path, json.dumps(value, sort_keys=True))


def _differences(old: Any, new: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    """Yield each changed value. Null and an empty mapping count as a missing field."""
    if all(type(value) is dict or value is None for value in (old, new)):
        old, new = mapping(old), mapping(new)
        for key in {**old, **new}:
            yield from _differences(_value_of(old, key), _value_of(new, key), (*path, key))
    elif type(old) is list and type(new) is list and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif old != new or type(old) is not type(new):
        is_checksum = all(_CHECKSUM.fullmatch(text(value)) for value in (old, new))
        if not (is_checksum and "annotations" in path):
            yield path, new


def _value_of(fields: Fields, key: str) -> Any:
    if key in SAME_IF_EMPTY:
        return fields.get(key) or None
    # Each apply of `replicas: null` scales a workload to one pod, which a missing field never does.
    return 1 if key == "replicas" and fields.get(key, 0) is None else fields.get(key)
