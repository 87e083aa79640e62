"""The values of expressions, which remember where they are written, and their form as YAML.

An unknown value is the text that `core.values.unknown` returns, so it can be a part of a string.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from k8slint.core.objects import Document, File, Location, Origin, Place
from k8slint.core.values import UNKNOWN, unknown
from k8slint.inputs.sources.terraform.syntax import HclNode
from k8slint.inputs.syntax.locations import line_at, locate_as_written, locate_span
from k8slint.inputs.syntax.positions import SyntaxNode, members_of, root_of
from k8slint.inputs.syntax.settings_files import as_place, first_value
from k8slint.inputs.system.cache import key_of

# A longer text or list is treated as unknown.
MAX_LENGTH = 2_000_000
_UNKNOWN_LINE = re.compile(rf"(?m)^[ \t]*{UNKNOWN.pattern}[ \t]*$")


class TracedText(str):
    """A string, and the span that each of its lines comes from."""

    spans: Sequence[HclNode]

    def __new__(cls, text: str, spans: Sequence[HclNode]) -> "TracedText":
        self = super().__new__(cls, text)
        self.spans = spans
        return self

    def span_of(self, line: int) -> HclNode:
        return self.spans[min(line, len(self.spans)) - 1]

    @property
    def whole_file(self) -> str | None:
        """The path of the file that has exactly this text, if there is one."""
        return self.spans[0].file.path if self == self.spans[0].file.text else None

    def as_file(self) -> File:
        return File(self.spans[0].file.path, str(self), _TerraformOrigin(self))


class Map(dict[str, Any]):
    """An object, and the span in which each of its keys is written."""

    def __init__(self, entries: Iterable[tuple[str, Any, HclNode | None]] = ()) -> None:
        self.spans: dict[str, HclNode | None] = {}
        for key, value, span in entries:
            self[key], self.spans[key] = value, span

    def entries(self) -> Iterator[tuple[str, Any, HclNode | None]]:
        return ((key, value, self.spans.get(key)) for key, value in self.items())


class Missing(str):
    """The unknown value of a key that does not exist, which `try` skips."""


class _TerraformOrigin(Origin):
    why_not_editable = "--fix does not edit Terraform files or their templates"

    def __init__(self, text: TracedText) -> None:
        self._text = text

    def locate(self, place: Place) -> Location:
        written = locate_as_written(place) if self._text else None
        span = self._text.span_of(written.line if written else 1)
        source = span.file.text
        start = span.end - len(span.text.lstrip(" \t-"))
        # Only the key is underlined if the field was computed, since its line may have others.
        key = re.compile(r"[^\s:={]*").match(source, start)
        end = key.end() if key else start
        if written and (excerpt := written.excerpt):
            field = excerpt.text[excerpt.start : excerpt.start + excerpt.width]
            if (offset := span.text.find(field)) >= 0:
                start, end = span.start + offset, span.start + offset + len(field)
        location = locate_span(Document(span.file, start, start), start, max(end, start + 1))
        return replace(location, excerpt=None) if place.object.kind == "Secret" else location


def as_text(value: Any, span: HclNode) -> TracedText:
    return value if isinstance(value, TracedText) else TracedText(value, [span])


def place_at(span: HclNode) -> Place:
    return as_place(Document(TracedText("", [span]).as_file(), 0, 0), {})


def line_of(span: HclNode) -> int:
    return line_at(span.file, span.start)[0]


def items_of(collection: Any) -> list[tuple[Any, Any]]:
    """Return the keys and items of an object or a list, in the order of a `for` loop."""
    keys = sorted(collection) if isinstance(collection, dict) else range(len(collection))
    return [(key, collection[key]) for key in keys]


def is_unknown(value: Any) -> bool:
    return isinstance(value, str) and UNKNOWN.fullmatch(value) is not None


def unknown_names(value: Any) -> list[str]:
    """Return the names of the unknown values anywhere in a value."""
    if isinstance(value, (dict, list)):
        items = value.values() if isinstance(value, dict) else value
        return [name for item in items for name in unknown_names(item)]
    return UNKNOWN.findall(value) if isinstance(value, str) else []


def unknown_result(node: HclNode, operands: Any = ()) -> str:
    """Return the unknown result of an expression, named after its first unknown operand.

    A short hash tells different expressions apart without showing their text.
    """
    name = node.children[0].text if node.kind == "function_call" else "expression"
    first = next(iter(unknown_names(list(operands))), name).partition(".expr-")[0]
    return unknown(f"{first}.expr-{key_of(node.text, operands)[:4]}")


def without_hashes(message: str) -> str:
    """Name the results of expressions in a message only by their unknown operand."""
    return re.sub(r"\.expr-[^`]*", "", message)


def either(one: Any, other: Any, difference: str) -> Any:
    """Return what two possible values have in common, with `difference` where they differ."""
    if isinstance(one, Map) and isinstance(other, Map):
        return Map(
            (key, either(one.get(key), other.get(key), f"{difference[:-1]}.{_plain(key)})"), span)
            for key, _, span in (*other.entries(), *one.entries())
        )
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return [either(*pair, difference) for pair in zip(one, other, strict=True)]
    return one if one == other else difference


def _plain(key: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", key)


def to_yaml(value: Any, span: HclNode) -> TracedText:
    lines = list(islice(_yaml_lines(value, span), MAX_LENGTH))
    return TracedText("".join(f"{line}\n" for line, _ in lines), [span for _, span in lines])


def _yaml_lines(value: Any, span: HclNode) -> Iterator[tuple[str, HclNode]]:
    if value and isinstance(value, Map):
        for key, item, own in value.entries():
            lines = _yaml_lines(item, own or span)
            if item and isinstance(item, (dict, list)):
                yield f"{json.dumps(key, ensure_ascii=False)}:", own or span
                yield from ((f"  {line}", inner) for line, inner in lines)
            else:
                yield f"{json.dumps(key, ensure_ascii=False)}: {next(lines)[0]}", own or span
    elif value and isinstance(value, list):
        for item in value:
            for index, (line, inner) in enumerate(_yaml_lines(item, span)):
                yield f"{' ' if index else '-'} {line}", inner
    else:
        yield json.dumps(value, ensure_ascii=False, default=str), span


def from_yaml(text: TracedText) -> Any:
    """Parse the first document of a text, or raise InputError."""
    root = first_value(File("", str(text)))
    document = root.object.document

    def converted(value: Any, node: SyntaxNode | None) -> Any:
        if type(value) not in (dict, list):
            return value
        members = {member.key: member for member in members_of(document, node)} if node else {}
        entries: list[tuple[Any, Any, HclNode | None]] = []
        for key, item in value.items() if type(value) is dict else enumerate(value):
            member = members.get(key)
            span = text.span_of(line_at(document.file, member.start)[0]) if member else None
            entries.append((key, converted(item, member.value if member else None), span))
        return Map(entries) if type(value) is dict else [item for _, item, _ in entries]

    return converted(root.value, root_of(document) if root.value else None)


def without_unknown_lines(text: TracedText) -> tuple[TracedText, list[str]]:
    """Blank each line that is only an unknown value, and so stands for any number of fields."""
    return TracedText(_UNKNOWN_LINE.sub("", text), text.spans), _UNKNOWN_LINE.findall(text)
