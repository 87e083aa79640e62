"""Writes the text of one edit to a YAML or JSON document, in the style of the text around it."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from k8slint.core.objects import Document
from k8slint.core.values import KeyPath, nested
from k8slint.core.yaml_text import block, flow, list_item, quoted
from k8slint.inputs.syntax.documents import Splice
from k8slint.inputs.syntax.positions import Member, SyntaxNode, members_of

_PROPERTIES = re.compile(r"(?:&\S+\s+)?")


@dataclass(frozen=True, slots=True)
class SpliceWriter:
    document: Document
    # The members along the path, as far as it exists.
    steps: list[Member]

    @property
    def source(self) -> str:
        return self.document.file.text

    def splices(self, action: str, path: KeyPath, value: Any) -> Iterator[Splice]:
        """Yield the possible ways to make an edit, the neatest first. They all use LF."""
        member = self.steps[-1]
        missing = path[len(self.steps) - 1 :]
        if action == "rename":
            yield member.start, member.key_end, self._quoted_like(member.start, value)
        elif action in ("remove", "deduplicate"):
            yield from self._remove(member, self.steps[-2].value)
        elif action == "insert":
            yield self._insert(member, self.steps[-2].value, value)
        elif action == "append":
            yield self._append(member.value, value)
        elif missing and member.value.kind == "mapping":
            if not members_of(self.document, member.value) and len(self.steps) > 1:
                yield from self._replace(member, nested(missing, value))
            yield from self._add(member.value, nested(missing, value))
        else:
            yield from self._replace(member, nested(missing, value))

    def _inline(self, value: Any) -> str:
        return quoted(value) if self.document.is_json else flow(value)

    def _quoted_like(self, start: int, value: Any) -> str:
        """Return a value as text, in the same quotes as the text at `start`."""
        quote = self.source[start : start + 1]
        if type(value) is str and quote == "'" and value.isprintable():
            return "'" + value.replace("'", "''") + "'"
        return quoted(value) if quote == '"' else self._inline(value)

    def _lines(self, lines: Iterable[str], column: int) -> str:
        return "".join(f"\n{' ' * column}{line}" for line in lines)

    @property
    def _indent(self) -> tuple[int, bool]:
        """The number of spaces for each level of the document, and whether it indents lists."""
        match = re.search(r"(?m)^( *)[\w\"'].*:[ \t\r]*\n\1( +)[\w\"']", self.source)
        first_list = re.search(r"(?m)^([ -]*)[\w\"'].*:[ \t\r]*\n( *)- ", self.source)
        indents_lists = not first_list or len(first_list[2]) > len(first_list[1])
        return len(match[2]) if match else 2, indents_lists

    def _column(self, offset: int) -> int:
        return offset - self.source.rfind("\n", 0, offset) - 1

    def _starts_line(self, offset: int) -> bool:
        return not self.source[offset - self._column(offset) : offset].strip()

    def _end_of(self, member: Member) -> int:
        """Return the offset where a member ends, before the line breaks of a block scalar."""
        return len(self.source[: member.end].rstrip())

    def _line_end(self, offset: int) -> int:
        match = re.compile(r"\r?\n|\Z").search(self.source, offset)
        return match.start() if match else offset

    def _replace(self, member: Member, value: Any) -> Iterator[Splice]:
        node = member.value
        end = self._end_of(member)
        properties = _PROPERTIES.match(self.source, node.start)
        start = min(properties.end() if properties else node.start, end)
        colon = self.source.find(":", member.key_end) + 1
        is_in_block = len(self.steps) > 1 and not self.steps[-2].value.style
        if node.style in ("|", ">"):
            comment = re.sub(r"^\S+", "", self.source[start : self._line_end(start)])
            yield start, end, self._inline(value) + comment
        _, *inner = block({"": value}, *self._indent)
        if inner and type(value) is not str and is_in_block and type(member.key) is str:
            lines = self._lines(inner, self._column(member.start))
            after = max(end, colon)
            yield colon, self._line_end(after), self.source[after : self._line_end(after)] + lines
        if node.start == node.end:
            yield colon, colon, f" {self._inline(value)}"
        elif node.kind == "scalar" or node.style:
            yield start, end, self._quoted_like(start, value)
        elif type(member.key) is int:
            yield start, end, self._inline(value)
        else:
            # The value goes on the line of its key. Comments inside the old value are kept.
            key_line_end = self._line_end(colon)
            comment = "".join(re.findall(r"\s+#.*", self.source[colon:key_line_end]))
            end = self._line_end(end)
            kept = self._lines(
                self._comments(member, key_line_end, end), self._column(member.start)
            )
            yield colon, end, f" {self._inline(value)}{comment}{kept}"

    def _add(self, node: SyntaxNode, fields: dict[str, Any]) -> Iterator[Splice]:
        members = [member for member in members_of(self.document, node) if not member.is_merged]
        if not node.style:
            start = members[0].start if members else self.source.find("<<", node.start)
            lines = self._lines(block(fields, *self._indent), self._column(start))
            # By convention, `metadata` comes before `spec`.
            for spec in (member for member in members if member.key == "spec"):
                if "metadata" in fields:
                    yield self.before(spec.start, block(fields, *self._indent))
            for end in (len(self.source[: node.end].rstrip()), node.end - 1):
                yield self._line_end(end), self._line_end(end), lines
            yield self.before(start, block(fields, *self._indent))
            return
        if not members:
            text = self._inline(fields)[1:-1]
            opening = self.source.index("{", node.start) + 1
            yield opening, opening, text
            yield opening, opening, f"{text}, "
            return
        last = members[-1]
        entries = (
            f"{self._gap(last)}{self._inline(key)}: {self._like(last, value)}"
            for key, value in fields.items()
        )
        yield last.end, last.end, "," + ",".join(entries)

    def _gap(self, member: Member) -> str:
        """Return the white space between a member in brackets and a new one next to it."""
        margin = self.source[member.start - self._column(member.start) : member.start]
        return " " if margin.strip() else f"\n{margin}"

    def _like(self, member: Member, value: Any) -> str:
        """Return the text of a value that is added next to a member in brackets."""
        margins = re.findall(r"\n([ \t]*)\S", self.source)
        if not (self.document.is_json and self._starts_line(member.start) and margins):
            return self._inline(value)
        step = margins[0].removeprefix(margins[-1])
        return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", self._gap(member))

    def before(self, start: int, lines: Iterator[str]) -> Splice:
        """Add lines before a key or an item, and before the comments that describe it."""
        column = self._column(start)
        above = self.source[self.steps[0].start : start - column].splitlines(keepends=True)
        while self._starts_line(start) and above and above[-1].startswith(" " * column + "#"):
            start -= len(above.pop())
        return start, start, f"{self._lines(lines, column).lstrip()}\n{' ' * column}"

    def _remove(self, member: Member, parent: SyntaxNode) -> Iterator[Splice]:
        members = [
            sibling for sibling in members_of(self.document, parent) if not sibling.is_merged
        ]
        index = members.index(member)
        end = max(self._end_of(member), member.key_end + 1)
        following = members[index + 1] if members[index + 1 :] else None
        if parent.style:
            comma = re.compile(r"\s*,\s*").match(self.source, member.end)
            if following and comma:
                yield member.start, comma.end(), ""
            elif index and "#" not in self.source[members[index - 1].end : member.start]:
                yield members[index - 1].end, member.end, ""
            yield member.start, comma.end() if comma else member.end, ""
            return
        start = member.start if type(member.key) is str else self.source.rfind("-", 0, member.start)
        line_end = self._line_end(end)
        # Comments inside the removed text are kept, each on its own line.
        kept = self._lines(self._comments(member, start, line_end), self._column(start))
        if self._starts_line(start):
            first = start - self._column(start)
            if kept:
                yield first, line_end, kept[1:]
            if next_line := self.source.find("\n", line_end) + 1:
                yield first, next_line, ""
            yield len(self.source[:first].removesuffix("\n").removesuffix("\r")), line_end, ""
        else:
            yield start, line_end, kept.lstrip()

    def _comments(self, member: Member, start: int, end: int) -> list[str]:
        """Return the comments in a member's text. A `#` inside a scalar is not a comment."""
        text = self.source[start:end]
        pending = [member]
        while pending:
            current = pending.pop()
            if current.value.kind == "scalar" and not current.is_alias:
                first = current.value.start - start
                last = current.value.end - start
                if current.value.style in ("|", ">"):
                    first = min(self._line_end(current.value.start) - start, last)
                text = text[:first] + " " * (last - first) + text[last:]
            elif not current.is_alias:
                pending += [inner for inner in current.value.members if not inner.is_merged]
        return re.findall(r"(?<=\s)#[^\r\n]*", text)

    def _insert(self, member: Member, parent: SyntaxNode, value: Any) -> Splice:
        if parent.style:
            return member.start, member.start, f"{self._like(member, value)},{self._gap(member)}"
        dash = self.source.rfind("-", 0, member.start)
        is_flow = member.value.style
        lines = iter([f"- {flow(value)}"]) if is_flow else list_item(value, *self._indent)
        return self.before(dash, lines)

    def _append(self, node: SyntaxNode, value: Any) -> Splice:
        last = members_of(self.document, node)[-1]
        if node.style:
            return last.end, last.end, f",{self._gap(last)}{self._like(last, value)}"
        column = self._column(self.source.rfind("-", 0, last.start))
        end = self._line_end(self._end_of(last))
        return end, end, self._lines(list_item(value, *self._indent), column)
