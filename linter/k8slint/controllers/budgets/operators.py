"""Finds the operator that manages a PDB, and whether that operator lets a drain finish."""

from k8slint.controllers.budgets.webhooks import eviction_webhooks
from k8slint.core.values import text
from k8slint.model.budgets import Budget
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.installed import installed_containers
from k8slint.model.kinds import OperatorBudget
from k8slint.model.pods import Pod


def operator_budget(cluster: Cluster, budget: Budget) -> OperatorBudget | None:
    """Return how an operator creates a PDB. In a dump, the PDB's owner shows the operator."""
    owner = cluster.chains.parent(budget.object)
    kind = cluster.kinds.get(owner.group_kind) if owner else None
    if budget.made_by_operator or not (owner and kind and kind.budgets):
        return budget.made_by_operator
    return next((made for made in kind.budgets(owner) if made.name == budget.name), None)


def operator_moves_pods(cluster: Cluster, budget: Budget) -> bool:
    """Return whether the operator of a PDB moves its pods in a drain, which can then finish."""
    if (made := operator_budget(cluster, budget)) is None:
        return False
    is_strimzi = made.place.object.group == "kafka.strimzi.io"
    return made.moves_pod_on_cordon or (is_strimzi and _has_drain_cleaner(cluster))


@cached
def _has_drain_cleaner(cluster: Cluster) -> bool:
    """Return whether Strimzi's Drain Cleaner runs. It has the operator restart evicted pods."""
    charts = (release.chart for unseen in cluster.unseen for release in unseen.releases)
    is_installed = bool(installed_containers(cluster.catalog, "strimzi/drain-cleaner"))
    return "strimzi-drain-cleaner" in charts or is_installed or _has_drain_cleaner_webhook(cluster)


def has_eviction_webhook(cluster: Cluster, pod: Pod) -> bool:
    """Return whether an operator's webhook checks the evictions of a pod, and may refuse them."""
    labels = pod.labels
    is_kafka = labels.get("strimzi.io/kind") == "Kafka" and labels.get(
        "strimzi.io/name", ""
    ).endswith(("-kafka", "-zookeeper"))
    return pod.set.has_eviction_webhook or (is_kafka and _has_drain_cleaner_webhook(cluster))


@cached
def _has_drain_cleaner_webhook(cluster: Cluster) -> bool:
    names = (text(webhook.value.get("name")) for webhook in eviction_webhooks(cluster))
    return any(name.startswith("strimzi-drain-cleaner.") for name in names)
