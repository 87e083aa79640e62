"""Turns an Argo CD Application into a deployment."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from k8slint.core.objects import Object, Place
from k8slint.core.results import Gap, InputError
from k8slint.core.values import Fields, as_written, dig, mapping, sequence, string_map, text
from k8slint.core.wording import listed
from k8slint.inputs.sources.argo.helm_sources import HelmSource, not_a_chart
from k8slint.inputs.sources.argo.patterns import files_under, matches_filter
from k8slint.inputs.sources.argo.settings import build_variables, git_source, with_overrides
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.gitops import local_path, used_components
from k8slint.inputs.sources.helm.layout import CHART_FILE, holds_object
from k8slint.inputs.sources.interface import DeployerContext
from k8slint.inputs.sources.kustomize.builds import Build
from k8slint.inputs.sources.kustomize.layout import kustomization_in
from k8slint.inputs.sources.kustomize.loading import load_tree, overlaid_tree
from k8slint.inputs.sources.kustomize.trees import Overlay
from k8slint.inputs.sources.remotes import mapped_folder
from k8slint.inputs.sources.renderers import Files, GapFound, Renderer, Unloaded
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import MANIFEST_ENDINGS
from k8slint.inputs.system.workspace import Workspace

_KUSTOMIZATION_FIELDS = ("namePrefix", "nameSuffix", "namespace", "commonAnnotations", "patches")
_SOURCE_TYPES = ("helm", "kustomize", "directory", "plugin")
_SKIP_MARKER = b"+argocd:skip-file-rendering"
# Matches documentation and hidden files. A folder that has only these is empty on purpose.
_PROSE = re.compile(r"(?:^|/)(?:\.[^/]*|[A-Z]+)$|\.(?:md|txt|rst|adoc)$")
_NEEDS_PLUGIN = "the source needs an Argo CD plugin, which k8slint never runs"


def application(obj: Object, context: DeployerContext, deployment: Deployment) -> Deployment:
    sources = obj.at("spec", "sources").mappings()
    if mapping(obj.spec.get("sourceHydrator")):
        sources = [obj.at("spec", "sourceHydrator", "drySource")]
    renderers: list[Renderer] = []
    gaps: list[Gap] = []
    unseen = []
    for source in sources or [obj.at("spec", "source")]:
        fields = mapping(source.value)
        gaps_before = len(gaps)
        if fields.get("ref") and not (fields.get("path") or fields.get("chart")):
            continue  # This source only provides files for another source.
        try:
            renderers += _renderers(source, sources, context, deployment, gaps)
        except GapFound as reason:
            gaps.append(deployment.gap(reason))
        if len(gaps) > gaps_before:
            unseen.append(source)
    return replace(
        deployment,
        renderers=tuple(renderers),
        gaps=tuple(gaps),
        applies=_is_applied,
        unseen_inputs=tuple(repr(source.value) for source in unseen),
        unseen_paths=tuple(
            path for source in unseen for path in _local_paths(source, sources, context)
        ),
    )


def _local_paths(source: Place, others: list[Place], context: DeployerContext) -> Iterator[str]:
    """Yield the local paths that an incompletely rendered source reads."""
    yield from HelmSource(source, others, context).referenced_values_files()
    if path := text(source.at("path").value):
        with suppress(GapFound, InputError):
            yield local_path(context, path, git_source(source))[1]


def _is_applied(obj: Object) -> bool:
    hooks = obj.annotations.get("argocd.argoproj.io/hook", "")
    return "Skip" not in re.split(r"\s*,\s*", hooks)


def _renderers(
    source: Place,
    others: list[Place],
    context: DeployerContext,
    deployment: Deployment,
    gaps: list[Gap],
) -> list[Renderer]:
    """Return the renderers for one source, and add the files that it must skip to `gaps`."""
    fields = mapping(source.value)
    run = context.run
    workspace = run.workspace
    if fields.get("plugin") is not None:
        raise GapFound(_NEEDS_PLUGIN, "plugin")
    if _is_remote_chart(fields, run):
        return [HelmSource(source, others, context).release(deployment.namespace)]
    root, folder = local_path(context, text(fields.get("path")), git_source(source))
    source = with_overrides(source, folder, context)
    fields = source.value
    kind = _type_of(fields, folder, workspace)
    if kind == "plugin":
        raise GapFound(_NEEDS_PLUGIN, "plugin")
    if kind == "helm":
        return [HelmSource(source, others, context, (root, folder)).release(deployment.namespace)]
    if kind == "kustomize":
        options = mapping(fields.get("kustomize"))
        overlay = _overlay(options, build_variables(source))
        if components := _added_components(options, folder, context):
            overlay["components"] = components
        return [Build(overlaid_tree(folder, Overlay(source.at("kustomize"), overlay), run), run)]
    paths = _directory_files(folder, mapping(fields.get("directory")), run)
    scripts = [path for path in paths if path.endswith(".jsonnet")]
    gaps += [Gap(path, "k8slint does not evaluate Jsonnet", "unsupported") for path in scripts]
    if not paths and not all(map(_PROSE.search, files_under(folder, run))):
        reason = f"the source matches none of the files in {folder}, so it deploys nothing"
        gaps.append(deployment.gap(GapFound(reason, "generates-nothing")))
    manifests = [path for path in paths if path not in scripts]
    return [Files(manifests, [folder], run), Unloaded(scripts, (), workspace)]


def _is_remote_chart(fields: Fields, run: Run) -> bool:
    """Return whether a source is a packaged chart. An OCI artifact may hold other files instead."""
    url = text(fields.get("repoURL"))
    if not url.startswith("oci://"):
        return bool(fields.get("chart"))
    has_path = text(fields.get("path")).strip("./")
    is_chart = not (has_path or any(_is_set(fields.get(key)) for key in ("kustomize", "directory")))
    if copy := mapped_folder(run, [url]):
        workspace = run.workspace
        return is_chart and (workspace.is_file(copy, CHART_FILE) or workspace.is_file(copy))
    if not is_chart:
        raise not_a_chart(url)
    return True


def _added_components(options: Fields, folder: str, context: DeployerContext) -> list[str]:
    """Return the source's components, except those that the kustomization already lists."""
    unique = list(dict.fromkeys(map(text, sequence(options.get("components")))))
    names = used_components(unique, options, folder, context)
    written = load_tree(folder, context.run).written if names else []
    own = [name for place in written for name in sequence(place.at("components").value)]
    return [name for name in names if name not in own]


def _type_of(fields: Fields, folder: str, workspace: Workspace) -> str:
    stated = [name for name in _SOURCE_TYPES if _is_set(fields.get(name))]
    if len(stated) > 1:
        raise InputError(
            f"the source has settings for {listed(stated)}, but Argo CD allows only one type; "
            "remove the others"
        )
    has_kustomization = kustomization_in(workspace, folder)
    if stated == ["kustomize"] and not has_kustomization:
        raise InputError(f"the source has `kustomize` settings, but {folder} has no kustomization")
    if stated == ["helm"] and not workspace.is_file(folder, CHART_FILE):
        raise InputError(f"the source has `helm` settings, but {folder} has no {CHART_FILE}")
    if stated or has_kustomization:
        return stated[0] if stated else "kustomize"
    return "helm" if workspace.is_file(folder, CHART_FILE) else "directory"


def _is_set(value: object) -> bool:
    """Return whether a block has a non-default value. Argo CD ignores any other block."""
    return any(map(_is_set, value.values())) if type(value) is dict else bool(value)


def _directory_files(folder: str, options: Fields, run: Run) -> list[str]:
    workspace = run.workspace
    include = text(options.get("include")) or "*"
    takes_any_ending = options.get("disableExtensionFilter") is True

    def is_read(path: str) -> bool:
        name = workspace.relative(path, folder)
        has_usual_ending = path.endswith((*MANIFEST_ENDINGS, ".jsonnet"))
        if not (has_usual_ending or takes_any_ending):
            return False
        if not matches_filter(name, include) or matches_filter(name, text(options.get("exclude"))):
            return False
        content = workspace.read_or_empty(path)
        return _SKIP_MARKER not in content and (has_usual_ending or holds_object(content))

    return list(filter(is_read, files_under(folder, run, options.get("recurse") is True)))


def _overlay(kustomize: Fields, fill: Callable[[str], str]) -> dict[str, Any]:
    fields = {key: kustomize[key] for key in _KUSTOMIZATION_FIELDS if kustomize.get(key)}
    if labels := {k: fill(v) for k, v in string_map(kustomize.get("commonLabels")).items()}:
        selects = kustomize.get("labelWithoutSelector") is not True
        templates = kustomize.get("labelIncludeTemplates") is True
        fields["labels"] = [
            {"pairs": labels, "includeSelectors": selects, "includeTemplates": templates}
        ]
    for replica in sequence(kustomize.get("replicas")):
        if re.fullmatch("[0-9]{1,9}", count := as_written(dig(replica, "count"))):
            entry = {"name": dig(replica, "name"), "count": int(count)}
            fields.setdefault("replicas", []).append(entry)
    # Images have the syntax of `kustomize edit set image`: [OLD=]NAME[:TAG|@DIGEST].
    images = []
    for image in (fill(text(entry)) for entry in sequence(kustomize.get("images"))):
        if match := re.fullmatch(r"(?:([^=]+)=)?([^@=]+?)(?::([\w.-]+))?(?:@(.+))?", image):
            parts = zip(("newName", "newTag", "digest"), match.groups()[1:], strict=True)
            images.append({"name": match[1] or match[2], **{k: v for k, v in parts if v}})
    return fields | ({"images": images} if images else {})
