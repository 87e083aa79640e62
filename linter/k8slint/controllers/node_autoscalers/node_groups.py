"""Finds the node group of each node of a dump, and whether that group can shrink or grow."""

import re
from collections import Counter
from typing import NamedTuple

from k8slint.controllers.node_autoscalers.interface import Candidacy
from k8slint.controllers.scheduler.taints import taint_keys
from k8slint.core.objects import Object
from k8slint.core.values import text
from k8slint.core.wording import plural
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.keys import POOL_LABEL
from k8slint.model.kinds import CONFIG_MAP, NODE

_STATUS = "cluster-autoscaler-status"
_CONTROL_PLANE_LABELS = {
    f"node-role.kubernetes.io/{role}" for role in ("control-plane", "controlplane", "master")
}
# For each label that names a node's group, how the provider builds the group's full name from it.
_GROUP_NAMES = {
    "eks.amazonaws.com/nodegroup": r"eks-{}-[0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}",
    "alpha.eksctl.io/nodegroup-name": r"eksctl-.+-nodegroup-{}-NodeGroup-\w+",
    "kubernetes.azure.com/agentpool": r"aks-{}-\d+-vmss",
    "agentpool": r"aks-{}-\d+-vmss",
    "cloud.google.com/gke-nodepool": r"gke-.+-{}-[0-9a-f]{{8}}-grp",
    "kops.k8s.io/instancegroup": r"{}\..+",
    "hcloud/node-group": "{}",
}
# Other providers, and people who label their own nodes, use keys with these endings.
_GROUP_LABEL = re.compile(r"(?:^|/)(?:(?:node[-_]?)?pool|node[-_]?group)(?:[-_]name)?$")


class NodeGroup(NamedTuple):
    name: str
    size: int
    minimum: int
    maximum: int

    @property
    def spare(self) -> int:
        """The number of nodes that the group can lose."""
        return max(0, self.size - self.minimum)


def group_name(node: Object) -> str | None:
    """Return the name of a node's NodePool, node group or node pool, as its labels give it."""
    labels = node.labels
    keys = (POOL_LABEL, *_GROUP_NAMES, *sorted(filter(_GROUP_LABEL.search, labels)))
    return next(filter(None, map(labels.get, keys)), None)


def why_never_removed(node: Object) -> str:
    """Return why no node autoscaler removes or copies a node, or an empty string."""
    labels = node.labels
    taints = taint_keys(node)
    compute_type = labels.get("eks.amazonaws.com/compute-type")
    if compute_type in ("fargate", "hybrid"):
        kind = "a Fargate node" if compute_type == "fargate" else "an EKS hybrid node"
    elif labels.get("type") == "virtual-kubelet" or "virtual-kubelet.io/provider" in taints:
        kind = "a virtual node"
    elif POOL_LABEL not in labels and not _CONTROL_PLANE_LABELS.isdisjoint({*labels, *taints}):
        kind = "a control plane node"
    else:
        return ""
    return f"it is {kind}, which no node autoscaler removes"


@cached
def node_groups(cluster: Cluster) -> list[NodeGroup]:
    """Return the groups in Cluster Autoscaler's status, which is YAML from 1.30 and text before."""
    config_maps = cluster.catalog.named(CONFIG_MAP, _STATUS)
    status = text(config_maps[0].get("data", "status")) if len(config_maps) == 1 else ""
    names = re.findall(r"""(?m)^[ \t-]*[Nn]ame:[ \t]*["']?([^\s"']+)""", status)
    sizes = [
        [int(number) for number in re.findall(rf"{field}(?:=|: )(\d{{1,9}})", status)]
        # The text repeats the target size under `ScaleUp`, where no parenthesis follows it.
        for field in (r"cloudProviderTarget(?!=\d+\))", "minSize", "maxSize")
    ]
    if any(len(numbers) != len(names) for numbers in sizes):
        return []
    return list(map(NodeGroup, names, *sizes))


def possible_groups(cluster: Cluster, node: Object) -> list[NodeGroup]:
    """Return the groups that a node may be in. The status does not list the nodes of a group."""
    return _membership(cluster).get(node.name, [])


@cached
def _membership(cluster: Cluster) -> dict[str, list[NodeGroup]]:
    groups = node_groups(cluster)
    nodes = cluster.catalog.all(NODE) if groups else ()
    named = {
        node.name: _groups_named_by(node, groups)
        for node in nodes
        if POOL_LABEL not in node.labels and not why_never_removed(node)
    }
    # A node whose name and labels tell nothing can only be in a group that still lacks nodes.
    found = Counter(own[0] for own in named.values() if len(own) == 1)
    incomplete = [group for group in groups if found[group] < group.size]
    return {name: own or incomplete for name, own in named.items()}


def _groups_named_by(node: Object, groups: list[NodeGroup]) -> list[NodeGroup]:
    def stem(group: NodeGroup) -> str:
        return group.name.rpartition("/")[2].removesuffix("-grp")

    prefixes = [
        group
        for group in groups
        if node.name.startswith(stem(group) if stem(group).endswith("-vmss") else f"{stem(group)}-")
    ]
    if prefixes:
        return [max(prefixes, key=lambda group: len(stem(group)))]
    labels = node.labels
    patterns = [
        pattern
        for key, template in _GROUP_NAMES.items()
        if (value := re.escape(labels.get(key, "")))
        for pattern in (template.format(value), value)
    ]
    return [
        group
        for group in groups
        if any(re.fullmatch(pattern, group.name.rpartition("/")[2]) for pattern in patterns)
    ]


def by_group_size(cluster: Cluster, node: Object) -> Candidacy | None:
    """Return why the size of a node's group keeps, or may keep, the node from being removed."""
    if not node_groups(cluster):
        return None
    groups = possible_groups(cluster, node)
    at_minimum = [group for group in groups if not group.spare]
    if not groups:
        return Candidacy(False, f"it is in none of the node groups that `{_STATUS}` lists")
    if not at_minimum:
        return None
    group = at_minimum[0]
    why = f"node group {group.name} is at its minimum size of {plural(group.minimum, 'node')}"
    if len(groups) == 1:
        return Candidacy(False, f"its {why}")
    if at_minimum == groups:
        return Candidacy(False, "every node group that it may be in is at its minimum size")
    return Candidacy(None, f"the {why}, and the dump does not show whether this node is in it")
