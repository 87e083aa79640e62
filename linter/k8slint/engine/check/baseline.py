"""A file of known findings, so that only new ones are reported."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from k8slint.core.objects import Document, File, Place
from k8slint.core.results import InputError, UsageError
from k8slint.engine.check.matches import Identity, Match
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.settings_files import as_place
from k8slint.inputs.system.workspace import Workspace
from k8slint.inputs.system.writing import write_atomically

VERSION = 1
_FIELDS = ("source", "rule", "object", "key")


@dataclass(eq=False, slots=True)
class Entry:
    identity: Identity
    # The other objects that took part. A finding that takes in one more is a new one.
    others: frozenset[str]
    place: Place | None = None
    is_used: bool = False


class Baseline:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._by_identity: dict[Identity, list[Entry]] = {}
        for entry in entries:
            self._by_identity.setdefault(entry.identity, []).append(entry)

    def hide(self, match: Match) -> bool:
        """An entry hides one finding only."""
        entries = self._by_identity.get(match.identity, ())
        free = [entry for entry in entries if not entry.is_used and match.others <= entry.others]
        if free:
            min(free, key=lambda entry: len(entry.others)).is_used = True
        return bool(free)


def read_baseline(workspace: Workspace, path: str) -> Baseline:
    try:
        source = decode(workspace.read(path))
        data = json.loads(source)
    except InputError as error:
        hint = "" if workspace.exists(path) else f"; make it with --write-baseline {path}"
        raise UsageError(f"the baseline {error}{hint}", path) from None
    except (ValueError, RecursionError) as error:
        cause = f"not a baseline: {getattr(error, 'msg', 'it is not JSON')}"
        raise UsageError(cause, path, getattr(error, "lineno", None)) from None
    if type(data) is not dict or type(data.get("entries")) is not list or "version" not in data:
        raise UsageError("not a baseline: it needs `version` and `entries`", path)
    if data["version"] != VERSION:
        message = f"this k8slint cannot read a baseline of version {data['version']!r}; upgrade it"
        raise UsageError(message, path)
    document = Document(File(path, source), source.index("{"), source.rindex("}") + 1, is_json=True)
    root, entries = as_place(document, data), []
    for index, fields in enumerate(data["entries"]):
        others = fields.get("with", []) if type(fields) is dict else None
        words: list[Any] = [*map(fields.get, _FIELDS), *others] if type(others) is list else [None]
        if not all(type(word) is str for word in words):
            raise UsageError(f"entry {index + 1} needs {', '.join(_FIELDS)}, all as text", path)
        entries.append(Entry(Identity(*words[:4]), frozenset(words[4:]), root.at("entries", index)))
    return Baseline(entries)


def write_baseline(
    workspace: Workspace, path: str, matches: Iterable[Match], kept: Iterable[Entry]
) -> int:
    """One entry a line, sorted, so that a change is easy to review. Returns their number."""
    entries = [*kept, *(Entry(match.identity, match.others) for match in matches)]
    lines = [
        json.dumps(
            {field: getattr(entry.identity, field) for field in _FIELDS}
            | ({"with": sorted(entry.others)} if entry.others else {})
        )
        for entry in sorted(entries, key=lambda entry: (entry.identity, sorted(entry.others)))
    ]
    body = ",".join(f"\n    {line}" for line in lines)
    content = f'{{\n  "version": {VERSION},\n  "entries": [{body}\n  ]\n}}\n'
    try:
        write_atomically(workspace.on_disk(path), content.encode())
    except OSError as error:
        raise UsageError(f"cannot be written: {error.strerror}", path) from None
    return len(entries)
