from collections.abc import Iterator

from k8slint import Cluster, Finding, Pod, Related, Severity, listed, rule


@rule("pdb-overlap", Severity.ERROR)
def pdb_overlap(cluster: Cluster) -> Iterator[Finding]:
    """Two PodDisruptionBudgets select the same pods.

    ## Why it matters

    The Eviction API refuses a pod under two budgets, however generous both are. Cluster
    Autoscaler starts to drain the node and fails, again and again; Karpenter does not try. One of
    the two is often made by an operator or a chart.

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

    Keep one budget for each pod.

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
    # Pods under the same budgets share one list of them.
    crowded: dict[int, list[Pod]] = {}
    for pod in cluster.pods:
        budgets = cluster.budgets_of(pod)
        if len(budgets) > 1 and cluster.size(pod).least != 0 and not pod.finished:
            crowded.setdefault(id(budgets), []).append(pod)
    for pods in crowded.values():
        first, *others = cluster.budgets_of(pods[0])
        whose = listed(sorted({str(pod.subject) for pod in pods}), most=3)
        made = next((each for each in others if each.made_by_operator), None)
        names = listed(each.name for each in others)
        yield Finding(
            first.selector_at,
            f"{first} shares the pods of {whose} with {names}",
            consequence="The Eviction API refuses a pod under two budgets, "
            "so its node cannot be drained.",
            help=f"remove this budget; the operator of {made.object} makes its own"
            if made
            else "remove one of them, or narrow its selector",
            related=[Related(each.selector_at, f"{each} selects them too") for each in others],
            key=names,
        )
