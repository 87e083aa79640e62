"""Flux's HelmRelease and Kustomization."""

import json
from collections.abc import Sized
from dataclasses import replace
from functools import partial
from typing import Any

from k8slint.core.objects import Object, Place
from k8slint.core.values import Fields, as_written, entries, mapping, sequence, string_map, text
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.flux.substitution import substituted
from k8slint.inputs.sources.gitops import find_object, local_path, reference, values_files
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer, RemoteChart
from k8slint.inputs.sources.interface import Surroundings
from k8slint.inputs.sources.kustomize.builds import Build
from k8slint.inputs.sources.kustomize.layout import kustomization_in
from k8slint.inputs.sources.kustomize.trees import Overlay, Tree, overlaid_tree
from k8slint.inputs.sources.renderers import Files, GapFound
from k8slint.inputs.syntax.manifests import gaps_in, manifests_under, read_file
from k8slint.inputs.system.workspace import Workspace

_SOURCES = "source.toolkit.fluxcd.io"
_OVERLAY_FIELDS = ("patches", "patchesStrategicMerge", "patchesJson6902", "images", "components")


def helm_release(obj: Object, around: Surroundings, asked: Deployment) -> Deployment:
    spec, stated, run = obj.spec, text(obj.spec.get("targetNamespace")), around.run
    namespace = stated or obj.namespace or around.parent.namespace
    source, layers = _chart_of(obj, around)
    config_maps, unseen = _config_maps(obj.at("spec", "valuesFrom"), around)
    for entry, config_map in config_maps:
        place = config_map.at("data", text(entry.get("valuesKey")) or "values.yaml")
        if path := text(entry.get("targetPath")):
            layers.append(values.from_option("--set", f"{path}={text(place.value)}", place))
        else:
            layers.append(values.from_text(text(place.value), place))
    layers.append(values.from_data(mapping(spec.get("values")), obj.at("spec", "values")))
    name = text(spec.get("releaseName")) or "-".join(filter(None, (stated, obj.name)))
    # Flux shortens a long name with a hash; a name that is still a variable has none yet.
    usable = None if "$" in name else name[:53].rstrip("-.")
    release = ReleaseRenderer(source, run, name=usable, namespace=namespace, layers=layers)

    tree = None
    for index, _ in entries(spec.get("postRenderers")):
        renderer = obj.at("spec", "postRenderers", index, "kustomize")
        outer = Tree(f"post-renderer-{index}", _overlay_fields(renderer), [renderer])
        if tree:
            outer.bases.append(tree)
            outer.data["resources"] = [f"../{tree.folder}"]
        else:
            outer.add_chart(release, run.workspace)
        outer.data.pop("components", None)
        tree = outer
    reasons = [f"its values from {e.get('kind')} {e.get('name')} were left out" for e in unseen]
    return replace(
        asked,
        renderers=(Build(tree, run) if tree else release,),
        namespace=namespace,
        gaps=tuple(asked.gap(GapFound(reason, "unseen-values")) for reason in reasons),
        lacks_object=_lacks_config_map(spec.get("valuesFrom"), config_maps),
        lacks_values=bool(unseen),
        has_unseen_values=any(not entry.get("targetPath") for entry in unseen),
    )


def _chart_of(obj: Object, around: Surroundings) -> tuple[str | RemoteChart, list[values.Layer]]:
    path: tuple[str, ...] = ("spec", "chart", "spec")
    at, holder = obj.at(*path, "chart"), obj
    if obj.spec.get("chartRef"):
        at = obj.at("spec", "chartRef")
        kind, name, namespace = reference(obj, "spec", "chartRef")
        if (found := find_object(around, (_SOURCES, kind), name, namespace)) is None:
            reason = f"its chart comes from {kind} {name}, which was not found"
            raise GapFound(reason, "missing-source")
        if kind != "HelmChart":
            version = as_written(
                found.get("spec", "ref", "semver") or found.get("spec", "ref", "tag")
            )
            repository, _, chart = text(found.spec.get("url")).rpartition("/")
            return RemoteChart(repository, chart, version, asked_at=at), []
        holder, path = found, ("spec",)
    chart = text(holder.get(*path, "chart"))
    kind, name, namespace = reference(holder, *path, "sourceRef")
    source = find_object(around, (_SOURCES, kind), name, namespace)
    url = text(source.spec.get("url")) if source else ""
    if kind == "GitRepository":
        root, folder = local_path(around, chart, url, name == "flux-system")
        workspace, names = around.run.workspace, sequence(holder.get(*path, "valuesFiles"))
        files = [workspace.real(root, text(file)) for file in names]
        may_lack = holder.get(*path, "ignoreMissingValuesFiles") is True
        return folder, list(values_files(around, files, root, may_lack))
    origin = f"its chart {chart} comes from {kind} {name}"
    if kind != "HelmRepository":
        raise GapFound(f"{origin}, which is remote", "remote-source")
    if not url:
        raise GapFound(f"{origin}, which was not found", "missing-source")
    return RemoteChart(url, chart, as_written(holder.get(*path, "version")), asked_at=at), []


def _config_maps(
    references: Place, around: Surroundings
) -> tuple[list[tuple[Fields, Object]], list[Fields]]:
    """Each reference with its ConfigMap, and those that lead to nothing. No Secret is read."""
    found, unseen = [], []
    for index, entry in entries(references.value):
        kind, name, namespace = reference(references.object, *references.path, index)
        if kind == "ConfigMap" and (obj := find_object(around, ("", kind), name, namespace)):
            found.append((entry, obj))
        elif kind != "ConfigMap" or entry.get("optional") is not True:
            unseen.append(entry)
    return found, unseen


def _lacks_config_map(references: object, found: Sized) -> bool:
    return len(found) < sum(entry.get("kind") == "ConfigMap" for _, entry in entries(references))


def kustomization(obj: Object, around: Surroundings, asked: Deployment) -> Deployment:
    spec, run, workspace = obj.spec, around.run, around.run.workspace
    kind, name, namespace = reference(obj, "spec", "sourceRef")
    if kind != "GitRepository":
        raise GapFound(f"its source, {kind} {name}, is not a Git repository", "remote-source")
    source = find_object(around, (_SOURCES, kind), name, namespace)
    url = text(source.spec.get("url")) if source else ""
    _, folder = local_path(around, text(spec.get("path")), url, name == "flux-system")

    # An unseen variable is left as it is. It stays unknown, which is safe, and so is no gap.
    config_maps, unseen = _config_maps(obj.at("spec", "postBuild", "substituteFrom"), around)
    written = [
        *(each.get("data") for _, each in config_maps),
        obj.get("spec", "postBuild", "substitute"),
    ]
    variables = {key: value for each in written for key, value in string_map(each).items()}
    substitute = partial(substituted, variables=variables, are_all_known=not unseen)
    asked = replace(
        asked,
        namespace=text(spec.get("targetNamespace")) or None,
        lacks_object=_lacks_config_map(obj.get("spec", "postBuild", "substituteFrom"), config_maps),
    )

    fields = _overlay_fields(obj.at("spec"))
    fields |= {key: spec[key] for key in ("namePrefix", "nameSuffix") if spec.get(key)}
    fields |= {"namespace": asked.namespace} if asked.namespace else {}
    if labels := mapping(obj.get("spec", "commonMetadata", "labels")):
        fields["labels"] = [{"pairs": labels}]
    is_generated = not kustomization_in(workspace, folder)
    if is_generated:
        files, folders = _generated_resources(workspace, folder)
        if not (fields or folders or spec.get("postBuild")):
            return replace(asked, renderers=(Files(files, [folder], run),))
        manifests = [read_file(workspace, path, ()) for path in files]
        files = [manifest.path for manifest in manifests if manifest.is_manifest]
        asked = replace(asked, gaps=gaps_in(manifests))
        fields["resources"] = [f"./{workspace.relative(p, folder)}" for p in (*files, *folders)]
    tree = overlaid_tree(folder, Overlay(obj.at("spec"), fields), run)
    build = Build(tree, run, substitute if spec.get("postBuild") else None)
    if is_generated:
        build.watched = {*build.watched, folder}
    return replace(asked, renderers=(build,))


def _generated_resources(workspace: Workspace, top: str) -> tuple[list[str], list[str]]:
    """With no kustomization, Flux takes every manifest below, and whole any folder that has one."""
    kustomizations = []

    def enters(folder: str) -> bool:
        if is_kustomization := bool(kustomization_in(workspace, folder)):
            kustomizations.append(folder)
        return not is_kustomization

    return list(manifests_under(workspace, top, enters)), kustomizations


def _overlay_fields(place: Place) -> dict[str, Any]:
    fields = {key: list(sequence(place.at(key).value)) for key in _OVERLAY_FIELDS}
    # Flux takes these as objects, where Kustomize wants text. None may name a file.
    older = [{"patch": item} for item in fields.pop("patchesStrategicMerge")]
    fields["patches"] = [
        {
            "patch": item["patch"] if text(item["patch"]) else json.dumps(item["patch"]),
            **({"target": item["target"]} if item.get("target") else {}),
        }
        for _, item in entries([*fields["patches"], *older, *fields.pop("patchesJson6902")])
        if item.get("patch")
    ]
    return {key: value for key, value in fields.items() if value}
