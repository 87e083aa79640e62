"""Tells which charts a values file may be meant for, by comparing their keys and their paths."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, chain, takewhile

from k8slint.core.results import InputError
from k8slint.core.values import mapping
from k8slint.inputs.sources.helm.charts import Chart, load_chart
from k8slint.inputs.sources.helm.file_names import NOT_DEPLOYED
from k8slint.inputs.sources.helm.filled_values import filled_values
from k8slint.inputs.sources.helm.layout import is_encrypted
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode

# A file fits a chart that knows more than this share of its keys.
_LEAST_SHARE = 0.7
_TOP_KEY = re.compile(r"""(?m)^["']?([\w.-]+)["']?:""")
# A chart passes these mappings on as they are, so its defaults do not list their keys.
_FREE_FORM = re.compile(
    r"(?i)(?:annotations|labels|selector|env|vars|config|map|secrets?|data|resources|context)$"
)


class LocalCharts:
    """The charts of the repository that can be installed."""

    def __init__(self, paths: Iterable[str], run: Run) -> None:
        self.charts = {path: load_chart(path, run) for path in paths}
        self._workspace = run.workspace

    @cached_property
    def _keys(self) -> dict[str, set[str]]:
        return {path: _keys_of(chart) for path, chart in self.charts.items()}

    def keys_in(self, *files: str) -> set[str]:
        """Return the top-level keys of files, without parsing them."""
        contents = map(self._workspace.read_or_empty, files)
        texts = (decode(content) for content in contents if not is_encrypted(content))
        return {key for text in texts for key in _TOP_KEY.findall(text)}

    def share(self, chart: str, keys: Collection[str]) -> float:
        """Return the share of these top-level keys that the chart knows."""
        return len(self._keys[chart].intersection(keys)) / len(keys) if keys else 0

    def best_for(self, files: Sequence[str], among: Collection[str] | None = None) -> list[str]:
        """Return the charts that values files fit best. The last file's path breaks a tie."""
        keys = self.keys_in(*files)
        path = files[-1]
        if among is None:
            around = [
                chart
                for chart in self.charts
                if path.startswith(f"{chart}/") or (chart == "." and len(self.charts) == 1)
            ]
            among = [max(around, key=len)] if around else self.charts
        scores = {
            chart: (self.is_named_in(chart, path), share, _common_depth(chart, path))
            for chart in among
            if (share := self.share(chart, keys)) > _LEAST_SHARE
        }
        best = max(scores.values(), default=None)
        return [chart for chart, score in scores.items() if score == best]

    def names_of(self, chart: str) -> set[str]:
        return {self.charts[chart].name.lower(), os.path.basename(chart).lower()} - {"", "."}

    def is_named_in(self, chart: str, path: str) -> bool:
        padded = f"-{re.sub('[/._]', '-', path.lower())}-"
        return any(f"-{re.sub('[._]', '-', name)}-" in padded for name in self.names_of(chart))

    @cached_property
    def _own_words(self) -> re.Pattern[str]:
        """Matches the charts' names, and the folders that contain a chart."""
        names = {name for chart in self.charts for name in self.names_of(chart)}
        steps = (accumulate(f"{name}/" for name in chart.split("/")) for chart in self.charts)
        folders = sorted(set(chain.from_iterable(steps)), key=len, reverse=True)
        words = map(re.escape, filter(NOT_DEPLOYED.search, sorted(names)))
        return re.compile("|".join([*(f"^{re.escape(folder)}" for folder in folders), *words]))

    def is_example(self, path: str) -> bool:
        """Return whether a file is an example or a test, other than by being near such a chart."""
        return bool(NOT_DEPLOYED.search(self._own_words.sub("", path)))

    def has_foreign_keys(self, chart: str, path: str) -> bool:
        """Return whether a file's second-level keys suggest that it is for another chart."""
        loaded = self.charts[chart]
        subcharts = _subchart_keys(loaded)
        with suppress(InputError):
            data = filled_values(path, self._workspace.read_or_empty(path)).layer.data
            known = [
                inner in defaults or f".{inner}" in loaded.templates
                for key, value in data.items()
                if (defaults := mapping(loaded.values.value.get(key)))
                and not (key in subcharts or _FREE_FORM.search(key))
                for inner in mapping(value)
            ]
            return sum(known) < len(known) / 2
        return False


def _keys_of(chart: Chart) -> set[str]:
    return {
        *_TOP_KEY.findall(decode(chart.files.get("values.yaml", b""))),
        *re.findall(r"\.Values\.(\w+)", chart.templates),
        *(key for subchart in chart.subcharts if subchart.is_library for key in _keys_of(subchart)),
        *_subchart_keys(chart),
    }


def _subchart_keys(chart: Chart) -> set[str]:
    declared = (dependency.key for dependency in chart.dependencies)
    return {"global", *declared, *chart.subcharts_by_key}


def _common_depth(chart: str, path: str) -> int:
    pairs = zip(chart.split("/"), path.split("/"), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
