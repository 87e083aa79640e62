"""The second step of a check: model each target as a cluster, and run the rules on it."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product

from k8slint.core.findings import Finding, Related, Severity
from k8slint.core.objects import Place
from k8slint.core.results import Problem
from k8slint.core.settings import JudgeSettings
from k8slint.engine.check.matches import Match, identity_of, numbered
from k8slint.engine.clusters import clusters_of
from k8slint.engine.config.selection import Enabled
from k8slint.engine.plugins.registry import Registry, describe
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.targets.inventory import Inventory
from k8slint.model.cluster import Cluster
from k8slint.model.owners import controller_of


@dataclass(frozen=True, slots=True)
class Judgement:
    """All that the rules find, before anything is accepted or hidden."""

    clusters: Sequence[Cluster]
    matches: Sequence[Match]
    # Rules and kinds that crashed.
    errors: Sequence[Problem]
    rules: Sequence[Enabled]


def judge(
    inventory: Inventory, settings: JudgeSettings, rules: Sequence[Enabled], registry: Registry
) -> Judgement:
    clusters, errors = clusters_of(inventory, settings, registry.kinds)
    matches: list[Match] = []
    for cluster in clusters:
        own: list[Match] = []
        for enabled in rules:
            try:
                own += _run_rule(enabled, cluster, inventory.run)
            except Exception as error:
                name, plugin = enabled.rule.name, registry.plugin_of[enabled.rule.name]
                message = f"rule '{name}' of plugin '{plugin}' crashed: {describe(error)}"
                errors.append(Problem(cluster.target.name, None, message))
        if cluster.target.has_unseen_values:
            own = [each if _is_certain(each) else _as_note(each) for each in own]
        matches += numbered(_not_silenced(own))
    return Judgement(clusters=clusters, matches=matches, errors=errors, rules=rules)


def _run_rule(enabled: Enabled, cluster: Cluster, run: Run) -> list[Match]:
    rule = enabled.rule
    return [
        Match(
            target=cluster.target,
            rule=rule,
            finding=finding,
            severity=enabled.severity or finding.severity or rule.severity,
            identity=identity_of(rule, finding, cluster.target, run),
        )
        for finding in _folded(rule.check(cluster, *enabled.arguments) or ())
    ]


def _is_certain(match: Match) -> bool:
    """Whether each field is fixed in a template, or set by the deployer, whose own values win."""
    deployer = match.target.deployer
    home = locate(deployer.at()).path if deployer else None
    for location in (match.location, *(locate(each.place) for each in match.finding.related)):
        if key := location.values_key:
            if not (key.location and key.location.path == home):
                return False
        elif location.rendered:
            return False
    return True


def _as_note(match: Match) -> Match:
    doubt = "It rests on the chart's defaults, which values that were not seen may override."
    consequence = f"{match.finding.consequence} {doubt}".strip()
    return replace(
        match, severity=Severity.NOTE, finding=replace(match.finding, consequence=consequence)
    )


def _not_silenced(matches: Sequence[Match]) -> list[Match]:
    """A finding never silences a graver one."""
    gravest: dict[tuple[str, Hashable], Severity] = {}
    for each in matches:
        for key in product(each.rule.silences, _causes(each.finding)):
            gravest[key] = max(each.severity, gravest.get(key, each.severity))
    return [
        each
        for each in matches
        if all(gravest.get((each.rule.name, c), 0) < each.severity for c in _causes(each.finding))
    ]


def _causes(finding: Finding) -> Sequence[Hashable]:
    return finding.causes or (finding.place,)


def _folded(findings: Iterable[Finding]) -> list[Finding]:
    """Findings that say the same become one: for each field, or in a dump for each controller."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        _check_types(finding)
        place, subject = finding.place, finding.place.subject
        key: object = (place.object, place.path, place.written, finding.key)
        if subject.live and (owner := controller_of(subject)):
            key = (subject.namespace, owner.group_kind, owner.name, finding.key)
        groups.setdefault(key, []).append(finding)
    return [_as_one(alike) for group in groups.values() for alike in _by_what_they_say(group)]


def _by_what_they_say(findings: list[Finding]) -> Iterable[list[Finding]]:
    """Grouped by level and words, but for the names of the objects that they are about.

    The help is not compared: one edit is described differently from each object that needs it.
    """
    # All names are dropped from each, since a name such as `controller` is also a word.
    names = {finding.place.subject.name for finding in findings}
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        said = "\n".join((finding.message, finding.label, finding.consequence))
        words = re.findall(r"[\w.-]*\w", said.replace(str(finding.place.subject), ""))
        key = finding.severity, tuple(word for word in words if word not in names)
        groups.setdefault(key, []).append(finding)
    return groups.values()


def _check_types(finding: Finding) -> None:
    """Check now, so that the error names the plugin."""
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
    related = [Related(other.at(), f"the same is true of {other}") for other in others]
    causes = [cause for each in group for cause in _causes(each)]
    return replace(first, related=(*first.related, *related), causes=causes)
