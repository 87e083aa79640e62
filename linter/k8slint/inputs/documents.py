"""From bytes to documents, split and parsed as kubectl does it."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from k8slint.core.documents import Document, SourceFile
from k8slint.inputs.drafts import draft_of
from k8slint.inputs.json_values import LARGE_JSON, parse_json_stream, skip_blanks
from k8slint.inputs.limits import MAX_FILE_BYTES, Unreadable, read_bytes
from k8slint.inputs.yaml_values import Parsed, parse_yaml

_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_SEPARATOR = re.compile(r"\n---([^\n]*)")


def encoding_of(content: bytes) -> tuple[bytes, str]:
    """The byte order mark, which may be empty, and the encoding that it stands for."""
    for mark, encoding in (
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ):
        if content.startswith(mark):
            return mark, encoding
    return b"", "utf-8"


def decode(content: bytes) -> str:
    mark, encoding = encoding_of(content)
    if len(content) > LARGE_JSON and content.startswith(b"{") and not content.isascii():
        return _as_ascii(content)
    return content[len(mark) :].decode(encoding, errors="replace")


def read_decoded(path: str) -> str:
    with suppress(OSError, ValueError):
        if LARGE_JSON < os.path.getsize(path) <= MAX_FILE_BYTES and draft_of(path) is None:
            import mmap

            # The usual dump, decoded without a copy of its bytes. Any other goes the long way.
            with (
                open(path, "rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view,
            ):
                return str(view, "ascii")
    return decode(read_bytes(path))


def _as_ascii(content: bytes) -> str:
    """The same JSON, with escapes. One emoji would make Python quadruple the whole text."""
    decoder, pieces, step = codecs.getincrementaldecoder("utf-8")("replace"), [], 2**18
    for start in range(0, len(content), step):
        piece = decoder.decode(content[start : start + step])
        is_plain = piece.isascii()
        pieces.append(
            piece if is_plain else _NOT_ASCII.sub(lambda m: json.dumps(m[0])[1:-1], piece)
        )
    return "".join(pieces)


def split(file: SourceFile) -> Iterator[Document | Unreadable]:
    """The spans between `---` lines. kubectl cuts there before any parser sees the text."""
    source = file.text
    separators = [(match.start() + 1, match.end()) for match in _SEPARATOR.finditer(source)]
    if source.startswith("---"):
        separators.insert(0, (0, len(source.partition("\n")[0])))
    start = 0
    for line_start, line_end in [*separators, (len(source), len(source))]:
        if start < line_start:
            yield Document(file, start + source.startswith("\ufeff", start), line_start)
        rest = source[line_start + 3 : line_end].strip()
        if rest and not rest.startswith("#"):
            yield Unreadable("only a comment may follow `---` on its line", line_start)
        start = line_end + 1


def documents_in(file: SourceFile) -> Iterator[Document]:
    """For text whose faults are reported elsewhere, or do not matter."""
    return (span for span in split(file) if isinstance(span, Document))


def parse(span: Document) -> list[tuple[Document, Parsed]]:
    """The values in a span: one, or several for a JSON stream. Error offsets are the file's."""
    source = span.file.text
    json_error = None
    if source.startswith("{", skip_blanks(source, span.start), span.end):
        values: list[tuple[Document, Parsed]] = []
        try:
            for start, end, parsed in parse_json_stream(source, span.start, span.end):
                values.append((Document(span.file, start, end, is_json=True), parsed))
            return values
        except Unreadable as error:
            # It may be YAML in flow style, or JSON with a comment after it.
            if len(values) > 1 or (values and not source.startswith(("#", "..."), error.offset)):
                raise
            json_error = error
    try:
        return [(span, parse_yaml(span.text))]
    except Unreadable as error:
        if json_error and span.file.path.lower().endswith(".json"):
            raise json_error from None
        if source.startswith(("//", "/*"), start := skip_blanks(source, span.start)):
            raise Unreadable("neither JSON nor YAML has comments of this form", start) from None
        last = span.start + len(span.text.rstrip())
        raise Unreadable(error.message, min(span.start + error.offset, last)) from None
