"""Custom kinds that collect metrics and traces."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import mul

from k8slint.core.objects import Object
from k8slint.model.catalog import Catalog
from k8slint.model.kinds import (
    DAEMON_SET,
    STATEFUL_SET,
    AddedVolume,
    PodSet,
    WorkloadKind,
    replica_count,
)


def _monitoring(prefix: str, label: str | None, obj: Object, _: Catalog) -> Iterator[PodSet]:
    spec, storage = obj.at("spec"), obj.at("spec", "storage")
    is_ruler, is_daemon = obj.kind == "ThanosRuler", spec.at("mode").value == "DaemonSet"
    volumes = [] if is_ruler else [AddedVolume("config-out", spec, in_memory=True)]
    if storage.value is None or storage.at("emptyDir").value is not None:
        name = f"{prefix}-{obj.name}-{'data' if is_ruler else 'db'}"
        in_memory = storage.at("emptyDir", "medium").value == "Memory"
        cure = "give it a `spec.storage.volumeClaimTemplate`"
        volumes.append(AddedVolume(name, storage.at("emptyDir"), in_memory, cure=cure))
    labels = {
        "app.kubernetes.io/instance": obj.name,
        "app.kubernetes.io/managed-by": "prometheus-operator",
        "app.kubernetes.io/name": label or "prometheus-agent",
        **({label: obj.name} if label else {}),
    }
    replicas = replica_count(spec.at("replicas"))
    pods = PodSet(
        metadata=(spec.at("podMetadata"),),
        spec=spec,
        replicas=replicas,
        replicas_at=spec.at("replicas"),
        labels=labels,
        volumes=tuple(volumes),
        whole_spec=False,
    )
    if is_daemon or replicas is None:
        yield replace(pods, replicas=None, scaled=False, owner=DAEMON_SET if is_daemon else None)
    elif obj.kind.startswith("Prometheus"):
        # The scale subresource sets the number of shards.
        labels["operator.prometheus.io/name"] = obj.name
        yield replace(pods, replicas=replica_count(spec.at("shards")), count=partial(mul, replicas))
    else:
        yield pods


KINDS = (
    *(
        WorkloadKind(
            "monitoring.coreos.com",
            kind,
            pod_owner=STATEFUL_SET,
            scalable=kind != "ThanosRuler",
            pod_sets=partial(_monitoring, prefix, label),
        )
        for kind, prefix, label in (
            ("Prometheus", "prometheus", "prometheus"),
            ("PrometheusAgent", "prom-agent", None),
            ("Alertmanager", "alertmanager", "alertmanager"),
            ("ThanosRuler", "thanos-ruler", "thanos-ruler"),
        )
    ),
)
