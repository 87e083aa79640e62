"""`--fix` and `--diff`: edits are drafted, checked by linting the drafts, and only then written."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from k8slint.core.findings import Fix, Severity
from k8slint.core.results import FixOutcome, Problem, Result
from k8slint.core.settings import Settings
from k8slint.core.values import Fields
from k8slint.engine.check.diagnostics import Item, name_of
from k8slint.engine.check.review import Review, proved_values, review
from k8slint.engine.fixes.edits import Change, Draft, change_for
from k8slint.engine.plugins.registry import Registry
from k8slint.inputs.syntax.editing import CannotEdit
from k8slint.inputs.system import drafts
from k8slint.inputs.system.paths import real, relative
from k8slint.inputs.system.writing import ChangedMeanwhile, write_atomically

_MOST_ROUNDS = 30


@dataclass(slots=True)
class Fixer:
    settings: Settings
    registry: Registry
    unsafe: bool
    # By path: as on disk, and as drafted.
    before: dict[str, bytes] = field(default_factory=dict)
    after: dict[str, bytes] = field(default_factory=dict)
    _done: list[tuple[FixOutcome, Sequence[str]]] = field(default_factory=list)
    # Why a finding was left, by its fingerprint.
    _left: dict[str, str] = field(default_factory=dict)

    def run(self, write: bool) -> Result:
        """The findings that stand afterwards: all of them, if nothing is written."""
        first = current = self._review({})
        for _ in range(_MOST_ROUNDS):
            with drafts.reading(self.after):
                batch, files = self._draft(current)
            if not batch:
                break
            contents = {path: new for path, (_, new) in files.items()}
            trial = self._review(self.after | contents)
            if faults := dict(_faults(batch, current, trial)):
                self._left |= faults
                continue
            self.before = {path: old for path, (old, _) in files.items()} | self.before
            self.after |= contents
            self._done += [
                (_outcome(item, "fixed"), change.paths) for item, change in batch.items()
            ]
            current = trial
        rest = list(self._rest(current))
        failures = dict(self._write()) if write else {}
        if failures:
            current = self._review({})
        done = []
        for outcome, paths in self._done:
            reason = next((failures[path] for path in paths if path in failures), "")
            done.append(replace(outcome, state="left", reason=reason) if reason else outcome)
        result = (current if write else first).result
        errors = (*result.errors, *(Problem(path, None, why) for path, why in failures.items()))
        outcomes = sorted([*done, *rest], key=lambda each: (each.location.path, each.location.line))
        return replace(
            result,
            fixes=tuple(outcomes),
            errors=errors,
            exit_status=2 if errors else result.exit_status,
        )

    def _review(self, contents: Mapping[str, bytes]) -> Review:
        with drafts.reading(contents):
            return review(self.settings, self.registry)

    def _fix_of(self, item: Item) -> Fix | None:
        fix = item.raised.finding.fix
        return fix if fix and fix.edits and (self.unsafe or not fix.risk) else None

    def _draft(
        self, current: Review
    ) -> tuple[dict[Item, Change], Mapping[str, tuple[bytes, bytes]]]:
        # Safe fixes go first, since they may leave nothing for an unsafe one to decide.
        for is_risky in (False, True):
            changes = {}
            for item in current.shown:
                fix = self._fix_of(item)
                if fix and bool(fix.risk) == is_risky and item.fingerprint not in self._left:
                    try:
                        changes[item] = change_for(fix, self.settings)
                    except CannotEdit as reason:
                        self._left[item.fingerprint] = str(reason)
            self._left |= dict(self._disputed(changes))
            draft, batch, made = Draft(), {}, set()
            for item, change in changes.items():
                try:
                    if item.fingerprint not in self._left and (
                        change.signature in made or draft.add(change)
                    ):
                        batch[item] = change
                        made.add(change.signature)
                except CannotEdit as reason:
                    self._left[item.fingerprint] = str(reason)
            if batch:
                return batch, draft.files()
        return {}, {}

    def _disputed(self, changes: Mapping[Item, Change]) -> Iterator[tuple[str, str]]:
        """A base is edited only if all that use it want that, even those outside this run."""
        shared = {item: change for item, change in changes.items() if item.target.identity}
        if not shared:
            return
        settings = self.settings
        paths = {path for change in shared.values() for path in change.paths}
        files = {os.path.abspath(path) for item in shared for path in item.target.files}
        around = relative(os.path.commonpath([os.path.dirname(path) for path in files]))
        scope = (*(settings.configured_paths or (settings.root,)), around)
        users = review(
            replace(settings, paths=tuple(paths), changed=True, configured_paths=scope),
            self.registry,
        )
        wanted_by: dict[object, set[str]] = {}
        for item in users.standing:
            try:
                if fix := item.raised.finding.fix:
                    wanted_by.setdefault(change_for(fix, settings).signature, set()).add(
                        item.target.name
                    )
            except CannotEdit:
                continue
        for item, change in shared.items():
            agreed = {item.target.name, *wanted_by.get(change.signature, ())}
            others = [
                target.name
                for target in users.inventory.targets
                if target.name not in agreed and target.files.intersection(map(real, change.paths))
            ]
            if others:
                yield item.fingerprint, f"{others[0]} uses {change.paths[0]} differently"

    def _rest(self, current: Review) -> Iterator[FixOutcome]:
        items = [item for item in current.shown if self._fix_of(item)]
        values = proved_values(items, self.settings, lambda _: True)
        for item in items:
            reason = self._left.get(item.fingerprint, "it kept meeting other fixes")
            if item in values:
                yield _outcome(item, "values", values=values[item])
            else:
                yield _outcome(item, "left", reason)

    def _write(self) -> Iterator[tuple[str, str]]:
        for path, content in self.after.items():
            try:
                write_atomically(path, content, expected=self.before[path])
            except ChangedMeanwhile:
                yield path, "changed while it was being checked, and so was not written"
            except OSError as error:
                yield path, f"cannot be written: {error.strerror}"


def _faults(
    batch: Mapping[Item, Change], before: Review, after: Review
) -> Iterator[tuple[str, str]]:
    """The fixes of a batch that did not cure their finding, or that brought another."""
    if set(map(_unplaced, after.result.errors)) - set(map(_unplaced, before.result.errors)):
        survivors = {target.name for target in after.inventory.targets}
        lost = [item for item in batch if item.target.name not in survivors]
        yield from ((item.fingerprint, "the result would not build") for item in lost or batch)
        return
    expected = Counter(item.identity for item in before.items if item not in batch)
    fixed = {item.identity: item for item in batch}
    rank = {item.identity: item.raised.severity for item in before.items}
    standing = set(after.standing)
    for item in after.items:
        expected[item.identity] -= 1
        level, rule = item.raised.severity, item.raised.rule.name
        is_new = expected[item.identity] < 0 or level > rank[item.identity]
        if is_new and item.identity in fixed:
            yield fixed[item.identity].fingerprint, "the edit would not cure it"
        # One that has a fix of its own was only hidden by the mistake, and is next in line.
        elif (
            is_new
            and level >= Severity.WARNING
            and item in standing
            and not item.raised.finding.fix
        ):
            names = {item.identity.object, *item.others}
            near = [each for each in batch if names & {each.identity.object, *each.others}]
            reason = f"it would bring `{rule}` to light: {item.raised.finding.message}"
            yield from ((each.fingerprint, reason) for each in near or batch)


def _unplaced(problem: Problem) -> Problem:
    return replace(problem, line=None)


def _outcome(item: Item, state: str, reason: str = "", values: Fields | None = None) -> FixOutcome:
    finding = item.raised.finding
    title, risk = (finding.fix.title, finding.fix.risk) if finding.fix else ("", "")
    subject, rule = name_of(finding.place.subject), item.raised.rule.name
    return FixOutcome(
        rule, subject, item.location, title, state, risk, reason, values, item.target.name
    )
