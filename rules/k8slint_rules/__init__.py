"""k8slint's built-in rules: a plugin like any other."""

from k8slint import Rule, hookimpl
from k8slint_rules.budgets.pdb_blocks_eviction import pdb_blocks_eviction
from k8slint_rules.gates.gate_with_node_name import gate_with_node_name
from k8slint_rules.gates.gated_workload import gated_workload
from k8slint_rules.input.duplicate_key import duplicate_key
from k8slint_rules.input.invalid_field import invalid_field
from k8slint_rules.scale_down.bare_pod import bare_pod
from k8slint_rules.scale_down.custom_controller import custom_controller
from k8slint_rules.scale_down.missing_owner import missing_owner
from k8slint_rules.selectors.hpa_foreign_pods import hpa_foreign_pods
from k8slint_rules.selectors.selector_mismatch import selector_mismatch
from k8slint_rules.selectors.selector_overlap import selector_overlap


@hookimpl
def k8slint_rules() -> list[Rule]:
    return [
        bare_pod,
        custom_controller,
        missing_owner,
        pdb_blocks_eviction,
        selector_overlap,
        selector_mismatch,
        hpa_foreign_pods,
        gated_workload,
        gate_with_node_name,
        invalid_field,
        duplicate_key,
    ]
