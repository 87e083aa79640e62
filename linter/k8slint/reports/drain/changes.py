"""The reports of `drain --since`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from k8slint.core.differences import DrainChanges, WorkloadChange
from k8slint.core.drain import LocatedObstacle, WorkloadVerdict
from k8slint.core.grouping import grouped
from k8slint.core.wording import plural
from k8slint.reports.changes import since_words
from k8slint.reports.drain.folding import Folding, more_line
from k8slint.reports.drain.frames import framed_markdown, framed_text, markdown_section
from k8slint.reports.drain.json import obstacle_fields, verdict_fields
from k8slint.reports.drain.tables import obstacle_lines, table
from k8slint.reports.drain.wording import STATUSES, unchecked_lines, workload_status
from k8slint.reports.json import dumps, errors_and_gaps, gap_fields
from k8slint.reports.summary import autoscaler_line
from k8slint.reports.terminal import Painter

_HEADINGS = ("Workload", "Pods", "Status", "Target")
# Without `--verbose`, the text has this many rows besides the workloads that become blocked.
_MOST_OTHER_ROWS = 10

# The same change to one workload, in each of the targets that have it. It is shown as one row.
_Group = Sequence[WorkloadChange]


def render_text(result: DrainChanges, colour: bool = False, verbose: bool = False) -> str:
    paint = Painter(colour)
    folding = Folding(verbose)
    blocking, others = _groups(result)
    shown, hidden = folding.split(others, _MOST_OTHER_ROWS)
    blocks = []
    for title, groups in _by_environments([*blocking, *shown], folding):
        rows = [(_cells(group, folding), obstacle_lines(_obstacles(group[0]))) for group in groups]
        lines = table([heading.upper() for heading in _HEADINGS], rows, paint)
        blocks.append([paint("bold", title), *lines] if title else lines)
    if hidden:
        blocks.append([more_line(sum(map(len, hidden)), "changed workloads")])
    return framed_text([_headline(result)], blocks, _notes(result, verbose), paint)


def render_markdown(result: DrainChanges, verbose: bool = False) -> str:
    folding = Folding(verbose)
    blocking, others = _groups(result)
    lines = []
    for title, groups in _by_environments([*blocking, *others], folding):
        rows = []
        for group in groups:
            obstacles = _obstacles(group[0])
            whys = "; ".join(obstacle.why for obstacle in obstacles)
            fixes = dict.fromkeys(obstacle.fix_hint for obstacle in obstacles if obstacle.fix_hint)
            rows.append((*_cells(group, folding), whys, "; ".join(fixes)))
        lines += markdown_section(title, (*_HEADINGS, "Why", "Fix"), rows, verbose)
    return framed_markdown([_headline(result)], lines, _notes(result, verbose), result.errors)


def render_json(result: DrainChanges) -> str:
    changes = [
        {
            **asdict(change.latest.object),
            "target": change.latest.target,
            "environment": change.environment,
            "before": _fields(change.before),
            "after": _fields(change.after),
        }
        for change in result.changes
    ]
    return dumps(
        {
            "version": 1,
            "since": {"reference": result.reference, "base": result.base},
            "changes": changes,
            **errors_and_gaps(result.errors, result.gaps),
            "newly_unchecked": list(map(gap_fields, result.newly_unchecked)),
            "summary": {"autoscaler": result.autoscaler, "notices": result.notices},
        }
    )


def _fields(workload: WorkloadVerdict | None) -> dict[str, Any] | None:
    if workload is None:
        return None
    return {
        **verdict_fields(workload),
        "min_pods": workload.scale_range[0],
        "max_pods": workload.scale_range[1],
        "obstacles": obstacle_fields(workload.obstacles),
    }


def _groups(result: DrainChanges) -> tuple[list[_Group], list[_Group]]:
    """Return the rows of the workloads that can no longer be drained, and the other rows."""

    def shown_text(change: WorkloadChange) -> object:
        transitions = _transition(change, _pod_range), _transition(change, _status)
        return change.latest.object, transitions, tuple(obstacle_lines(_obstacles(change)))

    groups = grouped(result.changes, shown_text).values()
    return (
        [group for group in groups if group[0].starts_pinning],
        [group for group in groups if not group[0].starts_pinning],
    )


def _by_environments(groups: list[_Group], folding: Folding) -> Iterator[tuple[str, list[_Group]]]:
    """Yield the title and the rows of each section. A title names the rows' environments."""

    def environments(group: _Group) -> tuple[str, ...]:
        return tuple(dict.fromkeys(change.environment or "" for change in group))

    sections = grouped(groups, environments)
    for names, rows in sections.items():
        # Without a title, a section would seem to belong to the environment above it.
        if any(names) or len(sections) > 1:
            yield folding.listed((name or "(no environment)" for name in names), most=5), rows
        else:
            yield "", rows


def _obstacles(change: WorkloadChange) -> Sequence[LocatedObstacle]:
    return change.after.obstacles if change.after else ()


def _cells(group: _Group, folding: Folding) -> tuple[str, ...]:
    first = group[0]
    targets = folding.listed(change.latest.target for change in group)
    pods = _transition(first, _pod_range)
    return str(first.latest.object), pods, _transition(first, _status), targets


def _transition(change: WorkloadChange, describe: Callable[[WorkloadVerdict], str]) -> str:
    """Return `before -> after`, or one description if the two are the same."""
    sides = (describe(side) if side else "absent" for side in (change.before, change.after))
    return " -> ".join(dict.fromkeys(sides))


def _pod_range(workload: WorkloadVerdict) -> str:
    bounds = ("?" if bound is None else str(bound) for bound in workload.scale_range)
    return "..".join(dict.fromkeys(bounds))


def _status(workload: WorkloadVerdict) -> str:
    status = STATUSES[workload_status(workload)].in_table
    if workload.reason:
        return f"{status} ({workload.reason})"
    if workload.is_refused:
        return f"{status} ({workload.eviction})"
    return status if workload.eviction == "allowed" else f"{status} (eviction {workload.eviction})"


def _headline(result: DrainChanges) -> str:
    since = since_words(result.reference, result.base)
    if not result.changes:
        return f"Since {since}, no checked workload changed its status or its number of pods."
    blocking = sum(change.starts_pinning for change in result.changes)
    return (
        f"Since {since}, the status or the number of pods changed for "
        f"{plural(len(result.changes), 'workload')}; {blocking:,} can no longer be drained."
    )


def _notes(result: DrainChanges, verbose: bool) -> Iterator[str]:
    if result.newly_unchecked:
        yield "Newly unchecked:"
        yield from (f"  - {gap.path}: {gap.reason}" for gap in result.newly_unchecked)
    older_gaps = [gap for gap in result.gaps if gap not in result.newly_unchecked]
    yield from unchecked_lines(older_gaps, verbose)
    if result.autoscaler:
        yield autoscaler_line(result.autoscaler)
    yield from result.notices
