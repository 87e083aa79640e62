"""Receives a file in pieces, and keeps its text compressed in memory if it is large JSON."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import BinaryIO

import webencodings

from k8slint.core.objects import File
from k8slint.core.results import InputError
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.system import limits
from k8slint.inputs.system.workspace import Workspace

_BLOCK_BYTES = 256 * 1024
# These first bytes show whether a file is JSON.
_START_BYTES = 4096
# A search also looks at this many characters of the block before.
_LONGEST_MATCH = 4096


class LargeJson(File):
    """A file whose text is decompressed only if it is needed, as for the line of a finding."""

    size: int
    _blocks: list[bytes]

    def __init__(self, path: str, blocks: list[bytes], size: int) -> None:
        for name, value in {"path": path, "origin": None, "size": size, "_blocks": blocks}.items():
            object.__setattr__(self, name, value)

    def pieces(self) -> Iterator[str]:
        from lz4.block import decompress

        decoder = webencodings.IncrementalDecoder(webencodings.UTF8)
        for block in self._blocks:
            yield decoder.decode(decompress(block))
        yield decoder.decode(b"", final=True)

    @cached_property
    def text(self) -> str:
        # CPython extends this string in place, whereas `join` would need twice the memory.
        text = ""
        for piece in self.pieces():
            text += piece
        return text

    def matches(self, pattern: str) -> bool:
        text = ""
        for piece in self.pieces():
            if re.search(pattern, text := text[-_LONGEST_MATCH:] + piece):
                return True
        return False

    def line_of(self, offset: int) -> int:
        line = 1
        for piece in self.pieces():
            line += piece.count("\n", 0, max(offset, 0))
            offset -= len(piece)
        return line


class Receiver:
    """Collects the bytes of a file whose size is not known in advance."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._size = 0
        self._plain = bytearray()
        self._blocks: list[bytes] = []
        self._is_large_json = False

    def add(self, chunk: bytes) -> None:
        """Add the next bytes, or raise InputError if they make the file too large."""
        was_small = self._size <= limits.LARGE_JSON_BYTES
        self._size += len(chunk)
        self._plain += chunk
        if was_small and self._size > limits.LARGE_JSON_BYTES:
            self._is_large_json = _starts_as_json(bytes(self._plain[:_START_BYTES]))
        limit = limits.MAX_JSON_BYTES if self._is_large_json else limits.MAX_FILE_BYTES
        if self._size > limit:
            raise InputError(limits.larger_than(limit), self._path)
        if self._is_large_json and len(self._plain) >= _BLOCK_BYTES:
            self._compress()

    def _compress(self) -> None:
        from lz4.block import compress

        starts = range(0, len(self._plain), _BLOCK_BYTES)
        self._blocks += (compress(self._plain[start : start + _BLOCK_BYTES]) for start in starts)
        self._plain.clear()

    def file(self) -> File:
        if not self._is_large_json:
            return File(self._path, decode(bytes(self._plain)))
        self._compress()
        return LargeJson(self._path, self._blocks, self._size)


def file_from(stream: BinaryIO, path: str) -> File:
    receiver = Receiver(path)
    while chunk := stream.read(_BLOCK_BYTES):
        receiver.add(chunk)
    return receiver.file()


def file_at(workspace: Workspace, path: str) -> File:
    """Read a file, or raise InputError."""
    if not (is_large_json(workspace, path) or _is_pipe(workspace, path)):
        return File(path, decode(workspace.read(path)))
    try:
        with workspace.open(path) as stream:
            return file_from(stream, path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None


def is_large_json(workspace: Workspace, path: str) -> bool:
    """Return whether a file is large JSON, without reading all of it."""
    with suppress(OSError, ValueError):  # Reading the file reports these.
        if os.path.getsize(workspace.on_disk(path)) > limits.LARGE_JSON_BYTES:
            with workspace.open(path) as stream:
                return _is_saved(workspace, path) and _starts_as_json(stream.read(_START_BYTES))
    return False


def _is_pipe(workspace: Workspace, path: str) -> bool:
    with suppress(OSError, ValueError):
        mode = os.stat(workspace.on_disk(path)).st_mode
        return stat.S_ISFIFO(mode) and _is_saved(workspace, path)
    return False


def _is_saved(workspace: Workspace, path: str) -> bool:
    """Return whether `Workspace.open` gives the same content as `Workspace.read`."""
    return workspace.exists(path) and workspace.real(path) not in workspace.drafts


def _starts_as_json(start: bytes) -> bool:
    return decode(start).lstrip(" \t\r\n").startswith("{")
