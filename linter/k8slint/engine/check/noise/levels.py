"""Lowers findings to notes. Every check imports this module, so keep it small."""

from dataclasses import replace

from k8slint.core.findings import Severity
from k8slint.engine.check.evaluation import Evaluation
from k8slint.engine.check.matches import Match, prepare_locations
from k8slint.engine.check.noise.examples import Examples
from k8slint.inputs.targets.inventory import Inventory


def with_noise_as_notes(evaluation: Evaluation, inventory: Inventory) -> Evaluation:
    """Lower the findings of the built-in rules, unless the configuration sets their level."""
    rules = {enabled.rule: enabled for enabled in evaluation.rules if enabled.is_built_in}
    candidates = [
        match
        for match in evaluation.matches
        if match.severity > Severity.NOTE and match.rule in rules
    ]
    if not candidates:
        return evaluation
    run = inventory.run
    deployments = {unit.target: unit.deployment for unit in inventory.units}
    clusters = {target: cluster for cluster in evaluation.clusters for target in cluster.targets}
    examples = run.once(Examples, lambda: Examples(run))

    def lowered(match: Match) -> Match | None:
        deployment = deployments.get(match.target)
        enabled = rules[match.rule]
        # A dependency that is explored by itself has a target that is in no cluster.
        cluster = clusters.get(match.target, evaluation.clusters[0])
        if note := examples.as_note(match, deployment, cluster, enabled):
            return note
        if not (match.origin and (match.target.is_test or match.finding.mistake == "no workload")):
            return None
        from k8slint.engine.check.noise.charts import as_note

        test_file = deployment.environment_file if deployment and deployment.is_test else None
        if test_file and examples.is_named(test_file):
            return None
        return as_note(match, test_file, cluster, enabled, evaluation.proofs)

    prepare_locations((match for match in candidates if match.target.is_test), run)
    changed = {}
    for match in candidates:
        if not any(setting.severity for setting in rules[match.rule].by_setting([match.target])):
            changed[match] = lowered(match) or match
        elif match.when and (note := lowered(match)):
            # The level stays, but the note has better advice.
            finding = replace(note.finding, consequence=match.finding.consequence)
            changed[match] = replace(match, finding=finding)
    return evaluation._replace(matches=[changed.get(match, match) for match in evaluation.matches])
