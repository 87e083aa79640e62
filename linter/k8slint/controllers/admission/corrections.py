"""Hints that name one exact edit of a wrong field, so that `--fix` can make that edit.

A correction is safe only if it keeps what the user wrote, or removes what can have no effect.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from k8slint.core.findings import Fix
from k8slint.core.objects import Edit, Place
from k8slint.core.values import as_written, dotted, is_placeholder, strings_in

STARTS_TO_APPLY = "the field then takes effect, which can change how pods are placed or scaled"


class Correction(NamedTuple):
    text: str
    # This returns the fix for the wrong field, or None if the edit is not possible there.
    fix_at: Callable[[Place], Fix | None]

    def __str__(self) -> str:
        return self.text


# How to fix a field. A plain string leaves a choice to the user.
Hint = str | Correction


def fix_from(hint: Hint, place: Place) -> Fix | None:
    return hint.fix_at(place) if isinstance(hint, Correction) else None


def beside(place: Place, *path: str | int) -> Place:
    """Return a field of the mapping or list that has this field."""
    return place.object.at(*place.path[:-1], *path)


def adding(items: Place, item: object) -> Edit:
    """Return the edit that adds an item to the start of a list, which may not exist yet."""
    return Edit("insert", items.at(0), item) if items.value else Edit("set", items, [item])


def writing(value: Any, text: str, risk: str = "") -> Correction:
    title = text.partition(", or ")[0]
    return Correction(text, lambda place: Fix(title, [Edit("set", place, value)], risk))


def removal(text: str = "remove it", risk: str = "") -> Correction:
    def fix_at(place: Place) -> Fix:
        name = place.path[-1] if type(place.path[-1]) is str else place.value
        return Fix(f"remove `{name}`", [Edit("remove", place)], risk)

    return Correction(text, fix_at)


def renaming(key: str) -> Correction:
    def fix_at(place: Place) -> Fix | None:
        fix = Fix(f"write `{key}`", [Edit("rename", place, key)], STARTS_TO_APPLY)
        return fix if beside(place, key).value is None else None

    return Correction(f"write `{key}`", fix_at)


def move(place: Place, home: Place, value: Any, risk: str = STARTS_TO_APPLY) -> Fix | None:
    """Return a fix that replaces a field with one at another place, if that place is free."""
    # The fix would put a placeholder in quotes, which can change the type of its value.
    if home.value is not None or any(map(is_placeholder, strings_in(value))):
        return None
    edits = [Edit("set", home, value), Edit("remove", place)]
    return Fix(f"move it to `{dotted(home.path)}`", edits, risk)


def _quoted(place: Place) -> Fix | None:
    """Return a fix that quotes the text in the file, because parsing changes `1.10` and `off`."""
    document = place.object.document
    parsed = as_written(place.value)
    key = re.escape(str(place.path[-1]))
    pattern = rf"""(?m)(?<![\w./-]){key}["']?\s*:\s*([\w.+-]+)\s*(?:[,}}#]|$)"""
    # These are the values of all the fields with this name, so the parsed value picks among them.
    spellings = set(re.findall(pattern, document.text))
    if parsed not in spellings and len(spellings) != 1:
        return None
    risk = ""
    if document.file.origin:
        risk = (
            f'this writes "{parsed}", so check that you typed exactly that; '
            "Helm and Kustomize turn `1.10` into `1.1`"
        )
    text = parsed if parsed in spellings else spellings.pop()
    return Fix("quote the value", [Edit("set", place, text)], risk)


QUOTING = Correction("put the value in quotes", _quoted)
