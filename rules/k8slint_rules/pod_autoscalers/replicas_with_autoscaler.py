from collections.abc import Iterator
from dataclasses import replace

from k8slint import Cluster, Edit, Finding, Fix, Related, Severity, Workload, rule
from k8slint.core.values import integer, text
from k8slint.core.wording import plural
from k8slint.model.cluster import Size
from k8slint.model.gitops import json_pointer, replicas_under_gitops, syncing_tool
from k8slint.model.table.batch import autoscaled_ray_groups


@rule("replicas-with-autoscaler", Severity.WARNING, explored=True)
def replicas_with_autoscaler(cluster: Cluster) -> Iterator[Finding]:
    """The manifest of an autoscaled workload sets `spec.replicas`.

    ## Why it matters

    Every time you apply the manifest, the workload is reset to that number of replicas, whatever
    the load is, until the autoscaler scales it again. A GitOps controller that corrects drift
    keeps resetting it. `replicas: null`, or `replicas:` with no value, resets it to one replica.
    That is a note, because a chart often prints it only when its user sets no count.

    Argo CD's `ignoreDifferences` is not enough on its own. It hides the drift, but each sync still
    resets the number.

    The rule also checks the worker groups of a RayCluster with `enableInTreeAutoscaling: true`, if
    Argo CD or a Flux Kustomization deploys it.

    The finding is a note if `replicas` is the only size above zero that the autoscaler allows, such
    as 1 with a range of 0 to 1. An apply then never takes pods away.

    The rule reports nothing in these cases:

    - Argo CD has both `ignoreDifferences` for the field and `RespectIgnoreDifferences=true`.
    - A Flux Kustomization has `ignore` for the field, or applies the object only once.
    - The object was read from a cluster.

    ## Example

    ```yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: web
              image: web
              resources: {requests: {cpu: 100m}}
    ---
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      maxReplicas: 9
    ```

    ## Fix

    Remove the field. With client-side apply, the next apply then scales the workload down to one
    replica. To avoid that, first remove the field with `kubectl apply edit-last-applied`.

    ```diff
    -  replicas: 2
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/horizontal-pod-autoscale/
    """
    for workload in cluster.workloads:
        if workload.object.live:
            continue
        for finding, size in (*_under_hpa(cluster, workload), *_under_ray(cluster, workload)):
            outcome = replicas_under_gitops(cluster, finding.place)
            place = finding.place
            is_null = place.path == ("spec", "replicas") and "replicas" in place.object.spec
            if (place.value is not None or is_null) and outcome != "kept":
                yield _with_consequence(finding, size, is_hidden=outcome == "hidden")


def _under_hpa(cluster: Cluster, workload: Workload) -> Iterator[tuple[Finding, Size]]:
    obj = workload.object
    scalers = [scaler for scaler in cluster.hpas_of(obj) if scaler.active]
    # An operator may require `replicas`, and its scale subresource may set a different field.
    is_optional = workload.kind.selector or not workload.kind.pod_sets
    if not (scalers and is_optional and cluster.scales.exists(obj.group_kind)):
        return
    place = obj.at("spec", "replicas")
    scaler = min(scalers, key=str)
    finding = Finding(
        place,
        f"{workload} sets `replicas`, though {scaler} scales it",
        label="each apply of null resets the workload to 1 pod" if place.value is None else "",
        consequence="Every apply resets the workload to this number, whatever the load is.",
        help="remove `replicas`",
        severity=Severity.NOTE if place.value is None else None,
        related=[Related(scaler.object.at("spec", "scaleTargetRef"), str(scaler))],
        fix=Fix(
            "remove `replicas`",
            [Edit("remove", place)],
            "a workload that you stopped on purpose starts to run"
            if place.value == 0
            else "the next client-side apply scales the workload down to one replica, "
            "until the autoscaler scales it up again",
        ),
    )
    yield finding, cluster.scaled_range(obj) or Size(None, None)


def _under_ray(cluster: Cluster, workload: Workload) -> Iterator[tuple[Finding, Size]]:
    obj = workload.object
    groups = autoscaled_ray_groups(obj)
    if not (groups and (tool := syncing_tool(cluster, obj))):
        return
    setting = "`ignore` in the Kustomization"
    if tool == "Argo CD":
        setting = "`ignoreDifferences`, with the sync option `RespectIgnoreDifferences=true`"
    for group in groups:
        place = group.at("replicas")
        name = text(group.value.get("groupName"))
        finding = Finding(
            place,
            f"worker group `{name}` of {workload} sets `replicas`, "
            "though Ray's autoscaler scales it",
            consequence=f"{tool} resets the group to this number on every sync, "
            "even while its workers are busy.",
            help=f"remove `replicas`, or add `{json_pointer(place.path)}` to {setting}",
            related=[Related(obj.at("spec", "enableInTreeAutoscaling"), "Ray's autoscaler is on")],
            key=name,
        )
        least = integer(group.value.get("minReplicas"), 0)
        most = integer(group.value.get("maxReplicas"))
        yield finding, Size(None if least is None else max(least, 1), most)


def _with_consequence(finding: Finding, size: Size, is_hidden: bool) -> Finding:
    if is_hidden:
        finding = replace(
            finding,
            consequence="Argo CD's `ignoreDifferences` only hides the drift. "
            "Each sync still resets the workload to this number.",
            help="remove `replicas`, or add the sync option `RespectIgnoreDifferences=true`",
        )
    if (
        size.most
        and size.least == size.most
        and integer(finding.place.value, 1) in (size.most, None)
    ):
        consequence = (
            f"This is a note because the autoscaler's only size above zero is "
            f"{plural(size.most, 'replica')}. Applying that number never takes pods away, "
            "but it does undo a scale to zero."
        )
        return replace(finding, consequence=consequence, severity=Severity.NOTE)
    return finding
