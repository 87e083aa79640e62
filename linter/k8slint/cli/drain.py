"""`k8slint drain`."""

import sys
from collections.abc import Sequence

from k8slint.cli.options import Group, Parser, add_input_options, config_of, one_of, settings_from
from k8slint.cli.output import print_errors, wants_colour, write_report
from k8slint.cli.report_files import claim_report_files
from k8slint.core.wording import listed
from k8slint.engine.config.setup import configured, registry_of
from k8slint.engine.drain.run import about_node, drain
from k8slint.inputs.system.workspace import Workspace
from k8slint.reports.drain import html as drain_html
from k8slint.reports.drain import json as drain_json
from k8slint.reports.drain import story
from k8slint.reports.drain import text as drain_text

_FORMATS = {"text": drain_text.render, "json": drain_json.render, "html": drain_html.render}


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    options = parser.parse(arguments)
    if options.context and not options.cluster:
        parser.error("--context requires --cluster")
    claim_report_files([options.output], options)
    workspace = Workspace()
    settings = settings_from(options, workspace)
    collect = settings.collect._replace(cluster=options.cluster, context=options.context)
    settings = configured(workspace, settings._replace(collect=collect), config_of(options))
    settings = settings._replace(judge=settings.judge._replace(placement=not options.no_placement))
    if not (options.paths or options.cluster or settings.configuration):
        parser.error("name manifests or a cluster dump, or use --cluster")
    result = drain(workspace, settings, registry_of(settings))
    if options.node is not None:
        result = about_node(result, options.node)
    print_errors(*result.errors)
    if options.format == "text":
        is_coloured = not options.output and wants_colour(sys.stdout)
        render = drain_text.render if options.node is None else story.render
        write_report(render(result, is_coloured), options.output)
    else:
        write_report(_FORMATS[options.format](result), options.output)
    return 2 if result.errors else 0


def _parser() -> Parser:
    parser = Parser(
        "k8slint drain",
        "Say whether each workload, and in a cluster dump each node, can be drained, and why not.\n"
        "For a dump, also say where each node's pods would go, and why pods are Pending.",
        usage="k8slint drain [options] PATH...",
    )
    add_input_options(parser)
    add = Group(parser, "running cluster")
    add.switch("--cluster", "fetch a dump with your kubectl, read-only")
    add.value("--context NAME", "the kubeconfig context to fetch it from")
    add = Group(parser, "placement")
    add.value("--node NAME", "tell the whole story of this node of a dump")
    add.switch("--no-placement", "do not simulate where pods would go")
    add = Group(parser, "output")
    add.value("--format NAME", listed(_FORMATS, "or"), one_of("format", _FORMATS), default="text")
    add.value("--output FILE", "write to this file, not to standard output")
    return parser
