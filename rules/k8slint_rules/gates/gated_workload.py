from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.node_autoscalers.cluster_autoscaler import (
    gets_fake_pods,
    miscounts_gated_pods,
)
from k8slint.controllers.node_autoscalers.detection import running_for
from k8slint.controllers.scheduler.gates import gates_of, is_injected
from k8slint.core.wording import listed
from k8slint.model.keys import QUEUE_NAME
from k8slint.model.pods import Pod
from k8slint.model.queues import queuing_of
from k8slint.model.table.serving import KNATIVE_SERVICE

_DEADLINE = "serving.knative.dev/progress-deadline"


@rule("gated-workload", Severity.WARNING)
def gated_workload(cluster: Cluster) -> Iterator[Finding]:
    """A workload's pods are created with scheduling gates.

    ## Why it matters

    A gated pod is not marked `Unschedulable`, so no autoscaler adds a node for it until its last
    gate is removed. While the pod waits, its PodDisruptionBudget counts it as unhealthy, and its
    HPA counts it as a replica although it does no work.

    The finding is an error if Cluster Autoscaler 1.31 to 1.33.2, 1.34.0 or 1.34.1 runs with
    `--enable-proactive-scaleup`. Those versions treat gated pods as missing, and add nodes for pods
    that will never be created. Only in this case does the rule also report pods that Kueue gates.

    A Knative Service in a Kueue queue gets a note unless it sets `progress-deadline`. Knative does
    not take gates into account, and gives up on a revision that is not active after 600 seconds.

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
          schedulingGates: [{name: example.com/quota}]
          containers: [{name: web, image: web}]
    ```

    ## Fix

    Delay the work before its pods are created. Use `spec.suspend` on a Job, or use a queue.

    ```diff
    -      schedulingGates: [{name: example.com/quota}]
    ```

    ## References

    - https://kubernetes.io/docs/concepts/scheduling-eviction/pod-scheduling-readiness/
    """
    for workload in cluster.workloads:
        for pod in workload.templates:
            if workload.object.group_kind == KNATIVE_SERVICE:
                yield from _check_knative_deadline(pod)
            autoscaler = running_for(cluster, pod)
            miscounts = miscounts_gated_pods(autoscaler)
            gates = [name for name, _ in gates_of(pod)]
            place = pod.at("schedulingGates") if gates else None
            if miscounts and not gates and (queuing := queuing_of(cluster, workload)):
                place = queuing.place if queuing.by_gate else None
            if place and miscounts and gets_fake_pods(cluster, pod):
                yield Finding(
                    place,
                    f"the gated pods of {pod} make {autoscaler} add nodes that stay empty",
                    label="" if gates else "Kueue gates these pods",
                    consequence=(
                        "Proactive scale-up treats each gated pod as missing, and keeps "
                        "adding nodes for pods that will never be created."
                    ),
                    help="upgrade Cluster Autoscaler to 1.33.3, 1.34.2 or later, "
                    "or turn off `--enable-proactive-scaleup`",
                    severity=Severity.ERROR,
                )
                continue
            own_gates = [
                f"`{name}`"
                for name in gates
                if not name.startswith("kueue.x-k8s.io/") and not (pod.live and is_injected(name))
            ]
            if own_gates:
                yield Finding(
                    pod.at("schedulingGates"),
                    f"the pods of {pod} are created with scheduling gates: {listed(own_gates)}",
                    consequence=(
                        "No autoscaler adds a node for a gated pod. An HPA counts the pod as a "
                        "replica, and a PDB counts it as unhealthy."
                    ),
                    help=(
                        "remove the gate, and delay the work with a queue or a Job's `spec.suspend`"
                    ),
                )


def _check_knative_deadline(pod: Pod) -> Iterator[Finding]:
    if QUEUE_NAME in pod.labels and _DEADLINE not in pod.annotations:
        yield Finding(
            pod.metadata_at("labels", QUEUE_NAME),
            f"Kueue gates the pods of {pod}, which sets no `{_DEADLINE}`",
            consequence="Knative scales a revision to zero if it waits in the queue "
            "for over 600 seconds.",
            help=(
                f"set `{_DEADLINE}` under {pod.annotations_field} to more than the longest wait in "
                "the queue"
            ),
            severity=Severity.NOTE,
        )
