"""Finds an admission webhook that may refuse the eviction of a pod."""

from k8slint.controllers.budgets.webhooks import eviction_webhooks
from k8slint.controllers.node_autoscalers.obstacles import Obstacle, Reason
from k8slint.controllers.scheduler.groups import selects_namespace
from k8slint.core.objects import Place
from k8slint.core.selectors import Selector, from_label_selector
from k8slint.core.values import text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod

# These webhooks see every eviction, but refuse only those of pods with this label.
_OWN_PODS = {"strimzi-drain-cleaner.": "strimzi.io/kind", "virt-launcher-": "kubevirt.io"}
# Gatekeeper asks for evictions by default, whether or not a constraint is about them.
_GATEKEEPER = ".gatekeeper.sh"


def webhook_obstacle(cluster: Cluster, pod: Pod) -> Obstacle | None:
    for webhook in _webhooks_for(cluster, pod.subject.namespace):
        name = text(webhook.value.get("name"))
        if all(key in pod.labels for start, key in _OWN_PODS.items() if name.startswith(start)):
            why = f"the webhook {name} checks its eviction, and may refuse it"
            fix_hint = "ask the webhook with `kubectl drain NODE --dry-run=server`"
            return Obstacle(Reason.WEBHOOK, webhook.at("name"), why, fix_hint, verdict="unknown")
    return None


@cached
def _webhooks_for(cluster: Cluster, namespace: str | None) -> list[Place]:
    return [
        webhook
        for webhook in eviction_webhooks(cluster)
        if not text(webhook.value.get("name")).endswith(_GATEKEEPER)
        for selector in [from_label_selector(webhook.value.get("namespaceSelector")) or Selector()]
        if namespace is None or selects_namespace(cluster, selector, namespace) is not False
    ]
