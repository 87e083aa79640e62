"""Finds the resources and host ports that DaemonSets use on every node."""

import os
from collections.abc import Iterator
from dataclasses import replace

from k8slint.controllers.scheduler.fit import NodeShape, label_misfit, runs_on_all
from k8slint.controllers.scheduler.pools import LINUX, WELL_KNOWN, varies_by_instance
from k8slint.controllers.scheduler.ports import HostPort, host_ports
from k8slint.controllers.scheduler.provisioning import needs_a_pool, new_nodes
from k8slint.controllers.scheduler.taints import tolerates_all, tolerations_in
from k8slint.core.grouping import grouped
from k8slint.core.objects import Object
from k8slint.core.values import Fields, as_written, entries, is_placeholder, text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import NODE_POOL
from k8slint.model.node_labels import Need, alternatives_of, implies
from k8slint.model.pods import Pod
from k8slint.model.resources import requests_of

# From this version, Karpenter counts a DaemonSet only for the instance types that it selects.
_BY_INSTANCE_TYPE_SINCE = (1, 14, 0)


@cached
def after_daemons(
    cluster: Cluster, pool: NodeShape, shape: NodeShape
) -> tuple[NodeShape, list[Pod]]:
    """Return the room that DaemonSets leave on new nodes of a NodePool, and those DaemonSets.

    `shape` is the part of the NodePool that a pod accepts.
    """
    daemons = [pod for pod in _daemons(cluster) if _is_counted(cluster, pod, pool, shape)]
    requests = [requests_of(cluster, pod) for pod in daemons]
    room = {
        name: amount - sum(request.get(name) or 0 for request in requests)
        for name, amount in shape.room.items()
    }
    return replace(shape, room=room), daemons


def _is_counted(cluster: Cluster, daemon: Pod, pool: NodeShape, shape: NodeShape) -> bool:
    """Return whether Karpenter certainly keeps room for a DaemonSet.

    It does so if the DaemonSet could run on any node of the NodePool, even if not on this one.
    """
    written = [toleration for _, toleration in entries(daemon.spec.get("tolerations"))]
    fields = (daemon.spec.get(key) for key in ("affinity", "nodeSelector"))
    if any(map(is_placeholder, fields)) or not tolerates_all(written, pool.taints):
        return False

    def is_met(need: Need) -> bool:
        if implies(shape.labels, need) or need == LINUX:
            return True
        if not all(each.is_known for each in (need, *pool.labels)):
            return False
        if not varies_by_instance(pool, need.key) or need.values == ("fargate",):
            return not (need.asks_for_label and pool.may_carry(need.key))
        # A provider's label may be one that no instance type has.
        is_offered = need.key in WELL_KNOWN or not need.asks_for_label
        return is_offered and not cluster.autoscaler.since(_BY_INSTANCE_TYPE_SINCE)

    return _are_in_one_cluster(cluster, daemon.subject, pool.source) and any(
        not label_misfit([needs], pool) and all(map(is_met, needs))
        for needs in alternatives_of(daemon)
    )


def port_clash(cluster: Cluster, pod: Pod, daemons: list[Pod]) -> tuple[HostPort, Pod] | None:
    """Return a host port of a pod that Karpenter knows to be taken by one of the DaemonSets."""
    for port in host_ports(pod):
        for daemon, taken in _ports(cluster).get(port.number, ()):
            # Only a DaemonSet's actual pods show which ports `hostNetwork` takes.
            workload = cluster.workload_of(daemon.subject)
            is_seen = taken.place.path[-1] == "hostPort" or (
                workload and any(p.live for p in workload.pods)
            )
            if is_seen and daemon in daemons and port.clashes_with(taken):
                return port, daemon
    return None


def taken_ports(cluster: Cluster, pod: Pod) -> Iterator[tuple[HostPort, Pod, HostPort]]:
    """Yield each host port of a pod that a DaemonSet uses on every node where the pod can run.

    Each result has the pod's port, the DaemonSet's pod and the DaemonSet's port.
    """
    for port in host_ports(pod):
        for daemon, daemon_port in _ports(cluster).get(port.number, ()):
            if port.clashes_with(daemon_port) and _runs_wherever(cluster, daemon, pod):
                yield port, daemon, daemon_port


def _runs_wherever(cluster: Cluster, daemon: Pod, pod: Pod) -> bool:
    """Return whether a DaemonSet runs on every node where a pod can run."""
    # Workloads with the same image are assumed to be alternatives, of which only one is deployed.
    if not _images(daemon).isdisjoint(_images(pod)) or pod.spec.get("runtimeClassName"):
        return False
    if _runs_on_every_new_node(cluster, daemon, pod):
        return True
    daemon_tolerations = [toleration for _, toleration in entries(daemon.spec.get("tolerations"))]
    return (
        _are_in_one_cluster(cluster, daemon.subject, pod.subject)
        and all(runs_on_all(daemon, needs) for needs in alternatives_of(pod))
        and all(
            any(_covers(wide, toleration) for wide in daemon_tolerations)
            for toleration in tolerations_in(pod.spec)
        )
    )


def _runs_on_every_new_node(cluster: Cluster, daemon: Pod, pod: Pod) -> bool:
    """Return whether Karpenter expects a DaemonSet on every node that it could launch for a pod."""
    nodes = list(new_nodes(cluster, pod)) if needs_a_pool(cluster, pod) else []
    is_known = bool(nodes) and cluster.has_all(NODE_POOL, pod.subject)
    return is_known and all(daemon in after_daemons(cluster, *each)[1] for each in nodes)


def _covers(wide: Fields, narrow: Fields) -> bool:
    """Return whether the toleration `wide` matches every taint that `narrow` matches."""
    if wide.get("effect") not in (None, "", narrow.get("effect")):
        return False
    if wide.get("operator") == "Exists":
        return wide.get("key") in (None, "", narrow.get("key"))
    is_same = all(
        as_written(wide.get(name)) == as_written(narrow.get(name)) for name in ("key", "value")
    )
    return is_same and narrow.get("operator") != "Exists"


def _images(pod: Pod) -> set[str]:
    """Return the last part of each image name, without the registry or the tag."""
    images = (text(container.get("image")).partition("@")[0] for _, container in pod.containers())
    return {image.rpartition("/")[2].partition(":")[0] for image in images}


def _are_in_one_cluster(cluster: Cluster, one: Object, other: Object | None) -> bool:
    """Return False for plain files in different folders that may be unrelated examples."""
    if other is None or one.live or not cluster.owner_of(one).loose:
        return True
    folders = {os.path.dirname(obj.document.file.path) for obj in (one, other)}
    return len(folders) == 1 or (
        one.namespace is not None and (other.namespace is not None or other.group_kind == NODE_POOL)
    )


@cached
def _daemons(cluster: Cluster) -> list[Pod]:
    return [pod for pod in cluster.templates if pod.per_node and pod.is_long_running]


@cached
def _ports(cluster: Cluster) -> dict[int, list[tuple[Pod, HostPort]]]:
    pairs = ((daemon, port) for daemon in _daemons(cluster) for port in host_ports(daemon))
    return grouped(pairs, lambda pair: pair[1].number)
