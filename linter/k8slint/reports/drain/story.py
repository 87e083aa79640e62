"""The text report of `drain --node`, which follows the order of the autoscaler's own checks."""

from collections.abc import Iterable, Iterator

from k8slint.core.drain import DrainResult, NodeVerdict, PinningWorkload, PodVerdict
from k8slint.core.wording import plural
from k8slint.reports.drain.folding import Folding
from k8slint.reports.drain.provenance import provenance_lines, without_manifests
from k8slint.reports.drain.tables import cpu_share, memory_share, obstacle_lines, table
from k8slint.reports.drain.text import Tables, closing_lines, has_several_targets
from k8slint.reports.drain.wording import describe_saving, node_status, totals_line
from k8slint.reports.terminal import Painter, paragraphs, printable

_ANSWERS = {True: "Yes", False: "No", None: "Unknown"}
_OUTCOMES = {
    "blocked": "stays: a pod or a setting blocks its removal",
    "refused": "stays: the Eviction API refuses to evict one of its pods",
    "busy": "stays: the autoscaler does not consider it for removal",
    "stuck": "stays: its pods do not fit on the other nodes",
    "unknown": "may stay: the dump does not have enough information to decide",
    "waits": "can be removed later, because the autoscaler waits for a pod or a setting",
    "drainable": "can be removed",
}


def render(result: DrainResult, colour: bool = False, verbose: bool = False) -> str:
    if not result.nodes:
        return ""
    paint = Painter(colour)
    shows_targets = has_several_targets(without_manifests(result))
    blocks: list[Iterable[str]] = []
    if len(result.nodes) > 1:
        blocks.append([paint("bold", totals_line("node", list(map(node_status, result.nodes))))])
    for node in result.nodes:
        name = f"{node.name} in {node.target}" if shows_targets else node.name
        outcome = f"Node {name} {_OUTCOMES[node_status(node)]}."
        blocks.append([paint("bold", outcome), printable(_size(node))])
        blocks += _details(node, result, paint)
    blocks.append(Tables(paint, Folding(verbose), shows_targets).pending(result.pending))
    blocks.append(closing_lines(result, verbose))
    return paragraphs(filter(None, blocks))


def _size(node: NodeVerdict) -> str:
    instance_type = f"Instance type: {node.instance_type}. " if node.instance_type else ""
    if "pods" in node.placement.missing_kinds:
        return f"{instance_type}Its pods are not in the dump."
    return (
        f"{instance_type}It has {plural(len(node.pods), 'pod')}. "
        f"CPU requested: {cpu_share(node.cpu)}. Memory requested: {memory_share(node.memory)}."
    )


def _details(node: NodeVerdict, result: DrainResult, paint: Painter) -> Iterator[list[str]]:
    for question, answer, details in _questions(node, result):
        heading = paint("bold", f"{question} {_ANSWERS[answer]}.")
        yield [heading, *(f"  {printable(detail)}" for detail in details if detail)]
    rows = [
        ((pod.name, pod.verdict, pod.eviction, _destination(node, pod)), ()) for pod in node.pods
    ]
    if rows:
        yield table(("POD", "AUTOSCALER", "EVICTION API", "WOULD GO TO"), rows, paint)


def _questions(
    node: NodeVerdict, result: DrainResult
) -> Iterator[tuple[str, bool | None, Iterable[str]]]:
    """Yield each question with its answer and the lines that explain the answer."""
    placement = node.placement
    question = "Would the autoscaler consider it for removal?"
    if node.obstacles:
        yield question, False, obstacle_lines(node.obstacles)
    else:
        yield (
            question,
            placement.is_considered,
            [placement.why_considered, *(f"But it waits: {why}" for why in node.delays)],
        )
    yield "Does a pod block it?", _is_blocked_by_pod(node), _blockers(node, result)
    reasons_by_pod = {**placement.homeless, **placement.doubtful}
    lines = [f"{name}: {', '.join(reasons)}" for name, reasons in reasons_by_pod.items()]
    yield "Do its pods fit on other nodes?", placement.is_movable, [*lines, *placement.notes]


def _is_blocked_by_pod(node: NodeVerdict) -> bool | None:
    if any(pod.pins for pod in node.pods):
        return True
    return None if node.verdict == "unknown" or any(pod.is_in_doubt for pod in node.pods) else False


def _blockers(node: NodeVerdict, result: DrainResult) -> Iterator[str]:
    blocking = {pod.workload for pod in node.pods if pod.pins}
    for entry in result.ranking:
        if entry.target == node.target and entry.workload in blocking:
            yield str(entry.workload)
            yield from (f"  {line}" for line in obstacle_lines(entry.obstacles))
            yield from (f"  {line}" for line in provenance_lines(entry.provenance))
            yield f"  {_effect_of_fix(entry, node)}"
    for pod in node.pods:
        if not pod.pins and (pod.is_in_doubt or pod.verdict != "drainable"):
            yield f"{pod.name}: {'unknown' if pod.is_in_doubt else pod.verdict} ({pod.why})"


def _effect_of_fix(entry: PinningWorkload, node: NodeVerdict) -> str:
    if node.name in entry.saving.nodes:
        return f"Fixing this workload frees {describe_saving(entry.saving)}."
    verb = "may" if node.name in entry.nodes_perhaps_freed else "would not"
    return f"Fixing only this workload {verb} free this node."


def _destination(node: NodeVerdict, pod: PodVerdict) -> str:
    placement = node.placement
    if pod.name in placement.homeless:
        return "no node"
    was_simulated = placement.is_movable is not None or placement.doubtful
    if pod.name in placement.doubtful or not was_simulated:
        return "unknown"
    return placement.moves.get(pod.name, "(needs no node)")
