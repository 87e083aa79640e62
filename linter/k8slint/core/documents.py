"""The text that objects were read from."""

from dataclasses import dataclass

STANDARD_INPUT = "<stdin>"


@dataclass(frozen=True, eq=False, slots=True)
class SourceFile:
    path: str
    text: str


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
