"""Cluster Autoscaler's flags and both autoscalers' versions, as users write them."""

import re
from typing import Any

from k8slint.controllers.node_autoscalers import cluster_autoscaler as ca
from k8slint.core.settings import CLUSTER_AUTOSCALER, KARPENTER, NEWEST_PATCH, Version
from k8slint.core.units import duration
from k8slint.core.wording import closest

NEWEST = {CLUSTER_AUTOSCALER: (1, 36, NEWEST_PATCH), KARPENTER: (1, 14, NEWEST_PATCH)}

# A value's type is the flag's: float stands for a duration in seconds.
DEFAULTS: dict[str, Any] = {
    ca.SKIP_CUSTOM: True,
    ca.SKIP_LOCAL_STORAGE: True,
    ca.SKIP_SYSTEM: True,
    ca.SYSTEM_TIMEOUT: 3600.0,
    ca.MIN_REPLICAS: 0,
    ca.PRIORITY_CUTOFF: -10,
    ca.PROACTIVE: False,
    "max-graceful-termination-sec": 600,
}
PLATFORM_DEFAULTS: dict[str | None, dict[str, Any]] = {
    "gke": {ca.SKIP_LOCAL_STORAGE: False},
    "aks": {ca.SKIP_LOCAL_STORAGE: False},
}

_BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}


def parse_version(written: str) -> Version:
    """Raises ValueError with a message for the user."""
    match = re.fullmatch(
        r"v?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,3})(?:[-+].*)?)?", written.strip()
    )
    if not match:
        raise ValueError(f"'{written}' is not a version; write X.Y or X.Y.Z")
    return int(match[1]), int(match[2]), int(match[3]) if match[3] else NEWEST_PATCH


def parse_flag(name: str, written: str) -> Any:
    """Raises ValueError with a message for the user."""
    if name not in DEFAULTS:
        if likely := closest(name, DEFAULTS, cutoff=0.7):
            raise ValueError(f"unknown autoscaler flag '{name}'; did you mean '{likely}'?")
        raise ValueError(f"no verdict depends on '{name}'; these do: {', '.join(DEFAULTS)}")
    value: object
    if type(DEFAULTS[name]) is bool:
        value, wanted = _BOOLEANS.get(written), "true or false"
    elif type(DEFAULTS[name]) is int:
        is_number = re.fullmatch(r"[+-]?[0-9]{1,18}", written)
        value, wanted = int(written) if is_number else None, "a whole number"
    else:
        value, wanted = duration(written), "a duration such as 1h30m"
    if value is None:
        raise ValueError(f"autoscaler flag '{name}' takes {wanted}, not '{written}'")
    return value
