import re
from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Object, Place, Pod, Related, Severity, rule
from k8slint.controllers.scheduler.terms import required_terms, strict_spreads
from k8slint.core.values import is_placeholder, sequence, string_map, text
from k8slint.core.wording import listed
from k8slint.model.node_labels import alternatives_of
from k8slint.model.volumes import STORAGE_CLASS, claims_of, class_of

_ZONAL = (
    *("ebs.csi.aws.com", "ebs.csi.eks.amazonaws.com", "kubernetes.io/aws-ebs"),
    *("pd.csi.storage.gke.io", "kubernetes.io/gce-pd"),
    *("disk.csi.azure.com", "kubernetes.io/azure-disk"),
)
# Matches the parameters of a StorageClass whose disks are replicated across zones.
_REGIONAL = re.compile(r"regional-pd|high-availability|_ZRS$", re.IGNORECASE)


@rule("volume-bound-early", Severity.NOTE)
def volume_bound_early(cluster: Cluster) -> Iterator[Finding]:
    """A StorageClass chooses the zone of a disk before the pod that uses it is scheduled.

    ## Why it matters

    With `volumeBindingMode: Immediate`, which is the default, a disk is created in a zone that is
    chosen without looking at the pod. The pod must then run in that zone, which may have no free
    capacity or no node group. Karpenter launches no node for the pod until its
    PersistentVolumeClaim (PVC) is bound.

    The finding is a warning if the pods have their own zone requirements, which can conflict with
    the zone of the disk. These are a required anti-affinity, a topology spread constraint or a
    required node label.

    The rule checks only the zonal disks of AWS, Google Cloud and Azure, and only a StorageClass
    that a workload in the input uses.

    ## Example

    ```yaml
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: disks}
    provisioner: ebs.csi.aws.com
    ---
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {storageClassName: disks, resources: {requests: {storage: 5Gi}}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
          containers: [{name: web, image: web}]
    ```

    ## Fix

    Use `WaitForFirstConsumer`. You cannot change this field on an existing StorageClass, so delete
    the class and create it again. This does not delete its volumes.

    ```diff
     provisioner: ebs.csi.aws.com
    +volumeBindingMode: WaitForFirstConsumer
    ```

    ## References

    - https://kubernetes.io/docs/concepts/storage/storage-classes/#volume-binding-mode
    """
    early = set(filter(_binds_zonal_disks_early, cluster.catalog.all(STORAGE_CLASS)))
    if not early:
        return
    users: dict[Object, dict[Pod, Place]] = {}
    for pod in cluster.templates:
        for claim in claims_of(cluster, pod):
            storage_class = class_of(cluster, claim.spec)
            if storage_class in early and not claim.spec.at("volumeName").value:
                users.setdefault(storage_class, {}).setdefault(pod, claim.used_at)
    for storage_class, pods in users.items():
        place = storage_class.at("volumeBindingMode")
        zonal = [pod for pod in pods if _has_zone_requirement(pod)]
        if zonal:
            consequence = (
                "The pods stay Pending if this zone conflicts with their zone requirements."
            )
        else:
            consequence = (
                "A pod stays Pending if the nodes in its disk's zone are full "
                "and no node can be added there."
            )
        yield Finding(
            place,
            f"StorageClass {storage_class.name} picks the zone of a disk before the pods of "
            f"{listed(zonal or pods, most=3)} are scheduled",
            label="" if place.value else "`volumeBindingMode` is Immediate by default",
            consequence=consequence,
            help="write `volumeBindingMode: WaitForFirstConsumer`",
            related=[Related(at, f"{pod} uses this StorageClass") for pod, at in pods.items()],
            severity=Severity.WARNING if zonal else None,
            fix=Fix(
                "bind the volume when the pod is scheduled",
                [Edit("set", place, "WaitForFirstConsumer")],
                "the field is immutable, so the class must be deleted and created again",
            ),
        )


def _binds_zonal_disks_early(storage_class: Object) -> bool:
    is_immediate = storage_class.get("volumeBindingMode") in (None, "Immediate")
    if storage_class.get("provisioner") not in _ZONAL or not is_immediate:
        return False
    parameters = {
        key.lower(): value for key, value in string_map(storage_class.get("parameters")).items()
    }
    if any(_REGIONAL.search(value) or is_placeholder(value) for value in parameters.values()):
        return False
    zones = {
        zone for key in ("zone", "zones") for zone in parameters.get(key, "").split(",") if zone
    }
    for term in storage_class.at("allowedTopologies").mappings():
        for expression in term.at("matchLabelExpressions").mappings():
            if _is_zone(expression.value.get("key")):
                zones.update(map(text, sequence(expression.value.get("values"))))
    return len(zones) != 1


def _has_zone_requirement(pod: Pod) -> bool:
    keys = [spread.term.key for spread in strict_spreads(pod)]
    keys += [term.value.get("topologyKey") for term in required_terms(pod, "podAntiAffinity")]
    keys += [need.key for needs in alternatives_of(pod) for need in needs]
    return any(map(_is_zone, keys))


def _is_zone(key: object) -> bool:
    return text(key).endswith("/zone")
