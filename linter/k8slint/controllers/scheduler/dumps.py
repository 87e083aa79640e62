"""Builds snapshots of a dump's nodes and pods, optionally with nodes that could be added."""

from k8slint.controllers.scheduler.filter_reasons import Doubt
from k8slint.controllers.scheduler.nodes import Node, NodeIndex, NodeSet, read_node
from k8slint.controllers.scheduler.snapshot import Snapshot
from k8slint.controllers.scheduler.taints import Taint
from k8slint.core.wording import listed
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.keys import HOSTNAME
from k8slint.model.kinds import NODE, POD
from k8slint.model.pods import Pod

# These taints describe the current state of a node, so a new node does not have them.
_TEMPORARY_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupt",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
)


@cached
def node_index_of(cluster: Cluster) -> NodeIndex:
    by_name = {node.name: node for node in reversed(cluster.catalog.all(NODE))}
    return NodeIndex([read_node(by_name[name]) for name in sorted(by_name)])


@cached
def bound_pods(cluster: Cluster) -> dict[Pod, int]:
    """Return the pods that use resources on a node, each with the number of that node."""
    numbers = node_index_of(cluster).number_of
    named = ((pod, pod.node_name) for pod in cluster.pods if pod.object)
    return {pod: numbers[name] for pod, name in named if name in numbers and not pod.finished}


def lacks_pods(cluster: Cluster) -> bool:
    """Return whether a dump has nodes, but was made without asking for pods."""
    return not cluster.lists(POD)


@cached
def missing_nodes(cluster: Cluster) -> dict[str, None]:
    """Return the names of the nodes that run pods of the dump, but are not in it."""
    numbers = node_index_of(cluster).number_of
    names = {
        name
        for pod in cluster.pods
        if pod.live and (name := pod.node_name) and name not in numbers
        # A drain leaves some pods behind, and they outlive their node for a minute or so.
        if not (numbers and (pod.finished or pod.deleting or pod.stays_with_node))
    }
    return dict.fromkeys(sorted(names))


@cached
def doubt_about_nodes(cluster: Cluster) -> Doubt | None:
    if not node_index_of(cluster).nodes:
        return Doubt("the dump contains no nodes", "nodes")
    if names := missing_nodes(cluster):
        return Doubt(
            f"some pods run on nodes that the dump lacks ({listed(names, most=3)})", "nodes"
        )
    return None


@cached
def waiting_pods(cluster: Cluster) -> list[Pod]:
    """Return the pods of a dump that have no node yet."""
    pods = (pod for pod in cluster.pods if pod.live and not pod.spec.get("nodeName"))
    return sorted(
        (pod for pod in pods if not pod.finished),
        key=lambda pod: (pod.subject.namespace or "", pod.name),
    )


@cached
def current_snapshot(cluster: Cluster) -> Snapshot:
    return Snapshot(cluster, node_index_of(cluster), bound_pods(cluster))


def lasting_taints(node: Node) -> tuple[Taint, ...]:
    """Return the taints that a new node of the same group would have too."""
    return tuple(taint for taint in node.taints if not taint.key.startswith(_TEMPORARY_TAINTS))


def with_new_nodes(cluster: Cluster, models: NodeSet) -> tuple[Snapshot, NodeSet]:
    """Return a snapshot with one new node for each shape in `models`, and the set of new nodes.

    A new node runs the same DaemonSet and static pods as the node that it is copied from.
    """
    snapshot = current_snapshot(cluster)
    nodes = list(snapshot.fleet.nodes)
    shapes: dict[object, int] = {}
    copies: dict[Pod, int] = {}
    for number, node in enumerate(snapshot.fleet.nodes):
        taints = lasting_taints(node)
        labels = {key: value for key, value in node.labels.items() if key != HOSTNAME}
        shape = frozenset(labels.items()), taints, frozenset(node.allocatable.items())
        if models >> number & 1 and shapes.setdefault(shape, number) == number:
            node_pods = (pod for pod in snapshot.pods_on[number] if pod.stays_with_node)
            copies |= dict.fromkeys(node_pods, len(nodes))
            name = f"new {node.name}"
            labels[HOSTNAME] = name
            nodes.append(node._replace(name=name, labels=labels, taints=taints, is_cordoned=False))
    fleet = NodeIndex(nodes)
    return Snapshot(cluster, fleet, bound_pods(cluster), copies), fleet.all & ~snapshot.fleet.all
