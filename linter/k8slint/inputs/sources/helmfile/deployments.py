"""Expands the Helmfiles that were found into the releases of each environment."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from k8slint.core.objects import Place
from k8slint.core.results import Gap, InputError, Problem
from k8slint.core.values import mapping, merged, sequence
from k8slint.core.wording import listed
from k8slint.inputs.sources.deployments import Deployment, in_environment, with_failure
from k8slint.inputs.sources.derived import written_at
from k8slint.inputs.sources.go_templates.batching import Task, gather, run_task
from k8slint.inputs.sources.helm.layout import CHART_FILE
from k8slint.inputs.sources.helm.values import undotted
from k8slint.inputs.sources.helmfile.host import FilesRead
from k8slint.inputs.sources.helmfile.parts import included_names
from k8slint.inputs.sources.helmfile.releases import release_deployment, with_reads
from k8slint.inputs.sources.helmfile.selectors import selectors_of
from k8slint.inputs.sources.helmfile.shapes import has_usual_name
from k8slint.inputs.sources.helmfile.states import (
    DEFAULT_ENVIRONMENT,
    Stack,
    State,
    load_state,
    nested_files,
    values_of,
)
from k8slint.inputs.sources.remotes import mapped_folder
from k8slint.inputs.sources.renderers import GapFound, Unloaded
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode

_MAX_DEPTH = 10


def releases_of(found: Sequence[Deployment], run: Run) -> list[Deployment]:
    """Return the releases of each Helmfile that no other one includes.

    Helmfiles that include each other are all kept, so that the cycle is reported.
    """
    expansions = [_ExpandedHelmfile(helmfile, run) for helmfile in found]
    results = run_task(gather(expansion.releases() for expansion in expansions), run)
    kept = {
        expansion: releases
        for expansion, releases in zip(expansions, results, strict=True)
        if all(
            other.found.path in expansion.included
            for other in expansions
            if expansion.found.path in other.included
        )
    }
    deployments = [release for releases in kept.values() for release in releases]
    return [*deployments, *_mistyped_environments(list(kept), run)]


def _mistyped_environments(
    expansions: Sequence["_ExpandedHelmfile"], run: Run
) -> Iterator[Deployment]:
    """Yield an error for each environment that the configuration names and no Helmfile has."""
    settings = run.settings
    project = settings.config_folder or "."
    is_whole = not settings.paths or any(
        run.workspace.is_within(project, p) for p in settings.paths
    )
    names = settings.helmfile.environments if settings.helmfile and expansions else ()
    for name in names:
        is_loaded = any(name == other for each in expansions for _, other in each.loaded)
        # Another folder may have the environment, but a run that has none of them checks nothing.
        if is_loaded or (not is_whole and any(each.loaded for each in expansions)):
            continue
        declared = dict.fromkeys(other for each in expansions for other in each.declared)
        message = (
            f"`helmfile.environments` in the configuration names `{name}`, but no Helmfile has "
            f"that environment; use {listed([*declared] or [DEFAULT_ENVIRONMENT], 'or')}"
        )
        first = expansions[0].found
        yield replace(first, environment=name, errors=(Problem(first.name, None, message),))


@dataclass(eq=False)
class _ExpandedHelmfile:
    """Expands one Helmfile, with the files that it includes."""

    found: Deployment
    run: Run
    included: set[str] = field(default_factory=set)
    switched_off: set[str] = field(default_factory=set)
    declared: list[str] = field(default_factory=list)
    # The path and the environment of each file that was deployed, or that failed to load.
    loaded: set[tuple[str, str]] = field(default_factory=set)
    # The same for the environments that nested files have on their own, with their selectors.
    wanted: dict[tuple[str, str], Sequence[str]] = field(default_factory=dict)

    def releases(self) -> Task[list[Deployment]]:
        settings = self.run.settings.helmfile
        self.declared = yield from _declared(self._state(self.found.name, DEFAULT_ENVIRONMENT))
        configured = settings.environments if settings else ()
        # If a file declares other environments, `default` is rarely meant to be deployed.
        names = configured or self.declared or [DEFAULT_ENVIRONMENT]
        states = [self._state(self.found.name, name) for name in names]
        releases: list[Deployment] = []
        empty = []
        while states:
            tasks = (self._releases(state, (), bool(state.overrides)) for state in states)
            for state, own in zip(states, (yield from gather(tasks)), strict=True):
                releases += own
                empty += [] if own else [state]
            states = [
                self._state(*key, selectors)
                for key, selectors in self.wanted.items()
                if key not in self.loaded and not configured
            ]
            self.loaded.update((state.path, state.environment) for state in states)
        if releases and not (configured or self.declared):
            empty = [state for state in empty if state.path != self.found.name]
        releases += [self._nothing(state, "") for state in empty]
        # One release claims the values files that deploy nothing, so that they are not listed.
        unused = self.switched_off.difference(*(release.files for release in releases))
        claims = [
            replace(first, requested_paths=(*first.requested_paths, *sorted(unused)))
            for first in releases[:1]
        ]
        return claims + releases[1:]

    def _state(self, path: str, environment: str, selectors: Sequence[str] = ()) -> State:
        settings = self.run.settings.helmfile
        values = undotted(settings.state_values, {}, True) if settings else {}
        reads = FilesRead(
            self.run,
            os.path.dirname(self.found.name) or ".",
            included=self.included,
            switched_off=self.switched_off,
        )
        return State(path, environment, reads, values, selectors)

    def _helmfile(self, state: State) -> Deployment:
        """Return the deployment that represents the whole file in the state's environment."""
        name = state.environment
        environment = None if name == DEFAULT_ENVIRONMENT else name
        # A Helmfile that is run with `--file` is often named for its cluster.
        if not has_usual_name(self.found.name, self.run.workspace):
            name = in_environment(self.found.name, environment)
        return replace(
            self.found,
            name=in_environment(state.path, environment),
            environment=environment,
            destination=name,
            generator=self.found.name,
        )

    def _nothing(self, state: State, selectors: str) -> Deployment:
        if selectors:
            reason = f"no release matches the selector {selectors}"
        elif state.environment in (DEFAULT_ENVIRONMENT, *state.declared):
            reason = f"the Helmfile installs no release in the environment `{state.environment}`"
        else:
            reason = f"the Helmfile does not have the environment `{state.environment}`"
        gap = Gap(state.path, reason, "generates-nothing")
        return with_reads(
            replace(self._helmfile(state), destination=None, gaps=(gap,)), state.reads
        )

    def _releases(
        self, state: State, ancestors: tuple[str, ...], is_given_values: bool
    ) -> Task[list[Deployment]]:
        helmfile = self._helmfile(state)
        try:
            if state.path in ancestors or len(ancestors) > _MAX_DEPTH:
                raise InputError(
                    "this Helmfile includes itself, or `helmfiles` are nested too deeply",
                    state.path,
                )
            declared = yield from _load(state)
            self.included.update(state.reads.files)
            if ancestors and not is_given_values:
                for name in declared or [DEFAULT_ENVIRONMENT]:
                    self.wanted.setdefault((state.path, name), state.selectors)
            is_known = state.environment in (DEFAULT_ENVIRONMENT, *declared)
            if not (is_known or (is_given_values and not declared)):
                return []
            tasks = []
            for path, entry in nested_files(state):
                child = yield from _nested_state(path, entry, state)
                is_given = is_given_values or bool(entry.at("values").value or child.of_environment)
                tasks.append(self._releases(child, (*ancestors, state.path), is_given))
        except (GapFound, InputError) as error:
            self.loaded.add((state.path, state.environment))
            unloaded = _claim_charts(state)
            self.included.update(state.reads.files, unloaded.files)
            failed = replace(with_failure(helmfile, error), renderers=(unloaded,))
            return [with_reads(failed, state.reads)]
        self.loaded.add((state.path, state.environment))
        listed_releases = [release for release in state.items("releases") if mapping(release.value)]
        own = yield from gather(release_deployment(at, state, helmfile) for at in listed_releases)
        nested = yield from gather(tasks)
        releases = [*filter(None, own), *(release for result in nested for release in result)]
        if state.selectors and not releases:
            return [self._nothing(state, listed([f"`{s}`" for s in state.selectors], "or"))]
        return releases


def _declared(state: State) -> Task[list[str]]:
    """Return the environments that a file declares, even if the rest of it does not load."""
    state = State(state.path, state.environment, state.reads, state.overrides)
    with suppress(InputError, GapFound):
        yield from load_state(state, only_environments=True)
    return state.declared


def _load(state: State) -> Task[list[str]]:
    """Load a file and return its environments. It need not load in one that it does not have."""
    try:
        yield from load_state(state)
    except (InputError, GapFound):
        declared = yield from _declared(state)
        if not declared or state.environment in (DEFAULT_ENVIRONMENT, *declared):
            raise
        return declared
    return state.declared


def _nested_state(path: str, entry: Place, parent: State) -> Task[State]:
    reads = parent.reads.copy()
    passed = yield from values_of(
        Stack((entry,)).items("values"), replace(parent, reads=reads), None
    )
    selectors = selectors_of(entry, parent.selectors)
    child = State(path, parent.environment, reads, merged(passed, parent.overrides), selectors)
    if keys := sequence(entry.at("inherits").value):
        inherited = (
            written_at(place, {key: value for key, value in place.value.items() if key in keys})
            for place in parent.combined.places
        )
        child.parts.append(Stack(tuple(inherited)))
        child.of_environment = parent.of_environment if "environments" in keys else {}
    return child


def _claim_charts(state: State) -> Unloaded:
    """Claim the charts that a failed Helmfile names, so they are not checked with defaults."""
    run = state.reads.run
    workspace = run.workspace
    nested = included_names(decode(workspace.read_or_empty(state.path)))
    paths = [state.path]
    for name in nested:
        matches = state.reads.matches(workspace.relative(os.path.join(state.folder, name)))
        # A pattern often matches Helmfiles that also work alone, so those are still checked.
        paths += [
            workspace.real(path)
            for path in matches
            if not ("*" in name and has_usual_name(path, workspace))
        ]
    files = list(filter(workspace.is_file, paths))
    source = "\n".join(decode(workspace.read_or_empty(path)) for path in files)
    names = re.findall(r"""(?m)^[\s-]*chart:\s*["']?([\w./-]+)""", source)
    folders = {mapped_folder(run, [name]) or workspace.real(state.folder, name) for name in names}
    charts = [folder for folder in folders if workspace.is_file(folder, CHART_FILE)]
    return Unloaded(files, [*files, *charts], workspace, roots=charts)
