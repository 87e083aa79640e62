"""Simulates moving the pods of a node to the other nodes, one pod at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from k8slint.controllers.scheduler.filter_reasons import Doubt, FilterResult
from k8slint.controllers.scheduler.filters import FilterSetting, run_filters
from k8slint.controllers.scheduler.nodes import NodeSet, numbers_in
from k8slint.controllers.scheduler.snapshot import Snapshot
from k8slint.model.pods import Pod
from k8slint.model.resources import scheduled_requests


class MovePlan(NamedTuple):
    # The number of each pod's new node, in the order in which the pods are placed.
    moves: dict[Pod, int]
    # The pods that fit on no node, with the reasons.
    homeless: dict[Pod, list[str]]
    doubtful: dict[Pod, list[Doubt]]

    @property
    def is_movable(self) -> bool | None:
        if self.homeless:
            return False
        return None if self.doubtful else True


class Mover:
    """Places pods with the scheduler's filters, as Cluster Autoscaler does."""

    # Whether the order of the pods and nodes is not known, so that another order is worth trying.
    _tries_other_orders = True

    def __init__(
        self, snapshot: Snapshot, setting: FilterSetting, must_reschedule: Callable[[Pod], bool]
    ) -> None:
        self._snapshot = snapshot
        self._setting = setting
        self._must_reschedule = must_reschedule
        # Each entry is a pod and the node that it was removed from, or None if the pod was added.
        self._undo_log: list[tuple[Pod, int | None]] = []
        self._filled: set[int] = set()
        # The pods that `settle` has placed, and those that it has taken from each node.
        self._settled: set[Pod] = set()
        self._taken_from: dict[int, list[Pod]] = {}

    def settle(self, pod: Pod, nominated: int | None = None) -> None:
        """Permanently place a pod that needs a node, on a given node or on the first that fits."""
        if pod in self._snapshot.node_of:
            self._taken_from.setdefault(self._snapshot.remove_pod(pod), []).append(pod)
        number = nominated
        if number is None:
            number = self._first_fit(pod, self._run_filters(pod, self._setting), skipped=0)
        if number is not None:
            self._snapshot.put(pod, number)
            self._filled.add(number)
            self._settled.add(pod)

    def plan(self, number: int) -> MovePlan:
        """Plan how to empty one node. If some pods do not fit, try again with those pods first."""
        pods = self._largest_first(number)
        with self._rolled_back():
            plan = self._empty(number, pods, 1 << number)
        if (
            self._tries_other_orders
            and plan.homeless
            and plan.moves
            and pods[0] not in plan.homeless
        ):
            with self._rolled_back():
                reordered = sorted(pods, key=lambda pod: pod not in plan.homeless)
                other = self._empty(number, reordered, 1 << number)
            return min(plan, other, key=lambda candidate: len(candidate.homeless))
        return plan

    def removable_together(self, numbers: Sequence[int]) -> list[int]:
        """Return the nodes that can be removed in turn, moving their pods to the other nodes."""
        removed = 0
        candidates = sum(1 << number for number in numbers)
        with self._rolled_back():
            for number in numbers:
                checkpoint = len(self._undo_log)
                pods = self._largest_first(number)
                if self._empty(
                    number, pods, removed | 1 << number, candidates, explains=False
                ).is_movable:
                    removed |= 1 << number
                else:
                    self._undo_to(checkpoint)
                    candidates &= ~(1 << number)
        return list(numbers_in(removed))

    def _largest_first(self, number: int) -> list[Pod]:
        def size(pod: Pod) -> tuple[int, int, tuple[str, str]]:
            requests = scheduled_requests(self._snapshot.cluster, pod)
            return -requests.get("cpu", 0), -requests.get("memory", 0), self._tie_break(pod)

        # A pod that `settle` put here is skipped, because it could have gone elsewhere.
        own = [pod for pod in self._snapshot.pods_on[number] if pod not in self._settled]
        own += self._taken_from.get(number, ())
        return sorted(filter(self._must_reschedule, own), key=size)

    def _tie_break(self, pod: Pod) -> tuple[str, str]:
        return pod.subject.namespace or "", pod.name

    def _empty(
        self,
        number: int,
        pods: Sequence[Pod],
        emptied: NodeSet,
        avoided: NodeSet = 0,
        explains: bool = True,
    ) -> MovePlan:
        snapshot = self._snapshot
        plan = MovePlan({}, {}, {})
        start = 0
        setting = self._setting._replace(emptied=emptied)
        leaving = [*snapshot.pods_on[number], *self._taken_from.get(number, ())]
        self._undo_log += [
            (pod, snapshot.remove_pod(pod)) for pod in leaving if pod in snapshot.node_of
        ]
        while pods:
            count = len(plan.moves)
            unplaced = []
            for pod in pods:
                result = self._run_filters(pod, setting)
                destination = self._first_fit(pod, result, emptied, start, avoided)
                if destination is not None:
                    snapshot.put(pod, destination)
                    start = destination if self._tries_other_orders else 0
                    self._undo_log.append((pod, None))
                    self._filled.add(destination)
                    plan.moves[pod] = destination
                elif result.is_final:
                    self._explain(pod, setting, plan, explains)
                else:
                    unplaced.append(pod)
            # A pod with affinity or a spread constraint may fit now that other pods are placed.
            pods = unplaced
            if len(plan.moves) == count or not any(map(depends_on_others, unplaced)):
                break
        for pod in pods:
            self._explain(pod, setting, plan, explains)
        return plan

    def _explain(self, pod: Pod, setting: FilterSetting, plan: MovePlan, in_full: bool) -> None:
        """Add a pod that has found no node to a plan."""
        if not in_full:
            plan.homeless[pod] = []
            return
        others = self._snapshot.fleet.all & ~setting.emptied
        result = self._run_filters(pod, setting, self._filled)
        if doubts := result.doubts_about(others):
            plan.doubtful[pod] = doubts
        else:
            reasons = result.reasons(others) or ["there is no other node"]
            plan.homeless[pod] = reasons + result.remarks if others else reasons

    def _run_filters(
        self, pod: Pod, setting: FilterSetting, filled: Collection[int] = ()
    ) -> FilterResult:
        return run_filters(self._snapshot, pod, setting, filled)

    def _first_fit(
        self,
        pod: Pod,
        result: FilterResult,
        skipped: NodeSet,
        start: int = 0,
        avoided: NodeSet = 0,
    ) -> int | None:
        """Return the first node that certainly fits a pod, or None.

        The search begins at `start` and wraps around. The nodes in `avoided` are tried last.
        """
        snapshot = self._snapshot
        requests = scheduled_requests(snapshot.cluster, pod)
        open_nodes = snapshot.fleet.all & ~(result.closed | result.doubtful | skipped)
        before = (1 << start) - 1
        for nodes in (open_nodes & ~avoided, open_nodes & avoided):
            for number in chain(numbers_in(nodes & ~before), numbers_in(nodes & before)):
                if snapshot.has_room(number, requests):
                    return number
        return None

    @contextmanager
    def _rolled_back(self) -> Iterator[None]:
        checkpoint = len(self._undo_log)
        filled = set(self._filled)
        yield
        self._undo_to(checkpoint)
        self._filled = filled

    def _undo_to(self, checkpoint: int) -> None:
        while len(self._undo_log) > checkpoint:
            pod, origin = self._undo_log.pop()
            if origin is None:
                self._snapshot.remove_pod(pod)
            else:
                self._snapshot.put(pod, origin)


def depends_on_others(pod: Pod) -> bool:
    return "affinity" in pod.spec or "topologySpreadConstraints" in pod.spec
