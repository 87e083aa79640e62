"""Finds the file or inline values that set a field of a chart's output, and edits to them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from k8slint.core.objects import Edit, FieldSource, File, InputEdits, Object, Place
from k8slint.core.values import (
    Fields,
    KeyPath,
    as_written,
    dig,
    dotted,
    has_path,
    is_placeholder,
    nested,
    strings_in,
)
from k8slint.inputs.sources.helm.probing import ChartTemplate
from k8slint.inputs.sources.helm.tracing import ChartOrigin
from k8slint.inputs.sources.helm.values import Layer, list_in, sum_of


class ValuesOrigin(ChartOrigin):
    def source_of(self, place: Place) -> FieldSource | None:
        template = self.template_of(place.object)
        if template is None or (key := self._key_of(template, place)) is None:
            return None
        layers = self._layers_for(template, [key])
        setting = [layer for layer in layers if _sets(layer, key)][:1]
        for layer in setting or [layer for layer in layers if layer.root is not None]:
            if found := layer.place_of(key):
                is_override = bool(setting) and not self._is_default(layer)
                return FieldSource(found, _shown(key, layer), is_override)
        return None

    def switches_of(self, obj: Object) -> Iterator[FieldSource]:
        if template := self.template_of(obj):
            conditions = (node.condition for node in template.output_nodes.values())
            reads = dict.fromkeys(key for one in conditions if one for key in one.keys)
            for key in (key for read in reads for key in self.full_keys(template, read)):
                for layer in self._layers_for(template, [key])[:1]:
                    is_scalar = type(dig(layer.data, *key)) not in (dict, list)
                    if is_scalar and _sets(layer, key) and (place := layer.place_of(key)):
                        yield FieldSource(place, _shown(key, layer))

    def _key_of(self, template: ChartTemplate, place: Place) -> KeyPath | None:
        from k8slint.inputs.sources.helm import advice, likely_keys

        if self._passes_on_values(place.object):
            return likely_keys.passed_on_key(self, template, place)
        if not place.path:
            return None
        if key := likely_keys.traced_key(self, place):
            return key
        nodes = self.nodes_of(place) if place.value is not None else ()
        if nodes and not any(node.is_action for node in nodes):
            return None
        return advice.confirmed_key(self, template, place)

    def _passes_on_values(self, obj: Object) -> bool:
        return obj.group_kind in self.release.run.deployers or obj.group_kind == ("", "ConfigMap")

    def values_for(self, edits: Sequence[Edit]) -> Fields | None:
        from k8slint.inputs.sources.helm import advice

        template = self.template_of(edits[0].place.object)
        if template is None or self._passes_on_values(edits[0].place.object):
            return None
        solution = advice.solution_for(self, edits)
        # A whole list would have to be shown, and its other items may have passwords.
        if solution is None or any(list_in(key) for key, _ in solution.assignments):
            return None
        return advice.as_values(solution.assignments, {})

    def edits_for(self, edits: Sequence[Edit]) -> Iterator[InputEdits]:
        from k8slint.inputs.sources.helm import advice

        if (template := self.template_of(edits[0].place.object)) is None:
            return
        if self._passes_on_values(edits[0].place.object):
            yield from self._edits_to_parent(template, edits)
        elif edits[0].action == "deduplicate":
            # A value can add a key that the template writes too, such as a label.
            source = self.source_of(edits[0].place)
            if source and source.place.path[-1:] == edits[0].place.path[-1:]:
                yield InputEdits([Edit("remove", source.place)], source.key)
        elif solution := advice.solution_for(self, edits):
            assignments = solution.assignments
            keys = [key for key, _ in assignments]
            layers, current = self.values_of(template)
            for layer in self._layers_for(template, keys):
                own = assignments
                if any(list_in(key) and not _sets(layer, key) for key in keys):
                    # The list is copied from another layer, which must be public and fully known.
                    values = advice.as_values(assignments, current)
                    if self.is_private or any(map(is_placeholder, strings_in(values))):
                        continue
                    tops = dict.fromkeys(list_in(key) or key for key in keys)
                    own = [(key, dig(values, *key)) for key in tops]
                for option in _edits_to(layer, own, layers):
                    yield InputEdits(option, _shown(keys[0], layer), solution.is_shared)

    def _edits_to_parent(
        self, template: ChartTemplate, edits: Sequence[Edit]
    ) -> Iterator[InputEdits]:
        from k8slint.inputs.sources.helm import likely_keys

        first = edits[0].place
        if (key := likely_keys.passed_on_key(self, template, first, is_for_edit=True)) is None:
            return
        keys = [_moved(edit.place.path, first.path, key) for edit in edits]
        for layer in self._layers_for(template, keys) if all(keys) else ():
            if layer.place and layer.root is not None and (_sets(layer, key) or not list_in(key)):
                moved = [
                    replace(edit, place=layer.place.at(*own[len(layer.root) :]))
                    for edit, own in zip(edits, keys, strict=True)
                ]
                yield InputEdits(moved, _shown(key, layer))

    def _layers_for(self, template: ChartTemplate, keys: Sequence[KeyPath]) -> list[Layer]:
        """Return the owner's layers in which some keys would take effect, the best to edit first.

        That is the layer that sets a key now, unless it has the chart's defaults. The others follow
        from the narrowest to the widest.
        """
        layers = self.values_of(template)[0]
        setting = [at for at, layer in enumerate(layers) if any(_sets(layer, key) for key in keys)]
        first = max(setting, default=0)
        is_vendors = self._remote_dependency(template)

        def may_edit(layer: Layer) -> bool:
            is_theirs = is_vendors and layer.root and layer not in self.release.layers
            is_packaged = self.release.chart.archive and layer not in self.release.layers
            root = layer.root or ()
            is_below = all(key[: len(root)] == root for key in keys)
            return bool(
                layer.place and is_below and not (layer.is_secret or is_theirs or is_packaged)
            )

        def rank(layer: Layer) -> tuple[bool, bool]:
            is_current = bool(setting) and layer is layers[first]
            is_unused = not (layer.file or layer.data) and layer in self.release.layers
            return not is_current or self._is_default(layer), is_unused

        return sorted(filter(may_edit, reversed(layers[first:])), key=rank)

    def _is_default(self, layer: Layer) -> bool:
        own = self.release.chart.path_of("values.yaml")
        workspace = self.release.run.workspace
        is_own = bool(layer.file) and workspace.real(layer.file or "") == workspace.real(own)
        return is_own or layer not in self.release.layers

    def is_random(self, place: Place) -> bool:
        return (place.object.kind, place.path) in self._random

    @cached_property
    def _random(self) -> set[tuple[str, KeyPath]]:
        from k8slint.inputs.sources.helm import advice

        return advice.random_fields(self, File("", self._text))


def _shown(key: KeyPath, layer: Layer) -> str:
    """Return a key as it is written in a layer, such as `podAnnotations["example.com/team"]`."""
    steps = (
        f'["{step}"]' if "." in str(step) else f".{dotted((step,))}"
        for step in key[len(layer.root or ()) :]
    )
    return "".join(steps).replace(".[", "[").lstrip(".")


def _sets(layer: Layer, key: KeyPath) -> bool:
    return has_path(layer.data, list_in(key) or key)


def _moved(path: KeyPath, known: KeyPath, key: KeyPath) -> KeyPath:
    """Return the key for `path`, given that the field at `known` has `key`, or an empty key."""
    shared = 0
    while shared < min(len(known), len(key)) and known[-1 - shared] == key[-1 - shared]:
        shared += 1
    cut = len(known) - shared
    return (*key[: len(key) - shared], *path[cut:]) if path[:cut] == known[:cut] else ()


def _edits_to(
    layer: Layer, assignments: Sequence[tuple[KeyPath, object]], layers: Sequence[Layer]
) -> Iterator[list[Edit]]:
    """Yield the ways to make assignments in a layer. Removing a key is neater than a null."""
    places = [place for key, _ in assignments if (place := layer.place_of(key))]
    if layer.root is None:  # The layer is one parameter, which is written as a string.
        key, value = assignments[0]
        if len(assignments) == 1 and _sets(layer, key) and as_written(value):
            written = as_written(value) if type(places[0].value) is str else value
            yield [Edit("set", places[0], written)]
        return
    if (item := layer.place) and item.value is None and item.path and type(item.path[-1]) is int:
        # The layer would be a new item in a list of values, as in a Helmfile.
        data = sum_of(Layer(nested(key, value), b"") for key, value in assignments)
        yield [Edit("append", replace(item, path=item.path[:-1]), data)]
        return
    edits = [
        Edit("set", place, value) for place, (_, value) in zip(places, assignments, strict=True)
    ]
    others = [other for other in layers if other.place != layer.place]
    removed = [
        edit.place
        for edit, (key, value) in zip(edits, assignments, strict=True)
        if value is None and has_path(layer.data, key)
        if list_in(key) or not any(_sets(other, key) for other in others)
    ]
    if removed:
        kept = [edit for edit in edits if edit.place not in removed]
        old = removed[0]
        if len(edits) == 2 and kept and kept[0].place.path[:-1] == old.path[:-1]:
            yield [Edit("rename", old, kept[0].place.path[-1]), *kept]
        yield [*kept, *(Edit("remove", place) for place in removed)]
    yield edits
