"""Adapts ruamel.yaml's pure Python parser to accept and reject the same text as kubectl."""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scanner import Scanner, ScannerError

from k8slint.inputs.system.limits import Unreadable

_AFTER_INDICATORS = re.compile(r"[-+0-9]*( *\t[ \t]*(?:#[^\r\n\0]*)?|#[^\r\n\0]*)")
_AFTER_TAG = re.compile(r"\S*(\t)")


class _Scanner(Scanner):
    ESCAPE_REPLACEMENTS = {**Scanner.ESCAPE_REPLACEMENTS, "'": "'"}  # noqa: RUF012

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        # Where a key could start, a tab counts as indentation and is still an error.
        while self.reader.peek() == "\t" and not self.allow_simple_key:
            self.reader.forward()
            super().scan_to_next_token()

    def check_value(self) -> Any:
        # As in JSON, the colon after a quoted key does not need a space after it.
        follows_quote = self.reader.buffer[self.reader.pointer - 1] in "\"'"
        return (self.flow_level and follows_quote) or super().check_value()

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
        # ruamel.yaml rejects a blank first line with fewer spaces than the text, which Helm's
        # `nindent` produces.
        breaks = []
        indent = 0
        end_mark = self.reader.get_mark()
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


class _StrictScanner(_Scanner):
    """A scanner that reads unquoted text by the rules of YAML 1.1, as kubectl does."""

    def scan_anchor(self, token_class: Any) -> Any:
        # The C parser rejects the same names, so this parser always gets to see them.
        token = super().scan_anchor(token_class)
        if not re.fullmatch(r"[A-Za-z0-9_-]+", token.value):
            message = "an anchor's name may contain only letters, digits, `-` and `_`"
            raise Unreadable(message, token.start_mark.index)
        return token

    def scan_plain(self) -> Any:
        token = super().scan_plain()
        if self.flow_level and (token.value.startswith(":") or "?" in token.value):
            problem = (
                "inside brackets or braces, quote any value that starts with `:` or contains `?`"
            )
            raise ScannerError(None, None, problem, token.start_mark)
        written = self.reader.buffer[token.start_mark.index : token.end_mark.index]
        if not self.flow_level and re.search(r"[\x85\u2028\u2029]\S", written):
            problem = "the value contains an invisible Unicode line separator; delete it"
            raise ScannerError(None, None, problem, token.start_mark)
        return token


def pure_events(source: str, is_strict: bool) -> Iterator[Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _StrictScanner if is_strict else _Scanner
    events: Iterator[Any] = yaml.parse(source)
    return events
