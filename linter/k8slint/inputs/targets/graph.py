"""Decides what is deployed under a run's paths, and which files remain as plain files."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.helm.capabilities import Definitions
from k8slint.inputs.sources.pipelines.files import files_with_helm_commands
from k8slint.inputs.sources.renderers import Output
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import Manifest, read_file
from k8slint.inputs.system.paths import PathSet
from k8slint.inputs.targets.claims import claims_of
from k8slint.inputs.targets.cluster_names import cluster_names
from k8slint.inputs.targets.discovery import Found
from k8slint.inputs.targets.expected_failures import expected_failures
from k8slint.inputs.targets.resolver import Resolver
from k8slint.inputs.targets.scope import Scope

if TYPE_CHECKING:
    from k8slint.inputs.targets.values_files import ValuesFiles


class DeploymentGraph(NamedTuple):
    run: Run
    deployments: Sequence[Deployment]
    outputs: Mapping[Deployment, Output]
    # The files, charts and kustomizations that the deployments use.
    taken: set[str]
    # The plain files, which no deployment uses.
    loose: Sequence[Manifest]
    # The name of each deployment's cluster, if known. Plain files with deployers are included.
    clusters: Mapping[Deployment, str]


def resolve_deployments(found: Found, run: Run, scope: Scope) -> DeploymentGraph:
    workspace = run.workspace
    run.once(Definitions, Definitions).files = partial(_contents_of, found, run)
    configured = _configured(run, scope)
    owned = {path for deployment in (*configured, *found.deployments) for path in deployment.files}
    manifests = [
        read_file(workspace, path, run.wanted, named=path in found.named)
        for path in found.files
        if not (owned and workspace.real(path) in owned)
    ]
    values = _values_files(found, manifests, owned, configured, run)
    roots = values.roots() if values else found.top_deployments()
    resolver = Resolver(run, scope.paths)
    deployments = resolver.follow_all(configured, roots, manifests)
    further = values.further(deployments) if values else []
    resolver.expand(further)
    if any(resolver.below(further)):
        # They deploy other charts or folders, which must then not be checked by themselves.
        resolver = Resolver(run, scope.paths)
        roots += [root for root in further if root.path and root not in roots]
        deployments = resolver.follow_all(configured, roots, manifests)
        further = [root for root in further if root not in deployments]
        resolver.expand([root for root in further if root not in resolver.outputs])
    deployments += [*further, *resolver.below(further)]
    run.cache.trim()
    failed = values.failed_guesses(deployments, resolver.outputs) if values else set()
    deployments = [deployment for deployment in deployments if deployment.top not in failed]
    dropped = expected_failures(deployments, resolver.outputs)
    kept = [deployment for deployment in deployments if deployment not in dropped]
    taken = claims_of(kept)
    unused = {gap.path: gap for gap in values.gaps(kept, taken)} if values else {}
    loose = [
        manifest
        for manifest in manifests
        if not (manifest.path in unused or (taken and workspace.real(manifest.path) in taken))
    ]
    loose += [Manifest(path, gap=gap, is_foreign=True) for path, gap in unused.items()]
    return DeploymentGraph(run, kept, resolver.outputs, taken, loose, cluster_names(deployments))


def _values_files(
    found: Found,
    manifests: Sequence[Manifest],
    owned: set[str],
    configured: Sequence[Deployment],
    run: Run,
) -> "ValuesFiles | None":
    """Return None if the run has no use for values files, so that Helm's modules stay unloaded."""
    if run.settings.helm.values or run.settings.helm.set_values:
        return None
    with_objects = {manifest.path for manifest in manifests if manifest.has_objects}
    others = [path for path in found.seen if path not in owned and path not in with_objects]
    scripts = files_with_helm_commands(others, run.workspace)
    if not (scripts or any(deployment.is_bare for deployment in found.deployments)):
        return None
    from k8slint.inputs.targets.values_files import ValuesFiles

    return ValuesFiles(found, others, scripts, configured, run)


def _contents_of(found: Found, run: Run) -> Iterator[bytes]:
    """Return the contents of the files that may define CRDs: plain files and charts' files."""
    paths = {*found.files, *(path for deployment in found.deployments for path in deployment.files)}
    return map(run.workspace.read_or_empty, sorted(paths))


def _configured(run: Run, scope: Scope) -> list[Deployment]:
    if not (settings := run.settings).targets:
        return []
    from k8slint.inputs.targets.configured import configured_deployment

    deployments = [configured_deployment(target, run) for target in settings.targets]
    if scope.is_widened or not (settings.paths or settings.cluster):
        return deployments
    named = PathSet(run.workspace, scope.paths)
    return [
        deployment
        for deployment in deployments
        if named.overlapping([*deployment.files, *deployment.watched])
    ]
