"""Decides whether pods and workloads can be evicted, and what each PDB allows."""

from collections.abc import Iterable, Iterator, Sequence

from k8slint.controllers.budgets.disruption import allowance
from k8slint.controllers.budgets.eviction import eviction_of
from k8slint.controllers.node_autoscalers.obstacles import WORST_VERDICT_FIRST, Obstacle, Reason
from k8slint.controllers.node_autoscalers.scale_down import (
    eviction_in_drain,
    obstacles_of,
    refusal_of,
    refusal_pins_node,
)
from k8slint.controllers.upgrades.choice import is_on_chosen_node
from k8slint.controllers.upgrades.stalls import stalls_of
from k8slint.core.drain import BudgetVerdict, LocatedObstacle, PodVerdict, WorkloadVerdict
from k8slint.core.results import ObjectName, name_of
from k8slint.inputs.syntax.locations import locate
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod
from k8slint.model.scalers import scales_to_zero
from k8slint.model.workloads import Workload

_WORST_EVICTION_FIRST = ("multiple-budgets", "budget-exhausted", "unknown", "allowed")


def budget_verdicts(cluster: Cluster) -> Iterator[BudgetVerdict]:
    for budget in cluster.budgets:
        allowed = allowance(cluster, budget).exactly
        is_known = budget.status or cluster.selected_by(budget).pods
        if not (is_known or cluster.saw_all_input_for(budget.object)):
            allowed = None  # The PDB may select pods in files that were not read.
        made_for = name_of(budget.object) if budget.made_by_operator else None
        target = cluster.owner_of(budget.object).name
        yield BudgetVerdict(budget.object.namespace, budget.name, allowed, made_for, target)


@cached
def pod_verdict(cluster: Cluster, pod: Pod) -> PodVerdict:
    if cluster.upgrade:
        return _verdict_in_upgrade(cluster, pod)
    first = next(iter(obstacles_of(cluster, pod)), None)
    eviction = eviction_in_drain(cluster, pod)
    may_be_refused = eviction != "allowed" and refusal_pins_node(cluster, pod)
    is_refused = may_be_refused and eviction != "unknown"
    # A refused eviction explains more than an obstacle that only delays the drain.
    is_decisive = first and first.verdict == "blocked"
    cause = refusal_of(cluster, pod) if may_be_refused and not is_decisive else first
    return PodVerdict(
        name=_name_of(pod),
        workload=_workload_of(pod),
        verdict=first.verdict if first else "drainable",
        reason=first.reason if first and is_decisive else None,
        eviction=eviction,
        is_refused=is_refused,
        why=cause.why if cause else "",
        is_in_doubt=(may_be_refused and not is_refused)
        or bool(first and first.verdict == "unknown"),
    )


def _verdict_in_upgrade(cluster: Cluster, pod: Pod) -> PodVerdict:
    first = next(iter(all_obstacles(cluster, pod)), None)
    verdict = first.verdict if first else "drainable"
    reason = first.reason if first and verdict == "blocked" else None
    eviction = "budget-exhausted" if reason == Reason.NO_REPLACEMENT else eviction_of(cluster, pod)
    return PodVerdict(
        name=_name_of(pod),
        workload=_workload_of(pod),
        verdict=verdict,
        reason=reason,
        eviction="unknown" if (verdict, eviction) == ("unknown", "allowed") else eviction,
        is_refused=verdict == "blocked",
        why=first.why if first else "",
        is_in_doubt=verdict == "unknown",
    )


def _name_of(pod: Pod) -> str:
    return f"{pod.subject.namespace}/{pod.name}" if pod.subject.namespace else pod.name


def _workload_of(pod: Pod) -> ObjectName:
    """Pods are grouped by their controller, even if the controller is not in the dump."""
    owner = pod.controller
    if owner and pod.subject is pod.object and not pod.is_mirror:
        return ObjectName(owner.kind, pod.subject.namespace, owner.name)
    return name_of(pod.subject)


def all_obstacles(cluster: Cluster, pod: Pod) -> Sequence[Obstacle]:
    """Return what stops the autoscaler and the Eviction API at a pod, or else an upgrade."""
    if cluster.upgrade:
        return stalls_of(cluster, cluster.upgrade, pod)
    return [*obstacles_of(cluster, pod), *filter(None, [refusal_of(cluster, pod)])]


def obstacles_among(cluster: Cluster, pods: Iterable[Pod]) -> tuple[LocatedObstacle, ...]:
    found: dict[tuple[str, str], Obstacle] = {}
    for pod in pods:
        for obstacle in all_obstacles(cluster, pod):
            found.setdefault((obstacle.why, obstacle.fix_hint), obstacle)
    return tuple(map(located, found.values()))


def located(obstacle: Obstacle) -> LocatedObstacle:
    location = None if obstacle.place.object.live else locate(obstacle.place)
    return LocatedObstacle(obstacle.reason, obstacle.why, obstacle.fix_hint, location=location)


def workload_verdict(cluster: Cluster, workload: Workload) -> WorkloadVerdict:
    pods = [pod for pod in workload.pods if cluster.size(pod).least != 0] or workload.pods
    if choice := cluster.upgrade:
        pods = [pod for pod in pods if is_on_chosen_node(cluster, choice, pod)]
    verdicts = [pod_verdict(cluster, pod) for pod in pods]
    verdict, reason = worst_verdict(verdicts)
    return WorkloadVerdict(
        object=name_of(workload.object),
        target=cluster.owner_of(workload.object).name,
        pods=cluster.total_size(pods).least,
        verdict=verdict,
        reason=reason,
        eviction=worst_eviction(verdicts),
        is_refused=any(pod.is_refused for pod in verdicts),
        is_in_doubt=any(pod.is_in_doubt for pod in verdicts),
        obstacles=obstacles_among(cluster, pods),
        live=workload.object.live,
        scale_range=scale_range(cluster, workload),
    )


def scale_range(cluster: Cluster, workload: Workload) -> tuple[int | None, int | None]:
    least, most = cluster.total_size(workload.pods)
    # `cluster.size` gives the smallest size above zero, so scaling to zero is checked here.
    can_idle = any(map(scales_to_zero, cluster.hpas_of(workload.object)))
    return 0 if can_idle else least, most


def worst_eviction(pods: Iterable[PodVerdict]) -> str:
    return min({pod.eviction for pod in pods}, key=_WORST_EVICTION_FIRST.index, default="allowed")


def worst_verdict(pods: Iterable[PodVerdict]) -> tuple[str, str | None]:
    """Return the worst verdict on any of the pods, and the reason for it."""
    worst = min(pods, key=lambda pod: WORST_VERDICT_FIRST.index(pod.verdict), default=None)
    return (worst.verdict, worst.reason) if worst else ("drainable", None)
