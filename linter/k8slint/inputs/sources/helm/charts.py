"""Loads a chart into memory, with the dependencies that are available."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from k8slint.core.objects import Place
from k8slint.core.results import InputError
from k8slint.core.values import as_written, entries, text
from k8slint.inputs.sources.helm.archives import ARCHIVE_TOO_LARGE, unpack
from k8slint.inputs.sources.helm.fetching import RemoteChart, fetch_chart
from k8slint.inputs.sources.helm.file_access import FileAccess, file_access, shared_readers
from k8slint.inputs.sources.helm.folders import read_folder
from k8slint.inputs.sources.helm.layout import CHART_FILE, EXTRA_VALUES_FILE, is_own_file
from k8slint.inputs.sources.remotes import mapped_folder
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.settings_files import read_settings_file
from k8slint.inputs.system.limits import MAX_CHART_BYTES, MAX_CHART_FILES

_MAX_DEPTH = 20


class Dependency(NamedTuple):
    place: Place
    name: str
    # The alias, or else the name. It is the values key, and the folder in `# Source:` comments.
    key: str
    version: str
    repository: str

    @property
    def is_remote(self) -> bool:
        return bool(self.repository) and not self.repository.startswith("file://")


@dataclass(frozen=True, eq=False)
class Chart:
    # The path that reports show. For a packaged chart, it continues inside the archive.
    path: str
    # The contents by path within the chart. The files of subcharts are not included.
    files: Mapping[str, bytes]
    metadata: Place
    dependencies: tuple[Dependency, ...]
    subcharts: tuple["Chart", ...] = ()
    # The archive that the chart was unpacked from.
    archive: str | None = None
    # The field that requests the chart, if it was downloaded and so is not in the repository.
    asked_at: Place | None = None
    # The targets of its symbolic links and `file://` dependencies, even those that do not exist.
    linked: tuple[str, ...] = ()
    # The templates and values, anywhere in its release, that may use its `.Files`.
    file_readers: frozenset[str] = frozenset()

    @cached_property
    def name(self) -> str:
        return as_written(self.metadata.at("name").value)

    @cached_property
    def version(self) -> str:
        return as_written(self.metadata.at("version").value)

    @cached_property
    def is_library(self) -> bool:
        return bool(self.metadata.at("type").value == "library")

    @property
    def home(self) -> str:
        """The archive that contains the chart, or else the chart's folder."""
        return self.archive or self.path

    def path_of(self, name: str) -> str:
        return name if self.path == "." else f"{self.path}/{name}"

    @cached_property
    def values(self) -> Place:
        return self._settings_in("values.yaml")

    def _settings_in(self, name: str) -> Place:
        try:
            return read_settings_file(self.path_of(name), self.files.get(name, b""))
        except InputError:  # Helm reports the error when the chart is rendered.
            return read_settings_file(self.path_of(name), b"")

    @cached_property
    def templates(self) -> str:
        """The text of all templates, joined for searching."""
        contents = (data for name, data in self.files.items() if name.startswith("templates/"))
        return decode(b"\n".join(contents))

    @cached_property
    def file_access(self) -> FileAccess:
        return file_access(self.files, self.file_readers)

    @cached_property
    def needed_files(self) -> Mapping[str, bytes]:
        """The chart's files, without environments' values files unless a template may read them.

        A change to one environment then does not affect the renders of the others.
        """
        named, may_read_any = self.file_access
        return {
            name: content
            for name, content in self.files.items()
            if may_read_any or name in named or not EXTRA_VALUES_FILE.fullmatch(name)
        }

    @cached_property
    def owned_files(self) -> Mapping[str, bytes]:
        """The chart's files by path, without manifests that are only stored in its folder."""
        return {
            self.path_of(name): content
            for name, content in self.files.items()
            if is_own_file(name, content) or name in self.file_access.named
        }

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name, content in sorted(self.needed_files.items()):
            digest.update(ascii((name, len(content))).encode())
            digest.update(content)
        digest.update(" ".join(subchart.digest for subchart in self.subcharts).encode())
        return digest.hexdigest()

    @cached_property
    def subcharts_by_key(self) -> dict[str, "Chart"]:
        """The subcharts that are present, each by its name and by its aliases."""
        found = {chart.name: chart for chart in reversed(self.subcharts)}
        for dependency in reversed(self.dependencies):
            same_name = [chart for chart in self.subcharts if chart.name == dependency.name]
            same_version = [chart for chart in same_name if chart.version == dependency.version]
            if same_name:
                found[dependency.key] = (same_version or same_name)[0]
            else:
                found.pop(dependency.key, None)
        return found

    def subchart(self, key: str) -> "Chart | None":
        return self.subcharts_by_key.get(key)

    @cached_property
    def absent(self) -> list[Dependency]:
        """The declared dependencies that are missing, whether or not they are enabled."""
        return [dependency for dependency in self.dependencies if not self.subchart(dependency.key)]

    def locked_version(self, dependency: Dependency) -> str:
        is_old_format = "requirements.lock" in self.files and "Chart.lock" not in self.files
        lock = self._settings_in("requirements.lock" if is_old_format else "Chart.lock")
        rows = (row for _, row in entries(lock.at("dependencies").value))
        locked = [row.get("version") for row in rows if row.get("name") == dependency.name]
        return as_written(locked[0]) if len(locked) == 1 else dependency.version

    def has_version(self, wanted: str) -> bool:
        """Return whether the version matches. The only supported ranges are those like `2.x.x`."""
        glob = re.sub(r"(?<=\.)[xX]\b", "*", wanted.removeprefix("v")) or "*"
        return fnmatchcase(self.version.removeprefix("v"), glob)

    def family(self) -> Iterator["Chart"]:
        """Yield this chart and its subcharts at every depth."""
        yield self
        for subchart in self.subcharts:
            yield from subchart.family()


def with_file_readers(chart: Chart, readers: set[str]) -> Chart:
    """Return the chart with more texts that may use its `.Files`, or those of its subcharts."""
    if all(readers <= member.file_readers for member in chart.family()):
        return chart
    subcharts = tuple(with_file_readers(subchart, readers) for subchart in chart.subcharts)
    return replace(chart, subcharts=subcharts, file_readers=chart.file_readers | readers)


def _with_subcharts(chart: Chart, subcharts: Sequence[Chart]) -> Chart:
    readers = shared_readers(chart.files).union(*(sub.file_readers for sub in subcharts))
    return with_file_readers(replace(chart, subcharts=tuple(subcharts)), readers)


def load_chart(path: str, run: Run, depth: int = 0) -> Chart:
    """Load a chart folder or archive with its `file://` dependencies, without using the network."""
    workspace = run.workspace
    loaded = run.once("charts by path", dict[str, Chart])
    if path not in loaded:
        if workspace.is_folder(path):
            files, link_targets = read_folder(workspace, path)
            chart = _assemble(path, files, None, run, depth)
            chart = replace(chart, linked=(*chart.linked, *link_targets))
        else:
            top, files = unpack(workspace.read(path), path)
            chart = _assemble(f"{path}/{top}", files, path, run, depth)
        # Two versions of a repository share an unchanged chart, and all that was computed from it.
        content = tuple(
            (member.path, member.linked, *member.files.items()) for member in chart.family()
        )
        loaded[path] = run.shared.kept(content, lambda: chart)
    return loaded[path]


def fetched_chart(remote: RemoteChart, run: Run) -> Chart:
    top, files = unpack(fetch_chart(remote, run), remote.name)
    return _asked_at(_assemble(top, files, top, run, 0), remote.asked_at)


def mapped_chart(remote: RemoteChart, run: Run, depth: int = 0) -> Chart | None:
    """Return the local chart that `sources` in the configuration maps a remote chart to."""
    repositories = list(filter(None, (remote.repository.lstrip("@").rstrip("/"), remote.alias)))
    folder = mapped_folder(run, (f"{repository}/{remote.name}" for repository in repositories))
    if folder is None and (parent := mapped_folder(run, repositories)):
        folder = run.workspace.real(parent, remote.name)
    workspace = run.workspace
    if not (folder and (workspace.is_file(folder, CHART_FILE) or workspace.is_file(folder))):
        return None
    chart = load_chart(folder, run, depth)
    if not chart.has_version(remote.version):
        run.notify(
            f"Version {remote.version} of the chart {remote.name} is requested, but k8slint used "
            f"version {chart.version} from {folder}, because `sources` maps the chart to that path."
        )
    return chart


def with_fetched_dependencies(chart: Chart, run: Run) -> Chart:
    subcharts = [with_fetched_dependencies(subchart, run) for subchart in chart.subcharts]
    missing = {(dependency.name, dependency.version): dependency for dependency in chart.absent}
    for dependency in missing.values():
        if dependency.is_remote:
            version = chart.locked_version(dependency)
            place = chart.asked_at or dependency.place
            remote = RemoteChart(dependency.repository, dependency.name, version, place)
            subcharts.append(fetched_chart(remote, run))
    return _with_subcharts(chart, subcharts)


def _asked_at(chart: Chart, place: Place) -> Chart:
    subcharts = tuple(_asked_at(subchart, place) for subchart in chart.subcharts)
    return replace(chart, subcharts=subcharts, asked_at=place)


def _assemble(
    path: str, files: Mapping[str, bytes], archive: str | None, run: Run, depth: int
) -> Chart:
    if depth > _MAX_DEPTH:
        raise InputError(
            "the chart's dependencies form a cycle, "
            f"or are nested more than {_MAX_DEPTH} levels deep",
            path,
        )
    base = "" if path == "." else f"{path}/"
    own = {}
    folders: dict[str, dict[str, bytes]] = {}
    subcharts = []
    for name, content in sorted(files.items()):
        first, _, rest = name.partition("/")
        entry, _, below = rest.partition("/")
        if first != "charts" or not entry:
            own[name] = content
        elif entry.startswith((".", "_")):
            continue
        elif below:
            folders.setdefault(entry, {})[below] = content
        elif entry.endswith(".tgz"):
            top, inner = unpack(content, base + name)
            _count_against_limits(inner, base + name, run)
            outermost = archive or base + name
            subcharts.append(_assemble(f"{base}{name}/{top}", inner, outermost, run, depth + 1))
    for entry, inner in folders.items():
        if CHART_FILE in inner:
            folder = f"{base}charts/{entry}"
            shown = folder if archive else run.workspace.real(folder)
            subcharts.append(_assemble(shown, inner, archive, run, depth + 1))

    metadata = read_settings_file(base + CHART_FILE, own.get(CHART_FILE, b""))
    listing = metadata
    if "requirements.yaml" in own:
        listing = read_settings_file(f"{base}requirements.yaml", own["requirements.yaml"])
    dependencies = tuple(_dependencies(listing.at("dependencies")))
    linked: list[Chart] = []
    sources = []
    for dependency in dependencies:
        present = (*subcharts, *linked)
        if dependency.repository.startswith("file://") and not archive:
            source = run.workspace.real(path, dependency.repository.removeprefix("file://"))
            sources.append(source)
            is_new = all(chart.path != source for chart in present)
            if is_new and run.workspace.is_file(source, CHART_FILE):
                linked.append(load_chart(source, run, depth + 1))
        elif run.settings.sources and all(chart.name != dependency.name for chart in present):
            remote = RemoteChart(
                dependency.repository, dependency.name, dependency.version, dependency.place
            )
            if local_chart := mapped_chart(remote, run, depth + 1):
                linked.append(_at_version(local_chart, dependency.version))
    # Users edit the folder, so it takes precedence over an archive that was built from it earlier.
    kept = [chart for chart in subcharts if all(chart.name != other.name for other in linked)]
    chart = Chart(path, own, metadata, dependencies, archive=archive, linked=tuple(sources))
    return _with_subcharts(chart, [*kept, *linked])


def _at_version(chart: Chart, wanted: str) -> Chart:
    """Return the chart with the requested version in its Chart.yaml.

    Helm applies the alias and condition of a dependency only if the version matches.
    """
    if (match := re.search(r"\d+(?:\.\d+){0,2}(?:-[\w.]+)?", wanted)) is None:
        return chart
    content = json.dumps({**chart.metadata.value, "version": match[0]}).encode()
    return replace(chart, files={**chart.files, CHART_FILE: content})


def _count_against_limits(files: Mapping[str, bytes], path: str, run: Run) -> None:
    """Enforce the size limits on the total of all archives that are nested in one outer archive."""
    unpacked = run.once("bytes and files by outermost archive", dict[str, tuple[int, int]])
    outer = path.partition(".tgz")[0]
    size, count = unpacked.get(outer, (0, 0))
    size += sum(map(len, files.values()))
    count += len(files)
    if ".tgz/" in path:
        unpacked[outer] = size, count
    if size > MAX_CHART_BYTES or count > MAX_CHART_FILES:
        raise InputError(ARCHIVE_TOO_LARGE, path)


def _dependencies(listing: Place) -> Iterator[Dependency]:
    for index, entry in entries(listing.value):
        name = as_written(entry.get("name"))
        version = as_written(entry.get("version"))
        key = as_written(entry.get("alias")) or name
        yield Dependency(listing.at(index), name, key, version, text(entry.get("repository")))
