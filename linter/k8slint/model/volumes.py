"""Finds the PersistentVolumeClaims of a pod, and their StorageClasses and PersistentVolumes."""

from collections.abc import Iterator
from typing import NamedTuple

from k8slint.core.grouping import grouped
from k8slint.core.objects import Object, Place
from k8slint.core.selectors import Selector, from_label_selector
from k8slint.core.values import dig, text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod

CLAIM = ("", "PersistentVolumeClaim")
VOLUME = ("", "PersistentVolume")
STORAGE_CLASS = ("storage.k8s.io", "StorageClass")
_OLD_CLASS = "volume.beta.kubernetes.io/storage-class"
_IS_DEFAULT = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)


class Claim(NamedTuple):
    # The `spec` of the claim, or of the template that it is created from.
    spec: Place
    # The field of the workload that uses the claim.
    used_at: Place
    # The claim that all pods of the workload share. None if each pod gets its own.
    shared: Object | None = None


def claims_of(cluster: Cluster, pod: Pod) -> Iterator[Claim]:
    """Yield the claims and claim templates of a pod that are in the input."""
    if "volumes" in pod.spec:
        for volume in pod.at("volumes").mappings():
            if "persistentVolumeClaim" in volume.value:
                name = volume.at("persistentVolumeClaim", "claimName")
                if claim := cluster.catalog.find(pod.subject, CLAIM, text(name.value)):
                    yield Claim(claim.at("spec"), name, claim)
            elif "ephemeral" in volume.value:
                yield Claim(volume.at("ephemeral", "volumeClaimTemplate", "spec"), volume)
    if "volumeClaimTemplates" in pod.subject.spec:
        for template in pod.subject.at("spec", "volumeClaimTemplates").mappings():
            yield Claim(template.at("spec"), template)


def class_name(spec: Place) -> str | None:
    """Return the class of the claim, claim template or volume with this `spec`, if it names one.

    Kubernetes still honours the old annotation, and prefers it to `storageClassName`.
    """
    parent = spec.object.at(*spec.path[:-1]).value
    names = dig(parent, "metadata", "annotations", _OLD_CLASS), dig(spec.value, "storageClassName")
    return next((text(name) for name in names if name is not None), None)


def has_same_class(one: Place, other: Place) -> bool:
    """Return whether the `spec` of a claim and that of a volume name the same class, or none."""
    return (class_name(one) or "") == (class_name(other) or "")


def class_of(cluster: Cluster, spec: Place) -> Object | None:
    """Return the StorageClass of the claim with this `spec`, which may be the default one."""
    if (name := class_name(spec)) is None:
        return _default_class(cluster)
    return cluster.catalog.first_named(STORAGE_CLASS, name)


def volumes_reserved_for(cluster: Cluster, name: str, namespace: str | None) -> list[Object]:
    """Return the PersistentVolumes whose `claimRef` names this claim."""
    return [
        volume
        for volume in volumes_by_claim(cluster).get(name, ())
        if namespace in (None, volume.get("spec", "claimRef", "namespace"))
    ]


def volumes_for(cluster: Cluster, claim: Object) -> list[Object]:
    """Return the PersistentVolumes in the input that a claim may be bound to."""
    if name := text(claim.spec.get("volumeName")):
        return list(cluster.catalog.named(VOLUME, name))
    selector = from_label_selector(claim.spec.get("selector")) or Selector()
    return volumes_reserved_for(cluster, claim.name, claim.namespace) or [
        volume
        for volume in volumes_by_claim(cluster).get("", ())
        if has_same_class(volume.at("spec"), claim.at("spec"))
        and selector.matches(volume.labels) is not False
    ]


@cached
def volumes_by_claim(cluster: Cluster) -> dict[str, list[Object]]:
    """Return the PersistentVolumes by the name in their `claimRef`, which is empty if unbound."""
    volumes = cluster.catalog.all(VOLUME)
    return grouped(volumes, lambda volume: text(volume.get("spec", "claimRef", "name")))


@cached
def _default_class(cluster: Cluster) -> Object | None:
    for storage_class in cluster.catalog.all(STORAGE_CLASS):
        if "true" in map(storage_class.annotations.get, _IS_DEFAULT):
            return storage_class
    return None
