"""The options that several commands share."""

import argparse
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from k8slint.controllers.node_autoscalers.detection import NODE_AUTOSCALERS
from k8slint.controllers.node_autoscalers.flags import parse_flag
from k8slint.controllers.node_autoscalers.releases import version_problem
from k8slint.core.results import UsageError
from k8slint.core.settings import (
    PLATFORMS,
    AutoscalerChoice,
    CollectSettings,
    HelmSettings,
    ModelSettings,
    Settings,
)
from k8slint.core.units import timestamp
from k8slint.core.versions import checked_kube_version, parse_version
from k8slint.core.wording import closest, listed, unknown_name
from k8slint.engine.config.setup import configured, registry_of
from k8slint.engine.plugins.registry import Registry
from k8slint.inputs.system.workspace import Workspace


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str, **details: Any) -> None:
        # Abbreviations are off, because a new option could change what one of them means.
        super().__init__(
            prog,
            description=description,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            **details,
        )
        # Shell completion uses this to find the values that an option accepts.
        self.parsers_of_values: dict[str, Callable[[str], Any]] = {}
        # These are the single-value options that the command line has set so far.
        self.given_values: dict[str, Any] = {}

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Parse paths and options in any order. Every argument after `--` is a path."""
        split = arguments.index("--") if "--" in arguments else len(arguments)
        self.given_values.clear()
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


class _SingleValue(argparse.Action):
    """Stores the value of an option, and refuses a second value that would replace it."""

    def __call__(self, parser: Any, options: Any, value: Any, option: str | None = None) -> None:
        if parser.given_values.setdefault(self.dest, value) != value:
            parser.error(f"{option} takes one value, but was given twice with different values")
        setattr(options, self.dest, value)


class Group:
    """Options under one heading of `--help`."""

    def __init__(self, parser: Parser, title: str) -> None:
        self._parser = parser
        self._add = parser.add_argument_group(title).add_argument

    def switch(self, names: str, help: str) -> None:
        self._add(*names.split(), action="store_true", help=help)

    def value(self, usage: str, help: str, parse: Callable[[str], Any] = str, **more: Any) -> None:
        """Add an option such as `--jobs -j N`. `parse` raises ValueError for a wrong value."""

        def convert(written: str) -> Any:
            try:
                return parse(written)
            except ValueError as error:
                raise argparse.ArgumentTypeError(str(error)) from error

        *names, metavar = usage.split()
        more.setdefault("action", _SingleValue)
        action = self._add(*names, metavar=metavar, help=help, type=convert, **more)
        self._parser.parsers_of_values[action.dest] = parse

    def repeated(
        self, usage: str, help: str, parse: Callable[[str], Any] = str, **more: Any
    ) -> None:
        self.value(usage, f"{help}; can be repeated", parse, action="append", default=[], **more)


@dataclass(frozen=True)
class OneOf:
    """Parses a value that must be one of the given names."""

    what: str
    names: Collection[str]

    def __call__(self, written: str) -> str:
        if written not in self.names:
            raise ValueError(unknown_name(self.what, written, self.names))
        return written


def add_setup_options(parser: Parser) -> None:
    add = Group(parser, "configuration")
    add.value("--config FILE", "read this configuration file (default: the nearest .k8slint.yaml)")
    add.switch("--no-config", "do not read any configuration file")
    add.repeated("--plugin FILE", "also load this Python plugin")


def config_of(options: argparse.Namespace) -> str | bool:
    if options.config and options.no_config:
        raise UsageError("--config cannot be used with --no-config")
    return options.config or not options.no_config


def add_input_options(parser: Parser) -> None:
    kinds = "a file, folder, chart or kustomization; use - for standard input"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=kinds)
    add = Group(parser, "input")
    add.value("--namespace -n NAME", "the namespace for objects that do not set one")
    add.repeated(
        "--target GLOB", "report only the targets, clusters or environments with this name"
    )
    add.value(
        "--at TIME", "use this as the current time (RFC 3339), to read an old cluster dump", _time
    )
    add_setup_options(parser)

    add = Group(parser, "Helm and Kustomize")
    add.repeated("--values -f FILE", "pass this values file to every chart")
    for option, what in (("--set", "a value"), ("--set-string", "a string value")):
        parse = partial(_assignment, option)
        add.repeated(f"{option} KEY=VALUE", f"set {what} in every chart", parse, dest="set_values")
    add.value("--release --release-name NAME", "the Helm release name (default: release-name)")
    add.value(
        "--kube-version X.Y",
        "the Kubernetes version to render charts for, and to check for removed APIs",
        checked_kube_version,
    )
    add.repeated("--api-versions VERSION", "add an API version to Helm's .Capabilities.APIVersions")
    add.switch("--fetch", "download remote charts, Kustomize bases and Git repositories")
    add.switch("--run-commands", "run the `command` of each target in the configuration")
    add.value(
        "--render-timeout SECONDS",
        "stop a render that takes longer than this (default: 120)",
        _positive,
        default=120,
    )
    add.value(
        "--jobs -j N", "how many renders to run at once (default: one for each CPU core)", _positive
    )
    add.switch("--no-cache", "do not read or write the cache of renders")

    add = Group(parser, "node autoscaler")
    names = f"{listed(NODE_AUTOSCALERS, 'or')} (default: detected, or else cluster-autoscaler)"
    add.value("--node-autoscaler NAME", names, OneOf("autoscaler", NODE_AUTOSCALERS))
    add.value(
        "--autoscaler-version X.Y[.Z]",
        "the version of the node autoscaler (default: detected, or else the newest)",
        parse_version,
    )
    add.repeated(
        "--autoscaler-flag NAME=VALUE", "a flag that your Cluster Autoscaler runs with", _flag
    )
    add.value(
        "--platform NAME",
        "gke, aks or eks: use its Cluster Autoscaler defaults, and its way of upgrading nodes",
        OneOf("platform", PLATFORMS),
    )


def settings_from(options: argparse.Namespace, workspace: Workspace) -> Settings:
    for path in options.values:
        if not workspace.exists(path):
            raise UsageError("no such values file", path)
    helm = HelmSettings(
        values=tuple(map(workspace.relative, options.values)),
        set_values=tuple(options.set_values),
        release=options.release,
        kube_version=options.kube_version,
        api_versions=tuple(options.api_versions),
    )
    collect = CollectSettings(
        paths=tuple(options.paths),
        cluster=options.cluster,
        context=options.context,
        namespace=options.namespace or None,
        helm=helm,
        fetch=options.fetch,
        run_commands=options.run_commands,
        render_timeout=options.render_timeout,
        jobs=options.jobs,
        cache=not options.no_cache,
        progress=True,
        picked=tuple(options.target),
    )
    model = ModelSettings(_autoscaler_choice(options), at=options.at)
    return Settings(collect, model, plugins=tuple(options.plugin))


def _autoscaler_choice(options: argparse.Namespace) -> AutoscalerChoice:
    if problem := version_problem(options.node_autoscaler, options.autoscaler_version):
        raise UsageError(f"--autoscaler-version: {problem}")
    flags: dict[str, Any] = {}
    for name, value in options.autoscaler_flag:
        if flags.setdefault(name, value) != value:
            raise UsageError(f"--autoscaler-flag sets {name} twice, with different values")
    return AutoscalerChoice(
        name=options.node_autoscaler,
        version=options.autoscaler_version,
        platform=options.platform,
        flags=flags,
    )


def registry_from(options: argparse.Namespace) -> Registry:
    """Return the rules and formats, for a command that has only the configuration options."""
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
