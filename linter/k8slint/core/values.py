"""Safe access to parsed manifests, where any field may hold a value of any type."""

import re
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

KeyPath = tuple[str | int, ...]
Fields = Mapping[str, Any]

NOTHING: Fields = MappingProxyType({})

# It stands for each value of a rendered Secret, and is a placeholder.
REDACTED = "<redacted>"

_PLACEHOLDER = re.compile(r"\$[{(A-Za-z_]|\{\{|\{%|^<.+>$")


def mapping(value: object) -> Fields:
    """The value if it is a mapping, else an empty one."""
    return value if type(value) is dict else NOTHING


def sequence(value: object) -> Sequence[Any]:
    """The value if it is a list, else an empty one."""
    return value if type(value) is list else ()


def text(value: object) -> str:
    """The value if it is a string, else the empty string."""
    return value if type(value) is str else ""


def integer(value: object, default: int | None = None) -> int | None:
    """A whole number; `default` for an absent value; None for anything else, which is unknown."""
    if type(value) is int:
        return value
    if type(value) is float and value.is_integer():
        return int(value)
    return default if value is None else None


def dig(value: Any, *path: str | int) -> Any:
    """The value at a key path, or None if the path leads nowhere."""
    return value_at(value, path)


def value_at(value: Any, path: KeyPath) -> Any:
    for step in path:
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is list and type(step) is int and step < len(value):
            value = value[step]
        else:
            return None
    return value


def has_path(value: Any, path: KeyPath) -> bool:
    """Whether a key path leads anywhere, if only to null."""
    if not path:
        return True
    parent, last = dig(value, *path[:-1]), path[-1]
    if type(parent) is list:
        return type(last) is int and last < len(parent)
    return type(parent) is dict and last in parent


def nested(path: KeyPath, value: Any) -> Any:
    """The mappings that hold a value at a key path."""
    for step in reversed(path):
        value = {step: value}
    return value


def merged(base: Fields, over: Fields) -> dict[str, Any]:
    """As Helm puts values together: mappings are joined, and anything else is replaced."""
    result = dict(base)
    for key, value in over.items():
        both = type(value) is dict and type(result.get(key)) is dict
        result[key] = merged(result[key], value) if both else value
    return result


def entries(value: object) -> list[tuple[int, Fields]]:
    """The mappings in a list, each with its index."""
    if type(value) is not list:
        return []
    return [(index, item) for index, item in enumerate(value) if type(item) is dict]


def condition_in(status: object, name: str) -> Fields:
    """The condition of one type in an object's status. Empty if it has none."""
    conditions = (each for _, each in entries(dig(status, "conditions")))
    return next((each for each in conditions if each.get("type") == name), NOTHING)


def one_or_more(value: str | list[str] | None) -> list[str]:
    """A setting that takes one word or a list of them."""
    return [value] if isinstance(value, str) else value or []


def is_placeholder(value: object) -> bool:
    """Whether the value is filled in at deploy time, as `${VAR}` or `{{ var }}` is."""
    return type(value) is str and _PLACEHOLDER.search(value) is not None


def as_written(value: object) -> str:
    """A scalar as the string that its author meant, had they quoted it."""
    if type(value) is bool:
        return "true" if value else "false"
    return str(value) if isinstance(value, (str, int, float)) else ""


def string_map(value: object) -> Mapping[str, str]:
    """Labels or annotations. A null value drops its key, as `kubectl apply` does."""
    if type(value) is not dict:
        return NOTHING
    for item in value.values():
        if type(item) is not str:
            return {key: as_written(item) for key, item in value.items() if item is not None}
    return value


def key_path(dotted: str) -> KeyPath:
    """`spec.template` as a key path."""
    return tuple(step for step in dotted.split(".") if step)


def dotted(path: KeyPath) -> str:
    """A key path as people write it: `spec.containers[0].name`."""
    return "".join(f"[{step}]" if type(step) is int else f".{step}" for step in path).lstrip(".")


def strings_in(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    for item in (*mapping(value), *mapping(value).values(), *sequence(value)):
        yield from strings_in(item)


def with_strings(value: Any, replacements: Mapping[str, str]) -> Any:
    if type(value) is dict:
        return {replacements.get(k, k): with_strings(v, replacements) for k, v in value.items()}
    if type(value) is list:
        return [with_strings(item, replacements) for item in value]
    return replacements.get(value, value) if type(value) is str else value
