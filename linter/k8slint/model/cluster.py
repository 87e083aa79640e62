"""The cluster that a group of targets would create, with indexes of the links between objects."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from k8slint.core.grouping import grouped
from k8slint.core.objects import GroupKind, Object, Place
from k8slint.core.selectors import NodeChoice, Selector
from k8slint.core.settings import Autoscaler, ModelSettings
from k8slint.core.targets import Target, Unseen
from k8slint.core.values import is_placeholder
from k8slint.model import ordinals
from k8slint.model.budgets import Budget, operator_budgets, written_budgets
from k8slint.model.caching import cached
from k8slint.model.catalog import Catalog, Distance
from k8slint.model.owners import Chains
from k8slint.model.pods import Pod
from k8slint.model.scalers import SCALERS, Scaler, kinds_meant, read_scaler, replica_range
from k8slint.model.scales import Scales
from k8slint.model.selection import NO_PODS, PodIndex, Selection
from k8slint.model.workloads import Kinds, Workload, build_workloads


class Size(NamedTuple):
    """The number of pods at the smallest scale that runs any, and at the largest scale.

    A bound is None if it is unknown.
    """

    least: int | None
    most: int | None

    @property
    def highest(self) -> int:
        """The largest number of pods that is known, or 0."""
        return max(self.least or 0, self.most or 0)


_ONE = Size(1, 1)


class Cluster:
    def __init__(
        self,
        targets: Sequence[Target],
        kinds: Kinds,
        autoscaler: Autoscaler,
        settings: ModelSettings,
        unseen: Sequence[Unseen] = (),
    ) -> None:
        self.targets = targets
        self.unseen = unseen
        self.autoscaler = autoscaler
        self.settings = settings
        self.now = time.time() if settings.at is None else settings.at
        # `drain --upgrade` sets this to the nodes that it drains, before it asks for any verdict.
        self.upgrade: NodeChoice | None = None
        self.kinds = kinds
        self.catalog = Catalog(targets)
        self.chains = Chains(self.catalog)
        self.scales = Scales(self.catalog, kinds)
        self.answers: dict[object, dict[Any, Any]] = defaultdict(dict)

        workloads = build_workloads(self.catalog, self.chains, kinds)
        budgets = [*written_budgets(self.catalog), *operator_budgets(self.catalog, workloads)]
        highest = ordinals.highest_ordinal(budget.selector for budget in budgets if budget.selector)
        if highest is not None:
            workloads = [ordinals.split_by_ordinal(workload, highest) for workload in workloads]
        self.workloads: Sequence[Workload] = workloads
        self.budgets: Sequence[Budget] = budgets
        self._workloads = {workload.object: workload for workload in workloads}

    def objects(self, group: str, kind: str) -> Sequence[Object]:
        """Return the objects of one kind. The core group is the empty string."""
        return self.catalog.all((group, kind))

    def find(self, origin: Object, group: str, kind: str, name: str) -> Object | None:
        """Return the object that a reference in `origin` resolves to, by namespace and folder."""
        return self.catalog.find(origin, (group, kind), name)

    def together(self, one: Object, other: Object) -> bool:
        """Return whether two objects are certainly deployed together, and so can conflict."""
        return self.catalog.distance(one, other) == Distance.TOGETHER

    def owner_of(self, obj: Object) -> Target:
        """Return the target that an object comes from."""
        return self.catalog.owners.get(obj, self.targets[0])

    @property
    def is_whole(self) -> bool:
        """Whether all input was seen, so that an object which is not found does not exist."""
        return bool(self.workloads) and not self._unseen_namespaces

    def saw_all_input_for(self, obj: Object) -> bool:
        """Return whether all input for an object's namespace was seen."""
        # If the input has no workloads there, an operator may create all of them.
        scopes = (obj.namespace, self.owner_of(obj))
        has_workloads = not self._scopes_with_workloads.isdisjoint(scopes)
        return has_workloads and not self.may_lack(obj)

    def may_hide_match(self, obj: Object, near_miss: Object) -> bool:
        """Return whether the object that `obj` refers to may be in input that was not seen.

        If so, the similar object `near_miss` may be a coincidence.
        """
        if self.owner_of(obj) is self.owner_of(near_miss):
            return any(obj.namespace in unseen.namespaces for unseen in self.unseen)
        return not self.saw_all_input_for(obj)

    def has_all(self, group_kind: GroupKind, user: Object) -> bool:
        """Return whether all objects of a cluster-scoped kind that `user` needs were seen."""
        owners = map(self.owner_of, (user, *self.catalog.all(group_kind)))
        if not self.workloads or any(target.partial for target in owners):
            return False
        word = group_kind[1].lower()
        return not any(
            None in unseen.namespaces or word in repr(unseen.releases).lower().replace("-", "")
            for unseen in self.unseen
        )

    def is_surely_missing(self, user: Object, group_kind: GroupKind, name: str) -> bool:
        """Return whether the cluster-scoped object that `user` names certainly does not exist.

        The input must have other objects of that kind, as they are often in another repository.
        """
        names = [obj.name for obj in self.catalog.all(group_kind)]
        if not names or name in names or any(map(is_placeholder, (name, *names))):
            return False
        return self.has_all(group_kind, user)

    def lists(self, group_kind: GroupKind) -> bool:
        """Return whether the input includes this kind, so that a missing object does not exist."""
        is_listed = any(group_kind in target.listed for target in self.targets)
        return bool(self.catalog.all(group_kind)) or is_listed

    def may_lack(self, obj: Object) -> bool:
        """Return whether input that was not seen may be deployed to an object's namespace."""
        unseen = self._unseen_namespaces
        return (
            self.owner_of(obj).partial
            or bool(unseen and obj.namespace is None)
            or not unseen.isdisjoint((None, obj.namespace))
        )

    @cached_property
    def _scopes_with_workloads(self) -> set[object]:
        """The namespaces and the targets that have workloads."""
        objects = [workload.object for workload in self.workloads]
        namespaces = {obj.namespace for obj in objects if obj.namespace}
        return {*namespaces, *map(self.owner_of, objects)}

    @cached_property
    def _unseen_namespaces(self) -> set[str | None]:
        partial = (target.namespaces for target in self.targets if target.partial)
        return set[str | None]().union(*partial, *(unseen.namespaces for unseen in self.unseen))

    def workload_of(self, obj: Object) -> Workload | None:
        return self._workloads.get(obj)

    @cached_property
    def templates(self) -> Sequence[Pod]:
        """The pods of every workload, as its manifest describes them."""
        return [pod for workload in self.workloads for pod in workload.templates]

    @cached_property
    def pods(self) -> Sequence[Pod]:
        """The pods of every workload: the actual pods in a dump, and otherwise the templates."""
        return [pod for workload in self.workloads for pod in workload.pods]

    @cached_property
    def index(self) -> PodIndex:
        return PodIndex(self.catalog, self.pods)

    def size(self, pod: Pod) -> Size:
        return _ONE if pod.object else self._measure(pod)

    def total_size(self, pods: Iterable[Pod]) -> Size:
        """Return the sum of the pods' sizes. A bound is unknown if it is unknown for any pod."""

        def total(counts: list[int | None]) -> int | None:
            return None if None in counts else sum(filter(None, counts))

        sizes = list(map(self.size, pods))
        return Size(total([size.least for size in sizes]), total([size.most for size in sizes]))

    def has_scalable_controller(self, pod: Pod) -> bool:
        """Return whether a pod's controller certainly has a scale subresource."""
        return bool(pod.controller and self.scales.exists(pod.controller.group_kind))

    @cached
    def _measure(self, pod: Pod) -> Size:
        least = pod.set.replicas
        most = pod.set.maximum if pod.set.elastic else pod.set.replicas
        omits_replicas = pod.set.replicas_at and pod.set.replicas_at.value is None
        if pod.set.scaled and (scaled := self.scaled_range(pod.subject)):
            most = scaled.most
            if not pod.subject.live:
                least = scaled.least
        elif omits_replicas and self.owner_of(pod.subject).partial:
            least = most = None  # Its autoscaler may be in the part that could not be read.
        elif pod.set.scaled and self._may_have_autoscaler(pod.subject):
            least = most = None
        count = pod.set.count or int
        return Size(least if least is None else count(least), most if most is None else count(most))

    def _may_have_autoscaler(self, obj: Object) -> bool:
        """Return whether an HPA may scale an object, if one of the two names is unknown."""
        candidates = self._without_target(obj.kind, is_placeholder(obj.name))
        return any(self.catalog.distance(hpa, obj) != Distance.APART for hpa in candidates)

    @cached
    def _without_target(self, kind: str, with_known_names: bool) -> list[Object]:
        """Return the horizontal autoscalers whose target has this kind, and was not found."""
        return [
            scaler.object
            for scaler in self.scalers
            if self.target_of(scaler) is None
            and scaler.is_horizontal
            and (reference := scaler.reference)
            and reference.kind == kind
            and (with_known_names or is_placeholder(reference.name))
        ]

    def highest_at(self, pod: Pod) -> Place:
        """Return the field that sets the largest number of pods for a template."""
        if pod.set.scaled and (hpas := self.hpas_of(pod.subject)):
            return max(hpas, key=lambda hpa: hpa.maximum or 0).maximum_at
        return pod.set.replicas_at or pod.subject.at()

    def scaled_range(self, obj: Object) -> Size | None:
        """Return the range of replicas that HPAs and ScaledObjects give an object, if any do."""
        ranges = [replica_range(hpa) for hpa in self.hpas_of(obj)]
        if not ranges or self.scales.exists(obj.group_kind) is False:
            return None
        minimums, maximums = zip(*ranges, strict=True)
        least = None if None in minimums else min(minimums)
        most = None if None in maximums else max(maximums)
        return Size(least, most)

    def selected_by(self, budget: Budget) -> Selection:
        return self._select(budget)

    @cached
    def _select(self, budget: Budget) -> Selection:
        if budget.selector:
            return self.index.reached_from(budget.object, budget.selector)
        if created := budget.made_by_operator:
            pods = self._workloads[budget.object].pods
            return Selection([pod for pod in pods if created.role in (None, pod.set.role)])
        return NO_PODS

    def budgets_of(self, pod: Pod) -> Sequence[Budget]:
        """Return the PDBs that certainly select a pod."""
        return self._budgets_by_pod[0].get(pod, ())

    def may_have_other_budgets(self, pod: Pod) -> bool:
        return pod in self._budgets_by_pod[1]

    @cached_property
    def _budgets_by_pod(self) -> tuple[dict[Pod, list[Budget]], set[Pod]]:
        # PDBs are grouped by selection, because n equal selectors would otherwise cost n squared.
        sharing = grouped(self.budgets, self.selected_by)
        selections: dict[Pod, tuple[Selection, ...]] = {}
        for selection in sharing:
            for pod in selection.pods:
                selections[pod] = (*selections.get(pod, ()), selection)
        joined: dict[object, list[Budget]] = {}
        by_pod = {}
        for pod, pod_selections in selections.items():
            key = (pod_selections, self.catalog.home(pod.subject))
            if key not in joined:
                budgets = [budget for selection in pod_selections for budget in sharing[selection]]
                joined[key] = self._nearest_budgets(pod, budgets)
            by_pod[pod] = joined[key]
        return by_pod, {pod for selection in sharing for pod in selection.maybe}

    def _nearest_budgets(self, pod: Pod, budgets: list[Budget]) -> list[Budget]:
        """Return the PDBs nearest to a pod.

        PDBs from different folders or namespaces are never deployed together.
        """
        if len(budgets) == 1:
            return budgets
        budgets.sort(key=lambda budget: (bool(budget.made_by_operator), str(budget)))
        nearest = self.catalog.nearest(pod.subject, budgets, lambda budget: budget.object)
        return [budget for budget in nearest if self.together(budget.object, nearest[0].object)]

    @cached_property
    def scalers(self) -> Sequence[Scaler]:
        """The pod autoscalers. An HPA that a ScaledObject in the cluster owns is left out."""
        return [
            read_scaler(obj)
            for group_kind in SCALERS
            for obj in self.catalog.all(group_kind)
            if not ((parent := self.chains.parent(obj)) and parent.group_kind in SCALERS)
        ]

    def target_of(self, scaler: Scaler) -> Object | None:
        return self._resolve(scaler)

    @cached
    def _resolve(self, scaler: Scaler) -> Object | None:
        name = scaler.reference.name if scaler.reference else ""
        kinds = kinds_meant(scaler, self.known_kinds)
        found = (self.catalog.find(scaler.object, kind, name) for kind in kinds)
        return next(filter(None, found), None)

    def workload_scaled_by(self, scaler: Scaler) -> Workload | None:
        target = self.target_of(scaler)
        return self.workload_of(target) if target else None

    def scalers_of(self, obj: Object) -> Sequence[Scaler]:
        return self._scalers_by_target.get(obj, ())

    def hpas_of(self, obj: Object) -> list[Scaler]:
        """Return the HPAs and ScaledObjects that scale an object."""
        return [scaler for scaler in self.scalers_of(obj) if scaler.is_horizontal]

    def has_active_vpa(self, obj: Object) -> bool:
        return any(scaler.is_vertical and scaler.active for scaler in self.scalers_of(obj))

    def scale_selector(self, obj: Object) -> Selector | None:
        """Return the selector that an object's scale subresource reports, if it is known."""
        if self.scales.exists(obj.group_kind) is False:
            return None
        workload = self._workloads.get(obj)
        return (workload and workload.selector) or self.scales.selector(obj)

    @cached_property
    def known_kinds(self) -> Collection[GroupKind]:
        """The workload kinds, and the kinds that the cluster has CRDs or objects for."""
        served = (kind for kind in self.kinds if kind[0] != "extensions")
        return dict.fromkeys([*served, *self.scales.defined, *self.catalog.kinds])

    @cached_property
    def _scalers_by_target(self) -> dict[Object | None, list[Scaler]]:
        return grouped(filter(self.target_of, self.scalers), self.target_of)
