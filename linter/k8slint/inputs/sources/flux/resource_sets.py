"""Renders a ResourceSet of the Flux Operator, which creates its resources once for each input."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from k8slint.core.objects import File, Location, Object, Origin, Place
from k8slint.core.results import InputError
from k8slint.core.values import Fields, dig, entries, mapping, merged, strings_in, text, unknown
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.gitops import find_object
from k8slint.inputs.sources.go_templates.evaluation import Dialect, Job, TemplateFailed, evaluate
from k8slint.inputs.sources.go_templates.syntax import STRING
from k8slint.inputs.sources.interface import DeployerContext
from k8slint.inputs.sources.output import read_rendered, redacted
from k8slint.inputs.sources.renderers import GapFound, Output, Renderer
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import documents_in
from k8slint.inputs.syntax.locations import locate, path_of
from k8slint.inputs.syntax.yaml_values import parse_yaml
from k8slint.inputs.system.cache import key_of
from k8slint.inputs.system.limits import Unreadable

_DIALECT = Dialect(
    """\
{{- define "k8slint.slugify" }}
{{- $slug := regexReplaceAll "[^a-z0-9_]+" (first .args | toString | lower) "-" | trunc 63 }}
{{- $_ := set . "out" (trimAll "-_" $slug) }}
{{- end }}"""
)
_ACTION_OR_BRACES = re.compile(r"(?s)<<(.*?)>>|\{\{")
_INPUTS = re.compile(rf"({STRING})|(?<![\w.$])inputs\b")
# The operator writes a resource as YAML before it fills it in. YAML quotes these strings, so they
# stay strings, whereas any other may become a number, a list or a mapping.
_QUOTED = re.compile(r"""^[\s\[\]{},#&*!|>'"%@`]|^- |: | #|\n|[:\s]$""")


class _Resource(NamedTuple):
    data: Fields
    # An entry of `resources`, or the text of `resourcesTemplate`.
    place: Place


def resource_set(obj: Object, context: DeployerContext, deployment: Deployment) -> Deployment:
    if obj.get("spec", "inputStrategy", "name") == "Permute":
        raise GapFound("k8slint does not support the input strategy `Permute`", "unsupported")
    inputs = [_with_built_in(fields, obj) for _, fields in entries(obj.spec.get("inputs"))]
    gaps = []
    for _, entry in entries(obj.spec.get("inputsFrom")):
        kind = obj.group, "ResourceSetInputProvider"
        name = text(entry.get("name"))
        provider = find_object(context, kind, name, obj.namespace)
        if provider and provider.spec.get("type") == "Static":
            inputs.append(_with_built_in(mapping(provider.spec.get("defaultValues")), provider))
        else:
            source = f"ResourceSetInputProvider {name}" if name else "a selector"
            reason = f"k8slint cannot list the inputs that come from {source}"
            gaps.append(GapFound(reason, "unsupported"))
    renderer = _ResourceSetRenderer(obj, inputs or [{}], context.run)
    return replace(
        deployment.with_gaps(*gaps),
        renderers=(renderer,) if inputs or not gaps else (),
        unseen_inputs=(repr(obj.spec),),
    )


def _with_built_in(fields: Fields, provider: Object) -> Fields:
    names = {"kind": provider.kind, "name": provider.name, "namespace": provider.namespace}
    about = {"apiVersion": provider.get("apiVersion"), **names}
    # The operator computes a different `id` for each input.
    return {"id": unknown(f"id.{key_of(fields, names)[:8]}"), **fields, "provider": about}


class _ResourceSetRenderer(Renderer):
    made_of = "ResourceSet"

    def __init__(self, obj: Object, inputs: Sequence[Fields], run: Run) -> None:
        # The file is not claimed, because its other objects belong to the parent.
        self.files = {}
        self._obj = obj
        self._inputs = inputs
        self._run = run

    def render(self) -> Output:
        obj = self._obj
        common = {"metadata": dict(mapping(obj.spec.get("commonMetadata")))}
        unique: dict[str, _Resource] = {}
        for data, place in self._resources():
            switch = dig(data, "metadata", "annotations", f"{obj.group}/reconcile")
            names = [dig(data, "metadata", key) for key in ("namespace", "name")]
            if switch != "disabled":
                key = repr([data.get("apiVersion"), data.get("kind"), names])
                unique.setdefault(key, _Resource(merged(data, common), place))
        documents = [f"---\n{json.dumps(data, indent=1)}\n" for data, _ in unique.values()]
        origin = _ResourceSetOrigin("".join(documents), [place for _, place in unique.values()])
        origin.is_private = self._is_private
        file = File(path_of(obj.at()), redacted(origin.with_secrets(), self._run), origin)
        return Output((read_rendered(file, self._run),))

    @property
    def _is_private(self) -> bool:
        has_secret = any(re.search(r"\bSecret\b", part) for part in strings_in(self._obj.data))
        return has_secret or self._run.privacy.is_private_field(self._obj.at(), ".")

    def _resources(self) -> Iterator[_Resource]:
        spec = self._obj.at("spec")
        for holder in (spec, *spec.at("steps").mappings()):
            listed = holder.at("resources").mappings()
            template = holder.at("resourcesTemplate")
            outputs = self._evaluated([*(place.value for place in listed), template.value])
            try:
                for place in listed:
                    yield from (_Resource(_filled(place.value, one), place) for one in outputs)
                for one in outputs:
                    written = text(template.value)
                    for span in documents_in(File("", one.get(written, written))):
                        if data := mapping(parse_yaml(span.text).value):
                            yield _Resource(data, template)
            except Unreadable as error:
                raise InputError(f"a rendered resource is not valid: {error.message}") from None

    def _evaluated(self, templates: list[Any]) -> list[dict[str, str]]:
        """Return, for each input, what each string with a `<< >>` action becomes."""
        texts = list(dict.fromkeys(part for part in strings_in(templates) if "<<" in part))
        is_private = self._is_private
        jobs = [
            Job(_as_go_template(part), {"inputs": fields}, _DIALECT, is_private=is_private)
            for fields in self._inputs
            for part in texts
        ]
        outputs = []
        for outcome in evaluate(jobs, self._run):
            if isinstance(outcome, TemplateFailed):
                message = f"cannot render a template: {outcome.message}"
                raise InputError(message, cause=outcome.cause)
            outputs.append(outcome)
        remaining = iter(outputs)
        return [{part: next(remaining) for part in texts} for _ in self._inputs]


def _as_go_template(written: str) -> str:
    """Replace the operator's delimiters, and its function `inputs`, with what Helm can evaluate."""

    def converted(match: re.Match[str]) -> str:
        if match[1] is None:
            return "{{ `{{` }}"
        return "{{" + _INPUTS.sub(lambda token: token[1] or "$.inputs", match[1]) + "}}"

    return _ACTION_OR_BRACES.sub(converted, written)


def _filled(value: Any, outputs: Mapping[str, str]) -> Any:
    if type(value) is dict:
        return {outputs.get(key, key): _filled(item, outputs) for key, item in value.items()}
    if type(value) is list:
        return [_filled(item, outputs) for item in value]
    if type(value) is not str or value not in outputs:
        return value
    return outputs[value] if _QUOTED.search(value) else parse_yaml(outputs[value]).value


class _ResourceSetOrigin(Origin):
    """Traces a rendered field to the same field in the ResourceSet."""

    def __init__(self, rendered: str, places: Sequence[Place]) -> None:
        self._rendered = rendered
        self._places = places

    def with_secrets(self) -> str:
        return self._rendered

    def locate(self, place: Place) -> Location:
        document = place.object.document
        # Each resource is one JSON document, which ends with a brace at the start of a line.
        index = document.file.text.count("\n}\n", 0, document.start)
        return locate(self._places[index].at(*(place.path or ["kind"])))
