"""Converts a manifest to and from plain data for the cache, which loads much faster than YAML."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from k8slint.core.objects import Document, File, GroupKind, Object, Unread
from k8slint.inputs.syntax.document_objects import objects_in
from k8slint.inputs.syntax.manifests import Manifest, read_text

# One row for each object or unread document, with its span, its kind, and any parsed fields.
StoredManifest = Sequence[Sequence[Any]]


def stored_form_of(
    file: File, wanted: Collection[GroupKind], also: Collection[GroupKind]
) -> StoredManifest | None:
    """Return the plain data for a file, or None if the file has an error.

    Objects of the kinds in `also` are parsed and stored, but are restored as unread documents.
    """
    manifest = read_text(file, wanted, named=True)
    if manifest.errors:
        return None
    rows: list[Sequence[Any]] = [
        (*_span(obj.document), None, [_fields(obj)]) for obj in manifest.objects
    ]
    for unread in manifest.unread:
        objects = list(map(_fields, unread.read())) if unread.group_kind in also else None
        rows.append((*_span(unread.span), unread.group_kind, objects))
    return rows


def _span(document: Document) -> tuple[int, int, bool]:
    return document.start, document.end, document.is_json


def _fields(obj: Object) -> Sequence[Any]:
    return (
        obj.data,
        obj.group,
        obj.kind,
        obj.name,
        obj.namespace,
        obj.prefix,
        obj.repeated_keys,
        obj.dropped_at,
        obj.conflicting_keys,
    )


def manifest_from(outline: StoredManifest, file: File) -> Manifest:
    objects: list[Object] = []
    unread = []
    for start, end, is_json, unread_kind, stored in outline:
        span = Document(file, start, end, is_json)
        read = partial(objects_in, span) if stored is None else partial(_objects, stored, span)
        if unread_kind:
            unread.append(Unread((unread_kind[0], unread_kind[1]), span, read))
        else:
            objects += read()
    return Manifest(file.path, tuple(objects), tuple(unread), file=file if outline else None)


def _objects(stored: StoredManifest, span: Document) -> list[Object]:
    return [
        Object(
            data,
            group,
            kind,
            name,
            namespace,
            span,
            tuple(prefix),
            tuple(map(tuple, repeated)),
            dropped_at,
            tuple(map(tuple, conflicts)),
        )
        for data, group, kind, name, namespace, prefix, repeated, dropped_at, conflicts in stored
    ]
