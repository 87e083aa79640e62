"""The options that several commands share."""

import argparse
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn, TypeVar

from k8slint.autoscalers.flags import parse_flag, parse_version
from k8slint.core.results import UsageError
from k8slint.core.settings import AUTOSCALERS, PLATFORMS, AutoscalerChoice, Settings
from k8slint.core.units import timestamp
from k8slint.core.wording import closest, unknown_name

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
            if word.startswith("-") and word != "-":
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


def add_input_options(parser: Parser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="a file or folder; - is standard input"
    )
    add = parser.add_argument_group("input").add_argument
    add("--namespace", "-n", metavar="NAME", help="for objects that state none")
    add("--at", type=checked(_time), metavar="TIME", help='"now" for pod ages in a dump (RFC 3339)')
    add("--no-config", action="store_true", help="read no configuration file")

    add = parser.add_argument_group("node autoscaler").add_argument
    add(
        "--node-autoscaler",
        type=one_of("autoscaler", AUTOSCALERS),
        metavar="NAME",
        help=f"{', '.join(AUTOSCALERS)} (default: detected, else cluster-autoscaler)",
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


def settings_from(options: argparse.Namespace) -> Settings:
    return Settings(
        paths=tuple(options.paths),
        namespace=options.namespace or None,
        autoscaler=AutoscalerChoice(
            options.node_autoscaler,
            options.autoscaler_version,
            options.platform,
            dict(options.autoscaler_flag),
        ),
        at=options.at,
    )


def _flag(written: str) -> tuple[str, Any]:
    name, has_value, value = written.lstrip("-").partition("=")
    return name, parse_flag(name, value if has_value else "true")


def _time(written: str) -> float:
    if (seconds := timestamp(written)) is None:
        raise ValueError(f"'{written}' is not a time such as 2026-01-31T09:00:00Z")
    return seconds
