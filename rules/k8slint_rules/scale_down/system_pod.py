from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.node_autoscalers.cluster_autoscaler import settings_in, system_pod_timeout
from k8slint.controllers.node_autoscalers.obstacles import Reason
from k8slint.controllers.node_autoscalers.scale_down import obstacles
from k8slint_rules.scale_down._fixes import annotate
from k8slint_rules.scale_down._wording import blocks_scale_down, node_stays


@rule("system-pod", Severity.NOTE)
def system_pod(cluster: Cluster) -> Iterator[Finding]:
    """A `kube-system` workload has no PodDisruptionBudget.

    ## Why it matters

    Cluster Autoscaler evicts a pod in `kube-system` only if a PodDisruptionBudget (PDB) selects it,
    or if it has the annotation `safe-to-evict: "true"`. Any other pod in that namespace blocks
    scale-down of its node.

    From Cluster Autoscaler 1.33, the pod blocks the node only for the first hour after the pod is
    created. In earlier versions it blocks the node permanently, so the finding is a warning.

    ## Example

    ```yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: dns-cache
      namespace: kube-system
    spec:
      replicas: 2
      selector: {matchLabels: {app: dns-cache}}
      template:
        metadata: {labels: {app: dns-cache}}
        spec: {containers: [{name: dns-cache, image: dns-cache}]}
    ```

    ## Fix

    Add a PDB that selects the pods.

    ```diff
         spec: {containers: [{name: dns-cache, image: dns-cache}]}
    +---
    +apiVersion: policy/v1
    +kind: PodDisruptionBudget
    +metadata: {name: dns-cache, namespace: kube-system}
    +spec: {maxUnavailable: 1, selector: {matchLabels: {app: dns-cache}}}
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
    """
    times_out = system_pod_timeout(settings_in(cluster)) is not None
    for pod, obstacle in obstacles(cluster, Reason.SYSTEM_POD):
        if obstacle.verdict == "blocked":
            yield Finding(
                obstacle.place,
                f"{pod.subject} {blocks_scale_down(pod)}: {obstacle.why}",
                consequence=node_stays(cluster, pod),
                help=obstacle.fix_hint,
                fix=annotate(pod, obstacle, "all the pods may be evicted at once"),
                severity=None if times_out else Severity.WARNING,
            )
