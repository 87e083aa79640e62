"""Compares a live workload with its definition in Git, in the fields that affect a drain."""

import json
from collections.abc import Iterator, Mapping

from k8slint.core.objects import GroupKind, Object
from k8slint.core.provenance import Drift
from k8slint.core.results import name_of
from k8slint.core.values import is_placeholder
from k8slint.model.budgets import BUDGET
from k8slint.model.cluster import Cluster
from k8slint.model.keys import DO_NOT_DISRUPT, DO_NOT_EVICT, SAFE_TO_EVICT, SAFE_VOLUMES
from k8slint.model.scalers import HPA, SCALED_OBJECT
from k8slint.model.workloads import Workload

_ANNOTATIONS = (SAFE_TO_EVICT, SAFE_VOLUMES, DO_NOT_DISRUPT, DO_NOT_EVICT)
# The fields of each kind, with their defaults.
_FIELDS: dict[GroupKind, Mapping[str, int | None]] = {
    BUDGET: dict.fromkeys(
        ("minAvailable", "maxUnavailable", "unhealthyPodEvictionPolicy", "selector")
    ),
    HPA: {"minReplicas": 1},
    SCALED_OBJECT: {"minReplicaCount": 0},
}


def companions(cluster: Cluster, workload: Workload) -> list[Object]:
    """Return a workload's PDBs and horizontal autoscalers, except those that operators create."""
    budgets = (budget for pod in workload.pods for budget in cluster.budgets_of(pod))
    found = [budget.object for budget in budgets if not budget.made_by_operator]
    found += [scaler.object for scaler in cluster.scalers_of(workload.object)]
    return [
        obj
        for obj in dict.fromkeys(found)
        if obj.group_kind in _FIELDS and not cluster.chains.controller(obj)
    ]


def workload_differences(live: Workload, written: Workload, is_scaled: bool) -> list[Drift]:
    """Compare the pod templates, because webhooks change the pods themselves."""
    if len(live.templates) != 1 or len(written.templates) != 1:
        return []
    in_cluster, in_git = _template_fields(live), _template_fields(written)
    # Only a number that Git states and that no autoscaler changes is expected to be the same.
    if not is_scaled and (replicas := written.object.spec.get("replicas")) is not None:
        in_git["spec.replicas"] = replicas
        in_cluster["spec.replicas"] = live.object.spec.get("replicas", replicas)
    return list(_differences(live.object, in_git, in_cluster))


def companion_differences(live: Object, written: Object) -> list[Drift]:
    def fields(obj: Object) -> dict[str, object]:
        defaults = _FIELDS[obj.group_kind]
        return {f"spec.{name}": obj.spec.get(name, defaults[name]) for name in defaults}

    return list(_differences(live, fields(written), fields(live)))


def _template_fields(workload: Workload) -> dict[str, object]:
    [pod] = workload.templates
    fields: dict[str, object] = {
        f"the pod annotation {key}": pod.annotations.get(key) for key in _ANNOTATIONS
    }
    for volume in pod.written_local_volumes():
        kind = "hostPath" if volume.is_host_path else "emptyDir"
        fields[f"the volume {volume.name}"] = f"{kind} in memory" if volume.in_memory else kind
    return fields


def _differences(
    live: Object, in_git: Mapping[str, object], in_cluster: Mapping[str, object]
) -> Iterator[Drift]:
    for field in {**in_git, **in_cluster}:
        written, actual = _shown(in_git.get(field)), _shown(in_cluster.get(field))
        if written != actual and not (is_placeholder(written) or is_placeholder(field)):
            yield Drift(name_of(live), field, written, actual)


def _shown(value: object) -> str | None:
    if type(value) is dict:
        # The API server drops the empty parts of a selector.
        value = {key: part for key, part in value.items() if part}
    if value is None or type(value) is str:
        return value
    return json.dumps(value, sort_keys=True, default=str)
