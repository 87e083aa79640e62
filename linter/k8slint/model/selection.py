"""Which pods a selector reaches, from where its object stands."""

from collections.abc import Sequence
from dataclasses import dataclass

from k8slint.core.objects import Object
from k8slint.model.catalog import Catalog, Distance, Home, distance
from k8slint.model.pods import Pod
from k8slint.model.selectors import LabelIndex, Selector


@dataclass(frozen=True, eq=False, slots=True)
class Selection:
    """Equal selectors in one place share one of these, so work on it is done once."""

    pods: Sequence[Pod] = ()
    # Pods that match or not by a value that is unknown.
    maybe: Sequence[Pod] = ()


NO_PODS = Selection()


class PodIndex:
    def __init__(self, catalog: Catalog, pods: Sequence[Pod]) -> None:
        self._catalog = catalog
        by_namespace: dict[str | None, list[Pod]] = {}
        for pod in pods:
            by_namespace.setdefault(pod.subject.namespace, []).append(pod)
        self._indexes = {
            namespace: LabelIndex(members, lambda pod: pod.labels)
            for namespace, members in by_namespace.items()
        }
        self._pods = pods
        self._everywhere: LabelIndex[Pod] | None = None
        self._answers: dict[tuple[Home, Selector, object], Selection] = {}

    def beside(self, origin: Object, selector: Selector) -> Selection:
        """The pods that are surely deployed with `origin`. Only these can be in conflict."""
        home, home_of = self._catalog.home(origin), self._catalog.home
        key = (home, selector, None)
        if (answer := self._answers.get(key)) is None:
            index = self._indexes.get(home[0])
            matches = list(index.select(selector)) if index else []
            if home[1] is not None:
                distances = ((distance(home, home_of(each[0].subject)), each) for each in matches)
                matches = [each for far, each in distances if far == Distance.TOGETHER]
            answer = self._answers[key] = _selection(matches)
        return answer

    def reached_from(self, origin: Object, selector: Selector) -> Selection:
        """As `beside`, but failing that in other folders, and then where a namespace is unknown."""
        answer = self.beside(origin, selector)
        if answer.pods or answer.maybe:
            return answer
        key = (self._catalog.home(origin), selector, origin.document.file)
        if key not in self._answers:
            matches = self.anywhere(selector)
            nearest = self._catalog.nearest(origin, matches, lambda match: match[0].subject)
            self._answers[key] = _selection(nearest)
        return self._answers[key]

    def anywhere(self, selector: Selector) -> list[tuple[Pod, bool]]:
        if self._everywhere is None:
            self._everywhere = LabelIndex(self._pods, lambda pod: pod.labels)
        return list(self._everywhere.select(selector))


def _selection(matches: list[tuple[Pod, bool]]) -> Selection:
    if not matches:
        return NO_PODS
    return Selection(
        [pod for pod, certain in matches if certain],
        [pod for pod, certain in matches if not certain],
    )
