from collections.abc import Iterator
from dataclasses import replace

from k8slint import Cluster, Finding, Fix, Pod, Related, Severity, rule
from k8slint.controllers.admission.corrections import adding
from k8slint.controllers.scheduler.fit import Misfit, NodeShape
from k8slint.controllers.scheduler.pools import pool_shapes
from k8slint.controllers.scheduler.provisioning import (
    hosting_pools,
    mismatches,
    needs_a_pool,
    refusal,
)
from k8slint.model.keys import POOL_LABEL
from k8slint.model.kinds import NODE_POOL

# The finding describes the NodePool that comes closest to matching the pod.
_CLOSEST_FIRST = ("pool", "taint", "label")
# This many different labels that no NodePool provides suggest that there are other node groups.
_MANY_LABELS = 4
_CONSEQUENCE = (
    "Karpenter launches no node for these pods, so they run only if another node has room."
)


@rule("no-matching-nodepool", Severity.WARNING)
def no_matching_nodepool(cluster: Cluster) -> Iterator[Finding]:
    """No Karpenter NodePool matches a workload's pods.

    ## Why it matters

    Karpenter launches no node for such pods, so they stay Pending. A NodePool matches a pod if:

    - The pod tolerates the NodePool's taints.
    - The NodePool provides every node label that the pod requires. It provides a custom label only
      if it defines that label.
    - The NodePool's node class exists. The rule treats a node class as missing only if the input
      has other node classes of the same kind.
    - Neither the pod's requirements nor the NodePool's contradict each other.

    Karpenter also ignores some pods whatever the NodePools are, such as pods that require a
    specific hostname, or that prefer nodes without the label `karpenter.sh/nodepool`.

    The rule includes the built-in NodePools of EKS Auto Mode and AKS, and the labels and
    tolerations that a RuntimeClass or a Kueue flavor adds. It skips pods that do not need a
    NodePool: those that require the label of a managed node group or of the control plane, or
    require that `karpenter.sh/nodepool` is absent. It does not check instance types, NodePool
    `limits`, or the labels that a cloud provider defines.

    If the workloads of a cluster require four or more custom labels that no NodePool provides,
    the cluster probably has node groups that are defined elsewhere. The findings about those labels
    are then notes.

    ## Example

    ```yaml
    apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      template:
        spec:
          requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          nodeSelector: {crew: analytics}
          containers: [{name: web, image: web}]
    ```

    ## Fix

    Add the label to a NodePool, or remove the requirement from the pod. If the cause is a taint,
    add a toleration to the pod.

    ```diff
    +    metadata: {labels: {crew: analytics}}
         spec:
           requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]
    ```

    ## References

    - https://karpenter.sh/docs/concepts/scheduling/
    """
    if not cluster.autoscaler.is_karpenter:
        return
    found = []
    for pod in cluster.templates:
        refused = refusal(cluster, pod)
        if not (refused or pool_shapes(cluster)) or not needs_a_pool(cluster, pod):
            continue
        if refused:
            yield Finding(
                refused.place,
                f"Karpenter cannot launch a node for the pods of {pod}",
                label=refused.why,
                consequence=_CONSEQUENCE,
                help=refused.fix_hint,
            )
        # An operator may add tolerations and selectors of its own.
        elif pod.has_whole_spec and not any(hosting_pools(cluster, pod)):
            misfits = mismatches(cluster, pod)
            if misfits and cluster.has_all(NODE_POOL, pod.subject):
                found.append(_unmatched(pod, misfits))
    has_other_groups = len({label for _, label in found if label}) >= _MANY_LABELS
    for finding, label in found:
        yield replace(finding, severity=Severity.NOTE) if label and has_other_groups else finding


def _unmatched(pod: Pod, misfits: dict[NodeShape, Misfit]) -> tuple[Finding, str]:
    """Return the finding, with the custom label that no NodePool provides, if there is one."""
    pool, closest = min(
        misfits.items(),
        key=lambda item: (item[0].source is None, _CLOSEST_FIRST.index(item[1].kind)),
    )
    place = closest.place_in(pod)
    finding = Finding(
        place,
        f"no NodePool matches the pods of {pod}",
        label=f"{pool} {closest.why}",
        consequence=_CONSEQUENCE,
        help=_fix_hint(closest),
        fix=_toleration(pod, closest),
        related=[
            Related(shape.source.at("metadata", "name"), f"it {misfit.why}")
            for shape, misfit in misfits.items()
            if shape.source
        ],
        key=pod.part or "pods",
        causes=[place, *(misfit.taint.place for misfit in misfits.values() if misfit.taint)],
        is_about_absence=True,
    )
    return finding, _custom_label(closest)


def _custom_label(misfit: Misfit) -> str:
    label = str(misfit.need or "")
    return "" if "kubernetes.io/" in label or label.startswith("karpenter.") else label


def _fix_hint(misfit: Misfit) -> str:
    if misfit.fix_hint:
        return misfit.fix_hint
    if misfit.taint:
        return f"add a toleration for `{misfit.taint}`"
    if str(misfit.need).startswith(POOL_LABEL):
        return "select a NodePool that exists, or remove this requirement from the pod"
    return (
        f"add `{misfit.need}` to the labels or requirements of a NodePool, "
        "or remove it from the pod"
    )


def _toleration(pod: Pod, misfit: Misfit) -> Fix | None:
    if misfit.fix_hint or not (taint := misfit.taint):
        return None
    match = {"value": taint.value} if taint.value else {"operator": "Exists"}
    edit = adding(pod.at("tolerations"), {"key": taint.key, **match, "effect": taint.effect})
    risk = "the pods may use nodes that are reserved for other workloads"
    return Fix(f"add a toleration for `{taint}`", [edit], risk)
