"""Helm values that only a deployment pipeline knows, such as a Terraform variable.

A source writes such a value with `core.values.unknown`. The chart is rendered with that text in
the value's place. A finding is kept only if it also appears with other values there.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from k8slint.core.values import UNKNOWN, as_written
from k8slint.inputs.sources.helm.values import Layer, from_option, leaves_of, set_key

# A finding that depends on an unknown value is unlikely to appear with this number too.
ANY_NUMBER = 97
# Each unknown value needs one more render, so only this many are tried separately.
_MOST_TRIED = 20
_OMITTED = object()

Layers = tuple[Layer, ...]


def names_in(layers: Sequence[Layer]) -> list[str]:
    """Return the names of the unknown values in the layers."""
    contents = (layer.content for layer in layers if b"$(unknown." in layer.content)
    texts = (content.decode(errors="replace") for content in contents)
    return list(dict.fromkeys(name for text in texts for name in UNKNOWN.findall(text)))


def as_numbers(layers: Layers) -> Layers:
    return _replaced(layers, lambda _: ANY_NUMBER)


def omitted(layers: Layers) -> Layers:
    """Return the layers without their unknown values, so that the chart's defaults apply."""
    return _replaced(layers, lambda _: _OMITTED)


def alternatives(layers: Layers) -> Iterator[Layers]:
    """Yield the layers with numbers for all unknown values, and then with each one false."""
    yield as_numbers(layers)
    for name in names_in(layers)[:_MOST_TRIED]:
        variant = _with_false(layers, name)
        if variant != layers:
            yield variant


def _with_false(layers: Layers, name: str) -> Layers:
    return _replaced(layers, lambda other: False if other == name else None)


def _replaced(layers: Layers, value_for: Callable[[str], object]) -> Layers:
    """Replace each value that is entirely unknown. `value_for` returns None to keep one."""
    return tuple(_replaced_in(layer, value_for) if names_in([layer]) else layer for layer in layers)


def _replaced_in(layer: Layer, value_for: Callable[[str], object]) -> Layer:
    data = _replaced_data(layer.data, value_for)
    if data == layer.data:
        return layer
    if layer.option != "--values" and b"[" in layer.content:
        # Only Helm can set one item of a list, so the option stays an option.
        text = UNKNOWN.sub(
            lambda match: as_written(value_for(match[1])) or match[0], layer.content.decode()
        )
        return from_option(layer.option, text, layer.place)
    content = json.dumps(data, ensure_ascii=False, default=str).encode(errors="replace")
    if layer.option == "--values":
        return replace(layer, data=data, content=content)
    # `--set-json` overrides values files, as `--set` does.
    pairs = (f"{set_key(key)}={json.dumps(item)}" for key, item in leaves_of((), data, (dict,)))
    return replace(layer, data=data, content=",".join(pairs).encode(), option="--set-json")


def _replaced_data(value: Any, value_for: Callable[[str], object]) -> Any:
    if type(value) is str and (match := UNKNOWN.fullmatch(value)):
        replacement = value_for(match[1])
        return value if replacement is None else replacement
    if type(value) is list:
        items = (_replaced_data(item, value_for) for item in value)
        return [item for item in items if item is not _OMITTED]
    if type(value) is dict:
        pairs = ((key, _replaced_data(item, value_for)) for key, item in value.items())
        return {key: item for key, item in pairs if item is not _OMITTED}
    return value
