"""Indexes the nodes of a dump, so that a filter can check all of them at once."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate
from operator import or_
from typing import NamedTuple, TypeVar

from k8slint.controllers.scheduler.fit import NodeShape, label_misfit
from k8slint.controllers.scheduler.taints import CORDON, Taint, taints_at, tolerates_all
from k8slint.core.objects import Object
from k8slint.core.values import Fields
from k8slint.model.node_labels import NODE_NAME, Need, Needs
from k8slint.model.resources import Amounts, allocatable_of

K = TypeVar("K")

# A set of nodes, in which bit N stands for node number N. Filtering then costs a few bit
# operations for each pod, instead of a few for each pod and node.
NodeSet = int


class Node(NamedTuple):
    name: str
    object: Object
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    is_cordoned: bool
    allocatable: Amounts


def read_node(obj: Object) -> Node:
    return Node(
        obj.name,
        obj,
        labels=obj.labels,
        taints=tuple(taints_at(obj.at("spec", "taints"))),
        is_cordoned=obj.spec.get("unschedulable") is True,
        allocatable=allocatable_of(obj),
    )


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, 0)


def numbers_in(nodes: NodeSet) -> Iterator[int]:
    while nodes:
        lowest = nodes & -nodes
        yield lowest.bit_length() - 1
        nodes ^= lowest


class Thresholds:
    """Finds the nodes that have less than a given amount of one resource."""

    def __init__(self, amounts: Sequence[int]) -> None:
        order = sorted(range(len(amounts)), key=amounts.__getitem__)
        self._amounts = [amounts[number] for number in order]
        self._smallest = list(accumulate((1 << number for number in order), or_, initial=0))

    def below(self, amount: int) -> NodeSet:
        return self._smallest[bisect_left(self._amounts, amount)]


class NodeIndex:
    """Finds nodes by labels and taints, calling `fit` once for each group of equal nodes."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.all: NodeSet = (1 << len(nodes)) - 1
        self.number_of = {node.name: number for number, node in enumerate(nodes)}
        self.cordoned = self.those(lambda node: node.is_cordoned)
        self.of_unknown_size = self.those(lambda node: not node.allocatable)
        self._by_label: dict[str, dict[str, NodeSet]] = {}
        self._by_taints = self.grouped_by(lambda node: node.taints)
        for number, node in enumerate(nodes):
            for key, value in (*node.labels.items(), (NODE_NAME, node.name)):
                domains = self._by_label.setdefault(key, {})
                domains[value] = domains.get(value, 0) | 1 << number
        self._with_label = {key: union(domains.values()) for key, domains in self._by_label.items()}
        self._domain_counts: dict[tuple[str, NodeSet], int] = {}
        self._nodes_by_need: dict[Need, NodeSet] = {}
        self._untolerated: dict[str, tuple[NodeSet, NodeSet]] = {}

    def those(self, is_wanted: Callable[[Node], bool]) -> NodeSet:
        return self.grouped_by(is_wanted).get(True, 0)

    def grouped_by(self, key_of: Callable[[Node], K]) -> dict[K, NodeSet]:
        groups: dict[K, NodeSet] = {}
        for number, key in enumerate(map(key_of, self.nodes)):
            groups[key] = groups.get(key, 0) | 1 << number
        return groups

    def names(self, nodes: NodeSet) -> list[str]:
        return [self.nodes[number].name for number in numbers_in(nodes)]

    def domains(self, key: str) -> Mapping[str, NodeSet]:
        """Return the nodes that have each value of a label."""
        return self._by_label.get(key, {})

    def domain_count(self, key: str, among: NodeSet) -> int:
        if (key, among) not in self._domain_counts:
            self._domain_counts[key, among] = sum(
                bool(domain & among) for domain in self.domains(key).values()
            )
        return self._domain_counts[key, among]

    def domain_of(self, number: int, key: str) -> NodeSet:
        """Return the nodes with the same label value as a node, or none if it lacks the label."""
        node = self.nodes[number]
        value = node.name if key == NODE_NAME else node.labels.get(key)
        return 0 if value is None else self._by_label[key][value]

    def with_label(self, key: str) -> NodeSet:
        return self._with_label.get(key, 0)

    def meeting(self, alternatives: Iterable[Needs]) -> NodeSet:
        matching = 0
        for needs in alternatives:
            nodes = self.all
            for need in needs:
                nodes &= self._nodes_meeting(need)
            matching |= nodes
        return matching

    def _nodes_meeting(self, need: Need) -> NodeSet:
        if need not in self._nodes_by_need:
            # On a real node, only the exact key that was written matches, not its aliases.
            exact = Need(need.written_key or need.key, need.operator, need.values)
            domains = self.domains(exact.key)
            values = domains.keys() & need.values if need.operator == "In" else domains.keys()
            groups = [((Need(exact.key, "In", (value,)),), domains[value]) for value in values]
            self._nodes_by_need[need] = union(
                nodes
                for labels, nodes in (*groups, ((), self.all & ~self.with_label(exact.key)))
                if not label_misfit([(exact,)], NodeShape("a node", None, labels, lambda _: False))
            )
        return self._nodes_by_need[need]

    def untolerated_nodes(self, tolerations: Sequence[Fields]) -> tuple[NodeSet, NodeSet]:
        """Return the cordoned nodes and the tainted nodes that these tolerations do not allow."""
        if (key := repr(tolerations)) not in self._untolerated:
            cordoned = 0 if tolerates_all(tolerations, [CORDON]) else self.cordoned
            tainted = union(
                nodes
                for taints, nodes in self._by_taints.items()
                if not tolerates_all(tolerations, taints)
            )
            self._untolerated[key] = cordoned, tainted
        return self._untolerated[key]
