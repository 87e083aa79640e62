"""The text that objects were read from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from k8slint.core.findings import Fix
    from k8slint.core.objects import Place
    from k8slint.core.results import Location

STANDARD_INPUT = "<stdin>"


class Origin:
    """Knows how rendered text came about, and so where its fields are really written."""

    # Those of a chart, which the names of its objects may contain.
    versions: Sequence[str] = ()
    # Why `editable` may give nothing.
    why_not_editable = "no manifest or patch writes that field as it comes out"

    def prepare(self) -> None:
        """Do the slow part of `locate` ahead of time. It may run on any thread."""

    def locate(self, place: "Place") -> "Location":
        raise NotImplementedError

    def editable(self, place: "Place") -> "Place | None":
        """The same field in a plain manifest or patch, if editing that would change it."""
        return None

    def values_for(self, fixes: Sequence["Fix"]) -> "dict[int, dict[str, object]]":
        """Helm values that are proved to do what a fix does, by the fix's position."""
        return {}


@dataclass(frozen=True, eq=False, slots=True)
class SourceFile:
    path: str
    text: str
    # None for text that somebody wrote.
    origin: Origin | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Document:
    """One YAML document or JSON value, as a span of its file."""

    file: SourceFile
    start: int
    end: int
    is_json: bool = False

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]
