"""The fixes for a value that a chart never reads."""

from typing import cast

from k8slint.core.findings import Fix
from k8slint.core.objects import Edit, Place
from k8slint.core.values import dotted, has_path, value_at
from k8slint.inputs.sources.helm.templates import Key
from k8slint.inputs.sources.helm.unused.proof import ANY_NAME, UnusedValue
from k8slint.inputs.sources.helm.values import Layer
from k8slint.inputs.syntax.written import first_source, with_text_parsed


def fix_for(value: UnusedValue, layer: Layer) -> Fix | None:
    """Return a fix that gives a value the key that was meant, or that removes a needless value.

    A value is needless if the release already gets what it asks for. Removing any other value
    would only hide that the release lacks something.
    """
    if layer.place is None or layer.root is None or (value.is_leftover and not value.is_harmless):
        return None
    place = _place_of(value.key, layer)
    meant = _free_key(value, layer)
    is_misspelt = meant is not None and meant[:-1] == value.key[:-1]
    if value.is_harmless and not is_misspelt:
        risk = "a later version of the chart, or another tool, may read the value"
        title = f"remove `{dotted(value.key)}`"
        return Fix(title, [_removal(value.key, layer)], risk, changes="no field")
    if meant is None:
        return None
    if is_misspelt:
        title = f"rename it to `{meant[-1]}`"
        edits = [Edit("rename", place, meant[-1])]
    else:
        content = value_at(layer.data, value.key)
        # Copying a value that a template or a variable fills in would replace it by its result.
        if with_text_parsed(first_source(place).place).value != content:
            return None
        title = f"move it to `{dotted(meant)}`"
        edits = [Edit("set", _place_of(meant, layer), content), _removal(value.key, layer, meant)]
    if value.is_harmless:
        risk = "nothing changes now, but your value will override later defaults of the chart"
        return Fix(title, edits, risk, changes="no field")
    risk = "the value then takes effect, which changes the release"
    return Fix(title, edits, risk, changes="any field")


def _free_key(value: UnusedValue, layer: Layer) -> Key | None:
    """Return the key that was meant, if there is only one, and the layer does not set it yet."""
    if len(value.meant) != 1:
        return None
    [meant] = value.meant
    root = layer.root or ()
    is_possible = ANY_NAME not in meant and meant[: len(root)] == root
    return meant if is_possible and not has_path(layer.data, meant) else None


def _removal(key: Key, layer: Layer, new_key: Key = ()) -> Edit:
    """Return the edit that removes a key, together with the mappings that would be left empty."""
    while len(parent := key[:-1]) > len(layer.root or ()) and new_key[: len(parent)] != parent:
        if len(value_at(layer.data, parent)) > 1:
            break
        key = parent
    return Edit("remove", _place_of(key, layer))


def _place_of(key: Key, layer: Layer) -> Place:
    return cast(Place, layer.place_of(key))
