"""Decides which rules run, at what level and with what options."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from k8slint.core.findings import SEVERITIES, Rule, Severity
from k8slint.core.objects import Place
from k8slint.core.results import UsageError
from k8slint.core.settings import Settings
from k8slint.core.targets import Target
from k8slint.core.values import mapping, one_or_more
from k8slint.core.wording import unknown_name
from k8slint.engine.plugins.registry import BUILT_IN, Registry, describe
from k8slint.inputs.syntax.locations import locate


@dataclass(frozen=True, eq=False, slots=True)
class RuleSetting:
    """The level and the options that the configuration gives a rule."""

    # The level of all the rule's findings, if the configuration sets one.
    severity: Severity | None
    # The arguments that the rule's check receives after the cluster.
    arguments: tuple[Mapping[str, Any], ...]


class EnabledRule(NamedTuple):
    rule: Rule
    # The setting is None if the rule is off, except where an override turns it on.
    setting: RuleSetting | None
    # Each override has patterns for its targets, and a setting. The last one that matches wins.
    overrides: Sequence[tuple[Sequence[str], RuleSetting | None]] = ()
    is_built_in: bool = True

    @property
    def severity(self) -> Severity | None:
        return self.setting.severity if self.setting else None

    @property
    def is_on_everywhere(self) -> bool:
        return all((self.setting, *(setting for _, setting in self.overrides)))

    def by_setting(self, targets: Sequence[Target]) -> dict[RuleSetting, set[Target]]:
        """Group the targets by the rule's setting for them. Omit those for which it is off."""
        if not self.overrides:
            return {self.setting: set(targets)} if self.setting else {}
        found: dict[RuleSetting, set[Target]] = {}
        for target in targets:
            matching = (
                override
                for globs, override in reversed(self.overrides)
                if target.is_named_by(globs)
            )
            if setting := next(matching, self.setting):
                found.setdefault(setting, set()).add(target)
        return found


def enabled_rules(registry: Registry, settings: Settings) -> list[EnabledRule]:
    for name in (*(settings.select or ()), *settings.ignore):
        if name not in registry.rules:
            raise UsageError(unknown_name("rule", name, registry.rules))
    if settings.select == ():
        raise UsageError("--select names no rule; `k8slint rules` lists the names")
    if settings.select and set(settings.select) <= set(settings.ignore):
        raise UsageError("--ignore turns off every rule that --select names, so no rule would run")
    if settings.configuration:
        _check_names(settings.configuration, registry)
    enabled = []
    overrides = list(_overrides(settings))
    for name, rule in registry.rules.items():
        if name in settings.ignore or not (settings.select is None or name in settings.select):
            continue
        top_level = [settings.configuration.at("rules", name)] if settings.configuration else []
        setting = _setting(rule, top_level, is_selected=bool(settings.select))
        rule_overrides = [
            (globs, _setting(rule, [*top_level, rules.at(name)], is_selected=False))
            for globs, rules in overrides
            if name in rules.value
        ]
        if setting or any(override for _, override in rule_overrides):
            enabled.append(
                EnabledRule(rule, setting, rule_overrides, registry.plugin_of[name] == BUILT_IN)
            )
    return enabled


def _overrides(settings: Settings) -> Iterator[tuple[Sequence[str], Place]]:
    if settings.configuration:
        for entry in settings.configuration.at("overrides").mappings():
            yield one_or_more(entry.value["target"]), entry.at("rules")
    for target in settings.collect.targets:
        if target.rules:
            yield [glob.escape(target.name)], target.rules


def _setting(rule: Rule, places: Sequence[Place], is_selected: bool) -> RuleSetting | None:
    """Return a rule's setting from the last of the places, or None if the rule is off.

    If the last place has no options, the options of an earlier place apply.
    """
    stated = places[-1].value if places else None
    level = stated.get("severity") if type(stated) is dict else stated
    is_off = level in ("off", False) or (rule.is_opt_in and stated is None)
    if is_off and not is_selected:
        return None
    with_options = [place for place in places if place.at("options").value] or places
    options = _options(rule, with_options[-1] if with_options else None)
    return RuleSetting(SEVERITIES.get(str(level)), options)


def _check_names(configuration: Place, registry: Registry) -> None:
    entries = [
        entry for key in ("overrides", "targets") for entry in configuration.at(key).mappings()
    ]
    rule_maps = [entry.at("rules") for entry in (configuration, *entries)]
    named = [(name, rules.at(name)) for rules in rule_maps for name in mapping(rules.value)]
    for place in (entry.at("rule") for entry in configuration.at("suppress").mappings()):
        named += [(name, place) for name in one_or_more(place.value) if "*" not in name]
    for name, place in named:
        if name not in registry.rules:
            location = locate(place)
            message = unknown_name("rule", name, registry.rules)
            raise UsageError(message, location.path, location.line)


def _options(rule: Rule, place: Place | None) -> tuple[Mapping[str, Any], ...]:
    given = mapping(place.at("options").value) if place else {}
    if rule.options is None and not given:
        return ()
    from k8slint.engine.config.schemas import Violation, refuse, validator_of, violations

    if rule.options is None and place:
        refuse([Violation(place.at("options"), "is set, but this rule has no options")])
    schema = dict(rule.options or {})
    try:
        validator = validator_of(schema)
        validator.check_schema(schema)
        properties = schema.get("properties", {}).items()
        options = {
            key: subschema["default"]
            for key, subschema in properties
            if "default" in mapping(subschema)
        }
        options.update(given)
        found = violations(validator, place.at("options"), options) if place else []
        is_valid = validator.is_valid(options)
    except Exception as error:
        cause = describe(error).partition("\n")[0]
        raise UsageError(
            f"rule '{rule.name}' has an invalid schema for its options: {cause}"
        ) from error
    refuse(found)
    if not is_valid:
        raise UsageError(f"rule '{rule.name}' needs `options` under `rules` in the configuration")
    return (options,)
