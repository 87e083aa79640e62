from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.node_autoscalers.detection import (
    NODE_AUTOSCALERS,
    autoscaler_of,
    running_for,
)
from k8slint.controllers.node_autoscalers.karpenter import is_on_other_nodes
from k8slint.core.values import is_placeholder


@rule("foreign-annotation", Severity.WARNING)
def foreign_annotation(cluster: Cluster) -> Iterator[Finding]:
    """Pods are protected only by the key of an autoscaler that is not running.

    ## Why it matters

    Karpenter ignores `safe-to-evict`, and Cluster Autoscaler ignores `do-not-disrupt`. After a
    move from one to the other, work that was protected is evicted halfway. The rule is silent
    while the autoscaler is only assumed. Where both run, a pod that requires a node group's label
    is Cluster Autoscaler's, and any other is Karpenter's.

    ## Example

    ```yaml
    # k8slint --node-autoscaler karpenter
    apiVersion: batch/v1
    kind: Job
    metadata: {name: billing}
    spec:
      template:
        metadata:
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec:
          restartPolicy: Never
          containers: [{name: billing, image: billing}]
    ```

    ## Fix

    ```diff
             cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    +        karpenter.sh/do-not-disrupt: "true"
    ```

    ## References

    - https://karpenter.sh/docs/concepts/disruption/
    """
    if cluster.autoscaler.is_assumed or cluster.autoscaler.is_absent:
        return
    for pod in cluster.templates:
        if not pod.annotations or pod.stays_with_node or pod.finished:
            continue
        if running_for(cluster, pod).is_karpenter and is_on_other_nodes(cluster, pod):
            continue
        autoscaler = autoscaler_of(cluster, pod)
        key = next(filter(None, (e.protecting_key(pod) for e in NODE_AUTOSCALERS.values())), None)
        if key is None or autoscaler.protecting_key(pod):
            continue
        place = pod.metadata_at("annotations", key)
        if place.value is not None and not is_placeholder(place.value):
            own = f"write `{autoscaler.PROTECTION}`"
            yield Finding(
                place,
                f"{pod} is protected only by `{key}`, which {autoscaler.TITLE} ignores",
                consequence="The annotation does not keep the pods from being evicted.",
                help=f"{own} beside it"
                if pod.finite
                else f"remove it and rely on a budget, or {own}, which pins the nodes",
            )
