"""Parses HCL with python-hcl2, through the cache.

A stored tree has only the kinds and offsets of its nodes, so no text of a file reaches the cache.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from k8slint.core.objects import File
from k8slint.core.results import InputError
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.system.cache import key_of

_KEPT_TOKENS = ("ELLIPSIS", "NOT", "MINUS")
_HEREDOC = re.compile(r"(?s)<<.*?\n(.*\n|)[^\n]*\n")
_TEMPLATE_START = re.compile(r"\$\$\{|%%\{|[$%]\{")
_DIRECTIVE = re.compile(
    r"%\{~?\s*(if|else|endif|for|endfor)\b(?:\s+([\w-]+)\s*(?:,\s*([\w-]+))?\s+in\b)?"
)
_DIRECTIVE_KINDS = {"if": "template_if_start", "for": "template_for_start"}


class HclNode(NamedTuple):
    """A span of a file. Its kind is the name of a rule in the grammar of python-hcl2."""

    file: File
    start: int
    end: int
    kind: str = ""
    children: tuple["HclNode", ...] = ()

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def labels(self) -> tuple[str, ...]:
        """The type and the labels of a block."""
        return tuple(child.text.strip('"') for child in self.children[:-1])

    @property
    def attributes(self) -> dict[str, "HclNode"]:
        """The expressions of a block, by name."""
        items = (item for item in self.children[-1].children if item.kind == "attribute")
        return {item.children[0].text: item.children[1] for item in items}

    @property
    def blocks(self) -> list["HclNode"]:
        return [item for item in self.children[-1].children if item.kind == "block"]


def read(path: str, run: Run) -> File:
    return File(path, decode(run.workspace.read(path)).replace("\r\n", "\n"))


def parse(file: File, run: Run, is_template: bool = False) -> HclNode:
    """Return a file as a block without labels, or as a template. Raise InputError if it is bad."""

    def load() -> HclNode:
        compute = partial(_template_file if is_template else _file, file.text)
        stored = run.cache.value(key_of("hcl", is_template, file.text), compute, lambda _: True)
        if type(stored) is int:
            raise InputError(f"k8slint cannot parse the HCL at line {stored}", file.path, stored)
        return _node(stored, file)

    return run.once(("hcl", file.path, is_template), load)


def _node(stored: Any, file: File) -> HclNode:
    kind, start, end, children = stored
    return HclNode(file, start, end, kind, tuple(_node(child, file) for child in children))


def _file(text: str, shift: int = 0) -> Any:
    """Return the tree of a text, or else the number of the line that cannot be parsed."""
    import hcl2

    try:
        return _stored(hcl2.parses_to_tree(text), text + "\n", shift)
    except Exception as error:  # The parser's message is not used, because it quotes the file.
        return max(1, getattr(error, "line", 1))


def _template_file(text: str) -> Any:
    return ["template", 0, len(text), list(_template_parts(text, 0, len(text), 0))]


def _stored(tree: Any, text: str, shift: int) -> Any:
    if isinstance(tree, str):
        return [getattr(tree, "type", ""), 0, 0, []]
    kind, children = str(tree.data), tree.children
    start, end = getattr(tree.meta, "start_pos", 0), getattr(tree.meta, "end_pos", 0)
    if kind == "binary_operator":
        return _stored(children[0], text, shift)
    if kind in ("expr_term", "object_elem_key", "string_part") and len(children) == 1:
        is_text = isinstance(children[0], str)
        return (
            ["text", start + shift, end + shift, []]
            if is_text
            else _stored(children[0], text, shift)
        )
    if kind.startswith("heredoc_template") and (body := _HEREDOC.fullmatch(text, start, end)):
        return [kind, start + shift, end + shift, list(_template_parts(text, *body.span(1), shift))]
    inner = [
        _stored(child, text, shift)
        for child in children
        if getattr(child, "type", None) in _KEPT_TOKENS
        or getattr(child, "data", None) not in (None, "new_line_or_comment")
    ]
    return [kind, start + shift, end + shift, inner]


def _template_parts(text: str, start: int, end: int, shift: int) -> Iterator[Any]:
    """Split a heredoc or a template file into the parts that python-hcl2 gives for a string."""
    while start < end:
        marks = _TEMPLATE_START.finditer(text, start, end)
        opening = next((mark.start() for mark in marks if len(mark[0]) == 2), end)
        for line in re.compile(r".*\n|.+").finditer(text, start, opening):
            yield ["text", line.start() + shift, line.end() + shift, []]
        if opening == end:
            return
        start = _after_closing(text, opening + 2, end)
        kind, first = "interpolation", opening + 2 + text.startswith("~", opening + 2)
        children = []
        if directive := _DIRECTIVE.match(text, opening, start):
            kind = _DIRECTIVE_KINDS.get(directive[1], f"template_{directive[1]}")
            first = directive.end()
            names = (directive.span(group) for group in (2, 3) if directive[group])
            children = [["identifier", left + shift, right + shift, []] for left, right in names]
        if kind == "interpolation" or kind.endswith("_start"):
            tree = _file(f"x=({text[first : start - 1].removesuffix('~')}\n)", shift + first - 3)
            is_parsed = type(tree) is list
            invalid = ["invalid", opening + shift, start + shift, []]
            children.append(tree[3][0][3][0][3][1] if is_parsed else invalid)
        yield [kind, opening + shift, start + shift, children]


def _after_closing(text: str, start: int, end: int) -> int:
    """Return the offset after the `}` that closes an interpolation. Strings may be nested in it."""
    open_marks = ["{"]
    for match in re.compile(r'\\.|\$\$\{|[$%]\{|["{}]').finditer(text, start, end):
        mark, innermost = match[0], open_marks[-1]
        if (innermost, mark) in (('"', '"'), ("{", "}")):
            open_marks.pop()
        elif mark in ('"', "${", "%{") or mark == innermost:
            open_marks.append(mark[-1])
        if not open_marks:
            return match.end()
    return end
