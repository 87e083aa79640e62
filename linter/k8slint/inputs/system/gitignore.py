"""Reads `.gitignore` files without Git, because a folder may not be in a repository."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from k8slint.inputs.system.workspace import Workspace

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Git matches a line against one file or folder at a time. pathspec also matches everything below a
# folder, which gives wrong results for the lines `*`, `!*/`, `!*.yaml`. To prevent that, a marker
# is added to the end of each line and each path.
_FOLDER_END = "\x01"
_FILE_END = "\x02"


@dataclass(frozen=True)
class Patterns:
    """The lines of one `.gitignore`, or of a setting that has its syntax."""

    # The absolute path of the folder in which the lines apply. It ends with a separator.
    folder: str
    lines: tuple[str, ...]

    def ignores(self, absolute_path: str, is_folder: bool) -> bool | None:
        """Return whether the lines ignore a path, or None if no line matches it."""
        if not (self.lines and absolute_path.startswith(self.folder)):
            return None
        # RE2 accepts only valid UTF-8, and a file name may contain other bytes.
        path = absolute_path[len(self.folder) :].encode(errors="replace").decode()
        return self._spec.check_file(path + (_FOLDER_END if is_folder else _FILE_END)).include

    @cached_property
    def _spec(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        patterns = []
        for line in map(_with_end_mark, self.lines):
            with suppress(ValueError, re.error):  # Git also skips a malformed line.
                patterns.append(GitIgnoreSpecPattern(line))
        # Python's `re` module can take seconds to match a pattern with many stars.
        return GitIgnoreSpec(patterns, backend="re2")


def _with_end_mark(line: str) -> str:
    line = re.sub(r"(?<!\\) +$", "", line)
    ends = _FOLDER_END if line.endswith("/") else _FOLDER_END + _FILE_END
    return re.sub(r"/\*\*$", "/**/*", line.removesuffix("/")) + f"[{ends}]"


def read_patterns(workspace: Workspace, folder: str, name: str = ".gitignore") -> Patterns:
    content = workspace.read_or_empty(os.path.join(folder, name))
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    return Patterns(os.path.join(workspace.absolute(folder), ""), tuple(lines))


def inherited_patterns(workspace: Workspace, folder: str) -> list[Patterns]:
    """Return the patterns of the folder's parents, up to the root of its repository."""
    chain = workspace.folders_above(folder) if workspace.repository_of(folder) else []
    patterns = []
    for parent, child in pairwise(reversed(chain)):
        patterns.append(read_patterns(workspace, parent))
        if is_ignored(patterns, child, is_folder=True):
            return []  # A user who names an ignored folder wants its files to be checked.
    return patterns


def covers(workspace: Workspace, patterns: Patterns, path: str) -> bool:
    """Return whether the patterns match a file, or a folder above it."""
    chain = workspace.folders_above(path) if patterns.lines else []
    return any(patterns.ignores(entry, is_folder=entry != chain[0]) for entry in chain)


def is_ignored(patterns: list[Patterns], absolute_path: str, is_folder: bool) -> bool:
    """Return whether a path is ignored. The deepest `.gitignore` with a matching line decides."""
    for file_patterns in reversed(patterns):
        if (answer := file_patterns.ignores(absolute_path, is_folder)) is not None:
            return answer
    return False
