"""Changed files, and what else their change bears on."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from k8slint.inputs.sources.registry import MARKERS, SOURCES
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import MANIFEST_ENDINGS, manifests_under
from k8slint.inputs.system.workspace import Workspace, paths_above

_COMMENT = re.compile(r"(?<!\S)#.*")
_WORD = re.compile(r"[\w./@+-]+")


@dataclass(frozen=True)
class Changes:
    workspace: Workspace
    # Each by the name that was given, and by its real one.
    paths: frozenset[str]
    # What they held before, where that is known.
    earlier: Mapping[str, bytes] = field(default_factory=dict)
    # Paths that they no longer name. What is there may now be checked by itself.
    released: frozenset[str] = frozenset()
    # Paths that a kustomization or a new chart has begun to take in. They may have been loose.
    gained: frozenset[str] = frozenset()

    @cached_property
    def _absolute(self) -> set[str]:
        return set(map(self.workspace.absolute, self.paths | self.released))

    @cached_property
    def _holders(self) -> dict[str, list[str]]:
        """By absolute path, the changed paths at or below it."""
        holders: dict[str, list[str]] = {}
        for path in self.paths:
            for above in paths_above(self.workspace.absolute(path)):
                holders.setdefault(above, []).append(path)
        return holders

    @cached_property
    def _reached(self) -> dict[str, bool]:
        return {}

    @cached_property
    def has_manifest(self) -> bool:
        return any(map(_may_be_manifest, self.paths))

    def reach(self, paths: Iterable[str]) -> bool:
        """Whether a change is at, above or below one of these paths."""
        return any(map(self._reaches, paths))

    def _reaches(self, path: str) -> bool:
        if path not in self._reached:
            absolute = self.workspace.absolute(path)
            is_below = not self._absolute.isdisjoint(paths_above(absolute))
            self._reached[path] = is_below or absolute in self._holders
        return self._reached[path]

    def below(self, tops: Iterable[str]) -> set[str]:
        """The changed paths at or below these."""
        absolute = map(self.workspace.absolute, tops)
        return {path for top in absolute for path in self._holders.get(top, ())}

    def reach_through_links(self, files: Iterable[str]) -> bool:
        """git names the file that changed, and not the link by which it is read."""
        return any(self.workspace.real(path) in self.paths for path in files)

    def alter_lines_like(self, pattern: str) -> bool:
        """Whether a line that matches came, went or changed. It may have, if that is not known."""
        search = re.compile(pattern).search

        def lines(content: bytes) -> list[str]:
            source = decode(content)
            return list(filter(search, source.splitlines())) if search(source) else []

        return any(
            lines(self.earlier.get(path, b"")) != lines(self.workspace.read_or_empty(path))
            for path in filter(_may_be_manifest, self.paths)
        )


def named_paths(workspace: Workspace, paths: Iterable[str]) -> Changes:
    names = {name for path in paths for name in (workspace.relative(path), workspace.real(path))}
    return Changes(workspace, frozenset(names))


def changed_files(
    workspace: Workspace, paths: Iterable[str], other_version: Callable[[str], bytes] | None
) -> Changes:
    from k8slint.inputs.system.git import earlier_versions

    names = named_paths(workspace, paths).paths
    manifests = sorted(filter(_may_be_manifest, names))
    if other_version:
        earlier = {name: other_version(name) for name in manifests}
    else:
        earlier = earlier_versions(workspace, manifests)
    released = {p for name in earlier for p in _no_longer_named(workspace, name, earlier[name])}
    # The deployers in what was released may no longer be followed, and so release more.
    pending = list(released)
    while pending:
        top = pending.pop()
        for path in (top, *manifests_under(workspace, top)):
            source = decode(workspace.read_or_empty(path))
            more = set(_named_by_deployers(workspace, path, source, "")) - released
            released |= more
            pending += more
    gained = {p for name in earlier for p in _newly_named(workspace, name, earlier[name])}
    return Changes(workspace, names, earlier, frozenset(released), frozenset(gained))


def with_released(changes: Changes, texts: Iterable[bytes], paths: Iterable[str]) -> Changes:
    """Adds those of the paths that a deployer in these texts may have named before the change."""
    source = "\n".join(map(decode, (*texts, *changes.earlier.values())))
    names = {name for word in _words(source) for name in word.split("/")}
    named = {path for path in paths if os.path.basename(path) in names}
    return (
        changes
        if named <= changes.released
        else replace(changes, released=changes.released | named)
    )


def _may_be_manifest(path: str) -> bool:
    return (
        path.lower().endswith((*MANIFEST_ENDINGS, ".gotmpl")) or os.path.basename(path) in MARKERS
    )


def _no_longer_named(workspace: Workspace, path: str, earlier: bytes) -> Iterator[str]:
    """The paths that a kustomization, a chart or a deployer has lost."""
    old, new = decode(earlier), decode(workspace.read_or_empty(path))
    folder, name = os.path.split(path)
    if name in MARKERS:
        yield from _paths_among(workspace, _words(old) - _words(new), folder)
        if not workspace.exists(path):
            yield workspace.real(folder or ".")
    yield from _named_by_deployers(workspace, path, old, new)


def _newly_named(workspace: Workspace, path: str, earlier: bytes) -> Iterator[str]:
    folder, name = os.path.split(path)
    if name in MARKERS:
        words = _words(decode(workspace.read_or_empty(path))) - _words(decode(earlier))
        yield from _paths_among(workspace, words if earlier else [*words, "."], folder)


def _named_by_deployers(workspace: Workspace, path: str, old: str, new: str) -> Iterator[str]:
    if any(each.kinds_pattern and re.search(each.kinds_pattern, old) for each in SOURCES):
        root = workspace.repository_of(path) or "."
        yield from _paths_among(workspace, _words(old) - _words(new), root)


def _words(source: str) -> set[str]:
    return set(_WORD.findall(_COMMENT.sub("", source)))


def _paths_among(workspace: Workspace, words: Iterable[str], start: str) -> Iterator[str]:
    # A dependency's `file://../common` leaves the word `//../common`.
    for word in filter(None, (each.lstrip("/") for each in words)):
        if workspace.exists(start, word) and workspace.may_read(
            os.path.join(start, word), start or "."
        ):
            yield workspace.real(start, word)
