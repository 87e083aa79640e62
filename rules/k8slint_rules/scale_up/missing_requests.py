from collections.abc import Iterator

from k8slint import Cluster, Finding, Pod, Severity, rule
from k8slint.model.resources import containers_of, is_set_by_vpa, requests_of


@rule("missing-requests", Severity.NOTE)
def missing_requests(cluster: Cluster) -> Iterator[Finding]:
    """Pods request neither CPU nor memory.

    ## Why it matters

    Node autoscalers go by requests, never by usage. Such pods fit on any node, so they never
    cause a scale-up, and a node that is full of them looks empty and is removed. A limit, a
    LimitRange default, a VPA or GKE Autopilot supplies a request.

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
          containers:
            - name: web
              image: web
    ```

    ## Fix

    ```diff
               image: web
    +          resources: {requests: {cpu: 100m, memory: 128Mi}}
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
    """
    if cluster.autoscaler.is_absent:
        return
    for workload in cluster.workloads:
        # A dump's pods show what admission added. One stands for the others of its template.
        pods = workload.pods if workload.object.live else workload.templates
        lacking = {pod.part: pod for pod in pods if _requests_nothing(cluster, pod)}
        for pod in lacking.values():
            yield Finding(
                pod.at("containers", 0, "resources", "requests"),
                f"{pod} requests neither CPU nor memory",
                consequence="Its pods never cause a scale-up, and the nodes they fill look empty.",
                help="set `resources.requests` on its containers",
                key=pod.part or "requests",
            )


def _requests_nothing(cluster: Cluster, pod: Pod) -> bool:
    is_whole = pod.has_whole_spec and any(pod.containers())
    if not is_whole or pod.stays_with_node or pod.hook or pod.finished:
        return False
    if any(each.requests.get("cpu") for each in containers_of(cluster, pod)):
        return False  # The usual case needs no sums.
    # A request for a GPU causes a scale-up too.
    requests = requests_of(cluster, pod)
    if any(amount != 0 and name != "ephemeral-storage" for name, amount in requests.items()):
        return False
    return not any(
        is_set_by_vpa(cluster, pod, container, resource)
        for container in containers_of(cluster, pod)
        for resource in ("cpu", "memory")
    )
