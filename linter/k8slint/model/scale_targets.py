"""Finds autoscalers whose target is missing, cannot be scaled, or has another autoscaler."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from k8slint.core.grouping import grouped
from k8slint.core.objects import GroupKind, Object
from k8slint.core.values import is_placeholder, text
from k8slint.core.wording import closest
from k8slint.model.caching import cached
from k8slint.model.catalog import Distance, Home
from k8slint.model.cluster import Cluster
from k8slint.model.scalers import VPA_BUILT_INS, Reference, Scaler, kinds_meant
from k8slint.model.table import INTERMEDIATE_OWNERS
from k8slint.model.table.monitoring import scalable_owner

_MAX_NAMES_COMPARED = 100
# Objects in these groups create no workloads, but are often named after one.
_GROUPS_WITHOUT_WORKLOADS = (
    "autoscaling.k8s.io",
    "cert-manager.io",
    "external-secrets.io",
    "keda.sh",
    "monitoring.coreos.com",
    "networking.istio.io",
    "networking.k8s.io",
    "rbac.authorization.k8s.io",
)
_SUPPORTING_KINDS = (
    "Route",
    "Policy",
    "Secret",
    "Monitor",
    "Monitoring",
    "Binding",
    "Class",
    "Certificate",
)


class MissingTarget(NamedTuple):
    scaler: Scaler
    reference: Reference
    why: Literal["kind", "name", "namespace", "namesake", "absent"]
    # The object that was probably meant, or else the kind.
    near_miss: Object | None = None
    kind_meant: GroupKind | None = None


class UnscalableTarget(NamedTuple):
    scaler: Scaler
    reference: Reference
    # For a VPA, the controller that owns its target.
    owner: Object | None = None
    # Whether the kind has a scale subresource that reports no selector.
    lacks_selector: bool = False


def missing_targets(cluster: Cluster) -> Iterator[MissingTarget]:
    for scaler in cluster.scalers:
        reference = scaler.reference
        if not reference or cluster.target_of(scaler) or not reference.is_known:
            continue
        if _lacks_scale(cluster, scaler) or _unseen_owner(cluster, scaler):
            continue
        if missing := _explain(cluster, scaler, reference):
            yield missing


def unscalable_targets(cluster: Cluster) -> Iterator[UnscalableTarget]:
    for scaler in cluster.scalers:
        if not (reference := scaler.reference):
            continue
        if _lacks_scale(cluster, scaler):
            yield UnscalableTarget(scaler, reference)
        elif any(map(cluster.scales.lacks_selector, kinds_meant(scaler, cluster.known_kinds))):
            yield UnscalableTarget(scaler, reference, lacks_selector=True)
        elif creator := _unseen_owner(cluster, scaler):
            yield UnscalableTarget(scaler, reference, creator)
        elif scaler.is_vertical and (target := cluster.target_of(scaler)):
            top = None
            # VPA follows owners only up to the first custom kind without a scale subresource.
            for owner in cluster.chains.of(target):
                if owner.kind not in VPA_BUILT_INS and not cluster.scales.exists(owner.group_kind):
                    break
                top = owner
            if top and top is not target:
                yield UnscalableTarget(scaler, reference, top)


@cached
def scalers_sharing_a_target(cluster: Cluster) -> Sequence[Sequence[Scaler]]:
    """Return the groups of autoscalers that share a target, even one that is not in the input."""
    groups: dict[object, list[Scaler]] = {}
    for scaler in cluster.scalers:
        key: object = cluster.target_of(scaler)
        if key is None and scaler.reference and scaler.reference.is_known:
            kinds = tuple(kinds_meant(scaler, cluster.known_kinds))
            key = kinds and (cluster.catalog.home(scaler.object), kinds, scaler.reference.name)
        if key:
            groups.setdefault(key, []).append(scaler)
    return [sorted(group, key=str) for group in groups.values() if len(group) > 1]


def _lacks_scale(cluster: Cluster, scaler: Scaler) -> bool:
    if scaler.is_vertical and scaler.reference and scaler.reference.kind in VPA_BUILT_INS:
        return False
    kinds = kinds_meant(scaler, cluster.known_kinds)
    return any(
        cluster.scales.exists(kind) is False
        and (kind in cluster.known_kinds or kind in INTERMEDIATE_OWNERS)
        for kind in kinds
    )


def _unseen_owner(cluster: Cluster, scaler: Scaler) -> Object | None:
    """Return the scalable resource whose operator will create a VPA's target StatefulSet."""
    reference = scaler.reference
    if not (scaler.is_vertical and reference and reference.kind == "StatefulSet"):
        return None
    if cluster.target_of(scaler):
        return None
    owner = scalable_owner(cluster.catalog, scaler.object, reference.name)
    return owner if owner and cluster.scales.exists(owner.group_kind) else None


def _explain(cluster: Cluster, scaler: Scaler, reference: Reference) -> MissingTarget | None:
    catalog = cluster.catalog
    origin = scaler.object
    missing = partial(MissingTarget, scaler, reference)
    known = cluster.known_kinds
    kinds = [kind for kind in kinds_meant(scaler, known) if kind in known]
    same_name = [
        obj
        for obj in _scalable_by_name(cluster).get(reference.name.lower(), ())
        if obj.group_kind in kinds or catalog.distance(origin, obj) != Distance.APART
    ]
    near = [obj for obj in same_name if catalog.distance(origin, obj) != Distance.APART]
    if not kinds and (meant := _kind_meant(cluster, reference)):
        found = next((obj for obj in near if obj.kind == meant[1]), None)
        return missing("kind", near_miss=found, kind_meant=found.group_kind if found else meant)
    if any(_has_unknown_name(cluster, kind) for kind in kinds):
        return None
    # A dump contains only the kinds that were requested.
    if origin.live and not any(catalog.all(kind) for kind in kinds):
        return None

    unscaled = [
        obj
        for obj in same_name
        if not (
            has_same_type_of_autoscaler(cluster, obj, scaler) or cluster.may_hide_match(origin, obj)
        )
    ]
    unscaled.sort(key=lambda obj: (obj not in near, obj.group_kind not in kinds, str(obj)))
    for obj in unscaled:
        if obj in near and obj.group_kind in kinds:
            return missing("name", near_miss=obj)
        if obj in near and obj.group_kind == (reference.group, reference.kind):
            return missing("namesake", near_miss=obj)
        if obj in near and obj.name == reference.name:
            return missing("kind", near_miss=obj, kind_meant=obj.group_kind)
        if obj.name == reference.name:
            return missing("namespace", near_miss=obj)
    if not kinds and "." not in reference.group:
        return missing("kind")
    candidates = _closest(cluster, tuple(kinds), catalog.home(origin))
    includes_kind = bool(candidates) and all(kind in cluster.scales.defined for kind in kinds)
    is_whole = not cluster.may_lack(origin) if includes_kind else cluster.saw_all_input_for(origin)
    if not is_whole or _operator_may_create(cluster, origin, reference.name, kinds):
        return None
    return missing("absent", near_miss=_most_similar(cluster, scaler, reference.name, candidates))


@cached
def _has_unknown_name(cluster: Cluster, kind: GroupKind) -> bool:
    return any(is_placeholder(obj.name) for obj in cluster.catalog.all(kind))


@cached
def _closest(cluster: Cluster, kinds: tuple[GroupKind, ...], home: Home) -> list[Object]:
    return cluster.catalog.by_home(*kinds).closest(home)


def _most_similar(
    cluster: Cluster, scaler: Scaler, name: str, candidates: Sequence[Object]
) -> Object | None:
    # Among very many names, one is always similar by chance.
    if len(candidates) > _MAX_NAMES_COMPARED:
        return None
    near = cluster.catalog.nearest(scaler.object, candidates, lambda obj: obj)
    unscaled = {
        obj.name: obj
        for obj in near
        if not (has_same_type_of_autoscaler(cluster, obj, scaler) or _are_siblings(name, obj.name))
    }
    return unscaled.get(closest(name, unscaled, cutoff=0.8) or "")


def _are_siblings(one: str, other: str) -> bool:
    """Return whether two names differ in a whole word, as the components of a release do."""
    words = one.split("-")
    other_words = other.split("-")
    only_in_one = "-".join(word for word in words if word not in other_words)
    only_in_other = "-".join(word for word in other_words if word not in words)
    if not (only_in_one and only_in_other):
        return False
    return not closest(only_in_one, [only_in_other], cutoff=0.7)


def _operator_may_create(
    cluster: Cluster, origin: Object, name: str, own_kinds: Sequence[GroupKind]
) -> bool:
    """Return whether an operator may create a workload with this name.

    Operators name the workloads of a resource `NAME`, `NAME-suffix` or `kind-NAME`.
    """
    if any(resource_name in name for resource_name in _operator_workloads(cluster)):
        return True
    for group, kind in _possible_operator_kinds(cluster):
        if (group, kind) in own_kinds:
            continue
        for full_name in {name, name.removeprefix(f"{kind.lower()}-")}:
            prefixes = [
                full_name,
                *(full_name[:end] for end, letter in enumerate(full_name) if letter == "-"),
            ]
            if any(cluster.catalog.find(origin, (group, kind), prefix) for prefix in prefixes):
                return True
    return False


@cached
def _possible_operator_kinds(cluster: Cluster) -> list[GroupKind]:
    return [
        (group, kind)
        for group, kind in cluster.catalog.kinds
        if "." in group
        and group not in _GROUPS_WITHOUT_WORKLOADS
        and not kind.endswith(_SUPPORTING_KINDS)
        and (group, kind) not in cluster.kinds
    ]


@cached
def _operator_workloads(cluster: Cluster) -> list[str]:
    return [workload.object.name for workload in cluster.workloads if workload.has_unseen_labels]


def has_same_type_of_autoscaler(cluster: Cluster, obj: Object, scaler: Scaler) -> bool:
    return any(other.is_vertical == scaler.is_vertical for other in cluster.scalers_of(obj))


@cached
def _scalable_by_name(cluster: Cluster) -> dict[str, list[Object]]:
    """Return the objects that an autoscaler can target, by lower-case name.

    The resources of operators are left out, because they often share a name with their workloads.
    """
    candidates = [workload.object for workload in cluster.workloads if workload.kind.selector]
    for kind, scale in cluster.scales.defined.items():
        if scale and kind not in cluster.kinds:
            candidates += cluster.catalog.all(kind)
    return grouped(candidates, lambda obj: obj.name.lower())


def _kind_meant(cluster: Cluster, reference: Reference) -> GroupKind | None:
    """Return the known kind that an unknown kind in a reference is a misspelling of."""
    lower_case = reference.kind.lower()
    similar = [
        (group, kind)
        for group, kind in cluster.known_kinds
        if lower_case in (kind.lower(), f"{kind.lower()}s") and group != "extensions"
    ]
    in_group = [kind for kind in similar if kind[0] == reference.group]
    # A custom group, which has a dot, may define any kind. The built-in groups are all known.
    written = text(reference.place.at("apiVersion").value)
    is_known_group = "." not in reference.group or "/" not in written
    return next(iter(in_group or (similar if is_known_group else ())), None)
