"""Finds the line that stops targets from rendering, so that one mistake gives one diagnostic.

`check` reports a failed render once for each target, at the chart or overlay.
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from k8slint.core.objects import File
from k8slint.core.results import Gap, Problem
from k8slint.engine.check.review import Review
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.syntax.documents import decode, documents_in, parse
from k8slint.inputs.syntax.locations import line_at
from k8slint.inputs.syntax.manifests import MANIFEST_ENDINGS
from k8slint.inputs.system.limits import Unreadable
from k8slint.inputs.system.workspace import Workspace

_PROGRAM_ERROR = re.compile(r"`[^`]+` failed: .*", re.DOTALL)
# Helm starts the path of a template with the chart's name, which may differ from its folder's name.
_TEMPLATE = re.compile(r"[^\s(\"]*/(templates/[^\s:)\"]+)(?::(\d+))?")
_LINE_OF_OUTPUT = re.compile(r"yaml: line (\d+)")


class Failures(NamedTuple):
    errors: list[Problem]
    # These are the gaps that no error explains.
    gaps: list[Gap]


def failures_of(review: Review, edited: Sequence[str]) -> Failures:
    """`edited` has the real paths of the files that the user has edited, the most recent first."""
    workspace = review.inventory.run.workspace
    deployments = {
        failure: unit.deployment
        for unit in review.inventory.units
        if unit.deployment
        for failure in (*unit.output.errors, *(gap.reason for gap in unit.output.gaps))
    }
    errors = []
    gaps = []
    for error in review.result.errors:
        deployment = deployments.get(error)
        errors.append(_located(error, deployment, edited, workspace) if deployment else error)
    for gap in review.result.skipped:
        # A chart that fails for lack of a value is a gap, but the user's edit may be the cause.
        deployment = deployments.get(gap.reason) if _PROGRAM_ERROR.search(gap.reason) else None
        if deployment and not deployment.files.isdisjoint(edited):
            problem = Problem(gap.path, None, gap.reason)
            errors.append(_located(problem, deployment, edited, workspace))
        else:
            gaps.append(gap)
    return Failures(errors, gaps)


def _located(
    error: Problem, deployment: Deployment, edited: Sequence[str], workspace: Workspace
) -> Problem:
    failure = _PROGRAM_ERROR.search(error.message)
    # An error that names no file is at the deployer, or has no line.
    is_located = error.line and workspace.real(error.path or "") in deployment.files
    if failure is None or is_located:
        return error
    message = failure[0]
    files = deployment.files
    suspects = [path for path in edited if path in files]
    named = [path for path in sorted(files) if os.path.basename(path) in message]
    culprits = (
        *_templates_named_by(message, files),
        *_syntax_errors([path for path in named if "/templates/" not in f"/{path}"], workspace),
        *(Problem(path, None, error.message) for path in suspects),
    )
    return next(iter(culprits), error)


def _templates_named_by(message: str, files: Collection[str]) -> Iterator[Problem]:
    """Yield the templates in one of Helm's messages. The last one with a line has the mistake."""
    matches = sorted(_TEMPLATE.finditer(message), key=lambda match: bool(match[2]))
    for match in reversed(matches):
        folders = match[0].partition(":")[0].split("/")
        if paths := sorted(path for path in files if f"/{path}".endswith(f"/{match[1]}")):
            # A chart and its subcharts can each have a template of this name.
            path = min(
                paths, key=lambda path: len(set(path.split("/")).symmetric_difference(folders))
            )
            line = match[2] or next(iter(_LINE_OF_OUTPUT.findall(message)), 1)
            yield Problem(path, int(line), message)


def _syntax_errors(paths: Sequence[str], workspace: Workspace) -> Iterator[Problem]:
    for path in (path for path in paths if path.endswith(MANIFEST_ENDINGS)):
        file = File(path, decode(workspace.read_or_empty(path)))
        try:
            for document in documents_in(file):
                parse(document, is_strict=False)
        except Unreadable as error:
            yield Problem(path, line_at(file, error.offset)[0], error.message)
