"""Settles what is deployed under a run's paths, and which files are left loose."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from k8slint.core.targets import any_match, names_of
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.helm.capabilities import Definitions
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import Manifest, read_file
from k8slint.inputs.targets.changes import named_paths, with_released
from k8slint.inputs.targets.claims import claims_of
from k8slint.inputs.targets.cluster_names import cluster_names
from k8slint.inputs.targets.discovery import Found
from k8slint.inputs.targets.excuses import excused
from k8slint.inputs.targets.follower import Follower
from k8slint.inputs.targets.neighbours import neighbours_of
from k8slint.inputs.targets.scope import Scope

_HELMFILE = re.compile(r"(?:^|/)helmfile(?:\.d/)?[^/]*$")


@dataclass(frozen=True, eq=False)
class Survey:
    follower: Follower
    deployments: Sequence[Deployment]
    # The files that no chart, kustomization or configured target owns.
    manifests: Sequence[Manifest]
    # The name of the cluster of each deployment that has one, and of each loose file's.
    clusters: Mapping[Deployment, str] = field(default_factory=dict)

    @cached_property
    def taken(self) -> set[str]:
        return claims_of(self.deployments)

    @cached_property
    def loose(self) -> list[Manifest]:
        """Those that no deployer takes either."""
        real, taken = self.follower.run.workspace.real, self.taken
        return [each for each in self.manifests if not (taken and real(each.path) in taken)]


def take_survey(found: Found, run: Run, scope: Scope, evidence_pattern: str) -> Survey:
    workspace = run.workspace
    run.memo(Definitions).files = partial(_contents_of, found, run)
    given = set(map(workspace.real, () if run.settings.changed else run.settings.paths))
    named = [each for each in found.deployments if each.environment_file in given]
    scope = replace(scope, named_values=frozenset(each.environment_file or "" for each in named))
    survey = _followed(found, run, scope, evidence_pattern)
    follower, deployments = survey.follower, list(survey.deployments)
    # A chart is checked with a values file that was named, even if it is deployed with others.
    used = {path for each in deployments for r in each.renderers for path in r.values_files}
    follower.expand(
        more := [
            each
            for each in named
            if each not in follower.outputs and each.environment_file not in used
        ]
    )
    deployments += [*more, *follower.below(more)]
    clusters = cluster_names(deployments)
    if globs := run.settings.picked:
        follower.unchanged.update(
            each
            for each in deployments
            if not any_match(
                names_of(each.name, each.identity, clusters.get(each), each.environment), globs
            )
        )
    follower.render_now(checked := [each for each in deployments if each not in follower.unchanged])
    if follower.passed_over:
        parents = [top for top in clusters if top.is_loose and scope.counts([top.name])]
        waiting = [each for each in deployments if each in follower.passed_over]
        follower.render_now(
            neighbours_of([*checked, *parents], waiting, clusters, follower.outputs)
        )
    follower.render_now(each for each in deployments if each.key in run.settings.also_rendered)
    dropped = excused(deployments, follower.outputs)
    kept = [each for each in deployments if each not in dropped]
    return replace(survey, deployments=kept, clusters=clusters)


def _contents_of(found: Found, run: Run) -> Iterator[bytes]:
    """Where CRDs may be: in plain files, and in what charts hold."""
    paths = {*found.files, *(path for each in found.deployments for path in each.files)}
    return map(run.workspace.read_or_empty, sorted(paths))


def _followed(found: Found, run: Run, scope: Scope, evidence_pattern: str) -> Survey:
    configured, tops = _configured(run, scope), found.top_deployments()
    owned = {path for deployment in (*configured, *found.deployments) for path in deployment.files}
    manifests = [
        read_file(run.workspace, path, run.wanted, named=path in found.named)
        for path in found.files
        if not (owned and run.workspace.real(path) in owned)
    ]
    while True:
        follower = Follower(run, scope, evidence_pattern)
        survey = Survey(follower, follower.follow_all(configured, tops, manifests), manifests)
        if not (scope.changes and run.settings.changed) or run.settings.same_layout:
            return survey
        # What a parent no longer deploys is now checked by itself, though no file of it changed.
        texts = list(follower.texts_of_changed_parents(survey.deployments))
        texts += [text for path, text in scope.changes.earlier.items() if _HELMFILE.search(path)]
        checked = {each.path for each in survey.deployments if each not in follower.unchanged}
        alone = (each.path for each in survey.deployments if not each.generator)
        free = [path for path in alone if path and path not in checked]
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
