from collections.abc import Iterator

from k8slint import Budget, Cluster, Finding, Fix, Pod, Related, Severity, Workload, rule
from k8slint.controllers.node_autoscalers.scale_down import pods_block_no_node
from k8slint.core.wording import listed
from k8slint.core.yaml_text import flow
from k8slint_rules._intent import own_labels, selecting, written_for
from k8slint_rules._pods import pods_of
from k8slint_rules.budgets._wording import HOLDS_NO_NODE

_BLOCKS_DRAIN = "A pod that has more than one PDB cannot be evicted, so its node cannot be drained."


@rule("pdb-overlap", Severity.ERROR, explored=True)
def pdb_overlap(cluster: Cluster) -> Iterator[Finding]:
    """Two PodDisruptionBudgets select the same pods.

    ## Why it matters

    The Eviction API refuses to evict a pod that has more than one PodDisruptionBudget (PDB), even
    if each PDB would allow it. Cluster Autoscaler repeatedly starts to drain the node and fails.
    Karpenter does not try to drain it. Often an operator or a Helm chart has created one of the
    PDBs.

    k8slint reports the PDB that selects the most pods, and lists the other PDBs in the same
    finding. The finding is a warning if the shared pods are all DaemonSet pods that a drain does
    not wait for, because no node is then blocked.

    ## Example

    ```yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: web, image: web}]}
    ---
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec:
      maxUnavailable: 1
      selector: {matchLabels: {app: web}}
    ---
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web-extra}
    spec:
      minAvailable: 1
      selector: {matchLabels: {app: web}}
    ```

    ## Fix

    Make sure that only one PDB selects each pod. If each PDB is meant for a different workload,
    narrow the selectors, which `--fix --unsafe-fixes` can do. If they are for the same workload,
    remove all but one.

    ```diff
    ----
    -apiVersion: policy/v1
    -kind: PodDisruptionBudget
    -metadata: {name: web-extra}
    -spec:
    -  minAvailable: 1
    -  selector: {matchLabels: {app: web}}
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/configure-pdb/
    - https://kubernetes.io/docs/concepts/scheduling-eviction/api-eviction/
    """
    # Pods that have the same PDBs share one list object, so its identity groups them.
    pod_groups: dict[int, list[Pod]] = {}
    for pod in cluster.pods:
        budgets = cluster.budgets_of(pod)
        if len(budgets) > 1 and cluster.size(pod).least != 0 and not pod.finished:
            pod_groups.setdefault(id(budgets), []).append(pod)
    # The PDB that selects the most pods is the most likely to be wrong. It gets one finding,
    # which lists all the PDBs that it overlaps.
    overlaps: dict[Budget, tuple[list[Pod], dict[Budget, None]]] = {}
    for pods in pod_groups.values():
        budgets = cluster.budgets_of(pods[0])
        widest = max(budgets, key=lambda budget: _breadth(cluster, budget))
        shared, conflicting = overlaps.setdefault(widest, ([], {}))
        shared += pods
        conflicting.update(dict.fromkeys(budget for budget in budgets if budget is not widest))
    for budget, (shared, conflicting) in overlaps.items():
        others = sorted(conflicting, key=str)
        generated = next((other for other in others if other.made_by_operator), None)
        names = listed(_name_of(other) for other in others)
        fix_hint = "remove this PDB" if generated else "keep only one of these PDBs"
        if len(shared) < len(cluster.selected_by(budget).pods):
            fix_hint = "narrow this selector so that it matches only pods that have no other PDB"
        fix = None
        if too_wide := _too_wide(cluster, [budget, *others]):
            fix_hint, fix = _narrowing(too_wide)
        elif not generated and _have_one_selector([budget, *others], shared):
            fix_hint = (
                "these PDBs all have the same selector; give each a selector for its own "
                "workload, or keep only one of them"
            )
        if generated:
            fix_hint += f"; the operator of {generated.object} creates its own PDB"
        blocks_no_node = pods_block_no_node(cluster, shared)
        noun = "PDBs" if len(others) > 1 else "PDB"
        yield Finding(
            budget.selector_at,
            f"{budget} shares {pods_of(shared)} with the {noun} {names}",
            consequence=HOLDS_NO_NODE if blocks_no_node else _BLOCKS_DRAIN,
            severity=Severity.WARNING if blocks_no_node else None,
            help=fix_hint,
            related=[Related(other.selector_at, f"{other} selects them too") for other in others],
            fix=fix,
            mistake="conflict",
        )


def _too_wide(cluster: Cluster, budgets: list[Budget]) -> dict[Budget, Workload]:
    """Return each PDB that selects more than its own workload, if no two have the same workload."""
    too_wide = {}
    seen = set()
    for budget in budgets:
        pods = cluster.selected_by(budget).pods
        workload = cluster.workload_of(pods[0].subject)
        if not budget.made_by_operator and any(pod.subject is not pods[0].subject for pod in pods):
            workload = written_for(cluster, budget.object)
            if not (workload and budget.selector and own_labels(workload)):
                return {}
            if not budget.selector.matches(workload.templates[0].labels):
                return {}
            too_wide[budget] = workload
        if workload in seen:
            return {}
        seen.add(workload)
    # Labels cannot help if a PDB already has all those that its workload selects.
    return too_wide if all(selecting(pdb, own_labels(own)) for pdb, own in too_wide.items()) else {}


def _narrowing(too_wide: dict[Budget, Workload]) -> tuple[str, Fix]:
    edits = {budget: selecting(budget, own_labels(own)) for budget, own in too_wide.items()}
    first, workload = next(iter(too_wide.items()))
    labels = listed(f"`{edit.place.path[-1]}: {flow(edit.value)}`" for edit in edits[first])
    fix_hint = f"add {labels} to the selector of `{first.name}`, so that it selects only {workload}"
    title = "narrow the selector to the PDB's own workload"
    if len(too_wide) > 1:
        title = "narrow each selector to the PDB's own workload"
        fix_hint = (
            f"{len(too_wide):,} PDBs have a selector that also matches other workloads, so narrow "
            f"each selector, or the template that writes them; for example, {fix_hint}"
        )
    risk = "other pods that the wide selector matched may be left without a PDB"
    return fix_hint, Fix(title, [edit for own in edits.values() for edit in own], risk)


def _have_one_selector(budgets: list[Budget], pods: list[Pod]) -> bool:
    """Return whether the PDBs share a selector that matches a workload for each of them."""
    workloads = {pod.subject for pod in pods}
    return len({budget.selector for budget in budgets}) == 1 and len(workloads) >= len(budgets)


def _name_of(budget: Budget) -> str:
    return f"`{budget.name}` of {budget.object}" if budget.made_by_operator else f"`{budget.name}`"


def _breadth(cluster: Cluster, budget: Budget) -> tuple[bool, int]:
    """Return a sort key. An operator's PDB ranks lowest, because users cannot edit its selector."""
    return not budget.made_by_operator, len(cluster.selected_by(budget).pods)
