"""Reads Go templates just far enough to mark their output, and to see which values they use."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from k8slint.inputs.sources.go_templates.syntax import ACTION, STRING

# Private-use characters, around an offset in the template.
MARK = re.compile("\ue000([0-9]+)\ue001")
# In a key, this step stands for every item of a `range`.
EVERY = "*"

Key = tuple[str, ...]

_KEYWORD = re.compile(r"(if|else|end|range|with|define|block|break|continue)\b")
_ASSIGNMENT = re.compile(r"(?:\$\w*\s*,\s*)?(\$\w*)\s*:?=")
_REFERENCE = re.compile(rf"{STRING}|(?<![\w)])(\$\w*(?:\.\w+)*|(?:\.\w+)+|\.)")
_LINE_OF_TEXT = re.compile(r"\S[^\n]*")


@dataclass(frozen=True, slots=True)
class Condition:
    start: int
    keys: tuple[Key, ...]


@dataclass(frozen=True, slots=True)
class Piece:
    """A line of text, or an action that prints something."""

    start: int
    end: int
    is_action: bool = False
    trims_before: bool = False
    # The keys under `.Values` that an action may read.
    keys: tuple[Key, ...] = ()
    # The innermost `if` or `with` around it.
    condition: Condition | None = None


@dataclass(frozen=True, slots=True)
class _Block:
    # What `.` may stand for, as paths from the root of the template's data.
    dot: tuple[Key, ...]
    condition: Condition | None = None
    # Its output may go through functions, which a mark would break.
    is_helper: bool = False


def pieces_of(template: str) -> Iterator[Piece]:
    """All that a template prints itself. A helper's output belongs to the action that calls it."""
    blocks = [_Block(((),))]
    variables: dict[str, tuple[Key, ...]] = {"$": ((),)}
    position = 0
    for match in (*ACTION.finditer(template), None):
        block = blocks[-1]
        if not block.is_helper:
            end = match.start() if match else len(template)
            for line in _LINE_OF_TEXT.finditer(template, position, end):
                yield Piece(line.start(), line.end(), condition=block.condition)
        if match is None:
            return
        position, body = match.end(), match[2].removesuffix("-").strip()
        if body.startswith("/*"):
            continue
        keyword = found[1] if (found := _KEYWORD.match(body)) else ""
        if keyword in ("else", "end") and len(blocks) > 1:
            blocks.pop()
        outer = blocks[-1]
        body = re.sub(r"^(?:(?:else|if|with|range)\b\s*)+", "", body)
        assigned = _ASSIGNMENT.match(body)
        read = tuple(_references(body[assigned.end() if assigned else 0 :], outer.dot, variables))
        if keyword == "range":
            read = tuple((*path, EVERY) for path in read)
        if assigned and assigned[1] != "$":
            variables[assigned[1]] = read
        keys = tuple(path[1:] for path in read if path[:1] == ("Values",) and path[1:])
        if keyword in ("define", "block"):
            blocks.append(_Block((), is_helper=True))
        elif keyword in ("if", "else", "with", "range"):
            moves_dot = keyword in ("with", "range") or re.match(r"else\s+with\b", match[2])
            earlier = block.condition.keys if keyword == "else" and block.condition else ()
            condition = Condition(match.start(), (*earlier, *keys))
            blocks.append(_Block(read if moves_dot else outer.dot, condition, outer.is_helper))
        if keyword in ("", "block") and not assigned and not outer.is_helper:
            yield Piece(
                match.start(),
                match.end(),
                True,
                trims_before=bool(match[1]),
                keys=keys,
                condition=outer.condition,
            )


def _references(
    body: str, dot: tuple[Key, ...], variables: dict[str, tuple[Key, ...]]
) -> Iterator[Key]:
    found: dict[Key, None] = {}
    for written in filter(None, _REFERENCE.findall(body)):
        head, *steps = written.split(".")
        for base in variables.get(head, ()) if head else dot:
            found.setdefault((*base, *filter(None, steps)))
    # Variables that are built from each other could double this at every step.
    return iter(list(found)[:50])


def marked(template: str) -> str:
    """A template that prints the same, with each piece's own offset in a mark before it."""
    parts, position = [], 0
    for piece in pieces_of(template):
        mark = f"\ue000{piece.start}\ue001"
        if piece.is_action:
            mark = f'{{{{{"-" if piece.trims_before else ""} "{mark}" }}}}'
        parts += [template[position : piece.start], mark]
        position = piece.start
    return "".join(parts) + template[position:]


def unmarked(output: str) -> tuple[str, list[int], list[int]]:
    """The text, where in it each mark stood, and the offset in the template that each held."""
    parts = MARK.split(output)
    positions, length = [], 0
    for text in parts[:-1:2]:
        length += len(text)
        positions.append(length)
    return "".join(parts[::2]), positions, [int(offset) for offset in parts[1::2]]
