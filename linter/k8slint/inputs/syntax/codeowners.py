"""Reads the CODEOWNERS file of GitHub or GitLab, to tell who owns a path."""

import re
from functools import cache
from typing import NamedTuple

from k8slint.core.objects import STANDARD_INPUT
from k8slint.core.results import InputError
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.system.workspace import Workspace

# This order agrees with those of both GitHub and GitLab. Only the first file is used.
LOCATIONS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")

# A heading of GitLab, such as `^[Storage][2] @default-owner`.
_SECTION = re.compile(r"\^?\[([^\]]+)\](?:\[\d+\])?(?:\s+(.*))?")
# The library treats a space as a folder separator, so this character stands for one.
_SPACE = "\ue000"


class _OwnerRule(NamedTuple):
    pattern: re.Pattern[str]
    owners: tuple[str, ...]
    # In GitLab, `!pattern` leaves a path without an owner in its section.
    is_exclusion: bool


class CodeOwners:
    """The owners of a repository's files. If it has no CODEOWNERS file, nobody owns anything."""

    def __init__(self, workspace: Workspace, repository: str) -> None:
        self._workspace = workspace
        self._repository = repository
        paths = (workspace.relative(workspace.absolute(repository, name)) for name in LOCATIONS)
        self.path = next(filter(workspace.is_file, paths), None)
        # These describe the lines that could not be used.
        self.notices: list[str] = []
        self._sections: dict[str, list[_OwnerRule]] = {}
        self.of = cache(self._owners_of)
        # This says why the file cannot be read, if it cannot.
        self.error = ""
        try:
            if self.path:
                self._read(decode(workspace.read(self.path)))
        except InputError as error:
            self.error = str(error)
            self.notices.append(f"{self.path}: {error}, so the findings have no owners.")

    def _read(self, text: str) -> None:
        from codeowners import CodeOwners as Parser

        lines = [line.strip() for line in text.split("\n")]
        is_gitlab = self._is_for_gitlab(lines)
        section = defaults = ""
        for number, line in enumerate(lines, 1):
            if not line or line.startswith("#"):
                continue
            if is_gitlab and (heading := _SECTION.fullmatch(line)):
                section, defaults = heading[1].lower(), heading[2] or ""
                continue
            pattern, *owners = line.replace("\\ ", _SPACE).split()
            is_exclusion = is_gitlab and pattern.startswith("!")
            if is_gitlab:
                # GitLab matches a pattern in every folder, unless it starts with a slash.
                pattern = re.sub(r"^(?!/)", "**/", pattern.removeprefix("!"))
            else:
                owners = re.sub(r"(^|\s)#.*", "", " ".join(owners)).split()
            try:
                [(regex, _, found, *_)] = Parser(" ".join([pattern, *(owners or [defaults])])).paths
            except (ValueError, re.error):
                self.notices.append(
                    f"{self.path}:{number}: this pattern is invalid, and is ignored."
                )
                continue
            entry = _OwnerRule(regex, tuple(name for _, name in found), is_exclusion)
            self._sections.setdefault(section, []).append(entry)

    def _is_for_gitlab(self, lines: list[str]) -> bool:
        folder = self._workspace.relative(self.path or "", self._repository).partition("/")[0]
        return folder != ".github" and (
            folder == ".gitlab"
            or self._workspace.exists(self._repository, ".gitlab-ci.yml")
            or any(map(_SECTION.fullmatch, lines))
        )

    @property
    def names(self) -> set[str]:
        entries = (entry for section in self._sections.values() for entry in section)
        return {name for entry in entries for name in entry.owners}

    def _owners_of(self, path: str) -> tuple[str, ...]:
        """Return the owners of a file. In each section, the last entry that matches applies."""
        workspace = self._workspace
        real, root = workspace.real(path), workspace.real(self._repository)
        if not (self._sections and workspace.is_within(real, root)) or path == STANDARD_INPUT:
            return ()
        name = workspace.relative(real, root).replace(" ", _SPACE)
        owners: list[str] = []
        for section in self._sections.values():
            matching = [entry for entry in section if entry.pattern.search(name)]
            if matching and not any(entry.is_exclusion for entry in matching):
                owners += matching[-1].owners
        return tuple(dict.fromkeys(owners))
