"""Loads a kustomization and everything that it refers to, before Kustomize runs.

This shows which files belong to it, and which parts would need the network or run a program.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from k8slint.core.objects import Place
from k8slint.core.results import Gap, InputError
from k8slint.core.values import as_written, entries, mapping, sequence, text
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.fetching import RemoteChart
from k8slint.inputs.sources.helm.layout import CHART_FILE
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer
from k8slint.inputs.sources.kustomize.addresses import REMOTE, download, is_file_address, local_copy
from k8slint.inputs.sources.kustomize.layout import kustomization_in
from k8slint.inputs.sources.kustomize.trees import Overlay, Tree, named_files, objects_of
from k8slint.inputs.sources.missing_files import ignored_parts
from k8slint.inputs.sources.remotes import without_login
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.settings_files import read_settings_file

_MAX_DEPTH = 50
# Kustomize's keys are not case-sensitive.
_LISTS = ("resources", "bases", "components", "generators", "transformers", "validators")
_SPELLINGS = {key.lower(): key for key in (*_LISTS, "helmCharts", "helmGlobals", "buildMetadata")}
_GENERATORS = ("configMapGenerator", "secretGenerator")


def load_tree(folder: str, run: Run, ancestors: tuple[str, ...] = ()) -> Tree:
    folder = run.workspace.real(folder)
    if folder in ancestors:
        # A cycle is always reported at the same kustomization, wherever it was entered.
        blamed = min(ancestors[ancestors.index(folder) :])
        message = "this kustomization includes itself, directly or through its bases"
    elif len(ancestors) > _MAX_DEPTH:
        blamed = folder
        message = f"this kustomization is nested more than {_MAX_DEPTH} bases deep"
    else:
        return run.once(("tree", folder), lambda: overlaid_tree(folder, None, run, ancestors))
    return Tree(folder, failure=InputError(message, kustomization_in(run.workspace, blamed)))


def overlaid_tree(
    folder: str, overlay: Overlay | None, run: Run, ancestors: tuple[str, ...] = ()
) -> Tree:
    if overlay and not overlay.fields:
        return load_tree(folder, run)
    tree = Tree(folder)
    try:
        if path := kustomization_in(run.workspace, folder):
            tree.files[path] = run.workspace.read_or_empty(path)
            tree.written.append(read_settings_file(path, tree.files[path]))
            fields = tree.written[0].value
            tree.data = {_SPELLINGS.get(key.casefold(), key): fields[key] for key in fields}
        if overlay:
            tree.written.append(overlay.place)
            for key, value in overlay.fields.items():
                own = tree.data.get(key)
                if type(value) is list:
                    value = [*sequence(own), *value]
                tree.data[key] = {**mapping(own), **value} if type(value) is dict else value
        _Loader(tree, run, (*ancestors, folder)).load()
    except (InputError, GapFound) as error:
        tree.failure = error
    return tree


@dataclass(frozen=True, slots=True)
class _Loader:
    tree: Tree
    run: Run
    ancestors: tuple[str, ...]

    def load(self) -> None:
        data = self.tree.data
        for key in _LISTS:  # `resources` comes before `generators`, which may add to it.
            if type(data.get(key)) is list:
                data[key] = [kept for entry in data[key] for kept in self._entry(key, entry)]
        self._read_named_files(data)
        if data.pop("helmChartInflationGenerator", None):
            raise GapFound(
                "k8slint does not support `helmChartInflationGenerator`; use `helmCharts` instead",
                "unsupported",
            )
        home = text(mapping(data.pop("helmGlobals", None)).get("chartHome")) or "charts"
        for index, _ in entries(data.pop("helmCharts", None)):
            self._add_chart(self.tree.written[0].at("helmCharts", index), home)

    def _add_chart(self, entry: Place, home: str) -> None:
        try:
            release = self._chart(entry, home)
            if release.remote_chart_gap:
                self.tree.unseen.append(release)
                raise release.remote_chart_gap
            self.tree.add_chart(release, self.run.workspace)
        except GapFound as gap:
            self._skip(gap)

    def _entry(self, key: str, entry: object) -> list[object]:
        """Load one item of a list, and return the items that replace it in the temporary copy."""
        tree = self.tree
        is_plugin = key in ("generators", "transformers", "validators")
        if type(entry) is not str:
            return [entry]
        if key == "validators":
            return []
        if "\n" in entry and is_plugin:
            return [entry] if self._are_built_in(key, [entry.encode(errors="replace")]) else []
        workspace = self.run.workspace
        path = workspace.real(tree.folder, entry)
        if is_remote := bool(REMOTE.search(entry) and not workspace.exists(path)):
            is_file = is_file_address(entry)
            if is_file and self.run.settings.fetch and not is_plugin:
                name = f"k8slint-download-{len(tree.downloads)}.yaml"
                tree.downloads[os.path.join(tree.folder, name)] = download(entry, self.run)
                return [name]
            copy = (
                None if is_file else local_copy(entry, self._place_of(entry), tree.pins, self.run)
            )
            if copy is None:
                return self._remote(entry, is_required=key in ("components", "transformers"))
            path = copy
        if workspace.is_folder(path) and kustomization_in(workspace, path):
            child = load_tree(path, self.run, self.ancestors)
            parts = tree.components if key == "components" else tree.bases
            (tree.helpers if is_plugin else parts).append(child)
            contents = [part.files[file] for part in child.family() for file in part.resource_files]
        elif workspace.is_folder(path):
            message = f"the folder {path} has no kustomization file"
            tree.failure = InputError(message, self._own_path)
            tree.watched.append(path)
            return []
        elif key in ("resources", "bases") and self._skips_ignored(path):
            return []
        else:
            contents = [self._read_file(path, owner=path if is_remote else None)]
            tree.resource_files += [] if is_plugin else [path]
            configs = objects_of(contents[0], path) if key == "generators" else []
            if configs and all(config.kind == "HelmChartInflationGenerator" for config in configs):
                for config in configs:
                    self._add_chart(config.at(), text(config.get("chartHome")) or "charts")
                return []
        if is_plugin and not self._are_built_in(key, contents):
            return []
        # The prefix stops Kustomize from treating a folder such as `github.com` as a URL.
        return [f"./{workspace.relative(path, tree.folder)}"]

    def _place_of(self, entry: str) -> Place:
        for listing in (written.at(key) for written in self.tree.written for key in _LISTS):
            if entry in sequence(listing.value):
                return listing.at(listing.value.index(entry))
        return self.tree.written[0]

    @property
    def _own_path(self) -> str:
        return next(iter(self.tree.files), self.tree.folder)

    def _remote(self, address: str, is_required: bool) -> list[object]:
        if self.run.settings.fetch:
            self.tree.has_remote = True
            return [address]
        reason = f"{without_login(address)} is remote and was not fetched"
        self._skip(GapFound(reason, "remote-base"), is_required)
        return []

    def _skip(self, reason: GapFound, is_required: bool = False) -> None:
        """Record a gap, and fail the build if the skipped part is required.

        Skipping a resource only loses objects, but skipping a patch would make them wrong.
        """
        self.tree.gaps.append(Gap(self._own_path, str(reason), reason.cause))
        if is_required:
            self.tree.failure = reason

    def _are_built_in(self, key: str, contents: Sequence[bytes]) -> bool:
        for config in (obj for content in contents for obj in objects_of(content)):
            if config.get("apiVersion") != "builtin" or config.kind.startswith("HelmChart"):
                reason = (
                    f"the kustomization needs the plugin {config.kind}, which k8slint never runs"
                )
                self._skip(GapFound(reason, "plugin"), is_required=key == "transformers")
                return False
            self._read_named_files(config.data)
        return True

    def _read_named_files(self, data: object) -> None:
        generated = set(named_files({key: mapping(data).get(key) for key in _GENERATORS}))
        for name in named_files(data):
            if re.match(r"(?i)\s*https?:", name):
                self._remote(name, is_required=True)
            elif "\n" not in name:
                path = os.path.join(self.tree.folder, name)
                self._read_file(path, name)
                if name in generated and not os.path.isabs(name) and self._skips_ignored(path):
                    self.tree.downloads[path] = b"\n"

    def _skips_ignored(self, path: str) -> bool:
        """Record a gap if a file is missing and Git ignores it, as it does a generated file."""
        workspace = self.run.workspace
        if workspace.exists(path) or not workspace.may_read(path, self.tree.folder):
            return False
        # A missing file in an ignored folder that exists is a mistake, as the folder was created.
        if all(map(workspace.exists, ignored_parts(workspace, path))):
            return False
        self.tree.watched.append(path := workspace.relative(path))
        reason = (
            f"{path} does not exist, and Git ignores it; "
            "to check it too, create it before k8slint runs"
        )
        self._skip(GapFound(reason, "missing-source"))
        return True

    def _read_file(self, path: str, name: str = "", owner: str | None = None) -> bytes:
        workspace = self.run.workspace
        is_outside = os.path.isabs(name) or not workspace.may_read(path, owner or self.tree.folder)
        if is_outside and workspace.exists(path):
            message = f"the file {name or path} is outside the repository, so it is not read"
            self.tree.failure = InputError(message, self._own_path)
        content = b"" if is_outside else workspace.read_or_empty(path)
        self.tree.files[workspace.relative(path)] = content
        return content

    def _chart(self, entry: Place, home: str) -> ReleaseRenderer:
        fields = entry.value
        folder = self.tree.folder
        workspace = self.run.workspace
        if not fields:
            raise InputError(
                "cannot read the list of charts; spell its key exactly as `helmCharts`",
                self._own_path,
            )
        name = as_written(fields.get("name"))
        version = as_written(fields.get("version"))
        layers = []
        files = fields.get("valuesFile"), *sequence(fields.get("additionalValuesFiles"))
        for file in filter(None, map(text, files)):
            if "://" in file:
                reason = (
                    f"the values file {without_login(file)} is a URL, which k8slint never downloads"
                )
                raise GapFound(reason, "remote-source")
            self._read_file(path := workspace.real(folder, file), file)
            if not self.tree.failure:
                layers.append(values.from_file(workspace, path))
        inline = entry.at("valuesInline")
        first = int(bool(fields.get("valuesFile")) and fields.get("valuesMerge") != "merge")
        layers.insert(first, values.from_data(mapping(inline.value), inline))
        folders = [
            workspace.real(folder, home, subfolder)
            for subfolder in (f"{name}-{version}/{name}", name)
        ]
        self.tree.watched += folders
        local = next((path for path in folders if workspace.is_file(path, CHART_FILE)), None)
        if not (local or fields.get("repo")):
            raise InputError(
                f"there is no chart in {folders[-1]}, and no `repo` to fetch it from",
                self._own_path,
            )
        return ReleaseRenderer(
            local or RemoteChart(text(fields["repo"]), name, version, asked_at=entry),
            self.run,
            name=text(fields.get("releaseName")) or None,
            namespace=text(fields.get("namespace") or self.tree.data.get("namespace")) or None,
            layers=layers,
            kube_version=as_written(fields.get("kubeVersion")),
            api_versions=map(as_written, sequence(fields.get("apiVersions"))),
        )
