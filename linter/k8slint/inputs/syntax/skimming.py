"""Tells from a document's text alone how much of it needs parsing.

Nearly all bytes of real manifests are CRD schemas and kinds that no rule reads.
"""

import re

from k8slint.core.objects import GroupKind, group_of
from k8slint.inputs.syntax.yaml_events import surely_well_formed
from k8slint.inputs.system.limits import MAX_DEPTH

CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
# Among the wanted kinds, this asks for CRDs whole.
CRD_SCHEMAS = (CRD[0], "openAPIV3Schema")

_HEADER = re.compile(r"\n(apiVersion|kind)[ \t]*:[ \t]*[\"']?([\w./-]*)[\"']?[ \t\r]*(?=(.?))")
_SCHEMA = re.compile(r"openAPIV3Schema:[ \r]*\n")
# What the builder refuses though the syntax is sound: aliases, merges, odd keys, deep nesting,
# a second document, and an escape that kubectl lacks.
_SIGNS = ("<<", "{{", "\n...", "- - - ", " " * (MAX_DEPTH // 5), "? ", "\\/")
_ALIAS = re.compile(r"\*(?<=[\s\[{,]\*)[\w-]")
# Scripts and dashboards are full of those signs, and there they mean nothing.
BLOCK_OF_TEXT = re.compile(r"\n( *)[\w\"][^\s:#]*: [|>][-+]?(?:\n\1 .*|\n(?=\n))*")


def header(source: str) -> GroupKind | None:
    """The group and kind of a block mapping that plainly states each of them once."""
    found = _HEADER.findall(f"\n{source}")
    fields = {key: value for key, value, rest in found if value and rest in ("", "#")}
    if len(found) != 2 or len(fields) != 2:
        return None
    return group_of(fields["apiVersion"]), fields["kind"]


def can_stay_unread(source: str, kind: str) -> bool:
    """Whether a document of a kind that nothing asked for is sound, and runs no pods."""
    may_run_pods = kind != "ConfigMap" and "containers" in source
    if may_run_pods or kind.endswith("List") or "k8slint/" in source:
        return False
    return not needs_full_parse(source) and surely_well_formed(source)


def needs_full_parse(source: str) -> bool:
    """Whether it may have a fault that is not one of syntax, or go past a limit."""
    return _is_doubtful(source) and _is_doubtful(BLOCK_OF_TEXT.sub("\n", source))


def _is_doubtful(source: str) -> bool:
    return (
        any(sign in source for sign in _SIGNS)
        or ("*" in source and bool(_ALIAS.search(source)))
        or source.count("[") + source.count("{") > MAX_DEPTH // 2
    )


def without_schemas(source: str) -> str:
    """A CRD with its `openAPIV3Schema` blocks cut out. Its names and subresources remain."""
    kept, position = [], 0
    while match := _SCHEMA.search(source, position):
        lead = source[source.rfind("\n", 0, match.start()) + 1 : match.start()]
        kept.append(source[position : match.end()])
        position = match.end()
        if not lead.strip(" "):
            after = re.compile(rf"\n(?! {{{len(lead) + 1}}}) *[^ \r\n#]").search(
                source, position - 1
            )
            position = after.start() + 1 if after else len(source)
    return "".join(kept) + source[position:]
