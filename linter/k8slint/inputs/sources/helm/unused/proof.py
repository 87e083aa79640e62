"""Finds the scaling values of a release that no template reads, and confirms it with a render."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from k8slint.core.values import Fields, as_written, has_path, mapping, strings_in, value_at
from k8slint.inputs.sources.helm.charts import Chart
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.sources.helm.templates import ANY_ITEM, Key
from k8slint.inputs.sources.helm.unused.names import (
    is_about_scaling,
    likely_meant,
    renamed_keys,
    usual_name,
)
from k8slint.inputs.sources.helm.unused.reads import Reads
from k8slint.inputs.sources.helm.values import defaults_of, from_option, layers_seen_by, sum_of
from k8slint.inputs.system.programs import InputRejected

# If the output changes when all suspect values do, this many of them are tried one by one.
_MAX_RETRIES = 4
# In a key that may have been meant, this stands for a name that the user chooses.
ANY_NAME = "NAME"
_COUNT = re.compile(r" replicas: *\d")


class UnusedValue(NamedTuple):
    key: Key
    # The keys that the chart reads, and that may have been meant.
    meant: Sequence[Key]
    # Whether any of those keys has a value.
    is_meant_set: bool
    # Whether the release already gets what the value asks for.
    is_harmless: bool
    # Whether the chart reads nothing else in the mapping that contains the key.
    is_in_unused_mapping: bool
    # Whether only the chart's own values.yaml sets it, and it is not for a subchart.
    is_default: bool

    @property
    def is_leftover(self) -> bool:
        """Whether the value is probably left over from an older version of the chart."""
        if self.meant:
            return self.is_default and self.is_meant_set
        return self.is_default or self.is_in_unused_mapping


def _reads_of(release: Release) -> list[Reads]:
    """Return what the chart's templates read, and what the templates in the values read."""
    chart = release.chart
    found = [release.run.shared.kept(("reads", chart), partial(Reads, chart))]
    layers = (*defaults_of(chart), *release.layers)
    if texts := {text for layer in layers for text in strings_in(layer.data) if "{{" in text}:
        found.append(Reads(chart, texts))
    return found


def may_read(release: Release, key: Key) -> bool:
    """Return whether a template may read a key, or anything that the release sets inside it."""

    def compute() -> bool:
        values = sum_of(layers_seen_by(release.chart, (), release.layers))
        return _is_read(key, value_at(values, key), _reads_of(release))

    return release.cached(("may read", key), compute)


def _is_read(key: Key, value: object, reads: Sequence[Reads]) -> bool:
    keys = (key, *(leaf for leaf, _ in _leaves(value, key)))
    return any(read.has(one) for one in keys for read in reads)


def unused_values(release: Release, output: str) -> list[UnusedValue]:
    """Return the unused values of a release. Raise ProgramFailed if Helm cannot finish."""
    found = release.cached(("unused values", UnusedValue._fields), lambda: _find(release, output))
    return [UnusedValue(tuple(key), list(map(tuple, meant)), *rest) for key, meant, *rest in found]


def _find(release: Release, output: str) -> list[UnusedValue]:
    given = sum_of(layers_seen_by(release.chart, (), release.layers))
    if not any(is_about_scaling(*pair) for pair in _settings(given, ())):
        return []
    reads = _reads_of(release)
    values = sum_of([*defaults_of(release.chart), *release.layers])
    suspects = []
    for key in _unread_keys(given, (), reads):
        value = value_at(given, key)
        is_alone = len(key) > 1 and not any(read.has(key[:-1]) for read in reads)
        meant = _meant(key, reads[0], release.chart, is_alone)
        current = [value_at(values, other) for other in meant]
        is_harmless = _is_in_effect(key, value, current, output)
        # A chart that has no such switch may act as if it were on.
        is_idle_switch = usual_name(key[-1]) == "enabled" and (is_harmless or not meant)
        is_default = _is_own_default(key, release)
        is_idle_default = is_harmless and is_default
        if not (is_idle_switch or is_idle_default or _is_switched_off(key, values)):
            is_meant_set = any(other is not None for other in current)
            suspects.append(
                UnusedValue(key, meant, is_meant_set, is_harmless, is_alone, is_default)
            )
    has_no_effect = partial(_has_no_effect, release, given, output, cache(release.template))
    if not suspects or has_no_effect(suspects):
        return suspects
    return [one for one in suspects[:_MAX_RETRIES] if suspects[1:] and has_no_effect([one])]


def _is_own_default(key: Key, release: Release) -> bool:
    # A deployer may list the chart's values.yaml among its values files.
    defaults = release.chart.files.get("values.yaml")
    given = (layer for layer in release.layers if layer.content != defaults)
    return not (release.chart.subchart(key[0]) or any(has_path(one.data, key) for one in given))


def _settings(value: object, key: Key) -> Iterator[tuple[Key, Any]]:
    """Yield each key inside a value with its own value, unless that is empty."""
    for name, inner in mapping(value).items():
        if inner not in (None, "", [], {}):
            yield (*key, name), inner
            yield from _settings(inner, (*key, name))


def _leaves(value: object, key: Key) -> list[tuple[Key, Any]]:
    pairs = [(key, value), *_settings(value, key)]
    return [pair for pair in pairs if type(pair[1]) is not dict and pair[1] not in (None, "", [])]


def _unread_keys(values: Fields, prefix: Key, reads: Sequence[Reads]) -> Iterator[Key]:
    """Yield the outermost keys that are about scaling, and in which nothing is read."""
    for name, value in values.items():
        key = (*prefix, name)
        if is_about_scaling(key, value) and _leaves(value, key) and not _is_read(key, value, reads):
            yield key
        else:
            yield from _unread_keys(mapping(value), key, reads)


def _meant(key: Key, reads: Reads, chart: Chart, may_be_renamed: bool = False) -> list[Key]:
    if "/" in key[-1]:  # This is an annotation, so the mistake is in the key above it.
        return [(*other, key[-1]) for other in _meant(key[:-1], reads, chart) if key[1:]]
    # A subchart's value is never meant for its parent.
    prefix = key[:1] if chart.subchart(key[0]) and key[1:] else ()
    read = [
        other for other in reads.keys if other[: len(prefix)] == prefix and "global" not in other
    ]
    found = (may_be_renamed and renamed_keys(key, read)) or likely_meant(key, read)
    return [_with_names(other, key) for other in found]


def _with_names(read: Key, written: Key) -> Key:
    """Replace each wildcard of a key by the name that the user wrote at that level, if any."""
    names = written if len(written) == len(read) else [ANY_NAME] * len(read)
    return tuple(name if step == ANY_ITEM else step for step, name in zip(read, names, strict=True))


def _is_switched_off(key: Key, values: Fields) -> bool:
    """Return whether a value belongs to a component or a feature that is off."""
    last = len(key) - 1 if usual_name(key[-1]) == "enabled" else len(key) + 1
    holders = (mapping(value_at(values, key[:end])) for end in range(1, last))
    return any(holder.get(name) is False for holder in holders for name in ("enabled", "create"))


def _is_in_effect(key: Key, value: object, current: Sequence[object], output: str) -> bool:
    leaves = _leaves(value, ())
    if any(all(value_at(other, path) == leaf for path, leaf in leaves) for other in current):
        return True
    if any(other is not None for other in current):
        return False
    name = usual_name(key[-1])
    is_one_pod = name == "replicas" and as_written(value) == "1" and not _COUNT.search(output)
    if value is False or is_one_pod:
        return True  # Kubernetes and most charts have these defaults.
    # The template may have the same value written out.
    return all(
        type(leaf) is not list
        and re.search(
            rf"(?im)^ *{re.escape(str(path[-1]) if path else name)}: *"
            rf"[\"']?{re.escape(as_written(leaf))}[\"']?\s*$",
            output,
        )
        for path, leaf in leaves
    )


def _has_no_effect(
    release: Release,
    given: Fields,
    output: str,
    unchanged: Callable[[], str],
    suspects: Sequence[UnusedValue],
) -> bool:
    """Return whether the output, including its Secrets, stays the same if these values change."""
    changes = [
        from_option("--set", f"{_escaped(key)}={_another(value)}")
        for suspect in suspects
        for key, value in _leaves(value_at(given, suspect.key), suspect.key)
    ]
    try:
        changed = release.template(changes, validate=False)
        if _lines(changed) == _lines(output) or _lines(changed) == _lines(unchanged()):
            return True
        # Ignore the lines that differ in every render, such as a random password.
        renders = list(map(_lines, (unchanged(), release.template(), changed)))
    except InputRejected:
        return False
    return len(set(map(len, renders))) == 1 and all(
        first == third or first != second for first, second, third in zip(*renders, strict=True)
    )


def _lines(output: str) -> list[str]:
    """Return the lines without checksums, which may cover all values."""
    return re.sub(r"[0-9a-f]{40,}", "", output).splitlines()


def _escaped(key: Key) -> str:
    return ".".join(re.sub(r"[.,=[\\]", r"\\\g<0>", step) for step in key)


def _another(value: object) -> str:
    if type(value) is bool:
        return as_written(not value)
    return str(value + 7) if type(value) is int else "7919"
