"""Says which nodes an upgrade drains, and which pods it evicts."""

from collections.abc import Sequence

from k8slint.core.grouping import grouped
from k8slint.core.selectors import NodeChoice
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import NODE
from k8slint.model.node_labels import Need, Needs, alternatives_of, can_be_satisfied, standard_key
from k8slint.model.pods import Pod


def is_evicted(pod: Pod) -> bool:
    """Return whether `kubectl drain --ignore-daemonsets` evicts a pod from its node."""
    is_daemon = pod.controller is not None and pod.controller.kind == "DaemonSet"
    return not (is_daemon or pod.is_mirror)


@cached
def is_chosen(cluster: Cluster, choice: NodeChoice, name: str) -> bool:
    labels = next((node.labels for node in cluster.catalog.named(NODE, name)), {})
    return choice.selector.matches(labels) is not False and name in (choice.names or (name,))


def _may_run_on(choice: NodeChoice, pod: Pod) -> bool:
    """Return whether a pod's node selector and node affinity allow a node with these labels."""
    chosen = [
        Need(standard_key(key), operator, values)
        for key, operator, values in choice.selector.requirements
    ]

    def is_possible(needs: Needs) -> bool:
        known = (need for need in (*needs, *chosen) if need.is_known)
        return all(map(can_be_satisfied, grouped(known, lambda need: need.key).values()))

    return not chosen or any(map(is_possible, alternatives_of(pod)))


def is_on_chosen_node(cluster: Cluster, choice: NodeChoice, pod: Pod) -> bool:
    """Return whether a live pod runs on a chosen node, or a pod from a manifest may run there."""
    if pod.live or cluster.catalog.named(NODE, pod.node_name):
        return bool(pod.node_name) and is_chosen(cluster, choice, pod.node_name)
    return _may_run_on(choice, pod)


@cached
def evicted_pods(cluster: Cluster, choice: NodeChoice) -> Sequence[Pod]:
    return [
        pod
        for pod in cluster.pods
        if is_evicted(pod) and cluster.size(pod).least != 0
        if is_on_chosen_node(cluster, choice, pod)
    ]
