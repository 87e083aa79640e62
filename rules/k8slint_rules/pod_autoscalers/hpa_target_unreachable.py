from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

from k8slint import Cluster, Finding, Related, Scaler, Severity, rule
from k8slint.core.units import written_amount
from k8slint.model.resources import containers_of
from k8slint.model.scalers import ResourceMetric


@rule("hpa-target-unreachable", Severity.WARNING)
def hpa_target_unreachable(cluster: Cluster) -> Iterator[Finding]:
    """A CPU or memory target is one that the pods can never reach, or never stay under.

    ## Why it matters

    A pod cannot use more than its limit. If the target comes to that much or more for one pod, the
    metric never scales up. A percentage above 100 is sound in itself, since it is a share of the
    request. Beside another metric that can work this is a note, and with an injected sidecar or an
    active VPA it is not judged.

    A target in the wrong unit is reported too: memory under 1Mi, which holds the workload at its
    maximum, or over 1,000 CPUs.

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
            - {name: web, image: web, resources: {requests: {cpu: 2}, limits: {cpu: 4}}}
    ---
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      maxReplicas: 9
      metrics:
        - type: Resource
          resource: {name: cpu, target: {type: Utilization, averageUtilization: 700}}
    ```

    ## Fix

    ```diff
    -      resource: {name: cpu, target: {type: Utilization, averageUtilization: 700}}
    +      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/horizontal-pod-autoscale/
    """
    for scaler in (each for each in cluster.scalers if each.is_horizontal):
        found = [
            each
            for metric in scaler.metrics
            if (each := _wrong_unit(scaler, metric) or _above_limit(cluster, scaler, metric))
        ]
        has_working_metric = scaler.has_other_metrics or len(found) < len(scaler.metrics)
        for finding in found:
            # One with no level of its own only fails to scale up, which another metric may do.
            is_mild = has_working_metric and finding.severity is None
            yield replace(finding, severity=Severity.NOTE) if is_mild else finding


def _wrong_unit(scaler: Scaler, metric: ResourceMetric) -> Finding | None:
    if metric.is_utilization or not metric.target or not metric.target_at:
        return None
    if metric.resource == "memory" and metric.target < 2**20:
        consequence, unit = "Every pod uses more, so it goes to its maximum and stays there.", "Mi"
    elif metric.resource == "cpu" and metric.target > 1000:
        consequence, unit = "No pod uses that much, so this metric never scales up.", "m"
    else:
        return None
    amount = written_amount(metric.resource, metric.target)
    return Finding(
        metric.target_at,
        f"{scaler} aims at {amount} of {metric.resource} for each pod",
        consequence=consequence,
        help=f"write it with the right unit, such as `500{unit}`",
        severity=Severity.WARNING,
        key=_key(metric),
    )


def _above_limit(cluster: Cluster, scaler: Scaler, metric: ResourceMetric) -> Finding | None:
    workload, resource = cluster.workload_scaled_by(scaler), metric.resource
    if not (workload and metric.target and metric.target_at) or any(
        each.is_vertical and each.active for each in cluster.scalers_of(workload.object)
    ):
        return None
    pods = [pod for pod in workload.pods or workload.templates if pod.set.scaled]
    if len({pod.part for pod in pods}) != 1 or not (pod := pods[0]).has_whole_spec:
        return None
    if not metric.container and (pod.sidecar or pod.spec.get("resources")):
        return None
    counted = [
        each
        for each in containers_of(cluster, pod)
        if each.keeps_running and metric.container in ("", each.name)
    ]
    if not counted or not all(
        each.limits.get(resource) and each.requests.get(resource) is not None for each in counted
    ):
        return None
    request = sum((each.requests[resource] or Fraction() for each in counted), Fraction())
    limit = sum((each.limits[resource] or Fraction() for each in counted), Fraction())
    amount = request * metric.target / 100 if metric.is_utilization else metric.target
    if amount < limit:
        return None
    shown = partial(written_amount, resource)
    return Finding(
        metric.target_at,
        f"{scaler} scales up above {shown(amount)} of {resource} for each pod, "
        f"and the pods of {workload} are limited to {shown(limit)}",
        label=f"{metric.target}% of a request of {shown(request)}" if metric.is_utilization else "",
        consequence="This metric never scales up.",
        help="lower the target, or raise the limit",
        related=[
            Related(each.place.at("resources", "limits", resource), f"the limit of `{each.name}`")
            for each in counted
        ],
        key=_key(metric),
    )


def _key(metric: ResourceMetric) -> str:
    return f"{metric.container} {metric.resource}".lstrip()
