"""Finds a cluster's objects by kind and name, and decides which are deployed together."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Any, Generic, TypeVar

from k8slint.core.apis import CLUSTER_SCOPED
from k8slint.core.grouping import grouped
from k8slint.core.objects import GroupKind, Object, Unread
from k8slint.core.targets import Target
from k8slint.core.values import is_placeholder
from k8slint.model.caching import cached

T = TypeVar("T")

# Where an object is deployed. The first item is its namespace. If it has none, the second item is
# its folder (for a plain file) or the name of its target.
Home = tuple[str | None, str | None]


class Distance(IntEnum):
    # The objects are certainly deployed together. Only such objects can conflict.
    TOGETHER = 0
    # Neither object has a namespace, and they are in different folders or targets.
    OTHER_FOLDER = 1
    # One object has a namespace, and the namespace of the other is unknown.
    UNKNOWN_NAMESPACE = 2
    APART = 3


def distance(one: Home, other: Home) -> Distance:
    if one[0] != other[0]:
        is_unknown = _is_unknown(one[0]) or _is_unknown(other[0])
        return Distance.UNKNOWN_NAMESPACE if is_unknown else Distance.APART
    same_folder = one[1] is None or other[1] is None or one[1] == other[1]
    return Distance.TOGETHER if same_folder else Distance.OTHER_FOLDER


class ByHome(Generic[T]):
    """An index that finds items by their distance from a home, and keeps their order."""

    def __init__(self, items: Iterable[T], home_of: Callable[[T], Home]) -> None:
        self._items = list(items)
        self._by_home: dict[Home, list[int]] = {}
        self._by_namespace: dict[str | None, list[int]] = {}
        self._in_unknown_namespace: list[int] = []
        for position, item in enumerate(self._items):
            home = home_of(item)
            self._by_home.setdefault(home, []).append(position)
            self._by_namespace.setdefault(home[0], []).append(position)
            if _is_unknown(home[0]):
                self._in_unknown_namespace.append(position)

    def together(self, home: Home) -> list[T]:
        if home[1] is None:
            return self._at(self._by_namespace.get(home[0], ()))
        return self._at([*self._by_home.get(home, ()), *self._by_home.get((home[0], None), ())])

    def possibly_together(self, home: Home) -> list[T]:
        if _is_unknown(home[0]):
            return self._items
        return self._at([*self._by_namespace.get(home[0], ()), *self._in_unknown_namespace])

    def closest(self, home: Home) -> list[T]:
        """Return the items at the smallest distance from `home`, but never any that are APART."""
        return (
            self.together(home)
            or self._at(self._by_namespace.get(home[0], ()))
            or self.possibly_together(home)
        )

    def _at(self, positions: Iterable[int]) -> list[T]:
        return [self._items[position] for position in sorted(positions)]


def _is_unknown(namespace: str | None) -> bool:
    return namespace is None or is_placeholder(namespace)


class Catalog:
    def __init__(self, targets: Sequence[Target]) -> None:
        self.answers: dict[object, dict[Any, Any]] = defaultdict(dict)
        self._has_several_targets = len(targets) > 1
        self._homes: dict[Object, Home] = {}
        self.owners: dict[Object, Target] = {}
        self._names: dict[GroupKind, dict[str, list[Object]]] = {}
        self._unread: dict[GroupKind, dict[Target, list[Unread]]] = {}
        for target in targets:
            for unread in target.unread:
                self._unread.setdefault(unread.group_kind, {}).setdefault(target, []).append(unread)
        self.parsed = [obj for target in targets for obj in self._add(target.objects, target)]
        self._by_kind = grouped(self.parsed, lambda obj: (obj.group, obj.kind))

    def _add(self, objects: Sequence[Object], target: Target) -> list[Object]:
        """Record a target's objects, and return them with their namespaces filled in.

        If an object is defined twice in one plain file or rendered target, the last one is kept.
        """
        namespace = target.namespace
        latest: dict[object, Object] = {}
        for obj in objects:
            folder = None
            if (obj.group, obj.kind) in CLUSTER_SCOPED:
                obj = replace(obj, namespace=None) if obj.namespace else obj
            elif obj.namespace is None:
                if target.loose:
                    folder = os.path.dirname(obj.document.file.path)
                elif self._has_several_targets and not namespace:
                    folder = target.name
                obj = replace(obj, namespace=namespace) if namespace else obj
            self._homes[obj] = (obj.namespace, folder)
            self.owners[obj] = target
            file = target.loose and obj.document.file
            identity = file, obj.group, obj.kind, obj.namespace, obj.name
            latest[identity if obj.metadata.get("name") else obj] = obj
        return list(latest.values())

    @property
    def kinds(self) -> list[GroupKind]:
        return list({**self._by_kind, **self._unread})

    def all(self, group_kind: GroupKind) -> Sequence[Object]:
        for target, unread in self._unread.pop(group_kind, {}).items():
            objects = self._add([obj for item in unread for obj in item.read()], target)
            self._by_kind.setdefault(group_kind, []).extend(objects)
        return self._by_kind.get(group_kind, ())

    def named(self, group_kind: GroupKind, name: str) -> Sequence[Object]:
        """Return the objects with this kind and name, in any namespace."""
        if group_kind not in self._names:
            self._names[group_kind] = grouped(self.all(group_kind), lambda obj: obj.name)
        return self._names[group_kind].get(name, ())

    def first_named(self, group_kind: GroupKind, name: str) -> Object | None:
        """Return the object with this name, for a kind that has no namespace."""
        return next(iter(self.named(group_kind, name)), None)

    def find(self, origin: Object, group_kind: GroupKind, name: str) -> Object | None:
        """Return the object that a reference in `origin` resolves to."""
        candidates = self.named(group_kind, name)
        if len(candidates) == 1 and self._homes.get(origin) == self._homes[candidates[0]]:
            return candidates[0]
        if candidates and group_kind not in CLUSTER_SCOPED:
            closest = self._named_by_home(group_kind, name).closest(self.home(origin))
            candidates = self.nearest(origin, closest, lambda obj: obj)
        return max(candidates, key=lambda obj: _closeness(origin, obj), default=None)

    @cached
    def _named_by_home(self, group_kind: GroupKind, name: str) -> ByHome[Object]:
        return ByHome(self.named(group_kind, name), self.home)

    @cached
    def by_home(self, *group_kinds: GroupKind) -> ByHome[Object]:
        return ByHome((obj for kind in group_kinds for obj in self.all(kind)), self.home)

    def home(self, obj: Object) -> Home:
        return self._homes[obj]

    def distance(self, one: Object, other: Object) -> Distance:
        return distance(self._homes[one], self._homes[other])

    def nearest(self, origin: Object, items: Sequence[T], of: Callable[[T], Object]) -> list[T]:
        """Return the items nearest to `origin`, which a reference in it would resolve to."""
        homes = self._homes
        home = homes[origin]
        if same := [item for item in items if not distance(home, homes[of(item)])]:
            return same
        measured = [(distance(home, homes[of(item)]), item) for item in items]
        least = min((item_distance for item_distance, _ in measured), default=Distance.APART)
        reached = [
            item for item_distance, item in measured if item_distance == least < Distance.APART
        ]
        if least == Distance.UNKNOWN_NAMESPACE:
            # `origin` is deployed to only one namespace, so choose the most likely one.
            likeliest = max(map(of, reached), key=lambda obj: _closeness(origin, obj))
            return [item for item in reached if of(item).namespace == likeliest.namespace]
        return reached


def _closeness(origin: Object, obj: Object) -> tuple[int, bool, str]:
    """Return a sort key that prefers a longer common path, and then the `default` namespace."""
    origin_path = origin.document.file.path.split("/")
    pairs = zip(origin_path, obj.document.file.path.split("/"), strict=False)
    common = next((index for index, (a, b) in enumerate(pairs) if a != b), len(origin_path))
    return common, obj.namespace == "default", obj.namespace or ""
