"""Reads `.k8slint.yaml`, and fills in the settings that the command line did not give."""

import os
from collections.abc import Callable, Iterator
from datetime import date

from k8slint.core.captures import CAPTURE
from k8slint.core.findings import SEVERITIES
from k8slint.core.objects import Place
from k8slint.core.settings import ClusterSettings, HelmfileSettings, ReportSettings, Settings
from k8slint.core.values import mapping, string_map
from k8slint.core.versions import checked_kube_version
from k8slint.engine.config.autoscaler import autoscaler_choice, autoscaler_faults
from k8slint.engine.config.extending import (
    folder_of,
    in_its_file,
    items_at,
    items_of,
    merged_layers,
    read_layers,
)
from k8slint.engine.config.kinds import misspelt_pod_owner
from k8slint.engine.config.schemas import Violation, refuse
from k8slint.engine.config.targets import configured_targets
from k8slint.inputs.system.workspace import Workspace

_SUPPRESSION_KEYS = ("rule", "kind", "name", "namespace", "path", "target")


def with_configuration(workspace: Workspace, settings: Settings, path: str) -> Settings:
    layers = read_layers(workspace, path)
    root = merged_layers(layers)
    data = root.value
    refuse(Violation(in_its_file(place), problem) for place, problem in _mistakes(workspace, root))

    def resolved(place: Place) -> str:
        return workspace.relative(os.path.join(folder_of(place), place.value))

    def resolved_values(place: Place) -> dict[str, str]:
        return {pattern: resolved(place.at(pattern)) for pattern in mapping(place.value)}

    helmfile = data.get("helmfile", {})
    explore = settings.collect.explore
    helm = settings.collect.helm._replace(
        configured_kube_version=data.get("kube-version"),
        api_versions=(*data.get("api-versions", ()), *settings.collect.helm.api_versions),
    )
    collect = settings.collect._replace(
        helm=helm,
        explore=data.get("explore") if explore is None else explore,
        config_folder=os.path.dirname(path) or ".",
        config_files=tuple(layer.object.document.file.path for layer in layers),
        configured_paths=tuple(map(resolved, items_of(layers, "paths"))),
        configured_namespace=data.get("namespace"),
        exclude=tuple(data.get("exclude", ())),
        targets=tuple(configured_targets(workspace, root)),
        clusters=tuple(_cluster(entry, resolved) for entry in root.at("clusters").mappings()),
        sources=resolved_values(root.at("sources")),
        helmfile=HelmfileSettings(
            environments=tuple(helmfile.get("environments", ())),
            state_values=helmfile.get("state-values", {}),
            variables=dict(string_map(helmfile.get("env"))),
            files=resolved_values(root.at("helmfile", "files")),
        ),
        unchecked=tuple(root.at("unchecked").mappings()),
    )
    model = settings.model._replace(
        configured_autoscaler=autoscaler_choice(data.get("autoscaler", {})),
        prices=data.get("prices", {}),
        scheduling_gates=tuple(data["scheduling-gates"]) if "scheduling-gates" in data else None,
    )
    baseline = settings.accept.baseline
    if not baseline and "baseline" in data:
        baseline = resolved(root.at("baseline"))
    suppress = tuple(root.at("suppress").mappings())
    accept = settings.accept._replace(baseline=baseline or None, suppress=suppress)
    report = ReportSettings(
        SEVERITIES[data.get("min-severity", "warning")],
        SEVERITIES.get(data.get("fail-on", "warning")),
    )
    return settings._replace(
        collect=collect, model=model, accept=accept, report=report, configuration=root
    )


def _cluster(entry: Place, resolved: Callable[[Place], str]) -> ClusterSettings:
    fields = entry.value
    return ClusterSettings(
        name=fields["name"],
        server=fields.get("server", f"https://{fields['name']}"),
        labels=string_map(fields.get("labels")),
        annotations=string_map(fields.get("annotations")),
        known_in=resolved(entry.at("from")) if "from" in fields else None,
        autoscaler=autoscaler_choice(fields.get("autoscaler", {})),
    )


def _mistakes(workspace: Workspace, root: Place) -> Iterator[Violation]:
    """Yield the mistakes in the configuration that its JSON Schema cannot detect."""
    clusters = root.at("clusters").mappings()
    for section in (root, *root.at("targets").mappings(), *clusters):
        yield from autoscaler_faults(section.at("autoscaler"))
        try:
            if section.value.get("kube-version"):
                checked_kube_version(section.value["kube-version"])
        except ValueError as error:
            yield Violation(section.at("kube-version"), f"is not valid: {error}")
    for place in (*items_at(root.at("paths")), *(cluster.at("from") for cluster in clusters)):
        if place.value and not workspace.exists(folder_of(place), place.value):
            yield Violation(place, f"names {place.value}, which does not exist")
    for path_map in (root.at("sources"), root.at("helmfile", "files")):
        for pattern, name in mapping(path_map.value).items():
            if unknown := set(CAPTURE.findall(name)) - set(CAPTURE.findall(pattern)):
                problem = f"uses the capture {{{min(unknown)}}}, so the key must contain it too"
                yield Violation(path_map.at(pattern), problem)
    for entry in root.at("workload-kinds").mappings():
        if likely := misspelt_pod_owner(entry.value):
            problem = (
                f"is not a built-in kind; did you mean `{likely}`? "
                "If it is a custom kind, write it as group/Kind"
            )
            yield Violation(entry.at("pod-owner"), problem)
    for entry in root.at("unchecked").mappings():
        if not (entry.value.get("path") or entry.value.get("cause")):
            problem = "would accept every unchecked target; set `path`, `cause` or both"
            yield Violation(entry, problem)
    for entry in root.at("suppress").mappings():
        if not any(key in entry.value for key in _SUPPRESSION_KEYS):
            problem = (
                f"would hide every finding; give at least one of {', '.join(_SUPPRESSION_KEYS)}"
            )
            yield Violation(entry, problem)
        if "expires" in entry.value and not _is_date(entry.value["expires"]):
            yield Violation(entry.at("expires"), "must be a date such as 2027-06-01")


def _is_date(written: str) -> bool:
    try:
        return date.fromisoformat(written).isoformat() == written
    except ValueError:
        return False
