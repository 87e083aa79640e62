from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.node_autoscalers.karpenter import evicts as karpenter_evicts
from k8slint.controllers.node_autoscalers.obstacles import Reason
from k8slint.controllers.node_autoscalers.scale_down import obstacles, obstacles_of
from k8slint.model import keys
from k8slint_rules.scale_down._fixes import annotate


@rule("bare-pod", Severity.WARNING)
def bare_pod(cluster: Cluster) -> Iterator[Finding]:
    """A Pod has no controller.

    ## Why it matters

    Nothing would recreate the pod, so Cluster Autoscaler never removes its node. Karpenter does
    the opposite: it evicts the pod, which is then gone for good. An owner reference without
    `controller: true` does not count. Helm and Argo CD hook pods are short-lived and left alone.

    ## Example

    ```yaml
    apiVersion: v1
    kind: Pod
    metadata:
      name: debug
    spec:
      containers: [{name: shell, image: busybox}]
    ```

    ## Fix

    Run it from a Deployment or a Job. If the pod may be lost, say so:

    ```diff
       name: debug
    +  annotations:
    +    cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
    """
    for obstacle in obstacles(cluster, Reason.NOT_REPLICATED):
        pod = obstacle.pod
        if pod.controller is None and obstacle.verdict == "blocked":
            yield Finding(
                obstacle.place,
                f"{pod} has no controller, so it pins its node",
                consequence="Cluster Autoscaler never removes a node that runs such a pod.",
                help=obstacle.cure,
                fix=annotate(obstacle, "once evicted, nothing recreates the pod"),
            )
    for pod in cluster.pods if cluster.autoscaler.is_karpenter else ():
        if pod.controller or pod.hook or pod.finished or pod.deleting:
            continue
        is_protected = any(o.reason == Reason.DO_NOT_DISRUPT for o in obstacles_of(cluster, pod))
        may_be_lost = pod.annotations.get(keys.SAFE_TO_EVICT) == "true"
        if not (is_protected or may_be_lost or pod.is_mirror):
            verb = "evicts it" if karpenter_evicts(cluster, pod) else "lets it die with its node"
            yield Finding(
                pod.subject.at(),
                f"{pod} has no controller, so nothing would bring it back",
                consequence=f"Karpenter {verb} whenever it consolidates or replaces that node.",
                help="run it from a Deployment or a Job",
            )
