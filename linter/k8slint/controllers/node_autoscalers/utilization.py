"""Whether Cluster Autoscaler finds a node idle enough to try to remove it."""

from collections.abc import Sequence
from fractions import Fraction

from k8slint.controllers.node_autoscalers import flags
from k8slint.controllers.node_autoscalers.interface import Candidacy
from k8slint.core.objects import Object
from k8slint.core.settings import Autoscaler
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod
from k8slint.model.resources import allocatable_of, scheduled_requests

_GPUS = (
    "nvidia.com/gpu",
    "amd.com/gpu",
    "habana.ai/gaudi",
    "gpu.intel.com/xe",
    "microsoft.com/directx",
)
_GPU_LABELS = (
    "k8s.amazonaws.com/accelerator",
    "cloud.google.com/gke-accelerator",
    "kubernetes.azure.com/accelerator",
)
# Before these releases, a node right at the threshold was too busy.
_AT_THRESHOLD_SINCE = ((1, 32, 6), (1, 33, 4), (1, 34, 3), (1, 35, 0))


def by_utilization(
    cluster: Cluster, autoscaler: Autoscaler, node: Object, pods: Sequence[Pod]
) -> Candidacy:
    """`pods` are those that count: neither finished, expendable nor long terminating."""
    allocatable = allocatable_of(node)
    gpus = [each for each in _GPUS if allocatable.get(each)][:1]
    is_gpu_node = bool(gpus) or any(each in node.labels for each in _GPU_LABELS)
    resources = (gpus or _GPUS[:1]) if is_gpu_node else ("cpu", "memory")
    if not (is_gpu_node or all(map(allocatable.get, resources))):
        return Candidacy(None, "the dump does not say what it can hold")
    ignored = {
        pod
        for pod in pods
        if (pod.is_daemon and autoscaler.flags[flags.IGNORE_DAEMONS])
        or (pod.is_mirror and autoscaler.flags[flags.IGNORE_MIRRORS])
    }

    def share(resource: str) -> Fraction:
        all_pods, left_out = (
            sum(scheduled_requests(cluster, pod).get(resource, 0) for pod in each)
            for each in (pods, ignored)
        )
        room = allocatable.get(resource, 0) - left_out
        return Fraction(all_pods - left_out, room) if room > 0 else Fraction()

    used, resource = max((share(each), each) for each in resources)
    flag = flags.GPU_THRESHOLD if is_gpu_node else flags.THRESHOLD
    threshold = autoscaler.flags[flag]
    is_idle = used < threshold or (used == threshold and autoscaler.since(*_AT_THRESHOLD_SINCE))
    relation = "within" if is_idle else "above" if used > threshold else "not below"
    why = (
        f"{_percent(used)} of its {resource} is requested, "
        f"which is {relation} the threshold of {_percent(threshold)}"
    )
    return Candidacy(is_idle, why, round(float(used), 4), float(threshold))


def _percent(share: Fraction) -> str:
    return f"{round(float(share) * 100, 1):g}%"
