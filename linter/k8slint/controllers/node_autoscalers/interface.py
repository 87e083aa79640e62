"""The interface of a node autoscaler. Each implementation is a module that defines these names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from k8slint.controllers.node_autoscalers.obstacles import Obstacle
from k8slint.controllers.scheduler.taints import Taint
from k8slint.core.objects import Object, Place
from k8slint.core.settings import AutoscalerChoice, Version
from k8slint.core.targets import UnseenRelease
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod


@dataclass(frozen=True, slots=True)
class Evidence(AutoscalerChoice):
    """The name, version, platform or flags of an autoscaler, as far as one object shows them."""

    # The newest version that supports the object. It is used if the actual version is unknown.
    newest_possible: Version | None = None
    # The Kubernetes version of a node.
    kubelet_version: Version | None = None


class GraceLimit(NamedTuple):
    """The time that a drain gives a pod to stop."""

    seconds: float
    # The flag or field that sets the limit, and the place of that field.
    setting: str
    place: Place | None = None


class Candidacy(NamedTuple):
    """Whether an autoscaler would try to remove a node if nothing blocked it."""

    # This is None if the answer is not known.
    is_considered: bool | None
    why: str = ""
    # The fraction of the node that pods request, and the highest fraction that allows scale-down.
    utilization: float | None = None
    threshold: float | None = None
    # The kind to add to the dump to get an answer, as kubectl names it.
    missing_kind: str = ""


class SimulationOptions(NamedTuple):
    """How an autoscaler simulates the emptying of a node."""

    # Whether the emptied node still counts as a domain of a topology spread constraint.
    keeps_domains: bool = True
    # Whether it weighs existing nodes against new ones from NodePools, as Karpenter does.
    uses_node_pools: bool = False
    # A note on what the autoscaler can still do with a node whose pods fit on no other node.
    last_resort: str = ""


class NodeAutoscaler(Protocol):
    """The decisions of a node autoscaler. The default methods behave as `kubectl drain` does."""

    TITLE: str
    NEWEST: Version

    def detect(self, objects: Sequence[Object]) -> Iterable[Evidence]:
        """Return the evidence in the objects that this autoscaler runs."""
        return ()

    def detect_in_release(self, release: UnseenRelease) -> Iterable[Evidence]:
        """Return the evidence in a remote chart's name and values that this autoscaler runs."""
        return ()

    def obstacles(self, cluster: Cluster, pod: Pod) -> Iterable[Obstacle]:
        """Return what blocks a pod's eviction. The autoscaler itself reports only the first."""
        return ()

    def node_obstacles(self, cluster: Cluster, node: Object, pods: list[Pod]) -> Iterable[Obstacle]:
        """Return what blocks or delays the removal of a node, apart from its pods' obstacles."""
        return ()

    def waits_for(self, cluster: Cluster, pod: Pod) -> bool:
        """Return whether a drain waits for this pod's eviction."""
        return not (pod.is_daemon or pod.is_mirror)

    def loses(self, cluster: Cluster, pod: Pod) -> bool:
        """Return whether the autoscaler would remove this pod although nothing recreates it."""
        return False

    def protecting_key(self, pod: Pod) -> str | None:
        """Return the annotation key that protects, or may protect, a pod from this autoscaler."""
        return None

    def drain_taints(self, cluster: Cluster) -> list[Taint]:
        """Return the taints that this autoscaler puts on a node that it drains."""
        return []

    def grace_limit(self, cluster: Cluster, pod: Pod) -> GraceLimit | None:
        """Return the time that a pod gets to stop, or None if it is unlimited or unknown."""
        return None

    def candidacy(self, cluster: Cluster, node: Object, pods: Sequence[Pod]) -> Candidacy:
        """Return whether a node is a scale-down candidate, ignoring obstacles and pod placement."""
        return Candidacy(True)

    def simulation_options(self, cluster: Cluster) -> SimulationOptions:
        return SimulationOptions()

    def must_reschedule(self, cluster: Cluster, pod: Pod) -> bool:
        """Return whether this pod must fit on another node before its node can be removed."""
        return self.waits_for(cluster, pod) and not pod.deleting

    def takes_room(self, cluster: Cluster, pod: Pod) -> bool:
        """Return whether the simulation counts the capacity that this pod uses."""
        return True

    def is_destination(self, cluster: Cluster, node: Object) -> bool:
        """Return whether the simulation moves pods to this node, if they tolerate its taints."""
        return True


class NoAutoscaler(NodeAutoscaler):
    """The behaviour of a cluster whose nodes are only drained manually."""

    TITLE = "no node autoscaler"
    NEWEST = (0, 0, 0)
