"""The reasons why a pod does not fit on a node, as reports show them."""

from copy import copy
from typing import NamedTuple

from k8slint.controllers.scheduler.nodes import NodeSet
from k8slint.core.wording import plural


class FilterReason(NamedTuple):
    # The text that follows a number of nodes: the singular, and the plural if it differs.
    one: str
    many: str = ""

    def counted(self, count: int) -> str:
        return f"{plural(count, 'node')} {self.many if self.many and count != 1 else self.one}"


def _has(what: str) -> FilterReason:
    return FilterReason(f"has {what}", f"have {what}")


def lack_of(what: str) -> FilterReason:
    return FilterReason(f"lacks {what}", f"lack {what}")


CORDONED = FilterReason("is cordoned", "are cordoned")
UNAVAILABLE = FilterReason("is not ready or is being removed", "are not ready or are being removed")
TAINTED = _has("an untolerated taint")
MISMATCHED = FilterReason("does not match its node selector", "do not match its node selector")
PORT_TAKEN = _has("its host port in use")
TOO_MANY_PODS = _has("too many pods")
OTHER_ZONE = FilterReason(
    "is in a different zone from its volume", "are in a different zone from its volume"
)
VOLUME_OUT_OF_REACH = FilterReason("cannot reach its volume")
NO_VOLUME = _has("no volume for its PVC")
DEVICE_OUT_OF_REACH = FilterReason("cannot reach its device")
SKEWED = FilterReason("would break its topology spread constraint")
POD_AFFINITY = FilterReason("would break its pod affinity")
POD_ANTI_AFFINITY = FilterReason("would break its pod anti-affinity")
EXISTING_ANTI_AFFINITY = FilterReason("would break another pod's anti-affinity")

OTHER_TERM = FilterReason(
    "does not match the term of its node affinity that Karpenter tries first",
    "do not match the term of its node affinity that Karpenter tries first",
)
NOT_PREFERRED = FilterReason(
    "does not match its preferred node affinity", "do not match its preferred node affinity"
)
SOFT_TAINT = _has("an untolerated `PreferNoSchedule` taint")
SOFT_SKEWED = FilterReason("would break its `ScheduleAnyway` spread constraint")
SOFT_AFFINITY = FilterReason("would break its preferred pod affinity")
SOFT_ANTI_AFFINITY = FilterReason("would break its preferred pod anti-affinity")


class Doubt(NamedTuple):
    """A reason why k8slint cannot tell whether a pod fits on some nodes."""

    why: str
    # The kind to add to the dump to get an answer, as kubectl names it.
    kind: str = ""


class DomainRule(NamedTuple):
    """The values of a node label that a spread constraint or an affinity term allows."""

    reason: FilterReason
    key: str
    # The nodes of the domains that it does not allow.
    closed: NodeSet
    # Whether it allows a domain that has no node yet.
    allows_new: bool = True


class FilterResult:
    """The results of the scheduler's filters for one pod."""

    def __init__(self) -> None:
        # For each filter, in the scheduler's order, its reasons and the nodes that they exclude.
        self.filters: list[list[tuple[FilterReason, NodeSet]]] = []
        self.closed: NodeSet = 0
        # A reason that excludes every node, such as a PVC that is not bound.
        self.waits_for = ""
        self.doubts: dict[Doubt, NodeSet] = {}
        self.doubtful: NodeSet = 0
        self.domain_rules: list[DomainRule] = []
        # Whether the autoscaler gives the pod a new node at once, and does not try it again later.
        self.is_final = False
        # What the reader needs to know besides the reasons.
        self.remarks: list[str] = []

    def copy(self) -> "FilterResult":
        other = copy(self)
        other.filters = list(self.filters)
        other.doubts = dict(self.doubts)
        other.domain_rules = list(self.domain_rules)
        return other

    def close(self, *reasons: tuple[FilterReason, NodeSet]) -> None:
        self.filters.append(list(reasons))
        for _, nodes in reasons:
            self.closed |= nodes

    def close_domains(self, rule: DomainRule) -> None:
        self.domain_rules.append(rule)
        self.close((rule.reason, rule.closed))

    def wait_for(self, what: str) -> None:
        self.waits_for = self.waits_for or what
        self.closed = -1

    def doubt(self, doubt: Doubt, nodes: NodeSet = -1) -> None:
        self.doubts[doubt] = self.doubts.get(doubt, 0) | nodes
        self.doubtful |= nodes

    def doubts_about(self, nodes: NodeSet) -> list[Doubt]:
        return [doubt for doubt, affected in self.doubts.items() if affected & nodes & ~self.closed]

    @property
    def doubts_about_new_nodes(self) -> list[Doubt]:
        # A negative set includes every node that is yet to be added.
        return [doubt for doubt, affected in self.doubts.items() if affected < 0]

    def reasons(self, nodes: NodeSet) -> list[str]:
        """Count the nodes by reason. As in the scheduler, only the first failed filter counts."""
        if self.waits_for:
            return [self.waits_for]
        counts: dict[FilterReason, int] = {}
        for reasons in self.filters:
            remaining = nodes
            for reason, closed in reasons:
                if count := (closed & nodes).bit_count():
                    counts[reason] = counts.get(reason, 0) + count
                remaining &= ~closed
            nodes = remaining
        return [
            reason.counted(counts[reason])
            for reason in sorted(counts, key=lambda reason: -counts[reason])
        ]
