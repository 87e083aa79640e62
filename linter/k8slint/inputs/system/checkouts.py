"""Checks out another Git repository, with the user's own `git` and credentials."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from k8slint.inputs.system.git import COMMIT_HASH, foreign_environment
from k8slint.inputs.system.programs import ProgramFailed, ProgramRefused, run_program

_MAX_AGE_SECONDS = 30 * 24 * 3600
# This matches the folders that this module creates. No other folder is ever deleted.
_OWN_NAME = re.compile(r"k8slint-(?:[0-9a-f]{40}|fetching-\w{8})")


class Checkout(NamedTuple):
    # The name of the checkout's folder, which includes a digest of the files.
    name: str
    # Whether the revision is a tag or a commit. Unlike a branch, these keep the same files.
    is_pinned: bool


def check_out(url: str, revision: str, store: str, seconds: float) -> Checkout:
    """Put the files of a revision in a folder under `store`."""
    with tempfile.TemporaryDirectory(dir=store, prefix="k8slint-fetching-") as scratch:
        folder = Path(scratch, "files")
        folder.mkdir()

        def git(*arguments: str) -> str:
            return _remote_git(arguments, seconds, folder)

        git("init", "--quiet", "--template=")
        try:
            git("fetch", "--quiet", "--depth=1", "--", url, revision)
            wanted = "FETCH_HEAD"
        except ProgramRefused:
            if not COMMIT_HASH.fullmatch(revision):
                raise
            # A server may refuse to fetch a commit by its hash, and never accepts a short hash.
            git("fetch", "--quiet", "--", url, "+refs/heads/*:refs/remotes/origin/*")
            wanted = revision
        commit = git("rev-parse", "--verify", f"{wanted}^{{commit}}").strip()
        is_tag = b"\ttag '" in (folder / ".git/FETCH_HEAD").read_bytes().partition(b"\n")[0]
        git("checkout", "--quiet", "--detach", commit)
        if missing := git("ls-files", "--deleted").splitlines():
            raise ProgramFailed(f"`git checkout` did not write {missing[0]}")
        # An empty `.git` still marks the repository's root, so that its files cannot refer to paths
        # outside it.
        shutil.rmtree(folder / ".git")
        (folder / ".git").mkdir()
        name = _name_for(str(folder))
        destination = os.path.join(store, name)
        if os.path.isdir(destination) and not is_intact(destination):
            shutil.rmtree(destination)
        try:
            folder.rename(destination)
        except OSError:
            if not is_intact(destination):  # An earlier or a parallel run may have put it there.
                raise
    with suppress(OSError):
        os.utime(destination)
    _delete_old_checkouts(store)
    is_commit = COMMIT_HASH.fullmatch(revision) is not None and commit.startswith(revision)
    return Checkout(name, is_pinned=is_tag or is_commit)


def is_intact(folder: str) -> bool:
    """Return whether a checkout still holds exactly the files that were fetched."""
    with suppress(OSError):
        return os.path.basename(folder) == _name_for(folder)
    return False


def _name_for(top: str) -> str:
    digest = hashlib.sha256()
    for folder, folders, files in os.walk(top):
        folders.sort()
        for name in sorted([*folders, *files]):
            path = os.path.join(folder, name)
            target = os.readlink(path) if os.path.islink(path) else None
            content = b"" if target or os.path.isdir(path) else Path(path).read_bytes()
            digest.update(ascii((path[len(top) :], target, len(content))).encode() + content)
    return f"k8slint-{digest.hexdigest()[:40]}"


def tags_of(url: str, seconds: float) -> list[str]:
    listing = _remote_git(("ls-remote", "--tags", "--refs", "--", url), seconds, None)
    return re.findall(r"(?m)\trefs/tags/(.+)", listing)


def _remote_git(arguments: tuple[str, ...], seconds: float, folder: Path | None) -> str:
    environment = foreign_environment() | {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_LFS_SKIP_SMUDGE": "1",
        # Other protocols, such as `ext`, run a program that is named in the URL.
        "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    }
    if arguments[0] == "checkout":
        arguments = ("-c", f"core.hooksPath={os.devnull}", *arguments)
    return os.fsdecode(run_program(["git", *arguments], seconds, environment, folder))


def _delete_old_checkouts(store: str) -> None:
    oldest = time.time() - _MAX_AGE_SECONDS
    with suppress(OSError), os.scandir(store) as entries:
        for entry in entries:
            if _OWN_NAME.fullmatch(entry.name) and entry.stat().st_mtime < oldest:
                shutil.rmtree(entry.path, ignore_errors=True)
