"""Finds the pods that an object's selector matches, taking namespaces and folders into account."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from k8slint.core.grouping import grouped
from k8slint.core.objects import File, Object
from k8slint.core.selectors import LabelIndex, Labels, Requirement, Selector
from k8slint.model.caching import cached
from k8slint.model.catalog import ByHome, Catalog, Home
from k8slint.model.pods import Pod


@dataclass(frozen=True, eq=False, slots=True)
class Selection:
    """The pods that a selector matches. Equal selectors with one home share one instance."""

    pods: Sequence[Pod] = ()
    # The pods for which the answer depends on an unknown value.
    maybe: Sequence[Pod] = ()


NO_PODS = Selection()

# A pod, and whether it certainly matches.
_PodMatch = tuple[Pod, bool]


class PodIndex:
    def __init__(self, catalog: Catalog, pods: Sequence[Pod]) -> None:
        self.answers: dict[object, dict[Any, Any]] = defaultdict(dict)
        self._catalog = catalog
        self._pods = pods
        self.by_namespace = {
            namespace: LabelIndex(members, lambda pod: pod.labels)
            for namespace, members in grouped(pods, lambda pod: pod.subject.namespace).items()
        }
        self._reached: dict[tuple[Home, Selector, File], Selection] = {}

    def beside(self, origin: Object, selector: Selector) -> Selection:
        """Return the matching pods that are certainly deployed with `origin`, and can conflict."""
        return self._at_home(self._catalog.home(origin), selector)

    def reached_from(self, origin: Object, selector: Selector) -> Selection:
        """Return the nearest matching pods.

        If `beside` finds none, this searches other folders, and then unknown namespaces.
        """
        answer = self.beside(origin, selector)
        if answer.pods or answer.maybe:
            return answer
        key = (self._catalog.home(origin), selector, origin.document.file)
        if key not in self._reached:
            matches = self._anywhere(selector).closest(self._catalog.home(origin))
            nearest = self._catalog.nearest(origin, matches, lambda match: match[0].subject)
            self._reached[key] = _selection(nearest)
        return self._reached[key]

    def matches_anywhere(self, selector: Selector) -> bool:
        """Return whether a pod in any namespace matches, or may match."""
        return bool(self._anywhere(selector).possibly_together((None, None)))

    @cached
    def _at_home(self, home: Home, selector: Selector) -> Selection:
        namespace, folder = home
        if (index := self.by_namespace.get(namespace)) is None:
            return NO_PODS
        if folder is None:
            return _selection(list(index.select(selector)))
        return _selection(self._matches(index, selector).together(home))

    @cached_property
    def _all_namespaces(self) -> LabelIndex[Pod]:
        return LabelIndex(self._pods, lambda pod: pod.labels)

    def _anywhere(self, selector: Selector) -> ByHome[_PodMatch]:
        return self._matches(self._all_namespaces, selector)

    @cached
    def _matches(self, index: LabelIndex[Pod], selector: Selector) -> ByHome[_PodMatch]:
        return ByHome(index.select(selector), lambda match: self._catalog.home(match[0].subject))


def _selection(matches: list[_PodMatch]) -> Selection:
    if not matches:
        return NO_PODS
    return Selection(
        [pod for pod, certain in matches if certain],
        [pod for pod, certain in matches if not certain],
    )


def unmet_requirements(selector: Selector, labels: Labels) -> list[Requirement]:
    """Return the requirements of a selector that the labels certainly do not meet."""
    return [each for each in selector.requirements if each.holds(labels) is False]
