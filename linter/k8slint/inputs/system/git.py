"""What k8slint needs to know of a Git repository."""

import os
import re

from k8slint.core.results import UsageError
from k8slint.inputs.system.programs import ProgramFailed, run_program
from k8slint.inputs.system.workspace import Workspace


def deleted_files(workspace: Workspace) -> list[str]:
    """The files that a commit deletes, which pre-commit does not pass to its hooks."""
    refs = [os.environ.get(f"PRE_COMMIT_{end}_REF") for end in ("FROM", "TO")]
    compared = ["--end-of-options", f"{refs[0]}...{refs[1]}"] if all(refs) else ["--cached"]
    # A renamed file is deleted too, from the target that it was in.
    options = ["--name-only", "--diff-filter=D", "--no-renames", "--no-ext-diff", "--relative"]
    try:
        names = run_program(["git", "diff", "-z", *options, *compared], 60, cwd=workspace.root)
    except ProgramFailed as error:
        raise UsageError(f"--with-deletions needs a git repository: {str(error)[:200]}") from None
    return [f"./{os.fsdecode(name)}" for name in names.split(b"\0") if name]


def remotes_of(workspace: Workspace, repository: str) -> set[str]:
    """Read without running git: a repository's own settings can start programs."""

    def read(*parts: str) -> str:
        return os.fsdecode(workspace.read_or_empty(os.path.join(*parts)))

    folder = os.path.join(repository, ".git")
    if workspace.is_file(folder):  # A worktree or a submodule.
        folder = os.path.join(repository, read(folder).removeprefix("gitdir:").strip())
        folder = os.path.join(folder, read(folder, "commondir").strip())
    return set(map(plain_url, re.findall(r"(?m)^\s*url\s*=\s*(\S+)", read(folder, "config"))))


def plain_url(url: str) -> str:
    """The same for the HTTPS and SSH addresses of one repository."""
    address = re.sub(r"^(\w+://)?([^@/]*@)?", "", url.strip().lower())
    return re.sub(r":(\d+/)?", "/", address, count=1).rstrip("/").removesuffix(".git")
