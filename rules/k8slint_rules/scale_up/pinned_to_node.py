from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.scheduler.pinning import node_pin
from k8slint.core.values import dig, entries, is_placeholder, mapping
from k8slint.core.wording import listed
from k8slint.model.pods import Pod


@rule("pinned-to-node", Severity.WARNING)
def pinned_to_node(cluster: Cluster) -> Iterator[Finding]:
    """Pods can run only on a node with a specific name.

    ## Why it matters

    A node autoscaler adds and removes nodes, and every new node has a new name. While the named
    node exists, the autoscaler cannot remove it, because the pods fit nowhere else. After the node
    is gone, the pods cannot run on any new node.

    The finding is a note if the pods use a persistent volume, a `hostPath` or a GPU. Such pods are
    usually pinned on purpose, to the node that has their disk or device.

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

    Select a group of nodes by a label instead.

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
                    f"{pod} can run only on the {'nodes' if names[1:] else 'node'} {nodes}",
                    consequence="Its pods cannot move to a new node, "
                    "because a new node has a different name.",
                    help="replace this with a `nodeSelector` for a label that many nodes share",
                    severity=Severity.NOTE if _may_need_its_hardware(pod) else None,
                )


def _may_need_its_hardware(pod: Pod) -> bool:
    volumes = (volume for _, volume in entries(pod.spec.get("volumes")))
    limits = (mapping(dig(container, "resources", "limits")) for _, container in pod.containers())
    return (
        "volumeClaimTemplates" in pod.subject.spec
        or any("persistentVolumeClaim" in volume or "hostPath" in volume for volume in volumes)
        or any("gpu" in str(resource) for limit in limits for resource in limit)
    )
