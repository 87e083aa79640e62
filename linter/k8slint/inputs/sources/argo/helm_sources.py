"""Builds the Helm release for a source of an Argo CD Application."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from k8slint.core.objects import Place
from k8slint.core.results import InputError
from k8slint.core.values import as_written, entries, mapping, sequence, text
from k8slint.inputs.sources.argo.settings import build_variables, git_source
from k8slint.inputs.sources.gitops import local_path, values_files
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.charts import fetched_chart, mapped_chart
from k8slint.inputs.sources.helm.fetching import RemoteChart
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer
from k8slint.inputs.sources.helm.values import Layer
from k8slint.inputs.sources.interface import DeployerContext
from k8slint.inputs.sources.remotes import without_login
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import manifests_under
from k8slint.inputs.system.globs import matches_glob

# Matches Helm's messages for an OCI artifact that has no chart.
_OTHER_ARTIFACT = re.compile(r"(?i)media ?type|number of descriptors")
_WILDCARD = re.compile(r"[*?\[]")
# Matches what a name such as `values-{{ .Values.environment }}.yaml` becomes without the value.
_INCOMPLETE_NAME = re.compile(r"(?:^|[-._/])\.ya?ml$|(?<!:)//|<no value>")


class HelmSource(NamedTuple):
    place: Place
    # All sources of the Application. A file's name may refer to one of them, as `$ref/path`.
    others: list[Place]
    context: DeployerContext
    # The root of the chart's repository, and the chart's folder. None for a chart from a registry.
    location: tuple[str, str] | None = None

    def release(self, namespace: str | None) -> ReleaseRenderer:
        run = self.context.run
        fields = mapping(self.place.at("helm").value)
        chart = self.location[1] if self.location else _remote_chart(self.place)
        source = self
        if isinstance(chart, RemoteChart) and (mapped := mapped_chart(chart, run)):
            source = self._replace(location=(mapped.path, mapped.path))
        elif isinstance(chart, RemoteChart) and run.settings.fetch:
            _reject_other_artifact(chart, text(self.place.value.get("repoURL")), run)
        try:
            layers = list(source._file_layers(chart))
        except (GapFound, InputError):
            if source.location or run.settings.fetch:
                raise
            layers = []  # The remote chart is reported instead, because it must be fixed first.
        return ReleaseRenderer(
            chart,
            run,
            name=text(fields.get("releaseName")) or self.place.object.name[:53].rstrip("-."),
            namespace=text(fields.get("namespace")) or namespace,
            layers=[*layers, *_inline_layers(self.place), *source._file_parameters()],
            kube_version=as_written(fields.get("kubeVersion")),
            api_versions=map(as_written, sequence(fields.get("apiVersions"))),
            checks_schema=fields.get("skipSchemaValidation") is not True,
        )

    def referenced_values_files(self) -> Iterator[str]:
        """Yield each values file that is named as `$ref/path`. For a pattern, yield its folder."""
        for name in self._values_files:
            with suppress(GapFound, InputError):
                if found := self._resolved(name):
                    yield _folder_of(found[1]) if _WILDCARD.search(found[1]) else found[1]

    @property
    def _values_files(self) -> list[str]:
        return list(map(text, sequence(self.place.at("helm", "valueFiles").value)))

    def _file_layers(self, chart: str | RemoteChart) -> Iterator[Layer]:
        context = self.context
        may_be_missing = self.place.at("helm", "ignoreMissingValueFiles").value is True
        found: list[tuple[str, str] | Layer] = []
        for name in self._values_files:
            if context.parent.top.is_bare and _INCOMPLETE_NAME.search(name):
                raise InputError(
                    f"part of the file name {name} in `valueFiles` is missing, "
                    "because a value of the parent chart is not set",
                    cause="needs-values",
                )
            if resolved := self._resolved(name):
                found.append(resolved)
            elif isinstance(chart, RemoteChart) and context.run.settings.fetch:
                found += values.from_chart(fetched_chart(chart, context.run), name, may_be_missing)
        # A file that is listed by name keeps its position, even if an earlier pattern matches it.
        used = {item[1] for item in found if type(item) is tuple}
        for item in dict.fromkeys(found):
            if isinstance(item, Layer):
                yield item
                continue
            root, path = item
            paths = [path]
            if _WILDCARD.search(path):
                paths = [one for one in _matches(path, may_be_missing, context) if one not in used]
                used.update(paths)
            yield from values_files(context, paths, root, may_be_missing)

    def _file_parameters(self) -> Iterator[Layer]:
        if not (self.location or self.others):
            return
        run = self.context.run
        for place in self.place.at("helm", "fileParameters").mappings():
            if found := self._resolved(text(place.value.get("path"))):
                root, path = found
                self.context.requested.values_files.append(path)
                if not run.workspace.may_read(path, root):
                    raise InputError(
                        f"the file {path} in `fileParameters` is outside the repository, "
                        "so it is not read"
                    )
                content = decode(run.privacy.read_for_deployer(path, root))
                yield values.at_path(text(place.value.get("name")), content, place, is_literal=True)

    def _resolved(self, name: str) -> tuple[str, str] | None:
        """Return a file's repository root and its path, or None for a file in a remote chart."""
        workspace = self.context.run.workspace
        fill = build_variables(self.place)
        first, _, rest = name.partition("/")
        if referenced := [one for one in self.others if f"${one.value.get('ref')}" == first]:
            # The file may be missing, so its first folder decides whether this is our repository.
            inner = os.path.normpath(fill(rest))
            top = inner.partition("/")[0]
            if _WILDCARD.search(top):
                top = "."
            try:
                root, _ = local_path(self.context, top, git_source(referenced[0]))
            except GapFound as gap:
                if gap.cause != "missing-source":
                    raise
                root = workspace.repository_of(self.context.home) or "."
            return root, workspace.real(root, inner)
        if "://" in name:
            raise GapFound("a values file is a URL, which k8slint never fetches", "unsupported")
        if self.location is None:
            return None
        name = fill(name)
        root, folder = self.location
        return root, workspace.real(root if name.startswith("/") else folder, name.lstrip("/"))


def _reject_other_artifact(chart: RemoteChart, url: str, run: Run) -> None:
    """Raise a gap if the download shows that an `oci://` source is not a chart."""
    try:
        if url.startswith("oci://"):
            fetched_chart(chart, run)
    except (GapFound, InputError) as error:  # The renderer reports any other failure.
        if _OTHER_ARTIFACT.search(str(error)):
            raise not_a_chart(url) from None


def not_a_chart(url: str) -> GapFound:
    reason = (
        f"the source {without_login(url)} is an OCI artifact that is not a Helm chart, so k8slint "
        "cannot download it; point to a local copy with `sources: {URL: FOLDER}` in .k8slint.yaml"
    )
    return GapFound(reason, "unsupported")


def _remote_chart(source: Place) -> RemoteChart:
    url = text(source.value.get("repoURL"))
    name = text(source.value.get("chart"))
    # An address with a path names the artifact itself, and `chart` is then ignored.
    if url.startswith("oci://") and "/" in url.removeprefix("oci://").rstrip("/"):
        url, _, name = url.rstrip("/").rpartition("/")
    version = as_written(source.value.get("targetRevision"))
    at = source.at("chart" if source.value.get("chart") else "repoURL")
    return RemoteChart(url if "://" in url else f"oci://{url}", name, version, asked_at=at)


def _folder_of(pattern: str) -> str:
    return os.path.dirname(_WILDCARD.split(pattern)[0]) or "."


def _matches(pattern: str, may_be_missing: bool, context: DeployerContext) -> list[str]:
    workspace = context.run.workspace
    top = _folder_of(pattern)
    context.requested.values_files.append(top)
    files = manifests_under(workspace, top, endings=("",))
    paths = sorted(path for path in files if matches_glob(path, pattern, has_globstar=True))
    if not (paths or may_be_missing):
        raise InputError(f"no values file matches {pattern}", cause="needs-values")
    return paths


def _inline_layers(source: Place) -> Iterator[Layer]:
    helm = source.at("helm")
    fill = build_variables(source)
    fields = mapping(helm.value)
    inline = mapping(fields.get("valuesObject"))
    if not inline and (written := text(fields.get("values"))):
        yield values.from_text(written, helm.at("values"))
    else:
        # An empty layer tells `--fix` where it can add values.
        yield values.from_data(inline, helm.at("valuesObject"))
    for index, parameter in entries(fields.get("parameters")):
        value = _escaped(fill(as_written(parameter.get("value"))))
        option = "--set-string" if parameter.get("forceString") is True else "--set"
        place = helm.at("parameters", index, "value")
        yield values.from_option(option, f"{text(parameter.get('name'))}={value}", place)


def _escaped(value: str) -> str:
    """Escape the commas at which `--set` would start another key, unless the value is a list."""
    is_list = value.startswith("{") and value.endswith("}")
    return value if is_list else re.sub(r"(?<!\\),", r"\\,", value)
