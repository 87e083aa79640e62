"""Recognises the manifests that a pipeline fills in, and reads OpenShift Templates."""

import re
from collections.abc import Sequence

from k8slint.core.objects import File, Guess, Location, Object, Origin, Place
from k8slint.inputs.syntax.locations import locate_as_written

_ENDINGS = (
    ".envsubst",
    ".erb",
    ".gotmpl",
    ".in",
    ".j2",
    ".jinja",
    ".jinja2",
    ".mustache",
    ".template",
    ".tftpl",
    ".tmpl",
    ".tpl",
)
_PARAMETER = re.compile(r"(\$\{\{?)(\w+)")


def has_template_ending(name: str) -> bool:
    return name.lower().endswith(_ENDINGS)


class TemplateFile(Origin):
    """A file that has values which are filled in later."""

    why_not_editable = "--fix does not edit templates"
    # A template may contain a password. Like any plain file, it is never cached.
    is_private = True

    def __init__(self, written: File, names: Sequence[str]) -> None:
        self.written = written
        # The names of the unknown values, and the conditions.
        self.names = names

    @property
    def may_add_objects(self) -> bool:
        return False

    def locate(self, place: Place) -> Location:
        return locate_as_written(place)

    def path_of(self, place: Place) -> str:
        return self.written.path


def openshift_template(written: File) -> File:
    """Return an OpenShift Template, in which every parameter is unknown, even with a default."""
    origin = TemplateFile(written, [name for _, name in _PARAMETER.findall(written.text)])
    # A parameter belongs to one Template, so a parameter of the same name in another may differ.
    suffix = re.sub(r"\W", "_", written.path)
    renamed = _PARAMETER.sub(lambda match: f"{match[1]}{match[2]}_{suffix}", written.text)
    origin.guesses = [Guess(None, lambda: [File(written.path, renamed, origin)])]
    return File(written.path, written.text, origin)


def is_left_out(obj: Object, other: File) -> bool:
    """Return whether other branches of an object's template have none of the object's lines."""
    document = obj.document
    first = document.file.text.count("\n", 0, document.start)
    pairs = zip(document.text.split("\n"), other.text.split("\n")[first:], strict=False)
    return isinstance(other.origin, TemplateFile) and not any(
        line.strip()
        for own, line in pairs
        if own.strip() and not own.lstrip().startswith(("#", "---"))
    )
