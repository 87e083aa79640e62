from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, requests_of, rule


@rule("missing-requests", Severity.NOTE)
def missing_requests(cluster: Cluster) -> Iterator[Finding]:
    """Pods request neither CPU nor memory.

    ## Why it matters

    Node autoscalers go by requests, never by usage. Such pods fit on any node, so they never
    cause a scale-up, and a node that is full of them looks empty and is removed.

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
    for pod in cluster.templates:
        is_whole = pod.set.spec and pod.set.whole_spec and pod.spec.get("containers")
        if not is_whole or pod.stays_with_node or pod.hook:
            continue
        # A request for a GPU causes a scale-up too.
        if all(
            amount == 0 or name == "ephemeral-storage"
            for name, amount in requests_of(cluster, pod).items()
        ):
            yield Finding(
                pod.at("containers", 0, "resources", "requests"),
                f"{pod} requests neither CPU nor memory",
                consequence="Its pods never cause a scale-up, and the nodes they fill look empty.",
                help="set `resources.requests` on its containers",
                key=pod.part or "requests",
            )
