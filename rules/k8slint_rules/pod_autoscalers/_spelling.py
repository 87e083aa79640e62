"""Finds misspelt fields in the specs of scalers and budgets."""

from collections.abc import Iterator
from typing import Any

from k8slint import Place
from k8slint.core.wording import letters_apart
from k8slint.model.budgets import BUDGET
from k8slint.model.scalers import HPA, SCALED_OBJECT, VPA

_MOST_LETTERS_APART = 2
# Shorter words are that near to each other by chance.
_SHORTEST = 6


def _fields(plain: str, **nested: Any) -> dict[str, Any]:
    """By name, each with the fields of its mapping, or of each item of its list."""
    return {**{name: {} for name in plain.split()}, **nested}


_DIRECTION = _fields("stabilizationWindowSeconds selectPolicy policies tolerance")
_BEHAVIOR = _fields("", scaleUp=_DIRECTION, scaleDown=_DIRECTION)
SPECS = {
    HPA: _fields(
        "scaleTargetRef minReplicas maxReplicas metrics targetCPUUtilizationPercentage",
        behavior=_BEHAVIOR,
    ),
    BUDGET: _fields("minAvailable maxUnavailable selector unhealthyPodEvictionPolicy"),
    VPA: _fields(
        "targetRef recommenders",
        updatePolicy=_fields("updateMode minReplicas evictionRequirements"),
        resourcePolicy=_fields(
            "",
            containerPolicies=_fields(
                "containerName minAllowed maxAllowed controlledResources controlledValues"
            ),
        ),
    ),
    SCALED_OBJECT: _fields(
        "scaleTargetRef minReplicaCount maxReplicaCount idleReplicaCount pollingInterval "
        "cooldownPeriod initialCooldownPeriod",
        fallback=_fields("failureThreshold replicas behavior"),
        triggers=_fields("metadata metricType authenticationRef useCachedMetrics"),
        advanced=_fields(
            "restoreToOriginalReplicaCount scalingModifiers",
            horizontalPodAutoscalerConfig=_fields("", behavior=_BEHAVIOR),
        ),
    ),
}


def misspelt(holder: Place, known: dict[str, Any]) -> Iterator[tuple[Place, list[str]]]:
    """Each with the fields that it may stand for. A wrong case alone is for `invalid-field`."""
    for each in [holder] if type(holder.value) is dict else holder.mappings():
        for name, value in each.value.items():
            if known.get(name):
                yield from misspelt(each.at(name), known[name])
            elif name not in known and len(name) >= _SHORTEST and value is not None:
                apart = {field: letters_apart(name.lower(), field.lower()) for field in known}
                if 0 < (least := min(apart.values())) <= _MOST_LETTERS_APART:
                    yield each.at(name), [field for field in known if apart[field] == least]
