"""k8slint's public API. Plugins and programs import from here and from nowhere below."""

from k8slint.autoscalers.cluster_autoscaler import gets_stand_ins, miscounts_gated_pods
from k8slint.autoscalers.disruption import Blockage, blockage, replicas_needed
from k8slint.autoscalers.karpenter import evicts as karpenter_evicts
from k8slint.autoscalers.obstacles import Obstacle, Reason
from k8slint.autoscalers.scale_down import obstacles, obstacles_of
from k8slint.core.findings import Edit, Finding, Fix, Related, Rule, Severity
from k8slint.core.objects import Object, Place
from k8slint.core.values import dotted
from k8slint.core.version import __version__
from k8slint.core.wording import listed, plural
from k8slint.engine.hooks import hookimpl, rule
from k8slint.model import keys
from k8slint.model.budgets import Budget
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import PodSet, WorkloadKind
from k8slint.model.orphans import broken_references
from k8slint.model.overlaps import Overlap, overlaps, shared_metrics
from k8slint.model.pods import Pod
from k8slint.model.queues import queuing_of
from k8slint.model.reading import is_read
from k8slint.model.scalers import Scaler
from k8slint.model.scheduling import gates_of, is_injected
from k8slint.model.validation import missed_requirements, rejections
from k8slint.model.workloads import Workload

__all__ = [
    "Blockage",
    "Budget",
    "Cluster",
    "Edit",
    "Finding",
    "Fix",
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
    "Workload",
    "WorkloadKind",
    "__version__",
    "blockage",
    "broken_references",
    "dotted",
    "gates_of",
    "gets_stand_ins",
    "hookimpl",
    "is_injected",
    "is_read",
    "karpenter_evicts",
    "keys",
    "listed",
    "miscounts_gated_pods",
    "missed_requirements",
    "obstacles",
    "obstacles_of",
    "overlaps",
    "plural",
    "queuing_of",
    "rejections",
    "replicas_needed",
    "rule",
    "shared_metrics",
]
