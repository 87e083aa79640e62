"""Where a run looks, and which of the targets that it finds there it is about."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from k8slint.core.objects import GroupKind
from k8slint.core.settings import Settings
from k8slint.inputs.system.paths import folders_above, is_within, real, relative
from k8slint.inputs.targets.discovery import (
    ARCHIVE_ENDINGS,
    CHART_FILE,
    CHART_FOLDERS,
    MANIFEST_ENDINGS,
    kustomization_in,
)


@dataclass(frozen=True)
class Changes:
    paths: frozenset[str]

    @cached_property
    def _folders(self) -> list[str]:
        return [path for path in self.paths if os.path.isdir(path)]

    def reach(self, files: Iterable[str], watched: Iterable[str] = ()) -> bool:
        return any(
            path in self.paths or any(is_within(path, folder) for folder in self._folders)
            for path in files
        ) or any(is_within(path, folder) for folder in watched for path in self.paths)


@dataclass(frozen=True, slots=True)
class Scope:
    paths: tuple[str, ...]
    # None: every target found under the paths counts.
    changes: Changes | None = None
    # Where loose files count, if that is not everywhere.
    loose_paths: tuple[str, ...] | None = None


def changes_of(paths: Iterable[str]) -> Changes:
    return Changes(frozenset(name for path in paths for name in (relative(path), real(path))))


def scope_of(settings: Settings, wanted: Collection[GroupKind]) -> Scope:
    paths = [path for path in settings.paths if path != "-"]
    everything = settings.configured_paths or (".",)
    if not settings.changed and not (settings.paths or settings.cluster):
        return Scope(settings.configured_paths or (settings.config_folder,))
    if settings.changed:
        changes = changes_of(filter(None, paths))
        if changes.reach(settings.own_files):
            return Scope(everything)
        # Most commits hold nothing for k8slint, and need no look at the tree.
        return Scope(everything if any(map(_may_be_input, changes.paths)) else (), changes)
    # Naming a part of a chart or a kustomization checks the targets that use it.
    owner_of = _Owners(settings, wanted).of
    owners = {path: owner for path in paths if (owner := owner_of(path))}
    if not owners:
        return Scope(tuple(paths))
    plain = tuple(path for path in paths if path not in owners)
    is_near = any(not os.path.isabs(path) and is_within(path, ".") for path in owners)
    around = everything if is_near or settings.configured_paths else ()
    return Scope((*plain, *around, *owners.values()), changes_of(paths), plain)


def _may_be_input(path: str) -> bool:
    return (
        path.lower().endswith((*MANIFEST_ENDINGS, *ARCHIVE_ENDINGS))
        or os.path.isdir(path)
        or any(
            kustomization_in(folder) or os.path.isfile(os.path.join(folder, CHART_FILE))
            for folder in folders_above(path)
        )
    )


@dataclass(frozen=True, slots=True)
class _Owners:
    settings: Settings
    wanted: Collection[GroupKind]
    # By folder: whether it is a chart, whether it is a component, and its kustomization's files.
    _known: dict[str, tuple[bool, bool, set[str]]] = field(default_factory=dict)

    def of(self, path: str) -> str | None:
        """The chart or kustomization above a path that the path is a part of."""
        if not os.path.exists(path):
            return None
        is_folder, chain = os.path.isdir(path), folders_above(path)
        for depth in reversed(range(not is_folder, len(chain))):
            first = os.path.basename(chain[depth - 1]) if depth else ""
            is_chart, is_component, files = self._about(chain[depth])
            is_own = first in CHART_FOLDERS or first == CHART_FILE or first.startswith("values")
            if (
                (is_chart and is_own)
                or (is_component and not depth)
                or (files and real(path) in files)
            ):
                return relative(chain[depth])
        return None

    def _about(self, folder: str) -> tuple[bool, bool, set[str]]:
        if folder not in self._known:
            is_chart = os.path.isfile(os.path.join(folder, CHART_FILE))
            self._known[folder] = is_chart, False, set()
            if kustomization_in(folder):
                from k8slint.inputs.sources.kustomize.trees import load_tree
                from k8slint.inputs.sources.renderers import Context
                from k8slint.inputs.system.cache import Cache

                settings = replace(self.settings, values=())
                tree = load_tree(folder, Context(settings, self.wanted, Cache(enabled=False)))
                files = {path for each in tree.family() for path in each.files}
                self._known[folder] = is_chart, tree.is_component, files
        return self._known[folder]
