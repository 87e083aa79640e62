"""Comments, annotations, entries in the configuration, and the baseline."""

import json
import os
import shutil
from pathlib import Path

import pytest

from charts import overlay
from repositories import manifest
from support import (
    ROOT,
    budget,
    deployment,
    found,
    git,
    k8slint,
    need,
    pod,
    report,
    rules_of,
    stream,
    write,
)

pytestmark = pytest.mark.usefixtures("here")

IGNORE = "# k8slint: ignore[pdb-blocks-eviction] by hand"
BLOCKED = stream(deployment(), budget())
NOTES = ("--min-severity", "note")
KNOWN = ("--baseline", "known.json")


def check(text, *arguments):
    write({"app.yaml": text})
    return rules_of(report(".", *NOTES, *arguments))


@pytest.mark.parametrize(
    "text",
    [
        BLOCKED.replace("minAvailable: 2", f"minAvailable: 2  {IGNORE}"),
        BLOCKED.replace("  minAvailable", f"  {IGNORE}\n  # and more\n  minAvailable"),
        BLOCKED.replace("---\n", f"---\n{IGNORE.replace('ignore', 'ignore-document')}\n"),
        IGNORE.replace("ignore", "ignore-file") + "\n" + BLOCKED,
        BLOCKED.replace(
            "minAvailable: 2", "minAvailable: 2 #k8slint:ignore[ pdb-blocks-eviction ]"
        ).replace("\n", "\r\n"),
        "# k8slint: ignore[bare-pod]\n" + pod(),
        pod().replace("  name", "  annotations: {k8slint/ignore: bare-pod}\n  name", 1),
        deployment(pod_spec="nodeName: a").replace(
            "      labels", "      annotations: {k8slint/ignore: pinned-to-node}\n      labels"
        ),
    ],
)
def test_what_suppresses(text):
    write({"app.yaml": text})
    result = report(".", *NOTES)
    assert (found(result), result["summary"]["suppressed"], result["status"]) == ([], 1, 0)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            BLOCKED.replace("spec:\n  minA", f"spec:  {IGNORE}\n  minA"),
            "matches no `pdb-blocks-eviction`",
        ),
        (IGNORE.replace("ignore", "ignore-document") + "\n" + BLOCKED, "matches no"),
        (BLOCKED.replace("minAvailable: 2", "minAvailable: 2 # k8slint: ignore"), "names no rule"),
        (
            BLOCKED.replace(
                "minAvailable: 2", f"minAvailable: 2 {IGNORE.replace('blocks', 'block')}"
            ),
            "did you mean",
        ),
        (
            BLOCKED.replace(
                "  name", "  annotations: {k8slint/ignore: pdb-blocks-eviction}\n  name", 1
            ),
            "annotation matches no",
        ),
    ],
)
def test_an_unused_suppression_is_reported(text, words):
    assert sorted(check(text)) == ["pdb-blocks-eviction", "unused-suppression"]
    assert words in k8slint(".", *NOTES).stdout


def test_a_comment_inside_a_string_is_text():
    data = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  a: |\n"
        "    # k8slint: ignore-file[bare-pod]\n"
    )
    assert check(stream(data + "  b: 'x # k8slint: ignore-file[bare-pod]'\n", pod())) == [
        "bare-pod"
    ]


def test_a_rule_that_did_not_run_leaves_its_suppressions_alone():
    assert check(f"{IGNORE}\n{deployment()}", "--ignore", "pdb-blocks-eviction") == []


@pytest.mark.parametrize(
    ("fields", "left"),
    [
        ("rule: bare-pod", []),
        ("rule: [bare-pod], name: 'a*'", ["b"]),
        ("kind: Pod, namespace: lab", ["a"]),
        ("path: tools/", ["b"]),
        ("path: './b.yaml'", ["a"]),
        ("target: '.'", []),
        ("kind: Pod, expires: 2027-06-01", []),
        ("kind: Pod, expires: 2027-05-31", ["", "b", "a"]),
        ("kind: Job", ["", "b", "a"]),
    ],
)
def test_entries_in_the_configuration(fields, left):
    write({"tools/a.yaml": pod("a"), "b.yaml": pod("b", "lab")})
    write({".k8slint.yaml": f"suppress:\n- {{{fields}, reason: known}}"})
    result = report(".", *NOTES, "--at", "2027-06-01T23:00:00Z")
    assert [finding["object"]["name"] for finding in result["findings"]] == left


def test_an_entry_is_called_unused_only_by_a_run_that_saw_everything():
    write({"k8s/a.yaml": deployment(), ".k8slint.yaml": "suppress: [{rule: bare-pod, reason: x}]"})
    assert found(report("k8s", *NOTES)) == ["unused-suppression .k8slint.yaml:1"]
    write({"tools/b.yaml": pod()})
    assert found(report("k8s", *NOTES)) == found(report("--changed", "k8s/a.yaml", *NOTES)) == []


def record(*arguments):
    done = k8slint(*(arguments or ["."]), "--write-baseline", "known.json")
    assert done.returncode == 0, done.stderr
    return json.loads(Path("known.json").read_text())


def test_a_baseline_is_sorted_and_survives_moved_lines():
    write({"b.yaml": BLOCKED, "a.yaml": pod()})
    assert record() == {
        "version": 1,
        "entries": [
            {"source": "a.yaml", "rule": "bare-pod", "object": "Pod debug", "key": ""},
            {
                "source": "b.yaml",
                "rule": "pdb-blocks-eviction",
                "object": "PodDisruptionBudget web",
                "key": "spec.minAvailable",
                "with": ["Deployment web"],
            },
        ],
    }
    write({"b.yaml": "# moved\n" + stream(budget(), deployment())})
    result = report(".", *KNOWN, *NOTES)
    assert (found(result), result["summary"]["baselined"], result["status"]) == ([], 2, 0)


def test_a_baseline_never_hides_another_object():
    twins = [deployment(name, app="web") for name in ("a", "b", "c")]
    write({"app.yaml": stream(pod(), *twins[:2])})
    record()
    assert check(stream(pod(), pod("second"), *twins[:2]), *KNOWN) == ["bare-pod"]
    assert "selector-overlap" in check(stream(pod(), *twins), *KNOWN)
    assert sorted(check(stream(pod("renamed"), *twins[:2]), *KNOWN)) == [
        "bare-pod",
        "unused-suppression",
    ]


def test_a_baseline_works_from_any_folder_of_the_repository():
    write({"k8s/pod.yaml": pod()})
    git("init")
    record()
    assert report("pod.yaml", "--baseline", "../known.json", cwd="k8s")["status"] == 0


def test_writing_keeps_what_the_run_did_not_look_at():
    write({"a/pod.yaml": pod("a"), "b/pod.yaml": pod("b"), "c/pod.yaml": pod("c")})
    record()
    write({"a/pod.yaml": deployment()})
    os.remove("c/pod.yaml")
    assert [entry["object"] for entry in record("a")["entries"]] == ["Pod b", "Pod c"]
    assert len(record(".", "--ignore", "bare-pod")["entries"]) == 2
    assert [entry["object"] for entry in record()["entries"]] == ["Pod b"]


def test_an_incomplete_run_records_what_it_checked_and_keeps_the_rest():
    write({"a.yaml": pod("a"), "b.yaml": pod("b")})
    k8slint(".", "--write-baseline", "known.json")
    write({"b.yaml": "apiVersion: v1\nkind: [", "c.yaml": pod("c")})
    done = k8slint(".", "--write-baseline", "known.json")
    assert done.returncode == 2
    assert "Wrote 3 entries to known.json. Kept 1 existing entry for files or" in done.stdout
    write({"b.yaml": pod("b")})
    assert report(".", "--baseline", "known.json")["summary"]["baselined"] == 3


def test_a_run_that_checks_nothing_writes_no_baseline():
    assert k8slint("absent", "--write-baseline", "known.json").returncode == 2
    assert not os.path.exists("known.json")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "not a baseline"),
        ('{"name": "package"}', "not a baseline"),
        ('{"version": 2, "entries": []}', "version 2"),
        ('{"version": 1, "entries": [{"rule": 1}]}', "entry 1 needs"),
    ],
)
def test_a_file_that_is_no_baseline_is_neither_used_nor_replaced(content, words):
    write({"a.yaml": pod(), "known.json": content})
    for option in ("--baseline", "--write-baseline"):
        done = k8slint("a.yaml", option, "known.json")
        assert (done.returncode, words in done.stderr) == (2, True)
    assert Path("known.json").read_text() == content


def test_writing_keeps_the_entries_of_a_file_that_became_a_template():
    write({"a.yaml": pod("a"), "b.yaml": pod("b")})
    record()
    write({"a.yaml": deployment(), "b.yaml": pod("{{ name }} : :")})
    assert [entry["object"] for entry in record(".", "--allow-unchecked")["entries"]] == ["Pod b"]


@pytest.mark.parametrize(
    "entry", ["rule: unused-suppression, path: app.yaml", "path: app.yaml", "rule: 'unused-*'"]
)
def test_an_unused_suppression_is_accepted_like_any_finding(entry):
    comment = "# k8slint: ignore-file[%s] generated\n"
    assert check(comment % "bare-pod" + deployment()) == ["unused-suppression"]
    assert len(record(".", *NOTES)["entries"]) == 1
    assert rules_of(report(".", *NOTES, *KNOWN)) == []
    assert check(comment % "bare-pod, unused-suppression" + deployment()) == []
    write({".k8slint.yaml": f"suppress: [{{{entry}, reason: generated}}]"})
    assert check(comment % "bare-pod" + deployment()) == []


def test_a_finding_uses_the_narrowest_entry_that_hides_it():
    plugin = """
from k8slint import Finding, Related, Severity, hookimpl, rule
@rule("meets", Severity.WARNING)
def meets(cluster):
    first, *others = cluster.objects("", "Pod")
    yield Finding(first.at(), "alone")
    yield Finding(first.at(), "together", related=[Related(other.at(), "") for other in others])
@hookimpl
def k8slint_rules():
    return [meets]
"""
    write({"plugin.py": plugin, "app.yaml": stream(pod("a"), pod("b"))})
    flags = [".", "--plugin", "plugin.py", "--select", "meets"]
    assert [entry.get("with") for entry in record(*flags)["entries"]] == [None, ["Pod b"]]
    assert found(report(*flags, *KNOWN)) == []


def test_a_stored_entry_that_gave_a_storage_class_a_namespace_still_hides_its_finding():
    shutil.copytree(ROOT / "tests/cases/symptoms/zonal-class-binds-at-once", "case")
    options = "case/bad.yaml", "--namespace", "shop", "--min-severity", "note"
    k8slint(*options, "--write-baseline", "known.json")
    written = Path("known.json").read_text()
    assert '"StorageClass ' in written
    write({"known.json": written.replace('"StorageClass ', '"StorageClass shop/')})
    assert found(report(*options, "--baseline", "known.json")) == []


def test_an_entry_for_an_overlay_follows_it_to_its_application_but_not_to_an_overlay_on_top():
    def deploy(name):
        spec = {"source": {"path": name}, "destination": {"name": name, "namespace": name}}
        write({f"{name}.yaml": manifest("argoproj.io/v1alpha1", "Application", name, spec=spec)})

    need("kustomize")
    overlay("dev", files={"pod.yaml": pod()}, uses="pod.yaml")
    record()
    overlay("prod", uses="../dev")
    deploy("dev")
    deploy("prod")
    [finding] = report(".", *KNOWN)["findings"]
    assert finding["targets"] == ["Application prod"]
    # Earlier releases wrote no environment, and their entry hid the finding in both.
    write({"known.json": Path("known.json").read_text().replace(', "environment": ""', "")})
    assert report(".", *KNOWN)["findings"] == []
