"""Tells a template from a broken manifest that merely has braces in its text."""

import re

from k8slint.core.objects import File
from k8slint.inputs.syntax.documents import parse, split
from k8slint.inputs.syntax.skimming import BLOCK_OF_TEXT
from k8slint.inputs.system.limits import Unreadable

_ACTION = re.compile(r"\{\{[^\n]{0,2000}?\}\}|\{%[^\n]{0,2000}?%\}")
_QUOTED_OR_COMMENT = re.compile(r""""[^"\n]*"|'[^'\n]*'|(?<!\S)#.*""")
# An action in the place of a whole line, key or value, where YAML takes it for a mapping.
_BARE_ACTION = re.compile(r"(?m)(?:^[ \t]*|[:-][ \t]+|[\[,][ \t]*)\{[{%]")


def is_template(source: str) -> bool:
    """Whether its template actions are what keeps a text from parsing."""
    if "{{" not in source and "{%" not in source:
        return False
    if _BARE_ACTION.search(_QUOTED_OR_COMMENT.sub("", BLOCK_OF_TEXT.sub("\n", f"\n{source}"))):
        return True
    # Within quotes, an action may hold quotes of its own.
    for span in split(File("", _ACTION.sub("x", source))):
        if isinstance(span, Unreadable):
            return False
        try:
            parse(span)
        except Unreadable:
            return False
    return True
