"""Turns the Helm commands of pipelines and scripts into deployments."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from k8slint.core.objects import Document, File, Location, Origin, Place, title
from k8slint.core.values import UNKNOWN, unknown
from k8slint.inputs.sources.deployments import Deployment, in_environment, load_or_record
from k8slint.inputs.sources.helm.fetching import RemoteChart, split_reference
from k8slint.inputs.sources.helm.file_names import NOT_DEPLOYED, SHARED, distinctive_parts
from k8slint.inputs.sources.helm.fitting import LocalCharts
from k8slint.inputs.sources.helm.inferred import InferredReleases, inferred
from k8slint.inputs.sources.helm.layout import DEFAULT_NAMESPACE, is_fully_encrypted
from k8slint.inputs.sources.helm.values import Layer, from_option
from k8slint.inputs.sources.helm.with_values import with_release, with_unseen_values
from k8slint.inputs.sources.pipelines.commands import assignments_to
from k8slint.inputs.sources.pipelines.installs import Install, installs_in
from k8slint.inputs.sources.remotes import without_login
from k8slint.inputs.sources.renderers import GapFound, skipped_post_renderer
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.settings_files import as_place

_REPOSITORY = re.compile(
    r"""(?i)helm\S* repo add (?:-\S+ )*["']?([\w.-]+)["']? +["']?([^\s"';]+)"""
)
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9.-]{0,51}[a-z0-9])?")
_HOLDS_VALUES = re.compile(r"(?i)values|overrid|(?:^|[._-])sets?(?:$|[._-])")
_SCALING_OPTION = re.compile(
    r"(?i)(?<![\w-])(?:-f |--values|--set.*(?:replica|autoscal|hpa|pdb|budget|resources))"
)
# Two wildcards multiply, and most of the combinations are then never deployed.
_MOST_RELEASES = 200


class _AtCommand(Origin):
    """Shows every value of a command at its first line, without text, which may have a password."""

    def __init__(self, location: Location) -> None:
        self._location = location

    def locate(self, place: Place) -> Location:
        return self._location


def pipeline_releases(
    files: Sequence[File],
    seen: Sequence[str],
    found: Sequence[Deployment],
    charts: LocalCharts,
    run: Run,
) -> InferredReleases:
    """Return the releases that these files install. `found` has the charts and environments."""
    result = InferredReleases()
    bare = {deployment.path: deployment for deployment in found if deployment.is_bare}
    conventional = {
        (deployment.path, run.workspace.real(deployment.environment_file)): deployment
        for deployment in found
        if deployment.environment_file
    }
    repositories = dict(pair for file in files for pair in _REPOSITORY.findall(file.text))
    installs: dict[object, Install] = {}
    candidates = list(installs_in(files, seen, charts, run))
    counts = Counter(install.command for install in candidates)
    for install in candidates:
        if _is_only_for_tests(install, charts):
            result.for_tests.update(install.files)
        elif reason := _reason_to_list(install, counts[install.command]):
            result.reasons.update(dict.fromkeys(install.files, reason))
        elif _passes_known_values(install):
            sets = [option for option in install.command.options if option[0].startswith("--set")]
            chart = install.chart or install.reference
            installs.setdefault((chart, install.release, install.values.paths, *sets), install)
    keys: set[object] = set()
    for install in installs.values():
        same = (conventional.get((install.chart, path)) for path in reversed(install.files))
        replaced = [environment for environment in same if environment]
        if install.command.may_be_test and any(environment.is_test for environment in replaced):
            continue  # The chart is already checked with the values of its tests.
        environment = _environment_of(install, replaced, charts)
        deployment = _new_deployment(install, bare.get(install.chart or ""), environment, run)
        deployment = _with_unique_key(deployment, keys)
        load = partial(_load, install, repositories, run)
        paths = [*filter(None, [install.chart]), *install.files]
        deployment = load_or_record(deployment, load, run, paths, install.files)
        result.deployments.append(deployment)
        result.replaced.update(replaced)
        if install.chart and not replaced and _is_guess(install):
            result.guesses[deployment] = install.files[-1:] or [install.command.file.path]
    return result


def _is_only_for_tests(install: Install, charts: LocalCharts) -> bool:
    paths = [install.command.file.path, *install.files]
    if install.chart:
        return any(map(charts.is_example, paths))
    return install.command.is_test or any(map(NOT_DEPLOYED.search, paths))


def _reason_to_list(install: Install, count: int) -> str | None:
    command = install.command
    where = f"line {command.line} of {command.file.path} passes it to Helm"
    if count > _MOST_RELEASES:
        return f"{where}, but its variables could match more than {_MOST_RELEASES} sets of files"
    if not (install.chart or install.is_remote):
        return f"{where}, but k8slint cannot tell for which chart"
    if command.is_test or (command.may_be_test and not install.chart):
        return f"{where}, but probably only in a test cluster"
    return None


def _passes_known_values(install: Install) -> bool:
    names = {name for name, _ in install.command.options}
    has_only_options = not names & {"--values", "--reuse-values", "--reset-then-reuse-values"}
    sets_values = any(name.startswith("--set") for name in names)
    return bool(install.files) or (has_only_options and sets_values)


def _is_guess(install: Install) -> bool:
    """Return whether the real command may differ so much that a failed render proves nothing."""
    command = install.command
    has_more_arguments = len(command.positional) > 2
    is_chart_unknown = install.is_remote or UNKNOWN.search(install.reference)
    return bool(install.values.variables or has_more_arguments or is_chart_unknown)


def _environment_of(
    install: Install, replaced: Sequence[Deployment], charts: LocalCharts
) -> str | None:
    """Name the environment as a convention does, so that baselines and `--target` still match."""
    chart = install.chart
    names = charts.names_of(chart) if chart else {os.path.basename(install.reference)}
    if matched := [text for text in install.values.variables.values() if text not in names]:
        own = "/".join(dict.fromkeys(text.partition(".y")[0] for text in matched))
        return replaced[0].environment if len(replaced) == len(matched) == 1 else own
    if replaced:
        specific = [item for item in replaced if not SHARED.fullmatch(item.environment or "")]
        return (specific or replaced)[0].environment
    if not (chart and install.files):
        return None
    for path in reversed(install.files):
        parts = distinctive_parts(path, chart, names)
        if parts and "secret" not in path.lower():
            return "/".join(parts)
    return None if install.files[-1] == charts.charts[chart].path_of("values.yaml") else path


def _new_deployment(
    install: Install, bare: Deployment | None, environment: str | None, run: Run
) -> Deployment:
    command = install.command
    path = command.file.path
    label = title("release", None, _known(install.release) or "")
    chart = install.chart or _shown(install.reference)
    name = f"{label} of {path}" if _known(install.release) else f"release of {chart} in {path}"
    if bare and environment:
        deployment = inferred(bare, environment, install.files[-1])
    elif bare:
        deployment = replace(bare, name=name, identity=(*bare.identity, label), is_bare=False)
    else:
        name = in_environment(name, environment)
        deployment = Deployment(name, (run.stored_path(path), label), environment=environment)
    origin = _AtCommand(Location(path, command.line, 1))
    namespace = run.settings.namespace or _known(command.last("--namespace"))
    return replace(
        deployment,
        namespace=namespace or run.settings.default_namespace or DEFAULT_NAMESPACE,
        deployer=as_place(Document(File(path, "", origin), 0, 0), {}).object,
        generator_files=(path,),
        is_inferred=True,
    )


def _with_unique_key(deployment: Deployment, keys: set[object]) -> Deployment:
    """Number the releases that several commands create from one chart in one environment."""
    unique = deployment
    number = 1
    while unique.key in keys:
        number += 1
        unique = replace(deployment, identity=(*deployment.identity, f"command {number}"))
    keys.add(unique.key)
    return unique


def _known(name: str) -> str | None:
    return name if _NAME.fullmatch(name) else None


def _shown(argument: str) -> str:
    return UNKNOWN.sub(r"$\1", without_login(argument))


def _load(
    install: Install, repositories: Mapping[str, str], run: Run, deployment: Deployment
) -> Deployment:
    command = install.command
    assert deployment.deployer
    place = deployment.deployer.at()
    chart = install.chart or _remote_chart(install, repositories, place)
    read = run.workspace.read_or_empty
    files = [path for path in dict.fromkeys(install.files) if not is_fully_encrypted(read(path))]
    if install.chart or run.settings.fetch:
        deployment = _with_gaps(deployment, install, files)
    if not install.chart:
        # A variable may hold the version of the remote chart, or one of its values.
        variables = UNKNOWN.findall(repr((command.positional, command.options)))
        assigned = [assignments_to(name, command.file) for name in variables]
        deployment = replace(deployment, unseen_inputs=(repr(assigned),))
    return with_release(
        replace(deployment, generator_files=(command.file.path, *install.files)),
        chart=chart,
        files=files,
        run=run,
        options=list(_set_options(install, place)),
        name=_known(install.release),
        namespace=deployment.namespace,
    )


def _with_gaps(deployment: Deployment, install: Install, files: Sequence[str]) -> Deployment:
    command = install.command
    script = command.file.path
    if command.all("--reuse-values") or command.all("--reset-then-reuse-values"):
        reason = "the command also uses the values of the installed release"
        deployment = with_unseen_values(deployment, reason, [*files, script])
    paths = install.values.paths
    for index, written in enumerate(command.all("--values")):
        if paths[index] in files:
            continue
        reason = f"the values file {_shown(written)} is encrypted, or is not in the repository"
        later = [*filter(None, paths[index:]), script]
        unseen = with_unseen_values(deployment, reason, later)
        # A file of passwords does not change how a workload scales, so findings keep their level.
        is_secret = "secret" in written.lower()
        deployment = (
            replace(deployment, gaps=unseen.gaps, lacks_values=True) if is_secret else unseen
        )
    arguments = filter(None, map(UNKNOWN.fullmatch, command.positional))
    keys = (UNKNOWN.match(text) for name, text in command.options if name.startswith("--set"))
    for match in (*(item for item in arguments if _holds_values(item[1], command.file)), *keys):
        if match:
            reason = f"the command gets more values from `{match[1]}`"
            deployment = with_unseen_values(deployment, reason, ())
    if command.all("--post-renderer"):
        deployment = replace(deployment.with_gaps(skipped_post_renderer()), has_unseen_patches=True)
    return deployment


def _holds_values(variable: str, file: File) -> bool:
    """Return whether a variable among the arguments may change how the release scales."""
    assignment = rf"\b{re.escape(variable)} *[+:?]?=(.*)"
    values = re.findall(assignment, file.text.replace("\\\n", " "))
    return bool(_HOLDS_VALUES.search(variable)) or any(map(_SCALING_OPTION.search, values))


def _set_options(install: Install, place: Place) -> Iterator[Layer]:
    for option, argument in install.command.options:
        key, has_value, value = argument.partition("=")
        if not option.startswith("--set") or not has_value or UNKNOWN.search(key):
            continue
        if option == "--set-file" or (option == "--set-json" and UNKNOWN.search(value)):
            yield from_option("--set", f"{key}={unknown(key)}", place)
        elif option in ("--set", "--set-string", "--set-json", "--set-literal"):
            yield from_option(option, argument, place)


def _remote_chart(install: Install, repositories: Mapping[str, str], place: Place) -> RemoteChart:
    command = install.command
    repository, name, version = split_reference(install.reference, command.last("--version"))
    alias = "" if "://" in repository else repository
    if alias:
        known = repositories.get(alias, "$")
        repository = f"@{alias}" if "$" in known or "{{" in known else known
    repository = command.last("--repo") or repository
    if UNKNOWN.search(repository + name) or name.endswith(".tgz"):
        shown = _shown(install.reference)
        reason = f"k8slint cannot tell the repository and the name of the remote chart {shown}"
        raise GapFound(reason, "unsupported")
    return RemoteChart(repository, name, "" if UNKNOWN.search(version) else version, place, alias)
