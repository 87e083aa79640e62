"""Decides whether an object has moved to another target, or is another object of the same name."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import PurePosixPath
from typing import Protocol, TypeVar

from k8slint.core.grouping import paired
from k8slint.core.objects import Object
from k8slint.core.targets import Target, TargetKey
from k8slint.engine.check.matches import Identity, stable_title, target_key_of
from k8slint.engine.comparing.versions import Side, Versions
from k8slint.model.catalog import Catalog


class _Identified(Protocol):
    """A finding or a workload, which can be paired with its counterpart in another run."""

    @property
    def identity(self) -> Identity: ...
    @property
    def target(self) -> Target: ...


T = TypeVar("T", bound=_Identified)


def identity_in(side: Side, obj: Object, target: Target) -> Identity:
    """Return what identifies an object in either version."""
    source, *where = target_key_of(obj, target, side.affected.run)
    return Identity(source, "", stable_title(obj, side.affected.run), "", *where)


class _TargetIndex:
    """The targets of one version, with their files and the names of their objects."""

    def __init__(self, side: Side) -> None:
        self._units = side.affected.units
        self._run = side.affected.run
        self.targets: dict[TargetKey, list[Target]] = {}
        for target in side.affected.all_targets:
            if target.identity:
                keys = [target.key]
            else:
                keys = [TargetKey(self._run.stored_path(path)) for path in target.files]
            for key in keys:
                self.targets.setdefault(key, []).append(target)
        # Targets that conflict may really be in different clusters, such as dev and production.
        self.conflicting = {plan.targets[0] for plan in side.plans if plan.clashes}
        self._names: dict[tuple[Target, str], set[tuple[TargetKey, str]]] = {}

    @cached_property
    def files(self) -> set[str]:
        """Return the files that any target uses, relative to the root of the repository."""
        users = (unit.deployment or unit.target for unit in self._units)
        files = {path for user in users if user for path in user.files}
        return set(map(self._run.stored_path, files))

    @cached_property
    def folders(self) -> set[str]:
        return {str(self.folder_of(path)) for path in self.files}

    def folder_of(self, path: str) -> PurePosixPath:
        """Return the folder that a file is in. Any other path is returned as it is."""
        return PurePosixPath(path).parent if path in self.files else PurePosixPath(path)

    def has(self, identity: Identity) -> bool:
        """Return whether the target that an identity names has its object in this version.

        A finding from exploring names a template, so for such a finding the target is enough.
        """
        kind = identity.object.partition(" ")[0]
        name = identity.target, identity.object
        return any(
            identity.is_explored or name in self._names_in(target, kind)
            for target in self.targets.get(identity.target, ())
        )

    def _names_in(self, target: Target, kind: str) -> set[tuple[TargetKey, str]]:
        if (target, kind) not in self._names:
            catalog = Catalog([target])
            kinds = (group_kind for group_kind in catalog.kinds if group_kind[1] == kind)
            self._names[target, kind] = {
                (target_key_of(obj, target, self._run), stable_title(obj, self._run))
                for group_kind in kinds
                for obj in catalog.all(group_kind)
            }
        return self._names[target, kind]


class Moves:
    def __init__(self, versions: Versions) -> None:
        self._before = _TargetIndex(versions.before)
        self._now = _TargetIndex(versions.now)

    def paired(
        self, old: Iterable[T], new: Iterable[T], can_pair: Callable[[T, T], bool] = lambda *_: True
    ) -> list[tuple[T | None, T | None]]:
        """Pair within each target first, and then across the targets of an environment."""
        keys = (lambda item: item.identity, lambda item: item.identity._replace(source=""))
        return paired(old, new, keys, lambda *pair: can_pair(*pair) and self._is_same_object(*pair))

    def _is_same_object(self, old: _Identified, new: _Identified) -> bool:
        """Return whether two objects of the same name are one object, which may have moved."""
        if old.identity.target == new.identity.target:
            return True
        if self._now.has(old.identity) or self._before.has(new.identity):
            return False
        is_cluster_known = not (new.target.loose or new.target in self._now.conflicting)
        if is_cluster_known and old.target.cluster and old.target.cluster == new.target.cluster:
            return True
        # Any other move may be from dev to production, unless it only gives a target a new name.
        return new.identity.target not in self._before.targets and self._is_renamed(old, new)

    def _is_renamed(self, old: _Identified, new: _Identified) -> bool:
        """Return whether a new target or plain file takes the place of an old one."""
        old_path = old.identity.source.partition(" > ")[0]
        new_path = new.identity.source.partition(" > ")[0]
        if new_path != old_path and new_path in self._before.files:
            return False
        old_folder = self._before.folder_of(old_path)
        new_folder = self._now.folder_of(new_path)
        if old_folder == new_folder:
            targets = self._now.targets.get(old.identity.target)
            # If the old file is still there, it must be checked together with the new one.
            return targets is None or new.target in targets
        if old_path in self._now.files or old_path in self._now.folders:
            return False
        is_nested = old_folder in new_folder.parents or new_folder in old_folder.parents
        return is_nested or str(new_folder) not in self._before.folders
