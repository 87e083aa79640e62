"""Stores renders and fetched charts outside the repository, under a hash of their inputs.

An entry is a checksum followed by data, which is never executed. An entry that cannot be read or is
damaged counts as a cache miss.
"""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TypeVar, cast

from k8slint.core.version import __version__
from k8slint.inputs.system.masking import Secrets
from k8slint.inputs.system.memory import Memory
from k8slint.inputs.system.once import Once
from k8slint.inputs.system.programs import InputRejected, ProgramFailed

T = TypeVar("T")

MAX_BYTES = 256 * 1024**2
_CHECKSUM_BYTES = 32
# Increase this number when entries that older code stored must not be used again.
_FORMAT = 4
_TEMPORARY_PREFIX = "k8slint-draft-"
_OWN_NAME = re.compile(rf"[0-9a-f]{{64}}|{_TEMPORARY_PREFIX}.*")
CACHE_VARIABLE = "K8SLINT_CACHE_DIR"


def key_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def cache_folder() -> str:
    from platformdirs import user_cache_dir

    return os.environ.get(CACHE_VARIABLE) or user_cache_dir("k8slint", appauthor=False)


class Cache:
    def __init__(self, enabled: bool, secrets: Secrets, memory: Memory | None = None) -> None:
        """With a `memory`, results are kept there. Only downloads are then written to disk."""
        self._memory = memory
        self._is_enabled = enabled
        self._secrets = secrets
        self._has_grown = False
        # Equal inputs are rendered once in a command, even if nothing is stored on disk.
        self._once = Once()
        # A result that may not be stored can be incomplete, if a program failed by chance.
        self._not_stored: list[str] = []
        self._has_failure = False

    @cached_property
    def _folder(self) -> str:
        return os.path.join(cache_folder(), "entries")

    def value(self, key: str, compute: Callable[[], T], may_store: Callable[[T | None], bool]) -> T:
        """Return the cached result of `compute`, or call it. The result must be plain JSON data.

        Exceptions are passed on. InputRejected is the only one that is cached, and in that case
        `may_store` is called with None.
        """

        def load() -> tuple[T, str | None]:
            if (content := self.read(key)) is None:
                value = None
                rejection = None
                try:
                    value = compute()
                except InputRejected as error:
                    rejection = str(error)
                except ProgramFailed:
                    self._has_failure = True
                    raise
                content = json.dumps([value, rejection]).encode()
                if not may_store(value):
                    self._not_stored.append(key)
                elif not self._memory:
                    self.keep(key, content)
            return cast(tuple[T, str | None], json.loads(content))

        value, rejection = self._once(
            key, partial(self._memory, key, load) if self._memory else load
        )
        if rejection is not None:
            raise InputRejected(rejection)
        return value

    def forget_doubtful_results(self) -> None:
        """Remove the results from the memory that a failed program may have left incomplete."""
        if self._memory and self._has_failure:
            for key in self._not_stored:
                self._memory.forget(key)

    def keep(self, key: str, content: bytes) -> None:
        """Store JSON content, unless it would put a secret on disk."""
        if self._memory:
            self._memory((bytes, key), lambda: content)
        elif not self._secrets.are_in_json(content):
            self.write(key, content)

    def read(self, key: str) -> bytes | None:
        if self._memory and (bytes, key) in self._memory:
            return self._memory((bytes, key), bytes)
        if not self._is_enabled:
            return None
        content = _content_of(path := self._path_of(key))
        if content is not None and not self._memory:
            with suppress(OSError):
                os.utime(path)
        return content

    def write(self, key: str, content: bytes) -> None:
        if not self._is_enabled:
            return
        path = self._path_of(key)
        with suppress(OSError):
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            handle, temporary = tempfile.mkstemp(dir=self._folder, prefix=_TEMPORARY_PREFIX)
            self._has_grown = True
            with open(handle, "wb") as file:
                file.write(_checksum(path, content) + content)
            os.replace(temporary, path)

    def _path_of(self, key: str) -> str:
        return os.path.join(self._folder, key_of(__version__, _FORMAT, key))

    def trim(self) -> None:
        """Delete the least recently used entries until the rest fit. Other files are kept."""
        if not self._has_grown:
            return
        entries = []
        with suppress(OSError), os.scandir(self._folder) as listing:
            for entry in listing:
                with suppress(OSError):  # Another run may be trimming too.
                    if _OWN_NAME.fullmatch(entry.name):
                        entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            is_temporary = os.path.basename(path).startswith(_TEMPORARY_PREFIX)
            # Other programs also name files after hashes, so only the checksum proves that k8slint
            # wrote this one.
            if total > MAX_BYTES and (is_temporary or _content_of(path) is not None):
                with suppress(OSError):
                    os.unlink(path)


def _content_of(path: str) -> bytes | None:
    """Return the data of an entry, or None if the file is not an intact entry."""
    with suppress(OSError), open(path, "rb") as file:
        checksum, content = file.read(_CHECKSUM_BYTES), file.read()
        if checksum == _checksum(path, content):
            return content
    return None


def _checksum(path: str, content: bytes) -> bytes:
    return hashlib.sha256(os.path.basename(path).encode() + content).digest()
