"""What Karpenter does with a dump, in the situations that the recordings do not cover."""

import re

import pytest

from dumps import (
    DO_NOT_DISRUPT,
    HOSTNAME,
    REQUIRED,
    ZONE,
    drain_objects,
    live,
    live_budget,
    node,
    pending_pod,
    running,
    running_pod,
    term,
)
from support import report, write

pytestmark = pytest.mark.usefixtures("here")

POOL, TYPE = "karpenter.sh/nodepool", "karpenter.sh/capacity-type"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
NOON = ("--at", "2026-03-02T12:00:00Z")
AWS_CLASS = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
NOT_READY = {"conditions": [{"type": "Ready", "status": "False"}]}


def need(key, *values, operator="In"):
    return {"key": key, "operator": operator, "values": list(values)}


def pool(*requirements, name="general", status=None, taints=(), **spec):
    template = {"nodeClassRef": AWS_CLASS, "requirements": requirements, "taints": taints}
    made = live("karpenter.sh/v1", "NodePool", name, None)
    return made | {"spec": {"template": {"spec": template}, **spec}, "status": status or {}}


def host(name, zone="a", status=None, labels=None, **spec):
    made = node(name, labels={HOSTNAME: name, ZONE: zone, POOL: "general", **(labels or {})})
    made["status"] |= status or {}
    return made | {"spec": spec}


def nodes(*objects):
    return {each["name"]: each for each in drain_objects(*objects, options=NOON)["nodes"]}


def pending(*objects):
    found = drain_objects(*objects)["pending"]
    return next((each["gets_node"], each["outlook"]) for each in found if each["name"] == "new")


def spread(app, when="DoNotSchedule"):
    return [term(app, ZONE, maxSkew=1, whenUnsatisfiable=when)]


APART = {"podAntiAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": term("web")}]}}
TWO_APART = [host("a"), host("b"), *running("web", "ab", affinity=APART)]


def test_a_preference_is_kept_only_while_a_new_node_could_satisfy_it():
    assert nodes(pool(), *TWO_APART)["a"]["homeless_reasons"]["shop/web-0"] == [
        "1 node would break its preferred pod anti-affinity",
        "Karpenter keeps to the pod's preferences if NodePool general can meet them",
    ]
    # The limit leaves no room for a new node, even without the one that is being removed.
    full = pool(limits={"cpu": "4"}, status={"resources": {"cpu": "8"}})
    assert nodes(full, *TWO_APART)["a"]["movable"] is True
    at_limit = pool(limits={"cpu": "8"}, status={"resources": {"cpu": "8"}})
    assert nodes(at_limit, *TWO_APART)["a"]["movable"] is False


@pytest.mark.parametrize(
    ("image", "setting"),
    [
        ("karpenter/controller", {"env": [{"name": "PREFERENCE_POLICY", "value": "Ignore"}]}),
        ("mirror.example.com/karpenter", {"args": ["--preference-policy=Ignore"]}),
    ],
)
def test_the_preference_policy_comes_from_karpenters_deployment(image, setting):
    container = {"name": "controller", "image": f"{image}:1.13.0", **setting}
    [controller, _] = running("karpenter", "", containers=[container])
    controller["spec"] = {**controller["spec"], "replicas": 1}
    assert nodes(pool(), controller, *TWO_APART)["a"]["movable"] is True


def test_without_the_node_pools_nothing_is_promised():
    protected = running("db", "a", annotations={DO_NOT_DISRUPT: "true"})
    result = drain_objects(*TWO_APART, *protected)
    assert [(each["considered"], each["movable"]) for each in result["nodes"]] == [(None, None)] * 2
    assert (result["ranking"][0]["nodes_freed"], result["summary"]["missing_kinds"]) == (
        [],
        ["nodepools.karpenter.sh"],
    )


def test_the_first_term_of_required_affinity_comes_before_an_existing_node():
    terms = [{"matchExpressions": [need(TYPE, each)]} for each in ("spot", "on-demand")]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    objects = [host(name, labels={TYPE: "on-demand"}) for name in "ab"]
    objects += running("web", "a", affinity=affinity)
    assert nodes(pool(), *objects)["a"]["movable"] is False
    assert nodes(pool(need(TYPE, "on-demand")), *objects)["a"]["movable"] is True


def test_a_prefer_no_schedule_taint_keeps_pods_off_a_node():
    taints = [{"key": "quiet", "effect": "PreferNoSchedule"}]
    objects = [host("a"), host("b", taints=taints), *running("web", "a")]
    assert nodes(pool(), *objects)["a"]["movable"] is False
    assert nodes(pool(taints=taints), *objects)["a"]["movable"] is True


def test_the_zones_come_from_the_node_pool_or_its_class_or_else_are_assumed():
    objects = [host("a"), host("b"), host("c", "b")]
    objects += running("web", "abc", topologySpreadConstraints=spread("web"))
    subnets = [{"zone": "a"}, {"zone": "b"}]
    node_class = live("karpenter.k8s.aws/v1", "EC2NodeClass", "default", None)
    assert nodes(pool(need(ZONE, "a", "b")), *objects)["a"]["movable"] is True
    assert nodes(pool(), node_class | {"status": {"subnets": subnets}}, *objects)["a"]["movable"]
    reasons = nodes(pool(), *objects)["a"]["homeless_reasons"]["shop/web-0"]
    assert "assuming that a NodePool with no list of zones can use 3 zones" in reasons


def test_pods_that_already_need_a_node_take_the_free_room():
    def sized(name, on, cpu):
        containers = [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]
        return running(name, on, containers=containers)

    wide = pool(disruption={"budgets": [{"nodes": "100%"}]})
    objects = [wide, host("a"), host("b"), *sized("web", "a", "3"), *sized("old", "c", "2")]
    assert nodes(*objects, host("c"))["a"]["movable"] is True
    leaving = host("c", taints=[{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}])
    found = nodes(*objects, leaving)
    assert (found["a"]["movable"], found["c"]["considered"]) == (False, False)
    assert found["c"]["moves"] == {"shop/old-0": "b"}


@pytest.mark.parametrize(
    ("budget", "unready", "verdict"),
    [
        ({"nodes": "1"}, True, "blocked"),
        ({"nodes": "2"}, True, "drainable"),
        ({"nodes": "34%"}, True, "drainable"),
        ({"nodes": "1", "reasons": ["Drifted"]}, True, "drainable"),
        ({"nodes": "00%"}, False, "blocked"),
        ({"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "8h"}, False, "waits"),
        ({"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "3h"}, False, "drainable"),
        ({"nodes": "0", "schedule": "0 18 * * fri", "duration": "70h"}, False, "waits"),
        ({"nodes": "0", "schedule": "0 0 29 2 *", "duration": "1h"}, False, "drainable"),
    ],
)
def test_disruption_budgets_at_noon_on_a_monday(budget, unready, verdict):
    objects = [host("a"), host("b"), host("c", status=unready and NOT_READY), *running("web", "a")]
    assert nodes(pool(disruption={"budgets": [budget]}), *objects)["a"]["verdict"] == verdict


def test_a_scheduled_pause_does_not_hide_what_a_fix_frees():
    budgets = [{"nodes": "0", "schedule": "0 9 * * *", "duration": "8h"}]
    objects = [host("a"), host("b"), *running("db", "a", annotations={DO_NOT_DISRUPT: "true"})]
    result = drain_objects(pool(disruption={"budgets": budgets}), *objects, options=NOON)
    assert result["ranking"][0]["nodes_freed"] == ["a"]
    assert "is active now" in result["nodes"][1]["notes"][0]


@pytest.mark.parametrize(
    ("node_pool", "considered", "movable"),
    [
        (pool(disruption={"consolidationPolicy": "Balanced"}), None, True),
        (pool(status=NOT_READY), True, False),
        (pool(name="other"), False, True),
    ],
)
def test_node_pools_that_may_keep_a_node_whose_pods_fit(node_pool, considered, movable):
    own = nodes(node_pool, host("a"), host("b"), *running("web", "a"))["a"]
    assert (own["considered"], own["movable"]) == (considered, movable)


def test_a_drain_may_stall_if_a_pod_that_nothing_replaces_uses_up_a_pdb():
    objects = [pool(), host("a"), host("b"), *running("web", "a"), live_budget("web", 2, 1)]
    own = nodes(*objects, running_pod("debug", "a", labels={"app": "web"}))["a"]
    assert (own["eviction"], own["unevictable_pods"]) == ("unknown", [])
    assert (
        nodes(*objects, running_pod("debug", "b", labels={"app": "web"}))["a"]["eviction"]
        == "allowed"
    )


@pytest.mark.parametrize(
    ("node_pool", "gets_node", "words"),
    [
        (pool(replicas=2), False, "has a fixed number of nodes"),
        (pool(status=NOT_READY), False, "is not Ready"),
        (pool(taints=[{"key": "a", "effect": "PreferNoSchedule"}] * 2), False, "twice"),
        (pool(need(INSTANCE_TYPE, "small")), False, "lists no instance type that suits"),
        (pool(need(INSTANCE_TYPE, "small", "unseen")), None, "uses no instance type"),
        (
            pool(limits={"nodes": "1"}, status={"resources": {"nodes": "1"}}),
            False,
            "1 of 1 `nodes`",
        ),
        (pool(limits={"cpu": "10"}, status={"resources": {"cpu": "4"}}), None, "near its limit"),
        (pool(limits={"cpu": "12"}, status={"resources": {"cpu": "4"}}), True, "can launch"),
        (pool(limits={"nvidia.com/gpu": "0"}, status={"nodes": 1}), True, "can launch"),
        (pool(limits={"cpu": "0"}), True, "can launch"),
        (pool(need("karpenter.k8s.aws/instance-cpu", "5")), None, "reserve nothing"),
        (pool(need(ZONE, "a") | {"minValues": 2}), None, "`minValues`"),
    ],
)
def test_whether_a_node_pool_can_launch_a_node(node_pool, gets_node, words):
    answer, outlook = pending(
        node_pool, host("a", labels={INSTANCE_TYPE: "small"}), pending_pod("new", cpu="5")
    )
    assert (answer, words in outlook) == (gets_node, True), outlook


@pytest.mark.parametrize(
    ("zones", "gets_node"), [([need(ZONE, "a")], False), ([need(ZONE, "a", "b")], True), ([], None)]
)
def test_a_new_node_needs_a_zone_that_anti_affinity_allows(zones, gets_node):
    affinity = {"podAntiAffinity": {REQUIRED: [term("web", ZONE)]}}
    new = pending_pod("new", labels={"app": "web"}, affinity=affinity)
    assert pending(pool(*zones), host("a"), *running("web", "a"), new)[0] is gets_node


@pytest.mark.parametrize(
    "spec",
    [
        {"nodeSelector": {ZONE: "misspelt"}},
        {"cpu": "500"},
        {"containers": [{"name": "app", "resources": {"limits": {"nvidia.com/gpu": 1}}}]},
    ],
)
def test_no_node_is_promised_for_a_pod_that_asks_for_something_unusual(spec):
    ordinary = pool(need("karpenter.k8s.aws/instance-category", "c", "m"))
    assert pending(ordinary, host("a"), pending_pod("new", **spec))[0] is None


def test_a_later_term_of_required_affinity_can_get_a_node():
    absent = need(POOL, operator="DoesNotExist")
    terms = [{"matchExpressions": [each]} for each in (need(TYPE, "spot"), absent)]
    for order, gets_node in ((terms, True), (terms[::-1], False)):
        affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": order}}}
        assert pending(pool(), host("a"), pending_pod("new", affinity=affinity))[0] is gets_node


MANIFESTS = """\
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      requirements: [{key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["4"]}]
      taints: [%(taint)s]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
scheduling: {%(scheduling)s}
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec:
  runtimeClassName: sandbox
  containers: [{name: web, image: web, resources: {requests: {cpu: 3}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: shop}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      nodeSelector: {%(selector)s}
      tolerations: [{operator: Exists}]
      containers: [{name: agent, image: agent, resources: {requests: {cpu: 2}}}]
"""
TAINT = "{key: sandbox, effect: NoSchedule}"


@pytest.mark.parametrize(
    ("fields", "version", "rules"),
    [
        ({"scheduling": "nodeSelector: {runtime: sandbox}"}, "1.14", ["no-matching-nodepool"]),
        ({"taint": TAINT}, "1.14", ["no-matching-nodepool"]),
        ({"taint": TAINT, "scheduling": "tolerations: [{operator: Exists}]"}, "1.14", []),
        ({"selector": "kubernetes.io/os: linux"}, "1.14", ["pod-fits-no-node"]),
        ({"selector": "kubernetes.io/arch: arm64"}, "1.14", []),
        ({"selector": "kubernetes.io/arch: arm64"}, "1.13", ["pod-fits-no-node"]),
    ],
)
def test_runtime_classes_and_daemon_sets_in_manifests(fields, version, rules):
    defaults = {"taint": "", "scheduling": "", "selector": "team: other"}
    write({"all.yaml": MANIFESTS % (defaults | fields)})
    selected = "no-matching-nodepool,pod-fits-no-node"
    result = report(".", "--autoscaler-version", version, "--select", selected)
    assert [finding["rule"] for finding in result["findings"]] == rules


def test_a_daemon_set_that_selects_every_node_pool_takes_a_host_port():
    text = MANIFESTS % {"taint": "", "scheduling": "", "selector": "kubernetes.io/os: linux"}
    text = text.replace("  runtimeClassName: sandbox\n", "")
    write(
        {"all.yaml": re.sub("resources: .*}}}", "ports: [{containerPort: 1, hostPort: 1}]}", text)}
    )
    [finding] = report(".", "--select", "pod-fits-no-node")["findings"]
    assert "needs host port 1/TCP" in finding["message"]
