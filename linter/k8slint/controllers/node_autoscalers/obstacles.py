"""Describes what blocks the eviction of a pod or the removal of a node."""

from typing import Literal, NamedTuple

from k8slint.controllers.budgets.advice import explain_blockage, fix_hint_for, unready_pods_hint
from k8slint.controllers.budgets.disruption import allowance, blockage
from k8slint.core.objects import Place
from k8slint.core.wording import listed
from k8slint.model.budgets import Budget
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.keys import SAFE_TO_EVICT
from k8slint.model.pods import Pod

SAFE = (SAFE_TO_EVICT, "true")

Verdict = Literal["drainable", "waits", "blocked", "unknown"]
WORST_VERDICT_FIRST = ("blocked", "unknown", "waits", "drainable")


class Reason:
    """The reason codes. Those before `DoNotDisrupt` are Cluster Autoscaler's own."""

    CONTROLLER_NOT_FOUND = "ControllerNotFound"
    MIN_REPLICAS = "MinReplicasReached"
    WAITS = "WaitForCompletion"
    NOT_REPLICATED = "NotReplicated"
    SYSTEM_POD = "UnmovableKubeSystemPod"
    NOT_SAFE = "NotSafeToEvictAnnotation"
    LOCAL_STORAGE = "LocalStorageRequested"
    BUDGET = "NotEnoughPdb"
    SCALE_DOWN_DISABLED = "ScaleDownDisabledAnnotation"
    DO_NOT_DISRUPT = "DoNotDisrupt"
    MULTIPLE_BUDGETS = "MultiplePdbs"
    WEBHOOK = "EvictionWebhook"
    NOT_MANAGED = "NotManaged"
    POOL_SETTINGS = "ConsolidationDisabled"
    NO_SCALE_DOWN = "ScaleDownDisabled"
    # Only an upgrade has these reasons.
    NO_REPLACEMENT = "ReplacementNotReady"
    SLOW_TERMINATION = "SlowTermination"
    TOLERATES_CORDON = "ToleratesCordon"
    DRIFT_BUDGET = "NodePoolBudget"


class Obstacle(NamedTuple):
    reason: str
    place: Place
    why: str
    fix_hint: str = ""
    # The verdict is "unknown" if it depends on something that is not in the input.
    verdict: Verdict = "blocked"
    # The pod annotation that would remove the obstacle, as key and value.
    annotation: tuple[str, str] | None = None
    # This is true for a NodePool setting that still allows empty nodes to be removed.
    only_if_occupied: bool = False
    # If the verdict is unknown, this is the condition under which the pod does not block its node.
    unless: str = ""


def mark_safe(pod: Pod, annotation: tuple[str, str] = SAFE) -> str:
    """Return the fix hint for an obstacle that an annotation removes."""
    key, value = annotation
    verb = "add" if pod.metadata_at("annotations", key).value is None else "write"
    return f'{verb} `{key}: "{value}"` under {pod.annotations_field}'


def budget_obstacle(cluster: Cluster, pod: Pod) -> Obstacle | None:
    """Return an obstacle if one of the pod's PDBs allows no disruption, or may allow none."""
    if cluster.size(pod).least == 0:
        return None
    uncertain: Budget | None = None
    for budget in cluster.budgets_of(pod):
        exhausted = allowance(cluster, budget).exhausted
        if exhausted:
            return Obstacle(Reason.BUDGET, budget.limit_at, *_why_and_fix_hint(cluster, budget))
        if exhausted is None:
            uncertain = uncertain or budget
    if uncertain:
        why = (
            f"the number of evictions that {uncertain} allows depends on something that is not in "
            "the input"
        )
        return Obstacle(Reason.BUDGET, uncertain.limit_at, why, verdict="unknown")
    if cluster.may_have_other_budgets(pod):
        why = "a PDB may select it, depending on a label whose value is not known"
        return Obstacle(Reason.BUDGET, pod.metadata_at("labels"), why, verdict="unknown")
    return None


def overlap_obstacle(cluster: Cluster, pod: Pod) -> Obstacle:
    """Return the obstacle for a pod that several PDBs select."""
    budgets = cluster.budgets_of(pod)
    why = f"several PDBs select it: {listed(budget.name for budget in budgets[:6])}"
    fix_hint = "make sure that only one PDB selects it"
    return Obstacle(Reason.MULTIPLE_BUDGETS, budgets[0].selector_at, why, fix_hint=fix_hint)


@cached
def _why_and_fix_hint(cluster: Cluster, budget: Budget) -> tuple[str, str]:
    why = f"{budget} allows no disruption"
    if (blocked := blockage(cluster, budget)) is None:
        return why, "wait for its pods to become Ready" + unready_pods_hint(cluster, budget)
    return f"{why}: {explain_blockage(budget, blocked)}", fix_hint_for(cluster, budget, blocked)
