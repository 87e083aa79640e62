"""What `drain` reads from the status of a cluster, and what it says about an incomplete dump."""

import json

import pytest

from dumps import SAFE, drain, drain_objects, listing, live, node, pending_pod, running, running_pod
from support import k8slint

pytestmark = pytest.mark.usefixtures("here")

PINNED = {SAFE: "false"}
EKS_GROUP = "eks-web-12345678-1234-1234-1234-123456789abc"


def nodes(*objects, options=()):
    return {each["name"]: each for each in drain_objects(*objects, options=options)["nodes"]}


def status_as_yaml(*groups):
    return "nodeGroups:\n" + "".join(
        f"- name: {name}\n  health:\n    status: Healthy\n    cloudProviderTarget: {size}\n"
        f"    minSize: {least}\n    maxSize: {most}\n"
        for name, size, least, most in groups
    )


def status_as_text(*groups):
    return "NodeGroups:\n" + "".join(
        f"  Name:        {name}\n  Health:      Healthy (ready={size} cloudProviderTarget={size} "
        f"(minSize={least}, maxSize={most}))\n"
        f"  ScaleUp:     NoActivity (ready={size} cloudProviderTarget={size})\n\n"
        for name, size, least, most in groups
    )


def status(*groups, written=status_as_yaml):
    made = live("v1", "ConfigMap", "cluster-autoscaler-status", "kube-system")
    return made | {"data": {"status": written(*groups)}}


@pytest.mark.parametrize(
    "labels",
    [
        {"eks.amazonaws.com/compute-type": "fargate"},
        {"node-role.kubernetes.io/control-plane": ""},
        {"type": "virtual-kubelet"},
    ],
)
@pytest.mark.parametrize("options", [(), ("--no-placement",)])
def test_a_node_that_no_autoscaler_removes_is_never_freed(labels, options):
    objects = [node("a", labels=labels), node("b"), node("c")]
    result = drain_objects(*objects, *running("web", "ab", annotations=PINNED), options=options)
    assert (result["nodes"][0]["considered"], result["ranking"][0]["nodes_freed"]) == (False, ["b"])


@pytest.mark.parametrize("written", [status_as_yaml, status_as_text])
@pytest.mark.parametrize(
    ("group", "member"),
    [
        ("aks-web-123-vmss", node("aks-web-123-vmss000001")),
        ("https://example.com/instanceGroups/gke-c-web-0a1b2c3d-grp", node("gke-c-web-0a1b2c3d-x")),
        (EKS_GROUP, node("ip-10-0-0-1", labels={"eks.amazonaws.com/nodegroup": "web"})),
        ("the-only-one-left", node("ip-10-0-0-1")),
    ],
)
def test_a_node_group_at_its_minimum_keeps_its_nodes(written, group, member):
    groups = status((group, 1, 1, 5), ("batch", 1, 0, 5), written=written)
    found = nodes(groups, member, node("batch-1"), *running("web", ["batch-1"]))
    own = found[member["metadata"]["name"]]
    assert (own["considered"], found["batch-1"]["considered"]) == (False, True)
    assert own["why_considered"] == f"its node group {group} is at its minimum size of 1 node"


@pytest.mark.parametrize(
    ("groups", "considered"),
    [
        ([("x", 1, 1, 5), ("y", 1, 0, 5)], None),
        ([("x", 1, 1, 5), ("y", 1, 1, 5)], False),
        ([("x", 1, 0, 5), ("y", 1, 0, 5)], True),
        ([("x", 0, 0, 5)], False),
    ],
)
def test_a_node_whose_group_cannot_be_told(groups, considered):
    found = nodes(status(*groups), node("a"), node("b"), *running("web", "b"))
    assert found["a"]["considered"] is considered


def test_the_status_can_be_appended_to_a_dump():
    appended = json.dumps(status(("web", 1, 1, 5)), indent=4)
    text = f"{listing(node('web-0'), *running('db', ['web-0']))}\n{appended}\n"
    assert drain(text)["nodes"][0]["considered"] is False


def test_a_fix_frees_nodes_only_down_to_the_minimum():
    names = [f"web-{number}" for number in range(4)]
    objects = [*map(node, names), *running("db", names[:3], annotations=PINNED)]
    [entry] = drain_objects(status(("web", 4, 3, 9)), *objects)["ranking"]
    assert entry["nodes_freed"] == ["web-0"]


@pytest.mark.parametrize(("maximum", "gets_node"), [(1, False), (2, True)])
def test_a_node_group_at_its_maximum_adds_no_node(maximum, gets_node):
    objects = [node("web-0"), *running("db", ["web-0"]), pending_pod("new", cpu="4")]
    [pod] = drain_objects(status(("web", 1, 0, maximum)), *objects)["pending"]
    assert (pod["gets_node"], "maximum size" in pod["outlook"]) == (gets_node, not gets_node)


@pytest.mark.parametrize(("devices", "considered"), [(1, False), (4, True), (0, None)])
def test_a_node_with_devices_is_measured_by_them(devices, considered):
    names = [{"name": f"gpu-{number}"} for number in range(devices)]
    spec = {"driver": "gpu", "nodeName": "a", "pool": {"name": "a"}, "devices": names}
    resource_slice = live("resource.k8s.io/v1", "ResourceSlice", "a", None) | {"spec": spec}
    results = [{"driver": "gpu", "pool": "a", "device": "gpu-0"}]
    claim = live("resource.k8s.io/v1", "ResourceClaim", "gpu")
    claim["status"] = {"allocation": {"devices": {"results": results}}}
    claims = [{"name": "gpu", "resourceClaimName": "gpu"}]
    objects = [node("a"), claim, *running("train", "a", resourceClaims=claims)]
    assert nodes(*objects, *[resource_slice][:devices])["a"]["considered"] is considered


def test_a_dump_without_pods_gives_no_verdict():
    result = drain_objects(node("a"))
    [only] = result["nodes"]
    assert (only["verdict"], only["considered"], only["movable"]) == ("unknown", None, None)
    assert result["summary"]["missing_kinds"] == ["pods"]


def test_a_node_that_the_dump_lacks_is_listed_and_may_have_room():
    objects = [node("a"), *running("web", "a"), pending_pod("new", cpu="4")]
    result = drain_objects(*objects, running_pod("debug", "b"))
    assert [(n["name"], n["reason"], n["movable"]) for n in result["nodes"]] == [
        ("a", None, None),
        ("b", "NotReplicated", None),
    ]
    assert (result["pending"][0]["fits"], result["summary"]["missing_kinds"]) == (None, ["nodes"])
    # A DaemonSet's pod outlives a node that was just removed.
    assert nodes(*objects, *running("agent", "b", "DaemonSet"))["a"]["movable"] is False


def with_kubelet(name, version):
    made = node(name)
    made["status"]["nodeInfo"] = {"kubeletVersion": version}
    return made


def test_the_version_of_cluster_autoscaler_follows_the_newest_node():
    objects = [with_kubelet("a", "v1.9.1"), with_kubelet("b", "v1.31.4-gke.1"), *running("w", "a")]
    summary = drain_objects(*objects)["summary"]
    assert summary["autoscaler"] == "Cluster Autoscaler 1.31 (assumed)"
    notices = " ".join(summary["notices"])
    assert "from the Kubernetes version of the newest node" in notices
    assert "All pods in the dump are in the namespace shop" in notices
    assert "no PDBs" not in notices
    assert "no PDBs" in str(drain_objects(objects[0], objects[-1])["summary"]["notices"])
    summary = drain_objects(*objects, options=("--autoscaler-version", "1.34"))["summary"]
    assert ("1.34" in summary["autoscaler"], "newest node" in str(summary)) == (True, False)


@pytest.mark.parametrize(
    ("kind", "options", "is_named"),
    [
        ("DaemonSet", (), True),
        ("DaemonSet", ("--platform", "gke"), False),
        ("StatefulSet", (), False),
    ],
)
def test_the_flag_that_leaves_out_daemon_sets_is_named_where_it_helps(kind, options, is_named):
    containers = [{"name": "app", "resources": {"requests": {"cpu": "3"}}}]
    own = nodes(node("a"), *running("agent", "a", kind, containers=containers), options=options)[
        "a"
    ]
    assert ("ignore-daemonsets-utilization" in own["why_considered"]) is is_named


@pytest.mark.parametrize(
    ("name", "eviction"), [("strimzi-drain-cleaner", "unknown"), ("x", "allowed")]
)
def test_the_webhook_of_strimzis_drain_cleaner(name, eviction):
    rule = {"operations": ["CREATE"], "apiGroups": [""], "resources": ["pods/eviction"]}
    webhooks = [{"name": f"{name}.strimzi.io", "rules": [rule]}]
    hook = live("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, None)
    *owners, broker = running("kafka", "a", "StatefulSet")
    broker["metadata"]["labels"] = {"strimzi.io/kind": "Kafka", "strimzi.io/name": "events-kafka"}
    objects = [node("a"), node("b"), hook | {"webhooks": webhooks}, *owners, broker]
    assert nodes(*objects)["a"]["eviction"] == eviction
    text = k8slint("drain", "dump.json").stdout
    assert ("1 unknown" in text) is (eviction == "unknown")
