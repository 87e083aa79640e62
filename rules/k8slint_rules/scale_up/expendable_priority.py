from collections.abc import Iterator

from k8slint import Cluster, Finding, Related, Severity, rule
from k8slint.controllers.node_autoscalers.cluster_autoscaler import is_expendable, settings_in
from k8slint.controllers.node_autoscalers.detection import running_for
from k8slint.controllers.scheduler.scheduling import priority_of


@rule("expendable-priority", Severity.WARNING)
def expendable_priority(cluster: Cluster) -> Iterator[Finding]:
    """A workload's priority is below Cluster Autoscaler's cutoff.

    ## Why it matters

    Below `--expendable-pods-priority-cutoff`, -10 by default, a pod never causes a scale-up and
    never pins a node. Placeholder pods that keep headroom must stay at or above it.

    ## Example

    ```yaml
    apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata: {name: filler}
    value: -15
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: headroom}
    spec:
      selector: {matchLabels: {app: headroom}}
      template:
        metadata: {labels: {app: headroom}}
        spec:
          priorityClassName: filler
          containers: [{name: headroom, image: headroom}]
    ```

    ## Fix

    ```diff
    -value: -15
    +value: -10
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
    """
    cutoff = settings_in(cluster).flags["expendable-pods-priority-cutoff"]
    for pod in (
        each for each in cluster.templates if running_for(cluster, each).is_cluster_autoscaler
    ):
        if pod.stays_with_node or pod.finished or not is_expendable(cluster, pod):
            continue
        if (priority := priority_of(cluster, pod)) is None:
            continue
        source, place = priority.source, pod.at("priorityClassName")
        below = f"priority {priority.value}, below Cluster Autoscaler's cutoff of {cutoff}"
        message = f"{pod} has {below}"
        related = [Related(source.at("value"), str(source))] if source else []
        if source and not place.value:
            # The finding is the same for every such pod, so they are folded into one.
            place, related = source.at("value"), []
            message = f"{source} gives pods that name no class {below}"
        yield Finding(
            place,
            message,
            consequence="No node is added for such pods, and nodes are removed from under them.",
            help=f"use a priority of {cutoff} or more",
            related=related,
        )
