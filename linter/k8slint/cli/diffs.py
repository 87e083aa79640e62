"""Builds the unified diff of one file, without the values of Secrets."""

from collections.abc import Iterator

from k8slint.cli.output import print_notices
from k8slint.core.objects import File
from k8slint.engine.fixes.lines import LineMatcher, lines_of, secret_lines
from k8slint.reports.terminal import printable


def diff_lines(path: str, old: str, new: str, is_private: bool) -> Iterator[str]:
    """Yield the diff. Any line of a private file may have a password, so it gets no context."""
    before, after = lines_of(old), lines_of(new)
    secret = set(secret_lines(File(path, old), before))
    matcher = LineMatcher(before, after)
    # Lines near an edit may belong to a Secret, so the context shrinks until it has none of them.
    for context in range(0 if is_private else 3, -1, -1):
        hunks = list(matcher.get_grouped_opcodes(context))
        if all(secret.isdisjoint(range(hunk[0][1], hunk[-1][2])) for hunk in hunks):
            name = printable(path)
            yield from (f"--- a/{name}\n", f"+++ b/{name}\n")
            for line in (line for hunk in hunks for line in _hunk_lines(hunk, before, after)):
                yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
            return
    print_notices(
        [f"The edits to {path} are not shown, because the diff would show a Secret or a password."]
    )


def _hunk_lines(
    hunk: list[tuple[str, int, int, int, int]], before: list[str], after: list[str]
) -> Iterator[str]:
    def lines(start: int, end: int) -> str:
        return f"{start + 1}" if end - start == 1 else f"{start + (end > start)},{end - start}"

    yield f"@@ -{lines(hunk[0][1], hunk[-1][2])} +{lines(hunk[0][3], hunk[-1][4])} @@\n"
    for tag, a, a_end, b, b_end in hunk:
        yield from ((" " if tag == "equal" else "-") + line for line in before[a:a_end])
        yield from (f"+{line}" for line in after[b:b_end] if tag != "equal")
