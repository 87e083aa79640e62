"""A release, overlay or application that a source has found. Rendering turns it into a target."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from k8slint.core.objects import Object
from k8slint.core.results import Gap, InputError, Problem
from k8slint.core.targets import TargetSpec
from k8slint.inputs.sources.renderers import GapFound, Pins, Renderer, Unloaded
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.locations import locate, path_of


@dataclass(frozen=True, eq=False)
class Deployment(TargetSpec):
    """A target before it is rendered. It is unrelated to the Kubernetes kind."""

    renderers: tuple[Renderer, ...] = ()
    # The file or folder where it was found. None if a deployer or the configuration defines it.
    path: str | None = None
    # Whether it is a plain file, which serves only as the parent of the targets that it deploys.
    is_loose: bool = False
    # The values file that a naming convention marks as an environment of the chart.
    environment_file: str | None = None
    # The cluster that it is deployed to. None means the parent's cluster.
    destination: str | None = None
    # The deployment whose output contains this one's deployer.
    parent: "Deployment | None" = None
    # The files that its ApplicationSet or Helmfile reads.
    generator_files: tuple[str, ...] = ()
    # Whether its cluster is a guess. If so, its source path may be missing too.
    is_doubtful: bool = False
    # Tells whether the deployer applies a rendered object. None means that it applies them all.
    applies: Callable[[Object], bool] | None = None
    # The other objects that it reads, such as a ConfigMap of values.
    referenced_objects: tuple[Object, ...] = ()
    # The paths that it refers to, including those that do not exist.
    requested_paths: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    # The settings and paths that determine the unchecked parts, such as a source's revision.
    unseen_inputs: tuple[Hashable, ...] = ()
    unseen_paths: tuple[str, ...] = ()
    # The Git revisions and the objects that its deployer requests.
    pins: Pins = field(default_factory=dict)
    # Whether some values could not be read. If so, a missing value is a gap instead of an error.
    lacks_values: bool = False
    errors: tuple[Problem, ...] = ()

    @cached_property
    def files(self) -> set[str]:
        return set(self.generator_files).union(*(renderer.files for renderer in self.renderers))

    @cached_property
    def roots(self) -> set[str]:
        return {path for renderer in self.renderers for path in renderer.roots}

    @property
    def watched(self) -> list[str]:
        return [
            *self.requested_paths,
            *(path for renderer in self.renderers for path in renderer.watched),
        ]

    @property
    def is_layered(self) -> bool:
        return any(renderer.is_layered for renderer in self.renderers)

    @property
    def top(self) -> "Deployment":
        return self.parent.top if self.parent else self

    @property
    def ancestors(self) -> list["Deployment"]:
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def named_cluster(self) -> str | None:
        return self.destination or (self.parent.named_cluster if self.parent else None)

    @cached_property
    def home(self) -> str | None:
        """Return the file that contains the deployer, or else the path where this was found."""
        return path_of(self.deployer.at()) if self.deployer else self.path

    def is_other_environments_file(self, path: str) -> bool:
        return bool(self.renderers) and all(
            renderer.is_other_environments_file(path) for renderer in self.renderers
        )

    def excuses(self, error: InputError) -> bool:
        """Return whether a value may be missing only because k8slint guessed how to render."""
        is_guessed = self.top.environment_file if self.parent is None else self.top.is_bare
        return error.cause == "needs-values" and bool(is_guessed or self.is_doubtful)

    def problem(self, error: InputError) -> Problem:
        """Locate an error that names no file at the deployer, or else at the deployment."""
        if error.problem.path:
            return error.problem
        path, message = self._path_and_message(error)
        return Problem(path, locate(self.deployer.at()).line if self.deployer else None, message)

    def gap(self, error: GapFound | InputError) -> Gap:
        return Gap(*self._path_and_message(error), error.cause)

    def with_gaps(self, *reasons: GapFound) -> "Deployment":
        return replace(self, gaps=(*self.gaps, *map(self.gap, reasons)))

    def _path_and_message(self, error: Exception) -> tuple[str, str]:
        path = self.environment_file or self.home or self.name
        return path, str(error) if path == self.name else f"{self.name}: {error}"


def load_or_record(
    deployment: Deployment,
    load: Callable[[Deployment], Deployment],
    run: Run,
    paths: Sequence[str] = (),
    owned: Iterable[str] = (),
) -> Deployment:
    """Return the result of `load`. If that fails, return the deployment with the gap or error.

    A failed deployment is rechecked when anything under `paths` changes, and the files under
    `owned` are not checked as plain files.
    """
    try:
        return load(deployment)
    except (GapFound, InputError) as error:
        error_path = error.problem.path if paths and isinstance(error, InputError) else None
        faulty = [error_path] if error_path else []
        unloaded = Unloaded([*owned, *faulty], [*paths, *faulty], run.workspace)
        return replace(with_failure(deployment, error), renderers=(unloaded,))


def with_failure(deployment: Deployment, error: GapFound | InputError) -> Deployment:
    if isinstance(error, InputError) and not deployment.excuses(error):
        return replace(deployment, errors=(deployment.problem(error),))
    return replace(deployment, gaps=(deployment.gap(error),))


def in_environment(name: str, environment: str | None) -> str:
    return f"{name} ({environment})" if environment else name
