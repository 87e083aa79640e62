"""The options that several commands share."""

import argparse
import os
import sys
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NoReturn, TypeVar

from k8slint.controllers.node_autoscalers.detection import NODE_AUTOSCALERS
from k8slint.controllers.node_autoscalers.flags import parse_flag
from k8slint.controllers.node_autoscalers.versions import parse_version
from k8slint.core.results import UsageError
from k8slint.core.settings import (
    PLATFORMS,
    AutoscalerChoice,
    CollectSettings,
    HelmSettings,
    JudgeSettings,
    Settings,
)
from k8slint.core.units import timestamp
from k8slint.core.wording import closest, unknown_name
from k8slint.engine.config.setup import configured, registry_of
from k8slint.engine.plugins.registry import Registry
from k8slint.inputs.system.workspace import Workspace

T = TypeVar("T")


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str, **details: Any) -> None:
        # No abbreviations: a new option must never change what an old command line means.
        super().__init__(
            prog,
            description=description,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            **details,
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Paths and options may come in any order. After `--` all are paths."""
        split = arguments.index("--") if "--" in arguments else len(arguments)
        options, rest = self.parse_known_args(arguments[:split])
        for word in rest:
            if word.startswith("-") and word != "-" and not os.path.exists(word):
                likely = closest(word.partition("=")[0], self._option_string_actions)
                self.error(
                    f"unknown option '{word}'" + (f"; did you mean '{likely}'?" if likely else "")
                )
        if rest := [*rest, *arguments[split + 1 :]]:
            if "paths" not in options:
                self.error(f"unexpected argument '{rest[0]}'")
            options.paths += rest
        return options


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """An option's type, from a function that raises ValueError with a message for the user."""

    def convert(written: str) -> T:
        try:
            return parse(written)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return convert


def one_of(what: str, names: Collection[str]) -> Callable[[str], str]:
    def convert(written: str) -> str:
        if written not in names:
            raise argparse.ArgumentTypeError(unknown_name(what, written, names))
        return written

    return convert


def add_setup_options(parser: Parser) -> None:
    add = parser.add_argument_group("configuration").add_argument
    add("--config", metavar="FILE", help="default: the nearest .k8slint.yaml")
    add("--no-config", action="store_true", help="read no configuration file")
    add("--plugin", action="append", default=[], metavar="FILE", help="run this Python plugin too")


def config_of(options: argparse.Namespace) -> str | bool:
    if options.config and options.no_config:
        raise UsageError("--config and --no-config contradict each other")
    return options.config or not options.no_config


def add_input_options(parser: Parser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="a file, folder, chart or kustomization; - is standard input",
    )
    add = parser.add_argument_group("input").add_argument
    add("--namespace", "-n", metavar="NAME", help="for objects that state none")
    add("--at", type=checked(_time), metavar="TIME", help='"now" for pod ages in a dump (RFC 3339)')
    add_setup_options(parser)

    add = parser.add_argument_group("Helm and Kustomize").add_argument
    add("--values", "-f", action="append", default=[], metavar="FILE", help="as Helm takes it")
    for option in ("--set", "--set-string"):
        add(
            option,
            type=checked(partial(_assignment, option)),
            action="append",
            dest="set_values",
            default=[],
            metavar="KEY=VALUE",
            help="as Helm takes it",
        )
    add("--release", "--release-name", metavar="NAME", help="default: release-name")
    add("--kube-version", metavar="X.Y", help="the Kubernetes version that charts see")
    add(
        "--api-versions",
        action="append",
        default=[],
        metavar="VERSION",
        help="further ones they see",
    )
    add("--fetch", action="store_true", help="allow the network, for remote charts and bases")
    count = checked(_positive)
    add("--render-timeout", type=count, default=120, metavar="SECONDS", help="default: 120")
    add("--jobs", "-j", type=count, metavar="N", help="default: one for each core")
    add("--no-cache", action="store_true", help="neither read nor write the render cache")

    add = parser.add_argument_group("node autoscaler").add_argument
    add(
        "--node-autoscaler",
        type=one_of("autoscaler", NODE_AUTOSCALERS),
        metavar="NAME",
        help=f"{', '.join(NODE_AUTOSCALERS)} (default: detected, else cluster-autoscaler)",
    )
    add(
        "--autoscaler-version",
        type=checked(parse_version),
        metavar="X.Y[.Z]",
        help="default: the newest",
    )
    add(
        "--autoscaler-flag",
        type=checked(_flag),
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a Cluster Autoscaler flag, by upstream's name; repeatable",
    )
    add(
        "--platform",
        type=one_of("platform", PLATFORMS),
        metavar="NAME",
        help="gke, aks or eks: its defaults",
    )


def settings_from(options: argparse.Namespace, workspace: Workspace) -> Settings:
    for missing in (path for path in options.values if not workspace.exists(path)):
        raise UsageError("no such values file", missing)
    helm = HelmSettings(
        values=tuple(map(workspace.relative, options.values)),
        set_values=tuple(options.set_values),
        release=options.release,
        kube_version=options.kube_version,
        api_versions=tuple(options.api_versions),
    )
    collect = CollectSettings(
        paths=tuple(options.paths),
        namespace=options.namespace or None,
        helm=helm,
        fetch=options.fetch,
        render_timeout=options.render_timeout,
        jobs=options.jobs,
        cache=not options.no_cache,
        progress=sys.stderr.isatty() and os.environ.get("TERM") != "dumb",
    )
    autoscaler = AutoscalerChoice(
        name=options.node_autoscaler,
        version=options.autoscaler_version,
        platform=options.platform,
        flags=dict(options.autoscaler_flag),
    )
    return Settings(
        collect, JudgeSettings(autoscaler, at=options.at), plugins=tuple(options.plugin)
    )


def registry_from(options: argparse.Namespace) -> Registry:
    """For a command that has only the setup options."""
    settings = Settings(plugins=tuple(options.plugin))
    return registry_of(configured(Workspace(), settings, config_of(options)))


def _assignment(option: str, written: str) -> tuple[str, str]:
    if "=" not in written:
        raise ValueError("write KEY=VALUE")
    return option, written


def _positive(written: str) -> int:
    if not (written.isascii() and written.isdigit() and 0 < int(written[:9]) < 10**6):
        raise ValueError(f"'{written}' is not a whole number from 1 to 999,999")
    return int(written)


def _flag(written: str) -> tuple[str, Any]:
    name, has_value, value = written.lstrip("-").partition("=")
    return name, parse_flag(name, value if has_value else "true")


def _time(written: str) -> float:
    if (seconds := timestamp(written)) is None:
        raise ValueError(f"'{written}' is not a time such as 2026-01-31T09:00:00Z")
    return seconds
