from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Related, Severity, rule
from k8slint.model.orphans import broken_references

_PROBLEMS = {
    "absent": ("does not exist", "remove the reference, or create the owner"),
    "other namespace": (
        "is in another namespace",
        "remove the reference, or put both objects in the same namespace",
    ),
    "wrong uid": (
        "has a different uid",
        "remove the reference; the controller adds the correct one",
    ),
    "cycle": (
        "makes a cycle of owner references",
        "remove one of the references to break the cycle",
    ),
}


@rule("missing-owner", Severity.ERROR)
def missing_owner(cluster: Cluster) -> Iterator[Finding]:
    """An owner reference does not point to a valid owner.

    ## Why it matters

    The garbage collector deletes an object whose owners do not exist. Until it does, Cluster
    Autoscaler does not remove the node of a pod whose controller it cannot find. An object with the
    right name is not the owner if it has a different uid or is in another namespace.

    k8slint reports an owner as missing only if the input has another object of the same kind. For
    example, a list that contains only pods does not show whether their controllers exist.

    ## Example

    ```yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    ---
    apiVersion: v1
    kind: Pod
    metadata:
      name: loader
      ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: old-settings, uid: 6b1c7a52}]
    spec:
      containers: [{name: loader, image: loader}]
    ```

    ## Fix

    Remove the owner reference. It is usually left over from exporting the manifest from a cluster.

    ```diff
    -  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: old-settings, uid: 6b1c7a52}]
    ```

    ## References

    - https://kubernetes.io/docs/concepts/overview/working-with-objects/owners-dependents/
    """
    for broken in broken_references(cluster):
        problem, fix_hint = _PROBLEMS[broken.why]
        consequence = "The garbage collector deletes the object."
        if broken.why == "cycle":
            consequence = "The object has no real controller, so nothing recreates it."
        elif broken.object.kind == "Pod" and cluster.autoscaler.is_cluster_autoscaler:
            consequence += " Until then, the pod can block scale-down of its node."
        near_miss = broken.near_miss
        fix = None
        if broken.why == "wrong uid" and broken.owner.place:
            risk = "the object is not deleted with its owner, unless the owner adopts it"
            fix = Fix("remove the reference", [Edit("remove", broken.owner.place)], risk)
        yield Finding(
            broken.owner.place or broken.object.at(),
            f"{broken.object} is owned by {broken.owner}, which {problem}",
            consequence=consequence,
            help=fix_hint,
            fix=fix,
            related=[Related(near_miss.at("metadata", "name"), str(near_miss))]
            if near_miss
            else [],
        )
