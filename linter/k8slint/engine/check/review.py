"""One run of `k8slint check`: collect, check, filter and report."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from k8slint.core.results import ListedTarget, Result, TargetList
from k8slint.engine.check.accept import Acceptance, accept, stored_baseline
from k8slint.engine.check.baseline import Baseline
from k8slint.engine.check.checked_scope import CheckedScope
from k8slint.engine.check.evaluation import Evaluation, evaluate_rules
from k8slint.engine.check.exploring.scope import targets_to_explore, with_switches_explored
from k8slint.engine.check.noise.levels import with_noise_as_notes
from k8slint.engine.check.report import report
from k8slint.engine.clusters import Clusters, collect, selected_clusters
from k8slint.engine.command import Command
from k8slint.engine.config.extending import is_inherited
from k8slint.engine.config.kinds import unmatched_kinds
from k8slint.engine.config.selection import enabled_rules
from k8slint.engine.config.unmatched import unmatched_targets
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.targets.inventory import Inventory


class Review(NamedTuple):
    """The output of each step of a check."""

    inventory: Inventory
    evaluation: Evaluation
    acceptance: Acceptance
    result: Result


def review(command: Command) -> Review:
    baseline = stored_baseline(command.workspace, command.settings.accept)
    inventory = collect_for_rules(command)
    modelled = selected_clusters(command, inventory)
    evaluation, acceptance = assess(command, inventory, modelled, baseline)
    result = report(inventory, evaluation, acceptance, command.settings.report)
    return Review(inventory=inventory, evaluation=evaluation, acceptance=acceptance, result=result)


def collect_for_rules(command: Command) -> Inventory:
    rules = enabled_rules(command.registry, command.settings)
    return collect(command, [kind for enabled in rules for kind in enabled.rule.reads])


def assess(
    command: Command, inventory: Inventory, modelled: Clusters, baseline: Baseline
) -> tuple[Evaluation, Acceptance]:
    """Run the rules, explore the charts, and apply the suppressions and the baseline."""
    registry = command.registry
    rules = enabled_rules(registry, command.settings)
    evaluation = with_switches_explored(
        evaluate_rules(command, inventory, modelled, rules), inventory
    )
    evaluation = with_noise_as_notes(evaluation, inventory)
    if any(target.charts for target in inventory.targets):
        from k8slint.engine.check.unused_values import with_unused_values

        evaluation = with_unused_values(evaluation, inventory)
    on_everywhere = {enabled.rule.name for enabled in rules if enabled.is_on_everywhere}
    disabled = registry.rules.keys() - on_everywhere
    scope = CheckedScope(
        inventory=inventory,
        has_crashed=bool(evaluation.errors),
        known_rules=registry.rules,
        disabled_rules=disabled,
        has_disabled_default_rule=any(not registry.rules[name].is_opt_in for name in disabled),
        explored_charts={
            exploration.identity for exploration in evaluation.explorations if exploration.is_whole
        },
    )
    about_settings = _notices_about_settings(command, evaluation, scope)
    evaluation = evaluation._replace(notices=(*evaluation.notices, *about_settings))
    return evaluation, accept(evaluation, scope, baseline, command.settings.accept)


def _notices_about_settings(
    command: Command, evaluation: Evaluation, scope: CheckedScope
) -> Iterator[str]:
    if command.settings.collect.cluster:
        from k8slint.inputs.sources.live import NOT_READ

        yield NOT_READ
    if (configuration := command.settings.configuration) is None:
        return
    inventory = replace(scope.inventory, later_gaps=evaluation.gaps)
    yield from command.registry.notices
    if scope.is_whole:
        yield from unmatched_targets(configuration, inventory)
    yield from unmatched_kinds(configuration, evaluation.clusters, inventory.is_all_selected)
    if "policies" in configuration.value:
        from k8slint.engine.config.policies import unchecked_secrets

        yield from unchecked_secrets(configuration, evaluation.clusters)
    # With these flags, entries that the pre-commit hook still needs would look unused.
    settings = command.settings.collect
    if settings.unchecked and not (settings.fetch or settings.run_commands) and scope.is_whole:
        locations = (
            locate(entry) for entry in inventory.unused_acceptances() if not is_inherited(entry)
        )
        for location in sorted(locations, key=lambda location: location.line):
            yield f"{location}: this entry of `unchecked` matches nothing; remove it."


def list_targets(command: Command, inventory: Inventory) -> TargetList:
    """Return the targets of a check. This explores charts, to list the values that it tries."""
    evaluation = Evaluation((), (), (), enabled_rules(command.registry, command.settings))
    if targets_to_explore(inventory):
        clusters, _, notices = selected_clusters(command, inventory)
        evaluation = evaluation._replace(clusters=clusters, notices=notices)
        evaluation = with_switches_explored(evaluation, inventory)
    inventory = replace(inventory, later_gaps=evaluation.gaps)
    targets = [
        ListedTarget(
            name=target.name,
            made_of=target.made_of,
            cluster=target.cluster,
            environment=target.environment,
            parent=target.parent,
            namespace=target.namespace,
            partial=target.partial,
            objects=len(target.objects) + len(target.unread),
            files=sorted(target.files),
        )
        for target in inventory.targets
    ]
    notices = [*inventory.notices, *evaluation.notices]
    return TargetList(
        targets, evaluation.explorations, inventory.ledger.gaps(), inventory.errors, notices
    )
