"""Runs the user's own `kustomize` or `kubectl` on a temporary copy, through the cache."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from textwrap import dedent
from typing import NamedTuple

from k8slint.core.objects import File
from k8slint.core.values import as_written, mapping, sequence, text
from k8slint.inputs.sources.kustomize.errors import portable_error
from k8slint.inputs.sources.kustomize.layout import KUSTOMIZATION_FILES, kustomization_in
from k8slint.inputs.sources.kustomize.leniency import lenient
from k8slint.inputs.sources.kustomize.trees import Tree
from k8slint.inputs.sources.output import redacted, scratch_copy, version_of
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax import skimming
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import raise_if_over_limits
from k8slint.inputs.syntax.secrets import has_secret_in_deployer
from k8slint.inputs.syntax.yaml_values import parse_yaml
from k8slint.inputs.system.cache import key_of
from k8slint.inputs.system.limits import Unreadable
from k8slint.inputs.system.programs import ProgramMissing, ProgramRefused, run_program

_ORIGIN = re.compile(r"(?m)^    config\.kubernetes\.io/origin: \|\n((?:      .*\n)+)")
_NO_ANNOTATIONS = re.compile(r"(?m)^  annotations:\n(?!    )")


class KustomizeCall(NamedTuple):
    """One call of Kustomize, with all its inputs."""

    tree: Tree
    run: Run
    # The output of each chart, by the file from which Kustomize reads it.
    charts: Mapping[str, File]
    # Whether an input is private. If so, the output is not cached.
    is_private: bool
    # If this is not None, patches may match nothing, and settings for these objects are dropped.
    absent: Sequence[str] | None = None

    def output(self) -> str:
        """Return the redacted output, from the cache if possible."""
        run = self.run
        family = self.tree.family()

        def build() -> str:
            for tree in family:
                for file in _parsed_texts(tree):
                    raise_if_over_limits(file)
            return redacted(_with_sources(self.output_with_secrets()), run)

        def may_store(output: str | None) -> bool:
            if self.is_private or any(tree.has_remote for tree in family):
                return False
            texts = (output or "", *(file.text for file in self.charts.values()))
            return not any(map(has_secret_in_deployer, texts))

        # Many overlays share a base, so each digest is computed once.
        digests = [run.once(("digest", tree), partial(_digest, tree, run)) for tree in family]
        rendered = {path: key_of(file.text) for path, file in self.charts.items()}
        inputs = digests, rendered, self.absent, skimming.CRD_SCHEMAS in run.wanted
        return run.cache.value(key_of("build", _program()[1], inputs), build, may_store)

    def output_with_secrets(self) -> str:
        copy = self._copy()
        settings = self.run.settings
        environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
        if not settings.fetch:
            environment["GIT_ALLOW_PROTOCOL"] = "none"
        with scratch_copy(copy) as folder:
            # Flux also turns off the load restrictor. The loader has already checked each path.
            top = os.path.join(folder, self._mirrored(self.tree.folder))
            command = [*_program()[0], "--load-restrictor=LoadRestrictionsNone", top]
            try:
                seconds = settings.render_timeout
                return decode(run_program(command, seconds, environment, is_render=True))
            except ProgramRefused as error:
                raise portable_error(error, self.tree, folder, copy, self.run.workspace) from None

    def _copy(self) -> dict[str, bytes]:
        workspace = self.run.workspace
        files = {path: file.text.encode(errors="replace") for path, file in self.charts.items()}
        for tree in self.tree.family():
            own = kustomization_in(workspace, tree.folder)
            present = filter(workspace.is_file, tree.files)
            files |= {path: tree.files[path] for path in present if path != own} | tree.downloads
            data = dict(tree.data) if self.absent is None else lenient(tree, self.absent, workspace)
            data["buildMetadata"] = ["originAnnotations"] if tree is self.tree else []
            if not any(data.get(key) for key in ("resources", "bases")):
                data["resources"] = []  # Kustomize rejects an empty kustomization.
            content = json.dumps(data, ensure_ascii=False).encode(errors="replace")
            files[os.path.join(tree.folder, KUSTOMIZATION_FILES[0])] = content
        # The copy mirrors the absolute paths, so that every `..` leads to the same file.
        return {self._mirrored(path): content for path, content in files.items()}

    def _mirrored(self, path: str) -> str:
        return os.path.splitdrive(self.run.workspace.absolute(path))[1].lstrip("\\/")


def _digest(tree: Tree, run: Run) -> str:
    """Hash a kustomization's inputs. Paths are relative, so the checkout can be moved."""
    files = {
        run.workspace.relative(path, tree.folder): hashlib.sha256(content).hexdigest()
        for path, content in (tree.files | tree.downloads).items()
        if content or run.workspace.is_file(path)
    }
    return key_of(run.stored_path(tree.folder), tree.data, files)


def _parsed_texts(tree: Tree) -> Iterator[File]:
    """Yield what Kustomize will parse, which is the files and their inline patches."""
    yield from (File(path, decode(content)) for path, content in tree.files.items())
    for key in ("patches", "patchesStrategicMerge", "patchesJson6902"):
        for entry in sequence(tree.data.get(key)):
            yield File(tree.folder, text(mapping(entry).get("patch") or entry))


def _program() -> tuple[list[str], object]:
    if shutil.which("kustomize"):
        return ["kustomize", "build"], version_of("kustomize", "version")
    if shutil.which("kubectl"):
        return ["kubectl", "kustomize"], version_of("kubectl", "version", "--client")
    raise ProgramMissing("neither `kustomize` nor `kubectl` was found on PATH; install one")


def _source_in(origin: str) -> str:
    try:
        fields = mapping(parse_yaml(dedent(origin)).value)
    except Unreadable:
        return ""
    path = as_written(fields.get("path") or fields.get("configuredIn"))
    return "" if "repo" in fields or path.splitlines() != [path] else path


def _with_sources(output: str) -> str:
    """Move each object's origin annotation to a `# Source:` comment, as Helm writes it."""
    documents = []
    for document in filter(None, re.split(r"(?m)^---\n", output)):
        source = ""
        if match := _ORIGIN.search(document):
            source = _source_in(match[1])
            document = _NO_ANNOTATIONS.sub("", document.replace(match[0], "", 1), count=1)
        documents.append(f"---\n# Source: {source}\n{document}")
    return "".join(documents)
