from collections.abc import Iterator

from k8slint import Budget, Cluster, Edit, Finding, Fix, Place, Pod, Severity, rule
from k8slint.controllers.budgets.disruption import allowance
from k8slint.controllers.node_autoscalers.detection import NODE_AUTOSCALERS
from k8slint.controllers.node_autoscalers.obstacles import Reason
from k8slint.controllers.node_autoscalers.scale_down import obstacles
from k8slint.model.kinds import REPLICA_SET
from k8slint_rules.scale_down._wording import blocks_scale_down, node_stays


@rule("eviction-opt-out", Severity.NOTE)
def eviction_opt_out(cluster: Cluster) -> Iterator[Finding]:
    """A long-running workload has an annotation that prevents its eviction.

    ## Why it matters

    `safe-to-evict: "false"`, `safe-to-evict: on-completion` and
    `karpenter.sh/do-not-disrupt: "true"` are meant for pods that finish. On a pod that runs
    forever, they block scale-down of its node, even if the node is almost empty. The only exception
    is a Karpenter node that has expired or drifted, if its NodePool sets `terminationGracePeriod`.

    People usually write these annotations on purpose, so the finding is a note. It is more severe
    if the input shows that the annotation does more than was meant:

    - `on-completion` on a pod that never completes is a warning.
    - A Deployment with several replicas and a PodDisruptionBudget that allows evictions is a
      warning, because the annotation overrides that PDB.
    - Karpenter's annotation on a DaemonSet is an error, because it blocks every Karpenter node on
      which the DaemonSet runs.

    Karpenter's annotation is not reported on pods that require the label of a node group, such as
    an EKS managed node group, because Karpenter does not manage those nodes.

    ## Example

    ```yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata:
          labels: {app: web}
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec: {containers: [{name: web, image: web}]}
    ```

    ## Fix

    Remove the annotation, and use a PodDisruptionBudget to keep the workload available.

    ```diff
    -      annotations:
    -        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
    - https://karpenter.sh/docs/concepts/disruption/
    """
    for pod, obstacle in obstacles(cluster, Reason.NOT_SAFE, Reason.DO_NOT_DISRUPT, Reason.WAITS):
        if pod.finite or not (obstacle.verdict == "blocked" or obstacle.reason == Reason.WAITS):
            continue
        owner = pod.controller
        fix_hint = obstacle.fix_hint or "remove the annotation, since these pods never complete"
        if cluster.has_scalable_controller(pod) and not cluster.budgets_of(pod):
            fix_hint += ", and use a PDB with `maxUnavailable: 1` to limit evictions"
        effect = blocks_scale_down(pod)
        consequence = node_stays(cluster, pod)
        severity = Severity.WARNING
        if owner and owner.kind == "DaemonSet":
            effect = "blocks scale-down of every Karpenter node that it runs on"
            severity = Severity.ERROR
        elif budget := _overridden_budget(cluster, pod):
            consequence += f" {budget} allows evictions, but the annotation overrides it."
        elif obstacle.reason != Reason.WAITS:
            consequence += " This is a note, because that is what the annotation asks for."
            severity = Severity.NOTE
        yield Finding(
            obstacle.place,
            f"{pod} {effect}: {obstacle.why}",
            consequence=consequence,
            help=fix_hint,
            severity=severity,
            fix=None if severity == Severity.NOTE else _removal(pod, obstacle.place),
        )


def _removal(pod: Pod, place: Place) -> Fix | None:
    """Return a fix, unless the pod would be left with another node autoscaler's annotation."""
    keys = {autoscaler.protecting_key(pod) for autoscaler in NODE_AUTOSCALERS.values()} - {None}
    if keys != set(place.path[-1:]):
        return None
    return Fix("remove the annotation", [Edit("remove", place)], "the pods may be evicted")


def _overridden_budget(cluster: Cluster, pod: Pod) -> Budget | None:
    """Return the PDB that shows that a workload's interchangeable pods are safe to evict."""
    workload = cluster.workload_of(pod.subject)
    if not (workload and pod.controller_kind == REPLICA_SET):
        return None
    if (cluster.total_size(workload.pods).least or 0) < 2:
        return None
    return next((pdb for pdb in cluster.budgets_of(pod) if allowance(cluster, pdb).fewest), None)
