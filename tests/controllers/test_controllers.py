"""Facts about controllers that `check` and `drain` share, and that no single fixture can show."""

import json

import pytest

from dumps import drain, listing, manifest, node, running, workload, written_budget
from support import deployment, k8slint, need, report, rules_of, stream, write

POOL = manifest("karpenter.sh/v1", "NodePool", "general", {})
OPT_OUTS = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}


def cluster_autoscaler(*arguments):
    container = {
        "name": "app",
        "image": "autoscaling/cluster-autoscaler:v1.35.0",
        "args": arguments,
    }
    spec = {
        "selector": {"matchLabels": {"app": "ca"}},
        "template": {"metadata": {"labels": {"app": "ca"}}, "spec": {"containers": [container]}},
    }
    return manifest("apps/v1", "Deployment", "ca", spec)


def by_name(entries, field):
    return {each["name"]: each[field] for each in entries}


def test_with_both_autoscalers_each_applies_to_the_pods_of_its_own_nodes():
    grouped = workload("grouped", OPT_OUTS)
    grouped["spec"]["template"]["spec"]["nodeSelector"] = {"eks.amazonaws.com/nodegroup": "system"}
    result = drain(listing(POOL, cluster_autoscaler(), grouped, workload("pooled", OPT_OUTS)))
    reasons = by_name(result["workloads"], "reason")
    assert (reasons["grouped"], reasons["pooled"]) == ("NotSafeToEvictAnnotation", "DoNotDisrupt")


def test_with_both_autoscalers_a_node_of_a_dump_follows_the_one_that_made_it():
    nodes = [
        node("grouped"),
        node("pooled", labels={"karpenter.sh/nodepool": "general"}),
        node("idle"),
    ]
    pods = running("web", ["grouped", "pooled"], annotations=OPT_OUTS)
    result = drain(listing(POOL, cluster_autoscaler(), *nodes, *pods))
    assert by_name(result["nodes"], "reason") == {
        "grouped": "NotSafeToEvictAnnotation",
        "pooled": "DoNotDisrupt",
        "idle": None,
    }


def test_with_scale_down_off_the_flag_is_the_blocker_and_no_pod_is():
    pods = running("web", ["one"], annotations=OPT_OUTS)
    result = drain(listing(cluster_autoscaler("--scale-down-enabled=false"), node("one"), *pods))
    assert by_name(result["nodes"], "reason") == {"one": "ScaleDownDisabled"}
    assert result["nodes"][0]["blocking_pods"] == result["ranking"] == []


@pytest.mark.parametrize(
    ("flags", "is_waited_for"),
    [
        ([], False),
        (["--autoscaler-flag", "drain-priority-config=0:60"], True),
        (
            ["--autoscaler-flag", "drain-priority-config=0:60", "--autoscaler-version", "1.28"],
            False,
        ),
        (["--node-autoscaler", "karpenter"], True),
    ],
)
def test_a_daemon_sets_pdb_is_an_error_only_if_drain_says_that_it_blocks_a_node(
    flags, is_waited_for
):
    text = listing(workload("logs", kind="DaemonSet"), written_budget("logs", maxUnavailable=1))
    [finding] = report("-", "--no-config", "--select", "pdb-unscalable-owner", *flags, stdin=text)[
        "findings"
    ]
    assert finding["severity"] == ("error" if is_waited_for else "warning")
    assert drain(text, *flags)["workloads"][0]["unevictable"] is is_waited_for


def test_a_mistyped_drain_priority_is_a_usage_error():
    done = k8slint(
        "-", "--no-config", "--autoscaler-flag", "drain-priority-config=60", stdin=deployment()
    )
    assert done.returncode == 2
    assert "priority:seconds" in done.stderr


def test_drain_counts_the_volumes_of_injected_proxies():
    meshed, linked = workload("meshed"), workload("linked", {"linkerd.io/inject": "enabled"})
    meshed["spec"]["template"]["metadata"]["labels"]["sidecar.istio.io/inject"] = "true"
    assert by_name(drain(listing(meshed, linked))["workloads"], "verdict") == {
        "meshed": "blocked",
        "linked": "unknown",
    }


def test_a_primary_that_switches_over_or_hibernates_blocks_no_manual_drain():
    def database(name, instances, **metadata):
        return manifest(
            "postgresql.cnpg.io/v1", "Cluster", name, {"instances": instances}, **metadata
        )

    asleep = database("asleep", 1, annotations={"cnpg.io/hibernation": "on"})
    result = drain(
        listing(database("one", 1), database("two", 2), asleep), "--node-autoscaler", "none"
    )
    assert by_name(result["workloads"], "unevictable") == {
        "one": True,
        "two": False,
        "asleep": False,
    }


def test_rules_shows_which_are_opt_in():
    rules = json.loads(k8slint("rules", "--format", "json").stdout)["rules"]
    names = ["missing-budget", "budget-protects-nothing"]
    assert [each["name"] for each in rules if each["opt_in"]] == names
    lines = k8slint("rules").stdout.splitlines()
    assert [line.split()[0] for line in lines if line.endswith("(off by default)")] == names


def test_an_opt_in_rule_can_be_on_for_one_target_alone(here):
    targets = (
        "targets:\n- {name: prod, paths: [prod], rules: {missing-budget: warning}}\n- "
        "{name: dev, paths: [dev]}\n"
    )
    write({".k8slint.yaml": targets, "prod/a.yaml": deployment(), "dev/a.yaml": deployment()})
    assert [each["location"]["path"] for each in report()["findings"]] == ["prod/a.yaml"]


EITHER = "policy/v1beta1{{ else }}policy/v1{{ end }}"
OLD_BUDGET = (
    "kind: PodDisruptionBudget\nmetadata: {name: web}\nspec: "
    "{maxUnavailable: 1, selector: {matchLabels: {app: web}}}\n"
)


@pytest.mark.parametrize(
    ("version", "is_reported"),
    [
        ("policy/v1beta1", True),
        (
            '{{ if .Capabilities.APIVersions.Has "policy/v1beta1" }}' + EITHER,
            False,
        ),
        (
            '{{ if has "policy/v1beta1" .Capabilities.APIVersions }}' + EITHER,
            False,
        ),
    ],
)
def test_a_removed_api_in_a_chart_is_reported_only_if_a_cluster_would_get_it(
    here, version, is_reported
):
    need("helm")
    template = stream(deployment(), f"apiVersion: {version}\n{OLD_BUDGET}")
    write(
        {
            "web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
            "web/templates/all.yaml": template,
        }
    )
    assert rules_of(report("web")) == ["removed-api"] * is_reported


@pytest.mark.parametrize(
    "setting", ["kube-version: '1.24'", "targets: [{name: old, paths: [.], kube-version: '1.24'}]"]
)
def test_the_configured_kubernetes_version_applies_to_plain_manifests(here, setting):
    write(
        {
            "all.yaml": stream(deployment(), f"apiVersion: policy/v1beta1\n{OLD_BUDGET}"),
            ".k8slint.yaml": setting,
        }
    )
    assert rules_of(report()) == []
    assert rules_of(report("--kube-version", "1.25")) == ["removed-api"]


def test_a_policy_keeps_its_name_when_a_built_in_rule_gets_the_same_one(here):
    policy = "{name: missing-budget, message: house rule, schema: {required: [status]}}"
    write({"web.yaml": deployment(), ".k8slint.yaml": f"policies: [{policy}]"})
    [finding] = report()["findings"]
    assert (finding["rule"], "house rule" in finding["message"]) == ("missing-budget", True)


def test_a_kubernetes_version_that_is_not_a_number_is_an_error():
    done = k8slint("-", "--no-config", "--kube-version", "latest", stdin=deployment())
    assert (done.returncode, "Kubernetes has no version 'latest'" in done.stderr) == (2, True)


def test_a_cluster_queue_can_exclude_a_namespace_whose_labels_are_unknown():
    names = {"kubernetes.io/metadata.name": "research", "team": "ml"}
    group = "kueue.x-k8s.io/v1beta1"
    queue = manifest(group, "ClusterQueue", "all", {"namespaceSelector": {"matchLabels": names}})
    local = manifest(group, "LocalQueue", "batch", {"clusterQueue": "all"})
    web = workload("web")
    web["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "batch"}
    [finding] = report("-", "--select", "queue-missing", stdin=listing(queue, local, web))[
        "findings"
    ]
    assert finding["label"] == "ClusterQueue all does not admit from `shop`"


@pytest.mark.parametrize(("metric", "status"), [("External", 0), ("Pods", 1)])
def test_an_hpa_in_v1_can_scale_from_zero_on_a_metric_in_its_annotation(metric, status):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 0, "maxReplicas": 3}
    annotations = {"autoscaling.alpha.kubernetes.io/metrics": json.dumps([{"type": metric}])}
    hpa = manifest(
        "autoscaling/v1", "HorizontalPodAutoscaler", "web", spec, annotations=annotations
    )
    assert report("-", "--select", "scaling-bounds", stdin=listing(hpa))["status"] == status
