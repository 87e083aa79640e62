"""Reads and records the files that a Helmfile uses. Files outside its repository are never read."""

import os
import re
from dataclasses import dataclass, field, replace

from k8slint.core.captures import mapped
from k8slint.core.results import InputError
from k8slint.inputs.sources.helmfile.unknowns import require_known
from k8slint.inputs.sources.remotes import without_login
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.globs import paths_matching


def host_file_gap(name: str) -> GapFound:
    return GapFound(
        f"the Helmfile needs {name} from the machine where you run helmfile", "needs-host"
    )


@dataclass(slots=True)
class FilesRead:
    """The files that were read for a Helmfile in one environment, or for one of its releases."""

    run: Run
    # Only files in this folder's repository may be read.
    home: str
    files: set[str] = field(default_factory=set)
    # The paths that were requested, including those that do not exist.
    asked: set[str] = field(default_factory=set)
    # The optional files that were skipped because they are outside the repository.
    lacking: list[str] = field(default_factory=list)
    # Whether some values are encrypted, or come from a secret store or a program.
    has_hidden_values: bool = False
    # The unknown values that affect a release, except those in its chart's values.
    unknown_names: list[str] = field(default_factory=list)
    # Why some values or patches were not used: they cannot be evaluated without an unknown value.
    unused_values: list[GapFound] = field(default_factory=list)
    # The files that the Helmfile includes in any environment. All copies share this set.
    included: set[str] = field(default_factory=set)
    # The values files of the releases that are not installed. All copies share this set too.
    switched_off: set[str] = field(default_factory=set)

    def copy(self) -> "FilesRead":
        return replace(
            self,
            files={*self.files},
            asked={*self.asked},
            lacking=[*self.lacking],
            unknown_names=[*self.unknown_names],
            unused_values=[*self.unused_values],
        )

    def path(self, folder: str, name: str) -> str | None:
        """Resolve a file name. Return None if it is outside the repository and not mapped."""
        workspace = self.run.workspace
        helmfile = self.run.settings.helmfile
        require_known("the name of a file", name)
        if "://" in name or "::" in name:
            raise GapFound(
                f"{without_login(name)} is remote, and k8slint never fetches a Helmfile's "
                "remote files",
                "unsupported",
            )
        if helmfile and (substitute := mapped(helmfile.files, name)):
            # The configuration is not trusted either.
            if not workspace.may_read(substitute, self.home):
                raise InputError(
                    f"`helmfile.files` maps {name} to {substitute}, "
                    "which is outside the repository; use a file in the repository"
                )
            self.asked.add(substitute)
            return substitute if workspace.exists(substitute) else None
        path = workspace.relative(os.path.join(folder, name))
        if os.path.isabs(name) or name.startswith("~") or not workspace.may_read(path, self.home):
            return None
        self.asked.add(path)
        return path

    def needed(self, folder: str, name: str) -> str:
        if (path := self.path(folder, name)) is None:
            raise host_file_gap(name)
        return path

    def matches(self, pattern: str) -> list[str]:
        workspace = self.run.workspace
        if (top := re.split(r"[*?\[]", pattern)[0]) == pattern:
            return [pattern] if workspace.is_file(pattern) else []
        self.asked.add(os.path.dirname(top) or ".")
        found = filter(workspace.is_file, paths_matching(workspace, pattern))
        return [path for path in found if workspace.may_read(path, self.home)]

    def content(self, path: str) -> bytes:
        self.files.add(self.run.workspace.real(path))
        return self.run.privacy.read_for_deployer(path, self.home)
