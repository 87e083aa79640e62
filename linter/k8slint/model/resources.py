"""Resource requests as the cluster computes them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from k8slint.core.objects import Object, Place
from k8slint.core.units import quantity
from k8slint.core.values import Fields, entries, is_placeholder, mapping, text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod

# None: there is a request, and its size is not known.
Requests = Mapping[str, Fraction | None]

_LIMIT_RANGE = ("", "LimitRange")
_UNKNOWN: Requests = {"cpu": None, "memory": None}


@dataclass(frozen=True, slots=True)
class Container:
    name: str
    place: Place
    requests: Requests
    # False for an init container, unless it is a native sidecar.
    keeps_running: bool


@cached
def containers_of(cluster: Cluster, pod: Pod) -> list[Container]:
    """Init containers first. A limit stands in for a request, and a LimitRange for both."""
    defaults = {} if pod.live else _default_requests(cluster, pod.subject)
    return [
        Container(
            name=text(container.get("name")),
            place=place,
            requests={**defaults, **_written(container.get("resources"))},
            keeps_running=field == "containers" or container.get("restartPolicy") == "Always",
        )
        for field in ("initContainers", "containers")
        for place, container in pod.containers(field)
    ]


def pod_level_requests(pod: Pod) -> Requests:
    return _written(pod.spec.get("resources"))


def is_set_by_vpa(cluster: Cluster, pod: Pod, container: Container, resource: str) -> bool:
    """Whether a VPA gives the container this request as its pod is created."""
    if pod.live or "initContainers" in container.place.path:
        return False
    return any(vpa.controls(container.name, resource) for vpa in cluster.scalers_of(pod.subject))


def requests_of(cluster: Cluster, pod: Pod) -> Requests:
    """What the scheduler must find room for."""
    running: dict[str, Fraction | None] = {}
    peak: dict[str, Fraction | None] = {}
    for container in containers_of(cluster, pod):
        for resource, amount in container.requests.items():
            # An init container runs beside the sidecars that started before it.
            total = _sum(running[resource], amount) if resource in running else amount
            if container.keeps_running:
                running[resource] = total
            highest = peak.get(resource, total)
            peak[resource] = None if highest is None or total is None else max(highest, total)
    if "resources" in pod.spec:
        stated = mapping(mapping(pod.spec["resources"]).get("requests"))
        for resource, amount in pod_level_requests(pod).items():
            if resource in stated or resource not in peak:
                peak[resource] = amount
    for resource, amount in _amounts(pod.spec.get("overhead")):
        peak[resource] = _sum(peak.get(resource, Fraction()), amount)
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


def _default_requests(cluster: Cluster, obj: Object) -> Requests:
    defaults: dict[str, Fraction | None] = {}
    for limit_range in cluster.catalog.nearest(obj, cluster.catalog.all(_LIMIT_RANGE), lambda x: x):
        for _, limits in entries(limit_range.spec.get("limits")):
            if limits.get("type") == "Container" or is_placeholder(limits.get("type")):
                defaults.update(_range_defaults(limits))
    return defaults


def _range_defaults(limits: Fields) -> Iterator[tuple[str, Fraction | None]]:
    # The API fills `defaultRequest` from `default`, that from `max`, and last from `min`.
    for field in ("min", "max", "default", "defaultRequest"):
        yield from _amounts(limits.get(field))
