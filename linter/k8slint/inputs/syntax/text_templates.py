"""Reads a text template as a manifest, with each branch of its conditional blocks."""

import re
from dataclasses import replace
from functools import cache
from itertools import groupby

from k8slint.core.objects import Excerpt, File, Guess, Location, Place
from k8slint.core.values import is_placeholder
from k8slint.inputs.syntax.locations import line_at, locate_as_written
from k8slint.inputs.syntax.template_files import TemplateFile
from k8slint.inputs.syntax.templating import Filled, with_unknowns

# A value in capitals, as in `replicas: REPLICAS`, is a marker for `sed`. Names are left alone,
# because those of environment variables are in capitals too.
_CAPITALS = re.compile(r"(?m)(?<!name)(?<!key): +\"?([A-Z][A-Z0-9_]{4,})(?=\"?\s*$)")
_KIND = re.compile(r"(?m)^kind:")
# The rules run once more for each alternative branch, so only this many are tried.
_MAX_ALTERNATIVES = 40
# No rule reads the fields below these keys.
_UNREAD_KEYS = frozenset({"args", "command", "data", "env", "envFrom", "ports", "stringData"})


def text_template(written: File) -> File | None:
    """Return a text template as YAML, or None if it has no expression and no conditional block."""
    source = _CAPITALS.sub(lambda match: match[0].replace(match[1], f"${match[1]}"), written.text)
    filled = with_unknowns(source)
    if filled.text == written.text or not filled.is_balanced:
        return None
    template = _TextTemplate(written, source, filled)
    return File(written.path, template.text, template)


class _TextTemplate(TemplateFile):
    def __init__(self, written: File, source: str, filled: Filled) -> None:
        super().__init__(written, [*filled.names, *filled.conditions])
        self._source = source
        self._filled = filled
        self._alternatives = [
            {condition: branch}
            for condition, count in filled.conditions.items()
            for branch in range(1, count)
        ]
        self._insertions = dict(filled.insertions)
        # This has the first branch of each block, and the objects that are only in other branches.
        self.text = filled.text
        choices = self._alternatives[:_MAX_ALTERNATIVES]
        for choice in choices:
            if len(_KIND.findall(self.text)) < len(_KIND.findall(source)):
                other = with_unknowns(source, choice)
                if (text := _with_documents_of(other.text, self.text)) != self.text:
                    self.text = text
                    self._insertions |= other.insertions
                    # The added objects may have conditions of their own.
                    self._alternatives += [choice | one for one in choices if one.keys() - choice]
        self.guesses = [Guess(None, cache(self._with_other_branches))]

    def _with_other_branches(self) -> list[File]:
        choices = self._alternatives[:_MAX_ALTERNATIVES]
        if len(self._filled.conditions) > 1:
            choices.append(dict.fromkeys(self._filled.conditions, 1))
        if self.text != self._filled.text:
            choices.append({})
        texts = (with_unknowns(self._source, choice).text for choice in choices)
        return [File(self.written.path, text, self) for text in texts]

    @property
    def may_add_objects(self) -> bool:
        return bool(self._filled.conditions or self._filled.insertions)

    def may_be_changed(self, place: Place) -> bool:
        is_api_unknown = is_placeholder(place.object.get("apiVersion"))
        if is_api_unknown or len(self._alternatives) > _MAX_ALTERNATIVES:
            return True
        document = place.object.document
        first, last = (line_at(document.file, end)[0] for end in (document.start, document.end))
        path = [step for step in place.object.prefix + place.path if type(step) is str]
        return any(
            "selector" in keys
            or keys[: len(path)] == path[: len(keys)]
            or ("selector" in path and "template" in keys and keys[-1] in ("labels", "metadata"))
            for line, keys in self._insertions.items()
            if first <= line <= last and _UNREAD_KEYS.isdisjoint(keys)
        )

    def locate(self, place: Place) -> Location:
        location = locate_as_written(place)
        written = self.written.text.split("\n")[location.line - 1].rstrip()
        if location.excerpt is None or written == location.excerpt.text:
            return location
        # Only the field itself is shown if the rest of its line may hold a secret.
        filled = place.object.document.file.text.split("\n")[location.line - 1].rstrip()
        if location.excerpt.text != filled:
            return location
        start = min(location.excerpt.start, len(written))
        return replace(location, excerpt=Excerpt(written, start, max(1, len(written) - start)))


def _with_documents_of(other: str, text: str) -> str:
    """Copy each document of `other` whose lines are empty in `text`, and keep its line numbers."""
    lines = ["", *text.split("\n"), ""]
    others = ["", *other.split("\n"), ""]
    for is_separator, group in groupby(range(len(others)), lambda i: others[i].startswith("---")):
        used = [i for i in group if others[i].strip() and not lines[i].lstrip().startswith("#")]
        if is_separator or not any(_KIND.match(others[i]) for i in used):
            continue
        before, after = used[0] - 1, used[-1] + 1
        if all(line.strip() in ("", "---") for line in lines[before : after + 1]):
            lines[before : after + 1] = ["---", *others[before + 1 : after], "---"]
    return "\n".join(lines[1:-1])
