"""Loads a Helmfile for one environment: its parts, its bases and its state values."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from k8slint.core.objects import File, Place
from k8slint.core.results import InputError
from k8slint.core.values import Fields, mapping, merged, sequence, text
from k8slint.inputs.sources.go_templates.batching import Task
from k8slint.inputs.sources.helm.values import sum_of
from k8slint.inputs.sources.helmfile.host import FilesRead
from k8slint.inputs.sources.helmfile.lines import read_rendered_settings, rendered_file
from k8slint.inputs.sources.helmfile.parts import Part, is_old_template, parts_of
from k8slint.inputs.sources.helmfile.templates import HelmfileTemplates
from k8slint.inputs.sources.helmfile.unknowns import require_known
from k8slint.inputs.sources.helmfile.values import layers_of
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.locations import error_at, locate
from k8slint.inputs.syntax.settings_files import as_yaml_1_2

DEFAULT_ENVIRONMENT = "default"


@dataclass(frozen=True, slots=True)
class Stack:
    """Mappings that override each other, from the lowest to the highest priority."""

    places: tuple[Place, ...] = ()

    def all(self, *path: str) -> "Stack":
        return Stack(
            tuple(at for place in self.places if (at := place.at(*path)).value is not None)
        )

    def value(self, *path: str) -> Any:
        found = self.all(*path).places
        return found[-1].value if found else None

    def items(self, *path: str) -> list[Place]:
        """Return the items of all the lists at a path."""
        lists = self.all(*path).places
        return [place.at(index) for place in lists for index in range(len(sequence(place.value)))]


@dataclass(slots=True)
class State:
    path: str
    environment: str
    reads: FilesRead
    # The state values from the parent Helmfile and from the configuration.
    overrides: Fields
    # The selectors of the `helmfiles` entry that includes this file.
    selectors: Sequence[str] = ()
    # One stack for each part, which holds the part's bases followed by the part itself.
    parts: list[Stack] = field(default_factory=list)
    defaults: Fields = field(default_factory=dict)
    of_environment: Fields = field(default_factory=dict)

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path) or "."

    @property
    def combined(self) -> Stack:
        return Stack(tuple(place for part in self.parts for place in part.places))

    @property
    def declared(self) -> list[str]:
        listings = self.combined.all("environments").places
        return list(dict.fromkeys(name for place in listings for name in mapping(place.value)))

    def items(self, key: str) -> list[Place]:
        """Return the items under a key. A later part's list replaces an earlier part's."""
        return next(filter(None, (part.items(key) for part in reversed(self.parts))), [])

    @property
    def values(self) -> dict[str, Any]:
        return merged(merged(self.defaults, self.of_environment), self.overrides)

    def templates(self, path: str | None = None, **more: Any) -> HelmfileTemplates:
        values = self.values
        own = merged(self.of_environment, self.overrides)
        context = text(self.combined.value("environments", self.environment, "kubeContext"))
        data = {
            "Values": values,
            "StateValues": values,
            "Environment": {"Name": self.environment, "Values": own, "KubeContext": context},
            "Chart": text(self.combined.value("chart")),
            "KubeContext": text(self.combined.value("kubeContext")),
            "Namespace": text(self.combined.value("namespace")),
            **more,
        }
        return HelmfileTemplates(self.reads, path or self.path, data)


def load_state(state: State, only_environments: bool = False, base: str = "") -> Task[None]:
    """Load the Helmfile into the state. If `base` is given, load that base file instead.

    With `only_environments`, load only enough to find the declared environments.
    """
    path = base or state.path
    file = File(path, re.sub(r"\r\n?", "\n", decode(state.reads.content(path))))
    is_old = is_old_template(file)
    for part in parts_of(file.text):
        if not base:
            state.parts.append(Stack())
        if only_environments and not part.has("environments", "bases"):
            continue
        if "{{" in part.text and (is_old or only_environments):
            before = state.parts[-1]
            for block in part.values_blocks:
                with suppress(InputError, GapFound):
                    yield from _load_part(state, file, block, True, only_environments, bool(base))
            if only_environments and state.declared:
                continue
            if not only_environments:
                state.parts[-1] = before
        is_template = is_old or path.endswith(".gotmpl")
        yield from _load_part(state, file, part, is_template, only_environments, bool(base))


def _load_part(
    state: State, file: File, part: Part, is_template: bool, only_environments: bool, is_base: bool
) -> Task[None]:
    output = part.text
    if is_template:
        templates = replace(state.templates(file.path), folder=state.folder)
        output = yield from templates.rendered(output, part.lines.start + 1)
    root = as_yaml_1_2(read_rendered_settings(rendered_file(file, part.lines, output)))
    _require_known_lists(root)
    bases = Stack((root,)).items("bases")
    if bases and is_base:
        raise InputError(
            "a base cannot have `bases` of its own; list them in the main Helmfile",
            file.path,
            locate(bases[0]).line,
        )
    for base in bases:
        path = state.reads.needed(state.folder, text(base.value))
        if not state.reads.run.workspace.is_file(path):
            raise InputError(f"the base {path} does not exist", file.path, locate(base).line)
        yield from load_state(state, only_environments, base=path)
    state.parts[-1] = Stack((*state.parts[-1].places, root))
    if not only_environments:
        yield from _add_values(state, Stack((root,)))


def _require_known_lists(root: Place) -> None:
    """Raise a gap if an unknown value stands for keys, releases or environments."""
    require_known("the Helmfile", list(root.value))
    for key in ("releases", "helmfiles", "bases", "environments", "values", "templates"):
        value = root.value.get(key)
        names = [value, *mapping(value), *sequence(value)]
        require_known(f"`{key}`", [name for name in names if type(name) is str])


def _add_values(state: State, part: Stack) -> Task[None]:
    defaults = yield from values_of(part.items("values"), state, None)
    state.defaults = merged(state.defaults, defaults)
    environment = part.all("environments", state.environment)
    handler = state.combined.value("environments", state.environment, "missingFileHandler")
    handler = handler or state.combined.value("missingFileHandler")
    entries = [*environment.items("values"), *environment.items("secrets")]
    if environment.value("mergeStrategy") == "fallback":
        entries.reverse()
    found = yield from values_of(entries, state, handler)
    state.of_environment = merged(state.of_environment, found)


def values_of(entries: Sequence[Place], state: State, handler: object) -> Task[dict[str, Any]]:
    """Merge the values of the entries. A template sees the values of the entries before it."""
    total: dict[str, Any] = {}
    # Helmfile reads HCL files last.
    for entry in sorted(entries, key=lambda entry: text(entry.value).endswith(".hcl")):
        so_far = replace(state, of_environment=merged(state.of_environment, total))
        layers = yield from layers_of(entry, entry.value, so_far.templates(), state.folder, handler)
        total = merged(total, sum_of(layers))
    return total


def nested_files(state: State) -> Iterator[tuple[str, Place]]:
    """Yield the path of each nested Helmfile, with its entry under `helmfiles`."""
    for entry in state.items("helmfiles"):
        name = text(entry.value) or text(entry.at("path").value)
        path = state.reads.needed(state.folder, name)
        if state.reads.run.workspace.is_folder(path):
            path = os.path.join(path, "helmfile.y*ml*")
        paths = state.reads.matches(path)
        if not paths and state.combined.value("missingFileHandler") in (None, "Error"):
            raise error_at(entry, f"no Helmfile matches {name}")
        yield from ((match, entry) for match in paths)
