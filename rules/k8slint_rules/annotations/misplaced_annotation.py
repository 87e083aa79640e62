from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Severity, rule
from k8slint.controllers.node_autoscalers.annotations import (
    AutoscalerAnnotation,
    autoscaler_annotations,
)
from k8slint.core.values import dotted
from k8slint.model import keys
from k8slint.model.queues import queue_label_at, queuing_of
from k8slint_rules._edits import annotating, moving

_SECTIONS = ("annotations", "labels")
# For each annotation that protects a node, the one that does the same on a pod.
_EQUIVALENTS = {
    keys.SCALE_DOWN_DISABLED: f'{keys.SAFE_TO_EVICT}: "false"',
    keys.DO_NOT_CONSOLIDATE: f'{keys.DO_NOT_DISRUPT}: "true"',
}


@rule("misplaced-annotation", Severity.WARNING)
def misplaced_annotation(cluster: Cluster) -> Iterator[Finding]:
    """An autoscaler annotation or a Kueue queue name is in a place where it has no effect.

    ## Why it matters

    Node autoscalers read the annotations of pods and nodes. The API server accepts the same keys in
    other places, but they do nothing there. The rule reports:

    - A pod annotation in the workload's own `metadata`, such as a Deployment's, instead of in its
      pod template.
    - An annotation that is written as a label.
    - A node annotation on a pod.
    - Kueue's queue name as an annotation, or on the pods of a Job. It must be a label of the Job.
    - An annotation on an Argo Workflows template, unless it is in the `metadata` of a template that
      runs a pod.

    The rule does not report a key that is also in the right place, or that is for an autoscaler
    which k8slint knows is not running.

    ## Example

    ```yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata:
          labels: {app: web}
        spec: {containers: [{name: web, image: web}]}
    ```

    ## Fix

    Move the annotation to the pod template.

    ```diff
    -  annotations:
    -    cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    @@
           labels: {app: web}
    +      annotations:
    +        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
    - https://karpenter.sh/docs/concepts/disruption/
    - https://kueue.sigs.k8s.io/docs/tasks/run/jobs/
    """
    for annotation in autoscaler_annotations(cluster):
        if annotation.is_misspelt or annotation.is_in_place or annotation.is_also_set_correctly:
            continue
        if annotation.key.matters_to(cluster.autoscaler):
            yield _misplaced(cluster, annotation)
    for workload in cluster.workloads:
        label = queue_label_at(workload.object)
        # An object that a controller creates is queued together with its owner.
        if not label or label.value is not None or workload.object.metadata.get("ownerReferences"):
            continue
        places = [workload.object.at("metadata", section, keys.QUEUE_NAME) for section in _SECTIONS]
        places += [pod.metadata_at("annotations", keys.QUEUE_NAME) for pod in workload.templates]
        places.append(label.object.at(*label.path[:-2], "annotations", keys.QUEUE_NAME))
        if workload.object.group == "batch":
            # Kueue queues the Job and not its pods, so a label on the pods has no effect.
            places += [pod.metadata_at("labels", keys.QUEUE_NAME) for pod in workload.templates]
        place = next((place for place in places if place.value is not None), None)
        queuing = queuing_of(cluster, workload) if place else None
        if place and not (queuing and queuing.place.path):
            kind = "Job" if workload.object.kind == "CronJob" else workload.object.kind
            yield Finding(
                place,
                f"Kueue does not read the queue name of {workload} here",
                label=f"Kueue reads it from the labels of the {kind}",
                consequence=(
                    "The workload runs without waiting in that queue. If it is suspended, it "
                    "never starts."
                ),
                help=f"move it under `{dotted(label.path[:-1])}`",
                fix=moving(place, [label]),
            )


def _misplaced(cluster: Cluster, annotation: AutoscalerAnnotation) -> Finding:
    name = annotation.key.name
    proper = annotation.proper_places
    fix = None
    if annotation.holder in annotation.key.read_on:
        label = f"the node autoscaler reads it from a {annotation.holder}'s annotations"
        fix_hint = f"move it under {annotation.proper_field}"
        # If a pod's annotations come from several sections, each overrides the one before it.
        # A key among the pod's labels therefore moves only to the section that takes precedence.
        has_layers = annotation.pod and len(annotation.pod.set.sections("annotations")) > 1
        is_pod_label = has_layers and "labels" in annotation.place.path
        fix = moving(annotation.place, proper[:1] if is_pod_label else proper)
        if _is_selected_on(cluster, annotation):
            fix_hint = (
                f"copy it under {annotation.proper_field}, and keep the label because the selector "
                "uses it"
            )
            fix = Fix(f"copy it under {annotation.proper_field}", fix.edits[:-1])
    else:
        label = (
            f"the node autoscaler reads it from {annotation.key.read_on[0]}s, not from "
            f"{annotation.holder}s"
        )
        fix_hint = "move it to the annotations of the pods that it is meant for"
        if equivalent := _EQUIVALENTS.get(name):
            fix_hint = f"to protect the node of a pod, use `{equivalent}`"
            edit = annotating(annotation.pod, equivalent) if annotation.pod else None
            if edit and edit.place.value is None and annotation.value == "true":
                risk = "the nodes of these pods are not scaled down while the pods run"
                fix = Fix(f"use `{equivalent}`", [edit, Edit("remove", annotation.place)], risk)
    return Finding(
        annotation.place,
        f"`{name}` is in the wrong place in {annotation.place.subject}",
        label=label,
        consequence="The annotation has no effect here.",
        help=fix_hint,
        fix=fix,
    )


def _is_selected_on(cluster: Cluster, annotation: AutoscalerAnnotation) -> bool:
    workload = cluster.workload_of(annotation.place.subject)
    requirements = workload.selector.requirements if workload and workload.selector else ()
    return "labels" in annotation.place.path and any(
        requirement.key == annotation.key.name for requirement in requirements
    )
