"""Finds the priority of a pod."""

from typing import NamedTuple

from k8slint.core.objects import Object
from k8slint.core.values import integer, text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import PRIORITY_CLASS
from k8slint.model.pods import Pod

_SYSTEM_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}


class Priority(NamedTuple):
    value: int
    # The PriorityClass that sets the value, if it is in the input.
    source: Object | None = None


def priority_of(cluster: Cluster, pod: Pod) -> Priority | None:
    """Return a pod's priority, or None if its PriorityClass is unknown."""
    name = text(pod.spec.get("priorityClassName"))
    if pod.live and (recorded := integer(pod.spec.get("priority"))) is not None:
        return Priority(recorded)
    if name in _SYSTEM_PRIORITIES:
        return Priority(_SYSTEM_PRIORITIES[name])
    if not name:
        return _default_priority(cluster) if pod.set.spec else None
    source = cluster.catalog.find(pod.subject, PRIORITY_CLASS, name)
    value = integer(source.get("value")) if source else None
    return None if value is None else Priority(value, source)


@cached
def _default_priority(cluster: Cluster) -> Priority:
    defaults = [
        Priority(value, source)
        for source in cluster.catalog.all(PRIORITY_CLASS)
        if source.get("globalDefault") is True
        and (value := integer(source.get("value"))) is not None
    ]
    return min(defaults, key=lambda priority: priority.value, default=Priority(0))
