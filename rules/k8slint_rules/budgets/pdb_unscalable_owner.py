from collections.abc import Iterator

from k8slint import Cluster, Finding, Related, Severity, rule
from k8slint.controllers.budgets.disruption import guards_work_that_ends, unscalable_pods
from k8slint.controllers.budgets.operators import operator_budget
from k8slint.controllers.node_autoscalers.scale_down import pods_block_no_node
from k8slint_rules._pods import pods_of
from k8slint_rules.budgets._wording import HOLDS_NO_NODE, HOLDS_UNTIL_DONE

_BLOCKS_ALL_PODS = (
    "Kubernetes cannot calculate the PDB's status, so none of its pods can be evicted."
)


@rule("pdb-unscalable-owner", Severity.ERROR, silences=["pdb-blocks-eviction"], explored=True)
def pdb_unscalable_owner(cluster: Cluster) -> Iterator[Finding]:
    """A PodDisruptionBudget needs a replica count that the controller of its pods cannot give.

    ## Why it matters

    If a PodDisruptionBudget (PDB) uses `maxUnavailable`, or a percentage in `minAvailable`,
    Kubernetes must know how many pods to expect. It reads that number from the scale subresource of
    each selected pod's controller. Jobs, DaemonSets and many custom kinds have no scale
    subresource. If the PDB selects even one of their pods, it allows no eviction of any of its
    pods. A finished pod has this effect until it is deleted.

    The finding is a warning if the problem lasts only while a Job's pods exist, if an operator
    creates the PDB, or if the PDB selects only DaemonSet pods that a drain does not wait for. It is
    a note for a Helm or Argo CD hook that is deleted when it succeeds, and for a PDB that is meant
    to protect all the pods of a Job, such as one with `maxUnavailable: 0` and no other pods.

    ## Example

    ```yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: web, image: web}]}
    ---
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec:
      maxUnavailable: 1
      selector: {matchLabels: {app: web}}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata: {name: report}
    spec:
      template:
        metadata: {labels: {app: web}}
        spec:
          restartPolicy: Never
          containers: [{name: report, image: report}]
    ```

    ## Fix

    Change the selector so that it does not match those pods, or set `minAvailable` to an integer.

    ```diff
    -  maxUnavailable: 1
    +  minAvailable: 2
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/configure-pdb/
    """
    for budget in cluster.budgets:
        if not (pods := unscalable_pods(cluster, budget)) or budget.limit is None:
            continue
        if budget.status and budget.status["disruptionsAllowed"]:
            continue  # The status shows that the controller does have a scale subresource.
        selected = cluster.selected_by(budget).pods
        has_others = len(pods) < len(selected)
        fix_hint = "exclude those pods from the selector" if has_others else "remove the PDB"
        fix_hint += ", or set `minAvailable` to an integer instead"
        if made := operator_budget(cluster, budget):
            # The pods that lack a scale may be another workload's, which the user can relabel.
            foreign = next((pod for pod in pods if pod.subject is not made.place.subject), None)
            fix_hint = (
                f"change the labels of {foreign}, so that the operator's PDB does not select it"
                if foreign and has_others
                else made.fix_hint
            )
        pods = sorted(
            {pod.subject: pod for pod in pods}.values(), key=lambda pod: (pod.finite, str(pod))
        )
        unscalable = {budget.object, *(pod.subject for pod in pods)}
        has_other_workloads = any(pod.subject not in unscalable for pod in selected)
        is_temporary = pods[0].finite
        owner = pods[0].controller.kind if pods[0].controller else "controller"
        blocks_no_node = pods_block_no_node(cluster, selected)
        is_warning = is_temporary or blocks_no_node or made
        severity = Severity.WARNING if is_warning else Severity.ERROR
        if all(pod.is_deleted_on_success for pod in pods):
            severity = Severity.NOTE
        consequence = HOLDS_NO_NODE if blocks_no_node else _BLOCKS_ALL_PODS
        if guards_work_that_ends(cluster, budget):
            severity, consequence = Severity.NOTE, HOLDS_UNTIL_DONE
        if is_temporary:
            message = f"{budget} allows no eviction while {pods[0].subject} has pods"
        else:
            message = f"{budget} allows no eviction: it selects {pods_of(pods[:1])}"
        yield Finding(
            budget.limit_at,
            message,
            label="this needs the replica count from a scale subresource, "
            f"and the {owner} has none",
            consequence=consequence,
            help=fix_hint,
            related=[Related(pod.metadata_at("labels"), f"labels of {pod}") for pod in pods],
            severity=severity,
            causes=[("no scale", budget, is_temporary)],
            mistake="wide selector" if has_other_workloads else "user setting",
        )
