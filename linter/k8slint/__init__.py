"""k8slint's public API. Plugins and programs import from here and from nowhere below."""

from k8slint.autoscalers.annotations import Mark, marks, version_problem
from k8slint.autoscalers.budget_advice import arithmetic_of, can_count_replicas, cure_of
from k8slint.autoscalers.cluster_autoscaler import gets_stand_ins, miscounts_gated_pods
from k8slint.autoscalers.consolidation import brakes, budget_gap, node_pools
from k8slint.autoscalers.disruption import Blockage, blockage, unscalable_pods
from k8slint.autoscalers.karpenter import evicts as karpenter_evicts
from k8slint.autoscalers.obstacles import Obstacle, Reason
from k8slint.autoscalers.scale_down import (
    drain_taints,
    grace_limit,
    obstacles,
    obstacles_of,
    protection_of,
)
from k8slint.core.findings import Edit, Finding, Fix, Related, Rule, Severity
from k8slint.core.objects import Object, Place
from k8slint.core.values import as_written, dotted, entries, integer, is_placeholder
from k8slint.core.version import __version__
from k8slint.core.wording import closest, listed, plural
from k8slint.engine.hooks import hookimpl, rule
from k8slint.model import keys
from k8slint.model.budgets import Budget
from k8slint.model.cluster import Cluster
from k8slint.model.idle_budgets import idle_budgets
from k8slint.model.kinds import PodSet, WorkloadKind
from k8slint.model.orphans import broken_references
from k8slint.model.overlaps import Overlap, overlaps, shared_metrics
from k8slint.model.pods import Pod
from k8slint.model.queues import queue_label_at, queuing_of
from k8slint.model.reading import is_read
from k8slint.model.scalers import Scaler
from k8slint.model.scheduling import Taint, exclusive_claims, gates_of, is_injected, tolerations_of
from k8slint.model.validation import missed_requirements, rejections
from k8slint.model.workloads import Workload

__all__ = [
    "Blockage",
    "Budget",
    "Cluster",
    "Edit",
    "Finding",
    "Fix",
    "Mark",
    "Object",
    "Obstacle",
    "Overlap",
    "Place",
    "Pod",
    "PodSet",
    "Reason",
    "Related",
    "Rule",
    "Scaler",
    "Severity",
    "Taint",
    "Workload",
    "WorkloadKind",
    "__version__",
    "arithmetic_of",
    "as_written",
    "blockage",
    "brakes",
    "broken_references",
    "budget_gap",
    "can_count_replicas",
    "closest",
    "cure_of",
    "dotted",
    "drain_taints",
    "entries",
    "exclusive_claims",
    "gates_of",
    "gets_stand_ins",
    "grace_limit",
    "hookimpl",
    "idle_budgets",
    "integer",
    "is_injected",
    "is_placeholder",
    "is_read",
    "karpenter_evicts",
    "keys",
    "listed",
    "marks",
    "miscounts_gated_pods",
    "missed_requirements",
    "node_pools",
    "obstacles",
    "obstacles_of",
    "overlaps",
    "plural",
    "protection_of",
    "queue_label_at",
    "queuing_of",
    "rejections",
    "rule",
    "shared_metrics",
    "tolerations_of",
    "unscalable_pods",
    "version_problem",
]
