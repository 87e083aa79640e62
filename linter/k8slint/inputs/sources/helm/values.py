"""Merges the values of a release, and records where each value was set."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any

from k8slint.core.objects import Place
from k8slint.core.results import InputError
from k8slint.core.values import Fields, KeyPath, dig, dotted, mapping, merged, nested, sequence
from k8slint.inputs.sources.helm.charts import Chart, Dependency
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.scalars import resolve
from k8slint.inputs.syntax.secrets import scalars_of
from k8slint.inputs.syntax.settings_files import read_settings_file
from k8slint.inputs.system.privacy import Privacy
from k8slint.inputs.system.workspace import Workspace

_PUBLIC_FILES = ("Chart.yaml", "values.yaml", "values.schema.json")
_PRIVATE_KEY = re.compile(r"(?i)(?:pass(?:word|phrase|wd)?|token|secret|credential|dsn|\wkey)s?$")


@dataclass(frozen=True, eq=False, slots=True)
class Layer:
    """One source of values. A later layer overrides an earlier one."""

    data: Fields
    # What is passed to Helm: the content of a values file, or the argument of `option`.
    content: bytes
    option: str = "--values"
    # Where the values are written. It is None for the command line.
    place: Place | None = None
    # The values key of the mapping at `place`. It is None if `place` has a single value.
    root: KeyPath | None = ()
    file: str | None = None
    # Whether the values come from a Secret.
    is_secret: bool = False
    # What to name as the origin of values that have no `place`, if not `option`.
    set_by: str = ""

    def is_private(self, privacy: Privacy, chart_path: str) -> bool:
        if self.file:
            return privacy.is_private(self.file, chart_path)
        return self.is_secret or (
            bool(self.data) and privacy.is_private_field(self.place, chart_path)
        )

    def place_of(self, key: KeyPath) -> Place | None:
        if self.place is None or self.root is None:
            return self.place
        return self.place.at(*key[len(self.root) :])


def from_file(workspace: Workspace, path: str) -> Layer:
    return from_content(path, workspace.read(path))


def from_content(path: str, content: bytes) -> Layer:
    place = read_settings_file(path, content)
    return Layer(place.value, content, place=place, file=path)


def from_chart(chart: Chart, name: str, may_be_missing: bool) -> list[Layer]:
    """Return the layer for a values file that is packaged with a chart, if it has that file."""
    if (content := chart.files.get(inner := os.path.normpath(name))) is None:
        if may_be_missing:
            return []
        raise InputError(f"the chart {chart.name} has no values file {inner}")
    layer = from_content(chart.path_of(inner), content)
    # A downloaded chart has no file that a report could point to.
    return [Layer(layer.data, content) if chart.asked_at else layer]


def from_data(data: Fields, place: Place | None = None) -> Layer:
    content = json.dumps(dict(data), ensure_ascii=False).encode(errors="replace")
    return Layer(data, content, place=place)


def from_text(written: str, place: Place) -> Layer:
    content = written.encode(errors="replace")
    try:
        data = from_content("", content).data
    except InputError as error:
        raise InputError(f"cannot read the Helm values in {place.object}: {error}") from None
    return Layer(data, content, place=place)


def from_option(option: str, argument: str, place: Place | None = None) -> Layer:
    content = argument.encode(errors="replace")
    return Layer(_parse_set_option(option, argument), content, option, place=place, root=None)


# Many releases are given the same parameters.
@lru_cache(maxsize=4096)
def _parse_set_option(option: str, argument: str) -> Fields:
    """Return the values that an option sets, for tracing. Helm parses the argument by itself."""
    data: dict[str, Any] = {}
    for assignment in re.findall(r"(?:\\.|\{[^}]*\}|[^,\\])+", argument):
        key, _, written = assignment.partition("=")
        is_list = written.startswith("{") and written.endswith("}")
        items = [_typed(item, option) for item in written[1:-1].split(",")] if is_list else None
        value = items or _typed(written, option)
        if steps := _steps_of(key):
            data = merged(data, nested(steps, value))
    return data


def _typed(written: str, option: str) -> object:
    is_typed = option == "--set" and re.fullmatch(r"true|false|null|0|-?[1-9]\d*", written)
    return resolve(written) if is_typed else re.sub(r"\\(.)", r"\1", written)


def at_path(key: str, written: str, place: Place, is_literal: bool = False) -> Layer:
    """Return a layer for one `--set` assignment, ordered like a values file where possible."""
    if is_literal and "[" not in key:
        return replace(from_data(nested(_steps_of(key), written), place), root=None)
    option = "--set-literal" if is_literal else "--set"
    layer = from_option(option, f"{key}={written}", place)
    # Only Helm can set one item of a list.
    return layer if "[" in key else replace(from_data(layer.data, place), root=None)


def layers_seen_by(
    chart: Chart, values_prefix: Sequence[str], given: Iterable[Layer]
) -> list[Layer]:
    """Return the layers for a subchart by increasing precedence, with the top chart's keys."""
    ordered = sorted(given, key=lambda layer: layer.option != "--values")
    return [*_defaults_seen_by(chart, tuple(values_prefix)), *ordered]


# Many releases share a chart.
@lru_cache(maxsize=4096)
def _defaults_seen_by(chart: Chart, values_prefix: tuple[str, ...]) -> list[Layer]:
    layers = []
    current: Chart | None = chart
    for depth in range(len(values_prefix) + 1):
        if current:
            root = values_prefix[:depth]
            data = nested(root, current.values.value)
            if current.asked_at:
                layers.append(Layer(data, b"", option="the chart's defaults"))
            else:
                layers.append(Layer(data, b"", place=current.values, root=root))
            current = current.subchart(values_prefix[depth]) if depth < len(values_prefix) else None
    return layers[::-1]


def list_in(key: KeyPath) -> KeyPath:
    """Return the key of the first list on the way to a key, or an empty key."""
    return next((key[:end] for end, step in enumerate(key) if type(step) is int), ())


def leaves_of(
    key: KeyPath, value: Any, opened: Collection[type] = (dict, list)
) -> Iterator[tuple[KeyPath, Any]]:
    """Yield the innermost values below a key, with their keys. Only `opened` types are entered."""
    if type(value) in opened:
        for step in value if type(value) is dict else range(len(value)):
            yield from leaves_of((*key, step), value[step], opened)
    else:
        yield key, value


def set_key(key: KeyPath) -> str:
    """Return a key in the syntax of `--set`."""
    return dotted(tuple(re.sub(r"[.,=[]", r"\\\g<0>", s) if type(s) is str else s for s in key))


def sum_of(layers: Iterable[Layer]) -> dict[str, Any]:
    return reduce(merged, (layer.data for layer in layers), {})


def absent_dependencies(top: Chart, given: Sequence[Layer]) -> Iterator[tuple[Chart, Dependency]]:
    """Yield each dependency that is enabled but missing, after the chart that declares it."""
    if any(member.absent for member in top.family()):
        for chart, enabled in _enabled_dependencies(top, given, top, ()):
            yield from ((chart, one) for one in enabled if not chart.subchart(one.key))


def enabled_charts(top: Chart, given: Sequence[Layer]) -> Iterator[Chart]:
    """Yield a chart and its enabled subcharts."""
    return (chart for chart, _ in _enabled_dependencies(top, given, top, ()))


def _enabled_dependencies(
    top: Chart, given: Sequence[Layer], chart: Chart, prefix: tuple[str, ...]
) -> Iterator[tuple[Chart, Sequence[Dependency]]]:
    """Yield `chart` and each subchart that Helm renders, with their enabled dependencies."""
    if not chart.dependencies:  # Helm then ignores the conditions in all its subcharts.
        yield from ((member, member.dependencies) for member in chart.family())
        return
    enabled = [one for one in chart.dependencies if _is_enabled(one, top, given, prefix)]
    yield chart, enabled
    # Helm always renders a subchart that is not declared.
    declared = {chart.subchart(dependency.key) for dependency in chart.dependencies}
    rendered = [(child.name, child) for child in chart.subcharts if child not in declared]
    rendered += [(one.key, child) for one in enabled if (child := chart.subchart(one.key))]
    for key, child in rendered:
        yield from _enabled_dependencies(top, given, child, (*prefix, key))


def _is_enabled(
    dependency: Dependency, top: Chart, given: Sequence[Layer], values_prefix: tuple[str, ...]
) -> bool:
    states = deciding_values(dependency, top, given, values_prefix).values()
    return any(states) or not states


def deciding_values(
    dependency: Dependency, top: Chart, given: Sequence[Layer], values_prefix: tuple[str, ...]
) -> dict[KeyPath, bool]:
    """Return the keys that turn a subchart on or off, with their values.

    That is the first `condition` that is set, or else all `tags` that are set. The subchart is on
    if any of them is true, or if there are none. `values_prefix` leads to its parent's values.
    """
    conditions = dependency.place.value.get("condition")
    tags = dependency.place.value.get("tags")
    if not (conditions or tags):
        return {}
    layers = layers_seen_by(top, (*values_prefix, dependency.key), given)
    # The keys that lead to the values of each chart from the top one down to the parent.
    bases = [values_prefix[:depth] for depth in range(len(values_prefix) + 1)]
    for condition in str(conditions or "").split(","):
        steps = condition.strip().split(".")
        for base in bases if steps[0] == "global" else [values_prefix]:
            if type(state := last_set(layers, (*base, *steps))) is bool:
                return {(*base, *steps): state}
    # Tags are set at the top, but the values.yaml of each chart in between gives their defaults.
    defaults = layers_seen_by(top, values_prefix, ())
    states: dict[KeyPath, object] = {}
    for key in (("tags", str(tag)) for tag in sequence(tags)):
        found = [last_set(layers, key)]
        found += [
            dig(own.data, *base, *key) for base, own in zip(bases, reversed(defaults), strict=False)
        ]
        states[key] = next((state for state in found if state is not None), None)
    return {key: state for key, state in states.items() if type(state) is bool}


def last_set(layers: Sequence[Layer], key: KeyPath) -> object:
    """Return the scalar at a key in the merged layers, without merging the other keys."""
    for layer in reversed(layers):
        value: object = layer.data
        for step in key:
            if not isinstance(value, Mapping):
                return None  # This value replaces the mappings of earlier layers.
            if step not in value:
                break
            value = value[step]
        else:
            return value
    return None


def from_setting(written: Fields, chart: Chart, before: Iterable[Layer]) -> Iterator[Layer]:
    """Yield the layers for a target's `set`, whose keys are nested or dotted as for `--set`.

    A real key can contain dots too, such as `grafana.ini` or an annotation. A key is not split if
    the chart or an earlier layer has it, or if it is in a mapping that none of them has.
    """
    # A template may read a key that has no default: `index .Values "grafana.ini"`.
    known = dict.fromkeys(re.findall(r'Values "([^"]*)"', chart.templates))
    known |= sum_of([*defaults_of(chart), *before])
    indexed = {key: value for key, value in written.items() if re.search(r"\[\d+\]", key)}
    plain = {key: value for key, value in written.items() if key not in indexed}
    yield from_data(undotted(plain, known, is_top=True))
    for key, value in indexed.items():
        yield from_option("--set-json", f"{key}={json.dumps(value)}")


def defaults_of(chart: Chart, prefix: KeyPath = ()) -> Iterator[Layer]:
    for key, subchart in chart.subcharts_by_key.items():
        yield from defaults_of(subchart, (*prefix, key))
    yield Layer(nested(prefix, chart.values.value), b"")


def undotted(written: Fields, known: Fields, is_top: bool = False) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in written.items():
        steps = _steps_of(key)
        if key in known or not steps or not (is_top or steps[0] in known):
            steps = (key,)
        if type(value) is dict:
            value = undotted(value, mapping(dig(known, *steps)))
        result = merged(result, nested(steps, value))
    return result


def _steps_of(key: str) -> tuple[str, ...]:
    return tuple(step.replace("\\", "") for step in re.findall(r"(?:\\.|[^.\\])+", key))


def private_values(
    chart: Chart, given: Sequence[Layer], has_defaults: bool = True
) -> Iterator[str]:
    """Yield the values that may end up in a Secret, and so must be masked in Helm's errors.

    These are the values under keys such as `password`, and given text that is not in the chart.
    """
    public = b"\n".join(
        content
        for member in chart.family()
        for name, content in member.files.items()
        if name in _PUBLIC_FILES or name.startswith("templates/")
    )
    for layer in (*given, *(defaults_of(chart) if has_defaults else ())):
        yield from _under_private_keys(layer.data)
    for layer in given:
        written = list(scalars_of(layer.data))
        if layer.option != "--values":  # Helm treats the text after a comma as the next key.
            written += [part for part in decode(layer.content).split(",") if "=" not in part]
        yield from (text for text in written if text.encode(errors="replace") not in public)


def _under_private_keys(value: Any) -> Iterator[str]:
    for key, item in mapping(value).items():
        if _PRIVATE_KEY.search(key) and type(item) not in (dict, list):
            yield from scalars_of(item)
        yield from _under_private_keys(item)
