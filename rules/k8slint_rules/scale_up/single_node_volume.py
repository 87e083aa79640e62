import re
from collections.abc import Iterator

from k8slint import Cluster, Finding, Object, Pod, Related, Severity, rule
from k8slint.controllers.scheduler.pinning import node_pin
from k8slint.controllers.scheduler.terms import terms_about_own_node
from k8slint.core.values import sequence, text
from k8slint.model.volumes import claims_of, class_name, class_of, volumes_for

# Matches storage that is not attached to a node, by its provisioner, CSI driver or source field.
_NOT_ATTACHED = re.compile(
    r"local|host-?path|no-provisioner|lvm|zfs|nfs|\befs|file|cephfs|gluster|smb|cifs|fsx|lustre|juicefs|\bs3|gcsfuse",
    re.IGNORECASE,
)


@rule("single-node-volume", Severity.WARNING)
def single_node_volume(cluster: Cluster) -> Iterator[Finding]:
    """Several pods share a PersistentVolumeClaim (PVC) that only one node can use.

    ## Why it matters

    A `ReadWriteOnce` volume can be attached to only one node, but the scheduler does not keep the
    pods that use it together. Pods that are scheduled on another node never start, and the
    autoscaler may even add that node for them. With `ReadWriteOncePod`, only one pod ever runs.

    The rule does not report `ReadWriteOnce` if the pods must all run on one node, or if the PVC's
    StorageClass or volume is local storage or a network file system.

    ## Example

    ```yaml
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: uploads}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 5Gi}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          volumes: [{name: uploads, persistentVolumeClaim: {claimName: uploads}}]
          containers: [{name: web, image: web}]
    ```

    ## Fix

    Use storage that many nodes can mount, or use a StatefulSet with one PVC for each pod.

    ```diff
    -  accessModes: [ReadWriteOnce]
    +  accessModes: [ReadWriteMany]
    ```

    ## References

    - https://kubernetes.io/docs/concepts/storage/persistent-volumes/#access-modes
    """
    for pod in cluster.templates:
        if not pod.is_long_running or (max_replicas := cluster.size(pod).highest) < 2:
            continue
        for claim in claims_of(cluster, pod):
            modes = set(map(text, sequence(claim.spec.at("accessModes").value)))
            is_exclusive = modes and modes <= {"ReadWriteOnce", "ReadWriteOncePod"}
            if claim.shared is None or not is_exclusive:
                continue
            is_per_node = "ReadWriteOnce" in modes
            if is_per_node and (
                _must_share_one_node(pod) or _needs_no_attaching(cluster, claim.shared)
            ):
                continue
            if is_per_node:
                consequence = "Pods that are scheduled on another node never start."
            else:
                consequence = "One pod runs, and all the others stay Pending."
            yield Finding(
                claim.used_at,
                f"up to {max_replicas} pods of {pod} share the PVC `{claim.shared.name}`, "
                f"which only one {'node' if is_per_node else 'pod'} can use",
                consequence=consequence,
                help="use `ReadWriteMany` storage, give each pod its own PVC, or run one replica",
                related=[
                    Related(claim.spec.at("accessModes"), str(claim.shared)),
                    Related(cluster.highest_at(pod), "the number of pods"),
                ],
                key=claim.shared.name,
            )


def _must_share_one_node(pod: Pod) -> bool:
    pin = node_pin(pod)
    return bool(pin and len(pin.names) == 1) or any(terms_about_own_node(pod, "podAffinity"))


def _needs_no_attaching(cluster: Cluster, claim: Object) -> bool:
    """Return whether a PVC's storage is local, is a network file system, or is unknown.

    The scheduler puts pods on the node of a local volume, and any node can mount a network file
    system.
    """
    volumes = volumes_for(cluster, claim)
    storage_class = class_of(cluster, claim.at("spec"))
    is_static = claim.spec.get("volumeName") or class_name(claim.at("spec")) == ""
    if is_static and not volumes:
        return True  # The volume is not in the input, so its type is unknown.
    names = [
        # If the StorageClass is not in the input, its name is the only hint.
        text(storage_class.get("provisioner") if storage_class else class_name(claim.at("spec"))),
        *(text(volume.get("spec", "csi", "driver")) for volume in volumes),
        *(source for volume in volumes for source in volume.spec),
    ]
    return any(map(_NOT_ATTACHED.search, names))
