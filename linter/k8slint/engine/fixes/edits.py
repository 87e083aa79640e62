"""Turns the fixes of findings into the new content of files."""

import re
from bisect import bisect_left, insort
from collections.abc import Mapping
from functools import lru_cache

import webencodings

from k8slint.core.objects import Document, Edit, File, Object, Place
from k8slint.core.results import InputError
from k8slint.core.values import KeyPath
from k8slint.engine.check.changes import Change, overlaps
from k8slint.inputs.syntax.documents import Splice, decode, spliced
from k8slint.inputs.syntax.editing import CannotEdit, edited
from k8slint.inputs.syntax.positions import find
from k8slint.inputs.system.workspace import Workspace

# The file and span of a document or a List item. Each target has its own copy of a base's
# documents, so the `Document` itself cannot be the key.
DocumentKey = tuple[str, int, int]


class Draft:
    """A set of changes that do not overlap, applied in memory to the files as they were read."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._texts: dict[DocumentKey, str] = {}
        self._touched: dict[DocumentKey, list[KeyPath]] = {}
        self._spans: list[DocumentKey] = []
        self._originals: dict[str, bytes] = {}

    def add(self, change: Change) -> bool:
        """Add a change, or return False if it overlaps another. Raise CannotEdit if it fails."""
        affected = [(_document_key(edit.place), _affected_path(edit)) for edit in change.edits]
        if any(overlaps(path, self._touched.get(key, ())) for key, path in affected):
            return False
        # The YAML in a string is a document of its own, inside the document that has the string.
        if any(self._is_nested(key) for key, _ in affected):
            return False
        texts: dict[DocumentKey, str] = {}
        for edit in change.edits:
            key = _document_key(edit.place)
            document = _unit_of(edit.place.object)[0]
            self._remember(document.file)
            text = texts.get(key) or self._texts.get(key) or document.text
            texts[key] = _edited_in_place(text, document, edit)
            if texts[key].count("\ufffd") != text.count("\ufffd"):
                raise CannotEdit(
                    "the edit would change bytes that are not valid in the file's encoding"
                )
        self._texts |= texts
        for key, path in affected:
            self._touched.setdefault(key, []).append(path)
            insort(self._spans, key)
        return True

    def _is_nested(self, key: DocumentKey) -> bool:
        """Return whether a span overlaps a different span that is already edited."""
        at = bisect_left(self._spans, key)
        return any(
            other != key and other[0] == key[0] and other[1] < key[2] and key[1] < other[2]
            for other in self._spans[max(0, at - 1) : at + 1]
        )

    def _remember(self, file: File) -> None:
        path = file.path
        if path not in self._originals:
            try:
                content = self._workspace.read(path)
            except InputError as error:
                raise CannotEdit(f"{path} {error}") from None
            if decode(content) != file.text:
                raise CannotEdit(f"{path} is a template, or changed while it was being checked")
            if _encoded(file.text, content) != content:
                raise CannotEdit(f"{path} contains bytes that are not valid in its encoding")
            self._originals[path] = content

    def files(self) -> Mapping[str, tuple[bytes, bytes]]:
        """Return the content of each changed file, before and after the changes."""
        splices: dict[str, list[Splice]] = {}
        for (path, start, end), text in sorted(self._texts.items()):
            splices.setdefault(path, []).append((start, end, text))
        return {
            path: (before, _encoded(spliced(decode(before), splices[path]), before))
            for path, before in sorted(self._originals.items())
            if path in splices
        }


def _edited_in_place(text: str, unit: Document, edit: Edit) -> str:
    """Return the edited text. A List item in block style must still start in the same column."""
    is_block_item = unit is not edit.place.object.document and not text.startswith("{")
    column = unit.start - unit.file.text.rfind("\n", 0, unit.start) - 1 if is_block_item else 0
    result = edited(" " * column + text, edit.action, _path(edit.place), edit.value)
    if column and len(result) - len(result.lstrip(" ")) != column:
        raise CannotEdit("the edit would reformat the YAML around the field; edit it by hand")
    return result[column:]


@lru_cache(maxsize=1024)
def _unit_of(obj: Object) -> tuple[Document, KeyPath]:
    """Return the text that is parsed again to verify an edit, and the object's path in that text.

    For a List item, the text is the item alone. Otherwise, n edits would parse the List n times.
    """
    document = obj.document
    if document.start == document.end:  # A values file may have nothing but comments.
        return Document(document.file, 0, len(document.file.text)), ()
    if obj.prefix[:1] != ("items",) or _may_have_anchor(document):
        return document, obj.prefix
    node = find(document, obj.prefix).value
    source = document.file.text
    end = node.end if node.style else source.find("\n", node.end - 1, document.end) + 1
    return Document(document.file, node.start, end or document.end, document.is_json), ()


@lru_cache(maxsize=64)
def _may_have_anchor(document: Document) -> bool:
    return not document.is_json and bool(re.search(r"[\s\[{,]&[\w-]", document.text))


def _encoded(text: str, original: bytes) -> bytes:
    """Encode the text as the original was encoded, and restore any invalid bytes that it had."""
    encoding = webencodings.decode(original, webencodings.UTF8)[1].codec_info.name
    byte_order_mark = "\ufeff".encode(encoding)
    if encoding == "utf-8" and "\ufffd" in text:
        escaped = original.decode(errors="surrogateescape")
        invalid = iter(re.findall("[\udc80-\udcff\ufffd]+", escaped))
        text = re.sub("\ufffd+", lambda match: next(invalid, match[0]), text)
    content = text.encode(encoding, errors="surrogateescape")
    return byte_order_mark + content if original.startswith(byte_order_mark) else content


def _document_key(place: Place) -> DocumentKey:
    document = _unit_of(place.object)[0]
    return document.file.path, document.start, document.end


def _path(place: Place) -> KeyPath:
    return _unit_of(place.object)[1] + place.path


def _affected_path(edit: Edit) -> KeyPath:
    """Return the path that an edit affects. Adding or removing an item affects its whole list."""
    path = _path(edit.place)
    if edit.action == "append":
        return (*path, repr(edit.value))
    return path[:-1] if path and type(path[-1]) is int and edit.action != "set" else path
