"""Spread constraints and anti-affinity terms that do not keep a workload's pods apart."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from k8slint.controllers.scheduler.scheduling import pod_terms
from k8slint.core.objects import Place
from k8slint.core.selectors import Requirement, Selector, from_label_selector
from k8slint.core.values import integer, sequence, text
from k8slint.model.cluster import Cluster
from k8slint.model.node_labels import allowed_values, standard_key
from k8slint.model.pods import Pod

_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class IdleTerm(NamedTuple):
    """A constraint or term that counts no pod."""

    place: Place
    is_spread: bool
    why: Literal["no selector", "empty selector", "no match", "other key", "partly its own"]
    # The first requirement that its own pods fail.
    failing: Requirement | None = None


class TooFewDomains(NamedTuple):
    constraint: Place
    domains: int
    # The most pods that can be scheduled.
    room: int


def spread_constraints(pod: Pod) -> list[Place]:
    is_written = "topologySpreadConstraints" in pod.spec
    return pod.at("topologySpreadConstraints").mappings() if is_written else []


def idle_terms(cluster: Cluster, pod: Pod, are_labels_known: bool) -> Iterator[IdleTerm]:
    preferred = (
        pod.at("affinity", "podAntiAffinity", _PREFERRED).mappings()
        if "affinity" in pod.spec
        else []
    )
    terms = [
        *pod_terms(pod, "podAntiAffinity"),
        *(each.at("podAffinityTerm") for each in preferred),
    ]
    for term, is_spread in (
        *((each, True) for each in spread_constraints(pod)),
        *((each, False) for each in terms),
    ):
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
    """Below `minDomains`, the emptiest domain counts as 0, and so each holds `maxSkew` pods."""
    for constraint in spread_constraints(pod):
        fields = constraint.value
        least, skew = integer(fields.get("minDomains")), integer(fields.get("maxSkew"))
        selector = from_label_selector(fields.get("labelSelector"))
        is_strict = fields.get("whenUnsatisfiable") == "DoNotSchedule"
        if not (least and skew and is_strict) or fields.get("nodeAffinityPolicy") not in (
            None,
            "Honor",
        ):
            continue
        counts_own = (
            selector
            and selector.matches(pod.labels)
            and (selector.requirements or fields.get("matchLabelKeys"))
        )
        values = allowed_values(pod, standard_key(text(fields.get("topologyKey"))))
        if (
            counts_own
            and values
            and len(values) < least
            and cluster.size(pod).highest > len(values) * skew
        ):
            yield TooFewDomains(constraint, len(values), len(values) * skew)


def _matches_nothing(cluster: Cluster, pod: Pod, term: Place, selector: Selector) -> bool:
    if selector.matches(pod.labels) is not False:
        return False
    others = [
        each for each in sequence(term.value.get("namespaces")) if each != pod.subject.namespace
    ]
    if others or term.value.get("namespaceSelector") is not None:
        return not cluster.index.matches_anywhere(selector)
    selection = cluster.index.reached_from(pod.subject, selector)
    return not (selection.pods or selection.maybe)


def _unmatched(pod: Pod, term: Place, is_spread: bool, selector: Selector) -> Iterator[IdleTerm]:
    failing = [each for each in selector.requirements if each.holds(pod.labels) is False]
    carried = set(pod.labels.values())
    if all(each.key not in pod.labels and carried.intersection(each.values) for each in failing):
        yield IdleTerm(term, is_spread, "other key", failing[0])
    elif is_spread:
        yield IdleTerm(term, is_spread, "no match", failing[0])
    # Keeping away from another application is sound.
    elif len(failing) < len(selector.requirements):
        yield IdleTerm(term, is_spread, "partly its own", failing[0])
