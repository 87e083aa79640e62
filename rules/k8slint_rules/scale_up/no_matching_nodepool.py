from collections.abc import Iterator

from k8slint import Cluster, Finding, Related, Severity, rule
from k8slint.controllers.scheduler.provisioning import hosting_pools
from k8slint.controllers.scheduler.provisioning import mismatches as pool_mismatches
from k8slint.controllers.scheduler.provisioning import opts_out as opts_out_of_karpenter
from k8slint.controllers.scheduler.provisioning import refusal as karpenter_refusal
from k8slint.model.kinds import NODE_POOL


@rule("no-matching-nodepool", Severity.WARNING)
def no_matching_nodepool(cluster: Cluster) -> Iterator[Finding]:
    """No Karpenter NodePool can host some pods.

    ## Why it matters

    Such pods stay Pending and no node is launched. A pod must tolerate a pool's taints, and the
    pool must offer each label that the pod requires: a custom label that it does not define rules
    it out. Karpenter refuses some pods outright, such as those that require a hostname.

    Instance types, limits and providers' own labels are not judged. Pods for nodes that Karpenter
    does not manage can say so, by requiring that `karpenter.sh/nodepool` does not exist.

    ## Example

    ```yaml
    apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      template:
        spec:
          requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          nodeSelector: {crew: analytics}
          containers: [{name: web, image: web}]
    ```

    ## Fix

    ```diff
    +    metadata: {labels: {crew: analytics}}
         spec:
           requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]
    ```

    ## References

    - https://karpenter.sh/docs/concepts/scheduling/
    """
    consequence = "Karpenter launches no node for them; they run only where another node has room."
    for pod in cluster.templates if cluster.autoscaler.is_karpenter else ():
        is_placed = pod.stays_with_node or pod.spec.get("nodeName")
        if is_placed or pod.finished or opts_out_of_karpenter(pod):
            continue
        if refused := karpenter_refusal(pod):
            message = f"Karpenter refuses the pods of {pod}"
            yield Finding(
                refused.place, message, refused.why, consequence=consequence, help=refused.cure
            )
            continue
        # An operator may add tolerations and selectors of its own.
        if not pod.has_whole_spec or any(hosting_pools(cluster, pod)):
            continue
        if (misses := pool_mismatches(cluster, pod)) and cluster.has_all(NODE_POOL, pod.subject):
            # A pool that only its taints rule out comes closest.
            pool, first = min(
                misses.items(), key=lambda item: "tolerations" not in item[1].place.path
            )
            yield Finding(
                first.place,
                f"no NodePool can host the pods of {pod}",
                label=f"{pool} {first.why}",
                consequence=consequence,
                help=first.cure,
                related=[
                    Related(each.at("metadata", "name"), f"it {miss.why}")
                    for each, miss in misses.items()
                ],
                key=pod.part or "pods",
            )
