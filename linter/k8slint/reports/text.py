"""The `text` format shows each finding with its lines, as a compiler does."""

from collections.abc import Iterator, Sequence

from k8slint.core.grouping import Wording, grouped_by_wording
from k8slint.core.objects import Excerpt, Location
from k8slint.core.results import Diagnostic, Result
from k8slint.core.wording import listed, plural
from k8slint.core.yaml_text import block
from k8slint.reports.details import line_of, origin_notes, target_note, when_note
from k8slint.reports.fixes import fix_lines
from k8slint.reports.summary import summary_lines
from k8slint.reports.terminal import (
    DEFAULT_DISPLAY,
    Display,
    Painter,
    paragraphs,
    printable,
    width_of,
)

_MOST_RELATED = 4
_MOST_COPIES = 10


def render(result: Result, display: Display = DEFAULT_DISPLAY) -> str:
    paint = Painter(display.colour)
    blocks = [list(_finding(first, copies, paint)) for first, *copies in _folded(result.findings)]
    if result.fixes:
        blocks.append(list(map(printable, fix_lines(result.fixes))))
    if not display.quiet:
        first, *rest = summary_lines(result, display.verbose)
        blocks.append([paint("bold", first), *map(printable, rest)])
    return paragraphs(blocks)


def _folded(findings: Sequence[Diagnostic]) -> list[list[Diagnostic]]:
    """Return groups of findings that say the same thing about copies of an object.

    Copies either come from one line, or have the same kind and name in several files.
    """
    groups: list[list[Diagnostic]] = []
    by_key: dict[object, list[Diagnostic]] = {}
    for finding in findings:
        obj = finding.object
        heading = finding.rule, finding.severity, finding.label
        line_key = heading, str(finding.location), finding.location.source
        name_key = heading, finding.message.replace(str(obj), ""), obj.kind, obj.name
        group = by_key.get(line_key) or by_key.get(name_key) or []
        if not group:
            groups.append(group)
        group.append(finding)
        by_key[line_key] = by_key[name_key] = group
    return [alike for group in groups for alike in grouped_by_wording(group, _wording)]


def _wording(finding: Diagnostic) -> Wording:
    obj = finding.object
    object_id = obj, str(finding.location), finding.targets
    texts = finding.message, finding.label, finding.consequence
    return Wording(object_id, str(obj), obj.name, finding.severity, texts, finding.help)


def _copy(copy: Diagnostic, first: Diagnostic) -> str:
    what = f" for {copy.object}" if copy.object != first.object else ""
    where = f" at {copy.edit_at}" if str(copy.edit_at) != str(first.edit_at) else ""
    return ", ".join(
        filter(None, (f"also reported{what}{where}", when_note(copy), target_note(copy)))
    )


def _finding(finding: Diagnostic, copies: Sequence[Diagnostic], paint: Painter) -> Iterator[str]:
    level = finding.severity.word
    related = finding.related[:_MOST_RELATED]
    edit_at = finding.edit_at
    last_line = max(
        [finding.location.line, edit_at.line, *(other.location.line for other in related)]
    )
    margin = " " * (len(str(last_line)) + 1)
    yield paint(level, f"{level}[{finding.rule}]") + paint("bold", f": {finding.message}")
    if str(edit_at) == str(finding.location):
        yield from _place(finding.location, "-->", margin, paint, level, finding.label)
    else:
        # A related place that is the line to edit is not shown twice.
        same = [other for other in related if str(other.location) == str(edit_at)]
        related = tuple(other for other in related if other not in same)
        label = same[0].message if same else _edit_label(edit_at)
        yield from _place(edit_at, "-->", margin, paint, level, label)
        yield from _place(finding.location, ":::", margin, paint, "frame", finding.label)
    for other in related:
        yield from _place(other.location, ":::", margin, paint, "frame", other.message)
    notes = [when_note(finding), finding.consequence]
    if more := [
        *(other.object for other in finding.related[_MOST_RELATED:]),
        *finding.more_objects,
    ]:
        notes.insert(0, f"this also involves {listed(dict.fromkeys(more), most=4)}")
    if others := list(map(line_of, finding.other_edits)):
        notes.append(f"for the other targets, edit {listed(dict.fromkeys(others), most=6)}")
    notes += [target_note(finding), *(_copy(copy, finding) for copy in copies[:_MOST_COPIES])]
    if rest := len(copies[_MOST_COPIES:]):
        notes.append(
            f"also reported {plural(rest, 'more time')}; `--format concise` lists them all"
        )
    for note in filter(None, notes):
        yield f"{margin} {paint('frame', '=')} {printable(note)}"
    if finding.help:
        yield f"{margin} {paint('frame', '=')} {paint('bold', 'help:')} {printable(finding.help)}"
    if finding.values:
        yield f"{margin} {paint('frame', '=')} these Helm values fix it:"
    for line in block(finding.values or finding.patch or {}):
        yield f"{margin}     {paint('good', line)}"


def _edit_label(edit_at: Location) -> str:
    if edit_at.is_key_missing:
        return f"add the value `{edit_at.key}` here"
    return f"change the value `{edit_at.key}` here" if edit_at.key else "edit this"


def _place(
    location: Location, arrow: str, margin: str, paint: Painter, style: str, label: str
) -> Iterator[str]:
    source = f" (from {location.source})" if location.source else ""
    yield f"{margin}{paint('frame', arrow)} {printable(f'{location}{source}')}"
    if location.excerpt:
        bar = paint("frame", "|")
        yield f"{margin} {bar}"
        text, underline = _underlined(location.excerpt, "^" if arrow == "-->" else "-")
        yield f"{paint('frame', str(location.line).rjust(len(margin)))} {bar} {text}"
        yield f"{margin} {bar} {paint(style, f'{underline} {label}'.rstrip())}"
    elif label:
        yield f"{margin} {paint('frame', '|')} {paint(style, label)}"
    for note in origin_notes(location):
        yield f"{margin} {paint('frame', '|')} {printable(note)}"


def _underlined(excerpt: Excerpt, mark: str) -> tuple[str, str]:
    text = excerpt.text.replace("\t", " ")
    before = printable(text[: excerpt.start])
    span = printable(text[excerpt.start : excerpt.start + excerpt.width])
    return printable(text), " " * width_of(before) + mark * max(1, width_of(span))
