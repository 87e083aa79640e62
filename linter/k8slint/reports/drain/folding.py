"""Shortens the long lists in the reports of `drain`, unless `--verbose` is given."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from k8slint.core.wording import listed

T = TypeVar("T")


class Folding(NamedTuple):
    verbose: bool

    def split(self, items: Sequence[T], most: int) -> tuple[Sequence[T], Sequence[T]]:
        """Return the items to show, and the items to replace with a count."""
        # A line that says "and 1 more" would save nothing.
        if self.verbose or len(items) <= most + 1:
            return items, ()
        return items[:most], items[most:]

    def listed(self, items: Iterable[object], most: int = 3) -> str:
        """Return the distinct items as `a, b and c`, or as `a, b and 7 more`."""
        names = list(dict.fromkeys(map(str, items)))
        return listed(names, most=len(names) if self.verbose else most)


def more_line(count: int, what: str = "") -> str:
    """Return the line that replaces `count` hidden items."""
    return f"... and {count:,} more {what}".rstrip() + " (--verbose shows all)"
