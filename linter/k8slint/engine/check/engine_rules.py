"""Helps the engine to create the findings of rules that depend on more than one cluster."""

from collections.abc import Iterable
from dataclasses import dataclass

from k8slint.core.objects import Document, File, Location, Object, Origin, Place
from k8slint.engine.config.selection import EnabledRule


@dataclass(frozen=True)
class _FixedOrigin(Origin):
    location: Location

    def locate(self, place: Place) -> Location:
        return self.location


def built_in_rule(name: str, rules: Iterable[EnabledRule]) -> EnabledRule | None:
    """Return a rule, unless it is off or a policy has replaced it."""
    return next((one for one in rules if one.rule.name == name and one.is_built_in), None)


def subject_at(location: Location, kind: str, name: str) -> Object:
    """Return the subject of a finding about a line that is in no object, such as a Helm value."""
    document = Document(File(location.path, "", _FixedOrigin(location)), 0, 0)
    return Object({}, group="", kind=kind, name=name, namespace=None, document=document)
