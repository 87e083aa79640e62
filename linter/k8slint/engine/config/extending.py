"""Reads a configuration file and the files that it `extends`, and merges them."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from k8slint.core.objects import Document, File, Location, Origin, Place
from k8slint.core.results import InputError, UsageError
from k8slint.core.values import Fields, mapping, merged, one_or_more, sequence
from k8slint.engine.config.schemas import Violation, refuse, validator_of, violations
from k8slint.inputs.syntax.documents import documents_in
from k8slint.inputs.syntax.locations import line_at, locate
from k8slint.inputs.syntax.settings_files import as_place, read_settings_file
from k8slint.inputs.system.workspace import Workspace

_DEEPEST = 50


def schema_text() -> str:
    return Path(__file__).with_name("config.schema.json").read_text(encoding="utf-8")


def read_layers(workspace: Workspace, path: str) -> list[Place]:
    """Return the content of each file, once. A file comes after the files that it extends."""
    schema = json.loads(schema_text())
    layers: dict[str, Place] = {}

    def add(chain: Sequence[str]) -> None:
        root = _read(workspace, chain[-1], schema)
        written = root.at("extends")
        for index, name in enumerate(one_or_more(written.value)):
            base = workspace.relative(os.path.join(os.path.dirname(chain[-1]), name))
            if problem := _why_not_extended(workspace, name, base, chain):
                place = written if type(written.value) is str else written.at(index)
                refuse([Violation(place, problem)])
            if workspace.real(base) not in layers:
                add([*chain, base])
        layers[workspace.real(chain[-1])] = root

    add([path])
    return list(layers.values())


def _why_not_extended(workspace: Workspace, name: str, path: str, chain: Sequence[str]) -> str:
    if "://" in name:
        return "must be a local path; download the file first, because k8slint does not fetch it"
    if not workspace.is_file(path):
        problem = "is not a file" if workspace.exists(path) else "does not exist"
        return f"names {name}, which {problem}"
    if workspace.real(path) in map(workspace.real, chain):
        return f"forms a cycle: {' extends '.join([*chain, path])}"
    return f"is nested more than {_DEEPEST} files deep" if len(chain) >= _DEEPEST else ""


def _read(workspace: Workspace, path: str, schema: Fields) -> Place:
    try:
        root = read_settings_file(path, workspace.read(path))
    except InputError as error:
        raise UsageError(str(error), path, error.problem.line) from None
    file = root.object.document.file
    for span in documents_in(file):
        if span.start > root.object.document.start and re.search(r"(?m)^\s*[^\s#]", span.text):
            message = "contains a second document; remove the `---` line before it"
            raise UsageError(message, path, line_at(file, span.start)[0])
    refuse([Violation(root.at(*key), "is written twice") for key in root.object.repeated_keys])
    # A known key without a value counts as absent. An unknown one is still a mistake.
    data = {
        key: value
        for key, value in root.value.items()
        if value is not None or key not in schema["properties"]
    }
    refuse(violations(validator_of(schema), root, data))
    return root


def items_at(place: Place) -> list[Place]:
    """Return the items of a list, which may be absent."""
    return [place.at(index) for index in range(len(sequence(place.value)))]


def items_of(layers: Sequence[Place], key: str) -> list[Place]:
    """Return the items of a top-level list in all the files, in order."""
    items: list[Place] = []
    for layer in (layer for layer in layers if layer.value.get(key) is not None):
        added = items_at(layer.at(key))
        if key == "paths":
            items = []
        elif key in ("policies", "targets", "clusters"):
            names = {item.value["name"] for item in added if "name" in item.value}
            items = [item for item in items if item.value.get("name") not in names]
        items += added
    return items


@dataclass(frozen=True)
class _Merged(Origin):
    """Leads from a field of the merged configuration to the file that sets it."""

    layers: Sequence[Place]

    def written(self, place: Place) -> Place:
        match place.path:
            case (str(key), int(index), *rest):
                return items_of(self.layers, key)[index].at(*rest)
        candidates = (layer.at(*place.path).nearest() for layer in reversed(self.layers))
        return max(candidates, key=lambda candidate: len(candidate.path))

    def locate(self, place: Place) -> Location:
        return locate(self.written(place))


def merged_layers(layers: Sequence[Place]) -> Place:
    data: dict[str, Any] = {}
    for layer in layers:
        data = merged(data, dict(_overriding(data, layer)))
    for key in (key for key, value in data.items() if type(value) is list):
        data[key] = [item.value for item in items_of(layers, key)]
    file = File(layers[-1].object.document.file.path, "", _Merged(layers))
    return as_place(Document(file, 0, 0), data)


def _overriding(base: Fields, layer: Place) -> Iterator[tuple[str, Any]]:
    """Yield the settings of a file, in the form that is merged into those of the earlier files."""
    for key, value in layer.value.items():
        if key == "rules" and value:
            # A new level keeps the rule's earlier options, and new options keep its level.
            earlier = mapping(base.get(key))
            value = {
                name: _long_form(earlier[name]) | _long_form(new) if name in earlier else new
                for name, new in value.items()
            }
        elif key == "autoscaler" and value and (name := mapping(base.get(key)).get("name")):
            # The version of one autoscaler does not apply to another.
            value = value if value.get("name", name) == name else {"version": None, **value}
        if value is not None and key != "extends":
            yield key, value


def _long_form(setting: Any) -> dict[str, Any]:
    return setting if type(setting) is dict else {"severity": setting}


def in_its_file(place: Place) -> Place:
    """Return a field of the merged configuration as a field of the file that sets it."""
    origin = place.object.document.file.origin
    return origin.written(place) if isinstance(origin, _Merged) else place


def folder_of(place: Place) -> str:
    """Return the folder that a path in this field is relative to."""
    return os.path.dirname(in_its_file(place).object.document.file.path) or "."


def is_inherited(place: Place) -> bool:
    """Return whether a field of the merged configuration comes from an extended file."""
    return in_its_file(place).object.document.file.path != place.object.document.file.path


def own_entries(configuration: Place, key: str) -> list[Place]:
    """Return the entries of a list that are not inherited. Other repositories may need the rest."""
    return [entry for entry in configuration.at(key).mappings() if not is_inherited(entry)]
