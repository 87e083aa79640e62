"""Tells whether Git would ignore a file that a deployment names, but that does not exist."""

from collections.abc import Iterator
from itertools import pairwise

from k8slint.inputs.system.gitignore import is_ignored, read_patterns
from k8slint.inputs.system.workspace import Workspace


def ignored_parts(workspace: Workspace, path: str) -> Iterator[str]:
    """Yield the path, and each folder above it, if a `.gitignore` file matches it."""
    chain = workspace.folders_above(path)
    if not workspace.repository_of(path):
        chain = [entry for entry in chain if workspace.is_within(entry, ".")]
    patterns = []
    for parent, child in pairwise(reversed(chain)):
        patterns.append(read_patterns(workspace, parent))
        is_ignored_file = child == chain[0] and is_ignored(patterns, child, is_folder=False)
        if is_ignored_file or is_ignored(patterns, child, is_folder=True):
            yield child
