"""Finds the admission webhooks that the API server calls for evictions."""

from k8slint.core.objects import Place
from k8slint.core.values import Fields, entries, sequence
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster

VALIDATING = ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration")
_MUTATING = (VALIDATING[0], "MutatingWebhookConfiguration")


@cached
def eviction_webhooks(cluster: Cluster) -> list[Place]:
    return [
        webhook
        for kind in (VALIDATING, _MUTATING)
        for configuration in cluster.catalog.all(kind)
        for webhook in configuration.at("webhooks").mappings()
        if any(_matches_evictions(rule) for _, rule in entries(webhook.value.get("rules")))
    ]


def _matches_evictions(rule: Fields) -> bool:
    wanted = {
        "operations": ("CREATE", "*"),
        "apiGroups": ("", "*"),
        "resources": ("pods/eviction", "pods/*", "*/eviction", "*/*"),
    }
    return all(
        any(value in values for value in sequence(rule.get(field)))
        for field, values in wanted.items()
    )
