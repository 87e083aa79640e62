"""The settings of a run, from the command line and the configuration."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from k8slint.core.findings import Severity
from k8slint.core.objects import Place
from k8slint.core.values import NOTHING

CLUSTER_AUTOSCALER = "cluster-autoscaler"
KARPENTER = "karpenter"
NO_AUTOSCALER = "none"
PLATFORMS = ("gke", "aks", "eks")
# With `--owner` and in statistics, this stands for the files that have no owner.
NO_OWNER = "none"
CONFIG_NAMES = (".k8slint.yaml", ".k8slint.yml")

Version = tuple[int, int, int]
# Helm's default depends on how it was built, and can be years old.
DEFAULT_KUBE_VERSION = "1.36.0"
# A version such as `1.34` means its newest patch release.
NEWEST_PATCH = 9999


@dataclass(frozen=True, slots=True)
class AutoscalerChoice:
    """What the user stated about the node autoscaler. The rest is detected or assumed."""

    name: str | None = None
    version: Version | None = None
    platform: str | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)

    def over(self, base: "AutoscalerChoice") -> "AutoscalerChoice":
        """Return this choice, with the fields that it does not set taken from `base`."""
        # The version of one autoscaler does not apply to another.
        is_same = self.name is None or base.name in (None, self.name)
        return AutoscalerChoice(
            name=self.name or base.name,
            version=self.version or (base.version if is_same else None),
            platform=self.platform or base.platform,
            flags={**base.flags, **self.flags},
        )


class Autoscaler(NamedTuple):
    """The node autoscaler that a cluster is checked against."""

    name: str
    title: str
    version: Version
    # Every flag that the model reads, by its name in the autoscaler. Durations are in seconds.
    flags: Mapping[str, Any]
    origin: Literal["named", "detected", "assumed"]
    platform: str | None = None
    # The flags that were set explicitly, and are not just the autoscaler's defaults.
    stated_flags: frozenset[str] = frozenset()
    # This is false if the version is only the newest one that fits the input.
    is_version_known: bool = False
    # Cluster Autoscaler, if it manages node groups in the same cluster as Karpenter.
    beside: "Autoscaler | None" = None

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
    def is_absent(self) -> bool:
        return self.name == NO_AUTOSCALER

    @property
    def written_version(self) -> str:
        return ".".join(str(part) for part in self.version if part != NEWEST_PATCH)

    def since(self, *releases: Version) -> bool:
        """Return whether this version has a change. Pass its backports, then its main release."""
        return self.version >= releases[-1] or any(
            self.version[:2] == release[:2] and self.version >= release for release in releases
        )

    def __str__(self) -> str:
        if self.is_absent:
            return self.title
        platform = f" on {self.platform.upper()}" if self.platform else ""
        return f"{self.title} {self.written_version}{platform}"


class CommandSettings(NamedTuple):
    """A command that prints the manifests of a target."""

    words: tuple[str, ...]
    # The files and folders that it reads. Some may be missing.
    inputs: tuple[str, ...]
    # The folder that it runs in.
    folder: str
    # Where the configuration has it.
    place: Place


class TargetSettings(NamedTuple):
    """A target that the configuration defines, from a chart, from paths or from a command."""

    name: str
    chart: str | None = None
    paths: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    # The values files that may be missing.
    optional: tuple[str, ...] = ()
    cluster: str | None = None
    environment: str | None = None
    set: Mapping[str, Any] = NOTHING
    release: str | None = None
    namespace: str | None = None
    kube_version: str | None = None
    api_versions: tuple[str, ...] = ()
    autoscaler: AutoscalerChoice = AutoscalerChoice()
    # The target's own `rules` setting.
    rules: Place | None = None
    command: CommandSettings | None = None


class ClusterSettings(NamedTuple):
    """A cluster that the configuration defines, with the fields of an Argo CD cluster Secret."""

    name: str
    server: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    # Only the ApplicationSets from this folder see the cluster. If this is None, all of them do.
    known_in: str | None
    autoscaler: AutoscalerChoice


class HelmfileSettings(NamedTuple):
    """The settings that replace the command line of `helmfile` and the host that it runs on."""

    environments: tuple[str, ...] = ()
    state_values: Mapping[str, Any] = NOTHING
    variables: Mapping[str, str] = NOTHING
    # This maps a pattern for a path on the host to the file that is read instead.
    files: Mapping[str, str] = NOTHING


class HelmSettings(NamedTuple):
    """The settings that every chart of a run is rendered with."""

    values: tuple[str, ...] = ()
    # Each `--set` or `--set-string` option, with its argument.
    set_values: tuple[tuple[str, str], ...] = ()
    release: str | None = None
    kube_version: str | None = None
    configured_kube_version: str | None = None
    api_versions: tuple[str, ...] = ()


class CollectSettings(NamedTuple):
    """What is read, and how it is rendered."""

    paths: tuple[str, ...] = ()
    # Also read the running cluster, through this kubeconfig context.
    cluster: bool = False
    context: str | None = None
    namespace: str | None = None
    helm: HelmSettings = HelmSettings()
    # Whether to explore charts. If this is None, only the charts that nothing deploys are explored.
    explore: bool | None = None
    fetch: bool = False
    # Only a flag may set this, because the configuration may come from an untrusted pull request.
    run_commands: bool = False
    render_timeout: float = 120
    # If this is None, there is one job for each core.
    jobs: int | None = None
    cache: bool = True
    progress: bool = False
    allow_unchecked: bool = False
    # The globs from `--target`. If there are none, every target is checked.
    picked: tuple[str, ...] = ()

    # The repository's folder. Paths in baselines and in reports for CI are relative to it.
    repository: str = "."
    # This is None if there is no configuration.
    config_folder: str | None = None
    # The files that the configuration extends, and then the configuration itself.
    config_files: tuple[str, ...] = ()
    # Those files and the baseline. A change to any of them affects every target.
    own_files: tuple[str, ...] = ()
    configured_paths: tuple[str, ...] = ()
    configured_namespace: str | None = None
    exclude: tuple[str, ...] = ()
    targets: tuple[TargetSettings, ...] = ()
    clusters: tuple[ClusterSettings, ...] = ()
    helmfile: HelmfileSettings | None = None
    # This maps a pattern for a remote repository or chart to the folder that is read instead.
    sources: Mapping[str, str] = NOTHING
    # The configuration's entries under `unchecked`.
    unchecked: tuple[Place, ...] = ()

    @property
    def default_namespace(self) -> str | None:
        return self.namespace or self.configured_namespace

    @property
    def default_paths(self) -> tuple[str, ...]:
        return self.configured_paths or (self.config_folder or ".",)


class ModelSettings(NamedTuple):
    """The settings that describe the cluster to the model."""

    autoscaler: AutoscalerChoice = AutoscalerChoice()
    configured_autoscaler: AutoscalerChoice = AutoscalerChoice()
    # The time to evaluate at, in seconds since the epoch. None means the current time.
    at: float | None = None
    # The scheduling gates that a controller in the cluster removes. None means that it is unknown.
    scheduling_gates: tuple[str, ...] | None = None
    kube_version: str = DEFAULT_KUBE_VERSION
    # The price of a node, by instance type.
    prices: Mapping[str, float] = NOTHING
    # Whether `drain` simulates where a dump's pods would go.
    placement: bool = True


class AcceptSettings(NamedTuple):
    """Which findings the team has accepted."""

    baseline: str | None = None
    write_baseline: str | None = None
    # The lowest level of finding that is written to a baseline.
    min_recorded_severity: Severity = Severity.WARNING
    # The configuration's entries under `suppress`.
    suppress: tuple[Place, ...] = ()


class Ownership(NamedTuple):
    """Who owns the files of the current version, and whose findings are reported."""

    # This returns the owners of a path.
    of: Callable[[str], tuple[str, ...]] = lambda _: ()
    # The names from `--owner`, in lower case. If there are none, every finding is reported.
    picked: frozenset[str] = frozenset()
    notices: tuple[str, ...] = ()

    def is_picked(self, path: str) -> bool:
        names = (name.lower() for name in self.of(path) or [NO_OWNER])
        return not self.picked or not self.picked.isdisjoint(names)


class ReportSettings(NamedTuple):
    min_severity: Severity = Severity.WARNING
    # If this is None, findings never fail the run.
    fail_on: Severity | None = Severity.WARNING
    ownership: Ownership = Ownership()
    statistics: bool = False

    @property
    def lowest_severity(self) -> Severity:
        """Return the lowest level of finding that is shown or that fails the run."""
        return min(self.min_severity, self.fail_on or self.min_severity)


class Settings(NamedTuple):
    """The settings of a run, in one part for each step. Paths are relative to the workspace's root.

    A flag overrides a target's own setting, which overrides the fields named `configured_*`.
    """

    collect: CollectSettings = CollectSettings()
    model: ModelSettings = ModelSettings()
    accept: AcceptSettings = AcceptSettings()
    report: ReportSettings = ReportSettings()
    # These decide which rules there are, and which of them run.
    plugins: tuple[str, ...] = ()
    select: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    # The configuration's content, checked against its schema.
    configuration: Place | None = None
    # For `--changed`, the files that have changed. None checks everything.
    changed: tuple[str, ...] | None = None
