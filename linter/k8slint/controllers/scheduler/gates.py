"""Reads the scheduling gates of a pod, and knows which controllers remove them."""

from k8slint.core.objects import Place
from k8slint.core.values import entries, text
from k8slint.core.wording import closest
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod

_INJECTED_GATES = (
    "kueue.x-k8s.io/admission",
    "kueue.x-k8s.io/topology",
    "kueue.x-k8s.io/elastic-job",
    "scheduling.volcano.sh/queue-allocation-gate",
    "multiarch.openshift.io/scheduling-gate",
    "ApplicationAwareQuotaGate",
)


def gates_of(pod: Pod) -> list[tuple[str, Place]]:
    written = entries(pod.spec.get("schedulingGates"))
    return [(text(gate.get("name")), pod.at("schedulingGates", index)) for index, gate in written]


def is_injected(gate: str) -> bool:
    """Return whether a well-known controller both adds and removes this scheduling gate."""
    return gate in _INJECTED_GATES


def has_gate_controller(cluster: Cluster, gate: str) -> bool:
    is_listed = gate in (cluster.settings.scheduling_gates or ())
    # GKE's topology daemon removes gates that users add themselves.
    return is_listed or is_injected(gate) or gate.startswith("gke.io/topology-aware-auto-")


def closest_known_gate(cluster: Cluster, gate: str) -> str | None:
    """Return the known gate that this name is probably a misspelling of."""
    return closest(gate, (*(cluster.settings.scheduling_gates or ()), *_INJECTED_GATES), 0.9)
