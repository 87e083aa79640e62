"""Renders a release for a deployment, and knows which files it is made of."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial

from k8slint.core.causes import Cause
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
from k8slint.inputs.sources.helm.layout import RENDERED_FOLDERS, is_own_file
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.sources.helm.tracing import ChartOrigin
from k8slint.inputs.sources.helm.values import Layer
from k8slint.inputs.sources.output import read_rendered, redacted
from k8slint.inputs.sources.renderers import GapFound, Output, Renderer
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax import skimming
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.secrets import has_secret_in_deployer
from k8slint.inputs.system.programs import ProgramFailed, ProgramRefused

_NEEDS_VALUES = re.compile(
    r"execution error|schema|nil pointer|executing \"|error calling|<\.Values"
)
_GIVEN_TO_FILES = re.compile(r'\.Files\.\w+[ (]+"([^"]+)"')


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
            raise GapFound(f"the chart {source} is remote", "remote-chart")
        self._family = list(self._source.family()) if isinstance(self._source, Chart) else []
        if self._family and self._family[0].is_library:
            raise GapFound("a library chart, which renders nothing by itself", "library-chart")
        self.charts = [str(source)]
        switched_on = values.switched_on(self._family[0], self._layers) if self._family else ()
        self.roots = {chart.archive or chart.path for chart in switched_on}
        self.watched = {
            path for chart in self._family for path in (chart.archive or chart.path, *chart.linked)
        }
        self.values_files = {
            *(chart.path_of("values.yaml") for chart in self._family),
            *(run.workspace.real(layer.file) for layer in self._layers if layer.file),
        }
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
            text, refusal = release.cached(
                purpose, partial(_outcome, release), lambda it: has_secret_in_deployer(it[0])
            )
            if refusal:
                raise ProgramRefused(refusal)
        except ProgramRefused as error:
            advice, cause = _advice(chart, str(error), self._layers)
            raise InputError(f"{error}{advice}", cause=cause) from None
        except ProgramFailed as error:
            raise InputError(str(error), cause=error.cause) from None
        if has_secret_in_deployer(text):
            release = replace(release, is_private=True)
        gaps = tuple(
            Gap(
                owner.archive or owner.path,
                f"its dependency {each.key} is absent; {_cure(owner)}",
                "missing-dependency",
            )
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


def _advice(chart: Chart, said: str, layers: Sequence[Layer]) -> tuple[str, Cause]:
    if "requires kubeVersion" in said:
        return " (choose another with --kube-version)", "render-failed"
    lacking = next((each for each in chart.family() if each.absent), None)
    is_needed = "no template" in said or any(values.absent_dependencies(chart, layers, chart))
    if lacking and is_needed:
        names = listed(dict.fromkeys(each.name for each in lacking.absent))
        return f" (it lacks {names}: {_cure(lacking)})", "missing-dependency"
    if _NEEDS_VALUES.search(said):
        advice = " (give it values with --values, or under `targets` in the configuration)"
        return advice, "needs-values"
    return "", "render-failed"


def _owned(chart: Chart) -> Iterator[tuple[str, bytes]]:
    """The files that belong to a chart, as opposed to manifests that merely lie beside it."""
    read = _read_by_templates(chart)
    for name, content in chart.files.items():
        top, _, below = name.partition("/")
        is_own = top in RENDERED_FOLDERS if below else is_own_file(name, content)
        if is_own or any(fnmatchcase(name, glob) for glob in read):
            yield chart.path_of(name), content


def _read_by_templates(chart: Chart) -> set[str]:
    """Globs for what `.Files` may be given: the paths in such a template, and in the values."""
    readers = [
        decode(content)
        for name, content in chart.files.items()
        if name.startswith("templates/") and b".Files" in content
    ]
    if not readers:
        return set()
    words = {word for source in readers for word in re.findall(r"[\w.%*/-]+", source)}
    words |= set(re.findall(r"[\w.*/-]+", decode(chart.files.get("values.yaml", b""))))
    tops = {name.partition("/")[0] for name in chart.files}
    paths = {word + "*" * word.endswith("/") for word in words if word.partition("/")[0] in tops}
    given = {glob for source in readers for glob in _GIVEN_TO_FILES.findall(source)}
    return {re.sub(r"%[a-z]", "*", glob) for glob in paths | given}
