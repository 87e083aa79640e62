"""Evaluates the templates in strings, heredocs and template files."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from k8slint.core.results import InputError
from k8slint.core.values import unknown
from k8slint.inputs.sources.terraform import values
from k8slint.inputs.sources.terraform.functions import string_of
from k8slint.inputs.sources.terraform.syntax import HclNode
from k8slint.inputs.sources.terraform.values import Map, TracedText, is_unknown, unknown_result

# Evaluates an expression, with more names from `for` directives.
Evaluate = Callable[[HclNode, dict[str, Any]], Any]

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def render(template: HclNode, evaluate: Evaluate) -> Any:
    """Return a template's text.

    If a condition is unknown, the template is evaluated both ways. The result is the YAML that both
    have in common, or else is unknown.
    """
    if template.kind == "string" and [part.kind for part in template.children] == ["interpolation"]:
        return evaluate(template.children[0].children[0], {})
    parts = _trimmed(template)
    conditions: list[str] = []

    def pieces(todo: Sequence[HclNode], names: dict[str, Any], guess: bool) -> Iterator[TracedText]:
        remaining = iter(todo)
        for part in remaining:
            if part.kind == "text":
                yield TracedText(_unescaped(part.text, template.kind == "string"), [part])
                continue
            if not part.children:
                raise ValueError("a directive has no start")
            value = evaluate(part.children[-1], names)
            if part.kind == "interpolation":
                is_scalar = isinstance(value, (str, int, float))
                yield values.as_text(string_of(value) if is_scalar else unknown_result(part), part)
                continue
            body, otherwise = _branches(remaining)
            is_loop = part.kind == "template_for_start"
            if is_unknown(value) or not isinstance(value, (dict, list) if is_loop else bool):
                conditions.append(value if is_unknown(value) else unknown_result(part))
                item = unknown(f"{values.unknown_names(conditions[-1])[0]}.item")
                value = (Map([(item, item, None)] * guess)) if is_loop else guess
            if is_loop:
                for bound in loop_names(part, value):
                    yield from pieces(body, names | bound, guess)
            else:
                yield from pieces(body if value else otherwise, names, guess)

    text = _joined(pieces(parts, {}, True), template)
    if not conditions:
        return text
    both = text, _joined(pieces(parts, {}, False), template)
    difference = unknown_result(template, conditions)
    if "\n" in text and not any(re.search(r"(?ms)^[^#\n]*:.*^---", one) for one in both):
        try:
            common = values.either(values.from_yaml(both[0]), values.from_yaml(both[1]), difference)
        except InputError:
            # A line that is entirely unknown already makes every field uncertain.
            return text if values.without_unknown_lines(text)[1] else difference
        return values.to_yaml(common, template) if isinstance(common, Map) else difference
    return difference


def loop_names(header: HclNode, collection: Any) -> Iterator[dict[str, Any]]:
    """Yield the names that `for KEY, VALUE in` or `for VALUE in` defines for each item."""
    names = [name.text for name in header.children[:-1]]
    for key, item in values.items_of(collection):
        yield dict(zip(reversed(names), (item, key), strict=False))


def _branches(remaining: Iterator[HclNode]) -> tuple[list[HclNode], list[HclNode]]:
    """Consume the parts up to the end of a directive, and return those before and after `else`."""
    branches: list[list[HclNode]] = [[]]
    depth = 1
    for part in remaining:
        depth += part.kind.endswith("_start") - part.kind.startswith("template_end")
        if depth == 0:
            return branches[0], branches[1] if branches[1:] else []
        if depth == 1 and part.kind == "template_else":
            branches.append([])
        else:
            branches[-1].append(part)
    raise ValueError("a directive has no end")


def _trimmed(template: HclNode) -> list[HclNode]:
    """Remove the white space next to each `~`, and then the indentation of a `<<-` heredoc."""
    parts = list(template.children)
    for index, part in enumerate(parts):
        if part.kind != "text":
            continue
        if index and parts[index - 1].kind != "text" and parts[index - 1].text.endswith("~}"):
            part = part._replace(start=part.end - len(part.text.lstrip()))
        if parts[index + 1 :] and parts[index + 1].text.startswith(("${~", "%{~")):
            part = part._replace(end=part.start + len(part.text.rstrip()))
        parts[index] = part
    if template.kind == "heredoc_template_trim":
        indents = {
            index: len(part.text) - len(part.text.lstrip())
            for index, part in enumerate(parts)
            if (index == 0 or parts[index - 1].text.endswith("\n"))
            and not (part.text.isspace() and part.text.endswith("\n"))
        }
        least = min(indents.values(), default=0)
        for index in indents:
            parts[index] = parts[index]._replace(start=parts[index].start + least)
    return parts


def _unescaped(text: str, is_quoted: bool) -> str:
    if is_quoted:
        text = re.sub(
            r"\\(?:u([0-9a-fA-F]{4})|(.))",
            lambda match: chr(int(match[1], 16)) if match[1] else _ESCAPES.get(match[2], match[2]),
            text,
        )
    return text.replace("$${", "${").replace("%%{", "%{")


def _joined(pieces: Iterator[TracedText], template: HclNode) -> TracedText:
    """Join texts. A line comes from the piece that has its first visible character."""
    texts = []
    spans = [template]
    is_blank = True
    for piece in pieces:
        texts.append(piece)
        for number, line in enumerate(piece.split("\n"), 1):
            if number > 1:
                spans.append(piece.span_of(number))
                is_blank = True
            if is_blank and line.strip():
                spans[-1], is_blank = piece.span_of(number), False
    return TracedText("".join(texts), spans)
