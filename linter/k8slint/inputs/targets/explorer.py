"""Renders deployments, follows the deployers in their output, and settles which of them count.

A chart or kustomization is checked bare only if nothing deploys it, and that is known only once
everything that may deploy something has been rendered.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from k8slint.core.causes import Cause
from k8slint.core.objects import File, Object
from k8slint.core.results import InputError
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.interface import ObjectIndex, Surroundings
from k8slint.inputs.sources.registry import DEPLOYERS, SOURCES
from k8slint.inputs.sources.renderers import GapFound, Output
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.syntax.manifests import Manifest
from k8slint.inputs.targets.scope import Scope

_DEEPEST = 12


@dataclass(frozen=True)
class Explorer:
    run: Run
    scope: Scope
    # Text that shows which node autoscaler runs, as a regular expression.
    evidence_pattern: str
    outputs: dict[Deployment, Output] = field(default_factory=dict)
    # Those that no changed file reaches.
    unchanged: set[Deployment] = field(default_factory=set)
    _children: dict[Deployment, list[Deployment]] = field(default_factory=dict)
    _manifests: list[Manifest] = field(default_factory=list)
    _producers: dict[File | None, Deployment] = field(default_factory=dict)
    # By the top of a chain, the deployers met so far: a folder often holds its own.
    _followed: dict[Deployment, set[object]] = field(default_factory=dict)
    # Unchanged, and not rendered so far.
    _passed_over: list[Deployment] = field(default_factory=list)
    _reshaped: dict[Deployment, bool] = field(default_factory=dict)

    @cached_property
    def _index(self) -> ObjectIndex:
        return ObjectIndex(self._manifests)

    @cached_property
    def _folders(self) -> list[str]:
        return list(filter(self.run.workspace.is_folder, self.scope.paths))

    def explore(
        self, configured: list[Deployment], found: list[Deployment], loose: Sequence[Manifest]
    ) -> list[Deployment]:
        """What is deployed. A loose file that deploys something is there only as a parent."""
        self._manifests.extend(manifest for manifest in loose if manifest.is_manifest)
        files = [self._of_file(manifest) for manifest in loose if manifest.has_any(DEPLOYERS)]
        self._expand([*configured, *files])
        taken = claims_of([*configured, *self._below([*configured, *files])])
        self._expand([each for each in found if each.path not in taken])
        while True:
            roots = self._undeployed_roots(configured, [*files, *found])
            if not (unrendered := [each for each in roots if each not in self.outputs]):
                break
            self._expand(unrendered)
        deployed = list(self._below(roots))
        taken = claims_of([*configured, *deployed])
        bare = set(roots).intersection(each for each in found if each.path not in taken)
        deployments = [*configured, *(each for each in found if each in bare), *deployed]
        self._count_released(deployments)
        return deployments

    def _count_released(self, deployments: list[Deployment]) -> None:
        """A change may have switched a subchart off."""
        if not (self.unchanged and self.run.settings.changed):
            return
        watched = {p for each in deployments if each not in self.unchanged for p in each.watched}
        if released := [
            each for each in deployments if each in self.unchanged and each.path in watched
        ]:
            affected = {*released, *self._below(released)}
            self.unchanged.difference_update(affected)
            self._render_all([each for each in self._passed_over if each in affected])
            self._count_released(deployments)

    def texts_of_changed_parents(self, deployments: Iterable[Deployment]) -> Iterator[bytes]:
        """Of those that a change may have made drop a deployer: by a value, a patch or a fault."""
        for each in (each for each in deployments if each not in self.unchanged):
            is_altered = self._is_reshaped(each) or self.outputs[each].errors
            if is_altered and _mentions(each, (source.kinds_pattern for source in SOURCES)):
                yield from (text for renderer in each.renderers for _, text in renderer.contents())

    def _of_file(self, manifest: Manifest) -> Deployment:
        deployment = Deployment(
            name=manifest.path,
            identity=self.run.stored_path(manifest.path),
            namespace=self.run.settings.default_namespace,
            path=self.run.workspace.real(manifest.path),
        )
        self.outputs[deployment] = Output((manifest,))
        return deployment

    def _below(self, deployments: Iterable[Deployment]) -> Iterator[Deployment]:
        for deployment in deployments:
            for child in self._children.get(deployment, ()):
                yield child
                yield from self._below([child])

    def _expand(self, level: list[Deployment]) -> None:
        for _ in range(_DEEPEST):
            new = [each for each in level if each not in self.outputs]
            self.outputs.update(dict.fromkeys(new, Output()))
            self.unchanged.update(each for each in new if not self._is_changed(each))
            # An unchanged one still matters if it deploys another, or shows the node autoscaler.
            telling = [self.evidence_pattern, *(each.kinds_pattern for each in SOURCES)]
            needed = {each: each not in self.unchanged or _mentions(each, telling) for each in new}
            self._passed_over.extend(each for each in new if not needed[each])
            self._render_all([each for each in new if needed[each]])
            deployers = {each: self._deployers_in(each) for each in level}
            self._render_what_is_needed(obj for found in deployers.values() for obj in found)
            level = [child for each in level for child in self._follow(each, deployers[each])]
        for each in level:
            too_deep = GapFound(f"it is more than {_DEEPEST} deployments deep", "unsupported")
            self.outputs[each] = Output(gaps=(each.gap(too_deep),))

    def _render_all(self, deployments: list[Deployment]) -> None:
        outputs = self.run.in_parallel(_render, deployments, "Rendering")
        for deployment, output in zip(deployments, outputs, strict=True):
            self.outputs[deployment] = output
            self._manifests.extend(output.manifests)
            self._producers.update((each.file, deployment) for each in output.manifests)

    def _deployers_in(self, deployment: Deployment) -> list[Object]:
        manifests = self.outputs[deployment].manifests
        return [obj for each in manifests for obj in each.of_kinds(DEPLOYERS)]

    def _render_what_is_needed(self, deployers: Iterable[Object]) -> None:
        """So that they find the same objects, such as values, as in a run on everything."""
        patterns = {DEPLOYERS[obj.group_kind].text_needed_by(obj) for obj in deployers} - {""}
        if patterns:
            needed = {each: _mentions(each, patterns) for each in self._passed_over}
            self._passed_over[:] = [each for each in needed if not needed[each]]
            self._render_all([each for each in needed if needed[each]])

    def _follow(self, parent: Deployment, deployers: list[Object]) -> list[Deployment]:
        beside = ObjectIndex(self.outputs[parent].manifests)
        around = Surroundings(self.run, parent, beside, self._index, self._folders)
        followed = self._followed.setdefault(parent.top, set())
        children = self._children[parent] = []
        for obj in deployers:
            if (signature := _signature(obj)) not in followed:
                followed.add(signature)
                children += DEPLOYERS[obj.group_kind].follow(obj, around)
        return children

    def _is_changed(self, deployment: Deployment) -> bool:
        if (changes := self.scope.changes) is None:
            return True
        blamed = [error.path for error in deployment.errors if error.path]
        return (
            changes.reach([*deployment.files, *blamed, *deployment.watched])
            or changes.reach_through_links(deployment.files)
            or self.is_redefined(deployment)
            # The object that it lacks may have been in any file.
            or (deployment.lacks_object and changes.has_manifest and self.run.settings.changed)
        )

    def is_redefined(self, deployment: Deployment) -> bool:
        """Whether a change reaches its deployer, or an object that this refers to."""
        if not (deployment.parent and deployment.deployer):
            return False
        objects = (deployment.deployer, *deployment.consulted)
        producers = {deployment.parent, *(self._producers.get(o.document.file) for o in objects)}
        files = (self.run.workspace.real(locate(obj.at()).path) for obj in objects)
        return any(map(self._is_reshaped, filter(None, producers))) or self.scope.counts(files)

    def _is_reshaped(self, deployment: Deployment) -> bool:
        """Whether any object of its output may have changed, as a patch or a value can do it."""
        if deployment not in self._reshaped:
            renderers = deployment.renderers
            files = [
                path for each in renderers for path in each.files if path not in each.resources
            ]
            watched = [path for each in renderers if each.charts for path in each.watched]
            self._reshaped[deployment] = self.scope.counts(
                [*files, *watched, *deployment.asked_paths]
            ) or self.is_redefined(deployment)
        return self._reshaped[deployment]

    def _undeployed_roots(
        self, configured: list[Deployment], roots: list[Deployment]
    ) -> list[Deployment]:
        """Those that no other deploys. Of two that deploy each other, one stays."""
        claims = {root: claims_of(self._below([root])) for root in roots}
        claims |= {root: claims_of([root, *self._below([root])]) for root in configured}
        claimants: dict[str | None, set[Deployment]] = {}
        for root, paths in claims.items():
            for path in paths:
                claimants.setdefault(path, set()).add(root)
        kept = set(claims)
        for root in reversed(roots):
            if (claimants.get(root.path, set()) - {root}) & kept:
                kept.remove(root)
        for root in roots:
            if not claimants.get(root.path, set()) & kept:
                kept.add(root)
        return [root for root in (*configured, *roots) if root in kept]


def claims_of(deployments: Iterable[Deployment]) -> set[str]:
    """The files, charts and kustomizations that these take in."""
    return {path for each in deployments for paths in (each.files, each.roots) for path in paths}


def _mentions(deployment: Deployment, patterns: Iterable[str]) -> bool:
    search = re.compile("|".join(filter(None, patterns)).encode()).search
    return any(search(text) for each in deployment.renderers for _, text in each.contents())


def _signature(deployer: Object) -> object:
    return deployer.kind, deployer.namespace, deployer.name, repr(deployer.spec)


def _render(deployment: Deployment) -> Output:
    manifests: list[Manifest] = []
    gaps, errors = list(deployment.gaps), list(deployment.errors)
    failures: list[Cause] = []
    for renderer in (each for each in deployment.renderers if not each.is_idle):
        try:
            output = renderer.render()
        except GapFound as reason:
            failures.append(reason.cause)
            gaps.append(deployment.gap(reason))
        except InputError as error:
            if deployment.lacks_values and error.cause == "needs-values":
                gaps.append(
                    deployment.gap(
                        GapFound("it does not render without its values", "unseen-values")
                    )
                )
            else:
                failures.append(error.cause)
                errors.append(deployment.problem(error))
        else:
            manifests += output.manifests
            gaps += output.gaps
            errors += [error for manifest in output.manifests for error in manifest.errors]
    return Output(tuple(manifests), tuple(gaps), tuple(errors), next(iter(failures), None))
