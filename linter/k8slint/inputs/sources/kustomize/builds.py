"""Renders a kustomization with its charts, and lists the files that it depends on."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial

from k8slint.core.objects import File, Guess
from k8slint.core.results import Gap, InputError
from k8slint.core.targets import UnseenRelease
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer
from k8slint.inputs.sources.kustomize.errors import explained
from k8slint.inputs.sources.kustomize.leniency import (
    ABSENT_OBJECT,
    absent_name,
    settings_for_absent_objects,
)
from k8slint.inputs.sources.kustomize.running import KustomizeCall
from k8slint.inputs.sources.kustomize.tracing import BuildOrigin
from k8slint.inputs.sources.kustomize.trees import Overlay, Tree
from k8slint.inputs.sources.output import read_rendered
from k8slint.inputs.sources.renderers import GapFound, Output, Pins, Renderer
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.programs import ProgramFailed, ProgramMissing

_MAX_ABSENT = 20


class Build(Renderer):
    made_of = "kustomization"
    is_layered = True

    def __init__(
        self, tree: Tree, run: Run, substitute: Callable[[str], str] | None = None
    ) -> None:
        self.tree = tree
        self._run = run
        self._workspace = run.workspace
        self._substitute = substitute or str
        self._family = tree.family()
        self._gaps = [gap for part in self._family for gap in part.gaps]
        self._charts = {
            path: release for part in self._family for path, release in part.charts.items()
        }
        releases = self._charts.values()
        unseen = [release for part in self._family for release in part.unseen]
        self._all_releases = [*releases, *unseen]
        self.files = {
            **{
                run.workspace.real(path): content
                for part in self._family
                for path, content in part.files.items()
            },
            **{path: content for release in releases for path, content in release.files.items()},
        }
        self.roots = {
            *(part.folder for part in self._family if part.files),
            *(root for release in releases for root in release.roots),
        }
        self.watched = {
            *(folder for part in self._family for folder in part.watched),
            *(folder for release in releases for folder in release.watched),
        }
        self.values_files = {path for release in releases for path in release.values_files}
        self.charts = [chart for release in releases for chart in release.charts]
        self.chart_folders = {path for release in releases for path in release.chart_folders}
        self.resources = {path for part in self._family for path in part.resource_files}

    def contents(self) -> Iterable[tuple[str, bytes]]:
        yield from (pair for tree in self._family for pair in tree.files.items())
        yield from (pair for release in self._charts.values() for pair in release.contents())
        yield "", json.dumps(self.tree.data).encode()

    def inputs(self) -> Hashable:
        return tuple(self.contents()), tuple(release.inputs() for release in self._charts.values())

    def unseen_inputs(self) -> Iterator[Hashable]:
        yield from (gap.reason for gap in self._gaps)
        for release in self._all_releases:
            yield from release.unseen_inputs()
        if any(gap.cause.startswith(("remote-", "missing-")) for gap in self._gaps):
            yield repr(list(settings_for_absent_objects(self._family, self._workspace)))

    def pins(self) -> Pins:
        parts = [
            *(tree.pins for tree in self._family),
            *(release.pins() for release in self._charts.values()),
        ]
        return {key: pin for part in parts for key, pin in part.items()}

    def render(self) -> Output:
        if failure := next((tree.failure for tree in self._family if tree.failure), None):
            raise failure
        gaps = list(self._gaps)
        charts = {}
        for path, release in self._charts.items():
            charts[path], more = release.rendered()
            gaps += more
        call = KustomizeCall(self.tree, self._run, charts, self._is_private(charts))
        call, output = self._built(call, gaps)

        def with_secrets() -> str:
            with suppress(ProgramFailed):
                return self._substitute(call.output_with_secrets())
            return ""

        final = self._substitute(output)
        if final != output:
            privacy = self._run.privacy
            inserted = (
                value in final and value not in output for value in tuple(privacy.config_map_values)
            )
            if privacy.has_reached_deployers or any(inserted):
                call = call._replace(is_private=True)
        origin = BuildOrigin(self.tree, charts, self._workspace, with_secrets, call.is_private)
        origins = [chart.origin for chart in charts.values() if chart.origin]
        origin.lacks_values = any(chart.lacks_values for chart in origins)
        if any(not guess.own_name for chart in origins for guess in chart.guesses):
            origin.guesses = [Guess(None, cache(partial(self._with_other_values, call)))]
        file = File(self.tree.folder, final, origin)
        return Output((read_rendered(file, self._run),), tuple(gaps))

    def _built(self, call: KustomizeCall, gaps: Sequence[Gap]) -> tuple[KustomizeCall, str]:
        """Return the call that succeeds without the parts that were skipped, and its output."""
        while True:
            try:
                return call, call.output()
            except ProgramMissing as error:
                raise InputError(str(error), cause=error.cause) from None
            except ProgramFailed as error:
                message = str(error)
            if not (gaps and ABSENT_OBJECT.search(message)):
                raise explained(message, self.tree, self.files, self._workspace)
            name = absent_name(message)
            absent = call.absent or ()
            if absent and (name in ("", *absent) or len(absent) > _MAX_ABSENT):
                reason = "the kustomization cannot be built without a part that was skipped"
                raise GapFound(f"{reason}: {gaps[0].reason}", gaps[0].cause)
            call = call._replace(absent=[*absent, name])

    def _with_other_values(self, call: KustomizeCall) -> list[File]:
        """Build again with each render in which a chart's unknown values are different."""
        # Other values may turn off an object, so a patch is allowed to match nothing.
        call = call._replace(absent=call.absent or [])
        files = []
        for path, chart in call.charts.items():
            guesses = chart.origin.guesses if chart.origin else ()
            for other in (file for one in guesses if not one.own_name for file in one.others()):
                varied = {**call.charts, path: other}
                with suppress(ProgramFailed, InputError):
                    output = self._substitute(call._replace(charts=varied).output())
                    origin = BuildOrigin(self.tree, varied, self._workspace, str, True)
                    files.append(File(self.tree.folder, output, origin))
        return files

    def _is_private(self, charts: Mapping[str, File]) -> bool:
        """Return whether the build has a private input, and so must stay out of the cache."""
        privacy = self._run.privacy
        top = self.tree.folder

        def has_private_input(tree: Tree) -> bool:
            overlays = (
                place for place in tree.written if place.object.document.file.path not in tree.files
            )
            return any(privacy.is_private_field(place, top) for place in overlays) or any(
                privacy.is_private(path, top) for path, content in tree.files.items() if content
            )

        repository = self._workspace.repository_of(top)
        return any(file.origin and file.origin.is_private for file in charts.values()) or any(
            self._run.once(("private", tree, repository), partial(has_private_input, tree))
            for tree in self._family
        )

    def unseen_releases(self) -> Iterator[UnseenRelease]:
        for release in self._all_releases:
            yield from release.unseen_releases()


def post_rendered(release: ReleaseRenderer, overlays: Sequence[Overlay], run: Run) -> Renderer:
    """Return a renderer that applies each overlay in turn to a release's output."""
    if not overlays:
        return release
    tree = Tree("post-renderer-0", dict(overlays[0].fields), [overlays[0].place])
    tree.add_chart(release, run.workspace)
    for index, overlay in enumerate(overlays[1:], 1):
        tree = tree.with_overlay(overlay, f"post-renderer-{index}", run.workspace)
    return Build(tree, run)
