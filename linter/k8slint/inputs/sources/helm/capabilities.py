"""What a cluster tells a chart in `.Capabilities.APIVersions`, and `helm template` does not."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from k8slint.core.objects import File
from k8slint.core.values import entries, text
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import read_text
from k8slint.inputs.syntax.skimming import CRD

if TYPE_CHECKING:  # A run without charts does not load what reads them.
    from k8slint.inputs.sources.helm.charts import Chart


class _Served(NamedTuple):
    kinds: str
    # The first minor version of Kubernetes that serves it by default, and the first that does not.
    since: int = 0
    until: int = 999


_WEBHOOKS = "MutatingWebhookConfiguration ValidatingWebhookConfiguration"
_ROLES = "ClusterRole ClusterRoleBinding Role RoleBinding"
_FLOWS = "FlowSchema PriorityLevelConfiguration"
_BUILT_IN = {
    "v1": _Served(
        "ConfigMap Endpoints LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod "
        "ReplicationController ResourceQuota Secret Service ServiceAccount"
    ),
    "admissionregistration.k8s.io/v1": _Served(_WEBHOOKS),
    "admissionregistration.k8s.io/v1beta1": _Served(_WEBHOOKS, until=22),
    "apiextensions.k8s.io/v1": _Served("CustomResourceDefinition"),
    "apiextensions.k8s.io/v1beta1": _Served("CustomResourceDefinition", until=22),
    "apiregistration.k8s.io/v1": _Served("APIService"),
    "apps/v1": _Served("ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"),
    "apps/v1beta1": _Served("Deployment StatefulSet", until=16),
    "apps/v1beta2": _Served("DaemonSet Deployment ReplicaSet StatefulSet", until=16),
    "autoscaling/v1": _Served("HorizontalPodAutoscaler"),
    "autoscaling/v2": _Served("HorizontalPodAutoscaler", since=23),
    "autoscaling/v2beta1": _Served("HorizontalPodAutoscaler", until=25),
    "autoscaling/v2beta2": _Served("HorizontalPodAutoscaler", until=26),
    "batch/v1": _Served("CronJob Job"),
    "batch/v1beta1": _Served("CronJob", until=25),
    "certificates.k8s.io/v1": _Served("CertificateSigningRequest", since=19),
    "coordination.k8s.io/v1": _Served("Lease"),
    "discovery.k8s.io/v1": _Served("EndpointSlice", since=21),
    "extensions/v1beta1": _Served("Ingress", until=22),
    "flowcontrol.apiserver.k8s.io/v1": _Served(_FLOWS, since=29),
    "flowcontrol.apiserver.k8s.io/v1beta3": _Served(_FLOWS, since=26, until=32),
    "networking.k8s.io/v1": _Served("Ingress IngressClass NetworkPolicy"),
    "networking.k8s.io/v1beta1": _Served("Ingress IngressClass", until=22),
    "node.k8s.io/v1": _Served("RuntimeClass", since=20),
    "policy/v1": _Served("PodDisruptionBudget", since=21),
    "policy/v1beta1": _Served("PodDisruptionBudget PodSecurityPolicy", until=25),
    "rbac.authorization.k8s.io/v1": _Served(_ROLES),
    "rbac.authorization.k8s.io/v1beta1": _Served(_ROLES, until=22),
    "resource.k8s.io/v1": _Served("DeviceClass ResourceClaim ResourceClaimTemplate", since=34),
    "scheduling.k8s.io/v1": _Served("PriorityClass"),
    "scheduling.k8s.io/v1beta1": _Served("PriorityClass", until=22),
    "storage.k8s.io/v1": _Served("CSIDriver CSINode StorageClass VolumeAttachment"),
}
_GROUP = re.compile(r'"([a-z0-9-]+(?:\.[a-z0-9-]+)+)/v\d')
_QUESTION = re.compile(rb'(?<=APIVersions\.Has ")[\w./]+(?=")')


class Definitions:
    """The CRDs of the tree, which are read only for the groups that some chart asks about."""

    def __init__(self) -> None:
        self.files: Callable[[], Iterable[bytes]] = tuple
        self._texts: list[bytes] | None = None
        self._served: dict[str, list[str]] = {}

    def served(self, group: str) -> list[str]:
        if self._texts is None:
            self._texts = [each for each in self.files() if CRD[1].encode() in each]
        if group not in self._served:
            self._served[group] = list(_defined(self._texts, group))
        return self._served[group]


def served_versions(chart: "Chart", kube_version: str, run: Run) -> list[str]:
    """Beyond those that Helm knows. Empty for a chart that never asks."""
    templates = [each.templates for each in chart.family() if "APIVersions" in each.templates]
    if not templates:
        return []
    served = [
        name
        for version, each in _BUILT_IN.items()
        if each.since <= _minor(kube_version) < each.until
        for name in (version, *(f"{version}/{kind}" for kind in each.kinds.split()))
    ]
    own = [data for c in chart.family() for name, data in c.files.items() if name[:5] == "crds/"]
    for group in set(_GROUP.findall("\n".join(templates))):
        if f"{group}/v1" not in _BUILT_IN:
            served += [*_defined(own, group), *run.memo(Definitions).served(group)]
    return sorted(set(served))


def without_removed_versions(template: bytes, kube_version: str, stated: Iterable[str]) -> bytes:
    """Helm says yes to any version that it has ever known, so the question is made to miss."""

    def question(match: re.Match[bytes]) -> bytes:
        each = _BUILT_IN.get(version := match[0].decode())
        is_gone = each and not each.since <= _minor(kube_version) < each.until
        # As long as before, so that all positions hold.
        return match[0].upper() if is_gone and version not in stated else match[0]

    return _QUESTION.sub(question, template)


def may_choose_unaided(chart: "Chart", api_version: str) -> bool:
    """Whether it knows a version, and asks a question that Helm answers from its own old list."""
    templates = "\n".join(each.templates for each in chart.family())
    asks = re.search(r'APIVersions(?!\.Has ")', templates)
    return bool(asks and re.search(rf"{re.escape(api_version)}\b", templates))


def _minor(kube_version: str) -> int:
    with suppress(ValueError, IndexError):
        return int(kube_version.split(".")[1].rstrip("+"))
    return 0  # Helm reports it.


def _defined(texts: Iterable[bytes], group: str) -> Iterator[str]:
    declaration = re.compile(rf"""group["']?:\s*["']?{re.escape(group)}(?![\w.-])""".encode())
    for content in filter(declaration.search, texts):
        for crd in read_text(File("", decode(content)), [CRD]).of_kinds([CRD]):
            for _, version in entries(crd.spec.get("versions")):
                if crd.spec.get("group") == group and version.get("served") is not False:
                    yield (name := f"{group}/{text(version.get('name'))}")
                    yield f"{name}/{text(crd.get('spec', 'names', 'kind'))}"
