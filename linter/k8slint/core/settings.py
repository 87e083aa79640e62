"""What a run is told, by flags and by the configuration."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from k8slint.core.findings import Severity

CLUSTER_AUTOSCALER = "cluster-autoscaler"
KARPENTER = "karpenter"
NO_AUTOSCALER = "none"
AUTOSCALERS = (CLUSTER_AUTOSCALER, KARPENTER, NO_AUTOSCALER)
PLATFORMS = ("gke", "aks", "eks")

Version = tuple[int, int, int]
# `1.34` stands for its newest patch, whichever that is.
NEWEST_PATCH = 9999


@dataclass(frozen=True, slots=True)
class AutoscalerChoice:
    """What the user said of the node autoscaler. The rest is detected or assumed."""

    name: str | None = None
    version: Version | None = None
    platform: str | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)

    def over(self, base: "AutoscalerChoice") -> "AutoscalerChoice":
        # One autoscaler's version says nothing of another's.
        same = self.name is None or base.name in (None, self.name)
        return AutoscalerChoice(
            self.name or base.name,
            self.version or (base.version if same else None),
            self.platform or base.platform,
            {**base.flags, **self.flags},
        )


@dataclass(frozen=True, slots=True)
class Autoscaler:
    """The node autoscaler that a target is judged by."""

    name: str
    version: Version
    # Every flag that the model reads, by upstream's name. Durations are in seconds.
    flags: Mapping[str, Any]
    origin: Literal["named", "detected", "assumed"]
    platform: str | None = None
    # The flags that something stated, as opposed to upstream's defaults.
    stated_flags: frozenset[str] = frozenset()

    @property
    def is_cluster_autoscaler(self) -> bool:
        return self.name == CLUSTER_AUTOSCALER

    @property
    def is_karpenter(self) -> bool:
        return self.name == KARPENTER

    @property
    def is_assumed(self) -> bool:
        return self.origin == "assumed"

    @property
    def title(self) -> str:
        titles = {CLUSTER_AUTOSCALER: "Cluster Autoscaler", KARPENTER: "Karpenter"}
        return titles.get(self.name, "no node autoscaler")

    def since(self, *releases: Version) -> bool:
        """Whether this version has a change. Give its backports, then the release it came in."""
        return self.version >= releases[-1] or any(
            self.version[:2] == release[:2] and self.version >= release for release in releases
        )

    def __str__(self) -> str:
        if self.name == NO_AUTOSCALER:
            return self.title
        version = ".".join(str(part) for part in self.version if part != NEWEST_PATCH)
        return f"{self.title} {version}" + (f" on {self.platform.upper()}" if self.platform else "")


@dataclass(frozen=True, slots=True)
class Settings:
    paths: tuple[str, ...] = ()
    # The paths are changed files: check the targets that use them.
    changed: bool = False
    # Also read the running cluster, through this kubeconfig context.
    cluster: bool = False
    context: str | None = None
    namespace: str | None = None
    autoscaler: AutoscalerChoice = field(default_factory=AutoscalerChoice)
    select: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    min_severity: Severity = Severity.WARNING
    # None: findings never fail the run.
    fail_on: Severity | None = Severity.WARNING
    # "Now", in seconds since the epoch, for the age of pods in a dump.
    at: float | None = None
    # Gates that something in the cluster removes. None: nobody has said.
    scheduling_gates: tuple[str, ...] | None = None
