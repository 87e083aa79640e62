"""Computes `.Capabilities.APIVersions` as a cluster would, which `helm template` cannot do."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from k8slint.core.apis import APIS
from k8slint.core.objects import File
from k8slint.core.values import entries, text
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import read_text
from k8slint.inputs.syntax.skimming import CRD

if TYPE_CHECKING:  # A run without charts should not import the code that loads them.
    from k8slint.inputs.sources.helm.charts import Chart

_BUILT_IN = {api.version for api in APIS}
_GROUP = re.compile(r'"([a-z0-9-]+(?:\.[a-z0-9-]+)+)/v\d')
_TESTED_VERSION = re.compile(rb'(?<=APIVersions\.Has ")[\w./]+(?=")')


class Definitions:
    """The CRDs in the repository. Only those of API groups that a chart tests for are parsed."""

    def __init__(self) -> None:
        self.files: Callable[[], Iterable[bytes]] = tuple
        self._served: dict[str, list[str]] = {}

    @cached_property
    def _texts(self) -> list[bytes]:
        return [content for content in self.files() if CRD[1].encode() in content]

    def served(self, group: str) -> list[str]:
        if group not in self._served:
            self._served[group] = list(_versions_in_crds(self._texts, group))
        return self._served[group]


def served_versions(chart: "Chart", kube_version: str, run: Run) -> list[str]:
    """Return the API versions to pass to Helm, or none if the chart never tests for one."""
    templates = [member.templates for member in chart.family() if "APIVersions" in member.templates]
    if not templates:
        return []
    served = list(_built_in_versions(kube_version))
    own = [
        content
        for member in chart.family()
        for name, content in member.files.items()
        if name.startswith("crds/")
    ]
    for group in set(_GROUP.findall("\n".join(templates))):
        if f"{group}/v1" not in _BUILT_IN:
            served += _versions_in_crds(own, group)
            served += run.once(Definitions, Definitions).served(group)
    return sorted(set(served))


def without_removed_versions(template: bytes, kube_version: str, stated: Iterable[str]) -> bytes:
    """Return the template with `APIVersions.Has` made false for versions that are not served.

    Without a cluster, Helm answers true for every version that it was compiled with.
    """
    unserved = _BUILT_IN.difference(_built_in_versions(kube_version), stated)

    def hide_if_unserved(match: re.Match[bytes]) -> bytes:
        # Upper case matches no version, and keeps every position in the template.
        return match[0].upper() if match[0].decode() in unserved else match[0]

    return _TESTED_VERSION.sub(hide_if_unserved, template)


def may_choose_removed_version(chart: "Chart", api_version: str) -> bool:
    """Return whether a chart may choose an API version only because Helm claims that it is served.

    That can happen if the chart mentions the version, and uses `APIVersions` in a way that
    `without_removed_versions` cannot rewrite.
    """
    templates = "\n".join(member.templates for member in chart.family())
    has_other_use = re.search(r'APIVersions(?!\.Has ")', templates)
    return bool(has_other_use and re.search(rf"{re.escape(api_version)}\b", templates))


def _built_in_versions(kube_version: str) -> Iterator[str]:
    minor = _minor(kube_version)
    for api in APIS:
        if api.since <= minor and (api.until is None or minor < api.until):
            yield from (api.version, *(f"{api.version}/{kind}" for kind in api.kinds.split()))


def _minor(kube_version: str) -> int:
    with suppress(ValueError, IndexError):
        return int(kube_version.split(".")[1].rstrip("+"))
    return 0  # Helm reports the invalid version.


def _versions_in_crds(texts: Iterable[bytes], group: str) -> Iterator[str]:
    declaration = re.compile(rf"""group["']?:\s*["']?{re.escape(group)}(?![\w.-])""".encode())
    for content in filter(declaration.search, texts):
        for crd in read_text(File("", decode(content)), [CRD]).of_kinds([CRD]):
            for _, version in entries(crd.spec.get("versions")):
                if crd.spec.get("group") == group and version.get("served") is not False:
                    yield (name := f"{group}/{text(version.get('name'))}")
                    yield f"{name}/{text(crd.get('spec', 'names', 'kind'))}"
