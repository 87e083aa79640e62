"""Detects valid YAML that kubectl, Helm and Kustomize reject."""

import re
from collections.abc import Iterator
from typing import Any

from k8slint.inputs.syntax.scalars import resolve
from k8slint.inputs.system.limits import Unreadable

# Only the few documents that contain one of these are checked event by event.
_SIGNS = [re.compile(sign) for sign in (r"\\(?:/|u[dD])", "!!", r"\.(?i:inf|nan)\b")]
_ESCAPE = re.compile(r"\\(?:(/|u[dD][89a-fA-F])|.)", re.DOTALL)
_NOT_A_NUMBER = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_TAGGED_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}
_TAGGED_TEXTS = {
    "binary": r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?",
    "timestamp": r"\d{4}-\d\d?-\d\d?(?:[Tt ]\d\d?:\d\d?:\d\d?(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)?)?",
}


def as_kubectl_allows(events: Iterator[Any], source: str) -> Iterator[Any]:
    if not any(sign.search(source) for sign in _SIGNS):
        return events
    return (_allowed(event, source) for event in events)


def _allowed(event: Any, source: str) -> Any:
    start = event.start_mark.index
    end = event.end_mark.index
    if not hasattr(event, "value"):
        return event
    if event.style == '"':
        for escape in _ESCAPE.finditer(source, start, end):
            if escape[1]:
                replacement = "`/` instead of `\\/`" if escape[1] == "/" else "the character itself"
                message = f"kubectl does not support this escape sequence; write {replacement}"
                raise Unreadable(message, escape.start())
    if event.ctag is not None:
        name = event.tag.removeprefix("tag:yaml.org,2002:")
        if not _is_valid_for_tag(event.value, name):
            raise Unreadable(f"the value is not valid for its YAML tag `!!{name}`", start)
    elif not event.style and _NOT_A_NUMBER.fullmatch(event.value):
        message = (
            "kubectl rejects `.inf` and `.nan`, because JSON has no such numbers; quote the value"
        )
        raise Unreadable(message, start)
    return event


def _is_valid_for_tag(value: str, tag: str) -> bool:
    if tag in _TAGGED_TEXTS:
        return bool(re.fullmatch(_TAGGED_TEXTS[tag], value.replace("\n", "")))
    if tag in _TAGGED_TYPES:
        return type(resolve(value)) in _TAGGED_TYPES[tag]
    return tag not in ("", "!!")
