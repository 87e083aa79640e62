"""`drain` as tables for a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from k8slint.core.drain import (
    DrainResult,
    LocatedObstacle,
    NodeVerdict,
    PinningWorkload,
    Usage,
    WorkloadVerdict,
)
from k8slint.core.wording import listed, plural
from k8slint.reports.coverage import gap_lines
from k8slint.reports.drain.json import LIMIT
from k8slint.reports.terminal import Painter, printable, width_of

_STYLES = {
    "blocked": "error",
    "budget-exhausted": "error",
    "multiple-budgets": "error",
    "waits": "warning",
    "unknown": "note",
    "drainable": "good",
}
_MOST_RANKED = 20

# Cells, and the lines under them.
_Row = tuple[Sequence[str], Iterable[str]]
_Item = TypeVar("_Item", WorkloadVerdict, NodeVerdict, PinningWorkload)


def render(result: DrainResult, colour: bool = False) -> str:
    paint = Painter(colour)
    # A dump's workloads are many, and those that matter are in the ranking.
    with_nodes = {node.target for node in result.nodes}
    workloads = [w for w in result.workloads if not (w.live and w.target in with_nodes)]
    targets = sorted(with_nodes | {workload.target for workload in workloads})
    tables: dict[str, list[list[str]]] = {target: [] for target in targets}
    for target, own in _by_target(workloads):
        tables[target].append(_workloads(own, paint))
    for target, nodes in _by_target(result.nodes):
        tables[target].append(_nodes(nodes, paint))
    for target, ranking in _by_target(result.ranking):
        tables[target].append(_ranking(ranking, paint))
    if len(targets) > 1:
        for target in targets:
            tables[target][0].insert(0, paint("bold", target))

    summary = [paint("bold", line) for line in _summary(workloads, result.nodes)]
    ending = list(gap_lines(result.gaps))
    if targets:
        ending = [LIMIT, *ending, f"Judged by {result.autoscaler}.", *result.notices]
    blocks = [*chain.from_iterable(tables.values()), [*summary, *map(printable, ending)]]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _by_target(items: Iterable[_Item]) -> Iterable[tuple[str, list[_Item]]]:
    groups: dict[str, list[_Item]] = {}
    for item in items:
        groups.setdefault(item.target, []).append(item)
    return groups.items()


def _workloads(workloads: Sequence[WorkloadVerdict], paint: Painter) -> list[str]:
    rows = [
        (
            (str(w.object), "?" if w.pods is None else str(w.pods), w.verdict, w.eviction),
            _explained(w.obstacles),
        )
        for w in workloads
    ]
    return list(_table(("WORKLOAD", "PODS", "VERDICT", "EVICTION"), rows, paint))


def _nodes(nodes: Sequence[NodeVerdict], paint: Painter) -> list[str]:
    headings = ("NODE", "PODS", "VERDICT", "EVICTION", "CPU REQUESTED", "MEMORY REQUESTED")
    rows = [
        (
            (n.name, str(len(n.pods)), n.verdict, n.eviction, _cpu(n.cpu), _memory(n.memory)),
            _pins(n),
        )
        for n in nodes
    ]
    return list(_table(headings, rows, paint))


def _ranking(ranking: Sequence[PinningWorkload], paint: Painter) -> list[str]:
    rows = [
        ((str(c.workload), str(c.nodes_pinned), str(len(c.nodes_freed))), _explained(c.obstacles))
        for c in ranking[:_MOST_RANKED]
    ]
    lines = list(
        _table(("WORKLOAD TO CURE FIRST", "NODES PINNED", "PINNED BY IT ALONE"), rows, paint)
    )
    if more := len(ranking[_MOST_RANKED:]):
        lines.append(f"and {more:,} more; --format json and --format html list them all")
    return lines


def _explained(obstacles: Sequence[LocatedObstacle]) -> Iterator[str]:
    for obstacle in obstacles:
        yield f"{obstacle.reason}: {obstacle.why}" + (
            f" ({obstacle.location})" if obstacle.location else ""
        )
        if obstacle.cure:
            yield f"  cure: {obstacle.cure}"


def _pins(node: NodeVerdict) -> Iterator[str]:
    yield from _explained(node.obstacles)
    causes: dict[str, Counter[str]] = {}
    for pod in node.pods:
        if pod.pins:
            cause = pod.reason or f"eviction refused ({pod.eviction})"
        elif pod.verdict != "drainable":
            cause = f"{pod.verdict} ({pod.why})"  # The ranking explains only what pins.
        else:
            continue
        causes.setdefault(cause, Counter())[str(pod.workload)] += 1
    for cause, counts in sorted(causes.items()):
        names = (name if n == 1 else f"{name} ({n} pods)" for name, n in counts.items())
        yield f"{cause}: {listed(names, most=4)}"


def _share(usage: Usage, unit: float, suffix: str) -> str:
    requested = f"{round(usage.requested / unit, 2):g}"
    if usage.allocatable is None:
        return f"{requested}{suffix}"
    whole = f"{round(usage.allocatable / unit, 2):g}{suffix}"
    return f"{requested} of {whole} ({usage.requested / usage.allocatable:.0%})"


def _cpu(usage: Usage) -> str:
    return _share(usage, 1, "")


def _memory(usage: Usage) -> str:
    return _share(usage, 1024**3, " GiB")


def _table(headings: Sequence[str], rows: Sequence[_Row], paint: Painter) -> Iterator[str]:
    columns = zip(headings, *(cells for cells, _ in rows), strict=True)
    widths = [max(width_of(printable(cell)) for cell in column) for column in columns]

    def line(cells: Sequence[str], style: str | None = None) -> str:
        painted = []
        for cell, width in zip(cells, widths, strict=True):
            own_style, shown = style or _STYLES.get(cell), printable(cell)
            painted.append(
                (paint(own_style, cell) if own_style else shown) + " " * (width - width_of(shown))
            )
        return "  ".join(painted).rstrip()

    yield line(headings, "bold")
    for cells, details in rows:
        yield line(cells)
        yield from (f"    {paint('dim', detail)}" for detail in details)


def _summary(workloads: Sequence[WorkloadVerdict], nodes: Sequence[NodeVerdict]) -> Iterator[str]:
    if workloads or not nodes:
        yield _counts("workload", [(w.verdict, w.is_refused) for w in workloads])
    if nodes:
        yield _counts("node", [(n.verdict, any(p.is_refused for p in n.pods)) for n in nodes])


def _counts(noun: str, verdicts: Sequence[tuple[str, bool]]) -> str:
    """Each counts once, so that what is called drainable can really go."""
    counted = Counter(
        "pinned by refused evictions" if is_refused and verdict != "blocked" else verdict
        for verdict, is_refused in verdicts
    )
    words = {"waits": "waiting"}
    order = ("blocked", "pinned by refused evictions", "unknown", "waits", "drainable")
    counts = [f"{counted[each]:,} {words.get(each, each)}" for each in order if counted[each]]
    return plural(len(verdicts), noun) + (f": {', '.join(counts)}." if counts else ".")
