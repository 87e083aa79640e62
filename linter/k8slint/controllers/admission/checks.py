"""Small checks that can be combined to describe what the API server accepts in a field.

Every check accepts null, and also accepts a placeholder, because its value is not known yet.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from k8slint.controllers.admission.corrections import QUOTING, Hint, renaming, writing
from k8slint.core.units import quantity
from k8slint.core.values import KeyPath, as_written, integer, is_placeholder
from k8slint.core.wording import closest, listed
from k8slint.model.kinds import is_count

# The path of the field, what is wrong with it, and how to fix it.
Fault = tuple[KeyPath, str, Hint]
Check = Callable[[Any], list[Fault] | None]

UNKNOWN_FIELD_EFFECT = (
    "The API server drops the field, "
    "or rejects the object if the client asks for strict validation."
)

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_PREFIX = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


@dataclass(frozen=True, eq=False, slots=True)
class Structure:
    """A check of a mapping or a list of mappings, which also says which fields belong there."""

    check: Check
    known: Mapping[str, Check]
    # Keys that people write here by mistake, each with what to do or the path where it belongs.
    mistaken: Mapping[str, Hint | KeyPath] = field(default_factory=dict)
    is_list: bool = False
    # False if the mapping may have any key, or if its check already reports every other key.
    reports_other_keys: bool = True

    def __call__(self, value: Any) -> list[Fault] | None:
        return self.check(value)


def unchecked(names: str = "", **nested: Check) -> Structure:
    """Return a check that accepts any value, and only lists the fields that it may have."""
    return Structure(lambda _: None, {name: unchecked() for name in names.split()} | nested)


def mistaken(structure: Structure, fix_hints: Mapping[str, Hint | KeyPath]) -> Structure:
    """Add keys that do not belong in a mapping. Spaces separate keys that share a hint."""
    added = {key: fix_hint for keys, fix_hint in fix_hints.items() for key in keys.split()}
    return replace(structure, mistaken={**structure.mistaken, **added})


def with_any_key(structure: Structure) -> Structure:
    return replace(structure, reports_other_keys=False)


class FieldProblem(str):
    """A message that says that a field is misplaced, rather than that its value is wrong."""


class UnknownField(FieldProblem):
    """A message about a key that only strict validation rejects. Otherwise it is dropped."""


def stray_field(key: str, problem: str, fix_hint: Hint) -> list[Fault]:
    """Return the fault for a misplaced field."""
    return [((key,), FieldProblem(problem), fix_hint)]


def described(value: Any) -> str:
    if type(value) is str:
        return f'the string "{value}"' if len(value) <= 40 else "a long string"
    if type(value) in (dict, list):
        return "a mapping" if type(value) is dict else "a list"
    return f"the {'boolean' if type(value) is bool else 'number'} {as_written(value)}"


def wrong(value: Any, expected: str, fix_hint: Hint = "") -> list[Fault] | None:
    if value is None or is_placeholder(value):
        return None
    return [((), f"must be {expected}, not {described(value)}", fix_hint or f"write {expected}")]


def string(value: Any) -> list[Fault] | None:
    if type(value) is str:
        return None
    return wrong(value, "a string", "" if type(value) in (dict, list) else QUOTING)


def unquoting(value: Any) -> Hint:
    """Return the hint for a whole number in quotes, or an empty hint for any other value."""
    is_number = type(value) is str and is_count(value)
    return writing(int(value), "remove the quotes") if is_number else ""


def boolean(value: Any) -> list[Fault] | None:
    if type(value) is bool:
        return None
    hint = writing(value == "true", "remove the quotes") if value in ("true", "false") else ""
    return wrong(value, "true or false, without quotes", hint)


def whole_number(least: int = -(2**31), most: int = 2**31 - 1) -> Check:
    def check(value: Any) -> list[Fault] | None:
        number = integer(value)
        if number is None:
            return wrong(value, "a whole number", unquoting(value))
        if least <= number <= most:
            return None
        return wrong(value, f"at least {least}" if number < least else f"at most {most}")

    return check


def amount(value: Any) -> list[Fault] | None:
    parsed = quantity(value)
    if parsed is not None and parsed.numerator >= 0:
        return None
    return wrong(value, "a quantity such as 100m or 128Mi")


def one_of(*words: str) -> Check:
    def check(value: Any) -> list[Fault] | None:
        if value in words:
            return None
        shown = [word for word in words if word]
        typed = "off" if value is False and "Off" in words else as_written(value).lower()
        hint: Hint = ""
        if likely := closest(typed, shown):
            risk = f"{likely} has the most similar spelling, but you may have meant another value"
            hint = writing(likely, f'write "{likely}"', "" if likely.lower() == typed else risk)
        return wrong(value, listed(shown, "or", most=8), hint)

    return check


def matching(pattern: str, expected: str) -> Check:
    def check(value: Any) -> list[Fault] | None:
        if type(value) is not str:
            return string(value)
        return None if re.fullmatch(pattern, value) else wrong(value, expected)

    return check


def list_of(item: Check) -> Check:
    def check(value: Any) -> list[Fault] | None:
        if type(value) is not list:
            return wrong(value, "a list")
        faults: list[Fault] = []
        for index, member in enumerate(value):
            if nested := item(member):
                faults += _under(index, nested)
        return faults

    return replace(item, check=check, is_list=True) if isinstance(item, Structure) else check


def map_of(item: Check) -> Check:
    """Return a check for a mapping whose keys must be qualified names, like label keys."""

    def check(value: Any) -> list[Fault] | None:
        if type(value) is not dict:
            return wrong(value, "a mapping")
        faults: list[Fault] = []
        for key, member in value.items():
            if not is_name(key.lower()):
                fix_hint = (
                    "use up to 63 letters, digits, `-`, `_` and `.`, "
                    "with an optional prefix such as `example.com/`"
                )
                faults.append(((key,), "is not a valid key", fix_hint))
            elif nested := item(member):
                faults += _under(key, nested)
        return faults

    return check


def fields(
    known: dict[str, Check], required: tuple[str, ...] = (), whole: Check | None = None
) -> Structure:
    """Return a check for a mapping with the given fields.

    Other keys are accepted, unless they differ from a known key only in case. `whole` checks the
    mapping as a whole, and runs only if all its fields are valid.
    """
    by_lower_case = {key.lower(): key for key in known}

    def check(value: Any) -> list[Fault] | None:
        if type(value) is not dict:
            return wrong(value, "a mapping")
        faults: list[Fault] = []
        for key, member in value.items():
            if key in known:
                if nested := known[key](member):
                    faults += _under(key, nested)
            elif correct := by_lower_case.get(key.lower()):
                problem = UnknownField("is not a field, because field names are case-sensitive")
                faults.append(((key,), problem, renaming(correct)))
        for key in required:
            if value.get(key) in (None, "", []) and not any(map(is_placeholder, value)):
                faults.append(((key,), "is required", f"add `{key}`"))
        if faults or whole is None:
            return faults
        return whole(value) if all(key in value for key in required) else None

    return Structure(check, known)


def label_value(value: Any) -> list[Fault] | None:
    if type(value) is not str:
        return string(value)
    if _is_label_value(value):
        return None
    return wrong(
        value, "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end"
    )


@lru_cache(maxsize=4096)
def _is_label_value(value: str) -> bool:
    return _LABEL_VALUE.fullmatch(value) is not None


@lru_cache(maxsize=4096)
def is_name(key: str) -> bool:
    prefix, slash, name = key.rpartition("/")
    is_valid = name and _is_label_value(name) and (not slash or _PREFIX.fullmatch(prefix))
    return bool(is_valid) or is_placeholder(key)


def _under(step: str | int, faults: list[Fault]) -> list[Fault]:
    return [((step, *path), problem, fix_hint) for path, problem, fix_hint in faults]
