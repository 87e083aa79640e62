"""What a chart and its subcharts share: files, named templates, conditions and tags."""

import json
import subprocess

import pytest

from charts import chart, chart_files, packaged
from support import budget, commit, deployment, git, hpa, need, pod, report, rules_of, stream, write

EMPTY = {"templates/web.yaml": None, "templates/pdb.yaml": None, "values.yaml": "{}"}
BLOCKED = stream(deployment(), budget())
READS = '{{ .Files.Get "values/web.yaml" }}'
HELPER = {"templates/_read.tpl": '{{ define "read" }}' + READS + "{{ end }}"}
INCLUDES = {"templates/all.yaml": '{{ include "read" . }}'}
EVALUATES = {"templates/all.yaml": "{{ tpl .Values.extra . }}"}
DATA = {"values/web.yaml": BLOCKED}


@pytest.fixture(autouse=True)
def tree(here):
    need("helm")


def uses(name, **fields):
    return [{"name": name, "version": "1.0.0", **fields}]


@pytest.mark.parametrize(
    "charts",
    [
        pytest.param(
            {"": DATA | INCLUDES, "/charts/a": {}, "/charts/a/charts/b": HELPER}, id="deep"
        ),
        pytest.param({"": HELPER, "/charts/a": DATA | INCLUDES}, id="parent's helper"),
        pytest.param({"": {}, "/charts/a": DATA | INCLUDES, "/charts/b": HELPER}, id="sibling"),
        pytest.param({"": DATA | EVALUATES | {"values.yaml": f"extra: '{READS}'"}}, id="tpl"),
        pytest.param(
            {"": {"values.yaml": f"a: {{extra: '{READS}'}}"}, "/charts/a": DATA | EVALUATES},
            id="parent's value",
        ),
        pytest.param(
            {"": {"templates/all.yaml": READS.replace(".F", ".Subcharts.a.F")}, "/charts/a": DATA},
            id="Subcharts",
        ),
        pytest.param(
            {"": DATA | {"templates/all.yaml": '{{ tpl (.Files.Get "a.txt") . }}', "a.txt": READS}},
            id="file through tpl",
        ),
    ],
)
def test_a_file_among_the_values_files_is_rendered_whoever_reads_it(charts):
    for folder, files in charts.items():
        chart(f"shop{folder}", EMPTY | files)
    [finding] = report("shop")["findings"]
    assert finding["rule"] == "pdb-blocks-eviction"
    assert finding["location"]["path"].endswith("templates/all.yaml")


def test_a_value_from_outside_the_chart_may_read_a_file_among_the_values_files():
    chart(more=EMPTY | DATA | EVALUATES)
    write({"site.yaml": f"extra: '{READS}'"})
    [finding] = report("shop", "--values", "site.yaml")["findings"]
    assert finding["location"]["path"] == "shop/templates/all.yaml"


def test_a_manifest_that_a_packaged_library_reads_is_not_also_checked_by_itself():
    helper = {name: text.replace("values/", "extra/") for name, text in HELPER.items()}
    library = packaged(chart_files("lib", EMPTY | helper, type="library"), "lib")
    chart(more=EMPTY | INCLUDES | {"extra/web.yaml": BLOCKED, "charts/lib.tgz": library})
    result = report(".")
    assert (rules_of(result), result["summary"]["targets"]) == (["pdb-blocks-eviction"], 1)


def test_the_glob_of_a_subchart_does_not_hide_manifests_in_its_parents_folder():
    chart(more=EMPTY | {"extra/pod.yaml": pod()})
    helper = '{{ define "all" }}{{ .Files.Glob "**.yaml" }}{{ end }}'
    chart("shop/charts/a", EMPTY | {"templates/_all.tpl": helper})
    assert rules_of(report(".")) == ["bare-pod"]


def nested_charts(top, middle, leaf_files, **switch):
    chart(more=EMPTY | {"values.yaml": json.dumps(top)}, dependencies=uses("middle"))
    files = EMPTY | {"values.yaml": json.dumps(middle)}
    chart("shop/charts/middle", files, dependencies=uses("leaf", **switch))
    if leaf_files:
        chart("shop/charts/middle/charts/leaf", EMPTY | leaf_files)


SWITCHES = [
    ({"tags": {"a": False}}, {}, {"tags": ["a", "b"]}),
    ({"tags": {"a": False, "b": True}}, {}, {"tags": ["a", "b"]}),
    ({}, {"tags": {"a": False}}, {"tags": ["a"]}),
    ({"tags": {"a": True}}, {"tags": {"a": False}}, {"tags": ["a"]}),
    ({"middle": {"tags": {"a": False}}}, {}, {"tags": ["a"]}),
    ({"tags": {"a": True}}, {"on": False}, {"tags": ["a"], "condition": "unset,on"}),
    ({"tags": {"a": False}}, {}, {"tags": ["a"], "condition": "unset"}),
    ({"global": {"on": False}}, {"global": {"on": True}}, {"condition": "global.on"}),
    ({"global": {"on": True}}, {"global": {"on": False}}, {"condition": "global.on"}),
]


@pytest.mark.parametrize(("top", "middle", "switch"), SWITCHES)
def test_a_missing_subchart_is_a_gap_only_if_helm_would_render_it(top, middle, switch):
    nested_charts(top, middle, None, **switch)
    causes = [gap["cause"] for gap in report("shop")["skipped"]]
    nested_charts(top, middle, {"templates/pod.yaml": pod()}, **switch)
    done = subprocess.run(["helm", "template", "shop"], capture_output=True, text=True, check=True)
    assert ("missing-dependency" in causes) == ("kind: Pod" in done.stdout)


@pytest.mark.parametrize(("top", "middle", "switch"), SWITCHES)
def test_exploring_turns_on_a_nested_subchart(top, middle, switch):
    autoscaler = "{{ if .Values.autoscale }}\n" + hpa().replace("Deployment", "StatefulSet")
    files = {
        "templates/web.yaml": deployment(replicas=None),
        "templates/hpa.yaml": autoscaler + "{{ end }}",
        "values.yaml": "autoscale: false",
    }
    nested_charts(top, middle, files, **switch)
    assert "scale-target-missing" in rules_of(report("shop", "--min-severity", "note"))


@pytest.mark.parametrize(("is_on", "declared"), [(True, []), (False, []), (False, uses("other"))])
def test_an_undeclared_subchart_may_lack_a_dependency_too(is_on, declared):
    chart(more=EMPTY, **({"dependencies": declared} if declared else {}))
    chart("shop/charts/other", EMPTY)
    files = EMPTY | {"values.yaml": json.dumps({"wanted": is_on})}
    chart("shop/charts/middle", files, dependencies=uses("leaf", condition="wanted"))
    causes = [gap["cause"] for gap in report("shop")["skipped"]]
    chart("shop/charts/middle/charts/leaf", EMPTY | {"templates/pod.yaml": pod()})
    done = subprocess.run(["helm", "template", "shop"], capture_output=True, text=True, check=True)
    assert ("missing-dependency" in causes) == ("kind: Pod" in done.stdout)


def test_the_lock_file_of_an_old_chart_chooses_the_version_to_fetch(repository):
    wanted = {"name": "shop", "repository": repository[0]}
    files = {
        "requirements.yaml": json.dumps({"dependencies": [wanted | {"version": "^1.0.0"}]}),
        "requirements.lock": json.dumps({"dependencies": [wanted | {"version": "1.0.7"}]}),
    }
    chart("top", EMPTY | files, apiVersion="v1")
    [error] = report("top", "--fetch")["errors"]
    assert "1.0.7" in error["message"]


def test_a_broken_lock_file_is_named_in_a_comparison():
    chart(dependencies=uses("db", repository="http://127.0.0.1:1"))
    chart("shop/charts/db", EMPTY)
    git("init")
    commit()
    write({"shop/Chart.lock": "<<<<<<< HEAD\na: 1\n=======\nb: 1\n"})
    [error] = report("--since", "HEAD")["errors"]
    assert "Chart.lock" in error["message"]
