"""What a plugin provides, and how it writes a rule."""

import re
from collections.abc import Callable, Iterable, Sequence
from textwrap import dedent

import pluggy

from k8slint.core.findings import Finding, Rule, Severity
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import WorkloadKind

hookimpl = pluggy.HookimplMarker("k8slint")
_hookspec = pluggy.HookspecMarker("k8slint")

RULE_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")

Check = Callable[[Cluster], Iterable[Finding]]


def rule(name: str, severity: Severity, *, silences: Sequence[str] = ()) -> Callable[[Check], Rule]:
    """Make a rule of a function. Its docstring, in Markdown, is the rule's documentation.

    `silences` names rules whose findings are dropped where this one reports the same cause.
    """
    if not RULE_NAME.fullmatch(name):
        raise ValueError(f"rule name '{name}' must be lower-case words joined by hyphens")

    def decorate(check: Check) -> Rule:
        first, _, rest = (check.__doc__ or name).strip().partition("\n")
        return Rule(name, severity, f"{first}\n{dedent(rest)}".strip(), check, tuple(silences))

    return decorate


@_hookspec
def k8slint_rules() -> Iterable[Rule]:
    """Return rules made with `@rule`."""
    return ()


@_hookspec
def k8slint_workload_kinds() -> Iterable[WorkloadKind]:
    """Return kinds of object that yield pods."""
    return ()
