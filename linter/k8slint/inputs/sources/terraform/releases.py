"""Loads a `helm_release`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from k8slint.core.results import InputError
from k8slint.core.values import unknown
from k8slint.core.wording import listed
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.helm import unknowns
from k8slint.inputs.sources.helm import values as helm_values
from k8slint.inputs.sources.helm.fetching import RemoteChart, split_reference
from k8slint.inputs.sources.helm.layout import DEFAULT_NAMESPACE
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer
from k8slint.inputs.sources.helm.values import Layer
from k8slint.inputs.sources.renderers import GapFound, Output, skipped_post_renderer
from k8slint.inputs.sources.terraform import values
from k8slint.inputs.sources.terraform.expressions import ModuleScope
from k8slint.inputs.sources.terraform.functions import string_of
from k8slint.inputs.sources.terraform.syntax import HclNode
from k8slint.inputs.sources.terraform.values import Map, TracedText, place_at, unknown_names
from k8slint.inputs.syntax.locations import path_of
from k8slint.inputs.syntax.settings_files import read_settings

_SET_OPTIONS = {"string": "--set-string", "literal": "--set-literal"}
# A layer of values, or else the name of the unknown value that would give one.
_Entry = Layer | str


class _TerraformRelease(ReleaseRenderer):
    # The Terraform files and templates that it is made from, which may have suppression comments.
    written: Sequence[tuple[str, bytes]] = ()

    def contents(self) -> Iterable[tuple[str, bytes]]:
        return (*super().contents(), *self.written)

    def render(self) -> Output:
        try:
            output = super().render()
        except InputError as error:
            if error.cause == "render-failed" and (names := unknowns.names_in(self._layers)):
                reason = f"{error}; the cause may be that `{names[0]}` is unknown"
                raise GapFound(values.without_hashes(reason), "unseen-values") from None
            raise
        gaps = (replace(gap, reason=values.without_hashes(gap.reason)) for gap in output.gaps)
        return output._replace(gaps=tuple(gaps))

    @property
    def remote_chart_gap(self) -> GapFound | None:
        chart = self._source
        if isinstance(chart, RemoteChart) and self._run.settings.fetch:
            return _unknown_chart([chart.repository, chart.version])
        return super().remote_chart_gap


def load_release(block: HclNode, scope: ModuleScope, deployment: Deployment) -> Deployment:
    def setting(key: str) -> str:
        return str(string_of(scope.value(block.attributes.get(key))))

    run = scope.module.run
    entries = [*_values(block, scope), *_set_values(block, scope)]
    layers = [entry for entry in entries if isinstance(entry, Layer)]
    name = setting("name")
    namespace = setting("namespace") or run.settings.default_namespace or DEFAULT_NAMESPACE
    at = block.attributes.get("chart", block)
    chart = _chart(setting("chart"), setting("repository"), setting("version"), at, scope)
    name_if_known = None if unknown_names(name) else name or None
    release = _TerraformRelease(chart, run, name=name_if_known, namespace=namespace, layers=layers)
    release.written = [(path, file.text.encode()) for path, file in scope.reads.files.items()]
    release.values_files = {*release.values_files, *scope.reads.requested_paths}
    gaps = []
    unseen = [index for index, entry in enumerate(entries) if isinstance(entry, str)]
    if unseen:
        names = listed(dict.fromkeys(f"`{entries[index]}`" for index in unseen), most=3)
        reason = f"k8slint does not know the values from {names}, so it did not use them"
        gaps.append(GapFound(reason, "unseen-values"))
    if has_post_renderer := any(one is not None for one, _ in _items("postrender", block, scope)):
        gaps.append(skipped_post_renderer())
    # A file's values are certain if none of them comes before the last unknown layer.
    last = max(unseen, default=0)
    overriding = _paths_of(entries[last:]) - _paths_of(entries[:last])
    return replace(
        deployment,
        namespace=namespace,
        renderers=(release,),
        gaps=() if release.remote_chart_gap else (*map(deployment.gap, gaps), *deployment.gaps),
        lacks_values=bool(unseen),
        has_unseen_values=bool(unseen),
        has_unseen_patches=has_post_renderer,
        overriding_files=tuple(sorted(overriding)),
    )


def _paths_of(entries: Sequence[_Entry]) -> set[str]:
    layers = (entry for entry in entries if isinstance(entry, Layer) and entry.data)
    places = ((layer.place_of((key,))) for layer in layers for key in layer.data)
    return {path_of(place) for place in places if place}


def _unknown_chart(settings: list[str]) -> GapFound | None:
    if not (names := unknown_names(settings)):
        return None
    return GapFound(f"the chart depends on `{names[0]}`, which is unknown", "unsupported")


def _chart(
    name: str, repository: str, version: str, at: HclNode, scope: ModuleScope
) -> str | RemoteChart:
    workspace = scope.module.run.workspace
    if gap := _unknown_chart([name]):
        raise gap
    if not name:
        raise InputError("the release has no `chart`", at.file.path, values.line_of(at))
    if name.startswith("oci://"):
        repository, name, version = split_reference(name, version)
    if "://" in name:
        raise GapFound("the chart is the URL of an archive, which is not supported", "unsupported")
    if "://" in repository or unknown_names(repository):
        return RemoteChart(repository, name, version, place_at(at))
    path = workspace.real(scope.root, repository, name)
    scope.reads.requested_paths.append(path)
    if workspace.exists(path) and workspace.may_read(path, scope.root):
        return path
    # Any other name refers to a repository from `helm repo add`.
    if match := re.fullmatch(r"(\w[\w.-]*)/([\w-]+)", f"{repository}/{name}".removeprefix("/")):
        return RemoteChart(f"@{match[1]}", match[2], version, place_at(at), match[1])
    raise GapFound(f"the chart {path} does not exist in this repository", "missing-source")


def _values(block: HclNode, scope: ModuleScope) -> Iterator[_Entry]:
    for item, node in _items("values", block, scope):
        if item and isinstance(item, str):
            yield from _layers_of(values.as_text(item, node), scope)


def _layers_of(text: TracedText, scope: ModuleScope) -> Iterator[_Entry]:
    if path := text.whole_file:
        yield helm_values.from_file(scope.module.run.workspace, path)
        return
    try:
        place = read_settings(text.as_file())
    except InputError as error:
        rest, names = values.without_unknown_lines(text)
        if names:
            yield from _layers_of(rest, scope)
        if not (names := names or unknown_names(text)):
            span = text.span_of(error.problem.line or 1)
            message = f"cannot read the Helm values: {error}"
            raise InputError(message, span.file.path, values.line_of(span)) from None
        yield from names
    else:
        yield Layer(place.value, text.encode(errors="replace"), place=place)


def _set_values(block: HclNode, scope: ModuleScope) -> Iterator[_Entry]:
    for kind in ("set", "set_list", "set_sensitive", "set_wo"):
        for item, node in _items(kind, block, scope):
            fields = item if isinstance(item, Map) else Map([("name", item, None)])
            name, value = string_of(fields.get("name")), fields.get("value")
            if not name or unknown_names(name):
                yield from unknown_names(name)
                continue
            if kind in ("set_sensitive", "set_wo"):
                value = unknown(f"{kind}.{name}")
            elif kind == "set_list":
                items = value if isinstance(value, list) else [value]
                value = "{" + ",".join(map(string_of, items)) + "}"
            option = _SET_OPTIONS.get(string_of(fields.get("type")), "--set")
            place = place_at(fields.spans.get("value") or node)
            yield helm_values.from_option(option, f"{name}={string_of(value)}", place)


def _items(name: str, block: HclNode, scope: ModuleScope) -> Iterator[tuple[Any, HclNode]]:
    """Yield the items of a setting that is written as a list, as blocks or as `dynamic` blocks."""

    def fields(inner: HclNode, names: dict[str, Any]) -> tuple[Map, HclNode]:
        attributes = inner.attributes.items()
        return Map((key, scope.with_names(names).value(one), one) for key, one in attributes), inner

    if node := block.attributes.get(name):
        value = scope.value(node)
        yield from ((item, node) for item in (value if isinstance(value, list) else [value]))
    for inner in block.blocks:
        if inner.labels == (name,):
            yield fields(inner, {})
        elif inner.labels == ("dynamic", name):
            collection = scope.value(inner.attributes.get("for_each"))
            if not isinstance(collection, (dict, list)):
                yield collection, inner
                continue
            iterator = inner.attributes["iterator"].text if "iterator" in inner.attributes else name
            for key, value in values.items_of(collection):
                each = Map([("key", key, None), ("value", value, None)])
                yield from (fields(content, {iterator: each}) for content in inner.blocks)
