"""Loads plugins, the built-in rules among them, and gathers what they provide."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import TypeVar

import pluggy

from k8slint.core.findings import Rule
from k8slint.core.results import UsageError
from k8slint.engine import hooks
from k8slint.model.kinds import WorkloadKind
from k8slint.model.table import KNOWN_KINDS
from k8slint.model.workloads import Kinds

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Registry:
    rules: Mapping[str, Rule]
    # The plugin that each rule came from.
    plugin_of: Mapping[str, str]
    kinds: Kinds


def load_plugins() -> Registry:
    manager = pluggy.PluginManager("k8slint")
    manager.add_hookspecs(hooks)
    for entry in sorted(entry_points(group="k8slint"), key=lambda entry: entry.name):
        try:
            manager.register(entry.load(), entry.name)
            manager.check_pending()
        except Exception as error:
            raise UsageError(f"plugin '{entry.name}' failed to load: {describe(error)}") from error

    rules: dict[str, Rule] = {}
    plugin_of: dict[str, str] = {}
    for plugin, rule in _provided(manager.hook.k8slint_rules, Rule):
        if rule.name in rules:
            raise UsageError(
                f"plugins '{plugin_of[rule.name]}' and '{plugin}' both define rule '{rule.name}'"
            )
        rules[rule.name], plugin_of[rule.name] = rule, plugin
    if not rules:
        raise UsageError("no rules were found; install k8slint with pip and run that")
    kinds = {kind.group_kind: kind for kind in KNOWN_KINDS}
    for _, kind in _provided(manager.hook.k8slint_workload_kinds, WorkloadKind):
        kinds[kind.group_kind] = kind
    return Registry(rules, plugin_of, kinds)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _provided(hook: pluggy.HookCaller, wanted: type[T]) -> Iterator[tuple[str, T]]:
    # Each is called alone, so that a failure can be laid at its door.
    for implementation in hook.get_hookimpls():
        plugin = implementation.plugin_name
        try:
            items = list(implementation.function() or ())  # type: ignore[call-overload]
        except Exception as error:
            raise UsageError(
                f"plugin '{plugin}' failed in {hook.name}: {describe(error)}"
            ) from error
        for item in items:
            if not isinstance(item, wanted):
                found = type(item).__name__
                raise UsageError(
                    f"plugin '{plugin}': {hook.name} gave a {found}, not a {wanted.__name__}"
                )
            yield plugin, item
