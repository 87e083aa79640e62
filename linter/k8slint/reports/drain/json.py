"""`drain` for programs. The document may gain fields, and never loses or changes one."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from k8slint.core.drain import DrainResult, LocatedObstacle, NodeVerdict
from k8slint.reports.json import dumps, errors_and_gaps, location_fields

LIMIT = (
    "This does not simulate where pods would go: a drainable node still stays if it is busy, "
    "or if its pods fit nowhere else."
)


def render(result: DrainResult) -> str:
    return dumps(document(result))


def document(result: DrainResult) -> dict[str, Any]:
    return {
        "version": 1,
        "workloads": [
            {
                **asdict(workload.object),
                "verdict": workload.verdict,
                "reason": workload.reason,
                "eviction": workload.eviction,
                "unevictable": workload.is_refused,
                "pods": workload.pods,
                "obstacles": _obstacles(workload.obstacles),
                "target": workload.target,
            }
            for workload in result.workloads
        ],
        "budgets": [
            {
                "namespace": budget.namespace,
                "name": budget.name,
                "disruptions_allowed": budget.disruptions_allowed,
                "made_for": asdict(budget.made_for) if budget.made_for else None,
                "target": budget.target,
            }
            for budget in result.budgets
        ],
        "nodes": [_node(node) for node in result.nodes],
        "ranking": [
            {
                **asdict(entry.workload),
                "nodes_freed": entry.nodes_freed,
                "nodes_pinned": entry.nodes_pinned,
                "obstacles": _obstacles(entry.obstacles),
                "target": entry.target,
            }
            for entry in result.ranking
        ],
        **errors_and_gaps(result.errors, result.gaps),
        "summary": {"autoscaler": result.autoscaler, "notices": [LIMIT, *result.notices]},
    }


def _node(node: NodeVerdict) -> dict[str, Any]:
    return {
        "name": node.name,
        "verdict": node.verdict,
        "reason": node.reason,
        "eviction": node.eviction,
        "blocking_pods": [pod.name for pod in node.pods_that("blocked")],
        "waiting_pods": [pod.name for pod in node.pods_that("waits")],
        "unevictable_pods": [pod.name for pod in node.pods if pod.is_refused],
        "obstacles": _obstacles(node.obstacles),
        "pods": len(node.pods),
        "cpu": asdict(node.cpu),
        "memory": asdict(node.memory),
        "target": node.target,
    }


def _obstacles(obstacles: Sequence[LocatedObstacle]) -> list[dict[str, Any]]:
    return [
        {
            "reason": obstacle.reason,
            "why": obstacle.why,
            "cure": obstacle.cure,
            "location": location_fields(obstacle.location) if obstacle.location else None,
        }
        for obstacle in obstacles
    ]
