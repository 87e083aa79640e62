"""Edited files that are not written yet, but that a run reads as if they were."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

# By real path. Not a context variable, since renders read files on other threads.
_drafts: dict[str, bytes] = {}


@contextmanager
def reading(drafts: Mapping[str, bytes]) -> Iterator[None]:
    _drafts.update({os.path.realpath(path): content for path, content in drafts.items()})
    try:
        yield
    finally:
        _drafts.clear()


def draft_of(path: str) -> bytes | None:
    return _drafts.get(os.path.realpath(path)) if _drafts else None
