from collections.abc import Iterator

from k8slint import (
    Cluster,
    Finding,
    Related,
    Severity,
    is_placeholder,
    listed,
    rule,
    scalers_sharing_a_target,
    text,
)


@rule("hpa-vpa-conflict", Severity.WARNING)
def hpa_vpa_conflict(cluster: Cluster) -> Iterator[Finding]:
    """A VPA moves the request that an HPA divides by.

    ## Why it matters

    When the VPA raises a request, utilization falls and the HPA removes pods. Each pod then works
    harder, and the VPA raises the request again. Neither knows of the other. An `AverageValue`
    target reads no request, so it is not reported.

    ## Example

    ```yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: web
              image: web
              resources: {requests: {cpu: 100m}}
    ---
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      maxReplicas: 9
    ---
    apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: web}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    ```

    ## Fix

    Give each its own resource.

    ```diff
       targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    +  resourcePolicy:
    +    containerPolicies: [{containerName: "*", controlledResources: [memory]}]
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/tree/master/vertical-pod-autoscaler
    """
    for sharing in scalers_sharing_a_target(cluster):
        for vpa in (each for each in sharing if each.is_vertical and each.update_mode != "Off"):
            if is_placeholder(vpa.update_mode):
                continue
            target = cluster.target_of(vpa)
            workload = cluster.workload_of(target) if target else None
            pods = workload.templates if workload else ()
            names = [text(spec.get("name")) for pod in pods for _, spec in pod.containers()]
            for hpa in (each for each in sharing if each.is_horizontal and each.active):
                contested = [
                    metric
                    for metric in hpa.metrics
                    if metric.is_utilization
                    and any(
                        vpa.controls(name, metric.resource)
                        for name in names or [metric.container]
                        if metric.container in ("", name)
                    )
                ]
                if contested:
                    resources = listed(dict.fromkeys(metric.resource for metric in contested))
                    yield Finding(
                        vpa.object.at("spec", "updatePolicy", "updateMode"),
                        f"{vpa} moves the {resources} request that {hpa} divides by",
                        consequence="Each undoes the other's work, and the replica count swings.",
                        help=f"leave {resources} out of its `controlledResources`, "
                        'or use `updateMode: "Off"`',
                        related=[
                            Related(contested[0].place, f"{contested[0].resource} utilization")
                        ],
                        key=hpa.object.name,
                    )
