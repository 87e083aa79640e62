"""Shows the files of an earlier commit, by undoing later changes to the folder in memory.

Files that Git ignores stay as they are, so both versions use the charts' built dependencies.
"""

import io
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import BinaryIO, TypeVar

from k8slint.core.results import InputError
from k8slint.inputs.system.workspace import Listing, Workspace, paths_above

T = TypeVar("T")

_MAX_LINKS = 40


@dataclass(frozen=True)
class Past:
    """The differences between an earlier commit and the files on disk.

    All paths are absolute, and contain no symbolic links.
    """

    commit: str = ""
    # The earlier content of each changed or deleted file, and the earlier target of each link.
    files: Mapping[str, bytes] = field(default_factory=dict)
    links: Mapping[str, str] = field(default_factory=dict)
    added: frozenset[str] = frozenset()
    added_folders: frozenset[str] = frozenset()
    # The paths whose earlier content is not known, each with a notice if the user needs one.
    unknown: Mapping[str, str] = field(default_factory=dict)
    # The unknown files that may only have been touched. Git would have to run a filter to tell.
    maybe_unchanged: frozenset[str] = frozenset()
    # The paths that Git says have changed but that are not on disk, each with the reason.
    not_checked_out: Mapping[str, str] = field(default_factory=dict)
    is_sparse: bool = False

    def __or__(self, other: "Past") -> "Past":
        """Return a Past that undoes the changes of both."""
        names = (member.name for member in fields(self) if member.name != "commit")
        return replace(self, **{name: getattr(self, name) | getattr(other, name) for name in names})

    def only(self, paths: Collection[str]) -> "Past":
        """Return a Past that undoes only the changes at or below these paths."""

        def is_kept(path: str) -> bool:
            return any(folder in paths for folder in paths_above(path))

        def kept(by_path: Mapping[str, T]) -> dict[str, T]:
            return {path: value for path, value in by_path.items() if is_kept(path)}

        added = frozenset(filter(is_kept, self.added))
        return replace(
            self,
            files=kept(self.files),
            links=kept(self.links),
            added=added,
            added_folders=self.added_folders.difference(*map(paths_above, self.added - added)),
            unknown=kept(self.unknown),
            not_checked_out=kept(self.not_checked_out),
        )

    @property
    def changed(self) -> list[str]:
        return sorted({*self.files, *self.links, *self.added, *self.unknown, *self.not_checked_out})

    @cached_property
    def names_in(self) -> dict[str, set[str]]:
        """Map each folder to the names in it that lead to a restored file or link."""
        found: dict[str, set[str]] = {}
        for restored in (*self.files, *self.links):
            for folder, name in map(os.path.split, paths_above(restored)):
                found.setdefault(folder, set()).update(filter(None, [name]))
        return found

    @cached_property
    def _absent(self) -> frozenset[str]:
        return (self.added | self.added_folders).difference(self.files, self.links, self.names_in)

    def lacks(self, path: str) -> bool:
        return bool(self._absent) and not self._absent.isdisjoint(paths_above(path))

    def link_target(self, path: str) -> str | None:
        if path in self.links or path in self.files or path in self.added:
            return self.links.get(path)
        with suppress(OSError):
            return os.readlink(path)
        return None


@dataclass(frozen=True, slots=True)
class PastWorkspace(Workspace):
    past: Past = field(default_factory=Past)

    @classmethod
    def of(cls, now: Workspace, past: Past) -> "PastWorkspace":
        if past.links or any(map(os.path.islink, past.changed)):
            return cls(now.root, now.drafts, now.hides, past=past)
        # No link has changed, so each path leads to the same place in both versions.
        return cls(now.root, now.drafts, now.hides, now._real_paths, past=past)

    def _resolve(self, absolute: str, links: int = 0) -> str:
        if absolute not in self._resolved:
            folder, name = os.path.split(absolute)
            path = absolute
            if folder != absolute:
                path = os.path.normpath(os.path.join(self._resolve(folder, links), name))
            if links < _MAX_LINKS and (target := self.past.link_target(path)) is not None:
                path = self._resolve(os.path.join(os.path.dirname(path), target), links + 1)
            self._resolved[absolute] = path
        return self._resolved[absolute]

    def _real_path(self, *parts: str) -> str:
        return self.absolute(self.real(*parts))

    def identity(self, path: str) -> object:
        return self._real_path(path)

    def is_file(self, *parts: str) -> bool:
        path = self._real_path(*parts)
        past = self.past
        was_not_a_file = path in past.names_in or past.lacks(path)
        return path in past.files or (not was_not_a_file and Workspace.is_file(self, path))

    def is_folder(self, *parts: str) -> bool:
        path = self._real_path(*parts)
        past = self.past
        was_not_a_folder = path in past.files or past.lacks(path)
        return any(parts) and (
            path in past.names_in or (not was_not_a_folder and Workspace.is_folder(self, path))
        )

    def exists(self, *parts: str) -> bool:
        return self.is_file(*parts) or self.is_folder(*parts)

    def read(self, path: str) -> bytes:
        if (real_path := self._real_path(path)) in self.past.files:
            return self.past.files[real_path]
        if self.past.lacks(real_path):
            raise InputError("cannot be read: No such file or directory", path)
        return Workspace.read(self, real_path)

    def open(self, path: str) -> BinaryIO:
        content = self.past.files.get(real_path := self._real_path(path))
        return Workspace.open(self, real_path) if content is None else io.BytesIO(content)

    def listing(self, folder: str) -> Listing:
        real_path = self._real_path(folder)
        past = self.past
        restored = past.names_in.get(real_path, set())
        is_gone = restored and not os.path.isdir(real_path)
        now = Listing(real_path) if is_gone else Workspace.listing(self, real_path)
        files = set(now.files)
        folders = set(now.folders)
        links = set(now.links)
        for name in {*files, *folders, *links, *restored}:
            path = os.path.join(real_path, name)
            if name in restored or name in links or past.lacks(path):
                for names, is_member in (
                    (files, self.is_file(path)),
                    (folders, self.is_folder(path)),
                    (links, past.link_target(path) is not None),
                ):
                    if is_member:
                        names.add(name)
                    else:
                        names.discard(name)
        return Listing(folder, files, folders, links=links)
