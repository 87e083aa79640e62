"""One type for all pod autoscalers: HPA, VPA, and KEDA's ScaledObject and ScaledJob."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from k8slint.core.objects import GroupKind, Object, Place, group_of
from k8slint.core.units import quantity
from k8slint.core.values import (
    Fields,
    as_written,
    dig,
    entries,
    integer,
    is_placeholder,
    mapping,
    sequence,
    text,
)
from k8slint.model.kinds import is_count

HPA = ("autoscaling", "HorizontalPodAutoscaler")
SCALED_OBJECT = ("keda.sh", "ScaledObject")
SCALED_JOB = ("keda.sh", "ScaledJob")
VPA = ("autoscaling.k8s.io", "VerticalPodAutoscaler")
SCALERS = (HPA, SCALED_OBJECT, SCALED_JOB, VPA)

# The field of a ScaledObject with the settings for the HPA that KEDA creates.
KEDA_HPA_CONFIG = ("spec", "advanced", "horizontalPodAutoscalerConfig")
_V1_METRICS = "autoscaling.alpha.kubernetes.io/metrics"
# For each type of metric, the field that describes it.
METRIC_BLOCKS = {
    "Resource": "resource",
    "ContainerResource": "containerResource",
    "Pods": "pods",
    "Object": "object",
    "External": "external",
}
_BY_RESOURCE = {name: METRIC_BLOCKS[name] for name in ("Resource", "ContainerResource")}
_TARGETS = (
    ("target", "averageValue"),
    ("target", "averageUtilization"),
    ("targetAverageUtilization",),
    ("targetAverageValue",),
)
# The default of kube-controller-manager's `--horizontal-pod-autoscaler-tolerance`.
_DEFAULT_TOLERANCE = Fraction(1, 10)
_PAUSED = "autoscaling.keda.sh/paused"
_PAUSED_REPLICAS = "autoscaling.keda.sh/paused-replicas"


class Reference(NamedTuple):
    group: str
    kind: str
    name: str
    place: Place

    @property
    def is_known(self) -> bool:
        """Whether the reference has a kind and a name, and contains no placeholders."""
        parts = (self.group, self.kind, self.name, self.place.at("apiVersion").value)
        return bool(self.kind and self.name) and not any(map(is_placeholder, parts))

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class ResourceMetric(NamedTuple):
    resource: str
    # Empty if the metric covers every container.
    container: str
    # Whether the target is a percentage of the request, and not an absolute value.
    is_utilization: bool
    place: Place
    # The target percentage or amount, if it is known, and the field that sets it.
    target: Fraction | None = None
    target_at: Place | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Scaler:
    """An autoscaler of pods, such as an HPA, a ScaledObject or a VPA."""

    object: Object
    # None for a ScaledJob, which creates its own Jobs.
    reference: Reference | None
    # The limits on the target's replicas. They are None if unknown, and for a VPA.
    minimum: int | None = None
    maximum: int | None = None
    metrics: tuple[ResourceMetric, ...] = ()
    # False if KEDA is paused, or if a VPA only recommends or its update mode is unknown.
    active: bool = True
    # Whether it has metrics that are not in `metrics`, such as the length of a queue.
    has_other_metrics: bool = False
    # False if every metric is an external total that is divided by the target's own replicas.
    reads_pods: bool = True

    @property
    def is_horizontal(self) -> bool:
        """Whether the autoscaler is an HPA, or creates one."""
        return self.object.group_kind in (HPA, SCALED_OBJECT)

    @property
    def is_vertical(self) -> bool:
        return self.object.group_kind == VPA

    @property
    def is_keda(self) -> bool:
        return self.object.group == "keda.sh"

    @property
    def minimum_at(self) -> Place:
        return self.object.at("spec", "minReplicaCount" if self.is_keda else "minReplicas")

    @property
    def maximum_at(self) -> Place:
        return self.object.at("spec", "maxReplicaCount" if self.is_keda else "maxReplicas")

    @property
    def hpa_name(self) -> str:
        if not self.is_keda:
            return self.object.name
        name = self.object.get(*KEDA_HPA_CONFIG, "name")
        return text(name) or f"keda-hpa-{self.object.name}"

    @property
    def scale_up_tolerance(self) -> Fraction | None:
        """The share by which usage must exceed a target to cause a scale-up, or None if unknown."""
        parent = KEDA_HPA_CONFIG if self.is_keda else ("spec",)
        place = self.object.at()
        for key in (*parent, "behavior", "scaleUp", "tolerance"):
            if is_placeholder(place.value):
                return None
            place = place.at(key)
        return _DEFAULT_TOLERANCE if place.value is None else quantity(place.value)

    @property
    def update_mode(self) -> str:
        """The update mode of a VPA."""
        return _update_mode(self.object)

    @property
    def container_policies(self) -> dict[str, Place]:
        """The container policies of a VPA, by container name."""
        policies = self.object.at("spec", "resourcePolicy", "containerPolicies").mappings()
        return {text(policy.value.get("containerName")): policy for policy in policies}

    def policy_for(self, container: str) -> Place | None:
        """Return the one policy that applies to a container. VPA never merges policies."""
        policies = self.container_policies
        return policies.get(container) or policies.get("*")

    def controls(self, container: str, resource: str) -> bool:
        """Return whether this is a VPA that certainly sets this request of a container."""
        if not self.is_vertical or self.update_mode == "Off":
            return False
        written = self.object.get("spec", "resourcePolicy", "containerPolicies")
        if any(map(is_placeholder, (self.update_mode, written, *self.container_policies))):
            return False
        place = self.policy_for(container)
        policy = mapping(place and place.value)
        resources = policy.get("controlledResources")
        controlled = ("cpu", "memory") if resources is None else sequence(resources)
        return policy.get("mode") in (None, "Auto") and resource in controlled

    def __str__(self) -> str:
        return str(self.object)


def read_scaler(obj: Object) -> Scaler:
    spec = obj.spec
    if obj.group_kind == HPA:
        bounds = integer(spec.get("minReplicas"), 1), integer(spec.get("maxReplicas"))
        written = [metric for _, metric in written_metrics(obj)]
        metrics = tuple(_hpa_metrics(obj))
        return Scaler(
            obj,
            _reference(obj, "scaleTargetRef"),
            *bounds,
            metrics=metrics,
            has_other_metrics=any(
                text(metric.get("type")) not in _BY_RESOURCE for metric in written
            ),
            reads_pods=bool(metrics) or not all(map(_is_external_total, written)),
        )
    if obj.group_kind == VPA:
        mode = _update_mode(obj)
        active = (mode != "Off" and not is_placeholder(mode)) or bool(spec.get("startupBoost"))
        return Scaler(obj, _reference(obj, "targetRef"), active=active)
    bounds = integer(spec.get("minReplicaCount"), 0), integer(spec.get("maxReplicaCount"), 100)
    annotations = obj.annotations
    # KEDA treats any value that it cannot parse as true.
    active = annotations.get(_PAUSED, "0") in ("false", "False", "FALSE", "f", "F", "0")
    active = active and _PAUSED_REPLICAS not in annotations
    if obj.group_kind == SCALED_JOB:
        return Scaler(obj, None, *bounds, active=active)
    reference = _reference(obj, "scaleTargetRef", "apps/v1", "Deployment")
    metrics = tuple(_trigger_metrics(obj))
    triggers = [trigger for _, trigger in entries(spec.get("triggers"))]
    modifiers = mapping(dig(spec, "advanced", "scalingModifiers"))
    sources = [modifiers] if modifiers else triggers
    types = [source.get("metricType") for source in sources]
    return Scaler(
        obj,
        reference,
        *bounds,
        metrics=metrics,
        active=active,
        has_other_metrics=len(triggers) > len(metrics),
        reads_pods=bool(metrics) or "Value" in types,
    )


def replica_range(scaler: Scaler) -> tuple[int | None, int | None]:
    """Return the smallest number of replicas at which a pod runs, and the largest number."""
    if scaler.is_keda and (paused := scaler.object.annotations.get(_PAUSED_REPLICAS)) is not None:
        count = int(paused) if is_count(paused) else None
        return count, count
    least = scaler.minimum
    if scaler.is_keda and (idle := integer(scaler.object.spec.get("idleReplicaCount"))):
        least = min(idle, least or idle)
    return None if least is None else max(1, least), scaler.maximum


def scales_to_zero(scaler: Scaler) -> bool:
    """Return whether an autoscaler removes all pods while there is no load."""
    if scaler.is_keda and _PAUSED_REPLICAS in scaler.object.annotations:
        return False
    return 0 in (scaler.minimum, integer(scaler.object.spec.get("idleReplicaCount")))


def kinds_meant(scaler: Scaler, known: Iterable[GroupKind]) -> list[GroupKind]:
    """Return the kinds that an autoscaler's controller resolves its target reference to.

    The API version is ignored. A kind may be in its proper case or all in lower case. VPA
    recognises the built-in kinds by name alone.
    """
    if (reference := scaler.reference) is None:
        return []
    if scaler.is_vertical and reference.kind in VPA_BUILT_INS:
        return [(VPA_BUILT_INS[reference.kind], reference.kind)]
    exact = (reference.group, reference.kind)
    if not reference.kind.islower():
        return [exact]
    return [(group, kind) for group, kind in known if (group, kind.lower()) == exact]


VPA_BUILT_INS = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps"),
    **dict.fromkeys(("Job", "CronJob"), "batch"),
    "ReplicationController": "",
}


def _update_mode(vpa: Object) -> str:
    mode = vpa.get("spec", "updatePolicy", "updateMode")
    return "Off" if mode is False else text(mode) or "Recreate"


def _reference(obj: Object, field: str, api_version: str = "", kind: str = "") -> Reference:
    written = mapping(obj.spec.get(field))
    return Reference(
        group=group_of(text(written.get("apiVersion")) or api_version),
        kind=text(written.get("kind")) or kind,
        name=as_written(written.get("name")),
        place=obj.at("spec", field),
    )


def written_metrics(hpa: Object) -> list[tuple[Place, Fields]]:
    if hpa.get("apiVersion") == "autoscaling/v1":
        annotation = hpa.at("metadata", "annotations", _V1_METRICS)
        return [(annotation, metric) for _, metric in entries(_json(annotation.value))]
    return [
        (hpa.at("spec", "metrics", i), metric) for i, metric in entries(hpa.spec.get("metrics"))
    ]


def _is_external_total(metric: Fields) -> bool:
    if metric.get("type") not in ("External", "Object"):
        return False
    source = metric.get(METRIC_BLOCKS[metric["type"]])
    averages = ("target", "averageValue"), ("targetAverageValue",), ("averageValue",)
    return any(dig(source, *path) is not None for path in averages)


def _hpa_metrics(hpa: Object) -> Iterator[ResourceMetric]:
    if hpa.get("apiVersion") == "autoscaling/v1":
        cpu = hpa.at("spec", "targetCPUUtilizationPercentage")
        if cpu.value is not None or not hpa.annotations.get(_V1_METRICS):
            yield ResourceMetric("cpu", "", True, cpu, quantity(cpu.value), cpu)
    elif not hpa.spec.get("metrics"):
        yield ResourceMetric("cpu", "", True, place=hpa.at("spec", "metrics"))
    for place, metric in written_metrics(hpa):
        field = _BY_RESOURCE.get(text(metric.get("type")), "")
        source = mapping(metric.get(field))
        # The controller uses whichever target value is set, and ignores the target's `type`.
        path = next((option for option in _TARGETS if dig(source, *option) is not None), ())
        value = dig(source, *path) if path else None
        if name := text(source.get("name")):
            yield ResourceMetric(
                name,
                text(source.get("container")),
                is_utilization=bool(value) and "".join(path).endswith("Utilization"),
                place=place,
                target=quantity(value),
                target_at=place.at(field, *path),
            )


def _trigger_metrics(obj: Object) -> Iterator[ResourceMetric]:
    for index, trigger in entries(obj.spec.get("triggers")):
        if trigger.get("type") in ("cpu", "memory"):
            metadata = mapping(trigger.get("metadata"))
            yield ResourceMetric(
                resource=trigger["type"],
                container=text(metadata.get("containerName")),
                is_utilization=(trigger.get("metricType") or metadata.get("type")) == "Utilization",
                place=obj.at("spec", "triggers", index),
                target=quantity(metadata.get("value")),
                target_at=obj.at("spec", "triggers", index, "metadata", "value"),
            )


def _json(value: object) -> object:
    try:
        return json.loads(text(value))
    except (ValueError, RecursionError):
        return None
