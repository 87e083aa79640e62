"""What k8slint needs to know of a Git repository."""

import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from k8slint.core.results import UsageError
from k8slint.core.values import NOTHING
from k8slint.inputs.system.programs import ProgramFailed, run_program
from k8slint.inputs.system.workspace import Workspace


def read_git(
    folder: Path,
    *arguments: str,
    given: bytes = b"",
    is_ours: bool = True,
    settings: Mapping[str, str] = NOTHING,
) -> bytes:
    """Only for commands that run no filter or hook. Nothing is fetched for a partial clone."""
    environment = dict(os.environ if is_ours else foreign_environment(), GIT_NO_LAZY_FETCH="1")
    # Unlike `-c`, these variables take any name.
    count = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for key, value in settings.items():
        environment |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
        environment["GIT_CONFIG_COUNT"] = str(count := count + 1)
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    return run_program(command, 60, environment, folder, given=given)


def tracked_files(workspace: Workspace, repository: str) -> set[str]:
    """Absolute. A submodule is among them, and its files are not. It raises ProgramFailed."""
    top = workspace.absolute(repository)
    names = read_git(Path(top), "ls-files", "-z").split(b"\0")
    return {os.path.normpath(os.path.join(top, os.fsdecode(name))) for name in names if name}


def contents_of(folder: Path, names: Sequence[bytes]) -> list[bytes | None]:
    """Of Git's objects, with None for each that it lacks. It raises ProgramFailed."""
    answers = io.BytesIO(read_git(folder, "cat-file", "--batch", given=b"\n".join(names)))
    headers = (re.fullmatch(rb"[0-9a-f]+ \w+ (\d+)\n", answers.readline()) for _ in names)
    return [answers.read(int(header[1]) + 1)[:-1] if header else None for header in headers]


def earlier_versions(workspace: Workspace, paths: Iterable[str]) -> dict[str, bytes]:
    """What changed files held before, where git can tell. A new file held nothing.

    That is in the commit that pre-commit compares with, else in the last one or its parent.
    """
    names = [path for path in paths if path.isprintable() and workspace.is_within(path, ".")]
    if not (names and workspace.repository_of(".")):
        return {}
    now = {name: workspace.read_or_empty(name) for name in names}
    base = _files_at(workspace, os.environ.get("PRE_COMMIT_FROM_REF") or "HEAD", names)
    earlier = {name: old or b"" for name, old in base.items() if (old or b"") != now[name]}
    # It is asked for apart, as a partial clone may lack it.
    parent = _files_at(workspace, "HEAD^", [name for name in base if name not in earlier])
    return earlier | {k: old for k, old in parent.items() if old is not None and old != now[k]}


def _files_at(workspace: Workspace, commit: str, names: Sequence[str]) -> dict[str, bytes | None]:
    """Empty if git does not tell."""
    asked = [os.fsencode(f"{commit}:./{name}") for name in names]
    try:
        return dict(zip(names, contents_of(workspace.root, asked) if asked else (), strict=True))
    except ProgramFailed:
        return {}


def deleted_files(workspace: Workspace) -> list[str]:
    """The files that a commit deletes, which pre-commit does not pass to its hooks."""
    refs = [os.environ.get(f"PRE_COMMIT_{end}_REF") for end in ("FROM", "TO")]
    compared = ["--end-of-options", f"{refs[0]}...{refs[1]}"] if all(refs) else ["--cached"]
    # A renamed file is deleted too, from the target that it was in.
    options = ["--name-only", "--diff-filter=D", "--no-renames", "--no-ext-diff", "--relative"]
    try:
        names = read_git(workspace.root, "diff", "-z", *options, *compared)
    except ProgramFailed as error:
        raise UsageError(f"--with-deletions needs a git repository: {str(error)[:200]}") from None
    return [f"./{os.fsdecode(name)}" for name in names.split(b"\0") if name]


def remotes_of(workspace: Workspace, repository: str) -> set[str]:
    """Read from its settings, so that no git is needed."""

    def read(*parts: str) -> str:
        return os.fsdecode(workspace.read_or_empty(os.path.join(*parts)))

    folder = os.path.join(repository, ".git")
    if workspace.is_file(folder):  # A worktree or a submodule.
        folder = os.path.join(repository, read(folder).removeprefix("gitdir:").strip())
        folder = os.path.join(folder, read(folder, "commondir").strip())
    return set(map(plain_url, re.findall(r"(?m)^\s*url\s*=\s*(\S+)", read(folder, "config"))))


def commits_of(workspace: Workspace, folder: str, *revisions: str) -> list[str]:
    """Empty if git does not know them all there."""
    asked = [f"{revision}^{{commit}}" for revision in revisions]
    try:
        answers = read_git(
            Path(workspace.absolute(folder)),
            "cat-file",
            "--batch-check",
            given=os.fsencode("\n".join(asked)),
            is_ours=False,
        )
    except ProgramFailed:
        return []
    found = re.findall(r"(?m)^([0-9a-f]+) commit ", os.fsdecode(answers))
    return found if len(found) == len(asked) else []


def foreign_environment() -> dict[str, str]:
    """For git in another repository. Under a hook, these variables would point it at ours."""
    ours = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
    return {name: value for name, value in os.environ.items() if name not in ours}


def plain_url(url: str) -> str:
    """The same for the HTTPS and SSH addresses of one repository."""
    address = re.sub(r"^(\w+://)?([^@/]*@)?", "", url.strip().lower())
    return re.sub(r":(\d+/)?", "/", address, count=1).rstrip("/").removesuffix(".git")
