"""Turns findings into diagnostics: with lines, and merged across targets."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from k8slint.core.objects import STANDARD_INPUT, Location, Object, Origin
from k8slint.core.results import Diagnostic, ObjectName, RelatedLocation
from k8slint.core.settings import Settings
from k8slint.core.targets import Target
from k8slint.core.values import Fields, dotted, mapping
from k8slint.engine.check.rules import Raised
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.system.paths import relative_to

# A finding on thousands of objects names them all, and shows the lines of this many.
MOST_RELATED = 100


@dataclass(frozen=True, order=True, slots=True)
class Identity:
    """What a finding is known by. It outlasts moved lines and new versions of a chart."""

    # Its file, or for rendered objects its target, as from the repository's root.
    source: str
    rule: str
    object: str
    key: str


@dataclass(frozen=True, eq=False)
class Item:
    """One finding in one target."""

    target: Target
    raised: Raised
    identity: Identity
    fingerprint: str

    @property
    def origin(self) -> Origin | None:
        return self.raised.finding.place.object.document.file.origin

    @cached_property
    def location(self) -> Location:
        return locate(self.raised.finding.place)

    @cached_property
    def others(self) -> frozenset[str]:
        """The other objects that take part in it."""
        subjects = {each.place.subject for each in self.raised.finding.related}
        return frozenset(_unversioned(str(obj), obj) for obj in subjects) - {self.identity.object}


def name_of(obj: Object) -> ObjectName:
    return ObjectName(obj.kind, obj.namespace, obj.name)


def items_of(target: Target, raised: Iterable[Raised], settings: Settings) -> list[Item]:
    seen: Counter[Identity] = Counter()
    items = []
    for each in raised:
        place = each.finding.place
        path = place.object.document.file.path
        key = each.finding.key or ".".join(step for step in place.path if type(step) is str)
        identity = Identity(
            target.identity or stored_path(path, settings),
            each.rule.name,
            _unversioned(str(place.subject), place.subject),
            _unversioned(key, place.subject),
        )
        seen[identity] += 1
        items.append(Item(target, each, identity, fingerprint_of(identity, seen[identity])))
    return items


def stored_path(path: str, settings: Settings) -> str:
    return path if path == STANDARD_INPUT else relative_to(path, settings.root)


def fingerprint_of(identity: Identity, count: int) -> str:
    parts = identity.source, identity.rule, identity.object, identity.key, str(count)
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:32]


def _unversioned(text: str, obj: Object) -> str:
    """Charts put their version into the names of Jobs, so that each upgrade runs a new one."""
    origin = obj.document.file.origin
    versions = (
        origin.versions if origin else [obj.labels.get("helm.sh/chart", "").rpartition("-")[2]]
    )
    for version in sorted(versions, key=len, reverse=True):
        if "." in version:
            pattern = "[._-]".join(map(re.escape, re.split(r"[._+-]", version.removeprefix("v"))))
            text = re.sub(rf"(?<![0-9]){pattern}(?![0-9])", "*", text)
    return text


def diagnose(item: Item, values: Fields | None) -> Diagnostic:
    finding = item.raised.finding
    cure = finding.help
    if values and finding.fix and finding.fix.edits[0].adds_annotation:
        cure += f"; in this chart, the values key `{_holder_in(values)}` sets it"
    return Diagnostic(
        item.raised.rule.name,
        item.raised.severity,
        finding.message,
        finding.label,
        finding.consequence,
        cure,
        name_of(finding.place.subject),
        item.location,
        tuple(
            RelatedLocation(each.message, name_of(each.place.subject), locate(each.place))
            for each in finding.related[:MOST_RELATED]
        ),
        (item.target.name,),
        item.fingerprint,
        values,
        tuple(
            dict.fromkeys(name_of(each.place.subject) for each in finding.related[MOST_RELATED:])
        ),
    )


def _holder_in(values: Fields) -> str:
    path: tuple[str, ...] = ()
    while values:
        key = next(iter(values))
        path, values = (*path, key), mapping(values[key])
    return dotted(path[:-1])


def merged(diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """The same rule at the same place in several targets is one finding, at its highest level."""
    groups: dict[object, list[Diagnostic]] = {}
    # Counted, since distinct objects of one target can come from one line.
    seen: Counter[object] = Counter()
    for diagnostic in sorted(diagnostics, key=_order):
        spot = diagnostic.rule, str(diagnostic.location), diagnostic.location.source
        groups.setdefault((spot, seen[spot, diagnostic.targets]), []).append(diagnostic)
        seen[spot, diagnostic.targets] += 1
    return sorted(map(_as_one, groups.values()), key=_order)


def _as_one(group: list[Diagnostic]) -> Diagnostic:
    if len(group) == 1:
        return group[0]
    worst = min(group, key=lambda each: (-each.severity, each.targets))
    return replace(worst, targets=tuple(sorted({name for each in group for name in each.targets})))


def _order(diagnostic: Diagnostic) -> tuple[object, ...]:
    location = diagnostic.location
    return location.path, location.line, location.column, diagnostic.rule, diagnostic.message
