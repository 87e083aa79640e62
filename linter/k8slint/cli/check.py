"""`k8slint check`, which is also plain `k8slint`."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from k8slint.cli.main import COMMANDS
from k8slint.cli.options import Parser, add_input_options, one_of, settings_from
from k8slint.cli.output import complain, deliver, notify, wants_colour
from k8slint.core.findings import SEVERITIES
from k8slint.core.version import __version__
from k8slint.engine.check import check
from k8slint.engine.plugins import load_plugins
from k8slint.reports import concise, json, text
from k8slint.reports.summary import summary_lines


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    options = parser.parse(arguments)
    if not options.paths and not options.changed:
        parser.error("name a path to check, such as `k8slint .`")
    settings = replace(
        settings_from(options),
        changed=options.changed,
        select=None if options.select is None else tuple(options.select),
        ignore=tuple(options.ignore),
        min_severity=SEVERITIES[options.min_severity],
        fail_on=SEVERITIES.get(options.fail_on),
    )
    result = check(settings, load_plugins())
    complain(*result.errors)
    colour = not options.output and wants_colour(sys.stdout)
    if options.format == "json":
        deliver(json.render(result), options.output)
    else:
        deliver(
            (text if options.format == "text" else concise).render(result, colour), options.output
        )
    if options.format == "concise":
        notify(summary_lines(result))
    return result.exit_status


def _names(written: str) -> list[str]:
    return [name.strip() for name in written.split(",") if name.strip()]


def _parser() -> Parser:
    commands = "\n".join(f"  {name:<9}{purpose}" for name, purpose in COMMANDS.items())
    parser = Parser(
        "k8slint",
        "Find what confuses Kubernetes autoscalers, "
        f"before it is deployed.\n\ncommands:\n{commands}",
        usage="k8slint [check] [options] PATH...",
        epilog="exit status: 0 nothing at the --fail-on level, 1 findings, "
        "2 could not do the whole job",
    )
    parser.add_argument("--version", action="version", version=f"k8slint {__version__}")
    add_input_options(parser)
    add = parser.add_argument_group("what to check").add_argument
    add("--changed", action="store_true", help="the paths are changed files: check what uses them")
    add("--select", type=_names, action="extend", metavar="RULES", help="run only these, by commas")
    add(
        "--ignore",
        type=_names,
        action="extend",
        default=[],
        metavar="RULES",
        help="leave these out",
    )

    add = parser.add_argument_group("output").add_argument
    formats = ("text", "concise", "json")
    add(
        "--format",
        type=one_of("format", formats),
        default="text",
        metavar="NAME",
        help=", ".join(formats),
    )
    add("--output", metavar="FILE", help="write there, not to standard output")
    add(
        "--min-severity",
        type=one_of("level", SEVERITIES),
        default="warning",
        metavar="LEVEL",
        help="the least that is shown: error, warning (default) or note",
    )
    add(
        "--fail-on",
        type=one_of("level", [*SEVERITIES, "never"]),
        default="warning",
        metavar="LEVEL",
        help="the least that fails the run: error, warning (default), note or never",
    )
    return parser
