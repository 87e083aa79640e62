from collections.abc import Iterator

from k8slint import Cluster, Finding, Object, Related, Severity, rule
from k8slint.core.units import quantity
from k8slint.core.values import text

_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


@rule("prebound-volume-too-small", Severity.ERROR)
def prebound_volume_too_small(cluster: Cluster) -> Iterator[Finding]:
    """A claim is linked by name to a volume that is too small for it.

    ## Why it matters

    With `volumeName` on the claim alone, or `claimRef` on the volume alone, sizes are compared,
    and the two never bind. The pod stays Pending, and no new node will help it. Linked from both
    sides they bind whatever their sizes. A claim that names no volume is left alone if the input
    holds another volume that fits it, or a StorageClass that would make one.

    ## Example

    ```yaml
    apiVersion: v1
    kind: PersistentVolume
    metadata: {name: archive}
    spec:
      capacity: {storage: 1Gi}
      accessModes: [ReadWriteOnce]
      nfs: {server: files, path: /archive}
    ---
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: archive}
    spec:
      volumeName: archive
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 10Gi}}
    ```

    ## Fix

    ```diff
    -  capacity: {storage: 1Gi}
    +  capacity: {storage: 10Gi}
    ```

    ## References

    - https://kubernetes.io/docs/concepts/storage/persistent-volumes/#reserving-a-persistentvolume
    """
    for claim, volume in _one_way_links(cluster):
        request, capacity = (
            claim.at("spec", "resources", "requests", "storage"),
            volume.at("spec", "capacity", "storage"),
        )
        wanted, offered = quantity(request.value), quantity(capacity.value)
        if wanted is not None and offered is not None and offered < wanted:
            yield Finding(
                request,
                f"{claim} asks for {request.value}, and its {volume} has {capacity.value}",
                consequence="They never bind, so its pod stays Pending and no new node helps.",
                help=f"request at most {capacity.value}, or enlarge the volume",
                related=[Related(capacity, "the volume's size")],
            )


def _one_way_links(cluster: Cluster) -> Iterator[tuple[Object, Object]]:
    """Claims and volumes of which exactly one names the other."""
    reserved: dict[str, list[Object]] = {}
    for volume in cluster.objects("", "PersistentVolume"):
        reserved.setdefault(text(volume.get("spec", "claimRef", "name")), []).append(volume)
    for claim in cluster.objects("", "PersistentVolumeClaim") if reserved else ():
        waiting = [
            volume
            for volume in reserved.get(claim.name, ())
            if claim.namespace in (None, volume.get("spec", "claimRef", "namespace"))
        ]
        if name := text(claim.spec.get("volumeName")):
            named = cluster.find(claim, "", "PersistentVolume", name)
            if named and not named.spec.get("claimRef"):
                yield claim, named
        elif len(waiting) == 1 and not _has_other_source(cluster, claim, reserved.get("", [])):
            yield claim, waiting[0]


def _has_other_source(cluster: Cluster, claim: Object, unreserved: list[Object]) -> bool:
    """A claim that names no volume takes any that fits, or has one provisioned."""
    name = claim.spec.get("storageClassName")
    for storage_class in cluster.objects("storage.k8s.io", "StorageClass"):
        is_default = storage_class.annotations.get(_DEFAULT_CLASS) == "true"
        applies = is_default if name is None else storage_class.name == name
        if applies and storage_class.get("provisioner") != "kubernetes.io/no-provisioner":
            return True
    wanted = quantity(claim.get("spec", "resources", "requests", "storage")) or 0
    return any(
        text(volume.spec.get("storageClassName")) == text(name)
        and (quantity(volume.get("spec", "capacity", "storage")) or wanted) >= wanted
        for volume in unreserved
    )
