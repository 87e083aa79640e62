"""What DaemonSets take of every node before any other pod comes: room, and host ports."""

import os
from collections.abc import Iterator
from dataclasses import replace

from k8slint.controllers.scheduler.fit import NodeShape, runs_on_all, tolerations_in
from k8slint.controllers.scheduler.scheduling import HostPort, host_ports
from k8slint.core.objects import Object
from k8slint.core.values import Fields, as_written, entries, text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import NODE_POOL
from k8slint.model.node_labels import alternatives_of
from k8slint.model.pods import Pod
from k8slint.model.resources import requests_of


@cached
def after_daemons(cluster: Cluster, shape: NodeShape) -> tuple[NodeShape, list[Pod]]:
    """A shape with the room that is left, and the DaemonSets that run on all its nodes."""
    daemons = [
        pod
        for pod in _daemons(cluster)
        if runs_on_all(pod, shape.labels, shape.taints)
        and _are_in_one_cluster(cluster, pod.subject, shape.source)
    ]
    requests = [requests_of(cluster, pod) for pod in daemons]
    room = {
        name: amount - sum(each.get(name) or 0 for each in requests)
        for name, amount in shape.room.items()
    }
    return replace(shape, room=room), daemons


def taken_ports(cluster: Cluster, pod: Pod) -> Iterator[tuple[HostPort, Pod, HostPort]]:
    """A pod's host ports that a DaemonSet holds wherever it could go, each with that one's own."""
    for port in host_ports(pod):
        for daemon, held in _ports(cluster).get(port.number, ()):
            if port.clashes_with(held) and _follows(cluster, daemon, pod):
                yield port, daemon, held


def _follows(cluster: Cluster, daemon: Pod, pod: Pod) -> bool:
    """Whether a DaemonSet runs on every node that is open to a pod."""
    # Two that run one image are alternatives, of which only one is deployed.
    if not _images(daemon).isdisjoint(_images(pod)) or pod.spec.get("runtimeClassName"):
        return False
    own = [each for _, each in entries(daemon.spec.get("tolerations"))]
    return (
        _are_in_one_cluster(cluster, daemon.subject, pod.subject)
        and all(runs_on_all(daemon, needs) for needs in alternatives_of(pod))
        and all(any(_covers(wide, each) for wide in own) for each in tolerations_in(pod.spec))
    )


def _covers(wide: Fields, narrow: Fields) -> bool:
    """Whether one toleration matches every taint that another does."""
    if wide.get("effect") not in (None, "", narrow.get("effect")):
        return False
    if wide.get("operator") == "Exists":
        return wide.get("key") in (None, "", narrow.get("key"))
    is_same = all(
        as_written(wide.get(name)) == as_written(narrow.get(name)) for name in ("key", "value")
    )
    return is_same and narrow.get("operator") != "Exists"


def _images(pod: Pod) -> set[str]:
    """By the last part of their names, without registry or tag."""
    images = (text(container.get("image")).partition("@")[0] for _, container in pod.containers())
    return {image.rpartition("/")[2].partition(":")[0] for image in images}


def _are_in_one_cluster(cluster: Cluster, one: Object, other: Object | None) -> bool:
    """Loose files in different folders may be examples that are never deployed together."""
    if other is None or one.live or not cluster.owner_of(one).loose:
        return True
    folders = {os.path.dirname(each.document.file.path) for each in (one, other)}
    return len(folders) == 1 or (
        one.namespace is not None and (other.namespace is not None or other.group_kind == NODE_POOL)
    )


@cached
def _daemons(cluster: Cluster) -> list[Pod]:
    return [pod for pod in cluster.templates if pod.per_node and pod.is_long_running]


@cached
def _ports(cluster: Cluster) -> dict[int, list[tuple[Pod, HostPort]]]:
    found: dict[int, list[tuple[Pod, HostPort]]] = {}
    for daemon in _daemons(cluster):
        for port in host_ports(daemon):
            found.setdefault(port.number, []).append((daemon, port))
    return found
