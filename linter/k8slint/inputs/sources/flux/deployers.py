"""Flux's HelmRelease and Kustomization."""

import json
from functools import partial
from typing import Any

from k8slint.core.objects import Object, Place
from k8slint.core.values import as_written, entries, mapping, sequence, string_map, text
from k8slint.inputs.sources.flux.substitution import substituted
from k8slint.inputs.sources.gitops import Deployed, Surroundings, reference, values_files
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.releases import Install, Release, RemoteChart
from k8slint.inputs.sources.kustomize.builds import Build
from k8slint.inputs.sources.kustomize.trees import Overlay, Tree, overlaid_tree
from k8slint.inputs.sources.renderers import Files, GapFound
from k8slint.inputs.syntax.manifests import read_file
from k8slint.inputs.system.paths import real, relative_to
from k8slint.inputs.targets.discovery import kustomization_in, manifests_under

_SOURCES = "source.toolkit.fluxcd.io"
_OVERLAY_FIELDS = ("patches", "patchesStrategicMerge", "patchesJson6902", "images", "components")


def helm_release(obj: Object, around: Surroundings) -> Deployed:
    spec, stated = obj.spec, text(obj.spec.get("targetNamespace"))
    result = Deployed(stated or obj.namespace or around.namespace)
    source, layers = _chart_of(obj, around)
    for index, entry in entries(spec.get("valuesFrom")):
        if holder := _config_map(obj.at("spec", "valuesFrom", index), around, result):
            place = holder.at("data", text(entry.get("valuesKey")) or "values.yaml")
            if path := text(entry.get("targetPath")):
                layers.append(values.from_option("--set", f"{path}={text(place.value)}", place))
            else:
                layers.append(values.from_text(text(place.value), place))
    layers.append(values.from_data(mapping(spec.get("values")), obj.at("spec", "values")))
    name = text(spec.get("releaseName")) or "-".join(filter(None, (stated, obj.name)))
    # Flux shortens a long name with a hash; a name that is still a variable has none yet.
    usable = None if "$" in name else name[:53].rstrip("-.")
    release = Release(source, Install(usable, result.namespace, tuple(layers)), around.context)

    tree = None
    for index, _ in entries(spec.get("postRenderers")):
        renderer = obj.at("spec", "postRenderers", index, "kustomize")
        outer = Tree(f"post-renderer-{index}", _overlay_fields(renderer), [renderer])
        if tree:
            outer.bases.append(tree)
            outer.data["resources"] = [f"../{tree.folder}"]
        else:
            outer.add_chart(release)
        outer.data.pop("components", None)
        tree = outer
    result.recipes.append(Build(tree, around.context) if tree else release)
    return result


def _chart_of(obj: Object, around: Surroundings) -> tuple[str | RemoteChart, list[values.Layer]]:
    path: tuple[str, ...] = ("spec", "chart", "spec")
    at, holder = obj.at(*path, "chart"), obj
    if obj.spec.get("chartRef"):
        at = obj.at("spec", "chartRef")
        kind, name, namespace = reference(obj, "spec", "chartRef")
        if (found := around.find((_SOURCES, kind), name, namespace)) is None:
            raise GapFound(f"its chart comes from {kind} {name}, which is not here")
        if kind != "HelmChart":
            version = as_written(
                found.get("spec", "ref", "semver") or found.get("spec", "ref", "tag")
            )
            repository, _, chart = text(found.spec.get("url")).rpartition("/")
            return RemoteChart(repository, chart, version, at), []
        holder, path = found, ("spec",)
    chart = text(holder.get(*path, "chart"))
    kind, name, namespace = reference(holder, *path, "sourceRef")
    source = around.find((_SOURCES, kind), name, namespace)
    url = text(source.spec.get("url")) if source else ""
    if kind == "GitRepository":
        root, folder = around.local(chart, url, name == "flux-system")
        files = [real(root, text(file)) for file in sequence(holder.get(*path, "valuesFiles"))]
        may_lack = holder.get(*path, "ignoreMissingValuesFiles") is True
        return folder, list(values_files(files, root, may_lack))
    if kind != "HelmRepository" or not url:
        raise GapFound(f"its chart {chart} comes from {kind} {name}, which is remote")
    return RemoteChart(url, chart, as_written(holder.get(*path, "version")), at), []


def _config_map(entry: Place, around: Surroundings, result: Deployed) -> Object | None:
    """Secrets are never read."""
    kind, name, namespace = reference(entry.object, *entry.path)
    found = around.find(("", kind), name, namespace) if kind == "ConfigMap" else None
    if found:
        result.consulted.append(found)
    elif kind != "ConfigMap" or entry.at("optional").value is not True:
        result.gaps.append(f"its values from {kind} {name} were left out")
    return found


def kustomization(obj: Object, around: Surroundings) -> Deployed:
    spec, context = obj.spec, around.context
    result = Deployed(text(spec.get("targetNamespace")) or None)
    kind, name, namespace = reference(obj, "spec", "sourceRef")
    if kind != "GitRepository":
        raise GapFound(f"its source, {kind} {name}, is not a Git repository")
    source = around.find((_SOURCES, kind), name, namespace)
    url = text(source.spec.get("url")) if source else ""
    _, folder = around.local(text(spec.get("path")), url, name == "flux-system")

    variables: dict[str, str] = {}
    for index, _ in entries(obj.get("spec", "postBuild", "substituteFrom")):
        if holder := _config_map(
            obj.at("spec", "postBuild", "substituteFrom", index), around, result
        ):
            variables |= string_map(holder.get("data"))
    variables |= string_map(obj.get("spec", "postBuild", "substitute"))
    substitute = partial(substituted, variables=variables, are_all_known=not result.gaps)
    result.gaps.clear()  # A variable that is left as it is stays unknown, which is safe.

    fields = _overlay_fields(obj.at("spec"))
    fields |= {key: spec[key] for key in ("namePrefix", "nameSuffix") if spec.get(key)}
    fields |= {"namespace": result.namespace} if result.namespace else {}
    if labels := mapping(obj.get("spec", "commonMetadata", "labels")):
        fields["labels"] = [{"pairs": labels}]
    is_generated = not kustomization_in(folder)
    if is_generated:
        # Flux then takes every manifest below, and whole any folder that has a kustomization.
        files, folders = manifests_under(folder, recursive=True, whole_kustomizations=True)
        if not (fields or folders or spec.get("postBuild")):
            result.recipes.append(Files(files, [folder], context))
            return result
        files = [path for path in files if read_file(path, ()).is_manifest]
        fields["resources"] = [f"./{relative_to(path, folder)}" for path in (*files, *folders)]
    tree = overlaid_tree(folder, Overlay(obj.at("spec"), fields), context)
    build = Build(tree, context, substitute if spec.get("postBuild") else None)
    build.watched = {*build.watched, *[folder] * is_generated}
    result.recipes.append(build)
    return result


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
