"""The quick fixes of a finding: the edits of `--fix`, and a comment that suppresses it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from lsprotocol import types as lsp

from k8slint.core.objects import Location
from k8slint.core.results import Diagnostic, Replacement, Suggestion
from k8slint.engine.check.review import Review, review
from k8slint.engine.command import Command
from k8slint.engine.fixes.fixing import Fixer
from k8slint.engine.fixes.lines import lines_of
from k8slint.engine.fixes.suggestions import with_suggestions
from k8slint.inputs.syntax.documents import decode
from k8slint.reports.terminal import printable
from k8slint.server.checks import Check
from k8slint.server.diagnostics import Shown

# Confirming an action takes another check, so a large selection gets actions for only a few.
_MOST_FINDINGS = 5


def actions_at(
    check: Check, path: str, selection: lsp.Range, has_versions: bool
) -> list[lsp.CodeAction]:
    """`has_versions` says whether the editor can refuse an edit to a buffer that has changed."""
    command, done = check.command, check.review
    if not (command and done):
        return []
    lines = range(selection.start.line, selection.end.line + 1)
    selected = [
        (shown, *shown.finding)
        for shown in check.shown
        if shown.finding and shown.path == path and shown.diagnostic.range.start.line in lines
    ]
    fixes = []
    suppressions = []
    for shown, index, location in selected[:_MOST_FINDINGS]:
        fix, comment = command.shared.once(
            ("quick fixes", index, location),
            partial(_confirmed_edits, command, done, index, location),
        )
        if fix:
            title = (
                f"Unsafe fix: {fix.title} (risk: {fix.risk})" if fix.risk else f"Fix: {fix.title}"
            )
            edit = _workspace_edit(fix.replacements, check, has_versions)
            fixes.append(_action(command.shared.secrets.mask(title), shown, edit, not fix.risk))
        if comment:
            title = f"Suppress {shown.diagnostic.code} with a comment"
            suppressions.append(
                _action(title, shown, _workspace_edit([comment], check, has_versions), False)
            )
    # Two findings on one line can have the same action.
    actions = {repr((action.title, action.edit)): action for action in (*fixes, *suppressions)}
    return list(actions.values())


def _confirmed_edits(
    command: Command, done: Review, index: int, location: Location
) -> tuple[Suggestion | None, Replacement | None]:
    finding = done.result.findings[index]
    proved = Fixer(command, review, unsafe=True).proved_changes(done, [finding])
    fix = with_suggestions(done, proved, is_published=False).findings[index].suggestion
    return fix, next(_suppressions(command, done, finding, location), None)


def _suppressions(
    command: Command, done: Review, finding: Diagnostic, edit_at: Location
) -> Iterator[Replacement]:
    """Yield the comments that hide a finding and break nothing, the nearest first."""
    workspace = command.workspace
    for path, number in dict.fromkeys((at.path, at.line) for at in (edit_at, finding.location)):
        if not workspace.is_file(path) or path.endswith(".json"):
            continue
        lines = lines_of(decode(workspace.read_or_empty(path))) or [""]
        number = min(number, len(lines))
        old = lines[number - 1]
        ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
        lines[number - 1] = new = _comment_above(old, finding.rule) + ending + old
        drafts = {**workspace.drafts, workspace.real(path): "".join(lines).encode()}
        trial = review(replace(command, workspace=workspace.with_drafts(drafts)))
        if _only_hides(finding.rule, done, trial):
            yield Replacement(path, number, (old,), (new,))


def _comment_above(line: str, rule: str) -> str:
    indent = line[: len(line) - len(line.lstrip(" \t"))]
    # `{{-` would join its output to the end of a YAML comment.
    if line.lstrip().startswith("{{-"):
        return f"{indent}{{{{- /* k8slint: ignore[{rule}] */}}}}"
    return f"{indent}# k8slint: ignore[{rule}]"


def _only_hides(rule: str, before: Review, after: Review) -> bool:
    def outcome(done: Review) -> object:
        found = sorted(match.fingerprint for match in done.evaluation.matches)
        return found, done.result.summary.objects, len(done.result.errors)

    def suppressed(done: Review) -> int:
        return sum(match.rule.name == rule for match in done.acceptance.suppressed)

    return outcome(before) == outcome(after) and suppressed(after) > suppressed(before)


def _action(title: str, shown: Shown, edit: lsp.WorkspaceEdit, is_safe: bool) -> lsp.CodeAction:
    return lsp.CodeAction(
        title=printable(title),
        kind=lsp.CodeActionKind.QuickFix,
        diagnostics=[shown.diagnostic],
        is_preferred=is_safe,
        edit=edit,
    )


def _workspace_edit(
    replacements: Sequence[Replacement], check: Check, has_versions: bool
) -> lsp.WorkspaceEdit:
    texts = check.texts
    edits: dict[str, list[lsp.TextEdit]] = {}
    for part in replacements:
        path = check.workspace.real(part.path)
        lines = texts.text(path).range_of_lines(part.line, len(part.old))
        edits.setdefault(path, []).append(lsp.TextEdit(lines, "".join(part.new)))
    if not has_versions:
        return lsp.WorkspaceEdit(changes={texts.uri(path): own for path, own in edits.items()})
    changes = []
    for path, own in edits.items():
        version = texts.version(path)
        document = lsp.OptionalVersionedTextDocumentIdentifier(uri=texts.uri(path), version=version)
        changes.append(lsp.TextDocumentEdit(document, own))
    return lsp.WorkspaceEdit(document_changes=changes)
