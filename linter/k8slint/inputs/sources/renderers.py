"""How a target's objects are to be got: by reading files, or from Helm or Kustomize."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from k8slint.core.objects import Document, File, GroupKind, Object, Place
from k8slint.core.results import Gap, Problem
from k8slint.core.settings import AutoscalerChoice, Settings
from k8slint.core.values import KeyPath
from k8slint.inputs.syntax.documents import decode, parse, split
from k8slint.inputs.syntax.locations import line_at
from k8slint.inputs.syntax.manifests import Manifest, read_file
from k8slint.inputs.system.cache import Cache
from k8slint.inputs.system.limits import Unreadable, read_bytes


class RenderFailed(Exception):
    """The cause, and the file and line to blame where that is not the target as a whole."""

    def __init__(self, message: str, path: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(path, line, message)


class GapFound(Exception):
    """Nothing is wrong, but it needs something that this run does not have."""


@dataclass(frozen=True, eq=False)
class Context:
    """What all renders of a run share."""

    settings: Settings
    wanted: Collection[GroupKind]
    cache: Cache
    # Charts and kustomizations, each loaded once.
    loaded: dict[object, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Output:
    manifests: tuple[Manifest, ...] = ()
    # What was left out of it, and why.
    gaps: tuple[Gap, ...] = ()
    errors: tuple[Problem, ...] = ()


class Recipe:
    made_of = "files"
    # By path. A file that is named but absent is there too, with no content.
    files: Mapping[str, bytes]
    # Charts and kustomizations that it takes in, which need no check of their own.
    roots: Collection[str] = ()
    # Folders where any file that comes or goes may change it.
    watched: Collection[str] = ()
    # Those of the files that hold whole objects, and so cannot change the others'.
    resources: Collection[str] = ()
    # It only owns its files, as a library chart or an unused component does.
    is_idle = False

    def render(self) -> Output:
        raise NotImplementedError

    def contents(self) -> Iterable[tuple[str, bytes]]:
        """All that its output is made from, with a path for whatever has one."""
        return self.files.items()


class Files(Recipe):
    """Plain manifests, taken as they are."""

    def __init__(self, paths: Iterable[str], watched: Collection[str], context: Context) -> None:
        self.resources = tuple(paths)
        self.watched = watched
        self._context = context

    @cached_property
    def files(self) -> Mapping[str, bytes]:  # type: ignore[override]
        return {path: content_of(path) for path in self.resources}

    def render(self) -> Output:
        manifests = [read_file(path, self._context.wanted) for path in self.resources]
        gaps = [Gap(each.path, each.skipped) for each in manifests if each.skipped]
        return Output(tuple(each for each in manifests if each.is_manifest), tuple(gaps))


@dataclass(frozen=True, eq=False)
class Plan:
    """A target before it is rendered."""

    name: str
    identity: str
    recipes: tuple[Recipe, ...] = ()
    namespace: str | None = None
    autoscaler: AutoscalerChoice = field(default_factory=AutoscalerChoice)
    deployer: Object | None = None
    # Other objects that it reads, such as a ConfigMap of values.
    consulted: tuple[Object, ...] = ()
    gaps: tuple[Gap, ...] = ()
    errors: tuple[Problem, ...] = ()
    # For one that was found and not asked for: its file or folder.
    path: str | None = None

    @cached_property
    def files(self) -> set[str]:
        return {path for recipe in self.recipes for path in recipe.files}

    @cached_property
    def roots(self) -> set[str]:
        return {path for recipe in self.recipes for path in recipe.roots}

    @property
    def watched(self) -> list[str]:
        return [path for recipe in self.recipes for path in recipe.watched]


def required_content(path: str) -> bytes:
    try:
        return read_bytes(path)
    except Unreadable as error:
        raise RenderFailed(error.message, path) from None


def content_of(path: str) -> bytes:
    """Empty if it cannot be read. Whatever needs it will say so."""
    try:
        return read_bytes(path) if os.path.isfile(path) else b""
    except Unreadable:
        return b""


def read_settings_file(path: str, content: bytes) -> Place:
    """The root of a YAML mapping that is no Kubernetes object, such as a chart's values."""
    file = File(path, decode(content))
    try:
        for span in split(file):
            if isinstance(span, Unreadable):
                raise span
            for document, parsed in parse(span):
                if type(parsed.value) is dict:
                    return as_place(document, parsed.value, parsed.repeated_keys)
                if parsed.value is not None:
                    raise Unreadable("must be a mapping", document.start)
    except Unreadable as error:
        raise RenderFailed(error.message, path, line_at(file, error.offset)[0]) from None
    return as_place(Document(file, 0, 0), {})


def as_place(document: Document, value: Any, repeated_keys: tuple[KeyPath, ...] = ()) -> Place:
    return Object(value, "", "", "", None, document, (), repeated_keys).at()
