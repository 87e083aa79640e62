"""Finds out which part of a template printed each character of its output.

The chart is rendered again, with a copy of each template that also prints markers. The output of
the copy is encoded as base64, so a marker can be anywhere without making the YAML invalid.
"""

import base64
import json
import posixpath
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from k8slint.core.objects import Document, File, GroupKind, Object
from k8slint.core.results import InputError
from k8slint.inputs.sources.helm.charts import Chart
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.sources.helm.templates import OutputNode, marked, output_nodes_of, unmarked
from k8slint.inputs.syntax.document_objects import objects_in
from k8slint.inputs.syntax.documents import decode, spliced
from k8slint.inputs.syntax.secrets import with_secrets_masked
from k8slint.inputs.system.limits import Unreadable
from k8slint.inputs.system.programs import ProgramFailed

_ENDING = ".k8slint.yaml"
_PROBE = """\
{{{{- $_ := set .Template "Name" (print .Template.BasePath {name}) }}}}
apiVersion: k8slint/v1
kind: Probe
metadata: {{name: probe}}
output: "{{{{ include (print .Template.BasePath {copy}) . | b64enc }}}}"
"""
_PROBED = re.compile(rf'# Source: (.*){_ENDING}\n(?:.*\n){{3,4}}?output: "(.*)"')
_HELM_SEPARATOR = re.compile(r"(?:\A\s*|\n)---\s*")


@dataclass(frozen=True, eq=False)
class ChartTemplate:
    chart: Chart
    # The path within `chart`.
    name: str
    # The keys that lead from the top chart's values to the values of `chart`.
    values_prefix: tuple[str, ...]

    @cached_property
    def document(self) -> Document:
        file = File(self.chart.path_of(self.name), decode(self.chart.files[self.name]))
        return Document(file, 0, len(file.text))

    @cached_property
    def output_nodes(self) -> dict[int, OutputNode]:
        return {node.start: node for node in output_nodes_of(self.document.file.text)}


class Rerendered:
    """The objects from one template in a second render, in which random names may differ."""

    def __init__(self, spans: Iterable[Document]) -> None:
        self._by_kind: dict[GroupKind, list[Object]] = {}
        self._by_name: dict[tuple[GroupKind, str], list[Object]] = {}
        for obj in (obj for span in spans for obj in objects_in(span)):
            self._by_kind.setdefault(obj.group_kind, []).append(obj)
            self._by_name.setdefault((obj.group_kind, obj.name), []).append(obj)

    def same_as(self, obj: Object) -> Object | None:
        named = self._by_name.get((obj.group_kind, obj.name), [])
        equal = [other for other in named if other.data == obj.data]
        choices = equal or named or self._by_kind.get(obj.group_kind, [])
        return choices[-1] if equal or len(choices) == 1 else None


@dataclass(frozen=True, eq=False)
class Probe:
    """A template's output, with the position of each marker and the template offset in it."""

    text: str
    positions: Sequence[int]
    offsets: Sequence[int]

    @cached_property
    def objects(self) -> Rerendered:
        return Rerendered(_documents(self.text))

    def printed(self, position: int) -> tuple[int, int] | None:
        """Return the offset of the node that printed a position, and the index in its output."""
        index = bisect_right(self.positions, position) - 1
        return (self.offsets[index], position - self.positions[index]) if index >= 0 else None

    def within(self, start: int, end: int) -> Sequence[int]:
        return self.offsets[bisect_right(self.positions, start) : bisect_left(self.positions, end)]


def template_at(top: Chart, source: str) -> ChartTemplate | None:
    chart: Chart | None = top
    steps, values_prefix = source.split("/")[1:], []
    while chart and steps[:1] == ["charts"] and steps[1:]:
        chart = chart.subchart(steps[1])
        values_prefix.append(steps[1])
        steps = steps[2:]
    name = "/".join(steps)
    return (
        ChartTemplate(chart, name, tuple(values_prefix)) if chart and name in chart.files else None
    )


def probe(release: Release, sources: Iterable[str]) -> dict[str, Probe]:
    """Return the probes by source. A template is omitted if its marked copy does not render."""
    wanted = sorted(set(sources))

    def compute() -> dict[str, tuple[str, list[int], list[int]]]:
        additions: dict[Chart, dict[str, bytes]] = {}
        for source in wanted:
            template = template_at(release.chart, source)
            if template and template.name.startswith("templates/"):
                additions.setdefault(template.chart, {}).update(_probe_files(template))
        output = release.template(additions=additions, validate=False) if additions else ""
        return {source: _read(encoded) for source, encoded in _PROBED.findall(output)}

    try:
        found = release.cached(("probe", wanted), compute)
    except (ProgramFailed, InputError):
        return {}
    return {source: Probe(*parts) for source, parts in found.items()}


def _probe_files(template: ChartTemplate) -> dict[str, bytes]:
    folder, name = posixpath.split(template.name)
    copy = f"{folder}/_{name}.k8slint.tpl"
    names = {
        role: json.dumps(path.removeprefix("templates"), ensure_ascii=False)
        for role, path in (("name", template.name), ("copy", copy))
    }
    return {
        copy: marked(template.document.file.text).encode(),
        template.name + _ENDING: _PROBE.format(**names).encode(errors="replace"),
    }


def _read(encoded: str) -> tuple[str, list[int], list[int]]:
    # Helm removes `<no value>` from the output of a template, but not from that of `include`.
    output = decode(base64.b64decode(encoded)).replace("<no value>", "")
    text, positions, offsets = unmarked(output)
    covered = ((span.start, span.end, _with_secrets_blanked(span)) for span in _documents(text))
    return spliced(text, covered), positions, offsets


def _with_secrets_blanked(span: Document) -> str:
    try:
        return with_secrets_masked(span, _spaces)
    except Unreadable:
        return _spaces(span.text)


def _spaces(text: str) -> str:
    """Return spaces of the same length as the text, so that all positions stay valid."""
    return " " * len(text)


def _documents(text: str) -> Iterator[Document]:
    """Yield the documents as Helm splits them, which is less strict than kubectl."""
    file = File("", text)
    start = len(text) - len(text.lstrip())
    for separator in _HELM_SEPARATOR.finditer(text):
        if start < separator.start():
            yield Document(file, start, separator.start() + 1)
        start = separator.end()
    yield Document(file, start, len(text))
