"""`k8slint check`, which is also what `k8slint` runs without a command."""

import argparse
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module

from k8slint.cli.check_options import Report, parse_options
from k8slint.cli.options import config_of, settings_from
from k8slint.cli.output import print_errors, print_notices, wants_colour, write_report
from k8slint.core.results import Format, Problem, Result, Summary, UsageError
from k8slint.core.settings import AcceptSettings, Settings
from k8slint.core.wording import unknown_name
from k8slint.engine.check.owners import ownership_in
from k8slint.engine.check.review import Review, list_targets, review
from k8slint.engine.clusters import collect
from k8slint.engine.command import Command
from k8slint.engine.config.setup import command_for, configured
from k8slint.engine.plugins.registry import describe
from k8slint.inputs.system.git import untracked_test
from k8slint.inputs.system.programs import ProgramFailed
from k8slint.inputs.system.workspace import Workspace
from k8slint.reports.coverage import unchecked_advice
from k8slint.reports.formats import FORMATS
from k8slint.reports.summary import summary_lines
from k8slint.reports.terminal import Display

# These formats show the edits that fix each finding, which takes a second check.
_SHOWING_FIXES = ("markdown", "rdjson", "sarif")


def main(arguments: Sequence[str]) -> int:
    options, reports = parse_options(arguments)
    if options.completion:
        sys.stdout.write(import_module("k8slint.cli.completion").shell_code(options.completion))
        return 0
    if any(path for _, path in reports):
        from k8slint.cli.report_files import claim_report_files

        claim_report_files([path for _, path in reports], options)
    display = Display(verbose=options.verbose, quiet=options.quiet)
    try:
        command = _command(options, shows_progress=not options.quiet)
        registry = command.registry
        for name, _ in reports:
            if name not in registry.formats:
                raise UsageError(unknown_name("format", name, registry.formats))
        if options.list_targets:
            return _list_targets(command, options.format, options.output)
        if options.diff or options.fix:
            from k8slint.cli.fix import fix_and_check

            result = fix_and_check(command, partial(_review, options.since), options)
        else:
            suggests = not options.cluster and any(name in _SHOWING_FIXES for name, _ in reports)
            result = command.result_of(partial(_check, options.since, suggests))
    except UsageError as error:
        # A program that reads the report must find this error in it, and not an old report.
        summary = Summary(0, 0, 0, other_files=0, hidden={}, autoscaler="", notices=())
        failed = Result((), error.problems, (), summary, rules=(), exit_status=2)
        known = {form.name: form for form in FORMATS if form.name not in ("text", "concise")}
        print_errors(*error.problems)
        _write_reports(failed, [report for report in reports if report[0] in known], known, display)
        return 2
    print_errors(*result.errors)
    _write_reports(result, reports[1:] if options.diff else reports, registry.formats, display)
    if options.quiet:
        if result.summary.coverage.unchecked and not result.errors:
            print_errors(Problem(None, None, unchecked_advice(result.summary.coverage)))
    elif options.format in ("concise", "github") and not options.diff:
        print_notices(summary_lines(result, options.verbose))
    return result.exit_status


def check_quietly(arguments: Sequence[str]) -> Result:
    options = parse_options(arguments)[0]
    command = _command(options, shows_progress=False)
    if not options.fix:
        return command.result_of(partial(_check, options.since, False))
    from k8slint.engine.fixes.fixing import Fixer

    fixer = Fixer(command, partial(_review, options.since), options.unsafe_fixes)
    return command.result_of(lambda _: fixer.run(write=True))


def settings_reader(arguments: Sequence[str]) -> Callable[[Workspace], Settings]:
    """Return a function that gives the settings of `check` with these arguments."""
    return partial(_settings, parse_options(arguments)[0], None, False)


def _check(since: str | None, suggests: bool, command: Command) -> Result:
    if not suggests:
        return _review(since, command).result
    from k8slint.engine.fixes.fixing import Fixer

    return Fixer(command, partial(_review, since), unsafe=True).suggest()


def _review(since: str | None, command: Command) -> Review:
    if since is None and command.settings.changed is None:
        return review(command)
    from k8slint.engine.comparing.findings import review_changed_files, review_since

    return review_changed_files(command) if since is None else review_since(since, command)


def _command(options: argparse.Namespace, shows_progress: bool) -> Command:
    workspace = Workspace()
    changed = tuple(options.paths) if options.changed else None
    if options.with_deletions:
        from k8slint.inputs.changes.history import changes_that_hooks_miss

        changed = (*options.paths, *changes_that_hooks_miss(workspace))
    settings_in = partial(_settings, options, changed, shows_progress)
    settings = settings_in(workspace)
    # An earlier version is also reported with the current owners.
    ownership = ownership_in(workspace, settings.collect.repository, options.owner)
    report = settings.report._replace(ownership=ownership, statistics=options.statistics)
    settings = settings._replace(report=report)
    return command_for(_without_untracked_files(workspace, settings), settings, settings_in)


def _settings(
    options: argparse.Namespace,
    changed: tuple[str, ...] | None,
    shows_progress: bool,
    workspace: Workspace,
) -> Settings:
    settings = settings_from(options, workspace)
    settings = settings._replace(
        collect=settings.collect._replace(
            paths=settings.collect.paths if changed is None else (),
            explore=options.explore if options.explore or options.no_explore else None,
            allow_unchecked=options.allow_unchecked,
            progress=shows_progress,
        ),
        changed=changed,
        accept=AcceptSettings(options.baseline, options.write_baseline),
        select=None if options.select is None else tuple(options.select),
        ignore=tuple(options.ignore),
    )
    config = config_of(options)
    settings = configured(workspace, settings, config, options.min_severity, options.fail_on)
    if options.no_baseline:
        return settings._replace(accept=settings.accept._replace(baseline=None))
    return settings


def _without_untracked_files(workspace: Workspace, settings: Settings) -> Workspace:
    """Hide untracked files under pre-commit, which stashes only changes to tracked files."""
    collect = settings.collect
    changed = settings.changed
    if changed is None or not (os.environ.get("PRE_COMMIT") and workspace.repository_of(".")):
        return workspace
    given = [*collect.own_files, *collect.helm.values, *filter(workspace.is_file, changed)]
    try:
        return replace(workspace, hides=untracked_test(workspace, collect.repository, given))
    except ProgramFailed as error:
        raise UsageError(
            f"the pre-commit hook could not list the files that Git tracks: {error}"
        ) from None


def _write_reports(
    result: Result, reports: Sequence[Report], formats: Mapping[str, Format], display: Display
) -> None:
    # Files are written first, because the reader of standard output may close it early.
    for name, path in sorted(reports, key=lambda report: report[1] in (None, "-")):
        if name in ("text", "concise", "markdown"):
            colour = path is None and wants_colour(sys.stdout)
            is_counted = name == "text" and result.summary.statistics
            module = import_module(f"k8slint.reports.{'statistics' if is_counted else name}")
            report = module.render(result, display._replace(colour=colour))
        else:
            try:
                report = "" + formats[name].render(result)
            except Exception as error:
                raise UsageError(f"format '{name}' crashed: {describe(error)}") from error
        write_report(report, path)


def _list_targets(command: Command, name: str, path: str | None) -> int:
    from k8slint.engine.comparing.findings import list_changed_targets
    from k8slint.reports.targets import render_json, render_text

    if command.settings.changed is None:
        listing = command.result_of(lambda _: list_targets(command, collect(command)))
    else:
        listing = command.result_of(list_changed_targets)
    print_errors(*listing.errors)
    write_report((render_json if name == "json" else render_text)(listing), path)
    if name != "json":
        print_notices(listing.notices)
    return 2 if listing.errors else 0
