"""Runs rules on one cluster, and settles which of their findings stand."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from k8slint.core.findings import Finding, Related, Rule, Severity
from k8slint.core.objects import Place
from k8slint.core.results import Problem
from k8slint.engine.config.selection import Enabled
from k8slint.engine.plugins.registry import Registry, describe
from k8slint.model.cluster import Cluster
from k8slint.model.owners import controller_of


@dataclass(frozen=True, slots=True)
class Raised:
    """A finding, with the rule that made it."""

    rule: Rule
    finding: Finding
    severity: Severity


def run_rules(
    cluster: Cluster, enabled: Sequence[Enabled], registry: Registry
) -> tuple[list[Raised], list[Problem]]:
    raised: list[Raised] = []
    crashes = []
    for one in enabled:
        rule = one.rule
        try:
            findings = _folded(rule.check(cluster, *one.arguments) or ())
        except Exception as error:
            plugin = registry.plugin_of[rule.name]
            message = f"rule '{rule.name}' of plugin '{plugin}' crashed: {describe(error)}"
            crashes.append(Problem(cluster.target.name, None, message))
            continue
        raised += [Raised(rule, f, one.severity or f.severity or rule.severity) for f in findings]
    silenced = {
        (name, cause)
        for each in raised
        for name in each.rule.silences
        for cause in _causes(each.finding)
    }
    standing = [
        each
        for each in raised
        if not any((each.rule.name, cause) in silenced for cause in _causes(each.finding))
    ]
    return standing, crashes


def _causes(finding: Finding) -> Sequence[Hashable]:
    return finding.causes or (finding.place,)


def _folded(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each field to edit, and in a dump one for each controller."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        _check_types(finding)
        place, subject = finding.place, finding.place.subject
        key: object = (place.object, place.path, place.written, finding.key)
        if subject.live and (owner := controller_of(subject)):
            key = (subject.namespace, owner.group_kind, owner.name, finding.key)
        groups.setdefault(key, []).append(finding)
    return [_as_one(group) for group in groups.values()]


def _check_types(finding: Finding) -> None:
    """A plugin's mistake is laid at its door here, and not met later in a report."""
    if not isinstance(finding, Finding):
        raise TypeError(f"it gave a {type(finding).__name__}, not a Finding")
    texts = [finding.message, finding.label, finding.consequence, finding.help, finding.key]
    places = [finding.place, *(edit.place for edit in (finding.fix.edits if finding.fix else ()))]
    for each in finding.related:
        texts.append(each.message)
        places.append(each.place)
    if not all(isinstance(place, Place) for place in places):
        raise TypeError("a finding's place must come from `.at(...)`")
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("a finding's words must be strings")
    if not isinstance(finding.severity, Severity | None):
        raise TypeError("a finding's level must be a Severity")


def _as_one(group: list[Finding]) -> Finding:
    if len(group) == 1:
        return group[0]
    group.sort(
        key=lambda each: (each.place.subject is not each.place.object, each.place.subject.name)
    )
    first = group[0]
    others = {
        each.place.subject: None for each in group if each.place.subject is not first.place.subject
    }
    related = [Related(other.at(), f"so does {other}") for other in others]
    causes = [cause for each in group for cause in _causes(each)]
    return replace(first, related=(*first.related, *related), causes=causes)
