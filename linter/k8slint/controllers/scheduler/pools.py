"""Builds node shapes from Karpenter NodePools, including a platform's built-in NodePools."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

from k8slint.controllers.scheduler.fit import Misfit, NodeShape
from k8slint.controllers.scheduler.taints import Taint, taints_at
from k8slint.core.grouping import grouped
from k8slint.core.objects import GroupKind, Object, group_of
from k8slint.core.values import condition_in, is_placeholder, text
from k8slint.core.wording import listed
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.keys import POOL_LABEL, ZONE
from k8slint.model.kinds import NODE_POOL
from k8slint.model.node_labels import (
    NODE_NAME,
    Need,
    Needs,
    can_be_satisfied,
    highest_value,
    listed_values,
    needs_of_expressions,
    needs_of_labels,
)

KARPENTER_IMAGE = r"karpenter(?:/(?:[\w-]+/)?controller)?"
# This is the name by which kubectl gets NodePools.
POOLS_RESOURCE = "nodepools.karpenter.sh"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
CAPACITY_TYPES = frozenset({"on-demand", "spot", "reserved"})
ARCH = "kubernetes.io/arch"
OS = "kubernetes.io/os"
REGION = "topology.kubernetes.io/region"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_ON_EVERY_NODE = (CAPACITY_TYPE, ZONE, REGION, ARCH, OS, INSTANCE_TYPE)
WELL_KNOWN = frozenset({*_ON_EVERY_NODE, POOL_LABEL, "node.kubernetes.io/windows-build"})
# Each cloud provider adds labels under its own domain. Those labels cannot all be listed here.
_PROVIDER_DOMAINS = (
    "karpenter.",
    ".aws/",
    ".amazonaws.com/",
    ".azure.com/",
    ".gke.io/",
    "google.com/",
)
_AWS = "karpenter.k8s.aws"
_AUTO_MODE = "eks.amazonaws.com"
_AZURE = "karpenter.azure.com"
# For each resource, the label that has an instance's size, and the unit of that label.
_SIZES = {"cpu": ("instance-cpu", 1), "memory": ("instance-memory", 2**20)}

_AMD64 = Need(ARCH, "In", ("amd64",))
LINUX = Need(OS, "In", ("linux",))
_ON_DEMAND = Need(CAPACITY_TYPE, "In", ("on-demand",))
_ADD_ONS_ONLY = Taint("CriticalAddonsOnly", "NoSchedule")
# The labels and taints of the built-in NodePools, by the API group of their `default` node class.
_BUILT_IN: dict[str, dict[str, tuple[list[Need], list[Taint]]]] = {
    _AUTO_MODE: {
        "general-purpose": ([_AMD64, LINUX, _ON_DEMAND], []),
        "system": ([Need(ARCH, "In", ("amd64", "arm64")), LINUX, _ON_DEMAND], [_ADD_ONS_ONLY]),
    },
    _AZURE: {
        "default": ([_AMD64, LINUX, _ON_DEMAND], []),
        "system-surge": ([LINUX], [Taint(_ADD_ONS_ONLY.key, _ADD_ONS_ONLY.effect, "true")]),
    },
}


@cached
def pool_shapes(cluster: Cluster) -> list[NodeShape]:
    pools = cluster.catalog.all(NODE_POOL) if cluster.autoscaler.is_karpenter else ()
    shapes = [_shape(pool) for pool in sorted(pools, key=str)]
    # A dump already includes the built-in NodePools, unless they are disabled.
    groups = {class_of(pool)[0][0] for pool in pools if not pool.live}
    for group in sorted(groups & _BUILT_IN.keys()):
        for name, (labels, taints) in _BUILT_IN[group].items():
            if not cluster.catalog.named(NODE_POOL, name):
                offered = (*labels, Need(POOL_LABEL, "In", (name,)))
                title = f"the built-in NodePool {name}"
                shapes.append(NodeShape(title, None, offered, partial(_may_carry, group), taints))
    return shapes


@cached
def pool_fault(cluster: Cluster, shape: NodeShape) -> Misfit | None:
    """Return what certainly keeps a NodePool from launching a node, whatever the pod is."""
    if (pool := shape.source) is None:
        return None
    group_kind, name = class_of(pool)
    is_built_in = group_kind[0] in _BUILT_IN and name == "default"
    if not is_built_in and cluster.is_surely_missing(pool, group_kind, name):
        why = f"refers to the {group_kind[1]} `{name}`, which does not exist"
        fix_hint = "create that node class, or correct the NodePool's `nodeClassRef`"
        return Misfit("pool", why, fix_hint=fix_hint)
    if why := _impossible_requirement(shape):
        return Misfit("pool", why, fix_hint="correct the NodePool's `requirements`")
    spec = pool.at("spec", "template", "spec")
    lists = (spec.at(field) for field in ("taints", "startupTaints"))
    taints = [taint for each in lists for soft in (False, True) for taint in taints_at(each, soft)]
    for first, *others in grouped(taints, lambda taint: (taint.key, taint.effect)).values():
        if others:
            why = f"has the taint `{first.key}:{first.effect}` twice, so it never becomes Ready"
            return Misfit("pool", why, fix_hint="remove one of the two taints")
    status = pool.get("status") if pool.live else None
    if (ready := condition_in(status, "Ready")).get("status") in ("False", "Unknown"):
        causes = (condition_in(status, name) for name in ("ValidationSucceeded", "NodeClassReady"))
        cause = next((each for each in causes if each.get("status") == "False"), ready)
        why = f"is not Ready ({message})" if (message := text(cause.get("message"))) else ""
        fix_hint = "fix what the conditions in the NodePool's status report"
        return Misfit("pool", why or "is not Ready", fix_hint=fix_hint)
    return None


def _impossible_requirement(shape: NodeShape) -> str:
    """Return a requirement of a NodePool that no instance type can meet, or an empty string."""
    for key, needs in grouped(shape.labels, lambda need: need.key).items():
        if not (varies_by_instance(shape, key) and all(need.is_known for need in needs)):
            continue
        written = listed(f"`{need}`" for need in needs if need.place)
        if not can_be_satisfied(needs):
            return f"requires {written}, which no node can match"
        values = listed_values(needs) if key == CAPACITY_TYPE else None
        if values and values.isdisjoint(CAPACITY_TYPES):
            return f"requires {written}, but the types are `on-demand`, `spot` and `reserved`"
    return ""


def varies_by_instance(shape: NodeShape, key: str) -> bool:
    """Return whether the cloud provider sets a label for each instance, and not the NodePool."""
    return key != POOL_LABEL and shape.may_carry(key)


@cached
def narrowed(cluster: Cluster, shape: NodeShape, needs: Needs) -> NodeShape:
    """Return those nodes of a NodePool that also meet a pod's requirements."""
    labels = (*shape.labels, *needs)
    return replace(shape, labels=labels, room=_room(labels)) if needs else shape


def sizes_in(labels: Needs, resource: str) -> tuple[list[Need], int]:
    """Return the requirements on an instance's CPU or memory, and the unit of their values."""
    label, unit = _SIZES[resource]
    keys = (f"{_AWS}/{label}", f"{_AUTO_MODE}/{label}")
    return [need for need in labels if need.key in keys], unit


def _room(labels: Needs) -> dict[str, Fraction]:
    room = {}
    for resource in _SIZES:
        needs, unit = sizes_in(labels, resource)
        if (largest := highest_value(needs)) is not None:
            room[resource] = Fraction(largest * unit)
    return room


def class_of(pool: Object) -> tuple[GroupKind, str]:
    reference = pool.at("spec", "template", "spec", "nodeClassRef")
    group, api_version, kind, name = (
        text(reference.at(key).value) for key in ("group", "apiVersion", "kind", "name")
    )
    return (group or group_of(api_version), kind), name


def _may_carry(group: str, key: str) -> bool:
    if group == _AUTO_MODE and key.startswith(f"{_AWS}/"):
        return False
    return key in (*WELL_KNOWN, NODE_NAME) or any(domain in key for domain in _PROVIDER_DOMAINS)


def _shape(pool: Object) -> NodeShape:
    (group, kind), name = class_of(pool)
    template = pool.at("spec", "template")
    labels = template.at("metadata", "labels")
    requirements = template.at("spec", "requirements")
    offered = (
        *needs_of_labels(labels),
        *needs_of_expressions(requirements),
        *(
            Need(place.value, "Exists", ())
            for place in (labels, requirements)
            if is_placeholder(place.value)
        ),
        Need(POOL_LABEL, "In", (pool.name,)),
        Need(f"{group}/{kind.lower()}", "In", (name,)),
        *(Need(key, "Exists", ()) for key in _ON_EVERY_NODE),
    )
    taints = list(taints_at(template.at("spec", "taints")))
    return NodeShape(str(pool), pool, offered, partial(_may_carry, group), taints, _room(offered))
