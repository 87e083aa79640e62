"""Renders a release for a deployment, and knows which files it is made of."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from k8slint.core.objects import File, Place
from k8slint.core.results import Gap, InputError
from k8slint.core.wording import listed
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.charts import (
    Chart,
    fetched_chart,
    load_chart,
    with_fetched_dependencies,
)
from k8slint.inputs.sources.helm.fetching import without_login
from k8slint.inputs.sources.helm.layout import CHART_FILE, CHART_FOLDERS
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.sources.helm.tracing import ChartOrigin
from k8slint.inputs.sources.helm.values import Layer
from k8slint.inputs.sources.output import read_rendered, redacted
from k8slint.inputs.sources.renderers import GapFound, Output, Renderer
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax import skimming
from k8slint.inputs.system.programs import ProgramFailed, ProgramRefused


@dataclass(frozen=True, slots=True)
class RemoteChart:
    repository: str
    name: str
    version: str
    asked_at: Place

    def __str__(self) -> str:
        return " ".join(filter(None, (self.name, "from", without_login(self.repository))))


@dataclass(slots=True)
class _CommandLine:
    # Read once, since a values file may be a pipe.
    layers: list[Layer] | None = None


class ReleaseRenderer(Renderer):
    made_of = "Helm chart"

    def __init__(
        self,
        source: str | RemoteChart,
        run: Run,
        *,
        name: str | None = None,
        namespace: str | None = None,
        layers: Iterable[Layer] = (),
        kube_version: str | None = None,
        api_versions: Iterable[str] = (),
    ) -> None:
        """The options of the command line are put over those given here."""
        helm = run.settings.helm
        self._run, self._layers = run, (*layers, *_command_line_layers(run))
        self._release_of = partial(
            Release,
            run=run,
            name=name,
            namespace=namespace,
            layers=self._layers,
            kube_version=helm.kube_version or kube_version or helm.configured_kube_version,
            api_versions=(*api_versions, *helm.api_versions),
        )
        self._source = source if isinstance(source, RemoteChart) else load_chart(source, run)
        if isinstance(source, RemoteChart) and not run.settings.fetch:
            raise GapFound(f"the chart {source} is remote; --fetch allows it")
        self._family = list(self._source.family()) if isinstance(self._source, Chart) else []
        if self._family and self._family[0].is_library:
            raise GapFound("a library chart, which renders nothing by itself")
        self.charts = [str(source)]
        self.roots = self.watched = {chart.archive or chart.path for chart in self._family}
        self.files = {
            **{path: b"" for chart in self._family if (path := chart.archive)},
            **dict(pair for chart in self._family if not chart.archive for pair in _owned(chart)),
            **{layer.file: layer.content for layer in self._layers if layer.file},
        }

    def contents(self) -> Iterable[tuple[str, bytes]]:
        yield from ((layer.file or "", layer.content) for layer in self._layers)
        for chart in self._family:
            yield from _owned(chart)
        if isinstance(self._source, RemoteChart):
            yield "", str(self._source).encode()

    def render(self) -> Output:
        file, gaps = self.rendered()
        return Output((read_rendered(file, self._run),), gaps)

    def rendered(self) -> tuple[File, tuple[Gap, ...]]:
        run, chart = self._run, self._source
        if isinstance(chart, RemoteChart):
            chart = fetched_chart(chart.repository, chart.name, chart.version, chart.asked_at, run)
        if run.settings.fetch:
            chart = with_fetched_dependencies(chart, run)
        release = self._release_of(chart)
        try:
            purpose = "render", skimming.CRD_SCHEMAS in run.wanted
            text, refusal = release.cached(purpose, partial(_outcome, release))
            if refusal:
                raise ProgramRefused(refusal)
        except ProgramRefused as error:
            raise InputError(f"{error}{_advice(chart, str(error))}") from None
        except ProgramFailed as error:
            raise InputError(str(error)) from None
        gaps = tuple(
            Gap(owner.archive or owner.path, f"its dependency {each.key} is absent; {_cure(owner)}")
            for owner, each in values.absent_dependencies(chart, self._layers, chart)
        )
        return File(chart.archive or chart.path, text, ChartOrigin(release, text)), gaps


def _command_line_layers(run: Run) -> list[Layer]:
    memo, helm = run.memo(_CommandLine), run.settings.helm
    if memo.layers is None:
        memo.layers = [
            *(values.from_file(run.workspace, path) for path in helm.values),
            *(values.from_option(option, argument) for option, argument in helm.set_values),
        ]
    return memo.layers


def _outcome(release: Release) -> tuple[str, str]:
    """The output, or else a template's complaint, which will be the same the next time."""
    try:
        return redacted(release.template(), release.run), ""
    except ProgramRefused as error:
        if not re.search(r"execution error at|nil pointer evaluating|no template", str(error)):
            raise
        return "", str(error)


def _cure(chart: Chart) -> str:
    return f"run `helm dependency build {chart.path}`, or use --fetch"


def _advice(chart: Chart, said: str) -> str:
    if "requires kubeVersion" in said:
        return " (choose another with --kube-version)"
    if lacking := next((each for each in chart.family() if each.absent), None):
        names = listed(dict.fromkeys(each.name for each in lacking.absent))
        return f" (it lacks {names}: {_cure(lacking)})"
    if "execution error" in said or "schema" in said:
        return " (give it values with --values, or under `targets` in the configuration)"
    return ""


def _owned(chart: Chart) -> Iterator[tuple[str, bytes]]:
    """The files that belong to a chart, as opposed to manifests that merely lie beside it."""
    readers = b" ".join(
        content
        for name, content in chart.files.items()
        if name.startswith("templates/") and b".Files" in content
    )
    tops = {name.partition("/")[0] for name in chart.files}
    read = {top for top in tops if readers and os.fsencode(top) in readers}
    for name, content in chart.files.items():
        top = name.partition("/")[0]
        is_own = top in CHART_FOLDERS or top in (CHART_FILE, "Chart.lock")
        if is_own or top in read or top.startswith(("values", "requirements.")):
            yield chart.path_of(name), content
