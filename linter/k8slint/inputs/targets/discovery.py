"""Finds the files, charts and kustomizations under the paths that were given."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from k8slint.core.results import Gap, Problem
from k8slint.core.settings import CONFIG_NAMES, Settings
from k8slint.inputs.system import gitignore
from k8slint.inputs.system.limits import Unreadable, read_bytes
from k8slint.inputs.system.paths import folders_above, relative

MANIFEST_ENDINGS = (".yaml", ".yml", ".json")
ARCHIVE_ENDINGS = (".tgz", ".tar.gz")
CHART_FILE = "Chart.yaml"
# Whatever lies in these belongs to the chart.
CHART_FOLDERS = frozenset({"templates", "charts", "crds", "ci", "files", "tests"})
KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_NEVER_ENTERED = frozenset({".git", ".hg", ".svn", "node_modules"})
_FLUX_OBJECT = re.compile(rb"(?m)^apiVersion:\W*kustomize\.toolkit\.fluxcd\.io/")
_ENDINGS = (*MANIFEST_ENDINGS, *ARCHIVE_ENDINGS)


@dataclass(slots=True)
class Found:
    files: list[str] = field(default_factory=list)
    # Those of the files that were named themselves.
    named: set[str] = field(default_factory=set)
    charts: list[str] = field(default_factory=list)
    kustomizations: list[str] = field(default_factory=list)
    skipped: list[Gap] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)


def kustomization_in(folder: str) -> str | None:
    paths = (os.path.join(folder, name) for name in KUSTOMIZATION_FILES)
    return next((relative(p) for p in paths if os.path.isfile(p) and not _is_flux_object(p)), None)


def _is_flux_object(path: str) -> bool:
    """Flux's Kustomization is a manifest, and people give its file the same name."""
    try:
        return bool(_FLUX_OBJECT.search(read_bytes(path)))
    except Unreadable:
        return False


def discover(paths: Iterable[str], settings: Settings) -> Found:
    walk = _Walk(gitignore.configured_patterns(settings.config_folder, settings.exclude))
    found, folders = walk.found, []
    for given in paths:
        path = relative(given) if given else given
        if os.path.isdir(path):
            folders.append(path)
        elif not os.path.exists(path):
            found.errors.append(Problem(path, None, "no such file or folder"))
        elif path.lower().endswith(ARCHIVE_ENDINGS):
            found.charts += [path] * walk.is_new(path)
        elif walk.is_new(path):
            found.files.append(path)
            found.named.add(path)
    for folder in folders:
        walk.enter(folder, gitignore.inherited_patterns(folder))
    # Links come last, so that a file with two names goes by its real one.
    for path, patterns in walk.links:
        if os.path.isdir(path):
            walk.enter(path, patterns)
        elif os.path.isfile(path):
            walk.take(path)
        else:
            found.skipped.append(Gap(path, "a link that leads to no file"))
    for paths in (found.files, found.charts, found.kustomizations):
        paths.sort()
    return found


def matches(patterns: list[gitignore.Patterns], path: str) -> bool:
    """Whether the patterns take in a file, or a folder above it."""
    chain = folders_above(path) if patterns else []
    return any(gitignore.is_ignored(patterns, each, each != chain[0]) for each in chain)


def manifests_under(
    top: str, recursive: bool, whole_kustomizations: bool = False
) -> tuple[list[str], list[str]]:
    """As a GitOps controller lists a folder: the files, and the kustomizations taken whole."""
    files, kustomizations = [], []
    for folder, folders, names in os.walk(top):
        if whole_kustomizations and kustomization_in(folder):
            kustomizations.append(relative(folder))
            names, folders[:] = [], []
        folders[:] = sorted(name for name in folders if recursive and name not in _NEVER_ENTERED)
        paths = (os.path.join(folder, name) for name in sorted(names))
        files += [relative(p) for p in paths if p.endswith(MANIFEST_ENDINGS) and os.path.isfile(p)]
    return files, kustomizations


@dataclass(slots=True)
class _Walk:
    excluded: list[gitignore.Patterns]
    found: Found = field(default_factory=Found)
    links: list[tuple[str, list[gitignore.Patterns]]] = field(default_factory=list)
    seen: set[object] = field(default_factory=set)

    def is_new(self, path: str) -> bool:
        status = os.stat(path)
        identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
        if identity in self.seen:
            return False
        self.seen.add(identity)
        return True

    def take(self, path: str) -> None:
        if path.lower().endswith(ARCHIVE_ENDINGS):
            from k8slint.inputs.sources.helm.archives import is_chart_archive

            self.found.charts += [path] * (self.is_new(path) and is_chart_archive(path))
        elif self.is_new(path):
            self.found.files.append(path)

    def enter(self, top: str, inherited: list[gitignore.Patterns]) -> None:
        pending = [(top, inherited)]
        while pending:
            folder, patterns = pending.pop()
            entries = self._entries(folder)
            if ".gitignore" in entries:
                patterns = patterns + gitignore.read_patterns(folder)
            absolute, lists = os.path.abspath(folder), [*filter(None, (patterns, self.excluded))]
            for name, entry in sorted(entries.items()):
                is_folder = os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()
                is_wanted = (
                    name not in _NEVER_ENTERED if is_folder else name.lower().endswith(_ENDINGS)
                )
                if not is_wanted or name in CONFIG_NAMES:
                    continue
                path = name if folder == "." else f"{folder}/{name}"
                if any(
                    gitignore.is_ignored(each, os.path.join(absolute, name), is_folder)
                    for each in lists
                ):
                    continue
                if entry.is_symlink():
                    self.links.append((path, patterns))
                elif is_folder:
                    pending.append((path, patterns))
                elif entry.is_file():
                    self.take(path)

    def _entries(self, folder: str) -> dict[str, os.DirEntry[str]]:
        try:
            if not self.is_new(folder):
                return {}
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            self.found.errors.append(Problem(folder, None, f"cannot be read: {error.strerror}"))
            return {}
        if "pyvenv.cfg" in entries:
            return {}
        if any(name in entries for name in KUSTOMIZATION_FILES) and kustomization_in(folder):
            self.found.kustomizations.append(folder)
        if CHART_FILE in entries:
            self.found.charts.append(folder)
            return {name: entry for name, entry in entries.items() if name not in CHART_FOLDERS}
        return entries
