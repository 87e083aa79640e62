"""What `k8slint drain` found."""

from dataclasses import dataclass

from k8slint.core.objects import Location
from k8slint.core.results import Gap, ObjectName, Problem


@dataclass(frozen=True, slots=True)
class LocatedObstacle:
    """What keeps a pod or a node in place, with its line."""

    # Cluster Autoscaler's name for it where it has one, else k8slint's.
    reason: str
    why: str
    cure: str
    # None for an object from a cluster.
    location: Location | None = None


@dataclass(frozen=True, slots=True)
class WorkloadVerdict:
    object: ObjectName
    target: str
    # None: unknown.
    pods: int | None
    verdict: str
    reason: str | None
    eviction: str
    # The autoscaler would evict one of its pods, and the Eviction API would refuse.
    is_refused: bool
    obstacles: tuple[LocatedObstacle, ...]
    # It comes from a cluster and not from a manifest.
    live: bool


@dataclass(frozen=True, slots=True)
class BudgetVerdict:
    namespace: str | None
    name: str
    target: str
    # None: unknown.
    disruptions_allowed: int | None
    # The custom resource whose operator makes it.
    made_for: ObjectName | None


@dataclass(frozen=True, slots=True)
class PodVerdict:
    # As `namespace/name`.
    name: str
    workload: ObjectName
    verdict: str
    reason: str | None
    eviction: str
    # The autoscaler would evict it, and the Eviction API would refuse.
    is_refused: bool
    why: str

    @property
    def pins(self) -> bool:
        return self.verdict == "blocked" or self.is_refused


@dataclass(frozen=True, slots=True)
class Usage:
    """In cores or bytes."""

    requested: float
    allocatable: float | None


@dataclass(frozen=True, slots=True)
class NodeVerdict:
    name: str
    target: str
    verdict: str
    reason: str | None
    # The worst answer for any pod that a drain must evict.
    eviction: str
    # Of the node itself or its NodePool, as opposed to its pods'.
    obstacles: tuple[LocatedObstacle, ...]
    pods: tuple[PodVerdict, ...]
    cpu: Usage
    memory: Usage

    def pods_that(self, verdict: str) -> list[PodVerdict]:
        return [pod for pod in self.pods if pod.verdict == verdict]


@dataclass(frozen=True, slots=True)
class PinningWorkload:
    """A workload that pins nodes."""

    workload: ObjectName
    target: str
    # Those that nothing else pins.
    nodes_freed: tuple[str, ...]
    nodes_pinned: int
    obstacles: tuple[LocatedObstacle, ...]


@dataclass(frozen=True, slots=True)
class DrainResult:
    workloads: tuple[WorkloadVerdict, ...]
    budgets: tuple[BudgetVerdict, ...]
    nodes: tuple[NodeVerdict, ...]
    # Whichever would free the most nodes comes first.
    ranking: tuple[PinningWorkload, ...]
    errors: tuple[Problem, ...]
    gaps: tuple[Gap, ...]
    autoscaler: str
    notices: tuple[str, ...]
