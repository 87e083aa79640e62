"""One thing that a source asks for. Rendered, it becomes a target."""

from collections.abc import Callable, Iterable, Sequence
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
    # Paths that it asks for, which need not exist; and whether it asks for an absent object.
    asked_paths: tuple[str, ...] = ()
    lacks_object: bool = False
    gaps: tuple[Gap, ...] = ()
    # Some of its values could not be read, so a render that needs values is a gap and no error.
    lacks_values: bool = False
    # What it lacks is a whole values file, which may set anything.
    has_unseen_values: bool = False
    errors: tuple[Problem, ...] = ()

    @cached_property
    def files(self) -> set[str]:
        return {path for renderer in self.renderers for path in renderer.files}

    @cached_property
    def roots(self) -> set[str]:
        return {path for renderer in self.renderers for path in renderer.roots}

    @property
    def watched(self) -> list[str]:
        return [*self.asked_paths, *(path for each in self.renderers for path in each.watched)]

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

    def gap(self, found: GapFound) -> Gap:
        problem = self.problem(InputError(str(found)))
        return Gap(problem.path or self.name, problem.message, found.cause)


def load_or_record(
    deployment: Deployment,
    load: Callable[[Deployment], Deployment],
    run: Run,
    paths: Sequence[str] = (),
    owned: Iterable[str] = (),
) -> Deployment:
    """What `load` makes of it, or else the deployment with its gap or error.

    Then any change under `paths` concerns it, and no file under `owned` passes for loose.
    """
    blamed: list[str] = []
    try:
        return load(deployment)
    except GapFound as reason:
        deployment = replace(deployment, gaps=(deployment.gap(reason),))
    except InputError as error:
        deployment = replace(deployment, errors=(deployment.problem(error),))
        blamed = [error.problem.path] if paths and error.problem.path else []
    unloaded = Unloaded([*owned, *blamed], [*paths, *blamed], run.workspace)
    return replace(deployment, renderers=(unloaded,))
