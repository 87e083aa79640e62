"""Describes what the API server accepts in a HorizontalPodAutoscaler."""

from typing import Any

from k8slint.controllers.admission.checks import (
    Check,
    Fault,
    amount,
    fields,
    list_of,
    mistaken,
    one_of,
    stray_field,
    string,
    unchecked,
    whole_number,
    wrong,
)
from k8slint.controllers.admission.corrections import (
    STARTS_TO_APPLY,
    Correction,
    Hint,
    adding,
    beside,
    move,
    renaming,
)
from k8slint.core.findings import Fix
from k8slint.core.objects import Edit, Place
from k8slint.core.units import quantity
from k8slint.core.values import dig, entries, integer
from k8slint.model.scalers import METRIC_BLOCKS

# The target fields of `autoscaling/v2beta1`, each with the type and field that replace it.
_OLDER_TARGETS = {
    "targetAverageUtilization": ("Utilization", "averageUtilization"),
    "targetAverageValue": ("AverageValue", "averageValue"),
    "targetValue": ("Value", "value"),
}


def _positive_amount(value: Any) -> list[Fault] | None:
    return wrong(value, "above 0") if quantity(value) == 0 else amount(value)


def _has_metric_source(metric: Any) -> list[Fault] | None:
    block = METRIC_BLOCKS.get(metric["type"])
    if block is None or metric.get(block) is not None:
        return None
    problem = f"is {metric['type']}, so the metric also needs the field `{block}`"
    return stray_field("type", problem, f"add `{block}`")


def _has_target(source: Any) -> list[Fault] | None:
    if source.get("target") is not None:
        return None
    if older := next((key for key in _OLDER_TARGETS if key in source), None):
        problem = "belongs to `autoscaling/v2beta1`, and this API version needs `target` instead"
        kind, field = _OLDER_TARGETS[older]
        target = {"type": kind, field: source[older]}
        text = f"write `target: {{type: {kind}, {field}: ...}}`"
        hint = Correction(text, lambda place: move(place, beside(place, "target"), target, ""))
        # In the other types of metric, more fields have changed than the target.
        return stray_field(older, problem, hint if "name" in source else text)
    return [(("target",), "is required", "add `target`")]


def _one_value(target: Any) -> list[Fault] | None:
    present = [key for key in ("averageUtilization", "averageValue") if target.get(key) is not None]
    if not present:
        return [((), "needs `averageUtilization` or `averageValue`", "add one of them")]
    if present[1:]:
        problem = "cannot be set together with `averageUtilization`"
        return stray_field("averageValue", problem, "remove one of them")
    return None


def _policies(value: Any) -> list[Fault] | None:
    if value == []:
        return [((), "must contain at least one policy", "add a policy, or remove `policies`")]
    return list_of(_POLICY)(value)


def _as_metric(place: Place) -> Fix | None:
    """Return a fix that replaces a target of `autoscaling/v1` with the same one in `metrics`."""
    name = "cpu" if "CPU" in str(place.path[-1]) else "memory"
    metrics = beside(place, "metrics")
    is_taken = any(dig(metric, "resource", "name") == name for _, metric in entries(metrics.value))
    if is_taken or not integer(place.value) or "beta1" in place.object.data["apiVersion"]:
        return None
    target = {"type": "Utilization", "averageUtilization": place.value}
    metric = {"type": "Resource", "resource": {"name": name, "target": target}}
    edits = [adding(metrics, metric), Edit("remove", place)]
    return Fix("write it as a `Resource` metric", edits, STARTS_TO_APPLY)


def _in_v2(place: Place) -> Fix:
    edit = Edit("set", place.object.at("apiVersion"), "autoscaling/v2")
    return Fix("use `apiVersion: autoscaling/v2`", [edit], STARTS_TO_APPLY)


REFERENCE: dict[str, Check] = {"apiVersion": string, "kind": string, "name": string}
_TARGET: dict[str, Check] = {
    "type": one_of("Utilization", "AverageValue", "Value"),
    "averageUtilization": whole_number(1),
    "averageValue": _positive_amount,
}
_NAMES: dict[str, Check] = {"name": string, "container": string}
_RESOURCE = fields({**_NAMES, "target": fields(_TARGET, ("type",), _one_value)}, whole=_has_target)
_OTHER_SOURCE = fields({"target": fields(_TARGET, ("type",))}, whole=_has_target)
_METRIC = fields(
    {
        "type": one_of(*METRIC_BLOCKS),
        **dict.fromkeys(("resource", "containerResource"), _RESOURCE),
        **dict.fromkeys(("pods", "object", "external"), _OTHER_SOURCE),
    },
    required=("type",),
    whole=_has_metric_source,
)
_POLICY = fields(
    {
        "type": one_of("Pods", "Percent"),
        "value": whole_number(1),
        "periodSeconds": whole_number(1, 1800),
    },
    required=("type", "value", "periodSeconds"),
)
_DIRECTION = fields(
    {
        "stabilizationWindowSeconds": whole_number(0, 3600),
        "selectPolicy": one_of("Max", "Min", "Disabled"),
        "policies": _policies,
        "tolerance": unchecked(),
    }
)
BEHAVIOR = fields({"scaleUp": _DIRECTION, "scaleDown": _DIRECTION})
_COMMON: dict[str, Check] = {
    "scaleTargetRef": fields(REFERENCE, required=("kind", "name")),
    "minReplicas": whole_number(),
    "maxReplicas": whole_number(),
    "targetCPUUtilizationPercentage": whole_number(1),
}
_MISTAKEN: dict[str, Hint] = {
    "minReplicaCount": renaming("minReplicas"),
    "maxReplicaCount": renaming("maxReplicas"),
    "selectionStrategy": "remove it, because no Kubernetes release has this field; "
    "use labels to keep other pods out of the workload's selector",
}
_V1_TARGETS = {
    "targetCPUUtilizationPercentage targetMemoryUtilizationPercentage": Correction(
        "write it as a `Resource` metric under `spec.metrics`", _as_metric
    )
}
HPA_V2 = mistaken(
    fields({**_COMMON, "metrics": list_of(_METRIC), "behavior": BEHAVIOR}, ("scaleTargetRef",)),
    _MISTAKEN | _V1_TARGETS,
)
# Metrics have a different structure in `autoscaling/v2beta1`, and `autoscaling/v1` has no metrics.
_OLDER = fields(
    {
        **_COMMON,
        "metrics": list_of(fields({"type": one_of(*METRIC_BLOCKS)})),
        "behavior": unchecked("scaleUp scaleDown"),
    },
    required=("scaleTargetRef",),
)
OLDER_HPA = mistaken(_OLDER, _MISTAKEN | _V1_TARGETS)
_NEEDS_V2 = Correction("use `apiVersion: autoscaling/v2`", _in_v2)
HPA_V1 = mistaken(_OLDER, {**_MISTAKEN, "metrics behavior": _NEEDS_V2})
