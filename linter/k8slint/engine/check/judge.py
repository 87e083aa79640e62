"""The second step of a check: model each cluster, and run the rules on it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from k8slint.core.results import Exploration, Problem
from k8slint.core.settings import JudgeSettings
from k8slint.core.targets import Target
from k8slint.engine.check.doubts import prepare_guesses, with_doubts
from k8slint.engine.check.findings import folded
from k8slint.engine.check.matches import Match, identity_of, not_silenced, numbered, others_in
from k8slint.engine.clusters import clusters_of
from k8slint.engine.config.selection import Enabled
from k8slint.engine.plugins.registry import Registry, describe
from k8slint.inputs.sources.run import Run
from k8slint.inputs.targets.inventory import Inventory
from k8slint.model.cluster import Cluster

# What a target has lost can only be reported in another one, and by one of these.
_ABOUT_ABSENCE = frozenset(
    {"pdb-selects-nothing", "scale-target-missing", "queue-missing", "no-matching-nodepool"}
)


class Judgement(NamedTuple):
    """All that the rules find, before anything is accepted or hidden."""

    clusters: Sequence[Cluster]
    matches: Sequence[Match]
    # Rules and kinds that crashed.
    errors: Sequence[Problem]
    rules: Sequence[Enabled]
    # The charts that were explored, and the renders that prove their faults.
    explorations: Sequence[Exploration] = ()
    proofs: Sequence[Cluster] = ()


def judge(
    inventory: Inventory, settings: JudgeSettings, rules: Sequence[Enabled], registry: Registry
) -> Judgement:
    clusters, errors = clusters_of(inventory, settings, registry.kinds)
    run, in_scope = inventory.run, set(inventory.targets)
    find = partial(_matches_in, rules, registry, run, errors)
    found = {
        cluster: [m for m in find(cluster) if _concerns(m, cluster, in_scope, run.settings.changed)]
        for cluster in clusters
    }
    prepare_guesses([match for own in found.values() for match in own], run)
    matches: list[Match] = []
    for cluster, own in found.items():
        matches += numbered(not_silenced(with_doubts(own, cluster, find, run)))
    return Judgement(clusters=clusters, matches=matches, errors=errors, rules=rules)


def _matches_in(
    rules: Sequence[Enabled], registry: Registry, run: Run, errors: list[Problem], cluster: Cluster
) -> list[Match]:
    matches: list[Match] = []
    for enabled in rules:
        try:
            matches += _run_rule(enabled, cluster, run)
        except Exception as error:
            name, plugin = enabled.rule.name, registry.plugin_of[enabled.rule.name]
            message = f"rule '{name}' of plugin '{plugin}' crashed: {describe(error)}"
            errors.append(Problem(cluster.targets[0].name, None, message))
    return matches


def _run_rule(enabled: Enabled, cluster: Cluster, run: Run) -> Iterator[Match]:
    rule = enabled.rule
    for setting, targets in enabled.by_setting(cluster.targets).items():
        for finding in folded(rule.check(cluster, *setting.arguments) or ()):
            if (target := cluster.owner_of(finding.place.subject)) in targets:
                yield Match(
                    target=target,
                    rule=rule,
                    finding=finding,
                    severity=setting.severity or finding.severity or rule.severity,
                    identity=identity_of(rule, finding, target, run),
                    others=others_in(finding, run),
                )


def _concerns(match: Match, cluster: Cluster, in_scope: set[Target], is_change: bool) -> bool:
    """A finding in a neighbour counts if something in scope takes part in it."""
    if match.target in in_scope or (is_change and match.rule.name in _ABOUT_ABSENCE):
        return True
    return any(cluster.owner_of(each.place.subject) in in_scope for each in match.finding.related)
