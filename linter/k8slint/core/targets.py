"""What is deployed together."""

from collections.abc import Sequence
from dataclasses import dataclass

from k8slint.core.objects import Object, Unread


@dataclass(frozen=True, eq=False, slots=True)
class Target:
    """Objects are related to each other only within one target."""

    name: str
    objects: Sequence[Object]
    unread: Sequence[Unread]
    # The files that it was made from.
    files: frozenset[str]
    # For objects that state none.
    namespace: str | None = None
    # Loose files only seem to belong together, so their folders count.
    loose: bool = False
    # Part of it could not be read, so an absent object proves nothing.
    partial: bool = False
