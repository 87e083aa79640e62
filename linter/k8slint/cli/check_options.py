"""The options of `k8slint check`, some of which `k8slint server` has too."""

import argparse
import os
from collections.abc import Sequence

from k8slint.cli.commands import COMMANDS
from k8slint.cli.options import Group, OneOf, Parser, add_input_options
from k8slint.core.findings import SEVERITIES
from k8slint.core.version import __version__
from k8slint.core.wording import listed
from k8slint.reports.formats import FORMATS

# A report is the name of a format and a file. None means standard output.
Report = tuple[str, str | None]

_SHOWING_STATISTICS = ("text", "json", "markdown")
# The options in each row cannot be used with the first option of the row.
_CONFLICTS = (
    ("since", "changed", "write_baseline", "list_targets"),
    ("write_baseline", "fix", "diff"),
    ("list_targets", "fix", "diff", "write_baseline", "report"),
    ("owner", "write_baseline", "list_targets"),
    ("statistics", "list_targets", "fix", "diff"),
    ("cluster", "since", "changed", "fix", "diff"),
    ("explore", "no_explore"),
    ("baseline", "no_baseline"),
    ("verbose", "quiet"),
)


def _names(written: str) -> list[str]:
    return [name.strip() for name in written.split(",") if name.strip()]


def _report(written: str) -> Report:
    name, _, path = written.partition("=")
    if not (name and path):
        raise ValueError(f"write NAME=FILE, such as sarif=k8slint.sarif, not '{written}'")
    return name, path


def parse_options(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[Report]]:
    """Return the options and the reports to write. Stop if the options contradict each other."""
    parser = make_parser()
    options = parser.parse(arguments)
    reports: list[Report] = [(options.format, options.output), *options.report]
    if options.unsafe_fixes and not (options.fix or options.diff):
        parser.error("--unsafe-fixes requires --fix or --diff")
    given = {name for name, value in vars(options).items() if value not in (None, False, [])}
    for first, *others in _CONFLICTS:
        for other in others:
            if {first, other} <= given:
                parser.error(f"--{first} cannot be used with --{other}".replace("_", "-"))
    if "-" in options.paths and given & {"since", "changed"}:
        parser.error("--since and --changed compare files, and cannot read standard input")
    if "-" in options.paths and given & {"fix", "diff"}:
        parser.error("standard input cannot be fixed; pass the paths of the files instead")
    if options.context and not options.cluster:
        parser.error("--context requires --cluster")
    if options.with_deletions and not options.changed:
        parser.error("--with-deletions requires --changed")
    if options.list_targets and options.format not in ("text", "json"):
        parser.error("--list-targets supports only --format text and --format json")
    if options.statistics and not any(name in _SHOWING_STATISTICS for name, _ in reports):
        parser.error(f"--statistics needs the format {listed(_SHOWING_STATISTICS, 'or')}")
    files = [os.path.realpath(path) for _, path in reports if path not in (None, "-")]
    if len(set(files)) < len(files):
        parser.error("two reports would be written to the same file; give each its own")
    return options, reports


def make_parser() -> Parser:
    commands = "\n".join(f"  {name:<9}{purpose}" for name, purpose in COMMANDS.items())
    parser = Parser(
        "k8slint",
        "Find mistakes in Kubernetes manifests that stop autoscalers from working."
        f"\n\ncommands:\n{commands}",
        usage="k8slint [check] [options] [PATH...]",
        epilog="exit status:\n"
        "  0  there is no finding at or above the --fail-on level\n"
        "  1  there is such a finding\n"
        "  2  the check is incomplete, because of an error or an unchecked target",
    )
    parser.add_argument("--version", action="version", version=f"k8slint {__version__}")
    parser.add_argument(
        "--completion",
        choices=("bash", "zsh", "fish"),
        help="print the script that sets up Tab completion in this shell",
    )
    add_input_options(parser)
    add = Group(parser, "what to check")
    add.switch("--cluster", "check the running cluster, read with your kubectl; nothing is changed")
    add.value("--context NAME", "the kubeconfig context to use with --cluster")
    add.value(
        "--since REF", "report only what changed since the merge base with this Git reference"
    )
    add.switch(
        "--changed", "treat the paths as changed files, and report the targets that they affect"
    )
    add.switch(
        "--with-deletions", "with --changed, also include the files that Git shows as deleted"
    )
    add.switch(
        "--list-targets", "list the releases, overlays and applications, and report no findings"
    )
    add_selection_options(add)
    add.switch("--allow-unchecked", "do not fail because a target could not be checked")
    add.repeated(
        "--owner NAME",
        "report only the findings of this owner in CODEOWNERS, such as @shop/payments; "
        "`none` means the findings that have no owner",
    )
    add.value(
        "--write-baseline FILE", "record the current findings in this file, for use with --baseline"
    )

    add = Group(parser, "fixes")
    add.switch("--fix", "fix manifests, patches and Helm values in place")
    add.switch("--diff", "show what --fix would do, and write nothing")
    add.switch("--unsafe-fixes", "also apply fixes that change how a workload behaves")

    add = Group(parser, "output")
    formats = listed((form.name for form in FORMATS), "or", most=9)
    add.value(
        "--format NAME", f"the format of the report: {formats} (default: text)", default="text"
    )
    add.value("--output FILE", "write the report to this file instead of standard output")
    add.repeated("--report NAME=FILE", "also write a report in this format to this file", _report)
    add_min_severity_option(add)
    failing = OneOf("level", [*SEVERITIES, "never"])
    add.value(
        "--fail-on LEVEL",
        "the lowest level that fails the run: error, warning (default), note or never",
        failing,
    )
    add.switch("--statistics", "count the findings by rule and by owner, instead of listing them")
    add.switch("--verbose -v", "list everything that was not checked, and print all notices")
    add.switch("--quiet -q", "print only the findings, without the summary")
    return parser


def add_selection_options(add: Group) -> None:
    add.switch(
        "--explore",
        "also render every chart with its optional features turned on "
        "(default: only charts that nothing in the repository deploys)",
    )
    add.switch("--no-explore", "do not render any chart with its optional features turned on")
    add.value("--select RULES", "run only these rules (comma-separated)", _names, action="extend")
    add.value(
        "--ignore RULES", "skip these rules (comma-separated)", _names, action="extend", default=[]
    )
    add.value("--baseline FILE", "hide the findings that are recorded in this file")
    add.switch("--no-baseline", "ignore the baseline that the configuration names")


def add_min_severity_option(add: Group) -> None:
    shown = OneOf("level", SEVERITIES)
    add.value(
        "--min-severity LEVEL", "the lowest level to show: error, warning (default) or note", shown
    )
