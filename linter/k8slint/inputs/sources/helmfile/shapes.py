"""Recognises a Helmfile by its keys. The text is not parsed, because it may be a template."""

import os
import re

from k8slint.inputs.sources.helm.layout import HELMFILES
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.system.workspace import Workspace

_TOP_KEYS = """
    apiVersions bases chart commonLabels defaultInherit environments filepath helmBinary
    helmDefaults helmfiles hooks kubeContext kubeVersion kustomizeBinary llm lockFilePath
    missingFileHandler missingFileHandlerConfig namespace releases renderedvalues repositories
    templates values
"""
# A key of a release starts with one of these words. For example, `wait` covers `waitForJobs`.
_RELEASE_WORDS = """
    adopt apiVersions atomic cascade chart cleanupOnFail condition createNamespace delete
    dependencies description devel directory disable enableDNS env force helm historyMax hooks
    inherit insecure installed jsonPatches keyring kube labels missingFileHandler name needs
    plainHttp postRenderer recreatePods reuseValues rollbackOnFailure secrets serverSide set skip
    strategicMergePatches suppress syncReleaseLabels takeOwnership tiller timeout track transformers
    unitTests updateStrategy values verify version wait
"""
_LISTS_RELEASES = re.compile(r"(?m)^(?:releases|helmfiles|bases):")
# This finds the same keys before a file is decoded. It is fast because it starts with the colon.
_MAY_LIST_RELEASES = re.compile(rb":(?<=es:)(?:(?<=\breleases:)|(?<=\bhelmfiles:)|(?<=\bbases:))")
_RELEASES = re.compile(r"(?m)^releases:(.*(?:\n(?![A-Za-z_]).*)*)")
_NAMES_CHART = re.compile(r"""\bchart: *["']?(?!v?\d+\.\d)[^\s"']|\binherit:|<<: *\*""")
_NAMES_FILE = re.compile(r"(?m)^(?:helmfiles|bases):.*(?:\n(?![A-Za-z_]).*)*?\.(?:ya?ml|gotmpl)\b")
# These files can have the same keys as a Helmfile.
_OF_OTHER_TOOLS = ("values.", "values-", "kustomization.", "helmwave.")


def is_helmfile(path: str, workspace: Workspace) -> bool:
    name = os.path.basename(path)
    if name in HELMFILES:
        return True
    content = workspace.read_or_empty(path)
    is_utf_16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    if not (is_utf_16 or _MAY_LIST_RELEASES.search(content)):
        return False
    source = re.sub(r"\r\n?", "\n", decode(content))
    if not _LISTS_RELEASES.search(source):
        return False
    if has_usual_name(path, workspace):
        return True
    return not name.startswith(_OF_OTHER_TOOLS) and _has_shape(re.sub(r"(?<!\S)#.*", "", source))


def has_usual_name(path: str, workspace: Workspace) -> bool:
    folder, name = os.path.split(workspace.absolute(path))
    return name.startswith("helmfile") or os.path.basename(folder) == "helmfile.d"


def _has_shape(source: str) -> bool:
    keys = set(re.findall(r"(?m)^([A-Za-z_][\w-]*):", source))
    if "helmDefaults" in keys:
        return True
    if not keys.issubset(_TOP_KEYS.split()):
        return False
    return bool(_NAMES_FILE.search(source)) or any(map(_are_releases, _RELEASES.findall(source)))


def _are_releases(block: str) -> bool:
    """Return whether the text under `releases` is a list of items with a release's keys."""
    first = re.search(r"(?m)\A\s*\[|^ *- +|^ *\w", block)
    if not (first and first[0].endswith(("[", " ")) and _NAMES_CHART.search(block)):
        return False
    keys = re.findall(rf"(?m)^[ -]{{{len(first[0])}}}(\w+):", block)
    return all(key.startswith(tuple(_RELEASE_WORDS.split())) for key in keys)
