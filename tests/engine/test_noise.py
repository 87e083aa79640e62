"""Findings about things that nobody deploys are notes, and similar real ones keep their level."""

import json

import pytest

from support import budget, commit, deployment, git, hpa, k8slint, need, pod, report, stream, write

pytestmark = pytest.mark.usefixtures("here")

NODE_POOL = "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: general}\n"


def levels(rule, *arguments, **details):
    result = report(*arguments, "--select", rule, "--min-severity", "note", **details)
    assert result["errors"] == []
    return [finding["severity"] for finding in result["findings"]]


def only_if(value, text):
    return f"{{{{- if .Values.{value} }}}}\n{text}{{{{- end }}}}\n"


def chart(templates, values, test=None, folder="shop"):
    need("helm")
    files = {
        "Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        "values.yaml": json.dumps(values),
        **{f"templates/{name}.yaml": text for name, text in templates.items()},
    }
    write(files | ({"ci/one-values.yaml": json.dumps(test)} if test else {}), folder)


def test_only_paths_that_look_like_examples_give_notes():
    examples = [
        *("docs/examples/a.yaml", "config/samples/a.yaml", "images/example.yml", "docs/a.yaml"),
        *("k8s/pod.sample.yaml", "k8s/example-pod.yaml", "test/a.yaml", "operator/tests/a.yaml"),
        *("policies/sidecar/a.yaml", "policies/labels/resources/a.yaml"),
    ]
    real = [
        *("clusters/test/a.yaml", "apps/docs/a.yaml", "k8s/example-com.yaml", "demo/a.yaml"),
        *("k8s/www.example.com.yaml", "apps/sample-tracker/a.yaml", "envs/e2e/a.yaml"),
        "policies/a.yaml",
    ]
    write({path: pod(f"pod-{index}") for index, path in enumerate(examples + real)})
    write({"docs/usage.md": "", "apps/docs/README.md": ""})
    write({"sidecar/chainsaw-test.yaml": "", "labels/kyverno-test.yaml": ""}, "policies")

    def warned():
        return {finding["location"]["path"] for finding in report(".")["findings"]}

    assert warned() == set(real)
    assert levels("bare-pod", ".").count("note") == len(examples)
    write({"prod/keep": ""})
    assert warned() == {*real, "test/a.yaml"}


def test_an_example_is_fixed_only_if_it_is_named():
    write({"tests/pod.yaml": pod()})
    options = ("--min-severity", "note", "--fix", "--unsafe-fixes")
    [outcome] = report(".", *options)["fixes"]
    assert outcome["reason"].startswith("`tests` looks like an example or a test")
    assert [outcome["state"] for outcome in report("tests", *options)["fixes"]] == ["fixed"]


def test_an_example_that_is_named_or_configured_keeps_its_level():
    write({"examples/shop/pod.yaml": pod()})
    assert levels("bare-pod", ".") == ["note"]
    for path in ("examples", "examples/shop", "examples/shop/pod.yaml"):
        assert levels("bare-pod", path) == ["warning"]
    assert levels("bare-pod", cwd="examples/shop") == ["warning"]
    write({".k8slint.yaml": "paths: [examples]"})
    assert levels("bare-pod") == ["warning"]
    write({".k8slint.yaml": "rules: {bare-pod: error}"})
    assert levels("bare-pod") == ["error"]


def test_the_hook_and_since_agree_with_a_full_run():
    git("init")
    commit({"web.yaml": deployment()})
    write({"examples/pod.yaml": pod()})
    git("add", "--all")
    for folder, path, level in (
        (".", "examples/pod.yaml", "note"),
        ("examples", "pod.yaml", "warning"),
    ):
        for arguments in ([], ["--changed", path], ["--since", "HEAD"]):
            assert levels("bare-pod", *arguments, cwd=folder) == [level]


def test_an_example_neither_causes_nor_hides_a_warning_about_real_files():
    def pdb(name):
        return budget(name, "maxUnavailable: 1", app="web")

    write({"k8s/web.yaml": stream(deployment(), pdb("one")), "k8s/example.yaml": pdb("a")})
    assert levels("pdb-overlap", ".") == ["note"]
    write({"k8s/pdb.yaml": pdb("two")})
    assert "error" in levels("pdb-overlap", ".")


def test_an_example_overlay_does_not_hide_a_fault_of_its_base():
    need("kustomize")
    write({"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": pod("real")})
    write({"kustomization.yaml": "resources: [../../base, b.yaml]", "b.yaml": pod()}, "examples/a")
    assert levels("bare-pod", ".") == ["warning", "note"]


def test_an_example_that_something_deploys_keeps_its_level():
    chart({"pod": pod()}, {}, folder="examples/shop")
    assert levels("bare-pod", ".") == ["note"]
    assert levels("bare-pod", "examples/shop/templates/pod.yaml") == ["warning"]
    write({".k8slint.yaml": "targets: [{chart: examples/shop}]"})
    assert levels("bare-pod") == ["warning"]


COUNTED = deployment(replicas="{{ .Values.count }}")
BLOCKING = {"web": COUNTED, "pdb": only_if("pdb", budget(limit="minAvailable: 1"))}
OPTIONAL_COUNT = deployment(replicas=9).replace(
    "  replicas: 9\n", only_if("count", "  replicas: {{ .Values.count }}\n")
)
SCRATCH = deployment(
    pod_spec="volumes: [{name: data, {{ if .Values.keep }}persistentVolumeClaim: {claimName: a}"
    "{{ else }}emptyDir: {}{{ end }} }]"
)
TEST_VALUES = {
    "defaults that block": (
        "pdb-blocks-eviction", BLOCKING, {"count": 1}, {"pdb": True}, "error",
    ),
    "a test that repeats those defaults": (
        "pdb-blocks-eviction", BLOCKING, {"count": 1}, {"pdb": True, "count": 1}, "error",
    ),
    "a test with one replica": (
        "pdb-blocks-eviction", BLOCKING, {"count": 3}, {"pdb": True, "count": 1}, "note",
    ),
    "a count that is always printed": (
        "replicas-with-autoscaler", {"web": COUNTED, "hpa": only_if("hpa", hpa())},
        {"count": 3}, {"hpa": True, "count": 4}, "warning",
    ),
    "a count that only the test sets": (
        "replicas-with-autoscaler", {"web": OPTIONAL_COUNT, "hpa": only_if("hpa", hpa())},
        {}, {"hpa": True, "count": 4}, "note",
    ),
    "a test without persistence": (
        "local-storage", {"web": SCRATCH}, {"keep": True}, {"keep": False}, "note",
    ),
    "a bare pod in a template": (
        "bare-pod", {"web": deployment(), "pod": only_if("pod", pod())},
        {}, {"pod": True}, "warning",
    ),
    "a misspelt key in a template": (
        "misplaced-field",
        {"web": deployment(), "hpa": hpa() + only_if("b", "  behaviour: {{ toJson .Values.b }}\n")},
        {}, {"b": {"scaleDown": {"selectPolicy": "Min"}}}, "warning",
    ),
    "an HPA for a disabled component": (
        "scale-target-missing",
        {"web": deployment(), "mail": only_if("mail", deployment("mail")),
         "hpa": only_if("hpa", hpa("mail"))},
        {"mail": False}, {"hpa": True}, "note",
    ),
    "an HPA with a wrong name, next to a disabled component": (
        "scale-target-missing",
        {"web": deployment(), "mail": only_if("mail", deployment("mail")),
         "hpa": only_if("hpa", hpa("server"))},
        {"mail": False}, {"hpa": True}, "warning",
    ),
    "an HPA that misses the other form of its component": (
        "scale-target-missing",
        {"web": deployment(), "hpa": only_if("hpa", hpa("mail")),
         "mail": f"{{{{ if .Values.big }}}}\n{deployment('post')}{{{{ else }}}}\n"
                 f"{deployment('mail')}{{{{ end }}}}"},
        {"big": False}, {"hpa": True, "big": True}, "warning",
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", TEST_VALUES)
def test_test_values_give_a_note_unless_the_chart_is_at_fault(case):
    rule, templates, values, test, level = TEST_VALUES[case]
    chart(templates, values, test)
    assert levels(rule, "shop", "--no-explore") == [level]
    assert levels(rule, "shop") == [level]


def test_a_fault_that_exploring_proves_keeps_its_level_with_test_values():
    block = only_if("behavior", "  behavior:\n{{ toYaml .Values.behavior | indent 2 }}\n")
    test = {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 60}}}
    chart({"web": deployment(replicas=None), "hpa": hpa() + block}, {"behavior": {}}, test)
    assert levels("misplaced-field", "shop") == ["warning"]


def test_test_values_that_are_named_or_have_a_configured_level_keep_it():
    chart(BLOCKING, {"count": 3}, {"pdb": True, "count": 1})
    for arguments in (["shop/ci/one-values.yaml"], ["shop", "--values", "shop/ci/one-values.yaml"]):
        assert levels("pdb-blocks-eviction", *arguments) == ["error"]
    write({".k8slint.yaml": "rules: {pdb-blocks-eviction: warning}"})
    assert levels("pdb-blocks-eviction", "shop") == ["warning"]


def test_a_deployed_autoscaler_without_its_component_is_a_warning():
    mail = {"mail": only_if("mail", deployment("mail")), "hpa": only_if("hpa", hpa("mail"))}
    chart({"web": deployment(), **mail}, {"mail": False, "hpa": False})
    assert levels("scale-target-missing", "shop") == ["note"]
    write({".k8slint.yaml": "rules: {scale-target-missing: error}"})
    [finding] = report("shop", "--select", "scale-target-missing")["findings"]
    assert (finding["severity"], "templates/mail.yaml" in finding["help"]) == ("error", True)
    write({"shop/values-prod.yaml": "hpa: true", ".k8slint.yaml": ""})
    assert levels("scale-target-missing", "shop") == ["warning"]


def test_a_node_pool_gets_a_notice_only_under_another_autoscaler():
    write({"shop.yaml": stream(deployment(), NODE_POOL)})
    notice = "did not check 1 NodePool (general)"
    assert notice in k8slint(".", "--node-autoscaler", "cluster-autoscaler").stdout
    assert notice not in k8slint(".").stdout


def test_a_deployed_pdb_without_its_component_is_a_note_unless_its_selector_is_wrong():
    templates = {"web": deployment(), "mail": only_if("mail", deployment("mail"))}
    write({"shop/values-prod.yaml": "size: 1"})
    for app, level in (("mail", "note"), ("post", "warning")):
        chart({**templates, "pdb": budget("mail", app=app)}, {"mail": False})
        assert levels("pdb-selects-nothing", "shop") == [level]


def test_values_in_ci_that_a_script_deploys_keep_their_level():
    chart(BLOCKING, {"count": 3}, {"pdb": True, "count": 1})
    write({"deploy.sh": "helm upgrade --install shop ./shop -f shop/ci/one-values.yaml\n"})
    assert levels("pdb-blocks-eviction", ".") == ["error"]
