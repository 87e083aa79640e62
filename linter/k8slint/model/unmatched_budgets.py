"""Finds PDBs that select no pod, and the workload that each was probably meant for."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from typing import Literal, NamedTuple

from k8slint.core.grouping import grouped
from k8slint.core.objects import Object
from k8slint.core.selectors import LabelIndex, Requirement, Selector
from k8slint.core.targets import Target
from k8slint.core.values import integer, string_map
from k8slint.core.wording import edit_distance
from k8slint.model.budgets import Budget
from k8slint.model.caching import cached
from k8slint.model.catalog import ByHome
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod
from k8slint.model.selection import unmet_requirements

# Matches the labels that programs commonly put on running pods, such as `spilo-role`.
_SET_AT_RUN_TIME = re.compile(r"role|leader|active|master|primary", re.IGNORECASE)


class UnmatchedBudget(NamedTuple):
    budget: Budget
    why: Literal[
        "no selector", "workload's labels", "typo", "other namespace", "unprotected", "no match"
    ]
    near_miss: Pod | None = None
    # For a typo, the selector's requirement, and the key and value of the label that was meant.
    mistyped: tuple[Requirement, str, str] | None = None


def unmatched_budgets(cluster: Cluster) -> Iterator[UnmatchedBudget]:
    for budget in cluster.budgets:
        selection = cluster.selected_by(budget)
        status = budget.status or {}
        if budget.made_by_operator or selection.pods or selection.maybe:
            continue
        if integer(status.get("expectedPods")) or integer(status.get("currentHealthy")):
            continue  # The status counts pods that are missing from the dump.
        if budget.selector:
            yield from _explained(cluster, budget, budget.selector)
        elif budget.spec.get("selector") in (None, {}, {"matchLabels": {}}):
            yield UnmatchedBudget(budget, "no selector")


def _explained(cluster: Cluster, budget: Budget, selector: Selector) -> Iterator[UnmatchedBudget]:
    home = cluster.catalog.home(budget.object)
    matching, labelled, first_unprotected = _near_misses(cluster, selector)
    # A workload that is scaled to zero has no pods in a dump.
    if matching.possibly_together(home):
        return
    may_be_coincidence = partial(cluster.may_hide_match, budget.object)
    near = [pod for pod in labelled.possibly_together(home) if not may_be_coincidence(pod.subject)]
    is_elsewhere = first_unprotected and not may_be_coincidence(first_unprotected.subject)
    if near:
        yield UnmatchedBudget(budget, "workload's labels", near[0])
    elif typo := next(_typos(cluster, budget, selector), None):
        yield typo
    elif is_elsewhere and selector.requirements:
        yield UnmatchedBudget(budget, "other namespace", first_unprotected)
    # An operator may add matching labels that are not in the manifest.
    elif _templates(cluster).with_unknown_labels.possibly_together(home):
        meant = _unprotected_in_release(cluster, budget, selector)
        if meant and _is_named_after(cluster, budget, meant):
            yield UnmatchedBudget(budget, "unprotected", meant)
    elif unprotected := _unprotected_in_release(cluster, budget, selector):
        yield UnmatchedBudget(budget, "unprotected", unprotected)
    elif cluster.saw_all_input_for(budget.object):
        yield UnmatchedBudget(budget, "no match")


def _unprotected_in_release(cluster: Cluster, budget: Budget, selector: Selector) -> Pod | None:
    """Return the workload without a PDB that is most like a PDB of the same release or overlay."""
    target = cluster.owner_of(budget.object)
    chart = _chart_of(budget.object)
    # Plain files may be only a part of an application, unless they are the output of Helm.
    is_release = bool(chart) or not (target.loose or budget.object.live)
    is_whole = not target.partial or "/charts/" in chart
    if not (is_release and is_whole) or _names_operator(target, selector):
        return None
    neighbours = _templates_by_target(cluster).get(target, ())
    if any(_may_match_at_run_time(selector, pod) for pod in neighbours):
        return None
    candidates = [
        pod
        for pod in neighbours
        if pod.is_long_running
        and pod.controller
        # The PDB of a subchart is not meant for the pods of its parent or its siblings.
        and _chart_of(pod.subject).startswith(chart)
        and not (pod.stays_with_node or cluster.size(pod).least == 0)
        and not (_is_protected(cluster, pod) or cluster.may_have_other_budgets(pod))
        and cluster.together(budget.object, pod.subject)
        and not cluster.may_hide_match(budget.object, pod.subject)
    ]
    words = _words_in(budget.name, *(" ".join(each.values) for each in selector.requirements))

    def likeness(pod: Pod) -> tuple[bool, int, int]:
        own = _words_in(pod.subject.name, *pod.labels.values())
        return pod.subject.name == budget.name, len(words & own), -len(own)

    best = max(candidates, key=likeness, default=None)
    if best is None or _is_named_after(cluster, budget, best):
        return best
    # The platform runs pods in `kube-system` that are in no repository, such as those of CoreDNS.
    # A Service for the PDB's pods also suggests that something else creates them.
    services = _service_selectors(cluster).get(target, ())
    has_service = any(labels and selector.matches(labels) for labels in services)
    return None if has_service or budget.object.namespace == "kube-system" else best


def _is_named_after(cluster: Cluster, budget: Budget, pod: Pod) -> bool:
    workload = cluster.workload_of(pod.subject)
    has_same_name = budget.name.removesuffix("-pdb") == pod.subject.name
    return has_same_name and workload is not None and not workload.has_unseen_labels


@cached
def _service_selectors(cluster: Cluster) -> dict[Target, list[Mapping[str, str]]]:
    services = grouped(cluster.objects("", "Service"), cluster.owner_of)
    return {
        target: [string_map(service.spec.get("selector")) for service in own]
        for target, own in services.items()
    }


def _chart_of(obj: Object) -> str:
    """Return the chart in an object's `# Source:` comment, such as `shop/charts/redis/`."""
    source = re.search(r"^# Source: (.*?/)templates/", obj.document.text, re.MULTILINE)
    return source[1] if source else ""


def _words_in(*texts: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", " ".join(texts).lower()))


def _names_operator(target: Target, selector: Selector) -> bool:
    """Return whether a selector seems to be for the pods of one of the target's custom objects."""
    written = str(selector).lower()
    kinds = {obj.group_kind for obj in target.objects} | {obj.group_kind for obj in target.unread}
    # Flagger copies a Deployment, and adds this suffix to the labels of the copy.
    if ("flagger.app", "Canary") in kinds and "-primary" in written:
        return True
    return any(
        kind.lower() in written
        for group, kind in kinds
        if "." in group and (kind == "Gateway" or not group.endswith(".k8s.io"))
    )


def _may_match_at_run_time(selector: Selector, pod: Pod) -> bool:
    """Return whether a pod lacks only labels that it may get when it becomes the leader."""
    failing = unmet_requirements(selector, pod.labels)
    return all(each.key not in pod.labels and _SET_AT_RUN_TIME.search(each.key) for each in failing)


@cached
def _templates_by_target(cluster: Cluster) -> dict[Target, list[Pod]]:
    return grouped(cluster.templates, lambda pod: cluster.owner_of(pod.subject))


def _typos(cluster: Cluster, budget: Budget, selector: Selector) -> Iterator[UnmatchedBudget]:
    """Yield likely typos, by comparing a selector with unprotected workloads of the PDB's name."""
    same_name = _templates_by_name(cluster).get(budget.name)
    if same_name is None:
        return
    for pod in same_name.closest(cluster.catalog.home(budget.object)):
        failing = unmet_requirements(selector, pod.labels)
        if len(failing) != 1 or failing[0].operator != "In" or _is_protected(cluster, pod):
            continue
        for (key, value), wanted in product(pod.labels.items(), failing[0].values):
            if edit_distance(key, failing[0].key) + edit_distance(value, wanted) <= 2:
                yield UnmatchedBudget(budget, "typo", pod, (failing[0], key, value))


@cached
def _templates_by_name(cluster: Cluster) -> dict[str, ByHome[Pod]]:
    found = grouped(cluster.templates, lambda pod: pod.subject.name)
    return {name: _by_home(cluster, pods) for name, pods in found.items()}


@cached
def _near_misses(
    cluster: Cluster, selector: Selector
) -> tuple[ByHome[Pod], ByHome[Pod], Pod | None]:
    """Return three results for a selector, from all namespaces.

    They are the templates that match, the unprotected templates whose workload's own labels match,
    and the first unprotected template that matches.
    """
    templates = _templates(cluster)
    matching = sorted((pod for pod, _ in templates.by_pod_labels.select(selector)), key=str)
    labelled = [
        pod
        for pod, certain in templates.by_workload_labels.select(selector)
        if certain and not (pod.finite or _is_protected(cluster, pod))
    ]
    first = next((pod for pod in matching if not _is_protected(cluster, pod)), None)
    return _by_home(cluster, matching), _by_home(cluster, sorted(labelled, key=str)), first


def _by_home(cluster: Cluster, pods: list[Pod]) -> ByHome[Pod]:
    return ByHome(pods, lambda pod: cluster.catalog.home(pod.subject))


def _is_protected(cluster: Cluster, template: Pod) -> bool:
    workload = cluster.workload_of(template.subject)
    return any(cluster.budgets_of(pod) for pod in (workload.pods if workload else ()))


class _TemplateIndexes(NamedTuple):
    by_pod_labels: LabelIndex[Pod]
    by_workload_labels: LabelIndex[Pod]
    # The templates of workloads whose operator may add labels.
    with_unknown_labels: ByHome[Pod]


@cached
def _templates(cluster: Cluster) -> _TemplateIndexes:
    unknown: list[Pod] = []
    known: list[Pod] = []
    for workload in cluster.workloads:
        (unknown if workload.has_unseen_labels else known).extend(workload.templates)
    return _TemplateIndexes(
        by_pod_labels=LabelIndex(cluster.templates, lambda pod: pod.labels),
        by_workload_labels=LabelIndex(known, lambda pod: pod.subject.labels),
        with_unknown_labels=_by_home(cluster, unknown),
    )
