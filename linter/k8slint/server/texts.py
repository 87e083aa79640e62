"""Converts k8slint's paths, lines and columns to the URIs and positions of the protocol."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from k8slint.core.objects import Location
from k8slint.inputs.sources.registry import MARKERS
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.system.workspace import Workspace, paths_above


class Buffer(NamedTuple):
    """A file that is open in the editor."""

    uri: str
    version: int
    text: str


class FileText:
    """The text of a file. k8slint ends a line at a line feed, and the protocol also at a `\\r`."""

    def __init__(self, text: str, codec: PositionCodec) -> None:
        self._text = text
        self._codec = codec
        self._starts = [int(text.startswith("\ufeff")), *_ends_of("\n", text)]
        self._editor_starts = [0, *_ends_of("\r\n?|\n", text)]

    def line(self, number: int) -> str:
        """Return a line with its ending. The first line is number 1."""
        return self._text[self._start_of(number) : self._start_of(number + 1)]

    def line_at(self, position: lsp.Position) -> int:
        offset = self._editor_starts[min(position.line, len(self._editor_starts) - 1)]
        return max(1, bisect_right(self._starts, offset))

    def range_of_lines(self, first: int, count: int) -> lsp.Range:
        return self._range(self._start_of(first), self._start_of(first + count))

    def range_of(self, location: Location) -> lsp.Range:
        """Return the part that a report underlines, or else the rest of the line."""
        number = max(1, min(location.line, self._text.rstrip().count("\n") + 1))
        line = self.line(number).rstrip()
        first = min(max(location.column - 1, len(line) - len(line.lstrip())), len(line))
        last = min(first + location.excerpt.width, len(line)) if location.excerpt else len(line)
        return self._range(self._start_of(number) + first, self._start_of(number) + last)

    def _start_of(self, number: int) -> int:
        return self._starts[number - 1] if number <= len(self._starts) else len(self._text)

    def _range(self, start: int, end: int) -> lsp.Range:
        return lsp.Range(self._position(start), self._position(end))

    def _position(self, offset: int) -> lsp.Position:
        line = bisect_right(self._editor_starts, offset) - 1
        before = self._text[self._editor_starts[line] : offset]
        return lsp.Position(line, self._codec.client_num_units(before))


def _ends_of(pattern: str, text: str) -> list[int]:
    return [match.end() for match in re.finditer(pattern, text)]


class Texts:
    """The files of one check, as the editor knows them. `buffers` has real paths as its keys."""

    def __init__(
        self, workspace: Workspace, buffers: Mapping[str, Buffer], root: str, codec: PositionCodec
    ) -> None:
        self._workspace = workspace
        self.buffers = buffers
        # This is the editor's name for the workspace's root, which may go through a symbolic link.
        self._root = root
        self._codec = codec
        self._texts: dict[str, FileText] = {}

    def file_for(self, path: str) -> str | None:
        """Return the real path of the file in which to show something that is at a path.

        For a chart or an overlay, that is its Chart.yaml or kustomization.yaml. A file in a chart's
        archive is shown at the chart that contains the archive.
        """
        workspace = self._workspace
        if workspace.is_file(path):
            return workspace.real(path)
        for folder in paths_above(workspace.absolute(path)):
            for name in sorted(MARKERS) if workspace.is_within(folder, ".") else ():
                if workspace.is_file(folder, name):
                    return workspace.real(folder, name)
        return None

    def place(self, location: Location) -> tuple[str, lsp.Range] | None:
        """Return the real path and the range at which to show a location."""
        if (path := self.file_for(location.path)) is None:
            return None
        is_same = path == self._workspace.real(location.path)
        return path, self.text(path).range_of(location if is_same else Location(path, 1, 1))

    def text(self, path: str) -> FileText:
        if path not in self._texts:
            buffer = self.buffers.get(path)
            text = buffer.text if buffer else decode(self._workspace.read_or_empty(path))
            self._texts[path] = FileText(text, self._codec)
        return self._texts[path]

    def version(self, path: str) -> int | None:
        return self.buffers[path].version if path in self.buffers else None

    def uri(self, path: str) -> str:
        if buffer := self.buffers.get(path):
            return buffer.uri
        if self._workspace.is_within(path, "."):
            return Path(self._root, path).as_uri()
        return Path(self._workspace.absolute(path)).as_uri()
