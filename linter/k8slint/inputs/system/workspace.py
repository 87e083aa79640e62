"""The files that a run reads. No other module resolves a path against the working directory."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from io import BytesIO
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO, NamedTuple

from k8slint.core.results import InputError
from k8slint.inputs.system.limits import MAX_FILE_BYTES, TOO_LARGE
from k8slint.inputs.system.programs import raise_if_cancelled

# No file name can contain these characters, and system calls reject a path that does.
_IMPOSSIBLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


class Listing(NamedTuple):
    """The names in a folder. A link is also in `files` or `folders`, if it points to one."""

    folder: str
    files: Collection[str] = ()
    folders: Collection[str] = ()
    links: Collection[str] = ()
    # Whether the listing contains only one file, which the user named.
    is_named: bool = False

    def path_of(self, name: str) -> str:
        return name if self.folder == "." else f"{self.folder}/{name}"


@dataclass(frozen=True, slots=True)
class Workspace:
    """A folder on disk, in which drafts replace or add files. Relative paths start at its root."""

    root: Path = field(default_factory=Path.cwd)
    # Unsaved contents that are read instead of the files on disk. The keys are real paths.
    drafts: Mapping[str, bytes] = field(default_factory=dict)
    # A function that tells whether an absolute path must be treated as missing.
    hides: Callable[[str], bool] | None = None
    # These cache resolved paths, because resolving is slow and many overlays name the same bases.
    _real_paths: dict[tuple[str, ...], str] = field(default_factory=dict)
    _resolved: dict[str, str] = field(default_factory=dict)
    _repositories: dict[str, str | None] = field(default_factory=dict)
    # For each folder, by real path, the names in it that exist only because of a draft.
    _new_names: Mapping[str, Collection[str]] = field(default_factory=dict)

    def with_drafts(self, drafts: Mapping[str, bytes]) -> "Workspace":
        by_real_path = {self.real(path): draft for path, draft in drafts.items()}
        new_names: dict[str, set[str]] = {}
        for path in by_real_path:
            for new in takewhile(
                lambda at: not os.path.exists(at), paths_above(self.absolute(path))
            ):
                folder, name = os.path.split(new)
                new_names.setdefault(self.relative(folder), set()).add(name)
        return replace(self, drafts=by_real_path, _new_names=new_names)

    def is_new(self, *parts: str) -> bool:
        """Return whether a file or folder is not on disk, and exists only because of a draft."""
        if not (self._new_names and any(parts)):
            return False
        folder, name = os.path.split(self.real(*parts))
        return name in self._new_names.get(folder or ".", ())

    def read(self, path: str) -> bytes:
        raise_if_cancelled()
        if self.drafts and (draft := self.drafts.get(self.real(path))) is not None:
            return draft
        if not self._is_visible(path) and os.path.exists(self.on_disk(path)):
            raise InputError("is not tracked by Git; add it with `git add`", path)
        try:
            with open(self.on_disk(path), "rb", buffering=0) as stream:
                status = os.fstat(stream.fileno())
                if status.st_size > MAX_FILE_BYTES:
                    raise InputError(TOO_LARGE, path)
                if stat.S_ISREG(status.st_mode):
                    return stream.readall()
                is_device = stat.S_ISCHR(status.st_mode) and self.absolute(path) != os.devnull
                if is_device and not stream.isatty():
                    raise InputError("is a device, not a file", path)
                return read_stream(stream, path)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", path) from None
        except ValueError:
            raise InputError("cannot be read: not a valid path", path) from None

    def open(self, path: str) -> BinaryIO:
        """Open a file of which only the start may be needed. Raise OSError if that fails."""
        if self.drafts and (draft := self.drafts.get(self.real(path))) is not None:
            return BytesIO(draft)
        return open(self.on_disk(path), "rb")

    def identity(self, path: str) -> object:
        """Return a value that is equal for all the names of one file or folder."""
        if self.is_new(path):
            return self.real(path)
        status = os.stat(self.on_disk(path))
        return (status.st_dev, status.st_ino) if status.st_ino else self.real(path)

    def read_or_empty(self, path: str) -> bytes:
        """Return a file's content, or empty bytes if it is missing or cannot be read.

        Use this where the failure is reported elsewhere, or does not matter.
        """
        try:
            return self.read(path) if self.is_file(path) else b""
        except InputError:
            return b""

    def listing(self, folder: str) -> Listing:
        files: set[str] = set()
        folders: set[str] = set()
        links = set()
        for name in self._new_names.get(self.real(folder), ()) if self._new_names else ():
            (files if self.is_file(folder, name) else folders).add(name)
        if self.is_new(folder):
            return Listing(folder, files, folders)
        try:
            with os.scandir(self.on_disk(folder)) as entries:
                for entry in entries:
                    if not self._is_visible(entry.path):
                        continue
                    if entry.is_symlink():
                        links.add(entry.name)
                    with suppress(OSError):  # The entry may be a link that forms a loop.
                        if entry.is_dir():
                            folders.add(entry.name)
                        elif entry.is_file():
                            files.add(entry.name)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", folder) from None
        return Listing(folder, files, folders, links=links)

    def exists(self, *parts: str) -> bool:
        is_on_disk = os.path.exists(self.on_disk(*parts))
        return self._is_visible(*parts) if is_on_disk else self.is_new(*parts)

    def is_file(self, *parts: str) -> bool:
        if os.path.isfile(self.on_disk(*parts)):
            return self._is_visible(*parts)
        return self.is_new(*parts) and self.real(*parts) in self.drafts

    def is_folder(self, *parts: str) -> bool:
        if os.path.isdir(self.on_disk(*parts)):
            return self._is_visible(*parts)
        return self.is_new(*parts) and self.real(*parts) not in self.drafts

    def _is_visible(self, *parts: str) -> bool:
        return not (self.hides and self.hides(self.absolute(*parts)))

    def on_disk(self, *parts: str) -> str:
        """Return the path to use in system calls. An empty path stays empty, and names no file."""
        return _on_disk(str(self.root), *parts) if any(parts) else ""

    def absolute(self, *parts: str) -> str:
        return _joined(str(self.root), *parts)

    def relative(self, path: str, start: str = ".") -> str:
        """Return a relative path with forward slashes, as all output formats show it."""
        return _relative(self.absolute(path), self.absolute(start))

    def real(self, *parts: str) -> str:
        """Return the canonical relative path, with links and `..` resolved."""
        if parts not in self._real_paths:
            path = _IMPOSSIBLE.sub("?", _on_disk(str(self.root), *parts))
            self._real_paths[parts] = self.relative(self._resolve(path))
        return self._real_paths[parts]

    def _resolve(self, absolute: str) -> str:
        folder, name = os.path.split(absolute)
        if folder not in self._resolved:
            self._resolved[folder] = os.path.realpath(folder)
        path = os.path.normpath(os.path.join(self._resolved[folder], name))
        return os.path.realpath(path) if os.path.islink(path) else path

    def is_within(self, path: str, folder: str) -> bool:
        path = self.absolute(path)
        folder = self.absolute(folder)
        return path == folder or path.startswith(os.path.join(folder, ""))

    def folders_above(self, path: str) -> list[str]:
        """Return a path and its parents, as absolute paths.

        The list ends at the root of the repository, or else at the root of the file system.
        """
        chain = []
        for folder in paths_above(self.absolute(path)):
            chain.append(folder)
            if self.exists(folder, ".git"):
                break
        return chain

    def repository_of(self, path: str) -> str | None:
        if path not in self._repositories:
            top = self.folders_above(path)[-1]
            self._repositories[path] = self.relative(top) if self.exists(top, ".git") else None
        return self._repositories[path]

    def may_read(self, path: str, owner: str) -> bool:
        """Return whether files in the folder `owner` may refer to a path.

        If the folder is in a repository, the path must be in the same one.
        """
        repository = self.repository_of(owner)
        return repository is None or self.is_within(self.real(path), self.real(repository))


# These functions are cached, because a run joins the same paths many times.
@lru_cache(maxsize=65536)
def _on_disk(root: str, *parts: str) -> str:
    return os.path.join(root, *parts)


@lru_cache(maxsize=65536)
def _joined(root: str, *parts: str) -> str:
    return os.path.normpath(_on_disk(root, *parts))


@lru_cache(maxsize=65536)
def _relative(absolute: str, start: str) -> str:
    if absolute.startswith(start + os.sep):
        return absolute[len(start) + 1 :].replace(os.sep, "/")
    try:
        return os.path.relpath(absolute, start).replace(os.sep, "/")
    except ValueError:  # The path is on another Windows drive.
        return absolute.replace(os.sep, "/")


def paths_above(absolute: str) -> Iterator[str]:
    """Yield the path itself, and then each parent up to the root of the file system."""
    yield absolute
    while (parent := os.path.dirname(absolute)) != absolute:
        yield parent
        absolute = parent


def folders_of(paths: Iterable[str]) -> set[str]:
    """Return all the folders that are above these absolute paths."""
    return set[str]().union(*map(paths_above, set(map(os.path.dirname, paths))))


def read_stream(stream: BinaryIO, path: str) -> bytes:
    chunks = []
    size = 0
    while chunk := stream.read(1024**2):
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_FILE_BYTES:
            raise InputError(TOO_LARGE, path)
    return b"".join(chunks)
