"""Describes what the API server accepts in each kind, for the fields that k8slint reads."""

from collections.abc import Iterator
from typing import Any

from k8slint.controllers.admission.checks import (
    Check,
    Fault,
    Structure,
    amount,
    boolean,
    fields,
    list_of,
    map_of,
    matching,
    mistaken,
    one_of,
    stray_field,
    string,
    unchecked,
    unquoting,
    whole_number,
    wrong,
)
from k8slint.controllers.admission.corrections import Hint, renaming
from k8slint.controllers.admission.hpa_schema import BEHAVIOR, HPA_V1, HPA_V2, OLDER_HPA, REFERENCE
from k8slint.controllers.admission.pod_schema import (
    LABELS,
    OTHER_OBJECTS,
    POD_METADATA,
    POD_SPEC,
    POOL_REQUIREMENTS,
    SELECTOR,
    TAINTS,
    TEMPLATE,
    WEIGHT,
)
from k8slint.core.objects import GroupKind, Object, Place
from k8slint.core.values import KeyPath, dig, is_placeholder, key_path
from k8slint.model.budgets import BUDGET, MAX_UNAVAILABLE, MIN_AVAILABLE, PERCENTAGE
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import (
    CRON_JOB,
    JOB,
    NODE_POOL,
    POD,
    PRIORITY_CLASS,
    REPLICATION_CONTROLLER,
)
from k8slint.model.scalers import HPA, KEDA_HPA_CONFIG, SCALED_JOB, SCALED_OBJECT, VPA
from k8slint.model.table.serving import DEPLOYMENT_CONFIG, ROLLOUT
from k8slint.model.volumes import CLAIM, VOLUME


def _budget_limit(value: Any) -> list[Fault] | None:
    if type(value) is not str:
        return _COUNT(value)
    if (match := PERCENTAGE.fullmatch(value)) and int(match[1]) <= 100:
        return None
    wanted = "a whole number, or a whole percentage up to 100%"
    return wrong(value, wanted, unquoting(value))


def _one_limit(value: Any) -> list[Fault] | None:
    if value.get(MIN_AVAILABLE) is None or value.get(MAX_UNAVAILABLE) is None:
        return None
    problem = f"cannot be set together with `{MIN_AVAILABLE}`"
    return stray_field(MAX_UNAVAILABLE, problem, "remove one of them")


def _job_selector(value: Any) -> list[Fault] | None:
    selector = value.get("selector")
    if not selector or value.get("manualSelector") or "controller-uid" in str(selector):
        return None
    # The API server accepts a selector that the Job's generated labels match.
    labels = dig(selector, "matchLabels") or {}
    if not dig(selector, "matchExpressions") and all(key.endswith("job-name") for key in labels):
        return None
    problem = "must not be set, because Kubernetes generates the selector of a Job"
    return [(("selector",), problem, "remove it, or set `manualSelector: true`")]


def _has_selector(value: Any) -> list[Fault] | None:
    selector = value.get("selector")
    if is_placeholder(selector) or any((selector or {}).values()):
        return None
    fix_hint = "add `matchLabels` with the labels of the pod template"
    return [(("selector",), "must not be missing or empty", fix_hint)]


def _schedule_with_duration(value: Any) -> list[Fault] | None:
    has_schedule = value.get("schedule") is not None
    if has_schedule == (value.get("duration") is not None):
        return None
    given, missing = ("schedule", "duration") if has_schedule else ("duration", "schedule")
    return [((given,), f"also needs a `{missing}`", f"add `{missing}`, or remove `{given}`")]


_COUNT = whole_number(0)
_OWNER = fields(
    {"apiVersion": string, "kind": string, "name": string, "uid": string, "controller": boolean},
    required=("apiVersion", "kind", "name", "uid"),
)
_METADATA = fields(
    {
        "name": string,
        "namespace": string,
        "labels": LABELS,
        "annotations": map_of(string),
        "ownerReferences": list_of(_OWNER),
    }
)
_CONTROLLER: dict[str, Check] = {"replicas": _COUNT, "selector": SELECTOR, "template": TEMPLATE}
_JOB = fields(
    {
        **dict.fromkeys(("parallelism", "completions"), _COUNT),
        "selector": SELECTOR,
        "template": TEMPLATE,
        "podFailurePolicy": unchecked(),
    },
    whole=_job_selector,
)
_TRIGGER: dict[str, Check] = {
    **dict.fromkeys(("type", "name"), string),
    **dict.fromkeys(("metricType", "authenticationRef", "useCachedMetrics"), unchecked()),
    "metadata": map_of(string),
}
_KEDA: dict[str, Check] = {
    **dict.fromkeys(("minReplicaCount", "idleReplicaCount", "cooldownPeriod"), _COUNT),
    "maxReplicaCount": _COUNT,
    "pollingInterval": whole_number(1),
    "triggers": list_of(fields(_TRIGGER)),
}
_HPA_COUNTS = {
    "minReplicas": ("spec", "minReplicaCount"),
    "maxReplicas": ("spec", "maxReplicaCount"),
}
_HPA_BEHAVIOR = {"behavior": (*KEDA_HPA_CONFIG, "behavior")}
_KEDA_SPEC: dict[str, Hint] = {
    "minReplicas": renaming("minReplicaCount"),
    "maxReplicas": renaming("maxReplicaCount"),
    "replicas": "write `minReplicaCount` or `maxReplicaCount`",
}
_SCALED_OBJECT: dict[str, Check] = {
    **_KEDA,
    "scaleTargetRef": fields(REFERENCE, required=("name",)),
    "initialCooldownPeriod": unchecked(),
    "fallback": unchecked("failureThreshold replicas behavior"),
    "advanced": unchecked(
        "restoreToOriginalReplicaCount scalingModifiers",
        horizontalPodAutoscalerConfig=mistaken(unchecked(behavior=BEHAVIOR), _HPA_COUNTS),
    ),
}
_VPA_MODES = one_of("Off", "Initial", "Recreate", "Auto", "InPlaceOrRecreate", "InPlace")
_VPA_UPDATES = fields(
    {"updateMode": _VPA_MODES, "minReplicas": whole_number(), "evictionRequirements": unchecked()}
)
_VPA_POLICY: dict[str, Check] = {
    "containerName": string,
    "mode": one_of("Auto", "Off"),
    "controlledResources": list_of(string),
    **dict.fromkeys(("minAllowed", "maxAllowed", "controlledValues"), unchecked()),
}
_PERIOD = matching(r"([0-9]+[smh])+|Never", "a duration such as 30s, 10m or 1h30m, or Never")
_NODE_BUDGET = fields(
    {
        "nodes": matching(r"(100|[0-9]{1,2})%|[0-9]+", "a count or a percentage"),
        "reasons": list_of(one_of("Underutilized", "Empty", "Drifted")),
        "schedule": string,
        "duration": matching(r"([0-9]+[hm]|[0-9]+h[0-9]+m)(0s)?", "hours and minutes, such as 8h"),
    },
    whole=_schedule_with_duration,
)
_POLICIES = one_of("WhenEmptyOrUnderutilized", "WhenEmpty", "Balanced")
_DISRUPTION: dict[str, Check] = {"consolidateAfter": _PERIOD, "budgets": list_of(_NODE_BUDGET)}
_NODE_LABELS = {"labels": ("spec", "template", "metadata", "labels")}
_NOT_FOR_NODES: dict[str, Hint | KeyPath] = {
    **_NODE_LABELS,
    "tolerations": "write `spec.template.spec.taints`",
    "nodeSelector": "write the labels as `spec.template.spec.requirements`",
}


def _node_pool(disruption: Check, **node_fields: Check) -> Structure:
    node = {"requirements": POOL_REQUIREMENTS, "taints": TAINTS, "startupTaints": TAINTS}
    node_spec = mistaken(fields(node | node_fields), _NOT_FOR_NODES)
    template = mistaken(fields({"metadata": POD_METADATA, "spec": node_spec}), _NODE_LABELS)
    known = {"disruption": disruption, "limits": map_of(amount), "weight": WEIGHT}
    return mistaken(fields({**known, "template": template}), _NOT_FOR_NODES)


def _controller(whole: Check | None = None, **changed: Check) -> Structure:
    return mistaken(fields(_CONTROLLER | changed, whole=whole), OTHER_OBJECTS)


_STORAGE = fields({"storage": amount})

# A key is a group and a kind, or an `apiVersion` and a kind if the versions differ.
SPEC_CHECKS: dict[GroupKind, Structure] = {
    POD: POD_SPEC,
    REPLICATION_CONTROLLER: _controller(selector=LABELS),
    **{
        (group, kind): _controller(_has_selector if group == "apps/v1" else None)
        for group in ("apps/v1", "apps", "extensions")
        for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
    },
    **{
        ("apps.kruise.io", kind): _controller() for kind in ("CloneSet", "StatefulSet", "DaemonSet")
    },
    ROLLOUT: _controller(),
    DEPLOYMENT_CONFIG: _controller(selector=unchecked()),
    JOB: _JOB,
    CRON_JOB: fields({"jobTemplate": fields({"spec": _JOB})}),
    BUDGET: fields(
        {
            MIN_AVAILABLE: _budget_limit,
            MAX_UNAVAILABLE: _budget_limit,
            "selector": SELECTOR,
            "unhealthyPodEvictionPolicy": one_of("IfHealthyBudget", "AlwaysAllow"),
        },
        whole=_one_limit,
    ),
    HPA: OLDER_HPA,
    ("autoscaling/v1", HPA[1]): HPA_V1,
    ("autoscaling/v2", HPA[1]): HPA_V2,
    ("autoscaling/v2beta2", HPA[1]): HPA_V2,
    SCALED_OBJECT: mistaken(
        fields(_SCALED_OBJECT, required=("scaleTargetRef",)), _KEDA_SPEC | _HPA_BEHAVIOR
    ),
    SCALED_JOB: mistaken(
        fields({**_KEDA, "jobTargetRef": fields({"template": TEMPLATE})}), _KEDA_SPEC
    ),
    VPA: fields(
        {
            "targetRef": fields(REFERENCE, required=("kind", "name")),
            "updatePolicy": mistaken(_VPA_UPDATES, {"mode": renaming("updateMode")}),
            "resourcePolicy": fields({"containerPolicies": list_of(fields(_VPA_POLICY))}),
            "recommenders": unchecked(),
        },
        required=("targetRef",),
    ),
    ("karpenter.sh/v1", "NodePool"): _node_pool(
        fields({**_DISRUPTION, "consolidationPolicy": _POLICIES}, ("consolidateAfter",)),
        expireAfter=_PERIOD,
        terminationGracePeriod=unchecked(),
    ),
    NODE_POOL: _node_pool(
        fields({**_DISRUPTION, "consolidationPolicy": unchecked(), "expireAfter": _PERIOD})
    ),
    VOLUME: fields({"capacity": _STORAGE}),
    CLAIM: fields({"resources": fields({"requests": _STORAGE})}),
}
_PRIORITY_CLASS = fields({"value": whole_number(most=1_000_000_000), "globalDefault": boolean})


def spec_check_of(obj: Object) -> Structure | None:
    return SPEC_CHECKS.get((obj.data["apiVersion"], obj.kind)) or SPEC_CHECKS.get(obj.group_kind)


def checks_of(cluster: Cluster, obj: Object) -> Iterator[tuple[Place, Check]]:
    """Yield each part of an object that k8slint reads, with its check."""
    spec = spec_check_of(obj)
    workload = cluster.workload_of(obj)
    if spec:
        yield obj.at("spec"), spec
    elif obj.group_kind == PRIORITY_CLASS:
        yield obj.at(), _PRIORITY_CLASS
    elif workload and not workload.kind.is_inferred:
        # Custom kinds have different schemas, so only the rules for every pod are checked.
        if workload.kind.replicas and not workload.kind.pod_sets:
            yield obj.at(*key_path(workload.kind.replicas)), _COUNT
            yield obj.at(*key_path(workload.kind.template), "spec"), POD_SPEC
        places = {place: None for pod in workload.templates for place in pod.set.metadata}
        for place in places:
            if place.object is obj and place.path != ("metadata",):
                yield place, POD_METADATA
    else:
        return
    yield obj.at("metadata"), _METADATA
