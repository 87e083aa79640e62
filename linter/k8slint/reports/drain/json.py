"""The JSON report of `drain`. Fields may be added, but must never be removed or changed."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from k8slint.core.drain import (
    DrainResult,
    LocatedObstacle,
    NodeVerdict,
    PendingPod,
    WorkloadVerdict,
)
from k8slint.core.upgrades import Harm, UpgradeEffects
from k8slint.reports.drain.provenance import ranking_fields, source_fields
from k8slint.reports.drain.totals import total_fields
from k8slint.reports.drain.wording import notices_of
from k8slint.reports.json import dumps, errors_and_gaps, location_fields

_PLATFORM_FIELDS = ("name", "title", "timeout_seconds", "on_stall", "source")


def render(result: DrainResult) -> str:
    return dumps(document(result))


def document(result: DrainResult) -> dict[str, Any]:
    return {
        "version": 1,
        "clusters": list(map(total_fields, result.clusters)),
        "workloads": [
            {
                **asdict(workload.object),
                **verdict_fields(workload),
                "pods": workload.pods,
                "obstacles": obstacle_fields(workload.obstacles),
                "target": workload.target,
                "source": source_fields(workload.provenance),
            }
            for workload in result.workloads
        ],
        "budgets": list(map(asdict, result.budgets)),
        "nodes": [_node(node) for node in result.nodes],
        "ranking": [
            {
                **asdict(entry.workload),
                "nodes_freed": entry.saving.nodes,
                "cpu_freed": entry.saving.cpu,
                "memory_freed": entry.saving.memory,
                "price_freed": entry.saving.price,
                "nodes_perhaps_freed": entry.nodes_perhaps_freed,
                "nodes_pinned_alone": entry.nodes_pinned_alone,
                "nodes_pinned": entry.nodes_pinned,
                "obstacles": obstacle_fields(entry.obstacles),
                "target": entry.target,
                **ranking_fields(entry.provenance),
            }
            for entry in result.ranking
        ],
        "pending": list(map(_pending_pod, result.pending)),
        **(_upgrade_fields(result.upgrade) if result.upgrade else {}),
        **errors_and_gaps(result.errors, result.gaps),
        "summary": {
            "autoscaler": result.autoscaler,
            "notices": list(notices_of(result)),
            "missing_kinds": result.missing_kinds,
        },
    }


def _upgrade_fields(effects: UpgradeEffects) -> dict[str, Any]:
    def entries(harms: Sequence[Harm]) -> list[dict[str, Any]]:
        return [
            {**asdict(harm.workload), **fields, "nodes": harm.nodes, "target": harm.target}
            for harm, fields in zip(harms, obstacle_fields(harms), strict=True)
        ]

    return {
        "outages": entries(effects.outages),
        "losses": entries(effects.losses),
        "platforms": [
            {name: getattr(platform, name) for name in _PLATFORM_FIELDS}
            for platform in effects.platforms
        ],
    }


def _pending_pod(pod: PendingPod) -> dict[str, Any]:
    names = ("namespace", "name", "fits", "reasons", "doubts", "gets_node", "outlook", "target")
    return {**{name: getattr(pod, name) for name in names}, "workload": asdict(pod.workload)}


def _node(node: NodeVerdict) -> dict[str, Any]:
    placement = node.placement
    return {
        "name": node.name,
        "verdict": node.verdict,
        "reason": node.reason,
        "eviction": node.eviction,
        "blocking_pods": [pod.name for pod in node.pods if pod.verdict == "blocked"],
        "waiting_pods": [pod.name for pod in node.pods if pod.verdict == "waits"],
        "unevictable_pods": [pod.name for pod in node.pods if pod.is_refused],
        "obstacles": obstacle_fields(node.obstacles),
        "pods": len(node.pods),
        "cpu": asdict(node.cpu),
        "memory": asdict(node.memory),
        "instance_type": node.instance_type,
        "group": node.group,
        "kubelet_version": node.kubelet_version,
        "cordoned": node.is_cordoned,
        "considered": placement.is_considered,
        "why_considered": placement.why_considered,
        "utilization": placement.utilization,
        "threshold": placement.threshold,
        "movable": placement.is_movable,
        "moves": placement.moves,
        "homeless_pods": sorted(placement.homeless),
        "homeless_reasons": placement.homeless,
        "doubts": placement.doubtful,
        "notes": (*node.delays, *placement.notes),
        "target": node.target,
    }


def verdict_fields(workload: WorkloadVerdict) -> dict[str, Any]:
    return {
        "verdict": workload.verdict,
        "reason": workload.reason,
        "eviction": workload.eviction,
        "unevictable": workload.is_refused,
    }


def obstacle_fields(obstacles: Sequence[LocatedObstacle | Harm]) -> list[dict[str, Any]]:
    return [
        {
            "reason": obstacle.reason,
            "why": obstacle.why,
            "cure": obstacle.fix_hint,
            "location": location_fields(obstacle.location),
        }
        for obstacle in obstacles
    ]
