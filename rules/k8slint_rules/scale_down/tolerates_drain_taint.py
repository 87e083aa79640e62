from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, drain_taints, karpenter_evicts, rule, tolerations_of


@rule("tolerates-drain-taint", Severity.WARNING)
def tolerates_drain_taint(cluster: Cluster) -> Iterator[Finding]:
    """A workload tolerates the taint of a node that is being drained.

    ## Why it matters

    Taints keep new pods off a node while it is drained. A pod that tolerates them can be
    scheduled straight back, and is killed with the node. Karpenter does not even evict such a
    pod, so its budget gives it no protection. The usual cause is `operator: Exists` with no key,
    copied from a DaemonSet.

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
    taints = drain_taints(cluster)
    for pod in cluster.templates:
        if "tolerations" not in pod.spec or pod.stays_with_node or pod.hook:
            continue
        tolerated = {taint: places[0] for taint in taints if (places := tolerations_of(pod, taint))}
        if not tolerated:
            continue
        taint, place = next(iter(tolerated.items()))
        if cluster.autoscaler.is_karpenter and not karpenter_evicts(cluster, pod):
            consequence = (
                "Karpenter does not evict its pods: they die with the node, budget or not."
            )
        else:
            consequence = (
                "An evicted pod can be scheduled straight back, and then dies with the node."
            )
        yield Finding(
            place,
            f"{pod} tolerates `{taint}`, the taint of a node that is being drained",
            label="" if place.value.get("key") else "with no key, this matches every taint",
            consequence=consequence,
            help="remove this toleration"
            if place.value.get("key")
            else "name the taints that it needs to tolerate",
        )
