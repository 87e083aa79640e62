"""Kubernetes objects, the text that they were read from, and places in both."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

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
    """Lines and columns start at 1. The path is relative to the working directory."""

    path: str
    line: int
    column: int
    excerpt: Excerpt | None = None
    # The template that a `# Source:` comment names, in output of `helm template`.
    source: str | None = None
    # The line as Helm or Kustomize printed it, where that differs from what is written.
    rendered: str | None = None
    values_key: "ValuesKey | None" = None
    # False where only the file is known.
    is_exact: bool = True

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}"


@dataclass(frozen=True, slots=True)
class ValuesKey:
    """The Helm value that decides a field."""

    key: str
    location: Location | None
    # What set it, where that has no location: `--set`, say.
    set_by: str = ""
    # It is only the condition of an `if` around the field.
    is_condition: bool = False


class Guess(NamedTuple):
    """Something that k8slint made up, so that a chart would render."""

    # The name that the release would have if it were named after its chart. None for a stand-in.
    own_name: str | None
    # The same render with other guesses, as far as those render.
    others: Callable[[], Sequence["File"]]


class Origin:
    """Knows how rendered text came about, and so where its fields are really written."""

    # Those of a chart, which the names of its objects may contain.
    versions: Sequence[str] = ()
    # Why `editable` may give nothing.
    why_not_editable = "no manifest or patch holds the field's final value"
    guesses: Sequence[Guess] = ()
    # The name of the Helm release that it is.
    release_name = ""
    # The text may hold a secret outside any Secret, and so nothing of it is stored.
    is_private = False
    # The version of Kubernetes that it was rendered for, if one was stated.
    kube_version: str | None = None

    def may_render(self, api_version: str) -> bool:
        """Whether a real cluster's answers might make it use this version in place of another."""
        return False

    def with_secrets(self) -> str:
        """The text rendered anew, with the values of its Secrets, which nothing stores."""
        return ""

    def written_secret(self, secret: "Object") -> "Object | None":
        """A Secret of the text as it is written in a plain file, if nothing changes its values."""
        return None

    def random_words(self, name: str) -> Sequence[str]:
        """The parts of an object's name that differ from one render to the next."""
        return ()

    def prepare(self) -> None:
        """Do the slow part of `locate` ahead of time. It may run on any thread."""

    def locate(self, place: "Place") -> Location:
        raise NotImplementedError

    def path_of(self, place: "Place") -> str:
        """The file that `locate` gives, where that is quicker to find."""
        return self.locate(place).path

    def editable(self, place: "Place") -> "Place | None":
        """The same field in a plain manifest or patch, if editing that would change it."""
        return None


@dataclass(frozen=True, eq=False, slots=True)
class File:
    path: str
    text: str
    # None for text that somebody wrote.
    origin: Origin | None = None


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
    # The stated namespace, else the target's. None if that is unknown, or the kind has none.
    namespace: str | None
    document: Document
    # Where it sits in its document, which may be a List.
    prefix: KeyPath = ()
    # Keys that are written more than once, each as often as it repeats.
    repeated_keys: tuple[KeyPath, ...] = ()
    # Where, in its file, a further document starts that kubectl never reads.
    dropped_at: int | None = None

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
        """Whether it comes from a cluster and not from a manifest."""
        return bool(self.metadata.get("uid"))

    def get(self, *path: str | int) -> Any:
        """The value at a key path, or None."""
        return value_at(self.data, path)

    def at(self, *path: str | int) -> "Place":
        return Place(self, path, self)

    def __str__(self) -> str:
        return title(self.kind, self.namespace, self.name)


def title(kind: str, namespace: str | None, name: str) -> str:
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}".rstrip()


@dataclass(frozen=True, slots=True)
class Place:
    """A field of an object. It need not exist: it is then shown at its nearest parent."""

    object: Object
    path: KeyPath
    # What a finding here is about. It differs from `object` for a controller's pod in a dump.
    subject: Object
    # For a repeated key, which copy is meant, counted from 0. The default is the one that wins.
    written: int | None = None

    @property
    def value(self) -> Any:
        return value_at(self.object.data, self.path)

    def at(self, *path: str | int) -> "Place":
        return Place(self.object, self.path + path, self.subject)

    def mappings(self) -> list["Place"]:
        """The mappings in this list, or among the values of this mapping."""
        value = self.value
        pairs = value.items() if type(value) is dict else enumerate(sequence(value))
        return [self.at(key) for key, item in pairs if type(item) is dict]

    def nearest(self) -> "Place":
        """The field itself if it exists, else the last one on the way to it that does."""
        path = self.path
        while not has_path(self.object.data, path):
            path = path[:-1]
        return Place(self.object, path, self.subject)


@dataclass(frozen=True, eq=False, slots=True)
class Unread:
    """A well-formed object of a kind that nothing has asked for yet."""

    group_kind: GroupKind
    span: Document
    read: Callable[[], list[Object]]
