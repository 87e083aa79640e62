"""Follows a field through every renderer to the file in which it is written."""

from dataclasses import replace
from typing import Any

from k8slint.core.objects import FieldSource, File, Place
from k8slint.core.results import InputError
from k8slint.core.values import KeyPath
from k8slint.inputs.syntax.documents import parse
from k8slint.inputs.syntax.positions import find, text_block
from k8slint.inputs.syntax.settings_files import as_place, first_value
from k8slint.inputs.system.limits import Unreadable


def first_source(place: Place) -> FieldSource:
    """Return the last place that a field can be traced to. That is usually in a plain file."""
    found = FieldSource(place)
    while (origin := found.place.object.document.file.origin) and (
        source := origin.source_of(found.place)
    ):
        found = FieldSource(
            source.place, source.key or found.key, found.is_override or source.is_override
        )
    return found


def is_in_text(place: Place) -> bool:
    """Return whether a place's path continues into a string."""
    holder = place.nearest()
    return holder.path != place.path and type(holder.value) is str


def with_text_parsed(place: Place) -> Place:
    """Return the same place in a copy of its object, in which the string on its path is parsed."""
    if not is_in_text(place):
        return place
    holder = place.nearest()
    try:
        inner = first_value(File("", holder.value)).value
    except InputError:
        return place
    data = _with_value(place.object.data, holder.path, inner)
    return replace(place, object=replace(place.object, data=data))


def _with_value(root: Any, path: KeyPath, value: Any) -> Any:
    if not path:
        return value
    copy = root.copy()
    copy[path[0]] = _with_value(root[path[0]], path[1:], value)
    return copy


def text_of(holder: Place) -> Place | None:
    """Return the YAML in a literal block as a document that keeps its position in the file."""
    obj = holder.object
    document = text_block(obj.document, find(obj.document, obj.prefix + holder.path).value)
    if document is None or "\n---" in f"\n{holder.value}":
        return None
    try:
        return as_place(document, parse(document, is_strict=False)[0][1].value)
    except Unreadable:
        return None
