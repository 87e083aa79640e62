"""The targets that come from charts, kustomizations, Flux, Argo CD and the configuration."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from k8slint.core.objects import File, GroupKind
from k8slint.core.results import Gap, Problem
from k8slint.core.settings import Settings
from k8slint.core.targets import Target
from k8slint.inputs.sources.renderers import Context, Plan
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import Manifest, target_of
from k8slint.inputs.system.cache import Cache
from k8slint.inputs.system.paths import real
from k8slint.inputs.targets.deployments import Explorer, Node, claims_of
from k8slint.inputs.targets.discovery import Found
from k8slint.inputs.targets.plans import configured_plan, found_plans
from k8slint.inputs.targets.scope import Scope, changes_of


@dataclass(slots=True)
class Rendered:
    # The files that belong to no chart or kustomization, and the paths that something deploys.
    loose: list[Manifest]
    taken: set[str]
    targets: list[Target] = field(default_factory=list)
    bystanders: list[Target] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    skipped: list[Gap] = field(default_factory=list)


def render_all(
    found: Found,
    scope: Scope,
    settings: Settings,
    wanted: Collection[GroupKind],
    read: Callable[[Sequence[str]], list[Manifest]],
) -> Rendered:
    context = Context(settings, wanted, Cache(settings.cache))
    configured = [configured_plan(target, found, context) for target in settings.targets]
    if (settings.paths or settings.cluster) and not scope.changes and not settings.changed:
        named = changes_of(scope.paths)
        configured = [plan for plan in configured if named.reach(plan.files, plan.watched)]
    bare = found_plans(found, context)
    own = {path for plan in (*configured, *bare) for path in plan.files}
    loose = read([path for path in found.files if real(path) not in own])

    folders = [path for path in scope.paths if os.path.isdir(path)]
    explorer = Explorer(context, folders, scope.changes, [m for m in loose if m.is_manifest])
    nodes = explorer.explore(configured, bare, loose)
    context.cache.trim()

    result = Rendered(loose, claims_of(nodes))
    names = Counter(node.plan.name for node in nodes)
    for node in nodes:
        if (output := node.output) is None:
            continue
        if node.is_touched:
            result.errors += output.errors
            result.skipped += output.gaps
        if output.manifests:
            target = replace(
                target_of(_name(node, names), output.manifests, node.plan.namespace),
                files=frozenset(node.plan.files),
                made_of=" and ".join(dict.fromkeys(recipe.made_of for recipe in node.plan.recipes)),
                identity=node.plan.identity,
                deployer=node.plan.deployer,
                autoscaler=node.plan.autoscaler,
                sources=partial(_commented_files, node.plan),
            )
            target = replace(target, partial=target.partial or bool(output.gaps or output.errors))
            (result.targets if node.is_touched else result.bystanders).append(target)
    return result


def _name(node: Node, names: Counter[str]) -> str:
    """Two clusters often deploy a release of the same name."""
    is_shared = names[node.plan.name] > 1
    return (
        f"{node.plan.name} of {_name(node.parent, names)}"
        if is_shared and node.parent
        else node.plan.name
    )


def _commented_files(plan: Plan) -> Iterator[File]:
    for recipe in plan.recipes:
        for path, content in recipe.contents():
            if path and (b"k8slint" in content or content[:2] in (b"\xff\xfe", b"\xfe\xff")):
                yield File(path, decode(content))
