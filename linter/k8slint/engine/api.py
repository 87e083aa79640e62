"""k8slint for programs."""

import os
from collections.abc import Iterable, Mapping

from k8slint.controllers.node_autoscalers.detection import NODE_AUTOSCALERS
from k8slint.controllers.node_autoscalers.flags import parse_flag
from k8slint.controllers.node_autoscalers.versions import parse_version
from k8slint.core.results import Result, UsageError
from k8slint.core.settings import PLATFORMS, AutoscalerChoice, Settings
from k8slint.core.values import as_written
from k8slint.core.wording import unknown_name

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
    from k8slint.engine.config.setup import configured
    from k8slint.engine.plugins.registry import load_plugins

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
    settings = Settings(
        paths=_each(paths),
        select=None if select is None else _each(select),
        ignore=_each(ignore),
        baseline=None if baseline is None else os.fspath(baseline),
        namespace=namespace,
        values=_each(values),
        set_values=tuple(("--set", assignment) for assignment in _each(set_values)),
        autoscaler=AutoscalerChoice(node_autoscaler, version, platform, flags),
        plugins=_each(plugins),
        changed=changed,
        fetch=fetch,
        cache=cache,
        jobs=jobs,
    )
    file = config if isinstance(config, bool) else os.fspath(config)
    settings = configured(settings, file, min_severity, fail_on)
    return review(settings, load_plugins(settings)).result


def _each(given: AnyPath | Iterable[AnyPath]) -> tuple[str, ...]:
    items: Iterable[AnyPath] = [given] if isinstance(given, (str, os.PathLike)) else given
    return tuple(os.fspath(item) for item in items)
