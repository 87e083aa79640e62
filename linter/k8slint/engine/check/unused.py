"""The findings of `unused-suppression`. The engine creates them, as they depend on all targets."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from k8slint.core.findings import Finding
from k8slint.core.grouping import grouped
from k8slint.core.objects import Location
from k8slint.core.targets import Target
from k8slint.core.wording import unknown_name
from k8slint.engine.check.baseline_entries import BaselineEntry
from k8slint.engine.check.checked_scope import CheckedScope
from k8slint.engine.check.engine_rules import subject_at
from k8slint.engine.check.matches import Identity, Match
from k8slint.engine.check.suppression import Suppression, Suppressions
from k8slint.engine.config.selection import EnabledRule
from k8slint.inputs.syntax.locations import locate

UNUSED = "unused-suppression"

_NO_TARGET = Target(name="")


class _Explanation(NamedTuple):
    message: str
    help: str


def unused_suppressions(
    suppressions: Suppressions, scope: CheckedScope, enabled: EnabledRule
) -> Iterator[Match]:
    if all(suppression.is_used for suppression in suppressions.all()):
        return
    # An annotation in a base is read once for each overlay. It is used if any overlay uses it.
    by_location = grouped(
        suppressions.all(), lambda suppression: (str(suppression.locate()), suppression.rule)
    )
    for copies in by_location.values():
        if any(suppression.is_used for suppression in copies):
            continue
        first = copies[0]
        if explanation := _why_unused(first, scope):
            yield _match(first.locate(), first.rule, explanation, scope, enabled)


def unused_entries(
    entries: Iterable[BaselineEntry], scope: CheckedScope, enabled: EnabledRule
) -> Iterator[Match]:
    for entry in entries:
        if not entry.is_used and entry.place and scope.would_have_found(entry):
            identity = entry.identity
            where = f" in {identity.environment}" if identity.environment else ""
            explanation = _Explanation(
                f"the baseline entry for `{identity.rule}` on {identity.object}{where} "
                "matches no finding",
                "update the baseline with --write-baseline",
            )
            yield _match(locate(entry.place), identity.rule, explanation, scope, enabled)


def _why_unused(suppression: Suppression, scope: CheckedScope) -> _Explanation | None:
    rule = suppression.rule
    form = suppression.form
    if suppression.expired_on:
        return _Explanation(
            f"this suppression expired on {suppression.expired_on}",
            "remove it, or set `expires` to a later date",
        )
    if form != "entry" and not rule:
        if form == "comment":
            fix_hint = "write `# k8slint: ignore[RULE] reason`"
        else:
            fix_hint = "list the rules to ignore, separated by commas"
        return _Explanation(f"this {form} names no rule, so it suppresses nothing", fix_hint)
    if form != "entry" and rule not in scope.known_rules:
        return _Explanation(
            f"this {form} names an unknown rule, so it suppresses nothing",
            unknown_name("rule", rule, scope.known_rules),
        )
    if _may_be_needed(suppression, scope):
        return None
    what = f"`{rule}` finding" if rule else "finding"
    return _Explanation(
        f"this {form} matches no {what}", "remove it, or move it to where the finding is shown"
    )


def _may_be_needed(suppression: Suppression, scope: CheckedScope) -> bool:
    """Return whether a suppression may be meant for a finding that this run could not see."""
    names = suppression.rule.split(",")
    if UNUSED in names:
        return True  # It may be meant for findings that are created after this point.
    if not suppression.rule or "*" in suppression.rule:
        may_be_disabled = scope.has_disabled_default_rule
        may_be_explored = True
    else:
        may_be_disabled = any(name in scope.disabled_rules for name in names)
        rules = (scope.known_rules[name] for name in names if name in scope.known_rules)
        may_be_explored = any(rule.is_explored for rule in rules)
    ledger = scope.inventory.ledger
    return (
        may_be_disabled
        or scope.has_errors
        or (may_be_explored and scope.has_unexplored_chart(suppression.source))
        or ledger.missed(suppression.source)
        or (suppression.form == "entry" and ledger.missed_any)
        or (suppression.needs_whole_run and not scope.is_whole)
    )


def _match(
    location: Location,
    rule: str,
    explanation: _Explanation,
    scope: CheckedScope,
    enabled: EnabledRule,
) -> Match:
    subject = subject_at(location, "Suppression", rule)
    source = scope.inventory.run.stored_path(location.path)
    return Match(
        target=_NO_TARGET,
        rule=enabled.rule,
        finding=Finding(subject.at(), explanation.message, help=explanation.help),
        severity=enabled.severity or enabled.rule.severity,
        identity=Identity(source=source, rule=UNUSED, object=rule, key=""),
    )
