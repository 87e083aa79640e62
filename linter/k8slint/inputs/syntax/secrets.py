"""Finds the values of Secrets, which must never appear in the output or the cache."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

from k8slint.core.objects import Document, File
from k8slint.core.values import as_written, mapping, sequence, text
from k8slint.inputs.syntax.documents import documents_in, parse, spliced
from k8slint.inputs.syntax.positions import SyntaxNode, members_of, root_of
from k8slint.inputs.system.limits import Unreadable

# Matches `Secret` as a whole value, however the `kind` key before it is written.
_KIND = re.compile(r"""(?m)Secret(?<![\w./-]Secret)(List)?["']?\s*(?:$|[,}#])""")
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")
_DOCUMENT_END = re.compile(r"(?m)^\.\.\.(?!\S)")
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#(?! Source: ).*")
_FIELDS = ("data", "stringData", "kubectl.kubernetes.io/last-applied-configuration")
_PATCH_KEYS = ("patch", "patchesStrategicMerge", "generators", "transformers")
_MENTION = re.compile(r"[Ss]ecret|stringData|/data")
_DEPLOYER = re.compile(r"(?m)^apiVersion\W+(?:\w+\.toolkit\.fluxcd|argoproj)\.io/")
# Matches a key whose value is a password, and not the name of a Secret or a variable.
_PASSWORD = re.compile(
    r"""(?:pass(?:word|phrase|wd)|token|(?:api|access|secret|private)[-_]?key)\\?["']?"""
    r""":[ \t]+\\?["']?(?!true\b|false\b|null\b)[^\s$"'{<\\]"""
)


def may_hold_secret(span: Document) -> bool:
    return _KIND.search(span.file.text, span.start, span.end) is not None


def with_secrets_masked(span: Document, cover: Callable[[str], str]) -> str:
    """Return a document's text with `cover` applied to each value of a Secret.

    Raises Unreadable if the document cannot be parsed.
    """
    if not may_hold_secret(span):
        return span.text
    # The parser stops at a `...` line, so each document after one is masked separately.
    ends = [match.end() for match in _DOCUMENT_END.finditer(span.file.text, span.start, span.end)]
    first, *rest = (Document(span.file, *pair) for pair in pairwise([span.start, *ends, span.end]))
    pieces = [_masked(first, cover)]
    for document in rest:
        try:
            pieces.append(_masked(document, cover))
        except Unreadable:
            pieces.append(f"\n{cover(document.text[1:-1])}\n")
    return "".join(pieces)


def _masked(span: Document, cover: Callable[[str], str]) -> str:
    source = span.text
    found = {
        (node.start - span.start, node.end - span.start)
        for document, parsed in parse(span)
        if parsed.value is not None
        for node in _secret_scalars(document, root_of(document))
    }
    splices = []
    for start, end in sorted(found):
        properties = _PROPERTIES.match(source, start, end)
        start = properties.end() if properties else start
        if (written := source[start:end].rstrip()).strip("\"'"):
            splices.append((start, start + len(written), cover(written)))
    masked = spliced(source, splices)
    return _COMMENT_LINE.sub(lambda line: " " * len(line[0]), masked) if found else masked


def _secret_scalars(
    document: Document, node: SyntaxNode, is_secret: bool = False
) -> Iterator[SyntaxNode]:
    """Yield the scalars in the data of each Secret under a node.

    A Secret may be inside another object, or joined to the next one because `---` is missing.
    """
    members = members_of(document, node)
    is_secret = is_secret or any(
        _KIND.search(document.file.text, member.value.start, member.value.end)
        for member in members
        if member.key == "kind"
    )
    for member in members:
        if is_secret and member.key in _FIELDS:
            yield from _scalars(document, member.value)
        elif not member.is_alias:
            yield from _secret_scalars(document, member.value, is_secret)


def _scalars(document: Document, node: SyntaxNode) -> Iterator[SyntaxNode]:
    if node.kind == "scalar":
        yield node
    # An alias of a scalar may refer to the object's name, which must not be masked.
    for member in members_of(document, node):
        if not (member.is_alias and member.value.kind == "scalar"):
            yield from _scalars(document, member.value)


def holds_password(source: str) -> bool:
    return _PASSWORD.search(source.lower()) is not None


# This is called at several steps of a render, and the output of an app-of-apps is large.
@lru_cache(maxsize=16)
def has_secret_in_deployer(output: str) -> bool:
    """Return whether an Argo CD or Flux object contains a password, or a patch of a Secret.

    These values cannot be masked, because they are needed to render what the object deploys.
    """
    if not _DEPLOYER.search(output):
        return False
    sources = (span.text for span in documents_in(File("", output)))
    return any(
        holds_password(source) or ("patch" in source and any(secret_values(source)))
        for source in sources
        if _DEPLOYER.search(source)
    )


def secret_values(source: str) -> Iterator[str]:
    """Yield the values in Secrets, in Secret generators, and in patches that change a Secret."""
    for span in documents_in(File("", source)):
        if _MENTION.search(span.text):
            try:
                for _, parsed in parse(span, is_strict=False):
                    yield from _values_in(parsed.value, "")
            except Unreadable:
                yield span.text


def _values_in(value: Any, key: str) -> Iterator[str]:
    fields = mapping(value)
    kind = fields.get("kind")
    yield from scalars_of(fields.get("stringData"))
    if kind == "Secret":
        yield from scalars_of(fields.get("data"))
    if kind == "SecretGenerator" or key == "secretGenerator":
        yield from (literal.split("=", 1)[-1] for literal in scalars_of(fields.get("literals")))
    if "op" in fields and text(fields.get("path")).startswith(("/data", "/stringData")):
        yield from scalars_of(fields.get("value"))
    if type(value) is str and key in _PATCH_KEYS:
        yield from secret_values(value)
    for item in sequence(value):
        yield from _values_in(item, key)
    for name, item in fields.items():
        yield from _values_in(item, name)


def scalars_of(value: Any) -> Iterator[str]:
    if type(value) in (dict, list):
        items = value.values() if type(value) is dict else value
        for item in items:
            yield from scalars_of(item)
    elif type(value) is not bool:
        yield as_written(value)
