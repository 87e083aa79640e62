"""Parses streams of JSON values, such as the output of `kubectl get -o json` and jq."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from k8slint.core.values import KeyPath
from k8slint.inputs.syntax.yaml_values import Parsed
from k8slint.inputs.system.limits import MAX_DEPTH, TOO_DEEP, PastLimit, Unreadable

_BLANK = re.compile(r"[ \t\r\n]*")
# This matches the end of a text, after at most a part of a number, a keyword or an escape.
_LAST_TOKEN = re.compile(r"[\w.+\\-]*[ \t\r\n]*\Z")

# This maps the id of a mapping to that mapping and some of its keys.
_KeysById = dict[int, tuple[dict[str, Any], list[str]]]


class Truncated(Unreadable):
    """The text ends in the middle of a value."""


class JsonParser:
    """Parses JSON values, and remembers which of their keys are repeated."""

    def __init__(self) -> None:
        self.repeats: _KeysById = {}
        self._conflicts: _KeysById = {}
        decoder = json.JSONDecoder(object_pairs_hook=self.mapping_of, parse_constant=str)
        self._decode = decoder.raw_decode

    def mapping_of(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        value = dict(pairs)
        if len(value) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            self.repeats[id(value)] = value, [a for a, b in pairwise(keys) if a == b]
            self._conflicts[id(value)] = value, [key for key, item in pairs if item != value[key]]
        return value

    def value_at(self, source: str, start: int) -> tuple[Any, int]:
        """Return the value that starts at an offset, and the offset of its end."""
        try:
            return self._decode(source, start)
        except json.JSONDecodeError as error:
            raise syntax_error(error.msg.removesuffix(" at"), source, error.pos) from None
        except RecursionError:
            raise PastLimit(TOO_DEEP, start) from None
        except ValueError:
            raise Unreadable("not valid JSON: a number is too long", start) from None

    def finish(self, value: Any) -> Parsed:
        """Return a whole document with its repeated keys, and prepare for the next document."""
        repeated, conflicting = (
            tuple(_repeated_keys(value, found)) if found else ()
            for found in (self.repeats, self._conflicts)
        )
        self.repeats.clear()
        self._conflicts.clear()
        return Parsed(value, repeated, conflicting_keys=conflicting)


def parse_json_stream(source: str, start: int, end: int) -> Iterator[tuple[int, int, Parsed]]:
    """Yield the start, end and value of each JSON value between two offsets in a file."""
    parser = JsonParser()
    while (start := skip_blanks(source, start)) < end:
        value, stop = parser.value_at(source, start)
        if is_too_deep(value):
            raise PastLimit(TOO_DEEP, start)
        yield start, stop, parser.finish(value)
        start = stop


def syntax_error(cause: str, source: str, offset: int) -> Unreadable:
    if cause.startswith("Unterminated string") or is_near_end(source, offset):
        return Truncated(f"not valid JSON: {cause}; the file may be truncated", offset)
    return Unreadable(f"not valid JSON: {cause}", offset)


def is_near_end(source: str, offset: int) -> bool:
    """Return whether more text could change how the text at an offset is parsed."""
    return _LAST_TOKEN.match(source, offset) is not None


def is_too_deep(value: Any, depth: int = 0) -> bool:
    """Return whether a value exceeds the limit, if it is inside `depth` mappings and lists."""
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH - depth):
        level = [
            item
            for parent in level
            for item in (parent.values() if type(parent) is dict else parent)
            if type(item) is dict or type(item) is list
        ]
        if not level:
            return False
    return True


def skip_blanks(source: str, offset: int) -> int:
    match = _BLANK.match(source, offset)
    return match.end() if match else offset


def _repeated_keys(root: Any, repeats: _KeysById) -> Iterator[KeyPath]:
    pending: list[tuple[KeyPath, Any]] = [((), root)]
    while pending:
        path, value = pending.pop()
        if id(value) in repeats:
            yield from ((*path, key) for key in repeats[id(value)][1])
        children = value.items() if type(value) is dict else enumerate(value)
        pending += [((*path, key), child) for key, child in children if type(child) in (dict, list)]
