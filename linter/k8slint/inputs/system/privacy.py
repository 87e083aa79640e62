"""Decides which inputs are private: they may hold a password that is in no committed file.

Nothing that is made from a private input is stored in the cache.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from k8slint.core.objects import Place
from k8slint.inputs.system.git import listed_files
from k8slint.inputs.system.once import Once
from k8slint.inputs.system.programs import ProgramFailed
from k8slint.inputs.system.workspace import Workspace, paths_above

# These are options of `git ls-files`. Tools such as git-crypt decrypt files with a Git filter.
_IGNORED = ("--others", "--ignored", "--exclude-standard", "--directory")
_FILTERED = tuple(f":(exclude,attr:{state})" for state in ("!filter", "-filter", "filter=lfs"))


@dataclass(eq=False)
class Privacy:
    workspace: Workspace
    # The folder of the repository that is being checked.
    repository: str
    # This ensures that a command asks Git only once about each repository.
    once: Once
    # Folders that `sources` maps or `--fetch` fills. They count as part of the repository.
    source_folders: set[str] = field(default_factory=set)
    # Whether a private value may have reached a Flux object, an Argo CD object or a Helmfile.
    # Templates can change a value on its way, so all inline values are private from then on.
    has_reached_deployers: bool = False
    # The values of the ConfigMaps in private renders, which Flux may substitute elsewhere.
    config_map_values: set[str] = field(default_factory=set)

    def is_private(self, path: str, user: str) -> bool:
        """Return whether a file is a pipe, is outside the repository, or is ignored or encrypted.

        `user` is the folder of the chart or the kustomization that reads the file.
        """
        workspace = self.workspace
        repositories = tuple(filter(None, map(workspace.repository_of, (user, self.repository))))
        key = "private", path, workspace.real(path), repositories, frozenset(self.source_folders)
        return self.once(key, partial(self._is_private, path, repositories))

    def _is_private(self, path: str, repositories: tuple[str, ...]) -> bool:
        workspace = self.workspace
        absolute = workspace.absolute(path)
        if absolute.startswith(("/dev/", "/proc/")):
            return True
        if self.is_ignored(path) or self._is_listed(path, _FILTERED):
            return True
        real = workspace.real(path)
        folders = (workspace.real(folder) for folder in (*repositories, *self.source_folders))
        is_outside = bool(repositories) and not any(
            workspace.is_within(real, top) for top in folders
        )
        return is_outside or Path(absolute).is_fifo()

    def is_private_field(self, place: Place | None, user: str) -> bool:
        """Return whether inline values or patches, which are written at `place`, are private."""
        if place is None or self.has_reached_deployers:
            return self.has_reached_deployers
        file = place.object.document.file
        return bool(file.origin and file.origin.is_private) or self.is_private(file.path, user)

    def read_for_deployer(self, path: str, user: str) -> bytes:
        """Read a file whose values a Helmfile or an Argo CD object passes on."""
        if self.is_private(path, user):
            self.has_reached_deployers = True
        return self.workspace.read(path)

    def is_ignored(self, path: str) -> bool:
        """Return whether Git ignores a path. It never ignores a file that it tracks."""
        return self._is_listed(path, _IGNORED)

    def _is_listed(self, path: str, options: tuple[str, ...]) -> bool:
        workspace = self.workspace
        real = workspace.absolute(workspace.real(path))
        if (repository := workspace.repository_of(os.path.dirname(real))) is None:
            return False
        top = workspace.absolute(repository)
        return self.once((options, top), partial(_listing_test, top, options))(real)


def _listing_test(top: str, options: tuple[str, ...]) -> Callable[[str], bool]:
    """Return a function that tells whether `git ls-files` lists a path, or a folder above it."""
    marker = os.path.join(top, ".git")
    if os.path.isdir(marker) and not os.path.exists(os.path.join(marker, "HEAD")):
        return lambda _: False  # A fetched checkout holds only committed files.
    try:
        listed = listed_files(top, *options, is_ours=False)
    except ProgramFailed:
        return lambda _: True  # If Git fails, any file may be private.
    return lambda path: not listed.isdisjoint(paths_above(path))
