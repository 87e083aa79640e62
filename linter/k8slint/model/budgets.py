"""PodDisruptionBudgets (PDBs), both those in the input and those that operators create."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from k8slint.core.objects import Object, Place, title
from k8slint.core.selectors import Selector, from_label_selector
from k8slint.core.values import Fields, integer, mapping, text
from k8slint.model.catalog import Catalog
from k8slint.model.kinds import OperatorBudget
from k8slint.model.workloads import Workload

BUDGET = ("policy", "PodDisruptionBudget")
MIN_AVAILABLE, MAX_UNAVAILABLE, ALL_BUT = "minAvailable", "maxUnavailable", "allBut"

PERCENTAGE = re.compile(r"([0-9]{1,9})%")


class Limit(NamedTuple):
    # The field is empty if the PDB sets neither `minAvailable` nor `maxUnavailable`.
    field: str
    amount: int = 0
    is_percentage: bool = False

    @property
    def needs_scale(self) -> bool:
        """Whether the limit is computed from the controllers' replicas, not the number of pods."""
        return self.field == MAX_UNAVAILABLE or self.is_percentage

    @property
    def written(self) -> str:
        return f"{self.amount}%" if self.is_percentage else str(self.amount)


@dataclass(frozen=True, eq=False, slots=True)
class Budget:
    """A PodDisruptionBudget that is in the input, or that an operator would create."""

    # The PDB, or the custom resource whose operator creates it.
    object: Object
    name: str
    spec: Fields
    # None if the PDB does not select pods by label.
    selector: Selector | None
    # None if the limit is unknown or invalid.
    limit: Limit | None
    made_by_operator: OperatorBudget | None = None

    @property
    def limit_at(self) -> Place:
        if self.made_by_operator:
            return self.made_by_operator.place
        return self.object.at("spec", self.limit.field if self.limit else "")

    @property
    def selector_at(self) -> Place:
        return self.limit_at if self.made_by_operator else self.object.at("spec", "selector")

    @property
    def status(self) -> Fields | None:
        """The status that the disruption controller wrote, if the PDB comes from a cluster."""
        status = mapping(self.object.get("status"))
        is_recorded = self.object.live and integer(status.get("disruptionsAllowed")) is not None
        return status if is_recorded and not self.made_by_operator else None

    @property
    def always_allows_unhealthy(self) -> bool:
        return self.spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow"

    def __str__(self) -> str:
        return title(BUDGET[1], self.object.namespace, self.name)


def written_budgets(catalog: Catalog) -> Iterator[Budget]:
    for obj in catalog.all(BUDGET):
        selector = from_label_selector(obj.spec.get("selector"))
        if obj.get("apiVersion") == "policy/v1beta1" and selector == Selector():
            selector = None  # An empty selector matches every pod only in `policy/v1`.
        yield Budget(obj, obj.name, obj.spec, selector=selector, limit=_limit(obj.spec))


def operator_budgets(catalog: Catalog, workloads: Sequence[Workload]) -> Iterator[Budget]:
    for workload in workloads:
        # A cluster dump already contains the PDBs that operators created.
        if not workload.kind.budgets or workload.pods is not workload.templates:
            continue
        for created in workload.kind.budgets(workload.object):
            existing = catalog.find(workload.object, BUDGET, created.name)
            if not (existing and existing.live):
                unavailable = integer(created.spec.get(ALL_BUT))
                limit = _limit(created.spec) if unavailable is None else Limit(ALL_BUT, unavailable)
                selector = from_label_selector(created.spec.get("selector"))
                yield Budget(workload.object, created.name, created.spec, selector, limit, created)


def _limit(spec: Fields) -> Limit | None:
    fields = [field for field in (MIN_AVAILABLE, MAX_UNAVAILABLE) if spec.get(field) is not None]
    if len(fields) != 1:
        return None if fields else Limit("")
    value = spec[fields[0]]
    if match := PERCENTAGE.fullmatch(text(value)):
        return Limit(fields[0], int(match[1]), True) if int(match[1]) <= 100 else None
    amount = integer(value)
    return Limit(fields[0], amount) if amount is not None and amount >= 0 else None
