"""Finds the clusters whose findings may differ between two versions of a repository."""

from collections.abc import Hashable, Sequence

from k8slint.core.targets import Target
from k8slint.engine.check.exploring.scope import targets_to_explore
from k8slint.engine.clusters import ClusterPlan, plan_clusters
from k8slint.engine.command import Command
from k8slint.inputs.changes.differences import RenderedVersion
from k8slint.inputs.targets.units import Unit


def plans_by_digest(command: Command, version: RenderedVersion) -> dict[Hashable, ClusterPlan]:
    """Return the cluster plans by digest. Clusters with equal digests have the same findings."""
    explored = set(targets_to_explore(version.inventory))
    digests = {
        target: (digest, target.name, target.cluster, target.partial, target in explored)
        for unit, digest in version.digests.items()
        if (target := unit.target)
    }
    return {
        (
            tuple(map(digests.get, plan.targets)),
            repr((plan.autoscaler, plan.settings.kube_version)),
            tuple(frozenset(unseen.namespaces) for unseen in plan.unseen),
        ): plan
        for plan in plan_clusters(command, version.inventory)
    }


def affected_clusters(
    plans: Sequence[dict[Hashable, ClusterPlan]],
    versions: Sequence[RenderedVersion],
    changed: set[Unit],
) -> set[Hashable]:
    """Return the digests of the clusters whose findings may differ between the versions."""
    all_plans = [pair for by_digest in plans for pair in by_digest.items()]
    units = [unit for version in versions for unit in version.inventory.units]
    targets = {unit.target for unit in changed if unit.target}
    # A comment on a deployer's values can suppress a finding in another cluster.
    if any(_has_comments(target, versions) for target in targets):
        targets.update(unit.target for unit in units if unit.target and unit.target.deployer)
    affected = plans[0].keys() ^ plans[1].keys()
    affected |= {key for key, plan in all_plans if not targets.isdisjoint(plan.targets)}
    targets = {target for key, plan in all_plans if key in affected for target in plan.targets}
    # Exploring reports only what no target of the chart reports, so all of them must be checked.
    explored = {target for version in versions for target in targets_to_explore(version.inventory)}
    charts = {unit.target: _charts_in(unit) for unit in units if unit.target}
    touched = {path for target in targets for path in charts[target]}
    touched &= {path for target in explored for path in charts[target]}
    users = {target for target, folders in charts.items() if not touched.isdisjoint(folders)}
    return affected | {key for key, plan in all_plans if not users.isdisjoint(plan.targets)}


def _has_comments(target: Target, versions: Sequence[RenderedVersion]) -> bool:
    paths = [file.path for file in target.written_files() if "k8slint" in file.text]
    return any(version.changed_paths.overlapping(paths) for version in versions)


def _charts_in(unit: Unit) -> set[str]:
    renderers = unit.deployment.renderers if unit.deployment else ()
    return {folder for renderer in renderers for folder in renderer.chart_folders}
