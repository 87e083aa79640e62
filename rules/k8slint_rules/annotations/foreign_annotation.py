from collections.abc import Iterator

from k8slint import Cluster, Finding, Fix, Severity, rule
from k8slint.controllers.node_autoscalers.annotations import protection
from k8slint.controllers.node_autoscalers.detection import (
    NODE_AUTOSCALERS,
    autoscaler_of,
    running_for,
)
from k8slint.controllers.node_autoscalers.karpenter import is_on_other_nodes
from k8slint.core.values import is_placeholder
from k8slint_rules._edits import annotating


@rule("foreign-annotation", Severity.WARNING)
def foreign_annotation(cluster: Cluster) -> Iterator[Finding]:
    """Pods are protected from eviction only by an annotation for a different node autoscaler.

    ## Why it matters

    Karpenter ignores `safe-to-evict`, and Cluster Autoscaler ignores `do-not-disrupt`. If you
    migrate from one to the other and keep the old annotation, pods that used to be protected can be
    evicted before they finish their work.

    The rule runs only if k8slint detects the node autoscaler, or you name it with
    `--node-autoscaler`. If a cluster has both autoscalers, a pod that requires the label of a node
    group belongs to Cluster Autoscaler, and every other pod belongs to Karpenter.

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

    Add the annotation that your node autoscaler reads. `--fix` adds it to pods that run to
    completion. Other pods would then block scale-down for good, so they need `--unsafe-fixes`.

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
        protecting_keys = (known.protecting_key(pod) for known in NODE_AUTOSCALERS.values())
        key = next(filter(None, protecting_keys), None)
        if key is None or autoscaler.protecting_key(pod):
            continue
        place = pod.metadata_at("annotations", key)
        if place.value is None or is_placeholder(place.value):
            continue
        annotation = protection(running_for(cluster, pod))
        risk = ""
        if pod.finite:
            fix_hint = f"also add `{annotation}`"
        else:
            risk = "the nodes of these pods are never scaled down"
            fix_hint = (
                f"replace the annotation with a PDB, or add `{annotation}`, which "
                "blocks scale-down of the nodes"
            )
        edit = annotating(pod, annotation)
        fix = Fix(f"add `{annotation}`", [edit], risk)
        yield Finding(
            place,
            f"{pod} is protected only by `{key}`, which {autoscaler.TITLE} ignores",
            consequence="The pods can be evicted despite the annotation.",
            help=fix_hint,
            # If the annotation has another value, the owner may have chosen that on purpose.
            fix=fix if edit.place.value is None else None,
        )
