"""One run of `k8slint drain`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from k8slint.controllers.budgets.disruption import allowance
from k8slint.controllers.budgets.eviction import eviction_of
from k8slint.controllers.node_autoscalers.cluster_autoscaler import removes_nodes
from k8slint.controllers.node_autoscalers.detection import (
    autoscaler_of,
    autoscaler_of_node,
    running_for,
)
from k8slint.controllers.node_autoscalers.obstacles import (
    Obstacle,
    budget_obstacle,
    overlap_obstacle,
)
from k8slint.controllers.node_autoscalers.scale_down import obstacles_of, refusal_pins_node
from k8slint.core.drain import (
    BudgetVerdict,
    DrainResult,
    LocatedObstacle,
    NodeVerdict,
    PinningWorkload,
    PodVerdict,
    Usage,
    WorkloadVerdict,
)
from k8slint.core.objects import Object
from k8slint.core.results import ObjectName, name_of
from k8slint.core.settings import Settings
from k8slint.core.units import quantity
from k8slint.core.values import entries, text
from k8slint.engine.clusters import autoscaler_notices, clusters_of, collect, describe_autoscalers
from k8slint.engine.masking import masked
from k8slint.engine.plugins.registry import Registry
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.system.workspace import Workspace
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod
from k8slint.model.resources import requests_of
from k8slint.model.workloads import Workload

_WORST_VERDICT_FIRST = ("blocked", "unknown", "waits", "drainable")
_WORST_EVICTION_FIRST = ("multiple-budgets", "budget-exhausted", "unknown", "allowed")


def drain(workspace: Workspace, settings: Settings, registry: Registry) -> DrainResult:
    inventory = collect(workspace, settings.collect, registry.kinds)
    clusters, errors = clusters_of(inventory, settings.judge, registry.kinds)
    workloads: list[WorkloadVerdict] = []
    budgets: list[BudgetVerdict] = []
    nodes: list[NodeVerdict] = []
    ranking: list[PinningWorkload] = []
    names = {target.name for target in inventory.targets}
    for cluster in clusters:
        verdicts = (_workload(cluster, workload) for workload in cluster.workloads)
        workloads += [each for each in verdicts if each.target in names]
        budgets += [each for each in _budgets(cluster) if each.target in names]
        on_nodes = _pods_by_node(cluster)
        own_nodes = [_node(cluster, name, pods) for name, pods in on_nodes.items()]
        nodes += own_nodes
        ranking += _ranking(cluster, own_nodes, on_nodes)
    result = DrainResult(
        workloads=tuple(
            sorted(workloads, key=lambda w: (w.target, w.object.namespace or "", str(w.object)))
        ),
        budgets=tuple(sorted(budgets, key=lambda b: (b.target, b.namespace or "", b.name))),
        nodes=tuple(sorted(nodes, key=lambda node: (node.target, node.name))),
        ranking=tuple(
            sorted(ranking, key=lambda c: (-len(c.nodes_freed), -c.nodes_pinned, str(c.workload)))
        ),
        errors=(*inventory.errors, *errors),
        gaps=tuple(inventory.ledger.gaps()),
        autoscaler=describe_autoscalers(clusters),
        notices=(*inventory.notices, *autoscaler_notices(clusters)),
    )
    return masked(result, inventory.run)


def _budgets(cluster: Cluster) -> Iterator[BudgetVerdict]:
    for budget in cluster.budgets:
        allowed = allowance(cluster, budget).exactly
        is_known = budget.status or cluster.selected_by(budget).pods
        if not (is_known or cluster.is_whole_around(budget.object)):
            allowed = None  # Its pods may be in what was not read.
        made_for = name_of(budget.object) if budget.made_by_operator else None
        yield BudgetVerdict(
            budget.object.namespace,
            budget.name,
            cluster.owner_of(budget.object).name,
            disruptions_allowed=allowed,
            made_for=made_for,
        )


@cached
def _pod(cluster: Cluster, pod: Pod) -> PodVerdict:
    first = next(iter(obstacles_of(cluster, pod)), None)
    eviction = eviction_of(cluster, pod)
    is_refused = eviction in _WORST_EVICTION_FIRST[:2] and refusal_pins_node(cluster, pod)
    # What blocks the node is a better explanation than what only delays it.
    is_decisive = first and first.verdict == "blocked"
    cause = _refusal(cluster, pod, eviction) if is_refused and not is_decisive else first
    # Pods are grouped by their controller, even if the dump lacks it.
    workload, owner = name_of(pod.subject), pod.controller
    if owner and pod.subject is pod.object and not pod.is_mirror:
        workload = ObjectName(owner.kind, pod.subject.namespace, owner.name)
    return PodVerdict(
        name=f"{pod.subject.namespace}/{pod.name}" if pod.subject.namespace else pod.name,
        workload=workload,
        verdict=first.verdict if first else "drainable",
        reason=first.reason if first and is_decisive else None,
        eviction=eviction,
        is_refused=is_refused,
        why=cause.why if cause else "",
    )


def _refusal(cluster: Cluster, pod: Pod, eviction: str) -> Obstacle | None:
    """Why the Eviction API refuses, or may refuse."""
    if eviction == "allowed":
        return None
    if eviction == "multiple-budgets":
        found: Obstacle | None = overlap_obstacle(cluster, pod)
    else:
        found = budget_obstacle(cluster, pod)
    if found is None and pod.set.has_eviction_webhook:
        why = "its operator's webhook answers evictions, and may refuse them"
        found = Obstacle("EvictionWebhook", pod.subject.at("spec"), why, verdict="unknown")
    elif found is None and eviction == "budget-exhausted":
        budget = cluster.budgets_of(pod)[0]
        why = f"the status of {budget} is older than its spec"
        found = Obstacle(
            "NotEnoughPdb", budget.limit_at, why, cure="wait for its status to be updated"
        )
    if found is None or refusal_pins_node(cluster, pod):
        return found
    because = "a drain does not wait for these pods"
    if not removes_nodes(running_for(cluster, pod)):
        because = "scale-down is off"
    elif autoscaler_of(cluster, pod).waits_for(cluster, pod):
        because = "the operator moves this role elsewhere once the node is cordoned"
    why = f"{found.why}; that pins no node, since {because}"
    return Obstacle(found.reason, found.place, why, verdict="drainable")


def _obstacles(cluster: Cluster, pods: Iterable[Pod]) -> tuple[LocatedObstacle, ...]:
    found: dict[tuple[str, str], Obstacle] = {}
    for pod in pods:
        refusal = _refusal(cluster, pod, _pod(cluster, pod).eviction)
        for obstacle in filter(None, (*obstacles_of(cluster, pod), refusal)):
            found.setdefault((obstacle.why, obstacle.cure), obstacle)
    return tuple(map(_located, found.values()))


def _located(obstacle: Obstacle) -> LocatedObstacle:
    location = None if obstacle.place.object.live else locate(obstacle.place)
    return LocatedObstacle(obstacle.reason, obstacle.why, obstacle.cure, location=location)


def _workload(cluster: Cluster, workload: Workload) -> WorkloadVerdict:
    pods = [pod for pod in workload.pods if cluster.size(pod).least != 0] or workload.pods
    verdicts = [_pod(cluster, pod) for pod in pods]
    worst = min(verdicts, key=lambda each: _WORST_VERDICT_FIRST.index(each.verdict), default=None)
    sizes = [cluster.size(pod).least for pod in pods]
    return WorkloadVerdict(
        object=name_of(workload.object),
        target=cluster.owner_of(workload.object).name,
        pods=None if None in sizes else sum(size or 0 for size in sizes),
        verdict=worst.verdict if worst else "drainable",
        reason=worst.reason if worst else None,
        eviction=_worst_eviction(verdicts),
        is_refused=any(each.is_refused for each in verdicts),
        obstacles=_obstacles(cluster, pods),
        live=workload.object.live,
    )


def _worst_eviction(pods: Iterable[PodVerdict]) -> str:
    return min({pod.eviction for pod in pods}, key=_WORST_EVICTION_FIRST.index, default="allowed")


def _pods_by_node(cluster: Cluster) -> dict[str, list[Pod]]:
    by_node: dict[str, list[Pod]] = {node.name: [] for node in cluster.objects("", "Node")}
    has_nodes = bool(by_node)
    for pod in cluster.pods:
        name = text(pod.spec.get("nodeName"))
        if pod.object and name and (name in by_node if has_nodes else pod.live):
            by_node.setdefault(name, []).append(pod)
    return by_node


def _node(cluster: Cluster, name: str, pods: list[Pod]) -> NodeVerdict:
    node = next(iter(cluster.catalog.named(("", "Node"), name)), None)
    own = autoscaler_of_node(cluster, node).node_obstacles(cluster, node, pods) if node else ()
    obstacles = tuple(map(_located, own))
    verdicts = sorted((_pod(cluster, pod) for pod in pods), key=lambda pod: pod.name)
    worst = min(verdicts, key=lambda each: _WORST_VERDICT_FIRST.index(each.verdict), default=None)
    verdict, reason = (worst.verdict, worst.reason) if worst else ("drainable", None)
    if obstacles:
        verdict, reason = "blocked", obstacles[0].reason
    requests = [_requests(cluster)[pod] for pod in pods if not pod.finished]

    def usage(resource: str) -> Usage:
        requested = round(sum(each.get(resource, 0.0) for each in requests), 6)
        return Usage(float(requested), _allocatable(node, resource))

    return NodeVerdict(
        name=name,
        target=cluster.targets[0].name,
        verdict=verdict,
        reason=reason,
        eviction=_worst_eviction(
            each
            for pod in pods
            if (each := _pod(cluster, pod)).eviction != "allowed"
            and refusal_pins_node(cluster, pod)
        ),
        obstacles=obstacles,
        pods=tuple(verdicts),
        cpu=usage("cpu"),
        memory=usage("memory"),
    )


@cached
def _requests(cluster: Cluster) -> dict[Pod, dict[str, float]]:
    """A workload's pods nearly always ask for the same, and comparing is cheaper than adding up."""
    requests = {}
    for _, run in groupby(cluster.pods, _stated_resources):
        alike = list(run)
        amounts = {name: float(each or 0) for name, each in requests_of(cluster, alike[0]).items()}
        requests.update(dict.fromkeys(alike, amounts))
    return requests


def _stated_resources(pod: Pod) -> object:
    containers = [
        (field, container.get("resources"), container.get("restartPolicy"))
        for field in ("initContainers", "containers")
        for _, container in entries(pod.spec.get(field))
    ]
    return pod.subject, containers, pod.spec.get("resources"), pod.spec.get("overhead")


def _allocatable(node: Object | None, resource: str) -> float | None:
    amount = quantity(node.get("status", "allocatable", resource)) if node else None
    return float(amount) if amount else None


def _ranking(
    cluster: Cluster, nodes: Sequence[NodeVerdict], on_nodes: dict[str, list[Pod]]
) -> Iterator[PinningWorkload]:
    pinning: dict[ObjectName, list[Pod]] = {}
    freed: dict[ObjectName, list[str]] = {}
    for node in nodes:
        for pod in on_nodes[node.name]:
            if (verdict := _pod(cluster, pod)).pins:
                pinning.setdefault(verdict.workload, []).append(pod)
        pinned_by = {pod.workload for pod in node.pods if pod.pins or pod.verdict == "unknown"}
        if len(pinned_by) == 1 and not node.obstacles:
            freed.setdefault(pinned_by.pop(), []).append(node.name)
    for workload, pods in pinning.items():
        pinned = len({pod.spec["nodeName"] for pod in pods})
        alone = tuple(sorted(freed.get(workload, ())))
        yield PinningWorkload(
            workload,
            cluster.targets[0].name,
            alone,
            nodes_pinned=pinned,
            obstacles=_obstacles(cluster, pods),
        )
