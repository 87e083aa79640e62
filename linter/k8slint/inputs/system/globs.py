"""Patterns for paths, as deployers read them."""

import os
import re
from fnmatch import fnmatchcase

from k8slint.inputs.system.workspace import Workspace


def matches_glob(path: str, pattern: str, has_globstar: bool = False) -> bool:
    """`*` stops at a slash. Without `has_globstar`, `**` is no more than `*`."""
    from wcmatch import glob

    flags = glob.DOTGLOB | glob.CASE | (glob.GLOBSTAR | glob.BRACE if has_globstar else 0)
    return glob.globmatch(path, pattern, flags=flags)


def paths_matching(workspace: Workspace, pattern: str) -> list[str]:
    """The files and folders that a pattern without `**` matches, in order."""
    found = ["/" if os.path.isabs(pattern) else "."]
    for part in filter(None, os.path.normpath(pattern).split("/")):
        if not re.search(r"[*?\[]", part):
            found = [os.path.join(each, part) for each in found if workspace.exists(each, part)]
            continue
        listings = [workspace.listing(each) for each in found if workspace.is_folder(each)]
        found = [
            each.path_of(name)
            for each in listings
            for name in sorted({*each.files, *each.folders} - {".git"})
            if fnmatchcase(name, part)
        ]
    return list(map(workspace.relative, found))
