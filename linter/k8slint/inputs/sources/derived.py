"""Objects that a deployer creates in memory, whose fields are written in another object."""

from collections.abc import Callable
from dataclasses import replace

from k8slint.core.objects import Document, FieldSource, File, Location, Object, Origin, Place
from k8slint.core.values import Fields, KeyPath
from k8slint.inputs.syntax.locations import locate, path_of


class _Derivation(Origin):
    def __init__(self, place_of: Callable[[KeyPath], Place]) -> None:
        self._place_of = place_of

    def locate(self, place: Place) -> Location:
        return locate(self._place_of(place.path))

    def path_of(self, place: Place) -> str:
        return path_of(self._place_of(place.path))

    def source_of(self, place: Place) -> FieldSource:
        return FieldSource(self._place_of(place.path))


def derived(obj: Object, data: Fields, place_of: Callable[[KeyPath], Place]) -> Object:
    """Return a copy of `obj` with other data. `place_of` says where each field is written."""
    file = File(obj.document.file.path, "", _Derivation(place_of))
    return replace(obj, data=data, document=Document(file, 0, 0), prefix=(), repeated_keys=())


def written_at(place: Place, data: Fields) -> Place:
    """Return a place for `data`, whose fields are reported at the same paths under `place`."""
    return derived(place.object, data, lambda path: place.at(*path)).at()
