"""Reads a values file that a pipeline fills in or decrypts before it runs Helm."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from k8slint.core.results import InputError
from k8slint.core.values import strings_in, unknown, with_strings
from k8slint.inputs.sources.helm.layout import is_encrypted
from k8slint.inputs.sources.helm.values import Layer, from_content, from_data
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.templating import is_template, with_unknowns

# Matches a value that is one marker. A marker inside a longer text is often meant for the
# application, and a quoted Go expression for the chart's `tpl` function.
_WHOLE_VALUE = re.compile(
    r"""(?mx) ^(?P<key>[ ]*(?!value:)[\w.-]+:[ ]+) (?P<quote>["']?)
    (?P<marker>\$\{[A-Z]\w*(?::?[-=][^{}\n]*)?\} | \$[A-Z][A-Z0-9_]*
      | \{\{[ ]*(?:\.Env\.)?[A-Za-z_][\w.]*[ ]*\}\})
    (?P=quote) [ ]*(?:\#.*)?\r?$"""
)
_MOST_CONDITIONS = 20


class FilledValues(NamedTuple):
    layer: Layer
    # Whether the template inserts whole fields, which may set any value.
    has_insertions: bool = False


def is_values_template(path: str, content: bytes) -> bool:
    """Return whether a file is not valid YAML until its template markers are replaced."""
    if b"{{" not in content and b"{%" not in content:
        return False
    try:
        from_content(path, content)
    except InputError:
        return is_template(decode(content))
    return False


def filled_values(path: str, content: bytes) -> FilledValues:
    """Return a file's values. Each one that is filled in or decrypted later is unknown."""
    if is_encrypted(content):
        # SOPS encrypts the values, but leaves the keys readable.
        data = {
            key: item for key, item in from_content(path, content).data.items() if key != "sops"
        }
        hidden = {
            text: unknown("encrypted") for text in strings_in(data) if text.startswith("ENC[")
        }
        return FilledValues(replace(from_data(with_strings(data, hidden)), file=path))
    if is_values_template(path, content):
        return _from_template(path, decode(content))
    layer = from_content(path, content)
    if b"$" not in content and b"{{" not in content:
        return FilledValues(layer)
    values = set(strings_in(layer.data))

    def replaced(match: re.Match[str]) -> str:
        # The line may be part of a longer text, such as an application's configuration file.
        marker = match["marker"]
        return match["key"] + unknown(marker) if marker in values else match[0]

    source = decode(content)
    text = _WHOLE_VALUE.sub(replaced, source)
    return FilledValues(layer if text == source else from_content(path, text.encode()))


def _from_template(path: str, source: str) -> FilledValues:
    filled = with_unknowns(source)
    layer = from_content(path, filled.text.encode())
    data = layer.data
    has_insertions = bool(filled.insertions) or len(filled.conditions) > _MOST_CONDITIONS
    for condition, count in list(filled.conditions.items())[:_MOST_CONDITIONS]:
        for branch in range(1, count):
            other = with_unknowns(source, {condition: branch})
            data = _common(data, from_content(path, other.text.encode()).data, "")
            has_insertions |= bool(other.insertions)
    if data != layer.data:
        layer = replace(layer, data=data, content=from_data(data).content)
    return FilledValues(layer, has_insertions)


def _common(first: Any, second: Any, name: str) -> Any:
    """Return the values of two branches of a template. A value in which they differ is unknown."""
    if first == second:
        return first
    first, second = ({} if value is None else value for value in (first, second))
    if type(first) is not dict or type(second) is not dict:
        return unknown(name)
    return {
        key: _common(first.get(key), second.get(key), f"{name}.{key}") for key in first | second
    }
