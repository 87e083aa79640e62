"""Checks out another Git repository, with the user's own git and logins."""

import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from k8slint.inputs.system.git import foreign_environment
from k8slint.inputs.system.programs import ProgramRefused, run_program

_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_KEPT_SECONDS = 30 * 24 * 3600


class Checkout(NamedTuple):
    commit: str
    # A tag or a commit will mean the same files tomorrow, and a branch may not.
    is_pinned: bool


def check_out(url: str, revision: str, store: str, seconds: float) -> Checkout:
    """Puts the files in the folder of `store` that is named after the commit."""
    os.makedirs(store, mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store, prefix="fetching-") as scratch:
        folder = Path(scratch, "files")
        folder.mkdir()

        def git(*arguments: str) -> str:
            return _remote_git(arguments, seconds, folder)

        git("init", "--quiet", "--template=")
        try:
            git("fetch", "--quiet", "--depth=1", "--", url, revision)
            wanted = "FETCH_HEAD"
        except ProgramRefused:
            if not _COMMIT.fullmatch(revision):
                raise
            # A server gives out a commit only by its whole name, if at all.
            git("fetch", "--quiet", "--", url, "+refs/heads/*:refs/remotes/origin/*")
            wanted = revision
        commit = git("rev-parse", "--verify", f"{wanted}^{{commit}}").strip()
        is_tag = b"\ttag '" in (folder / ".git/FETCH_HEAD").read_bytes().partition(b"\n")[0]
        git("checkout", "--quiet", "--detach", commit)
        # An empty `.git` still marks the root, which no file of it may reach beyond.
        shutil.rmtree(folder / ".git")
        (folder / ".git").mkdir()
        if not os.path.isdir(kept := os.path.join(store, commit)):
            folder.rename(kept)
    _drop_old(store)
    return Checkout(commit, is_pinned=is_tag or commit.startswith(revision))


def tags_of(url: str, seconds: float) -> list[str]:
    listing = _remote_git(("ls-remote", "--tags", "--refs", "--", url), seconds, None)
    return re.findall(r"(?m)\trefs/tags/(.+)", listing)


def _remote_git(arguments: tuple[str, ...], seconds: float, folder: Path | None) -> str:
    environment = foreign_environment() | {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_LFS_SKIP_SMUDGE": "1",
        # Other protocols, such as `ext`, run a program that the address names.
        "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    }
    if arguments[0] == "checkout":
        arguments = ("-c", f"core.hooksPath={os.devnull}", *arguments)
    return os.fsdecode(run_program(["git", *arguments], seconds, environment, folder))


def _drop_old(store: str) -> None:
    with suppress(OSError), os.scandir(store) as entries:
        for entry in entries:
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(entry.path)
