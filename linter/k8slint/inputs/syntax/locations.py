"""Converts a place in an object to a line and column."""

import re
from functools import lru_cache
from itertools import accumulate

from k8slint.core.objects import Document, Excerpt, File, Location, Place
from k8slint.core.results import InputError
from k8slint.inputs.syntax.positions import Member, members_of, route_to
from k8slint.inputs.syntax.secrets import may_hold_secret

_LONGEST_EXCERPT = 160
_BLOCK = 4096
# If a one-line mapping or list contains any of these, the excerpt shows only its key.
_PRIVATE = re.compile(r"(?i)pass|secret|token|credential|api.?key|\b(?:env|args|command)\W*:")
_SOURCE_COMMENT = re.compile(r"\s*# Source: ([^\r\n]+)")


def locate(place: Place) -> Location:
    """Return where to edit a field. For rendered text, that is in a template, base or patch."""
    origin = place.object.document.file.origin
    return origin.locate(place) if origin else locate_as_written(place)


def error_at(place: Place, message: str) -> InputError:
    location = locate(place)
    return InputError(message, location.path, location.line)


def path_of(place: Place) -> str:
    file = place.object.document.file
    return file.origin.path_of(place) if file.origin else file.path


def may_show_password(line: str) -> bool:
    """Return whether a line has a key such as `password`, followed by a value."""
    match = _PRIVATE.search(line)
    return bool(match and re.search(r"[:=]\s*[^\s#]", line[match.start() :]))


def locate_as_written(place: Place) -> Location:
    document = place.object.document
    member = member_at(place)
    start, end = underlined(document, member)
    is_secret = place.object.kind == "Secret" and place.path[:1] not in ((), ("type",))
    has_fields = member.value.kind != "scalar"
    if is_secret or (has_fields and _PRIVATE.search(document.file.text, member.key_end, end)):
        colon = document.file.text.find(":", start, end)
        end = max(member.key_end if start == member.start else colon, start + 1)
    return locate_span(document, start, end)


def member_at(place: Place) -> Member:
    document = place.object.document
    prefix = place.object.prefix
    route = route_to(document, prefix + place.path)
    if len(route) == len(prefix) + 1 and place.object.kind:
        # A finding about a whole object is shown at its `kind`.
        route = route_to(document, (*prefix, "kind"))
    member = route[-1]
    if place.written is not None and len(route) > 1:
        siblings = members_of(document, route[-2].value)
        copies = [other for other in siblings if other.key == member.key and not other.is_merged]
        member = copies[place.written] if place.written < len(copies) else member
    return member


def locate_span(document: Document, start: int, end: int) -> Location:
    source = document.file.text
    line, line_start = line_at(document.file, start)
    return Location(
        path=document.file.path,
        line=line,
        column=start - line_start + 1,
        excerpt=_excerpt(document, line_start, start, end),
        source=match[1] if (match := _SOURCE_COMMENT.match(source, document.start)) else None,
    )


def line_at(file: File, offset: int) -> tuple[int, int]:
    """Return the number of the line that contains an offset, and the offset where it starts."""
    block = offset // _BLOCK
    line = _lines_before(file)[block] + file.text.count("\n", block * _BLOCK, offset) + 1
    return line, file.text.rfind("\n", 0, offset) + 1


@lru_cache(maxsize=8)
def _lines_before(file: File) -> list[int]:
    starts = range(0, len(file.text), _BLOCK)
    return [0, *accumulate(file.text.count("\n", start, start + _BLOCK) for start in starts)]


def underlined(document: Document, member: Member) -> tuple[int, int]:
    """Return the span to underline: the key, and its value if that is written inline."""
    value = member.value
    if type(member.key) is int and not member.is_alias and members_of(document, value):
        return underlined(document, value.members[0])
    is_inline = value.kind == "scalar" or (value.style and not document.is_json)
    return member.start, value.end if is_inline and not member.is_alias else member.key_end


def _excerpt(document: Document, line_start: int, start: int, end: int) -> Excerpt:
    source = document.file.text
    first = line_start
    last = source.find("\n", start, start + _LONGEST_EXCERPT)
    is_cut = last < 0 and len(source) > start + _LONGEST_EXCERPT
    if last < 0:
        last = min(len(source), start + _LONGEST_EXCERPT)
    end = min(end, last)
    # In flow style or JSON, a line can contain several objects, and one of them may be a Secret.
    shares_line = (
        start - first > _LONGEST_EXCERPT
        or is_cut
        or "Secret" in source[first:last]
        or _has_other_fields(source[first:start], source[end:last])
    )
    if shares_line or (_holds_secret(document) and source[first:start].strip(" \t-")):
        first, last = start, end
    elif _holds_secret(document):
        last = end
    shown = source[first:last].rstrip()
    return Excerpt(shown, start - first, max(1, min(end - first, len(shown)) - (start - first)))


def _has_other_fields(before: str, after: str) -> bool:
    """Return whether a field shares its line with other fields, which may include a password."""
    around = before + after.partition(" #")[0].rstrip().removesuffix(",")
    return "," in around or bool(re.search(r"[{\[]", around) and _PRIVATE.search(around))


# A large document may have many findings.
_holds_secret = lru_cache(maxsize=64)(may_hold_secret)
