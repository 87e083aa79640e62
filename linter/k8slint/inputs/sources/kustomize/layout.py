"""Recognises a kustomization on disk."""

import os
import re

from k8slint.inputs.system.workspace import Workspace

KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

# A Flux Kustomization is an ordinary manifest, but its file often has the same name.
FLUX_OBJECT = re.compile(rb"(?m)^apiVersion:\W*kustomize\.toolkit\.fluxcd\.io/")


def kustomization_in(workspace: Workspace, folder: str) -> str | None:
    for path in (os.path.join(folder, name) for name in KUSTOMIZATION_FILES):
        if workspace.is_file(path) and not FLUX_OBJECT.search(workspace.read_or_empty(path)):
            return workspace.relative(path)
    return None
