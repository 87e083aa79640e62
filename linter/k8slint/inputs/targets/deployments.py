"""Renders plans, follows the Flux and Argo CD objects in their output, and settles which count.

A chart or kustomization is checked bare only if nothing deploys it, and that is known only once
everything that may deploy something has been rendered.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from k8slint.core.objects import Object
from k8slint.core.results import Gap, Problem
from k8slint.inputs.sources.renderers import Context, GapFound, Output, Plan, RenderFailed
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.syntax.manifests import DEPLOYERS, Manifest
from k8slint.inputs.system.parallel import in_parallel
from k8slint.inputs.system.paths import real, relative_to
from k8slint.inputs.targets.scope import Changes

_DEEPEST = 12
# An unchanged target still matters if it may deploy another, or show which autoscaler runs.
_MAY_MATTER = re.compile(
    rb"toolkit\.fluxcd\.io|kind\W+Application|karpenter(?!\.sh/(?!v1|nodepool))|cluster-autoscaler(?![.\w])"
)


@dataclass(eq=False, slots=True)
class Node:
    plan: Plan
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    # None until it is rendered.
    output: Output | None = None
    # A changed file reaches it. True for all, in a run that is not about changes.
    is_touched: bool = True

    @property
    def root(self) -> "Node":
        return self.parent.root if self.parent else self

    def descendants(self) -> Iterator["Node"]:
        for child in self.children:
            yield child
            yield from child.descendants()


@dataclass(frozen=True, slots=True)
class Explorer:
    context: Context
    # The path arguments that are folders.
    folders: Sequence[str]
    changes: Changes | None
    # All that has been read so far.
    known: list[Manifest]

    def explore(
        self, configured: Sequence[Plan], found: Sequence[Plan], loose: Sequence[Manifest]
    ) -> list[Node]:
        """What is deployed. A loose file that deploys something is there only as a parent."""
        fixed = [Node(plan) for plan in configured]
        files = [self._loose(manifest) for manifest in loose if manifest.deploys]
        self._expand([*fixed, *files])
        taken = claims_of(n for root in (*fixed, *files) for n in root.descendants()) | claims_of(
            fixed
        )
        bare = [Node(plan) for plan in found]
        self._expand([node for node in bare if node.plan.path not in taken])
        while True:
            alive = _alive(fixed, [*files, *bare])
            if not (late := [node for node in alive if node.output is None]):
                break
            self._expand(late)
        deployed = [node for root in alive for node in root.descendants()]
        taken = claims_of([*fixed, *deployed])
        standing = set(alive)
        return [*fixed, *(n for n in bare if n in standing and n.plan.path not in taken), *deployed]

    def _loose(self, manifest: Manifest) -> Node:
        settings, path = self.context.settings, manifest.path
        plan = Plan(
            path, relative_to(path, settings.root), (), settings.default_namespace, path=real(path)
        )
        return Node(plan, output=Output((manifest,)))

    def _expand(self, nodes: list[Node]) -> None:
        for _ in range(_DEEPEST):
            fresh = [node for node in nodes if node.output is None]
            for node in fresh:
                node.is_touched = self._is_touched(node)
                node.output = Output()
            fresh = [node for node in fresh if node.is_touched or _may_matter(node.plan)]
            plans = [node.plan for node in fresh]
            outputs = in_parallel(_render, plans, self.context.settings, "Rendering")
            for node, output in zip(fresh, outputs, strict=True):
                node.output = output
                self.known.extend(output.manifests)
            nodes = [child for node in nodes for child in self._follow(node)]
        for node in nodes:
            node.output = Output(gaps=(Gap(node.plan.name, "deployments nest too deeply"),))

    def _follow(self, node: Node) -> list[Node]:
        manifests = node.output.manifests if node.output else ()
        deployers = [obj for each in manifests if each.deploys for obj in each.of_kinds(DEPLOYERS)]
        if not deployers:
            return []
        from k8slint.inputs.sources.deployers import plan_of
        from k8slint.inputs.sources.gitops import Surroundings

        root = node.root
        home = root.plan.path or next(iter(sorted(root.plan.files)), ".")
        around = Surroundings(
            self.context, self.folders, home, manifests, self.known, node.plan.namespace
        )
        # A folder often holds the very object that deploys it.
        seen = {_signature(each.plan.deployer) for each in root.descendants() if each.plan.deployer}
        for obj in deployers:
            if (signature := _signature(obj)) not in seen:
                seen.add(signature)
                node.children.append(Node(plan_of(obj, node.plan, around), node))
        return node.children

    def _is_touched(self, node: Node) -> bool:
        if self.changes is None:
            return True
        plan = node.plan
        files = {*plan.files, *_defining_files(node)}
        files |= {error.path for error in plan.errors if error.path}
        return self.changes.reach(files, plan.watched)


def claims_of(nodes: Iterable[Node]) -> set[str]:
    """The files, charts and kustomizations that these take in."""
    return {
        path for node in nodes for paths in (node.plan.files, node.plan.roots) for path in paths
    }


def _alive(fixed: list[Node], roots: list[Node]) -> list[Node]:
    """Those that no other deploys. Of two that deploy each other, one stays."""
    claims = {root: claims_of(root.descendants()) for root in roots}
    claims |= {root: claims_of([root, *root.descendants()]) for root in fixed}
    claimants: dict[str | None, set[Node]] = {}
    for root, paths in claims.items():
        for path in paths:
            claimants.setdefault(path, set()).add(root)
    alive = set(claims)
    for root in reversed(roots):
        if (claimants.get(root.plan.path, set()) - {root}) & alive:
            alive.remove(root)
    for root in roots:
        if not claimants.get(root.plan.path, set()) & alive:
            alive.add(root)
    return [root for root in (*fixed, *roots) if root in alive]


def _defining_files(node: Node) -> Iterator[str]:
    """Those that decide what a deployer says: its own, and all that patch it on the way."""
    if node.parent and node.plan.deployer:
        for obj in (node.plan.deployer, *node.plan.consulted):
            yield real(locate(obj.at()).path)
        for recipe in node.parent.plan.recipes:
            yield from (path for path in recipe.files if path not in recipe.resources)
        yield from _defining_files(node.parent)


def _signature(deployer: Object) -> object:
    return deployer.kind, deployer.namespace, deployer.name, repr(deployer.spec)


def _may_matter(plan: Plan) -> bool:
    return any(_MAY_MATTER.search(text) for recipe in plan.recipes for _, text in recipe.contents())


def _render(plan: Plan) -> Output:
    manifests: list[Manifest] = []
    gaps, errors = list(plan.gaps), list(plan.errors)
    for recipe in (each for each in plan.recipes if not each.is_idle):
        try:
            output = recipe.render()
        except GapFound as gap:
            problem = _problem(RenderFailed(str(gap)), plan)
            gaps.append(Gap(problem.path or plan.name, problem.message))
        except RenderFailed as error:
            if plan.gaps and plan.deployer and plan.deployer.kind == "HelmRelease":
                gaps.append(
                    Gap(plan.gaps[0].path, f"{plan.name} does not render without its values")
                )
            else:
                errors.append(_problem(error, plan))
        else:
            manifests += output.manifests
            gaps += output.gaps
            errors += [error for manifest in output.manifests for error in manifest.errors]
    return Output(tuple(manifests), tuple(gaps), tuple(errors))


def _problem(error: RenderFailed, plan: Plan) -> Problem:
    if plan.deployer:
        from k8slint.inputs.sources.deployers import problem_of

        return problem_of(error, plan.name, plan.deployer)
    return replace(error.problem, path=error.problem.path or plan.name)
