"""ruamel.yaml's pure parser, taught to take tabs where kubectl takes them."""

from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scanner import Scanner


class _TabScanner(Scanner):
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
        self._untab_rest_of_line()
        return super().scan_block_scalar_indicators(start_mark)

    def _take_blanks(self) -> str:
        length = 0
        while self.reader.peek(length) in " \t":
            length += 1
        blanks: str = self.reader.prefix(length)
        self.reader.forward(length)
        return blanks

    def _untab_rest_of_line(self) -> None:
        buffer, start = self.reader.buffer, self.reader.pointer
        end = buffer.find("\n", start)
        if "\t" in (rest := buffer[start:end]):
            self.reader.buffer = buffer[:start] + rest.replace("\t", " ") + buffer[end:]


def pure_events(source: str) -> Iterator[Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _TabScanner
    events: Iterator[Any] = yaml.parse(source)
    return events
