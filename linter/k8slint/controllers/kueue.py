"""Finds the reasons why Kueue would never admit a workload."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from k8slint.controllers.admission.corrections import Hint, removal, writing
from k8slint.controllers.scheduler.fit import Demand, Misfit, NodeShape, misfit_of
from k8slint.controllers.scheduler.groups import selects_namespace
from k8slint.controllers.scheduler.taints import taints_at, tolerations_in
from k8slint.core.objects import Object, Place
from k8slint.core.selectors import from_label_selector
from k8slint.core.units import quantity
from k8slint.core.values import as_written, is_placeholder, sequence, text
from k8slint.core.wording import closest
from k8slint.model.cluster import Cluster
from k8slint.model.jobs import job_template
from k8slint.model.kinds import is_count
from k8slint.model.kueue_settings import counted_requests, ignores_undeclared
from k8slint.model.node_labels import alternatives_of, needs_of_labels
from k8slint.model.pods import Pod
from k8slint.model.queues import (
    CLUSTER_QUEUE,
    KUEUE,
    LOCAL_QUEUE,
    Queuing,
    cluster_queue_of,
    flavor_choices,
)
from k8slint.model.resources import requests_of

_MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"


@dataclass(frozen=True, slots=True)
class QueueFault:
    # Baselines store this text as the key of a finding, so it must never be reworded.
    why: str
    fix_hint: Hint = field(compare=False)
    # The queue's field that causes the problem, or None if the workload's label causes it.
    place: Place | None = None
    # The queue that the label was probably meant to name.
    near_miss: Place | None = None


class Shortfall(NamedTuple):
    """A resource for which a queue's quota is too small for a workload."""

    resource: str
    # The total for all the pods that Kueue admits together.
    needed: Fraction
    pods: int
    # The quota of the largest flavor, or 0 if the queue does not cover the resource.
    quota: Fraction


def queue_fault(cluster: Cluster, queuing: Queuing) -> QueueFault | None:
    if queuing.is_admitted:
        return None
    if (local := queuing.local_queue) is None:
        return _no_local_queue(cluster, queuing)
    if stopped := _stop_policy_fault(local):
        return stopped
    if (queue := cluster_queue_of(cluster, queuing)) is None:
        return _missing_reference(cluster, local.at("spec", "clusterQueue"), "ClusterQueue")
    absent = (
        _missing_reference(cluster, place, kind) for place, kind in _references(cluster, queue)
    )
    refusal = _stop_policy_fault(queue) or _namespace_not_admitted(cluster, queue, queuing)
    return (
        refusal or next(filter(None, absent), None) or _no_matching_flavor(cluster, queue, queuing)
    )


def shortfalls(cluster: Cluster, queuing: Queuing, queue: Object, pod: Pod) -> Iterator[Shortfall]:
    count = _admitted_together(cluster, queuing, pod)
    requests = {**counted_requests(cluster, requests_of(cluster, pod)), "pods": Fraction(1)}
    for resource, amount in sorted(requests.items()):
        is_optional = resource == "pods" or ignores_undeclared(cluster)
        quota = _largest_quota(queue, resource, if_uncovered=None if is_optional else Fraction())
        if amount and quota is not None and amount * count > quota:
            yield Shortfall(resource, amount * count, count, quota)


def _admitted_together(cluster: Cluster, queuing: Queuing, pod: Pod) -> int:
    if queuing.by_gate:
        return 1
    annotations = job_template(pod.subject).at("metadata", "annotations")
    minimum = as_written(annotations.at(_MIN_PARALLELISM).value)
    count = cluster.size(pod).least or 1
    if not minimum:
        return count
    return min(count, int(minimum) if is_count(minimum) else 1)


def _largest_quota(queue: Object, resource: str, if_uncovered: Fraction | None) -> Fraction | None:
    """Return the largest quota of any flavor, because a pod set uses one flavor for a resource.

    The result is None if the quota is unknown, or if the queue can borrow from a cohort.
    """
    if type(queue.spec.get("resourceGroups")) not in (list, type(None)):
        return None
    for group in queue.at("spec", "resourceGroups").mappings():
        covered = sequence(written := group.value.get("coveredResources"))
        if any(map(is_placeholder, (resource, written, *covered))):
            return None
        if resource in covered:
            quotas = [
                quantity(quota.value.get("nominalQuota"))
                for flavor in group.at("flavors").mappings()
                for quota in flavor.at("resources").mappings()
                if quota.value.get("name") == resource
            ]
            can_borrow = queue.spec.get("cohortName") or queue.spec.get("cohort")
            if can_borrow or None in quotas:
                return None
            return max((quota or Fraction() for quota in quotas), default=None)
    return if_uncovered


def _no_matching_flavor(cluster: Cluster, queue: Object, queuing: Queuing) -> QueueFault | None:
    workload = cluster.workload_of(queuing.place.subject)
    if not workload:
        return None
    for pod in workload.templates:
        if not pod.has_whole_spec:
            continue
        # Kueue reads the template, before any RuntimeClass or admission plugin adds a toleration.
        demand = Demand(alternatives_of(pod), tolerations_in(pod.spec), requests={})
        for flavors in flavor_choices(cluster, queue, pod):
            misfits = [flavor and _flavor_misfit(demand, flavor) for flavor in flavors]
            if misfits and all(misfits) and (first := flavors[0]) and (misfit := misfits[0]):
                if misfit.taint:
                    fix_hint = f"add a toleration for `{misfit.taint}`"
                else:
                    fix_hint = f"remove `{misfit.need}` from the pod"
                return QueueFault(
                    f"no flavor of {queue} suits its pods",
                    f"{first} {misfit.why}; {fix_hint}, or add a flavor",
                    near_miss=first.at("spec", "nodeTaints" if misfit.taint else "nodeLabels"),
                )
    return None


def _flavor_misfit(demand: Demand, flavor: Object) -> Misfit | None:
    labels = tuple(needs_of_labels(flavor.at("spec", "nodeLabels")))
    taints = list(taints_at(flavor.at("spec", "nodeTaints")))
    shape = NodeShape(str(flavor), flavor, labels, may_carry=lambda _: True, taints=taints)
    return misfit_of(demand.with_flavor(flavor), shape)


def _no_local_queue(cluster: Cluster, queuing: Queuing) -> QueueFault | None:
    catalog = cluster.catalog
    name = queuing.queue_name
    origin = queuing.place.subject
    queues = catalog.all(LOCAL_QUEUE)
    if is_placeholder(name) or any(is_placeholder(queue.name) for queue in queues):
        return None
    same_name = catalog.named(LOCAL_QUEUE, name)
    elsewhere = [queue for queue in same_name if not cluster.may_hide_match(origin, queue)]
    if elsewhere:
        elsewhere.sort(key=str)
        why = f"the LocalQueue `{name}` is in `{elsewhere[0].namespace}`"
        fix_hint = (
            f"create a LocalQueue in `{origin.namespace}`, "
            "because a LocalQueue serves only its own namespace"
        )
        return QueueFault(why, fix_hint, near_miss=elsewhere[0].at("metadata", "namespace"))
    near = {queue.name: queue for queue in catalog.nearest(origin, queues, lambda queue: queue)}
    is_surely_absent = bool(queues) and cluster.saw_all_input_for(origin)
    # A LocalQueue often has the same name as its ClusterQueue, and may be defined elsewhere.
    if is_surely_absent and (cluster_queues := catalog.named(CLUSTER_QUEUE, name)):
        fix_hint = "use the name of a LocalQueue that points to this ClusterQueue"
        near_miss = cluster_queues[0].at("metadata", "name")
        return QueueFault(f"`{name}` is a ClusterQueue", fix_hint, near_miss=near_miss)
    why = f"no LocalQueue is named `{name}`"
    if likely := closest(name, near, cutoff=0.8):
        risk = "the workload starts to use that queue's quota"
        # The name may come from a default queue, and then the workload has no label to correct.
        advice = f"write `{likely}`"
        hint = advice if queuing.place.value is None else writing(likely, advice, risk)
        return QueueFault(why, hint, near_miss=near[likely].at("metadata", "name"))
    if not is_surely_absent:
        return None
    return QueueFault(why, "create this LocalQueue, or use the name of an existing one")


def _stop_policy_fault(queue: Object) -> QueueFault | None:
    policy = queue.at("spec", "stopPolicy")
    if policy.value not in ("Hold", "HoldAndDrain"):
        return None
    risk = "the queue may be on hold on purpose, and its waiting workloads then start"
    return QueueFault(f"{queue} is on hold", removal("remove its `stopPolicy`", risk), policy)


def _namespace_not_admitted(cluster: Cluster, queue: Object, queuing: Queuing) -> QueueFault | None:
    place = queue.at("spec", "namespaceSelector")
    origin = queuing.place.subject
    if place.value is None:
        why = f"{queue} has no `namespaceSelector`, so it admits from no namespace"
        risk = "workloads from every namespace may use the queue's quota"
        hint = writing({}, "add `namespaceSelector: {}` to allow all namespaces", risk)
        return QueueFault(why, hint, place)
    selector = from_label_selector(place.value)
    if selector is None or origin.namespace is None:
        return None
    if selects_namespace(cluster, selector, origin.namespace) is not False:
        return None
    why = f"{queue} does not admit from `{origin.namespace}`"
    fix_hint = "change its `namespaceSelector` or the namespace's labels so that they match"
    return QueueFault(why, fix_hint, place)


def _references(cluster: Cluster, queue: Object) -> Iterator[tuple[Place, str]]:
    for group in queue.at("spec", "resourceGroups").mappings():
        for name in (flavor.at("name") for flavor in group.at("flavors").mappings()):
            yield name, "ResourceFlavor"
            flavor = cluster.find(queue, KUEUE, "ResourceFlavor", text(name.value))
            if flavor and flavor.spec.get("topologyName"):
                yield flavor.at("spec", "topologyName"), "Topology"
    # `v1beta1` also accepts a plain list of names.
    for index, _ in enumerate(sequence(queue.spec.get("admissionChecks"))):
        yield queue.at("spec", "admissionChecks", index), "AdmissionCheck"
    for check in queue.at("spec", "admissionChecksStrategy", "admissionChecks").mappings():
        yield check.at("name"), "AdmissionCheck"


def _missing_reference(cluster: Cluster, reference: Place, kind: str) -> QueueFault | None:
    name = text(reference.value)
    if not cluster.is_surely_missing(reference.subject, (KUEUE, kind), name):
        return None
    why = f"{reference.subject} names the {kind} `{name}`, which does not exist"
    return QueueFault(why, f"create that {kind}, or correct the name", reference)
