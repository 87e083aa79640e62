"""k8slint's built-in rules: a plugin like any other."""

from k8slint import Rule, hookimpl
from k8slint_rules.annotations.foreign_annotation import foreign_annotation
from k8slint_rules.annotations.invalid_annotation import invalid_annotation
from k8slint_rules.annotations.misplaced_annotation import misplaced_annotation
from k8slint_rules.annotations.obsolete_annotation import obsolete_annotation
from k8slint_rules.budgets.pdb_blocks_eviction import pdb_blocks_eviction
from k8slint_rules.budgets.pdb_overlap import pdb_overlap
from k8slint_rules.budgets.pdb_selects_nothing import pdb_selects_nothing
from k8slint_rules.budgets.pdb_unscalable_owner import pdb_unscalable_owner
from k8slint_rules.gates.gate_with_node_name import gate_with_node_name
from k8slint_rules.gates.gate_without_owner import gate_without_owner
from k8slint_rules.gates.gated_workload import gated_workload
from k8slint_rules.gates.queue_missing import queue_missing
from k8slint_rules.gates.queue_resource_uncovered import queue_resource_uncovered
from k8slint_rules.input.duplicate_key import duplicate_key
from k8slint_rules.input.invalid_field import invalid_field
from k8slint_rules.input.unused_suppression import unused_suppression
from k8slint_rules.pod_autoscalers.duplicate_autoscaler import duplicate_autoscaler
from k8slint_rules.pod_autoscalers.hpa_missing_requests import hpa_missing_requests
from k8slint_rules.pod_autoscalers.hpa_vpa_conflict import hpa_vpa_conflict
from k8slint_rules.pod_autoscalers.misplaced_field import misplaced_field
from k8slint_rules.pod_autoscalers.replicas_with_autoscaler import replicas_with_autoscaler
from k8slint_rules.pod_autoscalers.scale_target_missing import scale_target_missing
from k8slint_rules.pod_autoscalers.scale_target_unscalable import scale_target_unscalable
from k8slint_rules.pod_autoscalers.scaling_bounds import scaling_bounds
from k8slint_rules.pod_autoscalers.vpa_single_replica import vpa_single_replica
from k8slint_rules.scale_down.bare_pod import bare_pod
from k8slint_rules.scale_down.budget_window_gap import budget_window_gap
from k8slint_rules.scale_down.consolidation_disabled import consolidation_disabled
from k8slint_rules.scale_down.custom_controller import custom_controller
from k8slint_rules.scale_down.eviction_opt_out import eviction_opt_out
from k8slint_rules.scale_down.local_storage import local_storage
from k8slint_rules.scale_down.missing_owner import missing_owner
from k8slint_rules.scale_down.one_pod_per_node import one_pod_per_node
from k8slint_rules.scale_down.slow_termination import slow_termination
from k8slint_rules.scale_down.system_pod import system_pod
from k8slint_rules.scale_down.tolerates_drain_taint import tolerates_drain_taint
from k8slint_rules.scale_up.expendable_priority import expendable_priority
from k8slint_rules.scale_up.missing_requests import missing_requests
from k8slint_rules.scale_up.no_matching_nodepool import no_matching_nodepool
from k8slint_rules.scale_up.pinned_to_node import pinned_to_node
from k8slint_rules.scale_up.prebound_volume_too_small import prebound_volume_too_small
from k8slint_rules.scale_up.stays_on_dead_node import stays_on_dead_node
from k8slint_rules.selectors.hpa_foreign_pods import hpa_foreign_pods
from k8slint_rules.selectors.selector_mismatch import selector_mismatch
from k8slint_rules.selectors.selector_overlap import selector_overlap


@hookimpl
def k8slint_rules() -> list[Rule]:
    return [
        bare_pod,
        custom_controller,
        missing_owner,
        local_storage,
        system_pod,
        eviction_opt_out,
        tolerates_drain_taint,
        one_pod_per_node,
        slow_termination,
        consolidation_disabled,
        budget_window_gap,
        misplaced_annotation,
        invalid_annotation,
        foreign_annotation,
        obsolete_annotation,
        pdb_blocks_eviction,
        pdb_overlap,
        pdb_unscalable_owner,
        pdb_selects_nothing,
        selector_overlap,
        selector_mismatch,
        hpa_foreign_pods,
        scale_target_missing,
        scale_target_unscalable,
        hpa_missing_requests,
        duplicate_autoscaler,
        hpa_vpa_conflict,
        replicas_with_autoscaler,
        scaling_bounds,
        misplaced_field,
        vpa_single_replica,
        gated_workload,
        gate_without_owner,
        gate_with_node_name,
        queue_missing,
        queue_resource_uncovered,
        missing_requests,
        expendable_priority,
        pinned_to_node,
        no_matching_nodepool,
        prebound_volume_too_small,
        stays_on_dead_node,
        invalid_field,
        duplicate_key,
        unused_suppression,
    ]
