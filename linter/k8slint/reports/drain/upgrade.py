"""The text report of `drain --upgrade`: what stalls, goes down or is lost, and the nodes."""

from collections.abc import Iterator, Sequence

from k8slint.core.drain import DrainResult, NodeVerdict, WorkloadVerdict
from k8slint.core.grouping import grouped
from k8slint.core.upgrades import Harm, UpgradeEffects
from k8slint.core.wording import plural
from k8slint.reports.drain.folding import Folding, more_line
from k8slint.reports.drain.provenance import provenance_lines, without_manifests
from k8slint.reports.drain.tables import Row, obstacle_lines
from k8slint.reports.drain.text import Tables, has_several_targets
from k8slint.reports.drain.totals import heading
from k8slint.reports.drain.wording import (
    STATUSES,
    node_status,
    notices_of,
    totals_line,
    unchecked_lines,
    workload_status,
)
from k8slint.reports.terminal import Painter, paragraphs, printable

# Without `--verbose`, each table has at most this many rows.
_MOST_ROWS = 10
_WAITING = {"blocked": "stalls at", "unknown": "may stall at", "waits": "waits for"}


def render(result: DrainResult, colour: bool = False, verbose: bool = False) -> str:
    result = without_manifests(result)
    effects = result.upgrade or UpgradeEffects((), (), ())
    paint = Painter(colour)
    tables = Tables(paint, Folding(verbose), has_several_targets(result))
    blocks = [
        [paint("bold", line) for line in _totals(result, effects)],
        _stalls(result, tables),
        _harms("WHAT GOES DOWN", effects.outages, tables),
        _harms("WHAT IS LOST", effects.losses, tables),
        _nodes(result.nodes, tables),
        *(
            [
                paint("bold", f"{one.title}, if a node stalls:"),
                f"  {one.on_stall}",
                f"  {one.source}",
            ]
            for one in effects.platforms
        ),
        list(map(printable, [*unchecked_lines(result.gaps, verbose), *notices_of(result)])),
    ]
    return paragraphs(filter(None, blocks))


def _totals(result: DrainResult, effects: UpgradeEffects) -> Iterator[str]:
    yield from map(heading, result.clusters)
    if result.nodes:
        yield f"Upgrade of {totals_line('node', list(map(node_status, result.nodes)))}"
    workloads = result.workloads_without_nodes
    if workloads or not result.nodes:
        yield f"In an upgrade, {totals_line('workload', list(map(workload_status, workloads)))}"
    if result.workloads:
        yield harm_total(effects)


def harm_total(effects: UpgradeEffects) -> str:
    down, lost = (
        len({(harm.target, harm.workload) for harm in harms})
        for harms in (effects.outages, effects.losses)
    )
    return (
        f"{plural(down, 'workload')} would go down, and "
        f"{plural(lost, 'workload')} would lose pods, data or work."
    )


def _stalls(result: DrainResult, tables: Tables) -> list[str]:
    """Return the workloads that stall the upgrade, and then those that may."""
    nodes: dict[object, list[str]] = {}
    for node in result.nodes:
        for pod in node.pods:
            if pod.verdict != "drainable":
                nodes.setdefault((node.target, pod.workload, pod.verdict), []).append(node.name)
    rows: list[Row] = []
    for entry in result.ranking:
        names = tables.folding.listed(nodes[entry.target, entry.workload, "blocked"], most=2)
        details = [*obstacle_lines(entry.obstacles), *provenance_lines(entry.provenance)]
        cells = [str(entry.workload), "blocked", names, *tables.target_cell([entry.target])]
        rows.append((cells, details))
    blocking = (workload for workload in result.workloads_without_nodes if workload.pins)
    doubtful = (workload for workload in result.workloads if not workload.pins)
    others = [workload for workload in (*blocking, *doubtful) if workload.verdict != "drainable"]
    for alike in grouped(others, _workload_key).values():
        first = alike[0]
        names = tables.folding.listed(
            nodes.get((first.target, first.object, first.verdict), ()), most=2
        )
        cells = [str(first.object), STATUSES[workload_status(first)].in_table, names]
        cells += tables.target_cell(workload.target for workload in alike)
        rows.append((cells, obstacle_lines(first.obstacles)))
    return _table(("WHAT STALLS THE UPGRADE", "STATUS", "NODES"), rows, tables)


def _workload_key(workload: WorkloadVerdict) -> object:
    return workload.object, workload.verdict, tuple(obstacle_lines(workload.obstacles))


def _harms(title: str, harms: Sequence[Harm], tables: Tables) -> list[str]:
    rows: list[Row] = []
    # A lost pod or a failed Job matters more than an emptyDir, which is usually a cache.
    ordered = sorted(harms, key=lambda harm: harm.reason == "EmptyDirData")
    for alike in grouped(ordered, lambda harm: (harm.workload, harm.why, harm.nodes)).values():
        first = alike[0]
        cells = [str(first.workload), tables.folding.listed(first.nodes, most=2)]
        cells += tables.target_cell(harm.target for harm in alike)
        rows.append((cells, obstacle_lines([first])))
    return _table((title, "NODES"), rows, tables)


def _nodes(nodes: Sequence[NodeVerdict], tables: Tables) -> list[str]:
    rows: list[Row] = []
    for node in sorted(nodes, key=lambda node: list(STATUSES).index(node_status(node))):
        cells = [node.name, STATUSES[node_status(node)].in_table, node.group or "-"]
        cells += [node.kubelet_version or "-", "yes" if node.is_cordoned else "no"]
        details = list(obstacle_lines(node.obstacles))
        for verdict, words in _WAITING.items():
            if workloads := [pod.workload for pod in node.pods if pod.verdict == verdict]:
                details.append(f"{words} {tables.folding.listed(workloads)}")
        rows.append(([*cells, *tables.target_cell([node.target])], details))
    return _table(("NODE", "STATUS", "GROUP", "KUBELET", "CORDONED"), rows, tables)


def _table(headings: Sequence[str], rows: Sequence[Row], tables: Tables) -> list[str]:
    shown, hidden = tables.folding.split(rows, _MOST_ROWS)
    # Workloads from manifests have no nodes, so that column is left out.
    last = len(headings) - 1
    if not any(cells[last] for cells, _ in rows):
        headings = headings[:last]
        shown = [([*cells[:last], *cells[last + 1 :]], details) for cells, details in shown]
    return tables.table(headings, [*shown, *([more_line(len(hidden))] if hidden else [])])
