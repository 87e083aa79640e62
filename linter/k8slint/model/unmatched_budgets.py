"""Budgets that select no pod, and what each was probably meant for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from k8slint.core.selectors import LabelIndex, Selector
from k8slint.core.values import integer
from k8slint.model.budgets import Budget
from k8slint.model.caching import cached
from k8slint.model.catalog import ByHome
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod


@dataclass(frozen=True, slots=True)
class UnmatchedBudget:
    budget: Budget
    why: Literal["no selector", "workload's labels", "other namespace", "no match"]
    near_miss: Pod | None = None


def unmatched_budgets(cluster: Cluster) -> Iterator[UnmatchedBudget]:
    for budget in cluster.budgets:
        selection, status = cluster.selected_by(budget), budget.status or {}
        if budget.made_by_operator or selection.pods or selection.maybe:
            continue
        if integer(status.get("expectedPods")) or integer(status.get("currentHealthy")):
            continue  # The cluster sees pods that the dump lacks.
        if budget.selector:
            yield from _explained(cluster, budget, budget.selector)
        elif budget.spec.get("selector") in (None, {}, {"matchLabels": {}}):
            yield UnmatchedBudget(budget, "no selector")


def _explained(cluster: Cluster, budget: Budget, selector: Selector) -> Iterator[UnmatchedBudget]:
    home = cluster.catalog.home(budget.object)
    matching, labelled, first_unprotected = _near_misses(cluster, selector)
    # A workload that is scaled to zero has no pods in a dump, and an operator adds labels unseen.
    if matching.not_apart(home) or _templates(cluster)[2].not_apart(home):
        return
    near = [
        p for p in labelled.not_apart(home) if not cluster.may_hide_match(budget.object, p.subject)
    ]
    is_elsewhere = first_unprotected and not cluster.may_hide_match(
        budget.object, first_unprotected.subject
    )
    if near:
        yield UnmatchedBudget(budget, "workload's labels", near[0])
    elif is_elsewhere and selector.requirements:
        yield UnmatchedBudget(budget, "other namespace", first_unprotected)
    elif cluster.is_whole_around(budget.object):
        yield UnmatchedBudget(budget, "no match")


@cached
def _near_misses(
    cluster: Cluster, selector: Selector
) -> tuple[ByHome[Pod], ByHome[Pod], Pod | None]:
    """In any namespace: the templates that match; the unprotected ones whose workload's own labels
    match; and the first that matches and is unprotected."""
    by_own_labels, by_workloads_labels, _ = _templates(cluster)
    matching = sorted((pod for pod, _ in by_own_labels.select(selector)), key=str)
    labelled = [
        pod
        for pod, certain in by_workloads_labels.select(selector)
        if certain and not (pod.finite or _is_protected(cluster, pod))
    ]
    first = next((pod for pod in matching if not _is_protected(cluster, pod)), None)
    return _by_home(cluster, matching), _by_home(cluster, sorted(labelled, key=str)), first


def _by_home(cluster: Cluster, pods: list[Pod]) -> ByHome[Pod]:
    return ByHome(pods, lambda pod: cluster.catalog.home(pod.subject))


def _is_protected(cluster: Cluster, template: Pod) -> bool:
    workload = cluster.workload_of(template.subject)
    return any(cluster.budgets_of(pod) for pod in (workload.pods if workload else ()))


@cached
def _templates(cluster: Cluster) -> tuple[LabelIndex[Pod], LabelIndex[Pod], ByHome[Pod]]:
    pods = cluster.templates
    opaque = [
        pod
        for workload in cluster.workloads
        if "." in workload.object.group and not workload.kind.selector
        for pod in workload.templates
    ]
    by_own_labels = LabelIndex(pods, lambda pod: pod.labels)
    return (
        by_own_labels,
        LabelIndex(pods, lambda pod: pod.subject.labels),
        _by_home(cluster, opaque),
    )
