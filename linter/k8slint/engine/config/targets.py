"""Reads the configuration's `targets`. An entry with captures gives one target for each match."""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from k8slint.core.captures import CAPTURE, captured, filled
from k8slint.core.objects import Place
from k8slint.core.settings import CommandSettings, TargetSettings
from k8slint.core.targets import any_match
from k8slint.core.values import mapping, one_or_more, strings_in, text, with_strings
from k8slint.core.wording import closest
from k8slint.engine.config.autoscaler import autoscaler_choice
from k8slint.engine.config.extending import folder_of, in_its_file, items_at
from k8slint.engine.config.schemas import Violation, refuse
from k8slint.inputs.sources.deployments import in_environment
from k8slint.inputs.sources.helm.layout import ARCHIVE_ENDINGS, CHART_FILE, is_encrypted
from k8slint.inputs.system.globs import paths_matching
from k8slint.inputs.system.workspace import Workspace

Captures = Mapping[str, str]

# A capture with one of these names also names the target's environment.
_ENVIRONMENT_NAMES = ("env", "environment")
_HELM_KEYS = ("values", "set", "release", "kube-version", "api-versions")


def configured_targets(workspace: Workspace, root: Place) -> list[TargetSettings]:
    targets: dict[str, TargetSettings] = {}
    mistakes: list[Violation] = []
    for place in map(in_its_file, root.at("targets").mappings()):
        entry = _TargetEntry(workspace, place, folder_of(place), mistakes)
        if wrong_keys := list(_wrong_keys(place)):
            mistakes += wrong_keys
            continue
        for captures in entry.matches():
            target = entry.target(captures, root.value.get("namespace"))
            if targets.setdefault(target.name, target) is not target:
                mistakes.append(Violation(place.at("name"), "is the name of an earlier target"))
    refuse(dict.fromkeys(mistakes))
    return list(targets.values())


def _wrong_keys(entry: Place) -> Iterator[Violation]:
    fields = entry.value
    if sum(bool(fields.get(key)) for key in ("chart", "paths", "command")) != 1:
        yield Violation(entry, "needs exactly one of `chart`, `paths` and `command`")
    elif "command" in fields:
        if "inputs" not in fields:
            yield Violation(entry, "needs `inputs`, the files and folders that its command reads")
        for key in filter(fields.__contains__, _HELM_KEYS):
            problem = "applies only to charts; pass it as an argument in `command` instead"
            yield Violation(entry.at(key), problem)
    elif "inputs" in fields:
        yield Violation(entry.at("inputs"), "applies only to a target that has a `command`")


class _TargetEntry(NamedTuple):
    workspace: Workspace
    place: Place
    # The folder of the configuration file.
    folder: str
    mistakes: list[Violation]

    def matches(self) -> list[Captures]:
        """Return the values of the captures for each target that this entry creates.

        The first path that contains a capture decides its values. Later paths may add captures.
        """
        found: list[Captures] = [{}]
        each_and_chart = self.place.at("each"), self.place.at("chart")
        for place in (*each_and_chart, *self._items("paths", "values", "inputs")):
            written = text(place.value)
            is_new = not set(CAPTURE.findall(written)) <= found[0].keys()
            if is_new and not self.workspace.exists(self.folder, written):
                found = [
                    more for known in found for more in self._with_more_captures(known, written)
                ]
                if not found:
                    self._report(place, "matches no file or folder")
                    return []
        self._check_captures(found[0])
        excluded = mapping(self.place.value.get("except"))
        for name in excluded.keys() - found[0].keys():
            self._report(self.place.at("except", name), "is not a capture in this target's paths")
        return [
            captures
            for captures in found
            if not any(
                any_match([captures.get(name, "")], one_or_more(globs))
                for name, globs in excluded.items()
            )
        ]

    def _check_captures(self, captures: Captures) -> None:
        """Report each capture that no path defines, because it would stay in the text."""
        places = [self.place.at("namespace"), self.place.at("release")]
        if captures:
            # In an entry without captures, braces may be a part of these names.
            places += [self.place.at("name"), self.place.at("cluster")]
        # Braces in a command may belong to a script, so only likely captures are reported there.
        places += [
            word
            for word in self._items("command")
            for name in CAPTURE.findall(word.value)
            if name not in captures and (name in _ENVIRONMENT_NAMES or closest(name, captures))
        ]
        for item in self._items("values", "inputs"):
            optional = item.at("optional")
            if not self.workspace.exists(self.folder, filled(text(optional.value), captures)):
                places.append(optional)
        for place in places:
            for name in CAPTURE.findall(text(place.value)):
                if name not in captures:
                    likely = closest(name, captures)
                    advice = f"did you mean {{{likely}}}?" if likely else "define it with `each`"
                    problem = (
                        f"uses the capture {{{name}}}, which is not in `each`, `chart`, `paths` "
                        "or a required values file or input"
                    )
                    self._report(place, f"{problem}; {advice}")

    def _report(self, place: Place, problem: str) -> None:
        self.mistakes.append(Violation(place, problem))

    def _with_more_captures(self, known: Captures, written: str) -> Iterator[Captures]:
        pattern = os.path.normpath(filled(written, known))
        glob = os.path.join(self.folder, CAPTURE.sub("*", pattern))
        for path in paths_matching(self.workspace, glob):
            is_chart = written != self.place.value.get("chart") or self._is_chart(path)
            name = path if os.path.isabs(pattern) else self.workspace.relative(path, self.folder)
            is_unencrypted = not is_encrypted(self.workspace.read_or_empty(path))
            if is_chart and is_unencrypted and (captures := captured(pattern, name)) is not None:
                yield {**known, **captures}

    def _is_chart(self, path: str) -> bool:
        return self.workspace.is_file(path, CHART_FILE) or path.endswith(ARCHIVE_ENDINGS)

    def target(self, captures: Captures, namespace: str | None) -> TargetSettings:
        stated = self.place.value
        fields = with_strings(
            stated, {string: filled(string, captures) for string in strings_in(stated)}
        )
        chart = next(iter(self._paths(self.place.at("chart"), captures)), None)
        paths = [path for item in self._items("paths") for path in self._paths(item, captures)]
        values = []
        optional = []
        # An entry has either values or inputs, and they are written in the same way.
        for item in self._items("values", "inputs"):
            if type(item.value) is dict:
                found = self._paths(item.at("optional"), captures, is_optional=True)
                optional += found
                values += found
            else:
                values += self._paths(item, captures)
        command = None
        if "command" in fields:
            words = tuple(fields["command"])
            command = CommandSettings(words, tuple(values), self.folder, self.place.at("command"))
            values = []
        first = fields.get("chart") or (fields.get("paths") or fields["inputs"])[0]
        first = first["optional"] if type(first) is dict else first
        written = stated.get("name") or first
        unnamed = [value for key, value in captures.items() if f"{{{key}}}" not in written]
        if "name" not in fields:
            unnamed = [value for value in unnamed if value not in first.split("/")]
        return TargetSettings(
            name=in_environment(filled(written, captures), ", ".join(unnamed)),
            chart=chart,
            paths=tuple(paths),
            values=tuple(values),
            optional=tuple(optional),
            cluster=fields.get("cluster"),
            environment=next(filter(None, map(captures.get, _ENVIRONMENT_NAMES)), None),
            set=fields.get("set", {}),
            release=fields.get("release"),
            namespace=fields.get("namespace", namespace),
            kube_version=fields.get("kube-version"),
            api_versions=tuple(fields.get("api-versions", ())),
            autoscaler=autoscaler_choice(fields.get("autoscaler", {})),
            rules=self.place.at("rules") if "rules" in fields else None,
            command=command,
        )

    def _items(self, *keys: str) -> list[Place]:
        return [item for key in keys for item in items_at(self.place.at(key))]

    def _paths(self, place: Place, captures: Captures, is_optional: bool = False) -> list[str]:
        """Return the paths that a field names, or all the matches of its pattern in order."""
        if place.value is None:
            return []
        name = filled(place.value, captures)
        path = self.workspace.relative(os.path.join(self.folder, name))
        found = [path] if self.workspace.exists(path) else paths_matching(self.workspace, path)
        if not (found or is_optional):
            self._report(place, f"names {name}, which does not exist")
        if found[1:] and place.path[-1] == "chart":
            self._report(place, "matches several charts; replace `*` with a capture, such as {app}")
        return found or [path]
