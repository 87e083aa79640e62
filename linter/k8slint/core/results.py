"""The results of a run, as reports and calling programs receive them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from k8slint.core.causes import CAUSES, Cause
from k8slint.core.findings import Rule, Severity
from k8slint.core.objects import Location, Object, title
from k8slint.core.values import Fields

# "accepted" is unchecked, but the user has accepted that. "left-out" is never deployed on its own.
State = Literal["checked", "partial", "unchecked", "accepted", "left-out"]


@dataclass(frozen=True, slots=True)
class ObjectName:
    """The kind, namespace and name of a Kubernetes object."""

    kind: str
    namespace: str | None
    name: str

    def __str__(self) -> str:
        return title(self.kind, self.namespace, self.name)


def name_of(obj: Object) -> ObjectName:
    return ObjectName(obj.kind, obj.namespace, obj.name)


@dataclass(frozen=True, slots=True)
class RelatedLocation:
    """Another line that helps to explain a finding."""

    message: str
    object: ObjectName
    location: Location


class Replacement(NamedTuple):
    """Whole lines of a file, and the lines that replace them. Each line keeps its line ending."""

    path: str
    # The number of the first old line.
    line: int
    # This is empty only if the file is empty.
    old: tuple[str, ...]
    new: tuple[str, ...]


class Suggestion(NamedTuple):
    """The edits that `--fix` would make for one finding. A second check has confirmed them."""

    title: str
    # For an unsafe fix, this says what could go wrong.
    risk: str
    replacements: tuple[Replacement, ...]


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """A finding with its rule, its level and its line."""

    rule: str
    severity: Severity
    message: str
    label: str
    consequence: str
    help: str
    object: ObjectName
    location: Location
    related: tuple[RelatedLocation, ...]
    targets: tuple[str, ...]
    fingerprint: str
    # The line that the owner should edit. For a chart, it is often in a values file.
    edit_at: Location
    # These are the lines to edit for the finding's other targets, where they differ.
    other_edits: tuple[Location, ...] = ()
    # These are the owners of `edit_at`, from the CODEOWNERS file.
    owners: tuple[str, ...] = ()
    # This is set only for the formats that show fixes.
    suggestion: Suggestion | None = None
    # For a chart, these values fix the finding. A second render has confirmed that.
    values: Fields | None = None
    # If a vendor's chart has no such values, this post-renderer or Kustomize patch fixes it.
    patch: Fields | None = None
    # These objects are also involved, but `related` has no room for them.
    more_objects: tuple[ObjectName, ...] = ()
    # These are the names that the finding's object has in the other targets.
    other_objects: tuple[ObjectName, ...] = ()
    # These are the environments of the finding's targets.
    environments: tuple[str, ...] = ()
    # If exploring a chart found the fault, these are the fewest values that trigger it.
    when: tuple[str, ...] = ()


class Exploration(NamedTuple):
    """The switches that k8slint tried in one chart."""

    target: str
    # A baseline identifies the chart by this name.
    identity: str
    switches: Sequence[str]
    # These autoscaler and PDB templates were never rendered.
    unreached: Sequence[str]
    renders: int
    is_whole: bool


@dataclass(frozen=True, slots=True)
class Problem:
    """An error that prevented part of the check."""

    path: str | None
    line: int | None
    message: str

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


@dataclass(frozen=True, slots=True)
class ListedTarget:
    """One target, with the fields that `--list-targets --format json` prints."""

    name: str
    made_of: str
    cluster: str | None
    environment: str | None
    parent: str | None
    namespace: str | None
    partial: bool
    objects: int
    files: Sequence[str]


class TargetList(NamedTuple):
    targets: Sequence[ListedTarget]
    explorations: Sequence[Exploration]
    gaps: Sequence["Gap"]
    errors: Sequence[Problem]
    notices: Sequence[str]


class InputError(Exception):
    """A file cannot be read, or a target cannot be rendered. The rest of the run continues."""

    def __init__(
        self,
        message: str,
        path: str | None = None,
        line: int | None = None,
        *,
        cause: Cause = "render-failed",
    ) -> None:
        super().__init__(message)
        self.problem = Problem(path, line, message)
        # If the error leaves a target unchecked, the summary counts it under this cause.
        self.cause = cause


class UsageError(Exception):
    """The run cannot start, because an option, the configuration or a plugin is wrong."""

    def __init__(
        self,
        message: str,
        path: str | None = None,
        line: int | None = None,
        more: Sequence[Problem] = (),
    ) -> None:
        self.problems = (Problem(path, line, message), *more)
        super().__init__("\n".join(map(str, self.problems)))


@dataclass(frozen=True, slots=True)
class Gap:
    """Something that may hold manifests and was not checked."""

    path: str
    reason: str
    cause: Cause
    # The state of the target or file that has this gap, and whether it fails the run.
    state: State = "unchecked"
    fails: bool = False

    @property
    def help(self) -> str:
        return CAUSES[self.cause].fix_hint


@dataclass(frozen=True, slots=True)
class Coverage:
    """How many releases, overlays and applications ended in each state."""

    checked: int = 0
    partial: int = 0
    unchecked: int = 0
    accepted: int = 0
    # This many files may hold objects, but were not checked.
    files: int = 0
    # The path of each unchecked target, by cause. The most common cause is first.
    unchecked_causes: Mapping[Cause, Sequence[str]] = field(default_factory=dict)
    # The cause and the path of each unchecked target that has an error.
    failed: Sequence[tuple[Cause, str]] = ()


class Statistics(NamedTuple):
    """The number of findings that are shown, with the largest count first."""

    rules: Mapping[str, int]
    owners: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Summary:
    """The counts and notices at the end of a report."""

    files: int
    objects: int
    targets: int
    # YAML and JSON files that hold no Kubernetes object.
    other_files: int
    # The number of findings below `--min-severity`, by rule and level.
    hidden: Mapping[tuple[str, Severity], int]
    autoscaler: str
    notices: tuple[str, ...]
    # The rules whose hidden findings fail the run.
    failing_hidden_rules: tuple[str, ...] = ()
    suppressed: int = 0
    baselined: int = 0
    fixable: int = 0
    fixable_unsafely: int = 0
    coverage: Coverage = field(default_factory=Coverage)
    # These are the `notices` that only `--verbose` prints.
    routine_notices: tuple[str, ...] = ()
    is_autoscaler_assumed: bool = False
    # The number of findings that `--owner` left out.
    of_other_owners: int = 0
    # This is set with `--statistics`.
    statistics: Statistics | None = None


@dataclass(frozen=True, slots=True)
class NewlyPinning:
    """A workload that blocks the removal of its nodes after a change, and did not before."""

    object: ObjectName
    target: str
    why: str


@dataclass(frozen=True, slots=True)
class Comparison:
    """The effects of a change, apart from the findings that it adds."""

    reference: str
    # The commit that the tree was compared with.
    base: str
    # The resolved findings have the locations that they had in that commit.
    cured: tuple[Diagnostic, ...]
    # This many findings in the same targets existed before the change.
    older: int
    newly_unchecked: tuple[Gap, ...]
    newly_pinning: tuple[NewlyPinning, ...]


@dataclass(frozen=True, slots=True)
class Result:
    """Everything that one check has found."""

    findings: tuple[Diagnostic, ...]
    errors: tuple[Problem, ...]
    skipped: tuple[Gap, ...]
    summary: Summary
    # The rules that ran.
    rules: tuple[Rule, ...]
    # This is 0 if the run passes, 1 if findings fail it, and 2 if the check is incomplete.
    exit_status: int
    # The repository's folder, relative to the working directory.
    root: str = "."
    fixes: tuple["FixOutcome", ...] = ()
    # This is set with --since, and `findings` then holds only the new findings.
    comparison: Comparison | None = None


@dataclass(frozen=True, slots=True)
class FixOutcome:
    """What `--fix` did about one finding."""

    rule: str
    object: ObjectName
    # Where the finding was, before any edit.
    location: Location
    # The line that was edited, or that the owner should edit.
    edit_at: Location
    title: str
    # This is "fixed", "values" if the user must add values to a chart, or "left" if not fixed.
    state: str
    # For an unsafe fix, this says what could go wrong.
    risk: str = ""
    # This says why the finding was not fixed.
    reason: str = ""
    values: Fields | None = None
    target: str = ""


@dataclass(frozen=True, slots=True)
class Format:
    """An output format, for `--format` and `--report`."""

    name: str
    render: Callable[[Result], str]
