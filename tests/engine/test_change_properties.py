"""In seeded random repositories, `--since` and the hook agree with two cold full runs."""

import os
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

import k8slint
from k8slint.core.results import name_of
from k8slint.core.settings import CollectSettings, Settings
from k8slint.engine.check.review import review
from k8slint.engine.config.setup import command_for, configured
from k8slint.inputs.system.workspace import Workspace
from platforms import Platform
from repositories import SEEDS, Repository
from support import commit, git, need, write

# While this rule's notes are shown, a comparison checks every cluster, and so cannot miss one.
IGNORED = ("unused-suppression",)


class FullRun:
    """The findings of a run without the cache, before those of several targets are merged."""

    def __init__(self):
        settings = Settings(CollectSettings(cache=False), ignore=IGNORED)
        done = review(command_for(Workspace(), configured(Workspace(), settings, True, "note")))
        self.result, self.matches = done.result, done.acceptance.standing
        self.objects = {
            (place_of(obj, cluster.owner_of(obj)), name_of(obj))
            for cluster in done.evaluation.clusters
            for kind in cluster.catalog.kinds
            for obj in cluster.catalog.all(kind)
        }
        self.budgets_with_pods = {
            (place_of(budget.object, cluster.owner_of(budget.object)), name_of(budget.object))
            for cluster in done.evaluation.clusters
            for budget in cluster.budgets
            if cluster.selected_by(budget).pods
        }

    def warnings_about_lost_pods(self, before):
        """Yield the notes that a comparison may raise, because their PDB had pods before."""
        for match in self.matches:
            had_pods = (key_of(match)[-1], subject_of(match)) in before.budgets_with_pods
            if match.rule.name == "pdb-selects-nothing" and had_pods:
                yield replace(match, severity=k8slint.Severity.WARNING), False

    def findings_beyond(self, other, may_be_milder):
        """Yield each finding that the other run lacks, and whether its object may have moved."""
        left = list(other.matches)
        extra = []
        for match in self.matches:
            twins = (old for old in left if key_of(old) == key_of(match))
            if twin := next((old for old in twins if may_be_milder(old, match)), None):
                left.remove(twin)
            else:
                extra.append(match)
        for match in extra:
            namesakes = [old for old in left if key_of(old)[:2] == key_of(match)[:2]]
            was_here = (key_of(match)[-1], subject_of(match)) in other.objects
            is_new_place = all(place != key_of(match)[-1] for place, _ in other.objects)
            has_left = any(
                (key_of(old)[-1], subject_of(old)) not in self.objects
                and (is_new_place or in_one_cluster(old, match))
                for old in namesakes
            )
            yield match, has_left and not was_here


def place_of(obj, target):
    """A group of loose files is renamed when files come and go, so each file counts by itself."""
    return obj.document.file.path if target.loose else target.key


def in_one_cluster(old, new):
    return new.target.cluster and old.target.cluster == new.target.cluster


def subject_of(match):
    return name_of(match.finding.place.subject)


def key_of(match):
    place = place_of(match.finding.place.object, match.target)
    return match.rule.name, match.identity.object, match.identity.key, place


def is_no_worse(old, new):
    return new.severity <= old.severity and new.others <= old.others


def shows(diagnostic, match):
    return (
        diagnostic.rule == match.rule.name
        and subject_of(match) in (diagnostic.object, *diagnostic.other_objects)
        and match.target.name in diagnostic.targets
        and diagnostic.severity >= match.severity
    )


def missing_from(diagnostics, expected):
    wanted = (match for match, may_have_moved in expected if not may_have_moved)
    return [key_of(match) for match in wanted if not any(shows(d, match) for d in diagnostics)]


def unexpected_among(diagnostics, expected):
    targets = {(match.rule.name, match.target.name) for match, _ in expected}
    levels = {(match.rule.name, subject_of(match), match.severity) for match, _ in expected}
    return [
        (each.rule, each.object, each.targets)
        for each in diagnostics
        if (each.rule, each.object, each.severity) not in levels
        or not all((each.rule, name) in targets for name in each.targets)
    ]


def change(random, repository, platform):
    """Make several edits, deletions and moves."""
    old = platform.files()
    for _ in range(random.randint(1, 3)):
        platform.edit()
    write(new := platform.files())
    for path in old.keys() - new.keys():
        os.remove(path)
    for _ in range(random.randint(0, 2)):
        path, content = repository.any_edit()
        if content is None:
            Path(path).unlink(missing_ok=True)
        else:
            write({path: content})
    path = Path(random.choice(sorted(new | repository.files)))
    chance = random.random()
    if chance < 0.15:
        path.unlink(missing_ok=True)
    elif chance < 0.3 and path.exists():
        path.rename(Path(random.choice([".", path.parent]), "moved.yaml"))
    elif chance < 0.4 and path.parent.name and path.parent.exists():
        path.parent.rename(path.parent.with_name("renamed"))


@pytest.mark.parametrize("seed", SEEDS)
def test_new_findings_equal_the_difference_between_two_full_runs(seed, here, monkeypatch):
    need("helm", "kustomize")
    random = Random(seed)
    repository, platform = Repository(random), Platform(random)
    git("init")
    commit(repository.files | platform.files())
    before = FullRun()
    change(random, repository, platform)
    # Git does not track an empty folder, so the hook does not see one.
    for folder in sorted(filter(Path.is_dir, Path().glob("[!.]*/**")), reverse=True):
        if not any(folder.iterdir()):
            folder.rmdir()
    now = FullRun()
    added = list(now.findings_beyond(before, is_no_worse))
    gone = list(before.findings_beyond(now, lambda *_: True))

    options = {"min_severity": "note", "ignore": IGNORED}
    since = k8slint.lint(since="HEAD", **options)
    assert missing_from(since.findings, added) == []
    assert unexpected_among(since.findings, [*added, *now.warnings_about_lost_pods(before)]) == []
    assert unexpected_among(since.comparison.cured, gone) == []
    if (before.result.errors, before.result.skipped) == (now.result.errors, now.result.skipped):
        assert missing_from(since.comparison.cured, gone) == []
    new_errors = {each.message for each in now.result.errors}
    new_errors -= {each.message for each in before.result.errors}
    assert new_errors <= {each.message for each in since.errors}

    git("add", "--all")
    staged = git("diff", "--cached", "--name-only", "--diff-filter=ACMRT").splitlines()
    monkeypatch.setenv("PRE_COMMIT", "1")
    hook = k8slint.lint(staged, changed=True, with_deletions=True, **options)
    assert missing_from(hook.findings, added) == []
    assert new_errors <= {each.message for each in hook.errors}
