"""What a GitOps controller leaves alone."""

from k8slint.core.objects import Object
from k8slint.core.values import Fields, dig, entries, sequence, text
from k8slint.model.cluster import Cluster, cached


def replicas_are_ignored(cluster: Cluster, obj: Object) -> bool:
    """Whether Argo CD is told not to compare an object's `spec.replicas`."""
    return any(_covers(entry, obj) for entry in _ignored_replicas(cluster))


@cached
def _ignored_replicas(cluster: Cluster) -> list[Fields]:
    specs = [app.spec for app in cluster.objects("argoproj.io", "Application")]
    specs += [cluster.target.deployer.spec] if cluster.target.deployer else []
    specs += [
        app.get("spec", "template", "spec")
        for app in cluster.objects("argoproj.io", "ApplicationSet")
    ]
    return [
        entry
        for spec in specs
        for _, entry in entries(dig(spec, "ignoreDifferences"))
        if "/spec/replicas" in sequence(entry.get("jsonPointers"))
        or any(".spec.replicas" in text(path) for path in sequence(entry.get("jqPathExpressions")))
        or "kube-controller-manager" in sequence(entry.get("managedFieldsManagers"))
    ]


def _covers(entry: Fields, obj: Object) -> bool:
    return (
        text(entry.get("group")) in (obj.group, "*")
        and entry.get("kind") in (obj.kind, "*")
        and text(entry.get("name")) in ("", obj.name)
        and (obj.namespace is None or text(entry.get("namespace")) in ("", obj.namespace))
    )
