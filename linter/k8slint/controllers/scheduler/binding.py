"""The scheduler's filters for a pod's persistent volumes and devices."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from k8slint.controllers.scheduler import filter_reasons
from k8slint.controllers.scheduler.filter_reasons import Doubt, FilterReason, FilterResult
from k8slint.controllers.scheduler.nodes import NodeIndex, NodeSet, union
from k8slint.controllers.scheduler.snapshot import Snapshot
from k8slint.core.objects import GroupKind, Object
from k8slint.core.selectors import Selector, from_label_selector
from k8slint.core.units import quantity
from k8slint.core.values import dig, entries, sequence, text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.node_labels import (
    NODE_NAME,
    Need,
    Needs,
    needs_of_expressions,
    needs_of_terms,
    standard_key,
)
from k8slint.model.pods import Pod
from k8slint.model.volumes import (
    CLAIM,
    STORAGE_CLASS,
    VOLUME,
    class_name,
    has_same_class,
    volumes_by_claim,
)

DEVICE_CLAIM = ("resource.k8s.io", "ResourceClaim")

_BOUND = "pv.kubernetes.io/bind-completed"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_ZONE_LABELS = [
    f"{domain}.kubernetes.io/{name}"
    for domain in ("topology", "failure-domain.beta")
    for name in ("zone", "region")
]
_PLURALS = {CLAIM: "pvc", VOLUME: "pv", STORAGE_CLASS: "storageclasses"}


class _Unbound(NamedTuple):
    """A PVC that is bound only after its pod is scheduled."""

    claim: Object
    # The nodes for which its StorageClass can provision a volume.
    provisioned: NodeSet
    # The volumes that it could bind to, smallest first, each with the nodes that can use it.
    free: Sequence[tuple[Object, NodeSet]]


def claim_names(pod: Pod) -> Iterator[tuple[str, bool]]:
    """Yield the name of each PVC that a pod mounts, and whether it is an ephemeral volume's."""
    for _, volume in entries(pod.spec.get("volumes")):
        if "persistentVolumeClaim" in volume:
            yield text(dig(volume, "persistentVolumeClaim", "claimName")), False
        elif "ephemeral" in volume:
            yield f"{pod.name}-{text(volume.get('name'))}", True


def volume_needs(cluster: Cluster, pod: Pod) -> Iterator[tuple[Needs, ...]]:
    """Yield the node selector terms of each volume. A new node must match one term of each."""
    for name, is_ephemeral in claim_names(pod):
        if (claim := cluster.catalog.find(pod.subject, CLAIM, name)) is None:
            continue
        if claim.spec.get("volumeName") and not (is_ephemeral and pod.spec.get("nodeName")):
            for volume in cluster.catalog.named(VOLUME, text(claim.spec["volumeName"])):
                yield _affinity_of(volume)
                for key in volume.labels.keys() & _ZONE_LABELS:
                    zones = tuple(volume.labels[key].split("__"))
                    yield ((Need(standard_key(key), "In", zones),),)
            continue
        for storage_class in cluster.catalog.named(
            STORAGE_CLASS, class_name(claim.at("spec")) or ""
        ):
            free = map(_affinity_of, _free_volumes(cluster, claim, is_ephemeral))
            yield (*_topologies(storage_class), *(needs for terms in free for needs in terms))


def filter_volumes(snapshot: Snapshot, pod: Pod, result: FilterResult) -> None:
    cluster = snapshot.cluster
    fleet = snapshot.fleet
    volumes = []
    unbound = []
    for name, is_ephemeral in claim_names(pod):
        # A moved pod is a new pod, so it gets a new PVC for an ephemeral volume.
        is_new = is_ephemeral and bool(pod.spec.get("nodeName"))
        if (claim := cluster.catalog.find(pod.subject, CLAIM, name)) is None:
            _report_missing(cluster, CLAIM, f"its PVC {name}", result)
        elif claim.metadata.get("deletionTimestamp") or claim.get("status", "phase") == "Lost":
            result.wait_for(f"its PVC {name} is lost or is being deleted")
        elif _is_in_exclusive_use(snapshot, claim):
            result.wait_for(f"another pod uses its PVC {name}, which is ReadWriteOncePod")
        elif is_new or not (claim.spec.get("volumeName") and _BOUND in claim.annotations):
            unbound += _unbound(cluster, fleet, claim, is_new, result)
        elif named := cluster.catalog.named(VOLUME, text(claim.spec["volumeName"])):
            volumes.append(named[0])
        else:
            _report_missing(cluster, VOLUME, f"the volume of its PVC {name}", result)
    if volumes or unbound:
        closed: dict[FilterReason, NodeSet] = {
            filter_reasons.NO_VOLUME: ~_with_volumes(fleet, unbound)
        }
        for affinity in map(_affinity_of, volumes):
            is_zonal = all("zone" in need.key for needs in affinity for need in needs)
            reason = filter_reasons.OTHER_ZONE if is_zonal else filter_reasons.VOLUME_OUT_OF_REACH
            closed[reason] = closed.get(reason, 0) | ~fleet.meeting(affinity)
        result.close(*closed.items())
        result.close(
            (filter_reasons.OTHER_ZONE, union(_outside_zones(fleet, volume) for volume in volumes))
        )


def filter_devices(snapshot: Snapshot, pod: Pod, result: FilterResult) -> None:
    """Filter nodes by a pod's devices. The result is known only for a Pending pod's allocations."""
    statuses = {
        status.get("name"): status for _, status in entries(pod.status.get("resourceClaimStatuses"))
    }
    cluster = snapshot.cluster
    for _, request in entries(pod.spec.get("resourceClaims")):
        status = statuses.get(text(request.get("name")), {})
        name = text({**status, **request}.get("resourceClaimName"))
        claim = cluster.catalog.find(pod.subject, DEVICE_CLAIM, name)
        if claim and claim.get("status", "allocation") and not pod.spec.get("nodeName"):
            terms = claim.at("status", "allocation", "nodeSelector", "nodeSelectorTerms")
            nodes = snapshot.fleet.meeting(needs_of_terms(terms.mappings()))
            result.close((filter_reasons.DEVICE_OUT_OF_REACH, ~nodes))
        elif claim or cluster.lists(DEVICE_CLAIM) or pod.spec.get("nodeName"):
            result.doubt(
                Doubt("it claims a device, and k8slint does not simulate device allocation")
            )
        else:
            result.doubt(Doubt("its ResourceClaim is not in the dump", "resourceclaims"))


def _report_missing(cluster: Cluster, kind: GroupKind, what: str, result: FilterResult) -> None:
    if cluster.lists(kind):
        result.wait_for(f"{what} does not exist")
        return
    # A PVC refers to a volume and a StorageClass, so all the missing kinds are reported at once.
    for needed_kind in list(_PLURALS)[list(_PLURALS).index(kind) :]:
        if not cluster.lists(needed_kind):
            result.doubt(Doubt(f"{what} is not in the dump", _PLURALS[needed_kind]))


def _is_in_exclusive_use(snapshot: Snapshot, claim: Object) -> bool:
    if "ReadWriteOncePod" not in sequence(claim.spec.get("accessModes")):
        return False
    users = _users(snapshot.cluster).get((claim.namespace, claim.name), ())
    return any(pod in snapshot.node_of for pod in users)


@cached
def _users(cluster: Cluster) -> dict[tuple[str | None, str], list[Pod]]:
    users: dict[tuple[str | None, str], list[Pod]] = {}
    for pod in cluster.pods:
        for name, _ in claim_names(pod):
            users.setdefault((pod.subject.namespace, name), []).append(pod)
    return users


def _affinity_of(volume: Object) -> tuple[Needs, ...]:
    terms = volume.at("spec", "nodeAffinity", "required", "nodeSelectorTerms")
    return needs_of_terms(terms.mappings())


def _outside_zones(fleet: NodeIndex, volume: Object) -> NodeSet:
    """Return the nodes outside the zones in a volume's labels, except nodes with no zone label."""
    outside = 0
    for key in _ZONE_LABELS:
        if key not in volume.labels:
            continue
        values = tuple(volume.labels[key].split("__"))
        new_key = standard_key(key)
        by_new_key = Need(key, "DoesNotExist", ()), Need(new_key, "In", values)
        outside |= ~fleet.meeting([(Need(key, "In", values),), by_new_key])
    return outside and outside & union(map(fleet.with_label, _ZONE_LABELS))


def _unbound(
    cluster: Cluster, fleet: NodeIndex, claim: Object, is_new: bool, result: FilterResult
) -> list[_Unbound]:
    name = class_name(claim.at("spec")) or ""
    classes = cluster.catalog.named(STORAGE_CLASS, name)
    waits_for_pod = bool(classes) and classes[0].get("volumeBindingMode") == "WaitForFirstConsumer"
    if name and not classes:
        what = f"the StorageClass {name} of its PVC {claim.name}"
        _report_missing(cluster, STORAGE_CLASS, what, result)
    elif not is_new and (not waits_for_pod or claim.spec.get("volumeName")):
        result.wait_for(f"its PVC {claim.name} is not bound")
    elif not waits_for_pod:
        result.doubt(Doubt(f"its PVC {claim.name} would be created again, in an unknown zone"))
    elif selected := None if is_new else claim.annotations.get(_SELECTED_NODE):
        only = fleet.domains(NODE_NAME).get(selected, 0)
        return [_Unbound(claim, _provisioned(fleet, classes[0]) & only, ())]
    elif _provisioned(fleet, classes[0]) != fleet.all and not cluster.lists(VOLUME):
        elsewhere = fleet.all & ~_provisioned(fleet, classes[0])
        result.doubt(
            Doubt(f"the volumes for its PVC {claim.name} are not in the dump", "pv"), elsewhere
        )
    else:
        free = [
            (volume, fleet.meeting(_affinity_of(volume)))
            for volume in _free_volumes(cluster, claim, is_new)
        ]
        return [_Unbound(claim, _provisioned(fleet, classes[0]), free)]
    return []


def _provisioned(fleet: NodeIndex, storage_class: Object) -> NodeSet:
    return fleet.meeting(_topologies(storage_class))


def _topologies(storage_class: Object) -> list[Needs]:
    """Return the terms that select the nodes for which a StorageClass can provision a volume."""
    if storage_class.get("provisioner") in ("", "kubernetes.io/no-provisioner"):
        return []
    terms = [
        tuple(needs_of_expressions(term.at("matchLabelExpressions"), default_operator="In"))
        for term in storage_class.at("allowedTopologies").mappings()
    ]
    return list(filter(None, terms)) if terms else [()]


def _size(obj: Object) -> Fraction:
    amounts = obj.get("spec", "capacity") or obj.get("spec", "resources", "requests")
    return quantity(dig(amounts, "storage")) or Fraction()


def _free_volumes(cluster: Cluster, claim: Object, is_new: bool) -> list[Object]:
    def matches(volume: Object) -> bool:
        modes = (obj.spec.get("volumeMode") or "Filesystem" for obj in (volume, claim))
        return (
            has_same_class(volume.at("spec"), claim.at("spec"))
            and _size(volume) >= _size(claim)
            and next(modes) == next(modes)
            and not volume.metadata.get("deletionTimestamp")
        )

    reserved = () if is_new else volumes_by_claim(cluster).get(claim.name, ())
    for volume in reserved:
        reference = volume.spec["claimRef"]
        is_same_claim = reference.get("uid") in (None, claim.metadata.get("uid"))
        if is_same_claim and reference.get("namespace") == claim.namespace and matches(volume):
            return [volume]
    selector = from_label_selector(claim.spec.get("selector")) or Selector()
    access_modes = sequence(claim.spec.get("accessModes"))
    free = (
        volume
        for volume in volumes_by_claim(cluster).get("", ())
        if volume.get("status", "phase") == "Available"
        and matches(volume)
        and all(mode in sequence(volume.spec.get("accessModes")) for mode in access_modes)
        and selector.matches(volume.labels)
    )
    return sorted(free, key=_size)


def _with_volumes(fleet: NodeIndex, claims: Sequence[_Unbound]) -> NodeSet:
    """Return the nodes on which every PVC gets a volume. Smaller PVCs choose first."""
    nodes = fleet.all
    # For each volume, the nodes on which an earlier PVC has taken it.
    taken: dict[Object, NodeSet] = {}
    for unbound in sorted(claims, key=lambda unbound: _size(unbound.claim)):
        served = 0
        for volume, reachable in unbound.free:
            chosen = reachable & ~served & ~taken.get(volume, 0)
            taken[volume] = taken.get(volume, 0) | chosen
            served |= chosen
        nodes &= served | unbound.provisioned
    return nodes
