"""Says which kinds of object the model needs to have parsed."""

from k8slint.core.objects import GroupKind, Object
from k8slint.model.budgets import BUDGET
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import NODE, NODE_POOL, PRIORITY_CLASS, PROVISIONER
from k8slint.model.queues import CLUSTER_QUEUE, LOCAL_QUEUE
from k8slint.model.resources import LIMIT_RANGE
from k8slint.model.scalers import SCALERS
from k8slint.model.scales import CRD
from k8slint.model.volumes import CLAIM, VOLUME
from k8slint.model.workloads import Kinds

_SUPPORTING = (
    *(CRD, LIMIT_RANGE, PRIORITY_CLASS),
    *(NODE, NODE_POOL, PROVISIONER),
    *(VOLUME, CLAIM),
    *(CLUSTER_QUEUE, LOCAL_QUEUE),
)


def kinds_read(kinds: Kinds) -> frozenset[GroupKind]:
    """Return the kinds whose fields the built-in rules read."""
    return frozenset({*kinds, BUDGET, *SCALERS, *_SUPPORTING})


def identity(kinds: Kinds, namespace: str | None, obj: Object) -> object:
    """Return a key that is equal for two definitions of one workload, PDB or autoscaler.

    The key is None for other kinds, and for an object without a name.
    """
    group_kind = obj.group_kind
    is_compared = group_kind in kinds or group_kind == BUDGET or group_kind in SCALERS
    if not is_compared or not obj.metadata.get("name"):
        return None
    return group_kind, obj.namespace or namespace, obj.name


def is_read(cluster: Cluster, obj: Object) -> bool:
    """Return whether the built-in rules read this object's fields."""
    is_workload = cluster.workload_of(obj) is not None
    return is_workload or (obj.group_kind != CRD and obj.group_kind in kinds_read(cluster.kinds))
