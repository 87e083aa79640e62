"""Valid values for the optional fields of scalers and budgets, by the name of their key."""

import re
from typing import Any

from k8slint.core.values import KeyPath

_SAMPLES: dict[str, Any] = {
    r"minReplicas?(?:Count)?": 2,
    r"maxReplicas?(?:Count)?": 5,
    r"(?:target)?(?:CPU|Memory)(?:Utilization)?(?:Percentage)?": 70,
    r"minAvailable|maxUnavailable": 1,
    r"pdb|(?:pod)?DisruptionBudget": {"maxUnavailable": 1},
    r"unhealthyPodEvictionPolicy": "AlwaysAllow",
    r"behaviou?r": {"scaleDown": {"stabilizationWindowSeconds": 300}},
    r"scale(?:Up|Down)": {"stabilizationWindowSeconds": 300},
    r"pollingInterval|cooldownPeriod": 30,
    r"fallback": {"failureThreshold": 3, "replicas": 3},
    r"triggers": [{"type": "prometheus", "metadata": {"threshold": "1"}}],
    r"updateMode": "Recreate",
    r"updatePolicy": {"updateMode": "Recreate"},
    r"minAllowed": {"cpu": "10m"},
    r"maxAllowed": {"cpu": "2"},
}
# Charts give their lists of metrics many shapes, so this fills only one that guards a scaler.
SAMPLE_METRIC = {
    "type": "Resource",
    "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}},
}


def sample_for(key: KeyPath) -> Any:
    # Under these, `cpu` and `memory` are amounts.
    if not {"minAllowed", "maxAllowed"}.isdisjoint(key[:-1]):
        return None
    found = (value for name, value in _SAMPLES.items() if re.fullmatch(name, str(key[-1]), re.I))
    return next(found, None)
