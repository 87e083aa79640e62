from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Scaler, Severity, rule
from k8slint.controllers.admission.scalers import scaler_rejections
from k8slint.core.values import dotted


@rule("scaling-bounds", Severity.ERROR, silences=["invalid-field"])
def scaling_bounds(cluster: Cluster) -> Iterator[Finding]:
    """An autoscaler has replica limits or triggers that are invalid or can never take effect.

    ## Why it matters

    The API server rejects an HPA whose minimum is above its maximum. KEDA and VPA check some fields
    in webhooks, which may be down, and others only after the object is created. So an invalid
    object can be accepted and then do nothing.

    The rule also checks:

    - KEDA's replica counts, triggers, cron schedules, `fallback`, `scalingModifiers` and name
      lengths.
    - KEDA's `behavior`. KEDA copies it into an HPA, so the API server's limits apply to it.
    - `metadata.type` in a KEDA trigger. It is allowed only if the input shows that KEDA is older
      than 2.18, or that the ScaledObject is Ready.
    - The requests that KEDA's webhook needs on each container for a cpu or memory trigger. It does
      not accept a pod-level request or a VPA instead.
    - The policies of a VPA. For example, `1.2Gi` is not a whole number of bytes, so it is not a
      valid bound.
    - The feature gates that a VPA needs, if VPA's admission controller is in the input.

    The finding is a note if the minimum equals the maximum, or if an HPA has a minimum of 0 that
    needs the `HPAScaleToZero` feature gate.

    ## Example

    ```yaml
    apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata: {name: web}
    spec:
      scaleTargetRef: {name: web}
      minReplicaCount: 2
      idleReplicaCount: 2
      triggers: [{type: kafka, metadata: {topic: orders}}]
    ```

    ## Fix

    In this example, `idleReplicaCount` must be below `minReplicaCount`. Remove it, or raise the
    minimum.

    ```diff
    -  idleReplicaCount: 2
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/horizontal-pod-autoscale/
    - https://keda.sh/docs/latest/reference/scaledobject-spec/
    - https://github.com/kubernetes/autoscaler/tree/master/vertical-pod-autoscaler
    """
    for scaler in cluster.scalers:
        rejected = list(scaler_rejections(cluster, scaler))
        for rejection in rejected:
            field = dotted(rejection.place.path)
            yield Finding(
                rejection.place,
                f"`{field}` of {scaler} {rejection.problem}",
                consequence=_consequence(scaler),
                help=str(rejection.hint),
                key=field,
                fix=rejection.fix,
            )
        if rejected or not scaler.is_horizontal or scaler.minimum is None:
            continue
        can_idle = scaler.object.spec.get("idleReplicaCount") is not None
        if scaler.minimum == scaler.maximum and not can_idle:
            yield Finding(
                scaler.maximum_at,
                f"{scaler} can never scale: its minimum and maximum are both {scaler.minimum}",
                help="raise the maximum, or remove the autoscaler and set `replicas`",
                severity=Severity.NOTE,
            )
        elif scaler.minimum == 0 and not scaler.is_keda and not scaler.object.live:
            yield Finding(
                scaler.minimum_at,
                f"{scaler} is rejected unless the `HPAScaleToZero` feature gate is on",
                help="set `minReplicas: 1`, or use KEDA to scale to zero",
                fix=Fix(
                    "set `minReplicas: 1`",
                    [Edit("set", scaler.minimum_at, 1)],
                    "the workload no longer scales to zero, even if the feature gate is on",
                ),
                severity=Severity.NOTE,
            )


def _consequence(scaler: Scaler) -> str:
    if scaler.is_keda:
        return "KEDA either rejects the object, or accepts it and does not scale as configured."
    if scaler.is_vertical:
        return "VPA's webhook rejects the object."
    return "The API server rejects the object."
