from collections.abc import Iterator

from k8slint import Budget, Cluster, Edit, Finding, Fix, Related, Severity, rule
from k8slint.controllers.budgets.advice import explain_blockage, fix_hint_for
from k8slint.controllers.budgets.disruption import (
    Blockage,
    blockage,
    guards_work_that_ends,
    replicas_needed,
)
from k8slint.controllers.budgets.operators import operator_budget, operator_moves_pods
from k8slint.controllers.node_autoscalers.scale_down import (
    allows_unready_evictions,
    pods_block_no_node,
)
from k8slint.core.grouping import grouped
from k8slint.core.wording import plural
from k8slint.model.budgets import MIN_AVAILABLE
from k8slint_rules.budgets._fixes import one_at_a_time
from k8slint_rules.budgets._wording import HOLDS_NO_NODE, HOLDS_UNTIL_DONE

_WHEN = {
    "always": "never allows an eviction",
    "at minimum scale": "allows no eviction at minimum scale",
    "while a job runs": "allows no eviction while a Job runs",
    "now": "allows no eviction at present",
}
_BLOCKS_NODES = (
    "No autoscaler can remove a node that runs one of these pods, and node upgrades stall or fail."
)
_OPERATOR_MOVES_POD = (
    "This is a note, because the operator creates this PDB on purpose, and moves the pod itself "
    "during a drain, so the drain can finish."
)
_STAYS = " A node autoscaler checks the PDB first, so it does not choose to remove that node."


@rule("pdb-blocks-eviction", Severity.ERROR)
def pdb_blocks_eviction(cluster: Cluster) -> Iterator[Finding]:
    """A PodDisruptionBudget does not allow any of its pods to be evicted.

    ## Why it matters

    If a PodDisruptionBudget (PDB) allows no eviction, no autoscaler can scale down a node that runs
    one of its pods. `kubectl drain` keeps waiting, and node upgrades stall or fail. For example,
    the upgrade of an EKS node group fails after 15 minutes.

    Kubernetes rounds percentages up, so `minAvailable: 66%` of two pods requires both pods.

    The `safe-to-evict` annotation does not override a PDB. Karpenter overrides a PDB only when a
    node expires or drifts, and only if the NodePool sets `terminationGracePeriod`.

    The finding is a warning in these cases:

    - The PDB blocks evictions only when an autoscaler has scaled the workload to its minimum, only
      while a Job runs, or only because pods that were read from a cluster are unhealthy.
    - An operator creates the PDB.
    - The PDB selects only DaemonSet pods, and the node autoscaler does not wait for them. Karpenter
      does wait for them, as does Cluster Autoscaler with `--drain-priority-config`.

    It is a note if the PDB is meant to block evictions:

    - It selects only pods that finish, such as those of a Job, a Workflow or a Spark application.
    - Its operator moves the pod during a drain, as CloudNativePG does with two or more instances,
      and Strimzi does with its Drain Cleaner. A drain then finishes, but an autoscaler does not
      start one.

    ## Example

    ```yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: basket}
    spec:
      replicas: 2
      selector: {matchLabels: {app: basket}}
      template:
        metadata: {labels: {app: basket}}
        spec: {containers: [{name: basket, image: basket}]}
    ---
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: basket}
    spec:
      minAvailable: 66%
      selector: {matchLabels: {app: basket}}
    ```

    ## Fix

    Use `maxUnavailable: 1`, which allows a drain with any number of replicas. If pods that are not
    Ready block the drain, set `unhealthyPodEvictionPolicy: AlwaysAllow`. Karpenter and
    `kubectl drain` follow that field, but Cluster Autoscaler does not.

    If a chart has no value for `maxUnavailable`, `--fix --unsafe-fixes` lowers `minAvailable` or
    raises the number of replicas instead.

    ```diff
    -  minAvailable: 66%
    +  maxUnavailable: 1
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/configure-pdb/
    """
    for budget in cluster.budgets:
        if (blocked := blockage(cluster, budget)) is None:
            continue
        if allows_unready_evictions(cluster, budget, blocked.pods):
            continue
        is_generated = bool(budget.made_by_operator)
        origin = f", created for {budget.object.kind} {budget.object.name}," if is_generated else ""
        severity, consequence = _effect(cluster, budget, blocked)
        is_temporary = blocked.when == "while a job runs"
        is_fixable = not operator_budget(cluster, budget) and blocked.when != "now"
        yield Finding(
            budget.limit_at,
            f"{budget}{origin} {_WHEN[blocked.when]}",
            label=explain_blockage(budget, blocked),
            consequence=consequence,
            help=fix_hint_for(cluster, budget, blocked),
            related=[] if is_generated else _replica_counts(cluster, blocked),
            severity=severity,
            key=budget.name if is_generated else "",
            causes=[("no scale", budget, is_temporary)] if blocked.tally.unscalable else [],
            fix=_allow_one_eviction(cluster, budget, blocked) if is_fixable else None,
            other_fixes=list(_other_fixes(cluster, budget, blocked)) if is_fixable else (),
        )


def _effect(cluster: Cluster, budget: Budget, blocked: Blockage) -> tuple[Severity, str]:
    """Return the finding's severity and its consequence."""
    unscalable = blocked.tally.unscalable
    if guards_work_that_ends(cluster, budget):
        return Severity.NOTE, HOLDS_UNTIL_DONE
    if unscalable and all(pod.is_deleted_on_success for pod in unscalable):
        return Severity.NOTE, _BLOCKS_NODES
    if operator_moves_pods(cluster, budget):
        return Severity.NOTE, _OPERATOR_MOVES_POD + ("" if cluster.autoscaler.is_absent else _STAYS)
    if pods_block_no_node(cluster, blocked.pods):
        return Severity.WARNING, HOLDS_NO_NODE
    is_error = blocked.when == "always" and not operator_budget(cluster, budget)
    return Severity.ERROR if is_error else Severity.WARNING, _BLOCKS_NODES


def _replica_counts(cluster: Cluster, blocked: Blockage) -> list[Related]:
    by_workload = grouped(blocked.pods, lambda pod: pod.subject)
    related = []
    for pod in sorted((pods[-1] for pods in by_workload.values()), key=str):
        count = cluster.total_size(by_workload[pod.subject]).least
        hpas = cluster.hpas_of(pod.subject)
        if count is None or pod.object is pod.subject:
            related.append(Related(pod.subject.at(), f"the PDB selects {pod.subject}"))
        elif hpas and not pod.live:
            text = f"{hpas[0]} can scale {pod.subject} down to {plural(count, 'pod')}"
            related.append(Related(hpas[0].minimum_at, text))
        else:
            place = pod.set.replicas_at or pod.subject.at("spec", "replicas")
            related.append(Related(place, f"{pod.subject} runs {plural(count, 'pod')}"))
    return related


def _allow_one_eviction(cluster: Cluster, budget: Budget, blocked: Blockage) -> Fix | None:
    which = "the only pod" if blocked.tally.healthy == 1 else "one pod at a time"
    return one_at_a_time(cluster, budget, f"{which} may be evicted")


def _other_fixes(cluster: Cluster, budget: Budget, blocked: Blockage) -> Iterator[Fix]:
    """Yield the fixes for a chart that cannot write `maxUnavailable`."""
    limit = budget.limit
    tally = blocked.tally
    if limit is None or tally.unscalable or not tally.is_exact:
        return
    if blocked.when == "always" and limit.field == MIN_AVAILABLE and tally.healthy > 1:
        edit = Edit("set", budget.limit_at, tally.healthy - 1)
        yield Fix(
            f"use `{MIN_AVAILABLE}: {edit.value}`", [edit], "one pod at a time may be evicted"
        )
    needed = replicas_needed(limit)
    if needed is None or len(blocked.pods) != 1 or (pod := blocked.pods[0]).live:
        return
    hpas = cluster.hpas_of(pod.subject)
    place = hpas[0].minimum_at if hpas else pod.set.replicas_at
    if place and not (hpas and needed > cluster.size(pod).highest):
        risk = "the workload runs more pods, which it must support, and which cost more"
        yield Fix(f"run at least {needed} replicas", [Edit("set", place, needed)], risk)
