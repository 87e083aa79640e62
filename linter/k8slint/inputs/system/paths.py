"""Paths as every output shows them, and the repository around them."""

import os
import re

# No file has these in its name, and the system refuses even to look.
_IMPOSSIBLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


def relative(path: str) -> str:
    """From the working directory, with forward slashes."""
    return relative_to(path, os.curdir)


def relative_to(path: str, folder: str) -> str:
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:  # On another drive.
        return os.path.abspath(path).replace(os.sep, "/")


def real(*parts: str) -> str:
    """The one name of a path that links or `..` may lead to."""
    return relative(os.path.realpath(_IMPOSSIBLE.sub("?", os.path.join(*parts))))


def is_within(path: str, folder: str) -> bool:
    path, folder = os.path.abspath(path), os.path.abspath(folder)
    return path == folder or path.startswith(os.path.join(folder, ""))


def folders_above(path: str) -> list[str]:
    """From the path itself up to the root of its repository, or of the file system."""
    chain = [os.path.abspath(path)]
    while not _is_root(chain[-1]) and (parent := os.path.dirname(chain[-1])) != chain[-1]:
        chain.append(parent)
    return chain


def repository_of(path: str) -> str | None:
    top = folders_above(path)[-1]
    return relative(top) if _is_root(top) else None


def may_read(path: str, owner: str) -> bool:
    """Whether a folder's files may name this one. A stranger's must not reach all of a machine."""
    repository = repository_of(owner)
    return repository is None or is_within(real(path), real(repository))


def remotes_of(repository: str) -> set[str]:
    """Read without running git: a repository's own settings can start programs."""
    folder = os.path.join(repository, ".git")
    if os.path.isfile(folder):  # A worktree or a submodule.
        folder = os.path.join(repository, _text(folder).removeprefix("gitdir:").strip())
        folder = os.path.join(folder, _text(os.path.join(folder, "commondir")).strip())
    urls = re.findall(r"(?m)^\s*url\s*=\s*(\S+)", _text(os.path.join(folder, "config")))
    return set(map(plain_url, urls))


def plain_url(url: str) -> str:
    """The same for the HTTPS and SSH addresses of one repository."""
    address = re.sub(r"^(\w+://)?([^@/]*@)?", "", url.strip().lower())
    return re.sub(r":(\d+/)?", "/", address, count=1).rstrip("/").removesuffix(".git")


def _is_root(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except (OSError, ValueError):
        return ""
