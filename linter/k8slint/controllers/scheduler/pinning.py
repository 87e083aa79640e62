"""Finds the settings that tie a pod to named nodes, or that give it a node of its own."""

from collections.abc import Iterator
from typing import NamedTuple

from k8slint.controllers.scheduler.ports import host_ports
from k8slint.controllers.scheduler.terms import terms_about_own_node
from k8slint.core.objects import Place
from k8slint.core.values import (
    as_written,
    dig,
    sequence,
    text,
)
from k8slint.model.keys import HOSTNAME
from k8slint.model.node_labels import required_node_terms
from k8slint.model.pods import Pod


class ExclusiveClaim(NamedTuple):
    """A setting that prevents two pods of one template from running on the same node."""

    place: Place
    why: str
    fix_hint: str


class NodePin(NamedTuple):
    """The field that restricts a pod to named nodes, and the names of those nodes."""

    place: Place
    names: list[str]


def exclusive_claims(pod: Pod) -> Iterator[ExclusiveClaim]:
    for term in terms_about_own_node(pod, "podAntiAffinity"):
        why = "required anti-affinity keeps its pods on separate nodes"
        fix_hint = "use a topology spread constraint, or preferred anti-affinity"
        yield ExclusiveClaim(term.at("topologyKey"), why, fix_hint)
    for port in host_ports(pod):
        yield ExclusiveClaim(
            port.place,
            f"only one pod on a node can have host port {port.number}",
            f"remove `{port.place.path[-1]}`, and reach the pods through a Service",
        )


def node_pin(pod: Pod) -> NodePin | None:
    for path in (("nodeName",), ("nodeSelector", HOSTNAME)):
        if name := text(dig(pod.spec, *path)):
            return NodePin(pod.at(*path), [name])
    terms = list(required_node_terms(pod))
    pins = list(filter(None, map(_pin_of, terms)))
    names = [as_written(name) for pin in pins for name in sequence(pin.value.get("values"))]
    is_pinned = names and len(pins) == len(terms)
    return NodePin(pins[0], list(dict.fromkeys(names))) if is_pinned else None


def _pin_of(term: Place) -> Place | None:
    for kind, key in (("matchExpressions", HOSTNAME), ("matchFields", "metadata.name")):
        for place in term.at(kind).mappings():
            if (place.value.get("key"), place.value.get("operator")) == (key, "In"):
                return place
    return None
