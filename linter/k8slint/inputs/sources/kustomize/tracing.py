"""Traces a field of Kustomize's output back to the base or patch that set it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import islice

from k8slint.core.objects import (
    Edit,
    FieldSource,
    File,
    InputEdits,
    Location,
    Object,
    Origin,
    Place,
)
from k8slint.core.results import InputError
from k8slint.core.values import Fields, as_written, entries, mapping, text
from k8slint.inputs.sources.kustomize.new_patches import patch_entry
from k8slint.inputs.sources.kustomize.patches import Patch, counterpart, patches_of
from k8slint.inputs.sources.kustomize.trees import Tree, named_files
from k8slint.inputs.sources.output import source_of
from k8slint.inputs.syntax.document_objects import objects_in
from k8slint.inputs.syntax.documents import decode, documents_in
from k8slint.inputs.syntax.editing import CannotEdit
from k8slint.inputs.syntax.locations import locate, locate_as_written, path_of
from k8slint.inputs.syntax.settings_files import read_settings_file
from k8slint.inputs.syntax.written import is_in_text
from k8slint.inputs.system.workspace import Workspace

_MAX_ROUTES = 200
# The fields that add labels and annotations to all objects, in Kustomize and in Flux.
_COMMON = {
    "labels": (("commonLabels",), ("commonMetadata", "labels")),
    "matchLabels": (("commonLabels",),),
    "annotations": (("commonAnnotations",), ("commonMetadata", "annotations")),
}


@dataclass(frozen=True, slots=True)
class History:
    """An object as it was written, and each kustomization that was applied to it."""

    base: Object | None
    # Each kustomization, with all the names that the object has had up to that step.
    steps: Sequence[tuple[Tree, tuple[str, ...]]]


@dataclass(frozen=True, slots=True)
class FieldWriter:
    """A place in the input that sets a field of the output."""

    place: Place
    # The string that contains the place, for an inline patch whose own lines are not known.
    holder: Place | None = None
    # Whether the place is a setting of a kustomization, such as `replicas` or `commonLabels`.
    is_setting: bool = False


class BuildOrigin(Origin):
    def __init__(
        self,
        tree: Tree,
        charts: Mapping[str, File],
        workspace: Workspace,
        with_secrets: Callable[[], str],
        is_private: bool,
    ) -> None:
        self._workspace = workspace
        self._with_secrets = with_secrets
        self.is_private = is_private
        self._tree = tree
        self._charts = charts
        self._objects_at = cache(self._read)
        self._patches_of = cache(lambda tree: list(patches_of(tree, workspace)))
        self._history_of = cache(self._history)
        self.built_from = list(charts.values())
        self.versions = [
            version for file in charts.values() if file.origin for version in file.origin.versions
        ]

    def with_secrets(self) -> str:
        return self._with_secrets()

    def vendor_chart_of(self, obj: Object) -> object:
        base = self._history_of(obj).base
        origin = base.document.file.origin if base else None
        return origin.vendor_chart_of(base) if base and origin else None

    def random_words(self, name: str) -> Sequence[str]:
        origins = filter(None, (file.origin for file in self._charts.values()))
        return [word for origin in origins for word in origin.random_words(name)]

    def locate(self, place: Place) -> Location:
        nearest = place.nearest()
        writer = self._writer(nearest)
        if writer is None:
            location = replace(locate(self._tree.written[0]), is_exact=False, excerpt=None)
        else:
            location = locate(writer.holder or writer.place)
            is_scalar = nearest.path and type(nearest.value) not in (dict, list)
            differs = is_scalar and (writer.is_setting or writer.place.value != nearest.value)
            if not (writer.holder or differs):
                return location
        output = locate_as_written(place).excerpt
        return replace(location, rendered=output.text.strip() if output else None)

    def path_of(self, place: Place) -> str:
        writer = self._writer(place.nearest())
        return path_of((writer.holder or writer.place) if writer else self._tree.written[0])

    def written_secret(self, secret: Object) -> Object | None:
        keys = [(part, key) for part in ("data", "stringData") for key in mapping(secret.get(part))]
        writers = [
            [writer.place.object for writer in self._writers(secret.at(*key))] for key in keys
        ]
        if not keys or any(objects != writers[0][:1] for objects in writers) or not writers[0]:
            return None
        base = writers[0][0]
        is_replaced = any("replacements" in tree.data for tree in self._tree.family())
        is_plain = base.kind == "Secret" and not base.document.file.origin
        return base if is_plain and not is_replaced and "$" not in base.document.text else None

    def is_random(self, place: Place) -> bool:
        return any(file.origin and file.origin.is_random(place) for file in self._charts.values())

    def source_of(self, place: Place) -> FieldSource | None:
        if generated := self._generator_file(place):
            return FieldSource(generated)
        nearest = place.nearest()
        if (writer := self._writer(nearest)) is None:
            return None
        rest = () if writer.holder else place.path[len(nearest.path) :]
        is_patched = writer.place.object is not self._history_of(place.object).base
        return FieldSource(
            (writer.holder or writer.place).at(*rest), is_override=is_patched and not rest
        )

    def switches_of(self, obj: Object) -> Iterable[FieldSource]:
        base = self._history_of(obj).base
        origin = base.document.file.origin if base else None
        return origin.switches_of(base) if base and origin else ()

    def values_for(self, edits: Sequence[Edit]) -> Fields | None:
        moved = self._in_place(edits)
        origin = moved[0].place.object.document.file.origin if moved else None
        return origin.values_for(moved) if origin else None

    def edits_for(self, edits: Sequence[Edit]) -> Iterator[InputEdits]:
        """Yield the edits where the fields are written, in a later patch, and as a new patch."""
        if moved := self._in_place(edits):
            yield InputEdits(moved)
        obj = edits[0].place.object
        if any(edit.place.object is not obj or is_in_text(edit.place) for edit in edits):
            return
        history = self._history_of(obj)
        # A kustomization should not patch a file that it lists itself.
        is_plain = history.base and not history.base.document.file.origin
        steps = [
            (tree, names)
            for index, (tree, names) in enumerate(history.steps)
            if index or not is_plain or tree.written[1:]
        ]
        for tree, names in reversed(steps):
            for patch in reversed(self._patches_of(tree)):
                if patch.is_for(obj, names) and all(self._can_make(patch, one) for one in edits):
                    yield InputEdits(
                        [replace(one, place=patch.root.at(*one.place.path)) for one in edits]
                    )
        # A deployer gets its first patch only if no file can be edited instead.
        last_resorts = []
        for tree, names in reversed(steps):
            with suppress(CannotEdit):
                entry = patch_entry(edits, names[-2:][0])
                for written in tree.written:
                    option = InputEdits([Edit("append", written.at("patches"), entry)])
                    is_own = written.object.document.file.path in tree.files
                    if is_own or "patches" in mapping(written.value):
                        yield option
                    elif written.object.kind in ("Application", "Kustomization"):
                        last_resorts.append(option)
        yield from last_resorts

    def _can_make(self, patch: Patch, edit: Edit) -> bool:
        """Return whether a strategic merge patch can make an edit by gaining or losing a field."""
        path = edit.place.path
        if patch.holder or not mapping(patch.root.value) or any(type(step) is int for step in path):
            return False
        if edit.action == "remove":
            return [writer.place for writer in self._writers(edit.place)] == [patch.root.at(*path)]
        return edit.action == "set"

    def _in_place(self, edits: Sequence[Edit]) -> list[Edit]:
        """Return the same edits to the files that set the fields, or an empty list."""
        moved = []
        renamed: dict[Place, Place] = {}
        for edit in edits:
            place = renamed.get(edit.place) or self._generator_file(edit.place)
            nearest = edit.place.nearest()
            if place is None:
                writer = self._writer(nearest, exactly=True)
                is_count = edit.action == "set" and edit.place.path == ("spec", "replicas")
                if writer is None or writer.holder or (writer.is_setting and not is_count):
                    return []
                place = writer.place.at(*edit.place.path[len(nearest.path) :])
            if edit.action == "rename":
                renamed[_sibling(edit.place, edit.value)] = _sibling(place, edit.value)
            moved.append(replace(edit, place=place))
        return moved

    def _generator_file(self, place: Place) -> Place | None:
        """Return a field of the YAML file from which a `configMapGenerator` fills a ConfigMap."""
        obj = place.object
        if obj.kind != "ConfigMap" or not is_in_text(place):
            return None
        for tree in reversed(self._tree.family()):
            for _, generator in entries(tree.data.get("configMapGenerator")):
                for name in named_files({"files": generator.get("files")}):
                    path = self._workspace.relative(f"{tree.folder}/{name}")
                    content = tree.files.get(path, b"")
                    is_same = decode(content) == place.nearest().value
                    if is_same and text(generator.get("name")) in obj.name:
                        with suppress(InputError):
                            return read_settings_file(path, content).at(*place.path[2:])
        return None

    def _writer(self, place: Place, exactly: bool = False) -> FieldWriter | None:
        value = place.value
        writers = list(self._writers(place))
        same = [writer for writer in writers if _is_same(writer.place.value, value)]
        if same and place.path:
            # The last writer wins, but a mapping that a patch only repeats belongs to the base.
            return same[0] if type(value) is dict else same[-1]
        if writers and (type(value) in (dict, list) or not exactly):
            return writers[0]
        if exactly or not place.path:
            return None
        return self._writer(replace(place, path=place.path[:-1]))

    def _writers(self, place: Place) -> Iterator[FieldWriter]:
        obj = place.object
        history = self._history_of(obj)
        if history.base and (found := counterpart(obj.at(), place.path, history.base.at())):
            yield FieldWriter(found)
        if not place.path:
            return
        for tree, names in history.steps:
            for patch in self._patches_of(tree):
                if patch.is_for(obj, names):
                    yield from (
                        FieldWriter(field, patch.holder) for field in patch.places_of(place)
                    )
            for written in tree.written:
                yield from (
                    FieldWriter(field, is_setting=True)
                    for field in _settings(written, place, names)
                )

    def _history(self, obj: Object) -> History:
        path = self._workspace.relative(f"{self._tree.folder}/{source_of(obj.document)}")
        candidates = [base for base in self._objects_at(path) if base.group_kind == obj.group_kind]
        found = []
        for route in islice(_routes(self._tree, path), _MAX_ROUTES):
            namespaces = [name for tree in route if (name := text(tree.data.get("namespace")))]
            for base in candidates:
                names = [base.name]
                steps = []
                for tree in route:
                    prefix = tree.data.get("namePrefix")
                    suffix = tree.data.get("nameSuffix")
                    names.append(text(prefix) + names[-1] + text(suffix))
                    steps.append((tree, (*names,)))
                score = (
                    names[-1] == obj.name,
                    base.name in obj.name,
                    [base.namespace, *namespaces][-1] in (None, obj.namespace),
                    len(base.name),
                )
                if any(score[:2]) or len(candidates) == 1 or "${" in base.name:
                    found.append((score, History(base, steps)))
        if found:
            return max(found, key=lambda pair: pair[0])[1]
        return History(None, [(self._tree, (obj.name,))])

    def _read(self, path: str) -> list[Object]:
        content = next(
            (tree.files[path] for tree in self._tree.family() if path in tree.files), b""
        )
        return _objects_in(self._charts.get(path) or _file_of(path, content))


# Many overlays share a base, so these caches let its lines be found only once.
@lru_cache(maxsize=1024)
def _file_of(path: str, content: bytes) -> File:
    return File(path, decode(content))


@lru_cache(maxsize=1024)
def _objects_in(file: File) -> list[Object]:
    return [obj for span in documents_in(file) for obj in objects_in(span)]


def _routes(tree: Tree, path: str) -> Iterator[list[Tree]]:
    """Yield the kustomizations that apply to a file, in order, for each way it is included."""
    for index, part in [*((0, base) for base in tree.bases), *enumerate(tree.components, 1)]:
        for route in _routes(part, path):
            yield [*route, *_applied(tree, index)]
    if path in tree.resource_files or path in tree.charts:
        yield _applied(tree, 0)


def _applied(tree: Tree, first_component: int) -> list[Tree]:
    return [
        *(
            part
            for component in tree.components[first_component:]
            for part in _applied(component, 0)
        ),
        tree,
    ]


def _settings(written: Place, place: Place, names: Sequence[str]) -> Iterator[Place]:
    """Yield the settings of a kustomization that could have set a field."""
    if place.path == ("spec", "replicas"):
        for index, entry in entries(written.at("replicas").value):
            if entry.get("name") in names:
                yield written.at("replicas", index, "count")
    if len(place.path) > 2 and (holder := str(place.path[-2])) in _COMMON:
        mappings = [written.at(*path) for path in _COMMON[holder]]
        if holder != "annotations":
            labels = written.at("labels")
            mappings += [labels.at(index, "pairs") for index, _ in entries(labels.value)]
        key = place.path[-1]
        yield from (pairs.at(key) for pairs in mappings if key in mapping(pairs.value))


def _sibling(place: Place, key: str) -> Place:
    return replace(place, path=(*place.path[:-1], key))


def _is_same(written: object, built: object) -> bool:
    return written == built or as_written(written) == as_written(built) != ""
