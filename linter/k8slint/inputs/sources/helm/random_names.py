"""Finds the parts of object names that are different in each render of a chart."""

import re
from functools import cached_property, lru_cache

from k8slint.core.objects import File
from k8slint.core.results import InputError
from k8slint.inputs.sources.helm.charts import Chart
from k8slint.inputs.sources.helm.layout import DEFAULT_RELEASE
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import read_text
from k8slint.inputs.system.programs import ProgramFailed

_WORD = re.compile(r"[a-z0-9]+")
# Each pattern starts with literal text, which is much faster to search for than a word boundary.
_RANDOM = [
    re.compile(rf"{start}(?<!\w{start}){rest}\b")
    for start, rest in (("rand", r"[A-Z]\w*"), ("uuidv4", ""), ("shuffle", ""))
]
_CLOCK = re.compile(r"\{\{[^}]*\bnow\b")


class _SearchedText:
    def __init__(self, source: str) -> None:
        self._source = source
        self.is_random = any(pattern.search(source) for pattern in _RANDOM)
        self.reads_clock = bool(_CLOCK.search(source))

    @cached_property
    def words(self) -> set[str]:
        return set(_WORD.findall(self._source.lower()))


# Many releases share a chart.
@lru_cache(maxsize=256)
def _text_of(chart: Chart) -> _SearchedText:
    contents = (content for member in chart.family() for content in member.files.values())
    return _SearchedText(decode(b"\n".join(contents)))


class RandomNames:
    def __init__(self, release: Release, output: str) -> None:
        self._release = release
        self._output = output
        given = decode(b"\n".join(layer.content for layer in release.layers))
        given += f" {release.name or DEFAULT_RELEASE} {release.namespace}"
        self._texts = _text_of(release.chart), _SearchedText(given)
        self._is_random = any(text.is_random for text in self._texts)
        self._reads_clock = any(text.reads_clock for text in self._texts)

    def words_in(self, name: str) -> list[str]:
        """Return the words of a name that are random or come from the clock.

        A word that is in neither the chart nor the values may also be a checksum, so a second
        render decides.
        """
        if not (self._is_random or self._reads_clock):
            return []
        unwritten = [
            word
            for word in _WORD.findall(name)
            if all(word not in text.words for text in self._texts)
        ]
        # Two renders may happen in the same second, so a timestamp is recognized by its digits.
        times = [
            word for word in unwritten if self._reads_clock and word.isdigit() and len(word) >= 4
        ]
        if not (unwritten and self._is_random):
            return times
        return [word for word in unwritten if word in self._differing or word in times]

    @cached_property
    def _differing(self) -> set[str]:
        """The words in the objects' names that a second render does not have."""
        try:
            again = self._release.cached("names", lambda: _words_of(self._release.template()))
        except (ProgramFailed, InputError):
            return set()
        return set(_words_of(self._output)).difference(again)


def _words_of(output: str) -> list[str]:
    manifest = read_text(File("", output), (), named=True)
    objects = [*manifest.objects, *(obj for unread in manifest.unread for obj in unread.read())]
    return sorted({word for obj in objects for word in _WORD.findall(obj.name)})
