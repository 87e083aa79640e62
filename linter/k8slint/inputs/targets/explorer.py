"""Renders deployments, follows the deployers in their output, and settles which of them count.

A chart or kustomization is checked bare only if nothing deploys it, and that is known only once
everything that may deploy something has been rendered.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from k8slint.core.objects import Object
from k8slint.core.results import Gap, InputError
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.interface import Surroundings
from k8slint.inputs.sources.registry import DEPLOYERS, SOURCES
from k8slint.inputs.sources.renderers import GapFound, Output
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.syntax.manifests import Manifest
from k8slint.inputs.targets.scope import Scope

_DEEPEST = 12


@dataclass(frozen=True, slots=True)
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
        return [*configured, *(each for each in found if each in bare), *deployed]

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
            needed = [each for each in new if each not in self.unchanged or self._may_matter(each)]
            outputs = self.run.in_parallel(_render, needed, "Rendering")
            self.outputs.update(zip(needed, outputs, strict=True))
            self._manifests.extend(manifest for output in outputs for manifest in output.manifests)
            level = [child for deployment in level for child in self._follow(deployment)]
        for each in level:
            self.outputs[each] = Output(
                gaps=(each.gap(f"it is more than {_DEEPEST} deployments deep"),)
            )

    def _follow(self, parent: Deployment) -> list[Deployment]:
        beside = self.outputs[parent].manifests
        if not (deployers := [obj for each in beside for obj in each.of_kinds(DEPLOYERS)]):
            return []
        folders = list(filter(self.run.workspace.is_folder, self.scope.paths))
        around = Surroundings(self.run, parent, beside, elsewhere=self._manifests, folders=folders)
        # A folder often holds the very object that deploys it.
        seen = {_signature(each.deployer) for each in self._below([parent.top]) if each.deployer}
        children = self._children[parent] = []
        for obj in deployers:
            if (signature := _signature(obj)) not in seen:
                seen.add(signature)
                children += DEPLOYERS[obj.group_kind].follow(obj, around)
        return children

    def _is_changed(self, deployment: Deployment) -> bool:
        blamed = (error.path for error in deployment.errors if error.path)
        files = chain(deployment.files, blamed, self._defining_files(deployment))
        return self.scope.counts(files, deployment.watched)

    def _defining_files(self, deployment: Deployment) -> Iterator[str]:
        """Those that decide what a deployer says: its own, and all that patch it on the way."""
        if deployment.parent and deployment.deployer:
            for obj in (deployment.deployer, *deployment.consulted):
                yield self.run.workspace.real(locate(obj.at()).path)
            for renderer in deployment.parent.renderers:
                yield from (path for path in renderer.files if path not in renderer.resources)
            yield from self._defining_files(deployment.parent)

    def _may_matter(self, unchanged: Deployment) -> bool:
        """Whether it may deploy another, or show which node autoscaler runs."""
        patterns = filter(None, (self.evidence_pattern, *(each.kinds_pattern for each in SOURCES)))
        search = re.compile("|".join(patterns).encode()).search
        return any(search(text) for each in unchanged.renderers for _, text in each.contents())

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


def _signature(deployer: Object) -> object:
    return deployer.kind, deployer.namespace, deployer.name, repr(deployer.spec)


def _render(deployment: Deployment) -> Output:
    manifests: list[Manifest] = []
    gaps, errors = list(deployment.gaps), list(deployment.errors)
    for renderer in (each for each in deployment.renderers if not each.is_idle):
        try:
            output = renderer.render()
        except GapFound as reason:
            gaps.append(deployment.gap(str(reason)))
        except InputError as error:
            if deployment.lacks_values:
                gaps.append(
                    Gap(gaps[0].path, f"{deployment.name} does not render without its values")
                )
            else:
                errors.append(deployment.problem(error))
        else:
            manifests += output.manifests
            gaps += output.gaps
            errors += [error for manifest in output.manifests for error in manifest.errors]
    return Output(tuple(manifests), tuple(gaps), tuple(errors))
