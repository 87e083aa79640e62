"""What a pod asks of the scheduler: tolerations, priority, gates and nodes."""

from collections.abc import Iterator
from dataclasses import dataclass

from k8slint.core.objects import Object, Place
from k8slint.core.selectors import Selector, from_label_selector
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
from k8slint.model.pods import Pod

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PRIORITY_CLASS = ("scheduling.k8s.io", "PriorityClass")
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
    key: str
    effect: str
    # None: it differs each time, so only `Exists` tolerates it.
    value: str | None = ""

    def __str__(self) -> str:
        value = f"={self.value}" if self.value else ""
        return f"{self.key}{value}:{self.effect}"


@dataclass(frozen=True, slots=True)
class Priority:
    value: int
    # The PriorityClass that gives it, if that is in the input.
    source: Object | None = None


@dataclass(frozen=True, slots=True)
class ExclusiveClaim:
    """What keeps two pods of one template off one node."""

    place: Place
    why: str
    cure: str


def tolerations_of(pod: Pod, taint: Taint) -> list[Place]:
    """The pod's own tolerations that match a taint, in order."""
    written = entries(pod.spec.get("tolerations"))
    return [pod.at("tolerations", index) for index, each in written if _tolerates(each, taint)]


def may_tolerate(pod: Pod, taint: Taint) -> bool:
    """Also true where a placeholder leaves it open, or a RuntimeClass may add the toleration."""
    if is_placeholder(pod.spec.get("tolerations")) or pod.spec.get("runtimeClassName"):
        return True
    return any(
        _tolerates(toleration, taint) or any(map(is_placeholder, toleration.values()))
        for _, toleration in entries(pod.spec.get("tolerations"))
    )


def _tolerates(toleration: Fields, taint: Taint) -> bool:
    key, operator = toleration.get("key") or "", toleration.get("operator") or "Equal"
    if toleration.get("effect") not in (None, "", taint.effect):
        return False
    if operator == "Exists":
        return key in ("", taint.key)
    return (key, operator, as_written(toleration.get("value"))) == (taint.key, "Equal", taint.value)


def priority_of(cluster: Cluster, pod: Pod) -> Priority | None:
    """None if it names a PriorityClass that is not in the input."""
    name = text(pod.spec.get("priorityClassName"))
    if pod.live and (recorded := integer(pod.spec.get("priority"))) is not None:
        return Priority(recorded)
    if name in _SYSTEM_PRIORITIES:
        return Priority(_SYSTEM_PRIORITIES[name])
    if not name:
        return _default_priority(cluster) if pod.set.spec else None
    source = cluster.catalog.find(pod.subject, _PRIORITY_CLASS, name)
    value = integer(source.get("value")) if source else None
    return None if value is None else Priority(value, source)


@cached
def _default_priority(cluster: Cluster) -> Priority:
    defaults = [
        Priority(value, source)
        for source in cluster.catalog.all(_PRIORITY_CLASS)
        if source.get("globalDefault") is True
        and (value := integer(source.get("value"))) is not None
    ]
    return min(defaults, key=lambda priority: priority.value, default=Priority(0))


def gates_of(pod: Pod) -> list[tuple[str, Place]]:
    written = entries(pod.spec.get("schedulingGates"))
    return [(text(gate.get("name")), pod.at("schedulingGates", index)) for index, gate in written]


def required_node_terms(pod: Pod) -> Iterator[Place]:
    """The alternatives of its required node affinity."""
    if "affinity" in pod.spec:
        required = pod.at("affinity", "nodeAffinity", _REQUIRED)
        yield from required.at("nodeSelectorTerms").mappings()


def is_injected(gate: str) -> bool:
    """Whether it is a gate that a well-known controller both adds and removes."""
    return gate in _INJECTED_GATES


def exclusive_claims(pod: Pod) -> Iterator[ExclusiveClaim]:
    terms = pod.at("affinity", "podAntiAffinity", _REQUIRED) if "affinity" in pod.spec else None
    for term in terms.mappings() if terms else ():
        if term.value.get("topologyKey") == HOSTNAME and _selects_own_kind(pod, term.value):
            why = "required anti-affinity keeps its pods on separate nodes"
            cure = "use a topology spread constraint, or preferred anti-affinity"
            yield ExclusiveClaim(term.at("topologyKey"), why, cure)
    # On the host's network, every container port is a host port.
    on_host = pod.spec.get("hostNetwork") is True
    field, cause = ("containerPort", "hostNetwork") if on_host else ("hostPort", "hostPort")
    sidecars = [
        c for c in pod.containers("initContainers") if c[1].get("restartPolicy") == "Always"
    ]
    for place, container in (*pod.containers(), *sidecars):
        for index, port in entries(container.get("ports")):
            if number := integer(port.get(field)):
                yield ExclusiveClaim(
                    pod.at(cause) if on_host else place.at("ports", index, cause),
                    f"only one pod on a node can have host port {number}",
                    f"remove `{cause}`, and reach the pods through a Service",
                )


def _selects_own_kind(pod: Pod, term: Fields) -> bool:
    """Whether an affinity term surely selects the other pods of the same template."""
    namespaces, namespace_selector = term.get("namespaces"), term.get("namespaceSelector")
    is_local = (
        (not namespaces and namespace_selector is None)
        or pod.subject.namespace in sequence(namespaces)
        or from_label_selector(namespace_selector) == Selector()
    )
    # These keys leave out the pods that have the same value as this one.
    spares_peers = any(text(key) in pod.labels for key in sequence(term.get("mismatchLabelKeys")))
    selector = from_label_selector(term.get("labelSelector"))
    return is_local and not spares_peers and bool(selector and selector.matches(pod.labels))


def is_removed_by_something(cluster: Cluster, gate: str) -> bool:
    is_listed = gate in (cluster.settings.scheduling_gates or ())
    # GKE's topology daemon removes gates that people write themselves.
    return is_listed or is_injected(gate) or gate.startswith("gke.io/topology-aware-auto-")


def gate_meant(cluster: Cluster, gate: str) -> str | None:
    """The gate with an owner that this one is probably a misspelling of."""
    return closest(gate, (*(cluster.settings.scheduling_gates or ()), *_INJECTED_GATES), 0.9)


def node_pin(pod: Pod) -> tuple[Place, list[str]] | None:
    """The field that ties a pod to named nodes, and those names."""
    for path in (("nodeName",), ("nodeSelector", HOSTNAME)):
        if name := text(dig(pod.spec, *path)):
            return pod.at(*path), [name]
    terms = list(required_node_terms(pod))
    pins = list(filter(None, map(_pin_of, terms)))
    names = [as_written(name) for pin in pins for name in sequence(pin.value.get("values"))]
    return (pins[0], list(dict.fromkeys(names))) if names and len(pins) == len(terms) else None


def _pin_of(term: Place) -> Place | None:
    for field, key in (("matchExpressions", HOSTNAME), ("matchFields", "metadata.name")):
        for place in term.at(field).mappings():
            if (place.value.get("key"), place.value.get("operator")) == (key, "In"):
                return place
    return None
