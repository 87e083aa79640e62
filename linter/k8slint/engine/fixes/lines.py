"""Finds the lines that an edit changes, and the lines that must not be shown."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from k8slint.core.objects import File
from k8slint.core.results import Replacement
from k8slint.inputs.syntax.documents import documents_in
from k8slint.inputs.syntax.locations import line_at
from k8slint.inputs.syntax.secrets import holds_password, secret_values, with_secrets_masked
from k8slint.inputs.system.limits import Unreadable
from k8slint.inputs.system.masking import masker


def lines_of(text: str) -> list[str]:
    """Return the lines with their endings. Unlike `splitlines`, this splits only where Git does."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def replacements_in(path: str, old: str, new: str) -> list[Replacement]:
    """Return the changed lines of a file. An added line comes with the line next to it."""
    before, after = lines_of(old), lines_of(new)
    spans: list[tuple[int, int, int, int]] = []
    for tag, start, end, new_start, new_end in LineMatcher(before, after).get_opcodes():
        if tag == "insert" and start:
            start, new_start = start - 1, new_start - 1
        elif tag == "insert" and before:
            end, new_end = end + 1, new_end + 1
        if tag != "equal" and spans and start < spans[-1][1]:
            start, _, new_start, _ = spans.pop()
        if tag != "equal":
            spans.append((start, end, new_start, new_end))
    return [
        Replacement(path, start + 1, tuple(before[start:end]), tuple(after[new_start:new_end]))
        for start, end, new_start, new_end in spans
    ]


class LineMatcher(difflib.SequenceMatcher[str]):
    """Compares one YAML document at a time, because difflib is slow on long input."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        # The base class would index every line, which only its own matching needs.
        super().__init__(None, [], [])
        self._before, self._after = before, after

    def get_matching_blocks(self) -> list[difflib.Match]:
        def spans(lines: list[str]) -> Iterator[tuple[int, int]]:
            starts = [number for number, line in enumerate(lines) if line.startswith("---")]
            return pairwise([0, *starts, len(lines)])

        blocks: list[difflib.Match] = []
        # No edit adds or removes a separator.
        for (a, a_end), (b, b_end) in zip(spans(self._before), spans(self._after), strict=True):
            old, new = self._before[a:a_end], self._after[b:b_end]
            same = [difflib.Match(0, 0, len(old))]
            if old != new:
                same = difflib.SequenceMatcher(None, old, new).get_matching_blocks()[:-1]
            for i, j, size in same:
                last = blocks[-1] if blocks else None
                if last and (last.a + last.size, last.b + last.size) == (a + i, b + j):
                    blocks[-1] = last._replace(size=last.size + size)
                else:
                    blocks.append(difflib.Match(a + i, b + j, size))
        return [
            *(block for block in blocks if block.size),
            difflib.Match(len(self._before), len(self._after), 0),
        ]


def secret_lines(file: File, lines: Sequence[str]) -> Iterator[int]:
    """Yield the index of each line that is in a Secret's document or has a password."""
    for span in documents_in(file):
        with suppress(Unreadable):
            if with_secrets_masked(span, lambda _: "") == span.text:
                continue
        yield from range(line_at(file, span.start)[0] - 1, line_at(file, span.end - 1)[0])
    mask = masker(secret_values(file.text))
    yield from (number for number, line in enumerate(lines) if mask(line) != line)
    key_indent = None
    for number, line in enumerate(lines):
        indent = len(line) - len(line.lstrip(" -"))
        # The value of a key such as `password` may continue on lines that are indented further.
        if key_indent is None or (indent <= key_indent and line.strip()):
            key_indent = indent if holds_password(line) else None
        if key_indent is not None:
            yield number
