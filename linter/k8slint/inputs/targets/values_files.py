"""Decides which values files are checked although no manifest or configuration deploys them.

These are the files that a pipeline passes to Helm, the files whose keys fit a chart, and the other
environments of a chart that is deployed in only some. A file that is not checked is listed.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from k8slint.core.objects import File, Object
from k8slint.core.results import Gap
from k8slint.inputs.sources.deployments import Deployment, load_or_record
from k8slint.inputs.sources.helm.environments import Environment
from k8slint.inputs.sources.helm.file_names import SHARED, distinctive_parts
from k8slint.inputs.sources.helm.filled_values import is_values_template
from k8slint.inputs.sources.helm.fitted_environments import fitted_environments, may_be_values
from k8slint.inputs.sources.helm.fitting import LocalCharts
from k8slint.inputs.sources.helm.inferred import InferredReleases, inferred
from k8slint.inputs.sources.helm.source import is_values_file_of
from k8slint.inputs.sources.helm.with_values import with_release
from k8slint.inputs.sources.renderers import Output
from k8slint.inputs.sources.run import Run
from k8slint.inputs.targets.claims import values_files_of
from k8slint.inputs.targets.discovery import Found


@dataclass(eq=False)
class ValuesFiles:
    found: Found
    # The files that are neither manifests nor part of a chart, a kustomization or a Helmfile.
    others: Sequence[str]
    # The files that have a Helm command.
    scripts: Sequence[File]
    configured: Sequence[Deployment]
    run: Run

    @cached_property
    def _bare(self) -> dict[str, Deployment]:
        """The charts that could be loaded, each with its default values."""
        return {
            deployment.name: deployment
            for deployment in self.found.deployments
            if deployment.is_bare and not (deployment.gaps or deployment.errors)
        }

    @cached_property
    def _charts(self) -> LocalCharts:
        return LocalCharts(self._bare, self.run)

    @cached_property
    def _inferred(self) -> InferredReleases:
        result = InferredReleases()
        if self.scripts:
            from k8slint.inputs.sources.pipelines.releases import pipeline_releases

            found = self.found
            result = pipeline_releases(
                self.scripts, found.seen, found.deployments, self._charts, self.run
            )
        # The configuration describes a release more exactly than a command does.
        described = {root for target in self.configured for root in target.roots}
        used = values_files_of(self.configured)
        result.deployments = [
            release
            for release in result.deployments
            if release.path not in described or not values_files_of([release]) <= used
        ]
        for deployment in self.found.deployments:
            path = deployment.environment_file
            if path and is_values_template(path, self.run.workspace.read_or_empty(path)):
                result.guesses[deployment] = [path]
        return result

    def roots(self) -> list[Deployment]:
        """Return the deployments that the search found, with those that pipelines create."""
        replaced = self._inferred.replaced
        tops = (top for top in self.found.top_deployments() if top not in replaced)
        return [*tops, *(release for release in self._inferred.deployments if release.path)]

    def further(self, deployments: Sequence[Deployment]) -> list[Deployment]:
        """Return what to check in addition, given everything that is known to be deployed."""
        known = set(deployments)
        used = values_files_of(deployments)
        # A script that installs Argo CD or Flux often passes values that they then use themselves.
        new = [
            release
            for release in self._inferred.deployments
            if release not in known and (release.path or not values_files_of([release]) <= used)
        ]
        used |= values_files_of(new)
        named = set(map(self.run.workspace.real, self.run.settings.paths))
        environments = list(self._environments(used))
        users_by_chart = _users_by_chart(deployments)
        for deployment in environments:
            users = users_by_chart.get(deployment.path, [])
            path = self.run.workspace.real(deployment.environment_file or "")
            if path in used or deployment in known:
                continue
            if path in named:
                self._inferred.guesses.pop(deployment, None)
                new.append(deployment)
            elif deployment.is_test:
                continue
            elif self._is_deployed_alike(deployment, users, environments):
                self._inferred.guesses[deployment] = [path]
                new.append(deployment)
            elif any(isinstance(user.generator, Object) for user in users):
                # An ApplicationSet picks the environments of this chart.
                self._inferred.reasons.pop(path, None)
            else:
                self._inferred.reasons[path] = (
                    f"the chart {deployment.path} is deployed with other values, "
                    "and k8slint found nothing that deploys it with this file"
                )
        for path in sorted(named - used - values_files_of(new)):
            around = [chart for chart in self._bare if is_values_file_of(chart, path, self.run)]
            for chart in around:
                name = self.run.workspace.relative(path, chart)
                new.append(self._in_environment(chart, Environment(name, (path,))))
        return new

    def _environments(self, used: set[str]) -> Iterator[Deployment]:
        """Yield the environments that naming conventions find, and those whose keys fit a chart."""
        conventional = [item for item in self.found.deployments if item.environment_file]
        yield from conventional
        passed = {*self._inferred.for_tests, *self._inferred.reasons}
        # A test may well use the values of production.
        passed = {path for path in passed if not re.search(r"prod|staging", path)}
        paths = [
            path for path in self.others if path not in passed and may_be_values(path, self._charts)
        ]
        if not self._bare or used.issuperset(paths):
            return
        fitted = fitted_environments(paths, self._charts)
        self._inferred.reasons.update(fitted.reasons)
        for chart, environments in fitted.environments.items():
            siblings = [item for item in conventional if item.path == chart and not item.is_test]
            # Two files for one environment are probably layers, in an order that is not known.
            names = {item.environment for item in siblings}
            shared = [path for path in values_files_of(siblings) if self._is_shared(path, chart)]
            for name, files, _ in environments:
                if name not in names:
                    yield self._in_environment(chart, Environment(name, (*sorted(shared), *files)))

    def _is_shared(self, path: str, chart: str) -> bool:
        parts = distinctive_parts(path, chart, self._charts.names_of(chart))
        return bool(parts) and all(map(SHARED.fullmatch, parts))

    def _in_environment(self, chart: str, environment: Environment) -> Deployment:
        files = environment.files
        deployment = inferred(self._bare[chart], environment.name, files[-1])
        load = partial(with_release, chart=chart, files=files, run=self.run)
        return load_or_record(deployment, load, self.run, [chart, *files], files)

    def _is_deployed_alike(
        self,
        environment: Deployment,
        users: Sequence[Deployment],
        environments: Sequence[Deployment],
    ) -> bool:
        """Return whether an environment is probably deployed, in the way that k8slint renders it.

        A chart, an ApplicationSet, a Helmfile or the configuration lists every environment that it
        deploys, so one that it leaves out may be switched off on purpose.
        """
        chart = environment.path
        if chart is None:
            return False
        own_files = values_files_of([environment])
        last_files = {item.environment_file for item in environments if item.path == chart}
        for user in users:
            if user.path == chart and not user.deployer:
                continue
            is_generated = user.generator or any(
                renderer.charts for parent in user.ancestors for renderer in parent.renderers
            )
            if is_generated or user in self.configured:
                return False
            # Each release must be the same as this one, except for one file of its environment.
            differing = (values_files_of([user]) - own_files) & user.files - {user.home}
            is_script = user.path == chart
            if len(differing) > 1 or not (is_script or (differing and differing <= last_files)):
                return False
        return bool(users)

    def failed_guesses(
        self, deployments: Iterable[Deployment], outputs: Mapping[Deployment, Output]
    ) -> set[Deployment]:
        """Return the guessed releases that did not render, and record the reasons."""
        failed = set()
        for deployment in self._inferred.guesses.keys() & deployments:
            output = outputs[deployment]
            if output.errors or not output.manifests:
                failed.add(deployment)
                messages = [error.message for error in output.errors]
                detail = (messages or [gap.reason for gap in output.gaps[-1:]] or [""])[0]
                detail = re.sub(r" \(pass values with .*", "", detail)
                detail = detail.removeprefix(f"{deployment.name}: ")
                reason = f"the chart {deployment.path} does not render with its values: {detail}"
                self._inferred.reasons.update(
                    dict.fromkeys(self._inferred.guesses[deployment], reason)
                )
        return failed

    def gaps(self, deployments: Sequence[Deployment], taken: set[str]) -> list[Gap]:
        """Return a gap for each values file that these deployments do not use."""
        used = values_files_of(deployments) | taken.intersection(self.others)
        return [
            Gap(path, reason, "unused-values")
            for path, reason in sorted(self._inferred.reasons.items())
            if self.run.workspace.real(path) not in used
        ]


def _users_by_chart(deployments: Iterable[Deployment]) -> Mapping[str | None, list[Deployment]]:
    users: dict[str | None, list[Deployment]] = {}
    for deployment in deployments:
        for root in {*deployment.roots, deployment.path}:
            users.setdefault(root, []).append(deployment)
    return users
