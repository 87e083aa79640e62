from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Place, Related, Severity, rule
from k8slint.controllers.scheduler.scheduling import Taint, tolerations_of
from k8slint.core.wording import listed
from k8slint.model import keys


@rule("stays-on-dead-node", Severity.WARNING)
def stays_on_dead_node(cluster: Cluster) -> Iterator[Finding]:
    """A workload tolerates a failed node for ever.

    ## Why it matters

    Pods on a failed node are deleted, and so replaced, after five minutes. A toleration with no
    `tolerationSeconds` takes that away. The pod stays for as long as the Node object does: no
    autoscaler sees a Pending pod, and its budget stays one short. The first toleration that
    matches decides.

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
          tolerations:
            - {operator: Exists, effect: NoExecute}
          containers: [{name: web, image: web}]
    ```

    ## Fix

    ```diff
    -        - {operator: Exists, effect: NoExecute}
    +        - {operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    ```

    ## References

    - https://kubernetes.io/docs/concepts/scheduling-eviction/taint-and-toleration/
    """
    for pod in cluster.templates:
        if "tolerations" not in pod.spec or pod.stays_with_node or pod.hook or pod.finished:
            continue
        endless = {
            key: places[0]
            for key in keys.FAILED_NODE_TAINTS
            if (places := tolerations_of(pod, Taint(key, "NoExecute")))
            and places[0].value.get("tolerationSeconds") is None
        }
        if not endless:
            continue
        place, *others = dict.fromkeys(endless.values())
        keys_here = [f"`{key}`" for key, each in endless.items() if each == place]
        yield Finding(
            place,
            f"{pod} stays on a failed node for ever",
            label=f"tolerates {listed(keys_here)} with no time limit",
            consequence="Its pod is not replaced, so no autoscaler adds a node for it.",
            help=_cure(place),
            related=[Related(other, "this has no time limit either") for other in others],
            fix=Fix(
                "leave a failed node after 300 seconds",
                [_bound(key, each) for key, each in endless.items()],
                "its pods are deleted when their node has been down for five minutes",
            ),
        )


def _cure(toleration: Place) -> str:
    if toleration.value.get("effect") == "NoExecute":
        return "add `tolerationSeconds: 300`"
    if toleration.value.get("key"):
        return "add `effect: NoExecute` and `tolerationSeconds: 300`"
    return "name the taints that it needs to tolerate"


def _bound(key: str, toleration: Place) -> Edit:
    if (toleration.value.get("key"), toleration.value.get("effect")) == (key, "NoExecute"):
        return Edit("set", toleration.at("tolerationSeconds"), 300)
    # A wider toleration stays as it is for other taints, behind one that matches first.
    narrow = {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    return Edit("insert", toleration, narrow)
