"""Reads and writes the baseline, a file of known findings that are not reported again."""

import json
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from k8slint.core.objects import Document, File
from k8slint.core.results import InputError, UsageError
from k8slint.core.targets import TargetKey
from k8slint.core.values import mapping
from k8slint.engine.check.baseline_entries import (
    FIELDS,
    BaselineEntry,
    aliases_of,
    deployed_sources,
    former_sources,
    without_false_namespace,
)
from k8slint.engine.check.matches import Identity, Match
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.settings_files import as_place
from k8slint.inputs.system.workspace import Workspace
from k8slint.inputs.system.writing import write_atomically

VERSION = 1
_OPTIONAL = ("environment", "cluster")


class Baseline:
    def __init__(self, entries: Sequence[BaselineEntry]) -> None:
        self.entries = entries
        self._by_finding: dict[tuple[str, ...], list[BaselineEntry]] = {}
        self._by_source: dict[tuple[str, str], list[BaselineEntry]] = {}
        for entry in entries:
            source, rule, *names = entry.identity[:4]
            for spelling in {tuple(names), tuple(map(without_false_namespace, names))}:
                self._by_finding.setdefault((source, rule, *spelling), []).append(entry)
            self._by_source.setdefault((source, rule), []).append(entry)

    def hide(self, match: Match, run: Run, existing: Collection[TargetKey]) -> bool:
        """Return whether an entry hides the finding. Each entry hides one finding of a target.

        `existing` has the key of every target of the run.
        """
        if not self.entries:
            return False
        available = [
            entry
            for entry in self._by_finding.get(match.identity[:4], ())
            if entry.is_for(match.identity.target)
            and match.target not in entry.used_in
            and match.others <= {*entry.others, *map(without_false_namespace, entry.others)}
        ]
        if available:
            # Use the most specific entry, so that the broader ones remain for other findings.
            used = [
                min(available, key=lambda entry: (not entry.names_environment, len(entry.others)))
            ]
        else:
            used = aliases_of(match, self._under_other_names(match, run, existing))
        for entry in used:
            entry.used_in.add(match.target)
        return bool(used)

    def _under_other_names(
        self, match: Match, run: Run, existing: Collection[TargetKey]
    ) -> Iterator[BaselineEntry]:
        """Yield the entries that may have been written for the finding's target."""
        identity = match.identity
        for source in sorted(former_sources(match, run)):
            for entry in self._by_source.get((source, identity.rule), ()):
                # An entry that names its target passes only to a target that replaces that one.
                if entry.is_for(identity.target) or (
                    entry.identity.environment in ("", identity.environment)
                    and entry.identity.target not in existing
                    and source in deployed_sources(match, run)
                ):
                    yield entry


def read_baseline(workspace: Workspace, path: str) -> Baseline:
    try:
        source = decode(workspace.read(path))
        data = json.loads(source)
    except InputError as error:
        quoted = shlex.quote(f"./{path}" if path.startswith("-") else path)
        hint = "" if workspace.exists(path) else f"; create it with --write-baseline {quoted}"
        raise UsageError(f"the baseline {error}{hint}", path) from None
    except (ValueError, RecursionError) as error:
        detail = getattr(error, "msg", "it cannot be parsed")
        message = f"this file is not a baseline, because it is not valid JSON: {detail}"
        raise UsageError(message, path, getattr(error, "lineno", None)) from None
    if type(data) is not dict or type(data.get("entries")) is not list or "version" not in data:
        raise UsageError("this file is not a baseline: it needs `version` and `entries`", path)
    if data["version"] != VERSION:
        message = (
            f"this baseline has version {data['version']!r}, which this release of k8slint cannot "
            "read; upgrade k8slint"
        )
        raise UsageError(message, path)
    document = Document(File(path, source), source.index("{"), source.rindex("}") + 1, is_json=True)
    root = as_place(document, data)
    entries = []
    for index, fields in enumerate(data["entries"]):
        fields = mapping(fields)
        values: list[Any] = [fields.get(name) for name in FIELDS]
        values += [fields.get(name, "") for name in _OPTIONAL]
        others = fields.get("with", [])
        if type(others) is not list or any(type(value) is not str for value in (*values, *others)):
            message = f"entry {index + 1} needs the fields {', '.join(FIELDS)}, all as strings"
            raise UsageError(message, path)
        identity = Identity(*values)
        place = root.at("entries", index)
        entries.append(BaselineEntry(identity, frozenset(others), "environment" in fields, place))
    return Baseline(entries)


def write_baseline(
    workspace: Workspace, path: str, matches: Iterable[Match], kept: Iterable[BaselineEntry]
) -> int:
    """Write one sorted entry on each line, so that diffs are easy to review. Return the count."""
    entries = list(kept)
    counts = Counter((entry.identity, entry.others) for entry in entries if entry.names_environment)
    seen = Counter[object]()
    for match in matches:
        key = match.identity, match.others
        seen[match.target, key] += 1
        if seen[match.target, key] > counts[key]:
            counts[key] += 1
            entries.append(BaselineEntry(*key, names_environment=bool(match.target.identity)))
    entries.sort(key=lambda entry: (entry.identity, sorted(entry.others)))
    lines = [json.dumps(entry.written) for entry in entries]
    body = ",".join(f"\n    {line}" for line in lines)
    content = f'{{\n  "version": {VERSION},\n  "entries": [{body}\n  ]\n}}\n'
    try:
        write_atomically(workspace.on_disk(path), content.encode())
    except OSError as error:
        raise UsageError(f"cannot be written: {error.strerror}", path) from None
    return len(entries)
