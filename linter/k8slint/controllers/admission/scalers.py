"""Finds the settings of pod autoscalers that their webhooks and controllers reject."""

import re
from collections.abc import Iterator

from k8slint.controllers.admission.corrections import Correction, move, removal, writing
from k8slint.controllers.admission.hpa_schema import BEHAVIOR
from k8slint.controllers.admission.validation import Rejection, bound_rejections, rejections_at
from k8slint.controllers.admission.vpa import vpa_rejections
from k8slint.core import cron
from k8slint.core.objects import Object, Place
from k8slint.core.units import quantity
from k8slint.core.values import (
    as_written,
    condition_in,
    integer,
    is_placeholder,
    mapping,
    text,
)
from k8slint.core.versions import version_in
from k8slint.model.cluster import Cluster
from k8slint.model.installed import installed_version
from k8slint.model.kinds import DEPLOYMENT, STATEFUL_SET
from k8slint.model.resources import containers_of, lacks_request
from k8slint.model.scalers import KEDA_HPA_CONFIG, SCALED_OBJECT, Scaler

_RESOURCE_TRIGGERS = ("cpu", "memory")
# The fields of a cron trigger, all of which are required, each with an example.
_CRON_FIELDS = {
    "timezone": "Etc/UTC",
    "start": '"0 6 * * *"',
    "end": '"0 20 * * *"',
    "desiredReplicas": '"3"',
}
_MAX_NAME_LENGTH = 63
_NO_TYPE_IN_METADATA_SINCE = (2, 18, 0)


def scaler_rejections(cluster: Cluster, scaler: Scaler) -> Iterator[Rejection]:
    if type(scaler.object.get("spec")) is not dict:
        return
    if scaler.is_vertical:
        # A VPA from a cluster has already passed the webhook.
        if not scaler.object.live:
            yield from vpa_rejections(cluster, scaler.object)
    elif not scaler.is_keda:
        yield from bound_rejections(scaler)
    else:
        yield from _keda_bounds(scaler)
        yield from _triggers(cluster, scaler)
        if scaler.object.group_kind == SCALED_OBJECT:
            yield from _scaled_object(cluster, scaler)


def _keda_bounds(scaler: Scaler) -> Iterator[Rejection]:
    minimum = scaler.minimum
    maximum = scaler.maximum
    is_scaled_object = scaler.object.group_kind == SCALED_OBJECT
    if maximum is not None and maximum < 1 and is_scaled_object:
        yield Rejection(
            scaler.maximum_at, "must be at least 1", "write 1 or more, or pause the ScaledObject"
        )
    elif minimum is not None and maximum is not None and minimum > maximum:
        shown = _describe_count(scaler.maximum_at, maximum)
        problem = f"is {minimum}, above `maxReplicaCount` of {shown}"
        yield Rejection(scaler.minimum_at, problem, "lower it, or raise `maxReplicaCount`")
    idle_at = scaler.object.at("spec", "idleReplicaCount")
    idle = integer(idle_at.value)
    # KEDA accepts an idle count of 0 if the minimum is explicitly set to 0.
    is_allowed = idle == 0 and scaler.minimum_at.value == 0
    is_too_high = idle is not None and minimum is not None and idle >= minimum
    if is_scaled_object and is_too_high and not is_allowed:
        shown = _describe_count(scaler.minimum_at, minimum)
        problem = f"is {idle}, but must be below `minReplicaCount` of {shown}"
        yield Rejection(idle_at, problem, "remove it, or raise `minReplicaCount`")


def _describe_count(place: Place, count: int | None) -> str:
    return f"{count} (the default)" if place.value is None else str(count)


def _triggers(cluster: Cluster, scaler: Scaler) -> Iterator[Rejection]:
    triggers = scaler.object.at("spec", "triggers")
    if triggers.value in (None, []):
        yield Rejection(triggers, "must contain at least one trigger", "add a trigger")
    names = set()
    for trigger in triggers.mappings():
        kind = trigger.value.get("type")
        name = text(trigger.value.get("name"))
        if name and name in names:
            yield Rejection(trigger.at("name"), "repeats an earlier trigger's name", "rename it")
        names.add(name)
        if trigger.value.get("useCachedMetrics") is True and kind in (*_RESOURCE_TRIGGERS, "cron"):
            problem = f"is not supported for {kind} triggers"
            yield Rejection(trigger.at("useCachedMetrics"), problem, removal())
        if scaler.is_horizontal and not is_placeholder(kind):
            yield from _metric_type(cluster, trigger)
        if kind == "cron":
            yield from _cron(trigger.at("metadata"))


def _cron(metadata: Place) -> Iterator[Rejection]:
    if is_placeholder(metadata.value):
        return
    for key, example in _CRON_FIELDS.items():
        if metadata.at(key).value in (None, ""):
            fix_hint = f"set it in the trigger's `metadata`, such as `{key}: {example}`"
            yield Rejection(metadata.at(key), "is required in a cron trigger", fix_hint)
    start, end, replicas = (metadata.at(key) for key in ("start", "end", "desiredReplicas"))
    for place in (start, end):
        schedule = re.sub(r"^(CRON_)?TZ=\S+ ", "", text(place.value))
        if schedule and not is_placeholder(schedule) and not cron.has_five_valid_fields(schedule):
            fix_hint = (
                "write five fields (minute, hour, day, month and weekday), "
                "with ranges from low to high and weekdays from 0 to 6"
            )
            yield Rejection(place, "is not a schedule that KEDA can parse", fix_hint)
    if text(start.value) and start.value == end.value:
        yield Rejection(end, "is the same as `start`", "set `end` to a different time")
    if as_written(replicas.value) == "0":
        fix_hint = (
            "set the schedule to the hours when the pods should run, "
            "and use `minReplicaCount: 0` for the rest of the time"
        )
        problem = "is 0, but a cron trigger can only raise the number of replicas"
        yield Rejection(replicas, problem, fix_hint)


def _reads_type_in_metadata(cluster: Cluster, obj: Object) -> bool:
    if condition_in(obj.get("status"), "Ready").get("status") == "True":
        return True
    # KEDA's Helm chart has the same version as KEDA.
    charts = [
        version_in(release.version)
        for gap in cluster.unseen
        for release in gap.releases
        if release.chart == "keda"
    ]
    versions = filter(None, [installed_version(cluster.catalog, "kedacore/keda"), *charts])
    return max(versions, default=_NO_TYPE_IN_METADATA_SINCE) < _NO_TYPE_IN_METADATA_SINCE


def _metric_type(cluster: Cluster, trigger: Place) -> Iterator[Rejection]:
    metric_type = trigger.at("metricType")
    if trigger.value.get("type") not in _RESOURCE_TRIGGERS:
        if metric_type.value == "Utilization":
            problem = "can be Utilization only for cpu and memory triggers"
            risk = "KEDA reads the threshold as an amount for each pod, and not as a percentage"
            yield Rejection(metric_type, problem, writing("AverageValue", "use AverageValue", risk))
        return
    old = trigger.at("metadata", "type")
    if old.value is not None and _reads_type_in_metadata(cluster, trigger.object):
        metric_type = old
    elif old.value is not None:
        hint = removal("remove it, because `metricType` replaces it")
        if metric_type.value is None:
            hint = Correction(
                f"write `metricType: {as_written(old.value)}` next to the trigger's `type` instead",
                lambda _: move(old, metric_type, old.value, risk=""),
            )
        yield Rejection(old, "has been an error since KEDA 2.18", hint)
        return
    value = trigger.at("metadata", "value")
    is_known = not is_placeholder(value.value) and not is_placeholder(trigger.value.get("metadata"))
    if metric_type.value == "Utilization":
        if is_known and not as_written(value.value).isdigit():
            yield Rejection(value, "must be a whole percentage", 'write only digits, such as "70"')
    elif metric_type.value == "AverageValue":
        if is_known and quantity(value.value) is None:
            yield Rejection(value, "must be a quantity", "write an amount such as 500m or 512Mi")
    elif not is_placeholder(metric_type.value):
        fix_hint = "write `metricType: Utilization` next to the trigger's `type`"
        risk = "KEDA reads `value` as a percentage of the request, and not as an amount"
        hint = writing("Utilization", fix_hint, risk)
        yield Rejection(metric_type, "must be Utilization or AverageValue", hint)


def _scaled_object(cluster: Cluster, scaler: Scaler) -> Iterator[Rejection]:
    obj = scaler.object
    spec = obj.at("spec")
    reference = scaler.reference
    triggers = spec.at("triggers").mappings()
    modifiers = spec.at("advanced", "scalingModifiers")
    only_resources = bool(triggers) and len(scaler.metrics) == len(triggers)
    is_checked_by_webhook = reference and (reference.group, reference.kind) in (
        DEPLOYMENT,
        STATEFUL_SET,
    )
    if (
        only_resources
        and scaler.minimum == 0
        and (is_checked_by_webhook or scaler.minimum_at.value == 0)
    ):
        minimum = _describe_count(scaler.minimum_at, 0)
        problem = f"is {minimum}, but cpu and memory triggers cannot scale to zero"
        hint = writing(1, "set `minReplicaCount: 1`, or add another trigger", "one pod always runs")
        yield Rejection(scaler.minimum_at, problem, hint)
    if mapping((fallback := spec.at("fallback")).value):
        for field in ("failureThreshold", "replicas"):
            if (integer(fallback.at(field).value, -1) or 0) < 0:
                problem = "is required" if fallback.at(field).value is None else "is negative"
                yield Rejection(fallback.at(field), problem, f"set `{field}` to 0 or more")
        needs_formula = fallback.at("behavior").value == "scalingModifiers"
        if only_resources and not modifiers.value:
            problem = "does not work with only cpu and memory triggers"
            risk = "a trigger that you add later has no fallback"
            yield Rejection(fallback, problem, removal(risk=risk))
        elif needs_formula and not modifiers.at("formula").value:
            fix_hint = "add `advanced.scalingModifiers.formula`, or write `behavior: static`"
            yield Rejection(fallback.at("behavior"), "needs a formula", fix_hint)
    if mapping(modifiers.value):
        yield from _modifiers(modifiers)
    behavior = obj.at(*KEDA_HPA_CONFIG, "behavior")
    yield from rejections_at(behavior, BEHAVIOR)
    yield from _long_names(scaler)
    if is_checked_by_webhook and not obj.live:
        yield from _triggers_without_requests(cluster, scaler)


def _long_names(scaler: Scaler) -> Iterator[Rejection]:
    def is_too_long(name: str) -> bool:
        return len(name) > _MAX_NAME_LENGTH and not is_placeholder(name)

    object_name = scaler.object.at("metadata", "name")
    hpa_name = scaler.object.at(*KEDA_HPA_CONFIG, "name")
    too_long = f"longer than {_MAX_NAME_LENGTH} characters"
    if places := [place for place in (object_name, hpa_name) if is_too_long(text(place.value))]:
        yield from (Rejection(place, f"is {too_long}", "shorten it") for place in places)
    elif is_too_long(scaler.hpa_name):
        fix_hint = "use at most 54 characters, or set `advanced.horizontalPodAutoscalerConfig.name`"
        yield Rejection(object_name, f"makes the name of KEDA's HPA {too_long}", fix_hint)


def _modifiers(modifiers: Place) -> Iterator[Rejection]:
    target = modifiers.at("target")
    if not modifiers.at("formula").value:
        yield Rejection(modifiers.at("formula"), "is required", "add a formula")
    elif (quantity(target.value) or 0) <= 0 and not is_placeholder(target.value):
        yield Rejection(
            target, "must be a number above 0", "set it to the value that one replica can handle"
        )
    if (metric_type := modifiers.at("metricType")).value == "Utilization":
        yield Rejection(metric_type, "cannot be Utilization", "use AverageValue or Value")


def _triggers_without_requests(cluster: Cluster, scaler: Scaler) -> Iterator[Rejection]:
    """Reject the cpu and memory triggers that an HPA could use, but KEDA's webhook refuses.

    The webhook needs a request or a limit above 0 on each container of the template. It does so
    even for an `AverageValue`, and even if the pod or a VPA provides the request.
    """
    if not (workload := cluster.workload_scaled_by(scaler)):
        return
    pod = workload.templates[0]
    for metric in scaler.metrics:
        without_request = [
            container.name
            for container in containers_of(cluster, pod)
            if "containers" in container.place.path
            and metric.container in ("", container.name)
            and container.requests.get(metric.resource, 0) == 0
            and not container.place.at("resources", "limits", metric.resource).value
            and not lacks_request(cluster, pod, container, metric)
        ]
        is_valid = metric.is_utilization or metric.place.value.get("metricType") == "AverageValue"
        if without_request and is_valid:
            problem = f"needs a {metric.resource} request on container `{without_request[0]}`"
            yield Rejection(
                metric.place,
                problem,
                f"set `resources.requests.{metric.resource}` on that container",
            )
