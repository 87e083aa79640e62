"""Finds the parts of objects' names that a chart makes anew on each render."""

import re

from k8slint.core.objects import File
from k8slint.core.results import InputError
from k8slint.inputs.sources.helm.layout import DEFAULT_RELEASE
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import read_text
from k8slint.inputs.system.programs import ProgramFailed

_WORD = re.compile(r"[a-z0-9]+")
_RANDOM = re.compile(r"\b(?:rand[A-Z]\w*|uuidv4|shuffle)\b")
_CLOCK = re.compile(r"\{\{[^}]*\bnow\b")


class RandomNames:
    def __init__(self, release: Release, output: str) -> None:
        self._release, self._output = release, output
        charts = release.chart.family()
        contents = [content for each in charts for content in each.files.values()]
        source = decode(b"\n".join([*contents, *(layer.content for layer in release.layers)]))
        self._is_random, self._reads_clock = (
            bool(_RANDOM.search(source)),
            bool(_CLOCK.search(source)),
        )
        given = f"{source} {release.name or DEFAULT_RELEASE} {release.namespace}"
        self._written = (
            set(_WORD.findall(given.lower())) if self._is_random or self._reads_clock else set()
        )
        self._differing: set[str] | None = None

    def words_in(self, name: str) -> list[str]:
        """A word that is written nowhere may be a checksum, so a second render decides."""
        unwritten = [word for word in _WORD.findall(name) if word not in self._written]
        # Two renders may fall into one second, so the clock's digits are known by their look.
        times = [w for w in unwritten if self._reads_clock and w.isdigit() and len(w) >= 4]
        if not (unwritten and self._is_random):
            return times
        if self._differing is None:
            self._differing = self._compare()
        return [word for word in unwritten if word in self._differing or word in times]

    def _compare(self) -> set[str]:
        try:
            again = self._release.cached("names", lambda: _words_of(self._release.template()))
        except (ProgramFailed, InputError):
            return set()
        return set(_words_of(self._output)).difference(again)


def _words_of(output: str) -> list[str]:
    manifest = read_text(File("", output), (), named=True)
    objects = [*manifest.objects, *(obj for each in manifest.unread for obj in each.read())]
    return sorted({word for obj in objects for word in _WORD.findall(obj.name)})
