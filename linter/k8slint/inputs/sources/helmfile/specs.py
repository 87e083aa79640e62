"""Resolves a Helmfile release: applies what it inherits, and renders the templates in its names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from k8slint.core.objects import File, Place
from k8slint.core.values import (
    Fields,
    as_written,
    dig,
    has_path,
    key_path,
    mapping,
    one_or_more,
    sequence,
    string_map,
    text,
)
from k8slint.inputs.sources.derived import written_at
from k8slint.inputs.sources.go_templates.batching import Task, with_strings_rendered
from k8slint.inputs.sources.helmfile.selectors import is_selected
from k8slint.inputs.sources.helmfile.states import Stack, State
from k8slint.inputs.sources.helmfile.templates import HelmfileTemplates
from k8slint.inputs.sources.helmfile.unknowns import names_in
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.syntax.locations import error_at
from k8slint.inputs.syntax.settings_files import first_value

_NAMES = ("name", "chart", "namespace", "version", "labels")
_MAX_ROUNDS = 6


@dataclass(frozen=True, slots=True)
class Spec:
    # The release templates that it inherits, followed by the release itself.
    stack: Stack
    # The release's name, chart, namespace, version and labels.
    names: Fields
    # Renders the templates in the release's values.
    templates: HelmfileTemplates

    def text(self, key: str) -> str:
        return as_written(self.names.get(key))


def spec_of(release: Place, state: State) -> Task[Spec]:
    stack = Stack(tuple(_inherited(release, state, ())))
    names = {key: stack.value(key) for key in _NAMES}
    names["namespace"] = state.combined.value("namespace") or names["namespace"]
    names["chart"] = state.combined.value("chart") or names["chart"]
    names["labels"] = {}
    for labels in (*state.combined.all("commonLabels").places, *stack.all("labels").places):
        names["labels"] |= string_map(labels.value)
    for _ in range(_MAX_ROUNDS):
        release_data: dict[str, Any] = {key.capitalize(): as_written(names[key]) for key in _NAMES}
        release_data |= {"Labels": names["labels"], "KubeContext": text(stack.value("kubeContext"))}
        templates = state.templates(
            Release=release_data | {"ChartVersion": release_data["Version"]}
        )
        before = names
        names = yield from with_strings_rendered(names, templates.rendered)
        if names == before:
            return Spec(stack, names, templates)
    raise error_at(release, "the templates in this release refer to each other in a cycle")


def _inherited(release: Place, state: State, ancestors: tuple[str, ...]) -> Iterator[Place]:
    inherits = [item.value for item in release.at("inherit").mappings()]
    defaults = [] if ancestors else one_or_more(state.combined.value("defaultInherit"))
    named = [item.get("template") for item in inherits]
    for entry in (*({"template": name} for name in defaults if name not in named), *inherits):
        name = text(entry.get("template"))
        templates = state.combined.all("templates", name).places
        if not templates or name in ancestors:
            why = "inherits from itself" if templates else "does not exist"
            raise error_at(release, f"the release template `{name}` {why}")
        excluded = sequence(entry.get("except"))
        for place in _inherited(templates[-1], state, (*ancestors, name)):
            kept = {k: v for k, v in mapping(place.value).items() if k not in excluded}
            yield written_at(place, kept)
    yield release


def is_installed(spec: Spec, state: State) -> Task[bool | str]:
    """Return whether the release is installed, or the unknown text that the answer depends on."""
    labels = {
        **spec.names["labels"],
        "name": spec.text("name"),
        "namespace": spec.text("namespace"),
        "chart": spec.text("chart").rpartition("/")[2],
    }
    answers = [is_selected(labels, state.selectors)]
    if answers[0]:
        condition = yield from _rendered_switch(spec, "conditionTemplate")
        answers.append(_is_enabled(spec, state) if condition is None else condition)
    if all(answers):
        installed = yield from _rendered_switch(spec, "installedTemplate")
        stated = [place.value for place in spec.stack.all("installed").places]
        if installed is None:
            # Helmfile treats `false` as unset, so `true` in an inherited template wins.
            installed = not stated or True in stated or next(filter(names_in, stated), False)
        answers.append(installed)
    return all(answers) and next(filter(names_in, answers), True)


def _rendered_switch(spec: Spec, key: str) -> Task[bool | str | None]:
    if not (written := as_written(spec.stack.value(key))):
        return None
    answer = yield from spec.templates.rendered(written)
    if names_in(answer):
        return answer
    return first_value(File("", answer)).value is not False and bool(answer.strip())


def _is_enabled(spec: Spec, state: State) -> bool | str:
    condition = as_written(spec.stack.value("condition"))
    if condition.lower() in ("", "true", "false"):
        return condition.lower() != "false"
    path = key_path(condition)
    steps = (dig(state.values, *path[: depth + 1]) for depth in range(len(path)))
    if unknown := next(filter(names_in, map(text, (condition, *steps))), None):
        return unknown
    if not has_path(state.values, path[:-1]):
        raise GapFound(
            f"the release's `condition` uses the state value {condition}, which is not set",
            "needs-host",
        )
    return dig(state.values, *path) is True
