"""Terraform's functions and operators that read no file. Any other one gives an unknown value."""

import json
import math
import operator
import os
import re
from collections.abc import Callable
from typing import Any

from k8slint.core.values import as_written
from k8slint.inputs.sources.terraform import values
from k8slint.inputs.sources.terraform.syntax import HclNode
from k8slint.inputs.sources.terraform.values import (
    Map,
    Missing,
    TracedText,
    is_unknown,
    unknown_names,
)


def _number(value: Any) -> int | float:
    return int(number) if (number := float(value)).is_integer() else number


def string_of(value: Any) -> str:
    return value if isinstance(value, str) else as_written(value)


def _format(pattern: str, *items: Any) -> str:
    if re.search(r"%[^sdv]", pattern):
        raise ValueError(pattern)
    return re.sub(r"%.", "%s", pattern) % tuple(map(string_of, items))


def _replace(text: str, old: str, new: str) -> str:
    if len(old) > 1 and old[0] == old[-1] == "/":
        raise ValueError("regular expressions are not supported")
    return text.replace(old, new)


def _flatten(items: list[Any]) -> list[Any]:
    if any(map(is_unknown, items)):
        raise ValueError("an unknown item may be a list")
    return [leaf for item in items for leaf in (_flatten(item) if type(item) is list else [item])]


def _arithmetic(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        result = function(*map(_number, operands))
        return result if type(result) is bool else _number(result)

    return apply


# These give a correct result even if a part of an argument is unknown.
_FOR_PARTLY_KNOWN: dict[str, Any] = {
    "merge": lambda *maps: Map(entry for one in maps if one for entry in one.entries()),
    "concat": lambda *lists: [item for one in lists for item in one],
    "flatten": _flatten,
    "compact": lambda items: [item for item in items if item not in ("", None)],
    "keys": lambda mapping: sorted(mapping.keys()),
    "values": lambda mapping: [mapping[key] for key in sorted(mapping.keys())],
    "tolist": lambda items: items,
    "tomap": lambda mapping: mapping,
    "toset": lambda items: sorted(dict.fromkeys(items)),
    "tostring": string_of,
    "jsonencode": lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":")),
    "indent": lambda width, text: text.replace("\n", "\n" + " " * min(width, 1000)),
    "chomp": lambda text: text.rstrip("\n"),
    "trimspace": str.strip,
    "format": _format,
    "join": lambda separator, items: separator.join(map(string_of, items)),
}
_FOR_KNOWN: dict[str, Callable[..., Any]] = {
    "coalesce": lambda *items: [item for item in items if item not in ("", None)][:1].pop(),
    "contains": operator.contains,
    "length": len,
    "lower": str.lower,
    "upper": str.upper,
    "replace": _replace,
    "split": lambda separator, text: text.split(separator),
    "basename": os.path.basename,
    "tonumber": _number,
    "min": _arithmetic(min),
    "max": _arithmetic(max),
    "DOUBLE_EQ": operator.eq,
    "NEQ": operator.ne,
    "DOUBLE_AMP": operator.and_,
    "DOUBLE_PIPE": operator.or_,
    "NOT": lambda value: {True: False, False: True}[value],
    "LT": _arithmetic(operator.lt),
    "GT": _arithmetic(operator.gt),
    "LEQ": _arithmetic(operator.le),
    "GEQ": _arithmetic(operator.ge),
    "PLUS": _arithmetic(operator.add),
    "MINUS": _arithmetic(lambda left, right=None: -left if right is None else left - right),
    "ASTERISK": _arithmetic(operator.mul),
    "SLASH": _arithmetic(operator.truediv),
    "PERCENT": _arithmetic(math.fmod),
}


def call(name: str, arguments: list[Any], node: HclNode) -> Any:
    """Return the result of a function or an operator. Invalid arguments raise an exception."""
    if name == "try":
        return next((one for one in arguments if not isinstance(one, Missing)), arguments[-1])
    if name == "lookup" and isinstance(arguments[0], Map) and not unknown_names(arguments[1]):
        key = string_of(arguments[1])
        return arguments[0][key] if key in arguments[0] else arguments[2]
    deciding = {"DOUBLE_AMP": False, "DOUBLE_PIPE": True}
    if name in deciding and any(one is deciding[name] for one in arguments):
        return deciding[name]
    if name in ("format", "tostring") or not any(map(is_unknown, arguments)):
        if name == "yamlencode":
            return values.to_yaml(arguments[0], node)
        if name in ("yamldecode", "jsondecode", "provider::kubernetes::manifest_decode"):
            return values.from_yaml(values.as_text(arguments[0], node))
        if name == "provider::kubernetes::manifest_decode_multi":
            texts = _with_spans(re.split(r"(?m)^---", arguments[0]), arguments)
            documents = (values.from_yaml(values.as_text(text, node)) for text in texts)
            return list(filter(None, documents))
        if name in _FOR_PARTLY_KNOWN:
            return _with_spans(_FOR_PARTLY_KNOWN[name](*arguments), arguments)
        if name in _FOR_KNOWN and not unknown_names(arguments):
            return _with_spans(_FOR_KNOWN[name](*arguments), arguments)
    return values.unknown_result(node, arguments)


def _with_spans(result: Any, arguments: list[Any]) -> Any:
    """Trace the lines of a result, or of its items, to the longest text among the arguments."""
    source = max((one for one in arguments if isinstance(one, TracedText)), key=len, default=None)
    if source is not None and type(result) is list:
        return [_with_spans(item, arguments) for item in result]
    if source is None or type(result) is not str:
        return result
    skipped = source.count("\n", 0, max(0, source.find(result)))
    return TracedText(result, source.spans[skipped:] or source.spans)
