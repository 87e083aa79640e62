"""Decides whether Karpenter could launch a node for a pod of a dump."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice, product
from typing import NamedTuple

from k8slint.controllers.scheduler.binding import volume_needs
from k8slint.controllers.scheduler.daemons import after_daemons, port_clash
from k8slint.controllers.scheduler.dumps import node_index_of
from k8slint.controllers.scheduler.filter_reasons import DomainRule, Doubt, FilterResult
from k8slint.controllers.scheduler.fit import (
    Demand,
    NodeShape,
    demand_of,
    label_misfit,
    misfit_of,
    room_misfits,
)
from k8slint.controllers.scheduler.nodes import Node, NodeSet, numbers_in
from k8slint.controllers.scheduler.offerings import (
    ASSUMED,
    USUAL_ZONES,
    class_zones,
    offered_values,
    seen_values,
    why_idle,
)
from k8slint.controllers.scheduler.pools import (
    ARCH,
    INSTANCE_TYPE,
    POOLS_RESOURCE,
    narrowed,
    pool_shapes,
    sizes_in,
)
from k8slint.controllers.scheduler.preferences import Attempt, soft_taints_of
from k8slint.controllers.scheduler.taints import tolerates_all
from k8slint.core.grouping import grouped
from k8slint.core.objects import Object
from k8slint.core.units import Requests, quantity, written_amount
from k8slint.core.values import integer, mapping, text
from k8slint.model.cluster import Cluster
from k8slint.model.keys import HOSTNAME, POOL_LABEL, ZONE
from k8slint.model.kinds import is_count
from k8slint.model.node_labels import (
    Needs,
    allows,
    listed_values,
    rules_out_karpenter,
    standard_key,
)
from k8slint.model.pods import Pod
from k8slint.model.resources import requests_of

NO_POOLS = Doubt("the dump contains no NodePools", POOLS_RESOURCE)

_MAX_VOLUME_COMBINATIONS = 64
# Few instance types are larger or smaller than these.
_LARGE_INSTANCE = {"cpu": 192, "memory": 1536 * 2**30}
_SMALL_INSTANCE = {"cpu": Fraction(2), "memory": Fraction(2 * 2**30)}


class Launch(NamedTuple):
    """Whether one NodePool can launch a node for a pod."""

    # This is None if the answer is not known.
    is_possible: bool | None
    # Continues a sentence that starts with the NodePool's title.
    why: str = ""
    # Whether the node would have to be in a zone or other domain that is only assumed to exist.
    is_assumed: bool = False


_POSSIBLE = Launch(True)


def launches(
    cluster: Cluster, pod: Pod, attempt: Attempt, result: FilterResult, emptied: NodeSet = 0
) -> Iterator[tuple[NodeShape, Launch]]:
    """Yield the answer of each NodePool. `result` is that of the attempt on existing nodes."""
    needs = (*attempt.required, *attempt.preferred)
    demand = demand_of(cluster, pod)._replace(alternatives=(needs,))
    choices = islice(product(*volume_needs(cluster, pod)), _MAX_VOLUME_COMBINATIONS)
    with_volumes = [sum(terms, needs) for terms in choices]
    for pool in pool_shapes(cluster):
        if why := _why_unsuitable(cluster, pool, demand, attempt):
            yield pool, Launch(False, why)
            continue
        answers = [
            _worst(list(_checks(cluster, pod, pool, each, result.domain_rules, emptied)))
            for each in with_volumes
            if _offers(cluster, pool, each)
        ]
        unreachable = Launch(False, "launches no node that can reach the pod's volume")
        yield pool, max(answers, key=_rank, default=unreachable)


def _rank(launch: Launch) -> tuple[int, bool]:
    return (False, None, True).index(launch.is_possible), not launch.is_assumed


def _worst(answers: Sequence[Launch]) -> Launch:
    return min(answers, key=_rank, default=_POSSIBLE)


def _why_unsuitable(cluster: Cluster, pool: NodeShape, demand: Demand, attempt: Attempt) -> str:
    if why := why_idle(cluster, pool):
        return why
    if misfit := misfit_of(demand, pool):
        return misfit.why
    if rules_out_karpenter(demand.alternatives[0]):
        return "is not a node group"
    if not _offers(cluster, pool, demand.alternatives[0]):
        return "offers no zone that the pod accepts"
    for taint in soft_taints_of(pool.source) if attempt.avoids_soft_taints else ():
        if not tolerates_all(demand.tolerations, [taint]):
            return f"has the taint `{taint}`"
    return ""


def _offers(cluster: Cluster, pool: NodeShape, needs: Needs) -> bool:
    return not label_misfit([needs], pool) and bool(offered_values(cluster, pool, needs, ZONE))


def _checks(
    cluster: Cluster,
    pod: Pod,
    pool: NodeShape,
    needs: Needs,
    rules: Sequence[DomainRule],
    emptied: NodeSet,
) -> Iterator[Launch]:
    """Yield each thing that keeps, or may keep, a matching NodePool from launching a node."""
    shape = narrowed(cluster, pool, needs)
    left, daemons = after_daemons(cluster, pool, shape)
    requests = requests_of(cluster, pod)
    yield from (Launch(False, misfit.why) for misfit in room_misfits(requests, left))
    if any(room == requests.get(resource) for resource, room in left.room.items()):
        yield Launch(None, "has room for the pod only if its nodes reserve nothing for the system")
    if clash := port_clash(cluster, pod, daemons):
        yield Launch(False, f"runs {clash[1]}, which uses host port {clash[0].number}")
    for key, same_key in grouped(rules, lambda rule: rule.key).items():
        yield _domain_check(cluster, pool, needs, key, same_key)
    zones = offered_values(cluster, pool, needs, ZONE)
    known = class_zones(cluster, pool) or seen_values(cluster, ZONE)
    if node_index_of(cluster).domains(ZONE) and zones.isdisjoint(known):
        why = "might lack the zones that the pod accepts; no existing node is in those zones"
        yield Launch(True if len(known) < USUAL_ZONES else None, why, is_assumed=True)
    if _is_unusual(shape, requests):
        yield Launch(None, "may have no instance type with what the pod requests")
    everything = [requests, *(requests_of(cluster, daemon) for daemon in daemons)]
    yield _instance_type_check(cluster, shape, everything)
    if pool.source:
        yield from _min_values_checks(pool.source, shape)
        yield from _limit_checks(cluster, pool.source, shape, everything, emptied)


def _is_unusual(shape: NodeShape, requests: Requests) -> bool:
    """Return whether a pod is very large, or wants a GPU from instance families that have none."""
    if any((requests.get(resource) or 0) > most for resource, most in _LARGE_INSTANCE.items()):
        return True
    by_key = grouped(shape.labels, lambda need: need.key.rpartition("/")[2])
    names = (
        listed_values(by_key.get(f"instance-{key}", ())) for key in ("category", "family", "type")
    )
    wants_gpu = any(amount and name.endswith("/gpu") for name, amount in requests.items())
    return wants_gpu and any(each and all(name[:1] in "cmrt" for name in each) for each in names)


def _domain_check(
    cluster: Cluster, pool: NodeShape, needs: Needs, key: str, rules: Sequence[DomainRule]
) -> Launch:
    """Find a value of one label that the pod's spread constraints and affinity terms allow."""
    domains = node_index_of(cluster).domains(key)
    values = (
        {ASSUMED} if key == HOSTNAME else offered_values(cluster, pool, needs, standard_key(key))
    )
    if not values:
        return Launch(False, f"lists no values for `{key}`, which the pod uses as a topology key")
    allowed = values
    for rule in rules:
        allowed = {
            value
            for value in allowed
            if (not domains[value] & rule.closed if value in domains else rule.allows_new)
        }
        if not allowed:
            return Launch(False, f"launches only nodes that {rule.reason.one}")
    if allowed != values and all(value.startswith(ASSUMED) for value in allowed):
        why = f"might lack a value of `{key}` that the pod accepts; no existing node has one"
        return Launch(True, why, is_assumed=True)
    return _POSSIBLE


def _instance_type_check(cluster: Cluster, shape: NodeShape, requests: list[Requests]) -> Launch:
    """If a NodePool lists its instance types, learn what they are like from existing nodes."""
    fleet = node_index_of(cluster)
    types = listed_values([need for need in shape.labels if need.key == INSTANCE_TYPE]) or set()
    seen = fleet.domains(INSTANCE_TYPE)
    resources = {resource for each in requests for resource in each}
    needed = {name: sum(each.get(name) or 0 for each in requests) for name in resources}

    def suits(node: Node) -> bool:
        labels = (
            pair for pair in node.labels.items() if pair[0] == ARCH or "/instance-" in pair[0]
        )
        # The other resources, such as disk space, do not depend on the instance type alone.
        room = {
            name: quantity(node.object.get("status", "allocatable", name))
            for name in _SMALL_INSTANCE
        }
        return all(allows(shape.labels, *label) for label in labels) and all(
            amount is None or needed.get(name, 0) <= amount for name, amount in room.items()
        )

    samples = [fleet.nodes[next(numbers_in(seen[name]))] for name in types & seen.keys()]
    if not samples or any(map(suits, samples)):
        return _POSSIBLE
    if len(samples) == len(types):
        return Launch(False, "lists no instance type that suits the pod")
    return Launch(None, "uses no instance type that suits the pod, and its other types are unknown")


def _min_values_checks(pool: Object, shape: NodeShape) -> Iterator[Launch]:
    for requirement in pool.at("spec", "template", "spec", "requirements").mappings():
        key = standard_key(text(requirement.value.get("key")))
        values = listed_values([need for need in shape.labels if need.key == key])
        if values is not None and len(values) < (integer(requirement.value.get("minValues")) or 0):
            yield Launch(None, f"has a `minValues` for `{key}`, and the pod allows fewer values")


def _limit_checks(
    cluster: Cluster, pool: Object, shape: NodeShape, requests: list[Requests], emptied: NodeSet
) -> Iterator[Launch]:
    """Compare what is left of a NodePool's `limits` with the smallest node that it could add."""
    if not pool.get("status"):
        return
    fleet = node_index_of(cluster)
    own = fleet.domains(POOL_LABEL).get(pool.name, 0)
    for resource, written in mapping(pool.spec.get("limits")).items():
        if (limit := quantity(written)) is None:
            continue
        used = quantity(pool.get("status", "resources", resource)) or Fraction()
        removed = (fleet.nodes[number].object for number in numbers_in(own & emptied))
        left = limit - used + sum(_capacity(node, resource) for node in removed)
        needed = Fraction(resource == "nodes") + sum(each.get(resource) or 0 for each in requests)
        sizes = _instance_sizes(shape, resource)
        # A node counts with its whole capacity, so it must be both large and small enough.
        smallest = min((size for size in sizes if size >= needed), default=needed)
        usage = f"it uses {written_amount(resource, used)} of {written} `{resource}`"
        if left < smallest or (left <= 0 and resource in _SMALL_INSTANCE):
            yield Launch(False, f"is at its limit ({usage})")
        elif not sizes and resource in _SMALL_INSTANCE and left < _usual_size(resource, needed):
            yield Launch(None, f"is near its limit ({usage}), and might have no node that fits")


def _usual_size(resource: str, needed: Fraction) -> Fraction:
    """Return the smallest common instance size above an amount. Common sizes double."""
    size = _SMALL_INSTANCE[resource]
    while size <= needed:
        size *= 2
    return size


def _instance_sizes(shape: NodeShape, resource: str) -> list[Fraction]:
    if resource not in _SMALL_INSTANCE:
        return []
    needs, unit = sizes_in(shape.labels, resource)
    return [Fraction(int(value) * unit) for value in listed_values(needs) or () if is_count(value)]


def _capacity(node: Object, resource: str) -> Fraction:
    amounts = node.get("status", "capacity") or node.get("status", "allocatable")
    return quantity(mapping(amounts).get(resource)) or Fraction(resource == "nodes")
