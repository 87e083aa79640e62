"""Checks whether a pod fits a type of node, by the node's labels, taints and resources."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, NamedTuple

from k8slint.controllers.admission.amounts import describe_amount
from k8slint.controllers.scheduler.taints import EVERY_TAINT, Taint, tolerates_all, tolerations_in
from k8slint.core.objects import Object, Place
from k8slint.core.units import Requests
from k8slint.core.values import Fields, is_placeholder, mapping
from k8slint.core.wording import listed
from k8slint.model.cluster import Cluster
from k8slint.model.keys import FAILED_NODE_TAINTS
from k8slint.model.node_labels import (
    NODE_NAME,
    Need,
    Needs,
    alternatives_of,
    can_be_satisfied,
    implies,
    needs_of_labels,
)
from k8slint.model.pods import Pod
from k8slint.model.resources import requests_of, runtime_class_of

# The API server adds these tolerations to every pod.
_DEFAULT_TOLERATIONS: list[Fields] = [
    {**EVERY_TAINT, "key": key, "effect": "NoExecute"} for key in FAILED_NODE_TAINTS
]


@dataclass(frozen=True, eq=False, slots=True)
class NodeShape:
    """A type of node: the nodes of a NodePool or a Kueue flavor, or similar nodes in a dump."""

    title: str
    # None if no manifest defines the shape.
    source: Object | None
    labels: Needs
    # Returns whether the nodes may have a label that `labels` does not mention.
    may_carry: Callable[[str], bool]
    taints: Sequence[Taint] = ()
    # The largest amount of each resource that one node can have, if that is known.
    room: Mapping[str, Fraction] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.title


class Demand(NamedTuple):
    """What a pod requires of a node."""

    alternatives: tuple[Needs, ...]
    tolerations: Sequence[Fields]
    requests: Requests

    def with_flavor(self, flavor: Object | None) -> "Demand":
        """Add a Kueue flavor's labels and tolerations. An unknown flavor may tolerate any taint."""
        if flavor is None:
            return self._replace(tolerations=[EVERY_TAINT])
        return self.with_added(flavor.at("spec"), "nodeLabels")

    def with_added(self, settings: Place, labels_field: str) -> "Demand":
        """Add the node labels and the `tolerations` in a mapping."""
        labels = tuple(needs_of_labels(settings.at(labels_field)))
        alternatives = tuple((*needs, *labels) for needs in self.alternatives)
        tolerations = [*self.tolerations, *tolerations_in(mapping(settings.value))]
        return Demand(alternatives, tolerations, self.requests)


class Misfit(NamedTuple):
    kind: Literal["label", "taint", "room", "pool"]
    # Continues a sentence that starts with the shape's title.
    why: str
    need: Need | None = None
    taint: Taint | None = None
    resource: str = ""
    # This is empty if the fix follows from `need` or `taint`.
    fix_hint: str = ""

    def place_in(self, pod: Pod) -> Place:
        if self.need and self.need.place and self.need.place.subject is pod.subject:
            return self.need.place
        return pod.at("tolerations" if self.taint else "nodeSelector")


def demand_of(cluster: Cluster, pod: Pod) -> Demand:
    """Return what a pod requires, including what the API server adds when it creates the pod."""
    demand = Demand(alternatives_of(pod), tolerations_in(pod.spec), requests_of(cluster, pod))
    if pod.live:
        return demand
    # An admission plugin, if enabled, adds a toleration for the taint of a requested device.
    devices = [{**EVERY_TAINT, "key": name} for name in demand.requests if "/" in name]
    demand = demand._replace(tolerations=[*demand.tolerations, *devices, *_DEFAULT_TOLERATIONS])
    if runtime := runtime_class_of(cluster, pod):
        return demand.with_added(runtime.at("scheduling"), "nodeSelector")
    # A RuntimeClass that is not in the input may add any toleration.
    return demand.with_flavor(None) if pod.spec.get("runtimeClassName") else demand


def misfit_of(demand: Demand, shape: NodeShape) -> Misfit | None:
    """Return the first label or taint that certainly keeps a pod off every node of a shape."""
    return label_misfit(demand.alternatives, shape) or next(taint_misfits(demand, shape), None)


def label_misfit(alternatives: Sequence[Needs], shape: NodeShape) -> Misfit | None:
    unmet = [_unmet(needs, shape) for needs in alternatives]
    return unmet[0] if all(unmet) else None


def taint_misfits(demand: Demand, shape: NodeShape) -> Iterator[Misfit]:
    for taint in shape.taints:
        if not tolerates_all(demand.tolerations, [taint]):
            yield Misfit("taint", f"has the taint `{taint}`", taint=taint)


def room_misfits(requests: Requests, shape: NodeShape) -> Iterator[Misfit]:
    for resource, room in shape.room.items():
        available = max(room, Fraction())
        if (requests.get(resource) or 0) > available:
            why = f"has room for at most {describe_amount(resource, available)}"
            yield Misfit("room", why, resource=resource)


def runs_on_all(pod: Pod, labels: Needs) -> bool:
    """Return whether a pod certainly selects every node with these labels."""
    is_known = not any(is_placeholder(pod.spec.get(key)) for key in ("affinity", "nodeSelector"))
    return is_known and any(
        all(implies(labels, need) for need in needs) for needs in alternatives_of(pod)
    )


def _unmet(needs: Needs, shape: NodeShape) -> Misfit | None:
    for need in needs:
        provided = [label for label in shape.labels if label.key == need.key]
        required = [other for other in needs if other.key == need.key]
        combined = [*provided, *required]
        if not all(other.is_known for other in combined):
            continue
        if need.key == NODE_NAME and not need.values:
            why = "launches no node that matches an empty term of `nodeSelectorTerms`"
            return Misfit("label", why, fix_hint="remove the empty term")
        if len(required) > 1 and not can_be_satisfied(required):
            why = f"cannot provide {listed(f'`{each}`' for each in required)} at once"
            return Misfit("label", why, need, fix_hint="remove one of these requirements")
        if not provided and need.asks_for_label and not shape.may_carry(need.key):
            if not any(is_placeholder(label.key) for label in shape.labels):
                return Misfit("label", f"does not define `{need.key}`", need)
        elif provided and not can_be_satisfied(combined):
            if need.operator == "DoesNotExist":
                why = f"gives every node the label `{need.key}`"
                return Misfit("label", why, need, fix_hint="remove this requirement from the pod")
            return Misfit("label", f"provides `{provided[0]}`, not `{need}`", need)
    return None
