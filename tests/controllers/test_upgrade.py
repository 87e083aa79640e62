"""`drain --upgrade`, `--nodes` and `--fail-on`."""

import pytest

from dumps import (
    DO_NOT_DISRUPT,
    HOSTNAME,
    REQUIRED,
    SAFE,
    SCRATCH,
    drain_objects,
    listing,
    live,
    live_budget,
    manifest,
    node,
    owned_by,
    pod_spec,
    running,
    running_pod,
    shop,
    term,
    workload,
    written_budget,
)
from support import budget, commit, deployment, git, k8slint, stream, write

pytestmark = pytest.mark.usefixtures("here")

EKS = {"eks.amazonaws.com/nodegroup": "web"}
KARPENTER = {"karpenter.sh/nodepool": "default"}
APART = {"podAntiAffinity": {REQUIRED: [term("web")]}}


def nodes(names, **labels):
    return [node(name, labels={HOSTNAME: name, **labels}) for name in names]


def upgrade(*objects, options=()):
    return drain_objects(*objects, options=("--upgrade", *options))


def answers(*objects, options=()):
    """Return the first letter of each node's verdict."""
    return "".join(node["verdict"][0] for node in upgrade(*objects, options=options)["nodes"])


def reasons(entries):
    return {entry["name"]: entry["reason"] for entry in entries}


def run(objects, *options):
    write({"dump.json": listing(*objects)})
    return k8slint("drain", "dump.json", *options)


def test_only_refused_evictions_stall_an_upgrade():
    agent = [*running("agent", "a", "DaemonSet"), live_budget("agent", 1, 0)]
    kept = running("kept", "f", annotations={SAFE: "false", DO_NOT_DISRUPT: "true"})
    result = upgrade(*shop(), *agent, *kept, running_pod("debug", "e"))
    assert reasons(result["nodes"]) == dict.fromkeys("aef") | {
        "b": "NotEnoughPdb",
        "c": "NotEnoughPdb",
        "d": "MultiplePdbs",
    }
    assert [entry["name"] for entry in result["ranking"]] == ["ledger", "mailer"]
    assert result["clusters"][0]["nodes_freed"] == []


def test_always_allow_lets_unready_pods_go():
    unready = running("web", "a", status={"conditions": [{"type": "Ready", "status": "False"}]})
    for policy, expected in (("IfHealthyBudget", "b"), ("AlwaysAllow", "d")):
        pdb = live_budget("web", 1, 0, unhealthyPodEvictionPolicy=policy)
        pdb["status"]["currentHealthy"] = 0
        assert answers(*nodes("a"), *unready, pdb) == expected


@pytest.mark.parametrize(
    ("homes", "spec", "by_hand", "on_eks"),
    [
        ("aab", {}, "dd", "dd"),
        # The replacement fits only on the drained node, or on a new node.
        ("ab", {"affinity": APART}, "uu", "dd"),
        ("aa", {"nodeSelector": {HOSTNAME: "a"}}, "bd", "bd"),
        # One pod of two that can never come back is enough for the second node to wait.
        ("ab", {"nodeSelector": {"disk": "ssd"}}, "ub", "ub"),
        (
            "aa",
            {"nodeSelector": {HOSTNAME: "a"}, "tolerations": [{"operator": "Exists"}]},
            "dd",
            "ud",
        ),
        (
            "ab",
            {"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "d"}}]},
            "uu",
            "uu",
        ),
    ],
    ids=["free", "anti-affinity", "pinned", "stray", "tolerates", "unknown volume"],
)
def test_replacements_that_do_not_become_ready(homes, spec, by_hand, on_eks):
    objects = [*running("web", homes, **spec), live_budget("web", len(homes), 1)]
    assert answers(*nodes("ab"), *objects) == by_hand
    assert answers(*nodes("ab", **EKS), *objects) == on_eks


def test_a_full_cluster_stalls_unless_something_adds_a_node():
    objects = [*running("web", "aa"), live_budget("web", 2, 1), *running("filler", "b" * 8)]
    assert reasons(upgrade(*nodes("ab"), *objects)["nodes"])["a"] == "ReplacementNotReady"
    assert answers(*nodes("ab"), *objects, options=["--platform", "gke"]) == "dd"
    named = ["--node-autoscaler", "cluster-autoscaler"]
    assert answers(*nodes("ab"), *objects, options=named) == "ud"
    urgent = [*running("web", "aa", priority=1000), *objects[4:]]
    assert answers(*nodes("ab"), *urgent) == "ud"


def test_only_the_chosen_nodes_use_up_a_pdb():
    bare = [running_pod(f"web-{name}", name, labels={"app": "web"}) for name in "ab"]
    objects = [*nodes("a", pool="one"), *nodes("b", pool="two"), *bare, live_budget("web", 2, 1)]
    assert answers(*objects) == "ub"
    assert answers(*objects, options=["--nodes", "pool=two"]) == "d"
    assert answers(*objects, options=["--node", "b"]) == "d"


def test_a_replacement_may_fail_as_another_pod_does():
    web = running("web", "abb")
    waiting = [{"name": "app", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]
    web[-1]["status"] = {"phase": "Pending", "containerStatuses": waiting}
    result = upgrade(*nodes("ab"), *web, live_budget("web", 2, 1))
    assert [node["verdict"] for node in result["nodes"]] == ["unknown"] * 2
    assert "may fail with ImagePullBackOff" in result["workloads"][0]["obstacles"][0]["why"]


@pytest.mark.parametrize(
    ("name", "resource", "namespace", "expected"),
    [
        ("guard.example.com", "pods/eviction", "shop", "u"),
        ("guard.example.com", "*/*", "shop", "u"),
        ("guard.example.com", "*", "shop", "d"),
        ("guard.example.com", "pods/eviction", "bank", "d"),
        ("strimzi-drain-cleaner.strimzi.io", "pods/eviction", "shop", "d"),
    ],
)
def test_eviction_webhooks(name, resource, namespace, expected):
    webhook = {
        "name": name,
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "resources": [resource]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    }
    kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
    configuration = live(*kind, "guard", None) | {"webhooks": [webhook]}
    assert answers(*nodes("a"), *running("web", "a"), configuration) == expected


def test_what_stops_only_karpenters_drift_is_unknown():
    kept = running("kept", "a", annotations={DO_NOT_DISRUPT: "true"})
    assert answers(*nodes("ab", **KARPENTER), *kept) == "ud"
    manual = ["--node-autoscaler", "none"]
    assert answers(*nodes("ab", **KARPENTER), *kept, options=manual) == "dd"
    pool = live("karpenter.sh/v1", "NodePool", "default", None)
    for reason, expected in (("Drifted", "u"), ("Underutilized", "d")):
        pool["spec"] = {"disruption": {"budgets": [{"nodes": "0", "reasons": [reason]}]}}
        assert answers(*nodes("a", **KARPENTER), *running("web", "a"), pool) == expected


def test_pods_that_may_not_stop_in_time():
    slow = running("slow", "a", terminationGracePeriodSeconds=1200)
    assert [answers(*nodes("a"), *slow, options=["--platform", p]) for p in ("eks", "aks")] == [
        "u",
        "d",
    ]
    stuck = running_pod("old", "a", deletionTimestamp="2026-01-01T00:00:00Z", finalizers=["x.io/a"])
    assert answers(*nodes("a"), stuck, options=["--at", "2026-02-01T00:00:00Z"]) == "u"
    [dead] = nodes("a")
    dead["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    assert answers(dead, *running("web", "a")) == "u"
    assert answers(*nodes("a")) == "u"


def job(name, failed=0, **spec):
    owner = live("batch/v1", "Job", name) | {"status": {"failed": failed}}
    owner["spec"] = {"template": {"spec": pod_spec(restartPolicy="Never")}, **spec}
    return owner, running_pod(f"{name}-0", "a", ownerReferences=owned_by(owner))


def on_disruption(action):
    return {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}


def test_what_is_lost():
    result = upgrade(
        *nodes("a"),
        running_pod("debug", "a"),
        running_pod("done", "a", status={"phase": "Succeeded"}),
        *running("cache", "a", volumes=SCRATCH),
        *running("expendable", "a", annotations={SAFE: "true"}, volumes=SCRATCH),
        *running("agent", "a", "DaemonSet", volumes=SCRATCH),
        *job("once", backoffLimit=0),
        *job("last-try", failed=6),
        *job("strict", podFailurePolicy=on_disruption("FailJob")),
        *job("retried", failed=5),
        *job("forgiving", backoffLimit=0, podFailurePolicy=on_disruption("Ignore")),
    )
    assert reasons(result["losses"]) == {
        "debug": "BarePod",
        "cache": "EmptyDirData",
        **dict.fromkeys(("once", "last-try", "strict"), "JobNotRetried"),
    }


def test_what_goes_down():
    half = running("half", "ab")
    half[-1]["status"]["conditions"] = []
    objects = [
        *nodes("a", pool="one"),
        *nodes("b", pool="two"),
        *running("door", "bb"),
        *running("spread", "ab"),
        *half,
        *running("orphan", "aa")[2:],
        *running("agent", "a", "DaemonSet"),
        *job("batch"),
    ]
    for name, homes, allowed in (("loose", "a", 1), ("guarded", "aa", 1), ("till", "a", 0)):
        objects += [*running(name, homes), live_budget(name, len(homes), allowed)]
    assert reasons(upgrade(*objects)["outages"]) == {
        "door": "PodsOnOneNode",
        "half": "SinglePod",
        "loose": "SinglePod",
        "orphan-5d": "PodsOnOneNode",
    }
    [outage] = upgrade(*objects, options=["--nodes", "pool=two"])["outages"]
    assert (outage["name"], outage["nodes"]) == ("door", ["b"])


def test_manifests():
    single = workload("redis", nodeSelector={"pool": "data"}, volumes=SCRATCH)
    single["spec"]["replicas"] = 1
    objects = [
        single,
        workload("web"),
        workload("ledger", nodeSelector={"pool": "data"}),
        written_budget("ledger", minAvailable=2),
        workload("pinned", nodeSelector={"pool": "data", HOSTNAME: "a"}),
        written_budget("pinned", maxUnavailable=1),
        manifest("v1", "Pod", "debug", pod_spec()),
    ]
    result = upgrade(*objects)
    blocked = {name: reason for name, reason in reasons(result["workloads"]).items() if reason}
    assert blocked == {"ledger": "NotEnoughPdb", "pinned": "ReplacementNotReady"}
    assert reasons(result["losses"]) == {"redis": "EmptyDirData", "debug": "BarePod"}
    [outage] = result["outages"]
    assert (outage["name"], outage["location"]["path"]) == ("redis", "dump.json")
    assert "1 more workload (Deployment shop/web) would go" in str(result["summary"]["notices"])
    elsewhere = upgrade(*objects, options=["--nodes", "pool=web"])
    assert (list(reasons(elsewhere["workloads"])), elsewhere["outages"]) == (["web", "debug"], [])
    assert run(objects, "--upgrade", "--fail-on", "blocked").returncode == 1
    assert run(objects, "--upgrade", "--nodes", "pool=web", "--fail-on", "blocked").returncode == 0


def test_the_report_shows_each_node_and_what_its_platform_does():
    [managed], [other] = nodes("a", **EKS), nodes("b", **KARPENTER)
    managed["spec"] = {"unschedulable": True}
    managed["status"]["nodeInfo"] = {"kubeletVersion": "v1.33.1"}
    objects = [managed, other, *running("till", "a"), live_budget("till", 1, 0)]
    lines = [" ".join(line.split()) for line in run(objects, "--upgrade").stdout.splitlines()]
    assert lines[1] == "Upgrade of 2 nodes: 1 blocked, 1 drainable."
    assert {"a blocked web v1.33.1 yes", "b drainable default - no"} <= set(lines)
    platforms = upgrade(*objects)["platforms"]
    assert {one["name"]: one["timeout_seconds"] for one in platforms} == {
        "eks": 900,
        "karpenter": None,
    }
    assert all({one["on_stall"], one["source"]} <= set(lines) for one in platforms)
    metrics = run(objects, "--upgrade", "--format", "prometheus").stdout
    assert 'k8slint_node_blocked{drain="upgrade",node="a",reason="NotEnoughPdb"} 1' in metrics
    assert 'k8slint_upgrade_outages{drain="upgrade"} 0' in metrics
    assert 'k8slint_upgrade_losses{drain="upgrade"} 0' in metrics
    assert "freeable" not in metrics


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("", 0),
        ("--fail-on blocked", 1),
        ("--fail-on blocked --node d", 1),
        ("--fail-on blocked --node f", 0),
        ("--fail-on blocked --node a", 1),
        ("--fail-on blocked --node a --upgrade", 0),
        ("--fail-on blocked --nodes pool=dead --upgrade", 0),
        ("--fail-on unknown --nodes pool=dead --upgrade", 1),
        ("--fail-on blocked --nodes pool=dead", 0),
        ("--fail-on blocked --against karpenter", 1),
        ("--fail-on blocked --against none", 0),
    ],
)
def test_fail_on(options, status):
    [dead] = nodes("g", pool="dead")
    dead["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    objects = [*shop(), dead, *running("kept", "g", annotations={DO_NOT_DISRUPT: "true"})]
    assert run(objects, *options.split()).returncode == status


def test_a_dump_without_nodes_fails_beside_one_with_nodes():
    blocked = running("web", "aa", volumes=SCRATCH)[0]
    write({"a.json": listing(*nodes("ab"), *running("web", "ab")), "b.json": listing(blocked)})
    done = k8slint("drain", "a.json", "b.json", "--fail-on", "blocked")
    assert "2 nodes: 2 drainable.\n1 workload: 1 blocked." in done.stdout
    assert done.returncode == 1


def test_a_library_chart_is_not_an_unknown_answer():
    library = "apiVersion: v2\nname: common\nversion: 1.0.0\ntype: library\n"
    write({"web.yaml": deployment(), "common/Chart.yaml": library})
    done = k8slint("drain", ".", "--fail-on", "unknown")
    assert ("library chart" in done.stdout, done.returncode) == (True, 0)


def test_a_change_fails_only_if_it_starts_to_block():
    git("init")
    commit({"web.yaml": stream(deployment(replicas=3), budget())})
    for replicas, status in ((4, 0), (2, 1)):
        write({"web.yaml": stream(deployment(replicas=replicas), budget())})
        assert k8slint("drain", ".", "--since", "HEAD", "--fail-on", "blocked").returncode == status


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--nodes pool=wbe", "--nodes pool=wbe matches no node; `pool` is web"),
        ("--nodes pol=web", "no node has the label `pol`"),
        ("--nodes pool=(", "is not a label selector"),
        ("--node z", "unknown node 'z'"),
        ("--node a --nodes pool=web", "--nodes cannot be used with --node"),
        ("--against karpenter", "--upgrade cannot be used with --against"),
        ("--no-placement", "--upgrade cannot be used with --no-placement"),
    ],
)
def test_mistakes(options, message):
    done = run(nodes("a", pool="web"), "--upgrade", *options.split())
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_dump_without_uids_is_placed_by_its_node_names():
    web = running("web", "aa", nodeSelector={HOSTNAME: "a"})[2:]
    objects = [*nodes("a", pool="one"), *nodes("b", pool="two"), *web, *running("door", "b")[2:]]
    for obj in objects:
        del obj["metadata"]["uid"]
    objects.append(written_budget("web", minAvailable=1))
    assert answers(*objects) == "bd"
    assert upgrade(*objects, options=["--nodes", "pool=one"])["outages"] == []


def test_the_line_to_edit_is_the_one_that_stalls_the_upgrade():
    web = deployment(namespace="shop", pod_spec="volumes: [{name: scratch, emptyDir: {}}]")
    write({"k8s/web.yaml": web, "k8s/pdb.yaml": budget(namespace="shop")})
    objects = [*nodes("a"), *running("web", "aa", volumes=SCRATCH), live_budget("web", 2, 0)]
    [entry] = upgrade(*objects, options=["k8s"])["ranking"]
    assert (entry["edit_at"]["path"], entry["fixed_in_git"]) == ("k8s/pdb.yaml", False)
