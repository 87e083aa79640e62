"""A chart in memory, with the dependencies that can be had."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from k8slint.core.objects import Place
from k8slint.core.values import as_written, entries, text
from k8slint.inputs.sources.helm.archives import TOO_LARGE, unpack
from k8slint.inputs.sources.helm.fetching import fetch_chart
from k8slint.inputs.sources.renderers import (
    Context,
    RenderFailed,
    read_settings_file,
    required_content,
)
from k8slint.inputs.system.limits import MAX_CHART_BYTES, MAX_CHART_FILES
from k8slint.inputs.system.paths import may_read, real
from k8slint.inputs.targets.discovery import CHART_FILE

_DEEPEST = 20


@dataclass(frozen=True, slots=True)
class Dependency:
    place: Place
    name: str
    # Its alias, or its name: the key of its values, and its folder in `# Source:` comments.
    key: str
    version: str
    repository: str


@dataclass(frozen=True, eq=False)
class Chart:
    # As it is shown. For a packaged chart it leads into the archive.
    path: str
    # By their paths within the chart, without those of its subcharts.
    files: Mapping[str, bytes]
    metadata: Place
    dependencies: tuple[Dependency, ...]
    subcharts: tuple["Chart", ...] = ()
    # The file that it was unpacked from.
    archive: str | None = None
    # For a fetched chart, which is in nobody's tree: the field that asks for it.
    asked_at: Place | None = None

    @property
    def name(self) -> str:
        return as_written(self.metadata.at("name").value)

    @property
    def is_library(self) -> bool:
        return bool(self.metadata.at("type").value == "library")

    def path_of(self, name: str) -> str:
        return name if self.path == "." else f"{self.path}/{name}"

    @cached_property
    def values(self) -> Place:
        path = self.path_of("values.yaml")
        try:
            return read_settings_file(path, self.files.get("values.yaml", b""))
        except RenderFailed:  # Whether it will do is for Helm to say.
            return read_settings_file(path, b"")

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name, content in sorted(self.files.items()):
            digest.update(ascii((name, len(content))).encode())
            digest.update(content)
        digest.update(" ".join(each.digest for each in self.subcharts).encode())
        return digest.hexdigest()

    def subchart(self, key: str) -> "Chart | None":
        wanted = next((each for each in self.dependencies if each.key == key), None)
        named = [each for each in self.subcharts if each.name == (wanted.name if wanted else key)]
        same = [c for c in named if wanted and c.metadata.at("version").value == wanted.version]
        return next(iter(same or named), None)

    @property
    def absent(self) -> list[Dependency]:
        return [each for each in self.dependencies if not self.subchart(each.key)]

    def family(self) -> Iterator["Chart"]:
        yield self
        for subchart in self.subcharts:
            yield from subchart.family()


def load_chart(path: str, context: Context, depth: int = 0) -> Chart:
    """A folder or a `.tgz`, with its `file://` dependencies. No network is used."""
    if (key := (Chart, path)) not in context.loaded:
        if os.path.isdir(path):
            chart = _assemble(path, _read_folder(path), None, context, depth)
        else:
            top, files = unpack(required_content(path), path)
            chart = _assemble(f"{path}/{top}", files, path, context, depth)
        context.loaded[key] = chart
    loaded: Chart = context.loaded[key]
    return loaded


def fetched_chart(repository: str, name: str, version: str, at: Place, context: Context) -> Chart:
    top, files = unpack(fetch_chart(repository, name, version, context), name)
    return _asked_at(_assemble(top, files, top, context, 0), at)


def with_fetched_dependencies(chart: Chart, context: Context) -> Chart:
    subcharts = [with_fetched_dependencies(each, context) for each in chart.subcharts]
    lock = read_settings_file(chart.path_of("Chart.lock"), chart.files.get("Chart.lock", b""))
    pins = [entry for _, entry in entries(lock.at("dependencies").value)]
    for each in {(d.name, d.version): d for d in chart.absent}.values():
        if each.repository and not each.repository.startswith("file://"):
            locked = [
                as_written(pin.get("version")) for pin in pins if pin.get("name") == each.name
            ]
            version = locked[0] if len(locked) == 1 else each.version
            at = chart.asked_at or each.place
            subcharts.append(fetched_chart(each.repository, each.name, version, at, context))
    return replace(chart, subcharts=tuple(subcharts))


def _asked_at(chart: Chart, place: Place) -> Chart:
    subcharts = tuple(_asked_at(each, place) for each in chart.subcharts)
    return replace(chart, subcharts=subcharts, asked_at=place)


def _assemble(
    path: str, files: Mapping[str, bytes], archive: str | None, context: Context, depth: int
) -> Chart:
    if depth > _DEEPEST:
        raise RenderFailed("its dependencies lead in a circle, or nest too deeply", path)
    base = "" if path == "." else f"{path}/"
    own, folders, subcharts = {}, dict[str, dict[str, bytes]](), []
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
            _charge(inner, base + name, context)
            holder = archive or base + name
            subcharts.append(_assemble(f"{base}{name}/{top}", inner, holder, context, depth + 1))
    for entry, inner in folders.items():
        if CHART_FILE in inner:
            shown = f"{base}charts/{entry}" if archive else real(path, "charts", entry)
            subcharts.append(_assemble(shown, inner, archive, context, depth + 1))

    metadata = read_settings_file(base + CHART_FILE, own.get(CHART_FILE, b""))
    listing = metadata
    if "requirements.yaml" in own:
        listing = read_settings_file(f"{base}requirements.yaml", own["requirements.yaml"])
    dependencies = tuple(_dependencies(listing.at("dependencies")))
    linked: list[Chart] = []
    for each in dependencies:
        if each.repository.startswith("file://") and not archive:
            source = real(path, each.repository.removeprefix("file://"))
            is_new = all(chart.path != source for chart in (*subcharts, *linked))
            if is_new and os.path.isfile(os.path.join(source, CHART_FILE)):
                linked.append(load_chart(source, context, depth + 1))
    # The folder is what gets edited, so it beats an archive that was once built from it.
    kept = [chart for chart in subcharts if all(chart.name != other.name for other in linked)]
    return Chart(path, own, metadata, dependencies, (*kept, *linked), archive)


def _charge(files: Mapping[str, bytes], path: str, context: Context) -> None:
    """Archives within archives multiply, so all that one outer file holds is counted together."""
    outer = (unpack, path.partition(".tgz")[0])
    size, count = context.loaded.get(outer, (0, 0))
    size, count = size + sum(map(len, files.values())), count + len(files)
    if ".tgz/" in path:
        context.loaded[outer] = size, count
    if size > MAX_CHART_BYTES or count > MAX_CHART_FILES:
        raise RenderFailed(f"expands too far: {TOO_LARGE}", path)


def _dependencies(listing: Place) -> Iterator[Dependency]:
    for index, entry in entries(listing.value):
        name, version = as_written(entry.get("name")), as_written(entry.get("version"))
        key = as_written(entry.get("alias")) or name
        yield Dependency(listing.at(index), name, key, version, text(entry.get("repository")))


def _read_folder(top: str) -> dict[str, bytes]:
    ignored = _surely_ignored(top)
    files, size = dict[str, bytes](), 0
    pending: list[tuple[str, tuple[str, ...]]] = [("", (os.path.realpath(top),))]
    while pending:
        prefix, above = pending.pop()
        folder = os.path.join(top, prefix)
        try:
            with os.scandir(folder) as listing:
                found = list(listing)
        except OSError as error:
            raise RenderFailed(f"cannot be read: {error.strerror}", folder) from None
        for entry in found:
            if entry.is_symlink() and not os.path.exists(entry.path):
                continue
            if entry.is_symlink() and not may_read(entry.path, top):
                raise RenderFailed("a link that leaves the repository", entry.path)
            if entry.is_dir():
                is_link = entry.is_symlink()
                where = (
                    os.path.realpath(entry.path) if is_link else os.path.join(above[-1], entry.name)
                )
                if not (
                    entry.name in ignored or f"/{prefix}{entry.name}" in ignored or where in above
                ):
                    pending.append((f"{prefix}{entry.name}/", (*above, where)))
            elif entry.is_file():
                files[prefix + entry.name] = content = required_content(entry.path)
                size += len(content)
                if size > MAX_CHART_BYTES or len(files) > MAX_CHART_FILES:
                    raise RenderFailed(f"{TOO_LARGE}; list other folders in .helmignore", top)
    return files


def _surely_ignored(folder: str) -> set[str]:
    """Names of folders that need no reading. Helm itself applies the whole of .helmignore."""
    path = os.path.join(folder, ".helmignore")
    lines = (
        required_content(path).decode(errors="replace").splitlines() if os.path.isfile(path) else []
    )
    is_simple = not any(line.startswith("!") for line in lines)
    return {".git", *(line.strip().removesuffix("/") for line in lines if is_simple)}
