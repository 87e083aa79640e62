"""Finds fields that are misspelt or at the wrong level, by comparing objects with their schemas.

The schemas list only some fields. A key is therefore reported only if the same schema has it at
another level, has a very similar key at the same level, or lists it as a common mistake.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

from k8slint.controllers.admission.checks import Check, Structure, unchecked
from k8slint.controllers.admission.corrections import Hint
from k8slint.controllers.admission.custom_resources import (
    CHART_VALUES,
    LAYOUTS,
    custom_resources,
    placement_fields,
)
from k8slint.controllers.admission.pod_schema import TEMPLATE
from k8slint.controllers.admission.schemas import spec_check_of
from k8slint.core.objects import Object, Place
from k8slint.core.values import KeyPath, has_path, mapping, sequence
from k8slint.core.versions import parse_version
from k8slint.core.wording import edit_distance
from k8slint.model.cluster import Cluster

# The schemas have these fields for other rules. They are not about scaling or placement.
_UNRELATED = ("labels", "annotations", "volumes", "ports", "hostNetwork", "restartPolicy", "status")
# These names are valid in many places that the schemas do not list.
_COMMON = ("apiVersion", "kind", "metadata", "spec", "template", "name", "type", "chart")
# `invalid-field` checks an HPA's metrics, of which the schema lists only some fields.
_NOT_SEARCHED = (*_UNRELATED, "metrics")
# Nothing is lost if the API server drops a field with one of these values.
_EMPTY: tuple[object, ...] = (None, "", [], {})
_MAX_EDIT_DISTANCE = 2
# Shorter names can be this similar to each other by chance.
_MIN_NAME_LENGTH = 6
# A pod can have `resources` of its own from this version on, unless a feature gate is changed.
_POD_RESOURCES_SINCE = (1, 34)

# The mappings around a key, from the outermost to the one that has the key.
_Levels = tuple[tuple[KeyPath, Structure], ...]


class Stray(NamedTuple):
    """A field that the API server does not know. One of the next three says what was meant."""

    place: Place
    fix_hint: Hint = ""
    spellings: Sequence[str] = ()
    # The paths where the field is valid, the most likely first.
    homes: Sequence[KeyPath] = ()
    # The place where the field belongs, if there is only one.
    exact_home: Place | None = None
    # What happens to the field, if that differs from other unknown fields.
    effect: str = ""

    @property
    def missing_parent(self) -> Place | None:
        """The key that must be added around the field, if the field is not deep enough."""
        parent = self.place.path[:-1]
        for home in self.homes:
            if home[: len(parent)] == parent:
                place = self.place.object.at(*home[: len(parent) + 1])
                return place if place.value is None else None
        return None


def strays(cluster: Cluster) -> Iterator[Stray]:
    found: dict[Place, Stray] = {}
    for start, check in _parts(cluster):
        if isinstance(check, Structure):
            for stray in _walk(start.object, start.value, start.path, check, ()):
                found.setdefault(stray.place, stray)
    yield from found.values()
    if parse_version(cluster.settings.kube_version)[:2] < _POD_RESOURCES_SINCE:
        for pod in cluster.templates:
            if pod.spec.get("resources") and "." not in pod.subject.group and not pod.subject.live:
                effect = "By default, only containers have `resources` before Kubernetes 1.34."
                yield Stray(pod.at("resources"), "move it into a container", effect=effect)


def _parts(cluster: Cluster) -> Iterator[tuple[Place, Check]]:
    """Yield the objects and parts of objects whose schema is known."""
    for obj in cluster.catalog.parsed:
        if not obj.live and (spec := spec_check_of(obj)) and "Volume" not in obj.kind:
            yield obj.at(), _whole_object(spec)
    for obj in custom_resources(cluster):
        if layout := LAYOUTS.get((obj.data["apiVersion"], obj.kind)) or LAYOUTS.get(obj.group_kind):
            yield obj.at(), _whole_object(layout)
        workload = cluster.workload_of(obj)
        for pod in workload.templates if workload and not workload.kind.is_inferred else ():
            pod_spec = pod.set.spec
            if pod_spec and pod_spec.object is obj and pod_spec.path[1:][-1:] == ("spec",):
                yield obj.at(*pod_spec.path[:-1]), TEMPLATE
    yield from placement_fields(cluster)


@cache
def _whole_object(spec: Check) -> Structure:
    return unchecked("status", metadata=unchecked("labels annotations"), spec=spec)


def _walk(
    obj: Object, value: Any, path: KeyPath, structure: Structure, outer: _Levels
) -> Iterator[Stray]:
    if structure.is_list:
        items = [((*path, index), item) for index, item in enumerate(sequence(value))]
    else:
        items = [(path, value)]
    searched = _searched_fields(structure)
    for item_path, item in items:
        levels = (*outer, (item_path, structure))
        for name, member in mapping(item).items():
            if name in structure.known and name not in structure.mistaken:
                if member and name in searched:
                    yield from _walk(obj, member, (*item_path, name), searched[name], levels)
            elif member not in _EMPTY and (stray := _stray(obj, levels, name, member)):
                yield stray


@cache
def _searched_fields(structure: Structure) -> dict[str, Structure]:
    return {
        name: inner
        for name, inner in structure.known.items()
        if isinstance(inner, Structure)
        and inner.known
        and inner.reports_other_keys
        and name not in _NOT_SEARCHED
    }


def _stray(obj: Object, levels: _Levels, name: str, value: Any) -> Stray | None:
    path, structure = levels[-1]
    if isinstance(advice := structure.mistaken.get(name), Hint):
        return Stray(obj.at(*path, name), advice)
    if advice:
        return Stray(obj.at(*path, name), homes=[advice], exact_home=obj.at(*advice))
    spellings = _spellings(structure, name)
    if not spellings and name not in _routes(levels[0][1]) and type(value) is not dict:
        return None
    # `value` for `values` is a misspelling, although another level has a field named `value`.
    is_plural_slip = any(word.rstrip("s") == name.rstrip("s") for word in spellings)
    if not is_plural_slip and (stray := _moved(obj, levels, name, value)):
        return stray
    return Stray(obj.at(*path, name), spellings=spellings) if spellings else None


@cache
def _spellings(structure: Structure, name: str) -> list[str]:
    """Return the fields that a key may be a misspelling of. `invalid-field` reports wrong case."""
    word = name.lower()
    # An ApplicationSet has both `template` and `goTemplate`.
    known = [field for field in structure.known if field not in (*_UNRELATED, "template")]
    if plurals := [field for field in known if field.rstrip("s") == name.rstrip("s")]:
        return plurals
    # Comparing the letters first avoids nearly all of the slow comparisons.
    distances = {
        field: edit_distance(word, field.lower())
        for field in known
        if len(word) >= _MIN_NAME_LENGTH
        and abs(len(word) - len(field)) <= _MAX_EDIT_DISTANCE
        and len(set(word) - set(field.lower())) <= _MAX_EDIT_DISTANCE
    }
    smallest = min(distances.values(), default=0)
    is_close = 0 < smallest <= _MAX_EDIT_DISTANCE
    return [field for field, distance in distances.items() if is_close and distance == smallest]


def _moved(obj: Object, levels: _Levels, name: str, value: Any) -> Stray | None:
    """Look for the field's place under its own mapping first, and then under each outer one."""
    own_path = levels[-1][0]
    # A chart's values also have sections, as in `controller: {replicas: 2}`.
    keys = [name, *mapping(value)]
    everywhere = _routes(levels[0][1])
    for key in filter(everywhere.__contains__, keys):
        for path, structure in reversed(levels):
            routes = [
                route
                for route in _routes(structure).get(key, ())
                if (key == name or route.ends_in_values)
                and (path == own_path or not route.enters_list)
            ]
            if not routes:
                continue
            # Of several places, prefer those whose parents the object already has.
            parents = [(*path, *route.path) for route in routes]
            depths = [len(obj.at(*parent).nearest().path) for parent in parents]
            written = compress(parents, (depth == max(depths) for depth in depths))
            homes = [(*parent, name) for parent in sorted(written, key=len)]
            is_exact = (
                len(routes) == 1
                and not routes[0].ends_in_values
                and _is_one_place(obj, homes[0], len(path))
            )
            exact = obj.at(*homes[0]) if is_exact else None
            return Stray(obj.at(*own_path, name), homes=homes, exact_home=exact)
    return None


def _is_one_place(obj: Object, path: KeyPath, start: int) -> bool:
    """Return whether each list that a path enters after its first steps has exactly one item."""
    return all(
        has_path(obj.data, path[: end + 1]) and len(obj.get(*path[:end])) == 1
        for end in range(start, len(path))
        if type(path[end]) is int
    )


class _Route(NamedTuple):
    """The way from one mapping down to a mapping that has a field."""

    # A list is entered at its first item.
    path: KeyPath
    # Whether it ends in a chart's values, where only the chart knows the right key.
    ends_in_values: bool
    # Whether the way leads through a list of terms, whose fields mean nothing outside that list.
    enters_list: bool = False


@cache
def _routes(structure: Structure) -> dict[str, list[_Route]]:
    """Return the ways to each field of a mapping, and to each field below it."""
    routes: dict[str, list[_Route]] = {}
    for name, inner in structure.known.items():
        # Resources usually belong to a main container, not to the pod or to an init container.
        is_rare = "containers" in structure.known and name in ("resources", "initContainers")
        if name in _NOT_SEARCHED or is_rare:
            continue
        if name not in (*_COMMON, "containers"):
            routes.setdefault(name, []).append(_Route((), structure is CHART_VALUES))
        if isinstance(inner, Structure):
            steps = (name, 0) if inner.is_list else (name,)
            is_terms = inner.is_list and name not in ("containers", "sources")
            for field, deeper in _routes(inner).items():
                routes.setdefault(field, []).extend(
                    _Route(steps + route.path, route.ends_in_values, route.enters_list or is_terms)
                    for route in deeper
                )
    return routes
