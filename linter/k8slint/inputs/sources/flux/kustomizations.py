"""Turns a Flux Kustomization into a deployment."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from k8slint.core.objects import Object
from k8slint.core.values import sequence, string_map, text
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.flux.artifacts import Artifact
from k8slint.inputs.sources.flux.ignoring import ignore_test
from k8slint.inputs.sources.flux.references import (
    SOURCE_GROUP,
    DataReference,
    common_metadata,
    data_references,
    missing_reference,
    overlay_fields,
    source_path,
    within_root,
)
from k8slint.inputs.sources.flux.substitution import substituted
from k8slint.inputs.sources.gitops import find_object, reference, used_components
from k8slint.inputs.sources.interface import DeployerContext
from k8slint.inputs.sources.kustomize.builds import Build
from k8slint.inputs.sources.kustomize.layout import (
    FLUX_OBJECT,
    KUSTOMIZATION_FILES,
    kustomization_in,
)
from k8slint.inputs.sources.kustomize.loading import load_tree, overlaid_tree
from k8slint.inputs.sources.kustomize.trees import Overlay, Tree
from k8slint.inputs.sources.remotes import mapped_folder
from k8slint.inputs.sources.renderers import Files, GapFound
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import gaps_in, manifests_under, read_file
from k8slint.inputs.syntax.scalars import resolve

_NOT_APPLIED = {
    "kustomize.toolkit.fluxcd.io/ssa": "ignore",
    "kustomize.toolkit.fluxcd.io/reconcile": "disabled",
}


class _BuildInput(NamedTuple):
    """What a Kustomization's `path` leads to."""

    # The local folder that is built.
    folder: str
    # If it has no kustomization, these are the files and folders that Flux lists in a new one.
    generated: tuple[list[str], list[str]] | None = None
    watched: Sequence[str] = ()


def kustomization(obj: Object, context: DeployerContext, deployment: Deployment) -> Deployment:
    spec = obj.spec
    run = context.run
    workspace = run.workspace
    folder, generated, watched = _contents_of(obj, context)
    references = list(data_references(obj.at("spec", "postBuild", "substituteFrom"), context))
    substitute = _substitution(obj, references, run)
    variables = repr([spec.get("postBuild"), *(reference.data for reference in references)])
    deployment = replace(
        deployment, applies=_is_applied, unseen_inputs=(variables,) if substitute else ()
    )
    fields = overlay_fields(obj.at("spec"))
    if names := sequence(spec.get("components")):
        fields["components"] = used_components(names, spec, folder, context)
    fields |= {key: spec[key] for key in ("namePrefix", "nameSuffix") if spec.get(key)}
    fields |= {"namespace": deployment.namespace} if deployment.namespace else {}
    fields |= common_metadata(obj)
    if generated:
        files, folders = generated
        if not (fields or folders or substitute):
            return replace(deployment, renderers=(Files(files, watched, run),))
        manifests = [read_file(workspace, path, (), fills_template=False) for path in files]
        files = [manifest.path for manifest in manifests if manifest.is_manifest]
        gaps = gaps_in(manifests)
        skipped = (*deployment.generator_files, *(workspace.real(gap.path) for gap in gaps))
        deployment = replace(deployment, gaps=gaps, generator_files=skipped)
        fields["resources"] = [
            f"./{workspace.relative(path, folder)}" for path in (*files, *folders)
        ]
    build = Build(overlaid_tree(folder, Overlay(obj.at("spec"), fields), run), run, substitute)
    build.watched = {*build.watched, *watched}
    return replace(deployment, renderers=(build,))


def _is_applied(obj: Object) -> bool:
    return not any(
        metadata.get(key, "").lower() == value
        for metadata in (obj.labels, obj.annotations)
        for key, value in _NOT_APPLIED.items()
    )


def _contents_of(obj: Object, context: DeployerContext) -> _BuildInput:
    kind, name, namespace = reference(obj, "spec", "sourceRef")
    path = within_root(text(obj.spec.get("path")))
    if not (kind and name):
        raise missing_reference(obj, "`sourceRef` with a `kind` and a `name`", context)
    if kind == "ExternalArtifact":
        return _artifact_contents(Artifact(name, namespace, context), path, obj, context.run)
    source = find_object(context, (SOURCE_GROUP, kind), name, namespace)
    url = text(source.spec.get("url")) if source else ""
    if kind != "GitRepository" and not (url and mapped_folder(context.run, [url])):
        reason = f"the source is {kind} {name}, but k8slint can fetch only a GitRepository"
        raise GapFound(reason, "remote-source")
    root, folder = source_path(context, source, name, path, obj.at("spec", "path"))
    if kustomization_in(context.run.workspace, folder):
        return _BuildInput(folder)
    return _BuildInput(folder, _generated_resources(context, source, root, folder), [folder])


def _artifact_contents(artifact: Artifact, top: str, obj: Object, run: Run) -> _BuildInput:
    """Find the local files for a folder of an artifact.

    Each kustomization is built where it is written, so it must find the same files in both places.
    """
    workspace = run.workspace

    def require_same_files(inner: str, folder: str, tree: Tree) -> None:
        parts = (part for part in tree.family() if workspace.may_read(part.folder, folder))
        for file in (file for part in parts for file in part.files):
            path = os.path.normpath(f"{inner}/{workspace.relative(file, folder)}")
            artifact.require_copy(path, file)

    if not (paths := artifact.under(top)):
        reason = f"the source path {top} does not exist in ExternalArtifact {artifact.name}"
        raise GapFound(reason, "missing-source")
    local = {path: artifact.files[path][-1] for path in paths}
    # Maps each outermost folder with a kustomization to its local folder.
    folders: dict[str, str] = {}
    for path in sorted(paths, key=lambda path: path.count("/")):
        inner, folder = (os.path.dirname(file) or "." for file in (path, local[path]))
        has_name = os.path.basename(path) in KUSTOMIZATION_FILES
        is_kustomization = has_name and not FLUX_OBJECT.search(workspace.read_or_empty(local[path]))
        if is_kustomization and not any(workspace.is_within(inner, other) for other in folders):
            artifact.require_copy(path, workspace.relative(f"{folder}/{os.path.basename(path)}"))
            require_same_files(inner, folder, load_tree(folder, run))
            folders[inner] = folder
    if top in folders:
        contents = _BuildInput(folders[top])
    else:
        plain = artifact.without_ignored(
            path
            for path in paths
            if path.endswith((".yaml", ".yml"))
            and not any(workspace.is_within(path, inner) for inner in folders)
        )
        for path in plain:
            artifact.require_copy(path, local[path])
        # Components are relative to this folder, which must not have a kustomization of its own.
        depth = workspace.relative(paths[0], top).count("/") + 1
        folder = workspace.real(local[paths[0]] + "/.." * depth)
        if kustomization_in(workspace, folder) or not workspace.may_read(folder, local[paths[0]]):
            folder = workspace.real(local[paths[0]], "..", "k8slint-artifact")
        generated = [local[path] for path in plain], list(folders.values())
        contents = _BuildInput(folder, generated, artifact.watched)
    for name in map(text, sequence(obj.spec.get("components"))):
        component = workspace.real(contents.folder, name)
        if kustomization_in(workspace, component):
            require_same_files(top, contents.folder, load_tree(component, run))
        else:
            artifact.require_copy(os.path.normpath(f"{top}/{name}"), component)
    return contents


def _substitution(
    obj: Object, references: Sequence[DataReference], run: Run
) -> Callable[[str], str] | None:
    """Return a function that applies the `postBuild` variables, or None if there are none.

    A variable that cannot be read is left as it is. Rules treat it as unknown, so it is not a gap.
    """
    variables = {key: value for ref in references for key, value in (ref.data or {}).items()}
    variables |= string_map(obj.get("spec", "postBuild", "substitute"))
    are_all_known = not any(ref.is_unseen for ref in references)
    is_forced = obj.get("spec", "postBuild", "substituteStrategy") == "Always"
    if not (variables or is_forced) and are_all_known:
        return None
    secret: set[str] = set()
    for ref in references:
        if ref.entry.get("kind") == "Secret":
            secret.update(ref.data or ())
            # Numbers and booleans are not masked, because they appear everywhere in any output.
            values = (ref.data or {}).values()
            run.secrets.add(value for value in values if value and resolve(value) == value)
    return partial(substituted, variables=variables, are_all_known=are_all_known, secret=secret)


def _generated_resources(
    context: DeployerContext, source: Object | None, root: str, top: str
) -> tuple[list[str], list[str]]:
    """Return the files and folders that Flux lists when it generates a kustomization.

    Flux includes every YAML file under `top`. A folder with a kustomization is included as a whole.
    """
    workspace = context.run.workspace
    kustomizations = []
    is_ignored = ignore_test(context, source, root)

    def enters(folder: str) -> bool:
        own = kustomization_in(workspace, folder)
        if is_kustomization := bool(own and not is_ignored(own)):
            kustomizations.append(folder)
        return not is_kustomization

    files = manifests_under(workspace, top, enters, endings=(".yaml", ".yml"))
    return [path for path in files if not is_ignored(path)], kustomizations
