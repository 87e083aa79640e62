"""Keeps results from one check to the next, in a process that makes many checks."""

import tempfile
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import NamedTuple, TypeVar, cast

T = TypeVar("T")

# A result that only one check used probably came from half-typed text, so it expires soon. Other
# results must outlast a typing mistake that hides their targets for a while.
_SHORT_LIFE_IN_CHECKS = 4
_LONG_LIFE_IN_CHECKS = 100


class _KeptResult(NamedTuple):
    value: object
    first_check: int
    last_check: int

    @property
    def expiry(self) -> int:
        is_used_once = 0 < self.first_check == self.last_check
        return self.last_check + (_SHORT_LIFE_IN_CHECKS if is_used_once else _LONG_LIFE_IN_CHECKS)


class Memory:
    """Results by key. A key must include everything that its result depends on."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _KeptResult] = {}
        self._check = 0

    def __call__(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the result for this key, or compute it. An exception is never kept."""
        entry = self._entries.get(key) or _KeptResult(compute(), self._check, self._check)
        self._entries[key] = _KeptResult(entry.value, entry.first_check, self._check)
        return cast(T, entry.value)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def forget(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    def end_check(self) -> None:
        """Drop the results that have not been used for a while."""
        self._check += 1
        for key in [key for key, entry in self._entries.items() if entry.expiry < self._check]:
            del self._entries[key]

    @cached_property
    def scratch(self) -> "tempfile.TemporaryDirectory[str]":
        """A folder for the files that results refer to. It is deleted with this object."""
        return tempfile.TemporaryDirectory(prefix="k8slint-")
