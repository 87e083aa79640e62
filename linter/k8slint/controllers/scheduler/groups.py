"""Finds the pods of a dump that an affinity term or a spread constraint selects."""

from typing import NamedTuple

from k8slint.controllers.scheduler.terms import PodGroup, Term, required_terms, term_of
from k8slint.core.selectors import Selector
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import NAMESPACE
from k8slint.model.pods import Pod

# Every namespace has its own name under this label.
_NAME_LABEL = "kubernetes.io/metadata.name"


class Members(NamedTuple):
    surely: frozenset[Pod] = frozenset()
    # These pods may match, but the labels of their namespaces are not in the dump.
    perhaps: frozenset[Pod] = frozenset()


@cached
def members_of(cluster: Cluster, group: PodGroup) -> Members:
    if group.selector is None:
        return Members()
    indexes = cluster.index.by_namespace
    pods_by_match: dict[bool | None, set[Pod]] = {}
    namespaces = indexes.keys() if group.namespace_selector else indexes.keys() & group.namespaces
    for namespace in namespaces:
        is_selected = namespace in group.namespaces or selects_namespace(
            cluster, group.namespace_selector or Selector(), namespace
        )
        if is_selected is not False:
            pods = (pod for pod, _ in indexes[namespace].select(group.selector) if pod.object)
            pods_by_match.setdefault(is_selected, set()).update(pods)
    return Members(frozenset(pods_by_match.get(True, ())), frozenset(pods_by_match.get(None, ())))


def selects_namespace(cluster: Cluster, selector: Selector, namespace: str | None) -> bool | None:
    """Return whether a selector matches a namespace, or None if its labels are not known."""
    if found := cluster.catalog.first_named(NAMESPACE, namespace or ""):
        return selector.matches({**found.labels, _NAME_LABEL: found.name})
    by_name = tuple(
        requirement for requirement in selector.requirements if requirement.key == _NAME_LABEL
    )
    if Selector(by_name).matches({_NAME_LABEL: namespace or ""}) is False:
        return False
    return True if by_name == selector.requirements else None


@cached
def terms_of(cluster: Cluster, pod: Pod, affinity: str) -> list[Term]:
    return [term_of(pod, term.value) for term in required_terms(pod, affinity)]


@cached
def anti_affinity_holders(cluster: Cluster) -> dict[Term, frozenset[Pod]]:
    """Return the pods that have each required anti-affinity term in the dump."""
    holders: dict[Term, set[Pod]] = {}
    for pod in (pod for pod in cluster.pods if pod.object and "affinity" in pod.spec):
        for term in terms_of(cluster, pod, "podAntiAffinity"):
            holders.setdefault(term, set()).add(pod)
    return {term: frozenset(pods) for term, pods in holders.items()}


@cached
def terms_against(cluster: Cluster) -> dict[Pod, list[tuple[Term, bool]]]:
    """Return the anti-affinity terms that match each pod, and whether each match is certain."""
    terms_by_pod: dict[Pod, list[tuple[Term, bool]]] = {}
    for term in anti_affinity_holders(cluster):
        for pods, is_certain in zip(members_of(cluster, term.group), (True, False), strict=True):
            for pod in pods:
                terms_by_pod.setdefault(pod, []).append((term, is_certain))
    return terms_by_pod
