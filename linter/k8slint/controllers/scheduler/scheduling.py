"""Reads a pod's scheduling settings: tolerations, priority, gates, host ports and node names."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from k8slint.controllers.scheduler.terms import required_terms, selects_own_template
from k8slint.core.objects import Object, Place
from k8slint.core.values import (
    Fields,
    as_written,
    dig,
    entries,
    integer,
    is_placeholder,
    sequence,
    text,
)
from k8slint.core.wording import closest
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.keys import HOSTNAME
from k8slint.model.kinds import PRIORITY_CLASS
from k8slint.model.node_labels import required_node_terms
from k8slint.model.pods import Pod

_SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}
_INJECTED_GATES = (
    "kueue.x-k8s.io/admission",
    "kueue.x-k8s.io/topology",
    "kueue.x-k8s.io/elastic-job",
    "scheduling.volcano.sh/queue-allocation-gate",
    "multiarch.openshift.io/scheduling-gate",
    "ApplicationAwareQuotaGate",
)


@dataclass(frozen=True, slots=True)
class Taint:
    """A taint of a node, or of the nodes of a NodePool."""

    key: str
    effect: str
    # None means that the value differs each time, so only `Exists` tolerates the taint.
    value: str | None = ""
    place: Place | None = field(default=None, compare=False)

    def __str__(self) -> str:
        value = f"={self.value}" if self.value else ""
        return f"{self.key}{value}:{self.effect}"


class Priority(NamedTuple):
    value: int
    # The PriorityClass that sets the value, if it is in the input.
    source: Object | None = None


class ExclusiveClaim(NamedTuple):
    """A setting that prevents two pods of one template from running on the same node."""

    place: Place
    why: str
    fix_hint: str


class HostPort(NamedTuple):
    number: int
    protocol: str
    # An empty string means every address of the node.
    address: str
    # The field that makes it a host port.
    place: Place

    def clashes_with(self, other: "HostPort") -> bool:
        is_same = (self.number, self.protocol) == (other.number, other.protocol)
        return is_same and (self.address == other.address or "" in (self.address, other.address))


def taints_at(place: Place, soft: bool = False) -> Iterator[Taint]:
    """Yield the taints in a list that block scheduling, except those with a placeholder.

    With `soft`, yield the `PreferNoSchedule` taints instead.
    """
    for entry in place.mappings():
        key, effect, value = (
            as_written(entry.value.get(name)) for name in ("key", "effect", "value")
        )
        if (effect == "PreferNoSchedule") == soft and not any(
            map(is_placeholder, entry.value.values())
        ):
            yield Taint(key, effect, value, entry)


def tolerations_of(pod: Pod, taint: Taint) -> list[Place]:
    """Return the pod's own tolerations that match a taint, in order."""
    written = entries(pod.spec.get("tolerations"))
    return [
        pod.at("tolerations", index)
        for index, toleration in written
        if tolerates(toleration, taint)
    ]


def tolerates(toleration: Fields, taint: Taint) -> bool:
    key = toleration.get("key") or ""
    operator = toleration.get("operator") or "Equal"
    if toleration.get("effect") not in (None, "", taint.effect):
        return False
    if operator == "Exists":
        return key in ("", taint.key)
    return (key, operator, as_written(toleration.get("value"))) == (taint.key, "Equal", taint.value)


def priority_of(cluster: Cluster, pod: Pod) -> Priority | None:
    """Return a pod's priority, or None if its PriorityClass is unknown."""
    name = text(pod.spec.get("priorityClassName"))
    if pod.live and (recorded := integer(pod.spec.get("priority"))) is not None:
        return Priority(recorded)
    if name in _SYSTEM_PRIORITIES:
        return Priority(_SYSTEM_PRIORITIES[name])
    if not name:
        return _default_priority(cluster) if pod.set.spec else None
    source = cluster.catalog.find(pod.subject, PRIORITY_CLASS, name)
    value = integer(source.get("value")) if source else None
    return None if value is None else Priority(value, source)


@cached
def _default_priority(cluster: Cluster) -> Priority:
    defaults = [
        Priority(value, source)
        for source in cluster.catalog.all(PRIORITY_CLASS)
        if source.get("globalDefault") is True
        and (value := integer(source.get("value"))) is not None
    ]
    return min(defaults, key=lambda priority: priority.value, default=Priority(0))


def gates_of(pod: Pod) -> list[tuple[str, Place]]:
    written = entries(pod.spec.get("schedulingGates"))
    return [(text(gate.get("name")), pod.at("schedulingGates", index)) for index, gate in written]


def is_injected(gate: str) -> bool:
    """Return whether a well-known controller both adds and removes this scheduling gate."""
    return gate in _INJECTED_GATES


def exclusive_claims(pod: Pod) -> Iterator[ExclusiveClaim]:
    for term in required_terms(pod, "podAntiAffinity"):
        if term.value.get("topologyKey") == HOSTNAME and selects_own_template(pod, term.value):
            why = "required anti-affinity keeps its pods on separate nodes"
            fix_hint = "use a topology spread constraint, or preferred anti-affinity"
            yield ExclusiveClaim(term.at("topologyKey"), why, fix_hint)
    for port in host_ports(pod):
        yield ExclusiveClaim(
            port.place,
            f"only one pod on a node can have host port {port.number}",
            f"remove `{port.place.path[-1]}`, and reach the pods through a Service",
        )


def host_ports(pod: Pod) -> Iterator[HostPort]:
    # On the host's network, every container port is a host port.
    on_host = pod.spec.get("hostNetwork") is True
    for place, container in pod.long_running_containers():
        for index, port in entries(container.get("ports")):
            if number := integer(port.get("containerPort" if on_host else "hostPort")):
                address = text(port.get("hostIP"))
                yield HostPort(
                    number,
                    text(port.get("protocol")) or "TCP",
                    "" if address == "0.0.0.0" else address,
                    pod.at("hostNetwork") if on_host else place.at("ports", index, "hostPort"),
                )


def has_gate_controller(cluster: Cluster, gate: str) -> bool:
    is_listed = gate in (cluster.settings.scheduling_gates or ())
    # GKE's topology daemon removes gates that users add themselves.
    return is_listed or is_injected(gate) or gate.startswith("gke.io/topology-aware-auto-")


def closest_known_gate(cluster: Cluster, gate: str) -> str | None:
    """Return the known gate that this name is probably a misspelling of."""
    return closest(gate, (*(cluster.settings.scheduling_gates or ()), *_INJECTED_GATES), 0.9)


def node_pin(pod: Pod) -> tuple[Place, list[str]] | None:
    """Return the field that restricts a pod to named nodes, and the names of those nodes."""
    for path in (("nodeName",), ("nodeSelector", HOSTNAME)):
        if name := text(dig(pod.spec, *path)):
            return pod.at(*path), [name]
    terms = list(required_node_terms(pod))
    pins = list(filter(None, map(_pin_of, terms)))
    names = [as_written(name) for pin in pins for name in sequence(pin.value.get("values"))]
    return (pins[0], list(dict.fromkeys(names))) if names and len(pins) == len(terms) else None


def _pin_of(term: Place) -> Place | None:
    for kind, key in (("matchExpressions", HOSTNAME), ("matchFields", "metadata.name")):
        for place in term.at(kind).mappings():
            if (place.value.get("key"), place.value.get("operator")) == (key, "In"):
                return place
    return None
