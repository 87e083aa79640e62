"""Bounds on input, far above real use. Past one, reading stops with a clear error."""

import os
import stat
from typing import BinaryIO

from k8slint.inputs.system.drafts import draft_of

MAX_FILE_BYTES = 1024**3
MAX_CHART_BYTES = 256 * 1024**2
MAX_CHART_FILES = 50_000
MAX_DEPTH = 200
MAX_ALIASED_VALUES = 1_000_000

TOO_LARGE = f"larger than the limit of {MAX_FILE_BYTES // 1024**2:,} MiB"
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


class Unreadable(Exception):
    """Text that is not a document. `offset` counts from the start of that text."""

    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.offset = offset


def read_stream(stream: BinaryIO) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(1024**2):
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_FILE_BYTES:
            raise Unreadable(TOO_LARGE)
    return b"".join(chunks)


def read_bytes(path: str) -> bytes:
    try:
        if (draft := draft_of(path)) is not None:
            return draft
        with open(path, "rb", buffering=0) as stream:
            status = os.fstat(stream.fileno())
            if status.st_size > MAX_FILE_BYTES:
                raise Unreadable(TOO_LARGE)
            if stat.S_ISREG(status.st_mode):
                return stream.readall()
            if stat.S_ISCHR(status.st_mode) and path != os.devnull and not stream.isatty():
                raise Unreadable("is a device, not a file")
            return read_stream(stream)
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None
    except ValueError:
        raise Unreadable("cannot be read: not a valid path") from None
