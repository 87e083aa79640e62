"""Finds the files under the paths that were given."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from k8slint.core.results import Problem, Skipped
from k8slint.inputs import gitignore

MANIFEST_ENDINGS = (".yaml", ".yml", ".json")
CHART_FILE = "Chart.yaml"
KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_NEVER_ENTERED = frozenset({".git", ".hg", ".svn", "node_modules"})


@dataclass(slots=True)
class Found:
    files: list[str] = field(default_factory=list)
    # Those of the files that were named themselves.
    named: set[str] = field(default_factory=set)
    charts: list[str] = field(default_factory=list)
    kustomizations: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    ignored: int = 0


def relative(path: str) -> str:
    """A path as every output shows it: from the working directory, with forward slashes."""
    try:
        return os.path.relpath(path).replace(os.sep, "/")
    except ValueError:  # On another drive.
        return os.path.abspath(path).replace(os.sep, "/")


def is_within(path: str, folder: str) -> bool:
    path, folder = os.path.abspath(path), os.path.abspath(folder)
    return path == folder or path.startswith(os.path.join(folder, ""))


def discover(paths: Iterable[str]) -> Found:
    found = Found()
    seen: dict[object, str] = {}
    folders = []
    for given in paths:
        path = relative(given) if given else given
        if os.path.isdir(path):
            folders.append(path)
        elif not os.path.exists(path):
            found.errors.append(Problem(path, None, "no such file or folder"))
        elif _is_new(path, seen):
            found.files.append(path)
            found.named.add(path)
    links: list[tuple[str, list[gitignore.Pattern]]] = []
    for folder in folders:
        _walk(folder, gitignore.inherited_patterns(folder), found, seen, links)
    # Links come last, so that a file with two names goes by its real one.
    for path, patterns in links:
        if os.path.isdir(path):
            _walk(path, patterns, found, seen, links)
        elif not os.path.isfile(path):
            found.skipped.append(Skipped(path, "a link that leads to no file"))
        elif _is_new(path, seen):
            found.files.append(path)
    found.files.sort()
    return found


def _is_new(path: str, seen: dict[object, str]) -> bool:
    status = os.stat(path)
    identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
    if identity in seen:
        return False
    seen[identity] = path
    return True


def _walk(
    top: str,
    inherited: list[gitignore.Pattern],
    found: Found,
    seen: dict[object, str],
    links: list[tuple[str, list[gitignore.Pattern]]],
) -> None:
    pending = [(top, inherited)]
    while pending:
        folder, patterns = pending.pop()
        try:
            if not _is_new(folder, seen):
                continue
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            found.errors.append(Problem(folder, None, f"cannot be read: {error.strerror}"))
            continue
        if "pyvenv.cfg" in entries:
            continue
        if CHART_FILE in entries:
            found.charts.append(folder)
            continue
        if any(name in entries for name in KUSTOMIZATION_FILES):
            found.kustomizations.append(folder)
        if ".gitignore" in entries:
            patterns = patterns + gitignore.read_patterns(folder)
        absolute = os.path.abspath(folder)
        for name, entry in sorted(entries.items()):
            is_folder = os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()
            if name in _NEVER_ENTERED or not (is_folder or name.lower().endswith(MANIFEST_ENDINGS)):
                continue
            path = name if folder == "." else f"{folder}/{name}"
            if patterns and gitignore.is_ignored(patterns, os.path.join(absolute, name), is_folder):
                found.ignored += 1
            elif entry.is_symlink():
                links.append((path, patterns))
            elif is_folder:
                pending.append((path, patterns))
            elif entry.is_file() and _is_new(path, seen):
                found.files.append(path)
