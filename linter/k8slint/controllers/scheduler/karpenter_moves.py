"""Simulates how Karpenter places the pods of a node that it would like to delete."""

from collections.abc import Collection

from k8slint.controllers.scheduler.filter_reasons import Doubt, FilterResult
from k8slint.controllers.scheduler.filters import FilterSetting
from k8slint.controllers.scheduler.launching import NO_POOLS, launches
from k8slint.controllers.scheduler.moves import Mover, depends_on_others
from k8slint.controllers.scheduler.offerings import (
    ASSUMED,
    USUAL_ZONES,
    active_pools,
    spread_domains,
)
from k8slint.controllers.scheduler.pools import pool_shapes
from k8slint.controllers.scheduler.preferences import (
    Attempt,
    attempts,
    filter_attempt,
    soft_tainted_nodes,
)
from k8slint.controllers.scheduler.terms import Spread, strict_spreads
from k8slint.core.values import text
from k8slint.model.keys import ZONE
from k8slint.model.pods import Pod


class KarpenterMover(Mover):
    """Gives up a pod's preference only if no existing node and no new node can satisfy it."""

    # Karpenter always takes the first node that fits, in the order of their names.
    _tries_other_orders = False

    def _tie_break(self, pod: Pod) -> tuple[str, str]:
        metadata = (pod.object or pod.subject).metadata
        return text(metadata.get("creationTimestamp")), text(metadata.get("uid"))

    def _run_filters(
        self, pod: Pod, setting: FilterSetting, filled: Collection[int] = ()
    ) -> FilterResult:
        snapshot = self._snapshot
        cluster = snapshot.cluster
        pools = pool_shapes(cluster)
        strict = super()._run_filters(pod, setting, filled)
        if pools and not active_pools(cluster):
            strict.wait_for("Karpenter moves no pod unless some NodePool can launch nodes")
        if not (depends_on_others(pod) or soft_tainted_nodes(cluster)):
            return strict
        doubts: list[Doubt] = []
        for attempt in attempts(cluster, pod):
            result = strict.copy()
            filter_attempt(snapshot, pod, attempt, setting, result)
            doubts += [NO_POOLS] if not pools and _zone_spreads(pod, attempt) else []
            for doubt in doubts:
                result.doubt(doubt)
            if self._first_fit(pod, result, setting.emptied) is not None:
                break
            result.remarks = self._assumptions(pod, attempt)
            # If this attempt may succeed, the result of the next ones is not certain.
            doubts += result.doubts_about(snapshot.fleet.all & ~setting.emptied)
            doubts += [] if pools else [NO_POOLS]
            for pool, launch in launches(cluster, pod, attempt, result, setting.emptied):
                if launch.is_possible is None:
                    doubts.append(Doubt(f"{pool} {launch.why}"))
                elif launch.is_possible:
                    result.is_final = True
                    if self._first_fit(pod, strict, setting.emptied) is not None:
                        result.remarks.append(
                            f"Karpenter keeps to the pod's preferences if {pool} can meet them"
                        )
                    return result
        return result

    def _assumptions(self, pod: Pod, attempt: Attempt) -> list[str]:
        cluster = self._snapshot.cluster
        spreads = _zone_spreads(pod, attempt)
        zones = (zone for spread in spreads for zone in spread_domains(cluster, pod, spread))
        if any(zone.startswith(ASSUMED) for zone in zones):
            return [f"assuming that a NodePool with no list of zones can use {USUAL_ZONES} zones"]
        return []


def _zone_spreads(pod: Pod, attempt: Attempt) -> list[Spread]:
    return [each for each in (*strict_spreads(pod), *attempt.spreads) if each.term.key == ZONE]
