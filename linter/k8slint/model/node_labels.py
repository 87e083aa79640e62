"""Requirements on node labels, as pods ask for them and NodePools provide them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from k8slint.core.objects import Place
from k8slint.core.values import as_written, dig, integer, is_placeholder, sequence, string_map, text
from k8slint.model.keys import POOL_LABEL, ZONE
from k8slint.model.kinds import is_count
from k8slint.model.pods import Pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
# For each operator, what to add to its operand to get the smallest and largest matching value.
BOUNDS = {"Gt": (1, None), "Gte": (0, None), "Lt": (None, -1), "Lte": (None, 0)}
# `matchFields` can select a node by name. The name is treated as a label with this key.
NODE_NAME = "metadata.name:"
_UNBOUNDED = 2**63
_ALIASES = {
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "topology.ebs.csi.aws.com/zone": ZONE,
    "topology.ebs.csi.eks.amazonaws.com/zone": ZONE,
    "topology.disk.csi.azure.com/zone": ZONE,
}
# Nodes that Karpenter creates never have these labels.
_NODE_GROUP_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "agentpool",
    "kubernetes.azure.com/agentpool",
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
)


@dataclass(frozen=True, slots=True)
class Need:
    """A requirement on one node label."""

    key: str
    operator: str
    values: tuple[str, ...]
    # The place is not compared, so that equal requirements of different pods share cached results.
    # It is None if the requirement is not written in a manifest.
    place: Place | None = field(default=None, compare=False)
    # The alias of `key` that the manifest uses, if any. Karpenter treats both as the same label.
    written_key: str = ""

    @property
    def is_known(self) -> bool:
        return not any(map(is_placeholder, (self.key, self.operator, *self.values)))

    @property
    def asks_for_label(self) -> bool:
        """Whether a node must have the label to match."""
        return self.operator not in ("NotIn", "DoesNotExist")

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator} {','.join(self.values)}".rstrip()


# A node must match all of these requirements.
Needs = tuple[Need, ...]


def standard_key(key: str) -> str:
    return _ALIASES.get(key, key)


def needs_of_labels(place: Place) -> Iterator[Need]:
    for key, value in string_map(place.value).items():
        yield _need(key, "In", (value,), place.at(key))


def needs_of_expressions(
    expressions: Place, of_fields: bool = False, default_operator: str = ""
) -> Iterator[Need]:
    for place in expressions.mappings():
        key = text(place.value.get("key"))
        operator = text(place.value.get("operator")) or default_operator
        values = tuple(map(as_written, sequence(place.value.get("values"))))
        yield _need(NODE_NAME if of_fields else key, operator, values, place)


def _need(key: str, operator: str, values: tuple[str, ...], place: Place) -> Need:
    return Need(standard_key(key), operator, values, place, key if key in _ALIASES else "")


def needs_of_terms(terms: Iterable[Place]) -> tuple[Needs, ...]:
    """Return the requirements of each node selector term. A node must match one of the terms.

    If there are no terms, every node matches. An empty term matches no node.
    """
    return tuple(map(_needs_of_term, terms)) or ((),)


def _needs_of_term(term: Place) -> Needs:
    labels = needs_of_expressions(term.at("matchExpressions"))
    fields = needs_of_expressions(term.at("matchFields"), of_fields=True)
    return (*labels, *fields) or (Need(NODE_NAME, "In", ()),)


def required_node_terms(pod: Pod) -> Iterator[Place]:
    """Yield the terms of a pod's required node affinity."""
    if dig(pod.spec, "affinity", "nodeAffinity"):
        required = pod.at("affinity", "nodeAffinity", REQUIRED)
        yield from required.at("nodeSelectorTerms").mappings()


def heaviest_first(pod: Pod, affinity: str) -> list[Place]:
    """Return the preferred terms of one kind of affinity, such as `nodeAffinity`, by weight."""
    if not dig(pod.spec, "affinity", affinity, PREFERRED):
        return []
    terms = pod.at("affinity", affinity, PREFERRED).mappings()
    return sorted(terms, key=lambda term: -(integer(term.value.get("weight")) or 0))


def may_select_nodes(pod: Pod) -> bool:
    """Return False if a pod accepts any node. This is much quicker than `alternatives_of`."""
    return "nodeSelector" in pod.spec or "affinity" in pod.spec


def alternatives_of(pod: Pod) -> tuple[Needs, ...]:
    """Return a pod's `nodeSelector` combined with each term of its required node affinity.

    A node must match one of these alternatives.
    """
    selector = tuple(needs_of_labels(pod.at("nodeSelector"))) if "nodeSelector" in pod.spec else ()
    return tuple((*selector, *term) for term in needs_of_terms(required_node_terms(pod)))


def rules_out_karpenter(needs: Needs) -> bool:
    """Return whether no node that Karpenter creates can match the requirements."""
    return any(
        (need.key in _NODE_GROUP_LABELS and need.asks_for_label)
        or (need.key, need.operator) == (POOL_LABEL, "DoesNotExist")
        for need in needs
    )


def requires_non_karpenter_node(pod: Pod) -> bool:
    return may_select_nodes(pod) and all(map(rules_out_karpenter, alternatives_of(pod)))


def allowed_values(pod: Pod, key: str) -> set[str] | None:
    """Return the values that a pod allows for a node label, or None if it does not list them."""
    if not may_select_nodes(pod):
        return None
    allowed: set[str] = set()
    for needs in alternatives_of(pod):
        values = listed_values([need for need in needs if need.key == key])
        if values is None:
            return None
        allowed |= values
    return allowed


def listed_values(needs: Sequence[Need]) -> set[str] | None:
    """Return the values that match all requirements on one label, or None if none lists values."""
    choices = [set(need.values) for need in needs if need.operator == "In"]
    if not choices or not all(need.is_known for need in needs):
        return None
    excluded = {value for need in needs if need.operator == "NotIn" for value in need.values}
    remaining = set.intersection(*choices) - excluded
    if not any(need.operator in BOUNDS for need in needs):
        return remaining
    least, most = _range(needs)
    return {value for value in remaining if is_count(value) and least <= int(value) <= most}


def allows(needs: Sequence[Need], key: str, value: str) -> bool:
    """Return whether the requirements allow one value of a label."""
    same_key = (need for need in needs if need.key == key)
    return can_be_satisfied([Need(key, "In", (value,)), *same_key])


def highest_value(needs: Sequence[Need]) -> int | None:
    """Return the largest number that matches all requirements on one label, if there is one."""
    if (values := listed_values(needs)) is not None:
        return max(map(int, values)) if values and all(map(is_count, values)) else None
    most = _range(needs)[1]
    return None if most == _UNBOUNDED else most


def can_be_satisfied(needs: Sequence[Need]) -> bool:
    """Return whether some value of a label, or its absence, matches all these requirements."""
    if any(need.operator == "DoesNotExist" for need in needs):
        return not any(need.asks_for_label for need in needs)
    if any(need.operator in BOUNDS and not all(map(is_count, need.values)) for need in needs):
        return False
    least, most = _range(needs)
    return least <= most and listed_values(needs) != set()


def implies(given: Sequence[Need], need: Need) -> bool:
    """Return whether every node that matches `given` certainly matches `need` too."""
    same_key = [other for other in given if other.key == need.key]
    if need in same_key:
        return True
    if need.operator == "Exists":
        return any(other.asks_for_label for other in same_key)
    if any(other.operator == "DoesNotExist" for other in same_key):
        return not need.asks_for_label
    values = listed_values(same_key)
    is_comparable = values is not None and need.operator != "DoesNotExist"
    return is_comparable and listed_values([*same_key, need]) == values


def _range(needs: Sequence[Need]) -> tuple[int, int]:
    least = 0
    most = _UNBOUNDED
    for need in needs:
        if need.operator in BOUNDS and need.values and is_count(need.values[0]):
            above, below = BOUNDS[need.operator]
            bound = int(need.values[0])
            if above is not None:
                least = max(least, bound + above)
            if below is not None:
                most = min(most, bound + below)
    return least, most
