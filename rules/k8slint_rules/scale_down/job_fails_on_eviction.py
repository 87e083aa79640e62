from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Object, Place, Pod, Severity, rule
from k8slint.controllers.admission.corrections import adding
from k8slint.controllers.node_autoscalers.annotations import protection
from k8slint.controllers.node_autoscalers.cluster_autoscaler import removes_nodes
from k8slint.controllers.node_autoscalers.detection import NODE_AUTOSCALERS, running_for
from k8slint.controllers.node_autoscalers.karpenter import is_on_other_nodes, protecting_key
from k8slint.controllers.node_autoscalers.scale_down import obstacles_of
from k8slint.core.values import condition_in, integer
from k8slint.model.jobs import ignores_disruption, job_spec
from k8slint.model.kinds import CRON_JOB, JOB
from k8slint_rules._edits import annotating

_RUNNER_SET = ("actions.github.com", "AutoscalingRunnerSet")
_IGNORE_DISRUPTION = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}


@rule("job-fails-on-eviction", Severity.NOTE)
def job_fails_on_eviction(cluster: Cluster) -> Iterator[Finding]:
    """A Job fails permanently if one of its pods is evicted.

    ## Why it matters

    A Job counts an evicted pod as a failure. With `backoffLimit: 0`, one scale-down therefore fails
    the Job before it has finished its work. With `backoffLimitPerIndex: 0`, it fails that index.

    The rule does not report Helm or Argo CD hooks, pods that the autoscaler would not evict, or
    Jobs with a `podFailurePolicy` that ignores the condition `DisruptionTarget`. A policy that
    matches only exit codes does not prevent the failure.

    Under Karpenter, the rule also reports an AutoscalingRunnerSet whose runners lack
    `karpenter.sh/do-not-disrupt`, because a CI job fails when its runner is evicted. Cluster
    Autoscaler does not evict those pods by default.

    ## Example

    ```yaml
    apiVersion: batch/v1
    kind: Job
    metadata: {name: backup}
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers: [{name: backup, image: backup}]
    ```

    ## Fix

    Add a `podFailurePolicy` so that the Job retries after a disruption. This requires
    `restartPolicy: Never`. If the work must not run twice, protect the pod from eviction with an
    annotation instead.

    If a chart does not let you set `podFailurePolicy`, `--fix --unsafe-fixes` annotates the pod so
    that the node autoscaler does not evict it. If the chart does not allow that either, the fix
    sets `backoffLimit` to 1. The Job then retries once after any failure, so do not accept that fix
    if the work must not run twice.

    ```diff
       backoffLimit: 0
    +  podFailurePolicy:
    +    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]
    ```

    ## References

    - https://kubernetes.io/docs/tasks/job/pod-failure-policy/
    """
    for pod in cluster.templates:
        obj = pod.subject
        if _is_unprotected_runner(cluster, pod):
            annotation = protection(running_for(cluster, pod))
            yield Finding(
                pod.metadata_at("annotations"),
                f"a CI job fails if Karpenter evicts its runner from {obj}",
                consequence="Karpenter evicts busy runners when it consolidates nodes, "
                "and the job does not start again.",
                help=f"add `{annotation}` under {pod.annotations_field}",
                fix=Fix(
                    f"add `{annotation}`",
                    [annotating(pod, annotation)],
                    "an idle runner also keeps its node",
                ),
            )
        if obj.group_kind not in (JOB, CRON_JOB) or pod.hook or _has_finished(obj):
            continue
        spec = job_spec(obj)
        limits = (spec.at(name) for name in ("backoffLimit", "backoffLimitPerIndex"))
        place = next((limit for limit in limits if integer(limit.value) == 0), None)
        if place is None or ignores_disruption(spec) or not _may_be_evicted(cluster, pod):
            continue
        can_have_policy = pod.spec.get("restartPolicy") == "Never"
        fix_hint = "add a `podFailurePolicy` rule that ignores the pod condition `DisruptionTarget`"
        if not can_have_policy:
            fix_hint += " and set `restartPolicy: Never`"
        annotation = protection(running_for(cluster, pod))
        fix = Fix(
            "retry after a disruption",
            [adding(spec.at("podFailurePolicy", "rules"), _IGNORE_DISRUPTION)],
            "the work starts again after an eviction",
        )
        yield Finding(
            place,
            f"{pod} fails if its pod is evicted, since `{place.path[-1]}` is 0",
            consequence="An evicted pod counts as a failure, "
            "so one scale-down can stop the work before it is finished.",
            help=f"{fix_hint}, or annotate the pod with `{annotation}`",
            fix=fix if can_have_policy else None,
            other_fixes=list(_other_fixes(pod, place, annotation)) if can_have_policy else (),
        )


def _other_fixes(pod: Pod, limit: Place, annotation: str) -> Iterator[Fix]:
    """Yield the fixes for a chart that has no value for `podFailurePolicy`."""
    risk = "the node autoscaler cannot remove the pod's node until the pod finishes"
    yield Fix(f"add `{annotation}`", [annotating(pod, annotation)], risk)
    risk = "the Job then retries after any failure, so its work may run twice"
    yield Fix("allow 1 retry instead of 0", [Edit("set", limit, 1)], risk)


def _is_unprotected_runner(cluster: Cluster, pod: Pod) -> bool:
    if pod.subject.group_kind != _RUNNER_SET or not pod.finite or pod.has_unknown_annotations:
        return False
    is_karpenter = running_for(cluster, pod).is_karpenter
    return is_karpenter and not protecting_key(pod) and _may_be_evicted(cluster, pod)


def _has_finished(job: Object) -> bool:
    conditions = (condition_in(job.get("status"), name) for name in ("Complete", "Failed"))
    return any(condition.get("status") == "True" for condition in conditions)


def _may_be_evicted(cluster: Cluster, pod: Pod) -> bool:
    running = running_for(cluster, pod)
    if running.is_absent or not removes_nodes(running) or obstacles_of(cluster, pod):
        return False
    if running.is_assumed:
        return not any(known.protecting_key(pod) for known in NODE_AUTOSCALERS.values())
    return not (running.is_karpenter and is_on_other_nodes(cluster, pod))
