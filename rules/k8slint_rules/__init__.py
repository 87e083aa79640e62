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
from k8slint_rules.gates.gated_workload import gated_workload
from k8slint_rules.input.duplicate_key import duplicate_key
from k8slint_rules.input.invalid_field import invalid_field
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
        gated_workload,
        gate_with_node_name,
        invalid_field,
        duplicate_key,
    ]
