"""Finds and reads `.k8slint.yaml`, and fills in the settings that no flag gave."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from k8slint.controllers.node_autoscalers.flags import parse_flag
from k8slint.controllers.node_autoscalers.versions import parse_version
from k8slint.core.findings import SEVERITIES
from k8slint.core.objects import Place
from k8slint.core.results import InputError, UsageError
from k8slint.core.settings import AutoscalerChoice, ReportSettings, Settings, TargetSettings
from k8slint.core.values import as_written, mapping
from k8slint.engine.config.schemas import Violation, refuse, validator_of, violations
from k8slint.inputs.syntax.documents import documents_in
from k8slint.inputs.syntax.locations import line_at
from k8slint.inputs.syntax.settings_files import read_settings_file
from k8slint.inputs.system.workspace import Workspace

SELECTORS = ("rule", "kind", "name", "namespace", "path", "target")


def schema_text() -> str:
    return Path(__file__).with_name("config.schema.json").read_text(encoding="utf-8")


def with_configuration(workspace: Workspace, settings: Settings, path: str) -> Settings:
    root, folder = _read(workspace, path), os.path.dirname(path) or "."
    data = {key: value for key, value in root.value.items() if value is not None}
    refuse(violations(validator_of(json.loads(schema_text())), root, data))
    refuse(list(_faults(workspace, root, folder)))

    def resolved(name: str) -> str:
        return workspace.relative(os.path.join(folder, name))

    targets = [
        TargetSettings(
            name=fields["name"],
            chart=resolved(fields["chart"]) if "chart" in fields else None,
            paths=tuple(map(resolved, fields.get("paths", ()))),
            values=tuple(map(resolved, fields.get("values", ()))),
            set=fields.get("set", {}),
            release=fields.get("release"),
            namespace=fields.get("namespace", data.get("namespace")),
            kube_version=fields.get("kube-version"),
            api_versions=tuple(fields.get("api-versions", ())),
            autoscaler=_autoscaler(fields.get("autoscaler", {})),
        )
        for fields in data.get("targets", ())
    ]
    helm = replace(
        settings.collect.helm,
        configured_kube_version=data.get("kube-version"),
        api_versions=(*data.get("api-versions", ()), *settings.collect.helm.api_versions),
    )
    collect = replace(
        settings.collect,
        helm=helm,
        config_folder=folder,
        configured_paths=tuple(map(resolved, data.get("paths", ()))),
        configured_namespace=data.get("namespace"),
        exclude=tuple(data.get("exclude", ())),
        targets=tuple(targets),
        unchecked=tuple(root.at("unchecked").mappings()),
    )
    judge = replace(
        settings.judge,
        configured_autoscaler=_autoscaler(data.get("autoscaler", {})),
        scheduling_gates=tuple(data["scheduling-gates"]) if "scheduling-gates" in data else None,
    )
    baseline = settings.accept.baseline or ("baseline" in data and resolved(data["baseline"]))
    suppress = tuple(root.at("suppress").mappings())
    accept = replace(settings.accept, baseline=baseline or None, suppress=suppress)
    report = ReportSettings(
        SEVERITIES[data.get("min-severity", "warning")],
        SEVERITIES.get(data.get("fail-on", "warning")),
    )
    return replace(
        settings, collect=collect, judge=judge, accept=accept, report=report, configuration=root
    )


def _read(workspace: Workspace, path: str) -> Place:
    try:
        root = read_settings_file(path, workspace.read(path))
    except InputError as error:
        raise UsageError(str(error), path, error.problem.line) from None
    file = root.object.document.file
    for span in documents_in(file):
        if span.start > root.object.document.start and re.search(r"(?m)^\s*[^\s#]", span.text):
            raise UsageError("holds a second document", path, line_at(file, span.start)[0])
    refuse([Violation(root.at(*key), "is written twice") for key in root.object.repeated_keys])
    return root


def _autoscaler(fields: Any) -> AutoscalerChoice:
    return AutoscalerChoice(
        name=fields.get("name"),
        version=parse_version(fields["version"]) if "version" in fields else None,
        platform=fields.get("platform"),
        flags={
            name: parse_flag(name, as_written(value))
            for name, value in fields.get("flags", {}).items()
        },
    )


def _faults(workspace: Workspace, root: Place, folder: str) -> Iterator[Violation]:
    """The faults that the schema cannot express."""
    targets, names = root.at("targets").mappings(), set()
    for holder in (root, *targets):
        autoscaler = holder.at("autoscaler")
        place = autoscaler.at("version")
        try:
            if place.value is not None:
                parse_version(place.value)
            for name, value in mapping(autoscaler.at("flags").value).items():
                place = autoscaler.at("flags", name)
                parse_flag(name, as_written(value))
        except ValueError as error:
            yield Violation(place, f"is wrong: {error}")
        paths = [
            holder.at(key, i)
            for key in ("paths", "values")
            for i in range(len(holder.value.get(key) or ()))
        ]
        for place in (*paths, holder.at("chart")):
            if place.value and not workspace.exists(folder, place.value):
                yield Violation(place, f"names {place.value}, which does not exist")
    for target in targets:
        if ("chart" in target.value) == bool(target.value.get("paths")):
            yield Violation(target, "needs either `chart` or `paths`")
        if target.value["name"] in names:
            yield Violation(target.at("name"), "is the name of an earlier target")
        names.add(target.value["name"])
    for entry in root.at("unchecked").mappings():
        if not (entry.value.get("path") or entry.value.get("cause")):
            yield Violation(entry, "would accept everything; give a path, a cause or both")
    for entry in root.at("suppress").mappings():
        if not any(key in entry.value for key in SELECTORS):
            yield Violation(entry, f"would hide everything; give one of {', '.join(SELECTORS)}")
        if "expires" in entry.value and not _is_date(entry.value["expires"]):
            yield Violation(entry.at("expires"), "must be a date such as 2027-06-01")


def _is_date(written: str) -> bool:
    try:
        return date.fromisoformat(written).isoformat() == written
    except ValueError:
        return False
