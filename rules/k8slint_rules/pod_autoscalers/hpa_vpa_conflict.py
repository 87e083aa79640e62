from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Related, Scaler, Severity, rule
from k8slint.controllers.admission.corrections import adding
from k8slint.core.values import text
from k8slint.core.wording import listed
from k8slint.model.scale_targets import scalers_sharing_a_target


@rule("hpa-vpa-conflict", Severity.WARNING)
def hpa_vpa_conflict(cluster: Cluster) -> Iterator[Finding]:
    """A VPA changes the request that an HPA uses to calculate utilization.

    ## Why it matters

    When the VPA raises a request, utilization falls and the HPA removes pods. The remaining pods
    then get more load, so the VPA raises the request again. The two autoscalers do not coordinate.

    An `AverageValue` target does not depend on the request, so the rule does not report it.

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
    apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: web}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    ```

    ## Fix

    Let the two autoscalers use different resources. For example, let the HPA scale on CPU, and let
    the VPA control only memory.

    ```diff
       targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    +  resourcePolicy:
    +    containerPolicies: [{containerName: "*", controlledResources: [memory]}]
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/tree/master/vertical-pod-autoscaler
    """
    for scalers in scalers_sharing_a_target(cluster):
        for vpa in (scaler for scaler in scalers if scaler.is_vertical):
            for hpa in (scaler for scaler in scalers if scaler.is_horizontal and scaler.active):
                if cluster.together(vpa.object, hpa.object):
                    yield from _conflict(cluster, vpa, hpa)


def _conflict(cluster: Cluster, vpa: Scaler, hpa: Scaler) -> Iterator[Finding]:
    workload = cluster.workload_scaled_by(vpa)
    pods = workload.templates if workload else ()
    names = [text(spec.get("name")) for pod in pods for _, spec in pod.containers()]
    # If the workload is not in the input, only the containers that a policy names are known.
    named = [name for name in vpa.container_policies if name != "*"] or ["*"]
    conflicts = [
        (metric, name)
        for metric in hpa.metrics
        for name in names or ([metric.container] if metric.container else named)
        if metric.is_utilization
        and metric.container in ("", name)
        and vpa.controls(name, metric.resource)
    ]
    if not conflicts:
        return
    resources = list(dict.fromkeys(metric.resource for metric, _ in conflicts))
    metric, container = conflicts[0]
    place = vpa.object.at("spec", "updatePolicy", "updateMode")
    fix_hint = 'use `updateMode: "Off"`'
    edits = [Edit("set", place, "Off")]
    fix = Fix(fix_hint, edits, "the VPA only recommends requests, and no longer applies them")
    if unused := [name for name in ("cpu", "memory") if name not in resources]:
        policy = vpa.policy_for(container)
        scope = metric.container or "*"
        where = "" if policy else f' in a container policy with `containerName: "{scope}"`'
        fix_hint = f"write `controlledResources: [{unused[0]}]`{where}, or {fix_hint}"
        place = policy.at("controlledResources") if policy else place
        edits = _limited_to(vpa, unused, [name for _, name in conflicts], scope)
        risk = f"the VPA no longer adjusts the {resources[0]} request"
        fix = Fix(f"let the VPA control only {unused[0]}", edits, risk)
    else:
        fix_hint += ", or scale on `AverageValue` targets"
    requests = "requests" if resources[1:] else "request"
    yield Finding(
        place,
        f"{vpa} changes the {listed(resources)} {requests} "
        f"that {hpa} uses to calculate utilization",
        consequence="The two autoscalers work against each other, "
        "so the number of replicas keeps changing.",
        help=fix_hint,
        related=[Related(metric.place, f"{metric.resource} utilization")],
        key=hpa.object.name,
        fix=fix,
    )


def _limited_to(vpa: Scaler, resources: list[str], containers: list[str], scope: str) -> list[Edit]:
    """Return the edits that make a VPA control only these resources of the containers."""
    policies = dict.fromkeys(map(vpa.policy_for, containers))
    edits = [Edit("set", each.at("controlledResources"), resources) for each in policies if each]
    if None in policies:
        added = {"containerName": scope, "controlledResources": resources}
        written = vpa.object.at("spec", "resourcePolicy", "containerPolicies")
        edits.append(adding(written, added))
    return edits
