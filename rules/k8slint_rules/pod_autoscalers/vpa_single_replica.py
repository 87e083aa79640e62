from collections.abc import Iterator

from k8slint import Cluster, Finding, Related, Severity, rule
from k8slint.core.values import integer
from k8slint.core.wording import plural


@rule("vpa-single-replica", Severity.NOTE)
def vpa_single_replica(cluster: Cluster) -> Iterator[Finding]:
    """A VPA's target has too few replicas for it ever to evict one.

    ## Why it matters

    The updater leaves a workload alone while it has fewer than `minReplicas` live pods, 2 by
    default. Its pods get new requests only when something else recreates them.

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
    apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: web}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      updatePolicy:
        updateMode: Recreate
    ```

    ## Fix

    Run more replicas, or accept a short outage for each change:

    ```diff
         updateMode: Recreate
    +    minReplicas: 1
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/tree/master/vertical-pod-autoscaler
    """
    for vpa in cluster.scalers:
        if not vpa.is_vertical or vpa.update_mode not in ("Recreate", "Auto", "InPlaceOrRecreate"):
            continue
        workload = cluster.workload_scaled_by(vpa)
        if workload is None or workload.kind.finite:
            continue
        sizes = [cluster.size(pod).most for pod in workload.templates]
        most = 0 if None in sizes else sum(size or 0 for size in sizes)
        policy = vpa.object.at("spec", "updatePolicy")
        floor = integer(stated := policy.at("minReplicas").value, 2)
        if floor and 0 < most < floor and cluster.scales.exists(workload.object.group_kind):
            yield Finding(
                policy.at("updateMode" if stated is None else "minReplicas"),
                f"{vpa} never evicts from {workload}, which runs {plural(most, 'pod')}",
                label=f"it evicts only while at least {floor} pods run",
                consequence="Its pods get new requests only when something else recreates them.",
                help=f"run {floor} replicas, or set `updatePolicy.minReplicas: {most}`",
                related=[Related(workload.object.at("spec", "replicas"), str(workload))],
            )
