"""Expands an Argo CD ApplicationSet into its Applications."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from k8slint.core.objects import File, Object, Place
from k8slint.core.results import InputError
from k8slint.core.values import (
    Fields,
    KeyPath,
    as_written,
    dig,
    has_path,
    mapping,
    strings_in,
    text,
)
from k8slint.inputs.sources.argo.applications import application
from k8slint.inputs.sources.argo.clusters import destination_of, is_in_cluster
from k8slint.inputs.sources.argo.dialects import Templating, templating_of
from k8slint.inputs.sources.argo.generators import Generated, Generators, kind_of, unknown_clusters
from k8slint.inputs.sources.argo.settings import merge_patched
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.derived import derived
from k8slint.inputs.sources.gitops import deployment_of
from k8slint.inputs.sources.go_templates.batching import Task, gather, run_task
from k8slint.inputs.sources.interface import DeployerContext
from k8slint.inputs.sources.renderers import Unloaded
from k8slint.inputs.syntax.settings_files import read_settings

# If a source is the same for both of these placeholder clusters, it does not depend on the cluster.
_PLACEHOLDER_CLUSTERS = ("any-cluster", "other-cluster")
_SOURCE_KEYS = ("source", "sources", "sourceHydrator")
_CONDITION_ON_CLUSTER = re.compile(
    r"\{\{(?=[^}]*\b(?:if|with|range|ternary|eq|ne)\b)[^}]*(?:\bmetadata\b|\.server\b|\.name(?:Normalized)?\b)"
)


class _GeneratedApp(NamedTuple):
    application: Object
    generated: Generated


def application_set(obj: Object, context: DeployerContext) -> Iterator[Deployment]:
    for generator in obj.at("spec", "generators").mappings():
        yield from _generator_deployments(obj, generator, context)


def _generator_deployments(
    obj: Object, generator: Place, context: DeployerContext
) -> Iterator[Deployment]:
    pairs: list[tuple[_GeneratedApp, _GeneratedApp | None]] = []

    def expand(obj: Object, context: DeployerContext, deployment: Deployment) -> Deployment:
        templating = templating_of(obj.spec)
        first, second = (Generators(obj, templating, context, n) for n in _PLACEHOLDER_CLUSTERS)
        apps = run_task(_applications(generator, first), context.run)
        variants = apps
        if any(app.generated.is_guessed for app in apps):
            variants = run_task(_applications(generator, second), context.run)
        pairs.extend(zip_longest(apps, variants if len(variants) == len(apps) else ()))
        unknown = [reason for reason in first.empty_reasons if reason.cause == "unknown-cluster"]
        reasons = unknown if unknown or apps else first.empty_reasons
        return deployment.with_gaps(*reasons[:1])

    of_set = deployment_of(obj, context, expand, None, None)
    if of_set.gaps or of_set.errors:
        yield of_set
    for first, variant in pairs:
        app, generated = first
        cluster = generated.cluster
        destination = destination_of(app, context)
        written = mapping(app.spec.get("destination"))
        server = written.get("server")
        name = written.get("name")
        if cluster and destination and (server == cluster.server or name == cluster.name):
            shown = cluster.represents or cluster.name
            destination = None if is_in_cluster(cluster.server) else shown
        if destination and generated.is_guessed and not context.parent.top.is_loose:
            # Each root may be deployed to its own Argo CD, which has different clusters.
            destination = f"{destination} of {context.parent.top.path or context.parent.top.name}"
        namespace = text(written.get("namespace")) or None
        deployment = deployment_of(
            app, context, application, namespace, destination, generated.is_guessed
        )
        deployment = replace(
            deployment,
            generator=obj,
            referenced_objects=(*deployment.referenced_objects, *of_set.referenced_objects),
            pins=of_set.pins | deployment.pins,
            requested_paths=(*deployment.requested_paths, *generated.paths),
        )
        if generated.is_guessed and _depends_on_cluster(first, variant, obj):
            deployment = _unchecked(deployment, obj, context)
        yield deployment


def _depends_on_cluster(app: _GeneratedApp, variant: _GeneratedApp | None, obj: Object) -> bool:
    """Return whether the source may differ by cluster. `variant` is for the other placeholder."""
    if variant is None or app.generated.is_unsure:
        return True
    specs = app.application.spec, variant.application.spec
    if any(specs[0].get(key) != specs[1].get(key) for key in _SOURCE_KEYS):
        return True
    # A condition that tests for a real cluster is false for both placeholders, so search for one.
    spec = mapping(obj.get("spec", "template", "spec"))
    patch = text(obj.spec.get("templatePatch"))
    source_patch = patch if "source" in patch else ""
    texts = strings_in([*map(spec.get, _SOURCE_KEYS), source_patch])
    return any(map(_CONDITION_ON_CLUSTER.search, texts))


def _unchecked(deployment: Deployment, obj: Object, context: DeployerContext) -> Deployment:
    """Mark a deployment as unchecked. It still claims its chart, whose defaults may be unused."""
    reason = unknown_clusters(obj)
    unloaded = Unloaded(
        deployment.files, deployment.watched, context.run.workspace, roots=deployment.roots
    )
    return replace(deployment, renderers=(unloaded,), gaps=(deployment.gap(reason),), errors=())


def _applications(generator: Place, generators: Generators) -> Task[list[_GeneratedApp]]:
    obj = generators.application_set
    templating = generators.templating
    results = yield from generators.run(generator)
    templates = obj.at("spec", "template"), generator.at(kind_of(generator.value), "template")
    apps = yield from gather(_application(obj, templates, templating, result) for result in results)
    return list(map(_GeneratedApp, apps, results))


def _application(
    obj: Object, templates: tuple[Place, Place], templating: Templating, generated: Generated
) -> Task[Object]:
    shared = templates[0]
    own = _overridden({}, templates[1].value)
    written = [_overridden(shared.value, own), text(obj.spec.get("templatePatch"))]
    data, patch_text = yield from templating.rendered(written, generated.parameters)
    try:
        patch = read_settings(File("", patch_text)).value
    except InputError as error:
        raise InputError(f"the rendered `templatePatch` is not valid: {error}") from None
    data = merge_patched(data, patch)

    def place_of(path: KeyPath) -> Place:
        if path and has_path(patch, path) and type(dig(patch, *path)) is not dict:
            return obj.at("spec", "templatePatch")
        holder = templates[1] if path and has_path(own, path) else shared
        return holder.at(*path) if path else obj.at()

    name = as_written(dig(data, "metadata", "name"))
    return replace(derived(obj, data, place_of), kind="Application", name=name)


def _overridden(shared: object, own: object) -> Fields:
    """Apply a generator's template to the shared one.

    An empty field is there only because it is required, and `valuesObject` is replaced as a whole.
    """
    fields = dict(mapping(shared))
    for key, value in mapping(own).items():
        if type(value) is dict and key != "valuesObject":
            value = _overridden(fields.get(key), value)
        if value:
            fields[key] = value
    return fields
