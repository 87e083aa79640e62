"""Reads information from a Git repository."""

import io
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from k8slint.core.values import NOTHING
from k8slint.inputs.system.programs import ProgramFailed, ProgramRefused, run_program
from k8slint.inputs.system.workspace import Workspace, folders_of, paths_above

COMMIT_HASH = re.compile(r"[0-9a-f]{7,64}")
# These are rarely committed, but `helm dependency build` also creates them in CI.
_CHART_DEPENDENCY = re.compile(r"[\\/]charts(?:[\\/][^\\/]+\.tgz)?$")


def read_git(
    folder: Path,
    *arguments: str,
    given: bytes = b"",
    is_ours: bool = True,
    settings: Mapping[str, str] = NOTHING,
) -> bytes:
    """Run a Git command and return its output. The command must not run filters or hooks.

    The objects that a partial clone lacks are not fetched.
    """
    environment = dict(os.environ if is_ours else foreign_environment(), GIT_NO_LAZY_FETCH="1")
    # Unlike `-c`, these variables accept any characters in the name of a setting.
    count = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for key, value in settings.items():
        environment |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
        count += 1
        environment["GIT_CONFIG_COUNT"] = str(count)
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    return run_program(command, 60, environment, folder, given=given)


def answer(top: Path, *arguments: str, is_ours: bool = True) -> str:
    """Return what Git prints, or an empty string if it exits with an error."""
    with suppress(ProgramRefused):
        return os.fsdecode(read_git(top, *arguments, is_ours=is_ours)).strip()
    return ""


def commit_named(top: Path, reference: str, is_ours: bool = True) -> str:
    name = f"{reference}^{{commit}}"
    return answer(top, "rev-parse", "--verify", "--end-of-options", name, is_ours=is_ours)


def listed_files(top: str, *options: str, is_ours: bool = True) -> set[str]:
    """Return the absolute paths that `git ls-files` prints, or raise ProgramFailed."""
    names = read_git(Path(top), "ls-files", "-z", *options, is_ours=is_ours).split(b"\0")
    return {os.path.normpath(os.path.join(top, os.fsdecode(name))) for name in names if name}


def untracked_test(
    workspace: Workspace, repository: str, kept: Iterable[str]
) -> Callable[[str], bool]:
    """Return a function that tells whether an absolute path is untracked.

    The `kept` files count as tracked.
    """
    top = os.path.realpath(workspace.absolute(repository))
    files = listed_files(top) | {os.path.join(top, ".git")}
    files |= {os.path.realpath(workspace.absolute(path)) for path in kept}
    visible = files | folders_of(files)
    real_folder = cache(os.path.realpath)

    def is_untracked(absolute: str) -> bool:
        folder, name = os.path.split(absolute)
        path = os.path.join(real_folder(folder), name)
        if path in visible or not workspace.is_within(path, top) or _CHART_DEPENDENCY.search(path):
            return False
        # A path below a tracked entry is in a submodule, and counts as tracked.
        return files.isdisjoint(paths_above(path))

    return is_untracked


def contents_of(folder: Path, names: Sequence[bytes], is_ours: bool) -> list[bytes | None]:
    """Return the content of each Git object, or None for an object that is missing.

    Raise ProgramFailed if Git fails.
    """
    given = b"\n".join(names)
    output = io.BytesIO(read_git(folder, "cat-file", "--batch", given=given, is_ours=is_ours))
    headers = (re.fullmatch(rb"[0-9a-f]+ \w+ (\d+)\n", output.readline()) for _ in names)
    return [output.read(int(header[1]) + 1)[:-1] if header else None for header in headers]


def remotes_of(workspace: Workspace, repository: str) -> set[str]:
    """Return the normalized URLs of the remotes. They are read from `.git/config`, without Git."""

    def read(*parts: str) -> str:
        return os.fsdecode(workspace.read_or_empty(os.path.join(*parts)))

    folder = os.path.join(repository, ".git")
    if workspace.is_file(folder):  # In a worktree or a submodule, `.git` is a file.
        folder = os.path.join(repository, read(folder).removeprefix("gitdir:").strip())
        folder = os.path.join(folder, read(folder, "commondir").strip())
    return set(map(plain_url, re.findall(r"(?m)^\s*url\s*=\s*(\S+)", read(folder, "config"))))


def commits_of(workspace: Workspace, folder: str, *revisions: str) -> list[str]:
    """Return the commit of each revision, or an empty list if Git cannot resolve them all."""
    query = os.fsencode("\n".join(f"{revision}^{{commit}}" for revision in revisions))
    top = Path(workspace.absolute(folder))
    try:
        output = read_git(top, "cat-file", "--batch-check", given=query, is_ours=False)
    except ProgramFailed:
        return []
    commits = re.findall(r"(?m)^([0-9a-f]+) commit ", os.fsdecode(output))
    return commits if len(commits) == len(revisions) else []


def foreign_environment() -> dict[str, str]:
    """Return the environment for running Git in another repository.

    In a hook, Git sets variables that would point the command at the repository being checked.
    """
    hook_variables = (
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_COMMON_DIR",
        "GIT_LITERAL_PATHSPECS",
    )
    return {name: value for name, value in os.environ.items() if name not in hook_variables}


def plain_url(url: str) -> str:
    """Normalize a URL, so that the HTTPS and SSH addresses of one repository are equal."""
    address = re.sub(r"^(\w+://)?([^@/]*@)?", "", url.strip().lower())
    return re.sub(r":(\d+/)?", "/", address, count=1).rstrip("/").removesuffix(".git")
