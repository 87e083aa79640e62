"""Creates the deployments that are listed under `targets` in the configuration."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from k8slint.core.results import InputError
from k8slint.core.settings import TargetSettings
from k8slint.core.wording import listed
from k8slint.inputs.sources.commands import CommandRenderer
from k8slint.inputs.sources.deployments import Deployment, load_or_record
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.charts import load_chart
from k8slint.inputs.sources.helm.layout import DEFAULT_NAMESPACE
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer
from k8slint.inputs.sources.renderers import Files, Renderer
from k8slint.inputs.sources.run import Run
from k8slint.inputs.targets.discovery import Found, discover


def configured_deployment(target: TargetSettings, run: Run) -> Deployment:
    namespace = run.settings.namespace or target.namespace

    charts = []

    def release_of(path: str) -> Renderer:
        charts.append(path)
        files = [
            file
            for file in target.values
            if file not in target.optional or run.workspace.exists(file)
        ]
        layers = [values.from_file(run.workspace, file) for file in files]
        if target.set:
            layers += values.from_setting(target.set, load_chart(path, run), list(layers))
        return ReleaseRenderer(
            path,
            run,
            name=run.settings.helm.release or target.release,
            namespace=namespace,
            layers=layers,
            kube_version=target.kube_version,
            api_versions=target.api_versions,
            may_use_placeholders=bool(layers),
        )

    def load(deployment: Deployment) -> Deployment:
        deployment = replace(deployment, requested_paths=target.optional)
        if target.command:
            command = CommandRenderer(target.command, run)
            unrun = (deployment.gap(command.gap),) if command.is_idle else ()
            # The command may pass any of its inputs to Helm as values.
            requested = (*target.optional, *command.files)
            return replace(deployment, renderers=(command,), gaps=unrun, requested_paths=requested)
        if target.chart:
            return replace(deployment, renderers=(release_of(run.workspace.real(target.chart)),))
        found = discover(target.paths, run)
        archives = [
            candidate for candidate in found.deployments if run.workspace.is_file(candidate.name)
        ]
        gaps = [*found.gaps, *(gap for archive in archives for gap in archive.gaps)]
        folders = list(filter(run.workspace.is_folder, target.paths))
        renderers = list(_renderers(found, folders, release_of, run))
        if not charts:
            _notify_of_unused_settings(target, run)
        return replace(deployment, renderers=tuple(renderers), gaps=tuple(gaps))

    unloaded = Deployment(
        name=target.name,
        identity=(f"target {target.name}",),
        namespace=namespace or (DEFAULT_NAMESPACE if target.chart else None),
        autoscaler=target.autoscaler,
        environment=target.environment,
        destination=target.cluster,
    )
    owned = [*target.paths, *target.values, *(target.command.inputs if target.command else ())]
    paths = [target.chart, *owned] if target.chart else owned
    return load_or_record(unloaded, load, run, paths, owned)


def _notify_of_unused_settings(target: TargetSettings, run: Run) -> None:
    given = {"`values`": target.values, "`set`": target.set, "`release`": target.release}
    if unused := [key for key, value in given.items() if value]:
        run.notify(
            f"{listed(unused)} had no effect on the target {target.name}, "
            "because none of its `paths` is a Helm chart."
        )


def _renderers(
    found: Found, folders: Sequence[str], release_of: Callable[[str], Renderer], run: Run
) -> Iterator[Renderer]:
    tops = found.top_deployments()
    deployments = [top for top in tops if not top.environment_file]
    errors = [*found.errors, *(error for deployment in deployments for error in deployment.errors)]
    if errors:
        raise InputError(errors[0].message, errors[0].path, errors[0].line)
    for deployment in deployments:
        for renderer in deployment.renderers:
            if renderer.is_idle:
                continue
            is_chart = isinstance(renderer, ReleaseRenderer) and not deployment.generator
            yield release_of(deployment.name) if is_chart else renderer
    owned = {path for deployment in tops for path in deployment.files}
    if files := [path for path in found.files if run.workspace.real(path) not in owned]:
        yield Files(files, folders, run)
