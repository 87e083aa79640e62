"""The command line of `k8slint drain`."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from k8slint.cli import metrics
from k8slint.cli.options import Group, OneOf, Parser, add_input_options, config_of, settings_from
from k8slint.cli.output import print_errors, wants_colour, write_report
from k8slint.cli.report_files import claim_report_files, refuse_input_files
from k8slint.controllers.node_autoscalers.detection import NODE_AUTOSCALERS
from k8slint.controllers.node_autoscalers.releases import version_problem
from k8slint.core.differences import AutoscalerComparison, DrainChanges
from k8slint.core.drain import DrainResult
from k8slint.core.selectors import NodeChoice, Selector, from_string
from k8slint.core.settings import AutoscalerChoice, Settings
from k8slint.core.versions import parse_version
from k8slint.core.wording import listed
from k8slint.engine.command import Command
from k8slint.engine.comparing.against import drain_against
from k8slint.engine.comparing.workloads import drain_since
from k8slint.engine.config.setup import command_for, configured
from k8slint.engine.drain.run import drain
from k8slint.inputs.system.workspace import Workspace
from k8slint.reports.drain import against, changes, html, json, story, text, upgrade
from k8slint.reports.drain.provenance import without_manifests
from k8slint.reports.drain.wording import BLOCKING, node_status, workload_status

# The function that renders each format. Text also takes `colour` and `verbose`, and Markdown
# takes `verbose`. The other formats are never shortened.
_Formats = Mapping[str, Callable[..., str]]

_VERDICTS: _Formats = {
    "text": text.render,
    "json": json.render,
    "html": html.render,
    "prometheus": metrics.render,
}
_CHANGES: _Formats = {
    "text": changes.render_text,
    "json": changes.render_json,
    "markdown": changes.render_markdown,
}
_AGAINST: _Formats = {
    "text": against.render_text,
    "json": against.render_json,
    "markdown": against.render_markdown,
}
# The statuses for which each value of `--fail-on` makes the command exit with 1.
_FAILING = {"blocked": BLOCKING, "unknown": (*BLOCKING, "unknown")}


def main(arguments: Sequence[str]) -> int:
    parser = make_parser()
    options = parser.parse(arguments)
    formats = _formats(parser, options)
    is_metrics = options.format == "prometheus"
    # Old metrics stay in place until the new ones are ready.
    (refuse_input_files if is_metrics else claim_report_files)([options.output], options)
    workspace = Workspace()
    settings = _settings(options, workspace)
    if not (options.paths or options.cluster or options.since or settings.configuration):
        parser.error("give the path of your manifests or of a cluster dump, or use --cluster")
    command = command_for(workspace, settings, partial(_settings, options))
    result = command.result_of(partial(_result, options))
    print_errors(*result.errors)
    render = formats[options.format]
    if options.format == "text":
        render = partial(render, colour=not options.output and wants_colour(sys.stdout))
    if options.format in ("text", "markdown"):
        render = partial(render, verbose=options.verbose)
    (metrics.write if is_metrics else write_report)(render(result), options.output)
    fails = options.fail_on and not _statuses(result).isdisjoint(_FAILING[options.fail_on])
    return 2 if result.errors else int(bool(fails))


def _formats(parser: Parser, options: argparse.Namespace) -> _Formats:
    """Return the formats of the requested report. Stop if the options contradict each other."""
    if options.context and not options.cluster:
        parser.error("--context requires --cluster")
    reports = {"since": _CHANGES, "against": _AGAINST, "node": {**_VERDICTS, "text": story.render}}
    asked = [name for name in reports if getattr(options, name) not in (None, [])]
    if len(asked) > 1:
        parser.error(f"--{asked[0]} cannot be used with --{asked[1]}")
    if options.since is not None and (options.cluster or "-" in options.paths):
        parser.error("--since compares files in Git, so it cannot read a cluster or standard input")
    for name in ("owner", "upgrade", "nodes"):
        if getattr(options, name) and asked and (asked != ["node"] or name == "nodes"):
            parser.error(f"--{name} cannot be used with --{asked[0]}")
    if options.upgrade and options.no_placement:
        parser.error("--upgrade cannot be used with --no-placement")
    formats = reports[asked[0]] if asked else _VERDICTS
    if options.upgrade:
        formats = {**_VERDICTS, "text": upgrade.render}
    if options.format == "markdown" and "markdown" not in formats:
        parser.error("--format markdown requires --since or --against")
    if options.format not in formats:
        parser.error(f"with --{asked[0]}, the formats are {listed(formats)}")
    return formats


def _settings(options: argparse.Namespace, workspace: Workspace) -> Settings:
    settings = settings_from(options, workspace)
    model = settings.model._replace(placement=not options.no_placement)
    return configured(workspace, settings._replace(model=model), config_of(options))


def _result(
    options: argparse.Namespace, command: Command
) -> DrainResult | DrainChanges | AutoscalerComparison:
    if options.since is not None:
        return drain_since(options.since, command)
    if options.against:
        return drain_against(options.against, command)
    choice = NodeChoice(options.nodes or Selector(), tuple(options.node))
    return drain(command, choice, options.upgrade, options.owner)


def _statuses(result: DrainResult | DrainChanges | AutoscalerComparison) -> set[str]:
    """Return the statuses that `--fail-on` looks at. A comparison counts only what is new."""
    if isinstance(result, DrainChanges):
        return {"blocked" for change in result.changes if change.starts_pinning}
    if isinstance(result, AutoscalerComparison):
        return {"blocked" for item in result.differences if item.kind == "starts_pinning"}
    workloads = without_manifests(result).workloads_without_nodes
    unchecked = ("unknown" for gap in result.gaps if gap.state not in ("accepted", "left-out"))
    return {*map(node_status, result.nodes), *map(workload_status, workloads), *unchecked}


def _selector(written: str) -> Selector:
    if (selector := from_string(written.strip())) is None:
        raise ValueError(f"'{written}' is not a label selector, such as pool=web,zone!=a")
    return selector


def _autoscaler(written: str) -> AutoscalerChoice:
    name, has_version, version = written.partition("@")
    OneOf("autoscaler", NODE_AUTOSCALERS)(name)
    choice = AutoscalerChoice(name, parse_version(version) if has_version else None)
    if problem := version_problem(choice.name, choice.version):
        raise ValueError(problem)
    return choice


def make_parser() -> Parser:
    parser = Parser(
        "k8slint drain",
        "Explain whether each workload or node can be drained, and what to fix.\n"
        "For a cluster, or a dump of one (the output of `kubectl get -o json`), also\n"
        "show where pods would go, and why pods are Pending.",
        usage="k8slint drain [options] PATH...",
    )
    add_input_options(parser)
    add = Group(parser, "running cluster")
    add.switch("--cluster", "read the cluster with your kubectl; nothing is changed")
    add.value("--context NAME", "the kubeconfig context to use with --cluster")
    add.repeated(
        "--owner NAME",
        "with a cluster and its repository, rank only the workloads of this owner in CODEOWNERS; "
        "--namespace filters the ranking too",
    )
    add = Group(parser, "node upgrades")
    add.switch("--upgrade", "show what would stall, go down or be lost in an upgrade of the nodes")
    add.value("--nodes SELECTOR", "only the nodes with these labels, such as pool=web", _selector)
    add.value(
        "--fail-on STATUS",
        "exit with 1 if a node or workload is blocked; 'unknown' also fails if it may be blocked",
        OneOf("status", _FAILING),
    )
    add = Group(parser, "comparisons")
    add.value("--since REF", "show only what changed since the merge base with this Git reference")
    add.value(
        "--against AUTOSCALER[@VERSION]",
        "show what another node autoscaler, or another version, would do differently",
        _autoscaler,
    )
    add = Group(parser, "placement")
    add.repeated("--node NAME", "explain in detail whether this node can be removed")
    add.switch("--no-placement", "do not simulate where pods would go")
    add = Group(parser, "output")
    formats = OneOf("format", {**_VERDICTS, **_CHANGES})
    add.value(
        "--format NAME",
        "text, json, html or prometheus; for a comparison, text, json or markdown",
        formats,
        default="text",
    )
    add.value("--output FILE", "write the report to this file instead of standard output")
    add.switch("--verbose -v", "do not shorten long lists")
    return parser
