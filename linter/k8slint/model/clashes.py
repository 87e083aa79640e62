"""Targets that seem to be in one cluster, and cannot be deployed side by side."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from k8slint.core.targets import Target
from k8slint.model.reading import identity
from k8slint.model.workloads import Kinds


class Clash(NamedTuple):
    one: Target
    other: Target
    # What both have.
    shared: str


def clashes_among(targets: Sequence[Target], kinds: Kinds) -> Iterator[Clash]:
    first_with: dict[object, Target] = {}
    for target in targets if targets[1:] else ():
        for key, shared in _claims(target, kinds):
            if (first := first_with.setdefault(key, target)) is not target:
                yield Clash(first, target, shared)


def _claims(target: Target, kinds: Kinds) -> Iterator[tuple[object, str]]:
    for obj in target.objects:
        if key := identity(kinds, target.namespace, obj):
            yield key, str(obj)
        # One chart that a generator installs twice, unchanged, is meant for two places.
        if target.generator and obj.group_kind in kinds and (selector := obj.spec.get("selector")):
            place = target.generator, target.charts, obj.namespace or target.namespace
            yield (*place, repr(selector)), f"the selector of {obj}"
