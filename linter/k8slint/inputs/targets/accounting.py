"""Creates the ledger entries for deployments, and for the files that were not checked."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from k8slint.core.causes import NEVER_DEPLOYED_ALONE
from k8slint.core.ledger import LedgerEntry, failed_download
from k8slint.core.results import Gap, State
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.helm.layout import CHART_FILE, holds_object
from k8slint.inputs.sources.renderers import Output
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.workspace import paths_above
from k8slint.inputs.targets.claims import claims_of, values_files_of
from k8slint.inputs.targets.signs import checked_kinds
from k8slint.inputs.targets.units import Unit

_VALUES_FILE_NAME = re.compile(r"(?:values|(?:^|/)ci/).*\.ya?ml$")


def entry_of(deployment: Deployment, output: Output, run: Run) -> LedgerEntry:
    if not (output.gaps or output.errors):
        return LedgerEntry(deployment.source, "checked", is_deployment=True)
    causes = {gap.cause for gap in output.gaps}
    if not (output.errors or output.manifests) and causes <= NEVER_DEPLOYED_ALONE:
        return LedgerEntry(deployment.source, "left-out", gaps=output.gaps)
    if output.failure in (None, "render-failed") and any(map(failed_download, output.errors)):
        output = output._replace(failure="fetch-failed")
    has_objects = any(manifest.has_objects for manifest in output.manifests)
    # The files next to a chart, such as a Namespace or a Secret, say little about its release.
    lacks_chart = output.failure in ("remote-chart", "fetch-failed") or "remote-chart" in causes
    is_wrapper = "missing-dependency" in causes and not _has_checked_objects(output, run)
    home = deployment.home
    charts = [chart for renderer in deployment.renderers for chart in renderer.charts]
    default_cause = "render-failed" if output.errors else output.gaps[0].cause
    if lacks_chart or is_wrapper:
        default_cause = "remote-chart" if lacks_chart else "missing-dependency"
    return LedgerEntry(
        deployment.source,
        "partial" if has_objects and not (lacks_chart or is_wrapper) else "unchecked",
        is_deployment=True,
        gaps=output.gaps,
        errors=output.errors,
        cause=output.failure or default_cause,
        paths=[home, *charts] if home else [*charts, *sorted(deployment.watched)],
    )


def _has_checked_objects(output: Output, run: Run) -> bool:
    """Return whether a render has a workload, a PDB, an autoscaler or a deployer."""
    kinds = checked_kinds(run).deploying
    return any(
        manifest.has_any(kinds) or (manifest.file and "containers:" in manifest.file.text)
        for manifest in output.manifests
    )


def skipped_unit(gap: Gap, run: Run, state: State = "unchecked") -> Unit:
    return Unit([LedgerEntry(run.stored_path(gap.path), state, gaps=[gap])], paths=[gap.path])


def units_of_walk(
    gaps: Iterable[Gap], taken: set[str], walked: Iterable[str], run: Run
) -> Iterator[Unit]:
    """Yield a unit for each gap that was found while searching the folders.

    A folder of test data is not listed if something in it was named or is deployed.
    """
    used = [*taken, *map(run.workspace.relative, walked)]
    for gap in gaps:
        if gap.cause != "test-data":
            yield skipped_unit(gap, run)
        elif not any(f"{path}/".startswith(f"{gap.path}/") for path in used):
            yield skipped_unit(gap, run, "left-out")


def parts_of_unchecked(
    deployments: Sequence[Deployment], unchecked: Mapping[Deployment, LedgerEntry], run: Run
) -> Iterator[Gap]:
    """Yield a gap for each base, chart and file that only unchecked deployments use."""
    if not unchecked:
        return
    workspace = run.workspace
    seen = claims_of(deployment for deployment in deployments if deployment not in unchecked)
    for deployment, entry in unchecked.items():
        listed = {deployment.path, *(gap.path for gap in entry.gaps)}
        listed |= {error.path for error in entry.errors}
        folders = {
            workspace.absolute(path) for path in (*deployment.roots, deployment.path) if path
        }
        files = [
            path
            for renderer in deployment.renderers
            for path in renderer.resources
            if folders.isdisjoint(paths_above(workspace.absolute(path))) and workspace.exists(path)
        ]
        own = deployment.path
        roots = [path for path in deployment.roots if not (own and workspace.is_within(path, own))]
        for path in sorted({*roots, *files} - seen - listed):
            seen.add(path)
            reason = f"it is part of {deployment.name}, which was not checked"
            yield Gap(path, reason, "part-of-unchecked")


def unused_manifests(reserved: Iterable[str], claimed: set[str], run: Run) -> Iterator[Gap]:
    """Yield a gap for each manifest or chart that is inside a chart but is not rendered.

    These files are not checked, because most are tests and examples, whose findings would be false
    alarms.
    """
    workspace = run.workspace
    for path in reserved:
        folder, name = os.path.split(path)
        is_chart = name == CHART_FILE
        if workspace.real(path) in claimed:
            continue
        if is_chart or holds_object(workspace.read_or_empty(path)):
            reason = "it is in a chart's folder, but the chart does not render it"
            yield Gap(folder if is_chart else path, reason, "unused-manifest")


def unused_values(
    named: Iterable[str], deployments: Sequence[Deployment], run: Run
) -> Iterator[Gap]:
    """Yield a gap for each values file that was named or changed, but that no render uses."""
    if not (candidates := list(filter(_VALUES_FILE_NAME.search, named))):
        return
    workspace = run.workspace
    used = values_files_of(deployments)
    for path in candidates:
        content = workspace.read_or_empty(path)
        if content and not holds_object(content) and workspace.real(path) not in used:
            yield Gap(path, "k8slint found no release that uses this values file", "unused-values")
