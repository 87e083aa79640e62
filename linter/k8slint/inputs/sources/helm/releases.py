"""A chart with its name, namespace and values, which the user's own Helm can render."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from k8slint.core.settings import DEFAULT_KUBE_VERSION
from k8slint.inputs.sources.helm.capabilities import served_versions, without_removed_versions
from k8slint.inputs.sources.helm.charts import Chart
from k8slint.inputs.sources.helm.fetching import EXACT_VERSION
from k8slint.inputs.sources.helm.layout import CHART_FILE, DEFAULT_NAMESPACE, DEFAULT_RELEASE
from k8slint.inputs.sources.helm.values import Layer, private_values
from k8slint.inputs.sources.output import (
    HELM_REJECTION,
    helm_environment,
    helm_version,
    scratch_copy,
)
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.system.cache import key_of
from k8slint.inputs.system.masking import masker
from k8slint.inputs.system.programs import InputRejected, ProgramFailed, ProgramRefused, run_program

T = TypeVar("T")

_SCHEMA = "values.schema.json"
_REMOTE_SCHEMA = re.compile(
    rb'"\$(?:ref|dynamicRef|recursiveRef|id)"\s*:\s*"(?!#)'
    # Helm has its own copies of these versions of JSON Schema.
    rb'|"\$schema"\s*:\s*"(?!https?://json-schema\.org/'
    rb'(?:draft-0[467]/|draft/2019-09/|draft/2020-12/)?schema#?")'
)

# Files to add to the copy of a chart.
Additions = Mapping[Chart, Mapping[str, bytes]]


@dataclass(frozen=True, eq=False)
class Release:
    chart: Chart
    run: Run
    name: str | None
    namespace: str | None
    layers: tuple[Layer, ...]
    kube_version: str | None
    api_versions: tuple[str, ...]
    checks_schema: bool = True
    # Whether an input is private. If so, no result for this release is cached on disk.
    is_private: bool = False
    # Whether an Argo CD or Flux object in the output has a password. If so, nothing is cached.
    prints_password: bool = False
    # Failures that may be transient. A result that was computed after one may be incomplete.
    _failures: list[ProgramFailed] = field(default_factory=list)

    def cached(
        self,
        purpose: object,
        compute: Callable[[], T],
        holds_password: Callable[[T], bool] = lambda _: False,
    ) -> T:
        def may_store(result: T | None) -> bool:
            if self.is_private or self.prints_password or self._failures:
                return False
            return result is None or not holds_password(result)

        try:
            return self.run.cache.value(key_of(self._key, purpose), compute, may_store)
        except ProgramFailed as error:
            if not isinstance(error, InputRejected):
                self._failures.append(error)
            raise

    @cached_property
    def _key(self) -> str:
        layers = [
            (layer.option, hashlib.sha256(layer.content).hexdigest())
            for layer in self.layers
            if layer.data or layer.option != "--values"
        ]
        version = helm_version()
        settings = self._options, self.name, self.checks_schema
        return key_of(version, self.chart.digest, layers, settings)

    def template(
        self, more: Sequence[Layer] = (), additions: Additions | None = None, validate: bool = True
    ) -> str:
        """Return the output of `helm template`, optionally with extra values or files."""
        files = dict(
            self._copy(self.chart, "chart", additions or {}, validate and self.checks_schema)
        )
        layers = [*self.layers, *more]
        files |= {f"values-{index}.yaml": layer.content for index, layer in enumerate(layers)}
        with scratch_copy(files) as folder:
            command = ["helm", "template", *self._options]
            for index, layer in enumerate(layers):
                is_file = layer.option == "--values"
                # Helm parses the argument of --values as CSV, and the path may contain a comma.
                path = f"{folder}/values-{index}.yaml".replace('"', '""')
                argument = f'"{path}"' if is_file else layer.content.decode()
                command.append(f"{layer.option}={argument}")
            command += ["--", self.name or DEFAULT_RELEASE, f"{folder}/chart"]
            seconds = self.run.settings.render_timeout
            try:
                return decode(
                    run_program(command, seconds, helm_environment(folder), is_render=True)
                )
            except ProgramRefused as error:
                message = str(error).replace(f"{folder}/chart", self.chart.path).replace(folder, "")
                message = message.partition(" Use --debug flag")[0]
                is_rejected = HELM_REJECTION.search(str(error)) and folder not in str(error)
                failure = InputRejected if is_rejected else ProgramRefused
                raise failure(self._masked(message, layers)) from None

    def _masked(self, message: str, layers: Sequence[Layer]) -> str:
        mask = masker(private_values(self.chart, layers))
        message = mask(message)
        # A masked value often equals the chart's name, but the path of a template is not secret.
        for path in (f"{self.chart.name}/{folder}/" for folder in ("templates", "charts")):
            message = message.replace(mask(path), path)
        return message

    @property
    def _kube_version(self) -> str:
        return self.kube_version or DEFAULT_KUBE_VERSION

    @cached_property
    def served_versions(self) -> list[str]:
        """The API versions that are passed to Helm, in addition to its built-in ones."""
        return [*self.api_versions, *served_versions(self.chart, self._kube_version, self.run)]

    @property
    def _options(self) -> list[str]:
        return [
            "--include-crds",
            f"--namespace={self.namespace or DEFAULT_NAMESPACE}",
            f"--kube-version={self._kube_version}",
            *(f"--api-versions={version}" for version in self.served_versions),
        ]

    def _copy(
        self, chart: Chart, folder: str, additions: Additions, validate: bool
    ) -> Iterator[tuple[str, bytes]]:
        for name, content in {**chart.needed_files, **additions.get(chart, {})}.items():
            if name.startswith("templates/") and b"APIVersions" in content:
                content = without_removed_versions(content, self._kube_version, self.api_versions)
            # Helm would download a schema's references on every render, and fail if one is gone.
            if name != _SCHEMA or (validate and _is_local(content)):
                yield f"{folder}/{name}", content
        for index, subchart in enumerate(chart.subcharts):
            yield from self._copy(subchart, f"{folder}/charts/{index}", additions, validate)
        # Helm requires every dependency, even a disabled one, so missing ones become empty charts.
        missing = {dependency.name: dependency for dependency in chart.absent}
        for index, dependency in enumerate(missing.values()):
            match = EXACT_VERSION.search(dependency.version)
            version = match[0] if match else "0.0.0"
            stub = {"apiVersion": "v2", "name": dependency.name, "version": version}
            yield f"{folder}/charts/absent-{index}/{CHART_FILE}", json.dumps(stub).encode()


def _is_local(schema: bytes) -> bool:
    return not _REMOTE_SCHEMA.search(schema) and b"\\u00" not in schema
