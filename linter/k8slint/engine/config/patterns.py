"""The keywords of JSON Schema that take a regular expression, in bounded time.

Python's own engine can backtrack for years on `^([a-z]+-?)+$`.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

_SECONDS = 2


def bounded_keywords(checks: Mapping[str, Any]) -> dict[str, Any]:
    """A dialect's checks, with those that match patterns replaced."""
    from jsonschema import ValidationError

    def pattern(_: Any, demand: str, value: Any, __: Any) -> Iterator[Any]:
        if type(value) is str and not _matcher(demand)(value):
            yield ValidationError("does not match")

    def pattern_properties(validator: Any, demand: Any, value: Any, _: Any) -> Iterator[Any]:
        for written, schema in demand.items():
            for key in filter(_matcher(written), value if type(value) is dict else ()):
                yield from validator.descend(value[key], schema, path=key, schema_path=written)

    def for_the_other_keys(check: Any) -> Any:
        def with_matches_named(validator: Any, demand: Any, value: Any, around: Any) -> Any:
            if type(value) is dict and (patterns := around.get("patternProperties")):
                keys = [key for key in value if any(_matcher(each)(key) for each in patterns)]
                named: dict[str, Any] = {rf"^{re.escape(key)}\Z": {} for key in keys}
                around = {**around, "patternProperties": named}
            return check(validator, demand, value, around)

        return with_matches_named

    wrapped = checks.keys() & {"additionalProperties", "unevaluatedProperties"}
    return {
        **checks,
        **{name: for_the_other_keys(checks[name]) for name in wrapped},
        "pattern": pattern,
        "patternProperties": pattern_properties,
    }


@cache
def _matcher(pattern: str) -> Callable[[str], bool]:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except re2.error:  # RE2 has no lookarounds or backreferences, which JSON Schema allows.
        return lambda value: _matches_in_time(pattern, value)
    return lambda value: bool(compiled.search(value.encode(errors="replace").decode()))


def _matches_in_time(pattern: str, value: str) -> bool:
    import regex

    try:
        return bool(regex.search(pattern, value, timeout=_SECONDS))
    except TimeoutError:
        raise TimeoutError(f"the pattern {pattern} takes over {_SECONDS} seconds") from None
