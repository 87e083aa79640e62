from collections.abc import Iterator

from k8slint import Cluster, Finding, Related, Severity, rule
from k8slint.controllers.node_autoscalers.cluster_autoscaler import is_expendable, settings_in
from k8slint.controllers.node_autoscalers.detection import running_for
from k8slint.controllers.node_autoscalers.flags import PRIORITY_CUTOFF
from k8slint.controllers.scheduler.priorities import priority_of


@rule("expendable-priority", Severity.WARNING)
def expendable_priority(cluster: Cluster) -> Iterator[Finding]:
    """A workload's priority is below Cluster Autoscaler's cutoff.

    ## Why it matters

    Cluster Autoscaler ignores pods whose priority is below `--expendable-pods-priority-cutoff`,
    which is -10 by default. It never adds a node for them, and they never stop it from removing a
    node. If you run placeholder pods to keep spare capacity, their priority must be at or above
    the cutoff.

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

    Raise the priority to the cutoff or above it.

    ```diff
    -value: -15
    +value: -10
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
    """
    cutoff = settings_in(cluster).flags[PRIORITY_CUTOFF]
    for pod in cluster.templates:
        if not running_for(cluster, pod).is_cluster_autoscaler:
            continue
        if pod.stays_with_node or pod.finished or not is_expendable(cluster, pod):
            continue
        if (priority := priority_of(cluster, pod)) is None:
            continue
        source = priority.source
        place = pod.at("priorityClassName")
        below = f"priority {priority.value}, below Cluster Autoscaler's cutoff of {cutoff}"
        message = f"{pod} has {below}"
        related = [Related(source.at("value"), str(source))] if source else []
        if source and not place.value:
            # All pods with the default priority get the same finding, so it is reported only once.
            place = source.at("value")
            related = []
            message = f"{source} gives pods without a `priorityClassName` {below}"
        yield Finding(
            place,
            message,
            consequence="Cluster Autoscaler adds no node for these pods, "
            "and removes nodes even while these pods run on them.",
            help=f"use a priority of {cutoff} or more",
            related=related,
        )
