from collections.abc import Iterator

from k8slint import Cluster, Finding, Related, Severity, rule
from k8slint.controllers.scheduler.gates import gates_of


@rule("gate-with-node-name", Severity.ERROR, silences=["pinned-to-node"])
def gate_with_node_name(cluster: Cluster) -> Iterator[Finding]:
    """Pods have both scheduling gates and a `nodeName`.

    ## Why it matters

    The API server rejects a pod that has both fields. However, it accepts a Deployment that has
    both in its pod template. The Deployment therefore seems to be applied successfully, but every
    attempt to create a pod fails.

    ## Example

    ```yaml
    apiVersion: batch/v1
    kind: Job
    metadata: {name: probe}
    spec:
      template:
        spec:
          nodeName: worker-3
          schedulingGates: [{name: example.com/quota}]
          restartPolicy: Never
          containers: [{name: probe, image: probe}]
    ```

    ## Fix

    Remove either `nodeName` or the scheduling gates.

    ```diff
    -      nodeName: worker-3
    ```

    ## References

    - https://kubernetes.io/docs/concepts/scheduling-eviction/pod-scheduling-readiness/
    """
    for pod in cluster.templates:
        if pod.spec.get("nodeName") and gates_of(pod):
            yield Finding(
                pod.at("nodeName"),
                f"{pod} has both `nodeName` and scheduling gates",
                consequence="The API server rejects a pod that has both, so no pod is created.",
                help="remove `nodeName` and use a node selector, or remove the gates",
                related=[Related(pod.at("schedulingGates"), "the scheduling gates")],
            )
