"""Whether Karpenter can launch a node for a pod, as far as manifests can tell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from k8slint.controllers.admission.checks import is_name, label_value
from k8slint.controllers.scheduler.scheduling import Taint, may_tolerate, required_node_terms
from k8slint.core.objects import Object, Place
from k8slint.core.values import as_written, entries, is_placeholder, sequence, string_map, text
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.keys import HOSTNAME, POOL_LABEL
from k8slint.model.kinds import NODE_POOL
from k8slint.model.pods import Pod
from k8slint.model.resources import requests_of

_CAPACITY_TYPE = "karpenter.sh/capacity-type"
_WELL_KNOWN = frozenset(
    {
        POOL_LABEL,
        _CAPACITY_TYPE,
        "topology.kubernetes.io/zone",
        "topology.kubernetes.io/region",
        "node.kubernetes.io/instance-type",
        "node.kubernetes.io/windows-build",
        "kubernetes.io/arch",
        "kubernetes.io/os",
    }
)
_RENAMED = {
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
# Each provider adds labels under its own domain, which cannot be listed here.
_PROVIDER_DOMAINS = (
    "karpenter.",
    ".aws/",
    ".amazonaws.com/",
    ".azure.com/",
    ".gke.io/",
    "google.com/",
)
_BOUNDS = {"Gt": (1, None), "Gte": (0, None), "Lt": (None, -1), "Lte": (None, 0)}


@dataclass(frozen=True, slots=True)
class _Need:
    """A requirement on one node label."""

    key: str
    operator: str
    values: tuple[str, ...]
    # Equal needs of different pods get one answer.
    place: Place = field(compare=False)

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator} {','.join(self.values)}".rstrip()


@dataclass(frozen=True, slots=True)
class Mismatch:
    """Why a pool cannot host a pod, or with no pool, why Karpenter refuses it outright."""

    pool: Object | None
    # In the pod.
    place: Place
    why: str
    cure: str


def refusal(pod: Pod) -> Mismatch | None:
    """Karpenter skips these pods whatever its pools offer."""
    for term in required_node_terms(pod):
        if term.at("matchFields").value:
            why = "it does not support `matchFields`"
            return Mismatch(
                None, term.at("matchFields"), why, cure="use `matchExpressions` on node labels"
            )
    for need in (need for alternative in _alternatives(pod) for need in alternative):
        if why := _why_refused(need):
            cure = "remove this requirement, or select by a label that a NodePool offers"
            return Mismatch(None, need.place, why, cure=cure)
    return None


def opts_out(pod: Pod) -> bool:
    """Whether it asks for a node that Karpenter does not manage."""
    needs = (need for alternative in _alternatives(pod) for need in alternative)
    return any(need.key == POOL_LABEL and need.operator == "DoesNotExist" for need in needs)


def hosting_pools(cluster: Cluster, pod: Pod) -> Iterator[Object]:
    """The NodePools that may host a pod."""
    pools = _pools_with_labels(cluster, tuple(map(tuple, _alternatives(pod))))
    return (pool for pool in pools if not _taint_mismatch(cluster, pool, pod))


def mismatches(cluster: Cluster, pod: Pod) -> dict[Object, Mismatch]:
    """Why each of the other NodePools cannot."""
    alternatives = _alternatives(pod)
    return {
        pool: mismatch
        for pool, offered in _offers(cluster).items()
        if (
            mismatch := _label_mismatch(pool, offered, alternatives)
            or _taint_mismatch(cluster, pool, pod)
        )
    }


@cached
def _offers(cluster: Cluster) -> dict[Object, list[_Need]]:
    pools = cluster.catalog.all(NODE_POOL) if cluster.autoscaler.is_karpenter else ()
    return {pool: _offered(pool) for pool in sorted(pools, key=str)}


@cached
def _pools_with_labels(cluster: Cluster, alternatives: Sequence[Sequence[_Need]]) -> list[Object]:
    offers = _offers(cluster).items()
    return [pool for pool, offered in offers if not _label_mismatch(pool, offered, alternatives)]


def _label_mismatch(
    pool: Object, offered: Sequence[_Need], alternatives: Sequence[Sequence[_Need]]
) -> Mismatch | None:
    unmet = [_unmet(pool, offered, needs) for needs in alternatives]
    return unmet[0] if all(unmet) else None


def _taint_mismatch(cluster: Cluster, pool: Object, pod: Pod) -> Mismatch | None:
    for _, written in entries(pool.get("spec", "template", "spec", "taints")):
        taint = Taint(
            text(written.get("key")), text(written.get("effect")), as_written(written.get("value"))
        )
        is_known = not any(map(is_placeholder, written.values()))
        if not is_known or taint.effect == "PreferNoSchedule" or may_tolerate(pod, taint):
            continue
        # An admission plugin, where it is on, tolerates the taint named after a requested device.
        if taint.key not in requests_of(cluster, pod):
            why = f"has the taint `{taint}`"
            return Mismatch(pool, pod.at("tolerations"), why, cure=f"tolerate `{taint}`")
    return None


def _unmet(pool: Object, offered: Sequence[_Need], needs: Sequence[_Need]) -> Mismatch | None:
    for need in needs:
        on_offer = [each for each in offered if each.key == need.key]
        together = [*on_offer, *(each for each in needs if each.key == need.key)]
        if any(is_placeholder(word) for each in together for word in (each.key, *each.values)):
            continue
        cure = f"give a NodePool a label or a requirement for `{need}`, or drop it from the pod"
        if not on_offer and need.operator not in ("NotIn", "DoesNotExist") and _is_custom(need.key):
            if not any(is_placeholder(each.key) for each in offered):
                return Mismatch(pool, need.place, f"does not define `{need.key}`", cure=cure)
        elif on_offer and not _can_hold(together):
            return Mismatch(pool, need.place, f"offers `{on_offer[0]}`, not `{need}`", cure=cure)
    return None


def _is_custom(key: str) -> bool:
    return key not in _WELL_KNOWN and not any(domain in key for domain in _PROVIDER_DOMAINS)


def _can_hold(needs: Sequence[_Need]) -> bool:
    """Whether one value, or the label's absence, meets them all."""
    if any(need.operator == "DoesNotExist" for need in needs):
        return all(need.operator in ("DoesNotExist", "NotIn") for need in needs)
    least, most, bounded = 0, 2**63, False
    for need in needs:
        if need.operator in _BOUNDS and need.values and _is_count(need.values[0]):
            above, below = _BOUNDS[need.operator]
            bound, bounded = int(need.values[0]), True
            least = least if above is None else max(least, bound + above)
            most = most if below is None else min(most, bound + below)
    choices = [set(need.values) for need in needs if need.operator == "In"]
    if not choices:
        return least <= most
    barred = {value for need in needs if need.operator == "NotIn" for value in need.values}
    left = set.intersection(*choices) - barred
    return any(not bounded or (_is_count(value) and least <= int(value) <= most) for value in left)


def _is_count(value: str) -> bool:
    return value.isascii() and value.isdigit() and len(value) < 19


def _why_refused(need: _Need) -> str:
    if any(map(is_placeholder, (need.key, need.operator, *need.values))):
        return ""
    domain = need.key.rpartition("/")[0]
    is_own = domain == "karpenter.sh" or domain.endswith(".karpenter.sh")
    if need.key == HOSTNAME or (is_own and need.key not in _WELL_KNOWN):
        return f"it takes no requirement on `{need.key}`"
    if need.operator == "In" and not need.values:
        return "`In` has no values"
    if need.key == _CAPACITY_TYPE and need.operator == "In":
        is_valid = {"on-demand", "spot", "reserved"} & set(need.values)
        return "" if is_valid else "the capacity types are `on-demand`, `spot` and `reserved`"
    if need.operator in _BOUNDS and not (len(need.values) == 1 and _is_count(need.values[0])):
        return f"`{need.operator}` takes exactly one whole number"
    if invalid := [value for value in need.values if label_value(value)]:
        return f"`{invalid[0]}` is not a valid label value"
    return "" if is_name(need.key) else f"`{need.key}` is not a valid label key"


def _from_labels(place: Place) -> Iterator[_Need]:
    for key, value in string_map(place.value).items():
        yield _Need(_RENAMED.get(key, key), "In", (value,), place=place.at(key))


def _from_expressions(expressions: Place) -> Iterator[_Need]:
    for place in expressions.mappings():
        key, operator = text(place.value.get("key")), text(place.value.get("operator"))
        values = tuple(map(as_written, sequence(place.value.get("values"))))
        yield _Need(_RENAMED.get(key, key), operator, values, place=place)


def _alternatives(pod: Pod) -> list[list[_Need]]:
    selector = list(_from_labels(pod.at("nodeSelector"))) if "nodeSelector" in pod.spec else []
    terms = [_from_expressions(term.at("matchExpressions")) for term in required_node_terms(pod)]
    return [[*selector, *term] for term in terms] or [selector]


def _offered(pool: Object) -> list[_Need]:
    template = pool.at("spec", "template")
    node_class = template.at("spec", "nodeClassRef")
    group, kind, name = (text(node_class.at(key).value) for key in ("group", "kind", "name"))
    labels, requirements = template.at("metadata", "labels"), template.at("spec", "requirements")
    unknown = [place for place in (labels, requirements) if is_placeholder(place.value)]
    return [
        *_from_labels(labels),
        *_from_expressions(requirements),
        *(_Need(place.value, "Exists", (), place=place) for place in unknown),
        _Need(POOL_LABEL, "In", (pool.name,), place=pool.at("metadata", "name")),
        _Need(f"{group}/{kind.lower()}", "In", (name,), place=node_class),
    ]
