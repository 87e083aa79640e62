"""Replaces a file atomically."""

import os
import stat
import tempfile
from contextlib import suppress

from k8slint.core.results import UsageError


class ChangedMeanwhile(Exception):
    """The file has changed since it was read."""


def save_text(path: str, text: str) -> None:
    """Replace the content of a file that the user asked for, or raise UsageError."""
    try:
        write_atomically(path, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise UsageError(f"cannot be written: {error.strerror}", path) from None


def write_atomically(path: str, content: bytes, expected: bytes | None = None) -> None:
    """Replace a file's content. Keep its mode, its owner and any symbolic link to it."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".k8slint-")
    try:
        with open(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _copy_mode(path, temporary)
        if expected is not None:
            with open(path, "rb") as current:
                if current.read() != expected:
                    raise ChangedMeanwhile
        os.replace(temporary, path)
    finally:
        with suppress(OSError):
            os.unlink(temporary)


def _copy_mode(path: str, temporary: str) -> None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        mask = os.umask(0)
        os.umask(mask)
        os.chmod(temporary, 0o666 & ~mask)
        return
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "not a regular file")
    with suppress(OSError, AttributeError):
        os.chown(temporary, status.st_uid, status.st_gid)
    os.chmod(temporary, stat.S_IMODE(status.st_mode))
