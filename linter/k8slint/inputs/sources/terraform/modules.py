"""A module, which is the Terraform files of one folder. A file is parsed only if it is needed."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from k8slint.core.objects import File
from k8slint.core.results import InputError
from k8slint.inputs.sources.run import Run
from k8slint.inputs.sources.terraform.syntax import HclNode, parse, read

# The resources that deploy workloads, PDBs, autoscalers or releases, or that can deploy any object.
DEPLOYING_TYPE = (
    r"helm_release|(?:kubectl|kubernetes|k8s)_manifest|kustomization_resource"
    r"|argocd_application(?:_set)?|kubernetes_(?:deployment|stateful_set|daemon_?set|(?:cron_)?job"
    r"|pod|replication_controller|pod_disruption_budget|horizontal_pod_autoscaler)(?:_v\d\w*)?"
)
# The sources of well-known remote modules that install Helm charts.
DEPLOYING_MODULE = r"\bhelm\b|(?:blueprints|kubernetes|eks-data)-addons?\b"
EXAMPLE_FOLDERS = frozenset({"example", "examples", "test", "tests"})
_DEPLOYS = rf'(?m)^[ \t]*resource\s+"?(?:{DEPLOYING_TYPE})["\s]'
_DEPLOYS_IN_JSON = rf'"(?:{DEPLOYING_TYPE})"\s*:'
_SOURCE = r'(?m)^[^#/\n]*\bsource\s*=\s*"([^"\n]*)"'


class Module:
    def __init__(self, folder: str, paths: Iterable[str], run: Run) -> None:
        self.folder = folder
        self.run = run
        self.files: list[File] = []
        self.errors: list[InputError] = []
        # OpenTofu reads `a.tofu` instead of `a.tf`. Override files are applied last.
        paths = set(paths)
        paths -= {path.removesuffix(".tofu") + ".tf" for path in paths if path.endswith(".tofu")}
        for path in sorted(paths, key=lambda path: (_is_override(path), path)):
            try:
                self.files.append(read(path, run))
            except InputError as error:
                self.errors.append(error)

    def mentions(self, pattern: str) -> bool:
        return any(re.search(pattern, file.text) for file in self.files)

    @cached_property
    def deploying_files(self) -> list[File]:
        return list(filter(_has_sign_of_deploying, self.files))

    def folders_called_in(self, file: File) -> set[str]:
        sources = (source for source in _sources_in(file) if source.startswith("."))
        folders = (self.run.workspace.real(self.folder, source) for source in sources)
        # The arguments of an example or a test do not show how a module is really used.
        return {
            folder
            for folder in folders
            if ".terraform" not in folder.split("/")
            and (self._is_example(folder) or not self._is_example(self.folder))
        }

    def _is_example(self, folder: str) -> bool:
        return not EXAMPLE_FOLDERS.isdisjoint(self.run.stored_path(folder).split("/"))

    @cached_property
    def called_folders(self) -> set[str]:
        return set[str]().union(*map(self.folders_called_in, self.files))

    def blocks(self, *labels: str, word: str = "") -> Iterator[HclNode]:
        """Yield the blocks that start with these labels, from the files that contain `word`."""
        header = r"(?m)^\s*" + r'"?\s+"?'.join(map(re.escape, labels))
        for file in self.files:
            if word in file.text and labels[-1] in file.text and re.search(header, file.text):
                with suppress(InputError):
                    blocks = parse(file, self.run).blocks
                    yield from (block for block in blocks if block.labels[: len(labels)] == labels)

    def attributes(self, *labels: str, word: str = "") -> dict[str, HclNode]:
        blocks = self.blocks(*labels, word=word)
        return {name: node for block in blocks for name, node in block.attributes.items()}


def _sources_in(file: File) -> list[str]:
    # The `source` of a provider, such as `hashicorp/helm`, has only one slash.
    sources = re.findall(_SOURCE, file.text) if "module" in file.text else []
    return [source for source in sources if source.startswith(".") or source.count("/") > 1]


def _has_sign_of_deploying(file: File) -> bool:
    remote = (source for source in _sources_in(file) if not source.startswith("."))
    pattern = _DEPLOYS_IN_JSON if file.path.endswith(".json") else _DEPLOYS
    return bool(re.search(pattern, file.text) or re.search(DEPLOYING_MODULE, " ".join(remote)))


def _is_override(path: str) -> bool:
    return re.fullmatch(r"(?:.*_)?override\..*", os.path.basename(path)) is not None
