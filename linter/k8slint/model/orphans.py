"""Finds owner references that do not resolve."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from k8slint.core.objects import Object
from k8slint.core.values import is_placeholder
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import NODE, POD
from k8slint.model.owners import Owner, owners_of, resolve


class BrokenReference(NamedTuple):
    object: Object
    owner: Owner
    why: Literal["absent", "other namespace", "wrong uid", "cycle"]
    # The object that was probably meant.
    near_miss: Object | None = None


def broken_references(cluster: Cluster) -> Iterator[BrokenReference]:
    """Yield the broken owner references of workloads and pods.

    An owner counts as missing only if the input shows that objects of its kind were included.
    """
    for obj in cluster.catalog.parsed:
        metadata = obj.metadata
        if "ownerReferences" not in metadata or metadata.get("deletionTimestamp"):
            continue
        if obj.group_kind not in cluster.kinds:
            continue
        owners = owners_of(obj)
        broken = [found for owner in owners if (found := _check_reference(cluster, obj, owner))]
        if controllers := [reference for reference in broken if reference.owner.is_controller]:
            yield controllers[0]
        elif broken and len(broken) == len(owners):
            # While one owner exists, the garbage collector only removes the other references.
            yield broken[0]


def _check_reference(cluster: Cluster, obj: Object, owner: Owner) -> BrokenReference | None:
    catalog = cluster.catalog
    if not owner.name or is_placeholder(owner.name) or is_placeholder(owner.uid):
        return None
    if found := resolve(catalog, obj, owner):
        in_cycle = owner.is_controller and obj in cluster.chains.of(obj)
        return BrokenReference(obj, owner, "cycle", near_miss=found) if in_cycle else None
    if found := catalog.find(obj, owner.group_kind, owner.name):
        return BrokenReference(obj, owner, "wrong uid", near_miss=found)
    same_name = catalog.named(owner.group_kind, owner.name)
    same_uid = [other for other in same_name if other.metadata.get("uid") in (None, owner.uid)]
    if same_uid:
        return BrokenReference(obj, owner, "other namespace", near_miss=min(same_uid, key=str))
    # A dump may list only some nodes or pods, so the owner may still exist.
    if owner.group_kind in (NODE, POD) and obj.live:
        return None
    includes_kind = any(other is not obj for other in catalog.all(owner.group_kind))
    is_absent = includes_kind and cluster.saw_all_input_for(obj)
    return BrokenReference(obj, owner, "absent") if is_absent else None
