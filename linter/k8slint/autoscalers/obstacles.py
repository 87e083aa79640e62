"""What keeps a pod on its node."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from k8slint.autoscalers.disruption import allowance
from k8slint.core.objects import Place
from k8slint.model.budgets import Budget
from k8slint.model.cluster import Cluster
from k8slint.model.pods import LocalVolume, Pod

Verdict = Literal["drainable", "waits", "blocked", "unknown"]


class Reason:
    """Cluster Autoscaler's own names. Karpenter has none, so the last two are k8slint's."""

    CONTROLLER_NOT_FOUND = "ControllerNotFound"
    MIN_REPLICAS = "MinReplicasReached"
    WAITS = "WaitForCompletion"
    NOT_REPLICATED = "NotReplicated"
    SYSTEM_POD = "UnmovableKubeSystemPod"
    NOT_SAFE = "NotSafeToEvictAnnotation"
    LOCAL_STORAGE = "LocalStorageRequested"
    BUDGET = "NotEnoughPdb"
    DO_NOT_DISRUPT = "DoNotDisrupt"
    MULTIPLE_BUDGETS = "MultiplePdbs"


@dataclass(frozen=True, slots=True)
class Obstacle:
    reason: str
    pod: Pod
    place: Place
    why: str
    cure: str
    # "unknown" where it depends on something that the input does not say.
    verdict: Verdict = "blocked"
    volumes: Sequence[LocalVolume] = ()


def budget_obstacle(cluster: Cluster, pod: Pod) -> Obstacle | None:
    """A budget on the pod that allows no disruption, or may allow none."""
    if cluster.size(pod).least == 0:
        return None
    doubtful: Budget | None = None
    for budget in cluster.budgets_of(pod):
        exhausted = allowance(cluster, budget).exhausted
        if exhausted:
            why = f"{budget} allows no disruption"
            return Obstacle(Reason.BUDGET, pod, budget.limit_at, why, budget_cure(budget))
        if exhausted is None:
            doubtful = doubtful or budget
    if doubtful:
        why = f"what {doubtful} allows depends on something that the input does not say"
        return Obstacle(Reason.BUDGET, pod, doubtful.limit_at, why, "", "unknown")
    if cluster.may_have_other_budgets(pod):
        why = "whether a budget selects it depends on a label whose value is not known"
        return Obstacle(Reason.BUDGET, pod, pod.metadata_at("labels"), why, "", "unknown")
    return None


def budget_cure(budget: Budget) -> str:
    if budget.made_by_operator:
        return budget.made_by_operator.cure
    return "let the budget allow one disruption; `k8slint check` says how"
