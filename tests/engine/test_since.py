"""`check --since` and `drain --since`: what a change does, compared with its merge base."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from charts import VALUES, base, chart, overlay, scale
from repositories import OURS, manifest
from support import (
    budget,
    commit,
    deployment,
    found,
    git,
    hpa,
    k8slint,
    need,
    pod,
    report,
    rules_of,
    snapshot,
    stream,
    write,
)

SOUND = {"k8s/web.yaml": deployment(replicas=3), "k8s/pdb.yaml": budget()}
REMOTE = {"source": {"repoURL": "https://charts.example.invalid", "chart": "cache"}}


@pytest.fixture(autouse=True)
def clone(here):
    git("init", "--initial-branch", "main")


def since(*options, reference="HEAD", **details):
    return report(*options, "--since", reference, **details)


def resolved(result):
    return [f"{each['rule']} {each['object']['name']}" for each in result["cured"]]


def environments():
    need("helm")
    files = {"values-staging.yaml": "replicas: 3\n", "values-production.yaml": "replicas: 6\n"}
    chart("shop", files)
    commit()


def test_only_what_a_change_adds_is_reported():
    commit({**SOUND, "k8s/old.yaml": pod("old"), "k8s/fixed.yaml": pod("fixed")})
    write({"k8s/web.yaml": deployment(replicas=2)})
    os.remove("k8s/fixed.yaml")
    result = since(".")
    assert (result["status"], found(result)) == (1, ["pdb-blocks-eviction k8s/pdb.yaml:6"])
    assert resolved(result) == ["bare-pod fixed"]
    assert [each["name"] for each in result["newly_pinning"]] == ["web"]
    assert result["since"] == {"reference": "HEAD", "base": git("rev-parse", "HEAD").strip()}
    assert "1 new finding, 1 resolved. 1 existing finding" in k8slint(".", "--since", "HEAD").stdout


def test_an_unchanged_tree_passes():
    commit({"k8s/old.yaml": pod("old")})
    result = since(".")
    assert (result["status"], result["findings"], result["cured"]) == (0, [], [])


def test_the_comparison_is_with_the_merge_base():
    commit({"k8s/old.yaml": pod("old")})
    git("branch", "feature")
    git("rm", "k8s/old.yaml")
    commit({"k8s/theirs.yaml": pod("theirs")})
    git("switch", "feature")
    commit({"k8s/committed.yaml": pod("committed")})
    write({"k8s/untracked.yaml": pod("untracked")})
    result = since(".", reference="main")
    assert [each["object"]["name"] for each in result["findings"]] == ["committed", "untracked"]
    assert result["cured"] == []


@pytest.mark.parametrize(
    "now",
    [
        {"k8s/old.yaml": "# A comment moves every line.\n" + pod("old")},
        {"k8s/old.yaml": pod("old").replace("\n", "\r\n")},
        {"k8s/renamed.yaml": pod("old")},
        {"deploy/prod/all.yaml": stream(deployment("other"), pod("old"))},
    ],
)
def test_a_finding_that_moves_is_neither_new_nor_resolved(now):
    commit({"k8s/old.yaml": pod("old")})
    shutil.rmtree("k8s")
    write(now)
    result = since(".")
    assert (result["status"], result["findings"], result["cured"]) == (0, [], [])


def test_deleting_a_chart_resolves_its_findings():
    need("helm")
    chart("charts/shop")
    commit(SOUND)
    shutil.rmtree("charts")
    assert resolved(since(".")) == ["pdb-blocks-eviction web"]


def test_a_link_in_the_base_commit_is_followed_in_that_commit():
    write({"three.txt": deployment(replicas=3), "two.txt": deployment(replicas=2)})
    write({"k8s/pdb.yaml": budget()})
    os.symlink("../three.txt", "k8s/web.yaml")
    commit()
    os.remove("k8s/web.yaml")
    os.symlink("../two.txt", "k8s/web.yaml")
    assert rules_of(since(".")) == ["pdb-blocks-eviction"]


def test_paths_narrow_the_comparison_from_any_folder():
    commit({"a/web.yaml": deployment(), "b/web.yaml": deployment("api")})
    write({"a/pod.yaml": pod("a"), "b/pod.yaml": pod("b")})
    assert found(since("a")) == ["bare-pod a/pod.yaml:2"]
    assert found(since(".", cwd="b")) == ["bare-pod pod.yaml:2"]
    assert found(since("b/pod.yaml")) == ["bare-pod b/pod.yaml:2"]


def test_a_values_file_adds_a_finding_to_its_environment_alone():
    environments()
    write({"shop/values-staging.yaml": "replicas: 2\n"})
    (finding,) = since(".")["findings"]
    assert (finding["rule"], finding["environments"]) == ("pdb-blocks-eviction", ["staging"])


def test_a_finding_that_spreads_to_another_environment_is_new():
    environments()
    commit({"shop/values-staging.yaml": "replicas: 2\n"})
    write({"shop/values-production.yaml": "replicas: 2\n"})
    (finding,) = since(".")["findings"]
    assert finding["environments"] == ["production"]


def test_only_the_targets_that_differ_are_counted():
    need("kustomize")
    base()
    overlay("eu")
    overlay("us")
    commit()
    overlay("eu", "patches: [{path: scale.yaml}]\n", {"scale.yaml": scale(2)})
    result = since(".")
    assert (rules_of(result), result["summary"]["targets"]) == (["pdb-blocks-eviction"], 1)


APPLICATIONS = """\
{{- range $name := list "web" "api" }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: {{ $name }}}
spec:
  destination: {namespace: {{ $name }}}
  source:
    repoURL: https://git.example.com/a.git
    path: shop
    helm:
      valuesObject:
        replicas: {{ $.Files.Get (printf "sizes/%s/%s" $.Values.site $name) | default "3" | trim }}
{{- end }}
---
"""


@pytest.mark.parametrize("earlier", [{"root/sizes/eu/web": "4"}, {}], ids=["changed", "added"])
def test_a_parents_data_file_reaches_the_release_that_it_changes(earlier):
    need("helm")
    chart("shop")
    remote = manifest("argoproj.io/v1alpha1", "Application", "cache", spec=REMOTE)
    files = {"templates/web.yaml": APPLICATIONS + remote, "templates/pdb.yaml": None}
    files |= {f"values-{site}.yaml": f"site: {site}" for site in ("eu", "us")}
    chart("root", {**files, "values.yaml": "site: none"})
    commit(earlier)
    write({"root/sizes/eu/web": "2"})
    result = since(".")
    assert [each["targets"] for each in result["findings"]] == [["Application default/web (eu)"]]
    if earlier:
        assert (result["status"], result["skipped"]) == (1, [])


def test_each_version_is_checked_with_its_own_configuration():
    commit({"k8s/old.yaml": pod("old"), ".k8slint.yaml": "rules: {bare-pod: off}\n"})
    write({".k8slint.yaml": "{}\n"})
    assert rules_of(since(".")) == ["bare-pod"]


def test_a_change_may_fix_the_configuration():
    commit({"k8s/old.yaml": pod("old"), ".k8slint.yaml": "no-such-key: 1\n"})
    write({".k8slint.yaml": "{}\n"})
    result = since(".")
    assert (result["status"], result["findings"]) == (0, [])
    assert "the current configuration" in " ".join(result["summary"]["notices"])


@pytest.mark.parametrize(
    "hiding",
    [
        {".k8slint.yaml": "rules: {bare-pod: off}\n"},
        {"k8s/old.yaml": "# k8slint: ignore-file[bare-pod] agreed\n" + pod("old")},
        {"k8s/old.yaml": pod("old") + "  broken: [\n"},
    ],
)
def test_a_finding_that_is_only_hidden_is_not_resolved(hiding):
    commit({"k8s/old.yaml": pod("old")})
    write(hiding)
    result = since(".")
    assert (result["findings"], result["cured"]) == ([], [])


def test_a_finding_that_leaves_the_baseline_is_new():
    write({"k8s/old.yaml": pod("old")})
    k8slint(".", "--write-baseline", "known.json")
    commit({".k8slint.yaml": "baseline: known.json\n"})
    assert since(".")["findings"] == []
    write({".k8slint.yaml": "{}\n"})
    assert rules_of(since(".")) == ["bare-pod"]


def test_a_newly_unchecked_target_is_shown_and_fails_the_run():
    commit(SOUND)
    write({"apps/cache.yaml": manifest("argoproj.io/v1alpha1", "Application", "c", spec=REMOTE)})
    result = since(".")
    assert (result["status"], len(result["newly_unchecked"])) == (2, 1)
    assert "Newly unchecked:" in k8slint(".", "--since", "HEAD").stdout
    assert since(".", "--allow-unchecked")["status"] == 0
    commit()
    write({"k8s/web.yaml": deployment(replicas=4)})
    result = since(".")
    assert (result["status"], result["newly_unchecked"]) == (0, [])


def test_a_release_that_lacks_its_values_counts_only_when_it_loses_them():
    need("helm")
    chart("shop")
    spec = {"chart": {"spec": {"chart": "shop", "sourceRef": OURS}}}
    spec["valuesFrom"] = [{"kind": "ConfigMap", "name": "sizes"}]
    sizes = manifest("v1", "ConfigMap", "sizes", data={"values.yaml": "replicas: 3"})
    release = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", spec=spec)
    commit({"flux/shop.yaml": release, "flux/sizes.yaml": sizes})
    os.remove("flux/sizes.yaml")
    assert [each["cause"] for each in since(".")["newly_unchecked"]] == ["unseen-values"]
    commit()
    write({"other/api.yaml": deployment("api")})
    assert since(".")["skipped"] == []


def test_the_tree_and_the_index_stay_as_they_are_and_no_filter_runs():
    commit({**SOUND, ".gitattributes": "*.yaml filter=stamp\n"})
    for key in ("clean", "smudge"):
        git("config", f"filter.stamp.{key}", "touch ran; cat")
    write({"k8s/web.yaml": deployment(replicas=2), "k8s/pdb.yaml": budget()})
    before = snapshot()
    assert rules_of(since(".")) == ["pdb-blocks-eviction"]
    assert snapshot() == before


def test_markdown_reads_as_a_review():
    commit({**SOUND, "k8s/fixed.yaml": pod("fixed")})
    write({"k8s/web.yaml": deployment(replicas=2), "k8s/fixed.yaml": deployment("fixed")})
    page = k8slint(".", "--since", "HEAD", "--format", "markdown").stdout
    assert re.findall("^### (.*)", page, re.M) == [
        "New",
        "Fixes",
        "Resolved",
        "Can no longer be drained",
    ]


def test_the_command_in_the_message_fixes_a_shallow_clone(here, tmp_path_factory):
    commit(SOUND)
    git("switch", "--create", "feature")
    commit({"k8s/new.yaml": pod("new")})
    shallow = tmp_path_factory.mktemp("shallow")
    git("clone", "--depth", "1", here.as_uri(), shallow)
    done = k8slint(".", "--since", "origin/main", cwd=shallow)
    assert (done.returncode, "too shallow" in done.stderr) == (2, True)
    fix_hint = re.search("run `(.*?)`", done.stderr)[1]
    subprocess.run(fix_hint.split(), cwd=shallow, check=True, capture_output=True)
    assert rules_of(since(".", reference="origin/main", cwd=shallow)) == ["bare-pod"]


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_the_command_in_the_message_fixes_a_partial_clone(here, tmp_path_factory, left_out):
    commit(SOUND)
    commit({"k8s/web.yaml": deployment(replicas=2)})
    git("config", "uploadpack.allowFilter", "true")
    partial = tmp_path_factory.mktemp("partial")
    git("clone", f"--filter={left_out}", here.as_uri(), partial)
    done = k8slint(".", "--since", "HEAD~1", cwd=partial)
    assert (done.returncode, "this clone lacks files" in done.stderr) == (2, True)
    fix_hint = re.search("run `(.*?)`", done.stderr)[1]
    subprocess.run(fix_hint.split(), cwd=partial, check=True, capture_output=True)
    assert rules_of(since(".", reference="HEAD~1", cwd=partial)) == ["pdb-blocks-eviction"]


@pytest.mark.parametrize("command", ["check", "drain"])
@pytest.mark.parametrize("reference", ["gone", "--output=ran", "$(touch ran)", ""])
def test_an_unknown_reference_is_refused(command, reference):
    commit(SOUND)
    done = k8slint(command, ".", f"--since={reference}")
    assert (done.returncode, "run `git fetch`" in done.stderr) == (2, True)
    assert not Path("ran").exists()


def test_values_from_a_pipe_are_refused():
    commit(SOUND)
    done = k8slint(".", "--since", "HEAD", "--values", "/dev/stdin", stdin="replicas: 2")
    assert (done.returncode, "need a regular values file" in done.stderr) == (2, True)


def test_a_folder_outside_git_is_refused():
    shutil.rmtree(".git")
    write(SOUND)
    done = k8slint(".", "--since", "HEAD")
    assert (done.returncode, "needs a Git repository" in done.stderr) == (2, True)


@pytest.mark.parametrize("other", ["--fix", "--changed", "--write-baseline=known.json", "-"])
def test_options_that_contradict_since_are_refused(other):
    done = k8slint(".", "--since", "HEAD", other)
    assert (done.returncode, "--since" in done.stderr) == (2, True)


def drain_changes(*options):
    def state(side):
        return side and (side["verdict"], side["min_pods"], side["max_pods"])

    result = since("drain", ".", *options)
    assert result["status"] == 0
    return {
        (each["environment"], each["name"]): (state(each["before"]), state(each["after"]))
        for each in result["changes"]
    }


def test_drain_lists_changed_verdicts_and_ranges():
    scaled = {"k8s/api.yaml": deployment("api", replicas=None), "k8s/hpa.yaml": hpa("api")}
    commit({**SOUND, **scaled, "k8s/same.yaml": pod("same"), "k8s/gone.yaml": deployment("gone")})
    os.remove("k8s/gone.yaml")
    write({"k8s/pdb.yaml": budget(limit="minAvailable: 3"), "k8s/hpa.yaml": hpa("api", maximum=4)})
    write({"k8s/new.yaml": pod("new")})
    assert drain_changes() == {
        (None, "api"): (("drainable", 2, 9), ("drainable", 2, 4)),
        (None, "gone"): (("drainable", 2, 2), None),
        (None, "new"): (None, ("blocked", 1, 1)),
        (None, "web"): (("drainable", 3, 3), ("blocked", 3, 3)),
    }


def test_drain_tells_each_environment_apart():
    environments()
    write({"shop/values.yaml": Path("shop/values.yaml").read_text().replace("e: 2", "e: 3")})
    assert drain_changes() == {
        ("staging", "release-name-web"): (("drainable", 3, 3), ("blocked", 3, 3))
    }
    text = k8slint("drain", ".", "--since", "HEAD").stdout
    assert "\n\nstaging\n" in text
    assert "drainable -> blocked (NotEnoughPdb)" in text
    page = k8slint("drain", ".", "--since", "HEAD", "--format", "markdown").stdout
    assert "### staging" in page
    assert "1 can no longer be drained" in page


def test_a_finding_that_becomes_more_severe_is_new_and_a_milder_one_is_not():
    def configuration(level):
        return {".k8slint.yaml": f"rules: {{bare-pod: {level}}}"}

    commit({"k8s/old.yaml": pod("old"), **configuration("warning")})
    write(configuration("error"))
    assert rules_of(since(".")) == ["bare-pod"]
    commit()
    write(configuration("warning"))
    assert rules_of(since(".")) == []


def test_a_finding_that_includes_one_more_object_is_new():
    commit({"k8s/a.yaml": stream(deployment("a", app="web"), deployment("b", app="web"))})
    write({"k8s/c.yaml": deployment("c", app="web")})
    assert rules_of(since(".")) == ["selector-overlap"]


def test_a_renamed_overlay_keeps_its_findings_and_a_copied_one_adds_them():
    need("kustomize")
    base(replicas=2)
    overlay("eu")
    commit()
    os.rename("eu", "europe")
    assert (since(".")["findings"], since(".")["cured"]) == ([], [])
    commit()
    overlay("europe", "patches: [{path: scale.yaml}]\n", {"scale.yaml": scale(3)})
    overlay("us")
    assert [each["targets"] for each in since(".")["findings"]] == [["us"]]


def test_a_suppression_is_newly_unused_only_if_no_cluster_needs_it():
    environments()
    small = {f"shop/values-{name}.yaml": "replicas: 2" for name in ("staging", "production")}
    small["shop/values.yaml"] = VALUES.replace("replicas: 2", "replicas: 3")
    commit({**small, ".k8slint.yaml": "suppress: [{rule: pdb-blocks-eviction, reason: agreed}]"})
    write({"shop/values-staging.yaml": "replicas: 3"})
    assert rules_of(since(".", "--min-severity", "note")) == []
    commit()
    write({"shop/values-production.yaml": "replicas: 3"})
    assert rules_of(since(".", "--min-severity", "note")) == ["unused-suppression"]


def test_a_comment_beside_an_applications_values_counts_in_its_cluster():
    need("helm")
    chart("shop")
    text = (
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: shop}\nspec:\n"
        "  destination: {name: far}\n  source:\n    path: shop\n    helm:\n      valuesObject:\n"
        "        budget:\n          minAvailable: 2"
    )
    commit({"app.yaml": f"{text}  # k8slint: ignore[pdb-blocks-eviction] agreed\n"})
    assert report(".")["summary"]["suppressed"] == 1
    assert report("--changed", "shop/templates/pdb.yaml")["findings"] == []
    write({"app.yaml": f"{text}\n"})
    assert rules_of(since(".")) == ["pdb-blocks-eviction"]


def test_a_tree_with_nothing_to_check_does_not_pass():
    commit({"notes.yaml": "a: 1"})
    assert "no Kubernetes object" in since(".")["errors"][0]["message"]
    commit(SOUND)
    shutil.rmtree("k8s")
    assert since(".")["status"] == 0


def test_an_object_that_moves_to_another_existing_overlay_brings_a_new_finding():
    need("kustomize")
    base(replicas=3)
    overlay("dev", files={"pod.yaml": pod()})
    overlay("prod", files={"pod.yaml": ""})
    for name in ("dev", "prod"):
        write({f"{name}/kustomization.yaml": "resources: [../base, pod.yaml]"})
    commit()
    write({"dev/pod.yaml": "", "prod/pod.yaml": pod()})
    assert [each["targets"] for each in since(".")["findings"]] == [["prod"]]


def test_an_application_that_is_sent_to_another_cluster_brings_its_findings_as_new():
    def application(cluster):
        spec = {"source": {"path": "tools"}, "destination": {"name": cluster}}
        return {"app.yaml": manifest("argoproj.io/v1alpha1", "Application", "tools", spec=spec)}

    write({"tools/pod.yaml": pod(), **application("dev")})
    k8slint(".", "--write-baseline", "known.json")
    commit()
    write(application("prod"))
    assert rules_of(since(".")) == rules_of(report("--baseline", "known.json")) == ["bare-pod"]


def test_a_picked_target_may_be_the_one_that_the_change_deletes():
    environments()
    os.remove("shop/values-staging.yaml")
    assert since(".", "--target", "staging")["status"] == 0
    assert "no target matches" in since(".", "--target", "stage")["errors"][0]["message"]


def test_an_overlay_on_top_of_another_brings_its_findings_as_new():
    need("kustomize")
    overlay("dev", files={"pod.yaml": pod()}, uses="pod.yaml")
    commit()
    overlay("prod", uses="../dev")
    assert [each["targets"] for each in since(".")["findings"]] == [["prod"]]


@pytest.mark.parametrize(
    ("edits", "is_new"),
    [
        ({"prod/x.yaml": pod()}, True),
        ({"dev/web.yaml": stream(deployment(), pod())}, True),
        ({"dev/x.yaml": deployment("other"), "live/x.yaml": pod()}, True),
        ({"dev/x.yaml": deployment("other"), "dev/pod.yaml": pod()}, False),
        ({"dev/jobs/x.yaml": pod()}, False),
        ({"tools/x.yaml": pod()}, False),
    ],
)
def test_a_plain_file_keeps_its_findings_unless_they_go_to_an_existing_place(edits, is_new):
    others = {"dev/web.yaml": "web", "dev/jobs/queue.yaml": "queue", "prod/api.yaml": "api"}
    commit({"dev/x.yaml": pod()} | {path: deployment(name) for path, name in others.items()})
    os.remove("dev/x.yaml")
    write(edits)
    assert rules_of(since(".")) == ["bare-pod"] * is_new


def test_an_object_that_moves_between_applications_is_new_only_if_they_conflict():
    def application(name):
        spec = {"source": {"path": name}, "destination": {"namespace": "shop"}}
        return manifest("argoproj.io/v1alpha1", "Application", name, spec=spec)

    write({"apps.yaml": stream(application("dev"), application("prod"))})
    commit({"dev/pod.yaml": pod(), "dev/a.yaml": deployment(), "prod/a.yaml": deployment("api")})
    os.rename("dev/pod.yaml", "prod/pod.yaml")
    assert rules_of(since(".")) == []
    write({"prod/a.yaml": deployment()})
    assert rules_of(since(".")) == ["bare-pod"]
