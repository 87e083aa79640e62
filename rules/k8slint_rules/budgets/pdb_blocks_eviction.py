from collections.abc import Iterator

from k8slint import (
    Blockage,
    Budget,
    Cluster,
    Edit,
    Finding,
    Fix,
    Related,
    Severity,
    blockage,
    plural,
    replicas_needed,
    rule,
)

_WHEN = {
    "always": "never allows an eviction",
    "at minimum scale": "allows no eviction at minimum scale",
    "while a job runs": "allows no eviction while a Job runs",
    "now": "allows no eviction at present",
}


@rule("pdb-blocks-eviction", Severity.ERROR)
def pdb_blocks_eviction(cluster: Cluster) -> Iterator[Finding]:
    """A PodDisruptionBudget allows no disruption.

    ## Why it matters

    No autoscaler can remove a node that runs one of its pods, and `kubectl drain` and node
    upgrades wait on it for ever. `safe-to-evict` does not get past a budget. Percentages round
    up, so 66% of two pods is two.

    It is a warning if the budget blocks only at an autoscaler's minimum, only while a Job runs,
    only while pods in a dump are unhealthy, or if an operator makes it.

    ## Example

    ```yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: basket}
    spec:
      replicas: 2
      selector: {matchLabels: {app: basket}}
      template:
        metadata: {labels: {app: basket}}
        spec: {containers: [{name: basket, image: basket}]}
    ---
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: basket}
    spec:
      minAvailable: 66%
      selector: {matchLabels: {app: basket}}
    ```

    ## Fix

    `maxUnavailable: 1` lets a node go at any number of replicas.

    ```diff
    -  minAvailable: 66%
    +  maxUnavailable: 1
    ```

    ## References

    - https://kubernetes.io/docs/tasks/run-application/configure-pdb/
    """
    for budget in cluster.budgets:
        if (blocked := blockage(cluster, budget)) is None:
            continue
        made = budget.made_by_operator
        name = (
            f"{budget}, made for {budget.object.kind} {budget.object.name},"
            if made
            else str(budget)
        )
        yield Finding(
            budget.limit_at,
            f"{name} {_WHEN[blocked.when]}",
            label=made.why if made else _arithmetic(budget, blocked),
            consequence="Karpenter keeps every node that runs one of these pods."
            if all(pod.is_daemon for pod in blocked.pods)
            else "No autoscaler can remove a node that runs one of these pods, "
            "and upgrades stall on it.",
            help=made.cure if made else _cure(cluster, budget, blocked),
            related=[] if made else _sizes(cluster, blocked),
            severity=Severity.ERROR if blocked.when == "always" and not made else Severity.WARNING,
            key=budget.name if made else "",
            causes=[("no scale", budget, blocked.when == "while a job runs")]
            if blocked.tally.unscalable
            else [],
            fix=None if made or blocked.when == "now" else _loosen(cluster, budget, blocked),
        )


def _arithmetic(budget: Budget, blocked: Blockage) -> str:
    limit, tally = budget.limit, blocked.tally
    if limit is None or not limit.field:
        return "with neither `minAvailable` nor `maxUnavailable`, it allows nothing"
    if tally.unscalable:
        return f"this needs a scale, and {tally.unscalable[0].subject} has none"
    if blocked.when == "now":
        return (
            f"{tally.healthy} of {plural(tally.expected, 'pod')} are healthy, "
            f"and {tally.must_stay} must stay"
        )
    if not tally.expected:
        return "this counts controllers' replicas, and its pods have no controller"
    if not tally.is_exact or limit.field == "maxUnavailable":
        return "every pod must stay"
    if tally.must_stay > tally.healthy:
        return f"{tally.must_stay} must stay, and it selects only {plural(tally.healthy, 'pod')}"
    everyone = {1: "the only pod", 2: "both pods"}.get(tally.healthy, f"all {tally.healthy} pods")
    if limit.is_percentage and limit.amount < 100:
        return (
            f"{limit.written} of {tally.expected} rounds up to {tally.must_stay}, "
            f"so {everyone} must stay"
        )
    return f"{everyone} must stay"


def _has_scales(cluster: Cluster, budget: Budget) -> bool:
    owners = [pod.controller for pod in cluster.selected_by(budget).pods]
    return all(owner and cluster.scales.exists(owner.group_kind) for owner in owners)


def _cure(cluster: Cluster, budget: Budget, blocked: Blockage) -> str:
    if blocked.when == "now":
        return "find out why its pods are not Ready"
    if not _has_scales(cluster, budget):
        if blocked.tally.healthy == 1 or not blocked.tally.is_exact:
            return "remove the budget, or use a whole `minAvailable` below the number of pods"
        return f"use `minAvailable: {blocked.tally.healthy - 1}`, or narrow the selector"
    needed = replicas_needed(budget.limit) if budget.limit else None
    if needed is None or blocked.tally.unscalable:
        return "use `maxUnavailable: 1`"
    more = (
        "raise the autoscaler's minimum to"
        if blocked.when == "at minimum scale"
        else "run at least"
    )
    return f"use `maxUnavailable: 1`, or {more} {needed} replicas"


def _sizes(cluster: Cluster, blocked: Blockage) -> list[Related]:
    counts: dict[object, int | None] = {}
    for pod in blocked.pods:
        least, before = cluster.size(pod).least, counts.get(pod.subject, 0)
        counts[pod.subject] = None if least is None or before is None else before + least
    related = []
    for pod in sorted({pod.subject: pod for pod in blocked.pods}.values(), key=str):
        count = counts[pod.subject]
        scalers = [each for each in cluster.scalers_of(pod.subject) if each.is_horizontal]
        if count is None or pod.object is pod.subject:
            related.append(Related(pod.subject.at(), f"it selects {pod.subject}"))
        elif scalers and not pod.live:
            text = f"{scalers[0]} can take {pod.subject} down to {plural(count, 'pod')}"
            related.append(Related(scalers[0].minimum_at, text))
        else:
            place = pod.set.replicas_at or pod.subject.at("spec", "replicas")
            related.append(Related(place, f"{pod.subject} runs {plural(count, 'pod')}"))
    return related


def _loosen(cluster: Cluster, budget: Budget, blocked: Blockage) -> Fix | None:
    if not _has_scales(cluster, budget):
        return None
    edits = [Edit("set", budget.object.at("spec", "maxUnavailable"), 1)]
    if budget.limit and budget.limit.field == "minAvailable":
        edits = [Edit("rename", budget.limit_at, "maxUnavailable"), *edits]
    risk = (
        "the only pod may be evicted"
        if blocked.tally.healthy == 1
        else "one pod at a time may be evicted"
    )
    return Fix("use `maxUnavailable: 1`", edits, risk)
