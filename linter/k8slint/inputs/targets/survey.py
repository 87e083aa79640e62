"""Settles what is deployed under a run's paths, and which files are left loose."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import Manifest, read_file
from k8slint.inputs.targets.changes import named_paths, with_released
from k8slint.inputs.targets.discovery import Found
from k8slint.inputs.targets.explorer import Explorer, claims_of
from k8slint.inputs.targets.scope import Scope


@dataclass(frozen=True)
class Survey:
    explorer: Explorer
    deployments: Sequence[Deployment]
    # The files that no chart, kustomization or configured target owns.
    manifests: Sequence[Manifest]

    @cached_property
    def taken(self) -> set[str]:
        return claims_of(self.deployments)

    @cached_property
    def loose(self) -> list[Manifest]:
        """Those that no deployer takes either."""
        real, taken = self.explorer.run.workspace.real, self.taken
        return [each for each in self.manifests if not (taken and real(each.path) in taken)]


def take_survey(found: Found, run: Run, scope: Scope, evidence_pattern: str) -> Survey:
    configured, bare = _configured(run, scope), found.top_deployments()
    owned = {path for deployment in (*configured, *bare) for path in deployment.files}
    manifests = [
        read_file(run.workspace, path, run.wanted, named=path in found.named)
        for path in found.files
        if not (owned and run.workspace.real(path) in owned)
    ]
    while True:
        explorer = Explorer(run, scope, evidence_pattern)
        survey = Survey(explorer, explorer.explore(configured, bare, manifests), manifests)
        if not (scope.changes and run.settings.changed):
            return survey
        # What a parent no longer deploys is now checked by itself, though no file of it changed.
        texts = list(explorer.texts_of_changed_parents(survey.deployments))
        free = [
            each.path for each in explorer.unchanged.intersection(survey.deployments) if each.path
        ]
        free += [os.path.dirname(each.path) for each in survey.loose if each.is_manifest]
        if not texts or (changes := with_released(scope.changes, texts, free)) is scope.changes:
            return survey
        scope = replace(scope, changes=changes)


def _configured(run: Run, scope: Scope) -> list[Deployment]:
    if not (settings := run.settings).targets:
        return []
    from k8slint.inputs.targets.configured import configured_deployment

    deployments = [configured_deployment(target, run) for target in settings.targets]
    if scope.changes or settings.changed or not (settings.paths or settings.cluster):
        return deployments
    named = named_paths(run.workspace, scope.paths)
    return [each for each in deployments if named.reach([*each.files, *each.watched])]
