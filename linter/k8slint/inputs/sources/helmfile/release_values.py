"""Collects the Helm values of a release, from its files, its `set` lists and Helm's arguments."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from k8slint.core.objects import Place
from k8slint.core.results import InputError
from k8slint.core.values import UNKNOWN, as_written, mapping, sequence, text
from k8slint.inputs.sources.go_templates.batching import Task, gather, with_strings_rendered
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.values import Layer
from k8slint.inputs.sources.helmfile.host import FilesRead
from k8slint.inputs.sources.helmfile.specs import Spec
from k8slint.inputs.sources.helmfile.states import Stack, State
from k8slint.inputs.sources.helmfile.unknowns import DependsOnUnknown, names_in, require_known
from k8slint.inputs.sources.helmfile.values import layers_of, without_hidden
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.syntax.documents import decode

_VALUES_KEYS = ("valuesTemplate", "values", "secrets")


class ReleaseValues(NamedTuple):
    layers: list[Layer]
    # Whether a file could not be read, and the files after the last such one, which override it.
    has_unseen: bool
    overriding_files: list[str]


def values_of_release(spec: Spec, state: State) -> Task[ReleaseValues]:
    prefix = text(spec.stack.value("valuesPathPrefix"))
    tasks = [
        entry_layers(entry, spec, state, prefix)
        for key in _VALUES_KEYS
        for entry in spec.stack.items(key)
    ]
    tasks += [
        _set_layers(entry, key, spec, state)
        for key in ("setTemplate", "set", "setString")
        for entry in spec.stack.items(key)
    ]
    tasks += [_argument_layers(*argument, state) for argument in helm_arguments(state)]
    layers: list[Layer] = []
    winning: list[Layer] = []
    results = yield from gather(unless_unreadable(task, state.reads) for task in tasks)
    for own in results:
        layers += own or ()
        winning = [] if own is None else [*winning, *own]
    files = [layer.place.object.document.file.path for layer in winning if layer.place]
    written = spec.stack.places[-1].at("values")
    if type(next(reversed(sequence(written.value)), None)) is not dict:
        # An empty layer tells `--fix` where it can add values.
        layers.append(values.from_data({}, written.at(len(sequence(written.value)))))
    return ReleaseValues(layers, None in results, files)


def unless_unreadable(task: Task[list[Layer] | None], reads: FilesRead) -> Task[list[Layer] | None]:
    try:
        return (yield from task)
    except DependsOnUnknown as gap:
        reads.unused_values.append(gap)
    except GapFound as gap:
        if gap.cause != "unseen-values":
            raise
        reads.has_hidden_values = True
    return None


def entry_layers(
    entry: Place, spec: Spec, state: State, prefix: str = ""
) -> Task[list[Layer] | None]:
    """Return the layers of a values entry, or None if its file is not in the repository."""
    value = entry.value
    if type(value) is str or "valuesTemplate" in entry.path:
        value = prefix + value if type(value) is str else value
        value = yield from with_strings_rendered(value, spec.templates.rendered)
    handler = spec.stack.value("missingFileHandler") or state.combined.value("missingFileHandler")
    layers = yield from layers_of(entry, value, spec.templates, state.folder, handler)
    return None if not layers and value in state.reads.lacking else layers


def files_named_by(spec: Spec, state: State) -> Task[list[str]]:
    """Return the values files of a release that exist, without reading them."""
    prefix = text(spec.stack.value("valuesPathPrefix"))
    paths = []
    for entry in (entry for key in _VALUES_KEYS for entry in spec.stack.items(key)):
        with suppress(GapFound, InputError):
            name = yield from spec.templates.rendered(prefix + text(entry.value))
            paths += state.reads.matches(state.reads.needed(state.folder, name))
    return [state.reads.run.workspace.real(path) for path in paths]


def _set_layers(entry: Place, key: str, spec: Spec, state: State) -> Task[list[Layer] | None]:
    fields = dict(mapping(entry.value))
    if key == "setTemplate":
        fields = yield from with_strings_rendered(fields, spec.templates.rendered)
    name = text(fields.get("name"))
    require_known(f"a key under `{key}`", name or entry.value)
    option = "--set-string" if key == "setString" else "--set"
    if file := text(fields.get("file")):
        return [_file_layer(name, file, entry.at("file"), state)]
    if items := sequence(fields.get("values")):
        written = "{" + ",".join(_escaped(item, state.reads) for item in items) + "}"
        return [values.from_option(option, f"{name}={written}", entry.at("values"))]
    written = _escaped(fields.get("value"), state.reads)
    return [values.from_option(option, f"{name}={written}", entry.at("value"))] if written else []


def _file_layer(key: str, file: str, place: Place, state: State) -> Layer:
    reads = state.reads
    name = UNKNOWN.search(file)
    content = name[0] if name else decode(reads.content(reads.needed(state.folder, file)))
    return values.at_path(key, content, place, is_literal=True)


def _escaped(value: object, reads: FilesRead) -> str:
    shown = without_hidden(as_written(value), reads)
    return re.sub(r"[{},]", r"\\\g<0>", shown)


def helm_arguments(state: State) -> Iterator[tuple[str, str, Place]]:
    """Yield each option that `helmDefaults` passes to Helm, with its argument and its place."""
    for key in ("syncArgs", "args"):
        lists = state.combined.all("helmDefaults", key).places
        items = Stack(lists[-1:]).items()
        # Helmfile splits the items at spaces, and ignores quotes.
        words = [(word, item) for item in items for word in as_written(item.value).split()]
        while words:
            word, place = words.pop(0)
            option, equals, argument = word.partition("=")
            if not equals and words and not words[0][0].startswith("-"):
                argument, place = words.pop(0)
            yield option, argument, place


def _argument_layers(
    option: str, argument: str, place: Place, state: State
) -> Task[list[Layer] | None]:
    key, _, value = argument.partition("=")
    require_known("an argument under `helmDefaults`", option)
    if option in ("-f", "--values"):
        templates = state.templates(Release={})
        tasks = (layers_of(place, n, templates, state.folder, None) for n in argument.split(","))
        return [layer for layers in (yield from gather(tasks)) for layer in layers]
    if not option.startswith("--set"):
        return []
    if option == "--set-json" and names_in(argument):
        key = argument
    require_known("an argument under `helmDefaults`", key)
    if option == "--set-file":
        return [_file_layer(key, value, place, state)]
    return [values.from_option(option, argument, place)]
