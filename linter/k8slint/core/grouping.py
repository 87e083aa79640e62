"""Groups items by a key, and pairs the items of one run with those of another."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")
K = TypeVar("K")


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Return the items that have each key, in their original order."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def paired(
    old: Iterable[T],
    new: Iterable[T],
    keys: Sequence[Callable[[T], Hashable]],
    can_pair: Callable[[T, T], bool] = lambda *_: True,
) -> list[tuple[T | None, T | None]]:
    """Return each item once, paired with its counterpart or with None.

    The keys are tried in order, so pass the strictest key first.
    """
    pairs: list[tuple[T | None, T | None]] = []
    old_left = list(old)
    new_left = list(new)
    for key in keys:
        waiting = grouped(old_left, key)
        unpaired = []
        for item in new_left:
            candidates = waiting.get(key(item), [])
            for index, candidate in enumerate(candidates):
                if can_pair(candidate, item):
                    pairs.append((candidates.pop(index), item))
                    break
            else:
                unpaired.append(item)
        old_left = [item for items in waiting.values() for item in items]
        new_left = unpaired
    return [*pairs, *((item, None) for item in old_left), *((None, item) for item in new_left)]


class Wording(NamedTuple):
    """What a finding says, and the object that it is about."""

    # This distinguishes the object from all others, including those that have the same name.
    object_id: Hashable
    # The object as messages mention it, such as `Deployment shop/web`, and its name alone.
    title: str
    name: str
    severity: int | None
    texts: tuple[str, ...]
    help: str


def grouped_by_wording(findings: Sequence[T], wording_of: Callable[[T], Wording]) -> list[list[T]]:
    """Return groups of findings that say the same thing, apart from the names of their objects.

    The help is not compared between objects, because each object describes a shared edit in its
    own way. Two findings about one object share a group only if all their words are equal.
    """
    if len(findings) == 1:
        return [list(findings)]
    wordings = list(map(wording_of, findings))
    # Every name is removed from every text, because a name such as `controller` is also a word.
    names = {wording.name for wording in wordings}
    groups: dict[Hashable, list[T]] = {}
    variants_by_object: dict[Hashable, dict[Wording, int]] = {}
    for finding, wording in zip(findings, wordings, strict=True):
        text = "\n".join(wording.texts).replace(wording.title, "")
        words = tuple(word for word in re.findall(r"[\w.-]*\w|[^ ]", text) if word not in names)
        variants = variants_by_object.setdefault((wording.object_id, wording.severity, words), {})
        variant = variants.setdefault(wording, len(variants))
        groups.setdefault((wording.severity, words, variant), []).append(finding)
    return list(groups.values())
