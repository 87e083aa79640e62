"""Turns one release of a Helmfile into a deployment."""

import json
from dataclasses import replace

from k8slint.core.objects import File, Place, title
from k8slint.core.results import Gap, InputError
from k8slint.core.values import UNKNOWN, as_written, mapping, text
from k8slint.core.wording import listed
from k8slint.inputs.sources.deployments import Deployment, in_environment, with_failure
from k8slint.inputs.sources.derived import written_at
from k8slint.inputs.sources.go_templates.batching import Task
from k8slint.inputs.sources.helm.charts import mapped_chart
from k8slint.inputs.sources.helm.fetching import RemoteChart, split_reference
from k8slint.inputs.sources.helm.layout import CHART_FILE, DEFAULT_NAMESPACE
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer
from k8slint.inputs.sources.helm.values import sum_of
from k8slint.inputs.sources.helmfile.folders import with_folder
from k8slint.inputs.sources.helmfile.host import FilesRead
from k8slint.inputs.sources.helmfile.release_values import (
    entry_layers,
    files_named_by,
    helm_arguments,
    unless_unreadable,
    values_of_release,
)
from k8slint.inputs.sources.helmfile.specs import Spec, is_installed, spec_of
from k8slint.inputs.sources.helmfile.states import State
from k8slint.inputs.sources.helmfile.unknowns import DependsOnUnknown, names_in, require_known
from k8slint.inputs.sources.kustomize.builds import post_rendered
from k8slint.inputs.sources.kustomize.trees import Overlay
from k8slint.inputs.sources.remotes import without_login
from k8slint.inputs.sources.renderers import (
    GapFound,
    Unloaded,
    skipped_post_renderer,
    unknown_values,
)

_LISTS = (
    "inherit",
    "values",
    "valuesTemplate",
    "secrets",
    "set",
    "setString",
    "setTemplate",
    "strategicMergePatches",
    "jsonPatches",
)
_UNSUPPORTED = ("dependencies", "transformers")


class _HelmfileRelease(ReleaseRenderer):
    """A release whose values may be unknown. If so, a failed render is a gap and not an error.

    The deployment has the gap that lists those values, because it can name the release.
    """

    def rendered(self) -> tuple[File, tuple[Gap, ...]]:
        try:
            file, gaps = super().rendered()
        except InputError as error:
            names = names_in(sum_of(self._layers))
            if not names or error.cause not in ("render-failed", "needs-values"):
                raise
            reason = f"the chart did not render without the value of `{names[0]}`: {error}"
            raise GapFound(reason, "needs-host") from None
        return file, tuple(gap for gap in gaps if gap.cause != "unknown-value")


def release_deployment(
    release: Place, state: State, helmfile: Deployment
) -> Task[Deployment | None]:
    """Return the deployment for a release, or None if the release is not installed.

    `helmfile` is the deployment that represents the whole Helmfile in this environment.
    """
    state = replace(state, reads=state.reads.copy())
    deployment = _new_deployment(
        helmfile, state, release, as_written(release.at("name").value), None
    )
    chart: str | RemoteChart | None = None
    try:
        spec = yield from spec_of(release, state)
        deployment = _new_deployment(
            helmfile, state, release, spec.text("name"), spec.text("namespace") or None
        )
        context = _kube_context(spec, state)
        cluster = in_environment(context, state.environment) if context else helmfile.destination
        deployment = replace(
            deployment, destination=cluster, stated_cluster=_as_stored(context) or None
        )
        if not (installed := (yield from is_installed(spec, state))):
            state.reads.switched_off.update((yield from files_named_by(spec, state)))
            return None
        state.reads.unknown_names += names_in([installed, deployment.namespace, spec.text("name")])
        chart = _chart(spec, state)
        _require_renderable(spec)
        deployment = yield from _loaded(deployment, spec, chart, state)
        if installed is not True:
            # The release may not be deployed at all, so no finding about it is certain.
            deployment = replace(deployment, has_unseen_patches=True)
    except (GapFound, InputError) as error:
        if isinstance(chart, RemoteChart) and (local_copy := mapped_chart(chart, state.reads.run)):
            chart = local_copy.path
        # The release still claims its chart, so that the chart is not checked with its defaults.
        workspace = state.reads.run.workspace
        paths = [chart] if isinstance(chart, str) else []
        unloaded = Unloaded((), paths, workspace, roots=list(filter(workspace.exists, paths)))
        deployment = replace(with_failure(deployment, error), renderers=(unloaded,))
    return with_reads(deployment, state.reads)


def with_reads(deployment: Deployment, reads: FilesRead) -> Deployment:
    return replace(
        deployment, generator_files=tuple(reads.files), requested_paths=tuple(reads.asked)
    )


def _new_deployment(
    helmfile: Deployment, state: State, release: Place, name: str, namespace: str | None
) -> Deployment:
    label = title("release", namespace, name)
    stored = _as_stored(label) if state.combined.value("namespace") else label
    return replace(
        helmfile,
        name=in_environment(f"{label} of {state.path}", helmfile.environment),
        identity=(*helmfile.identity, stored),
        namespace=namespace or state.reads.run.settings.default_namespace or DEFAULT_NAMESPACE,
        deployer=written_at(release, mapping(release.value)).object,
    )


def _as_stored(name: str) -> str:
    """Return a name with its unknown values in the form that baselines store."""
    return UNKNOWN.sub(r"k8slint-needs:requiredEnv:\1.", name)


def _kube_context(spec: Spec, state: State) -> str:
    return text(
        spec.stack.value("kubeContext")
        or state.combined.value("environments", state.environment, "kubeContext")
        or state.combined.value("helmDefaults", "kubeContext")
    )


def _chart(spec: Spec, state: State) -> str | RemoteChart:
    name = spec.text("chart")
    workspace = state.reads.run.workspace
    if not name:
        raise InputError("the release has no `chart`")
    require_known("the release's `chart`", name)
    is_path = name.startswith((".", "/")) or "/" not in name or "://" in name or "::" in name
    if not name.startswith("oci://") and (is_path or workspace.exists(state.folder, name)):
        return workspace.real(state.reads.needed(state.folder, name))
    chart = _remote_chart(spec, state)
    if unknown := names_in([chart.repository, chart.version]):
        if not mapped_chart(chart, state.reads.run):
            raise DependsOnUnknown(f"the download of {name}", [chart.repository, chart.version])
        state.reads.unknown_names += unknown
        return replace(chart, version="")
    return chart


def _remote_chart(spec: Spec, state: State) -> RemoteChart:
    at = (spec.stack.all("chart").places or spec.stack.places)[-1]
    name, _, digest = spec.text("chart").partition("@")
    version = digest or spec.text("version").rpartition("@")[2]
    is_plain_http = True in (
        spec.stack.value("plainHttp"),
        state.combined.value("helmDefaults", "plainHttp"),
    )
    if name.startswith("oci://"):
        return RemoteChart(*split_reference(name, version), at, is_plain_http=is_plain_http)
    alias, _, rest = name.partition("/")
    for repository in (mapping(at.value) for at in reversed(state.combined.items("repositories"))):
        if repository.get("name") == alias:
            url = text(repository.get("url"))
            url = f"oci://{url}" if repository.get("oci") is True and "://" not in url else url
            url = without_login(url) if names_in(url) else url
            is_plain_http |= repository.get("plainHttp") is True
            return RemoteChart(url, rest, version, at, alias, is_plain_http)
    return RemoteChart(f"@{alias}", rest, version, at, alias)


def _require_renderable(spec: Spec) -> None:
    for key in _LISTS:
        require_known(f"the release's `{key}`", text(spec.stack.value(key)))
    for key in filter(spec.stack.value, _UNSUPPORTED):
        raise GapFound(f"the release uses `{key}`, which k8slint does not support", "unsupported")


def _loaded(
    deployment: Deployment, spec: Spec, chart: str | RemoteChart, state: State
) -> Task[Deployment]:
    reads = state.reads
    run = reads.run
    workspace = run.workspace
    stack = spec.stack
    if isinstance(chart, str) and not workspace.exists(chart):
        raise GapFound(f"the chart {chart} does not exist", "missing-source")
    overlays = yield from _overlays(spec, state)
    defaults = state.combined.all("helmDefaults")
    options = {option: argument for option, argument, _ in helm_arguments(state)}
    has_post_renderer = bool(
        stack.value("postRenderer")
        or defaults.value("postRenderer")
        or "--post-renderer" in options
    )
    deployment = replace(deployment, has_unseen_patches=has_post_renderer or overlays is None)
    if (
        isinstance(chart, str)
        and workspace.is_folder(chart)
        and not workspace.is_file(chart, CHART_FILE)
    ):
        deployment = yield from with_folder(deployment, chart, overlays or [], spec, state)
        return deployment.with_gaps(*_gaps(reads, has_post_renderer))
    given = yield from values_of_release(spec, state)
    name = spec.text("name")
    kube_version = as_written(stack.value("kubeVersion") or state.combined.value("kubeVersion"))
    api_versions = [
        text(at.value) for at in stack.items("apiVersions") or state.items("apiVersions")
    ]
    reads.unknown_names += names_in([sum_of(given.layers), kube_version, api_versions])
    skips_schema = any(level.value("skipSchemaValidation") is True for level in (stack, defaults))
    release = _HelmfileRelease(
        chart,
        run,
        name=None if names_in(name) else name,
        namespace=deployment.namespace,
        layers=given.layers,
        kube_version=None if names_in(kube_version) else kube_version,
        api_versions=api_versions,
        checks_schema=not (skips_schema or "--skip-schema-validation" in options),
    )
    gaps = [] if release.remote_chart_gap else _gaps(reads, has_post_renderer)
    return replace(
        deployment.with_gaps(*gaps),
        renderers=(post_rendered(release, overlays or [], run),),
        lacks_values=any(gap.cause != "unknown-value" for gap in gaps),
        has_unseen_values=given.has_unseen,
        overriding_files=(state.path, *given.overriding_files),
    )


def _gaps(reads: FilesRead, has_post_renderer: bool) -> list[GapFound]:
    reasons = [
        GapFound(f"{gap}, so k8slint rendered the release without those values", gap.cause)
        for gap in reads.unused_values
    ]
    if reads.lacking:
        names = listed(dict.fromkeys(reads.lacking), most=3)
        reason = (
            f"the values in {names} exist only on the machine where you run helmfile, "
            "so they were not used"
        )
        reasons.append(GapFound(reason, "needs-host"))
    if reads.has_hidden_values:
        reasons.append(GapFound("some values are secrets, so they were not used", "unseen-values"))
    if has_post_renderer:
        reasons.append(skipped_post_renderer())
    if reads.unknown_names:
        reasons.append(unknown_values(reads.unknown_names))
    return reasons


def _overlays(spec: Spec, state: State) -> Task[list[Overlay] | None]:
    """Return the release's patches, or None if k8slint cannot tell what they change."""
    overlays = []
    for entry in (*spec.stack.items("strategicMergePatches"), *spec.stack.items("jsonPatches")):
        layers = yield from unless_unreadable(entry_layers(entry, spec, state), state.reads)
        if layers is None:
            return None
        for layer in (layer for layer in layers if layer.data):
            state.reads.unknown_names += names_in(layer.data)
            target = layer.data.get("target") or mapping(layer.data.get("metadata"))
            own_names = spec.text("name"), spec.text("namespace")
            if names_in([*own_names, *map(mapping(target).get, ("name", "namespace", "kind"))]):
                return None
            patch = {"patch": json.dumps(layer.data.get("patch", layer.data))}
            if "target" in layer.data:
                patch["target"] = layer.data["target"]
            fields = {"patches": [patch]}
            overlays.append(Overlay(written_at(layer.place or entry, fields), fields))
    return overlays
