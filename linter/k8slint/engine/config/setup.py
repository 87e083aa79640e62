"""Sets up a run: finds the configuration and the root of the repository."""

import os
from collections.abc import Callable

from k8slint.core.findings import SEVERITIES
from k8slint.core.settings import CONFIG_NAMES, CollectSettings, ReportSettings, Settings
from k8slint.engine.command import Command
from k8slint.engine.config.kinds import configured_kinds
from k8slint.engine.plugins.registry import Registry, load_plugins
from k8slint.inputs.sources.run import Shared
from k8slint.inputs.system.workspace import Workspace


def configured(
    workspace: Workspace,
    settings: Settings,
    config: str | bool = True,
    min_severity: str | None = None,
    fail_on: str | None = None,
) -> Settings:
    """Return the settings, completed from the configuration file.

    `config` is the path of that file, or says whether to look for the nearest one. `min_severity`
    and `fail_on` override the levels in the file.
    """
    start = _common_folder(workspace, settings.collect)
    if isinstance(config, str):
        path: str | None = workspace.relative(config)
    else:
        path = _nearest_configuration(workspace, start) if config else None
    if path:
        # jsonschema takes longer to import than a small check takes to run.
        from k8slint.engine.config.configuration import with_configuration

        settings = with_configuration(workspace, settings, path)
    shown = SEVERITIES[min_severity] if min_severity else settings.report.min_severity
    failing = SEVERITIES.get(fail_on) if fail_on else settings.report.fail_on
    report = ReportSettings(shown, failing)
    own_paths = filter(None, (*reversed(settings.collect.config_files), settings.accept.baseline))
    own_files = tuple(map(workspace.relative, own_paths))
    repository = workspace.repository_of(start) or _root_without_git(workspace, settings)
    collect = settings.collect._replace(repository=repository, own_files=own_files)
    if settings.changed is not None and not collect.configured_paths:
        # A target that uses a changed file can be anywhere in the project, even above this folder.
        tops = filter(None, (collect.config_folder, repository, "."))
        top = next(folder for folder in tops if workspace.is_within(".", folder))
        collect = collect._replace(configured_paths=(top,))
    accept = settings.accept._replace(min_recorded_severity=report.lowest_severity)
    return settings._replace(collect=collect, accept=accept, report=report)


def command_for(
    workspace: Workspace,
    settings: Settings,
    settings_in: Callable[[Workspace], Settings] | None = None,
) -> Command:
    shared = Shared(settings.collect.cache)
    return Command(workspace, settings, registry_of(settings), shared, settings_in)


def registry_of(settings: Settings) -> Registry:
    """Return the rules, kinds and formats of the plugins and of the configuration."""
    registry = load_plugins(settings.plugins)
    if (configuration := settings.configuration) is None:
        return registry
    kinds = {kind.group_kind: kind for kind in configured_kinds(configuration)}
    registry = registry._replace(kinds={**registry.kinds, **kinds})
    if "policies" not in configuration.value:
        return registry
    from k8slint.engine.config.policies import with_policies

    return with_policies(registry, configuration)


def _common_folder(workspace: Workspace, settings: CollectSettings) -> str:
    """Return the deepest folder that contains all the paths."""
    paths = [workspace.absolute(path) for path in settings.paths if path not in ("-", "")]
    if not paths:
        return "."
    try:
        common = os.path.commonpath(paths)
    except ValueError:
        return "."
    return common if workspace.is_folder(common) else os.path.dirname(common)


def _nearest_configuration(workspace: Workspace, start: str) -> str | None:
    for folder in (*workspace.folders_above(start), *workspace.folders_above(".")):
        for name in CONFIG_NAMES:
            # A broken link is returned too, so that reading it reports the error.
            if workspace.exists(path := os.path.join(folder, name)) or os.path.islink(path):
                return workspace.relative(path)
    return None


def _root_without_git(workspace: Workspace, settings: Settings) -> str:
    checkout = os.environ.get("GITHUB_WORKSPACE")
    if checkout and workspace.is_within(".", checkout):
        return workspace.relative(checkout)
    baseline = settings.accept.write_baseline or settings.accept.baseline or ""
    return settings.collect.config_folder or os.path.dirname(baseline) or "."
