"""One run of `k8slint check`."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from k8slint.core.findings import Fix
from k8slint.core.objects import STANDARD_INPUT, Origin
from k8slint.core.results import Diagnostic, Problem, Result, Summary
from k8slint.core.settings import Autoscaler, Settings
from k8slint.core.values import Fields
from k8slint.core.wording import plural
from k8slint.engine.check.diagnostics import Item, diagnose, items_of, merged
from k8slint.engine.check.rules import run_rules
from k8slint.engine.check.suppression import Suppressions
from k8slint.engine.check.unused import UNUSED, Coverage, unused
from k8slint.engine.clusters import (
    autoscaler_notices,
    clusters_of,
    describe_autoscalers,
    read_inputs,
)
from k8slint.engine.config.selection import enabled_rules
from k8slint.engine.plugins.registry import Registry
from k8slint.inputs.system.parallel import in_parallel
from k8slint.inputs.targets.inventory import Inventory

if TYPE_CHECKING:
    from k8slint.engine.check.baseline import Baseline


@dataclass(frozen=True, slots=True)
class Review:
    result: Result
    inventory: Inventory
    # Every finding, those that nobody has accepted, and those of them that are reported.
    items: Sequence[Item]
    standing: Sequence[Item]
    shown: Sequence[Item]


def review(settings: Settings, registry: Registry) -> Review:
    enabled = enabled_rules(registry, settings)
    baseline = _baseline(settings)
    reads = [kind for each in enabled for kind in each.rule.reads]
    inventory = read_inputs(settings, registry.kinds, reads)
    suppressions = Suppressions(settings, inventory.targets)
    crashes: list[Problem] = []
    autoscalers: list[Autoscaler] = []
    items: list[Item] = []
    for cluster in clusters_of(inventory, settings, registry.kinds):
        raised, crashed = run_rules(cluster, enabled, registry)
        own = items_of(cluster.target, raised, settings)
        suppressions.read_annotations(cluster, own)
        items += own
        crashes += crashed
        autoscalers.append(cluster.autoscaler)

    errors = [*inventory.errors, *crashes]
    _prepare(items if suppressions.need_locations else [], settings)
    standing = [item for item in items if not suppressions.hide(item)]
    idle = registry.rules.keys() - {each.rule.name for each in enabled if not crashes}
    coverage = Coverage(settings, inventory, registry.rules, idle)
    notices = [*inventory.notices, *autoscaler_notices(autoscalers)]
    if settings.write_baseline:
        baseline = _rewrite(baseline, standing, coverage, bool(errors), notices)
    new = [item for item in standing if not (baseline and baseline.hide(item))]
    shown = [item for item in new if item.raised.severity >= settings.min_severity]
    _prepare(shown, settings)
    values = proved_values(shown, settings, lambda fix: fix.edits[0].adds_annotation)

    about_suppressions: list[Diagnostic] = []
    for each in (each for each in enabled if each.rule.name == UNUSED):
        entries = baseline.entries if baseline else ()
        level = each.severity or each.rule.severity
        about_suppressions += unused(suppressions.all(), entries, coverage, level)
    findings = merged(
        [diagnose(item, values.get(item)) for item in shown]
        + [each for each in about_suppressions if each.severity >= settings.min_severity]
    )
    levels = [(item.raised.rule.name, item.raised.severity) for item in new]
    levels += [(each.rule, each.severity) for each in about_suppressions]
    fails = settings.fail_on is not None and any(level >= settings.fail_on for _, level in levels)
    if expired := sum(bool(entry.expired_on) for entry in suppressions.entries):
        notices.append(f"Expired, and no longer in force: {plural(expired, 'suppression')}.")
    summary = Summary(
        files=len({path for target in inventory.targets for path in target.files}),
        objects=sum(len(target.objects) + len(target.unread) for target in inventory.targets),
        targets=len(inventory.targets),
        other_files=inventory.other_files,
        hidden=dict(sorted(Counter(p for p in levels if p[1] < settings.min_severity).items())),
        autoscaler=describe_autoscalers(autoscalers),
        notices=tuple(notices),
        suppressed=len(items) - len(standing),
        baselined=len(standing) - len(new),
        fixable=_fixable(shown, is_risky=False),
        fixable_unsafely=_fixable(shown, is_risky=True),
    )
    result = Result(
        tuple(findings),
        tuple(dict.fromkeys(errors)),
        tuple(inventory.skipped),
        summary,
        tuple(each.rule for each in enabled),
        2 if errors else int(fails),
        settings.root,
    )
    return Review(result, inventory, items, new, shown)


def proved_values(
    items: Iterable[Item], settings: Settings, is_wanted: Callable[[Fix], bool]
) -> dict[Item, Fields]:
    """For findings in charts, the values that do what their fixes would."""
    groups: dict[Origin, dict[Item, Fix]] = {}
    for item in items:
        if item.origin and (fix := item.raised.finding.fix) and fix.edits and is_wanted(fix):
            groups.setdefault(item.origin, {})[item] = fix

    def prove(origin: Origin) -> dict[Item, Fields]:
        from k8slint.inputs.sources.helm import advice

        found = advice.proved_values(origin, list(groups[origin].values()))
        return {item: found[index] for index, item in enumerate(groups[origin]) if index in found}

    proved = in_parallel(prove, list(groups), settings, "Trying values")
    return {item: values for group in proved for item, values in group.items()}


def _fixable(items: Iterable[Item], is_risky: bool) -> int:
    return len(
        {
            (item.raised.rule.name, item.location)
            for item in items
            if (fix := item.raised.finding.fix)
            and bool(fix.risk) == is_risky
            and not (item.raised.finding.place.object.live or item.location.path == STANDARD_INPUT)
            and (not item.origin or item.origin.editable(item.raised.finding.place))
        }
    )


def _prepare(items: Iterable[Item], settings: Settings) -> None:
    origins = list(dict.fromkeys(item.origin for item in items if item.origin))
    in_parallel(lambda origin: origin.prepare(), origins, settings, "Finding lines")


def _baseline(settings: Settings) -> "Baseline | None":
    path = settings.write_baseline or settings.baseline
    if not path or (
        settings.write_baseline and not (os.path.exists(path) and os.path.getsize(path))
    ):
        return None
    from k8slint.engine.check.baseline import read_baseline

    return read_baseline(path)


def _rewrite(
    old: "Baseline | None",
    items: Sequence[Item],
    coverage: Coverage,
    failed: bool,
    notices: list[str],
) -> "Baseline | None":
    from k8slint.engine.check.baseline import read_baseline, write_baseline

    settings, path = coverage.settings, coverage.settings.write_baseline or ""
    if failed:
        notices.append(f"{path} was not written, since the check is incomplete.")
        return old
    least = min(settings.min_severity, settings.fail_on or settings.min_severity)
    # A note that an earlier run recorded stays, and so does all that this run did not look at.
    wanted = [item for item in items if (old and old.hide(item)) or item.raised.severity >= least]
    kept = [
        entry
        for entry in (old.entries if old else ())
        if not entry.is_used and not coverage.has_seen(entry)
    ]
    count = write_baseline(path, wanted, kept)
    is_in_use = settings.baseline and os.path.realpath(settings.baseline) == os.path.realpath(path)
    advice = (
        "" if is_in_use else " Name it with --baseline, or with `baseline` in the configuration."
    )
    notices.append(f"Wrote {plural(count, 'finding')} to {path}.{advice}")
    return read_baseline(path)
