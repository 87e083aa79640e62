"""Parses the command-line flags of Cluster Autoscaler."""

import re
from contextlib import suppress
from fractions import Fraction
from typing import Any

from k8slint.core.units import duration
from k8slint.core.values import Fields, as_written, sequence
from k8slint.core.wording import closest

SKIP_CUSTOM = "skip-nodes-with-custom-controller-pods"
SKIP_LOCAL_STORAGE = "skip-nodes-with-local-storage"
SKIP_SYSTEM = "skip-nodes-with-system-pods"
SYSTEM_TIMEOUT = "blocking-system-pod-distruption-timeout"
MIN_REPLICAS = "min-replica-count"
PRIORITY_CUTOFF = "expendable-pods-priority-cutoff"
PROACTIVE = "enable-proactive-scaleup"
MAX_GRACE = "max-graceful-termination-sec"
DRAIN_PRIORITIES = "drain-priority-config"
SCALE_DOWN = "scale-down-enabled"
THRESHOLD = "scale-down-utilization-threshold"
GPU_THRESHOLD = "scale-down-gpu-utilization-threshold"
IGNORE_DAEMONS = "ignore-daemonsets-utilization"
IGNORE_MIRRORS = "ignore-mirror-pods-utilization"

# The type of each default is the type of its flag. A float is a duration in seconds.
DEFAULTS: dict[str, Any] = {
    SKIP_CUSTOM: True,
    SKIP_LOCAL_STORAGE: True,
    SKIP_SYSTEM: True,
    SYSTEM_TIMEOUT: 3600.0,
    MIN_REPLICAS: 0,
    PRIORITY_CUTOFF: -10,
    PROACTIVE: False,
    MAX_GRACE: 600,
    # The value has pairs of a priority and its grace period in seconds, lowest priority first.
    DRAIN_PRIORITIES: (),
    SCALE_DOWN: True,
    THRESHOLD: Fraction(1, 2),
    GPU_THRESHOLD: Fraction(1, 2),
    IGNORE_DAEMONS: False,
    IGNORE_MIRRORS: False,
}
PLATFORM_DEFAULTS: dict[str | None, dict[str, Any]] = {
    "gke": {SKIP_LOCAL_STORAGE: False},
    "aks": {SKIP_LOCAL_STORAGE: False},
}

_FLAG = re.compile(r"(?<!\S)[\"']?--?([a-z-]+)(?:(=|\s+(?!--))[\"']?([^\s\"';]*))?")
_BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}


def parse_flag(name: str, written: str) -> Any:
    """Return a flag's value, or raise ValueError with a message for the user."""
    if name not in DEFAULTS:
        if likely := closest(name, DEFAULTS, cutoff=0.7):
            raise ValueError(f"unknown autoscaler flag '{name}'; did you mean '{likely}'?")
        raise ValueError(f"k8slint does not use '{name}'; it uses {', '.join(DEFAULTS)}")
    value: object
    if type(DEFAULTS[name]) is bool:
        value = _BOOLEANS.get(written)
        wanted = "true or false"
    elif type(DEFAULTS[name]) is int:
        is_number = re.fullmatch(r"[+-]?[0-9]{1,18}", written)
        value = int(written) if is_number else None
        wanted = "a whole number"
    elif type(DEFAULTS[name]) is Fraction:
        is_ratio = re.fullmatch(r"[0-9]{0,3}\.?[0-9]{1,18}", written) and Fraction(written) <= 1
        value = Fraction(written) if is_ratio else None
        wanted = "a number from 0 to 1, such as 0.65"
    elif name == DRAIN_PRIORITIES:
        value = _priority_pairs(written)
        wanted = "pairs of priority:seconds such as 1000:120,0:60"
    else:
        value = duration(written)
        wanted = "a duration such as 1h30m"
    if value is None:
        raise ValueError(f"autoscaler flag '{name}' takes {wanted}, not '{written}'")
    return value


def _priority_pairs(written: str) -> tuple[tuple[int, int], ...] | None:
    pairs = [
        re.fullmatch(r"(-?[0-9]{1,10}):([0-9]{1,10})", pair) for pair in written.split(",") if pair
    ]
    if not all(pairs):
        return None
    return tuple(sorted((int(pair[1]), int(pair[2])) for pair in pairs if pair))


def flags_of(container: Fields) -> dict[str, Any]:
    """Return the known flags in the command and arguments of a Cluster Autoscaler container."""
    words = [*sequence(container.get("command")), *sequence(container.get("args"))]
    flags = {}
    for name, sign, value in _FLAG.findall(" ".join(map(as_written, words))):
        if name in DEFAULTS:
            # A boolean flag takes a value only after `=`.
            is_switch = type(DEFAULTS[name]) is bool and sign != "="
            with suppress(ValueError):
                flags[name] = parse_flag(name, "true" if is_switch else value)
    return flags
