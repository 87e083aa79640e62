"""Finds the scheduling fields of custom resources, whose full schemas k8slint does not know."""

from collections.abc import Iterator, Sequence
from typing import Any

from k8slint.controllers.admission.checks import (
    Check,
    list_of,
    mistaken,
    unchecked,
    with_any_key,
)
from k8slint.controllers.admission.corrections import renaming
from k8slint.controllers.admission.pod_schema import AFFINITIES, PLACEMENT
from k8slint.controllers.admission.schemas import spec_check_of
from k8slint.core.objects import GroupKind, Object, Place
from k8slint.core.values import KeyPath, mapping
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster

_VALUE_NAMES = (
    "replicas replicaCount minReplicas maxReplicas autoscaling hpa resources pdb "
    "podDisruptionBudget minAvailable maxUnavailable affinity nodeSelector tolerations "
    "topologySpreadConstraints priorityClassName terminationGracePeriodSeconds podAnnotations"
)
CHART_VALUES = with_any_key(unchecked(_VALUE_NAMES))
_SOURCE = unchecked(
    helm=unchecked(valuesObject=CHART_VALUES, values=CHART_VALUES),
    kustomize=with_any_key(unchecked("replicas")),
)
_APPLICATION = unchecked(source=_SOURCE, sources=list_of(_SOURCE))
_STRIMZI_POD = unchecked(
    " ".join(PLACEMENT) + " priorityClassName schedulerName terminationGracePeriodSeconds",
    affinity=unchecked(" ".join(AFFINITIES)),
)
_STRIMZI = unchecked("replicas resources", template=unchecked(pod=_STRIMZI_POD))
_POSTGRES_AFFINITY = mistaken(
    unchecked("nodeSelector nodeAffinity tolerations topologyKey podAntiAffinityType"),
    {
        "podAffinity": renaming("additionalPodAffinity"),
        "podAntiAffinity": renaming("additionalPodAntiAffinity"),
    },
)
_POSTGRES = unchecked(
    "instances resources priorityClassName topologySpreadConstraints enablePDB",
    affinity=_POSTGRES_AFFINITY,
)

# Where the fields belong in the `spec` of these kinds. A key is a group and a kind, or an
# `apiVersion` and a kind.
LAYOUTS: dict[GroupKind, Check] = {
    ("helm.toolkit.fluxcd.io", "HelmRelease"): unchecked(
        values=CHART_VALUES, chart=unchecked(spec=unchecked("valuesFiles valuesFile"))
    ),
    ("argoproj.io", "Application"): _APPLICATION,
    ("argoproj.io", "ApplicationSet"): unchecked(template=unchecked(spec=_APPLICATION)),
    ("postgresql.cnpg.io", "Cluster"): mistaken(_POSTGRES, {"replicas": renaming("instances")}),
    **{
        (f"kafka.strimzi.io/{version}", kind): layout
        for version in ("v1beta2", "v1")
        for kind, layout in (
            ("Kafka", unchecked(kafka=_STRIMZI, zookeeper=_STRIMZI)),
            *((kind, _STRIMZI) for kind in ("KafkaNodePool", "KafkaConnect", "KafkaMirrorMaker2")),
        )
    },
}

# An object that is not parsed yet is parsed only if its text has one of these words.
_VALUE_WORDS = [f"{name}:" for name in _VALUE_NAMES.split()]
_PLACEMENT_WORDS = ("DuringExecution", "tolerations")
# These fields hold chart values, patches or patterns, which only look like the fields of a pod.
_FREE_FORM = (
    *("values", "valuesObject", "helm", "config", "parameters"),
    *("rules", "patch", "patches", "pipeline", "resources"),
)
_CHECKS = AFFINITIES | {name: PLACEMENT[name] for name in PLACEMENT if name != "affinity"}
_POD_FIELDS = frozenset(
    ["affinity", "nodeAffinity", "nodeSelector", "containers", "image", "resources"]
)


@cached
def custom_resources(cluster: Cluster) -> Sequence[Object]:
    """Return the custom resources that may have scheduling fields, except those from a cluster."""
    kinds = {obj.group_kind for obj in cluster.catalog.parsed if "." in obj.group}
    for target in cluster.targets:
        for unread in target.unread:
            if "." in unread.group_kind[0] and unread.group_kind not in kinds:
                span = unread.span
                is_known = unread.group_kind in LAYOUTS
                words = _VALUE_WORDS if is_known else _PLACEMENT_WORDS
                if any(span.file.text.find(word, span.start, span.end) >= 0 for word in words):
                    kinds.add(unread.group_kind)
    return [
        obj
        for group_kind in sorted(kinds)
        if not group_kind[0].endswith(".k8s.io")
        for obj in cluster.catalog.all(group_kind)
        if not obj.live
    ]


@cached
def placement_fields(cluster: Cluster) -> Sequence[tuple[Place, Check]]:
    """Return the affinities, tolerations and spread constraints that operators copy to pods."""
    found = []
    for obj in custom_resources(cluster):
        workload = cluster.workload_of(obj)
        kind = workload.kind if workload and not workload.kind.is_inferred else None
        # `checks_of` covers the pod template of these kinds.
        if spec_check_of(obj) or (kind and kind.replicas and not kind.pod_sets):
            continue
        for path, check in _search(obj.get("spec"), ("spec",), is_workload=kind is not None):
            found.append((obj.at(*path), check))
    return found


def _search(value: Any, path: KeyPath, is_workload: bool) -> Iterator[tuple[KeyPath, Check]]:
    """Yield the fields that certainly have the same schema as the pod field of the same name."""
    if type(value) is dict and "apiVersion" in value and "kind" in value:
        return  # This is an embedded object, which may be a patch or a pattern.
    pairs = enumerate(value) if type(value) is list else mapping(value).items()
    for key, member in pairs:
        if type(member) not in (dict, list) or key in _FREE_FORM:
            continue
        if key in _CHECKS:
            if is_workload or _is_for_pods(key, value):
                yield (*path, key), _CHECKS[key]
        else:
            yield from _search(member, (*path, key), is_workload)


def _is_for_pods(key: str, parent: dict[str, Any]) -> bool:
    """Return whether a field of an unknown kind is a pod's, and not another one of that name."""
    if key == "tolerations":
        return type(parent[key]) is list and not _POD_FIELDS.isdisjoint(parent)
    return any(name.endswith("DuringExecution") for name in mapping(parent[key]))
