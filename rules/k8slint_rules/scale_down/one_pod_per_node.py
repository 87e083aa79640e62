from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.scheduler.pinning import exclusive_claims


@rule("one-pod-per-node", Severity.NOTE)
def one_pod_per_node(cluster: Cluster) -> Iterator[Finding]:
    """Each replica needs a node of its own.

    ## Why it matters

    If pods use a host port, or have required anti-affinity by hostname, two replicas cannot run on
    the same node. The cluster then needs at least as many nodes as there are replicas, and each
    replica that an HPA adds can require a new node. This is often intended.

    ## Example

    ```yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - {name: web, image: web, ports: [{containerPort: 80, hostPort: 80}]}
    ```

    ## Fix

    Use a Service instead of a host port. Replace required anti-affinity with preferred
    anti-affinity or a topology spread constraint.

    ```diff
    -        - {name: web, image: web, ports: [{containerPort: 80, hostPort: 80}]}
    +        - {name: web, image: web, ports: [{containerPort: 80}]}
    ```

    ## References

    - https://kubernetes.io/docs/concepts/scheduling-eviction/assign-pod-node/
    """
    if cluster.autoscaler.is_absent:
        return
    for pod in cluster.templates:
        if pod.stays_with_node or pod.hook or not (claim := next(exclusive_claims(pod), None)):
            continue
        size = cluster.size(pod)
        if (most := size.highest) <= 1:
            continue
        if most == size.least:
            message = f"{pod} needs a node for each of its {most} pods"
        else:
            message = f"{pod} needs a node for each pod, and can grow to {most} pods"
        yield Finding(
            claim.place,
            message,
            label=claim.why,
            consequence=(
                "No autoscaler can move these pods onto fewer nodes, even if the pods are idle."
            ),
            help=claim.fix_hint,
        )
