"""Renders the Helm release of a target, and lists the files that the release depends on."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, cast

from k8slint.core.objects import File
from k8slint.core.results import Gap
from k8slint.core.targets import UnseenRelease
from k8slint.core.values import UNKNOWN, Fields, dotted, mapping, merged
from k8slint.core.wording import listed
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.charts import (
    Chart,
    fetched_chart,
    load_chart,
    mapped_chart,
    with_fetched_dependencies,
    with_file_readers,
)
from k8slint.inputs.sources.helm.fetching import EXACT_VERSION, RemoteChart
from k8slint.inputs.sources.helm.file_access import readers_among
from k8slint.inputs.sources.helm.layout import CHART_FILE
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.sources.helm.values import Layer
from k8slint.inputs.sources.output import read_rendered
from k8slint.inputs.sources.renderers import GapFound, Output, Pin, Pins, Renderer
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import unknown_values_gap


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
        checks_schema: bool = True,
        defaults: Callable[[Chart], Sequence[Layer]] | None = None,
        may_use_placeholders: bool = False,
    ) -> None:
        """Load the chart. Options from the command line override the arguments given here.

        `defaults` returns the layers that replace the chart's own values.yaml.
        """
        helm = run.settings.helm
        # The command line's values are read only once, because a values file may be a pipe.
        command_line = run.once("command line", partial(_command_line_layers, run))
        self._run = run
        self._layers = (*layers, *command_line)
        self._defaults = defaults
        self._may_use_placeholders = may_use_placeholders
        self._release_of = partial(
            Release,
            run=run,
            name=name,
            namespace=namespace,
            kube_version=helm.kube_version or kube_version or helm.configured_kube_version,
            api_versions=(*api_versions, *helm.api_versions),
            checks_schema=checks_schema,
        )
        self._requested = source
        self._source: Chart | RemoteChart
        self._family: list[Chart] = []
        top = load_chart(source, run) if isinstance(source, str) else mapped_chart(source, run)
        if top is None:
            self._source = cast(RemoteChart, source)
        elif top.is_library:
            raise GapFound("this is a library chart, which renders no objects", "library-chart")
        else:
            top = with_file_readers(top, readers_among(layer.content for layer in self._layers))
            self._family = list(top.family())
            self._source, self._layers = self._with_defaults(top)
            self.roots = {chart.home for chart in values.enabled_charts(top, self._layers)}
        self.charts = [top.home if top and isinstance(source, RemoteChart) else str(source)]
        self.watched = {path for chart in self._family for path in (chart.home, *chart.linked)}
        self.chart_folders = {chart.home for chart in self._family if not chart.is_library}
        self.values_files = {
            *(chart.path_of("values.yaml") for chart in self._family),
            *(run.workspace.real(layer.file) for layer in self._layers if layer.file),
        }
        files: dict[str, bytes] = {}
        for chart in self._family:
            files |= {chart.archive: b""} if chart.archive else chart.owned_files
        self.files = files | {layer.file: layer.content for layer in self._layers if layer.file}

    @property
    def remote_chart_gap(self) -> GapFound | None:
        """The reason why the release cannot be rendered, if its chart is remote and not fetched."""
        if isinstance(self._source, Chart) or self._run.settings.fetch:
            return None
        return GapFound(f"the chart {self._source} is remote", "remote-chart")

    def contents(self) -> Iterable[tuple[str, bytes]]:
        yield from ((layer.file or "", layer.content) for layer in self._layers)
        for chart in self._family:
            yield from chart.owned_files.items()
        if isinstance(self._source, RemoteChart):
            yield "", str(self._source).encode()

    def inputs(self) -> Hashable:
        layers = tuple((layer.file, layer.content) for layer in self._layers)
        return layers, tuple((chart.path, chart.digest) for chart in self._family)

    def unseen_inputs(self) -> Iterator[Hashable]:
        chart = self._source
        layers = self._layers
        if self._run.settings.fetch:
            return
        if isinstance(chart, RemoteChart):
            yield str(chart), chart.version, repr(values.sum_of(layers))
            return
        for owner, dependency in values.absent_dependencies(chart, layers):
            # The values of an indirect dependency are under the key of a direct one.
            direct = (key for key, sub in chart.subcharts_by_key.items() if owner in sub.family())
            keys = ["global", *([dependency.key] if owner is chart else direct)]
            lock = owner.locked_version(dependency)
            yield repr(dependency.place.value), lock, repr([self._values_for(key) for key in keys])

    def pins(self) -> Pins:
        wanted = []
        if self._family and isinstance(self._requested, RemoteChart):
            wanted.append(("", self._family[0], [self._requested.version]))
        for chart in self._family:
            for dependency in chart.dependencies:
                if dependency.is_remote and (subchart := chart.subchart(dependency.key)):
                    exact = filter(EXACT_VERSION.fullmatch, [dependency.version])
                    versions = sorted({*exact, chart.locked_version(dependency)})
                    wanted.append((dependency.key, subchart, versions))
        return {
            (key, chart.home, chart.version): Pin(
                " and ".join(versions), all(map(chart.has_version, versions))
            )
            for key, chart, versions in wanted
        }

    def unseen_releases(self) -> Iterator[UnseenRelease]:
        chart = self._source
        if isinstance(chart, RemoteChart) and self.remote_chart_gap:
            version = "" if UNKNOWN.search(chart.version) else chart.version
            given = values.sum_of(self._layers)
            yield UnseenRelease(chart.name, version, given, chart.alias or chart.repository)
        if isinstance(chart, RemoteChart) or self._run.settings.fetch:
            return
        for owner, dependency in values.absent_dependencies(chart, self._layers):
            if owner is chart:
                own = self._values_for(dependency.key)
                yield UnseenRelease(dependency.name, dependency.version, own, dependency.repository)

    def _values_for(self, key: str) -> Fields:
        """Return the merged values below one top-level key."""
        layers = values.layers_seen_by(cast(Chart, self._source), (), self._layers)
        parts = ({key: layer.data[key]} for layer in layers if key in layer.data)
        return mapping(reduce(merged, parts, dict[str, Any]()).get(key))

    def is_other_environments_file(self, path: str) -> bool:
        workspace = self._run.workspace
        names = ((chart, workspace.relative(path, chart.path)) for chart in self._family)
        return workspace.real(path) not in self.values_files and any(
            name in chart.files and name not in chart.needed_files for chart, name in names
        )

    def render(self) -> Output:
        file, gaps = self.rendered()
        return Output((read_rendered(file, self._run),), gaps)

    def rendered(self) -> tuple[File, tuple[Gap, ...]]:
        if gap := self.remote_chart_gap:
            raise gap
        # A repository that has only remote charts never needs these modules.
        from k8slint.inputs.sources.helm import outcomes, unknowns
        from k8slint.inputs.sources.helm.placeholders import MAX_PLACEHOLDERS

        run = self._run
        chart = self._source
        layers = self._layers
        if isinstance(chart, RemoteChart):
            chart, layers = self._with_defaults(fetched_chart(chart, run))
        if run.settings.fetch:
            chart = with_fetched_dependencies(chart, run)
        if secret := [layer for layer in layers if layer.is_secret]:
            run.secrets.add(values.private_values(chart, secret, has_defaults=False))
        release = self._release_of(chart, layers=layers, is_private=_is_private(chart, layers, run))
        file, keys = outcomes.render(release, self._may_use_placeholders)
        gaps = []
        for owner, dependency in values.absent_dependencies(chart, layers):
            hint = outcomes.dependency_hint(owner)
            reason = f"the chart's dependency {dependency.key} is missing; {hint}"
            gaps.append(Gap(owner.home, reason, "missing-dependency"))
        if keys:
            names = listed(sorted(map(dotted, keys)), most=MAX_PLACEHOLDERS)
            reason = f"no values file sets {names}, so the chart was rendered with a placeholder"
            gaps.append(Gap(file.path, reason, "stand-in"))
        if unknown_names := unknowns.names_in(layers):
            path = next((layer.file for layer in layers if unknowns.names_in([layer])), None)
            gaps.append(unknown_values_gap(path or file.path, unknown_names))
        return file, tuple(gaps)

    def _with_defaults(self, chart: Chart) -> tuple[Chart, tuple[Layer, ...]]:
        if self._defaults is None:
            return chart, self._layers
        emptied = replace(chart, files={**chart.files, "values.yaml": b""})
        return emptied, (*self._defaults(chart), *self._layers)


def _is_private(top: Chart, layers: Sequence[Layer], run: Run) -> bool:
    """Return whether a release has a private input, and so must stay out of the cache."""
    return (
        bool(run.settings.helm.set_values)
        or any(layer.is_private(run.privacy, top.path) for layer in layers)
        or any(
            run.shared.once(("private", chart), partial(_has_private_file, chart, run))
            for chart in top.family()
        )
    )


def _has_private_file(chart: Chart, run: Run) -> bool:
    privacy = run.privacy
    if chart.archive or chart.asked_at:
        return False
    # Helm and Kustomize download dependencies into `charts`, which Git usually ignores.
    if "charts" in chart.path.split("/") and privacy.is_ignored(chart.path_of(CHART_FILE)):
        return False
    needed = {chart.path_of(name) for name in chart.needed_files if not name.endswith(".lock")}
    paths = needed.intersection(chart.owned_files)
    return any(privacy.is_private(path, chart.path) for path in paths)


def _command_line_layers(run: Run) -> list[Layer]:
    helm = run.settings.helm
    return [
        *(values.from_file(run.workspace, path) for path in helm.values),
        *(values.from_option(option, argument) for option, argument in helm.set_values),
    ]
