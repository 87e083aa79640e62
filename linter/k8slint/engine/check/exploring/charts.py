"""Chooses the charts to explore, and adds what they show to a judgement."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from k8slint.core.findings import Severity
from k8slint.core.results import Exploration, Gap, InputError
from k8slint.core.targets import Target
from k8slint.core.wording import plural
from k8slint.engine.check.exploring.outcomes import Outcome, outcome_of, proved_matches
from k8slint.engine.check.exploring.trials import ExploredChart
from k8slint.engine.check.judge import Judgement
from k8slint.engine.check.matches import Match, numbered
from k8slint.engine.config.selection import Enabled
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer
from k8slint.inputs.sources.helm.tracing import ChartOrigin
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.programs import ProgramFailed
from k8slint.inputs.targets.inventory import Inventory
from k8slint.model.cluster import Cluster


class _Explored(NamedTuple):
    outcome: Outcome
    proved: Sequence[tuple[Match, Cluster]] = ()


def explore(
    targets: Sequence[Target], rules: Sequence[Enabled], inventory: Inventory, judgement: Judgement
) -> Judgement:
    """It adds to the inventory's ledger and notices."""
    run, charts = inventory.run, dict[str, ExploredChart]()
    homes = {target: cluster for cluster in judgement.clusters for target in cluster.targets}
    for target in (each for each in targets if each in homes):
        for path, release in _releases_of(target, run, charts):
            identity = (
                target.identity if target.is_bare or target.is_test else run.stored_path(path)
            )
            charts[path] = ExploredChart(release, target, homes[target], rules, identity)
    found = run.in_parallel(_explored, list(charts.values()), "Exploring")
    run.cache.trim()
    matches, explorations, proofs = list[Match](), [], []
    for (path, chart), (outcome, proved) in zip(charts.items(), found, strict=True):
        known = _lines_reported(path, chart, judgement) if proved else set()
        new = [match for match, _ in proved if _line_of(match) not in known]
        matches += numbered(sorted(new, key=_line_of))
        proofs += [cluster for _, cluster in proved]
        unreached = [chart.release.chart.path_of(each) for each in outcome.unreached]
        explorations.append(
            Exploration(
                chart.target.name,
                chart.identity,
                outcome.switches,
                unreached,
                outcome.renders,
                not outcome.shortfall,
            )
        )
        if outcome.shortfall:
            gap = Gap(path, outcome.shortfall, "unexplored")
            inventory.ledger.add_gap(chart.target.identity, gap)
    inventory.notices += _notices(explorations)
    return judgement._replace(
        matches=[*judgement.matches, *matches],
        explorations=explorations,
        proofs=proofs,
    )


def _releases_of(
    target: Target, run: Run, taken: dict[str, ExploredChart]
) -> Iterator[tuple[str, Release]]:
    """A chart is explored once, on top of the values of the first release that has it."""
    own = [each.release for each in target.origins if isinstance(each, ChartOrigin)]
    by_path = {each.chart.archive or each.chart.path: each for each in own}
    # Kustomize has changed what such a chart printed, so it is taken by itself.
    for path in sorted(target.charts - by_path.keys() - taken.keys()) if not own else ():
        with suppress(InputError, GapFound):
            if isinstance(origin := ReleaseRenderer(path, run).rendered()[0].origin, ChartOrigin):
                by_path[path] = origin.release
    return (each for each in by_path.items() if each[0] not in taken)


def _explored(chart: ExploredChart) -> _Explored:
    try:
        outcome = outcome_of(chart)
        proved = list(proved_matches(chart, outcome))
    except (ProgramFailed, InputError) as error:
        return _Explored(Outcome(shortfall=f"its switches could not all be tried: {error}"))
    return _Explored(outcome, proved)


def _line_of(match: Match) -> tuple[str, int, str]:
    return match.location.source or match.location.path, match.location.line, match.rule.name


def _lines_reported(path: str, chart: ExploredChart, judgement: Judgement) -> set[object]:
    """Where a target with the chart shows a fault already, if only through a graver finding."""
    lines: set[object] = set()
    for cluster in judgement.clusters:
        if users := [each for each in cluster.targets if path in each.charts]:
            found = chart.matches_in(cluster)
            own = (e for e in found if cluster.owner_of(e.finding.place.subject) in users)
            lines.update(_line_of(each) for each in own if each.severity > Severity.NOTE)
    return lines


def _notices(explorations: Sequence[Exploration]) -> Iterator[str]:
    if tried := [each for each in explorations if each.renders]:
        renders = plural(sum(each.renders for each in tried), "render")
        yield f"Explored the switches of {plural(len(tried), 'chart')}, in {renders}."
    if unreached := sum(len(each.unreached) for each in explorations):
        templates = plural(unreached, "template")
        yield f"No render reached {templates} of scalers or budgets; see --list-targets."
