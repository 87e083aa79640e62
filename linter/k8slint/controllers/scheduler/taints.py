"""Reads the taints of nodes, and decides whether a pod tolerates them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from k8slint.core.objects import Object, Place
from k8slint.core.values import Fields, as_written, entries, is_placeholder, text
from k8slint.model.pods import Pod

EVERY_TAINT: Fields = {"operator": "Exists"}


@dataclass(frozen=True, slots=True)
class Taint:
    """A taint of a node, or of the nodes of a NodePool."""

    key: str
    effect: str
    # None means that the value differs each time, so only `Exists` tolerates the taint.
    value: str | None = ""
    place: Place | None = field(default=None, compare=False)

    def __str__(self) -> str:
        value = f"={self.value}" if self.value else ""
        return f"{self.key}{value}:{self.effect}"


CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


def taints_at(place: Place, soft: bool = False) -> Iterator[Taint]:
    """Yield the taints in a list that block scheduling, except those with a placeholder.

    With `soft`, yield the `PreferNoSchedule` taints instead.
    """
    for entry in place.mappings():
        key, effect, value = (
            as_written(entry.value.get(name)) for name in ("key", "effect", "value")
        )
        if (effect == "PreferNoSchedule") == soft and not any(
            map(is_placeholder, entry.value.values())
        ):
            yield Taint(key, effect, value, entry)


def tolerations_of(pod: Pod, taint: Taint) -> list[Place]:
    """Return the pod's own tolerations that match a taint, in order."""
    written = entries(pod.spec.get("tolerations"))
    return [
        pod.at("tolerations", index)
        for index, toleration in written
        if tolerates(toleration, taint)
    ]


def tolerates(toleration: Fields, taint: Taint) -> bool:
    key = toleration.get("key") or ""
    operator = toleration.get("operator") or "Equal"
    if toleration.get("effect") not in (None, "", taint.effect):
        return False
    if operator == "Exists":
        return key in ("", taint.key)
    return (key, operator, as_written(toleration.get("value"))) == (taint.key, "Equal", taint.value)


def tolerates_all(tolerations: Sequence[Fields], taints: Sequence[Taint]) -> bool:
    return all(any(tolerates(toleration, taint) for toleration in tolerations) for taint in taints)


def compares_numbers(toleration: Fields) -> bool:
    return toleration.get("operator") in ("Gt", "Lt")


def tolerations_in(spec: Fields) -> list[Fields]:
    """Return a spec's tolerations, each as wide as it may be.

    A placeholder may match any taint, and `Gt` or `Lt` may match any value of its key.
    """
    written = [
        {**toleration, **EVERY_TAINT} if compares_numbers(toleration) else toleration
        for _, toleration in entries(spec.get("tolerations"))
    ]
    values = (
        spec.get("tolerations"),
        *(value for toleration in written for value in toleration.values()),
    )
    return [EVERY_TAINT] if any(map(is_placeholder, values)) else written


def taint_keys(node: Object) -> set[str]:
    return {text(taint.get("key")) for _, taint in entries(node.spec.get("taints"))}
