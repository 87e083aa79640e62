from collections.abc import Iterator

from k8slint import Cluster, Finding, Pod, Related, Severity, rule
from k8slint.controllers.node_autoscalers.scale_down import grace_limit, protection_of
from k8slint.core.values import integer


@rule("slow-termination", Severity.NOTE)
def slow_termination(cluster: Cluster) -> Iterator[Finding]:
    """The autoscaler will cut a grace period short.

    ## Why it matters

    Cluster Autoscaler gives a pod at most `--max-graceful-termination-sec`, 600 by default, and
    then kills it. Karpenter does the same once its NodePool's `terminationGracePeriod` has
    passed.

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
    autoscaler = cluster.autoscaler
    for pod in cluster.templates:
        grace = integer(pod.spec.get("terminationGracePeriodSeconds"))
        if grace is None or pod.hook or pod.finished or not (limit := grace_limit(cluster, pod)):
            continue
        seconds, setting = limit
        if grace > seconds and _is_evicted(cluster, pod):
            name = "`terminationGracePeriod`" if setting else "`--max-graceful-termination-sec`"
            yield Finding(
                pod.at("terminationGracePeriodSeconds"),
                f"{pod} asks for {grace} s to stop, "
                f"and {autoscaler.title} gives it {seconds:.0f} s",
                consequence="A pod that has not stopped by then is killed.",
                help=f"lower it to {seconds:.0f}, or raise {name}",
                related=[Related(setting, f"the limit of {setting.subject}")] if setting else [],
            )


def _is_evicted(cluster: Cluster, pod: Pod) -> bool:
    # Karpenter's limit also overrides a pod's protection. A DaemonSet's pod cannot opt out.
    can_opt_out = cluster.autoscaler.is_cluster_autoscaler and not pod.is_daemon
    return not pod.is_mirror and not (can_opt_out and cluster.autoscaler.name in protection_of(pod))
