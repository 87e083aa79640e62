"""Checks whether Karpenter can launch a node for a pod, as far as manifests can show."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice, product
from typing import NamedTuple

from k8slint.controllers.admission.checks import is_name, label_value
from k8slint.controllers.scheduler.fit import (
    Demand,
    Misfit,
    NodeShape,
    demand_of,
    label_misfit,
    misfit_of,
    taint_misfits,
)
from k8slint.controllers.scheduler.pools import (
    CAPACITY_TYPE,
    CAPACITY_TYPES,
    WELL_KNOWN,
    narrowed,
    pool_fault,
    pool_shapes,
)
from k8slint.core.objects import Place
from k8slint.core.settings import Autoscaler
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.keys import HOSTNAME, POOL_LABEL
from k8slint.model.kinds import is_count
from k8slint.model.node_labels import (
    BOUNDS,
    Need,
    Needs,
    heaviest_first,
    needs_of_expressions,
    required_node_terms,
    rules_out_karpenter,
)
from k8slint.model.pods import Pod
from k8slint.model.queues import cluster_queue_of, flavor_choices, queuing_of

NO_PROVISIONERS_SINCE = (0, 33, 0)
_KUBERNETES_KEYS_SINCE = (1, 9, 0)
_OPEN_DOMAINS = ("node.kubernetes.io", "node-restriction.kubernetes.io", "kops.k8s.io")
_MAX_FLAVOR_COMBINATIONS = 100


class Refusal(NamedTuple):
    """A reason why Karpenter ignores a pod, whatever its NodePools are."""

    place: Place
    why: str
    fix_hint: str


def needs_a_pool(cluster: Cluster, pod: Pod) -> bool:
    """Return whether a pod depends on Karpenter to get a node."""
    if pod.stays_with_node or pod.spec.get("nodeName") or pod.finished:
        return False
    demands = _demands(cluster, pod)
    return not any(
        rules_out_karpenter(needs) for demand in demands for needs in demand.alternatives
    )


def refusal(cluster: Cluster, pod: Pod) -> Refusal | None:
    for term in required_node_terms(pod):
        if term.at("matchFields").value:
            why = "`matchFields` is not supported"
            return Refusal(term.at("matchFields"), why, "use `matchExpressions` on node labels")
    for need in (need for needs in demand_of(cluster, pod).alternatives for need in needs):
        if need.place and (why := _why_refused(need, cluster.autoscaler)):
            fix_hint = "remove this requirement, or use a label that a NodePool provides"
            return Refusal(
                need.place if need.place.subject is pod.subject else pod.at(), why, fix_hint
            )
    # Karpenter decides whether a pod is its concern from the first term of each kind.
    first_terms = [term.at("preference") for term in heaviest_first(pod, "nodeAffinity")[:1]]
    for term in (*first_terms, *islice(required_node_terms(pod), 1)):
        for need in needs_of_expressions(term.at("matchExpressions")):
            if need.place and (need.key, need.operator) == (POOL_LABEL, "DoesNotExist"):
                why = (
                    "Karpenter adds no node for this pod, because this node affinity term "
                    f"asks for a node without `{POOL_LABEL}`, which all its nodes have"
                )
                return Refusal(need.place, why, "remove this term, or let another term come first")
    return None


def hosting_pools(cluster: Cluster, pod: Pod) -> Iterator[NodeShape]:
    """Yield the NodePools whose labels and taints may match a pod, possibly more than once."""
    if not pool_shapes(cluster):
        return
    for demand in _demands(cluster, pod):
        for shape in _ready_with_labels(cluster, demand.alternatives):
            if not any(taint_misfits(demand, shape)):
                yield shape


def new_nodes(cluster: Cluster, pod: Pod) -> Iterator[tuple[NodeShape, NodeShape]]:
    """Yield each NodePool that may match a pod, with those of its nodes that the pod accepts."""
    alternatives = [needs for demand in _demands(cluster, pod) for needs in demand.alternatives]
    for pool in hosting_pools(cluster, pod):
        for needs in alternatives:
            if not label_misfit([needs], pool):
                yield pool, narrowed(cluster, pool, needs)


def mismatches(cluster: Cluster, pod: Pod) -> dict[NodeShape, Misfit]:
    """Return why each NodePool does not match a pod. Call this only if none of them matches."""
    demand = _demands(cluster, pod)[0]
    misfits = {}
    for shape in pool_shapes(cluster):
        if misfit := misfit_of(demand, shape) or pool_fault(cluster, shape):
            misfits[shape] = misfit
    return misfits


@cached
def _demands(cluster: Cluster, pod: Pod) -> list[Demand]:
    """Return a pod's demand for each combination of flavors that Kueue may assign to it."""
    demand = demand_of(cluster, pod)
    workload = cluster.workload_of(pod.subject)
    queuing = queuing_of(cluster, workload) if workload and not pod.live else None
    if queuing is None or queuing.is_admitted:
        return [demand]
    if queue := cluster_queue_of(cluster, queuing):
        choices = product(*filter(None, flavor_choices(cluster, queue, pod)))
        combinations = list(islice(choices, _MAX_FLAVOR_COMBINATIONS))
        if len(combinations) < _MAX_FLAVOR_COMBINATIONS:
            return [reduce(Demand.with_flavor, flavors, demand) for flavors in combinations]
    return [demand.with_flavor(None)]


@cached
def _ready_with_labels(cluster: Cluster, alternatives: Sequence[Needs]) -> list[NodeShape]:
    shapes = (shape for shape in pool_shapes(cluster) if not pool_fault(cluster, shape))
    return [shape for shape in shapes if not label_misfit(alternatives, shape)]


def _is_restricted(key: str, autoscaler: Autoscaler) -> bool:
    def is_under(*domains: str) -> bool:
        return f".{key.rpartition('/')[0]}".endswith(tuple(f".{domain}" for domain in domains))

    if key == "karpenter.sh/provisioner-name":
        return autoscaler.since(NO_PROVISIONERS_SINCE)
    if key in WELL_KNOWN or is_under(*_OPEN_DOMAINS):
        return False
    is_closed = is_under("kubernetes.io", "k8s.io") and not autoscaler.since(_KUBERNETES_KEYS_SINCE)
    return is_closed or key == HOSTNAME or is_under("karpenter.sh")


def _why_refused(need: Need, autoscaler: Autoscaler) -> str:
    if not need.is_known:
        return ""
    if _is_restricted(need.key, autoscaler):
        return f"a requirement on the label `{need.key}` is not allowed"
    if need.operator == "In" and not need.values:
        return "`In` has no values"
    if need.key == CAPACITY_TYPE and need.operator == "In":
        is_valid = CAPACITY_TYPES.intersection(need.values)
        return "" if is_valid else "the capacity type must be `on-demand`, `spot` or `reserved`"
    if need.operator in BOUNDS and not (len(need.values) == 1 and is_count(need.values[0])):
        return f"`{need.operator}` takes exactly one whole number"
    if invalid := [value for value in need.values if label_value(value)]:
        return f"`{invalid[0]}` is not a valid label value"
    return "" if is_name(need.key) else f"`{need.key}` is not a valid label key"
