"""k8slint's public API. Plugins and programs import from here and from nowhere below."""

from k8slint.controllers.admission.scalers import scaler_rejections
from k8slint.controllers.admission.validation import missed_requirements, rejections
from k8slint.controllers.budgets.advice import arithmetic_of, can_count_replicas, cure_of
from k8slint.controllers.budgets.disruption import Blockage, blockage, unscalable_pods
from k8slint.controllers.kueue import DeadEnd, cluster_queue_of, dead_end, lacks_quota
from k8slint.controllers.node_autoscalers.annotations import Mark, marks, version_problem
from k8slint.controllers.node_autoscalers.cluster_autoscaler import (
    gets_stand_ins,
    is_expendable,
    miscounts_gated_pods,
    system_pod_timeout,
)
from k8slint.controllers.node_autoscalers.consolidation import brakes, budget_gap, node_pools
from k8slint.controllers.node_autoscalers.karpenter import evicts as karpenter_evicts
from k8slint.controllers.node_autoscalers.obstacles import Obstacle, Reason
from k8slint.controllers.node_autoscalers.scale_down import (
    drain_taints,
    grace_limit,
    obstacles,
    obstacles_of,
    protection_of,
)
from k8slint.controllers.scheduler.provisioning import mismatches as pool_mismatches
from k8slint.controllers.scheduler.provisioning import opts_out as opts_out_of_karpenter
from k8slint.controllers.scheduler.provisioning import refusal as karpenter_refusal
from k8slint.controllers.scheduler.scheduling import (
    Taint,
    exclusive_claims,
    gate_meant,
    gates_of,
    is_injected,
    is_removed_by_something,
    node_pin,
    priority_of,
    tolerations_of,
)
from k8slint.core.findings import Edit, Finding, Fix, Related, Rule, Severity
from k8slint.core.objects import Object, Place
from k8slint.core.results import (
    Diagnostic,
    Format,
    Location,
    ObjectName,
    Problem,
    Result,
    UsageError,
)
from k8slint.core.units import quantity
from k8slint.core.values import as_written, dotted, entries, integer, is_placeholder, text
from k8slint.core.version import __version__
from k8slint.core.wording import closest, listed, plural
from k8slint.engine.api import lint
from k8slint.engine.plugins.hooks import hookimpl, rule
from k8slint.model import keys
from k8slint.model.budgets import Budget
from k8slint.model.cluster import Cluster
from k8slint.model.gitops import replicas_are_ignored
from k8slint.model.idle_budgets import idle_budgets
from k8slint.model.kinds import PodSet, WorkloadKind, each
from k8slint.model.orphans import broken_references
from k8slint.model.overlaps import Overlap, overlaps, shared_metrics
from k8slint.model.pods import INJECTED, Pod
from k8slint.model.queues import Queuing, queue_label_at, queuing_of
from k8slint.model.reading import is_read
from k8slint.model.resources import containers_of, is_set_by_vpa, pod_level_requests, requests_of
from k8slint.model.scale_targets import (
    MissingTarget,
    missing_targets,
    scalers_sharing_a_target,
    unscalable_targets,
)
from k8slint.model.scalers import ResourceMetric, Scaler
from k8slint.model.workloads import Workload

__all__ = [
    "INJECTED",
    "Blockage",
    "Budget",
    "Cluster",
    "DeadEnd",
    "Diagnostic",
    "Edit",
    "Finding",
    "Fix",
    "Format",
    "Location",
    "Mark",
    "MissingTarget",
    "Object",
    "ObjectName",
    "Obstacle",
    "Overlap",
    "Place",
    "Pod",
    "PodSet",
    "Problem",
    "Queuing",
    "Reason",
    "Related",
    "ResourceMetric",
    "Result",
    "Rule",
    "Scaler",
    "Severity",
    "Taint",
    "UsageError",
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
    "cluster_queue_of",
    "containers_of",
    "cure_of",
    "dead_end",
    "dotted",
    "drain_taints",
    "each",
    "entries",
    "exclusive_claims",
    "gate_meant",
    "gates_of",
    "gets_stand_ins",
    "grace_limit",
    "hookimpl",
    "idle_budgets",
    "integer",
    "is_expendable",
    "is_injected",
    "is_placeholder",
    "is_read",
    "is_removed_by_something",
    "is_set_by_vpa",
    "karpenter_evicts",
    "karpenter_refusal",
    "keys",
    "lacks_quota",
    "lint",
    "listed",
    "marks",
    "miscounts_gated_pods",
    "missed_requirements",
    "missing_targets",
    "node_pin",
    "node_pools",
    "obstacles",
    "obstacles_of",
    "opts_out_of_karpenter",
    "overlaps",
    "plural",
    "pod_level_requests",
    "pool_mismatches",
    "priority_of",
    "protection_of",
    "quantity",
    "queue_label_at",
    "queuing_of",
    "rejections",
    "replicas_are_ignored",
    "requests_of",
    "rule",
    "scaler_rejections",
    "scalers_sharing_a_target",
    "shared_metrics",
    "system_pod_timeout",
    "text",
    "tolerations_of",
    "unscalable_pods",
    "unscalable_targets",
    "version_problem",
]
