"""Lists whatever shows a sign of deploying something, but was not used by any check.

The scan knows nothing of the sources. So if a source overlooks a file, the file is still listed.
"""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import starmap

from k8slint.core.ledger import unchecked_entry
from k8slint.core.results import Gap
from k8slint.inputs.sources.helm.file_names import NOT_DEPLOYED
from k8slint.inputs.sources.helm.layout import is_encrypted
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import MANIFEST_ENDINGS, manifests_under
from k8slint.inputs.targets.nested import nested_objects
from k8slint.inputs.targets.signs import SHORT_LIVED, Sign, checked_kinds
from k8slint.inputs.targets.units import Unit

# The programs in these languages exist to print manifests.
_GENERATORS = {
    ".cue": "CUE",
    ".dhall": "Dhall",
    ".jsonnet": "Jsonnet",
    ".k": "KCL",
    ".libsonnet": "Jsonnet",
    ".nix": "Nix",
    ".pkl": "Pkl",
    ".star": "Starlark",
}
_CDK8S_ENDINGS = (".go", ".java", ".js", ".py", ".ts")
# Each of these files marks a project that generates manifests, if it matches the pattern.
_PROJECTS = {
    "cdk8s.yaml": ("cdk8s", r"(?m)^app:"),
    "cdk8s.yml": ("cdk8s", r"(?m)^app:"),
    "fleet.yaml": ("Fleet", r"(?m)^\s*helm:"),
    "garden.yml": ("Garden", r"(?m)^type: *helm"),
    "devspace.yaml": ("DevSpace", r"(?m)^\s+helm:"),
    "timoni.cue": ("Timoni", ""),
}
_NOT_DEPLOYED_FOLDER = re.compile(
    r"(?i)(?:^|/)(?:examples?|samples?|demos?|docs?|tests?|e2e|hack|archived?|deprecated)/"
    r"|(?:^|[-_/])(?:tests?|e2e)(?:[-_][^/]*)?\.(?:sh|bash|bats)$"
)
_VENDORED = re.compile(r"(?:^|/)(?:vendor|cue\.mod)/")
_HELMFILE = re.compile(r"(?ms)^releases:.*?^[ \t-]+chart:")
_TERRAFORM = re.compile(
    r'(?m)^resource\s+"(helm_release|kubernetes_(?:cron_job|daemon_?set|deployment|job|pod'
    r'|horizontal_pod_autoscaler|pod_disruption_budget|stateful_set)(?:_v\w+)?)"'
)
# These are the signs of a script or an Ansible task that applies the objects which it contains.
_APPLIES = re.compile(
    r"(?i:\b(?:kubectl|oc))\b.*\b(?:apply|create|replace)\b(?:.*\\\r?\n){0,5}.*"
    r"(?:-f|--filename)[ =]?(?:-|/dev/stdin)(?!\w)|(?m:^[ -]*(?:[\w.]+\.)?k8s:)"
)
# This matches a Helm command, with the lines that continue it.
_HELM_INSTALL = re.compile(r"(?m)^[^#\n]*\bhelm +(?:upgrade|install)\b(?:.*\\\r?\n)*.*")
_ANSIBLE_CHART = re.compile(r"(?m)^[ \t]+chart_ref:")
_ADDS_REPOSITORY = re.compile(r"\bhelm repo add ([\w-]+)")
# An object of these kinds without a pod template is a patch, for example to scale it down.
_NEEDS_POD_TEMPLATE = ("DaemonSet", "Deployment", "StatefulSet")
_TEST_CLUSTER = re.compile(r"(?i)\b(?:kind create|kind-action|minikube|k3d|e2e)\b")
# This matches the way in which the Kubernetes libraries of these languages create a workload.
_CONSTRUCTOR = re.compile(
    r"(?i)(?:\b(?:apps|batch|policy|autoscaling|kubernetes|kube|k8s)(?:\.?v\d)?\.#?|\b(?=\w+\.new\())"
    r"(?:Deployment|StatefulSet|DaemonSet|CronJob|PodDisruptionBudget|HorizontalPodAutoscaler)\b"
)
_LIBRARY = re.compile(
    r"\b(?:kube-(?:prometheus|thanos|libsonnet)|k8s-libsonnet|ksonnet|tanka|k\.libsonnet)"
)
_IMPORT = re.compile(r"""\bimport\s*['"]([^'"]+)""")


class Scan:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._kinds = checked_kinds(run)

    def with_unread(self, units: Sequence[Unit], seen: Sequence[str], used: set[str]) -> list[Unit]:
        """Return the units, and one more for each unread file or nested object.

        `seen` has all the files of the search, and `used` has those that deployments use.
        """
        real = self._run.workspace.real
        accounted = [unit for unit in units if unit.entries or unit.target]
        listed = {path for unit in accounted for path in unit.paths}
        listed |= {gap.path for unit in units for entry in unit.entries for gap in entry.gaps}
        unused = [
            path for path in seen if path not in listed and used.isdisjoint([path, real(path)])
        ]
        signs = self._signs_in(unused)
        others = [
            unit
            for unit in units
            if unit.entries or unit.target or signs.keys().isdisjoint(unit.paths)
        ]
        manifests = (manifest for unit in units for manifest in unit.output.manifests)
        nested = nested_objects(manifests, self._kinds)
        unread = (
            self._unit_of(path, sign, self._inputs_of(path, unused)) for path, sign in signs.items()
        )
        return [*others, *unread, *starmap(self._unit_of, dict.fromkeys(nested))]

    def _unit_of(self, path: str, sign: Sign, inputs: Iterable[str] = ()) -> Unit:
        subject = self._run.stored_path(path)
        fails = sign.is_clear and not _NOT_DEPLOYED_FOLDER.search(subject)
        entry = unchecked_entry(subject, Gap(path, sign.reason, sign.cause), fails)
        return Unit([entry], paths=list(dict.fromkeys([path, *inputs])))

    def _inputs_of(self, program: str, paths: Sequence[str]) -> Iterable[str]:
        """Return the files in the language of a generator, because it may import any of them."""
        folder, name = os.path.split(program)
        if name.startswith("cdk8s."):
            return manifests_under(self._run.workspace, folder or ".", endings=_CDK8S_ENDINGS)
        language = _GENERATORS.get(os.path.splitext(name)[1])
        endings = tuple(ending for ending in _GENERATORS if _GENERATORS[ending] == language)
        return [path for path in paths if path.endswith(endings)] if endings else []

    def _signs_in(self, paths: Iterable[str]) -> dict[str, Sign]:
        """Return the sign of deploying in each of these files that has one."""
        signs = {}
        imports = {}
        for path in paths:
            if _VENDORED.search(path) or not (content := self._text_content(path)):
                continue
            if is_encrypted(content):
                if path.lower().endswith((*MANIFEST_ENDINGS, ".tf", ".tfvars")):
                    signs[path] = Sign("it is encrypted", False, "encrypted")
            elif sign := self._sign_in(path, source := decode(content)):
                signs[path] = sign
            elif path.endswith(".jsonnet"):
                imports[path] = _IMPORT.findall(source)
        # A Jsonnet program often has no sign of its own, and only imports a library that does.
        libraries = set(map(os.path.basename, signs))
        for path, imported in imports.items():
            if any(
                os.path.basename(name) in libraries or _LIBRARY.search(name) for name in imported
            ):
                signs[path] = _generated_by("Jsonnet", path)
        return signs

    def _text_content(self, path: str) -> bytes:
        """Return the content of a file, unless its start shows that it is binary."""
        workspace = self._run.workspace
        if not path.lower().endswith(MANIFEST_ENDINGS):
            with suppress(OSError), workspace.open(path) as stream:
                start = stream.read(512)
                if "\0" in decode(start) and not is_encrypted(start):
                    return b""
        return workspace.read_or_empty(path)

    def _sign_in(self, path: str, source: str) -> Sign | None:
        name = os.path.basename(path)
        if name in _PROJECTS and re.search(_PROJECTS[name][1], source):
            return Sign(f"it deploys with {_PROJECTS[name][0]}, which k8slint does not run", True)
        if language := _GENERATORS.get(os.path.splitext(name)[1]):
            kind = self._kinds.defined_in(source, has_any_order=True)
            return _generated_by(language, path) if kind or _CONSTRUCTOR.search(source) else None
        if name.endswith((".tf", ".tofu")):
            source = re.sub(r"(?ms)^[ \t]*/\*.*?\*/", "", source)
            if match := _TERRAFORM.search(source):
                return Sign(f"it has a `{match[1]}` resource that k8slint did not read", True)
        if "releases:" in source and _HELMFILE.search(source):
            return Sign("it looks like a Helmfile, but k8slint did not read it", False)
        kind = self._kinds.defined_in(source)
        if kind and (
            kind not in _NEEDS_POD_TEMPLATE or re.search(r"\btemplate\W{0,2}[:=]", source)
        ):
            is_lasting = kind not in SHORT_LIVED and not _TEST_CLUSTER.search(source)
            is_clear = is_lasting and _APPLIES.search(source) is not None
            reason = f"it contains an object of kind {kind}, in a form that k8slint does not read"
            return Sign(reason, is_clear)
        if "helm" in source and _installs_chart(source) and not _TEST_CLUSTER.search(source):
            is_for_tests = NOT_DEPLOYED.search(self._run.stored_path(path))
            reason = "it installs a Helm chart, and k8slint did not check that release"
            return None if is_for_tests else Sign(reason, False, "unsupported")
        return None

    def skipped_file(self, gap: Gap) -> Unit:
        """Return the unit of a manifest that could not be read, such as a template."""
        source = decode(self._run.workspace.read_or_empty(gap.path))
        kind = self._kinds.defined_in(source) if gap.cause == "template" else None
        is_manifest = re.search(r"(?m)^kind:", source) is not None
        # A nested Pod is often a static pod in the user data of a node.
        is_clear = kind is not None and (is_manifest or kind not in SHORT_LIVED)
        return self._unit_of(gap.path, Sign(gap.reason, is_clear, gap.cause))


def _installs_chart(source: str) -> bool:
    """Return whether a script installs a remote chart, or an Ansible task installs any chart."""
    signs = ["oci://", "--repo ", *(f" {name}/" for name in _ADDS_REPOSITORY.findall(source))]
    commands = _HELM_INSTALL.findall(source)
    is_remote = any(sign in command for command in commands for sign in signs)
    return is_remote or _ANSIBLE_CHART.search(source) is not None


def _generated_by(language: str, path: str) -> Sign:
    reason = f"it generates manifests with {language}, which k8slint does not run"
    return Sign(reason, not path.endswith(".libsonnet"))
