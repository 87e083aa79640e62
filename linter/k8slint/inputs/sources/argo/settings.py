"""Applies Argo CD's override files and build variables to the settings of a source."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from k8slint.core.objects import Place
from k8slint.core.values import KeyPath, as_written, dig, has_path, mapping, text
from k8slint.inputs.sources.derived import derived
from k8slint.inputs.sources.gitops import GitSource
from k8slint.inputs.sources.interface import DeployerContext
from k8slint.inputs.syntax.settings_files import read_settings_file

_NOT_OVERRIDABLE = ("repoURL", "path", "chart", "targetRevision")
_VARIABLE = re.compile(r"\$(?:(\$)|\{(\w+)\}|(\w+))")
# A placeholder for the commit, because the working tree is used for every revision.
_REVISION = "0" * 40


def git_source(source: Place, revision_key: str = "targetRevision") -> GitSource:
    fields = mapping(source.value)
    revision = as_written(fields.get(revision_key))
    return GitSource(text(fields.get("repoURL")), lambda: revision, source.at("repoURL"), revision)


def with_overrides(source: Place, folder: str, context: DeployerContext) -> Place:
    """Return the source with the `.argocd-source` files in its folder applied."""
    workspace = context.run.workspace
    obj = source.object
    names = ".argocd-source.yaml", f".argocd-source-{obj.name}.yaml"
    paths = [workspace.real(folder, name) for name in names]
    context.requested.values_files += paths
    patches = [
        read_settings_file(path, context.run.privacy.read_for_deployer(path, folder))
        for path in filter(workspace.is_file, paths)
    ]
    if not patches:
        return source
    fields = source.value
    for patch in patches:
        fields = merge_patched(
            fields, {k: v for k, v in patch.value.items() if k not in _NOT_OVERRIDABLE}
        )

    def place_of(path: KeyPath) -> Place:
        inner = path[2:]
        holders = [patch for patch in patches if inner and has_path(patch.value, inner)]
        return [source, *holders][-1].at(*inner)

    data = {**obj.data, "spec": {**obj.spec, "source": fields}}
    return derived(obj, data, place_of).at("spec", "source")


def merge_patched(base: Any, patch: Any) -> Any:
    """Apply a JSON merge patch: mappings merge, null removes a key, and other values replace."""
    if type(patch) is not dict:
        return patch
    result = {**mapping(base), **{k: merge_patched(dig(base, k), v) for k, v in patch.items()}}
    return {key: value for key, value in result.items() if key not in patch or value is not None}


def build_variables(source: Place) -> Callable[[str], str]:
    """Return a function that expands build variables in a text. Unknown variables become empty."""
    obj = source.object
    fields = mapping(source.value)
    known = {
        "NAME": obj.name,
        "NAMESPACE": text(obj.get("spec", "destination", "namespace")),
        "PROJECT_NAME": text(obj.spec.get("project")),
        "REVISION": _REVISION,
        "REVISION_SHORT": _REVISION[:7],
        "REVISION_SHORT_8": _REVISION[:8],
        "SOURCE_PATH": text(fields.get("path")),
        "SOURCE_REPO_URL": text(fields.get("repoURL")),
        "SOURCE_TARGET_REVISION": as_written(fields.get("targetRevision")),
    }
    variables = {f"ARGOCD_APP_{name}": value for name, value in known.items()}
    return partial(_VARIABLE.sub, lambda match: match[1] or variables.get(match[2] or match[3], ""))
