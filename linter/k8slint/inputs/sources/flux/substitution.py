"""Applies Flux's `postBuild` variable substitution."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from k8slint.core.objects import File
from k8slint.core.values import is_placeholder
from k8slint.inputs.syntax.document_objects import objects_in
from k8slint.inputs.syntax.documents import documents_in

# An argument may contain another variable. The pattern allows four levels of nesting.
_ARGUMENT = r"[^{}]*"
for _ in range(4):
    _ARGUMENT = rf"(?:[^{{}}]|\{{{_ARGUMENT}\}})*"
_DEFAULT_OPERATORS = (":=", ":-", ":+", ":?", "=", "-")
_OPERATOR = r":[-=+?]?|[-=]|,,?|\^\^?|##?|%%?|/[/#%]?"
_VARIABLE = re.compile(rf"\$(\$)(?=\{{)|\$\{{(#?)([_A-Za-z]\w*)(?:({_OPERATOR})({_ARGUMENT}))?\}}")
_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"


def substituted(
    text: str, variables: Mapping[str, str], are_all_known: bool, secret: Collection[str]
) -> str:
    """Replace the variables in a text. One whose value is not known is left as it is.

    The `secret` variables are not transformed, because the result could not be masked.
    """

    def value_of(match: re.Match[str]) -> str:
        escaped, length, name, operator, argument = match.groups()
        if escaped:
            return "$"
        value = variables.get(name)
        argument = _VARIABLE.sub(value_of, argument or "")
        is_default = operator in _DEFAULT_OPERATORS
        if is_default and not value and (value is not None or are_all_known):
            return argument
        if value is None:
            return match[0]
        value = value.replace("\n", "")
        if is_default or not (operator or length):
            return value
        if name in secret or is_placeholder(value) or is_placeholder(argument):
            return match[0]
        return str(len(value.encode())) if length else _transformed(value, operator, argument)

    documents = re.split(r"(?m)^(?=---\n)", text)
    return "".join(
        document if _is_disabled(document) else _VARIABLE.sub(value_of, document)
        for document in documents
    )


def _is_disabled(document: str) -> bool:
    return _SWITCH in document and any(
        "disabled" in (obj.labels.get(_SWITCH), obj.annotations.get(_SWITCH))
        for span in documents_in(File("", document))
        for obj in objects_in(span)
    )


def _transformed(value: str, operator: str, argument: str) -> str:
    """Apply one of the string operators that Flux shares with Bash."""
    if operator[0] in ",^":
        end = len(value) if operator[1:] else 1
        return (value[:end].lower() if "," in operator else value[:end].upper()) + value[end:]
    if operator == ":":
        if not (numbers := re.fullmatch(r"(\d{1,9})(?::(\d{1,9}))?", argument)):
            return value
        return value[int(numbers[1]) :][: int(numbers[2] or len(value))]
    if operator[0] == "/":
        parts = [*re.split(r"(?<!\\)/", argument, maxsplit=1), ""]
        old, new = (part.replace("\\/", "/") for part in parts[:2])
        if operator == "/#":
            return new + value.removeprefix(old) if value.startswith(old) else value
        if operator == "/%":
            return value.removesuffix(old) + new if value.endswith(old) else value
        return value.replace(old, new, -1 if operator == "//" else 1)
    # A single `#` or `%` removes the shortest match, and a double one the longest.
    sizes = range(1, len(value) + 1)
    for size in reversed(sizes) if operator[1:] else sizes:
        if "#" in operator and fnmatchcase(value[:size], argument):
            return value[size:]
        if "%" in operator and fnmatchcase(value[-size:], argument):
            return value[:-size]
    return value
