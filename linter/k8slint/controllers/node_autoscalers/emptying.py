"""Simulates how a node autoscaler would move the pods off a node."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from k8slint.controllers.budgets.disruption import allowance
from k8slint.controllers.node_autoscalers.detection import autoscaler_of_node
from k8slint.controllers.node_autoscalers.interface import NodeAutoscaler
from k8slint.controllers.node_autoscalers.node_claims import is_being_removed
from k8slint.controllers.node_autoscalers.node_groups import NodeGroup, possible_groups
from k8slint.controllers.scheduler.dumps import (
    bound_pods,
    doubt_about_nodes,
    node_index_of,
    waiting_pods,
)
from k8slint.controllers.scheduler.filters import FilterSetting
from k8slint.controllers.scheduler.karpenter_moves import KarpenterMover
from k8slint.controllers.scheduler.moves import MovePlan, Mover, depends_on_others
from k8slint.controllers.scheduler.nodes import numbers_in
from k8slint.controllers.scheduler.offerings import spread_domains
from k8slint.controllers.scheduler.pinning import node_pin
from k8slint.controllers.scheduler.snapshot import Snapshot
from k8slint.core.grouping import grouped
from k8slint.core.values import text
from k8slint.core.wording import plural
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod


def plan_for(cluster: Cluster, name: str) -> MovePlan:
    number = node_index_of(cluster).number_of[name]
    plan = _mover_for(cluster, number).plan(number)
    if (doubt := doubt_about_nodes(cluster)) is None:
        return plan
    # A missing node may have room for a pod, and its pods may be in the way of another.
    unsure = [*plan.homeless, *filter(depends_on_others, plan.moves)]
    moves = {pod: to for pod, to in plan.moves.items() if pod not in unsure}
    return MovePlan(moves, {}, {**plan.doubtful, **{pod: [doubt] for pod in unsure}})


def removable_together(cluster: Cluster, names: Sequence[str]) -> list[str]:
    """Return the nodes that can be removed together, among those that can be removed alone.

    The result can be smaller, because the pods of several nodes may need the same free capacity.
    """
    fleet = node_index_of(cluster)
    by_mover = grouped((fleet.number_of[name] for name in names), partial(_mover_for, cluster))
    removable = sorted(
        number
        for mover, numbers in by_mover.items()
        # One node alone is known to be removable, even if that took a second order of its pods.
        for number in (numbers[1:] and mover.removable_together(numbers)) or numbers[:1]
    )
    # A node group shrinks only down to its minimum size.
    removed: Counter[NodeGroup] = Counter()
    found = []
    for node in map(fleet.nodes.__getitem__, removable):
        groups = possible_groups(cluster, node.object)
        if all(removed[group] < group.spare for group in groups):
            removed.update(groups)
            found.append(node.name)
    return found


def turns(cluster: Cluster, pods: Sequence[Pod]) -> Iterator[str]:
    """Yield a note for each PDB that makes a node's pods be evicted a few at a time.

    One allowed disruption is enough to start a drain, because further evictions are retried.
    """
    running = (pod for pod in pods if pod.phase == "Running" and not pod.deleting)
    pod_counts = Counter(budget for pod in running for budget in cluster.budgets_of(pod))
    for budget, count in pod_counts.items():
        if 0 < (allowed := allowance(cluster, budget).most) < count:
            yield (
                f"{count:,} of its pods share {budget}, which allows "
                f"{plural(allowed, 'eviction')} at a time, so they cannot all be evicted at once"
            )


def _mover_for(cluster: Cluster, number: int) -> Mover:
    return _mover(cluster, autoscaler_of_node(cluster, node_index_of(cluster).nodes[number].object))


@cached
def _mover(cluster: Cluster, autoscaler: NodeAutoscaler) -> Mover:
    fleet = node_index_of(cluster)
    simulation_options = autoscaler.simulation_options(cluster)
    placed = {
        pod: node
        for pod, node in bound_pods(cluster).items()
        if autoscaler.takes_room(cluster, pod)
    }
    uses_pools = simulation_options.uses_node_pools
    setting = FilterSetting(
        withheld=fleet.those(lambda node: not autoscaler.is_destination(cluster, node.object)),
        keeps_domains=simulation_options.keeps_domains,
        offered_domains=partial(spread_domains, cluster) if uses_pools else None,
    )
    must_reschedule = partial(autoscaler.must_reschedule, cluster)
    snapshot = Snapshot(cluster, fleet, placed)
    mover = (KarpenterMover if uses_pools else Mover)(snapshot, setting, must_reschedule)
    # Pods that are already Pending get the free capacity first.
    for pod in waiting_pods(cluster):
        is_unschedulable = pod.condition("PodScheduled").get("reason") == "Unschedulable"
        if is_unschedulable and not pod.deleting and autoscaler.takes_room(cluster, pod):
            # Karpenter keeps room for a DaemonSet's pod even on a node where it does not fit.
            pin = node_pin(pod) if uses_pools and pod.is_daemon else None
            name = pin.names[0] if pin else text(pod.status.get("nominatedNodeName"))
            mover.settle(pod, fleet.number_of.get(name))
    # So do the pods of the nodes that Karpenter is removing.
    for number in numbers_in(setting.withheld if uses_pools else 0):
        if is_being_removed(cluster, fleet.nodes[number].object):
            for pod in list(filter(must_reschedule, snapshot.pods_on[number])):
                mover.settle(pod)
    return mover
