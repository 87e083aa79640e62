"""Findings that someone has accepted: by comment, by annotation or in the configuration."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from k8slint.core.objects import File, Location, Object, Place
from k8slint.core.settings import Settings
from k8slint.core.targets import Target
from k8slint.core.values import mapping, text
from k8slint.engine.check.diagnostics import Item
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.system import gitignore
from k8slint.inputs.targets.discovery import matches
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import mappings_in

ANNOTATION = "k8slint/ignore"


@dataclass(eq=False, slots=True)
class Suppression:
    # "comment", "annotation" or "entry".
    form: str
    # Empty: it names none. For an entry that means any.
    rule: str
    covers: Callable[[Item], bool]
    locate: Callable[[], Location]
    # What is written in a base may be there for an overlay that this run does not see.
    needs_whole_run: bool = False
    expired_on: str = ""
    is_used: bool = False


class Suppressions:
    def __init__(self, settings: Settings, targets: Sequence[Target]) -> None:
        self.entries = list(_entries(settings))
        self._by_path: dict[str, list[Suppression]] = {}
        self._by_object: dict[Object, list[Suppression]] = {}
        for target in targets:
            for file in target.sources():
                if "k8slint" in file.text and file.path not in self._by_path:
                    self._by_path[file.path] = list(_comments(file, target))
        paths = (entry.value.get("path") for entry in _entry_places(settings))
        self.need_locations = any(self._by_path.values()) or any(paths)

    def all(self) -> Iterator[Suppression]:
        for groups in (self._by_path.values(), self._by_object.values(), [self.entries]):
            yield from (suppression for group in groups for suppression in group)

    def read_annotations(self, cluster: Cluster, items: Iterable[Item]) -> None:
        subjects = [item.raised.finding.place.subject for item in items]
        for obj in dict.fromkeys([*cluster.catalog.parsed, *subjects]):
            holders = [obj.at("metadata")] if ANNOTATION in obj.annotations else []
            if workload := cluster.workload_of(obj):
                pods = (pod for pod in workload.templates if ANNOTATION in pod.annotations)
                holders += [holder for pod in pods for holder in pod.set.metadata]
            for place in dict.fromkeys(holder.at("annotations", ANNOTATION) for holder in holders):
                if place.value is not None:
                    found = _annotation(place, "kustomization" in cluster.target.made_of)
                    self._by_object.setdefault(obj, []).extend(found)

    def hide(self, item: Item) -> bool:
        """Every suppression that covers it counts as used."""
        candidates = [*self.entries, *self._by_object.get(item.raised.finding.place.subject, ())]
        if self.need_locations:
            candidates += [s for at in _lines_of(item) for s in self._by_path.get(at.path, ())]
        rule = item.raised.rule.name
        covering = [
            s for s in candidates if (s.form == "entry" or s.rule == rule) and s.covers(item)
        ]
        for suppression in covering:
            suppression.is_used = True
        return bool(covering)


def _lines_of(item: Item) -> list[Location]:
    key = item.location.values_key
    return [item.location, *([key.location] if key and key.location else [])]


def _comments(file: File, target: Target) -> Iterator[Suppression]:
    from k8slint.inputs.syntax.comments import Comment, comments_in

    def covers(comment: Comment, item: Item) -> bool:
        on_object = not item.raised.finding.place.path
        return any(
            at.path == file.path
            and (at.line in comment.lines or (on_object and at.line in comment.object_lines))
            for at in _lines_of(item)
        )

    for comment in comments_in(file):
        for rule in comment.rules or ("",):
            yield Suppression(
                "comment",
                rule,
                partial(covers, comment),
                partial(getattr, comment, "location"),
                needs_whole_run="kustomization" in target.made_of,
                is_used=comment.is_in_text,
            )


def _annotation(place: Place, needs_whole_run: bool) -> Iterator[Suppression]:
    for rule in re.findall(r"[^\s,]+", text(place.value)) or [""]:
        # A cluster copies annotations from one object to the next, so there none is out of place.
        yield Suppression(
            "annotation",
            rule,
            lambda _: True,
            partial(locate, place),
            needs_whole_run,
            "",
            place.object.live,
        )


def _entry_places(settings: Settings) -> list[Place]:
    return mappings_in(settings.configuration.at("suppress")) if settings.configuration else []


def _entries(settings: Settings) -> Iterator[Suppression]:
    today = time.strftime("%Y-%m-%d", time.gmtime(settings.at))
    for place in _entry_places(settings):
        fields = {k: [v] if type(v) is str else v for k, v in mapping(place.value).items()}
        last_day = place.value.get("expires", today)
        patterns = gitignore.configured_patterns(settings.config_folder, fields.get("path", ()))
        yield Suppression(
            "entry",
            ",".join(fields.get("rule", ())),
            partial(_entry_covers, fields, patterns) if last_day >= today else lambda _: False,
            partial(locate, place),
            needs_whole_run=True,
            expired_on=last_day if last_day < today else "",
        )


def _entry_covers(
    fields: dict[str, list[str]], patterns: list[gitignore.Patterns], item: Item
) -> bool:
    from fnmatch import fnmatchcase

    subject = item.raised.finding.place.subject
    names = {
        "rule": [item.raised.rule.name],
        "kind": [subject.kind, f"{subject.group}/{subject.kind}"],
        "name": [subject.name],
        "namespace": [subject.namespace or ""],
        "target": [item.target.name, item.target.identity],
    }
    return all(
        any(fnmatchcase(name, glob) for name in names[key] for glob in fields[key])
        for key in names
        if key in fields
    ) and ("path" not in fields or matches(patterns, item.location.path))
