from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Related, Scaler, Severity, rule
from k8slint.core.values import integer, strings_in
from k8slint.core.wording import plural
from k8slint.model.installed import installed_flag
from k8slint.model.kinds import is_count

_UPDATER = "vpa-updater"
_IN_PLACE_MODES = ("InPlaceOrRecreate", "InPlace")


@rule("vpa-single-replica", Severity.NOTE)
def vpa_single_replica(cluster: Cluster) -> Iterator[Finding]:
    """A VPA can never evict a pod, because its workload has too few replicas.

    ## Why it matters

    The VPA updater does not evict or resize pods while a workload has fewer live pods than
    `minReplicas`. The pods get new requests only when something else recreates them.

    The default is 2. If the updater is in the input, the rule uses its `--min-replicas` instead.
    With `--in-place-skip-disruption-budget`, the minimum does not apply to the in-place modes.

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
              resources: {requests: {cpu: 100m}}
    ---
    apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: web}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      updatePolicy:
        updateMode: Recreate
    ```

    ## Fix

    Run more replicas, or set `minReplicas: 1` and accept a short outage for each change.

    ```diff
         updateMode: Recreate
    +    minReplicas: 1
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/tree/master/vertical-pod-autoscaler
    """
    for vpa in cluster.scalers:
        if not vpa.is_vertical or vpa.update_mode not in ("Recreate", "Auto", *_IN_PLACE_MODES):
            continue
        workload = cluster.workload_scaled_by(vpa)
        if workload is None or workload.kind.finite:
            continue
        replicas = cluster.total_size(workload.templates).most or 0
        policy = vpa.object.at("spec", "updatePolicy")
        configured = policy.at("minReplicas").value
        min_replicas = _min_replicas(cluster, vpa)
        if (
            min_replicas
            and 0 < replicas < min_replicas
            and cluster.scales.exists(workload.object.group_kind)
        ):
            verb = "resizes" if vpa.update_mode == "InPlace" else "evicts"
            yield Finding(
                policy.at("updateMode" if configured is None else "minReplicas"),
                f"{vpa} never {verb} the pods of {workload}, "
                f"which runs only {plural(replicas, 'pod')}",
                label=f"the VPA {verb} a pod only while at least {min_replicas} pods are running",
                consequence="Its pods get new requests only when something else recreates them.",
                help=f"run {min_replicas} replicas, or set `updatePolicy.minReplicas: {replicas}`",
                related=[Related(workload.object.at("spec", "replicas"), str(workload))],
                fix=Fix(
                    f"set `updatePolicy.minReplicas: {replicas}`",
                    [Edit("set", policy.at("minReplicas"), replicas)],
                    "the workload may be unavailable while the VPA replaces a pod",
                ),
            )


def _min_replicas(cluster: Cluster, vpa: Scaler) -> int | None:
    """Return how many live pods the updater needs, or None if that is unknown or does not apply."""
    if vpa.update_mode in _IN_PLACE_MODES:
        skips = installed_flag(cluster.catalog, _UPDATER, "in-place-skip-disruption-budget")
        if skips not in ([], ["false"]):
            return None
    if (configured := vpa.object.get("spec", "updatePolicy", "minReplicas")) is not None:
        return integer(configured)
    # The values of a chart that was not fetched may pass the flag.
    unseen = [release.values for gap in cluster.unseen for release in gap.releases]
    flags = installed_flag(cluster.catalog, _UPDATER, "min-replicas")
    if flags is None or any("min-replicas" in word for word in strings_in(unseen)):
        return None
    return min((int(flag) for flag in flags if is_count(flag)), default=2)
