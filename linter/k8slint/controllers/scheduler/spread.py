"""Finds spread constraints and anti-affinity terms that do not keep a workload's pods apart."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from k8slint.controllers.scheduler.terms import required_terms, spread_constraints, strict_spreads
from k8slint.core.objects import Place
from k8slint.core.selectors import Requirement, Selector, from_label_selector
from k8slint.core.values import sequence
from k8slint.model.cluster import Cluster
from k8slint.model.node_labels import PREFERRED, allowed_values, standard_key
from k8slint.model.pods import Pod
from k8slint.model.selection import unmet_requirements


class IdleTerm(NamedTuple):
    """A spread constraint or an anti-affinity term that matches no pods."""

    place: Place
    is_spread: bool
    why: Literal["no selector", "empty selector", "no match", "other key", "partly its own"]
    # The first requirement that the workload's own pods do not meet.
    failing: Requirement | None = None


class TooFewDomains(NamedTuple):
    constraint: Place
    domains: int
    # The most pods that can be scheduled.
    room: int


def idle_terms(cluster: Cluster, pod: Pod, are_labels_known: bool) -> Iterator[IdleTerm]:
    terms = [(term, True) for term in spread_constraints(pod)]
    if "affinity" in pod.spec:
        preferred = pod.at("affinity", "podAntiAffinity", PREFERRED).mappings()
        terms += [(term, False) for term in required_terms(pod, "podAntiAffinity")]
        terms += [(term.at("podAffinityTerm"), False) for term in preferred]
    for term, is_spread in terms:
        if type(term.value) is not dict:
            continue
        selector = from_label_selector(written := term.value.get("labelSelector"))
        if written is None:
            yield IdleTerm(term, is_spread, "no selector")
        elif selector == Selector() and is_spread and not term.value.get("matchLabelKeys"):
            yield IdleTerm(term, is_spread, "empty selector")
        elif selector and are_labels_known and _matches_nothing(cluster, pod, term, selector):
            yield from _unmatched(pod, term, is_spread, selector)


def too_few_domains(cluster: Cluster, pod: Pod) -> Iterator[TooFewDomains]:
    """Yield the constraints whose `minDomains` leaves some pods Pending.

    With fewer domains than `minDomains`, the scheduler treats the smallest count as 0, so each
    domain accepts only `maxSkew` pods.
    """
    for spread in strict_spreads(pod):
        counts_own = spread.counts_itself and spread.term.group.selector
        values = allowed_values(pod, standard_key(spread.term.key))
        if not (counts_own and values and spread.max_skew and spread.honors_labels):
            continue
        room = len(values) * spread.most_in_a_domain(len(values), 0)
        if len(values) < (spread.min_domains or 0) and cluster.size(pod).highest > room:
            yield TooFewDomains(spread.place, len(values), room)


def _matches_nothing(cluster: Cluster, pod: Pod, term: Place, selector: Selector) -> bool:
    if selector.matches(pod.labels) is not False:
        return False
    others = [
        namespace
        for namespace in sequence(term.value.get("namespaces"))
        if namespace != pod.subject.namespace
    ]
    if others or term.value.get("namespaceSelector") is not None:
        return not cluster.index.matches_anywhere(selector)
    selection = cluster.index.reached_from(pod.subject, selector)
    return not (selection.pods or selection.maybe)


def _unmatched(pod: Pod, term: Place, is_spread: bool, selector: Selector) -> Iterator[IdleTerm]:
    failing = unmet_requirements(selector, pod.labels)
    label_values = set(pod.labels.values())
    if all(
        requirement.key not in pod.labels and label_values.intersection(requirement.values)
        for requirement in failing
    ):
        yield IdleTerm(term, is_spread, "other key", failing[0])
    elif is_spread:
        yield IdleTerm(term, is_spread, "no match", failing[0])
    # A term that matches none of the pod's labels may be meant to avoid another application.
    elif len(failing) < len(selector.requirements):
        yield IdleTerm(term, is_spread, "partly its own", failing[0])
