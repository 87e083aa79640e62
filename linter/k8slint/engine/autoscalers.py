"""Settles which node autoscaler each cluster is judged by."""

from collections.abc import Sequence

from k8slint.controllers.node_autoscalers.detection import (
    evidence_in,
    evidence_in_releases,
    resolve,
)
from k8slint.controllers.node_autoscalers.interface import Evidence
from k8slint.core.settings import Autoscaler, AutoscalerChoice, JudgeSettings
from k8slint.core.targets import Target
from k8slint.inputs.targets.inventory import Inventory


class Autoscalers:
    def __init__(self, inventory: Inventory, settings: JudgeSettings) -> None:
        self._settings = settings
        self._configured = {each.name: each.autoscaler for each in inventory.run.settings.clusters}
        self._own: dict[object, list[Evidence]] = {}
        # Of what is in no known cluster, by its environment.
        self._free: dict[str | None, list[Evidence]] = {}
        for target in (*inventory.targets, *inventory.unchanged):
            self._own[target] = found = evidence_in(target.objects)
            self._add(target.cluster, target.environment, found)
        for cluster, gaps in inventory.unseen.items():
            for each in gaps:
                self._add(cluster, each.environment, evidence_in_releases(each.releases))
        self._clustered = [e for key, found in self._own.items() if type(key) is str for e in found]

    def _add(self, cluster: str | None, environment: str | None, found: list[Evidence]) -> None:
        if found and cluster:
            self._own.setdefault(cluster, []).extend(found)
        elif found:
            self._free.setdefault(environment, []).extend(found)

    def of(self, members: Sequence[Target]) -> Autoscaler:
        first, settings = members[0], self._settings
        choice = self._configured.get(first.cluster or "", AutoscalerChoice())
        choice = choice.over(settings.configured_autoscaler)
        for each in members:
            choice = each.autoscaler.over(choice)
        own, around = self._own.get(first.cluster or first, []), self._around(first)
        # NodePools show that Karpenter runs, and its Deployment shows which version.
        if own and not any(item.version for item in own):
            own = [*own, *(item for item in around if item.name in {each.name for each in own})]
        return resolve(settings.autoscaler.over(choice), own or around)

    def _around(self, target: Target) -> list[Evidence]:
        """What may be in a target's cluster too. That is nothing of another known cluster."""
        if found := self._free.get(target.environment) or self._free.get(None):
            return found
        if target.cluster:
            return []
        return [*self._clustered, *(item for found in self._free.values() for item in found)]
