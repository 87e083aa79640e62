"""Why Kueue would never admit a workload."""

from collections.abc import Iterator
from dataclasses import dataclass

from k8slint.core.objects import Object, Place
from k8slint.core.selectors import from_label_selector
from k8slint.core.units import quantity
from k8slint.core.values import is_placeholder, sequence, text
from k8slint.core.wording import closest
from k8slint.model.cluster import Cluster
from k8slint.model.queues import CLUSTER_QUEUE, KUEUE, LOCAL_QUEUE, Queuing

_NAMESPACE_NAME = "kubernetes.io/metadata.name"


@dataclass(frozen=True, slots=True)
class QueueFault:
    # Baselines store this text as the key of a finding, so it must never be reworded.
    why: str
    cure: str
    # The queue's field that is at fault. None: it is the workload's label.
    place: Place | None = None
    # The queue that the label was probably meant to name.
    near_miss: Place | None = None


def cluster_queue_of(cluster: Cluster, queuing: Queuing) -> Object | None:
    local = queuing.local_queue
    name = text(local.spec.get("clusterQueue")) if local else ""
    return cluster.catalog.find(local, CLUSTER_QUEUE, name) if local else None


def queue_fault(cluster: Cluster, queuing: Queuing) -> QueueFault | None:
    if queuing.is_admitted:
        return None
    if (local := queuing.local_queue) is None:
        return _no_local_queue(cluster, queuing)
    if stopped := _stopped(local):
        return stopped
    if (queue := cluster_queue_of(cluster, queuing)) is None:
        return _absent(cluster, local.at("spec", "clusterQueue"), "ClusterQueue")
    absent = (_absent(cluster, place, kind) for place, kind in _references(cluster, queue))
    refusal = _stopped(queue) or _namespace_not_admitted(cluster, queue, queuing)
    return refusal or next(filter(None, absent), None)


def lacks_quota(queue: Object, resource: str) -> bool:
    """Whether a ClusterQueue does not cover a resource, or has none and nobody to borrow from."""
    if type(queue.spec.get("resourceGroups")) not in (list, type(None)):
        return False
    for group in queue.at("spec", "resourceGroups").mappings():
        covered = sequence(written := group.value.get("coveredResources"))
        if any(map(is_placeholder, (resource, written, *covered))):
            return False
        if resource in covered:
            quotas = [
                quantity(quota.value.get("nominalQuota"))
                for flavor in group.at("flavors").mappings()
                for quota in flavor.at("resources").mappings()
                if quota.value.get("name") == resource
            ]
            can_borrow = queue.spec.get("cohortName") or queue.spec.get("cohort")
            return not can_borrow and bool(quotas) and all(quota == 0 for quota in quotas)
    return True


def _no_local_queue(cluster: Cluster, queuing: Queuing) -> QueueFault | None:
    catalog, name, origin = cluster.catalog, queuing.queue_name, queuing.place.subject
    queues = catalog.all(LOCAL_QUEUE)
    if is_placeholder(name) or any(is_placeholder(queue.name) for queue in queues):
        return None
    namesakes = catalog.named(LOCAL_QUEUE, name)
    if elsewhere := sorted(
        (q for q in namesakes if not cluster.may_hide_match(origin, q)), key=str
    ):
        why = f"the LocalQueue `{name}` is in `{elsewhere[0].namespace}`"
        cure = f"create one in `{origin.namespace}`; a queue serves only its own namespace"
        return QueueFault(why, cure, near_miss=elsewhere[0].at("metadata", "namespace"))
    near = {queue.name: queue for queue in catalog.nearest(origin, queues, lambda queue: queue)}
    # A LocalQueue often has its ClusterQueue's name, and may be kept somewhere else.
    if (
        queues
        and cluster.is_whole_around(origin)
        and (same_name := catalog.named(CLUSTER_QUEUE, name))
    ):
        cure = "name a LocalQueue that leads to it"
        return QueueFault(
            f"`{name}` is a ClusterQueue", cure, near_miss=same_name[0].at("metadata", "name")
        )
    if likely := closest(name, near, cutoff=0.8):
        return QueueFault(
            f"no LocalQueue is named `{name}`",
            f"write `{likely}`",
            near_miss=near[likely].at("metadata", "name"),
        )
    if queues and cluster.is_whole_around(origin):
        return QueueFault(f"no LocalQueue is named `{name}`", "create it, or name one that exists")
    return None


def _stopped(queue: Object) -> QueueFault | None:
    policy = queue.at("spec", "stopPolicy")
    if policy.value not in ("Hold", "HoldAndDrain"):
        return None
    return QueueFault(f"{queue} is on hold", "remove its `stopPolicy`", policy)


def _namespace_not_admitted(cluster: Cluster, queue: Object, queuing: Queuing) -> QueueFault | None:
    place, origin = queue.at("spec", "namespaceSelector"), queuing.place.subject
    if place.value is None:
        why = f"{queue} has no `namespaceSelector`, so it admits from no namespace"
        return QueueFault(why, "add `namespaceSelector: {}` to admit from all", place)
    selector = from_label_selector(place.value)
    if selector is None or origin.namespace is None:
        return None
    namespace = next(iter(cluster.catalog.named(("", "Namespace"), origin.namespace)), None)
    is_known = namespace or all(each.key == _NAMESPACE_NAME for each in selector.requirements)
    labels = {**(namespace.labels if namespace else {}), _NAMESPACE_NAME: origin.namespace}
    if not is_known or selector.matches(labels) is not False:
        return None
    why = f"{queue} does not admit from `{origin.namespace}`"
    return QueueFault(why, "widen its `namespaceSelector`, or label the namespace", place)


def _references(cluster: Cluster, queue: Object) -> Iterator[tuple[Place, str]]:
    for group in queue.at("spec", "resourceGroups").mappings():
        for name in (flavor.at("name") for flavor in group.at("flavors").mappings()):
            yield name, "ResourceFlavor"
            flavor = cluster.find(queue, KUEUE, "ResourceFlavor", text(name.value))
            if flavor and flavor.spec.get("topologyName"):
                yield flavor.at("spec", "topologyName"), "Topology"
    # `v1beta1` has a plain list of names as well.
    for index, _ in enumerate(sequence(queue.spec.get("admissionChecks"))):
        yield queue.at("spec", "admissionChecks", index), "AdmissionCheck"
    for check in queue.at("spec", "admissionChecksStrategy", "admissionChecks").mappings():
        yield check.at("name"), "AdmissionCheck"


def _absent(cluster: Cluster, reference: Place, kind: str) -> QueueFault | None:
    """Only where the input holds others of that kind: these often live in another repository."""
    names = [obj.name for obj in cluster.objects(KUEUE, kind)]
    name = text(reference.value)
    is_unknown = any(map(is_placeholder, (name, *names)))
    if (
        not names
        or name in names
        or is_unknown
        or not cluster.has_all((KUEUE, kind), reference.subject)
    ):
        return None
    why = f"{reference.subject} names the {kind} `{name}`, which does not exist"
    return QueueFault(why, f"create that {kind}, or correct the name", reference)
