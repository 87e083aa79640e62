"""Reads what a pod requires of other pods: affinity terms and spread constraints."""

from collections.abc import Iterator
from typing import NamedTuple

from k8slint.core.objects import Place
from k8slint.core.selectors import Requirement, Selector, from_label_selector
from k8slint.core.values import Fields, integer, sequence, text
from k8slint.model.keys import HOSTNAME
from k8slint.model.node_labels import REQUIRED
from k8slint.model.pods import Pod


class PodGroup(NamedTuple):
    """The pods that a term selects."""

    # None matches no pod.
    selector: Selector | None
    # A pod must be in one of these namespaces, or in one that `namespace_selector` matches.
    namespaces: frozenset[str | None]
    namespace_selector: Selector | None = None


class Term(NamedTuple):
    group: PodGroup
    # The nodes with one value of this label are a domain.
    key: str


class Spread(NamedTuple):
    """A topology spread constraint."""

    term: Term
    # None means that the value is unknown.
    max_skew: int | None
    min_domains: int | None
    honors_labels: bool
    honors_taints: bool
    # Whether the constraint's selector matches the pod itself.
    counts_itself: bool
    place: Place

    def most_in_a_domain(self, domains: int, least: int) -> int:
        """Return how many matching pods a domain may have, if the emptiest domain has `least`."""
        return (least if domains >= (self.min_domains or 1) else 0) + (self.max_skew or 0)


def required_terms(pod: Pod, affinity: str) -> list[Place]:
    """Return the required terms of a pod's `podAffinity` or `podAntiAffinity`."""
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


def terms_about_own_node(pod: Pod, affinity: str) -> Iterator[Place]:
    """Yield the required terms that say if the pods of one template may or must share a node."""
    for place in required_terms(pod, affinity):
        (selector, namespaces, namespace_selector), key = term_of(pod, place.value)
        is_local = pod.subject.namespace in namespaces or namespace_selector == Selector()
        if key == HOSTNAME and is_local and selector and selector.matches(pod.labels):
            yield place


def strict_spreads(pod: Pod) -> list[Spread]:
    """Return the constraints with which the scheduler filters nodes instead of ranking them."""
    return spreads_of(pod, "DoNotSchedule")


def spreads_of(pod: Pod, when_unsatisfiable: str) -> list[Spread]:
    spreads = []
    for place in spread_constraints(pod):
        fields = place.value
        if fields.get("whenUnsatisfiable") != when_unsatisfiable:
            continue
        term = term_of(pod, fields)
        selector = term.group.selector
        counts_itself = bool(selector and selector.matches(pod.labels))
        if selector == Selector():  # Unlike in an affinity term, an empty selector counts no pods.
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
