"""Resource requests as the cluster computes them."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from k8slint.core.objects import Object, Place
from k8slint.core.units import quantity
from k8slint.core.values import Fields, entries, is_placeholder, mapping, text
from k8slint.model.caching import cached
from k8slint.model.catalog import ByHome
from k8slint.model.cluster import Cluster
from k8slint.model.node_labels import allowed_values
from k8slint.model.pods import Pod

# None: there is a request, and its size is not known.
Requests = Mapping[str, Fraction | None]

LIMIT_RANGE = ("", "LimitRange")
# These values exist only on GKE Autopilot, which gives every container default requests.
_COMPUTE_CLASS, _AUTOPILOT_CLASSES = "cloud.google.com/compute-class", {"Balanced", "Scale-Out"}
_UNKNOWN: Requests = {"cpu": None, "memory": None}


class Container(NamedTuple):
    name: str
    place: Place
    requests: Requests
    limits: Requests
    # False for an init container, unless it is a native sidecar.
    keeps_running: bool


@cached
def containers_of(cluster: Cluster, pod: Pod) -> list[Container]:
    """Init containers first. A limit stands in for a request, and a LimitRange for both."""
    requests, limits = ({}, {}) if pod.live else _defaults(cluster, pod.subject)
    classes = None if pod.live else allowed_values(pod, _COMPUTE_CLASS)
    if classes and classes <= _AUTOPILOT_CLASSES:
        requests = {**_UNKNOWN, **requests}
    containers = []
    for field in ("initContainers", "containers"):
        for place, container in pod.containers(field):
            name, written = text(container.get("name")), container.get("resources")
            # A container with the name of the injected one is only a patch on it.
            patched = pod.sidecar if pod.sidecar and pod.sidecar.name == name else None
            containers.append(
                Container(
                    name=name,
                    place=place,
                    requests={
                        **requests,
                        **(patched.requests if patched else {}),
                        **_written(written),
                    },
                    limits={
                        **limits,
                        **(patched.limits if patched else {}),
                        **_written_limits(written),
                    },
                    keeps_running=field == "containers"
                    or container.get("restartPolicy") == "Always",
                )
            )
    return containers


def default_requests(cluster: Cluster, pod: Pod) -> Requests:
    """What a LimitRange gives a container that states nothing."""
    return _defaults(cluster, pod.subject)[0]


def limit_ranges_of(cluster: Cluster, obj: Object) -> list[Object]:
    if not (catalog := cluster.catalog).all(LIMIT_RANGE):
        return []
    return catalog.nearest(
        obj, _limit_ranges(cluster).closest(catalog.home(obj)), lambda each: each
    )


@cached
def _limit_ranges(cluster: Cluster) -> ByHome[Object]:
    return ByHome(cluster.catalog.all(LIMIT_RANGE), cluster.catalog.home)


def pod_level_requests(pod: Pod) -> Requests:
    return _written(pod.spec.get("resources"))


def is_set_by_vpa(cluster: Cluster, pod: Pod, container: Container, resource: str) -> bool:
    """Whether a VPA gives the container this request as its pod is created."""
    if pod.live or "initContainers" in container.place.path:
        return False
    return any(vpa.controls(container.name, resource) for vpa in cluster.scalers_of(pod.subject))


def requests_of(cluster: Cluster, pod: Pod) -> Requests:
    """What the scheduler must find room for."""
    peak = _peak([(each, each.requests) for each in containers_of(cluster, pod)])
    if "resources" in pod.spec:
        stated = mapping(mapping(pod.spec["resources"]).get("requests"))
        for resource, amount in pod_level_requests(pod).items():
            if resource in stated or resource not in peak:
                peak[resource] = amount
    for resource, amount in _amounts(pod.spec.get("overhead")):
        peak[resource] = _sum(peak.get(resource, Fraction()), amount)
    return peak


def limits_of(cluster: Cluster, pod: Pod) -> Requests:
    """What a quota on limits counts: those of the containers that have one."""
    peak = _peak([(each, each.limits) for each in containers_of(cluster, pod)])
    return {**peak, **_written_limits(pod.spec.get("resources"))}


def _peak(containers: list[tuple[Container, Requests]]) -> dict[str, Fraction | None]:
    running: dict[str, Fraction | None] = {}
    peak: dict[str, Fraction | None] = {}
    for container, amounts in containers:
        for resource, amount in amounts.items():
            # An init container runs beside the sidecars that started before it.
            total = _sum(running[resource], amount) if resource in running else amount
            if container.keeps_running:
                running[resource] = total
            highest = peak.get(resource, total)
            peak[resource] = None if highest is None or total is None else max(highest, total)
    return peak


def _sum(one: Fraction | None, other: Fraction | None) -> Fraction | None:
    return None if one is None or other is None else one + other


def _amounts(written: object) -> Iterator[tuple[str, Fraction | None]]:
    if type(written) is not dict:
        return iter(() if written is None else _UNKNOWN.items())
    return ((name, quantity(0 if value is None else value)) for name, value in written.items())


def _written(resources: object) -> Requests:
    if type(resources) is not dict:
        return {} if resources is None else _UNKNOWN
    return dict((*_amounts(resources.get("limits")), *_amounts(resources.get("requests"))))


def _written_limits(resources: object) -> Requests:
    if type(resources) is not dict:
        return {} if resources is None else _UNKNOWN
    return dict(_amounts(resources.get("limits")))


def _defaults(cluster: Cluster, obj: Object) -> tuple[Requests, Requests]:
    """The requests and the limits. One on which LimitRanges disagree is not known."""
    found: tuple[dict[str, Fraction | None], ...] = ({}, {})
    for limit_range in limit_ranges_of(cluster, obj):
        for _, entry in entries(limit_range.spec.get("limits")):
            if entry.get("type") == "Container" or is_placeholder(entry.get("type")):
                for defaults, own in zip(found, range_defaults(entry), strict=True):
                    defaults.update(
                        {k: v if defaults.get(k, v) == v else None for k, v in own.items()}
                    )
    return found[0], found[1]


def range_defaults(entry: Fields) -> tuple[Requests, Requests]:
    """The API fills `defaultRequest` from `default`, that from `max`, and last from `min`."""
    limits = dict((*_amounts(entry.get("max")), *_amounts(entry.get("default"))))
    requests = (
        *_amounts(entry.get("min")),
        *limits.items(),
        *_amounts(entry.get("defaultRequest")),
    )
    return dict(requests), limits
