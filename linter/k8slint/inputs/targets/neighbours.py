"""What a run must render beside its targets, since their objects can meet."""

import re
from collections.abc import Iterable, Mapping

from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.renderers import Output
from k8slint.inputs.targets.rendering import mentions

# What pods of any namespace depend on: objects, operators with their settings, and host ports.
_CLUSTER_WIDE = (
    r"kind\W+(?:NodePool|\w*NodeClass|PriorityClass|ClusterQueue|ResourceFlavor|PersistentVolume"
    r"|StorageClass|\w*TriggerAuthentication)\b"
    r"|kedacore/keda|strimzi/operator|config\.kueue\.x-k8s\.io|INHERITED_ANNOTATIONS"
    r"|set-cilium-node-taints|istio-injection|istio\.io/rev|linkerd\.io/inject|hostPort\W+[1-9]"
)


def neighbours_of(
    checked: Iterable[Deployment],
    others: Iterable[Deployment],
    clusters: Mapping[Deployment, str],
    outputs: Mapping[Deployment, Output],
) -> list[Deployment]:
    """Those of the others that may have objects in the same cluster and namespace."""
    namespaces: dict[str | None, set[str | None]] = {}
    wholly = set()
    for each in (each for each in checked if each in clusters):
        objects = [obj for manifest in outputs[each].manifests for obj in manifest.objects]
        own = {obj.namespace or each.namespace for obj in objects}
        # One that has lost all its objects may have left a budget or a scaler without them.
        namespaces.setdefault(clusters[each], set()).update(own, [each.namespace])
        if mentions(each, [_CLUSTER_WIDE]):
            wholly.add(clusters[each])

    def is_near(each: Deployment) -> bool:
        near = namespaces[clusters[each]]
        names = "|".join(sorted(re.escape(name) for name in near if name))
        return (
            clusters[each] in wholly
            or each.namespace in (None, *near)
            or mentions(
                each, [_CLUSTER_WIDE, names and rf"(?i:namespace\w*)\W+(?:{names})(?![\w-])"]
            )
        )

    return [each for each in others if clusters.get(each) in namespaces and is_near(each)]
