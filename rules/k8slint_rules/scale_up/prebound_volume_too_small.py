from collections.abc import Iterator

from k8slint import Cluster, Finding, Object, Place, Related, Severity, rule
from k8slint.core.units import quantity
from k8slint.core.values import integer, text
from k8slint.model.kinds import is_count
from k8slint.model.volumes import (
    CLAIM,
    VOLUME,
    class_of,
    has_same_class,
    volumes_by_claim,
    volumes_reserved_for,
)


@rule("prebound-volume-too-small", Severity.ERROR)
def prebound_volume_too_small(cluster: Cluster) -> Iterator[Finding]:
    """A PersistentVolumeClaim (PVC) is linked to a PersistentVolume that is too small for it.

    ## Why it matters

    A PVC can name its volume with `volumeName`, and a volume can name its PVC with `claimRef`. If
    only one of these is set, Kubernetes compares the sizes, and never binds the PVC to a volume
    that is too small. The pod stays Pending, even if nodes are added. If both are set, Kubernetes
    binds them whatever their sizes are.

    The rule skips a PVC without `volumeName` if the input has another volume that fits it, or a
    StorageClass that would create one. It also checks the PVCs that a StatefulSet creates from its
    `volumeClaimTemplates`.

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

    Make the volume larger, or request less storage.

    ```diff
    -  capacity: {storage: 1Gi}
    +  capacity: {storage: 10Gi}
    ```

    ## References

    - https://kubernetes.io/docs/concepts/storage/persistent-volumes/#reserving-a-persistentvolume
    """
    if not volumes_by_claim(cluster):
        return
    for name, spec in _claims(cluster):
        if (volume := _linked_one_way(cluster, name, spec)) is None:
            continue
        request = spec.at("resources", "requests", "storage")
        capacity = volume.at("spec", "capacity", "storage")
        requested = quantity(request.value)
        available = quantity(capacity.value)
        is_manifest = spec.object.group_kind == CLAIM
        if requested is not None and available is not None and available < requested:
            claim = spec.object if is_manifest else f"the PVC `{name}` of {spec.object}"
            yield Finding(
                request,
                f"{claim} requests {request.value}, but its {volume} has only {capacity.value}",
                consequence="The PVC is never bound to this volume, "
                "so its pod stays Pending even if nodes are added.",
                help=f"request at most {capacity.value}, or make the volume larger",
                related=[Related(capacity, "the volume's size")],
                key="" if is_manifest else name,
            )


def _claims(cluster: Cluster) -> Iterator[tuple[str, Place]]:
    """Yield the name and `spec` of each PVC that is in the input or that a StatefulSet creates."""
    yield from ((claim.name, claim.at("spec")) for claim in cluster.catalog.all(CLAIM))
    reserved: dict[str, list[int]] = {}
    for name in volumes_by_claim(cluster):
        prefix, _, suffix = name.rpartition("-")
        if is_count(suffix):
            reserved.setdefault(prefix, []).append(int(suffix))
    for pod in cluster.templates:
        obj = pod.subject
        if obj.kind != "StatefulSet":
            continue
        first = integer(obj.get("spec", "ordinals", "start")) or 0
        for template in obj.at("spec", "volumeClaimTemplates").mappings():
            prefix = f"{text(template.at('metadata', 'name').value)}-{obj.name}"
            for ordinal in sorted({first, *reserved.get(prefix, ())}):
                name = f"{prefix}-{ordinal}"
                is_created = 0 <= ordinal - first < cluster.size(pod).highest
                if is_created and not cluster.catalog.find(obj, CLAIM, name):
                    yield name, template.at("spec")


def _linked_one_way(cluster: Cluster, name: str, spec: Place) -> Object | None:
    """Return a PVC's volume, if exactly one of the two names the other."""
    if volume_name := text(spec.at("volumeName").value):
        named = cluster.catalog.find(spec.object, VOLUME, volume_name)
        return named if named and not named.spec.get("claimRef") else None
    reserved = volumes_reserved_for(cluster, name, spec.object.namespace)
    return reserved[0] if len(reserved) == 1 and not _has_other_source(cluster, spec) else None


def _has_other_source(cluster: Cluster, spec: Place) -> bool:
    """Return whether a PVC could bind to another volume, or have a new one provisioned."""
    storage_class = class_of(cluster, spec)
    if storage_class and storage_class.get("provisioner") != "kubernetes.io/no-provisioner":
        return True
    requested = quantity(spec.at("resources", "requests", "storage").value) or 0
    return any(
        has_same_class(volume.at("spec"), spec)
        and (quantity(volume.get("spec", "capacity", "storage")) or requested) >= requested
        for volume in volumes_by_claim(cluster).get("", ())
    )
