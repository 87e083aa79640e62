from collections.abc import Iterator

from k8slint import Cluster, Finding, Place, Related, Severity, rule
from k8slint.controllers.admission.corrections import fix_from
from k8slint.controllers.kueue import QueueFault, queue_fault
from k8slint.core.wording import listed
from k8slint.model.queues import Queuing, queuing_of


@rule("queue-missing", Severity.WARNING)
def queue_missing(cluster: Cluster) -> Iterator[Finding]:
    """A workload's Kueue queue does not exist, or can never admit the workload.

    ## Why it matters

    Kueue accepts such a workload but never starts it, and no autoscaler adds a node for it. The
    queue label must name a LocalQueue in the same namespace, and that LocalQueue must name a
    ClusterQueue. The ClusterQueue does not admit the workload in these cases:

    - It has no `namespaceSelector`.
    - Its `stopPolicy` puts it on hold.
    - It refers to a ResourceFlavor, Topology or AdmissionCheck that does not exist.
    - The taints or node labels of every flavor exclude the workload's pods.

    A problem in a queue is reported once, on the queue, for all its workloads. k8slint reports an
    object as missing only if the input has other objects of the same kind.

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

    Create or correct the object that the finding names. In this example, an empty
    `namespaceSelector` admits workloads from all namespaces.

    ```diff
    +  namespaceSelector: {}
       resourceGroups:
    ```

    ## References

    - https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/
    """
    # One fix to a queue helps all its workloads, so they share one finding.
    waiting: dict[tuple[Place, QueueFault], list[Queuing]] = {}
    for workload in cluster.workloads:
        queuing = queuing_of(cluster, workload)
        if queuing and (fault := queue_fault(cluster, queuing)):
            waiting.setdefault((fault.place or queuing.place, fault), []).append(queuing)
    for (place, fault), queuings in waiting.items():
        queuings.sort(key=lambda queuing: str(queuing.place.subject))
        related = [
            Related(queuing.place, f"{queuing.place.subject} is in queue `{queuing.queue_name}`")
            for queuing in queuings
            if fault.place
        ]
        if fault.near_miss:
            related.append(Related(fault.near_miss, str(fault.near_miss.subject)))
        workloads = listed((queuing.place.subject for queuing in queuings), most=3)
        yield Finding(
            place,
            f"Kueue never admits {workloads}",
            label=fault.why,
            consequence=(
                "A workload that is not admitted never runs, and no autoscaler adds a node for it."
            ),
            help=str(fault.fix_hint),
            related=related,
            key=fault.why,
            fix=fix_from(fault.fix_hint, place),
            is_about_absence=True,
        )
