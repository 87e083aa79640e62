"""Rules and their findings, before the engine has turned key paths into lines."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

from k8slint.core.objects import Edit, GroupKind, Place


class Severity(IntEnum):
    NOTE = 1
    WARNING = 2
    ERROR = 3

    @property
    def word(self) -> str:
        return self.name.lower()


SEVERITIES = {severity.word: severity for severity in reversed(Severity)}


# What kind of mistake a finding shows. Exploring uses it to decide whether a chart has a bug.
Mistake = Literal[
    "other",
    # The objects are valid, but the chart's user chose settings that do not work.
    "user setting",
    # An autoscaler or a PDB has no workload, and none has a similar kind or similar labels.
    "no workload",
    # An autoscaler or a PDB refers to its workload incorrectly.
    "wrong reference",
    # Several objects claim the same pods or target. Any of them could be the one reported.
    "conflict",
    # A selector matches pods that it should not, as well as those that it is meant for.
    "wide selector",
    # A field names a container, an object or an API version that does not exist.
    "unknown name",
    # A field does not exist, or contradicts other fields.
    "wrong field",
    "wrong value",
    "repeated key",
]


@dataclass(frozen=True, slots=True)
class Related:
    """Another place that a finding involves."""

    place: Place
    message: str


@dataclass(frozen=True, slots=True)
class Fix:
    """Edits that resolve a finding. They are applied together or not at all."""

    title: str
    edits: Sequence[Edit]
    # What could go wrong, if the fix makes a decision for the user. A fix with a risk is unsafe.
    risk: str = ""
    # Which deployed fields may change. Most fixes edit those fields. A fix that edits Helm values,
    # or the syntax of a file, cannot name them.
    changes: Literal["edited fields", "no field", "any field"] = "edited fields"


@dataclass(frozen=True, slots=True)
class Finding:
    """A problem that a rule has found in one field."""

    place: Place
    message: str
    # A few words that are shown next to the marked line.
    label: str = ""
    consequence: str = ""
    help: str = ""
    related: Sequence[Related] = ()
    # This is set only if it differs from the rule's level.
    severity: Severity | None = None
    # This distinguishes one rule's findings on one object. It must not change when lines move.
    key: str = ""
    # A rule silences another's finding when they share a cause. The default cause is the place.
    causes: Sequence[Hashable] = ()
    fix: Fix | None = None
    # The fields below are for the built-in rules. They are not part of the plugin API.
    # Deleting another object can cause this finding, even if the reported object is unchanged.
    is_about_absence: bool = False
    mistake: Mistake = "other"
    # These are tried in order if `fix` cannot be applied, as when a chart has no value for it.
    other_fixes: Sequence[Fix] = ()


@dataclass(frozen=True, eq=False, slots=True)
class Rule:
    """A check, with its name, its default level and its documentation."""

    name: str
    severity: Severity
    # The text is Markdown, and its first paragraph is the summary.
    documentation: str
    check: Callable[..., Iterable[Finding]]
    silences: Sequence[str] = ()
    # A JSON Schema, for a rule that takes options.
    options: Mapping[str, Any] | None = None
    reads: Sequence[GroupKind] = ()
    # The rule runs only if `--select` or the configuration names it.
    is_opt_in: bool = False
    # The rule also checks the renders that k8slint makes when it explores a chart's values.
    is_explored: bool = False

    @property
    def summary(self) -> str:
        return " ".join(self.documentation.partition("\n\n")[0].split())
