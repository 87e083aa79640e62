from collections.abc import Iterator

from k8slint import Cluster, Finding, Related, Severity, rule
from k8slint.controllers.kueue import cluster_queue_of, lacks_quota
from k8slint.core.wording import listed
from k8slint.model.queues import queuing_of
from k8slint.model.resources import containers_of, requests_of


@rule("queue-resource-uncovered", Severity.WARNING)
def queue_resource_uncovered(cluster: Cluster) -> Iterator[Finding]:
    """A workload requests a resource for which its ClusterQueue has no quota.

    ## Why it matters

    Kueue admits a workload only if its ClusterQueue covers every resource that it requests. A
    queue made for accelerators alone holds every job that also asks for CPU or memory.

    ## Example

    ```yaml
    apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: shared}
    spec:
      namespaceSelector: {}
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
      name: train
      labels: {kueue.x-k8s.io/queue-name: batch}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: train, image: train, resources: {requests: {cpu: 4, memory: 8Gi}}}
    ```

    ## Fix

    ```diff
    -    - coveredResources: [cpu]
    -      flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 64}]}]
    +    - coveredResources: [cpu, memory]
    +      flavors:
    +        - name: plain
    +          resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]
    ```

    ## References

    - https://kueue.sigs.k8s.io/docs/concepts/cluster_queue/
    """
    for workload in cluster.workloads if cluster.objects("kueue.x-k8s.io", "ClusterQueue") else ():
        queuing = queuing_of(cluster, workload)
        if queuing is None or queuing.is_admitted:
            continue
        if (queue := cluster_queue_of(cluster, queuing)) is None:
            continue
        for pod in workload.templates:
            requests = requests_of(cluster, pod)
            uncovered = sorted(
                name for name, amount in requests.items() if amount and lacks_quota(queue, name)
            )
            if not uncovered:
                continue
            written = (
                container.place.at("resources", field, name)
                for name in uncovered
                for container in containers_of(cluster, pod)
                for field in ("requests", "limits")
            )
            yield Finding(
                next((place for place in written if place.value is not None), queuing.place),
                f"{pod} requests {listed(uncovered)}, for which {queue} has no quota",
                consequence="Kueue never admits it.",
                help=f"give {listed(uncovered)} a `nominalQuota` above 0 in the queue's "
                "`resourceGroups`, or drop the request",
                related=[
                    Related(queue.at("spec", "resourceGroups"), "the resources that it covers")
                ],
                key=pod.part or "requests",
            )
