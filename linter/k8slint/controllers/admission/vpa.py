"""Finds the settings that VPA's webhook rejects."""

import re
from collections.abc import Iterator

from k8slint.controllers.admission.corrections import removal
from k8slint.controllers.admission.validation import Rejection
from k8slint.core.objects import Object, Place
from k8slint.core.units import quantity
from k8slint.core.values import integer, is_placeholder, mapping, sequence
from k8slint.model.cluster import Cluster
from k8slint.model.installed import installed_flag, installed_version

_WEBHOOK = "vpa-admission-controller"
# For each resource: how many of its smallest steps make one unit, their name, and an example.
_STEPS = {"cpu": (1000, "millicores", "250m"), "memory": (1, "bytes", "1200Mi")}
# The release that added each feature gate.
_GATES = {
    "InPlaceOrRecreate": (1, 4, 0),
    "PerVPAConfig": (1, 6, 0),
    "InPlace": (1, 7, 0),
    "CPUStartupBoost": (1, 7, 0),
}
_GATED_FIELDS = {
    "startupBoost": "CPUStartupBoost",
    "evictAfterOOMSeconds": "PerVPAConfig",
    "oomBumpUpRatio": "PerVPAConfig",
    "oomMinBumpUp": "PerVPAConfig",
    "memoryAggregationIntervalCount": "PerVPAConfig",
    "memoryAggregationIntervalSeconds": "PerVPAConfig",
}
_IN_PLACE_OR_RECREATE_IS_ON_SINCE = (1, 5, 0)
# VPA 1.7 accepts any name in `controlledResources`, but its development branch does not.
_CHECKS_RESOURCE_NAMES_SINCE = (1, 8, 0)


def vpa_rejections(cluster: Cluster, vpa: Object) -> Iterator[Rejection]:
    policy = vpa.at("spec", "updatePolicy")
    if type(policy.value) is dict and policy.value.get("updateMode") is None:
        yield Rejection(
            policy, "has no `updateMode`", "add `updateMode: Recreate`, or another mode"
        )
    if (min_replicas := integer(policy.at("minReplicas").value)) is not None and min_replicas < 1:
        yield Rejection(policy.at("minReplicas"), "must be at least 1", "write 1 or more")
    if len(sequence((recommenders := vpa.at("spec", "recommenders")).value)) > 1:
        yield Rejection(recommenders, "can name only one recommender", "remove the others")
    containers = vpa.at("spec", "resourcePolicy", "containerPolicies").mappings()
    for container in containers:
        yield from _container_policy(container)
    yield from _unsupported_by_installed_version(cluster, vpa, containers)


def _container_policy(container: Place) -> Iterator[Rejection]:
    if not container.value.get("containerName"):
        fix_hint = 'set `containerName` to the name of a container, or to "*" for all'
        yield Rejection(container, "has no `containerName`", fix_hint)
    values = container.at("controlledValues")
    if container.value.get("mode") == "Off" and values.value == "RequestsAndLimits":
        yield Rejection(values, "cannot be RequestsAndLimits when `mode` is Off", removal())
    for resource, written in mapping(container.value.get("minAllowed")).items():
        max_allowed = container.at("maxAllowed", resource)
        low = quantity(written)
        high = quantity(max_allowed.value)
        if low is not None and high is not None and high < low:
            problem = f"is below `minAllowed` of {written}"
            yield Rejection(max_allowed, problem, "raise it, or lower `minAllowed`")
    for resource, (steps, name, example) in _STEPS.items():
        for bound in (container.at("minAllowed", resource), container.at("maxAllowed", resource)):
            if (quantity(bound.value) or 0) * steps % 1:
                problem = f"is {bound.value}, which is not a whole number of {name}"
                yield Rejection(bound, problem, f"write it without a fraction, as in `{example}`")


def _unsupported_by_installed_version(
    cluster: Cluster, vpa: Object, containers: list[Place]
) -> Iterator[Rejection]:
    if (version := installed_version(cluster.catalog, _WEBHOOK)) is None:
        return
    if version >= _CHECKS_RESOURCE_NAMES_SINCE:
        for place in (container.at("controlledResources") for container in containers):
            for index, name in enumerate(sequence(place.value)):
                if name not in ("cpu", "memory") and not is_placeholder(name):
                    hint = removal(risk="the name may be a misspelling of cpu or memory")
                    yield Rejection(place.at(index), "must be cpu or memory", hint)
    if (gates := installed_flag(cluster.catalog, _WEBHOOK, "feature-gates")) is None:
        return
    enabled = set(re.findall(r"(\w+)=[tT1]", ",".join(gates)))
    if version >= _IN_PLACE_OR_RECREATE_IS_ON_SINCE:
        enabled.add("InPlaceOrRecreate")
    for place, gate in _gated_fields(vpa, containers):
        if version < _GATES[gate]:
            # An older VPA rejects a mode that it does not know, but never sees an unknown field.
            if place.value == gate:
                needed, running = ("{}.{}".format(*each) for each in (_GATES[gate], version))
                problem = f"is {gate}, which VPA {running} does not have"
                yield Rejection(place, problem, f"use Recreate, or upgrade to VPA {needed}")
        elif enabled.isdisjoint((gate, "AllAlpha")):
            fix_hint = f"pass `--feature-gates={gate}=true` to VPA's components"
            problem = f"needs the feature gate `{gate}`, which is off in VPA's admission controller"
            yield Rejection(place, problem, fix_hint)


def _gated_fields(vpa: Object, containers: list[Place]) -> Iterator[tuple[Place, str]]:
    """Yield each field that is set and needs a feature gate, with the name of that gate."""
    mode = vpa.at("spec", "updatePolicy", "updateMode")
    if mode.value in ("InPlace", "InPlaceOrRecreate"):
        yield mode, mode.value
    for parent in (vpa.at("spec"), vpa.at("spec", "updatePolicy"), *containers):
        for key, value in mapping(parent.value).items():
            if key in _GATED_FIELDS and value is not None and not is_placeholder(value):
                yield parent.at(key), _GATED_FIELDS[key]
