"""The targets that a tree's charts, kustomizations and configuration call for."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from k8slint.core.results import Gap
from k8slint.core.settings import TargetSettings
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.releases import DEFAULT_NAMESPACE, Install, Release
from k8slint.inputs.sources.renderers import Context, Files, GapFound, Plan, Recipe, RenderFailed
from k8slint.inputs.system.paths import is_within, real, relative_to
from k8slint.inputs.targets.discovery import Found, discover


class _Unused(Recipe):
    """Keeps the files of something that is not rendered from being taken for loose ones."""

    def __init__(self, paths: Sequence[str], watched: Sequence[str]) -> None:
        self.files = dict.fromkeys(paths, b"")
        self.watched = watched
        self.is_idle = True


def found_plans(found: Found, context: Context) -> list[Plan]:
    """One for each chart and kustomization that no other one takes in."""
    settings = context.settings
    install = Install(settings.release, settings.default_namespace)
    plans = []
    for path in map(real, found.charts):
        # A new version of a packaged chart is the same target.
        identity = re.sub(r"-v?\d+\.\d+\.\d+[^/]*\.tgz$", ".tgz", relative_to(path, settings.root))
        plan = Plan(
            path, identity, namespace=settings.default_namespace or DEFAULT_NAMESPACE, path=path
        )
        plans.append(_tried(plan, found, lambda: [Release(path, install, context)]))  # noqa: B023
    for folder in map(real, found.kustomizations):
        plan = Plan(
            folder,
            relative_to(folder, settings.root),
            namespace=settings.default_namespace,
            path=folder,
        )
        build = _build(folder, context)
        if build.is_idle:
            gap = Gap(folder, "a component that no kustomization here uses")
            plan = replace(plan, gaps=(gap,))
        plans.append(replace(plan, recipes=(build,)))
    users: dict[str, set[str | None]] = {}
    for plan in plans:
        for root in plan.roots - {plan.path}:
            users.setdefault(root, set()).add(plan.path)
    # Two that take each other in are both kept, so that the circle gets reported.
    return [plan for plan in plans if users.get(plan.name, set()) <= plan.roots]


def configured_plan(target: TargetSettings, found: Found, context: Context) -> Plan:
    settings = context.settings
    namespace = settings.namespace or target.namespace

    def recipes() -> list[Recipe]:
        install = Install(
            settings.release or target.release,
            namespace,
            (
                *map(values.from_file, target.values),
                *[values.from_data(target.set)] * bool(target.set),
            ),
            target.kube_version,
            target.api_versions,
        )
        if target.chart:
            return [Release(real(target.chart), install, context)]
        return list(_parts(target.paths, install, context))

    default = DEFAULT_NAMESPACE if target.chart else None
    plan = Plan(target.name, f"target {target.name}", (), namespace or default, target.autoscaler)
    return _tried(plan, found, recipes, [*filter(None, [target.chart]), *target.paths])


def _parts(paths: Sequence[str], install: Install, context: Context) -> Iterator[Recipe]:
    found = discover(paths, context.settings)
    if found.errors:
        raise RenderFailed(found.errors[0].message, found.errors[0].path)
    plans = found_plans(found, context)
    for plan in plans:
        if plan.errors:
            raise RenderFailed(plan.errors[0].message, plan.errors[0].path, plan.errors[0].line)
        for recipe in (each for each in plan.recipes if not each.is_idle):
            yield Release(plan.name, install, context) if isinstance(recipe, Release) else recipe
    taken = {path for plan in plans for path in plan.files}
    if files := [path for path in found.files if real(path) not in taken]:
        yield Files(files, [path for path in paths if os.path.isdir(path)], context)


def _build(folder: str, context: Context) -> Recipe:
    from k8slint.inputs.sources.kustomize.builds import Build
    from k8slint.inputs.sources.kustomize.trees import load_tree

    build = Build(load_tree(folder, context), context)
    build.is_idle = build.tree.is_component
    return build


def _tried(
    plan: Plan, found: Found, recipes: Callable[[], list[Recipe]], paths: Sequence[str] = ()
) -> Plan:
    paths = paths or [plan.name]
    try:
        return replace(plan, recipes=tuple(recipes()))
    except GapFound as gap:
        plan = replace(plan, gaps=(Gap(plan.name, str(gap)),))
    except RenderFailed as error:
        plan = replace(plan, errors=(replace(error.problem, path=error.problem.path or plan.name),))
        paths = [*paths, *filter(None, [error.problem.path])]
    own = [real(file) for file in found.files if any(is_within(file, path) for path in paths)]
    return replace(plan, recipes=(_Unused(own, paths),))
