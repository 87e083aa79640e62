from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.scheduler.scheduling import node_pin
from k8slint.core.values import is_placeholder
from k8slint.core.wording import listed


@rule("pinned-to-node", Severity.WARNING)
def pinned_to_node(cluster: Cluster) -> Iterator[Finding]:
    """Pods are tied to a node by its name.

    ## Why it matters

    Autoscaled nodes come and go, and a new one has a new name. While the node lives it cannot be
    removed, since the pods fit nowhere else. Once it is gone, no new node helps them.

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
          nodeName: worker-3
          containers: [{name: web, image: web}]
    ```

    ## Fix

    Select a class of nodes by a label.

    ```diff
    -      nodeName: worker-3
    +      nodeSelector: {disk: ssd}
    ```

    ## References

    - https://kubernetes.io/docs/concepts/scheduling-eviction/assign-pod-node/
    """
    for pod in cluster.templates:
        is_scheduled = pod.live and pod.spec.get("nodeName")
        if not (is_scheduled or pod.stays_with_node) and (pin := node_pin(pod)):
            place, names = pin
            if not any(map(is_placeholder, names)):
                nodes = listed(f"`{name}`" for name in names)
                yield Finding(
                    place,
                    f"{pod} is tied to the {'nodes' if names[1:] else 'node'} {nodes}",
                    consequence="Its pods fit nowhere else, and a new node has a new name.",
                    help="replace this with a `nodeSelector` on a label that a node group has",
                )
