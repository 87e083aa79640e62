"""`drain --against`."""

from collections.abc import Iterator
from dataclasses import asdict

from k8slint.core.differences import AutoscalerMove, EffectKind
from k8slint.core.wording import listed
from k8slint.reports.coverage import gap_lines
from k8slint.reports.json import dumps, errors_and_gaps, location_fields
from k8slint.reports.markup import bullets, escaped, markdown_table
from k8slint.reports.terminal import Painter, printable

_TITLES: dict[EffectKind, str] = {
    "loses_protection": "Loses protection",
    "starts_pinning": "Starts to pin nodes",
    "left_behind": "Stays on a node group",
    "stops_pinning": "Stops pinning nodes",
    "unread_annotations": "Annotations that stop being read",
}


def render_text(result: AutoscalerMove, colour: bool = False) -> str:
    paint, blocks = Painter(colour), []
    for title, rows in _sections(result):
        lines = [paint("bold", title)]
        for what, where, why, cure in rows:
            lines.append(printable(f"  {what}" + (f" ({where})" if where else "")))
            lines += [f"    {printable(each)}" for each in (why, cure and f"cure: {cure}") if each]
        blocks.append(lines)
    blocks.append([paint("bold", _headline(result)), *map(printable, _ending(result))])
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def render_markdown(result: AutoscalerMove) -> str:
    lines = ["## k8slint drain", "", escaped(_headline(result)), ""]
    for title, rows in _sections(result):
        lines += [f"### {title}", "", *markdown_table(("What", "Where", "Why", "Cure"), rows)]
    ending = [*(f"Could not check {each}" for each in result.errors), *_ending(result)]
    return "\n".join([*lines, *bullets(ending)]).rstrip() + "\n"


def render_json(result: AutoscalerMove) -> str:
    lists: dict[str, object] = {
        kind: [
            {
                **asdict(each.object),
                "target": each.target,
                "why": each.why,
                "cure": each.cure,
                "location": location_fields(each.location) if each.location else None,
            }
            for each in result.differences
            if each.kind == kind
        ]
        for kind in _TITLES
    }
    summary = {
        "autoscaler": result.autoscaler,
        "against": result.against,
        "notices": result.notices,
    }
    return dumps(
        {"version": 1, **lists, **errors_and_gaps(result.errors, result.gaps), "summary": summary}
    )


def _sections(result: AutoscalerMove) -> Iterator[tuple[str, list[tuple[str, str, str, str]]]]:
    """What is the same in several targets is told once."""
    has_several = len({each.target for each in result.differences}) > 1
    for kind, title in _TITLES.items():
        targets: dict[tuple[str, str, str, str], list[str]] = {}
        for each in (each for each in result.differences if each.kind == kind):
            where = f"{each.location.path}:{each.location.line}" if each.location else ""
            targets.setdefault((str(each.object), where, each.why, each.cure), []).append(
                each.target
            )
        rows = [
            (f"{what} in {listed(names, most=3)}" if has_several else what, where, why, cure)
            for (what, where, why, cure), names in targets.items()
        ]
        if rows:
            yield title, rows


def _headline(result: AutoscalerMove) -> str:
    counts = [f"{title}: {len(rows):,}." for title, rows in _sections(result)]
    change = (
        f"From {result.autoscaler} to {result.against}" if result.against else "With no workload"
    )
    return f"{change}. {' '.join(counts)}" if counts else f"{change}, nothing changes."


def _ending(result: AutoscalerMove) -> Iterator[str]:
    yield from gap_lines(result.gaps)
    yield from result.notices
