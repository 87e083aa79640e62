from collections.abc import Iterator

from k8slint import Cluster, Finding, Related, Severity, rule
from k8slint.controllers.admission.amounts import describe_amount
from k8slint.controllers.kueue import shortfalls
from k8slint.core.units import written_amount
from k8slint.core.wording import listed, plural
from k8slint.model.queues import CLUSTER_QUEUE, cluster_queue_of, queuing_of
from k8slint.model.resources import containers_of


@rule("queue-resource-uncovered", Severity.WARNING)
def queue_resource_uncovered(cluster: Cluster) -> Iterator[Finding]:
    """A workload requests more of a resource than its ClusterQueue can ever provide.

    ## Why it matters

    By default, Kueue admits a workload only if its ClusterQueue has quota for every resource that
    the workload requests. For example, a queue that has quota only for GPUs never admits a Job that
    also requests CPU or memory. If the input includes Kueue's configuration, k8slint applies its
    excluded resources, resource transformations and `quotaCheckStrategy`.

    Kueue admits all the pods of a Job together, and takes each resource from a single
    ResourceFlavor. If the pods need more in total than the `nominalQuota` of any one flavor, the
    Job waits forever, unless the queue can borrow from a cohort.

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

    Give the ClusterQueue enough quota for every resource that the workload requests.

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
    if not cluster.catalog.all(CLUSTER_QUEUE):
        return
    for workload in cluster.workloads:
        queuing = queuing_of(cluster, workload)
        if queuing is None or queuing.is_admitted:
            continue
        if (queue := cluster_queue_of(cluster, queuing)) is None:
            continue
        for pod in workload.templates:
            if not (found := list(shortfalls(cluster, queuing, queue, pod))):
                continue
            names = [shortfall.resource for shortfall in found if not shortfall.quota]
            message = f"{pod} requests {listed(names)}, for which {queue} has no quota"
            fix_hint = (
                f"give {listed(names)} a `nominalQuota` above 0 in the queue's `resourceGroups`, "
                "or remove the request"
            )
            if not names:
                first = found[0]
                names = [first.resource]
                needed = written_amount(first.resource, first.needed)
                quota = describe_amount(first.resource, first.quota)
                message = (
                    f"{pod} needs {describe_amount(first.resource, first.needed)} "
                    f"for {plural(first.pods, 'pod')}, "
                    f"and no flavor of {queue} has more than {quota}"
                )
                fix_hint = (
                    f"raise one flavor's `nominalQuota` to {needed}, or reduce the total that the "
                    "pods request"
                )
            written = (
                container.place.at("resources", field, name)
                for name in names
                for container in containers_of(cluster, pod)
                for field in ("requests", "limits")
            )
            yield Finding(
                next((place for place in written if place.value is not None), queuing.place),
                message,
                consequence="Kueue never admits the workload, so it never runs.",
                help=fix_hint,
                related=[
                    Related(
                        queue.at("spec", "resourceGroups"), "the resources that the queue covers"
                    )
                ],
                key=pod.part or "requests",
            )
