"""Helmfiles under other names, their environments and selectors, and their rarer fields."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from test_helmfile import BLOCKS, ECHO, FUNCTIONS, RECORDER, SMALL, TREES, gaps, releases, tree

from charts import base
from support import found, k8slint, need, report, write

__all__ = ["tree"]

CONFIG_MAP = (
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: shop}\ndata: {values: %s}\n"
)
FORMS = {
    "values": {
        "helmfile.yaml.gotmpl": """\
values: [{top: 1}]
environments: {default: {values: [live.hcl, {own: 1, count: 1}]}}
---
helmDefaults: {args: ["--set a=9", "--set-string=b=1", "-f", "last.yaml"]}
missingFileHandler: Warn
releases:
  - name: web
    namespace: shop
    chart: ./echo
    version: 1.0.0
    valuesPathPrefix: values/
    set: [{name: a, value: 3}]
    values: [two.yaml.gotmpl, absent.yaml, {last: 0, own: {{ toJson .Environment.Values }}}]
""",
        "live.hcl": 'values {\n count = 2\n web = {a = "\\"b\\"", "x-y" = [true, -2]}\n}\n',
        "last.yaml": "last: 1\n",
        "values/two.yaml.gotmpl": """\
{{- $site := fromYaml "zones: [{size: 3000000, share: 0.5}]" }}
first: {{ (first $site.zones).size }} {{ gt (first $site.zones).size 2 }} {{ fromYaml "- 1" }}
both: {a: 1, b: 1}
nothing: {{ .Values | get "a.b" nil }} {{ getOrNil "top" .Values }}
---
both: {b: "{{ .Release.ChartVersion }}"}
""",
    },
    "selectors": {
        "helmfile.yaml": """\
helmfiles:
  - {path: a.yaml, selectors: ["tier=live,name!=two", name=three]}
""",
        "a.yaml": "helmfiles: [b.yaml, {path: c.yaml, selectors: []}]\n",
        "b.yaml": "releases:\n"
        + "".join(
            f"  - {{name: {name}, namespace: shop, chart: ./echo, labels: {{tier: {tier}}}}}\n"
            for name, tier in (("one", "live"), ("two", "live"), ("three", "x"), ("four", "x"))
        ),
        "c.yaml": "releases: [{name: five, namespace: shop, chart: ./echo}]\n",
    },
    "folders": {
        "helmfile.yaml": """\
values: [{size: 2}]
releases:
  - {name: plain, namespace: shop, chart: ./plain}
  - {name: built, namespace: shop, chart: ./built, values: [{namePrefix: a-, nameSuffix: -z}]}
""",
        "plain/a.yaml": CONFIG_MAP % ("a", "text"),
        "plain/more/b.yaml.gotmpl": CONFIG_MAP % ("b", "'{{ .Release.Name }} {{ .Values.size }}'"),
        "built/kustomization.yaml": "resources: [c.yaml]\n",
        "built/c.yaml": CONFIG_MAP % ("c", "text"),
    },
}


def recorded(*arguments):
    write({"recorder.py": RECORDER})
    result = report(".", "--plugin", "recorder.py", *arguments)
    lines = Path("seen.jsonl").read_text().splitlines()
    Path("seen.jsonl").unlink()
    return result, sorted(map(json.loads, lines))


@pytest.mark.parametrize("name", FORMS)
def test_the_objects_are_those_that_helmfile_renders(name, tmp_path_factory):
    need("helmfile")
    write({**ECHO, **FORMS[name]})
    home = str(tmp_path_factory.mktemp("helm"))
    homes = {f"HELM_{part}_HOME": home for part in ("CACHE", "CONFIG", "DATA")}
    environment = os.environ | homes | {"KUBECONFIG": f"{home}/no-cluster"}
    command = ["helmfile", "template", "--skip-deps"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    wanted = [
        [each["metadata"]["namespace"], each["metadata"]["name"], each["data"]["values"]]
        for each in filter(None, YAML(typ="safe").load_all(done.stdout))
    ]
    result, seen = recorded("--target", "release *")
    assert (result["errors"], result["skipped"]) == ([], [])
    assert seen == sorted(wanted) != []


def test_following_unknown_values_changes_no_known_result():
    write({**ECHO, **TREES["functions and environments"]})
    more = """\
{{- $n := 0 }}{{ range $i, $tag := .Values.web.tags }}{{ $n = add $n $i
  | max 0 }}{{ end }}
more: {{ if and (hasKey .Values "no") .Values.no.such }}a
{{- else if not (lt $n 0) -}} b {{- else }}c{{ end }}
{{/* a (comment */}}
last: {{ with (dict "a" 1.26).a }}{{ round . 1 }}{{ end }} {{ template "greeting" (upper "a|b)") }}
"""
    write({"functions.yaml.gotmpl": FUNCTIONS + more})
    before = recorded()[1]
    write({"functions.yaml.gotmpl": FUNCTIONS + more + '{{ $unused := requiredEnv "TAG" }}'})
    result, after = recorded()
    assert (after, result["errors"], result["skipped"]) == (before, [], [])
    assert "1.3 hello-A|B)" in str(after)


@pytest.mark.parametrize("name", ["sites/eu.yaml", "sites/eu.yml.gotmpl", "sites/eu.gotmpl"])
def test_a_helmfile_is_found_under_any_name(name):
    source = "# EU\n---\nreleases:\n- name: a\n  chart: ../shop\n  values:\n  - replicas: 2\n"
    Path("sites").mkdir()
    Path(name).write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    for path in (".", name):
        result = report(path)
        assert (found(result), result["summary"]["targets"]) == ([BLOCKS], 1)


def test_other_files_with_releases_are_not_helmfiles():
    item = "releases:\n  - name: a\n    chart: ./gone\n"
    write(
        {
            "bosh.yml": "name: cf\nreleases:\n- name: uaa\n  version: 1\nstemcells: []\n",
            "changes.yaml": "releases:\n  - name: spring\n    chart: 1.2.0\n",
            "versions.yaml": "releases:\n  web:\n    chart: ./gone\n",
            "apps.yaml": item + "    targetRevision: main\n",
            "site.yaml": item + "replicas: 2\n",
            "values-eu.yaml": item,
            "helmwave.yml": item,
            "overlay.yaml": "bases: [../base]\n",
        }
    )
    result = report(".")
    assert result["errors"] == []
    assert "gone" not in str(result["skipped"])
    write({"apps.yaml": item})
    assert ("missing-source", "unchecked") in gaps(report("."))


def test_an_included_file_is_checked_once_and_is_claimed_by_a_parent_that_fails():
    write({"eu.yaml": "helmfiles: [part-*.yaml]\n", "part-a.yaml": SMALL})
    [finding] = report(".")["findings"]
    assert len(finding["targets"]) == 1
    write({"eu.yaml": "bases: [/etc/site.yaml]\n---\nhelmfiles: [part-*.yaml]\n"})
    result = report(".")
    assert (result["status"], found(result)) == (2, [])


def test_helmfiles_with_their_own_names_are_separate_clusters():
    base(replicas=2)
    Path("guard").mkdir()
    Path("base/pdb.yaml").rename("guard/pdb.yaml")
    Path("base/kustomization.yaml").unlink()
    for names, count in ((("eu", "us"), 0), (("helmfile-a", "helmfile-b"), 1)):
        for name, folder in zip(names, ("base", "guard"), strict=True):
            write({f"{name}.yaml": f"releases: [{{name: {folder}, chart: ./{folder}}}]"})
        assert len(report(*(f"{name}.yaml" for name in names))["findings"]) == count


def test_a_nested_file_is_also_checked_in_the_environments_that_only_it_has():
    parent = "environments: {eu: {}}\n---\nhelmfiles: [tools.yaml]\n" + releases("name: web")
    tools = "environments: {lab: {values: [{size: 2}]}}\n---\n"
    tools += SMALL.replace("2", "{{ .Values.size }} ")
    write({"helmfile.yaml": parent, "tools.yaml": tools})
    result = report(".")
    assert (result["findings"][0]["environments"], gaps(result)) == (["lab"], [])


def test_an_environment_or_selector_without_releases_is_listed():
    source = "environments: {eu: {}, us: {}}\n---\n"
    source += releases("""name: a, installedTemplate: '{{ eq .Environment.Name "eu" }}'""")
    selecting = "helmfiles: [{path: small.yaml, selectors: [name=smal]}]\n"
    write({"helmfile.yaml": source, "lab.yaml": selecting, "small.yaml": SMALL})
    result = report(".")
    assert (result["status"], gaps(result)) == (0, [("generates-nothing", "left-out")] * 2)
    assert "`us`" in str(result["skipped"])
    assert "`name=smal`" in str(result["skipped"])


def test_a_configured_environment_must_be_in_some_helmfile():
    for name in ("eu", "us"):
        write({f"{name}.yaml": f"environments: {{{name}: {{}}}}\n---\n" + releases("name: a")})
    write({".k8slint.yaml": "helmfile: {environments: [eu, us]}"})
    assert k8slint(".").returncode == 0
    write({".k8slint.yaml": "helmfile: {environments: [eu, asia]}"})
    result = report(".")
    assert result["status"] == 2
    assert "`asia`, but no Helmfile has that environment; use eu or us" in str(result["errors"])


def test_a_finding_in_a_folder_of_templates_is_at_the_line_of_the_template():
    base(replicas=2)
    Path("base/kustomization.yaml").unlink()
    budget = Path("base/pdb.yaml").read_text().replace("minAvailable: 2", "minAvailable: {{ 2 }}")
    Path("base/pdb.yaml").unlink()
    write({"base/pdb.yaml.gotmpl": "{{- /* A PDB */ -}}\n" + budget})
    write({"helmfile.yaml": "releases: [{name: web, chart: ./base}]"})
    result = report(".")
    assert (found(result), gaps(result)) == (["pdb-blocks-eviction base/pdb.yaml.gotmpl:7"], [])


def test_a_condition_may_be_a_boolean_or_a_template():
    for condition, wanted in (
        ("condition: true", [BLOCKS]),
        ("condition: 'False'", []),
        ("condition: a.enabled, conditionTemplate: '{{ eq 1 1 }}'", [BLOCKS]),
        ("conditionTemplate: '{{ eq 1 2 }}'", []),
    ):
        write({"helmfile.yaml": releases(f"name: a, values: [{{replicas: 2}}], {condition}")})
        result = report(".")
        assert (found(result), result["errors"]) == (wanted, [])


def test_a_nested_file_inherits_what_its_entry_names():
    parent = """\
environments: {eu: {values: [{size: 2}]}}
---
templates: {small: {chart: ./shop, valuesTemplate: [{replicas: "{{ .Values.size }}"}]}}
helmfiles: [{path: part.yaml, inherits: [templates, environments]}]
"""
    write(
        {
            "helmfile.yaml": parent,
            "part.yaml": "releases: [{name: a, inherit: [{template: small}]}]",
        }
    )
    result = report(".")
    assert (found(result), result["errors"], gaps(result)) == ([BLOCKS], [], [])


def test_a_values_file_that_git_ignores_may_be_absent():
    source = releases("name: a, secrets: [private/a.yaml]")
    write({"helmfile.yaml": source, ".gitignore": "private/\n"})
    result = report(".")
    assert (result["status"], gaps(result)) == (0, [("needs-host", "partial")])


def test_a_missing_values_file_is_an_error_if_a_deeper_gitignore_includes_it_again():
    write({"helmfile.yaml": releases("name: a, values: [live/a.local.yaml]")})
    write({".gitignore": "*.local.yaml", "live/.gitignore": "!a.local.yaml"})
    [error] = report(".")["errors"]
    assert error["message"] == "the values file live/a.local.yaml does not exist"


@pytest.mark.parametrize("name", ["helmfile.yaml", "helmfile.yml"])
def test_a_helmfile_in_the_folder_of_a_chart_is_not_its_values_file(name):
    write({f"shop/{name}": "releases: [{name: a, chart: .}]"})
    assert report(f"shop/{name}")["summary"]["targets"] == 1


@pytest.mark.parametrize("header", ["\0GITCRYPT\0", "$ANSIBLE_VAULT;1.1;AES256\n"])
def test_a_release_is_checked_without_a_fully_encrypted_values_file(header):
    write({"helmfile.yaml": releases("name: a, values: [a.yaml]"), "a.yaml": header + "3132"})
    result = report(".")
    assert (result["errors"], gaps(result)) == ([], [("unseen-values", "partial")])


def test_an_expression_in_hcl_is_unknown_and_a_syntax_error_names_the_file():
    source = "values: [a.hcl]\n---\n" + releases("name: a, values: [{replicas: {{ .Values.n }} }]")
    write({"helmfile.yaml.gotmpl": source, "a.hcl": "values {\n  n = 1 + 1\n}\n"})
    result = report(".")
    assert (found(result), gaps(result)) == ([], [("unknown-value", "partial")])
    write({"a.hcl": "values {\n  n = = 1\n}\n"})
    assert [(error["path"], error["line"]) for error in report(".")["errors"]] == [("a.hcl", 2)]
