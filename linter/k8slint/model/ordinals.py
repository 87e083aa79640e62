"""Splits a StatefulSet's template into single pods, for selectors that match pods by ordinal."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from k8slint.core.selectors import Selector
from k8slint.core.values import integer
from k8slint.model.kinds import STATEFUL_SET, is_count
from k8slint.model.workloads import POD_INDEX, POD_NAME, Workload

_MAX_ORDINALS = 100


def highest_ordinal(selectors: Iterable[Selector]) -> int | None:
    """Return the highest ordinal that the selectors name, or None if none selects by ordinal."""
    endings = [
        value.rpartition("-")[2]
        for selector in selectors
        for requirement in selector.requirements
        if requirement.key in (POD_NAME, POD_INDEX)
        for value in requirement.values
    ]
    numbers = [int(end) for end in endings if is_count(end)]
    return max(numbers, default=0) if endings else None


def split_by_ordinal(workload: Workload, highest: int) -> Workload:
    """Return the workload with a pod for each ordinal up to `highest`, and one for all the rest."""
    if workload.object.group_kind != STATEFUL_SET or workload.pods is not workload.templates:
        return workload
    template = workload.templates[0]
    first = integer(workload.object.get("spec", "ordinals", "start")) or 0
    singles = max(0, highest - first + 1)
    if singles > _MAX_ORDINALS:
        return workload
    pods = []
    for index in range(singles + 1):
        ordinal = first + index
        labels = {POD_NAME: f"{workload.object.name}-{ordinal}", POD_INDEX: str(ordinal)}
        pod_set = replace(template.set, count=partial(_pod_count, index, index == singles))
        pods.append(replace(template, labels={**template.labels, **labels}, set=pod_set))
    return replace(workload, pods=tuple(pods))


def _pod_count(index: int, is_remainder: bool, replicas: int) -> int:
    remaining = max(0, replicas - index)
    return remaining if is_remainder else min(1, remaining)
