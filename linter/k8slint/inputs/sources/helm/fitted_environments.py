"""Finds a chart's environments among the files whose keys fit it, wherever they are.

A file that fits may also be a fragment, or be meant for another chart. So it counts as an
environment only if its path, or the files next to it, say that it is one.
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from k8slint.core.grouping import grouped
from k8slint.core.wording import listed
from k8slint.inputs.sources.helm.environments import Environment
from k8slint.inputs.sources.helm.file_names import (
    COMMON_ENVIRONMENT,
    ENVIRONMENTS_FOLDER,
    NOT_AN_ENVIRONMENT,
    SHARED,
    YAML_ENDING,
    distinctive_parts,
)
from k8slint.inputs.sources.helm.fitting import LocalCharts

_CANDIDATE = re.compile(rf"(?!(?:.*/)?\.github/workflows/)(?:.*/)?[^./][^/]*{YAML_ENDING}")
_FRAGMENT = re.compile(
    r"(?i)(?:^|[-._])(?:fragments?|features?|mixins?|snippets?|partials?|patch(?:es)?|addons?"
    r"|options?|presets?|ha|debug|images?|versions?|enabled?|disabled?|with|no|old|backup)"
    r"(?:$|[-._])"
)
# Many repositories keep values for these third-party charts next to their own.
_THIRD_PARTY = re.compile(
    r"(?i)(?:^|[-._])(?:redis|valkey|postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|rabbitmq|kafka"
    r"|memcached|elasticsearch|minio|nginx|traefik|istio|cert-manager|external-dns|prometheus"
    r"|grafana|loki|vault|keycloak|argo-?cd|metrics-server|keda|karpenter)(?:$|[-._])"
)
_SCALING_KEY = re.compile(r"(?i)replica|autoscal|pdb|budget")


class Fitted(NamedTuple):
    # The environments of each chart.
    environments: dict[str, list[Environment]]
    # Every file that looks like a chart's values, with the reason to show if it stays unused.
    reasons: dict[str, str]


class _ValuesFile(NamedTuple):
    path: str
    keys: set[str]
    # The distinctive names in the path, without those such as `common`.
    parts: tuple[str, ...]
    is_shared: bool


def may_be_values(path: str, charts: LocalCharts) -> bool:
    return bool(_CANDIDATE.fullmatch(path)) and not charts.is_example(path)


def fitted_environments(paths: Sequence[str], charts: LocalCharts) -> Fitted:
    fitted = Fitted({}, {})
    by_chart: dict[str, list[_ValuesFile]] = {}
    for path in paths:
        keys = charts.keys_in(path)
        if keys & {"apiVersion", "kind"} or not (best := charts.best_for([path])):
            continue
        if len(best) == 1:
            parts = distinctive_parts(path, best[0], charts.names_of(best[0]))
            own = tuple(part for part in parts if not SHARED.fullmatch(part))
            by_chart.setdefault(best[0], []).append(_ValuesFile(path, keys, own, own != parts))
        elif _looks_like_values(path, keys):
            fitted.reasons[path] = (
                f"it looks like a values file for the charts {listed(best, most=3)}, "
                "and k8slint cannot tell which one it is for"
            )
    for chart, files in by_chart.items():
        fitted.environments[chart] = environments = list(_environments(chart, files, charts))
        used = {path for environment in environments for path in environment.files}
        for file in files:
            if file.path in used or _looks_like_values(file.path, file.keys):
                fitted.reasons[file.path] = (
                    f"it looks like a values file for the chart {chart}, "
                    "but k8slint cannot tell how it is deployed"
                )
    return fitted


def _looks_like_values(path: str, keys: Collection[str]) -> bool:
    """Return whether a file is unlikely to fit by chance, as one with only `version` would."""
    return len(keys) > 2 or "values" in path or any(map(_SCALING_KEY.search, keys))


def _environments(
    chart: str, files: list[_ValuesFile], charts: LocalCharts
) -> Iterator[Environment]:
    own_names = charts.names_of(chart)
    other_names = {name for other in charts.charts for name in charts.names_of(other)} - own_names
    files = [
        file
        for file in files
        if other_names.isdisjoint(file.parts)
        and not any(NOT_AN_ENVIRONMENT.search(part) for part in file.parts)
        and not any(map(_THIRD_PARTY.search, file.parts))
    ]
    has_specific = any(file.parts for file in files)
    shared = [file for file in files if file.is_shared or (has_specific and not file.parts)]
    specific = [file for file in files if file not in shared]
    for parts, group in grouped(specific, lambda file: file.parts).items():
        for file in group:
            if (
                _is_environment(file, specific, charts.is_named_in(chart, file.path))
                and not _is_fragment(file, specific)
                and not charts.has_foreign_keys(chart, file.path)
            ):
                layers = [layer for layer in shared if _is_layer_of(layer, file)]
                layers.sort(key=lambda layer: (len(layer.parts), layer.is_shared))
                name = "/".join(parts) if parts and len(group) == 1 else file.path
                yield Environment(name, (*(layer.path for layer in layers), file.path))


def _is_environment(file: _ValuesFile, files: Sequence[_ValuesFile], names_chart: bool) -> bool:
    *folders, name = file.path.split("/")
    is_in_environments = any(map(ENVIRONMENTS_FOLDER.fullmatch, folders))
    if not file.parts:
        return "values" in file.path or (names_chart and _looks_like_values(file.path, file.keys))
    if len(file.parts) > 1:
        # In `prod/queue.yaml`, the second name may be that of another chart, or of a fragment.
        is_named_for_chart = names_chart and file.parts[-1] not in name
        return is_named_for_chart and (
            is_in_environments or any(map(COMMON_ENVIRONMENT.search, file.parts))
        )
    if is_in_environments or COMMON_ENVIRONMENT.search(file.parts[0]):
        return True
    if "values" in name and file.parts[0] in name and not name.startswith(file.parts[0]):
        return True
    # Environments set the same keys to other values, while fragments set different keys.
    pattern = file.path.replace(file.parts[0], "*")
    return _looks_like_values(file.path, file.keys) and any(
        other is not file
        and len(other.parts) == 1
        and other.path.replace(other.parts[0], "*") == pattern
        and len(other.keys & file.keys) * 2 >= min(len(other.keys), len(file.keys))
        for other in files
    )


def _is_fragment(file: _ValuesFile, files: Sequence[_ValuesFile]) -> bool:
    """Return whether a file is probably combined with others in a way that k8slint cannot see."""
    if not file.parts:
        return False
    last = file.parts[-1].lower()
    is_named_after_key = any(key.lower().startswith(last) for key in file.keys) and len(last) > 2
    if any(map(_FRAGMENT.search, file.parts)) or (
        is_named_after_key and not COMMON_ENVIRONMENT.search(last)
    ):
        return True
    # `prod/replicas.yaml` goes with `prod/values.yaml`, and `prod-eu.yaml` with `prod.yaml`.
    name = "/".join(file.parts)
    others = ("/".join(other.parts) for other in files if other.parts)
    return any(
        other.startswith(f"{name}/") or name.startswith(tuple(other + mark for mark in "-._/"))
        for other in others
    )


def _is_layer_of(layer: _ValuesFile, file: _ValuesFile) -> bool:
    """Return whether a shared file is above an environment's file, or in a `base` folder there."""
    folders = os.path.dirname(layer.path).split("/")
    top = "".join(f"{name}/" for name in folders if name and not SHARED.fullmatch(name))
    return file.parts[: len(layer.parts)] == layer.parts and file.path.startswith(top)
