"""Validates the findings that a rule yields, and merges those that say the same thing."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from k8slint.core.findings import Finding, Related, Severity
from k8slint.core.grouping import Wording, grouped_by_wording
from k8slint.core.objects import Place
from k8slint.model.owners import controller_of


def causes_of(finding: Finding) -> Sequence[Hashable]:
    return finding.causes or (finding.place,)


def folded(findings: Iterable[Finding]) -> list[Finding]:
    """Merge the findings that say the same thing about one field or, in a dump, one controller."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        _check_types(finding)
        place = finding.place
        subject = place.subject
        key: object = (place.object, place.path, place.written, finding.key)
        if subject.live and (owner := controller_of(subject)):
            key = (subject.namespace, owner.group_kind, owner.name, place.path, finding.key)
        groups.setdefault(key, []).append(finding)
    return [
        _merge_group(alike)
        for group in groups.values()
        for alike in grouped_by_wording(group, _wording)
    ]


def _wording(finding: Finding) -> Wording:
    subject = finding.place.subject
    texts = finding.message, finding.label, finding.consequence
    return Wording(subject, str(subject), subject.name, finding.severity, texts, finding.help)


def _check_types(finding: Finding) -> None:
    """Raise TypeError for a malformed finding now, while the error can still name the plugin."""
    if not isinstance(finding, Finding):
        raise TypeError(f"the rule must yield Finding objects, not {type(finding).__name__}")
    texts = [finding.message, finding.label, finding.consequence, finding.help, finding.key]
    places = [finding.place, *(edit.place for edit in (finding.fix.edits if finding.fix else ()))]
    for related in finding.related:
        texts.append(related.message)
        places.append(related.place)
    if not all(isinstance(place, Place) for place in places):
        raise TypeError("a finding's place must come from `.at(...)`")
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("a finding's message, label, consequence, help and key must be strings")
    if not isinstance(finding.severity, Severity | None):
        raise TypeError("a finding's `severity` must be a Severity")


def _merge_group(group: list[Finding]) -> Finding:
    if len(group) == 1:
        return group[0]

    def order(finding: Finding) -> tuple[bool, str]:
        place = finding.place
        return place.subject is not place.object, place.subject.name

    group.sort(key=order)
    first = group[0]
    subjects = dict.fromkeys(finding.place.subject for finding in group)
    related = [
        Related(subject.at(), f"{subject} has the same problem")
        for subject in subjects
        if subject is not first.place.subject
    ]
    causes = [cause for finding in group for cause in causes_of(finding)]
    return replace(first, related=(*first.related, *related), causes=causes)
