from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.model.scalers import replica_range


@rule("hpa-memory-only", Severity.NOTE)
def hpa_memory_only(cluster: Cluster) -> Iterator[Finding]:
    """An autoscaler scales on memory alone.

    ## Why it matters

    Most processes keep their memory when the load falls, and a new pod takes none from the others.
    The count goes up, and seldom comes down. This is a judgement and no rule of Kubernetes: some
    workloads do give memory back.

    ## Example

    ```yaml
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      maxReplicas: 9
      metrics:
        - type: Resource
          resource: {name: memory, target: {type: Utilization, averageUtilization: 75}}
    ```

    ## Fix

    Scale on something that follows the load.

    ```diff
    -      resource: {name: memory, target: {type: Utilization, averageUtilization: 75}}
    +      resource: {name: cpu, target: {type: Utilization, averageUtilization: 75}}
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/horizontal-pod-autoscale/
    """
    for scaler in cluster.scalers:
        least, most = replica_range(scaler)
        if not scaler.active or scaler.has_other_metrics or least is None or most is None:
            continue
        if least < most and {metric.resource for metric in scaler.metrics} == {"memory"}:
            yield Finding(
                scaler.metrics[0].place,
                f"{scaler} scales from {least} to {most} pods on memory alone",
                consequence="Most processes keep their memory when load falls, "
                "so the count seldom comes down.",
                help="scale on CPU, "
                "or on a measure of the work such as requests or a queue's length",
                key="metrics",
            )
