"""The fixes that rules offer, and help that names the one cause of many findings."""

import json
import re
import shlex
from pathlib import Path

import pytest

from k8slint_rules import k8slint_rules
from support import ROOT, budget, deployment, hpa, need, report, rules_of, stream, write

pytestmark = pytest.mark.usefixtures("here")

RULES = {rule.name: rule for rule in k8slint_rules()}
SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
NAMES = ("orders", "search", "basket")


def fixed(content, *arguments):
    """Return the result of `--fix`, and the new text."""
    write({"a.yaml": content})
    return report("a.yaml", "--fix", *arguments), Path("a.yaml").read_text()


def annotated(text, *lines):
    written = "".join(f"        {line}\n" for line in lines)
    return text.replace("      labels", f"      annotations:\n{written}      labels")


def in_tier(name):
    return deployment(name).replace(f"labels: {{app: {name}}}", f"labels: {{app: {name}, tier: a}}")


def tier_budget(name):
    return budget(name, "maxUnavailable: 1", app="X").replace("app: X", "tier: a")


@pytest.mark.parametrize(
    ("fixture", "added", "removed"),
    [
        ("eviction-opt-out/with-pdb", "", f'{SAFE}: "false"  # expect'),
        ("gate-without-owner/fires", "admission}", "admision}"),
        ("queue-missing/fires", "queue-name: batch}  # expect", "bacth"),
        (
            "tolerates-drain-taint/karpenter",
            "",
            "{key: karpenter.sh/disrupted, operator: Exists}]  #",
        ),
        ("slow-termination/karpenter", "Seconds: 1800  # expect", "Seconds: 3600  # expect"),
        ("budget-window-gap/fires", '- {nodes: "10%"}', ""),
        ("consolidation-disabled/fires", 'consolidateAfter: "10m"', "Never  # expect"),
        ("hpa-vpa-conflict/fires", '- containerName: "*"', ""),
        ("vpa-single-replica/fires", "minReplicas: 3  # expect", "minReplicas: 4  # expect"),
        ("scale-target-unscalable/fires", "kind: Deployment, name: web}  # expect", "daemonset,"),
        ("startup-taint-missing/fires", 'value: "true", effect: NoExecute}, {key: example', ""),
        ("no-matching-nodepool/fires", "[{key: nvidia.com/gpu, operator: Exists, effect:", ""),
        ("ineffective-spread/fires", "minDomains: 1,", "app: tpyo"),
        ("job-fails-on-eviction/runners", 'karpenter.sh/do-not-disrupt: "true"', ""),
        ("system-pod/fires", f'{SAFE}: "true"', ""),
        ("scale-target-missing/fires", "namespace: shop  # expect", ""),
        ("queue-missing/queues", "namespaceSelector: {}}", "stopPolicy"),
        ("misplaced-field/misspelt", "  minReplicas: 2", "  minReplica: 2"),
        ("misplaced-field/fires", "\n  maxReplicaCount: 12", 'maxReplicaCount: "12"'),
        ("invalid-annotation/fires", '"tmp,cache"', "tmp,logs"),
        ("misplaced-annotation/fires", f'{SAFE}: "false"', "scale-down-disabled"),
        ("job-fails-on-eviction/fires", "{type: DisruptionTarget}]}, {action: Ignore", ""),
        ("selector-mismatch/fires", "labels: {app: db, tier: data}", ""),
        ("pdb-selects-nothing/fires", "namespace: shop  # expect", "{app: storefront}}  # expect"),
    ],
)
def test_an_unsafe_fix_resolves_its_finding(fixture, added, removed):
    before = (ROOT / f"tests/fixtures/{fixture}.yaml").read_text()
    flags = shlex.split(" ".join(re.findall(r"(?m)^# flags:(.*)", before)))
    flags += ["--select", fixture.partition("/")[0], "--min-severity", "note", "--unsafe-fixes"]
    result, after = fixed(before, *flags)
    assert any(fix["state"] == "fixed" and fix["risk"] for fix in result["fixes"])
    assert after.count(added) > before.count(added) or not added
    assert after.count(removed) < before.count(removed) or not removed


@pytest.mark.parametrize(
    ("rule", "content", "expected"),
    [
        (
            "hpa-missing-requests",
            stream(deployment(), hpa())
            + "  metrics:\n  - type: ContainerResource\n    containerResource:\n"
            "      {name: cpu, container: web,\n"
            "       target: {type: Utilization, averageUtilization: 70}}\n",
            "container: app,",
        ),
        (
            "scaling-bounds",
            hpa(minimum=0) + "  metrics:\n  - type: External\n    external:\n"
            '      {metric: {name: a}, target: {type: Value, value: "1"}}\n',
            "minReplicas: 1",
        ),
        (
            "vpa-capped-by-limit",
            re.search(r"(?s)```yaml\n(.*?)```", RULES["vpa-capped-by-limit"].documentation)[1],
            "RequestsAndLimits",
        ),
        (
            "missing-owner",
            stream(
                deployment().replace("  name: web\n", "  name: web\n  uid: new\n"),
                "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n  ownerReferences:\n"
                "  - {apiVersion: apps/v1, kind: Deployment, name: web, uid: old}\n"
                "spec: {containers: [{name: a, image: a}]}\n",
            ),
            "  name: a\nspec",
        ),
        (
            "pdb-selects-nothing",
            stream(deployment("orders"), budget("orders", "maxUnavailable: 1", app="order")),
            "1\n  selector: {matchLabels: {app: orders}}",
        ),
    ],
)
def test_a_fix_that_makes_a_decision_needs_the_flag(rule, content, expected):
    flags = "--select", rule, "--min-severity", "note"
    result, after = fixed(content, *flags)
    assert (rules_of(result), after) == ([rule], content)
    result, after = fixed(content, *flags, "--unsafe-fixes")
    assert rules_of(result) == []
    assert expected in after


def test_a_job_safely_gets_the_annotation_of_its_own_autoscaler():
    job = re.search(r"(?s)```yaml\n(.*?)```", RULES["foreign-annotation"].documentation)[1]
    result, after = fixed(job, "--node-autoscaler", "karpenter")
    assert rules_of(result) == []
    assert after == job.replace(
        '"false"\n', '"false"\n        karpenter.sh/do-not-disrupt: "true"\n'
    )


def test_a_long_running_pod_is_protected_only_with_the_flag_and_stays_protected():
    web = annotated(deployment(), f'{SAFE}: "false"')
    flags = "--node-autoscaler", "karpenter", "--min-severity", "note"
    assert fixed(web, *flags)[1] == web
    protected = annotated(deployment(), f'{SAFE}: "false"', 'karpenter.sh/do-not-disrupt: "true"')
    assert fixed(web, *flags, "--unsafe-fixes")[1] == protected
    # The new annotation would override the PDB, which is a warning of its own.
    with_budget = stream(web, budget(limit="maxUnavailable: 1"))
    assert fixed(with_budget, *flags, "--unsafe-fixes")[1] == with_budget


@pytest.mark.parametrize("pattern", ["{}", "{}-pdb", "shop-{}-budget"])
def test_wide_selectors_are_one_cause_and_one_fix(pattern):
    budgets = [tier_budget(pattern.format(name)) for name in NAMES]
    write({"a.yaml": stream(*map(in_tier, NAMES), *budgets)})
    [finding] = report("a.yaml")["findings"]
    assert finding["help"].startswith("3 PDBs have a selector that also matches other workloads")
    result, after = fixed(Path("a.yaml").read_text(), "--unsafe-fixes")
    assert rules_of(result) == []
    assert all(f"{{matchLabels: {{tier: a, app: {name}}}}}" in after for name in NAMES)


def test_a_budget_is_meant_for_the_only_workload_in_its_file():
    write({f"{name}.yaml": stream(in_tier(name), tier_budget(name[0])) for name in NAMES})
    assert rules_of(report(".", "--fix", "--unsafe-fixes")) == []
    assert "{tier: a, app: search}" in Path("search.yaml").read_text()


@pytest.mark.parametrize(
    ("workloads", "budgets", "expected"),
    [
        (NAMES, ("a", "b"), "give each a selector for its own workload"),
        (("orders",), ("orders", "orders-pdb"), "keep only one of these PDBs"),
    ],
)
def test_selectors_are_not_narrowed_on_a_guess(workloads, budgets, expected):
    before = stream(*map(in_tier, workloads), *map(tier_budget, budgets))
    result, after = fixed(before, "--unsafe-fixes")
    [finding] = result["findings"]
    assert expected in finding["help"]
    assert after == before


def test_autoscalers_with_one_copied_target_are_sent_to_their_own_workloads():
    workloads = [deployment(name, replicas=None) for name in NAMES]
    write({"a.yaml": stream(*workloads, *(hpa(name, target="orders") for name in NAMES))})
    [finding] = report("a.yaml")["findings"]
    assert "seems to be meant for Deployment" in finding["help"]
    result, after = fixed(Path("a.yaml").read_text(), "--unsafe-fixes")
    assert (rules_of(result), after) == ([], stream(*workloads, *map(hpa, NAMES)))
    twice = stream(workloads[0], hpa("orders"), hpa("orders-memory", target="orders"))
    result, after = fixed(twice, "--unsafe-fixes")
    assert (result["findings"][0]["help"].startswith("keep one"), after) == (True, twice)


def test_a_rejected_field_that_has_one_correction_is_fixed():
    right = stream(deployment(replicas=None), hpa())
    assert fixed(right.replace("minReplicas", "minreplicas"), "--unsafe-fixes")[1] == right
    assert fixed(right.replace("kind: Deployment\n", "kind: deployment\n"))[1] == right
    scaled = (
        "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: web}\nspec:\n"
        "  scaleTargetRef: {name: web}\n  triggers:\n  - type: cpu\n"
        "    metadata:\n      value: '70'\n"
    )
    result, after = fixed(
        f"{scaled}      type: Utilization\n", "--select", "scaling-bounds", "--unsafe-fixes"
    )
    assert rules_of(result) == []
    assert "\n  minReplicaCount: 1\n" in after
    assert "\n    metricType: Utilization\n" in after


# In these manifests, `<wrong|right>` is a mistake and what its fix writes.
SAFE_CORRECTIONS = f"""\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {{version: <1.10|"1.10">, gpu: <yes|"yes">}}
<  annotations: {{{SAFE[:-2]}t: "true"}}
|>spec:
  replicas: <"3"|3>
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata:
      labels: {{app: web}}
      annotations: {{buffering: <off|"off">, port: <0800|"0800"><|, {SAFE}: "true">}}
    spec:
      hostNetwork: <"false"|false>
      containers: [{{name: app, image: app}}]
      tolerations: [{{key: a, operator: <exists|Exists>}}]
      schedulingGates:
      - name: a
<      - name: a
|>      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {{topologyKey: zone<, weight: 1|>}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{name: web}}
spec:
  scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: web}}
  maxReplicas: 9
  metrics:
  - type: Resource
    resource: {{name: cpu, <targetAverageValue: 1|target: {{type: AverageValue, averageValue: 1}}>}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{name: api}}
spec:
  scaleTargetRef: {{name: api}}
  minReplicaCount: 1
  triggers:
  - {{type: kafka, metadata: {{value: <70|"70">}}}}
  - {{type: memory, metricType: Utilization,
     <useCachedMetrics: true, |>metadata: {{value: <80|"80">}}}}
"""
UNSAFE_CORRECTIONS = """\
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  <priorityClass|priorityClassName>: high
  containers:
  - name: app
    image: app
  <- resources: {requests: {cpu: 1}}|  resources:
      requests:
        cpu: 1>
  tolerations:
  - {key: a, operator: <Equals|Equal>}
  - {key: b, operator: Exists<, value: b|>}
  - {key: c, effect: <NoSchedule|NoExecute>, tolerationSeconds: 1}
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway<, minDomains: 2|>}
  - {maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule, <selector|labelSelector>: {
      matchExpressions: [{key: a, operator: Exists<, values: [a]|>}]}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: a}
spec:
  selector: {<app: a, tier: b|matchLabels: {app: a, tier: b}>}
---
apiVersion: autoscaling/<v1|v2>
kind: HorizontalPodAutoscaler
metadata: {name: a}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
  maxReplicas: 9
  behavior: {scaleDown: {selectPolicy: Min}}
  <targetCPUUtilizationPercentage: 70|metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70>
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: b}
spec:
  scaleTargetRef: {name: b}
  <minReplicas|minReplicaCount>: 1
  triggers:
  - {type: kafka, metricType: <Utilization|AverageValue>}
  - {type: cpu, metadata: {value: "70"}<|, metricType: Utilization>}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: a}
spec:
  template:
    spec:
      startupTaints:
<|      - key: cni/agent-not-ready
        effect: NoExecute
>      - key: a
        effect: NoSchedule
<      taints:
      - {key: cni/agent-not-ready, effect: NoExecute}
|>"""
CORRECTING = (
    "--select",
    "invalid-field,invalid-annotation,misplaced-field,scaling-bounds,startup-taint-missing",
)


def versions(marked):
    return [re.sub(r"<([^|]*)\|([^>]*)>", group, marked) for group in (r"\1", r"\2")]


def test_a_correction_that_keeps_what_the_user_wrote_is_safe():
    wrong, right = versions(SAFE_CORRECTIONS)
    result, after = fixed(wrong, *CORRECTING)
    assert (after, rules_of(result)) == (right, [])


def test_a_correction_that_guesses_or_turns_on_a_setting_needs_the_flag():
    wrong, right = versions(UNSAFE_CORRECTIONS)
    assert fixed(wrong, *CORRECTING)[1] == wrong
    result, after = fixed(wrong, *CORRECTING, "--unsafe-fixes")
    assert (after, rules_of(result)) == (right, [])


def test_a_value_is_not_quoted_if_its_spelling_is_in_doubt_or_a_selector_has_it():
    content = stream(
        deployment(pod_spec="nodeSelector: {v: 1.10}").replace("web}\n", "web, v: 2.00}\n"),
        deployment("api").replace("{app: api}}", "{app: api, v: 1}}"),
    )
    result, after = fixed(content, "--select", "invalid-field", "--unsafe-fixes")
    assert (len(result["findings"]) >= 3, after) == (True, content)


def test_a_budget_for_pods_without_a_scale_keeps_one_available():
    loose = budget(limit="<maxUnavailable: 100%|minAvailable: 1>")
    job = (
        deployment("b", None, app="web").replace("apps/v1", "batch/v1").replace("Deployment", "Job")
    )
    wrong, right = versions(stream(deployment(), job, loose))
    flags = "--select", "budget-protects-nothing"
    assert fixed(wrong, *flags, "--unsafe-fixes")[1] == right


def test_a_toleration_is_removed_from_a_base_and_from_values_and_the_others_keep_their_text():
    need("helm", "kustomize")
    item = "- key: node.kubernetes.io/unschedulable\n        operator: Exists"
    kept = "tolerations:\n      # why\n      - {value: 'a', key: gpu}  # and why\n"
    templated = "tolerations: {{ toJson .Values.tolerations }}"
    write(
        {
            "base/web.yaml": deployment(pod_spec=f"tolerations:\n      {item}"),
            "base/kustomization.yaml": "resources: [web.yaml]\n",
            "prod/kustomization.yaml": "resources: [../base]\n",
            "chart/Chart.yaml": "apiVersion: v2\nname: api\nversion: 1.0.0\n",
            "chart/values.yaml": f"tolerations:\n      {item}\n",
            "chart/templates/api.yaml": deployment("api", pod_spec=templated),
            "other/Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0\n",
            "other/values.yaml": f"{kept}      {item}\n",
            "other/templates/db.yaml": deployment("db", pod_spec=templated),
        }
    )
    assert (
        rules_of(report(".", "--select", "tolerates-drain-taint", "--fix", "--unsafe-fixes")) == []
    )
    assert Path("base/web.yaml").read_text() == deployment()
    assert Path("chart/values.yaml").read_text() == "tolerations: []\n"
    assert Path("other/values.yaml").read_text() == kept


def test_a_pdb_for_one_pod_of_a_stateful_set_is_not_told_to_use_max_unavailable():
    pods = deployment("db", replicas=3).replace("Deployment", "StatefulSet")
    one_pod = budget("db", "minAvailable: 1", app="X").replace(
        "app: X", "statefulset.kubernetes.io/pod-name: db-1"
    )
    write({"a.yaml": stream(pods, one_pod)})
    [finding] = report("a.yaml")["findings"]
    assert finding["help"].startswith("remove the PDB")


CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: NAME}\n"
FIRST, SECOND, THIRD = (CONFIG_MAP.replace("NAME", name) for name in "abc")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "parts",
    [
        [FIRST, SECOND],
        [FIRST, f"# About b.\n{SECOND}", THIRD],
        [f"{FIRST}...\n", deployment("web")],
    ],
)
def test_a_missing_separator_is_added(parts, newline):
    Path("a.yaml").write_text("".join(parts), newline=newline)
    assert rules_of(report("a.yaml", "--fix")) == ["duplicate-key"]
    assert rules_of(report("a.yaml", "--fix", "--unsafe-fixes")) == []
    assert Path("a.yaml").read_bytes() == "---\n".join(parts).replace("\n", newline).encode()


def test_no_separator_is_added_if_the_start_of_the_second_object_is_unclear():
    content = f"{FIRST}data: {{a: b}}\n{SECOND.replace('apiVersion: v1', 'immutable: true')}"
    result, text = fixed(content, "--unsafe-fixes")
    assert (rules_of(result), text) == (["duplicate-key"], content)


@pytest.mark.parametrize(("second", "is_fixed"), [("2", True), ("3", False)])
def test_a_repeated_key_is_removed_only_if_its_values_are_the_same(second, is_fixed):
    clean = deployment("web", replicas=2)
    repeated = clean.replace("  replicas: 2\n", "  replicas: 2\n" + f"  replicas: {second}\n" * 2)
    assert fixed(repeated, "--min-severity=note")[1] == (clean if is_fixed else repeated)


def test_a_separator_is_added_in_the_folder_of_an_application():
    application = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": "shop"},
        "spec": {"source": {"repoURL": "https://example.com/shop.git", "path": "shop"}},
    }
    write({"app.json": json.dumps(application), "shop/a.yaml": FIRST + SECOND})
    assert rules_of(report(".", "--fix", "--unsafe-fixes")) == []
    assert Path("shop/a.yaml").read_text() == f"{FIRST}---\n{SECOND}"


def test_the_annotation_that_is_added_is_one_that_this_version_of_karpenter_reads():
    options = ("--node-autoscaler", "karpenter", "--autoscaler-version", "0.31")
    protected = annotated(deployment(), f'{SAFE}: "false"')
    [finding] = report("-", "--select", "foreign-annotation", *options, stdin=protected)["findings"]
    assert 'add `karpenter.sh/do-not-evict: "true"`' in finding["help"]


def test_a_system_pod_that_opts_out_is_not_marked_as_safe_to_evict():
    metadata = {"name": "dns", "namespace": "kube-system", "annotations": {SAFE: "false"}}
    pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {}})
    options = ("--select", "system-pod", "--min-severity", "note", "--unsafe-fixes")
    result, text = fixed(pod, *options)
    assert (rules_of(result), text) == (["system-pod"], pod)
