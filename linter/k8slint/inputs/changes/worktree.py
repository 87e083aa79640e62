"""Asks Git how a working tree differs from a commit. It never writes, fetches or runs filters."""

import hashlib
import os
import re
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from k8slint.core.results import InputError, UsageError
from k8slint.inputs.system.git import answer, commit_named, contents_of, read_git
from k8slint.inputs.system.past import Past
from k8slint.inputs.system.programs import ProgramRefused
from k8slint.inputs.system.workspace import Workspace, folders_of, paths_above

# The modes that Git prints for these kinds of entry.
NO_FILE = b"000000"
LINK = b"120000"
SUBMODULE = b"160000"
_NO_SUBMODULE = (
    "this submodule's new commit is not checked out; run `git submodule update --init --recursive`"
)
# This matches a file's name and size in the output of `git ls-files -z --debug`.
_SIZE = re.compile(rb"(?s)(.*?)\0.*?size: (\d+).*?\n")
_CONFLICT_MARKER = re.compile(rb"(?m)^<{7} ")


class _GitEntry(NamedTuple):
    mode: bytes
    name: bytes
    # In the index, this is the letter from `git ls-files -v`, such as C for an edited file.
    status: bytes = b""


@dataclass(frozen=True)
class Worktree:
    workspace: Workspace
    top: Path
    is_submodule: bool = False

    def past_at(self, base: str) -> Past:
        """Return the tree as it was at a commit, or raise UsageError or ProgramFailed."""
        try:
            return self._past_at(base)
        except ProgramRefused:
            # If a partial clone lacks an object, some versions of Git fail and others list it as
            # missing. Both get the same message.
            if self._answer("config", "--get-regexp", r"\.(promisor|partialclone)$"):
                raise self._missing_files_error(base) from None
            raise

    def _past_at(self, base: str) -> Past:
        self._refuse_conflicts()
        # Git does not look at a file that is marked `skip-worktree` or `assume-unchanged`.
        marked = {path: entry for path, entry in self._index.items() if entry.status in b"Ssh"}
        absent = {path for path in marked if not os.path.lexists(path)}
        edited = {path: entry for path, entry in self._index.items() if entry.status in b"Cc"}
        staged = self._staged(base)
        not_checked_out = self._outside_sparse_checkout(staged, absent)
        old = {path: one for path, one in (marked | edited | staged).items() if path not in absent}
        kept = {
            path: entry
            for path, entry in old.items()
            if entry.mode not in (NO_FILE, SUBMODULE) and path not in not_checked_out
        }
        files, links = self._contents(kept, base)
        files = {path: blob for path, blob in files.items() if not self._has_content(path, blob)}
        filtered = self._filtered(files)

        folders = self._entries_at(base, "-rd")
        submodules = {
            path: entry.name.decode() for path, entry in folders.items() if entry.mode == SUBMODULE
        }
        added = set(map(self._absolute, self._list("ls-files", "--others", "--exclude-standard")))
        added |= {path for path, entry in old.items() if entry.mode == NO_FILE}
        for path, entry in self._index.items():
            if entry.mode == SUBMODULE and path not in submodules:
                added.add(path)
                if not _is_cloned(path):
                    not_checked_out[path] = _NO_SUBMODULE
        added -= {*kept, *submodules}
        past = Past(
            base,
            files=files | dict.fromkeys(filtered, b""),
            links=links,
            added=frozenset(added),
            added_folders=frozenset(
                folders_of(added).difference(folders, paths_above(str(self.top)))
            ),
            unknown=filtered,
            maybe_unchanged=self._of_same_size(filtered.keys() - staged),
            not_checked_out=not_checked_out,
            is_sparse=bool(absent),
        )
        for path, commit in submodules.items():
            past |= self._submodule_at(path, commit)
        return past

    def _contents(
        self, entries: Mapping[str, _GitEntry], base: str
    ) -> tuple[dict[str, bytes], dict[str, str]]:
        """Return the content of each file, and the target of each link."""
        names = [entry.name for entry in entries.values()]
        blobs = zip(entries, contents_of(self.top, names, not self.is_submodule), strict=True)
        files = {path: blob for path, blob in blobs if blob is not None}
        if len(files) < len(entries):
            raise self._missing_files_error(base)
        links = [path for path, entry in entries.items() if entry.mode == LINK]
        return files, {path: os.fsdecode(files.pop(path)) for path in links}

    def _read(self, command: str, *arguments: str, given: bytes = b"") -> bytes:
        # These settings keep Git from running a filter's program to compare a file.
        keys = ("clean", "process", "required")
        settings = {f"filter.{name}.{key}": "" for name in self._filters for key in keys}
        words = command, "-z", *arguments
        is_ours = not self.is_submodule
        return read_git(self.top, *words, given=given, is_ours=is_ours, settings=settings)

    def _list(self, *arguments: str, given: bytes = b"") -> list[bytes]:
        return self._read(*arguments, given=given).split(b"\0")[:-1]

    def _answer(self, *arguments: str) -> str:
        return answer(self.top, *arguments, is_ours=not self.is_submodule)

    def _absolute(self, name: bytes) -> str:
        return os.path.normpath(os.path.join(self.top, os.fsdecode(name)))

    def _shown(self, path: str | Path) -> str:
        return self.workspace.relative(str(path))

    @cached_property
    def _filters(self) -> set[str]:
        keys = self._answer("config", "--name-only", "--get-regexp", r"^filter\.").splitlines()
        return {key.removeprefix("filter.").rpartition(".")[0] for key in keys}

    @cached_property
    def _index(self) -> dict[str, _GitEntry]:
        """Return the index entries of submodules, and of marked, edited and unmerged files."""
        found = {}
        # Unlike `git diff`, this never writes the index.
        for line in self._list("ls-files", "--stage", "--modified", "-v"):
            if not line.startswith((b"H 10", b"H 12")):
                details, _, path = line.partition(b"\t")
                status, mode, name, stage = details.split()
                status = status if stage == b"0" else b"M"
                found[self._absolute(path)] = _GitEntry(mode, name, status)
        return found

    def _staged(self, base: str) -> dict[str, _GitEntry]:
        """Return the commit's entry for each path in which the index differs from it."""
        options = "--cached", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=all"
        fields = self._list("diff-index", *options, base, "--")
        rows = (row.removeprefix(b":").split() for row in fields[::2])
        return {
            self._absolute(path): _GitEntry(row[0], row[2])
            for row, path in zip(rows, fields[1::2], strict=True)
        }

    def _entries_at(self, base: str, options: str) -> dict[str, _GitEntry]:
        rows = (line.split(b"\t", 1) for line in self._list("ls-tree", options, base))
        return {self._absolute(path): _GitEntry(*details.split()[::2]) for details, path in rows}

    def _refuse_conflicts(self) -> None:
        for path, entry in self._index.items():
            if entry.status == b"M" and _CONFLICT_MARKER.search(self.workspace.read_or_empty(path)):
                message = "this file has a merge conflict; resolve it, and run k8slint again"
                raise UsageError(message, self._shown(path))

    def _outside_sparse_checkout(
        self, changed: Collection[str], absent: set[str]
    ) -> dict[str, str]:
        left_out = absent | {folder for folder in folders_of(absent) if not os.path.isdir(folder)}
        reason = (
            "this path has changed, but is outside the sparse checkout; "
            "add its folder with `git sparse-checkout add`"
        )
        return {path: reason for path in changed if not left_out.isdisjoint(paths_above(path))}

    def _filtered(self, paths: Collection[str]) -> dict[str, str]:
        """Return a notice for each file that Git stores through a filter, such as git-crypt."""
        if not (paths and self._filters):
            return {}
        given = b"\0".join(os.fsencode(os.path.relpath(path, self.top)) for path in paths)
        names = map(os.fsdecode, self._list("check-attr", "--stdin", "filter", given=given)[2::3])
        return {
            path: f"The earlier version of {self._shown(path)} cannot be read, because Git stores "
            f"it through the filter `{name}`. "
            "Existing findings in the targets that use it may be shown as new."
            for path, name in zip(paths, names, strict=True)
            if name in self._filters
        }

    def _of_same_size(self, paths: Collection[str]) -> frozenset[str]:
        """Return the files that are as large as they were when Git last compared them."""
        listing = self._read("ls-files", "--debug") if paths else b""
        sizes = {self._absolute(name): int(size) for name, size in _SIZE.findall(listing)}
        files = filter(os.path.isfile, paths)
        return frozenset(path for path in files if os.path.getsize(path) == sizes.get(path))

    def _former_submodule(self, path: str, commit: str) -> Past:
        """Restore a submodule that is gone from its path, from a submodule that has its commit."""
        for folder, entry in self._index.items():
            is_cloned = entry.mode == SUBMODULE and _is_cloned(folder)
            if not (is_cloned and commit_named(Path(folder), commit, is_ours=False)):
                continue
            moved = Worktree(self.workspace, Path(folder), is_submodule=True)
            entries = {
                path + name.removeprefix(folder): stored
                for name, stored in moved._entries_at(commit, "-r").items()
            }
            nested = Past()
            for name in [name for name in entries if entries[name].mode == SUBMODULE]:
                nested |= moved._former_submodule(name, entries.pop(name).name.decode())
            files, links = moved._contents(entries, commit)
            return Past(files=files, links=links) | nested
        notice = (
            f"The submodule {self._shown(path)} was removed, so its old files cannot be read. "
            "Existing findings in the targets that used them may be shown as new."
        )
        return Past(unknown={path: notice})

    def _submodule_at(self, path: str, commit: str) -> Past:
        if (entry := self._index.get(path)) is None or entry.mode != SUBMODULE:
            return self._former_submodule(path, commit)
        is_cloned = _is_cloned(path)
        current = commit_named(Path(path), "HEAD", is_ours=False) if is_cloned else commit
        if current == commit != entry.name.decode():
            return Past(not_checked_out={path: _NO_SUBMODULE})
        if not is_cloned:
            return Past()
        if current != commit and not commit_named(Path(path), commit, is_ours=False):
            command = shlex.join(["git", "-C", self._shown(path), "fetch", "origin", commit])
            message = f"the earlier commit of this submodule has not been fetched; run `{command}`"
            raise UsageError(message, self._shown(path))
        return Worktree(self.workspace, Path(path), is_submodule=True).past_at(commit)

    def _missing_files_error(self, base: str) -> UsageError:
        folder = ["-C", self._shown(self.top)] if self.is_submodule else []
        command = shlex.join(["git", *folder, "diff", "--stat", base[:12]])
        return UsageError(
            f"this clone lacks files of commit {base[:12]}; run `{command}` to fetch them"
        )

    def _has_content(self, path: str, content: bytes) -> bool:
        """Return whether a file has this content, or is what this Git LFS pointer stands for."""
        with suppress(InputError):
            if self.workspace.is_file(path) and not os.path.islink(path):
                current = self.workspace.read(path)
                digest = hashlib.sha256(current).hexdigest()
                return content == current or content.endswith(
                    f"\noid sha256:{digest}\nsize {len(current)}\n".encode()
                )
        return False


def _is_cloned(submodule: str) -> bool:
    return os.path.exists(os.path.join(submodule, ".git"))
