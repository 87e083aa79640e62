"""One thing that a source asks for. Rendered, it becomes a target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from k8slint.core.objects import Object
from k8slint.core.results import Gap, InputError, Problem
from k8slint.core.settings import AutoscalerChoice
from k8slint.inputs.sources.renderers import GapFound, Renderer, Unloaded
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.locations import locate


@dataclass(frozen=True, eq=False)
class Deployment:
    name: str
    # Unlike the name, the same from any working directory.
    identity: str
    renderers: tuple[Renderer, ...] = ()
    namespace: str | None = None
    autoscaler: AutoscalerChoice = field(default_factory=AutoscalerChoice)
    # The file or folder that it was found at, if no object or setting asks for it.
    path: str | None = None
    # The object that asks for it, and the deployment whose output holds that object.
    deployer: Object | None = None
    parent: "Deployment | None" = None
    # Other objects that it reads, such as a ConfigMap of values.
    consulted: tuple[Object, ...] = ()
    gaps: tuple[Gap, ...] = ()
    # Some of its values could not be read, so a failed render is a gap and not an error.
    lacks_values: bool = False
    errors: tuple[Problem, ...] = ()

    @cached_property
    def files(self) -> set[str]:
        return {path for renderer in self.renderers for path in renderer.files}

    @cached_property
    def roots(self) -> set[str]:
        return {path for renderer in self.renderers for path in renderer.roots}

    @property
    def watched(self) -> list[str]:
        return [path for renderer in self.renderers for path in renderer.watched]

    @property
    def is_layered(self) -> bool:
        return any(renderer.is_layered for renderer in self.renderers)

    @property
    def top(self) -> "Deployment":
        return self.parent.top if self.parent else self

    def problem(self, error: InputError) -> Problem:
        """An error that names no file is shown at the deployer, or else at the deployment."""
        if error.problem.path or not self.deployer:
            return replace(error.problem, path=error.problem.path or self.name)
        location = locate(self.deployer.at())
        return Problem(location.path, location.line, f"{self.name}: {error}")

    def gap(self, reason: str) -> Gap:
        problem = self.problem(InputError(reason))
        return Gap(problem.path or self.name, problem.message)


def load_or_record(
    deployment: Deployment,
    load: Callable[[Deployment], Deployment],
    run: Run,
    paths: Sequence[str] = (),
) -> Deployment:
    """What `load` makes of it, or else the deployment with its gap or error, owning the paths."""
    try:
        return load(deployment)
    except GapFound as reason:
        deployment = replace(deployment, gaps=(deployment.gap(str(reason)),))
    except InputError as error:
        deployment = replace(deployment, errors=(deployment.problem(error),))
        paths = [*paths, error.problem.path] if paths and error.problem.path else paths
    return replace(deployment, renderers=(Unloaded(paths, run.workspace),))
