"""Suppressions, which hide findings with a comment, an annotation or a configuration entry."""

import re
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial

from k8slint.core.objects import File, Location, Object, Place
from k8slint.core.targets import Target
from k8slint.core.values import mapping, one_or_more, text
from k8slint.engine.check.edit_lines import possible_lines
from k8slint.engine.check.evaluation import Evaluation
from k8slint.engine.check.matches import Match
from k8slint.engine.config.extending import is_inherited
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.locations import locate, path_of
from k8slint.inputs.system import gitignore
from k8slint.inputs.targets.inventory import Inventory
from k8slint.model.cluster import Cluster

ANNOTATION = "k8slint/ignore"


@dataclass(eq=False, slots=True)
class Suppression:
    """A comment, an annotation or a configuration entry that hides findings."""

    # "comment", "annotation" or "entry".
    form: str
    # An empty string names no rule. A configuration entry then applies to every rule.
    rule: str
    # For a comment, this is asked about each line of a finding. Otherwise, the line is not used.
    covers: Callable[[Match, Location | None], bool]
    locate: Callable[[], Location]
    # A suppression in a base or a chart may be meant for a target that this run does not check.
    needs_whole_run: bool = False
    # The source of the target in which the suppression was found.
    source: str = ""
    expired_on: str = ""
    is_used: bool = False


class Suppressions:
    def __init__(
        self, run: Run, entries: Sequence[Place], evaluation: Evaluation, inventory: Inventory
    ) -> None:
        now = min((cluster.now for cluster in evaluation.clusters), default=None)
        self.entries = list(_entries(run, entries, time.strftime("%Y-%m-%d", time.gmtime(now))))
        self._by_path: dict[str, list[Suppression]] = {}
        # The comments that may cover a line, and the entries that may cover an object's name.
        self._by_line: dict[tuple[str, int], list[Suppression]] = {}
        self._by_name: dict[str | None, list[Suppression]] = {}
        for place, entry in zip(entries, self.entries, strict=True):
            for name in _exact_names(place.value.get("name")):
                self._by_name.setdefault(name, []).append(entry)
        self._by_object: dict[Object, list[Suppression]] = {}
        subjects: dict[Target, list[Object]] = {}
        for match in evaluation.matches:
            if not match.identity.is_explored:
                subjects.setdefault(match.target, []).append(match.finding.place.subject)
        self._in_scope = set(inventory.targets)
        others = [target for target in inventory.all_targets if target not in self._in_scope]
        self._shared_roots = {root for target in others for root in target.roots}
        # A comment on a deployer's values covers a finding in the target that it deploys.
        for target in (*inventory.targets, *others):
            for file in target.written_files():
                if "k8slint" in file.text and file.path not in self._by_path:
                    self._read_comments(file, target)
        for cluster in evaluation.clusters:
            objects = [obj for target in cluster.targets for obj in subjects.get(target, ())]
            self._read_annotations(cluster, objects)
        for proof in evaluation.proofs:
            self._read_annotations(proof, ())
        has_paths = any(entry.value.get("path") for entry in entries)
        self._inventory = inventory
        self._deployments = {unit.target: unit.deployment for unit in inventory.units}
        # The files that have a comment, by the rule that it names.
        self._commented: dict[str, set[str]] = {}
        for path, comments in self._by_path.items():
            for comment in comments:
                self._commented.setdefault(comment.rule, set()).add(path)
        self.need_locations = has_paths or bool(self._commented)

    def all(self) -> Iterator[Suppression]:
        for groups in (self._by_path.values(), self._by_object.values(), [self.entries]):
            yield from (suppression for group in groups for suppression in group)

    def _read_comments(self, file: File, target: Target) -> None:
        from k8slint.inputs.syntax.comments import comments_in

        self._by_path[file.path] = []
        for comment in comments_in(file):
            covers = partial(_comment_covers, comment.lines, comment.is_for_line)
            get_location = partial(getattr, comment, "location")
            for rule in comment.rules or ("",):
                found = Suppression(
                    "comment", rule, covers, get_location, is_used=comment.is_in_text
                )
                found = self._in_target(found, target)
                self._by_path[file.path].append(found)
                for line in {*comment.lines, *comment.object_lines}:
                    self._by_line.setdefault((file.path, line), []).append(found)

    def _in_target(self, suppression: Suppression, target: Target) -> Suppression:
        # A target outside this run may use the same base, patch or chart.
        is_shared = target.is_layered or not self._shared_roots.isdisjoint(target.roots)
        # The findings of a target outside this run are not all known, so assume that one needs it.
        is_used = suppression.is_used or target not in self._in_scope
        return replace(
            suppression, needs_whole_run=is_shared, source=target.source, is_used=is_used
        )

    def _read_annotations(self, cluster: Cluster, subjects: Iterable[Object]) -> None:
        for obj in dict.fromkeys([*cluster.catalog.parsed, *subjects]):
            holders = [obj.at("metadata")] if ANNOTATION in obj.annotations else []
            if workload := cluster.workload_of(obj):
                pods = (pod for pod in workload.templates if ANNOTATION in pod.annotations)
                holders += [holder for pod in pods for holder in pod.set.metadata]
            for place in dict.fromkeys(holder.at("annotations", ANNOTATION) for holder in holders):
                if place.value is not None:
                    target = cluster.owner_of(obj)
                    found = (
                        self._in_target(suppression, target) for suppression in _annotation(place)
                    )
                    self._by_object.setdefault(obj, []).extend(found)

    def hide(self, match: Match) -> bool:
        """Return whether a suppression covers the match, and mark all that do as used."""
        subject = match.finding.place.subject
        candidates = [*self._by_name.get(None, ()), *self._by_name.get(subject.name, ())]
        candidates += self._by_object.get(subject, ())
        rule = match.rule.name
        covering = [
            suppression
            for suppression in candidates
            if (suppression.form == "entry" or suppression.rule == rule)
            and suppression.covers(match, None)
        ]
        for location in self._lines_of(match) if rule in self._commented else ():
            on_line = self._by_line.get((location.path, location.line), ())
            covering += [one for one in on_line if one.rule == rule and one.covers(match, location)]
        for suppression in covering:
            suppression.is_used = True
        return bool(covering)

    def _lines_of(self, match: Match) -> list[Location]:
        key = match.location.values_key
        lines = [
            match.location,
            *([replace(key.location, key=key.key)] if key and key.location else []),
        ]
        # Finding the other lines may take a render, so do it only if a comment could be there.
        inputs = (path for target in match.targets for path in self._inputs_of(target))
        if match.origin and self._commented[match.rule.name].isdisjoint(inputs):
            return lines
        return [*lines, *possible_lines(match, self._inventory)]

    def _inputs_of(self, target: Target) -> Iterator[str]:
        """Yield the files of a target, and of the targets that lead to it."""
        yield from target.files
        if own := self._deployments.get(target):
            for deployment in (own, *own.ancestors):
                objects = filter(None, (deployment.deployer, *deployment.referenced_objects))
                yield from (*deployment.files, *map(path_of, (obj.at() for obj in objects)))


def _exact_names(written: str | list[str] | None) -> Sequence[str | None]:
    """Return the object names that an entry lists, or `[None]` if any name may match."""
    names = one_or_more(written)
    return names if names and not re.search(r"[*?[]", "".join(names)) else [None]


def _comment_covers(
    lines: Container[int], is_for_line: bool, match: Match, location: Location | None
) -> bool:
    """Return whether a comment applies to a finding that has a line in the comment's document."""
    if location is None:
        return False
    if location == match.location:
        return location.line in lines or not match.finding.place.path
    # A comment for a whole manifest applies only to the findings about that manifest.
    return location.line in lines and (is_for_line or bool(location.key))


def _annotation(place: Place) -> Iterator[Suppression]:
    # In a cluster, controllers copy annotations between objects, so none is reported as unused.
    is_used = place.object.live
    get_location = partial(locate, place)
    for rule in re.findall(r"[^\s,]+", text(place.value)) or [""]:
        yield Suppression("annotation", rule, lambda *_: True, get_location, is_used=is_used)


def _entries(run: Run, entries: Sequence[Place], today: str) -> Iterator[Suppression]:
    for place in entries:
        fields = {key: one_or_more(value) for key, value in mapping(place.value).items()}
        last_day = place.value.get("expires", today)
        patterns = run.patterns_of(fields.get("path", ()))
        covers = partial(_entry_covers, fields, partial(gitignore.covers, run.workspace, patterns))
        yield Suppression(
            form="entry",
            rule=",".join(fields.get("rule", ())),
            covers=covers if last_day >= today else lambda *_: False,
            locate=partial(locate, place),
            needs_whole_run=True,
            # Another repository may need an inherited entry.
            is_used=is_inherited(place) and last_day >= today,
            expired_on=last_day if last_day < today else "",
        )


def _entry_covers(
    fields: dict[str, list[str]], covers_path: Callable[[str], bool], match: Match, _: object
) -> bool:
    subject = match.finding.place.subject
    names = {
        "rule": [match.rule.name],
        "kind": [subject.kind, f"{subject.group}/{subject.kind}"],
        "name": [subject.name],
        "namespace": [subject.namespace or ""],
        # A target from a Helmfile or an ApplicationSet also matches its chart's or overlay's path.
        "target": [*match.target.names, *(match.target.roots if match.target.generator else ())],
    }
    return all(
        any(fnmatchcase(name, glob) for name in names[key] for glob in fields[key])
        for key in names
        if key in fields
    ) and ("path" not in fields or covers_path(match.location.path))
