"""The proxies that Istio and Linkerd inject into a pod when it is created."""

from collections.abc import Mapping
from typing import NamedTuple

from k8slint.core.objects import Object
from k8slint.core.units import UNKNOWN_REQUESTS, Requests, quantity
from k8slint.core.values import NOTHING, Fields, entries, is_placeholder
from k8slint.model.catalog import Catalog
from k8slint.model.kinds import NAMESPACE

_ISTIO_PROXY = "istio-proxy"
_ISTIO_INJECT = "sidecar.istio.io/inject"
_ISTIO_REVISION = "istio.io/rev"
_ISTIO_VOLUMES = ("workload-socket", "credential-socket", "workload-certs", "istio-data")
_ISTIO_REQUESTS = {"cpu": "sidecar.istio.io/proxyCPU", "memory": "sidecar.istio.io/proxyMemory"}
_ISTIO_LIMITS = {resource: f"{key}Limit" for resource, key in _ISTIO_REQUESTS.items()}
_ISTIO_DEFAULT_REQUESTS = {"cpu": quantity("100m"), "memory": quantity("128Mi")}
_ISTIO_DEFAULT_LIMITS = {"cpu": quantity("2"), "memory": quantity("1Gi")}
_LINKERD_INJECT = "linkerd.io/inject"
_LINKERD_REQUESTS = {name: f"config.linkerd.io/proxy-{name}-request" for name in ("cpu", "memory")}
_LINKERD_LIMITS = {name: f"config.linkerd.io/proxy-{name}-limit" for name in ("cpu", "memory")}


class Sidecar(NamedTuple):
    name: str
    mesh: str
    # A missing request defaults to the limit, as in any other container.
    requests: Requests
    limits: Requests
    # For each resource, the annotation that sets the proxy's request.
    request_keys: Mapping[str, str]
    # The names of the proxy's `emptyDir` volumes that are on disk.
    volumes: tuple[str, ...]
    # False if the mesh's own settings, which k8slint cannot see, may add requests or remove
    # volumes.
    is_certain: bool = True


def sidecar_of(
    catalog: Catalog,
    subject: Object,
    labels: Mapping[str, str],
    annotations: Mapping[str, str],
    spec: Fields,
) -> Sidecar | None:
    """Return the proxy that a service mesh will inject when it sees this pod, if any."""
    if spec.get("hostNetwork") is True or subject.namespace == "kube-system":
        return None
    namespace = catalog.first_named(NAMESPACE, subject.namespace or "")
    if _gets_istio(namespace.labels if namespace else NOTHING, labels, annotations, spec):
        return _istio(annotations)
    # Linkerd takes each of its annotations from the namespace, unless the pod has its own.
    settings = {**namespace.annotations, **annotations} if namespace else annotations
    is_injected = "linkerd.io/proxy-version" in annotations
    if settings.get(_LINKERD_INJECT) in ("enabled", "ingress") and not is_injected:
        return _linkerd(settings)
    return None


def _linkerd(annotations: Mapping[str, str]) -> Sidecar:
    limits = _annotated(annotations, _LINKERD_LIMITS)
    requests = {**limits, **_annotated(annotations, _LINKERD_REQUESTS)}
    volumes = ("linkerd-proxy-init-xtables-lock",)
    return Sidecar(
        "linkerd-proxy", "Linkerd", requests, limits, _LINKERD_REQUESTS, volumes, is_certain=False
    )


def _gets_istio(
    namespace: Mapping[str, str],
    labels: Mapping[str, str],
    annotations: Mapping[str, str],
    spec: Fields,
) -> bool:
    stated = labels.get(_ISTIO_INJECT, annotations.get(_ISTIO_INJECT))
    is_injected = "sidecar.istio.io/status" in annotations
    if stated == "false" or is_placeholder(stated) or is_injected:
        return False
    if (injection := namespace.get("istio-injection")) is not None:
        return injection == "enabled"
    if _ISTIO_REVISION in namespace or labels.get(_ISTIO_INJECT) == "true":
        return True
    # `image: auto` works only with injection, so the namespace must have the label for it.
    return any(
        (container.get("name"), container.get("image")) == (_ISTIO_PROXY, "auto")
        for _, container in entries(spec.get("containers"))
    )


def _istio(annotations: Mapping[str, str]) -> Sidecar:
    limits = _annotated(annotations, _ISTIO_LIMITS)
    requests = {**limits, **_annotated(annotations, _ISTIO_REQUESTS)}
    templates = set(annotations.get("inject.istio.io/templates", "sidecar").split(","))
    if templates != {"sidecar"}:
        requests = {**UNKNOWN_REQUESTS, **requests}
        limits = {**UNKNOWN_REQUESTS, **limits}
    elif not requests:  # Istio uses no defaults if any of the four annotations is set.
        requests = _ISTIO_DEFAULT_REQUESTS
        limits = _ISTIO_DEFAULT_LIMITS
    volumes = _ISTIO_VOLUMES if templates & {"sidecar", "gateway"} else ()
    return Sidecar(_ISTIO_PROXY, "Istio", requests, limits, _ISTIO_REQUESTS, volumes)


def _annotated(annotations: Mapping[str, str], keys: Mapping[str, str]) -> Requests:
    return {name: quantity(annotations[key]) for name, key in keys.items() if key in annotations}
