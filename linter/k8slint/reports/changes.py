"""What the formats of `check` say of a change, beside the findings that it adds."""

from collections.abc import Iterator

from k8slint.core.results import Comparison, Diagnostic, NewlyPinning
from k8slint.core.wording import plural
from k8slint.reports.details import headline, target_note

_MOST_LISTED = 10


def since_words(reference: str, base: str) -> str:
    return reference if base.startswith(reference) else f"{reference} ({base[:9]})"


def comparison_line(comparison: Comparison, added: int) -> str:
    since = since_words(comparison.reference, comparison.base)
    older = (
        f" {plural(comparison.older, 'older finding')} there stayed." if comparison.older else ""
    )
    return (
        f"Since {since}, in the targets that differ: {plural(added, 'new finding')}, "
        f"{len(comparison.cured):,} cured.{older}"
    )


def cured_words(finding: Diagnostic) -> str:
    return "; ".join(filter(None, (headline(finding), target_note(finding))))


def pinning_words(each: NewlyPinning) -> str:
    return f"{each.object} in {each.target}: {each.why}"


def comparison_lists(comparison: Comparison) -> Iterator[str]:
    sections = {
        "Cured": [f"{each.rule}: {cured_words(each)}" for each in comparison.cured],
        "Can no longer be drained": list(map(pinning_words, comparison.newly_pinning)),
        "Newly unchecked": [f"{gap.path}: {gap.reason}" for gap in comparison.newly_unchecked],
    }
    for title, lines in sections.items():
        if lines:
            yield f"{title}:"
            yield from (f"  - {line}" for line in lines[:_MOST_LISTED])
        if more := len(lines[_MOST_LISTED:]):
            yield f"  - and {more:,} more; --format json lists them all"
