"""Which node autoscaler runs: as named, else as the input shows, else assumed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

from k8slint.controllers.node_autoscalers.flags import (
    DEFAULTS,
    NEWEST,
    PLATFORM_DEFAULTS,
    parse_flag,
    parse_version,
)
from k8slint.core.objects import Object
from k8slint.core.settings import (
    CLUSTER_AUTOSCALER,
    KARPENTER,
    NEWEST_PATCH,
    Autoscaler,
    AutoscalerChoice,
    Version,
)
from k8slint.core.values import Fields, as_written, entries, sequence, text

_IMAGES = {
    CLUSTER_AUTOSCALER: re.compile(
        r"(?:^|/)cluster-autoscaler(?:-(?:amd64|arm64|s390x))?(?:[:@]|$)"
    ),
    KARPENTER: re.compile(r"(?:^|/)karpenter(?:/(?:[\w-]+/)?controller)?(?:[:@]|$)"),
}
# These services run the autoscaler out of sight, with defaults of their own.
_PLATFORM_LABELS = {"cloud.google.com/gke-nodepool": "gke", "kubernetes.azure.com/cluster": "aks"}
_FLAG = re.compile(r"(?<!\S)[\"']?--?([a-z-]+)(?:(=|\s+(?!--))[\"']?([^\s\"';]*))?")


def evidence_in(objects: Iterable[Object]) -> Iterator[AutoscalerChoice]:
    """What NodePools, nodes and the autoscalers' own Deployments say."""
    for obj in objects:
        if obj.kind == "NodePool" and obj.group == "karpenter.sh":
            is_beta = obj.get("apiVersion") == "karpenter.sh/v1beta1"
            yield AutoscalerChoice(KARPENTER, (0, 37, NEWEST_PATCH) if is_beta else None)
        elif obj.kind == "Node" and "karpenter.sh/nodepool" in obj.labels:
            yield AutoscalerChoice(KARPENTER)
        elif obj.kind == "Node":
            labels = sorted(_PLATFORM_LABELS.keys() & obj.labels.keys())
            yield from (AutoscalerChoice(platform=_PLATFORM_LABELS[key]) for key in labels)
        elif obj.kind == "Deployment" and obj.get("spec", "replicas") != 0:
            for _, container in entries(obj.get("spec", "template", "spec", "containers")):
                image = text(container.get("image"))
                for name, pattern in _IMAGES.items():
                    if pattern.search(image):
                        flags = _flags_of(container) if name == CLUSTER_AUTOSCALER else {}
                        yield AutoscalerChoice(name, _version_of(image), None, flags)


def resolve(choice: AutoscalerChoice, evidence: Sequence[AutoscalerChoice]) -> Autoscaler:
    """With evidence of both, Karpenter is taken: clusters move to it, seldom from it."""
    names = {each.name for each in evidence if each.name}
    name = choice.name or (KARPENTER if KARPENTER in names else CLUSTER_AUTOSCALER)
    origin: Literal["named", "detected", "assumed"]
    origin = "named" if choice.name else "detected" if names else "assumed"
    found = max(
        (each for each in evidence if each.name == name),
        key=lambda each: (each.version or (0, 0, 0), sorted(each.flags.items())),
        default=AutoscalerChoice(),
    )
    platform = choice.platform
    # One that is deployed in plain sight is not the service's, and has upstream's defaults.
    if platform is None and name == CLUSTER_AUTOSCALER and name not in names:
        platform = min((each.platform for each in evidence if each.platform), default=None)
    stated = {**PLATFORM_DEFAULTS.get(platform, {}), **found.flags, **choice.flags}
    version = choice.version or found.version or NEWEST.get(name, (0, 0, 0))
    return Autoscaler(name, version, {**DEFAULTS, **stated}, origin, platform, frozenset(stated))


def _version_of(image: str) -> Version | None:
    with suppress(ValueError):
        return parse_version(image.partition("@")[0].rpartition("/")[2].partition(":")[2])
    return None


def _flags_of(container: Fields) -> dict[str, Any]:
    words = [*sequence(container.get("command")), *sequence(container.get("args"))]
    flags = {}
    for name, sign, value in _FLAG.findall(" ".join(map(as_written, words))):
        if name in DEFAULTS:
            # A boolean flag takes a value only after `=`.
            is_switch = type(DEFAULTS[name]) is bool and sign != "="
            with suppress(ValueError):
                flags[name] = parse_flag(name, "true" if is_switch else value)
    return flags
