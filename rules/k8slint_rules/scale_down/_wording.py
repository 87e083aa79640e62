from k8slint import Cluster, Pod
from k8slint.controllers.node_autoscalers.cluster_autoscaler import system_pod_timeout
from k8slint.controllers.node_autoscalers.detection import running_for
from k8slint.controllers.node_autoscalers.obstacles import Reason
from k8slint.controllers.node_autoscalers.scale_down import obstacles_of


def its_nodes(pod: Pod) -> str:
    return "its node" if pod.object is pod.subject else "its nodes"


def node_stays(cluster: Cluster, pod: Pod, proviso: str = "") -> str:
    """How long the autoscaler keeps the node of a pod that blocks it."""
    autoscaler = running_for(cluster, pod)
    keeps = f"{autoscaler.title} keeps a node that runs such a pod"
    timeout = system_pod_timeout(autoscaler)
    reasons = [obstacle.reason for obstacle in obstacles_of(cluster, pod)]
    # That timeout overrides whatever is checked after it, but only while no budget selects the pod.
    if timeout is not None and reasons[:1] == [Reason.SYSTEM_POD]:
        return f"{keeps} until the pod is {timeout / 60:g} minutes old{proviso}."
    if pod.finite:
        return f"{keeps} until the pod finishes{proviso}."
    if autoscaler.is_karpenter:
        return (
            "Karpenter never consolidates a node that runs such a pod. Expiry and drift remove it "
            "only under a NodePool's `terminationGracePeriod`."
        )
    return f"{autoscaler.title} never removes a node that runs such a pod{proviso}."
