"""Custom kinds that run services, game servers, virtual machines and CI runners."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from k8slint.core.objects import Object, Place, group_of
from k8slint.core.values import as_written, text
from k8slint.model.catalog import Catalog
from k8slint.model.keys import SAFE_TO_EVICT
from k8slint.model.kinds import (
    REPLICA_SET,
    REPLICATION_CONTROLLER,
    STATEFUL_SET,
    LocalVolume,
    OperatorBudget,
    PodSet,
    WorkloadKind,
    from_template,
    is_count,
    replica_count,
)

ROLLOUT = ("argoproj.io", "Rollout")
KNATIVE_SERVICE = ("serving.knative.dev", "Service")
DEPLOYMENT_CONFIG = ("apps.openshift.io", "DeploymentConfig")
LEADER_WORKER_SET = ("leaderworkerset.x-k8s.io", "LeaderWorkerSet")
_GAME_SERVER = ("agones.dev", "GameServer")
_SELECTOR = "spec.selector"


def referenced_workload(rollout: Object, catalog: Catalog) -> Object | None:
    """Return the object whose pod template a Rollout uses through `workloadRef`."""
    api_version, kind, name = (
        text(rollout.get("spec", "workloadRef", key)) for key in ("apiVersion", "kind", "name")
    )
    return catalog.find(rollout, (group_of(api_version), kind), name) if name else None


def _rollout(rollout: Object, catalog: Catalog) -> list[PodSet]:
    template = rollout.at("spec", "template")
    replicas = rollout.at("spec", "replicas")
    if not rollout.get("spec", "workloadRef"):
        return [from_template(template, replicas)]
    if referenced := referenced_workload(rollout, catalog):
        path = ("template",) if referenced.kind == "PodTemplate" else ("spec", "template")
        return [from_template(Place(referenced, path, rollout), replicas)]
    return [from_template(template, replicas, whole_spec=False, whole_metadata=False)]


def _leader_worker_set(obj: Object, _: Catalog) -> list[PodSet]:
    group = obj.at("spec", "leaderWorkerTemplate")
    replicas = obj.at("spec", "replicas")
    leader = group.at("leaderTemplate")
    worker = group.at("workerTemplate")
    size = replica_count(group.at("size"))
    if size is None:
        return [
            from_template(place, None, scaled=False) for place in (leader, worker) if place.value
        ]
    if not leader.value:
        return [from_template(worker, replicas, count=lambda groups: groups * size)]
    return [
        from_template(leader, replicas, role="leader"),
        from_template(worker, replicas, role="worker", count=lambda groups: groups * (size - 1)),
    ]


def _knative_scale(template: Place, bound: str) -> tuple[Place, int | None]:
    """Return the place and value of `min-scale` or `max-scale`, or else of its older spelling.

    Both annotations default to 0.
    """
    annotations = template.at("metadata", "annotations")
    places = [
        annotations.at(f"autoscaling.knative.dev/{bound}{end}") for end in ("-scale", "Scale")
    ]
    place = next((spelling for spelling in places if spelling.value is not None), places[0])
    written = as_written(place.value) or "0"
    return place, int(written) if is_count(written) else None


def _knative_service(service: Object, _: Catalog) -> list[PodSet]:
    template = service.at("spec", "template")
    place, least = _knative_scale(template, "min")
    most = _knative_scale(template, "max")[1]
    pods = from_template(template, place, elastic=True, maximum=most or None, whole_spec=False)
    return [replace(pods, replicas=None if least is None else max(1, least))]


def _game_server_spec(obj: Object) -> Place:
    return obj.at("spec") if obj.kind == "GameServer" else obj.at("spec", "template", "spec")


def _eviction_policy(obj: Object) -> str:
    spec = _game_server_spec(obj)
    annotation = spec.at("template", "metadata", "annotations", SAFE_TO_EVICT).value
    default = "Always" if as_written(annotation) == "true" else "Never"
    return text(spec.at("eviction", "safe").value) or default


def _game_servers(obj: Object, _: Catalog) -> list[PodSet]:
    template = _game_server_spec(obj).at("template")
    policy = _eviction_policy(obj)
    has_account = template.at("spec", "serviceAccountName").value
    return [
        from_template(
            template,
            obj.at("spec", "replicas"),
            annotations={SAFE_TO_EVICT: "true" if policy == "Always" else "false"},
            labels={"agones.dev/safe-to-evict": "false" if policy == "Never" else "true"},
            volumes=() if has_account else (LocalVolume("empty", template),),
            whole_spec=False,
        )
    ]


def _game_server_budget(obj: Object) -> Iterator[OperatorBudget]:
    if _eviction_policy(obj) == "Never":
        yield OperatorBudget(
            name="agones-gameserver-safe-to-evict-false",
            place=_game_server_spec(obj).at("eviction", "safe"),
            spec={"allBut": 0},
            why="Agones allows no game server to be evicted with `eviction.safe: Never`, "
            "which is the default",
            fix_hint="set `eviction.safe` to `OnUpgrade` or `Always` if a game session can end "
            "within the pod's termination grace period",
        )


def _virtual_machine(machine: Object, _: Catalog) -> list[PodSet]:
    template = machine.at("spec", "template")
    eviction_strategy = template.at("spec", "evictionStrategy").value
    stopped = (
        machine.get("spec", "running") is False or machine.get("spec", "runStrategy") == "Halted"
    )
    return [
        PodSet(
            (template.at("metadata"),),
            replicas=0 if stopped else 1,
            volumes=(LocalVolume("", template),),
            has_eviction_webhook=eviction_strategy not in (None, "None"),
        )
    ]


def _runner_scale_set(obj: Object, _: Catalog) -> list[PodSet]:
    runners = from_template(
        obj.at("spec", "template"), obj.at("spec", "minRunners"), role="runner", elastic=True
    )
    listener = from_template(
        obj.at("spec", "listenerTemplate"),
        None,
        role="listener",
        owner=("actions.github.com", "AutoscalingListener"),
        finite=False,
        whole_spec=False,
    )
    runners = replace(runners, idles=bool(replica_count(obj.at("spec", "minRunners"), 0)))
    return [replace(runners, count=lambda least: max(1, least)), replace(listener, replicas=1)]


def _runner_deployment(obj: Object, _: Catalog) -> list[PodSet]:
    template = obj.at("spec", "template")
    volumes = (LocalVolume("", template),)
    return [from_template(template, obj.at("spec", "replicas"), volumes=volumes, whole_spec=False)]


def _runner_set(obj: Object, _: Catalog) -> list[PodSet]:
    return [from_template(obj.at("spec", "template"), obj.at("spec", "replicas"), whole_spec=False)]


_MACHINE = ("kubevirt.io", "VirtualMachineInstance")
# The current and the legacy API group of Actions Runner Controller.
_ARC = "actions.github.com"
_OLD_ARC = "actions.summerwind.dev"
_RUNNER = (_ARC, "EphemeralRunner")
_OLD_RUNNER = (_OLD_ARC, "Runner")
_scalable = partial(WorkloadKind, scalable=True)
_unscalable = partial(WorkloadKind, scalable=False)
_agones = partial(_scalable, "agones.dev", finite=True)
_runners = partial(_unscalable, finite=True)

KINDS = (
    _scalable("apps.kruise.io", "CloneSet", selector=_SELECTOR),
    _scalable("apps.kruise.io", "StatefulSet", selector=_SELECTOR),
    _unscalable("apps.kruise.io", "DaemonSet", selector=_SELECTOR, per_node=True),
    _unscalable("apps.kruise.io", "BroadcastJob", finite=True, per_node=True),
    _scalable(*ROLLOUT, selector=_SELECTOR, pod_owner=REPLICA_SET, pod_sets=_rollout),
    _scalable(*DEPLOYMENT_CONFIG, selector=_SELECTOR, pod_owner=REPLICATION_CONTROLLER),
    _scalable(*LEADER_WORKER_SET, pod_owner=STATEFUL_SET, pod_sets=_leader_worker_set),
    _unscalable(*KNATIVE_SERVICE, pod_owner=REPLICA_SET, pod_sets=_knative_service),
    *(
        _agones(kind, pod_owner=_GAME_SERVER, pod_sets=_game_servers, budgets=_game_server_budget)
        for kind in ("Fleet", "GameServerSet", "GameServer")
    ),
    _unscalable("kubevirt.io", "VirtualMachine", pod_owner=_MACHINE, pod_sets=_virtual_machine),
    _runners(_ARC, "AutoscalingRunnerSet", pod_owner=_RUNNER, pod_sets=_runner_scale_set),
    _runners(_OLD_ARC, "RunnerDeployment", pod_owner=_OLD_RUNNER, pod_sets=_runner_deployment),
    _runners(_OLD_ARC, "RunnerSet", pod_owner=STATEFUL_SET, pod_sets=_runner_set),
)
