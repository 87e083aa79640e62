"""Makes small edits to the text of a document, without changing its formatting.

Each edit tries candidate texts, and accepts one only if it parses to exactly the intended value.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any

from k8slint.core.objects import Document, File
from k8slint.core.values import KeyPath, dig, has_path, nested
from k8slint.core.yaml_text import block
from k8slint.inputs.syntax.document_objects import objects_in
from k8slint.inputs.syntax.documents import documents_in, parse, spliced
from k8slint.inputs.syntax.positions import members_of, route_to
from k8slint.inputs.syntax.splices import SpliceWriter
from k8slint.inputs.system.limits import Unreadable

# These fields are removed together with their last key or item. Any other field is left empty.
SAME_IF_EMPTY = ("annotations", "labels", "tolerations", "taints", "ownerReferences")


class CannotEdit(Exception):
    """An edit cannot be made. The message tells the user why."""


def edited(source: str, action: str, path: KeyPath, value: Any) -> str:
    """Return the text of a document after one edit."""
    document, before = _read(source)
    if before is None and action == "set":  # The text has only comments.
        lines = "".join(f"{line}\n" for line in block(nested(path, value)))
        added = lines if source[-1:] in ("", "\n") else f"\n{lines}"
        return source + added.replace("\n", _line_break_at(source, len(source)))
    if action == "separate":
        return _separated(document)
    if action == "append" and not dig(before, *path):
        action, value = "set", [value]
    intended = applied(before, action, path, value)
    if action == "remove" and path[1:] and not (rest := dig(intended, *path[:-1])):
        return edited(source, "remove" if path[-2] in SAME_IF_EMPTY else "set", path[:-1], rest)
    if action == "set" and (parts := list(_in_parts(dig(before, *path), value, path))):
        with suppress(CannotEdit):
            return reduce(lambda text, part: edited(text, *part), parts, source)
    route = route_to(document, path)
    if any(step.is_alias or step.is_merged for step in route):
        raise CannotEdit("the field comes from a YAML alias, so it is defined somewhere else")
    for start, end, text in SpliceWriter(document, route).splices(action, path, value):
        result = source[:start] + text.replace("\n", _line_break_at(source, end)) + source[end:]
        try:
            # A values file whose last key is removed is left empty, and so parses as null.
            if _dumped(_read(result)[1] or {}) == _dumped(intended or {}):
                return result
        except CannotEdit:
            continue
    if any(step.value.anchored for step in route):
        raise CannotEdit("the field is inside a YAML anchor, so its aliases would change too")
    raise CannotEdit("the edit would reformat the YAML around the field; edit it by hand")


def _separated(document: Document) -> str:
    """Return the text with a `---` line between its objects, which must start with the same key."""
    source = document.file.text
    [root] = route_to(document, ())
    first, *others = members_of(document, root.value)
    starts = [member.start for member in others if member.key == first.key]
    if after_end := re.search(r"(?m)(?<=^\.\.\.).*\n", source):
        starts.append(after_end.end())
    writer = SpliceWriter(document, [root])
    splices = (writer.before(start, iter(["---"])) for start in starts)
    newline = _line_break_at(source, 0)
    result = spliced(source, ((at, at, text.replace("\n", newline)) for at, _, text in splices))
    parts = [objects_in(part) for part in documents_in(File("", result))]
    if not (starts and all(parts)) or any(("kind",) in obj.repeated_keys for obj, *_ in parts):
        raise CannotEdit("k8slint cannot tell where the next object starts")
    return result


def _in_parts(old: Any, new: Any, path: KeyPath) -> Iterator[tuple[str, KeyPath, Any]]:
    """Yield the edits that turn one mapping or list into another, and keep the text of the rest."""
    if not (old and new):
        return
    if type(old) is type(new) is dict:
        changed = (key for key in new if key not in old or _dumped(old[key]) != _dumped(new[key]))
        yield from (("set", (*path, key), new[key]) for key in changed)
        yield from (("remove", (*path, key), None) for key in old if key not in new)
    elif type(old) is type(new) is list:
        from difflib import SequenceMatcher

        matcher = SequenceMatcher(None, [*map(_dumped, old)], [*map(_dumped, new)])
        # The last items go first, so that the positions of the earlier ones stay the same.
        for tag, start, end, first, last in reversed(matcher.get_opcodes()):
            items = new[first:last]
            if tag == "equal":
                continue
            if len(items) == end - start:
                yield from (("set", (*path, at), item) for at, item in enumerate(items, start))
                continue
            for at, item in enumerate(items, end):
                yield ("append", path, item) if end == len(old) else ("insert", (*path, at), item)
            yield from (("remove", (*path, at), None) for at in reversed(range(start, end)))


def _line_break_at(source: str, offset: int) -> str:
    """Return the line ending of the line at an offset, because a file may mix LF and CRLF.

    If the last line has no ending, that of the previous line is used.
    """
    position = source.find("\n", offset)
    position = source.rfind("\n") if position < 0 else position
    return "\r\n" if position > 0 and source[position - 1] == "\r" else "\n"


def _read(source: str) -> tuple[Document, Any]:
    try:
        found = parse(Document(File("", source), 0, len(source)))
    except Unreadable:
        found = []
    if len(found) != 1:
        raise CannotEdit("the YAML document that contains the field cannot be parsed on its own")
    return found[0][0], found[0][1].value


def _dumped(value: Any) -> str:
    # Values are compared as JSON, because True equals 1 in Python.
    return json.dumps(value, sort_keys=True)


def applied(root: Any, action: str, path: KeyPath, value: Any) -> Any:
    """Return a copy of a parsed document after one edit, or raise CannotEdit."""
    # The copy shares no values, so an edit that also changes an alias fails the comparison.
    result = parent = json.loads(json.dumps(root))
    if action in ("deduplicate", "separate"):  # These change only how the text is written.
        return result
    if not path or (action != "set" and not has_path(root, path)):
        raise CannotEdit("the field is not in that file")
    for step in path:
        is_item = type(parent) is list and type(step) is int and step < len(parent)
        if not is_item and (type(parent) is not dict or type(step) is int):
            raise CannotEdit("one of its parent fields is not a mapping")
        container = parent
        if (parent := dig(container, step)) is None:
            parent = container[step] = {}
    last = path[-1]
    if action == "set":
        container[last] = value
    elif action == "remove":
        del container[last]
    elif action == "append" and type(parent) is list:
        parent.append(value)
    elif action == "insert" and type(container) is list and type(last) is int:
        container.insert(last, value)
    elif action == "rename" and type(container) is dict and value not in container:
        container[value] = dig(root, *path)
        del container[last]
    elif action == "rename":
        raise CannotEdit(f"`{value}` already exists")
    else:
        raise CannotEdit("the field is not a list")
    return result
