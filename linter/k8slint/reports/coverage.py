"""Describes how much was checked, what was not checked, and what to do about it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from k8slint.core.causes import CAUSES, Cause, counted
from k8slint.core.grouping import grouped
from k8slint.core.results import Coverage, Gap, Result, Summary
from k8slint.core.wording import plural

_HEADINGS = {"accepted": "Accepted as unchecked", "partial": "Checked in part"}
_NOT_CHECKED = "Not checked"


def checked_targets(summary: Summary) -> str:
    """Return words such as `214 of 247 targets, 3 of them only in part`."""
    coverage = summary.coverage
    total = summary.targets + coverage.unchecked + coverage.accepted
    words = plural(total, "target")
    if total > summary.targets:
        words = f"{summary.targets:,} of {words}"
    if coverage.partial:
        words += f", {coverage.partial:,} of them only in part"
    return words


def coverage_line(result: Result) -> str:
    """Return a line for CI formats, or nothing if there are only plain files and no gaps."""
    coverage = result.summary.coverage
    if coverage == Coverage():
        return ""
    parts = [f"Checked {checked_targets(result.summary)}"]
    if coverage.unchecked:
        causes = (counted(len(paths), cause) for cause, paths in coverage.unchecked_causes.items())
        parts.append(f"{coverage.unchecked:,} unchecked: {', '.join(causes)}")
    if coverage.accepted:
        parts.append(f"{coverage.accepted:,} accepted as unchecked")
    if coverage.files:
        parts.append(f"{plural(coverage.files, 'file')} not checked")
    return "; ".join(parts) + "."


def gap_lines(
    gaps: Sequence[Gap],
    unchecked: Mapping[Cause, Sequence[str]] | None = None,
    listed_elsewhere: Collection[Gap] = (),
) -> Iterator[str]:
    """Yield one line, with an example, for each cause of a gap that the user has not accepted.

    `unchecked` has the paths of the unchecked targets. It is needed to count targets that share a
    gap, and targets that have an error instead of a gap.
    """
    open_gaps = [gap for gap in gaps if gap.state != "accepted"]
    if unchecked is not None:
        failing = grouped((gap for gap in open_gaps if gap.fails), lambda gap: gap.cause)
        open_gaps = [gap for gap in open_gaps if not (gap.fails and gap.cause in unchecked)]
        for cause, paths in unchecked.items():
            if cause in failing:
                yield from _cause_line(_NOT_CHECKED, len(paths), failing[cause], listed_elsewhere)
            else:
                yield _with_example(_NOT_CHECKED, len(paths), cause, f"{paths[0]} (see the error)")
    groups = grouped(open_gaps, lambda gap: (not gap.fails, _heading(gap), gap.cause))
    for (_, heading, _), group in sorted(groups.items()):
        yield from _cause_line(heading, len(group), group, listed_elsewhere)


def _cause_line(
    heading: str, count: int, gaps: Sequence[Gap], listed_elsewhere: Collection[Gap]
) -> Iterator[str]:
    for gap in gaps:
        if gap not in listed_elsewhere:
            yield _with_example(heading, count, gap.cause, f"{gap.path}: {gap.reason}")
            return


def _with_example(heading: str, count: int, cause: Cause, example: str) -> str:
    if count == 1:
        return f"{heading}: {example}"
    return f"{heading}: {counted(count, cause)}, such as {example}"


def all_gap_lines(gaps: Sequence[Gap], failed: Iterable[tuple[Cause, str]] = ()) -> Iterator[str]:
    """Yield every gap under its cause. Gaps that fail the run come last, where they are seen.

    `failed` has the cause and the path of each target that has an error instead of a gap.
    """
    errors = (Gap(path, "see the error above", cause, fails=True) for cause, path in failed)
    groups = grouped([*gaps, *errors], lambda gap: (gap.fails, _heading(gap), gap.cause))
    for (_, heading, cause), group in sorted(groups.items()):
        yield f"{heading} [{cause}]: {group[0].help}."
        yield from (f"  - {gap.path}: {gap.reason}" for gap in group)


def _heading(gap: Gap) -> str:
    if gap.cause == "unread" and gap.state == "unchecked" and not gap.fails:
        return "Not checked (possibly unused)"
    return _HEADINGS.get(gap.state, _NOT_CHECKED)


def unchecked_advice(coverage: Coverage) -> str:
    """Return what to do about the most common cause of unchecked targets."""
    advice = f"The run fails because {plural(coverage.unchecked, 'target')} could not be checked."
    for cause, paths in list(coverage.unchecked_causes.items())[:1]:
        advice += f" For {counted(len(paths), cause)}, {CAUSES[cause].fix_hint}."
    return f"{advice} To accept unchecked targets for now, run `k8slint init`."


def describe_gap(gap: Gap) -> str:
    return f"{gap.reason} [{gap.cause}]; {gap.help}"
