"""Tells whether Git would ignore a file that a kustomization names, but that does not exist."""

from itertools import pairwise

from k8slint.inputs.system.gitignore import is_ignored, read_patterns
from k8slint.inputs.system.workspace import Workspace


def would_be_ignored(workspace: Workspace, path: str) -> bool:
    chain = workspace.folders_above(path)
    if not workspace.repository_of(path):
        chain = [entry for entry in chain if workspace.is_within(entry, ".")]
    patterns = []
    for parent, child in pairwise(reversed(chain)):
        patterns.append(read_patterns(workspace, parent))
        if not workspace.exists(child) and is_ignored(patterns, child, is_folder=True):
            return True
    # A missing file in an ignored folder that exists is a mistake, because the folder was created.
    return bool(chain) and is_ignored(patterns, chain[0], is_folder=False)
