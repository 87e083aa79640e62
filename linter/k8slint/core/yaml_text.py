"""Writes values as YAML that every YAML parser reads in the same way."""

import json
import re
from collections.abc import Iterator, Mapping

_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z][\w./-]*", re.ASCII)
# JSON does not escape these characters, but YAML treats them as line breaks or rejects them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# Text of this form can be written as a literal block.
_LINES = re.compile(r"[!-~][ -~]*\n(?:[ -~]+\n)*")


def quoted(value: object) -> str:
    return _UNSAFE.sub(
        lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False)
    )


def flow(value: object) -> str:
    """Return a value as YAML in flow style, on one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    return value if isinstance(value, str) and _PLAIN.fullmatch(value) else quoted(value)


def block(fields: Mapping[str, object], step: int = 2, indent_lists: bool = True) -> Iterator[str]:
    """Yield the lines of a mapping as YAML in block style, with one line for each key."""
    for key, value in fields.items():
        head, lines, margin = "", None, step
        if isinstance(value, Mapping) and value:
            lines = block(value, step, indent_lists)
        elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
            lines = (line for item in value for line in list_item(item, step, indent_lists))
            margin = step if indent_lists else 0
        elif isinstance(value, str) and _LINES.fullmatch(value):
            head, lines = " |", iter(value.splitlines())
        yield f"{flow(key)}:{head}" if lines else f"{flow(key)}: {flow(value)}"
        yield from (" " * margin + line for line in lines or ())


def list_item(value: object, step: int = 2, indent_lists: bool = True) -> Iterator[str]:
    """Yield the lines of one item of a list in block style."""
    fields = value if isinstance(value, Mapping) else {}
    first, *rest = block(fields, step, indent_lists) if fields else [flow(value)]
    yield f"- {first}"
    yield from (f"  {line}" for line in rest)
