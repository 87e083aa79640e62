"""A quick first pass over the plain block YAML that most manifests are.

It gives up at anything else, valid or not, and then ruamel.yaml decides. Manifests repeat their
lines, so each distinct line is taken apart only once.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from operator import length_hint
from typing import Any

from k8slint.core.values import as_written
from k8slint.inputs.scalars import resolve

_QUOTED = r""""(?:[^"\\]|\\["\\nt])*"|'(?:[^']|'')*'"""
_ATOM = rf"(?:[A-Za-z0-9_/$][\w./$-]*|{_QUOTED})"
# Its indentation, the dash of a list item, a key, and the rest.
_LINE = re.compile(
    rf"( {{0,80}})(?! )(- {{1,8}}(?=[^ ]))?(?:((?=.{{0,500}}:){_ATOM}):(?: +|$))?(.*)"
)
_VALUE = re.compile(rf"({_QUOTED}|\{{\}}|\|-?|\[ *(?:{_ATOM}(?:, *{_ATOM})* *)?\])(?: +#.*| *)")
_PLAIN = re.compile(r"""[^-?:,\[\]{}#&*!|>'"%@`]|-[^ ]""")
_ITEM = re.compile(_ATOM)
_MOST_REMEMBERED = 50_000

# What follows a key or a dash.
_SCALAR, _NOTHING, _LIST, _MAPPING, _BLOCK = range(5)
# Indentation, the column after a dash or else 0, the key, what follows, and its value.
_Line = tuple[int, int, str | None, int, Any]
_BLANK: _Line = (-1, 0, None, _NOTHING, None)

_lines: dict[str, _Line] = {}


class _NotPlain(Exception):
    pass


def parse_plain(source: str) -> dict[str, Any] | None:
    try:
        return _parse(source.replace("\r\n", "\n").split("\n")) or None
    except _NotPlain:
        return None


def _parse(lines: list[str]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    container: Any = root
    level, in_list = 0, False
    above: list[tuple[Any, int, bool]] = []
    # A key whose value may be on the lines below.
    open_key = None
    known, remaining = _lines.get, iter(lines)
    for line in remaining:
        indent, inner, key, form, value = known(line) or _take_apart(line)
        if indent < 0:
            continue
        if open_key is not None:
            if indent > level or (inner and indent == level):
                above.append((container, level, False))
                parent, container = container, [] if inner else {}
                parent[open_key], level, in_list = container, indent, inner > 0
            open_key = None
        while indent < level or (in_list and not inner):
            container, level, in_list = above.pop()
        if indent != level or (inner and not in_list):
            raise _NotPlain
        if inner and key is not None:
            above.append((container, level, True))
            container.append(container := {})
            level, in_list = inner, False
        if form == _NOTHING:
            open_key = key
        elif form == _BLOCK:
            value = _block(lines, remaining, level, value)
        elif form:
            value = list(value) if form == _LIST else {}
        if key is None:
            container.append(value)
        elif key in container:
            raise _NotPlain
        else:
            container[key] = value
    return root


def _take_apart(line: str) -> _Line:
    # That leaves out tabs, and all else that YAML treats as more than a character.
    if not line.isprintable():
        raise _NotPlain
    parts = _BLANK if line.lstrip(" ")[:1] in ("", "#") else _content(line)
    if len(_lines) > _MOST_REMEMBERED:
        _lines.clear()
    _lines[line] = parts
    return parts


def _content(line: str) -> _Line:
    if (match := _LINE.fullmatch(line)) is None:
        raise _NotPlain
    spaces, dash, written, rest = match.groups()
    key = None if written is None else _scalar(written)
    is_empty = rest[:1] in ("", "#")
    if (key is None and (written or is_empty or not dash)) or len(written or "") > 200:
        raise _NotPlain
    form, value = (_NOTHING, None) if is_empty else _value(rest)
    inner = len(spaces + dash) if dash else 0
    return len(spaces), inner, None if key is None else as_written(key), form, value


def _value(rest: str) -> tuple[int, Any]:
    if _PLAIN.match(rest):
        plain = rest.partition(" #")[0].rstrip(" ")
        if ": " in plain or plain[-1] == ":":
            raise _NotPlain
        return _SCALAR, resolve(plain)
    if (match := _VALUE.fullmatch(rest)) is None:
        raise _NotPlain
    written = match[1]
    if written[0] == "[":
        return _LIST, [_scalar(item) for item in _ITEM.findall(written)]
    if written[0] == "|":
        return _BLOCK, "\n" if written == "|" else ""
    return (_MAPPING, None) if written == "{}" else (_SCALAR, _scalar(written))


def _scalar(written: str) -> Any:
    if written[0] == "'":
        return written[1:-1].replace("''", "'")
    return json.loads(written) if written[0] == '"' else resolve(written)


def _block(lines: list[str], remaining: Iterator[str], level: int, ending: str) -> str:
    first = last = len(lines) - length_hint(remaining)
    start = lines[first] if first < len(lines) else ""
    margin = " " * (len(start) - len(start.lstrip(" ")))
    if len(margin) <= level or start == margin:
        raise _NotPlain
    while last < len(lines) and (lines[last].startswith(margin) or not lines[last].strip(" ")):
        last += 1
    taken = [line[len(margin) :] for line in islice(remaining, last - first)]
    # At the very end of the text, whether a line break follows would matter.
    if not "".join(taken).isprintable() or (last == len(lines) and lines[-1]):
        raise _NotPlain
    return "\n".join(taken).rstrip("\n") + ending
