"""Reads the switches of a release from its chart and from the chart's unpackaged subcharts."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from k8slint.core.values import Fields, KeyPath, merged
from k8slint.inputs.sources.helm.charts import Chart
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.sources.helm.switches.choices import Choices
from k8slint.inputs.sources.helm.switches.expressions import (
    API_VERSIONS,
    Expression,
    Value,
    call,
    keys_in,
)
from k8slint.inputs.sources.helm.switches.outlines import (
    KindBranch,
    Outliner,
    TemplateKind,
    TemplateOutline,
)
from k8slint.inputs.sources.helm.values import deciding_values, defaults_of, sum_of
from k8slint.inputs.syntax.documents import decode

_OLD_API = re.compile(r'APIVersions\.Has "(autoscaling/v2beta[12]|policy/v1beta1)"')


@dataclass(frozen=True, eq=False)
class Switches:
    # The values of the release, merged with the chart's defaults.
    values: Fields
    # The outlines by source, for the templates that can render an autoscaler, a PDB or a workload.
    outlines: dict[str, TemplateOutline]
    choices: Choices
    # The condition of each subchart that is not explored here, by its folder in `# Source:` paths.
    # For example, the switches of a packaged subchart are for its own authors to check.
    dependencies: dict[str, Expression]
    # The names and aliases of all dependencies, including missing ones.
    subcharts: Collection[str]
    # The removed API versions of autoscalers and PDBs that the templates test for.
    old_apis: Collection[str]

    @cached_property
    def branches(self) -> list[KindBranch]:
        return [branch for outline in self.outlines.values() for branch in outline.branches]

    def branches_of(self, template_kind: TemplateKind) -> list[KindBranch]:
        return [branch for branch in self.branches if branch.template_kind == template_kind]

    def is_own(self, source: str) -> bool:
        return not source.startswith(tuple(self.dependencies))

    def keys_read_by(self, sources: Iterable[str]) -> set[KeyPath]:
        outlines = [self.outlines[source] for source in sources if source in self.outlines]
        parts = [branch.condition for outline in outlines for branch in outline.branches]
        parts += [expression for outline in outlines for expression in outline.expressions]
        return set(keys_in(*parts))

    @cached_property
    def workload_keys(self) -> set[KeyPath]:
        """The keys that decide whether each workload exists, and its name, labels and replicas."""
        return self.keys_read_by({branch.source for branch in self.branches if branch.is_workload})


class _ReleaseChart(NamedTuple):
    """The top chart of a release, or one of its subcharts."""

    chart: Chart
    # The keys that lead to the chart's values.
    prefix: tuple[str, ...]
    is_enabled: Expression

    @property
    def folder(self) -> str:
        return "".join(f"charts/{key}/" for key in self.prefix)


def read_switches(
    release: Release, workloads: Collection[str], separate_subcharts: Collection[str]
) -> Switches:
    """Return the switches of a release, or raise TooComplex.

    `workloads` has the kinds that create pods, and `separate_subcharts` the paths of the subcharts
    that are explored separately.
    """
    top = release.chart
    values = sum_of([*defaults_of(top), *release.layers])
    values = merged(values, {API_VERSIONS: dict.fromkeys(release.served_versions, True)})
    members = list(_members(_ReleaseChart(top, (), True), release))
    own = [
        member
        for member in members
        if member.chart is top
        or (
            member.chart.archive == top.archive
            and not (member.chart.path in separate_subcharts or member.chart.asked_at)
        )
    ]
    # A chart's helper overrides a subchart's helper of the same name.
    texts = [text for chart in reversed(list(top.family())) for _, text in _templates(chart)]
    outliner = Outliner(texts, values, workloads)
    outlines = [
        outliner.outline(member.folder + name, template, _root(member), member.is_enabled)
        for member in own
        for name, template in _templates(member.chart)
        if not name.rpartition("/")[2].startswith("_")
    ]
    outlines = [outline for outline in outlines if outline.branches]
    return Switches(
        values,
        outlines={outline.source: outline for outline in outlines},
        subcharts={
            name for dependency in top.dependencies for name in (dependency.name, dependency.key)
        },
        old_apis=sorted({version for text in texts for version in _OLD_API.findall(text)}),
        choices=Choices(values, outlines, {member.prefix: member.chart for member in own}),
        dependencies={member.folder: member.is_enabled for member in members if member not in own},
    )


def _templates(chart: Chart) -> Iterator[tuple[str, str]]:
    for name, content in sorted(chart.files.items()):
        if name.startswith("templates/"):
            yield name, decode(content)


def _members(member: _ReleaseChart, release: Release) -> Iterator[_ReleaseChart]:
    yield member
    chart = member.chart
    switches = {
        dependency.key: list(
            deciding_values(dependency, release.chart, release.layers, member.prefix)
        )
        for dependency in chart.dependencies
    }
    declared = {dependency.name for dependency in chart.dependencies}
    switches |= {child.name: [] for child in chart.subcharts if child.name not in declared}
    for name, keys in switches.items():
        if subchart := chart.subchart(name):
            is_enabled = member.is_enabled
            if keys:
                is_enabled = call("and", is_enabled, call("or", *map(Value, keys)))
            yield from _members(
                _ReleaseChart(subchart, (*member.prefix, name), is_enabled), release
            )


def _root(member: _ReleaseChart) -> Expression:
    """Return the expression for `.` at the top level of a template."""
    values: Expression = Value(member.prefix)
    if member.prefix:
        values = call("firstSet", call("dict", "global", Value(("global",))), values)
    name = member.prefix[-1] if member.prefix else member.chart.name
    return call("object", "Values", values, "Chart", call("object", "Name", name))
