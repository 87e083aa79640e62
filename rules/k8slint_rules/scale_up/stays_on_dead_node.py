from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Place, Related, Severity, rule
from k8slint.controllers.scheduler.taints import Taint, tolerations_of
from k8slint.core.wording import listed
from k8slint.model import keys


@rule("stays-on-dead-node", Severity.WARNING)
def stays_on_dead_node(cluster: Cluster) -> Iterator[Finding]:
    """A workload's pods stay on a failed node forever, because a toleration has no time limit.

    ## Why it matters

    By default, Kubernetes deletes the pods of a failed node after five minutes, and their
    controller replaces them. A toleration without `tolerationSeconds` turns this off, so the pod
    stays for as long as the Node object exists. The node autoscaler sees no Pending pod, and the
    PodDisruptionBudget keeps counting one pod as unavailable.

    If several tolerations match the taint, Kubernetes uses the first one.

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

    Give the toleration a time limit, or tolerate only the taints that the pods need.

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
        unlimited = {
            key: places[0]
            for key in keys.FAILED_NODE_TAINTS
            if (places := tolerations_of(pod, Taint(key, "NoExecute")))
            and places[0].value.get("tolerationSeconds") is None
        }
        if not unlimited:
            continue
        place, *others = dict.fromkeys(unlimited.values())
        tolerated = [f"`{key}`" for key, toleration in unlimited.items() if toleration == place]
        yield Finding(
            place,
            f"the pods of {pod} stay on a failed node forever",
            label=f"tolerates {listed(tolerated)} with no time limit",
            consequence="These pods are not replaced, so no node is added for them.",
            help=_fix_hint(place),
            related=[Related(other, "this has no time limit either") for other in others],
            fix=Fix(
                "leave a failed node after 300 seconds",
                [_add_time_limit(key, toleration) for key, toleration in unlimited.items()],
                "its pods are deleted when their node has been down for five minutes",
            ),
        )


def _fix_hint(toleration: Place) -> str:
    if toleration.value.get("effect") == "NoExecute":
        return "add `tolerationSeconds: 300`"
    if toleration.value.get("key"):
        return "add `effect: NoExecute` and `tolerationSeconds: 300`"
    return "replace this with tolerations for only the taints that the pods need"


def _add_time_limit(key: str, toleration: Place) -> Edit:
    if (toleration.value.get("key"), toleration.value.get("effect")) == (key, "NoExecute"):
        return Edit("set", toleration.at("tolerationSeconds"), 300)
    # The first matching toleration wins, so a specific one is inserted before the broad one. The
    # broad one still applies to other taints.
    narrow = {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    return Edit("insert", toleration, narrow)
