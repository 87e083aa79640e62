"""Reads a Go template's actions, and rewrites what Helm would not understand."""

import json
import math
import re
from collections.abc import Collection, Iterator
from typing import Any

from k8slint.core.values import as_written, dig, key_path

STRING = r""""(?:\\.|[^"\\\n])*"|`[^`]*`|'(?:\\.|[^'\\\n])*'"""
ACTION = re.compile(
    rf"\{{\{{(-\s)?\s*(/\*.*?\*/\s*-?|(?:{STRING}|[^\"`'}}]|\}}(?!\}}))*)\}}\}}", re.DOTALL
)
_TOKEN = re.compile(rf"{STRING}|[\w$.]+|\s+|.", re.DOTALL)
_FIELD = re.compile(r"\s*((?:\.[A-Za-z_]\w*)+)\s*")
_CHAIN = re.compile(r"(\$\w*)?((?:\.[A-Za-z_]\w*){2,})")
_QUOTED = re.compile(r"\s*`([^`]*)`\s*")

# A helper can only print, so it leaves its result in this variable's `out`.
_STATE = "$k8slint"
_CALL = ' | set {0} "args" | include "k8slint.{1}" | list {0} | first | pluck "out" | first '


def simply_filled(source: str, data: Any) -> str | None:
    """The result, if each action only prints a field or a string. Such a text needs no Helm."""
    parts, position = [], 0
    for action in ACTION.finditer(source):
        field, quoted = _FIELD.fullmatch(action[2]), _QUOTED.fullmatch(action[2])
        value = dig(data, *key_path(field[1])) if field else quoted and quoted[1]
        if action[1] or type(value) not in (str, int, bool):
            return None
        parts += [source[position : action.start()], as_written(value)]
        position = action.end()
    return None if "{{" in source[position:] else "".join(parts) + source[position:]


def rewritten(source: str, functions: Collection[str], folder: str, is_lenient: bool) -> str:
    """With calls of helpers for these functions. Every line keeps its number.

    If it is lenient, `.a.b` is no error where `a` is absent.
    """
    declaration = f'{{{{ {_STATE} := dict "folder" {literal(folder)} '

    def rewrite(action: re.Match[str]) -> str:
        body, trim = re.subn(r"(?<=\s)-\Z", "", action[2])
        if body.startswith("/*"):
            return action[0]
        tokens = map(_guarded if is_lenient else str, _TOKEN.findall(body))
        start, end = action[0][: action.start(2) - action.start()], f"{'-' * trim}}}}}"
        opens_scope = re.match(r"(?:define|block)\b", body)
        return "".join(
            (start, *_calls(tokens, functions), end, *[declaration, end] * bool(opens_scope))
        )

    return f"{declaration}}}}}{ACTION.sub(rewrite, source)}"


def _guarded(token: str) -> str:
    if (match := _CHAIN.fullmatch(token)) is None:
        return token
    steps = key_path(match[2])
    return "(" * (len(steps) - 1) + (match[1] or "") + ")".join(f".{step}" for step in steps)


def _calls(tokens: Iterator[str], functions: Collection[str]) -> Iterator[str]:
    # For each open parenthesis, the function whose arguments are being read.
    pending = [""]
    for token in (*tokens, ""):
        if token in ("|", ")", "") and pending[-1]:
            yield _CALL.format(_STATE, pending[-1])
            pending[-1] = ""
        if token == "(":
            pending.append("")
        elif token == ")" and pending[1:]:
            pending.pop()
        elif token in functions:
            pending[-1], token = token, "list"
        yield token


def literal(value: Any) -> str:
    """An expression for a value. Helm's own values would make every number a float."""
    if type(value) is dict:
        pairs = (f"{literal(str(key))} {literal(item)}" for key, item in value.items())
        return f"(dict {' '.join(pairs)})"
    if type(value) is list:
        return f"(list {' '.join(map(literal, value))})"
    if type(value) is int and abs(value) >= 2**63:
        return f"{value}.0"
    if type(value) is float and not math.isfinite(value):
        return f'(float64 "{value}")'
    return "nil" if value is None else json.dumps(value, ensure_ascii=False, default=str)
