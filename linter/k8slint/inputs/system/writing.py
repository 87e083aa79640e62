"""Replaces a file in one step."""

import os
import stat
import tempfile
from contextlib import suppress


class ChangedMeanwhile(Exception):
    """The file no longer holds what was read from it."""


def write_atomically(path: str, content: bytes, expected: bytes | None = None) -> None:
    """Keeps the file's mode and owner, and any link that leads to it."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".k8slint-")
    try:
        with open(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _copy_mode(path, draft)
        if expected is not None:
            with open(path, "rb") as current:
                if current.read() != expected:
                    raise ChangedMeanwhile
        os.replace(draft, path)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _copy_mode(path: str, draft: str) -> None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        mask = os.umask(0)
        os.umask(mask)
        os.chmod(draft, 0o666 & ~mask)
        return
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "not a regular file")
    with suppress(OSError, AttributeError):
        os.chown(draft, status.st_uid, status.st_gid)
    os.chmod(draft, stat.S_IMODE(status.st_mode))
