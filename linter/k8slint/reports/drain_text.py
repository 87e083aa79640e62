"""`drain` as tables for a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from k8slint.core.drain import DrainResult, Hold, NodeVerdict, Usage, WorkloadVerdict
from k8slint.core.wording import listed, plural
from k8slint.reports.drain_json import LIMIT
from k8slint.reports.summary import skipped_lines
from k8slint.reports.terminal import Painter, printable, width_of

_STYLES = {
    "blocked": "error",
    "budget-exhausted": "error",
    "multiple-budgets": "error",
    "waits": "warning",
    "unknown": "note",
    "drainable": "good",
}
_MOST_CULPRITS = 20

# Cells, and the lines under them.
_Row = tuple[Sequence[str], Iterable[str]]


def render(result: DrainResult, colour: bool = False) -> str:
    paint = Painter(colour)
    blocks = _dump(result, paint) if result.nodes else _manifests(result, paint)
    ending = [LIMIT, *skipped_lines(result.skipped)]
    if result.autoscaler:
        ending.append(f"Judged by {result.autoscaler}.")
    summary = [paint("bold", _counts(result)), *map(printable, (*ending, *result.notices))]
    return "\n\n".join("\n".join(block) for block in (*blocks, summary)) + "\n"


def _manifests(result: DrainResult, paint: Painter) -> Iterator[Iterable[str]]:
    by_target: dict[str, list[WorkloadVerdict]] = {}
    for workload in result.workloads:
        by_target.setdefault(workload.target, []).append(workload)
    for target, workloads in by_target.items():
        rows = [
            (
                (str(w.object), "?" if w.pods is None else str(w.pods), w.verdict, w.eviction),
                _explained(w.holds),
            )
            for w in workloads
        ]
        heading = [paint("bold", target)] if len(by_target) > 1 else []
        yield [*heading, *_table(("WORKLOAD", "PODS", "VERDICT", "EVICTION"), rows, paint)]


def _dump(result: DrainResult, paint: Painter) -> Iterator[Iterable[str]]:
    nodes = [
        (
            (node.name, node.verdict, str(len(node.pods)), _cpu(node.cpu), _memory(node.memory)),
            _pins(node),
        )
        for node in result.nodes
    ]
    yield _table(("NODE", "VERDICT", "PODS", "CPU REQUESTED", "MEMORY REQUESTED"), nodes, paint)
    if not result.culprits:
        return
    rows = [
        ((str(c.workload), str(len(c.nodes_freed)), str(c.nodes_pinned)), _explained(c.holds))
        for c in result.culprits[:_MOST_CULPRITS]
    ]
    lines = list(
        _table(("WORKLOAD", "NODES FREED BY CURING IT ALONE", "NODES PINNED"), rows, paint)
    )
    if more := len(result.culprits[_MOST_CULPRITS:]):
        lines.append(f"and {more:,} more; --format json and --format html list them all")
    yield lines


def _explained(holds: Sequence[Hold]) -> Iterator[str]:
    for hold in holds:
        yield f"{hold.reason}: {hold.why}" + (f" ({hold.location})" if hold.location else "")
        if hold.cure:
            yield f"  cure: {hold.cure}"


def _pins(node: NodeVerdict) -> Iterator[str]:
    yield from _explained(node.holds)
    causes: dict[str, Counter[str]] = {}
    for pod in node.pods:
        if pod.verdict != "drainable" or pod.is_refused:
            refused = f"eviction refused ({pod.eviction})" if pod.is_refused else pod.verdict
            causes.setdefault(pod.reason or refused, Counter())[str(pod.workload)] += 1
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


def _counts(result: DrainResult) -> str:
    if result.nodes:
        noun, verdicts = "node", [node.verdict for node in result.nodes]
        refused = sum(n.verdict != "blocked" and bool(n.pinning_pods) for n in result.nodes)
    else:
        noun, verdicts = "workload", [workload.verdict for workload in result.workloads]
        refused = sum(
            w.verdict != "blocked" and _STYLES.get(w.eviction) == "error" for w in result.workloads
        )
    counts = ", ".join(
        f"{count:,} {verdict}" for verdict, count in sorted(Counter(verdicts).items())
    )
    also = (
        f" The Eviction API refuses pods of {refused:,} that the autoscaler does not "
        "see as blocked."
    )
    return (
        f"{plural(len(verdicts), noun)}{f': {counts}' if counts else ''}.{also if refused else ''}"
    )
