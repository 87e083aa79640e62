"""Traces a field in Helm's output back to the template line and values key that produced it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from k8slint.core.objects import File, Location, Object, Origin, Place, ValuesKey
from k8slint.core.values import KeyPath, as_written, dig, dotted, has_path
from k8slint.inputs.sources.helm.capabilities import may_choose_removed_version
from k8slint.inputs.sources.helm.layout import DEFAULT_RELEASE
from k8slint.inputs.sources.helm.probing import ChartTemplate, Probe, probe, template_at
from k8slint.inputs.sources.helm.random_names import RandomNames
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.sources.helm.templates import ANY_ITEM, Key, OutputNode
from k8slint.inputs.sources.helm.values import Layer, layers_seen_by, sum_of
from k8slint.inputs.sources.output import source_of
from k8slint.inputs.syntax import skimming
from k8slint.inputs.syntax.documents import documents_in
from k8slint.inputs.syntax.locations import (
    locate,
    locate_as_written,
    locate_span,
    member_at,
    underlined,
)
from k8slint.inputs.system.programs import ProgramFailed


class Trace(NamedTuple):
    # The offsets in the template.
    start: int
    end: int
    # The values key that gives the field its value, or else the key that enables the field.
    key: KeyPath | None
    is_condition: bool = False


class _Printed(NamedTuple):
    """A field in the output of a probe."""

    probe: Probe
    object: Object
    start: int
    end: int
    # The position of the field's name in the output of the first node.
    offset: int
    nodes: Sequence[OutputNode]


class ChartOrigin(Origin):
    why_not_editable = (
        "--fix does not edit Helm templates, and k8slint found no Helm value that makes this change"
    )

    def __init__(self, release: Release, text: str) -> None:
        self.release = release
        self.release_name = release.name or DEFAULT_RELEASE
        self.is_private = release.is_private
        self.kube_version = release.kube_version
        self._text = text
        # Before Python 3.12, the lock of a cached property would let only one chart render at once.
        self._probes: dict[str, Probe | None] = {}
        self._is_prepared = False
        self._template_at = cache(partial(template_at, release.chart))
        self._values: dict[Key, tuple[list[Layer], dict[str, Any]]] = {}
        self.versions = [
            version
            for chart in release.chart.family()
            for field in ("version", "appVersion")
            if (version := as_written(chart.metadata.at(field).value))
        ]

    @cached_property
    def _random_names(self) -> RandomNames:
        return RandomNames(self.release, self._text)

    def random_words(self, name: str) -> Sequence[str]:
        return self._random_names.words_in(name)

    def with_secrets(self) -> str:
        with suppress(ProgramFailed):
            return self.release.template()
        return ""

    def may_render(self, api_version: str) -> bool:
        return may_choose_removed_version(self.release.chart, api_version)

    def prepare(self) -> None:
        """Probe, in one render, all templates whose objects are likely to have findings."""
        if self._is_prepared:
            return
        wanted = self.release.run.wanted
        sources = [
            source_of(span)
            for span in documents_in(File("", self._text))
            if (kind := skimming.header(span.text)) != skimming.CRD
            and (kind in wanted or "containers" in span.text)
        ]
        self._probes = {**dict.fromkeys(sources), **probe(self.release, sources)}
        self._is_prepared = True

    def vendor_chart_of(self, obj: Object) -> object:
        if self.release.chart.asked_at:
            return self
        dependency = self.dependency_of(obj)
        return (self, dependency) if dependency else None

    def dependency_of(self, obj: Object) -> Place | None:
        template = self.template_of(obj)
        return self._remote_dependency(template) if template else None

    def _remote_dependency(self, template: ChartTemplate) -> Place | None:
        chart = self.release.chart
        for dependency in () if chart.asked_at else chart.dependencies:
            if dependency.is_remote and (dependency.key,) == template.values_prefix[:1]:
                return dependency.place
        return None

    def template_of(self, obj: Object) -> ChartTemplate | None:
        return self._template_at(source_of(obj.document))

    def values_of(self, template: ChartTemplate) -> tuple[list[Layer], dict[str, Any]]:
        if template.values_prefix not in self._values:
            given = self.release.layers
            layers = layers_seen_by(self.release.chart, template.values_prefix, given)
            self._values[template.values_prefix] = layers, sum_of(layers)
        return self._values[template.values_prefix]

    def locate(self, place: Place) -> Location:
        template = self.template_of(place.object)
        rendered, trace = self._cached_trace(place)
        if template and trace:
            location = locate_span(template.document, trace.start, trace.end)
            is_same = location.excerpt and location.excerpt.text.strip() == rendered
            location = replace(
                location,
                source=None,
                rendered=None if is_same else rendered,
                values_key=self._values_key(template, trace),
            )
        else:
            chart = self.release.chart
            path = template.document.file.path if template else chart.path_of("Chart.yaml")
            location = Location(path, 1, 1, rendered=rendered, is_exact=False)
        asked_at = (template.chart if template else self.release.chart).asked_at
        if asked_at is None:
            return location
        source = location.path + (f":{location.line}" if location.is_exact else "")
        return replace(
            locate(asked_at), source=source, rendered=rendered, values_key=location.values_key
        )

    def path_of(self, place: Place) -> str:
        template = self.template_of(place.object)
        is_local = template and not template.chart.asked_at
        return template.document.file.path if template and is_local else self.locate(place).path

    def _cached_trace(self, place: Place) -> tuple[str | None, Trace | None]:
        """Return a field's line of output and its trace. They are cached, as parsing is slow."""

        def compute() -> tuple[str | None, Trace | None]:
            excerpt = locate_as_written(place).excerpt
            return excerpt.text.strip() if excerpt else None, self._trace(place)

        self.prepare()
        obj = place.object
        source = source_of(obj.document)
        purpose = "trace", source, obj.document.text, obj.prefix, place.path, place.written
        rendered, found = self.release.cached(purpose, compute)
        if found is None:
            return rendered, None
        start, end, key, is_condition = found
        return rendered, Trace(start, end, key and tuple(key), is_condition=is_condition)

    def _printed(self, place: Place) -> _Printed | None:
        self.prepare()
        source = source_of(place.object.document)
        template = self.template_of(place.object)
        if source not in self._probes:
            self._probes[source] = probe(self.release, [source]).get(source)
        found = self._probes[source]
        rerendered = found.objects.same_as(place.object) if found else None
        if not (template and found and rerendered):
            return None
        if place.nearest().path != replace(place, object=rerendered).nearest().path:
            return None
        member = member_at(replace(place, object=rerendered))
        start, end = underlined(rerendered.document, member)
        printed = found.printed(start)
        if printed is None or (node := template.output_nodes.get(printed[0])) is None:
            return None
        inner = [template.output_nodes[at] for at in found.within(start, member.value.end)]
        return _Printed(found, rerendered, start, end, printed[1], [node, *inner])

    def nodes_of(self, place: Place) -> Sequence[OutputNode]:
        """Return the parts of a template that print a field, or its nearest parent."""
        printed = self._printed(place)
        return printed.nodes if printed else ()

    def trace(self, place: Place) -> Trace | None:
        return self._cached_trace(place)[1]

    def _trace(self, place: Place) -> Trace | None:
        template = self.template_of(place.object)
        if template is None or (printed := self._printed(place)) is None:
            return None
        found, rerendered, start, end, offset, (node, *inner) = printed
        key = self._deciding_key(template, place.nearest(), node, inner)
        switch = None
        if key is None and node.condition and len(set(node.condition.keys)) == 1:
            opening = found.printed(member_at(rerendered.at()).start)
            if opening and opening[0] < node.condition.start:
                switch = next(self.full_keys(template, node.condition.keys[0]), None)
        if node.is_action:
            return Trace(node.start, node.end, key or switch, is_condition=key is None)
        first = node.start + offset
        last = len(template.document.file.text) if found.within(start, end) else first + end - start
        return Trace(first, last, key or switch, is_condition=key is None)

    def _deciding_key(
        self, template: ChartTemplate, place: Place, node: OutputNode, inner: Sequence[OutputNode]
    ) -> KeyPath | None:
        """Return the one key that the template reads at a field and that has the field's value."""
        wanted = place.value
        values = self.values_of(template)[1]
        if wanted is None or not place.path:
            return None
        found: list[KeyPath] = []
        # If an action prints the field's name too, the field is nested inside the action's value.
        last_cut = len(place.path) if type(wanted) in (dict, list) else len(place.path) - 1
        suffixes = [place.path[cut:] for cut in range(last_cut + 1)]
        for action in (node, *inner):
            for key in (full for read in action.keys for full in self.full_keys(template, read)):
                for suffix in suffixes if action is node else [()]:
                    pattern = tuple(ANY_ITEM if type(step) is int else step for step in suffix)
                    paths = _expanded(values, key, pattern)
                    found += [path for path in paths if is_same_value(dig(values, *path), wanted)]
        named_alike = [key for key in found if key[-1] == place.path[-1]]
        choices = set(named_alike or found)
        return choices.pop() if len(choices) == 1 else None

    def full_keys(self, template: ChartTemplate, key: Key) -> Iterator[KeyPath]:
        """Yield the keys in the top chart's values that match a key that a template reads."""
        values = self.values_of(template)[1]
        is_shared = key[0] == "global" and any(_expanded(values, (), key))
        return _expanded(values, () if is_shared else template.values_prefix, key)

    def _values_key(self, template: ChartTemplate, trace: Trace) -> ValuesKey | None:
        if (key := trace.key) is None:
            return None
        layers = self.values_of(template)[0]
        layer = next(layer for layer in reversed(layers) if has_path(layer.data, key))
        place = layer.place_of(key)
        # The excerpt is omitted, because a line of a values file may also contain a password.
        location = replace(locate(place), excerpt=None, rendered=None) if place else None
        set_by = "" if place else layer.set_by or layer.option
        return ValuesKey(dotted(key), location, set_by, trace.is_condition)


def _expanded(values: Any, start: KeyPath, pattern: KeyPath) -> Iterator[KeyPath]:
    if not pattern:
        yield start
        return
    value = dig(values, *start)
    steps = value if type(value) is dict else range(len(value)) if type(value) is list else ()
    for step in (step for step in steps if pattern[0] in (ANY_ITEM, step)):
        yield from _expanded(values, (*start, step), pattern[1:])


def is_same_value(value: object, rendered: object) -> bool:
    if type(rendered) in (dict, list):
        return value == rendered
    return type(value) not in (dict, list) and as_written(value) == as_written(rendered)
