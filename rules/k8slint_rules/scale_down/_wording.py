from k8slint import Cluster, Pod
from k8slint.controllers.node_autoscalers.cluster_autoscaler import system_pod_timeout
from k8slint.controllers.node_autoscalers.obstacles import Reason
from k8slint.controllers.node_autoscalers.scale_down import obstacles_of


def its_nodes(pod: Pod) -> str:
    return "its node" if pod.object is pod.subject else "its nodes"


def node_stays(cluster: Cluster, pod: Pod, proviso: str = "") -> str:
    """How long the autoscaler keeps the node of a pod that blocks it."""
    keeps = f"{cluster.autoscaler.title} keeps a node that runs such a pod"
    timeout = system_pod_timeout(cluster.autoscaler)
    reasons = [obstacle.reason for obstacle in obstacles_of(cluster, pod)]
    # That timeout overrides whatever is checked after it, but only while no budget selects the pod.
    if timeout is not None and reasons[:1] == [Reason.SYSTEM_POD]:
        return f"{keeps} until the pod is {timeout / 60:g} minutes old{proviso}."
    if pod.finite:
        return f"{keeps} until the pod finishes{proviso}."
    return f"{cluster.autoscaler.title} never removes a node that runs such a pod{proviso}."
