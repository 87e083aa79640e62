from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Place, Related, Scaler, Severity, Workload, rule
from k8slint.core.findings import Mistake
from k8slint.core.values import is_placeholder
from k8slint.core.wording import listed, plural
from k8slint.model.scale_targets import has_same_type_of_autoscaler, scalers_sharing_a_target
from k8slint.model.scalers import KEDA_HPA_CONFIG
from k8slint_rules._intent import named_after

_OWNERSHIP = "validations.keda.sh/hpa-ownership"
_HPA_NAME = (*KEDA_HPA_CONFIG, "name")
_TRANSFER = "scaledobject.keda.sh/transfer-hpa-ownership"


@rule("duplicate-autoscaler", Severity.ERROR, explored=True)
def duplicate_autoscaler(cluster: Cluster) -> Iterator[Finding]:
    """Two horizontal autoscalers, or two VPAs, scale the same workload.

    ## Why it matters

    What happens depends on the kinds of the autoscalers:

    - Two HPAs both report `AmbiguousSelector` and stop scaling.
    - A ScaledObject creates its own HPA, so KEDA rejects it if the workload already has an HPA or
      another ScaledObject.
    - Two VPAs are not merged. The older VPA controls the whole pod, and the newer one is ignored.

    The rule also reports two ScaledObjects that use the same HPA name, even if they scale
    different workloads. Both try to control the one HPA that has this name.

    The rule ignores an HPA that a ScaledObject owns or takes over, and a VPA in mode `Off`.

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
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      maxReplicas: 9
    ---
    apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata: {name: web-queue}
    spec:
      scaleTargetRef: {name: web}
      triggers: [{type: kafka, metadata: {topic: orders}}]
    ```

    ## Fix

    Keep one autoscaler, and move all metrics into it. KEDA has `cpu` and `memory` triggers, so a
    ScaledObject can replace the HPA.

    ```diff
    -apiVersion: autoscaling/v2
    -kind: HorizontalPodAutoscaler
    -metadata: {name: web}
    -spec:
    -  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    -  maxReplicas: 9
    ----
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/horizontal-pod-autoscale/
    - https://keda.sh/docs/latest/reference/scaledobject-spec/
    - https://github.com/kubernetes/autoscaler/tree/master/vertical-pod-autoscaler
    """
    for scalers in scalers_sharing_a_target(cluster):
        taken_over = {
            scaler.hpa_name
            for scaler in scalers
            if scaler.object.annotations.get(_TRANSFER) == "true" and scaler.is_keda
        }
        horizontal = [
            scaler
            for scaler in scalers
            if scaler.is_horizontal and (scaler.is_keda or scaler.object.name not in taken_over)
        ]
        vertical = [scaler for scaler in scalers if scaler.is_vertical and scaler.active]
        for remaining in (horizontal, vertical):
            while remaining:
                last = remaining.pop()
                conflicting = [
                    scaler for scaler in remaining if cluster.together(scaler.object, last.object)
                ]
                remaining[:] = [scaler for scaler in remaining if scaler not in conflicting]
                if conflicting:
                    yield _duplicate(cluster, last, conflicting)
    yield from _shared_hpa_names(cluster)


def _shared_hpa_names(cluster: Cluster) -> Iterator[Finding]:
    first_by_hpa_name: dict[object, Scaler] = {}
    for scaler in sorted(cluster.scalers, key=str):
        name = scaler.hpa_name
        if not (scaler.is_horizontal and scaler.reference) or is_placeholder(name):
            continue
        first = first_by_hpa_name.setdefault((cluster.catalog.home(scaler.object), name), scaler)
        # If both scale the same workload, `_duplicate` reports them instead.
        if scaler.is_keda and first.reference and first.reference.name != scaler.reference.name:
            yield Finding(
                scaler.object.at(*_HPA_NAME),
                f"{scaler} and {first} both use the HPA name `{name}`",
                consequence="Only one HPA can have this name, "
                "so one of the two workloads is not scaled.",
                help="choose a different HPA name, or remove this field to use the default name",
                related=[Related(first.object.at(*_HPA_NAME), str(first))],
                key="HPA name",
                mistake=_mistake(scaler, first),
            )


def _duplicate(cluster: Cluster, scaler: Scaler, conflicting: list[Scaler]) -> Finding:
    if scaler.is_vertical:
        consequence = (
            "Only the oldest VPA takes effect, even if the VPAs name different containers."
        )
        fix_hint = "merge their container policies into one VPA"
    else:
        consequence = "HPAs that scale the same pods all report `AmbiguousSelector` and stop."
        is_validated = any(
            other.object.annotations.get(_OWNERSHIP) != "false" for other in conflicting
        )
        if scaler.is_keda and is_validated:
            consequence = (
                "KEDA rejects this ScaledObject. If it is created anyway, "
                "both HPAs report `AmbiguousSelector` and stop."
            )
        fix_hint = "keep one autoscaler, and move all the metrics into it"
    fix = None
    if meant := _other_workloads(cluster, [scaler, *conflicting]):
        first, workload = next(iter(meant.items()))
        fix_hint = f"{first} seems to be meant for {workload}, but targets another name; correct it"
        if more := len(meant) - 1:
            fix_hint += (
                f"; the same is true of {plural(more, 'more autoscaler')}, "
                "so a shared template may hard-code the name"
            )
        edits = [
            Edit("set", _reference_place(each).at("name"), own.object.name)
            for each, own in meant.items()
        ]
        risk = f"{listed(meant.values(), most=3)} will be scaled automatically"
        fix = Fix("scale the workload that each autoscaler is named after", edits, risk)
    quantifier = "all" if conflicting[1:] else "both"
    return Finding(
        _reference_place(scaler),
        f"{listed([scaler, *conflicting], most=4)} {quantifier} scale {scaler.reference}",
        consequence=consequence,
        help=fix_hint,
        related=[Related(_reference_place(other), str(other)) for other in conflicting],
        key=listed(other.object.name for other in conflicting),
        fix=fix,
        mistake=_mistake(scaler, *conflicting),
    )


def _other_workloads(cluster: Cluster, scalers: list[Scaler]) -> dict[Scaler, Workload]:
    """Return the unscaled workload that each is named after, if that leaves at most one over."""
    meant = {
        scaler: workload
        for scaler in scalers
        if scaler.reference
        and (workload := named_after(cluster, scaler.object))
        and workload.object.kind == scaler.reference.kind
        and not has_same_type_of_autoscaler(cluster, workload.object, scaler)
    }
    return meant if len(scalers) - 1 <= len(meant) == len(set(meant.values())) else {}


def _reference_place(scaler: Scaler) -> Place:
    return scaler.reference.place if scaler.reference else scaler.object.at()


def _mistake(*scalers: Scaler) -> Mistake:
    """Blame the user if the kinds differ: charts offer an HPA or a ScaledObject as alternatives."""
    is_one_kind = len({scaler.object.kind for scaler in scalers}) == 1
    return "conflict" if is_one_kind else "user setting"
