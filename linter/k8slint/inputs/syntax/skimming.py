"""Decides from a document's text how much of it needs to be parsed.

Nearly all the text in real manifests belongs to CRD schemas, and to kinds that no rule reads.
"""

import re

from k8slint.core.objects import GroupKind, group_of
from k8slint.inputs.syntax.yaml_events import passes_syntax_check
from k8slint.inputs.system.limits import MAX_DEPTH

CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
# If this is among the wanted kinds, CRDs are parsed with their schemas.
CRD_SCHEMAS = (CRD[0], "openAPIV3Schema")

_HEADER = re.compile(r"\n(apiVersion|kind)[ \t]*:[ \t]*[\"']?([\w./-]*)[\"']?[ \t\r]*(?=(.?))")
_SCHEMA = re.compile(r"openAPIV3Schema:[ \r]*\n")
# Signs of text that has valid syntax but may still be rejected: aliases, merges, keys that are not
# strings, deep nesting, a second document, and an escape that kubectl does not support.
_SIGNS = ("\n...", "- - - ", " " * (MAX_DEPTH // 5))
# For two characters, a regular expression is several times as fast as `in`.
_SHORT_SIGNS = [re.compile(re.escape(sign)) for sign in ("<<", "{{", "? ", "\\/")]
_ALIAS = re.compile(r"\*(?<=[\s\[{,]\*)[\w-]")
# Scripts and dashboards in block scalars often contain those signs, which are harmless there.
BLOCK_SCALAR = re.compile(r"\n( *)[\w\"][^\s:#]*: [|>][-+]?(?:\n\1 .*|\n(?=\n))*")


def header(source: str) -> GroupKind | None:
    """Return the group and kind of a block mapping that has one simple line for each of them."""
    found = _HEADER.findall(f"\n{source}")
    fields = {key: value for key, value, rest in found if value and rest in ("", "#")}
    if len(found) != 2 or len(fields) != 2:
        return None
    return group_of(fields["apiVersion"]), fields["kind"]


def can_stay_unread(source: str, kind: str) -> bool:
    """Return whether parsing can be skipped, because a document is valid and runs no pods."""
    may_run_pods = kind != "ConfigMap" and "containers" in source
    if may_run_pods or kind.endswith("List") or kind == "Template" or "k8slint/" in source:
        return False
    return not needs_full_parse(source) and passes_syntax_check(source)


def needs_full_parse(source: str) -> bool:
    """Return whether a document may exceed a limit, or have an error that is not a syntax error."""
    return _has_risky_text(source) and _has_risky_text(BLOCK_SCALAR.sub("\n", source))


def _has_risky_text(source: str) -> bool:
    return (
        any(sign in source for sign in _SIGNS)
        or any(sign.search(source) for sign in _SHORT_SIGNS)
        or ("*" in source and bool(_ALIAS.search(source)))
        or source.count("[") + source.count("{") > MAX_DEPTH // 2
    )


def without_schemas(source: str) -> str:
    """Return a CRD's text without its `openAPIV3Schema` blocks. Names and subresources remain."""
    kept = []
    position = 0
    while match := _SCHEMA.search(source, position):
        prefix = source[source.rfind("\n", 0, match.start()) + 1 : match.start()]
        kept.append(source[position : match.end()])
        position = match.end()
        if not prefix.strip(" "):
            dedented_line = re.compile(rf"\n(?! {{{len(prefix) + 1}}}) *[^ \r\n#]")
            after = dedented_line.search(source, position - 1)
            position = after.start() + 1 if after else len(source)
    return "".join(kept) + source[position:]
