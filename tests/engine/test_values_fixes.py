"""The line to edit, and `--fix` in values files, inline values and overlays."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from charts import PDB, VALUES, WEB, base, chart, chart_files, overlay, packaged
from support import (
    CONTAINER,
    commit,
    git,
    hpa,
    k8slint,
    need,
    pod,
    report,
    rules_of,
    snapshot,
    write,
)

URL = "https://git.example.com/team/deploy.git"
FIX = ("--fix", "--unsafe-fixes")
HEALTHY = VALUES.replace("replicas: 2", "replicas: 3")
NOTES = ("--min-severity", "note")
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
LOCAL_VOLUMES = f"{SAFE_TO_EVICT}-local-volumes"
SCRATCH = "volumes: [{name: tmp, emptyDir: {}}]\n"
ANY_LIMIT = PDB.replace(
    "minAvailable: {{ .Values.budget.minAvailable }}", "{{- toYaml .Values.budget | nindent 2 }}"
)
RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: shop}
spec:
  chart:
    spec: {chart: ./shop, sourceRef: {kind: GitRepository, name: flux-system}}
"""
APPLICATION = f"""\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: shop, namespace: argocd}}
spec:
  destination: {{namespace: shop}}
  source:
    repoURL: {URL}
    path: shop
    helm:
"""


@pytest.fixture(autouse=True)
def repository(here):
    need("helm", "kustomize")
    git("init")
    git("remote", "add", "origin", URL)
    chart(more={"values.yaml": HEALTHY})


def line_to_edit(*arguments):
    [finding] = report(".", *arguments)["findings"]
    return f"{finding['edit_at']['path']}:{finding['edit_at']['line']}"


def fix(*arguments):
    """Fix the tree, check that a second run does nothing, and return the changed files."""
    before = snapshot()
    result = report(*(arguments or ["."]), *FIX)
    assert (result["errors"], rules_of(result)) == ([], []), json.dumps(result["fixes"])
    after = snapshot()
    assert (report(*(arguments or ["."]), *FIX)["fixes"], snapshot()) == ([], after)
    changed = (path for path in after if after[path] != before[path] and ".git" not in path.parts)
    return {str(path): after[path].decode() for path in changed}


def parent(values, body="{{- toYaml .values | nindent 8 }}", field="values: |"):
    template = APPLICATION.replace("{name: shop, namespace: argocd}", "{name: {{ .name }} }")
    template = template.replace("{namespace: shop}", "{namespace: {{ .name }} }")
    files = {
        "Chart.yaml": "{apiVersion: v2, name: fleet, version: 1.0.0}",
        "values.yaml": "apps: []\n",
        "values-live.yaml": values,
        "templates/apps.yaml": f"{{{{- range .Values.apps }}}}\n---\n{template}"
        f"      {field}\n        {body}\n{{{{- end }}}}\n",
    }
    write(files, "fleet")


# Each layout has one line that ends with `2  # here`.
LAYOUTS = {
    "environment": {"shop/values-live.yaml": "# Live\nreplicas: 2  # here\n"},
    "valuesObject": {
        "app.yaml": APPLICATION + "      valuesObject:\n        replicas: 2  # here\n"
    },
    "values text": {"app.yaml": APPLICATION + "      values: |\n        replicas: 2  # here\n"},
    "valueFiles": {
        "app.yaml": APPLICATION + "      valueFiles: [../live.yaml]\n",
        "live.yaml": "replicas: 2  # here\n",
    },
    "HelmRelease": {"release.yaml": RELEASE + "  values:\n    replicas: 2  # here\n"},
    "valuesFrom": {
        "release.yaml": RELEASE + "  valuesFrom: [{kind: ConfigMap, name: v}]\n",
        "v.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: v, namespace: shop}\n"
        "data:\n  values.yaml: |\n    replicas: 2  # here\n",
    },
    "generated ConfigMap": {
        "live/release.yaml": RELEASE + "  valuesFrom: [{kind: ConfigMap, name: v}]\n",
        "live/v.yaml": "replicas: 2  # here\n",
        "live/kustomization.yaml": "namespace: shop\nresources: [release.yaml]\n"
        "generatorOptions: {disableNameSuffixHash: true}\n"
        "configMapGenerator: [{name: v, files: [values.yaml=v.yaml]}]\n",
    },
    "patched HelmRelease": {
        "base/release.yaml": RELEASE + "  values:\n    replicas: 5\n",
        "base/kustomization.yaml": "resources: [release.yaml]\n",
        "trial/kustomization.yaml": "resources: [../base]\n",
        "live/kustomization.yaml": "resources: [../base]\npatches: [{path: p.yaml}]\n",
        "live/p.yaml": RELEASE.partition("  chart")[0] + "  values:\n    replicas: 2  # here\n",
    },
    "helmCharts": {
        "kustomization.yaml": "helmGlobals: {chartHome: .}\nhelmCharts:\n  - name: shop\n"
        "    valuesInline:\n      replicas: 2  # here\n"
    },
    "Helmfile": {
        "helmfile.yaml": "releases:\n  - name: shop\n    chart: ./shop\n    values:\n"
        "      - replicas: 2  # here\n"
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_owners_line_is_named_suppressed_and_fixed(layout):
    files = LAYOUTS[layout]
    write(files)
    [(path, text)] = [pair for pair in files.items() if "# here" in pair[1]]
    assert line_to_edit() == f"{path}:{1 + text.partition('# here')[0].count(chr(10))}"
    write({path: text.replace("# here", "# k8slint: ignore[pdb-blocks-eviction] by hand")})
    assert report(".")["summary"]["suppressed"] == 1
    write(files)
    [(changed, after)] = fix().items()
    assert changed == path
    assert "minAvailable: 1" in after
    assert [line for line in after.splitlines() if line in text.splitlines()] == text.splitlines()


@pytest.mark.parametrize("field", ["values: |", "valuesObject:"])
def test_a_value_is_traced_to_its_own_item_in_the_parent_chart(field):
    app = "  - name: %s\n    values:\n      replicas: %d\n"
    values = "apps:\n" + app % ("web-shop", 3) + app % ("shop", 2) + app % ("shop-2", 3)
    parent(values, field=field)
    assert line_to_edit() == "fleet/values-live.yaml:7"
    fixed = values.replace("replicas: 2\n", "replicas: 2\n      budget:\n        minAvailable: 1\n")
    assert fix() == {"fleet/values-live.yaml": fixed}


def test_a_parents_shared_value_is_overridden_for_one_application():
    chart(more={"templates/pdb.yaml": PDB.replace("{{ .Values.budget.minAvailable }}", "2")})
    body = '{{- toYaml (omit $.Values "apps") | nindent 8 }}{{ toYaml .values | nindent 8 }}'
    app = "  - name: %s\n    values:\n      %s\n"
    values = "replicas: 2\napps:\n" + app % ("big", "replicas: 5") + app % ("shop", "image: a")
    parent(values, body)
    assert line_to_edit() == "fleet/values-live.yaml:1"
    assert fix() == {"fleet/values-live.yaml": f"{values}      replicas: 3\n"}


@pytest.mark.parametrize("is_optional", [True, False])
def test_replicas_are_set_to_null_only_if_the_chart_then_omits_the_field(is_optional):
    line = "  replicas: {{ .Values.replicas }}\n"
    optional = f"  {{{{- if .Values.replicas }}}}\n{line}  {{{{- end }}}}\n"
    web = WEB.replace(line, optional if is_optional else line).replace("{{ .Release.Name }}-", "")
    scaler = "{{- if .Values.scaled }}\n" + hpa(minimum=3) + "{{- end }}\n"
    files = {"templates/web.yaml": web, "templates/hpa.yaml": scaler, "values.yaml": HEALTHY}
    chart(more={**files, "values-live.yaml": "scaled: true\n"})
    [finding] = report(".")["findings"]
    assert finding["help"].endswith("so edit the template") != is_optional
    assert (finding["edit_at"]["path"] == "shop/templates/web.yaml") != is_optional
    report(".", *FIX)
    assert (
        Path("shop/values-live.yaml").read_text()
        == "scaled: true\n" + "replicas: null\n" * is_optional
    )


def test_a_parameter_is_edited_in_place():
    chart(more={"values.yaml": HEALTHY})
    text = APPLICATION + "      parameters:\n        - {name: budget.minAvailable, value: '3'}\n"
    write({"app.yaml": text})
    assert fix() == {"app.yaml": text.replace("'3'", "'2'")}


def test_a_fault_of_every_environment_is_fixed_once():
    chart(more={"templates/pdb.yaml": ANY_LIMIT, "values-a.yaml": "a: 1\n", "values-b.yaml": ""})
    assert line_to_edit() == "shop/values.yaml:3"
    fixed = VALUES.replace("minAvailable: 2", "maxUnavailable: 1")
    assert fix() == {"shop/values.yaml": fixed}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_default_is_removed_with_null_in_one_environment(ending):
    live = f"# Nothing yet.{ending}"
    files = {"values-live.yaml": live, "values-big.yaml": "replicas: 9\n"}
    chart(more={"templates/pdb.yaml": ANY_LIMIT, "values.yaml": HEALTHY, **files})
    write({"shop/values-live.yaml": f"{live}replicas: 2{ending}"})
    added = "replicas: 2\nbudget:\n  maxUnavailable: 1\n  minAvailable: null\n"
    assert fix() == {"shop/values-live.yaml": live + added.replace("\n", ending)}


def test_a_missing_key_is_named_and_added_to_a_file_of_comments():
    files = {"values-live.yaml": "# Nothing yet.", "values-trial.yaml": "volumes: []\n"}
    chart(more={"values.yaml": HEALTHY + SCRATCH, **files})
    result = report(".", "--platform", "eks", "--target", "live")
    assert result["findings"][0]["edit_at"] == {
        "path": "shop/values-live.yaml",
        "line": 1,
        "column": 1,
        "key": f'web.podAnnotations["{LOCAL_VOLUMES}"]',
        "is_key_missing": True,
    }
    added = f"# Nothing yet.\nweb:\n  podAnnotations:\n    {LOCAL_VOLUMES}: tmp\n"
    assert fix(".", "--platform", "eks", "--target", "live") == {"shop/values-live.yaml": added}


def test_a_key_is_found_behind_a_library_chart():
    body = WEB.replace(".Values.web.podAnnotations", '(dig "pod" "annotations" dict .Values.web)')
    library = {
        "Chart.yaml": "{apiVersion: v2, name: lib, version: 1.0.0, type: library}",
        "templates/_web.tpl": '{{- define "lib.web" }}\n' + body + "{{- end }}\n",
    }
    write(library, "shop/charts/lib")
    more = {"values.yaml": HEALTHY + SCRATCH, "templates/web.yaml": '{{ include "lib.web" . }}'}
    chart(more=more)
    after = fix(".", "--platform", "eks")["shop/values.yaml"]
    assert f"  pod:\n    annotations:\n      {LOCAL_VOLUMES}: tmp\n" in after


def test_a_value_that_changes_something_else_is_not_written():
    other = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {n: '{{ toJson .Values }}'}"
    )
    chart(more={"templates/other.yaml": other})
    before = snapshot()
    assert [one["state"] for one in report(".", *FIX)["fixes"]] == ["left"]
    assert snapshot() == before


@pytest.mark.parametrize("call", ["randAlpha 9", 'genPrivateKey "ed25519" | b64enc'])
def test_random_fields_and_checksums_do_not_prevent_a_fix(call):
    notes = '{a: "{{ ' + call + ' }}", b: "{{ toJson .Values | sha256sum }}"}'
    other = f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c\n  annotations: {notes}\n"
    chart(more={"templates/other.yaml": other})
    assert list(fix()) == ["shop/values.yaml"]


@pytest.mark.parametrize(
    ("start", "attribute", "is_edited"),
    [
        ("---\r\n# DO NOT EDIT.\r\n", "", False),
        ("# This file is generated by make.\n", "", False),
        ("sops:\n  mac: ENC[AES256_GCM,data:bWFj,type:str]\n", "", False),
        ("", "linguist-generated", False),
        ("# The token is generated by Vault.\n", "linguist-generated=false", True),
    ],
)
def test_generated_and_encrypted_values_are_never_edited(start, attribute, is_edited):
    application = APPLICATION + "      valueFiles: [../live.yaml]\n"
    write({"live.yaml": f"{start}replicas: 2\n", "app.yaml": application})
    write({".gitattributes": f"live.* text {attribute}\n"})
    assert ("live.yaml" in fix()) == is_edited


def test_values_are_printed_if_the_only_file_to_edit_is_shared():
    files = {"values-live.yaml": "# Generated by make.\nreplicas: 2\n", "values-b.yaml": "a: 1\n"}
    chart(more={"values.yaml": HEALTHY, **files})
    [outcome] = report(".", *FIX)["fixes"]
    assert (outcome["state"], outcome["values"]) == ("values", {"budget": {"minAvailable": 1}})
    assert outcome["title"] == "use `minAvailable: 1`"
    assert "the file is generated" in outcome["reason"]


def test_a_mapping_is_traced_through_a_helper():
    container = "{name: web, image: web, resources: {{ toJson .Values.web.resources }} }"
    files = {
        "templates/_web.tpl": '{{ define "web" }}' + container + "{{ end }}",
        "templates/web.yaml": WEB.replace(CONTAINER, '{{ include "web" . }}'),
        "values.yaml": HEALTHY + "  resources:\n    requests: {cpu: 0}\n",
    }
    chart(more=files)
    assert (
        line_to_edit("--select", "missing-requests", "--min-severity", "note")
        == "shop/values.yaml:7"
    )


def test_a_key_of_any_name_is_found_behind_a_helper():
    body = PDB.replace(".Values.budget.minAvailable", ".keep")
    files = {
        "templates/_pdb.tpl": '{{ define "pdb" }}\n' + body + "{{ end }}",
        "templates/pdb.yaml": '{{ include "pdb" .Values.safety }}',
        "values.yaml": "replicas: 3\nweb: {}\nsafety:\n  keep: 3\n",
    }
    chart(more=files)
    assert line_to_edit() == "shop/values.yaml:4"
    assert fix() == {"shop/values.yaml": files["values.yaml"].replace("keep: 3", "keep: 2")}


def test_a_deployer_gets_a_patch_if_it_has_no_overlay():
    base()
    overlay("trial")
    text = APPLICATION.replace("shop\n    helm:", "base\n    kustomize:")
    text += "      replicas: [{name: web, count: 2}]\n"
    write({"apps/app.yaml": text, "apps/kustomization.yaml": "resources: [app.yaml]\n"})
    [(path, after)] = fix().items()
    assert path == "apps/app.yaml"
    assert after.startswith(f"{text}      patches:\n")


def test_a_shared_file_is_not_edited_for_an_environment_that_did_not_render():
    failing = '{{ if .Values.broken }}{{ fail "no" }}{{ end }}'
    files = {"values-a.yaml": "", "values-b.yaml": "", "values-c.yaml": "broken: true\n"}
    chart(more={"templates/check.yaml": failing, **files})
    report(".", *FIX)
    assert Path("shop/values.yaml").read_text() == VALUES
    assert "minAvailable: 1" in Path("shop/values-a.yaml").read_text()


@pytest.mark.parametrize("path", ["shop/Chart.yaml", "shop/values.yaml"])
def test_a_vendors_template_is_never_the_line_to_edit(path):
    fixed = PDB.replace("{{ .Values.budget.minAvailable }}", "2")
    web = WEB.replace("{{ .Values.replicas }}", "2")
    values = "db: {replicas: 4}" if path == "shop/values.yaml" else ""
    if values:
        # A value sets `replicas`, but no value removes the field.
        fixed, web = hpa(minimum=3), WEB.replace("{{ .Release.Name }}-", "")
    archive = packaged(
        chart_files("db", {"templates/pdb.yaml": fixed, "templates/web.yaml": web}), "db"
    )
    uses = [{"name": "db", "version": "1.0.0", "repository": "https://charts.example.com"}]
    for name in ("web", "pdb"):
        os.remove(f"shop/templates/{name}.yaml")
    metadata = {"apiVersion": "v2", "name": "shop", "version": "1.0.0", "dependencies": uses}
    write(
        {
            "Chart.yaml": json.dumps(metadata),
            "charts/db-1.0.0.tgz": archive,
            "values.yaml": values,
        },
        "shop",
    )
    write({"release.yaml": RELEASE})
    [finding] = report(".")["findings"]
    assert finding["edit_at"]["path"] == path
    assert "add this post-renderer" in finding["help"]
    # The printed post-renderer works as it is.
    text = k8slint(".", "--quiet").stdout
    printed = text[text.index("       postRenderers:") :]
    write({"release.yaml": RELEASE + "".join(line[5:] for line in printed.splitlines(True))})
    assert report(".")["status"] == 0


def test_one_overlay_gets_a_patch_after_its_own():
    base()
    label = "patches:\n- target: {kind: Deployment}\n  patch: |\n"
    label += "    - {op: add, path: /spec/paused, value: false}\n# The end.\n"
    overlay(
        "live", f"namePrefix: live-\n{label}", {"hpa.yaml": hpa(minimum=3)}, "../base, hpa.yaml"
    )
    overlay("trial")
    before = Path("live/kustomization.yaml").read_text()
    patch = (
        "- target:\n    kind: Deployment\n    name: web\n  patch: |\n    apiVersion: apps/v1\n"
        "    kind: Deployment\n    metadata:\n      name: web\n    spec:\n      replicas: null\n"
    )
    assert fix() == {"live/kustomization.yaml": before.replace("# The end", f"{patch}# The end")}


def test_since_prefers_the_changed_line_and_fixes_only_what_is_new():
    switch = "{{- if .Values.protected }}\n" + PDB + "{{- end }}\n"
    files = {"values-old.yaml": "protected: true\n", "values-live.yaml": "a: 1\nprotected: false\n"}
    chart(more={"templates/pdb.yaml": switch, **files})
    commit()
    write({"shop/values-live.yaml": "a: 1\nprotected: true\n"})
    assert line_to_edit("--since", "HEAD") == "shop/values-live.yaml:2"
    diff = k8slint("--since", "HEAD", "--diff", "--unsafe-fixes").stdout
    assert diff.startswith("--- a/shop/values-live.yaml")
    assert list(fix("--since", "HEAD")) == ["shop/values-live.yaml"]
    assert [finding["environments"] for finding in report(".")["findings"]] == [["old"]]


@pytest.mark.parametrize("seed", range(int(os.environ.get("K8SLINT_SEEDS", "20")) // 3))
def test_a_fix_never_changes_an_environment_without_the_finding(seed):
    choose = random.Random(seed).choice

    def some_values():
        lines = (
            f"replicas: {choose([2, 3, 4])}\n",
            f"budget: {{minAvailable: {choose([2, 3])}}}\n",
            choose([SCRATCH, "volumes: []\n"]),
            choose(["worker: {priorityClassName: high}\n", "priorityClass: high\n"]),
        )
        return "".join(choose(["", line]) for line in lines)

    names = ["a", "b", "c"]
    uses = {name: [*choose([[], ["common.yaml"]]), f"{name}.yaml"] for name in names}
    defaults = choose([VALUES, HEALTHY]) + choose(["", SCRATCH])
    web = WEB + "      priorityClassName: {{ .Values.priorityClassName | default `normal` }}\n"
    templates = {"templates/pdb.yaml": choose([PDB, ANY_LIMIT]), "templates/web.yaml": web}
    chart(more={**templates, "values.yaml": defaults})
    write({f"{name}.yaml": some_values() for name in ["common", *names]}, "values")
    for name, files in uses.items():
        text = APPLICATION.replace("{name: shop,", f"{{name: {name},")
        text = text.replace("{namespace: shop}", f"{{namespace: {name}}}")
        paths = ", ".join(f"../values/{file}" for file in files)
        write({f"apps/{name}.yaml": f"{text}      valueFiles: [{paths}]\n"})

    def rendered(name):
        options = [f"--values=values/{file}" for file in uses[name]]
        return subprocess.run(
            ["helm", "template", "shop", *options], capture_output=True, check=True
        ).stdout

    def affected(result):
        return {target[-1] for finding in result["findings"] for target in finding["targets"]}

    picked = choose([[], ["--target", f"*/{choose(names)}"]])
    before = {name: rendered(name) for name in names}
    faulty = affected(report(".", "--platform", "eks"))
    result = report(".", "--platform", "eks", *picked, *FIX)
    # Correcting a key in a shared file may change a target that `--target` leaves out.
    may_stay = {"unused-value"} if picked else set()
    assert (result["errors"], set(rules_of(result)) - may_stay) == ([], set())
    assert {name for name in names if rendered(name) != before[name]} <= faulty


def test_two_applications_of_one_name_do_not_prevent_a_fix():
    overlay("other", uses="")
    text = APPLICATION + "      valuesObject: {replicas: 2}\n"
    write(
        {"app.yaml": text + "---\n" + APPLICATION.replace("path: shop\n    helm:", "path: other")}
    )
    assert list(fix()) == ["app.yaml"]


def test_an_invented_release_name_is_never_written():
    volume = (
        "volumes: [{name: {{ .Release.Name }}-tmp, emptyDir: {}}]\n      {{- with .Values.volumes"
    )
    web = WEB.replace("{{- with .Values.volumes", volume)
    chart(more={"values.yaml": HEALTHY, "templates/web.yaml": web})
    whole_pod = '\n    cluster-autoscaler.kubernetes.io/safe-to-evict: "true"'
    assert fix(".", "--platform", "eks") == {"shop/values.yaml": HEALTHY.replace(" {}", whole_pod)}


def test_the_saved_output_of_helm_is_not_edited():
    write({"saved.yaml": "---\n# Source: shop/templates/pod.yaml\n" + pod()})
    [outcome] = report("saved.yaml", *FIX)["fixes"]
    assert "the file is generated" in outcome["reason"]


def test_the_values_files_of_an_application_set_are_preferred_to_its_template():
    chart(more={"values.yaml": VALUES})
    source = {"repoURL": URL, "path": "shop", "helm": {"valueFiles": ["../envs/{{env}}.yaml"]}}
    inner = {"source": source, "destination": {"namespace": "{{env}}"}}
    spec = {
        "generators": [{"list": {"elements": [{"env": name} for name in "abc"]}}],
        "template": {"metadata": {"name": "{{env}}"}, "spec": inner},
    }
    kind = {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet"}
    write({"set.yaml": json.dumps({**kind, "metadata": {"name": "s"}, "spec": spec})})
    write({"a.yaml": "a: 1\n", "b.yaml": "b: 1\n", "c.yaml": "replicas: 9\n"}, "envs")
    assert line_to_edit() == "envs/a.yaml:1"
    assert sorted(fix()) == ["envs/a.yaml", "envs/b.yaml"]


def test_a_disabled_subchart_is_fixed_although_its_parent_has_templates_of_the_same_name():
    chart(more={"values.yaml": VALUES})
    uses = {"name": "shop", "repository": "file://../shop", "condition": "shop.enabled"}
    values = HEALTHY + "shop: {enabled: false}\n"
    chart("all", {"values.yaml": values}, dependencies=[{**uses, "version": "1.0.0"}])
    assert list(fix()) == ["shop/values.yaml"]


def test_the_inline_values_of_one_release_are_fixed_in_a_helmfile_of_several():
    release = "- name: %s\n  namespace: %s\n  chart: ./shop\n  values:\n  - replicas: %d\n"
    text = "releases:\n" + release % ("big", "big", 5) + release % ("small", "small", 2)
    write({"helmfile.yaml": text})
    assert fix() == {"helmfile.yaml": f"{text}    budget:\n      minAvailable: 1\n"}


def test_a_note_is_not_exchanged_for_another_note():
    job = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: once}\nspec:\n  backoffLimit: 0\n"
    job += (
        "  template:\n    metadata:\n      annotations: {{ toJson .Values.web.podAnnotations }}\n"
    )
    job += (
        f"    spec:\n      restartPolicy: Never\n      containers: [{CONTAINER}]\n      {SCRATCH}"
    )
    chart(more={"values.yaml": HEALTHY, "templates/web.yaml": job})
    os.remove("shop/templates/pdb.yaml")
    [outcome] = report(".", "--platform", "eks", "--min-severity", "note", *FIX)["fixes"]
    assert "a new `job-fails-on-eviction` finding" in outcome["reason"]
    assert Path("shop/values.yaml").read_text() == HEALTHY


@pytest.mark.parametrize("values", ["", "  values:\n  - common.yaml\n"])
def test_a_helmfile_release_gets_inline_values_if_its_files_are_shared(values):
    chart(more={"values.yaml": VALUES})
    release = "- name: %s\n  namespace: %s\n  chart: ./shop\n"
    big = release % ("big", "big") + "  values: [common.yaml, {replicas: 5}]\n"
    text = "releases:\n" + big + release % ("small", "small") + values
    write({"helmfile.yaml": text, "common.yaml": "a: 1\n"})
    added = "  values:\n" * (not values) + "  - budget:\n      minAvailable: 1\n"
    assert fix() == {"helmfile.yaml": text + added}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("shop/values-prod.yaml", "KEY: 6  # For the sale.\n"),
        ("release.yaml", RELEASE + "  values:\n    KEY: 6\n"),
        ("app.yaml", APPLICATION + "      values: |\n        KEY: 6\n"),
    ],
)
def test_a_value_that_the_chart_never_reads_gets_the_name_that_it_reads(path, text):
    write({path: text.replace("KEY", "replicaCount")})
    assert rules_of(report(".", "--fix")) == ["unused-value"]
    assert fix() == {path: text.replace("KEY", "replicas")}


def test_an_unused_value_does_not_replace_the_one_that_is_used():
    values = "replicaCount: 6\nreplicas: 4\n"
    write({"shop/values-prod.yaml": values})
    result = report(".", *FIX)
    assert (rules_of(result), result["fixes"]) == (["unused-value"], [])
    assert Path("shop/values-prod.yaml").read_text() == values


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_unused_value_is_moved_to_the_mapping_that_the_chart_reads(layout):
    [(path, text)] = [pair for pair in LAYOUTS[layout].items() if "# here" in pair[1]]
    indent = re.search(r"(?m)^([ -]*)replicas: 2", text)[1]
    lines = f"image: a\n{' ' * len(indent)}minAvailable: 1"
    write({**LAYOUTS[layout], path: text.replace("replicas: 2  # here", lines)})
    moved = lines.replace("minAvailable: 1", f"budget:\n{' ' * len(indent)}  minAvailable: 1")
    assert fix() == {path: text.replace("replicas: 2  # here", moved)}


@pytest.mark.parametrize("field", ["values: |", "valuesObject:"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("minAvailable: 1", "budget:\n        minAvailable: 1"),
        ("replicaCount: 3", "replicas: 3"),
        ("replicas: 4\n      replicaCount: 4", "replicas: 4"),
    ],
)
def test_an_unused_value_is_fixed_in_the_parent_chart(field, before, after):
    values = "apps:\n  - name: shop\n    values:\n      image: a\n      %s\n"
    parent(values % before, field=field)
    assert fix(".", *NOTES) == {"fleet/values-live.yaml": values % after}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("web:\n  replicas: 6\nimage: a\n", "image: a\nreplicas: 6\n"),
        ("web:\n  replicas: 6\n  image: a\n", "web:\n  image: a\nreplicas: 6\n"),
        ("web:\r\n  replicas: 6\r\n", "replicas: 6\r\n"),
        ("replicas: 4\nreplicaCount: 4\n", "replicas: 4\n"),
        ("web:\n  replicas: 3\nimage: a\n", "image: a\n"),
        ("old:\n  pods:\n    replicas: 4\nreplicas: 4\n", "replicas: 4\n"),
        ("# Live\nold:\n  autoscaling: false\n", "# Live\n"),
    ],
)
def test_fixing_an_unused_value_leaves_no_empty_mapping(before, after):
    write({"shop/values-prod.yaml": before})
    assert fix(".", *NOTES) == {"shop/values-prod.yaml": after}


@pytest.mark.parametrize("path", ["shop/values.yaml", "shop/values-prod.yaml"])
def test_an_unused_value_that_the_release_lacks_is_not_removed(path):
    write({path: f"{HEALTHY}priorityClassName: critical\n"})
    result = report(".", *NOTES, *FIX)
    assert (rules_of(result), result["fixes"]) == (["unused-value"], [])


def test_an_unused_value_is_fixed_although_the_file_that_it_overrides_has_it_too():
    files = {"common.yaml": "replicaCount: 4\n", "live.yaml": "replicaCount: 6\n"}
    write({**files, "app.yaml": APPLICATION + "      valueFiles: [../common.yaml, ../live.yaml]\n"})
    report(".", *FIX)
    assert Path("live.yaml").read_text() == "replicas: 6\n"


@pytest.mark.parametrize("picked", [[], ["--target", "*/big"]])
def test_an_unused_value_is_not_removed_if_another_release_lacks_what_it_asks_for(picked):
    write({"common.yaml": "web:\n  replicas: 6\n", "big.yaml": "replicas: 6\n"})
    for name, files in {"big": "../common.yaml, ../big.yaml", "small": "../common.yaml"}.items():
        text = APPLICATION.replace("{name: shop,", f"{{name: {name},")
        text = text.replace("{namespace: shop}", f"{{namespace: {name}}}")
        write({f"apps/{name}.yaml": f"{text}      valueFiles: [{files}]\n"})
    report(".", *picked, *NOTES, *FIX)
    assert Path("common.yaml").read_text() == ("web:\n  " if picked else "") + "replicas: 6\n"


def test_an_unused_value_is_not_moved_to_a_key_that_has_no_effect():
    optional = "{{ if .Values.migrating }}{{ .Values.old.priorityClassName }}{{ end }}"
    files = {"templates/more.yaml": optional, "values-prod.yaml": "priorityClassName: high\n"}
    chart(more={"values.yaml": HEALTHY, **files})
    before = snapshot()
    [outcome] = report(".", *FIX)["fixes"]
    assert outcome["reason"] == "the suggested key would have no effect either; check the template"
    assert snapshot() == before


def test_a_parents_shared_value_is_not_traced_to_a_mapping_with_the_same_item():
    body = '{{- toYaml (omit $.Values "apps") | nindent 8 }}{{ toYaml .values | nindent 8 }}'
    app = "  - name: shop\n    values:\n      shop: {minAvailable: 3, image: a}\n"
    parent(f"budget:\n  minAvailable: 3\napps:\n{app}", body)
    assert line_to_edit("--select", "pdb-blocks-eviction") == "fleet/values-live.yaml:2"


@pytest.mark.parametrize(
    ("label", "after"), [("web", "labels:\n  team: a\n"), ("shop", None), (None, None)]
)
def test_a_value_that_repeats_a_key_of_the_template_is_removed(label, after):
    labels = "  labels:\n    app: web\n    {{- toYaml .Values.labels | nindent 4 }}\nspec:\n"
    labels = labels if label else labels.replace("app: web\n", "app: web\n    app: web\n")
    before = "labels:\n" + f"  app: {label}\n" * bool(label) + "  team: a\n"
    web = WEB.replace("\nspec:\n", f"\n{labels}")
    chart(more={"values.yaml": HEALTHY, "templates/web.yaml": web, "values-prod.yaml": before})
    assert rules_of(report(".", *NOTES, "--fix")) == ["duplicate-key"]
    assert rules_of(report(".", *NOTES, *FIX)) == ([] if after else ["duplicate-key"])
    assert Path("shop/values-prod.yaml").read_text() == (after or before)


def test_an_unused_value_that_a_variable_fills_in_is_not_moved():
    files = {
        "live/release.yaml": RELEASE + "  values:\n    web:\n      replicas: ${COUNT}\n",
        "flux.yaml": "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n"
        "metadata: {name: live, namespace: flux-system}\n"
        "spec:\n  path: ./live\n  sourceRef: {kind: GitRepository, name: flux-system}\n"
        "  postBuild: {substitute: {COUNT: '6'}}\n",
    }
    write(files)
    before = snapshot()
    assert (rules_of(report(".", *FIX)), snapshot()) == (["unused-value"], before)


@pytest.mark.parametrize(
    ("volumes", "annotation"),
    [
        (SCRATCH, f"{LOCAL_VOLUMES}: tmp"),
        (SCRATCH.replace("tmp", "cache"), f'{SAFE_TO_EVICT}: "true"'),
        ("volumes: []\n", None),
    ],
)
def test_a_value_of_two_workloads_is_set_only_if_both_need_it(volumes, annotation):
    worker = WEB.replace("-web", "-worker").replace("app: web", "app: worker")
    worker = worker.replace(".Values.volumes", ".Values.worker.volumes")
    values = f"{HEALTHY}{SCRATCH}worker:\n  {volumes}"
    chart(more={"templates/worker.yaml": worker, "values.yaml": values})
    result = report(".", "--platform", "eks", *FIX)
    added = f"podAnnotations:\n    {annotation}" if annotation else "podAnnotations: {}"
    assert Path("shop/values.yaml").read_text() == values.replace("podAnnotations: {}", added)
    assert rules_of(result) == ([] if annotation else ["local-storage"])


@pytest.mark.parametrize(
    ("annotations", "after"),
    [
        ("{}", "retries: 1\n"),
        (
            "{{ toJson .Values.podAnnotations }}",
            f'retries: 0\npodAnnotations:\n  {SAFE_TO_EVICT}: "false"\n',
        ),
    ],
)
def test_a_job_is_protected_or_else_retried_if_its_chart_has_no_failure_policy(annotations, after):
    job = (
        "apiVersion: batch/v1\nkind: Job\nmetadata: {name: backup}\nspec:\n"
        "  backoffLimit: {{ .Values.retries }}\n  template:\n"
        f"    metadata:\n      annotations: {annotations}\n"
        f"    spec: {{restartPolicy: Never, containers: [{CONTAINER}]}}\n"
    )
    chart(more={"templates/job.yaml": job, "values.yaml": f"{HEALTHY}retries: 0\n"})
    assert fix(".", *NOTES) == {"shop/values.yaml": HEALTHY + after}
