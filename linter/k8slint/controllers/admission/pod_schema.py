"""Describes what the API server accepts in a pod template."""

from typing import Any

from k8slint.controllers.admission.checks import (
    Check,
    Fault,
    UnknownField,
    amount,
    boolean,
    fields,
    label_value,
    list_of,
    map_of,
    mistaken,
    one_of,
    stray_field,
    string,
    unchecked,
    whole_number,
    with_any_key,
)
from k8slint.controllers.admission.corrections import Correction, beside, move, removal, renaming
from k8slint.core.findings import Fix
from k8slint.core.objects import Edit, Place
from k8slint.core.values import entries, integer, is_placeholder, text
from k8slint.model.node_labels import BOUNDS, PREFERRED, REQUIRED


def _expression(value: Any) -> list[Fault] | None:
    takes_values = value["operator"] in ("In", "NotIn")
    if takes_values == bool(value.get("values")) or is_placeholder(value["operator"]):
        return None
    if takes_values:
        return [(("operator",), f"is {value['operator']}, which needs values", "add `values`")]
    hint = removal("remove `values`", "you may have meant `In` or `NotIn`, which compare values")
    return [(("values",), f"must be empty for {value['operator']}", hint)]


def _only_selector_fields(value: Any) -> list[Fault] | None:
    for key in value:
        if key not in ("matchLabels", "matchExpressions"):
            hint = Correction("put labels under `matchLabels`", _under_match_labels)
            return [((key,), UnknownField("is not a field of a selector"), hint)]
    return None


def _under_match_labels(label: Place) -> Fix | None:
    home = beside(label, "matchLabels", label.path[-1])
    return move(label, home, label.value) if type(label.value) is str else None


def _without_gate(name: Place) -> Fix:
    return Fix("remove the repeated gate", [Edit("remove", beside(name))])


def _gates(value: Any) -> list[Fault] | None:
    names = [(index, text(gate.get("name"))) for index, gate in entries(value)]
    first = {name: index for index, name in reversed(names)}
    hint = Correction("remove it", _without_gate)
    return _GATES(value) or [
        ((index, "name"), "repeats the name of an earlier scheduling gate", hint)
        for index, name in names
        if first[name] != index
    ]


def _toleration(value: Any) -> list[Fault] | None:
    operator = value.get("operator") or "Equal"
    if operator == "Equal" and not value.get("key"):
        fix_hint = "add a key, or `operator: Exists`"
        return [(("operator",), "must be Exists when there is no key", fix_hint)]
    if operator == "Exists" and value.get("value"):
        hint = removal("remove `value`", "the pods tolerate the taint whatever its value is")
        return [(("value",), "must be empty with `operator: Exists`", hint)]
    if (
        value.get("tolerationSeconds") is not None
        and text(value.get("effect")) in _NON_EVICTING_EFFECTS
    ):
        hint = Correction("set `effect: NoExecute`", _with_no_execute)
        return [(("tolerationSeconds",), "needs `effect: NoExecute`", hint)]
    return None


def _with_no_execute(seconds: Place) -> Fix:
    edit = Edit("set", beside(seconds, "effect"), "NoExecute")
    return Fix("set `effect: NoExecute`", [edit], "the toleration no longer matches other effects")


def _node_expression(value: Any) -> list[Fault] | None:
    if value["operator"] not in BOUNDS:
        return _expression(value)
    if is_placeholder(values := value.get("values")) or len(values or ()) == 1:
        return None
    return [(("values",), f"must have one item for {value['operator']}", "write one number")]


def _pool_requirement(value: Any) -> list[Fault] | None:
    # Unlike a pod, a NodePool accepts `NotIn` without values, and `Exists` with them.
    return _node_expression(value) if value["operator"] in ("In", *BOUNDS) else None


def _min_domains(value: Any) -> list[Fault] | None:
    if value.get("minDomains") is None or value["whenUnsatisfiable"] != "ScheduleAnyway":
        return None
    hint = removal("remove `minDomains`", "the pods may run in fewer domains than you asked for")
    return [(("minDomains",), "needs `whenUnsatisfiable: DoNotSchedule`", hint)]


def _is_container(value: Any) -> list[Fault] | None:
    if "resources" not in value or "name" in value or "image" in value:
        return None
    problem = "is in a list item of its own, which is a container without a name"
    hint = Correction("remove the `-` that starts the item", _in_previous_container)
    return stray_field("resources", problem, hint)


def _in_previous_container(resources: Place) -> Fix | None:
    item = beside(resources)
    if len(item.value) > 1 or not (index := integer(item.path[-1])):
        return None
    return move(item, beside(item, index - 1, "resources"), resources.value)


def _requirements(whole: Check, *more_operators: str, **more_fields: Check) -> Check:
    operator = one_of(*_OPERATORS, *more_operators)
    known = {"key": string, "operator": operator, "values": list_of(string), **more_fields}
    return list_of(fields(known, required=("key", "operator"), whole=whole))


_SECONDS = whole_number(-(2**63), 2**63 - 1)
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_NON_EVICTING_EFFECTS = ("", "NoSchedule", "PreferNoSchedule")
_GATES = list_of(fields({"name": string}, required=("name",)))
WEIGHT = whole_number(1, 100)
LABELS = map_of(label_value)
POD_METADATA = fields({"labels": LABELS, "annotations": map_of(string)})
SELECTOR = with_any_key(
    fields(
        {"matchLabels": LABELS, "matchExpressions": _requirements(_expression)},
        whole=_only_selector_fields,
    )
)
POOL_REQUIREMENTS = _requirements(_pool_requirement, *BOUNDS, minValues=whole_number(1, 50))
_NODE_REQUIREMENTS = _requirements(_node_expression, "Gt", "Lt")
_NODE_TERM = mistaken(
    fields({"matchExpressions": _NODE_REQUIREMENTS, "matchFields": _NODE_REQUIREMENTS}),
    {"matchLabels labelSelector": "write the labels as `matchExpressions`"},
)
_SELECTS_PODS = {"selector": renaming("labelSelector")}
_POD_TERM = mistaken(
    fields(
        {
            "labelSelector": SELECTOR,
            "topologyKey": string,
            "namespaces": list_of(string),
            "namespaceSelector": unchecked(),
        },
        required=("topologyKey",),
    ),
    _SELECTS_PODS,
)
_ONLY_PREFERRED = {"weight": removal("remove it, because only a preferred term has a weight")}
_NODE_AFFINITY = fields(
    {
        REQUIRED: fields(
            {"nodeSelectorTerms": list_of(mistaken(_NODE_TERM, _ONLY_PREFERRED))},
            required=("nodeSelectorTerms",),
        ),
        # The API server accepts a pod's term without `preference`, which then matches no node.
        PREFERRED: list_of(
            mistaken(
                fields({"weight": WEIGHT, "preference": _NODE_TERM}, required=("weight",)),
                {"nodeSelectorTerms podAffinityTerm": "write one term under `preference`"},
            )
        ),
    }
)
_POD_AFFINITY = fields(
    {
        REQUIRED: list_of(mistaken(_POD_TERM, _ONLY_PREFERRED)),
        PREFERRED: list_of(
            fields({"weight": WEIGHT, "podAffinityTerm": _POD_TERM}, ("weight", "podAffinityTerm"))
        ),
    }
)
_NOT_IMPLEMENTED = {"requiredDuringSchedulingRequiredDuringExecution": renaming(REQUIRED)}
AFFINITIES: dict[str, Check] = {
    "nodeAffinity": mistaken(_NODE_AFFINITY, _NOT_IMPLEMENTED),
    **dict.fromkeys(("podAffinity", "podAntiAffinity"), mistaken(_POD_AFFINITY, _NOT_IMPLEMENTED)),
}
_TOLERATION = fields(
    {
        "key": string,
        "operator": one_of("", "Equal", "Exists", "Gt", "Lt"),
        "value": string,
        "effect": one_of(*_NON_EVICTING_EFFECTS, "NoExecute"),
        "tolerationSeconds": _SECONDS,
    },
    whole=_toleration,
)
_TAINT = fields(
    {
        "key": string,
        "value": string,
        "effect": one_of("NoSchedule", "PreferNoSchedule", "NoExecute"),
    },
    required=("key", "effect"),
)
_ONE_VALUE = {"values": "write `value`, with one string"}
_ONLY_TOLERATIONS = removal("remove it, because a taint has only `key`, `value` and `effect`")
TAINTS = list_of(mistaken(_TAINT, {"operator tolerationSeconds": _ONLY_TOLERATIONS, **_ONE_VALUE}))
_SPREAD = fields(
    {
        **dict.fromkeys(("maxSkew", "minDomains"), whole_number(1)),
        "topologyKey": string,
        "whenUnsatisfiable": one_of("DoNotSchedule", "ScheduleAnyway"),
        "labelSelector": SELECTOR,
        "matchLabelKeys": list_of(string),
        **dict.fromkeys(("nodeAffinityPolicy", "nodeTaintsPolicy"), one_of("Honor", "Ignore")),
    },
    required=("maxSkew", "topologyKey", "whenUnsatisfiable"),
    whole=_min_domains,
)
# The fields that decide where a pod runs. Many operators copy them from their own resources.
PLACEMENT: dict[str, Check] = {
    "affinity": fields(AFFINITIES),
    "tolerations": list_of(mistaken(_TOLERATION, _ONE_VALUE)),
    "topologySpreadConstraints": list_of(mistaken(_SPREAD, _SELECTS_PODS)),
}
# What a workload cannot set, because other objects do.
OTHER_OBJECTS = {
    "minReplicas maxReplicas": "set it in a HorizontalPodAutoscaler",
    "minAvailable": "set it in a PodDisruptionBudget",
    "maxUnavailable": "set it in a PodDisruptionBudget, or under the strategy's `rollingUpdate`",
}
_RESOURCES = mistaken(
    fields({"requests": map_of(amount), "limits": map_of(amount)}),
    {"cpu memory": "move it under `requests` or `limits`"},
)
_CONTAINER: dict[str, Check] = {
    "name": string,
    "resources": _RESOURCES,
    "ports": list_of(fields({"hostPort": whole_number(0, 65535)})),
    "lifecycle": unchecked("preStop"),
}
_CONTAINERS = list_of(fields(_CONTAINER, whole=_is_container))
POD_SPEC = mistaken(
    fields(
        {
            "containers": _CONTAINERS,
            "initContainers": _CONTAINERS,
            "resources": _RESOURCES,
            "volumes": list_of(
                fields(
                    {"name": string, "emptyDir": fields({"medium": string}), "hostPath": fields({})}
                )
            ),
            **PLACEMENT,
            "schedulingGates": _gates,
            "nodeName": string,
            "nodeSelector": LABELS,
            "hostNetwork": boolean,
            "priorityClassName": string,
            **dict.fromkeys(("schedulerName", "runtimeClassName", "preemptionPolicy"), unchecked()),
            "restartPolicy": one_of("", "Always", "OnFailure", "Never"),
            "terminationGracePeriodSeconds": _SECONDS,
        }
    ),
    {
        **OTHER_OBJECTS,
        "taints": renaming("tolerations"),
        "priorityClass": renaming("priorityClassName"),
    },
)
TEMPLATE = fields({"metadata": POD_METADATA, "spec": POD_SPEC})
