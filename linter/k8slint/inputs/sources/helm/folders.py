"""Reads a chart's folder as Helm does."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

from k8slint.core.results import InputError
from k8slint.inputs.sources.helm.archives import TOO_LARGE
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.system.limits import MAX_CHART_BYTES, MAX_CHART_FILES
from k8slint.inputs.system.workspace import Workspace


def read_folder(workspace: Workspace, top: str) -> tuple[dict[str, bytes], list[str]]:
    """Its files by their paths within it, and where its links lead."""
    rules = _ignore_rules(workspace, top)
    files, link_targets, size = dict[str, bytes](), [], 0
    # Each with the real paths of the folders on the way to it, to which a link must not lead back.
    pending: list[tuple[str, tuple[str, ...]]] = [("", (workspace.real(top),))]
    while pending:
        prefix, above = pending.pop()
        listing = workspace.listing(os.path.normpath(os.path.join(top, prefix)))
        ignored = {
            name
            for name in (*listing.folders, *listing.links)
            if _is_ignored(rules, prefix + name, is_folder=name in listing.folders)
        }
        for path in (listing.path_of(name) for name in listing.links if name not in ignored):
            if not workspace.exists(path):
                raise InputError("a symbolic link that leads to no file", path)
            if not workspace.may_read(path, top):
                raise InputError("a symbolic link to outside the repository", path)
            link_targets.append(workspace.real(path))
        for name in set(listing.folders) - ignored:
            if (where := workspace.real(listing.folder, name)) not in above:
                pending.append((f"{prefix}{name}/", (*above, where)))
        for name in set(listing.files) - ignored:
            files[prefix + name] = content = workspace.read(listing.path_of(name))
            size += len(content)
            if size > MAX_CHART_BYTES or len(files) > MAX_CHART_FILES:
                raise InputError(f"{TOO_LARGE}; list other folders in .helmignore", top)
    return files, link_targets


def _ignore_rules(workspace: Workspace, folder: str) -> list[str]:
    """Those that surely apply. Helm itself applies the whole of .helmignore to the copy."""
    source = decode(workspace.read_or_empty(f"{folder}/.helmignore"))
    lines = [line.strip() for line in source.splitlines()]
    # In Helm, a rule that starts with `!` never brings back what another has left out.
    return [".git", "templates/.?*", *(line for line in lines if line[:1] not in ("", "#", "!"))]


def _is_ignored(rules: Sequence[str], path: str, is_folder: bool) -> bool:
    """A rule with a slash inside is for the whole path, and any other for the last name."""
    for rule in (rule.rstrip("/") for rule in rules if is_folder or not rule.endswith("/")):
        names = path.split("/") if "/" in rule else path.split("/")[-1:]
        globs = rule.removeprefix("/").split("/")
        if len(names) == len(globs) and all(map(fnmatchcase, names, globs)):
            return True
    return False
