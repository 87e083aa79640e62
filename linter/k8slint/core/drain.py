"""The results of `k8slint drain`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from k8slint.core.objects import Location
from k8slint.core.provenance import Provenance
from k8slint.core.results import Gap, ObjectName, Problem
from k8slint.core.upgrades import UpgradeEffects


@dataclass(frozen=True, slots=True)
class LocatedObstacle:
    """One thing that blocks the eviction of a pod or the removal of a node."""

    # This is Cluster Autoscaler's own name for the obstacle, if it has one.
    reason: str
    why: str
    fix_hint: str
    # An object from a cluster has no location.
    location: Location | None = None


@dataclass(frozen=True, slots=True)
class _Verdict:
    """The decisions of the autoscaler and the Eviction API for a pod or a workload's worst pod."""

    verdict: str
    reason: str | None
    eviction: str
    # The autoscaler would evict a pod, and the Eviction API would refuse.
    is_refused: bool
    # The input does not show whether the autoscaler and the Eviction API would let the pod go.
    is_in_doubt: bool

    @property
    def pins(self) -> bool:
        """Return whether the pod blocks the removal of its node."""
        return self.verdict == "blocked" or self.is_refused


@dataclass(frozen=True, slots=True)
class WorkloadVerdict(_Verdict):
    object: ObjectName
    target: str
    # The number of pods is None if it is unknown.
    pods: int | None
    obstacles: tuple[LocatedObstacle, ...]
    # A live workload comes from a cluster, and not from a manifest.
    live: bool
    # These are the minimum and maximum number of pods. Either is None if it is unknown.
    scale_range: tuple[int | None, int | None]
    # This is set for a live workload, if a repository was given too.
    provenance: Provenance | None = None


@dataclass(frozen=True, slots=True)
class BudgetVerdict:
    """What one PDB allows. The field names are also the keys in the JSON report."""

    namespace: str | None
    name: str
    # The number is None if it is unknown.
    disruptions_allowed: int | None
    # If an operator creates the PDB, this is the custom resource that the PDB is for.
    made_for: ObjectName | None
    target: str


@dataclass(frozen=True, slots=True)
class PodVerdict(_Verdict):
    # The name has the form `namespace/name`.
    name: str
    workload: ObjectName
    why: str


@dataclass(frozen=True, slots=True)
class Usage:
    """The use of one resource on a node, in cores or bytes."""

    requested: float
    allocatable: float | None


@dataclass(frozen=True, slots=True)
class Placement:
    """What the autoscaler would decide if no pod blocked a node. None means unknown."""

    is_considered: bool | None = None
    why_considered: str = ""
    utilization: float | None = None
    threshold: float | None = None
    is_movable: bool | None = None
    # This maps each pod to its new node, in the order in which the pods were placed.
    moves: Mapping[str, str] = field(default_factory=dict)
    # This maps each pod that fits on no other node to the reasons.
    homeless: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # This maps each pod whose new node is unknown to the reasons.
    doubtful: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # Adding these kinds to the dump would give an answer. They are named as in `kubectl get`.
    missing_kinds: tuple[str, ...] = ()

    @property
    def allows_removal(self) -> bool | None:
        answers = self.is_considered, self.is_movable
        if False in answers:
            return False
        return None if None in answers else True


@dataclass(frozen=True, slots=True)
class NodeVerdict:
    name: str
    target: str
    verdict: str
    reason: str | None
    # This is the Eviction API's worst answer for any pod that a drain must evict.
    eviction: str
    # These obstacles come from the node, its NodePool or the autoscaler, and not from its pods.
    obstacles: tuple[LocatedObstacle, ...]
    # These settings keep the node only for some time.
    delays: tuple[str, ...]
    pods: tuple[PodVerdict, ...]
    cpu: Usage
    memory: Usage
    instance_type: str | None
    placement: Placement
    # These two are None if the node's labels and status do not show them.
    group: str | None
    kubelet_version: str | None
    is_cordoned: bool


@dataclass(frozen=True, slots=True)
class PendingPod:
    namespace: str | None
    name: str
    workload: ObjectName
    target: str
    # `fits` names the nodes where the pod fits, and `reasons` explains the other nodes.
    # If the nodes are unknown, `fits` is None and `doubts` says why.
    fits: tuple[str, ...] | None
    reasons: tuple[str, ...]
    doubts: tuple[str, ...]
    # These say whether the autoscaler would add a node for the pod, and why.
    gets_node: bool | None
    outlook: str
    missing_kinds: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Saving:
    """Nodes that can all be removed, with their total allocatable cores and bytes."""

    nodes: tuple[str, ...]
    cpu: float
    memory: float
    # The price is None unless the configuration has a price for every node.
    price: float | None
    price_unit: str = ""


@dataclass(frozen=True, slots=True)
class PinningWorkload:
    """A workload that blocks the removal of nodes."""

    workload: ObjectName
    target: str
    # Fixing the workload would free these nodes.
    saving: Saving
    # The fix may also free these nodes, but the dump does not have enough information to decide.
    nodes_perhaps_freed: tuple[str, ...]
    # Nothing else blocks these nodes.
    nodes_pinned_alone: tuple[str, ...]
    nodes_pinned: int
    obstacles: tuple[LocatedObstacle, ...]
    # This is set if a repository was given too.
    provenance: Provenance | None = None


@dataclass(frozen=True, slots=True)
class ClusterTotal:
    """One running cluster, and what fixing all the workloads in its ranking would free."""

    name: str
    target: str
    # The time is in RFC 3339 format, and is None if it is unknown.
    time: str | None
    # The time is only the latest one that the dump mentions.
    is_time_inferred: bool
    # The number of workloads to fix.
    fixes: int
    saving: Saving
    nodes_perhaps_freed: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class DrainResult:
    workloads: tuple[WorkloadVerdict, ...]
    budgets: tuple[BudgetVerdict, ...]
    nodes: tuple[NodeVerdict, ...]
    # The workload whose fix would free the most nodes comes first.
    ranking: tuple[PinningWorkload, ...]
    pending: tuple[PendingPod, ...]
    errors: tuple[Problem, ...]
    gaps: tuple[Gap, ...]
    autoscaler: str
    notices: tuple[str, ...]
    clusters: tuple[ClusterTotal, ...] = ()
    # The input has both a running cluster and the repository that deploys to it.
    is_joined: bool = False
    # If this is set, the verdicts are about an upgrade, and not about the node autoscaler.
    upgrade: UpgradeEffects | None = None

    @property
    def workloads_without_nodes(self) -> list[WorkloadVerdict]:
        """Return the workloads whose verdicts are not already part of those of the nodes."""
        dumps = {node.target for node in self.nodes}
        return [one for one in self.workloads if not (one.live and one.target in dumps)]

    @property
    def missing_kinds(self) -> list[str]:
        for_nodes = {kind for node in self.nodes for kind in node.placement.missing_kinds}
        return sorted(for_nodes.union(*(pod.missing_kinds for pod in self.pending)))
