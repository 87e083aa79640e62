"""Turns a Flux HelmRelease into a deployment."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from k8slint.core.objects import Object, Place
from k8slint.core.results import InputError
from k8slint.core.values import (
    Fields,
    KeyPath,
    as_written,
    dotted,
    mapping,
    merged,
    sequence,
    text,
    unknown,
)
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.flux.artifacts import Artifact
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
from k8slint.inputs.sources.gitops import find_object, reference, values_files
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.charts import Chart
from k8slint.inputs.sources.helm.fetching import RemoteChart
from k8slint.inputs.sources.helm.layout import CHART_FILE
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer
from k8slint.inputs.sources.helm.values import Layer
from k8slint.inputs.sources.interface import DeployerContext
from k8slint.inputs.sources.renderers import GapFound, Pin, Renderer
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import manifests_under

Defaults = Callable[[Chart], Sequence[Layer]] | None

_MAX_NAME_LENGTH = 53


def helm_release(obj: Object, context: DeployerContext, deployment: Deployment) -> Deployment:
    spec = obj.spec
    run = context.run
    target_namespace = text(spec.get("targetNamespace"))
    if not (spec.get("chartRef") or obj.get("spec", "chart", "spec", "sourceRef")):
        raise missing_reference(obj, "`chartRef` or `sourceRef`", context)
    source, defaults = _chart_of(obj, context)
    references = list(data_references(obj.at("spec", "valuesFrom"), context))
    name = text(spec.get("releaseName")) or "-".join(filter(None, (target_namespace, obj.name)))
    release = ReleaseRenderer(
        source,
        run,
        # A name that still has a variable is unknown.
        name=None if "$" in name else _shortened(name),
        namespace=deployment.namespace,
        layers=_ordered_layers(obj, references),
        checks_schema=not any(
            obj.get("spec", step, "disableSchemaValidation") is True
            for step in ("install", "upgrade")
        ),
        defaults=defaults,
    )
    unseen = [ref.entry for ref in references if ref.is_unseen and not release.remote_chart_gap]
    reasons = [
        f"the values from {entry.get('kind')} {entry.get('name')} could not be read, "
        "so they were not used"
        for entry in unseen
    ]
    if unseen:
        context.requested.pins["values"] = Pin(
            " and ".join(text(entry.get("name")) for entry in unseen), False
        )
    encrypted = [ref.holder for ref in references if ref.holder and ref.is_unseen]
    return replace(
        deployment.with_gaps(*(GapFound(reason, "unseen-values") for reason in reasons)),
        renderers=(_post_rendered(release, obj, run),),
        unseen_inputs=tuple(repr(holder.data) for holder in encrypted),
        changed_name_parts=_long_name_forms(name),
        lacks_values=bool(unseen),
        has_unseen_values=any(not entry.get("targetPath") for entry in unseen),
    )


def _post_rendered(release: ReleaseRenderer, obj: Object, run: Run) -> Renderer:
    if not (obj.spec.get("postRenderers") or obj.spec.get("commonMetadata")):
        return release
    from k8slint.inputs.sources.kustomize.builds import post_rendered
    from k8slint.inputs.sources.kustomize.trees import Overlay

    places = (renderer.at("kustomize") for renderer in obj.at("spec", "postRenderers").mappings())
    overlays = [Overlay(place, overlay_fields(place)) for place in places]
    if fields := common_metadata(obj):
        overlays.append(Overlay(obj.at("spec"), fields))
    return post_rendered(release, overlays, run)


def _shortened(name: str) -> str:
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]}"


def _long_name_forms(name: str) -> tuple[str, ...]:
    is_long = len(name) > _MAX_NAME_LENGTH
    return (_shortened(name), name[:_MAX_NAME_LENGTH].rstrip("-.")) if is_long else ()


def _ordered_layers(obj: Object, references: Sequence[DataReference]) -> list[Layer]:
    """Return the layers of `valuesFrom` and `values` by increasing precedence.

    For a `targetPath`, Flux merges `values` into the earlier entries, sets the key, and merges
    `values` again at the end. So the key wins only in a mapping that no earlier entry has, because
    Flux then changes `values` itself.
    """
    inline = values.from_data(
        _without_cipher_text(obj.spec.get("values")), obj.at("spec", "values")
    )
    before = []
    after: list[Layer] = []
    earlier: Fields = {}
    for ref in references:
        for layer in _layers_of(ref, obj):
            if not ref.entry.get("targetPath"):
                before.append(layer)
            else:
                wins = _is_in_new_mapping(layer.data, inline.data, earlier)
                (after if wins else before).append(layer)
                earlier = merged(earlier, inline.data)
            earlier = merged(earlier, layer.data)
    return [*before, inline, *after]


def _is_in_new_mapping(assignment: Fields, inline: Fields, earlier: Fields) -> bool:
    """Return whether an assigned key is below a mapping that `inline` has and `earlier` lacks."""
    return any(
        type(value) is dict
        and type(inline.get(key)) is dict
        and (
            type(earlier.get(key)) is not dict
            or _is_in_new_mapping(value, inline[key], earlier[key])
        )
        for key, value in assignment.items()
    )


def _without_cipher_text(inline: object) -> Fields:
    """Return the values with an unknown value in place of each one that SOPS has encrypted."""

    def replaced(value: Any, path: KeyPath) -> Any:
        if type(value) is dict:
            return {key: replaced(item, (*path, key)) for key, item in value.items()}
        if type(value) is list:
            return [replaced(item, (*path, index)) for index, item in enumerate(value)]
        return unknown(dotted(path)) if text(value).startswith("ENC[") else value

    return mapping(replaced(inline, ()))


def _layers_of(ref: DataReference, obj: Object) -> Iterator[Layer]:
    entry = ref.entry
    holder = ref.holder
    path = text(entry.get("targetPath"))
    if holder is None or ref.data is None:
        if path and ref.is_unseen:
            yield values.at_path(path, unknown(path), obj.at("spec", "valuesFrom"))
        return
    key = text(entry.get("valuesKey")) or "values.yaml"
    if key not in ref.data:
        if entry.get("optional") is not True:
            raise InputError(f"`valuesFrom` needs the key {key}, but {holder} does not have it")
        return
    section = "stringData" if holder.get("stringData", key) is not None else "data"
    place = holder.at(section, key)
    written = ref.data[key]
    if path:
        is_literal = entry.get("literal") is True
        is_quoted = not is_literal and len(written) > 1 and written[0] == written[-1] in "\"'"
        written = written[1:-1] if is_quoted else written
        layer = values.at_path(path, written, place, is_literal or is_quoted)
    else:
        layer = values.from_text(written, place)
    yield replace(layer, is_secret=holder.kind == "Secret")


def _chart_of(obj: Object, context: DeployerContext) -> tuple[str | RemoteChart, Defaults]:
    spec = obj.at("spec", "chart", "spec")
    at = obj.at("spec", "chart", "spec", "chart")
    if obj.spec.get("chartRef"):
        at = obj.at("spec", "chartRef")
        kind, name, namespace = reference(obj, "spec", "chartRef")
        if kind == "ExternalArtifact":
            return _generated_chart(Artifact(name, namespace, context), context)
        if (found := find_object(context, (SOURCE_GROUP, kind), name, namespace)) is None:
            reason = f"the chart comes from {kind} {name}, which was not found"
            raise GapFound(reason, "missing-source")
        if kind != "HelmChart":
            return _oci_chart(found, at), None
        spec = found.at("spec")
    fields = mapping(spec.value)
    chart = text(fields.get("chart"))
    names = list(map(text, sequence(fields.get("valuesFiles"))))
    may_be_missing = fields.get("ignoreMissingValuesFiles") is True
    kind, name, namespace = reference(spec.object, *spec.path, "sourceRef")
    source = find_object(context, (SOURCE_GROUP, kind), name, namespace)
    if kind == "GitRepository":
        root, folder = source_path(context, source, name, chart, at)
        files = [context.run.workspace.real(root, within_root(file)) for file in names]
        layers = list(values_files(context, files, root, may_be_missing))
        return folder, (lambda _: layers) if layers else None
    origin = f"the chart {chart} comes from {kind} {name}"
    if kind != "HelmRepository":
        raise GapFound(f"{origin}, which k8slint cannot fetch", "unsupported")
    if not (source and (url := text(source.spec.get("url")))):
        raise GapFound(f"{origin}, which was not found", "missing-source")
    version = as_written(fields.get("version"))
    is_plain_http = source.spec.get("insecure") is True
    remote = RemoteChart(url, chart, version, at, alias=name, is_plain_http=is_plain_http)
    return remote, partial(_packaged_values, names, may_be_missing) if names else None


def _generated_chart(artifact: Artifact, context: DeployerContext) -> tuple[str, Defaults]:
    """Find the local chart that an artifact copies. Only its values.yaml may differ."""
    workspace = context.run.workspace
    charts = [path for path in artifact.files if os.path.basename(path) == CHART_FILE]
    if not charts:
        raise GapFound(f"ExternalArtifact {artifact.name} has no {CHART_FILE}", "missing-source")
    chart_file = min(charts, key=lambda path: path.count("/"))
    inner, folder = (
        os.path.dirname(path) or "." for path in (chart_file, artifact.files[chart_file][-1])
    )
    names = {workspace.relative(path, inner) for path in artifact.under(inner)}
    templates = manifests_under(workspace, f"{folder}/templates", endings=(".yaml", ".yml", ".tpl"))
    names.update(workspace.relative(path, folder) for path in templates)
    for name in sorted(names - {"values.yaml"}):
        artifact.require_copy(
            within_root(f"{inner}/{name}"), workspace.relative(f"{folder}/{name}")
        )
    files = artifact.files.get(within_root(f"{inner}/values.yaml"), [])
    if files == [workspace.real(folder, "values.yaml")]:
        return folder, None
    layers = [values.from_file(workspace, file) for file in files]
    return folder, lambda _: layers


def _oci_chart(source: Object, asked_at: Place) -> RemoteChart:
    wanted = mapping(source.spec.get("ref"))
    version = as_written(wanted.get("digest") or wanted.get("semver") or wanted.get("tag"))
    repository, _, chart = text(source.spec.get("url")).rpartition("/")
    is_plain_http = source.spec.get("insecure") is True
    return RemoteChart(repository, chart, version, asked_at, is_plain_http=is_plain_http)


def _packaged_values(names: Sequence[str], may_be_missing: bool, chart: Chart) -> list[Layer]:
    return [layer for name in names for layer in values.from_chart(chart, name, may_be_missing)]
