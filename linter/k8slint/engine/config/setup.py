"""What comes before any run: the configuration, and where the repository starts."""

import os
from dataclasses import replace

from k8slint.core.findings import SEVERITIES
from k8slint.core.results import UsageError
from k8slint.core.settings import CONFIG_NAMES, Settings
from k8slint.core.wording import unknown_name
from k8slint.inputs.system.paths import folders_above, is_within, relative, repository_of


def configured(
    settings: Settings,
    config: str | bool = True,
    min_severity: str | None = None,
    fail_on: str | None = None,
) -> Settings:
    """`config` is a file, or whether to look for the nearest one. The levels beat the file's."""
    path = relative(config) if isinstance(config, str) else _nearest(settings) if config else None
    if path:
        # jsonschema takes longer to import than a small check takes to run.
        from k8slint.engine.config.configuration import with_configuration

        settings = with_configuration(settings, path)
    for level, known in ((min_severity, SEVERITIES), (fail_on, [*SEVERITIES, "never"])):
        if level and level not in known:
            raise UsageError(unknown_name("level", level, known))
    return replace(
        settings,
        min_severity=SEVERITIES[min_severity] if min_severity else settings.min_severity,
        fail_on=SEVERITIES.get(fail_on) if fail_on else settings.fail_on,
        root=_root(settings),
        own_files=tuple(relative(file) for file in (path, settings.baseline) if file),
    )


def _start(settings: Settings) -> str:
    """The folder that all paths are in. Changed files say nothing of where a run belongs."""
    paths = [os.path.abspath(path) for path in settings.paths if path not in ("-", "")]
    if settings.changed or not paths:
        return "."
    try:
        common = os.path.commonpath(paths)
    except ValueError:
        return "."
    return common if os.path.isdir(common) else os.path.dirname(common)


def _nearest(settings: Settings) -> str | None:
    for start in dict.fromkeys((_start(settings), ".")):
        for folder in folders_above(start):
            for name in CONFIG_NAMES:
                if os.path.lexists(path := os.path.join(folder, name)):
                    return relative(path)
    return None


def _root(settings: Settings) -> str:
    if repository := repository_of(_start(settings)):
        return repository
    workspace = os.environ.get("GITHUB_WORKSPACE")
    if workspace and is_within(".", workspace):
        return relative(workspace)
    if settings.configuration:
        return settings.config_folder
    return os.path.dirname(settings.write_baseline or settings.baseline or "") or "."
