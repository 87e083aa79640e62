"""Kubernetes objects, the text that they were read from, and places in both."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from k8slint.core.values import Fields, KeyPath, has_path, mapping, sequence, string_map, value_at

GroupKind = tuple[str, str]

STANDARD_INPUT = "<stdin>"


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


@dataclass(frozen=True, slots=True)
class Excerpt:
    """One line of text, and the part of it to underline."""

    text: str
    start: int
    width: int


@dataclass(frozen=True, slots=True)
class Location:
    """A position in a file. Lines and columns start at 1.

    The path is relative to the working directory.
    """

    path: str
    line: int
    column: int
    excerpt: Excerpt | None = None
    # The template that a `# Source:` comment names, in output of `helm template`.
    source: str | None = None
    # The line as Helm or Kustomize printed it, if that differs from the source.
    rendered: str | None = None
    values_key: "ValuesKey | None" = None
    # This is false if only the file is known.
    is_exact: bool = True
    # For a line to edit in Helm values, the dotted key of the value.
    key: str = ""
    # The key must be added. The line is then that of its nearest parent.
    is_key_missing: bool = False

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}"


@dataclass(frozen=True, slots=True)
class ValuesKey:
    """The Helm value that decides a field."""

    key: str
    location: Location | None
    # What set the value if it has no location, such as `--set`.
    set_by: str = ""
    # The value is only the condition of an `if` around the field.
    is_condition: bool = False


class Guess(NamedTuple):
    """A release name or placeholder that k8slint invented so that a chart would render."""

    # The name that the release would have if it were named after its chart. None for a placeholder.
    own_name: str | None
    # This renders the chart again with other guesses, and returns the renders that succeed.
    others: Callable[[], Sequence["File"]]


class Origin:
    """Traces the fields of rendered text back to the files in which they are written."""

    # The versions of the chart, which the names of its objects may contain.
    versions: Sequence[str] = ()
    # The reason that is shown if `edits_for` yields nothing.
    why_not_editable = "the field's rendered value is not written in any manifest or patch"
    guesses: Sequence[Guess] = ()
    # The name of the Helm release that was rendered.
    release_name = ""
    # The text may contain a secret outside any Secret, so none of it is cached.
    is_private = False
    # Some values were omitted because they are unknown, and may override the chart's defaults.
    lacks_values = False
    # The Kubernetes version that the text was rendered for, if one was stated.
    kube_version: str | None = None
    # The rendered texts that this text was built from, such as the charts in a kustomization.
    built_from: Sequence["File"] = ()

    def may_render(self, api_version: str) -> bool:
        """Return whether a render against a real cluster might use this API version instead."""
        return False

    def may_be_changed(self, place: "Place") -> bool:
        """Return whether something that k8slint cannot know may add to or replace a field."""
        return False

    def with_secrets(self) -> str:
        """Render the text again with the values of its Secrets, which are never cached."""
        return ""

    def written_secret(self, secret: "Object") -> "Object | None":
        """Return a rendered Secret as a plain file defines it, if nothing changes its values."""
        return None

    def vendor_chart_of(self, obj: "Object") -> object:
        """Return what identifies the remote chart or dependency that wrote an object, or None."""
        return None

    def dependency_of(self, obj: "Object") -> "Place | None":
        """Return the entry in the owner's Chart.yaml for the remote chart that wrote an object."""
        return None

    def random_words(self, name: str) -> Sequence[str]:
        """Return the parts of an object's name that differ from one render to the next."""
        return ()

    def prepare(self) -> None:
        """Do the slow part of `locate` ahead of time. It may run on any thread."""

    def locate(self, place: "Place") -> Location:
        raise NotImplementedError

    def path_of(self, place: "Place") -> str:
        """Return the path that `locate` would return. A subclass may find it more quickly."""
        return self.locate(place).path

    def source_of(self, place: "Place") -> "FieldSource | None":
        """Return where the input sets a field, or where it could. That may be rendered text too.

        A path may continue into a string that holds YAML, such as the `values` of an Application.
        """
        return None

    def switches_of(self, obj: "Object") -> Iterable["FieldSource"]:
        """Yield the values that the conditions in an object's template test."""
        return ()

    def edits_for(self, edits: Sequence["Edit"]) -> Iterable["InputEdits"]:
        """Yield the ways to make edits to the output by editing the input, the best first."""
        moved = []
        for edit in edits:
            if (source := self.source_of(edit.place)) is None:
                return
            moved.append(replace(edit, place=source.place))
        yield InputEdits(moved)

    def values_for(self, edits: Sequence["Edit"]) -> Fields | None:
        """Return the Helm values that make edits to the output, if a render confirms any."""
        return None

    def is_random(self, place: "Place") -> bool:
        """Return whether a field differs from one render to the next."""
        return False


@dataclass(frozen=True, eq=False, slots=True)
class File:
    """The text of a file, or the output of a renderer."""

    path: str
    text: str
    # This is None for text that was not rendered.
    origin: Origin | None = None

    def matches(self, pattern: str) -> bool:
        """Search the text for a short pattern. For a large dump, this needs little memory."""
        return re.search(pattern, self.text) is not None


@dataclass(frozen=True, eq=False, slots=True)
class Document:
    """One YAML document or JSON value, as a span of its file."""

    file: File
    start: int
    end: int
    is_json: bool = False

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]


@dataclass(frozen=True, eq=False)
class Object:
    """One object of the input. Two are equal only if they are the same definition."""

    data: Fields
    group: str
    kind: str
    name: str
    # The object's namespace, or else the target's. None if it is unknown or the kind has none.
    namespace: str | None
    document: Document
    # The path to the object in its document, which may be a List.
    prefix: KeyPath = ()
    # The keys that are written more than once. A key is listed once for each repetition.
    repeated_keys: tuple[KeyPath, ...] = ()
    # The offset in the file of a following document that kubectl never reads.
    dropped_at: int | None = None
    # The repeated keys whose values differ.
    conflicting_keys: tuple[KeyPath, ...] = ()

    @cached_property
    def group_kind(self) -> GroupKind:
        return self.group, self.kind

    @cached_property
    def metadata(self) -> Fields:
        return mapping(self.data.get("metadata"))

    @cached_property
    def spec(self) -> Fields:
        return mapping(self.data.get("spec"))

    @property
    def labels(self) -> Mapping[str, str]:
        return string_map(self.metadata.get("labels"))

    @property
    def annotations(self) -> Mapping[str, str]:
        return string_map(self.metadata.get("annotations"))

    @cached_property
    def live(self) -> bool:
        """Return whether the object comes from a cluster and not from a manifest."""
        return bool(self.metadata.get("uid"))

    def get(self, *path: str | int) -> Any:
        """Return the value at a key path, or None."""
        return value_at(self.data, path)

    def at(self, *path: str | int) -> "Place":
        return Place(self, path, self)

    def __str__(self) -> str:
        return title(self.kind, self.namespace, self.name)


def title(kind: str, namespace: str | None, name: str) -> str:
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}".rstrip()


@dataclass(frozen=True, slots=True)
class Place:
    """A field of an object. A field that does not exist is shown at its nearest parent."""

    object: Object
    path: KeyPath
    # The object that a finding here is about. For a pod in a dump, this is its controller.
    subject: Object
    # For a repeated key, the copy that is meant, counted from 0. None is the one that takes effect.
    written: int | None = None

    @property
    def value(self) -> Any:
        return value_at(self.object.data, self.path)

    def at(self, *path: str | int) -> "Place":
        return Place(self.object, self.path + path, self.subject)

    def mappings(self) -> list["Place"]:
        """Return the mappings in this list, or among the values of this mapping."""
        value = self.value
        pairs = value.items() if type(value) is dict else enumerate(sequence(value))
        return [self.at(key) for key, item in pairs if type(item) is dict]

    def nearest(self) -> "Place":
        """Return this field if it exists, and otherwise its nearest parent that exists."""
        path = self.path
        while not has_path(self.object.data, path):
            path = path[:-1]
        return Place(self.object, path, self.subject)


@dataclass(frozen=True, slots=True)
class Edit:
    """Set a field to `value`, remove it, rename its key, or add a list item before or in it.

    The last two actions are for `duplicate-key`. They remove a repetition of a key, and put `---`
    between the objects of a document.
    """

    action: Literal["set", "remove", "rename", "insert", "append", "deduplicate", "separate"]
    place: Place
    value: Any = None


class FieldSource(NamedTuple):
    """The place in a renderer's input that gives a field of its output its value."""

    place: Place
    # The dotted key, if the place is in Helm values.
    key: str = ""
    # The place overrides a chart's default or a kustomization's base.
    is_override: bool = False


class InputEdits(NamedTuple):
    """Edits to a renderer's input that should change its output as a fix asks."""

    edits: Sequence[Edit]
    # The dotted key of the first edit, if the edits are to Helm values.
    key: str = ""
    # The values also make the same change to other objects of the release.
    is_shared: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Unread:
    """A well-formed object that is not parsed yet, because no rule has asked for its kind."""

    group_kind: GroupKind
    span: Document
    read: Callable[[], list[Object]]
