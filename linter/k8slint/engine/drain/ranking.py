"""Finds the workloads that block nodes, and the nodes that fixing each one would free."""

from collections.abc import Iterator, Sequence

from k8slint.controllers.node_autoscalers.emptying import removable_together
from k8slint.core.drain import NodeVerdict, PinningWorkload, Saving
from k8slint.core.results import ObjectName
from k8slint.core.settings import Settings
from k8slint.engine.drain.nodes import pods_by_node
from k8slint.engine.drain.verdicts import obstacles_among, pod_verdict
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod


def pinning_workloads(
    cluster: Cluster, nodes: Sequence[NodeVerdict], settings: Settings
) -> Iterator[PinningWorkload]:
    pinning: dict[ObjectName, list[Pod]] = {}
    pinned_alone: dict[ObjectName, list[NodeVerdict]] = {}
    for node in sorted(nodes, key=lambda node: node.name):
        for pod in pods_by_node(cluster)[node.name]:
            if (verdict := pod_verdict(cluster, pod)).pins:
                pinning.setdefault(verdict.workload, []).append(pod)
        pinned_by = {pod.workload for pod in node.pods if pod.pins or pod.is_in_doubt}
        if len(pinned_by) == 1 and not node.obstacles:
            pinned_alone.setdefault(pinned_by.pop(), []).append(node)
    for workload, pods in pinning.items():
        alone = pinned_alone.get(workload, [])
        yield PinningWorkload(
            workload,
            cluster.targets[0].name,
            saving=saving_of(cluster, alone, settings),
            nodes_perhaps_freed=tuple(
                node.name
                for node in alone
                if cluster.settings.placement and not cluster.upgrade
                if node.placement.allows_removal is None
            ),
            nodes_pinned_alone=tuple(node.name for node in alone),
            nodes_pinned=len({pod.node_name for pod in pods}),
            obstacles=obstacles_among(cluster, pods),
        )


def _freed(cluster: Cluster, nodes: Sequence[NodeVerdict]) -> Sequence[NodeVerdict]:
    """Return those of the nodes that the autoscaler could remove one after another."""
    if not cluster.settings.placement:
        return [node for node in nodes if node.placement.is_considered is not False]
    free = {node.name: node for node in nodes if node.placement.allows_removal}
    return [free[name] for name in removable_together(cluster, list(free))]


def saving_of(cluster: Cluster, unblocked: Sequence[NodeVerdict], settings: Settings) -> Saving:
    """Return what the autoscaler could remove if nothing blocked these nodes."""
    nodes = _freed(cluster, unblocked)
    prices = [cluster.settings.prices.get(node.instance_type or "") for node in nodes]
    is_priced = cluster.settings.prices and None not in prices
    return Saving(
        nodes=tuple(node.name for node in nodes),
        cpu=round(sum(node.cpu.allocatable or 0 for node in nodes), 3),
        memory=sum(node.memory.allocatable or 0 for node in nodes),
        price=round(sum(filter(None, prices)), 6) if is_priced else None,
        price_unit=settings.configuration.value.get("price-unit", "")
        if settings.configuration
        else "",
    )
