"""What a pod requires of other pods: affinity terms and spread constraints."""

from typing import NamedTuple

from k8slint.core.objects import Place
from k8slint.core.selectors import Requirement, Selector, from_label_selector
from k8slint.core.values import Fields, integer, sequence, text
from k8slint.model.node_labels import REQUIRED
from k8slint.model.pods import Pod


class PodGroup(NamedTuple):
    """The pods that a term is about."""

    # None matches no pod.
    selector: Selector | None
    # A pod may be in one of these, or in one that the second matches.
    namespaces: frozenset[str | None]
    namespace_selector: Selector | None = None


class Term(NamedTuple):
    group: PodGroup
    # The nodes with one value of this label are a domain.
    key: str


class Spread(NamedTuple):
    """A constraint that keeps a pod from being scheduled, and does not merely rank nodes."""

    term: Term
    # None: it is not known.
    max_skew: int | None
    min_domains: int | None
    honors_labels: bool
    honors_taints: bool
    # Whether the pod itself is among those that it counts.
    counts_itself: bool
    place: Place

    def most_in_a_domain(self, domains: int, least: int) -> int:
        """How many counted pods a domain may hold, where the emptiest of so many holds `least`."""
        return (least if domains >= (self.min_domains or 1) else 0) + (self.max_skew or 0)


def required_terms(pod: Pod, affinity: str) -> list[Place]:
    """Those of its `podAffinity` or `podAntiAffinity`."""
    return pod.at("affinity", affinity, REQUIRED).mappings() if "affinity" in pod.spec else []


def spread_constraints(pod: Pod) -> list[Place]:
    is_written = "topologySpreadConstraints" in pod.spec
    return pod.at("topologySpreadConstraints").mappings() if is_written else []


def term_of(pod: Pod, fields: Fields) -> Term:
    selector = from_label_selector(fields.get("labelSelector"))
    # The API server adds these to the selector of a pod that it stores.
    added = [
        Requirement(key, operator, (pod.labels[key],))
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in map(text, sequence(fields.get(field)))
        if key in pod.labels
    ]
    if selector and added:
        selector = Selector(tuple(sorted({*selector.requirements, *added})))
    namespaces: list[str | None] = list(map(text, sequence(fields.get("namespaces"))))
    if not namespaces and fields.get("namespaceSelector") is None:
        namespaces = [pod.subject.namespace]
    others = from_label_selector(fields.get("namespaceSelector"))
    return Term(PodGroup(selector, frozenset(namespaces), others), text(fields.get("topologyKey")))


def selects_own_kind(pod: Pod, fields: Fields) -> bool:
    """Whether an affinity term surely selects the other pods of the same template."""
    group = term_of(pod, fields).group
    is_local = pod.subject.namespace in group.namespaces or group.namespace_selector == Selector()
    return is_local and bool(group.selector and group.selector.matches(pod.labels))


def strict_spreads(pod: Pod) -> list[Spread]:
    spreads = []
    for place in spread_constraints(pod):
        fields = place.value
        if fields.get("whenUnsatisfiable") != "DoNotSchedule":
            continue
        term = term_of(pod, fields)
        selector = term.group.selector
        counts_itself = bool(selector and selector.matches(pod.labels))
        if selector == Selector():  # Unlike an affinity term, it then counts no other pod.
            term = Term(term.group._replace(selector=None), term.key)
        spread = Spread(
            term,
            max_skew=integer(fields.get("maxSkew")),
            min_domains=integer(fields.get("minDomains"), 1),
            honors_labels=fields.get("nodeAffinityPolicy") in (None, "Honor"),
            honors_taints=fields.get("nodeTaintsPolicy") == "Honor",
            counts_itself=counts_itself,
            place=place,
        )
        spreads.append(spread)
    return spreads
