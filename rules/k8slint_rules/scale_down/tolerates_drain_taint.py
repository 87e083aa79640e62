from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Pod, Related, Severity, rule
from k8slint.controllers.node_autoscalers.detection import autoscaler_of
from k8slint.controllers.node_autoscalers.karpenter import is_on_other_nodes
from k8slint.controllers.scheduler.taints import CORDON, Taint, tolerations_of


@rule("tolerates-drain-taint", Severity.WARNING)
def tolerates_drain_taint(cluster: Cluster) -> Iterator[Finding]:
    """A workload tolerates the taint of a node that is being drained.

    ## Why it matters

    A node is tainted during a drain so that no new pods are scheduled on it. If an evicted pod
    tolerates that taint, its replacement can be scheduled on the same node, and is killed when the
    node is removed. Karpenter does not evict such a pod at all, so its PodDisruptionBudget does not
    protect it.

    The usual cause is a toleration with `operator: Exists` and no key, copied from a DaemonSet.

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
          tolerations: [{operator: Exists, effect: NoSchedule}]
          containers: [{name: web, image: web}]
    ```

    ## Fix

    Tolerate only the taints that the pods need.

    ```diff
    -      tolerations: [{operator: Exists, effect: NoSchedule}]
    +      tolerations: [{key: dedicated, operator: Exists, effect: NoSchedule}]
    ```

    ## References

    - https://kubernetes.io/docs/concepts/scheduling-eviction/taint-and-toleration/
    - https://karpenter.sh/docs/concepts/disruption/
    """
    for pod in cluster.templates:
        if "tolerations" not in pod.spec or pod.stays_with_node or pod.hook or pod.finished:
            continue
        taints = [*autoscaler_of(cluster, pod).drain_taints(cluster), CORDON]
        tolerated = {taint: places[0] for taint in taints if (places := tolerations_of(pod, taint))}
        if not tolerated:
            continue
        (taint, place), *others = tolerated.items()
        untolerated = [other for other in taints if other not in tolerated]
        key = place.value.get("key")
        effect = place.value.get("effect")
        yield Finding(
            place,
            f"{pod} tolerates `{taint}`, the taint of a node that is being drained",
            label="" if key else f"with no key, this matches every {effect or 'kind of'} taint",
            consequence=_consequence(cluster, pod, untolerated),
            help="remove this toleration"
            if key
            else "add a `key`, so that the pods tolerate only the taints that they need",
            related=[
                Related(at, f"this tolerates `{other}`") for other, at in others if at != place
            ],
            fix=_removal(pod, taints),
        )


def _removal(pod: Pod, taints: list[Taint]) -> Fix | None:
    """Return a fix, unless a toleration has no key and so may be needed for other taints."""
    places = {place for taint in taints for place in tolerations_of(pod, taint)}
    if not all(place.value.get("key") for place in places):
        return None
    title = "remove the tolerations" if len(places) > 1 else "remove the toleration"
    risk = "the pods can no longer start on a node that is being drained"
    last_first = sorted(places, key=lambda place: place.path, reverse=True)
    return Fix(title, [Edit("remove", place) for place in last_first], risk)


def _consequence(cluster: Cluster, pod: Pod, untolerated: list[Taint]) -> str:
    is_on_karpenter_nodes = cluster.autoscaler.is_karpenter and not is_on_other_nodes(cluster, pod)
    if is_on_karpenter_nodes and not autoscaler_of(cluster, pod).waits_for(cluster, pod):
        return (
            "Karpenter does not evict these pods. They are killed when the node is removed, even "
            "if they have a PDB."
        )
    outcome = (
        "replacement pod can be scheduled on the same node, and is killed when the node is removed."
    )
    if not untolerated:
        return f"A {outcome}"
    if untolerated[0] == CORDON:
        return f"Unless the node is also cordoned, a {outcome}"
    return f"During a manual drain or a node upgrade, a {outcome}"
