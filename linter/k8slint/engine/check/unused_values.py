"""The findings of `unused-value`. The engine creates them, as they depend on all releases."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, cast

from k8slint.core.findings import Finding, Severity
from k8slint.core.objects import File, Location, Place
from k8slint.core.results import Problem
from k8slint.core.values import dotted, has_path, value_at
from k8slint.core.wording import listed
from k8slint.engine.check.engine_rules import built_in_rule, subject_at
from k8slint.engine.check.evaluation import Evaluation
from k8slint.engine.check.matches import Identity, Match, numbered
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.sources.helm.templates import Key
from k8slint.inputs.sources.helm.tracing import ChartOrigin
from k8slint.inputs.sources.helm.unused.fixes import fix_for
from k8slint.inputs.sources.helm.unused.lines import is_reused, line_of
from k8slint.inputs.sources.helm.unused.proof import UnusedValue, may_read, unused_values
from k8slint.inputs.sources.helm.values import Layer, layers_seen_by
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.system.programs import ProgramFailed
from k8slint.inputs.targets.inventory import Inventory
from k8slint.inputs.targets.units import Unit

UNUSED_VALUE = "unused-value"


class _Setting(NamedTuple):
    """A key, and where it is set."""

    key: Key
    layer: Layer
    location: Location


def value_place(key: Key, location: Location) -> Place:
    return subject_at(location, "Value", dotted(key)).at("value")


def with_unused_values(evaluation: Evaluation, inventory: Inventory) -> Evaluation:
    if (enabled := built_in_rule(UNUSED_VALUE, evaluation.rules)) is None:
        return evaluation
    run = inventory.run
    settings = {
        target: setting
        for setting, targets in enabled.by_setting(inventory.targets).items()
        for target in targets
    }
    releases = [
        (unit, unit.target, file)
        for unit in inventory.units
        if unit.target in settings and unit.target and not unit.target.is_test
        for file in _charts_in(unit)
    ]
    errors = list(evaluation.errors)

    def find(file: File) -> list[UnusedValue]:
        try:
            return unused_values(_release_of(file), file.text)
        except ProgramFailed as error:
            errors.append(Problem(file.path, None, f"cannot check for unused values: {error}"))
            return []

    found = run.in_parallel(find, [file for _, _, file in releases], "Trying values")
    unmet_lines = cache(partial(_unmet_lines, inventory, find))
    matches = []
    for (unit, target, file), values in zip(releases, found, strict=True):
        release = _release_of(file)
        for value in values:
            setting = _setting_of(value.key, release)
            if setting is None or _is_needed_elsewhere(setting, unit, release, inventory):
                continue
            finding = _finding(value, setting, release, _doubt_about(setting, unit, release))
            # A line must stay if another release lacks what it asks for.
            is_fixed_as_harmless = value.is_harmless and finding.fix
            if is_fixed_as_harmless and str(setting.location) in unmet_lines(value.key):
                finding = replace(finding, fix=None)
            severity = settings[target].severity or finding.severity or enabled.rule.severity
            name = run.secrets.mask(str(finding.place.object))
            identity = Identity(target.source, UNUSED_VALUE, name, "", *target.key[1:])
            matches.append(Match(target, enabled.rule, finding, severity, identity))
    return evaluation._replace(matches=[*evaluation.matches, *numbered(matches)], errors=errors)


def _charts_in(unit: Unit) -> Iterator[File]:
    """Yield the output of each Helm release of a unit, before Kustomize changes it."""
    pending = [manifest.file for manifest in unit.output.manifests]
    while pending:
        if (file := pending.pop(0)) and isinstance(file.origin, ChartOrigin):
            yield file
        elif file and file.origin:
            pending += file.origin.built_from


def _release_of(file: File) -> Release:
    return cast(ChartOrigin, file.origin).release


def _settings_of(key: Key, release: Release) -> Iterator[_Setting | None]:
    """Yield the places that set a key, last first. None is a place that is not the owner's."""
    for layer in reversed(layers_seen_by(release.chart, (), release.layers)):
        if has_path(layer.data, key):
            location = None if layer.is_secret else line_of(layer, key, release.run.workspace)
            yield _Setting(key, layer, location) if location and location.is_exact else None


def _setting_of(key: Key, release: Release) -> _Setting | None:
    setting = next(_settings_of(key, release), None)
    is_archived = setting and release.chart.archive and setting.layer not in release.layers
    return None if is_archived else setting


def _is_needed_elsewhere(
    setting: _Setting, unit: Unit, release: Release, inventory: Inventory
) -> bool:
    """Return whether the same line also serves another key, template or chart."""
    key, layer, location = setting
    workspace = release.run.workspace
    deployment = cast(Deployment, unit.deployment)
    if is_reused(layer, key, location, workspace):
        return True
    if layer not in release.layers:
        return False
    # A Helmfile or an ApplicationSet may read the values file for its own templates too.
    action = re.compile(r"\{\{[^}]*\b" + re.escape(dotted(key)) + r"\b")
    generators = {*deployment.generator_files, deployment.home or ""} - {location.path}
    texts = (decode(workspace.read_or_empty(path)) for path in generators)
    if layer.file and deployment.generator and any(map(action.search, texts)):
        return True
    # A patch or a ConfigMap may serve releases that do not count it among their files.
    is_shared = not layer.file and location.path != deployment.home
    for other in inventory.units:
        files = list(_charts_in(other))
        if any(_reads(file, setting, release) for file in files):
            return True
        if other.deployment and _has_unseen_reader(other.deployment, setting, is_shared):
            return True
        has_failed = other.output.failure and not files
        renderers = other.deployment.renderers if has_failed and other.deployment else ()
        if any(
            layer.file in one.values_files and one.roots != deployment.roots for one in renderers
        ):
            return True
    return False


def _unmet_lines(
    inventory: Inventory, find: Callable[[File], list[UnusedValue]], key: Key
) -> set[str]:
    """Return the lines that set a key for any release that does not get what they ask for."""
    lines: set[str] = set()
    for file in (file for unit in inventory.units for file in _charts_in(unit)):
        own = [str(setting.location) for setting in _settings_of(key, _release_of(file)) if setting]
        if own and any(value.key == key and not value.is_harmless for value in find(file)):
            lines.update(own)
    return lines


def _has_unseen_reader(deployment: Deployment, setting: _Setting, is_shared: bool) -> bool:
    """Return whether a chart that was not fetched may get a value from the same line."""
    unseen = (one for renderer in deployment.renderers for one in renderer.unseen_releases())
    value = value_at(setting.layer.data, setting.key)
    is_in_file = setting.location.path in deployment.files
    return (is_shared or is_in_file) and any(
        has_path(one.values, setting.key)
        and (setting.layer.file or value_at(one.values, setting.key) == value)
        for one in unseen
    )


def _reads(file: File, setting: _Setting, own: Release) -> bool:
    """Return whether another chart gets a value from the same line, and may read it."""
    release = _release_of(file)
    key = setting.key
    if release.chart is own.chart or not any(has_path(one.data, key) for one in release.layers):
        return False
    lines = (str(other.location) for other in _settings_of(key, release) if other)
    return str(setting.location) in lines and may_read(release, key)


def _finding(value: UnusedValue, setting: _Setting, release: Release, doubt: str) -> Finding:
    chart = release.chart.subchart(value.key[0]) if value.key[1:] else None
    meant = listed((f"`{dotted(key)}`" for key in value.meant), "or", most=4)
    why_minor = _why_minor(value, doubt)
    return Finding(
        value_place(value.key, setting.location),
        f"the chart {(chart or release.chart).name} never reads the value `{dotted(value.key)}`",
        label="changing this value does not change what Helm renders",
        consequence=why_minor or "Helm ignores the value, so the release runs without it.",
        help=f"did you mean {meant}?" if meant else "use a key that the chart reads, or remove it",
        severity=Severity.NOTE if why_minor else None,
        fix=None if doubt else fix_for(value, setting.layer),
    )


def _doubt_about(setting: _Setting, unit: Unit, release: Release) -> str:
    """Return why a chart that k8slint did not render may read the value, if one may."""
    deployment = cast(Deployment, unit.deployment)
    pins = [pin for renderer in deployment.renderers for pin in renderer.pins().values()]
    if not setting.layer.file:
        pins += deployment.pins.values()
    if not all(pin.is_satisfied for pin in pins):
        return (
            "The release uses another version of the chart than the one that k8slint checked. "
            "Remove the value only if that version does not read it either."
        )
    if _may_have_unseen_users(setting.layer.file, deployment, release.run):
        return "Another chart, outside the paths of this run, may read the value from this file."
    return ""


def _why_minor(value: UnusedValue, doubt: str) -> str:
    if value.is_harmless:
        return "The chart already renders what this value asks for, so nothing is wrong today."
    if doubt or not value.is_leftover:
        return doubt
    if value.is_in_unused_mapping and not value.meant:
        holder = dotted(value.key[:-1])
        return (
            f"The chart reads nothing in `{holder}`, so it may be left over from an older version."
        )
    return "This is in the chart's own values.yaml, and may be left over from an older version."


def _may_have_unseen_users(file: str | None, deployment: Deployment, run: Run) -> bool:
    """Return whether a values file is outside both the paths that were searched and its chart."""
    paths = run.settings.paths
    known = (*paths, *deployment.roots, *run.settings.helm.values)
    return bool(file and paths and not any(run.workspace.is_within(file, path) for path in known))
