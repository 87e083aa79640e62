"""Renders deployments, follows the deployers in their output, and decides which to check.

A chart or kustomization is checked by itself only if nothing deploys it, and that is known only
once everything that may deploy something has been rendered.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain

from k8slint.core.objects import File, Object
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.interface import DeployerContext, ObjectIndex
from k8slint.inputs.sources.registry import DEPLOYERS
from k8slint.inputs.sources.renderers import GapFound, Output
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import Manifest
from k8slint.inputs.targets.claims import claims_of, undeployed
from k8slint.inputs.targets.rendering import deployers_in, render, seems_to_be_parent, signature_of

_MAX_DEPTH = 12
# In one chain of deployers, the same chart or folder may be deployed this many times.
_MAX_REPEATS = 4
# Below one root, at most this many deployments may deploy other ones.
_MAX_PARENTS = 2000


@dataclass(frozen=True, eq=False)
class Resolver:
    """Renders deployments, and follows the Argo CD and Flux objects in their output."""

    run: Run
    # The paths that the run searches.
    paths: Sequence[str]
    outputs: dict[Deployment, Output] = field(default_factory=dict)
    _children: dict[Deployment, list[Deployment]] = field(default_factory=dict)
    _manifests: list[Manifest] = field(default_factory=list)
    _producers: dict[File | None, Deployment] = field(default_factory=dict)
    # The deployers already followed below each root. A folder often contains its own deployer.
    _followed: dict[Deployment, set[object]] = field(default_factory=dict)
    # The deployments that are replaced, because they deploy themselves again with other settings.
    _superseded: set[Deployment] = field(default_factory=set)
    # The kinds and names of the deployers below each root.
    _deployer_names: dict[Deployment, set[str]] = field(default_factory=dict)
    _parent_counts: Counter[Deployment] = field(default_factory=Counter)
    # The roots below which a chart or a folder keeps deploying itself.
    _cyclic: set[Deployment] = field(default_factory=set)

    @cached_property
    def _index(self) -> ObjectIndex:
        return ObjectIndex(self._manifests)

    @cached_property
    def _folders(self) -> list[str]:
        return list(filter(self.run.workspace.is_folder, self.paths))

    def follow_all(
        self, configured: list[Deployment], found: list[Deployment], loose: Sequence[Manifest]
    ) -> list[Deployment]:
        """Render everything that is deployed, and return those deployments.

        A plain file that contains a deployer is not returned. It is only the parent of others.
        """
        self._manifests.extend(manifest for manifest in loose if manifest.is_manifest)
        files = [self._of_file(manifest) for manifest in loose if manifest.has_any(DEPLOYERS)]
        in_environments = {root.path for root in found if root.environment and not root.is_test}
        claims: dict[Deployment, set[str]] = {}

        def add_roots(new: list[Deployment]) -> None:
            self.expand(new)
            claims.update({root: self._claims_of(root, in_environments) for root in new})

        add_roots([*configured, *files])
        # Parents go first, so that what they deploy is not rendered by itself as well.
        likely_parents = list(filter(seems_to_be_parent, found)) if len(found) > 1 else []
        for batch in (likely_parents, found):
            taken = set[str]().union(*claims.values())
            add_roots([root for root in batch if root.path not in taken and root not in claims])
        while True:
            roots = undeployed([*files, *found], {root: set[str]() for root in found} | claims)
            unrendered = [root for root in roots if root not in claims]
            if not unrendered:
                break
            add_roots(unrendered)
        taken = set[str]().union(*(claims[root] - {root.path} for root in (*configured, *roots)))
        tops = [
            root
            for root in roots
            if not root.is_loose and root.path not in taken and root.path not in claims[root]
        ]
        below = self.below([*configured, *roots])
        return [*configured, *tops, *(child for child in below if child not in self._superseded)]

    def _claims_of(self, root: Deployment, in_environments: Collection[str | None]) -> set[str]:
        below = list(self.below([root]))
        claims = claims_of(below if root.path else [root, *below])
        # A parent chart that lacks values does not replace its children's own environments.
        if root.is_bare and (root.path in in_environments or any(map(self._needs_values, below))):
            return claims.difference(in_environments)
        return claims

    def _needs_values(self, deployment: Deployment) -> bool:
        gaps = self.outputs[deployment].gaps if seems_to_be_parent(deployment) else deployment.gaps
        return any(gap.cause == "needs-values" for gap in gaps)

    def _of_file(self, manifest: Manifest) -> Deployment:
        deployment = Deployment(
            name=manifest.path,
            identity=(self.run.stored_path(manifest.path),),
            namespace=self.run.settings.default_namespace,
            path=self.run.workspace.real(manifest.path),
            is_loose=True,
        )
        self.outputs[deployment] = Output((manifest,))
        return deployment

    def below(self, deployments: Iterable[Deployment]) -> Iterator[Deployment]:
        for deployment in deployments:
            for child in self._children.get(deployment, ()):
                yield child
                yield from self.below([child])

    def expand(self, level: list[Deployment]) -> None:
        """Render these deployments, and then everything that they deploy."""
        # A chart that keeps deploying itself multiplies at each level, so such deployments are
        # followed depth first. That reveals a cycle after a few renders.
        recursive: list[Deployment] = []
        while level or recursive:
            children = self._expand_once(level or [recursive.pop()])
            level = [child for child in children if not _is_recursive(child)]
            recursive += reversed(list(filter(_is_recursive, children)))

    def _expand_once(self, level: list[Deployment]) -> list[Deployment]:
        """Render these deployments, and return the deployments that their deployers request."""
        new = []
        for deployment in level:
            if deployment in self.outputs:
                continue
            if reason := self._exceeded_limit(deployment):
                gap = deployment.gap(GapFound(reason, "unsupported"))
                self.outputs[deployment] = Output(gaps=(gap,))
            else:
                new.append(deployment)
        outputs = self.run.in_parallel(render, new, "Rendering")
        for deployment, output in zip(new, outputs, strict=True):
            self.outputs[deployment] = output
            self._manifests.extend(output.manifests)
            self._producers.update((manifest.file, deployment) for manifest in output.manifests)
        deployers = {parent: deployers_in(self.outputs[parent], parent) for parent in level}
        for parent, objects in deployers.items():
            self._deployer_names.setdefault(parent.top, set()).update(map(str, objects))
            self._parent_counts[parent.top] += bool(objects)
        return [child for parent in level for child in self._follow(parent, deployers[parent])]

    def _exceeded_limit(self, deployment: Deployment) -> str | None:
        root = deployment.top
        if len(deployment.ancestors) >= _MAX_DEPTH:
            return (
                f"it is nested more than {_MAX_DEPTH} levels deep in targets that deploy each other"
            )
        if _repeats_of(deployment) >= _MAX_REPEATS:
            self._cyclic.add(root)
        if root in self._cyclic and _is_recursive(deployment):
            return "it deploys the same chart or folder as its parents do, which looks like a cycle"
        if self._parent_counts[root] > _MAX_PARENTS:
            return f"more than {_MAX_PARENTS:,} targets below {root.name} deploy other targets"
        return None

    def _follow(self, parent: Deployment, deployers: list[Object]) -> list[Deployment]:
        context = self._context(parent, self.outputs[parent])
        followed = self._followed.setdefault(parent.top, set())
        new = {signature_of(obj): obj for obj in deployers if signature_of(obj) not in followed}
        found = {
            key: list(DEPLOYERS[obj.group_kind].follow(obj, context)) for key, obj in new.items()
        }
        candidates = chain.from_iterable(found.values())
        replacement = next((child for child in candidates if _redeploys(child, parent)), None)
        if replacement and (final := self._final_deployers(replacement)):
            # A folder that deploys itself is read again, with variables that it lacked at first.
            found = {
                key: children
                for key, children in found.items()
                if key in final or replacement in children
            }
            self._superseded.add(parent)
        followed.update(found)
        self._children[parent] = list(chain.from_iterable(found.values()))
        return self._children[parent]

    def _context(self, parent: Deployment, output: Output) -> DeployerContext:
        siblings = ObjectIndex(output.manifests)
        in_cluster = partial(self._may_share_cluster, parent)
        return DeployerContext(self.run, parent, siblings, self._index, in_cluster, self._folders)

    def _final_deployers(self, deployment: Deployment, rounds: int = 3) -> set[object]:
        """Return the signatures of the deployers in a deployment's output.

        If the output changes the deployment's own deployer, follow that, up to `rounds` times.
        """
        output = render(deployment)
        deployers = deployers_in(output, deployment)
        own = deployment.deployer
        if own and rounds:
            for obj in deployers:
                if str(obj) == str(own) and signature_of(obj) != signature_of(own):
                    context = self._context(deployment, output)
                    for child in DEPLOYERS[obj.group_kind].follow(obj, context):
                        return self._final_deployers(child, rounds - 1)
        return set(map(signature_of, deployers))

    def _may_share_cluster(self, parent: Deployment, obj: Object) -> bool:
        """Return whether an object may be in the same cluster as the deployers of a parent."""
        if (producer := self._producers.get(obj.document.file)) is None:
            return True
        if producer.top is parent.top:
            return producer.named_cluster == parent.named_cluster
        if producer.top.path == parent.top.path and parent.top.path:
            return False  # They are two environments of one chart.
        return self._deployer_names.get(producer.top, set()).isdisjoint(
            self._deployer_names[parent.top]
        )


def _repeats_of(deployment: Deployment) -> int:
    """Return how many of a deployment's ancestors deploy the same chart or kustomization."""
    return sum(
        bool(ancestor.roots) and ancestor.roots == deployment.roots
        for ancestor in deployment.ancestors
    )


def _is_recursive(deployment: Deployment) -> bool:
    # One repeat is common, since the folder that sets up Flux or Argo CD often deploys itself.
    return _repeats_of(deployment) >= 2


def _redeploys(child: Deployment, parent: Deployment) -> bool:
    if parent.deployer:
        return str(child.deployer) == str(parent.deployer) and bool(child.roots & parent.roots)
    return not parent.environment and (parent.path in child.roots or parent.path in child.files)
