"""Compares the Git revision that a source asks for with the commit that is checked out."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from k8slint.inputs.system.git import COMMIT_HASH, answer
from k8slint.inputs.system.programs import ProgramFailed

Relation = Literal["same", "other", "unclear"]

# In a pull request, GitHub Actions and GitLab CI name the branch that it will be merged into.
_BASE_BRANCH_VARIABLES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
_MAIN_BRANCHES = ("main", "master")
_RANGE = re.compile(r"[*~^<>=| ]|^v?\d+(?:\.\d+)?\.[xX]")
_VERSION = re.compile(r"\d+\.\d+\.\d+")


class Revisions:
    """The branches and tags of one checkout. `top` is None for a folder that is not in Git."""

    def __init__(self, top: Path | None) -> None:
        self._top = top

    def relation_to(self, revision: str, newest: Callable[[Sequence[str], str], str]) -> Relation:
        """Return whether a revision is the checked commit, or a branch that will receive it.

        `newest` returns the newest of some tags that is in a version range.
        """
        branch = revision.removeprefix("refs/heads/")
        if branch in ("", "HEAD", *_MAIN_BRANCHES):  # These need no call to Git.
            return "same"
        if branch in (self._current, self._default, self._base):
            return "same"
        tags = {
            name.removeprefix("refs/tags/"): commit
            for name, commit in self._commits.items()
            if name.startswith("refs/tags/")
        }
        tag = revision.removeprefix("refs/tags/")
        if tag in tags or tag != revision:
            is_same = tags.get(tag) == self._head
        elif commit := self._tip_of(branch):
            return "same" if commit == self._head else self._relation_to_branch(commit)
        elif COMMIT_HASH.fullmatch(revision):
            is_same = self._head.startswith(revision)
        elif _RANGE.search(revision):
            is_tagged = self._head in tags.values()
            is_same = is_tagged and tags.get(newest(list(tags), revision)) == self._head
        elif _VERSION.search(revision):  # A shallow checkout has no tags.
            is_same = False
        else:
            return self._relation_to_branch("")
        return "same" if is_same else "other"

    def _relation_to_branch(self, tip: str) -> Relation:
        """Return "other" if the checked commit is clearly meant for a different branch."""
        main_branches = list(filter(None, (self._default, *_MAIN_BRANCHES)))
        if self._base or self._current in main_branches:
            return "other"
        main_tip = next(filter(None, map(self._tip_of, main_branches)), "")
        if tip and main_tip and self._commits_since(main_tip) < self._commits_since(tip):
            return "other"  # The current branch started from the main one.
        return "unclear"

    def _commits_since(self, commit: str) -> int:
        return int(self._ask("rev-list", "--count", f"{commit}..HEAD") or 0)

    def _tip_of(self, branch: str) -> str:
        names = (f"refs/remotes/origin/{branch}", f"refs/heads/{branch}", branch)
        return next(filter(None, map(self._commits.get, names)), "")

    @cached_property
    def _commits(self) -> dict[str, str]:
        """Map the full name of each branch and tag to its commit."""
        lines = map(str.split, self._ask("show-ref", "--dereference").split("\n"))
        # An annotated tag is listed a second time, with `^{}` and the commit that it points to.
        return {line[1].removesuffix("^{}"): line[0] for line in lines if len(line) == 2}

    @cached_property
    def _head(self) -> str:
        return self._ask("rev-parse", "--verify", "HEAD")

    @cached_property
    def _current(self) -> str:
        return self._ask("symbolic-ref", "HEAD").removeprefix("refs/heads/")

    @cached_property
    def _default(self) -> str:
        remote = "refs/remotes/origin/"
        return self._ask("symbolic-ref", f"{remote}HEAD").removeprefix(remote)

    @cached_property
    def _base(self) -> str:
        return next(filter(None, map(os.environ.get, _BASE_BRANCH_VARIABLES)), "")

    def _ask(self, *arguments: str) -> str:
        """Return what Git prints, or an empty string if it fails or is not installed."""
        if self._top:
            with suppress(ProgramFailed):
                return answer(self._top, *arguments, is_ours=False)
        return ""
