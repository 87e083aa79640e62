"""Works out which chart each Helm command of a repository installs, and with which values files."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from k8slint.core.objects import File
from k8slint.core.values import UNKNOWN
from k8slint.inputs.sources.helm.file_names import NOT_AN_ENVIRONMENT, SHARED
from k8slint.inputs.sources.helm.fitting import LocalCharts
from k8slint.inputs.sources.helm.layout import CHART_FILE, holds_object, is_encrypted
from k8slint.inputs.sources.pipelines.commands import HelmCommand, helm_commands
from k8slint.inputs.sources.pipelines.paths import (
    Expansion,
    expansions,
    matches,
    pattern_in,
    working_folders,
)
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system import gitignore

_REMOTE = re.compile(r"\w+://.+|[\w-]+/[^/]+(?<!\.tgz)")
_VALUES_FILE = re.compile(r".*\.(?:ya?ml|json)(?:\.\w+)?")


class Install(NamedTuple):
    """One release that a command may create. A command with a wildcard has several."""

    command: HelmCommand
    release: str
    # The chart as the command names it.
    reference: str
    # The chart of the repository that it installs, if any.
    chart: str | None
    is_remote: bool
    values: Expansion

    @property
    def files(self) -> list[str]:
        return list(filter(None, self.values.paths))


def installs_in(
    files: Sequence[File], seen: Sequence[str], charts: LocalCharts, run: Run
) -> Iterator[Install]:
    """Yield what the commands in these files install. Wildcards match only the `seen` files."""
    finder = _Finder(dict.fromkeys(filter(_VALUES_FILE.fullmatch, seen)), charts, run)
    for file in files:
        for command in helm_commands(file):
            yield from finder.installs_of(command)


class _Finder(NamedTuple):
    paths: dict[str, None]
    charts: LocalCharts
    run: Run

    def installs_of(self, command: HelmCommand) -> list[Install]:
        """Return the installs for the working folder in which most of the paths exist."""
        words = command.positional
        if not words:
            return []
        # A variable among the arguments may hold options, so the chart is not always the second.
        known = [index for index, word in enumerate(words) if not UNKNOWN.fullmatch(word)]
        like_paths = [index for index in known if "/" in words[index] or words[index] == "."]
        index = next(iter(like_paths or [index for index in known if index]), len(words) > 1)
        release, reference = words[index - 1] if index else "", words[index]
        best: list[Install] = []
        best_score = -1
        for folder in working_folders(command, self.run.workspace):
            named = self._named_charts(command, reference, folder)
            found = list(self._in_folder(command, release, reference, folder, named))
            score = bool(named) + max((len(install.files) for install in found), default=0)
            if score > best_score:
                best, best_score = found, score
        return best

    def _named_charts(
        self, command: HelmCommand, reference: str, folder: str
    ) -> dict[str, Mapping[str, str]]:
        if command.last("--repo") or UNKNOWN.fullmatch(reference):
            return {}
        pattern = pattern_in(folder, reference)
        if not UNKNOWN.search(pattern):
            pattern = self.run.workspace.real(pattern)
        return dict(matches(pattern, self.charts.charts, {}))

    def _in_folder(
        self,
        command: HelmCommand,
        release: str,
        reference: str,
        folder: str,
        named: Mapping[str, Mapping[str, str]],
    ) -> Iterator[Install]:
        workspace = self.run.workspace
        written = (path.removeprefix("secrets://") for path in command.all("--values"))
        # A path that is only a variable says nothing about the file.
        patterns = [
            pattern_in(folder, "?" if UNKNOWN.fullmatch(path) else path) for path in written
        ]
        patterns = [path if UNKNOWN.search(path) else workspace.real(path) for path in patterns]
        paths = self.paths | {path: None for path in patterns if self._is_readable(path, command)}
        if any(gitignore.covers(workspace, self.run.excluded, path) for path in patterns):
            return
        for chart, variables in named.items():
            for values in expansions(patterns, paths, variables, partial(self._may_match, chart)):
                install = Install(command, release, reference, chart, False, values)
                # A variable that is only in the chart's path does not say which chart is meant.
                is_tied = any(f".{name})" in path for name in variables for path in patterns)
                files = install.files
                if not variables or (
                    files and (is_tied or self.charts.best_for(files, named) == [chart])
                ):
                    yield install
        local = pattern_in(folder, reference)
        if named or workspace.is_file(local, CHART_FILE):
            return
        is_remote = bool(command.last("--repo")) or bool(
            _REMOTE.fullmatch(reference)
            and not workspace.is_folder(pattern_in(folder, reference.partition("/")[0]))
        )
        for values in expansions(patterns, paths, {}, partial(self._may_match, None)):
            if files := list(filter(None, values.paths)):
                chart_path = self._chart_by_keys(reference, files)
                yield Install(command, release, reference, chart_path, is_remote, values)

    def _is_readable(self, path: str, command: HelmCommand) -> bool:
        workspace = self.run.workspace
        return (
            not path.startswith("../") or bool(workspace.repository_of(command.file.path))
        ) and (workspace.is_file(path) and workspace.may_read(path, command.file.path))

    def _chart_by_keys(self, reference: str, files: Sequence[str]) -> str | None:
        """Return the local chart that a packaged, published or unknown chart is made from."""
        name = os.path.basename(reference.rstrip("/")).lower()
        name = re.sub(r"(?<=.)-v?(?:[\d*]|\$\().*\.tgz$|\.tgz$|[:@].*", "", name)
        among = [chart for chart in self.charts.charts if name in self.charts.names_of(chart)]
        is_unknown = UNKNOWN.search(name) or name in (".", "..")
        best = self.charts.best_for(files, None if is_unknown else among)
        return best[0] if len(best) == 1 else None

    def _may_match(self, chart: str | None, path: str) -> bool:
        """Return whether a wildcard may stand for a file."""
        content = self.run.workspace.read_or_empty(path)
        folder, name = os.path.split(path)
        stem = re.sub(r"^values[-._]|\.\w+$", "", name.partition(".y")[0])
        names = stem, os.path.basename(folder)
        if holds_object(content) or is_encrypted(content) or name == CHART_FILE:
            return False
        if any(map(SHARED.fullmatch, names)) or NOT_AN_ENVIRONMENT.search(stem):
            return False
        if name == "values.yaml" and (folder or ".") in self.charts.charts:
            return False
        keys = self.charts.keys_in(path)
        return not (chart and keys) or self.charts.share(chart or "", keys) >= 0.5
