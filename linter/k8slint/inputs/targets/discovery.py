"""Finds the deployments and the other files under the paths that were given."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from k8slint.core.results import Gap, InputError, Problem
from k8slint.core.settings import CONFIG_NAMES
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.interface import Source
from k8slint.inputs.sources.registry import INPUT_ENDINGS, MARKERS, SOURCES
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.large_files import is_large_json
from k8slint.inputs.syntax.manifests import MANIFEST_ENDINGS, NEVER_ENTERED
from k8slint.inputs.syntax.template_files import has_template_ending
from k8slint.inputs.system import gitignore
from k8slint.inputs.system.cache import CACHE_VARIABLE
from k8slint.inputs.system.git import listed_files
from k8slint.inputs.system.gitignore import Patterns
from k8slint.inputs.system.programs import ProgramFailed
from k8slint.inputs.system.workspace import Listing, folders_of
from k8slint.inputs.targets.file_types import may_deploy
from k8slint.inputs.targets.signs import checked_kinds
from k8slint.inputs.targets.test_data import gap_for_test_data, is_test_data

# A program may complete the objects that it makes from its templates, so those are only listed.
_PROGRAM_FOLDER = re.compile(r"(?:^|/)(?:src|pkg|internal|cmd)/")
_TOP_LEVEL_KIND = re.compile(r"""(?m)^(?:kind|\s*"kind")[ \t]*:[ \t"']*(\w*)""")


class Reserved(NamedTuple):
    """A file in a folder that belongs to a deployment by convention, like a chart's `tests/`."""

    path: str


class Discovered(NamedTuple):
    """A deployment that was found, and that its source still has to complete."""

    source: Source
    deployment: Deployment


class OtherFile(NamedTuple):
    """A file that is not YAML or JSON, but may still deploy something, like a script."""

    path: str


# A string is the path of any other YAML or JSON file.
Item = str | OtherFile | Reserved | Discovered | Gap | Problem


@dataclass(slots=True)
class Found:
    """The files and deployments that a search of the repository has found."""

    # YAML and JSON files and templates of manifests, whether or not a deployment owns them.
    files: list[str] = field(default_factory=list)
    # Those files and all others, except program source, prose and binary formats.
    seen: list[str] = field(default_factory=list)
    # The files that the user named directly.
    named: set[str] = field(default_factory=set)
    reserved: list[str] = field(default_factory=list)
    deployments: list[Deployment] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)

    def top_deployments(self) -> list[Deployment]:
        """Return the deployments that no other deployment includes.

        If two include each other, both are returned, so that the cycle is reported.
        """
        users: dict[str, set[str | None]] = {}
        for deployment in self.deployments:
            for root in deployment.roots - {deployment.path}:
                users.setdefault(root, set()).add(deployment.path)
        return [
            deployment
            for deployment in self.deployments
            if users.get(deployment.path or "", set()) <= deployment.roots
        ]


def discover(paths: Collection[str], run: Run) -> Found:
    found = Found()
    by_source: dict[Source, list[Deployment]] = {}
    for item in walk(paths, run):
        if isinstance(item, Discovered):
            by_source.setdefault(item.source, []).append(item.deployment)
        elif isinstance(item, Gap):
            found.gaps.append(item)
        elif isinstance(item, Problem):
            found.errors.append(item)
        elif isinstance(item, Reserved):
            found.reserved.append(item.path)
        elif isinstance(item, OtherFile):
            found.seen.append(item.path)
        else:
            found.files.append(item)
    for source, deployments in by_source.items():
        found.deployments += source.complete(deployments, run)
    found.files.sort()
    found.seen = sorted([*found.seen, *found.files])
    found.deployments.sort(key=lambda deployment: deployment.name)
    found.named = {run.workspace.relative(path) for path in paths}.intersection(found.files)
    return found


def walk(paths: Iterable[str], run: Run) -> Iterator[Item]:
    """Yield the items that `discover` collects, for a caller that may stop early."""
    return _Walk(run).start(paths)


@dataclass(frozen=True, eq=False, slots=True)
class _Walk:
    """The state of one search through the folders."""

    run: Run
    links: list[tuple[str, list[Patterns]]] = field(default_factory=list)
    seen: set[object] = field(default_factory=set)
    # The tracked files of each repository, with their folders. The value is None if Git failed.
    tracked: dict[str, set[str] | None] = field(default_factory=dict)
    # CI systems often keep the cache, which has fetched repositories, inside the project.
    cache: str = field(
        default_factory=lambda: os.path.abspath(os.environ.get(CACHE_VARIABLE) or "/")
    )

    def start(self, paths: Iterable[str]) -> Iterator[Item]:
        workspace = self.run.workspace
        folders = []
        for path in (given and workspace.relative(given) for given in paths):
            if workspace.is_folder(path):
                folders.append(path)
            elif not workspace.exists(path):
                yield Problem(path, None, "no such file or folder")
            elif self._is_new(path):
                folder, name = os.path.split(path)
                listing = Listing(folder or ".", [name], is_named=True)
                # Large JSON is a dump, and a source would read all of it to find that out.
                discovered = [] if is_large_json(workspace, path) else self._find(listing)
                yield from discovered
                if not discovered:
                    yield path
        for folder in folders:
            yield from self._enter(folder, gitignore.inherited_patterns(workspace, folder))
        # Links come last, so that a file with two names is reported under its real name.
        for path, patterns in self.links:
            if workspace.is_folder(path):
                yield from self._enter(path, patterns)
            elif not workspace.is_file(path):
                yield Gap(path, "it is a broken symbolic link", "broken-link")
            elif path.lower().endswith(MANIFEST_ENDINGS) and self._is_new(path):
                yield path
        for repository in (key for key, tracked in self.tracked.items() if tracked is None):
            reason = (
                "the files that .gitignore matches were skipped, because `git ls-files` failed "
                "and k8slint could not tell whether Git tracks any of them"
            )
            yield Gap(f"{repository}/.gitignore".removeprefix("./"), reason, "missing-program")

    def _enter(self, top: str, inherited: list[Patterns]) -> Iterator[Item]:
        pending = [(top, inherited, False)]
        while pending:
            folder, patterns, is_reserved = pending.pop()
            try:
                listing = self.run.workspace.listing(folder)
            except InputError as error:
                yield error.problem
                continue
            if "pyvenv.cfg" in listing.files or not self._is_new(folder):
                continue
            if ".gitignore" in listing.files:
                patterns = [*patterns, gitignore.read_patterns(self.run.workspace, folder)]
            owners = [
                source
                for source in SOURCES
                if any(name in listing.files for name in source.markers)
            ]
            names = dict(self._input_names(listing, patterns, owners))
            if not is_reserved:
                inputs = (name for name in names if name.lower().endswith(INPUT_ENDINGS))
                files = MARKERS.union(inputs).intersection(listing.files)
                yield from self._find(listing._replace(files=files))
            for name, inner_patterns in names.items():
                path = listing.path_of(name)
                reserved = is_reserved or any(name in owner.reserved_folders for owner in owners)
                if name in listing.links:
                    if not reserved and (
                        name in listing.folders or name.lower().endswith(INPUT_ENDINGS)
                    ):
                        self.links.append((path, inner_patterns))
                elif name in listing.folders and not reserved and is_test_data(path, top):
                    yield from gap_for_test_data(path, self.run.workspace)
                elif name in listing.folders:
                    pending.append((path, inner_patterns, reserved))
                elif name.lower().endswith(MANIFEST_ENDINGS):
                    if self._is_new(path):
                        yield Reserved(path) if reserved else path
                elif reserved or not self._is_manifest_template(path):
                    yield OtherFile(path)
                # If the template's output is next to it, that is checked instead.
                elif not self._has_output_in(names, name) and self._is_new(path):
                    yield path

    def _is_manifest_template(self, path: str) -> bool:
        if (
            not has_template_ending(path)
            or ".sh." in path
            or _PROGRAM_FOLDER.search(self.run.stored_path(path))
        ):
            return False
        source = decode(self.run.workspace.read_or_empty(path))
        kinds = set(_TOP_LEVEL_KIND.findall(source))
        # Other tools, such as Talos, also have files with a `kind`. An empty kind is an expression.
        known = {"", "List", "Template", *(kind for _, kind in checked_kinds(self.run).all)}
        return bool(kinds) and (not known.isdisjoint(kinds) or "containers" in source)

    @staticmethod
    def _has_output_in(names: Collection[str], template: str) -> bool:
        output = os.path.splitext(template)[0]
        return output in names and output.lower().endswith(MANIFEST_ENDINGS)

    def _input_names(
        self, listing: Listing, patterns: list[Patterns], owners: list[Source]
    ) -> Iterator[tuple[str, list[Patterns]]]:
        """Yield each name in a folder that may be an input, with the patterns that apply in it."""
        skipped = {*NEVER_ENTERED, *CONFIG_NAMES}.union(*(owner.own_folders for owner in owners))
        absolute = os.path.join(self.run.workspace.absolute(listing.folder), "")
        for name in sorted({*listing.files, *listing.folders, *listing.links} - skipped):
            path = absolute + name
            is_folder = name in listing.folders
            may_be_input = is_folder or name.lower().endswith(INPUT_ENDINGS) or may_deploy(name)
            if is_folder and path == self.cache:
                continue
            if not may_be_input or self.run.excluded.ignores(path, is_folder):
                continue
            if not gitignore.is_ignored(patterns, path, is_folder):
                yield name, patterns
            elif self._is_tracked(path, listing.folder):
                # The path matches `.gitignore`, but it is committed, so it is still deployed.
                yield name, [Patterns(os.path.join(path, ""), ("*",))]

    def _is_tracked(self, absolute: str, folder: str) -> bool:
        if (repository := self.run.workspace.repository_of(folder)) is None:
            return False
        if repository not in self.tracked:
            try:
                files = listed_files(self.run.workspace.absolute(repository))
                self.tracked[repository] = files | folders_of(files)
            except ProgramFailed:
                self.tracked[repository] = None
        return absolute in (self.tracked[repository] or ())

    def _find(self, listing: Listing) -> list[Discovered]:
        found = [
            Discovered(source, deployment)
            for source in SOURCES
            for deployment in source.find(listing, self.run)
        ]
        return [item for item in found if self._is_first((item.source, item.deployment.name))]

    def _is_new(self, path: str) -> bool:
        return self._is_first(self.run.workspace.identity(path))

    def _is_first(self, identity: object) -> bool:
        is_first = identity not in self.seen
        self.seen.add(identity)
        return is_first
