"""Computes the resource requests and limits of pods as Kubernetes does."""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import groupby
from math import ceil
from typing import NamedTuple

from k8slint.core.objects import Object, Place
from k8slint.core.units import UNKNOWN_REQUESTS, Requests, quantity
from k8slint.core.values import Fields, dig, entries, is_placeholder, mapping, text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.node_labels import allowed_values
from k8slint.model.pods import Pod
from k8slint.model.scalers import ResourceMetric

# Amounts in the scheduler's units: millicores for CPU, and whole units for everything else.
Amounts = Mapping[str, int]

# Each pod uses one unit of a node's `pods` resource.
PODS = "pods"
LIMIT_RANGE = ("", "LimitRange")
_COMPUTE_CLASS = "cloud.google.com/compute-class"
# These classes exist only on GKE Autopilot, which gives every container default requests.
_AUTOPILOT_CLASSES = {"Balanced", "Scale-Out"}


class Container(NamedTuple):
    name: str
    place: Place
    requests: Requests
    limits: Requests
    # False for an init container, unless it is a native sidecar.
    keeps_running: bool


@cached
def containers_of(cluster: Cluster, pod: Pod) -> list[Container]:
    """Return a pod's containers with their effective resources, init containers first.

    A missing request defaults to the limit. A LimitRange provides defaults for both.
    """
    requests, limits = ({}, {}) if pod.live else _defaults(cluster, pod.subject)
    classes = None if pod.live else allowed_values(pod, _COMPUTE_CLASS)
    if classes and classes <= _AUTOPILOT_CLASSES:
        requests = {**UNKNOWN_REQUESTS, **requests}
    containers = []
    for field in ("initContainers", "containers"):
        for place, container in pod.containers(field):
            name = text(container.get("name"))
            written = container.get("resources")
            proxy_requests: Requests = {}
            proxy_limits: Requests = {}
            # A container with the same name as the injected proxy only overrides its fields.
            if pod.sidecar and pod.sidecar.name == name:
                proxy_requests = pod.sidecar.requests
                proxy_limits = pod.sidecar.limits
            keeps_running = field == "containers" or container.get("restartPolicy") == "Always"
            containers.append(
                Container(
                    name=name,
                    place=place,
                    requests={**requests, **proxy_requests, **_written_requests(written)},
                    limits={**limits, **proxy_limits, **_written_limits(written)},
                    keeps_running=keeps_running,
                )
            )
    return containers


def default_requests(cluster: Cluster, pod: Pod) -> Requests:
    """Return the requests that a LimitRange gives to a container that sets none."""
    return _defaults(cluster, pod.subject)[0]


def limit_ranges_of(cluster: Cluster, obj: Object) -> list[Object]:
    catalog = cluster.catalog
    if not catalog.all(LIMIT_RANGE):
        return []
    closest = catalog.by_home(LIMIT_RANGE).closest(catalog.home(obj))
    return catalog.nearest(obj, closest, lambda limit_range: limit_range)


def pod_level_requests(pod: Pod) -> Requests:
    return _written_requests(pod.spec.get("resources"))


def is_set_by_vpa(cluster: Cluster, pod: Pod, container: Container, resource: str) -> bool:
    """Return whether a VPA sets this request of a container when its pod is created."""
    if pod.live or "initContainers" in container.place.path:
        return False
    return any(vpa.controls(container.name, resource) for vpa in cluster.scalers_of(pod.subject))


def lacks_request(cluster: Cluster, pod: Pod, container: Container, metric: ResourceMetric) -> bool:
    """Return whether an HPA cannot calculate a metric, because a container has no request."""
    return (
        metric.is_utilization
        and metric.resource not in container.requests
        and not is_placeholder(metric.resource)
        and not is_set_by_vpa(cluster, pod, container, metric.resource)
        and (
            metric.container == container.name
            if metric.container
            else metric.resource not in pod_level_requests(pod)
        )
    )


def requests_of(cluster: Cluster, pod: Pod) -> Requests:
    """Return the total requests of a pod, as the scheduler computes them."""
    containers = containers_of(cluster, pod)
    peak = _peak([(container, _during_resize(pod, container)) for container in containers])
    if "resources" in pod.spec:
        stated = mapping(mapping(pod.spec["resources"]).get("requests"))
        for resource, amount in pod_level_requests(pod).items():
            if resource in stated or resource not in peak:
                peak[resource] = amount
    runtime = runtime_class_of(cluster, pod)
    overhead = runtime.get("overhead", "podFixed") if runtime else pod.spec.get("overhead")
    for resource, amount in _amounts(overhead):
        peak[resource] = sum_of(peak.get(resource, Fraction()), amount)
    return peak


def runtime_class_of(cluster: Cluster, pod: Pod) -> Object | None:
    """Return the RuntimeClass whose settings the API server has yet to add to a pod."""
    name = text(pod.spec.get("runtimeClassName"))
    if not name or pod.live:
        return None
    return cluster.catalog.find(pod.subject, ("node.k8s.io", "RuntimeClass"), name)


def _resize_statuses(pod: Pod) -> list[Fields]:
    fields = ("containerStatuses", "initContainerStatuses")
    statuses = (status for field in fields for _, status in entries(pod.status.get(field)))
    return [status for status in statuses if status.get("resources") is not None]


def _during_resize(pod: Pod, container: Container) -> Requests:
    """Return the largest of a container's desired, allocated and actual requests."""
    statuses = _resize_statuses(pod) if container.keeps_running else ()
    status = next((entry for entry in statuses if entry.get("name") == container.name), None)
    if status is None:
        return container.requests
    is_infeasible = pod.condition("PodResizePending").get("reason") == "Infeasible"
    requests = {} if is_infeasible else dict(container.requests)
    for stated in (dig(status, "resources", "requests"), status.get("allocatedResources")):
        for resource, amount in _amounts(stated):
            requests[resource] = max(requests.get(resource) or Fraction(), amount or Fraction())
    return requests


def scheduled_requests(cluster: Cluster, pod: Pod) -> Amounts:
    """Return the requests of a pod in a dump, without the resources for which it requests zero."""
    return _scheduled_requests(cluster)[pod]


@cached
def _scheduled_requests(cluster: Cluster) -> dict[Pod, Amounts]:
    """Return the requests of every pod, computed once for consecutive pods with equal resources.

    The pods of a workload nearly always request the same, and comparing is faster than adding up.
    """
    requests: dict[Pod, Amounts] = {}
    for _, run in groupby(cluster.pods, _stated_resources):
        pods = list(run)
        amounts = {**_whole_amounts(requests_of(cluster, pods[0]).items()), PODS: 1}
        requests.update(dict.fromkeys(pods, amounts))
    return requests


def _stated_resources(pod: Pod) -> object:
    containers = [
        (field, container.get("resources"), container.get("restartPolicy"))
        for field in ("initContainers", "containers")
        for _, container in entries(pod.spec.get(field))
    ]
    allocated = [
        (status.get("name"), status["resources"], status.get("allocatedResources"))
        for status in _resize_statuses(pod)
    ]
    resize = allocated and (allocated, pod.condition("PodResizePending").get("reason"))
    return pod.subject, containers, pod.spec.get("resources"), pod.spec.get("overhead"), resize


def allocatable_of(node: Object) -> Amounts:
    stated = list(_amounts(mapping(node.get("status", "allocatable")) or None))
    return {**{name: 0 for name, _ in stated}, **_whole_amounts(stated)}


def _whole_amounts(amounts: Iterable[tuple[str, Fraction | None]]) -> dict[str, int]:
    return {
        name: ceil(amount * (1000 if name == "cpu" else 1)) for name, amount in amounts if amount
    }


def limits_of(cluster: Cluster, pod: Pod) -> Requests:
    """Return the limits that a quota counts. Containers without a limit add nothing."""
    peak = _peak([(container, container.limits) for container in containers_of(cluster, pod)])
    return {**peak, **_written_limits(pod.spec.get("resources"))}


def _peak(containers: list[tuple[Container, Requests]]) -> dict[str, Fraction | None]:
    running: dict[str, Fraction | None] = {}
    peak: dict[str, Fraction | None] = {}
    for container, amounts in containers:
        for resource, amount in amounts.items():
            # An init container runs at the same time as the sidecars that started before it.
            total = sum_of(running[resource], amount) if resource in running else amount
            if container.keeps_running:
                running[resource] = total
            highest = peak.get(resource, total)
            peak[resource] = None if highest is None or total is None else max(highest, total)
    return peak


def sum_of(one: Fraction | None, other: Fraction | None) -> Fraction | None:
    """Return the sum of two amounts, which is unknown if either of them is."""
    return None if one is None or other is None else one + other


def _amounts(written: object) -> Iterator[tuple[str, Fraction | None]]:
    if type(written) is not dict:
        return iter(() if written is None else UNKNOWN_REQUESTS.items())
    return ((name, quantity(0 if value is None else value)) for name, value in written.items())


def _written_requests(resources: object) -> Requests:
    requests = _amounts(mapping(resources).get("requests"))
    return {**_written_limits(resources), **dict(requests)}


def _written_limits(resources: object) -> Requests:
    if type(resources) is not dict:
        return {} if resources is None else UNKNOWN_REQUESTS
    return dict(_amounts(resources.get("limits")))


def _defaults(cluster: Cluster, obj: Object) -> tuple[Requests, Requests]:
    """Return the default requests and limits. An amount is unknown if LimitRanges disagree."""
    found: tuple[dict[str, Fraction | None], ...] = ({}, {})
    for limit_range in limit_ranges_of(cluster, obj):
        for _, entry in entries(limit_range.spec.get("limits")):
            if entry.get("type") == "Container" or is_placeholder(entry.get("type")):
                for defaults, own in zip(found, range_defaults(entry), strict=True):
                    for name, amount in own.items():
                        defaults[name] = amount if defaults.get(name, amount) == amount else None
    return found[0], found[1]


def range_defaults(entry: Fields) -> tuple[Requests, Requests]:
    """Return the default requests and limits of one entry of a LimitRange.

    The API server fills in `default` from `max`. It fills in `defaultRequest` from `default`, or
    else from `min`.
    """
    limits = dict((*_amounts(entry.get("max")), *_amounts(entry.get("default"))))
    minimums = dict(_amounts(entry.get("min")))
    requests = dict(_amounts(entry.get("defaultRequest")))
    return minimums | limits | requests, limits
