"""ruamel.yaml's pure parser, taught to take what the C parser and kubectl take: tabs, mostly."""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scanner import Scanner

_AFTER_INDICATORS = re.compile(r"[-+0-9]*( *\t[ \t]*(?:#[^\r\n\0]*)?|#[^\r\n\0]*)")
_AFTER_TAG = re.compile(r"\S*(\t)")


class _Scanner(Scanner):
    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        # Where a key could start, a tab is indentation and stays an error.
        while self.reader.peek() == "\t" and not self.allow_simple_key:
            self.reader.forward()
            super().scan_to_next_token()

    def scan_plain_spaces(self, indent: Any, start_mark: Any) -> Any:
        blanks = self._take_blanks()
        folded = super().scan_plain_spaces(indent, start_mark)
        if folded == []:
            return [blanks] if blanks else []
        while folded and self.reader.peek() == "\t" and self.reader.column >= indent:
            self._take_blanks()
            if more := super().scan_plain_spaces(indent, start_mark):
                folded = [part for part in (*folded, "\n", *more) if part != " "]
        return folded

    def scan_block_scalar_indicators(self, start_mark: Any) -> Any:
        self._blank_out(_AFTER_INDICATORS)
        return super().scan_block_scalar_indicators(start_mark)

    def scan_tag(self) -> Any:
        self._blank_out(_AFTER_TAG)
        return super().scan_tag()

    def scan_block_scalar_indentation(self) -> Any:
        # The original refuses a first line of fewer spaces than the text, as `nindent` makes.
        breaks, indent, end_mark = [], 0, self.reader.get_mark()
        while (character := self.reader.peek()) in " \r\n\x85\u2028\u2029":
            if character == " ":
                self.reader.forward()
                indent = max(indent, self.reader.column)
            else:
                breaks.append(self.scan_line_break())
                end_mark = self.reader.get_mark()
        return breaks, indent, end_mark

    def _take_blanks(self) -> str:
        length = 0
        while self.reader.peek(length) in " \t":
            length += 1
        blanks: str = self.reader.prefix(length)
        self.reader.forward(length)
        return blanks

    def _blank_out(self, pattern: re.Pattern[str]) -> None:
        buffer = self.reader.buffer
        if match := pattern.match(buffer, self.reader.pointer):
            start, end = match.span(1)
            self.reader.buffer = buffer[:start] + " " * (end - start) + buffer[end:]


def pure_events(source: str) -> Iterator[Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _Scanner
    events: Iterator[Any] = yaml.parse(source)
    return events
