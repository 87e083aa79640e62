"""Renders deployments, follows the deployers in their output, and settles which of them count.

A chart or kustomization is checked by itself only if nothing deploys it, and that is known only
once everything that may deploy something has been rendered.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from k8slint.core.objects import File, Object
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.interface import ObjectIndex, Surroundings
from k8slint.inputs.sources.registry import DEPLOYERS, SOURCES
from k8slint.inputs.sources.renderers import GapFound, Output
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import Manifest
from k8slint.inputs.targets.claims import claims_of, undeployed
from k8slint.inputs.targets.relevance import Relevance
from k8slint.inputs.targets.rendering import (
    DEPLOYER_TEXT,
    deployers_in,
    mentions,
    render,
    signature_of,
)
from k8slint.inputs.targets.scope import Scope

_DEEPEST = 12
_PARENTS = [source.parents_pattern for source in SOURCES]


@dataclass(frozen=True, eq=False)
class Follower:
    run: Run
    scope: Scope
    # Text that shows which node autoscaler runs, as a regular expression.
    evidence_pattern: str
    outputs: dict[Deployment, Output] = field(default_factory=dict)
    # Those that are out of the run's scope.
    unchanged: set[Deployment] = field(default_factory=set)
    # Those that have not been rendered, as nothing has needed them so far.
    passed_over: dict[Deployment, None] = field(default_factory=dict)
    _children: dict[Deployment, list[Deployment]] = field(default_factory=dict)
    _manifests: list[Manifest] = field(default_factory=list)
    _producers: dict[File | None, Deployment] = field(default_factory=dict)
    # By the top of a chain, the deployers met so far: a folder often holds its own.
    _followed: dict[Deployment, set[object]] = field(default_factory=dict)
    # Those that deploy themselves again, with other settings.
    _superseded: set[Deployment] = field(default_factory=set)
    _titles: dict[Deployment, set[str]] = field(default_factory=dict)

    @cached_property
    def relevance(self) -> Relevance:
        return Relevance(self.run, self.scope, self._producers)

    @cached_property
    def _index(self) -> ObjectIndex:
        return ObjectIndex(self._manifests)

    @cached_property
    def _folders(self) -> list[str]:
        return list(filter(self.run.workspace.is_folder, self.scope.paths))

    def follow_all(
        self, configured: list[Deployment], found: list[Deployment], loose: Sequence[Manifest]
    ) -> list[Deployment]:
        """What is deployed. A loose file that deploys something is there only as a parent."""
        self._manifests.extend(manifest for manifest in loose if manifest.is_manifest)
        files = [self._of_file(manifest) for manifest in loose if manifest.has_any(DEPLOYERS)]
        self.expand([*configured, *files])
        in_environments = {each.path for each in found if each.environment and not each.is_test}
        claims = {root: self._claims_of(root, in_environments) for root in (*configured, *files)}
        # Parents go first, so that what they deploy is not rendered by itself as well.
        for wave in ([e for e in found if found[1:] and mentions(e, _PARENTS)], found):
            taken = set[str]().union(*claims.values())
            self.expand(new := [e for e in wave if e.path not in taken and e not in claims])
            claims |= {root: self._claims_of(root, in_environments) for root in new}
        while True:
            roots = undeployed([*files, *found], {each: set[str]() for each in found} | claims)
            if not (new := [each for each in roots if each not in claims]):
                break
            self.expand(new)
            claims |= {root: self._claims_of(root, in_environments) for root in new}
        taken = set[str]().union(*(claims[root] - {root.path} for root in (*configured, *roots)))
        tops = [
            e for e in roots if not e.is_loose and e.path not in taken and e.path not in claims[e]
        ]
        below = (each for each in self.below([*configured, *roots]) if each not in self._superseded)
        deployments = [*configured, *tops, *below]
        self._count_released(deployments)
        return deployments

    def _claims_of(self, root: Deployment, in_environments: Collection[str | None]) -> set[str]:
        below = list(self.below([root]))
        claims = claims_of(below if root.path else [root, *below])
        # A bare root that wants values does not show how a chart is deployed.
        if root.is_bare and (root.path in in_environments or any(map(self._wants_values, below))):
            return claims.difference(in_environments)
        return claims

    def _wants_values(self, deployment: Deployment) -> bool:
        gaps = self.outputs[deployment].gaps if mentions(deployment, _PARENTS) else deployment.gaps
        return any(gap.cause == "needs-values" for gap in gaps)

    def _count_released(self, deployments: list[Deployment]) -> None:
        """A change may have switched a subchart off."""
        if not (self.unchanged and self.run.settings.changed):
            return
        changed = [each for each in deployments if each not in self.unchanged]
        # Where a bare root wants values, what it asks for is checked by itself in any case.
        changed = [each for each in changed if not (each.top.is_bare and each.gaps)]
        watched = {path for each in changed for path in each.watched if path not in each.roots}
        if released := [e for e in deployments if e in self.unchanged and e.path in watched]:
            affected = {*released, *self.below(released)}
            self.unchanged.difference_update(affected)
            self.render_now(each for each in deployments if each in affected)
            self._count_released(deployments)

    def texts_of_changed_parents(self, deployments: Iterable[Deployment]) -> Iterator[bytes]:
        """Of those that a change may have made drop a deployer: by a value, a patch or a fault."""
        for each in (each for each in deployments if each not in self.unchanged):
            is_altered = self.relevance.is_reshaped(each) or self.outputs[each].errors
            if is_altered and mentions(each, DEPLOYER_TEXT):
                yield from (text for renderer in each.renderers for _, text in renderer.contents())

    def _of_file(self, manifest: Manifest) -> Deployment:
        deployment = Deployment(
            name=manifest.path,
            identity=self.run.stored_path(manifest.path),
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
        """Renders those that are needed, and then all that they deploy."""
        # One that is out of scope still matters if it deploys another, or shows the autoscaler.
        telling, is_picking = [self.evidence_pattern, *DEPLOYER_TEXT], self.run.settings.picked
        for _ in range(_DEEPEST):
            new = [each for each in level if each not in self.outputs]
            self.outputs.update(dict.fromkeys(new, Output()))
            self.passed_over.update(dict.fromkeys(new))
            self.unchanged.update(self.relevance.unchanged_among(new))
            self.render_now(
                e for e in new if not (e in self.unchanged or is_picking) or mentions(e, telling)
            )
            deployers = {each: deployers_in(self.outputs[each], each) for each in level}
            for each, objects in deployers.items():
                self._titles.setdefault(each.top, set()).update(map(str, objects))
            self._render_what_is_needed(obj for found in deployers.values() for obj in found)
            level = [child for each in level for child in self._follow(each, deployers[each])]
        for each in level:
            too_deep = GapFound(f"it is more than {_DEEPEST} deployments deep", "unsupported")
            self.outputs[each] = Output(gaps=(each.gap(too_deep),))

    def render_now(self, deployments: Iterable[Deployment]) -> None:
        waiting = [each for each in deployments if each in self.passed_over]
        outputs = self.run.in_parallel(render, waiting, "Rendering")
        for deployment, output in zip(waiting, outputs, strict=True):
            del self.passed_over[deployment]
            self.outputs[deployment] = output
            self._manifests.extend(output.manifests)
            self._producers.update((each.file, deployment) for each in output.manifests)

    def _render_what_is_needed(self, deployers: Iterable[Object]) -> None:
        """So that they find the same objects, such as values, as in a run on everything."""
        if self.passed_over:
            patterns = sorted({DEPLOYERS[obj.group_kind].text_needed_by(obj) for obj in deployers})
            self.render_now([each for each in self.passed_over if mentions(each, patterns)])

    def _follow(self, parent: Deployment, deployers: list[Object]) -> list[Deployment]:
        around = self._surroundings(parent, self.outputs[parent])
        followed = self._followed.setdefault(parent.top, set())
        new = {signature_of(obj): obj for obj in deployers if signature_of(obj) not in followed}
        found = {
            key: list(DEPLOYERS[obj.group_kind].follow(obj, around)) for key, obj in new.items()
        }
        again = next((e for each in found.values() for e in each if _redeploys(e, parent)), None)
        if again and (final := self._final_deployers(again)):
            # A folder that deploys itself is read again, with variables that it lacked at first.
            found = {key: each for key, each in found.items() if key in final or again in each}
            self._superseded.add(parent)
        followed.update(found)
        self._children[parent] = [each for children in found.values() for each in children]
        return self._children[parent]

    def _surroundings(self, parent: Deployment, output: Output) -> Surroundings:
        beside, may_meet = ObjectIndex(output.manifests), partial(self._may_meet, parent)
        return Surroundings(self.run, parent, beside, self._index, may_meet, self._folders)

    def _final_deployers(self, deployment: Deployment, rounds: int = 3) -> set[object]:
        """The signatures of those in its output, once its own deployer has stopped changing."""
        deployers, own = deployers_in(output := render(deployment), deployment), deployment.deployer
        for obj in deployers if own and rounds else ():
            if own and str(obj) == str(own) and signature_of(obj) != signature_of(own):
                for each in DEPLOYERS[obj.group_kind].follow(
                    obj, self._surroundings(deployment, output)
                ):
                    return self._final_deployers(each, rounds - 1)
        return set(map(signature_of, deployers))

    def _may_meet(self, parent: Deployment, obj: Object) -> bool:
        """Whether an object may be in the cluster that a parent's deployers are in."""
        if (producer := self._producers.get(obj.document.file)) is None:
            return True
        if producer.top is parent.top:
            return producer.named_cluster == parent.named_cluster
        if producer.top.path == parent.top.path and parent.top.path:
            return False  # They are two environments of one chart.
        return self._titles.get(producer.top, set()).isdisjoint(self._titles[parent.top])


def _redeploys(child: Deployment, parent: Deployment) -> bool:
    if parent.deployer:
        return str(child.deployer) == str(parent.deployer) and bool(child.roots & parent.roots)
    return not parent.environment and (parent.path in child.roots or parent.path in child.files)
