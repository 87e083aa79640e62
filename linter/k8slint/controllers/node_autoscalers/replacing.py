"""Finds what changes for a pod or an annotation when the node autoscaler is replaced."""

from collections.abc import Iterator
from typing import NamedTuple

from k8slint.controllers.budgets.disruption import blockage
from k8slint.controllers.node_autoscalers import karpenter
from k8slint.controllers.node_autoscalers.annotations import (
    AutoscalerAnnotation,
    autoscaler_annotations,
    protection,
    reader_of,
    why_ignored,
)
from k8slint.controllers.node_autoscalers.detection import running_for
from k8slint.controllers.node_autoscalers.obstacles import Obstacle, Reason
from k8slint.controllers.node_autoscalers.scale_down import obstacles_of, refusal_of
from k8slint.core.differences import EffectKind
from k8slint.core.objects import Place
from k8slint.core.settings import Autoscaler
from k8slint.model import keys
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod

_OPT_OUTS = (Reason.NOT_SAFE, Reason.WAITS, Reason.DO_NOT_DISRUPT)
_NOT_NEEDED = "remove the annotation after the migration"


class Effect(NamedTuple):
    kind: EffectKind
    place: Place
    why: str
    fix_hint: str


def pod_effects(now: Cluster, pod: Pod, other: Cluster, twin: Pod) -> Iterator[Effect]:
    """Yield the effects on a pod. `twin` is the same pod under the other autoscaler."""
    if pod.hook or pod.finished or now.size(pod).least == 0:
        return
    running = running_for(other, twin)
    if running.is_karpenter and karpenter.is_on_other_nodes(other, twin):
        if not (running_for(now, pod).is_karpenter or pod.stays_with_node):
            why = "it runs on a node group, whose nodes Karpenter does not create or remove"
            fix_hint = "select nodes by a label that a NodePool provides, or keep that node group"
            place = pod.at("nodeSelector" if "nodeSelector" in pod.spec else "affinity")
            yield Effect("left_behind", place, why, fix_hint)
        return
    old = _blocking_obstacles(now, pod)
    new = _blocking_obstacles(other, twin)
    gone = [obstacle for obstacle in old if obstacle.reason not in _reasons(new)]
    lost = next((obstacle for obstacle in old if obstacle.reason in _OPT_OUTS), None)
    if lost and not any(obstacle.reason in _OPT_OUTS for obstacle in new):
        why = f"{lost.why}, which {running} ignores"
        yield Effect("loses_protection", lost.place, why, _protection_hint(other, twin))
    elif gone and not any(_is_permanent(other, twin, obstacle) for obstacle in new):
        yield _unblocked_effect(gone, other, twin)
    if not any(obstacle.verdict == "blocked" for obstacle in old):
        for obstacle in new:
            if obstacle.verdict != "blocked" and old:
                continue
            why = obstacle.why
            if obstacle.verdict == "unknown":
                why = f"it may block its node, because {why}"
            yield Effect("starts_pinning", obstacle.place, why, obstacle.fix_hint)


def _blocking_obstacles(cluster: Cluster, pod: Pod) -> list[Obstacle]:
    """Return a pod's obstacles, including a refused eviction if that blocks its node."""
    found = list(obstacles_of(cluster, pod))
    refusal = refusal_of(cluster, pod)
    if refusal and refusal.verdict != "drainable" and refusal.reason not in _reasons(found):
        found.append(refusal)
    return found


def _reasons(obstacles: list[Obstacle]) -> set[str]:
    return {obstacle.reason for obstacle in obstacles}


def _is_permanent(cluster: Cluster, pod: Pod, obstacle: Obstacle) -> bool:
    """Return whether an obstacle is certain and lasting, unlike a PDB that is exhausted for now."""
    if obstacle.reason != Reason.BUDGET:
        return obstacle.verdict != "unknown"
    blockages = (blockage(cluster, budget) for budget in cluster.budgets_of(pod))
    return any(blocked and blocked.when != "now" for blocked in blockages)


def _unblocked_effect(old: list[Obstacle], other: Cluster, pod: Pod) -> Effect:
    """Return the effect on a pod that used to block its node without an opt-out annotation."""
    by_reason = {obstacle.reason: obstacle for obstacle in old}
    protect = _protection_hint(other, pod)
    if (bare := by_reason.get(Reason.NOT_REPLICATED)) and not pod.controller:
        why = "it has no controller, so it would be evicted and nothing would recreate it"
        return Effect(
            "loses_protection", bare.place, why, f"run it from a controller, or {protect}"
        )
    if storage := by_reason.get(Reason.LOCAL_STORAGE):
        why = f"{storage.why}, which would no longer keep it from being evicted"
        return Effect(
            "loses_protection",
            storage.place,
            why,
            f"to keep the data, use a PersistentVolumeClaim; to keep the node, {protect}",
        )
    if system := by_reason.get(Reason.SYSTEM_POD):
        why = f"{system.why}, so all its pods could be evicted at once"
        return Effect("loses_protection", system.place, why, "add a PodDisruptionBudget")
    return Effect(
        "stops_pinning",
        old[0].place,
        f"current obstacle: {old[0].why}",
        f"if it must not be evicted, {protect}",
    )


def _protection_hint(cluster: Cluster, pod: Pod) -> str:
    if running_for(cluster, pod).is_absent:
        return "add a PodDisruptionBudget, which `kubectl drain` respects"
    return f"write `{protection(running_for(cluster, pod))}` under {pod.annotations_field}"


def annotation_effects(now: Cluster, other: Cluster) -> Iterator[Effect]:
    for annotation in autoscaler_annotations(now):
        if _is_read(now, annotation) and not _is_read(other, annotation):
            reader = reader_of(other, annotation)
            why = f'{reader} does not read `{annotation.key.name}: "{annotation.value}"`'
            fix_hint = _fix_hint(annotation, reader)
            if problem := why_ignored(reader, annotation):
                why = f"{why}: {problem.why}"
                fix_hint = problem.fix_hint
            yield Effect("unread_annotations", annotation.place, why, fix_hint)


def _is_read(cluster: Cluster, annotation: AutoscalerAnnotation) -> bool:
    reader = reader_of(cluster, annotation)
    return (
        annotation.is_in_place
        and not annotation.is_misspelt
        and annotation.key.accepts(annotation.value, annotation.holder)
        and reader.name == annotation.key.reader
        and not why_ignored(reader, annotation)
    )


def _fix_hint(annotation: AutoscalerAnnotation, reader: Autoscaler) -> str:
    name = annotation.key.name
    if reader.is_absent:
        return _NOT_NEEDED
    if name in (keys.DAEMONSET_POD, keys.ENABLE_DS_EVICTION, keys.SCALE_UP_DELAY):
        return f"{reader.title} has no equivalent; {_NOT_NEEDED}"
    allows_eviction = annotation.value == ("true" if name == keys.SAFE_TO_EVICT else "false")
    if allows_eviction or name == keys.SAFE_VOLUMES:
        return f"{reader.title} does not need it; {_NOT_NEEDED}"
    return f"also add `{protection(reader, annotation.holder)}`"
