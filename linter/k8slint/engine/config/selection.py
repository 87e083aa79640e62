"""Which rules run, at what level and with what options."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from k8slint.core.findings import SEVERITIES, Rule, Severity
from k8slint.core.objects import Place
from k8slint.core.results import UsageError
from k8slint.core.settings import Settings
from k8slint.core.values import mapping, sequence
from k8slint.core.wording import unknown_name
from k8slint.engine.plugins.registry import Registry, describe
from k8slint.inputs.syntax.locations import locate


@dataclass(frozen=True, slots=True)
class Enabled:
    rule: Rule
    # For all its findings, if the configuration says so.
    severity: Severity | None
    # After the cluster, in the call of its check.
    arguments: tuple[Mapping[str, Any], ...]


def enabled_rules(registry: Registry, settings: Settings) -> list[Enabled]:
    for name in (*(settings.select or ()), *settings.ignore):
        if name not in registry.rules:
            raise UsageError(unknown_name("rule", name, registry.rules))
    if settings.select == ():
        raise UsageError("--select names no rule")
    if settings.configuration:
        _check_names(settings.configuration, registry)
    enabled = []
    for name, rule in registry.rules.items():
        place = settings.configuration.at("rules", name) if settings.configuration else None
        stated = place.value if place else None
        level = stated.get("severity") if type(stated) is dict else stated
        is_on = level not in ("off", False) if settings.select is None else name in settings.select
        if is_on and name not in settings.ignore:
            enabled.append(Enabled(rule, SEVERITIES.get(str(level)), _options(rule, place)))
    return enabled


def _check_names(configuration: Place, registry: Registry) -> None:
    named = [
        (name, configuration.at("rules", name)) for name in mapping(configuration.at("rules").value)
    ]
    for place in (entry.at("rule") for entry in configuration.at("suppress").mappings()):
        names = [place.value] if type(place.value) is str else sequence(place.value)
        named += [(name, place) for name in names if "*" not in name]
    for name, place in named:
        if name not in registry.rules:
            at = locate(place)
            raise UsageError(unknown_name("rule", name, registry.rules), at.path, at.line)


def _options(rule: Rule, place: Place | None) -> tuple[Mapping[str, Any], ...]:
    given = mapping(place.at("options").value) if place else {}
    if rule.options is None and not given:
        return ()
    from k8slint.engine.config.schemas import Violation, refuse, validator_of, violations

    if rule.options is None and place:
        refuse([Violation(place.at("options"), "is given, but this rule takes none")])
    schema = dict(rule.options or {})
    try:
        validator = validator_of(schema)
        validator.check_schema(schema)
        properties = schema.get("properties", {}).items()
        options = {key: p["default"] for key, p in properties if "default" in mapping(p)} | dict(
            given
        )
        found = violations(validator, place.at("options"), options) if place else []
        is_valid = validator.is_valid(options)
    except Exception as error:
        cause = describe(error).partition("\n")[0]
        raise UsageError(
            f"rule '{rule.name}' has a broken schema for its options: {cause}"
        ) from error
    refuse(found)
    if not is_valid:
        raise UsageError(f"rule '{rule.name}' needs `options` under `rules` in the configuration")
    return (options,)
