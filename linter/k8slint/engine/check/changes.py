"""Finds the ways to apply the fix of a finding to the user's files, and ranks them."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice, product
from typing import TYPE_CHECKING, cast

from k8slint.core.findings import Fix
from k8slint.core.grouping import grouped
from k8slint.core.objects import Edit, File, Object, Place
from k8slint.core.values import UNKNOWN, Fields, KeyPath, is_placeholder, strings_in
from k8slint.engine.check.matches import Match, map_by_origin
from k8slint.engine.check.noise.examples import Examples
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.helm.layout import DEFAULT_RELEASE
from k8slint.inputs.sources.output import source_of
from k8slint.inputs.sources.remotes import Checkouts
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.editing import CannotEdit
from k8slint.inputs.syntax.written import is_in_text, text_of
from k8slint.inputs.system import gitignore
from k8slint.inputs.targets.inventory import Inventory
from k8slint.inputs.targets.units import Unit

if TYPE_CHECKING:
    from k8slint.inputs.sources.helm.tracing import ChartOrigin

# The checksum of SOPS also covers the values that are not encrypted, so any edit breaks it.
_SOPS_CHECKSUM = re.compile(r"mac[\"']?:\s*[\"']?ENC\[")
# This matches a comment at the top of a file.
_GENERATED = re.compile(
    r"(?i)(?:\s*(?:---\r?|#.*)\n){0,10}?\s*#"
    r"(?:.*(?:\bdo(?: not|n't) (?:edit|modify)\b|@generated|auto(?:-|matically )?generated"
    r"|\b(?:file|manifest) (?:is |was |has been )?generated|Source: \S+/templates/)"
    r"|[# ]*generated (?:by|from)\b)"
)
_GENERATED_ATTRIBUTE = re.compile(r"([^#\s]\S*)\s(?:.*\s)?([-!]?)linguist-generated(=false)?")
_MOST_OPTIONS = 8


@dataclass(frozen=True)
class Change:
    """A fix whose edits point to the user's files, and not to rendered output."""

    fix: Fix
    edits: Sequence[Edit]
    # The objects that change on the way, such as a deployer that passes on the edited values.
    through: Sequence[Object] = ()
    # The dotted key, if the first edit is to Helm values.
    key: str = ""
    # The values also change other objects, so the change works only if those need it too.
    is_shared: bool = False

    @property
    def paths(self) -> list[str]:
        return [edit.place.object.document.file.path for edit in self.edits]

    @cached_property
    def outline(self) -> object:
        """What the change does to which files. It stays the same when lines move."""
        return tuple(
            (path, edit.place.path, edit.action, repr(edit.value))
            for path, edit in zip(self.paths, self.edits, strict=True)
        )

    @cached_property
    def signature(self) -> object:
        """This is equal for changes that make the same edits, even for different targets."""
        objects = (edit.place.object for edit in self.edits)
        return self.outline, tuple((obj.document.start, obj.prefix) for obj in objects)


@dataclass
class Options:
    """The ways to fix one finding, the best first."""

    changes: list[Change] = field(default_factory=list)
    # Why other ways are not possible.
    reasons: list[str] = field(default_factory=list)


def options_for(matches: Sequence[Match], run: Run) -> dict[Match, Options]:
    """Return the options of each match that has a fix. This may render charts with other values."""
    fixable = [match for match in matches if match.finding.fix and match.finding.fix.edits]

    def options_of(match: Match) -> Options:
        return run.once(("options", match), partial(_options_of, match, run))

    return map_by_origin(options_of, fixable, run, "Trying values")


def _options_of(match: Match, run: Run) -> Options:
    if match.when:
        return Options([], ["only the template can fix it, and --fix does not edit templates"])
    if match.target.loose:
        examples = run.once(Examples, partial(Examples, run))
        # A test may compare its output with this file, and would then fail.
        if example := examples.example_of(match.finding.place.object.document.file.path):
            path = run.workspace.relative(example)
            advice = "to fix it anyway, pass that path on the command line"
            return Options([], [f"`{path}` looks like an example or a test; {advice}"])
    options = Options()
    has_values = False
    for fix in filter(None, (match.finding.fix, *match.finding.other_fixes)):
        reasons: list[str] = []
        if has_made_up_value(fix):
            reasons.append("the new value depends on a name or value that k8slint does not know")
        changes = [] if reasons else list(_changes(Change(fix, fix.edits), run, reasons))
        changes = [change for change in changes if change.key or not options.changes]
        options.changes += {change.signature: change for change in changes}.values()
        # The reasons are those of the first fix that values can make, or else of the first fix.
        if not has_values and ((has_values := bool(values_for(fix))) or fix is match.finding.fix):
            options.reasons = reasons
        # The other fixes are for a chart that has no value which makes only the first one.
        has_own_value = any(change.key and not change.is_shared for change in changes)
        if has_own_value or not match.target.charts:
            break
    options.changes.sort(key=lambda change: not change.key)
    return options


def values_for(fix: Fix) -> Fields | None:
    """Return the Helm values that make a fix, whether or not there is a file to put them in."""
    files = {edit.place.object.document.file for edit in fix.edits}
    origin = files.pop().origin if len(files) == 1 else None
    return origin.values_for(fix.edits) if origin and not has_made_up_value(fix) else None


def has_made_up_value(fix: Fix) -> bool:
    """Return whether a fix would write an invented release name, or an unknown value."""
    return any(
        UNKNOWN.search(text) or (DEFAULT_RELEASE in text and edit.place.object.document.file.origin)
        for edit in fix.edits
        for text in strings_in(edit.value)
    )


def _changes(change: Change, run: Run, reasons: list[str]) -> Iterator[Change]:
    """Follow a change through each renderer, until all of its edits are to plain files."""
    by_file = grouped(change.edits, lambda edit: edit.place.object.document.file)
    if len(by_file) > 1:
        parts = (_changes(replace(change, edits=own), run, reasons) for own in by_file.values())
        for chosen in islice(product(*parts), _MOST_OPTIONS):
            edits = [edit for part in chosen for edit in part.edits]
            through = [obj for part in chosen for obj in part.through]
            yield replace(chosen[0], edits=edits, through=through)
        return
    [file] = by_file
    through = [*change.through, *(edit.place.object for edit in change.edits)]
    if file.origin is None:
        try:
            _require_editable(file, run)
            edits = [replace(edit, place=_editable(edit)) for edit in change.edits]
        except CannotEdit as reason:
            reasons.append(str(reason))
        else:
            yield replace(change, edits=edits, through=through)
        return
    steps = list(file.origin.edits_for(change.edits))
    if not steps:
        reasons.append(file.origin.why_not_editable)
    for step in steps:
        key = step.key or change.key
        is_shared = step.is_shared or change.is_shared
        yield from _changes(Change(change.fix, step.edits, through, key, is_shared), run, reasons)


def _editable(edit: Edit) -> Place:
    place = edit.place
    if place.object.live:
        raise CannotEdit("the object comes from a cluster; edit its manifest instead")
    if is_in_text(place):
        holder = place.nearest()
        if (root := text_of(holder)) is None:
            raise CannotEdit("the field is inside a quoted or templated string; edit it by hand")
        place = root.at(*place.path[len(holder.path) :])
    if edit.action != "rename" and is_placeholder(place.value):
        raise CannotEdit("the field's value is filled in when it is deployed")
    return place


def _require_editable(file: File, run: Run) -> None:
    if reason := run.once(("not editable", file), partial(_why_not_editable, file, run)):
        raise CannotEdit(reason)


def _why_not_editable(file: File, run: Run) -> str:
    workspace = run.workspace
    path = file.path
    if run.once(Checkouts, Checkouts).holds(path):
        return "the object comes from another repository; edit it there"
    if gitignore.covers(workspace, run.excluded, path):
        return f"{path} is excluded"
    is_saved = not workspace.is_new(path)
    if is_saved and not (workspace.is_file(path) and os.access(workspace.on_disk(path), os.W_OK)):
        return f"{path} cannot be written"
    if _SOPS_CHECKSUM.search(file.text):
        return f"{path} is encrypted with SOPS and would no longer decrypt; use `sops edit`"
    if _GENERATED.match(file.text):
        return f"a comment at the top of {path} shows that the file is generated"
    if gitignore.covers(
        workspace, run.once(_generated_files, partial(_generated_files, run)), path
    ):
        return f".gitattributes marks {path} as generated"
    if is_saved and os.stat(workspace.on_disk(path)).st_nlink > 1:
        return f"{path} has other hard links, which would keep the old content"
    return ""


def _generated_files(run: Run) -> gitignore.Patterns:
    attributes = gitignore.read_patterns(run.workspace, run.settings.repository, ".gitattributes")
    found = filter(None, map(_GENERATED_ATTRIBUTE.match, attributes.lines))
    lines = (f"!{line[1]}" if line[2] or line[3] else line[1] for line in found)
    return replace(attributes, lines=tuple(lines))


class Ranking:
    """Orders the options of each finding by their effect on all the targets of an inventory."""

    def __init__(
        self,
        options: Mapping[Match, Options],
        inventory: Inventory,
        outside: Mapping[Match, Options] | None = None,
    ) -> None:
        """`outside` has the findings that the run does not report. A change may fix them too."""
        self._counts = Counter(one.signature for own in options.values() for one in own.changes)
        options = {**options, **(outside or {})}
        self._workspace = inventory.run.workspace
        self._units = inventory.units
        pairs = ((match, change) for match, own in options.items() for change in own.changes)
        self._wanting = grouped(pairs, lambda pair: pair[1].signature)
        self._objections: dict[object, str] = {}

    def sorted(self, changes: Sequence[Change]) -> list[Change]:
        """Put first the change that fixes the most findings and seems to affect no other target."""

        def rank(change: Change) -> tuple[bool, bool, int]:
            # An edit to an ApplicationSet would also apply to the Applications of the future.
            is_in_generator = change.edits[0].place.object.kind == "ApplicationSet"
            return bool(self.objection_to(change)), is_in_generator, -self._counts[change.signature]

        return sorted(changes, key=rank) if changes[1:] else list(changes)

    def wanting(self, change: Change) -> Sequence[tuple[Match, Change]]:
        """Return all the findings that the same edits would fix."""
        return self._wanting.get(change.signature, ())

    def readers_of(self, change: Change) -> list[Unit]:
        paths = map(self._workspace.real, change.paths)
        return [
            unit
            for path in dict.fromkeys(paths)
            for unit in self._readers.get(path, ())
            if unit.deployment and not self._is_other_values_file(path, unit.deployment)
        ]

    def _is_other_values_file(self, path: str, deployment: Deployment) -> bool:
        """Return whether a file is in a target's chart, but is not among the target's values."""
        renderers = deployment.renderers
        folders = (folder for renderer in renderers for folder in renderer.chart_folders)
        is_in_chart = any(self._workspace.is_within(path, folder) for folder in folders)
        return is_in_chart and not any(path in renderer.values_files for renderer in renderers)

    @cached_property
    def _readers(self) -> dict[str, list[Unit]]:
        found: dict[str, list[Unit]] = {}
        for unit in self._units:
            for path in unit.deployment.files if unit.deployment else ():
                found.setdefault(path, []).append(unit)
        return found

    def objection_to(self, change: Change) -> str:
        """Return why a change may harm another target that reads an edited file, if it may."""
        if change.signature not in self._objections:
            self._objections[change.signature] = next(self._objections_to(change), "")
        return self._objections[change.signature]

    def _objections_to(self, change: Change) -> Iterator[str]:
        wanted = [obj for _, own in self.wanting(change) for obj in own.through]
        # The findings may come from another run, which has its own copy of each file.
        texts = {obj.document.file.text for obj in wanted}
        made_from = {_made_from(obj) for obj in wanted}
        for unit in self.readers_of(change):
            name = (unit.target or cast(Deployment, unit.deployment)).name
            start = f"{name} also uses {change.paths[0]}"
            if not unit.output.manifests:
                yield f"{start}, and k8slint could not render it to see the effect"
            # The target gets an object from the same template or base.
            elif unit.target and any(
                obj.document.file.text not in texts
                and _made_from(obj) in made_from
                and not _has_other_values(obj, change.edits[0].place)
                for obj in unit.target.objects
            ):
                yield f"{start}, and the edit would change that target too"


def _chart_origin(obj: Object) -> "ChartOrigin | None":
    from k8slint.inputs.sources.helm.tracing import ChartOrigin

    origin = obj.document.file.origin
    return origin if isinstance(origin, ChartOrigin) else None


def _made_from(obj: Object) -> tuple[str, str]:
    """Return an object's kind, and a name for its template or base that all targets share."""
    if (origin := _chart_origin(obj)) and (template := origin.template_of(obj)):
        return obj.kind, f"{template.chart.name}/{template.name}"
    return obj.kind, os.path.basename(source_of(obj.document) or obj.document.file.path)


def _has_other_values(obj: Object, edited: Place) -> bool:
    """Return whether an object's values are in another part of a file, such as a Helmfile."""
    layers = origin.release.layers if (origin := _chart_origin(obj)) else ()
    path = edited.object.document.file.path
    places = [
        place for one in layers if (place := one.place) and place.object.document.file.path == path
    ]
    return bool(places) and not any(
        place.object.document.file.origin or overlaps(place.path, [edited.path]) for place in places
    )


def overlaps(path: KeyPath, others: Iterable[KeyPath]) -> bool:
    return any(path[: len(other)] == other[: len(path)] for other in others)
