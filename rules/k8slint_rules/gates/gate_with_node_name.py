from collections.abc import Iterator

from k8slint import Cluster, Finding, Related, Severity, rule
from k8slint.controllers.scheduler.scheduling import gates_of


@rule("gate-with-node-name", Severity.ERROR, silences=["pinned-to-node"])
def gate_with_node_name(cluster: Cluster) -> Iterator[Finding]:
    """Pods have both scheduling gates and a `nodeName`.

    ## Why it matters

    The API server rejects such a pod. It accepts a Deployment with such a template, though, so
    the deploy seems to work while every attempt to create a pod fails.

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
                consequence="The API server refuses such a pod, so none is ever created.",
                help="remove `nodeName` and use a node selector, or remove the gates",
                related=[Related(pod.at("schedulingGates"), "the gates")],
            )
