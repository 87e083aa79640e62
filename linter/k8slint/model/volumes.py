"""The persistent volume claims of a pod, and the classes and volumes behind them."""

from collections.abc import Iterator
from typing import NamedTuple

from k8slint.core.objects import Object, Place
from k8slint.core.selectors import Selector, from_label_selector
from k8slint.core.values import text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod

CLAIM = ("", "PersistentVolumeClaim")
VOLUME = ("", "PersistentVolume")
STORAGE_CLASS = ("storage.k8s.io", "StorageClass")
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


class Claim(NamedTuple):
    # The `spec` of the claim, or of the template that it is made from.
    spec: Place
    # Where the workload asks for it.
    used_at: Place
    # The claim that all its pods share. None where each gets its own.
    shared: Object | None = None


def claims_of(cluster: Cluster, pod: Pod) -> Iterator[Claim]:
    """Those that the input describes."""
    for volume in pod.at("volumes").mappings() if "volumes" in pod.spec else ():
        if "persistentVolumeClaim" in volume.value:
            name = volume.at("persistentVolumeClaim", "claimName")
            if claim := cluster.catalog.find(pod.subject, CLAIM, text(name.value)):
                yield Claim(claim.at("spec"), name, claim)
        elif "ephemeral" in volume.value:
            yield Claim(volume.at("ephemeral", "volumeClaimTemplate", "spec"), volume)
    if "volumeClaimTemplates" in pod.subject.spec:
        for template in pod.subject.at("spec", "volumeClaimTemplates").mappings():
            yield Claim(template.at("spec"), template)


def class_of(cluster: Cluster, spec: Place) -> Object | None:
    """The StorageClass that a claim's `spec` names, or else the default one."""
    if (name := spec.at("storageClassName").value) is None:
        return _default_class(cluster)
    return next(iter(cluster.catalog.named(STORAGE_CLASS, text(name))), None)


def volumes_reserved_for(cluster: Cluster, name: str, namespace: str | None) -> list[Object]:
    """Those whose `claimRef` names a claim."""
    return [
        volume
        for volume in volumes_by_claim(cluster).get(name, ())
        if namespace in (None, volume.get("spec", "claimRef", "namespace"))
    ]


def volumes_for(cluster: Cluster, claim: Object) -> list[Object]:
    """Those of the input that a claim may be bound to."""
    if name := text(claim.spec.get("volumeName")):
        return list(cluster.catalog.named(VOLUME, name))
    selector = from_label_selector(claim.spec.get("selector")) or Selector()
    return volumes_reserved_for(cluster, claim.name, claim.namespace) or [
        volume
        for volume in volumes_by_claim(cluster).get("", ())
        if text(volume.spec.get("storageClassName")) == text(claim.spec.get("storageClassName"))
        and selector.matches(volume.labels) is not False
    ]


@cached
def volumes_by_claim(cluster: Cluster) -> dict[str, list[Object]]:
    """By the name in their `claimRef`, which is empty for those that are free."""
    found: dict[str, list[Object]] = {}
    for volume in cluster.catalog.all(VOLUME):
        found.setdefault(text(volume.get("spec", "claimRef", "name")), []).append(volume)
    return found


@cached
def _default_class(cluster: Cluster) -> Object | None:
    classes = cluster.catalog.all(STORAGE_CLASS)
    return next((each for each in classes if each.annotations.get(_DEFAULT_CLASS) == "true"), None)
