"""Chooses the line that the owner should edit to fix each finding."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from k8slint.core.findings import Fix
from k8slint.core.objects import FieldSource, Location, Place
from k8slint.core.values import Fields, has_path
from k8slint.engine.check.changes import (
    Change,
    Options,
    Ranking,
    has_made_up_value,
    options_for,
    values_for,
)
from k8slint.engine.check.matches import Match, is_key_in_template, map_by_origin, prepare_locations
from k8slint.inputs.syntax.editing import CannotEdit
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.syntax.written import first_source, is_in_text, with_text_parsed
from k8slint.inputs.targets.inventory import Inventory

# Only this many of a finding's related places are traced to values.
_MOST_RELATED = 4
_NO_VALUE = "k8slint found no Helm value that makes this change"


class Remedy(NamedTuple):
    """Where and how the owner can fix a finding."""

    edit_at: Location
    # For a chart, these values fix the finding.
    values: Fields | None = None
    # For a vendor's chart that has no such values, this post-renderer or patch fixes the finding.
    patch: Fields | None = None
    # This continues the finding's help.
    advice: str = ""
    # The best way to apply a fix to the user's files.
    change: Change | None = None
    # The fix that `change` or `values` makes.
    fix: Fix | None = None


def remedies_for(
    matches: Sequence[Match],
    inventory: Inventory,
    is_changed: Callable[[Location], bool] | None = None,
) -> dict[Match, Remedy]:
    """Return the remedy of each match. A line for which `is_changed` is true is preferred."""
    run = inventory.run
    prepare_locations(matches, run)
    options = options_for(matches, run)
    ranking = Ranking(options, inventory)

    def remedy_of(match: Match) -> Remedy:
        changes = ranking.sorted(options.get(match, Options()).changes)
        return _Lines(match, changes).remedy(is_changed)

    return map_by_origin(remedy_of, matches, run, "Finding values")


def possible_lines(match: Match, inventory: Inventory) -> list[Location]:
    """Return every line that could be chosen as the line to edit."""
    options = options_for([match], inventory.run).get(match, Options())
    lines = _Lines(match, options.changes)
    return [*lines.causes(), *filter(None, map(lines.of_change, options.changes))]


def line_of_change(match: Match, change: Change) -> Location:
    return _Lines(match, [change]).line(FieldSource(change.edits[0].place, change.key))


class _Lines:
    def __init__(self, match: Match, changes: Sequence[Change]) -> None:
        self._match = match
        self._finding = match.finding
        self._change = changes[0] if changes else None
        self._fixes = [fix for fix in (match.finding.fix, *match.finding.other_fixes) if fix]

    def remedy(self, is_changed: Callable[[Location], bool] | None) -> Remedy:
        changed = next(filter(is_changed, self.causes()), None) if is_changed else None
        edit_at = changed or self._best()
        change = self._change
        fixes = [change.fix] if change else [] if self._match.when else self._fixes
        fix = next(filter(values_for, fixes), change.fix if change else None)
        values = values_for(fix) if fix else None
        if values or change or not self._is_from_chart or self._is_value_enough(edit_at):
            return Remedy(edit_at, values, change=change, fix=fix)
        return self._without_values(edit_at)

    def _is_value_enough(self, edit_at: Location) -> bool:
        """Return whether the owner may be able to fix the finding by setting a value by hand."""
        if not self._fixes:
            return bool(edit_at.key)
        edits = (edit for fix in self._fixes for edit in fix.edits if edit.action == "set")
        keys = (self._source(edit.place).key for edit in edits if edit.place.value is not None)
        return has_made_up_value(self._fixes[0]) or bool(edit_at.key and any(keys))

    def _best(self) -> Location:
        """Prefer a line that overrides a default, which is why only some targets are affected."""
        own = self._source(self._finding.place)
        places = [place for fix in self._fixes for place in _fields_of(fix)]
        sources = [*map(self._source, places)] if self._match.origin else []
        for source in sources if self._change else [*sources, own]:
            if source.is_override:
                return self.line(source)
        if self._change and (line := self.of_change(self._change)):
            return line
        # A chart's default is not worth editing if no value makes the template omit the field.
        fix = self._finding.fix
        is_removal = fix and [edit.action for edit in fix.edits] == ["remove"]
        is_own_chart = self._is_from_chart and not self._is_vendors
        if fix and is_removal and is_own_chart and not (self._change or values_for(fix)):
            return self._match.location
        return self.line(own)

    def causes(self) -> Iterator[Location]:
        """Yield the existing lines whose change can cause the finding, the most direct first."""
        finding = self._finding
        places = [finding.place, *(place for fix in self._fixes for place in _fields_of(fix))]
        yield from (self.line(self._source(place)) for place in dict.fromkeys(places))
        related = [other.place for other in finding.related[:_MOST_RELATED]]
        sources = (self._source(place) for place in related if place.value is not None)
        yield from (self.line(source) for source in sources if source.key)
        for obj in dict.fromkeys(place.object for place in (finding.place, *related)):
            for switch in origin.switches_of(obj) if (origin := obj.document.file.origin) else ():
                source = first_source(switch.place)
                yield self.line(source._replace(key=source.key or switch.key))

    def of_change(self, change: Change) -> Location | None:
        return self.line(FieldSource(change.edits[0].place, change.key)) if change.key else None

    def _source(self, place: Place) -> FieldSource:
        is_about_key = self._finding.mistake in ("wrong field", "repeated key")
        if self._is_from_chart and is_about_key and is_key_in_template(self._match):
            return FieldSource(place)
        # The values that k8slint tried while exploring a chart are not the owner's.
        return FieldSource(place) if self._match.when else first_source(place)

    def line(self, source: FieldSource) -> Location:
        place = source.place
        if place == self._finding.place:
            return self._match.location
        document = place.object.document
        is_empty = document.start == document.end and not document.file.origin
        location = Location(document.file.path, 1, 1) if is_empty else locate(place)
        location = self._match.target.shown_at(location)
        if not source.key:
            return location
        parsed = with_text_parsed(place)
        # If the text does not parse, as in a template, the key may well be in it.
        is_missing = not (has_path(parsed.object.data, place.path) or is_in_text(parsed))
        origin = self._match.origin
        # The line of a parent key, or a line of a private file, may have a password.
        is_hidden = is_missing or (origin and origin.is_private)
        return replace(
            location,
            excerpt=None if is_hidden else location.excerpt,
            rendered=None,
            values_key=None,
            key=source.key,
            is_key_missing=is_missing,
        )

    @cached_property
    def _is_from_chart(self) -> bool:
        origin = self._match.origin
        return bool(origin and (origin.release_name or self._is_vendors) and not self._match.when)

    @cached_property
    def _is_vendors(self) -> bool:
        origin = self._match.origin
        return bool(origin and origin.vendor_chart_of(self._finding.place.object))

    def _without_values(self, edit_at: Location) -> Remedy:
        fix = self._finding.fix
        if not self._is_vendors:
            return Remedy(edit_at, advice=f"{_NO_VALUE}, so edit the template" if fix else "")
        from k8slint.inputs.sources.kustomize.new_patches import patch_entry

        start = f"this is a third-party chart, and {_NO_VALUE}"
        deployer = self._match.target.deployer
        if edit_at.is_key_missing or not edit_at.key:
            edit_at = self._declaration() or edit_at
        with suppress(CannotEdit):
            # Kustomize rejects an object with a repeated key before it applies any patch.
            if fix and fix.edits and self._finding.mistake != "repeated key":
                patch = {"patches": [patch_entry(fix.edits, fix.edits[0].place.object.name)]}
                if deployer and deployer.kind == "HelmRelease":
                    advice = f"{start}, so add this post-renderer to the `spec` of {deployer}:"
                    return Remedy(edit_at, None, {"postRenderers": [{"kustomize": patch}]}, advice)
                advice = f"{start}, so apply this patch with Kustomize or a Helm post-renderer:"
                return Remedy(edit_at, None, patch, advice)
        advice = f"{start}, so use a Helm post-renderer, or report it to the chart's maintainers"
        return Remedy(edit_at, advice=advice)

    def _declaration(self) -> Location | None:
        """Return the owner's line that declares a dependency, in place of the vendor's template."""
        origin = self._match.origin
        place = origin.dependency_of(self._finding.place.object) if origin else None
        return locate(place) if place else None


def _fields_of(fix: Fix) -> list[Place]:
    """Return the fields that a fix changes and that already exist."""
    return [edit.place for edit in fix.edits if edit.place.value is not None]
