"""Parses rendered YAML, and maps its fields back to the lines of the template."""

import re
from dataclasses import dataclass

from k8slint.core.objects import Excerpt, File, Location, Origin, Place
from k8slint.core.results import InputError
from k8slint.inputs.sources.helmfile.unknowns import require_known
from k8slint.inputs.syntax.locations import locate_as_written
from k8slint.inputs.syntax.settings_files import read_settings


@dataclass(frozen=True)
class _TemplateOrigin(Origin):
    why_not_editable = "--fix does not edit templates"

    file: File
    # The lines of the file that the text was rendered from, counted from 0.
    lines: range

    def locate(self, place: Place) -> Location:
        found = locate_as_written(place)
        rendered = place.object.document.file.text.split("\n")[found.line - 1]
        return self.line_of(rendered, found.line, found.excerpt)

    def line_of(self, rendered: str, number: int, excerpt: Excerpt | None = None) -> Location:
        """Return the nearest template line that could have produced a rendered line."""
        lines = self.file.text.split("\n")
        candidates = [index for index in self.lines if _may_render(lines[index], rendered)]
        if not candidates:
            return Location(self.file.path, self.lines.start + 1, 1, is_exact=False)
        index = min(candidates, key=lambda candidate: abs(candidate + 1 - number))
        column = len(lines[index]) - len(lines[index].lstrip(" -")) + 1
        is_same = lines[index].rstrip() == rendered.rstrip()
        return Location(self.file.path, index + 1, column, excerpt if is_same else None)


def _may_render(written: str, rendered: str) -> bool:
    start = written.partition("{{")[0]
    end = written.rpartition("}}")[2].rstrip()
    if start == written:
        return written.rstrip() == rendered.rstrip()
    has_words = re.search(r"\w", start + end)
    return bool(has_words) and rendered.startswith(start) and rendered.rstrip().endswith(end)


def rendered_file(template: File, lines: range, output: str) -> File:
    """Return `output`, which was rendered from the given lines of the template, as a file."""
    is_same = output == "\n".join(template.text.split("\n")[lines.start : lines.stop])
    origin = None if is_same else _TemplateOrigin(template, lines)
    return File(template.path, "\n" * lines.start + output, origin)


def read_rendered_settings(file: File) -> Place:
    """Parse the first document of a result of `rendered_file`."""
    try:
        return read_settings(file)
    except InputError as error:
        # An unknown value may stand for several lines of YAML.
        require_known(file.path, file.text)
        if not (isinstance(file.origin, _TemplateOrigin) and (number := error.problem.line)):
            raise
        at = file.origin.line_of(file.text.split("\n")[number - 1], number)
        raise InputError(
            f"in the rendered output: {error}", at.path, at.line if at.is_exact else None
        ) from None


def read_documents(file: File) -> list[Place]:
    """Parse each document of a result of `rendered_file`."""
    places = []
    for match in re.finditer(r"(?ms)(?:\A|^---(?=\s)).*?(?=^---\s|\Z)", file.text):
        text = "\n" * file.text.count("\n", 0, match.start()) + match[0]
        places.append(read_rendered_settings(File(file.path, text, file.origin)))
    return [place for place in places if place.value] or places[:1]
