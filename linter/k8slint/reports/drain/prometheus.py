"""The `prometheus` format of `drain`.

No label holds a pod's name or a message, so the series grow only with nodes and workloads.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily

from k8slint.core.drain import DrainResult, NodeVerdict, PinningWorkload
from k8slint.core.grouping import grouped
from k8slint.core.units import timestamp
from k8slint.core.upgrades import UpgradeEffects
from k8slint.reports.drain.wording import BLOCKING, STATUSES, node_status

_HELP = {
    "errors": "The number of inputs that could not be read. If it is not 0, series are missing.",
    "cluster_info": "The name of the cluster.",
    "snapshot_timestamp_seconds": "The time at which the cluster was read.",
    "nodes": "The number of nodes that have each status.",
    "node_blocked": "1 for each node that a pod or a setting blocks, with the first reason.",
    "workload_blocked_nodes": "The number of nodes that a workload blocks.",
    "workload_freeable_nodes": "The number of nodes that fixing only this workload would free.",
    "workload_fixed_in_git": "1 if Git has a fix for a workload, but the cluster does not.",
    "upgrade_outages": "The number of workloads that an upgrade would leave with no Ready pod.",
    "upgrade_losses": "The number of workloads that would lose pods, data or work in an upgrade.",
    "freeable_nodes": "The number of nodes that all fixes together would free.",
    "freeable_cpu_cores": "The allocatable CPU of the nodes that all fixes would free.",
    "freeable_memory_bytes": "The allocatable memory of the nodes that all fixes would free.",
    "freeable_price": "The price of the nodes that all fixes would free.",
}
_REFUSALS = {"budget-exhausted": "NotEnoughPdb", "multiple-budgets": "MultiplePdbs"}
# A bare pod, or a Job that a CronJob creates, has a new name each time.
_SHORT_LIVED = ("Pod", "Job")


class _Sample(NamedTuple):
    name: str
    value: float
    labels: Mapping[str, str] = {}


class _Collector(NamedTuple):
    samples: Sequence[_Sample]

    def collect(self) -> Iterable[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(f"k8slint_{name}", _HELP[name]) for name in _HELP}
        for name, value, labels in self.samples:
            families[name].add_sample(f"k8slint_{name}", dict(labels), value)
        return [family for family in families.values() if family.samples]


def render(result: DrainResult) -> str:
    samples = [_Sample("errors", len(result.errors))]
    for total in result.clusters:
        saving = total.saving
        nodes = [node for node in result.nodes if node.target == total.target]
        ranking = [entry for entry in result.ranking if entry.target == total.target]
        own = [
            _Sample("cluster_info", 1, {"name": total.name}),
            *_of_nodes(nodes),
            *_of_workloads(ranking, nodes),
            _Sample("freeable_nodes", len(saving.nodes)),
            _Sample("freeable_cpu_cores", saving.cpu),
            _Sample("freeable_memory_bytes", saving.memory),
            *(_of_upgrade(result.upgrade, total.target) if result.upgrade else ()),
        ]
        if seconds := timestamp(total.time):
            own.append(_Sample("snapshot_timestamp_seconds", seconds))
        if saving.price is not None:
            own.append(_Sample("freeable_price", saving.price, {"unit": saving.price_unit}))
        target = {"target": total.target} if len(result.clusters) > 1 else {}
        samples += [sample._replace(labels={**sample.labels, **target}) for sample in own]
    if result.upgrade:
        # An upgrade frees nothing. The label lets its series be stored with the autoscaler's.
        samples = [
            sample._replace(labels={**sample.labels, "drain": "upgrade"})
            for sample in samples
            if "freeable" not in sample.name
        ]
    return generate_latest(_Collector(samples)).decode()


def _of_upgrade(effects: UpgradeEffects, target: str) -> Iterator[_Sample]:
    for name, harms in (("upgrade_outages", effects.outages), ("upgrade_losses", effects.losses)):
        yield _Sample(name, len({harm.workload for harm in harms if harm.target == target}))


def _of_nodes(nodes: Sequence[NodeVerdict]) -> Iterator[_Sample]:
    counts = Counter(map(node_status, nodes))
    for status, words in STATUSES.items():
        yield _Sample("nodes", counts[status], {"status": words.in_table})
    for node in nodes:
        if node_status(node) in BLOCKING:
            reason = node.reason or _REFUSALS.get(node.eviction, node.eviction)
            yield _Sample("node_blocked", 1, {"node": node.name, "reason": reason})


def _of_workloads(
    ranking: Sequence[PinningWorkload], nodes: Sequence[NodeVerdict]
) -> Iterator[_Sample]:
    blocking = ((pod.workload, node.name) for node in nodes for pod in node.pods if pod.pins)
    by_workload = grouped(blocking, lambda pair: pair[0])
    for pairs, entries in grouped(ranking, _labels).items():
        labels = dict(pairs)
        blocked = {name for entry in entries for _, name in by_workload.get(entry.workload, ())}
        freeable = sum(len(entry.saving.nodes) for entry in entries)
        yield _Sample("workload_blocked_nodes", len(blocked), labels)
        yield _Sample("workload_freeable_nodes", freeable, labels)
        if any(entry.provenance and entry.provenance.is_fixed_in_git for entry in entries):
            yield _Sample("workload_fixed_in_git", 1, labels)


def _labels(entry: PinningWorkload) -> tuple[tuple[str, str], ...]:
    workload = entry.workload
    labels = {
        "namespace": workload.namespace,
        "kind": workload.kind,
        "workload": None if workload.kind in _SHORT_LIVED else workload.name,
        "owner": " ".join(entry.provenance.owners) if entry.provenance else None,
    }
    return tuple((key, value) for key, value in labels.items() if value)
