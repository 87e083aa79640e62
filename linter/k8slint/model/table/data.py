"""Custom kinds that run databases, brokers and monitoring."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import mul

from k8slint.core.objects import Object, Place
from k8slint.core.values import dig, integer, mapping, text
from k8slint.model.catalog import Catalog
from k8slint.model.kinds import (
    DAEMON_SET,
    STATEFUL_SET,
    AddedVolume,
    OperatorBudget,
    PodSet,
    WorkloadKind,
    from_template,
    replica_count,
)

_STRIMZI = "kafka.strimzi.io"
_STRIMZI_CLUSTER = "strimzi.io/cluster"
_STRIMZI_SUFFIXES = {
    "Kafka": "kafka",
    "KafkaConnect": "connect",
    "KafkaMirrorMaker2": "mirrormaker2",
}
_ELASTIC_CLUSTER = "elasticsearch.k8s.elastic.co/cluster-name"


def _postgres(cluster: Object, _: Catalog) -> Iterator[PodSet]:
    spec = cluster.at("spec")
    volumes = [AddedVolume("shm", spec, in_memory=True)]
    if not spec.at("ephemeralVolumeSource").value:
        volumes.append(AddedVolume("scratch-data", spec, cure="set `spec.ephemeralVolumeSource`"))
    for role, count in (("primary", partial(min, 1)), ("replica", lambda total: max(0, total - 1))):
        yield PodSet(
            (spec.at("inheritedMetadata"),),
            replicas=replica_count(spec.at("instances")),
            replicas_at=spec.at("instances"),
            count=count,
            role=role,
            labels={"cnpg.io/cluster": cluster.name, "cnpg.io/instanceRole": role},
            volumes=tuple(volumes),
        )


def _postgres_budgets(cluster: Object) -> Iterator[OperatorBudget]:
    place = cluster.at("spec", "enablePDB")
    if place.value not in (None, True):
        return
    cure = (
        "set `enablePDB: false` and write a budget over all instances, or move the primary by hand"
    )
    why = "CloudNativePG does not let the primary be evicted"
    yield OperatorBudget(
        f"{cluster.name}-primary", place, {"minAvailable": 1}, why=why, cure=cure, role="primary"
    )
    if (replica_count(cluster.at("spec", "instances")) or 0) >= 3:
        why = "CloudNativePG lets one replica go at a time"
        yield OperatorBudget(cluster.name, place, {"allBut": 1}, why=why, cure=cure, role="replica")


def _strimzi_labels(kind: str, name: str) -> dict[str, str]:
    component = f"{name}-{_STRIMZI_SUFFIXES[kind]}"
    return {_STRIMZI_CLUSTER: name, "strimzi.io/kind": kind, "strimzi.io/name": component}


def _strimzi_pods(metadata: Place, replicas: Place, labels: dict[str, str]) -> PodSet:
    volumes = (AddedVolume("", replicas.subject.at("spec"), in_memory=True),)
    count = replica_count(replicas, None)
    return PodSet((metadata,), None, count, replicas_at=replicas, labels=labels, volumes=volumes)


def _kafka(kafka: Object, catalog: Catalog) -> Iterator[PodSet]:
    pools = [
        pool
        for pool in catalog.all((_STRIMZI, "KafkaNodePool"))
        if catalog.find(pool, kafka.group_kind, pool.labels.get(_STRIMZI_CLUSTER, "")) is kafka
    ]
    if not pools or any(pool.get("spec", "template", "pod") is None for pool in pools):
        metadata = kafka.at("spec", "kafka", "template", "pod", "metadata")
        labels = _strimzi_labels("Kafka", kafka.name)
        pods = _strimzi_pods(metadata, kafka.at("spec", "kafka", "replicas"), labels)
        yield replace(pods, counted=not pools)


def _kafka_node_pool(pool: Object, catalog: Catalog) -> Iterator[PodSet]:
    name = pool.labels.get(_STRIMZI_CLUSTER, "")
    kafka = catalog.find(pool, (_STRIMZI, "Kafka"), name)
    # A pool's `template.pod` replaces the Kafka's whole.
    template = pool.at("spec", "template", "pod")
    if template.value is None and kafka:
        template = Place(kafka, ("spec", "kafka", "template", "pod"), pool)
    labels = {**_strimzi_labels("Kafka", name), "strimzi.io/pool-name": pool.name}
    pods = _strimzi_pods(template.at("metadata"), pool.at("spec", "replicas"), labels)
    storage = pool.at("spec", "storage")
    disks = [
        AddedVolume("", disk.at("type"), cure="use `persistent-claim` storage")
        for disk in (storage, *storage.at("volumes").mappings())
        if disk.at("type").value == "ephemeral"
    ]
    whole = bool(kafka) or template.value is not None
    yield replace(pods, volumes=(*pods.volumes, *disks), whole_metadata=whole)


def _kafka_client(obj: Object, _: Catalog) -> list[PodSet]:
    metadata, labels = (
        obj.at("spec", "template", "pod", "metadata"),
        _strimzi_labels(obj.kind, obj.name),
    )
    return [_strimzi_pods(metadata, obj.at("spec", "replicas"), labels)]


def _strimzi_budget(obj: Object) -> Iterator[OperatorBudget]:
    spec = obj.at("spec", "kafka") if obj.kind == "Kafka" else obj.at("spec")
    place = spec.at("template", "podDisruptionBudget", "maxUnavailable")
    labels = _strimzi_labels(obj.kind, obj.name)
    if (spare := integer(place.value, 1)) is not None:
        yield OperatorBudget(
            name=labels["strimzi.io/name"],
            place=place,
            spec={"allBut": spare, "selector": {"matchLabels": labels}},
            why=f"Strimzi lets {spare} of its pods go at a time",
            cure="set `maxUnavailable: 1`, unless Strimzi's Drain Cleaner moves these pods",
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


def _elasticsearch(obj: Object, _: Catalog) -> Iterator[PodSet]:
    for nodes in obj.at("spec", "nodeSets").mappings():
        yield from_template(
            nodes.at("podTemplate"),
            nodes.at("count"),
            default=None,
            role=text(nodes.value.get("name")),
            labels={_ELASTIC_CLUSTER: obj.name},
            volumes=(AddedVolume("", nodes),),
            whole_spec=False,
        )


def _elasticsearch_budget(obj: Object) -> Iterator[OperatorBudget]:
    name, place = f"{obj.name}-es-default", obj.at("spec", "podDisruptionBudget")
    if place.value == {}:
        return
    if spec := mapping(place.at("spec").value):
        why = "ECK makes it from `podDisruptionBudget.spec`"
        yield OperatorBudget(
            name, place.at("spec"), spec, why=why, cure="allow one pod to be unavailable"
        )
        return
    sets = [nodes.value for nodes in obj.at("spec", "nodeSets").mappings()]
    counts = [integer(nodes.get("count"), 0) or 0 for nodes in sets]
    lone = [
        role
        for role in ("master", "data", "ingest")
        if sum(n for nodes, n in zip(sets, counts, strict=True) if _has_role(nodes, role)) == 1
    ]
    if lone and sum(counts) > 1 and all(integer(nodes.get("count")) is not None for nodes in sets):
        why = f"ECK allows no disruption while the cluster has only one {lone[0]} node"
        cure = f"run more {lone[0]} nodes, or set `podDisruptionBudget: {{}}`"
        yield OperatorBudget(name, obj.at("spec", "nodeSets"), {"allBut": 0}, why=why, cure=cure)
    else:
        why = "ECK lets one node go at a time"
        yield OperatorBudget(
            name, place, {"allBut": 1}, why=why, cure="set `podDisruptionBudget: {}`"
        )


def _has_role(nodes: object, role: str) -> bool:
    def setting(name: str) -> object:
        flat = dig(nodes, "config", f"node.{name}")
        return dig(nodes, "config", "node", name) if flat is None else flat

    if type(roles := setting("roles")) is list:
        return any(text(name).partition("_")[0] == role for name in roles)
    return setting(role) not in (False, "false")


_strimzi = partial(
    WorkloadKind, _STRIMZI, pod_owner=("core.strimzi.io", "StrimziPodSet"), scalable=True
)

KINDS = (
    WorkloadKind(
        "postgresql.cnpg.io",
        "Cluster",
        scalable=True,
        pod_sets=_postgres,
        budgets=_postgres_budgets,
    ),
    _strimzi("Kafka", scalable=False, pod_sets=_kafka, budgets=_strimzi_budget),
    _strimzi("KafkaNodePool", pod_sets=_kafka_node_pool),
    _strimzi("KafkaConnect", pod_sets=_kafka_client, budgets=_strimzi_budget),
    _strimzi("KafkaMirrorMaker2", pod_sets=_kafka_client, budgets=_strimzi_budget),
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
    WorkloadKind(
        "elasticsearch.k8s.elastic.co",
        "Elasticsearch",
        pod_owner=STATEFUL_SET,
        scalable=False,
        pod_sets=_elasticsearch,
        budgets=_elasticsearch_budget,
    ),
)
