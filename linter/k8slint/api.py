"""k8slint for programs."""

import os
from collections.abc import Iterable, Mapping

from k8slint.controllers.node_autoscalers.detection import NODE_AUTOSCALERS
from k8slint.controllers.node_autoscalers.flags import parse_flag
from k8slint.controllers.node_autoscalers.versions import parse_version
from k8slint.core.results import Result, UsageError
from k8slint.core.settings import (
    PLATFORMS,
    AcceptSettings,
    AutoscalerChoice,
    CollectSettings,
    HelmSettings,
    JudgeSettings,
    Settings,
)
from k8slint.core.values import as_written
from k8slint.core.wording import unknown_name
from k8slint.inputs.system.workspace import Workspace

AnyPath = str | os.PathLike[str]


def lint(
    paths: AnyPath | Iterable[AnyPath],
    *,
    config: AnyPath | bool = True,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    min_severity: str | None = None,
    fail_on: str | None = None,
    baseline: AnyPath | None = None,
    namespace: str | None = None,
    values: Iterable[AnyPath] = (),
    set_values: Iterable[str] = (),
    node_autoscaler: str | None = None,
    autoscaler_version: str | None = None,
    autoscaler_flags: Mapping[str, str | int | bool] | None = None,
    platform: str | None = None,
    plugins: Iterable[AnyPath] = (),
    changed: bool = False,
    fetch: bool = False,
    cache: bool = True,
    jobs: int | None = None,
) -> Result:
    """Do what `k8slint check` does with the options of the same names, and print nothing.

    `config` is a file, or whether to look for the nearest one. A wrong argument, configuration or
    plugin raises `UsageError`. Input that cannot be read is in the result's `errors`.
    """
    from k8slint.engine.check.review import review
    from k8slint.engine.config.setup import configured, registry_of

    for what, name, known in (
        ("autoscaler", node_autoscaler, NODE_AUTOSCALERS),
        ("platform", platform, PLATFORMS),
    ):
        if name is not None and name not in known:
            raise UsageError(unknown_name(what, name, known))
    try:
        version = parse_version(autoscaler_version) if autoscaler_version else None
        flags = {
            name: parse_flag(name, as_written(v)) for name, v in (autoscaler_flags or {}).items()
        }
    except ValueError as error:
        raise UsageError(str(error)) from None
    workspace = Workspace()
    helm = HelmSettings(_each(values), tuple(("--set", each) for each in _each(set_values)))
    settings = Settings(
        collect=CollectSettings(
            paths=_each(paths),
            changed=changed,
            namespace=namespace,
            helm=helm,
            fetch=fetch,
            cache=cache,
            jobs=jobs,
        ),
        judge=JudgeSettings(AutoscalerChoice(node_autoscaler, version, platform, flags)),
        accept=AcceptSettings(None if baseline is None else os.fspath(baseline)),
        plugins=_each(plugins),
        select=None if select is None else _each(select),
        ignore=_each(ignore),
    )
    file = config if isinstance(config, bool) else os.fspath(config)
    settings = configured(workspace, settings, file, min_severity, fail_on)
    return review(workspace, settings, registry_of(settings)).result


def _each(given: AnyPath | Iterable[AnyPath]) -> tuple[str, ...]:
    items: Iterable[AnyPath] = [given] if isinstance(given, (str, os.PathLike)) else given
    return tuple(os.fspath(item) for item in items)
