"""The statuses and sentences that several formats of `drain` share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from k8slint.core.drain import DrainResult, NodeVerdict, Saving, WorkloadVerdict
from k8slint.core.results import Gap
from k8slint.core.wording import plural
from k8slint.reports.coverage import all_gap_lines, gap_lines

GIB = 1024**3


class StatusWords(NamedTuple):
    in_table: str
    after_count: str


# The worst status comes first. The HTML page uses the same keys.
STATUSES = {
    "blocked": StatusWords("blocked", "blocked"),
    "refused": StatusWords("eviction refused", "with an eviction refused"),
    "stuck": StatusWords("not movable", "not movable"),
    "busy": StatusWords("not considered", "not considered"),
    "unknown": StatusWords("unknown", "unknown"),
    "waits": StatusWords("waiting", "waiting"),
    "drainable": StatusWords("drainable", "drainable"),
}
BLOCKING = ("blocked", "refused")


def node_status(node: NodeVerdict) -> str:
    """Return the key in `STATUSES` for the first thing that keeps a node from being removed."""
    placement = node.placement
    if node.verdict == "blocked":
        return "blocked"
    if any(pod.is_refused for pod in node.pods):
        return "refused"
    if placement.is_considered is False:
        return "busy"
    if placement.is_movable is False:
        return "stuck"
    is_candidacy_unknown = placement.why_considered and placement.is_considered is None
    is_pod_in_doubt = any(pod.is_in_doubt for pod in node.pods)
    if placement.doubtful or placement.missing_kinds or is_candidacy_unknown or is_pod_in_doubt:
        return "unknown"
    return node.verdict


def workload_status(workload: WorkloadVerdict) -> str:
    """Return the key in `STATUSES` that combines a workload's verdict and eviction."""
    if workload.verdict == "blocked":
        return "blocked"
    if workload.is_refused:
        return "refused"
    return "unknown" if workload.is_in_doubt else workload.verdict


def totals_line(noun: str, statuses: Sequence[str]) -> str:
    """Return a line such as `6 nodes: 2 blocked, 4 drainable.`, whose counts add up."""
    counts = Counter(statuses)
    parts = [f"{counts[key]:,} {STATUSES[key].after_count}" for key in STATUSES if counts[key]]
    return plural(len(statuses), noun) + (f": {', '.join(parts)}." if parts else ".")


def describe_saving(saving: Saving) -> str:
    """Return a phrase such as `2 nodes (8 cores, 32 GiB)`."""
    cores = round(saving.cpu, 1)
    amounts = [
        "1 core" if cores == 1 else f"{cores:,.10g} cores",
        f"{round(saving.memory / GIB, 1):,.10g} GiB",
    ]
    if saving.price is not None:
        price = f"{saving.price:,.10g}"
        amounts.append(f"{price} {saving.price_unit}" if saving.price_unit else f"price {price}")
    return f"{plural(len(saving.nodes), 'node')} ({', '.join(amounts)})"


def unchecked_lines(gaps: Sequence[Gap], verbose: bool) -> Iterator[str]:
    if verbose:
        yield from all_gap_lines(gaps)
        return
    yield from gap_lines(gaps)
    if accepted := sum(gap.state == "accepted" for gap in gaps):
        yield f"Not shown: {plural(accepted, 'input')} accepted as unchecked (use --verbose)."


def notices_of(result: DrainResult) -> Iterator[str]:
    if result.missing_kinds:
        yield (
            "Some answers are unknown because objects are missing from the dump. "
            f"Add {','.join(result.missing_kinds)} to the `kubectl get` command that makes it."
        )
    if not result.upgrade:
        yield from _placement_notices(result)
    yield from result.notices


def _placement_notices(result: DrainResult) -> Iterator[str]:
    if any(
        node.placement.is_movable is not None or node.placement.doubtful for node in result.nodes
    ):
        yield (
            "A drainable node may still stay because of its node group's minimum size "
            "or the autoscaler's delays."
        )
    elif (result.nodes or result.workloads) and "pods" not in result.missing_kinds:
        yield (
            "Pod placement was not simulated. A drainable node still stays if its "
            "utilization is high, or if its pods fit nowhere else."
        )
