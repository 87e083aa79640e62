from collections.abc import Iterator

from k8slint import Cluster, Finding, Related, Severity, dead_end, queuing_of, rule


@rule("queue-missing", Severity.WARNING)
def queue_missing(cluster: Cluster) -> Iterator[Finding]:
    """A workload's Kueue queue does not resolve, or admits nothing.

    ## Why it matters

    Kueue accepts the workload and holds it for ever, and work that is held brings no node. The
    label must name a LocalQueue in the same namespace, which must name a ClusterQueue. That
    admits nothing without a `namespaceSelector`, on hold, or with a flavor or admission check
    missing.

    An object counts as missing only where the input holds others of its kind.

    ## Example

    ```yaml
    apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: shared}
    spec:
      resourceGroups:
        - coveredResources: [cpu]
          flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 64}]}]
    ---
    apiVersion: kueue.x-k8s.io/v1beta2
    kind: LocalQueue
    metadata: {name: batch}
    spec:
      clusterQueue: shared
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: crunch
      labels: {kueue.x-k8s.io/queue-name: batch}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: crunch, image: crunch}]
    ```

    ## Fix

    ```diff
    +  namespaceSelector: {}
       resourceGroups:
    ```

    ## References

    - https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/
    """
    for workload in cluster.workloads:
        queuing = queuing_of(cluster, workload)
        if queuing and (end := dead_end(cluster, queuing)):
            held = "gated" if queuing.by_gate else "suspended"
            yield Finding(
                queuing.place,
                f"{workload} is never admitted from queue `{queuing.queue_name}`: {end.why}",
                consequence=f"Kueue keeps it {held}, so no node is ever added for it.",
                help=end.cure,
                related=[Related(end.place, str(end.place.subject))] if end.place else [],
            )
