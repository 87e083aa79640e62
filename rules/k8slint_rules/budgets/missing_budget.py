from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule


@rule("missing-budget", Severity.WARNING, opt_in=True)
def missing_budget(cluster: Cluster) -> Iterator[Finding]:
    """A workload with several pods has no PodDisruptionBudget.

    ## Why it matters

    Without a PodDisruptionBudget (PDB), a drain or a scale-down may evict all the pods of a
    workload at once. Many teams accept that risk for most workloads, so the rule is off by default.

    The rule checks long-running workloads that can have two or more pods, except DaemonSets. A PDB
    that an operator creates counts as protection.

    ## Example

    ```yaml
    # k8slint --select missing-budget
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
    ```

    ## Fix

    Add a PDB that selects the pods.

    ```diff
           containers: [{name: web, image: web}]
    +---
    +apiVersion: policy/v1
    +kind: PodDisruptionBudget
    +metadata: {name: web}
    +spec:
    +  maxUnavailable: 1
    +  selector: {matchLabels: {app: web}}
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/configure-pdb/
    """
    unmatched = [pdb.object for pdb in cluster.budgets if not cluster.selected_by(pdb).pods]
    for workload in cluster.workloads:
        templates = [
            pod
            for pod in workload.templates
            if pod.is_long_running and pod.set.counted and not pod.stays_with_node
        ]
        if (most := sum(cluster.size(pod).highest for pod in templates)) < 2 or not workload.pods:
            continue
        is_protected = any(
            cluster.budgets_of(pod) or cluster.may_have_other_budgets(pod) for pod in workload.pods
        )
        if is_protected or cluster.may_lack(workload.object):
            continue
        # A PDB that seems to select nothing may select labels that the workload's operator adds.
        if workload.has_unseen_labels and any(
            cluster.together(pdb, workload.object) for pdb in unmatched
        ):
            continue
        has_scales = all(map(cluster.has_scalable_controller, templates))
        field = "maxUnavailable" if has_scales else "minAvailable"
        yield Finding(
            templates[0].set.replicas_at or workload.object.at(),
            f"{workload} runs up to {most} pods, and no PDB selects them",
            consequence="A drain or a scale-down may evict all the pods at once.",
            help=f"add a PodDisruptionBudget with `{field}: 1` that selects these pods",
            key="pods",
        )
