"""One run of `k8slint check`."""

from collections import Counter

from k8slint.core.findings import Severity
from k8slint.core.results import Result, Summary
from k8slint.core.settings import Autoscaler, Settings
from k8slint.engine.clusters import (
    autoscaler_notices,
    clusters_of,
    describe_autoscalers,
    read_inputs,
)
from k8slint.engine.diagnostics import diagnose, fingerprints, merged
from k8slint.engine.plugins import Registry
from k8slint.engine.rules import enabled_rules, run_rules


def check(settings: Settings, registry: Registry) -> Result:
    rules = enabled_rules(registry, settings)
    inventory = read_inputs(settings, registry.kinds)
    errors = list(inventory.errors)
    autoscalers: list[Autoscaler] = []
    hidden: Counter[tuple[str, Severity]] = Counter()
    by_target = []
    for cluster in clusters_of(inventory, settings, registry.kinds):
        raised, crashes = run_rules(cluster, rules, registry)
        errors += crashes
        autoscalers.append(cluster.autoscaler)
        hidden.update(
            (r.rule.name, r.severity) for r in raised if r.severity < settings.min_severity
        )
        by_target.append(
            [
                diagnose(cluster.target, each, fingerprint)
                for each, fingerprint in zip(raised, fingerprints(raised), strict=True)
                if each.severity >= settings.min_severity
            ]
        )
    findings = merged(by_target)

    levels = {*(finding.severity for finding in findings), *(severity for _, severity in hidden)}
    fails = settings.fail_on is not None and any(level >= settings.fail_on for level in levels)
    summary = Summary(
        files=len({path for target in inventory.targets for path in target.files}),
        objects=sum(len(target.objects) + len(target.unread) for target in inventory.targets),
        targets=len(inventory.targets),
        other_files=inventory.other_files,
        hidden=dict(sorted(hidden.items())),
        autoscaler=describe_autoscalers(autoscalers),
        notices=(*inventory.notices, *autoscaler_notices(autoscalers)),
    )
    skipped = tuple(sorted(set(inventory.skipped), key=lambda item: (item.path, item.reason)))
    status = 2 if errors else int(fails)
    return Result(
        tuple(findings), tuple(dict.fromkeys(errors)), skipped, summary, tuple(rules), status
    )
