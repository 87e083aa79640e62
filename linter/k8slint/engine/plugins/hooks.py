"""The hooks that a plugin can implement, and the `@rule` decorator."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import cleandoc
from typing import Any

import pluggy

from k8slint.core.findings import Finding, Rule, Severity
from k8slint.core.objects import GroupKind
from k8slint.core.results import Format
from k8slint.model.kinds import WorkloadKind

hookimpl = pluggy.HookimplMarker("k8slint")
_hookspec = pluggy.HookspecMarker("k8slint")

RULE_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")

_RuleFunction = Callable[..., Iterable[Finding]]


def rule(
    name: str,
    severity: Severity,
    *,
    silences: Sequence[str] = (),
    options: Mapping[str, Any] | None = None,
    reads: Sequence[GroupKind] = (),
    opt_in: bool = False,
    explored: bool = False,
) -> Callable[[_RuleFunction], Rule]:
    """Turn a function that takes a `Cluster` into a rule. Its Markdown docstring documents it.

    `silences` names rules whose findings are dropped if this rule reports the same cause at the
    same or a higher level.
    `options` is a JSON Schema; the function then gets the configured options as a second argument.
    `reads` names kinds to parse completely at the start. For CRDs, this keeps their schemas.
    `opt_in` keeps the rule off until `--select` or the configuration names it.
    `explored` also runs the rule when a chart's values are explored. It is for built-in rules only.
    """
    if not RULE_NAME.fullmatch(name):
        raise ValueError(f"rule name '{name}' must be lower-case words joined by hyphens")
    if not isinstance(severity, Severity):
        raise TypeError(f"the `severity` of rule '{name}' must be a Severity")
    if not all(type(kind) is tuple and len(kind) == 2 for kind in reads):
        raise TypeError(f"`reads` of rule '{name}' must list (group, kind) pairs")

    def decorate(check: _RuleFunction) -> Rule:
        return Rule(
            name,
            severity,
            cleandoc(check.__doc__ or name).strip(),
            check=check,
            silences=tuple(silences),
            options=options,
            reads=tuple(reads),
            is_opt_in=opt_in,
            is_explored=explored,
        )

    return decorate


@_hookspec
def k8slint_rules() -> Iterable[Rule]:
    """Return rules made with `@rule`."""
    return ()


@_hookspec
def k8slint_workload_kinds() -> Iterable[WorkloadKind]:
    """Return the kinds of object that create pods."""
    return ()


@_hookspec
def k8slint_formats() -> Iterable[Format]:
    """Return output formats for `check`."""
    return ()
