from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.node_autoscalers.cluster_autoscaler import settings_in
from k8slint.controllers.node_autoscalers.obstacles import Reason
from k8slint.controllers.node_autoscalers.scale_down import obstacles
from k8slint.model import keys
from k8slint_rules.scale_down._fixes import annotate
from k8slint_rules.scale_down._wording import blocks_scale_down, node_stays


@rule("local-storage", Severity.WARNING)
def local_storage(cluster: Cluster) -> Iterator[Finding]:
    """An `emptyDir` or `hostPath` volume blocks scale-down of the pod's node.

    ## Why it matters

    Cluster Autoscaler does not evict a pod that has local storage, even if the volume contains only
    temporary files or a socket. From version 1.27, it ignores an `emptyDir` in memory.

    The volume may not be in your manifest. Operators add such volumes, and Istio adds them with its
    sidecar. Linkerd adds one unless it uses its CNI plugin, so a finding about Linkerd's volume is
    a note.

    GKE and AKS turn this Cluster Autoscaler check off, and more than half of real workloads have
    such a volume. The finding is therefore a note unless k8slint detects Cluster Autoscaler, or you
    pass `--node-autoscaler` or `--platform`. It is always a note for pods that run to completion.

    ## Example

    ```yaml
    # k8slint --platform eks
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata:
          labels: {app: web}
        spec:
          volumes: [{name: tmp, emptyDir: {}}]
          containers: [{name: web, image: web}]
    ```

    ## Fix

    List the volumes whose data may be lost. Separate the names with commas, without spaces.

    ```diff
           labels: {app: web}
    +      annotations:
    +        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
    """
    autoscaler = settings_in(cluster)
    is_stated = autoscaler.platform or "skip-nodes-with-local-storage" in autoscaler.stated_flags
    is_uncertain = autoscaler.is_assumed and not is_stated
    for pod, obstacle in obstacles(cluster, Reason.LOCAL_STORAGE):
        if obstacle.verdict != "blocked" and not obstacle.unless:
            continue
        exception = ""
        if obstacle.unless:
            exception = f", unless {obstacle.unless}"
        elif is_uncertain:
            exception = ", except on GKE and AKS"
        risk = "the data in these volumes is lost when a pod is evicted"
        whole_pod = annotate(pod, obstacle._replace(annotation=(keys.SAFE_TO_EVICT, "true")), risk)
        yield Finding(
            obstacle.place,
            f"{pod} {blocks_scale_down(pod)} because it uses local storage",
            label=obstacle.why,
            consequence=node_stays(cluster, pod, exception),
            help=obstacle.fix_hint,
            severity=Severity.NOTE if pod.finite or is_uncertain or obstacle.unless else None,
            key=pod.part or "volumes",
            fix=(fix := annotate(pod, obstacle, risk)),
            # This fix names no volumes. Their names may contain an unknown release name, or may
            # differ between workloads that get their annotations from one Helm value.
            other_fixes=[whole_pod] if fix and whole_pod else (),
        )
