from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.budgets.disruption import must_stay
from k8slint.model.budgets import MIN_AVAILABLE
from k8slint_rules.budgets._fixes import limiting, one_at_a_time

# This is used as the number of pods when there is no known maximum.
_ANY_NUMBER = 10**9


@rule("budget-protects-nothing", Severity.WARNING, opt_in=True)
def budget_protects_nothing(cluster: Cluster) -> Iterator[Finding]:
    """A PodDisruptionBudget allows all of its pods to be evicted at once.

    ## Why it matters

    A PodDisruptionBudget (PDB) gives no protection if it has `minAvailable: 0`,
    `maxUnavailable: 100%`, or a `maxUnavailable` that is at least the highest number of pods that
    can run. People often choose these values so that nodes can always be drained.
    `maxUnavailable: 1` also allows drains, and keeps the other pods running.

    The rule does not report a PDB that selects only one pod, because a stricter value would block
    drains.

    ## Example

    ```yaml
    # k8slint --select budget-protects-nothing
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: web, image: web}]
    ---
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec:
      minAvailable: 0
      selector: {matchLabels: {app: web}}
    ```

    ## Fix

    Allow one eviction at a time.

    ```diff
    -  minAvailable: 0
    +  maxUnavailable: 1
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/configure-pdb/
    """
    for budget in cluster.budgets:
        limit = budget.limit
        selection = cluster.selected_by(budget)
        if budget.made_by_operator or limit is None or not limit.field:
            continue
        # For a pod from a dump, use the size of the workload that it belongs to.
        workloads = dict.fromkeys(
            filter(None, (cluster.workload_of(pod.subject) for pod in selection.pods if pod.live))
        )
        pods = [
            *(pod for pod in selection.pods if not pod.live),
            *(pod for workload in workloads for pod in workload.templates),
        ]
        sizes = [cluster.size(pod) for pod in pods if pod.set.counted and pod.is_long_running]
        most = sum(size.highest for size in sizes)
        is_unbounded = bool(selection.maybe) or any(size.most is None for size in sizes)
        if most < 2 or must_stay(limit, _ANY_NUMBER if is_unbounded else most) > 0:
            continue
        risk = "a drain must wait until each evicted pod is replaced"
        keep_one = limiting(budget, MIN_AVAILABLE, risk)
        fix = one_at_a_time(cluster, budget, risk) or keep_one
        yield Finding(
            budget.limit_at,
            f"{budget} allows all of its {most} pods to be evicted at once",
            label=f"with `{limit.field}: {limit.written}`, no pod has to stay available",
            consequence="A drain or a scale-down may evict all the pods, as if there were no PDB.",
            help=fix.title,
            fix=fix,
            other_fixes=[keep_one] if fix is not keep_one and limit.field == MIN_AVAILABLE else (),
        )
