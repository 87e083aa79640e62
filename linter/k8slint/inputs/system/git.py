"""The files that a commit deletes, which pre-commit does not pass to its hooks."""

import os

from k8slint.core.results import UsageError
from k8slint.inputs.system.programs import ProgramFailed, run_program


def deleted_files() -> list[str]:
    refs = [os.environ.get(f"PRE_COMMIT_{end}_REF") for end in ("FROM", "TO")]
    compared = ["--end-of-options", f"{refs[0]}...{refs[1]}"] if all(refs) else ["--cached"]
    # A renamed file is deleted too, from the target that it was in.
    options = [
        "--name-only",
        "--diff-filter=D",
        "--no-renames",
        "--no-ext-diff",
        "--relative",
        "-z",
    ]
    try:
        names = run_program(["git", "diff", *options, *compared], 60)
    except ProgramFailed as error:
        raise UsageError(f"--with-deletions needs a git repository: {str(error)[:200]}") from None
    return [f"./{os.fsdecode(name)}" for name in names.split(b"\0") if name]
