"""Loads the release of a chart with values files that a pipeline passes."""

from collections.abc import Sequence
from dataclasses import replace

from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.helm.fetching import RemoteChart
from k8slint.inputs.sources.helm.filled_values import filled_values
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer
from k8slint.inputs.sources.helm.values import Layer
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.sources.run import Run


def with_release(
    deployment: Deployment,
    *,
    chart: str | RemoteChart,
    files: Sequence[str],
    run: Run,
    options: Sequence[Layer] = (),
    name: str | None = None,
    namespace: str | None = None,
) -> Deployment:
    """Return the deployment with its renderer. `options` are the layers from `--set`."""
    settings = run.settings
    filled = [filled_values(file, run.workspace.read(file)) for file in files]
    release = ReleaseRenderer(
        chart,
        run,
        name=settings.helm.release or name,
        namespace=namespace or settings.default_namespace,
        layers=[*(values.layer for values in filled), *options],
        may_use_placeholders=bool(files or options or settings.helm.values),
    )
    for index, values in enumerate(filled):
        if values.has_insertions and not release.remote_chart_gap:
            reason = f"the template {files[index]} inserts values that only its pipeline knows"
            deployment = with_unseen_values(deployment, reason, files[index:])
    return replace(deployment, renderers=(release,))


def with_unseen_values(deployment: Deployment, reason: str, later: Sequence[str]) -> Deployment:
    """Record values that k8slint cannot read. The `later` files override them."""
    if deployment.has_unseen_values:
        later = [path for path in later if path in deployment.overriding_files]
    return replace(
        deployment.with_gaps(GapFound(reason, "unseen-values")),
        lacks_values=True,
        has_unseen_values=True,
        overriding_files=tuple(later),
    )
