"""`drain` on custom resources: who owns their pods, and what their operators add."""

import json
import re

import pytest

from dumps import (
    SAFE,
    drain,
    listing,
    live,
    live_budget,
    manifest,
    node,
    owned_by,
    pod_spec,
    running_pod,
    verdicts,
    workload,
    written_budget,
)
from support import commit, git, report, write

pytestmark = pytest.mark.usefixtures("here")

FREE, CUSTOM, LOCAL, BUDGET = [], "NotReplicated", "LocalStorageRequested", "NotEnoughPdb"
T = {"metadata": {"labels": {"app": "it"}}, "spec": pod_spec()}
THREE = {"replicas": 3, "template": T}
STEPS = {"templates": [{"name": "main", "container": {"image": "app"}}]}
SPARK = {"driver": {"cores": 1}, "executor": {"instances": 2}}
RAY = {
    "headGroupSpec": {"template": T},
    "workerGroupSpecs": [{"groupName": "gpu", "replicas": 2, "numOfHosts": 2, "template": T}],
}
WORKERS = {"Worker": THREE}
GAME = {"template": T}
CLAIM = {"storage": {"volumeClaimTemplate": {"spec": {}}}}
NATIVE_FLINK = {"podTemplate": T, "jobManager": {"replicas": 1}, "taskManager": {"replicas": 2}}
JOBS = [{"name": "train", "replicas": 2, "template": {"spec": {"parallelism": 3, "template": T}}}]
AGONES = [CUSTOM, "NotSafeToEvictAnnotation", LOCAL, BUDGET]

# By API version and kind: a spec, its pods (None: not known), and every obstacle in order.
OPERATORS = {
    "postgresql.cnpg.io/v1 Cluster": ({"instances": 3}, 3, [CUSTOM, LOCAL, BUDGET]),
    "kafka.strimzi.io/v1 KafkaConnect": ({"replicas": 3}, 3, [CUSTOM]),
    "kafka.strimzi.io/v1 KafkaMirrorMaker2": (
        {"replicas": 2, "template": {"podDisruptionBudget": {"maxUnavailable": 0}}},
        2,
        [CUSTOM, BUDGET],
    ),
    "argoproj.io/v1alpha1 Workflow": (STEPS, None, [CUSTOM, LOCAL]),
    "argoproj.io/v1alpha1 WorkflowTemplate": (STEPS, None, [CUSTOM, LOCAL]),
    "argoproj.io/v1alpha1 ClusterWorkflowTemplate": (STEPS, None, [CUSTOM, LOCAL]),
    "argoproj.io/v1alpha1 CronWorkflow": ({"workflowSpec": STEPS}, None, [CUSTOM, LOCAL]),
    "argoproj.io/v1alpha1 Rollout": (THREE, 3, FREE),
    "tekton.dev/v1 TaskRun": ({"taskRef": {"name": "build"}}, 1, [CUSTOM, LOCAL]),
    "tekton.dev/v1 PipelineRun": ({"pipelineRef": {"name": "build"}}, None, [CUSTOM, LOCAL]),
    "sparkoperator.k8s.io/v1beta2 SparkApplication": (SPARK, 3, [CUSTOM, LOCAL]),
    "sparkoperator.k8s.io/v1beta2 ScheduledSparkApplication": (
        {"template": SPARK},
        3,
        [CUSTOM, LOCAL],
    ),
    "ray.io/v1 RayCluster": (RAY, 5, [CUSTOM]),
    "ray.io/v1 RayJob": ({"rayClusterSpec": RAY, "submitterPodTemplate": T}, 6, [CUSTOM]),
    "ray.io/v1 RayService": ({"rayClusterConfig": RAY}, 5, [CUSTOM]),
    "kubeflow.org/v1 PyTorchJob": ({"pytorchReplicaSpecs": WORKERS}, 3, [CUSTOM]),
    "kubeflow.org/v1 TFJob": ({"tfReplicaSpecs": WORKERS}, 3, [CUSTOM]),
    "kubeflow.org/v1 XGBoostJob": ({"xgbReplicaSpecs": WORKERS}, 3, [CUSTOM]),
    "kubeflow.org/v1 PaddleJob": ({"paddleReplicaSpecs": WORKERS}, 3, [CUSTOM]),
    "kubeflow.org/v1 JAXJob": ({"jaxReplicaSpecs": WORKERS}, 3, [CUSTOM]),
    "kubeflow.org/v1 MPIJob": ({"mpiReplicaSpecs": {"Launcher": GAME}}, 1, [CUSTOM, LOCAL]),
    "kubeflow.org/v2beta1 MPIJob": ({"mpiReplicaSpecs": {"Launcher": GAME}}, 1, FREE),
    "batch.volcano.sh/v1alpha1 Job": ({"tasks": [THREE]}, 3, ["ControllerNotFound"]),
    "apps.kruise.io/v1alpha1 CloneSet": (THREE, 3, [CUSTOM]),
    "apps.kruise.io/v1beta1 StatefulSet": (THREE, 3, FREE),
    "apps.kruise.io/v1alpha1 DaemonSet": ({"template": T}, None, FREE),
    "apps.kruise.io/v1alpha1 BroadcastJob": ({"template": T}, None, [CUSTOM]),
    "agones.dev/v1 Fleet": ({"replicas": 3, "template": {"spec": GAME}}, 3, AGONES),
    "agones.dev/v1 GameServerSet": ({"replicas": 3, "template": {"spec": GAME}}, 3, AGONES),
    "agones.dev/v1 GameServer": ({**GAME, "eviction": {"safe": "Always"}}, 1, FREE),
    "kubevirt.io/v1 VirtualMachine": (
        {"runStrategy": "Always", "template": {"spec": {"evictionStrategy": "LiveMigrate"}}},
        1,
        [CUSTOM, LOCAL, "EvictionWebhook"],
    ),
    "actions.github.com/v1alpha1 AutoscalingRunnerSet": (
        {"minRunners": 2, "template": T},
        3,
        [CUSTOM],
    ),
    "actions.summerwind.dev/v1alpha1 RunnerDeployment": (THREE, 3, [CUSTOM, LOCAL]),
    "actions.summerwind.dev/v1alpha1 RunnerSet": (THREE, 3, FREE),
    "flink.apache.org/v1beta1 FlinkDeployment": (NATIVE_FLINK, 3, [CUSTOM]),
    "jobset.x-k8s.io/v1alpha2 JobSet": ({"replicatedJobs": JOBS}, 6, FREE),
    "leaderworkerset.x-k8s.io/v1 LeaderWorkerSet": (
        {"replicas": 2, "leaderWorkerTemplate": {"size": 4, "workerTemplate": T}},
        8,
        FREE,
    ),
    "monitoring.coreos.com/v1 Prometheus": ({"replicas": 2, "shards": 3}, 6, [LOCAL]),
    "monitoring.coreos.com/v1alpha1 PrometheusAgent": ({"mode": "DaemonSet"}, None, FREE),
    "monitoring.coreos.com/v1 Alertmanager": ({"replicas": 3, **CLAIM}, 3, FREE),
    "monitoring.coreos.com/v1 ThanosRuler": ({"replicas": 2}, 2, [LOCAL]),
    "elasticsearch.k8s.elastic.co/v1 Elasticsearch": (
        {"nodeSets": [{"name": "all", "count": 3}]},
        3,
        [LOCAL],
    ),
    "serving.knative.dev/v1 Service": ({"template": T}, 1, FREE),
    "apps.openshift.io/v1 DeploymentConfig": (THREE, 3, FREE),
    "keda.sh/v1alpha1 ScaledJob": ({"jobTargetRef": {"template": T}}, 1, FREE),
}


def name_of(key):
    return key.lower().replace("/", ".").replace(" ", ".")


@pytest.fixture(scope="module")
def evaluations():
    objects = [
        manifest(*key.split(), name_of(key), spec) for key, (spec, _, _) in OPERATORS.items()
    ]
    return {each["name"]: each for each in drain(listing(*objects))["workloads"]}


def reasons(evaluation):
    return list(dict.fromkeys(obstacle["reason"] for obstacle in evaluation["obstacles"]))


@pytest.mark.parametrize("key", OPERATORS)
def test_operator(evaluations, key):
    _, pods, expected = OPERATORS[key]
    evaluation = evaluations[name_of(key)]
    assert (evaluation["pods"], reasons(evaluation)) == (pods, expected)
    assert evaluation["verdict"] == ("blocked" if expected else "drainable")


def test_the_annotation_works_where_the_fix_says_to_put_it(evaluations):
    fixed = []
    for key, (spec, _, expected) in OPERATORS.items():
        if expected == [CUSTOM]:
            obj = json.loads(json.dumps(manifest(*key.split(), name_of(key), spec)))
            for obstacle in evaluations[name_of(key)]["obstacles"]:
                [field] = re.findall(r"`(\S*\.annotations)`", obstacle["cure"])
                place = obj
                for step in re.findall(r"\w+", field):
                    place = place[int(step)] if step.isdigit() else place.setdefault(step, {})
                place[SAFE] = "true"
            fixed.append(obj)
    assert len(fixed) > 10
    assert verdicts(drain(listing(*fixed))["workloads"]) == {
        obj["metadata"]["name"]: "drainable" for obj in fixed
    }


def test_an_operators_pdbs_are_listed_and_overlap_with_the_users():
    database = manifest("postgresql.cnpg.io/v1", "Cluster", "db", {"instances": 3})
    own = written_budget("own", maxUnavailable=1)
    own["spec"]["selector"] = {"matchLabels": {"cnpg.io/cluster": "db"}}
    result = drain(listing(database, own))
    assert {
        each["name"]: (each["disruptions_allowed"], each["made_for"] and each["made_for"]["kind"])
        for each in result["budgets"]
    } == {"db": (1, "Cluster"), "db-primary": (0, "Cluster"), "own": (1, None)}
    assert result["workloads"][0]["eviction"] == "multiple-budgets"


def test_a_kafka_pools_template_replaces_the_clusters():
    def pool(name, **spec):
        labels = {"strimzi.io/cluster": "events"}
        spec["replicas"] = 3
        return manifest("kafka.strimzi.io/v1", "KafkaNodePool", name, spec, labels=labels)

    template = {"pod": {"metadata": {"annotations": {SAFE: "true"}}}}
    kafka = manifest("kafka.strimzi.io/v1", "Kafka", "events", {"kafka": {"template": template}})
    own = pool("own", template={"pod": {"priorityClassName": "high"}})
    result = drain(listing(kafka, pool("inheriting"), own))
    expected = {"events": "drainable", "inheriting": "drainable", "own": CUSTOM}
    assert verdicts(result["workloads"]) == expected
    assert [each["disruptions_allowed"] for each in result["budgets"]] == [1]


def test_an_unknown_kind_with_a_template_is_not_reported():
    farm = workload("render", kind="Farm", api_version="example.com/v1")
    assert verdicts(drain(listing(farm))["workloads"]) == {"render": "unknown"}


SCALE = {"scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}}


@pytest.mark.parametrize(
    ("subresources", "allowed", "eviction"),
    [(SCALE, 1, "allowed"), ({"status": {}}, 0, "budget-exhausted"), (None, None, "unknown")],
    ids=["with a scale", "without one", "no CRD"],
)
def test_a_crd_tells_whether_a_pdb_can_count_replicas(subresources, allowed, eviction):
    farm = manifest("example.com/v1", "Farm", "render", {"size": 2})
    owner = {"apiVersion": "example.com/v1", "kind": "Farm", "name": "render", "controller": True}
    metadata = {"labels": {"app": "render"}, "ownerReferences": [owner]}
    pods = [manifest("v1", "Pod", name, pod_spec(), **metadata) for name in ("one", "two")]
    spec = {
        "group": "example.com",
        "names": {"kind": "Farm", "plural": "farms"},
        "versions": [{"name": "v1", "subresources": subresources}],
    }
    crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "farms.example.com", spec)
    budget = written_budget("render", maxUnavailable=1)
    result = drain(listing(farm, *pods, budget, *([crd] if subresources else [])))
    assert result["budgets"][0]["disruptions_allowed"] == allowed
    assert [each["eviction"] for each in result["workloads"]] == [eviction] * 2


@pytest.mark.parametrize(("autoscaler", "is_blocked"), [("none", False), ("karpenter", True)])
def test_in_a_dump_too_an_operator_moves_its_primary_in_a_manual_drain(autoscaler, is_blocked):
    database = live("postgresql.cnpg.io/v1", "Cluster", "db") | {"spec": {"instances": 2}}
    primary = running_pod("db-1", "a", labels={"app": "db"}, ownerReferences=owned_by(database))
    pdb = live_budget("db-primary", 1, 0, app="db")
    pdb["metadata"]["ownerReferences"] = owned_by(database)
    result = drain(listing(node("a"), database, primary, pdb), "--node-autoscaler", autoscaler)
    assert bool(result["ranking"]) is is_blocked


@pytest.mark.parametrize(
    ("counts", "annotations", "smallest"),
    [
        ({"minReplicaCount": 2}, {}, 2),
        ({"minReplicaCount": 2, "idleReplicaCount": 0}, {}, 0),
        ({}, {"autoscaling.keda.sh/paused-replicas": "3"}, 3),
    ],
)
def test_the_smallest_size_under_keda(counts, annotations, smallest):
    spec = {"scaleTargetRef": {"name": "web"}, **counts}
    keda = manifest("keda.sh/v1alpha1", "ScaledObject", "web", spec, annotations=annotations)
    git("init")
    commit({"README.md": "Nothing is deployed yet.\n"})
    write({"web.json": listing(workload("web"), keda)})
    [change] = report("drain", ".", "--since", "HEAD")["changes"]
    assert change["after"]["min_pods"] == smallest
