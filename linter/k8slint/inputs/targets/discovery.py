"""Finds the deployments and the other files under the paths that were given."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from k8slint.core.results import Gap, InputError, Problem
from k8slint.core.settings import CONFIG_NAMES
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.registry import INPUT_ENDINGS, MARKERS, SOURCES
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import MANIFEST_ENDINGS, NEVER_ENTERED
from k8slint.inputs.system import gitignore
from k8slint.inputs.system.gitignore import Patterns
from k8slint.inputs.system.workspace import Listing


@dataclass(slots=True)
class Found:
    # YAML and JSON files, whether or not a deployment owns them.
    files: list[str] = field(default_factory=list)
    # Those of the files that were named themselves.
    named: set[str] = field(default_factory=set)
    deployments: list[Deployment] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)

    def top_deployments(self) -> list[Deployment]:
        """Those that no other takes in. Two that take each other in both stay, to be reported."""
        users: dict[str, set[str | None]] = {}
        for deployment in self.deployments:
            for root in deployment.roots - {deployment.path}:
                users.setdefault(root, set()).add(deployment.path)
        return [each for each in self.deployments if users.get(each.name, set()) <= each.roots]


def discover(paths: Collection[str], run: Run) -> Found:
    found = Found()
    for item in walk(paths, run):
        if isinstance(item, Deployment):
            found.deployments.append(item)
        elif isinstance(item, Gap):
            found.gaps.append(item)
        elif isinstance(item, Problem):
            found.errors.append(item)
        else:
            found.files.append(item)
    found.files.sort()
    found.deployments.sort(key=lambda deployment: deployment.name)
    found.named = {run.workspace.relative(path) for path in paths}.intersection(found.files)
    return found


def walk(paths: Iterable[str], run: Run) -> Iterator[str | Deployment | Gap | Problem]:
    """As `discover`, for a caller that may stop early. A string is a file."""
    settings = run.settings
    excluded = gitignore.configured_patterns(
        run.workspace, settings.config_folder, settings.exclude
    )
    return _Walk(run, excluded).start(paths)


@dataclass(frozen=True, slots=True)
class _Walk:
    run: Run
    excluded: Patterns
    links: list[tuple[str, list[Patterns]]] = field(default_factory=list)
    seen: set[object] = field(default_factory=set)

    def start(self, paths: Iterable[str]) -> Iterator[str | Deployment | Gap | Problem]:
        workspace, folders = self.run.workspace, []
        for path in (given and workspace.relative(given) for given in paths):
            if workspace.is_folder(path):
                folders.append(path)
            elif not workspace.exists(path):
                yield Problem(path, None, "no such file or folder")
            elif self._is_new(path):
                folder, name = os.path.split(path)
                deployments = self._find(Listing(folder or ".", [name], is_named=True))
                yield from deployments
                if not deployments:
                    yield path
        for folder in folders:
            yield from self._enter(folder, gitignore.inherited_patterns(workspace, folder))
        # Links come last, so that a file with two names goes by its real one.
        for path, patterns in self.links:
            if workspace.is_folder(path):
                yield from self._enter(path, patterns)
            elif not workspace.is_file(path):
                yield Gap(path, "a broken symbolic link")
            elif path.lower().endswith(MANIFEST_ENDINGS) and self._is_new(path):
                yield path

    def _enter(
        self, top: str, inherited: list[Patterns]
    ) -> Iterator[str | Deployment | Gap | Problem]:
        pending = [(top, inherited)]
        while pending:
            folder, patterns = pending.pop()
            try:
                listing = self.run.workspace.listing(folder)
            except InputError as error:
                yield error.problem
                continue
            if "pyvenv.cfg" in listing.files or not self._is_new(folder):
                continue
            if ".gitignore" in listing.files:
                patterns = [*patterns, gitignore.read_patterns(self.run.workspace, folder)]
            names = self._names_to_take(listing, patterns)
            files = MARKERS.union(names).intersection(listing.files)
            yield from self._find(replace(listing, files=files))
            for name, path in ((name, listing.path_of(name)) for name in names):
                if name in listing.links:
                    self.links.append((path, patterns))
                elif name in listing.folders:
                    pending.append((path, patterns))
                elif name.lower().endswith(MANIFEST_ENDINGS) and self._is_new(path):
                    yield path

    def _names_to_take(self, listing: Listing, patterns: list[Patterns]) -> list[str]:
        closed = {*NEVER_ENTERED, *CONFIG_NAMES}
        for source in SOURCES:
            if any(name in listing.files for name in source.markers):
                closed.update(source.own_folders)
        absolute, names = os.path.join(self.run.workspace.absolute(listing.folder), ""), []
        for name in sorted({*listing.files, *listing.folders, *listing.links} - closed):
            is_folder = name in listing.folders
            if (is_folder or name.lower().endswith(INPUT_ENDINGS)) and not (
                gitignore.is_ignored(patterns, absolute + name, is_folder)
                or self.excluded.ignores(absolute + name, is_folder)
            ):
                names.append(name)
        return names

    def _find(self, listing: Listing) -> list[Deployment]:
        found = [(source, each) for source in SOURCES for each in source.find(listing, self.run)]
        return [each for source, each in found if self._is_first((source, each.name))]

    def _is_new(self, path: str) -> bool:
        status = os.stat(self.run.workspace.on_disk(path))
        inode = status.st_ino and (status.st_dev, status.st_ino)
        return self._is_first(inode or self.run.workspace.real(path))

    def _is_first(self, identity: object) -> bool:
        is_first = identity not in self.seen
        self.seen.add(identity)
        return is_first
