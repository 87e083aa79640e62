"""One render of a chart, by the user's own Helm."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

from k8slint.core.objects import File, Place
from k8slint.core.results import Gap
from k8slint.core.wording import listed
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.charts import (
    Chart,
    fetched_chart,
    load_chart,
    with_fetched_dependencies,
)
from k8slint.inputs.sources.helm.fetching import EXACT_VERSION, without_login
from k8slint.inputs.sources.helm.values import Layer
from k8slint.inputs.sources.output import read_rendered, redacted, scratch_copy, version_of
from k8slint.inputs.sources.renderers import Context, GapFound, Output, Recipe, RenderFailed
from k8slint.inputs.syntax import skimming
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.system.cache import key_of
from k8slint.inputs.system.programs import ProgramFailed, ProgramRefused, run_program
from k8slint.inputs.targets.discovery import CHART_FILE, CHART_FOLDERS

T = TypeVar("T")

# Helm's own default varies with how it was built, and can be years old.
DEFAULT_KUBE_VERSION = "1.36.0"
DEFAULT_NAMESPACE = "default"

_SCHEMA = "values.schema.json"
_REMOTE_SCHEMA = re.compile(
    rb'"\$(?:ref|id)"\s*:\s*"(?!#)|"\$schema"\s*:\s*"(?!https?://json-schema)'
)

# Files to add to the copy of a chart.
Additions = Mapping[Chart, Mapping[str, bytes]]


@dataclass(frozen=True, slots=True)
class Install:
    """How a chart is installed."""

    release: str | None = None
    namespace: str | None = None
    layers: tuple[Layer, ...] = ()
    kube_version: str | None = None
    api_versions: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RemoteChart:
    repository: str
    name: str
    version: str
    asked_at: Place

    def __str__(self) -> str:
        return " ".join(filter(None, (self.name, "from", without_login(self.repository))))


@dataclass(frozen=True, eq=False)
class Renderer:
    """A chart, with all that is needed to render it again."""

    chart: Chart
    install: Install
    context: Context

    def cached(self, purpose: object, compute: Callable[[], T]) -> T:
        return self.context.cache.value(key_of(self._key, purpose), compute)

    @cached_property
    def _key(self) -> str:
        layers = [(layer.option, layer.content) for layer in self.install.layers]
        version = version_of("helm", "version", "--short")
        settings = self.context.settings.fetch, self._options(), self.install.release
        return key_of(version, self.chart.digest, layers, settings)

    def run(
        self, more: Sequence[Layer] = (), additions: Additions | None = None, validate: bool = True
    ) -> str:
        files = dict(self._copy(self.chart, "chart", additions or {}, validate))
        layers = [*self.install.layers, *more]
        files |= {f"values-{index}.yaml": layer.content for index, layer in enumerate(layers)}
        with scratch_copy(files) as folder:
            command = ["helm", "template", *self._options()]
            for index, layer in enumerate(layers):
                is_file = layer.option == "--values"
                argument = f"{folder}/values-{index}.yaml" if is_file else layer.content.decode()
                command.append(f"{layer.option}={argument}")
            command += ["--", self.install.release or "release-name", f"{folder}/chart"]
            seconds = self.context.settings.render_timeout
            try:
                return decode(run_program(command, seconds, _environment(folder)))
            except ProgramRefused as error:
                said = str(error).replace(f"{folder}/chart", self.chart.path).replace(folder, "")
                raise ProgramRefused(said.partition(" Use --debug flag")[0]) from None

    def _options(self) -> list[str]:
        return [
            "--include-crds",
            f"--namespace={self.install.namespace or DEFAULT_NAMESPACE}",
            f"--kube-version={self.install.kube_version or DEFAULT_KUBE_VERSION}",
            *(f"--api-versions={version}" for version in self.install.api_versions),
        ]

    def _copy(
        self, chart: Chart, folder: str, additions: Additions, validate: bool
    ) -> Iterator[tuple[str, bytes]]:
        for name, content in {**chart.files, **additions.get(chart, {})}.items():
            # Helm downloads what a schema refers to.
            is_safe = name != _SCHEMA or self.context.settings.fetch or _is_local(content)
            if is_safe and (validate or name != _SCHEMA):
                yield f"{folder}/{name}", content
        for index, subchart in enumerate(chart.subcharts):
            yield from self._copy(subchart, f"{folder}/charts/{index}", additions, validate)
        # Helm wants every dependency, even one that is switched off. An empty chart will do.
        for index, absent in enumerate({each.name: each for each in chart.absent}.values()):
            match = EXACT_VERSION.search(absent.version)
            stub = {
                "apiVersion": "v2",
                "name": absent.name,
                "version": match[0] if match else "0.0.0",
            }
            yield f"{folder}/charts/absent-{index}/{CHART_FILE}", json.dumps(stub).encode()


def _is_local(schema: bytes) -> bool:
    return not _REMOTE_SCHEMA.search(schema) and b"\\u00" not in schema


def _environment(folder: str) -> dict[str, str]:
    """No cluster, no Helm plugin, and nothing written outside the scratch folder."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
    homes = ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECONFIG")
    return kept | {name: os.path.join(folder, name.lower()) for name in homes}


class Release(Recipe):
    made_of = "Helm chart"

    def __init__(self, source: str | RemoteChart, install: Install, context: Context) -> None:
        """The options of the command line are put over those given here."""
        settings = context.settings
        if Layer not in context.loaded:  # A values file may be a pipe.
            context.loaded[Layer] = [
                *map(values.from_file, settings.values),
                *(values.from_option(option, argument) for option, argument in settings.set_values),
            ]
        self.install = replace(
            install,
            layers=(*install.layers, *context.loaded[Layer]),
            kube_version=settings.kube_version
            or install.kube_version
            or settings.configured_kube_version,
            api_versions=(*install.api_versions, *settings.api_versions),
        )
        self._context = context
        self._source = source if isinstance(source, RemoteChart) else load_chart(source, context)
        if isinstance(source, RemoteChart) and not settings.fetch:
            raise GapFound(f"the chart {source} is remote; --fetch allows it")
        self._family = list(self._source.family()) if isinstance(self._source, Chart) else []
        if self._family and self._family[0].is_library:
            raise GapFound("a library chart, which renders nothing by itself")
        self.roots = {chart.archive or chart.path for chart in self._family}
        self.watched = self.roots
        self.files = {
            **{path: b"" for chart in self._family if (path := chart.archive)},
            **dict(pair for chart in self._family if not chart.archive for pair in _owned(chart)),
            **{layer.file: layer.content for layer in self.install.layers if layer.file},
        }

    def contents(self) -> Iterable[tuple[str, bytes]]:
        yield from ((layer.file or "", layer.content) for layer in self.install.layers)
        for chart in self._family:
            yield from _owned(chart)
        if isinstance(self._source, RemoteChart):
            yield "", str(self._source).encode()

    def render(self) -> Output:
        file, gaps = self.rendered()
        return Output((read_rendered(file, self._context),), gaps)

    def rendered(self) -> tuple[File, tuple[Gap, ...]]:
        from k8slint.inputs.sources.helm.tracing import ChartOrigin

        context, chart = self._context, self._source
        if isinstance(chart, RemoteChart):
            chart = fetched_chart(
                chart.repository, chart.name, chart.version, chart.asked_at, context
            )
        if context.settings.fetch:
            chart = with_fetched_dependencies(chart, context)
        renderer = Renderer(chart, self.install, context)
        absent = list(values.absent_and_on(chart, self.install.layers, chart))
        try:
            purpose = "render", skimming.CRD_SCHEMAS in context.wanted
            text, refusal = renderer.cached(purpose, partial(_outcome, renderer))
            if refusal:
                raise ProgramRefused(refusal)
        except ProgramRefused as error:
            raise RenderFailed(f"{error}{_advice(chart, str(error))}") from None
        except ProgramFailed as error:
            raise RenderFailed(str(error)) from None
        gaps = tuple(
            Gap(owner.archive or owner.path, f"its dependency {each.key} is absent; {_cure(owner)}")
            for owner, each in absent
        )
        return File(chart.archive or chart.path, text, ChartOrigin(renderer, text)), gaps


def _outcome(renderer: Renderer) -> tuple[str, str]:
    """The output, or else a template's complaint, which will be the same the next time."""
    try:
        return redacted(renderer.run(), renderer.context), ""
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
