"""Loads a `kubectl_manifest` or a `kubernetes_manifest`."""

import re
from dataclasses import replace

from k8slint.core.results import InputError
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.helm.layout import DEFAULT_NAMESPACE
from k8slint.inputs.sources.renderers import GapFound, Output, Renderer, unknown_values
from k8slint.inputs.sources.run import Run
from k8slint.inputs.sources.terraform import values
from k8slint.inputs.sources.terraform.expressions import ModuleScope
from k8slint.inputs.sources.terraform.syntax import HclNode
from k8slint.inputs.sources.terraform.values import TracedText, unknown_names
from k8slint.inputs.syntax.manifests import Manifest, gaps_in, read_file, read_text

_KIND = re.compile(r"""(?m)^ *"?kind"?: *["']?([^\s"']+)""")
_UNKNOWN_SECTION = re.compile(r'\b(?:metadata|spec|template)"?:\s+"?\$\(unknown\.')


class _ManifestRenderer(Renderer):
    made_of = "Terraform manifest"

    def __init__(self, manifest: Manifest, scope: ModuleScope) -> None:
        self.files = {path: file.text.encode() for path, file in scope.reads.files.items()}
        self._manifest = manifest

    def render(self) -> Output:
        return Output((self._manifest,), gaps_in([self._manifest]))


def load_manifest(block: HclNode, scope: ModuleScope, deployment: Deployment) -> Deployment:
    run = scope.module.run
    attributes = block.attributes
    node = attributes.get("yaml_body") or attributes.get("manifest") or block
    value = scope.value(node)
    text = values.as_text(value, node) if isinstance(value, str) else values.to_yaml(value, node)
    manifest = _read(text, run)
    unknown_lines: list[str] = []
    if manifest.errors:
        rest, unknown_lines = values.without_unknown_lines(text)
        manifest = _read(rest, run)
    names = unknown_names(text)
    kinds = {obj.kind for obj in manifest.objects} | {one.group_kind[1] for one in manifest.unread}
    kinds = kinds or set(_KIND.findall(text)[:1])
    checked = {kind for _, kind in (*run.wanted, *run.deployers)}
    is_kind_unknown = bool(names) and (not kinds or bool(unknown_names(list(kinds))))
    matters = is_kind_unknown or not checked.isdisjoint(kinds) or "containers" in text
    if manifest.errors or is_kind_unknown:
        if names and matters:
            reason = f"the manifest depends on `{names[0]}`, which is unknown"
            raise GapFound(reason, "unsupported")
        if not names:
            error = manifest.errors[0]
            span = text.span_of(error.line or 1)
            raise InputError(error.message, span.file.path, values.line_of(span))
        manifest = Manifest(manifest.path)
    if namespace := scope.value(attributes.get("override_namespace")):
        objects = (replace(obj, namespace=str(namespace)) for obj in manifest.objects)
        manifest = manifest._replace(objects=tuple(objects))
    if names:
        deployment = deployment.with_gaps(unknown_values(names))
    return replace(
        deployment,
        namespace=run.settings.default_namespace or DEFAULT_NAMESPACE,
        renderers=(_ManifestRenderer(manifest, scope),),
        gaps=deployment.gaps if matters else (),
        has_unseen_patches=bool(unknown_lines or _UNKNOWN_SECTION.search(text)),
    )


def _read(text: TracedText, run: Run) -> Manifest:
    if path := text.whole_file:
        return read_file(run.workspace, path, run.wanted, named=True)
    return read_text(text.as_file(), run.wanted, named=True)
