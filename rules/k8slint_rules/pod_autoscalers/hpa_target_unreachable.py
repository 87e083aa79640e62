from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from k8slint import Cluster, Finding, Related, Scaler, Severity, rule
from k8slint.controllers.admission.amounts import describe_amount
from k8slint.model.resources import containers_of
from k8slint.model.scalers import ResourceMetric


@rule("hpa-target-unreachable", Severity.WARNING)
def hpa_target_unreachable(cluster: Cluster) -> Iterator[Finding]:
    """An autoscaler's CPU or memory target is so high or so low that scaling cannot work.

    ## Why it matters

    An HPA scales up only when usage exceeds the target by more than a tolerance, which is 10%
    unless you set `behavior.scaleUp.tolerance`. A pod cannot use more than its limit. So if the
    target plus the tolerance reaches the limit, the metric never causes a scale-up. For example,
    a target of 95% is too high if the limit equals the request.

    A percentage above 100 is not wrong in itself, because it is a percentage of the request, and
    the limit may be higher.

    The finding is a note if the autoscaler has another metric that can work. The rule does not
    compare the target with the limit if the pods have an injected sidecar or an active VPA.

    The rule also reports a target that seems to have the wrong unit:

    - A memory target below 1Mi keeps the workload at its maximum number of replicas.
    - A CPU target above 1,000 cores is never reached.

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

    Lower the target, or raise the limit.

    ```diff
    -      resource: {name: cpu, target: {type: Utilization, averageUtilization: 700}}
    +      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/horizontal-pod-autoscale/
    """
    for scaler in cluster.scalers:
        if not scaler.is_horizontal:
            continue
        findings = [
            finding
            for metric in scaler.metrics
            if (finding := _wrong_unit(scaler, metric) or _above_limit(cluster, scaler, metric))
        ]
        has_working_metric = scaler.has_other_metrics or len(findings) < len(scaler.metrics)
        for finding in findings:
            # `_above_limit` sets no severity. Its findings are minor if another metric scales up.
            is_minor = has_working_metric and finding.severity is None
            yield replace(finding, severity=Severity.NOTE) if is_minor else finding


def _wrong_unit(scaler: Scaler, metric: ResourceMetric) -> Finding | None:
    if metric.is_utilization or not metric.target or not metric.target_at:
        return None
    if metric.resource == "memory" and metric.target < 2**20:
        consequence = "Every pod uses more than this, so the workload stays at its maximum size."
        unit = "Mi"
    elif metric.resource == "cpu" and metric.target > 1000:
        consequence = "No pod uses this much, so this metric never causes a scale-up."
        unit = "m"
    else:
        return None
    amount = describe_amount(metric.resource, metric.target)
    return Finding(
        metric.target_at,
        f"{scaler} has a target of {amount} per pod",
        consequence=consequence,
        help=f"write the target with the correct unit, such as `500{unit}`",
        severity=Severity.WARNING,
        key=_key(metric),
    )


def _above_limit(cluster: Cluster, scaler: Scaler, metric: ResourceMetric) -> Finding | None:
    workload = cluster.workload_scaled_by(scaler)
    if not (workload and metric.target and metric.target_at):
        return None
    if cluster.has_active_vpa(workload.object):
        return None
    pods = [pod for pod in workload.pods or workload.templates if pod.set.scaled]
    if len({pod.part for pod in pods}) != 1 or not (pod := pods[0]).has_whole_spec:
        return None
    if not metric.container and (pod.sidecar or pod.spec.get("resources")):
        return None
    resource = metric.resource
    containers = [
        container
        for container in containers_of(cluster, pod)
        if container.keeps_running and metric.container in ("", container.name)
    ]
    requests = [container.requests.get(resource) for container in containers]
    limits = [container.limits.get(resource) for container in containers]
    if not containers or not all(limits) or None in requests:
        return None
    request = sum(filter(None, requests), Fraction())
    limit = sum(filter(None, limits), Fraction())
    amount = request * metric.target / 100 if metric.is_utilization else metric.target
    label = ""
    if metric.is_utilization:
        label = f"{metric.target}% of the requested {describe_amount(resource, request)}"
    if amount < limit and (tolerance := scaler.scale_up_tolerance):
        amount *= 1 + tolerance
        label = f"{label or 'this target'}, plus the HPA's tolerance of {float(tolerance * 100):g}%"
    if amount < limit:
        return None
    return Finding(
        metric.target_at,
        f"{scaler} scales up only when each pod uses more than "
        f"{describe_amount(resource, amount)}, "
        f"but the pods of {workload} are limited to {describe_amount(resource, limit)}",
        label=label,
        consequence="This metric never causes a scale-up.",
        help="lower the target, or raise the limit",
        related=[
            Related(
                container.place.at("resources", "limits", resource),
                f"the limit of `{container.name}`",
            )
            for container in containers
        ],
        key=_key(metric),
    )


def _key(metric: ResourceMetric) -> str:
    return f"{metric.container} {metric.resource}".lstrip()
