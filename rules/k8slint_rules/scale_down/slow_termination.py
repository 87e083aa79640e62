from collections.abc import Iterator

from k8slint import Cluster, Finding, Related, Severity, rule
from k8slint.controllers.node_autoscalers.detection import autoscaler_of
from k8slint.core.values import integer


@rule("slow-termination", Severity.NOTE)
def slow_termination(cluster: Cluster) -> Iterator[Finding]:
    """The autoscaler will cut a grace period short.

    ## Why it matters

    Cluster Autoscaler gives a pod at most `--max-graceful-termination-sec`, 600 by default, and
    then kills it. With `--drain-priority-config` the limit is that of the pod's priority instead.
    Karpenter does the same once its NodePool's `terminationGracePeriod` has passed.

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
          terminationGracePeriodSeconds: 3600
          containers: [{name: web, image: web}]
    ```

    ## Fix

    Stop sooner, or raise the autoscaler's limit.

    ```diff
    -      terminationGracePeriodSeconds: 3600
    +      terminationGracePeriodSeconds: 600
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
    - https://karpenter.sh/docs/concepts/disruption/
    """
    for pod in cluster.templates:
        grace = integer(pod.spec.get("terminationGracePeriodSeconds"))
        if grace is None or pod.hook or pod.finished:
            continue
        autoscaler = autoscaler_of(cluster, pod)
        if (limit := autoscaler.grace_limit(cluster, pod)) and grace > limit.seconds:
            seconds, place = f"{limit.seconds:.0f}", limit.place
            yield Finding(
                pod.at("terminationGracePeriodSeconds"),
                f"{pod} asks for {grace} s to stop, and {autoscaler.TITLE} gives it {seconds} s",
                consequence="A pod that has not stopped by then is killed.",
                help=f"lower it to {seconds}, or raise `{limit.setting}`",
                related=[Related(place, f"the limit of {place.subject}")] if place else [],
            )
