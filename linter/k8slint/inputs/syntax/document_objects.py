"""Finds the Kubernetes objects in YAML and JSON documents, including those in a List."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, starmap
from typing import Any

from k8slint.core.objects import Document, File, GroupKind, Object, Unread, group_of
from k8slint.core.values import KeyPath, as_written, mapping, sequence, text
from k8slint.inputs.syntax import skimming
from k8slint.inputs.syntax.documents import parse, split
from k8slint.inputs.syntax.positions import find
from k8slint.inputs.syntax.yaml_values import Parsed, parse_yaml
from k8slint.inputs.system.limits import Unreadable

# The text of a larger document is not kept in memory for reuse.
_LARGEST_SHARED = 100_000


def items_in(file: File, wanted: Collection[GroupKind]) -> Iterator[Object | Unread | Unreadable]:
    for span in split(file):
        try:
            yield from [span] if isinstance(span, Unreadable) else _read_span(span, wanted)
        except Unreadable as error:
            yield error


class NotAnObject(Unreadable):
    """A document that parses but is not an object, which is an error only in a manifest."""

    def __init__(self, value: Any, offset: int) -> None:
        is_list = type(value) is list
        items = value if is_list else "apiVersion" in mapping(value) and value.get("items")
        self.holds_objects = any(map(_is_object, sequence(items)))
        stated = [key for key in ("apiVersion", "kind") if text(mapping(value).get(key))]
        self.is_near_miss = bool(stated) and "metadata" in value
        if self.holds_objects and is_list:
            message = "kubectl does not accept a plain list of objects; wrap it in `kind: List`"
        elif self.holds_objects and "kind" not in stated:
            message = "the document has `items` but no `kind: List`; the file may be truncated"
        elif type(value) is dict:
            missing = " or ".join(key for key in ("apiVersion", "kind") if key not in stated)
            message = f"not a Kubernetes object: it has no {missing}"
        else:
            message = "not a Kubernetes object: it is not a mapping"
        super().__init__(message, offset)


def _is_object(value: Any) -> bool:
    return type(value) is dict and bool(text(value.get("apiVersion")) and text(value.get("kind")))


def _read_span(
    span: Document, wanted: Collection[GroupKind]
) -> Iterable[Object | Unread | NotAnObject]:
    # Skimming needs a copy of the text, and does not apply to JSON.
    is_json = span.file.text.startswith("{", span.start)
    skimmed = None if is_json else _skim(span, wanted)
    if isinstance(skimmed, Unread):
        return [skimmed]
    documents = [(span, skimmed)] if skimmed else parse(span)
    return chain.from_iterable(starmap(objects_of, documents))


def _skim(span: Document, wanted: Collection[GroupKind]) -> Unread | Parsed | None:
    """Read a YAML document in a quicker way, or return None if it needs a parse of its own."""
    source = span.text
    outline = skimming.without_schemas(source)
    if (group_kind := skimming.header(outline)) is None:
        return None
    if group_kind == skimming.CRD and skimming.CRD_SCHEMAS not in wanted:
        return _parsed_once(outline, is_strict=False)
    is_small = len(source) < _LARGEST_SHARED
    can_stay_unread = _skimmed_once if is_small else skimming.can_stay_unread
    if group_kind not in wanted and can_stay_unread(source, group_kind[1]):
        return Unread(group_kind, span, partial(objects_in, span))
    return _parsed_once(source, is_strict=True) if is_small else None


# The environments of a repository repeat many documents.
_skimmed_once = lru_cache(maxsize=256)(skimming.can_stay_unread)


@lru_cache(maxsize=256)
def _parsed_once(source: str, is_strict: bool) -> Parsed | None:
    """Parse a document that other environments may repeat. Their objects then share its data.

    Return None if it has a mistake, whose line only a parse of the complete span can give.
    """
    try:
        parsed = parse_yaml(source, is_strict)
    except Unreadable:
        return None
    return parsed if parsed.dropped_at is None else None


def objects_in(span: Document) -> list[Object]:
    """Return the objects in a span, or an empty list if it cannot be parsed."""
    try:
        found = [item for pair in parse(span) for item in objects_of(*pair)]
    except Unreadable:
        return []
    return [item for item in found if isinstance(item, Object)]


def objects_of(document: Document, parsed: Parsed) -> Iterator[Object | NotAnObject]:
    if parsed.value is None:
        return
    dropped_at = None if parsed.dropped_at is None else document.start + parsed.dropped_at
    repeated, conflicting = _by_prefix(parsed.repeated_keys), _by_prefix(parsed.conflicting_keys)
    pending: list[tuple[KeyPath, Any]] = [((), parsed.value)]
    while pending:
        prefix, value = pending.pop()
        if not _is_object(value):
            yield NotAnObject(value, _start_of(document, prefix))
        elif value["kind"].endswith("List") and "items" in value and _is_list(value["items"]):
            items = [_with_kind(item, value) for item in value["items"] or ()]
            pending += reversed([((*prefix, "items", i), item) for i, item in enumerate(items)])
        elif _is_openshift_template(value):
            items = value["objects"]
            pending += reversed([((*prefix, "objects", i), item) for i, item in enumerate(items)])
        else:
            metadata = mapping(value.get("metadata"))
            yield Object(
                data=value,
                group=group_of(value["apiVersion"]),
                kind=value["kind"],
                name=as_written(metadata.get("name")) or text(metadata.get("generateName")),
                namespace=as_written(metadata.get("namespace")) or None,
                document=document,
                prefix=prefix,
                repeated_keys=tuple(repeated.get(prefix, ())),
                dropped_at=dropped_at,
                conflicting_keys=tuple(conflicting.get(prefix, ())),
            )
            dropped_at = None


def _by_prefix(paths: Iterable[KeyPath]) -> Mapping[KeyPath, Sequence[KeyPath]]:
    """Map each start of a path to the rest of it. A List may have many objects and many paths."""
    found: dict[KeyPath, list[KeyPath]] = {}
    for path in paths:
        for depth in range(0, len(path) + 1, 2):  # Each List adds `items` and an index.
            found.setdefault(path[:depth], []).append(path[depth:])
    return found


def _is_openshift_template(value: dict[str, Any]) -> bool:
    is_openshift = group_of(value["apiVersion"]) in ("", "template.openshift.io")
    return is_openshift and value["kind"] == "Template" and bool(sequence(value.get("objects")))


def _is_list(items: Any) -> bool:
    return items is None or type(items) is list


def _with_kind(item: Any, wrapper: dict[str, Any]) -> Any:
    """Return a list item with its kind filled in. Items of a typed list (PodList) may omit it."""
    if type(item) is not dict or _is_object(item) or wrapper["kind"] == "List":
        return item
    return {"apiVersion": wrapper["apiVersion"], "kind": wrapper["kind"][:-4], **item}


def _start_of(document: Document, prefix: KeyPath) -> int:
    if prefix:
        return find(document, prefix).start
    content = re.compile(r"^[ \t]*[^\s#]", re.MULTILINE).search(document.text)
    return document.start + (content.start() if content else 0)
