"""Custom kinds that run PostgreSQL."""

from collections.abc import Iterator
from functools import partial

from k8slint.core.objects import Object
from k8slint.model.catalog import Catalog
from k8slint.model.kinds import (
    AddedVolume,
    OperatorBudget,
    PodSet,
    WorkloadKind,
    replica_count,
)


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


KINDS = (
    WorkloadKind(
        "postgresql.cnpg.io",
        "Cluster",
        scalable=True,
        pod_sets=_postgres,
        budgets=_postgres_budgets,
    ),
)
