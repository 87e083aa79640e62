"""Describes what `--fix` did, or what `--diff` would do."""

from collections.abc import Iterator, Sequence

from k8slint.core.grouping import grouped
from k8slint.core.results import FixOutcome
from k8slint.core.values import Fields, merged
from k8slint.core.wording import plural
from k8slint.core.yaml_text import block
from k8slint.reports.details import line_of


def fix_lines(fixes: Sequence[FixOutcome], verb: str = "Fixed") -> Iterator[str]:
    for state, heading in (("fixed", f"{verb} {{}}:"), ("left", "Could not fix {}:")):
        # A fix to a base is listed once, however many overlays use the base.
        lines = list(dict.fromkeys(_line(fix) for fix in fixes if fix.state == state))
        if lines:
            yield heading.format(plural(len(lines), "finding"))
            yield from lines
    by_target = grouped((fix for fix in fixes if fix.state == "values"), lambda fix: fix.target)
    for target, group in by_target.items():
        values: Fields = {}
        yield f"Add these values for {target} by hand, because {group[0].reason}:"
        for fix in group:
            values = merged(values, fix.values or {})
            yield f"  # {fix.rule}, {fix.object}: {fix.title}{_risk(fix)}"
        yield from (f"  {line}" for line in block(values))


def _line(fix: FixOutcome) -> str:
    at = fix.edit_at if fix.state == "fixed" else fix.location
    ending = f", because {fix.reason}" if fix.reason else _risk(fix)
    what = "" if fix.reason else f": {fix.title}" + (f", by editing `{at.key}`" if at.key else "")
    return f"  - {line_of(at)}: {fix.rule}{what}{ending}"


def _risk(fix: FixOutcome) -> str:
    return f" (risk: {fix.risk})" if fix.risk else ""
