"""Renders a release whose `chart` is a folder of manifests or a kustomization."""

import json
from collections.abc import Sequence
from dataclasses import replace

from k8slint.core.objects import File
from k8slint.core.values import text
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.derived import written_at
from k8slint.inputs.sources.go_templates.batching import Task, gather
from k8slint.inputs.sources.helm.values import sum_of
from k8slint.inputs.sources.helmfile.release_values import values_of_release
from k8slint.inputs.sources.helmfile.specs import Spec
from k8slint.inputs.sources.helmfile.states import State
from k8slint.inputs.sources.helmfile.templates import HelmfileTemplates
from k8slint.inputs.sources.helmfile.unknowns import names_in, require_known
from k8slint.inputs.sources.kustomize.builds import Build
from k8slint.inputs.sources.kustomize.layout import kustomization_in
from k8slint.inputs.sources.kustomize.loading import load_tree, overlaid_tree
from k8slint.inputs.sources.kustomize.trees import Overlay
from k8slint.inputs.sources.renderers import Files, GapFound, Output
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import gaps_in, manifests_under, read_file, read_text

_TEMPLATE_ENDINGS = (".yaml.gotmpl", ".yml.gotmpl")
# A kustomization takes these fields from the release's values.
_FROM_VALUES = ("namePrefix", "nameSuffix", "images")


class _RenderedFiles(Files):
    """Reads manifests that were rendered from templates."""

    def __init__(self, rendered: Sequence[File], run: Run) -> None:
        super().__init__([file.path for file in rendered], (), run)
        self._rendered = rendered

    def inputs(self) -> tuple[tuple[str, str], ...]:
        return tuple((file.path, file.text) for file in self._rendered)

    def render(self) -> Output:
        manifests = [read_text(file, self._run.wanted, named=True) for file in self._rendered]
        return Output(tuple(manifest for manifest in manifests if manifest.is_manifest))


def with_folder(
    found: Deployment, folder: str, patches: Sequence[Overlay], spec: Spec, state: State
) -> Task[Deployment]:
    """Return the deployment with a renderer that applies the patches to the folder's objects."""
    run = state.reads.run
    workspace = run.workspace
    is_kustomization = bool(kustomization_in(workspace, folder))
    templates = [] if is_kustomization else _templates_in(folder, state)
    if is_kustomization:
        tree = load_tree(folder, run)
        from_values = yield from _fields_from_values(spec, state)
        patches = [*from_values, *patches]
        affixes = [text(own.fields.get(key)) for own in from_values for key in _FROM_VALUES]
        found = replace(found, changed_name_parts=tuple(filter(None, affixes)))
    elif patches and templates:
        raise GapFound(
            f"k8slint cannot apply the release's patches to the template {templates[0]}",
            "unsupported",
        )
    elif patches:
        manifests = [
            read_file(workspace, path, (), fills_template=False)
            for path in manifests_under(workspace, folder)
        ]
        names = [
            f"./{workspace.relative(manifest.path, folder)}"
            for manifest in manifests
            if manifest.is_manifest
        ]
        tree = overlaid_tree(folder, Overlay(patches[0].place, {"resources": names}), run)
        tree.watched.append(folder)
        found = replace(found, gaps=gaps_in(manifests))
    else:
        rendered = yield from gather(_rendered(path, spec.templates) for path in templates)
        state.reads.unknown_names += names_in([file.text for file in rendered])
        files = Files(manifests_under(workspace, folder), [folder], run)
        return replace(found, renderers=(files, *[_RenderedFiles(rendered, run)] * bool(rendered)))
    if patches and (namespace := spec.text("namespace")):
        # Patches see the release's namespace, but a plain manifest keeps a namespace of its own.
        transformer = {
            "apiVersion": "builtin",
            "kind": "NamespaceTransformer",
            "metadata": {"name": "release", "namespace": namespace},
            "unsetOnly": not is_kustomization,
        }
        fields = {"transformers": [json.dumps(transformer, indent=1)]}
        patches = [Overlay(patches[0].place, fields), *patches]
    for index, patch in enumerate(patches):
        # Kustomize rejects an overlay inside its base, so each overlay goes next to the folder.
        beside = workspace.real(folder, "..", f"k8slint-patch-{index}")
        tree = tree.with_overlay(patch, beside, workspace)
    return replace(found, renderers=(Build(tree, run),))


def _templates_in(folder: str, state: State) -> list[str]:
    paths = manifests_under(state.reads.run.workspace, folder, endings=_TEMPLATE_ENDINGS)
    return [path for path in paths if path not in state.reads.files]


def _rendered(path: str, templates: HelmfileTemplates) -> Task[File]:
    rendered = yield from templates.rendered_whole(
        File(path, decode(templates.reads.content(path)))
    )
    if names_in(rendered.text) and read_text(rendered, (), named=True).errors:
        require_known(path, rendered.text)
    return rendered


def _fields_from_values(spec: Spec, state: State) -> Task[list[Overlay]]:
    layers = (yield from values_of_release(spec, state)).layers
    fields = {key: value for key, value in sum_of(layers).items() if key in _FROM_VALUES}
    state.reads.unknown_names += names_in(fields)
    return [Overlay(written_at(spec.stack.places[-1], fields), fields)] if fields else []
