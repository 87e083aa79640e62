"""Turns a text template into YAML without evaluating it.

This works in the same way for Go, Jinja, ERB and Terraform templates, and for the markers that
`envsubst` and `sed` replace. Each expression becomes an unknown value, and one branch of each
conditional block is kept. Every line stays at its line number.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from zlib import crc32

from k8slint.core.objects import File
from k8slint.core.values import NOTHING, SED_MARKER, UNKNOWN, unknown
from k8slint.inputs.syntax.documents import parse, split
from k8slint.inputs.syntax.skimming import BLOCK_SCALAR
from k8slint.inputs.system.limits import Unreadable

_ACTION = re.compile(r"\{\{[^\n]{0,2000}?\}\}|\{%[^\n]{0,2000}?%\}")
_QUOTED_OR_COMMENT = re.compile(r""""[^"\n]*"|'[^'\n]*'|(?<!\S)#.*""")
# Matches a template action used as a whole line, key or value, which YAML reads as a mapping.
_BARE_ACTION = re.compile(r"(?m)(?:^[ \t]*|[:-][ \t]+|[\[,][ \t]*)\{[{%]")

# The body of a marker never contains its own opening, which keeps the search linear. The first
# line lists the characters that a marker can start with, so that other text is passed quickly.
_MARKER = re.compile(
    rf"""
    (?=[{{<$%_@\#(\[]) (?:
      (?P<comment> \{{\{{-?\s*/\*(?:(?!/\*).)*?\*/\s*-?\}}\}} | \{{\#(?:(?!\{{\#).)*?\#\}}
                 | <%\#(?:(?!<%).)*?%> )
    | \$?\{{\{{ (?P<action>(?:(?!\{{\{{).)*?) \}}\}}
    | (?P<statement> \{{%(?:(?!\{{%).)*?%\}} | %\{{[^{{}}]*\}} | <%(?!=)(?:(?!<%).)*?%> )
    | (?P<value> <%=(?:(?!<%).)*?%> | \$\{{(?:[^{{}}\n]|\{{[^{{}}\n]*\}})*\}} | {SED_MARKER}
               | (?<![^\s"':/=-])\$[A-Z][A-Z0-9_]*\b
               | (?<!\$)\(\([\w.-]+\)\) | \[\[\ ?\.\w[^\[\]\n]*\]\] | (?<=:\ )\{{\w+\}}(?=\r?\n) )
    )
    """,
    re.VERBOSE | re.DOTALL,
)
_OPENS = re.compile(r"(?:if|unless|range|with|for) (?!\|)|if\(|[#^]\w|.*\bdo(?:\s*\|.*\|)?$")
# The text of these blocks is printed somewhere else, if at all.
_DEFINES = re.compile(r"(?:define|macro) |set\s+\w+$")
_ALWAYS_PRINTS = re.compile(r"(?:block|filter|autoescape) [\w\"]|raw$")
_CONTINUES = re.compile(r"(?:else|elif|elsif)\b")
_CLOSES = re.compile(r"end(?:if|for|macro|set|block|raw|filter|autoescape|with)?\b(?![.(])|/\w")
_PRINTS_NOTHING = re.compile(r"\$\w+\s*:?=|(?:break|continue)$")
# This matches a quoted string, and the default in `${NAME:-default}`.
_LITERAL = re.compile(
    r""""[^"]*"|'[^']*'|`[^`]*`|(?:(?<=\w):[-=?+]?|(?<=[A-Z])[-=]).*|(?<=default )\S+"""
)
_INCLUDES = re.compile(r"(?:include|extends)\b")
_INDENT_FUNCTION = re.compile(r"\bn?indent\W+(\d+)")
_KEY = re.compile(r"([ -]*)([^\s:#-][^:]*):(?:\s|$)")
_ENDS_WITH_KEY = re.compile(r":[ \t]*(?:#.*)?\r?$")


class Filled(NamedTuple):
    text: str
    # The names of the unknown values.
    names: list[str]
    # The number of branches of each condition. A branch that is not written is empty.
    conditions: dict[str, int]
    # The lines where the template inserts unknown fields, each with the keys that it is under.
    insertions: dict[int, list[str]]
    # Whether every block was closed.
    is_balanced: bool


def with_unknowns(source: str, branches: Mapping[str, int] = NOTHING) -> Filled:
    """Return a template as YAML. `branches` picks other branches than the first, by condition."""
    filler = _Filler(branches)
    position = 0
    for marker in _MARKER.finditer(source):
        filler.write(source[position : marker.start()])
        filler.replace(marker)
        position = marker.end()
    filler.write(source[position:])
    lines = "".join(filler.pieces).split("\n")
    names = list(dict.fromkeys(UNKNOWN.findall("\n".join(lines))))
    insertions = dict(_resolve_lone_values(lines, source.split("\n"))) if names else {}
    return Filled("\n".join(lines), names, filler.conditions, insertions, not filler.blocks)


@dataclass(slots=True)
class _OpenBlock:
    # The condition is empty if the block has none.
    condition: str
    kept_branch: int
    is_in_kept_text: bool
    branch: int = 0

    @property
    def is_kept(self) -> bool:
        return self.is_in_kept_text and self.branch == self.kept_branch


@dataclass(slots=True)
class _Filler:
    branches: Mapping[str, int]
    pieces: list[str] = field(default_factory=list)
    blocks: list[_OpenBlock] = field(default_factory=list)
    conditions: dict[str, int] = field(default_factory=dict)

    @property
    def _is_kept(self) -> bool:
        return not self.blocks or self.blocks[-1].is_kept

    def write(self, text: str) -> None:
        self.pieces.append(text if self._is_kept else "\n" * text.count("\n"))

    def replace(self, marker: re.Match[str]) -> None:
        kind = marker.lastgroup
        code = " ".join(marker[kind or 0].strip("{}<%>").strip("-+~ \t\r\n").split())
        is_code = kind in ("action", "statement")
        if kind == "comment" or (is_code and (self._follow(code) or _PRINTS_NOTHING.match(code))):
            value = ""
        else:
            value = unknown(_name_of(code)) if kind != "statement" or _INCLUDES.match(code) else ""
        self.write(value + "\n" * marker[0].count("\n"))

    def _follow(self, code: str) -> bool:
        """Open, continue or close a block. Return whether the code does one of these."""
        if _CLOSES.match(code):
            del self.blocks[-1:]
        elif _CONTINUES.match(code):
            for block in self.blocks[-1:]:
                block.branch += 1
                if block.condition:
                    count = block.branch + (1 if code == "else" else 2)
                    self.conditions[block.condition] = max(self.conditions[block.condition], count)
        elif _DEFINES.match(code) or _ALWAYS_PRINTS.match(code):
            self.blocks.append(_OpenBlock("", -1 if _DEFINES.match(code) else 0, self._is_kept))
        elif _OPENS.match(code):
            condition = _name_of(code)
            self.conditions.setdefault(condition, 2)
            self.blocks.append(
                _OpenBlock(condition, self.branches.get(condition, 0), self._is_kept)
            )
        else:
            return False
        return True


def _name_of(code: str) -> str:
    """Return code with a short checksum in place of each literal, which may be a password."""
    return _LITERAL.sub(lambda match: f" {crc32(match[0].encode(errors='replace')) % 4096:x}", code)


def _resolve_lone_values(lines: list[str], written: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Rewrite each line that has only unknown values, and yield those that insert fields.

    Such a line is the value of the key above it, unless that key has other fields or items too.
    """
    filled = [index for index, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
    lone = {index for index in filled if not UNKNOWN.sub("", lines[index]).strip()}
    keys: list[tuple[int, str]] = []
    previous = ""
    following = iter([*(lines[index] for index in filled if index not in lone), ""])
    after = next(following)
    for index in filled:
        line = lines[index]
        if index not in lone:
            key = _KEY.match(line)
            depth = len(key[1]) if key else _indent(line) + line.lstrip().startswith("-")
            keys = [entry for entry in keys if entry[0] < depth]
            keys += [(depth, key[2])] if key else []
            previous, after = line, next(following)
            # In `key: {{ value }}`, the expression may print nothing but a line break.
            if key and UNKNOWN.fullmatch(line[key.end() :].strip()) and _is_below(after, depth):
                lines[index] = key[0].rstrip()
                yield index + 1, [name for _, name in keys]
        elif keys and _ENDS_WITH_KEY.search(previous) and not _is_below(after, keys[-1][0]):
            lines[index] = " " * (keys[-1][0] + 2) + line.strip()
            previous = line
        else:
            stated = _INDENT_FUNCTION.search(written[index])
            depth = int(stated[1]) if stated else _indent(line)
            above = [name for indent, name in keys if indent < depth]
            lines[index] = ""
            if above[-1:] == ["annotations"]:
                # An annotation with an unknown key may be any annotation.
                sibling = after if _is_below(after, keys[len(above) - 1][0]) else previous
                lines[index] = f"{' ' * _indent(sibling)}{unknown(f'annotation_{index}')}: ''"
            else:
                yield index + 1, above


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _is_below(line: str, key_indent: int) -> bool:
    """Return whether a line is a field or an item of the key before it."""
    is_item = line.lstrip().startswith("- ")
    return _indent(line) + is_item > key_indent


def is_template(source: str) -> bool:
    """Return whether template actions are the reason why a text cannot be parsed."""
    if "{{" not in source and "{%" not in source:
        return False
    if _BARE_ACTION.search(_QUOTED_OR_COMMENT.sub("", BLOCK_SCALAR.sub("\n", f"\n{source}"))):
        return True
    # An action inside a quoted string may contain quotes of its own.
    for span in split(File("", _ACTION.sub("x", source))):
        if isinstance(span, Unreadable):
            return False
        try:
            parse(span)
        except Unreadable:
            return False
    return True
