"""The plan for what a Flux or Argo CD object deploys."""

from k8slint.core.objects import Object, title
from k8slint.core.results import Gap, Problem
from k8slint.inputs.sources.argo import applications as argo
from k8slint.inputs.sources.flux import deployers as flux
from k8slint.inputs.sources.gitops import Deployed, Surroundings
from k8slint.inputs.sources.renderers import GapFound, Plan, RenderFailed
from k8slint.inputs.syntax.locations import locate

_READERS = {
    "HelmRelease": flux.helm_release,
    "Kustomization": flux.kustomization,
    "Application": argo.application,
}


def plan_of(obj: Object, parent: Plan, around: Surroundings) -> Plan:
    name = title(obj.kind, obj.namespace or around.namespace, obj.name)
    found, errors = Deployed(), []
    try:
        if obj.kind not in _READERS:
            raise GapFound("its generators are not run")
        found = _READERS[obj.kind](obj, around)
    except GapFound as gap:
        found.gaps.append(str(gap))
    except RenderFailed as error:
        errors.append(problem_of(error, name, obj))
    return Plan(
        name,
        f"{parent.identity} > {name}",
        tuple(found.recipes),
        found.namespace,
        parent.autoscaler,
        obj,
        tuple(found.consulted),
        tuple(Gap(locate(obj.at()).path, f"{name}: {gap}") for gap in found.gaps),
        tuple(errors),
    )


def problem_of(error: RenderFailed, name: str, deployer: Object) -> Problem:
    if error.problem.path:
        return error.problem
    location = locate(deployer.at())
    return Problem(location.path, location.line, f"{name}: {error}")
