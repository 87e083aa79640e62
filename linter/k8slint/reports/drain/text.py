"""The text report of `drain`: the totals, what to fix first, and then the nodes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from k8slint.core.drain import (
    DrainResult,
    NodeVerdict,
    PendingPod,
    PinningWorkload,
    WorkloadVerdict,
)
from k8slint.core.grouping import grouped
from k8slint.core.wording import plural
from k8slint.reports.drain.folding import Folding, more_line
from k8slint.reports.drain.provenance import provenance_lines, without_manifests
from k8slint.reports.drain.tables import Row, cpu_share, memory_share, obstacle_lines, table
from k8slint.reports.drain.totals import total_lines
from k8slint.reports.drain.wording import (
    BLOCKING,
    STATUSES,
    describe_saving,
    node_status,
    notices_of,
    totals_line,
    unchecked_lines,
    workload_status,
)
from k8slint.reports.summary import autoscaler_line
from k8slint.reports.terminal import Painter, paragraphs, printable

T = TypeVar("T")

# Without `--verbose`, these limits shorten the lists.
_MOST_FIXES = 5
_MOST_BLOCKED = 10
_MOST_WITH_OTHER_STATUS = 3
_MOST_PENDING = 5
_MOST_UNPLACED = 3

_SCALE_UP = {
    True: "a node would be added",
    False: "no node would be added",
    None: "a node may be added",
}

# The reason, explanation and fix of an obstacle that is not a pod's, with the nodes that have it.
_OwnObstacle = tuple[tuple[str, str, str], list[NodeVerdict]]


def render(result: DrainResult, colour: bool = False, verbose: bool = False) -> str:
    result = without_manifests(result)
    # A dump has many workloads, and those that block a node are already in the ranking.
    workloads = result.workloads_without_nodes
    paint = Painter(colour)
    tables = Tables(paint, Folding(verbose), has_several_targets(result))
    blocks = [
        [paint("bold", line) for line in _totals(workloads, result)],
        *tables.fixes(result),
        tables.workloads(workloads),
        tables.nodes(result.nodes),
        tables.pending(result.pending),
        closing_lines(result, verbose),
    ]
    return paragraphs(filter(None, blocks))


def has_several_targets(result: DrainResult) -> bool:
    targets = {workload.target for workload in result.workloads}
    return len(targets.union(node.target for node in result.nodes)) > 1


def closing_lines(result: DrainResult, verbose: bool) -> list[str]:
    lines = list(unchecked_lines(result.gaps, verbose))
    if result.nodes or result.workloads or result.pending:
        # The notices about placement do not help the reader of a report that has no nodes.
        notices = notices_of(result) if result.nodes or result.pending else result.notices
        lines += [autoscaler_line(result.autoscaler), *notices]
    return list(map(printable, lines))


def _totals(workloads: Sequence[WorkloadVerdict], result: DrainResult) -> Iterator[str]:
    for total in result.clusters:
        yield from total_lines(total)
    if result.nodes:
        yield totals_line("node", list(map(node_status, result.nodes)))
    if workloads or not result.nodes:
        yield totals_line("workload", list(map(workload_status, workloads)))
    if result.pending:
        counts = Counter(map(_pending_outcome, result.pending))
        parts = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.most_common())
        yield f"{plural(len(result.pending), 'Pending pod')}: {parts}."


def _pending_outcome(pod: PendingPod) -> str:
    if pod.fits:
        return "would fit on an existing node"
    if pod.gets_node is None:
        return "unknown"
    return "would get a new node" if pod.gets_node else "would get no new node"


@dataclass(frozen=True)
class Tables:
    """Makes the tables of the report. A table without rows has no lines."""

    paint: Painter
    folding: Folding
    shows_targets: bool

    def fixes(self, result: DrainResult) -> list[list[str]]:
        """Return the tables of what to fix. The one whose first row blocks more nodes is first."""
        causes = _nodes_by_own_obstacle(result.nodes)
        tables = [self._ranking(result.ranking), self._node_settings(causes)]
        if causes and result.ranking and len(causes[0][1]) > result.ranking[0].nodes_pinned:
            tables.reverse()
        return tables

    def workloads(self, workloads: Sequence[WorkloadVerdict]) -> list[str]:
        rows: list[Row | str] = []
        for status, same_status in _by_status(workloads, workload_status):
            # A workload that is the same in several targets has one row.
            groups = list(grouped(same_status, _workload_key).values())
            groups.sort(key=lambda group: not group[0].obstacles)
            shown, hidden = self.folding.split(groups, _limit(status))
            for group in shown:
                first = group[0]
                pods = "?" if first.pods is None else str(first.pods)
                cells = [str(first.object), pods, STATUSES[status].in_table]
                cells += self.target_cell(workload.target for workload in group)
                rows.append((cells, obstacle_lines(first.obstacles)))
            if hidden:
                rows.append(more_line(sum(map(len, hidden)), STATUSES[status].after_count))
        return self.table(("WORKLOAD", "PODS", "STATUS"), rows)

    def nodes(self, nodes: Sequence[NodeVerdict]) -> list[str]:
        rows: list[Row | str] = []
        for status, same_status in _by_status(nodes, node_status):
            shown, hidden = self.folding.split(same_status, _limit(status))
            for node in shown:
                cells = [node.name, STATUSES[status].in_table, str(len(node.pods))]
                cells += [cpu_share(node.cpu), memory_share(node.memory)]
                cells += self.target_cell([node.target])
                rows.append((cells, [*self._blockers(node), *self._placement(node)]))
            if hidden:
                rows.append(more_line(len(hidden), STATUSES[status].after_count))
        return self.table(("NODE", "STATUS", "PODS", "CPU REQUESTED", "MEMORY REQUESTED"), rows)

    def pending(self, pods: Sequence[PendingPod]) -> list[str]:
        """Return the table of Pending pods. A workload's pods with the same result share a row."""
        groups = list(grouped(pods, _pending_key).values())
        groups.sort(key=lambda group: bool(group[0].fits or group[0].gets_node))
        shown, hidden = self.folding.split(groups, _MOST_PENDING)
        rows: list[Row | str] = []
        for group in shown:
            first = group[0]
            names = self.folding.listed((f"{pod.namespace}/{pod.name}" for pod in group), most=2)
            fits = "unknown" if first.fits is None else self.folding.listed(first.fits) or "no node"
            details = [*first.doubts, f"{_SCALE_UP[first.gets_node]}: {first.outlook}"]
            if first.reasons:
                details.insert(0, f"excluded: {', '.join(first.reasons)}")
            rows.append(([names, fits, *self.target_cell([first.target])], details))
        if hidden:
            rows.append(more_line(sum(map(len, hidden)), "Pending pods"))
        return self.table(("PENDING POD", "FITS ON"), rows)

    def _ranking(self, ranking: Sequence[PinningWorkload]) -> list[str]:
        shown, hidden = self.folding.split(ranking, _MOST_FIXES)
        rows: list[Row | str] = []
        for entry in shown:
            cells = [str(entry.workload), f"{entry.nodes_pinned:,}", _freed(entry)]
            details = [*obstacle_lines(entry.obstacles), *provenance_lines(entry.provenance)]
            rows.append(([*cells, *self.target_cell([entry.target])], details))
        if hidden:
            rows.append(more_line(len(hidden), "workloads to fix"))
        return self.table(("WORKLOAD TO FIX FIRST", "NODES BLOCKED", "THIS FIX ALONE FREES"), rows)

    def _node_settings(self, causes: Sequence[_OwnObstacle]) -> list[str]:
        shown, hidden = self.folding.split(causes, _MOST_FIXES)
        rows: list[Row | str] = []
        for (reason, why, fix_hint), nodes in shown:
            cells = [reason, f"{len(nodes):,}", *self.target_cell(node.target for node in nodes)]
            rows.append((cells, [why, f"  fix: {fix_hint}"] if fix_hint else [why]))
        if hidden:
            rows.append(more_line(len(hidden), "settings"))
        return self.table(("SETTING TO FIX", "NODES BLOCKED"), rows)

    def _blockers(self, node: NodeVerdict) -> Iterator[str]:
        """Yield what blocks or delays a node. The tables of fixes explain what blocks it."""
        for reason in dict.fromkeys(obstacle.reason for obstacle in node.obstacles):
            yield f"{reason}: a setting of the node or its autoscaler"
        yield from (f"waits ({why})" for why in node.delays)
        pod_counts: dict[str, Counter[str]] = {}
        for pod in node.pods:
            if pod.pins:
                cause = pod.reason or f"eviction refused ({pod.eviction})"
            elif pod.is_in_doubt or pod.verdict != "drainable":
                cause = f"{'unknown' if pod.is_in_doubt else pod.verdict} ({pod.why})"
            else:
                continue
            pod_counts.setdefault(cause, Counter())[str(pod.workload)] += 1
        for cause, counts in sorted(pod_counts.items()):
            names = [name if n == 1 else f"{name} ({n} pods)" for name, n in counts.items()]
            yield f"{cause}: {self.folding.listed(names)}"

    def _placement(self, node: NodeVerdict) -> Iterator[str]:
        placement = node.placement
        if placement.is_considered is False and not node.obstacles:
            yield f"not considered: {placement.why_considered}"
        elif placement.is_considered is None and placement.why_considered:
            yield f"may not be considered: {placement.why_considered}"
        reasons_by_pod = placement.homeless or placement.doubtful
        label = "no other node can run" if placement.homeless else "no other node is known to suit"
        workloads = {pod.name: pod.workload for pod in node.pods}
        groups = grouped(reasons_by_pod, lambda name: (workloads[name], reasons_by_pod[name]))
        shown, hidden = self.folding.split(list(groups.values()), _MOST_UNPLACED)
        for names in shown:
            reasons = ", ".join(reasons_by_pod[names[0]])
            yield f"{label} {self.folding.listed(names, most=2)}: {reasons}"
        if hidden:
            yield more_line(sum(map(len, hidden)), "such pods")
        # The notes say how a drain would go, which matters only if the drain can start.
        if self.folding.verbose or node_status(node) not in (*BLOCKING, "busy"):
            yield from placement.notes

    def target_cell(self, targets: Iterable[str]) -> list[str]:
        return [self.folding.listed(targets)] if self.shows_targets else []

    def table(self, headings: Sequence[str], rows: Sequence[Row | str]) -> list[str]:
        if not rows:
            return []
        return table([*headings, *self.target_cell(["TARGET"])], rows, self.paint)


def _nodes_by_own_obstacle(nodes: Sequence[NodeVerdict]) -> list[_OwnObstacle]:
    found: dict[tuple[str, str, str], list[NodeVerdict]] = {}
    for node in nodes:
        for obstacle in node.obstacles:
            why = f"{obstacle.why} ({obstacle.location})" if obstacle.location else obstacle.why
            found.setdefault((obstacle.reason, why, obstacle.fix_hint), []).append(node)
    return sorted(found.items(), key=lambda entry: -len(entry[1]))


def _by_status(items: Iterable[T], status_of: Callable[[T], str]) -> list[tuple[str, list[T]]]:
    """Return the items that have each status, with the worst status first."""
    groups = grouped(items, status_of)
    return [(status, groups[status]) for status in STATUSES if status in groups]


def _limit(status: str) -> int:
    return _MOST_BLOCKED if status in BLOCKING else _MOST_WITH_OTHER_STATUS


def _workload_key(workload: WorkloadVerdict) -> object:
    return workload.object, workload.pods, tuple(obstacle_lines(workload.obstacles))


def _pending_key(pod: PendingPod) -> object:
    return pod.target, pod.workload, pod.fits, pod.reasons, pod.doubts, pod.outlook


def _freed(entry: PinningWorkload) -> str:
    """Return what fixing one workload frees, or why that frees nothing."""
    uncertain = len(entry.nodes_perhaps_freed)
    if entry.saving.nodes:
        return describe_saving(entry.saving) + (f", maybe {uncertain:,} more" if uncertain else "")
    if uncertain:
        return f"maybe {plural(uncertain, 'node')}"
    if entry.nodes_pinned_alone:
        return "no node (still not considered or not movable)"
    return "no node (other blockers remain)"
