"""Chooses the node autoscaler that each cluster is checked against."""

from collections.abc import Sequence
from itertools import chain

from k8slint.controllers.node_autoscalers.detection import (
    evidence_in,
    evidence_in_releases,
    resolve,
)
from k8slint.controllers.node_autoscalers.interface import Evidence
from k8slint.core.grouping import grouped
from k8slint.core.settings import Autoscaler, AutoscalerChoice, ModelSettings
from k8slint.core.targets import Target
from k8slint.inputs.sources.terraform.layout import RootModule
from k8slint.inputs.targets.inventory import Inventory
from k8slint.inputs.targets.units import Unit
from k8slint.model.reading import identity
from k8slint.model.workloads import Kinds

# Evidence of an autoscaler, and the target that it was found in. A chart that was not fetched has
# no target.
_TargetEvidence = tuple[Target | None, Evidence]


class Autoscalers:
    def __init__(self, inventory: Inventory, settings: ModelSettings, kinds: Kinds) -> None:
        self._settings = settings
        self._kinds = kinds
        self._configured = {
            cluster.name: cluster.autoscaler for cluster in inventory.run.settings.clusters
        }
        # The keys are targets and the names of clusters.
        self._direct_evidence: dict[object, list[Evidence]] = {}
        # The evidence from targets that are in no known cluster, by environment.
        self._unclustered: dict[str | None, list[_TargetEvidence]] = {}
        self._clustered: list[_TargetEvidence] = []
        self._identities: dict[Target, set[object]] = {}
        # Terraform's targets are checked together, but their cluster may be any of the others.
        self._terraform_clusters = {
            unit.cluster
            for unit in inventory.units
            if unit.deployment and isinstance(unit.deployment.generator, RootModule)
        }
        self._from_terraform: list[_TargetEvidence] = []
        for target in inventory.all_targets:
            found = evidence_in(target.objects)
            self._direct_evidence[target] = found
            self._add(target, target.cluster, target.environment, found)
        for cluster, unseen_parts in inventory.unseen.items():
            for unseen in unseen_parts:
                self._add(None, cluster, unseen.environment, evidence_in_releases(unseen.releases))
        self._use_environments_for_defaults(inventory.units)

    def _use_environments_for_defaults(self, units: Sequence[Unit]) -> None:
        """Give a parent chart with its default values the evidence of its own environments.

        A child that cannot be rendered is kept only in the environments, and may be the autoscaler.
        """
        clustered = [
            (unit.deployment, unit.cluster) for unit in units if unit.deployment and unit.cluster
        ]
        in_environments = grouped(
            (pair for pair in clustered if pair[0].top.environment_file),
            lambda pair: pair[0].identity,
        )
        pairs = dict.fromkeys(
            (cluster, other)
            for deployment, cluster in clustered
            if deployment.top.is_bare and cluster not in self._direct_evidence
            for _, other in in_environments.get(deployment.identity, ())
        )
        for cluster, other in pairs:
            if found := self._direct_evidence.get(other):
                self._direct_evidence.setdefault(cluster, []).extend(found)

    def _add(
        self,
        source: Target | None,
        cluster: str | None,
        environment: str | None,
        found: list[Evidence],
    ) -> None:
        if not found:
            return
        with_source = [(source, evidence) for evidence in found]
        if cluster:
            self._direct_evidence.setdefault(cluster, []).extend(found)
        if cluster and cluster not in self._terraform_clusters:
            self._clustered += with_source
        else:
            self._from_terraform += with_source if cluster else []
            self._unclustered.setdefault(environment, []).extend(with_source)

    def of(self, members: Sequence[Target]) -> Autoscaler:
        """Return the node autoscaler of the cluster that these targets are deployed to."""
        first = members[0]
        choice = self._configured.get(first.cluster or "", AutoscalerChoice())
        choice = choice.over(self._settings.configured_autoscaler)
        for target in members:
            choice = target.autoscaler.over(choice)
        direct = self._direct_evidence.get(first.cluster or first, [])
        indirect = self._indirect_evidence(members)
        # NodePools show that Karpenter runs, and its Deployment shows which version.
        if direct and not any(evidence.version for evidence in direct):
            names = {evidence.name for evidence in direct}
            direct = direct + [
                evidence for evidence in indirect if evidence.version and evidence.name in names
            ]
        # The version of the nodes does not show which autoscaler runs.
        if all(evidence.kubelet_version for evidence in direct):
            direct = direct + indirect
        return resolve(self._settings.autoscaler.over(choice), direct)

    def _indirect_evidence(self, members: Sequence[Target]) -> list[Evidence]:
        """Return the evidence from other targets that may be in the same cluster as these.

        A known cluster never uses the evidence of another known cluster.
        """
        first = members[0]
        nearest_first = [
            self._unclustered.get(first.environment, []),
            self._unclustered.get(None, []),
        ]
        if not first.cluster or first.cluster in self._terraform_clusters:
            nearest_first.append(list(chain(self._clustered, *self._unclustered.values())))
        else:
            nearest_first.append(self._from_terraform)
        for candidates in nearest_first:
            sources = {source for source, _ in candidates if source}
            elsewhere = {source for source in sources if self._shares_workload(source, members)}
            if found := [evidence for source, evidence in candidates if source not in elsewhere]:
                return found
        return []

    def _shares_workload(self, source: Target, members: Sequence[Target]) -> bool:
        """Return whether a member defines a workload of `source`, and so is in another cluster."""
        workloads = self._workloads(source)
        return any(not workloads.isdisjoint(self._workloads(target)) for target in members)

    def _workloads(self, target: Target) -> set[object]:
        if target not in self._identities:
            keys = (identity(self._kinds, target.namespace, obj) for obj in target.objects)
            self._identities[target] = set(filter(None, keys))
        return self._identities[target]
