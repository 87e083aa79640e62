"""Which deployments a change reaches."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress

from k8slint.core.objects import File, Object
from k8slint.core.results import InputError
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.renderers import Output
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.locations import path_of
from k8slint.inputs.targets.changes import Changes
from k8slint.inputs.targets.rendering import (
    DEPLOYER_TEXT,
    deployers_in,
    mentions,
    render,
    signature_of,
)
from k8slint.inputs.targets.scope import Scope


@dataclass(frozen=True, eq=False)
class Relevance:
    run: Run
    scope: Scope
    # The deployment that gave each rendered file.
    producers: Mapping[File | None, Deployment]
    _reshaped: dict[Deployment, bool] = field(default_factory=dict)
    _edited: dict[Deployment, bool] = field(default_factory=dict)
    _signatures: dict[Deployment, set[object]] = field(default_factory=dict)

    def unchanged_among(self, deployments: Sequence[Deployment]) -> set[Deployment]:
        if (changes := self.scope.changes) is None:
            return set()
        changed = [each for each in deployments if self._is_changed(each, changes)]
        parents = [each for each in changed if self._may_print_the_same(each, changes)]
        alike = compress(parents, self.run.in_parallel(self._prints_the_same, parents, "Comparing"))
        return set(deployments).difference(changed).union(alike)

    def _is_changed(self, deployment: Deployment, changes: Changes) -> bool:
        blamed = [error.path for error in deployment.errors if error.path]
        return (
            self._may_have_lost_object(deployment, changes)
            or self._reaches(deployment, [*deployment.files, *blamed, *deployment.watched])
            or self._for(deployment, changes).reach_through_links(deployment.files)
            or self.is_redefined(deployment)
        )

    def _may_have_lost_object(self, deployment: Deployment, changes: Changes) -> bool:
        """The object that it lacks may have been in any file."""
        settings = self.run.settings
        is_open = settings.changed and not settings.same_layout
        return is_open and deployment.lacks_object and changes.has_manifest

    def _reaches(self, deployment: Deployment, paths: list[str]) -> bool:
        changes = self.scope.changes
        return not changes or (changes.reach(paths) and self._for(deployment, changes).reach(paths))

    def _for(self, deployment: Deployment, changes: Changes) -> Changes:
        """Without the values files of other environments, which lie in its chart."""
        near = changes.below(deployment.watched)
        others = {path for path in near if deployment.passes_over(path)}
        others |= (near & self.scope.named_values) - deployment.files
        return replace(changes, paths=changes.paths - others) if others else changes

    def is_redefined(self, deployment: Deployment) -> bool:
        """Whether a change reaches its deployer, or an object that this refers to."""
        parent, asker = deployment.parent, deployment.generator or deployment.deployer
        if not (parent and isinstance(asker, Object)):
            return False
        if self.is_reshaped(parent) and signature_of(asker) not in self._deployers_before(parent):
            return True
        producers = (self.producers.get(obj.document.file) for obj in deployment.consulted)
        objects = filter(self._may_be_rewritten, (asker, *deployment.consulted))
        files = (self.run.workspace.real(path_of(obj.at())) for obj in objects)
        return any(map(self.is_reshaped, filter(None, producers))) or self.scope.counts(files)

    def _may_be_rewritten(self, obj: Object) -> bool:
        """This spares the slow search for the file that a rendered object is written in."""
        if (producer := self.producers.get(obj.document.file)) is None:
            return True
        if producer not in self._edited:
            files = map(self.run.workspace.real, producer.files)
            self._edited[producer] = self.scope.counts(files)
        return self._edited[producer]

    def is_reshaped(self, deployment: Deployment) -> bool:
        """Whether any object of its output may have changed, as a patch or a value can do it."""
        if deployment not in self._reshaped:
            renderers = deployment.renderers
            files = [p for each in renderers for p in each.files if p not in each.resources]
            watched = [path for each in renderers if each.charts for path in each.watched]
            paths = [*files, *watched, *deployment.asked_paths, *deployment.generator_files]
            self._reshaped[deployment] = self._reaches(deployment, paths) or self.is_redefined(
                deployment
            )
        return self._reshaped[deployment]

    def _deployers_before(self, parent: Deployment) -> set[object]:
        """Their signatures. There are none if its earlier output cannot be told."""
        if parent not in self._signatures:
            found = deployers_in(self._output_before(parent) or Output(), parent)
            self._signatures[parent] = set(map(signature_of, found))
        return self._signatures[parent]

    def _may_print_the_same(self, deployment: Deployment, changes: Changes) -> bool:
        """A parent chart often keeps a data file for each environment, such as an image's tag.

        A change to a template or to values counts in any case, as it may be to a suppression.
        """
        if not self.run.settings.other_version or deployment.is_bare:
            return False
        paths = self._changed_paths(deployment, changes)
        if not paths or self._may_have_lost_object(deployment, changes):
            return False
        if any(each in changes.earlier or "templates" in each.split("/") for each in paths):
            return False
        return mentions(deployment, DEPLOYER_TEXT)

    def _prints_the_same(self, deployment: Deployment) -> bool:
        before = self._output_before(deployment)
        if before is None or before.errors or not before.manifests:
            return False
        return _printed(before) == _printed(render(deployment))

    def _changed_paths(self, deployment: Deployment, changes: Changes) -> set[str]:
        return self._for(deployment, changes).below([*deployment.files, *deployment.watched])

    def _output_before(self, parent: Deployment) -> Output | None:
        """Where only its values files or its own chart's files have changed."""
        changes, other_version = self.scope.changes, self.run.settings.other_version
        if not changes or self.is_redefined(parent):
            return None
        paths = self._changed_paths(parent, changes)
        known = {path: other_version(path) for path in paths} if other_version else changes.earlier
        if not (paths and paths <= known.keys()):
            return None
        contents = {path: known[path] for path in paths}
        with suppress(InputError):
            renderers = tuple(filter(None, (r.with_files(contents) for r in parent.renderers)))
            return render(replace(parent, renderers=renderers))
        return None


def _printed(output: Output) -> object:
    return [each.file and each.file.text for each in output.manifests], output.gaps, output.errors
