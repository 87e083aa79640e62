"""`drain` with both a dump and the repository that deploys to the cluster."""

import json

import pytest

from charts import base, chart, overlay
from dumps import SAFE, SCRATCH, listing, live, live_budget, node, owned_by, running, running_pod
from dumps import workload as written_workload
from support import budget, deployment, git, k8slint, need, report, stream, write

pytestmark = pytest.mark.usefixtures("here")

TRACKING_ID = "argocd.argoproj.io/tracking-id"
OWNERS = "k8s/ @shop/web\nk8s/cache.json @shop/cache\n"


def dump(*more, labels=None, annotations=None):
    """Write a cluster in which a PDB lets neither of the two pods of `web` go."""
    web, *rest = running("web", "ab")
    web["metadata"] |= {"labels": labels or {}, "annotations": annotations or {}}
    pdb = live_budget("web", 2, 0)
    pdb["metadata"] |= {"labels": labels or {}, "annotations": annotations or {}}
    write({"dump.json": listing(*map(node, "abcd"), web, *rest, pdb, *more)})


def plain(replicas=2, limit="minAvailable: 2", folder="k8s", namespace="shop"):
    web = deployment(replicas=replicas, namespace=namespace)
    write({"web.yaml": web, "pdb.yaml": budget(limit=limit, namespace=namespace)}, folder)


def ranking(*options, paths=("dump.json", ".")):
    result = report("drain", *paths, *options)
    assert (result["status"], result["errors"]) == (0, [])
    return {entry["name"]: entry for entry in result["ranking"]}


def line(entry):
    return entry["edit_at"] and f"{entry['edit_at']['path']}:{entry['edit_at']['line']}"


def application(name, path, cluster="in-cluster", **source):
    source = {"repoURL": "https://git.example.com/a.git", "path": path, **source}
    spec = {"source": source, "destination": {"name": cluster, "namespace": "shop"}}
    fields = {"kind": "Application", "metadata": {"name": name}, "spec": spec}
    return json.dumps({"apiVersion": "argoproj.io/v1alpha1", **fields})


def environments():
    need("kustomize")
    base(replicas=2)
    for name in ("staging", "production"):
        overlay(name)


def test_the_ranking_has_the_line_and_the_owner():
    dump()
    plain()
    write({"CODEOWNERS": OWNERS})
    web = ranking()["web"]
    assert (web["edit_at"]["path"], web["owners"]) == ("k8s/pdb.yaml", ["@shop/web"])
    assert web["source"] == {"target": "k8s", "path": "k8s/web.yaml", "candidates": []}
    assert (web["differences"], web["fixed_in_git"]) == ([], False)
    for options in ([], ["--node", "a"]):
        text = k8slint("drain", "dump.json", ".", *options).stdout
        assert f"edit: {line(web)}:3, owned by @shop/web" in text
        assert ("TARGET" in text, "were split" in text) == (False, False)


def test_the_owners_are_found_if_the_dump_is_outside_the_repository():
    dump()
    plain(folder="repository/k8s")
    write({"repository/CODEOWNERS": OWNERS})
    git("init", "repository")
    assert ranking(paths=("dump.json", "repository"))["web"]["owners"] == ["@shop/web"]


def test_the_line_of_a_chart_is_the_one_that_check_shows():
    need("helm")
    dump()
    chart()
    write({"app.json": application("web", "shop", helm={"releaseName": "shop"})})
    write({"shop/templates/web.yaml": deployment(replicas="{{ .Values.replicas }}")})
    write(
        {"shop/templates/pdb.yaml": budget(limit="minAvailable: {{ .Values.budget.minAvailable }}")}
    )
    [finding] = report("app.json", "shop", "--select", "pdb-blocks-eviction")["findings"]
    edit_at = ranking()["web"]["edit_at"]
    assert (edit_at, edit_at["path"]) == (finding["edit_at"], "shop/values.yaml")
    write({"app.json": application("web", "shop", helm={"valuesObject": {"replicas": 3}})})
    assert ranking()["web"]["fixed_in_git"]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ([], {"web", "cache", "stray"}),
        (["--owner", "@Shop/cache"], {"cache"}),
        (["--owner", "@shop/web", "--owner", "none"], {"web", "stray"}),
        (["--namespace", "shop"], {"web", "cache"}),
        (["--namespace", "bank"], {"stray"}),
    ],
)
def test_filters(options, names):
    dump(*running("cache", "c", volumes=SCRATCH), running_pod("stray", "d", "bank"))
    plain()
    cache = written_workload("cache", volumes=SCRATCH)
    write({"CODEOWNERS": OWNERS, "k8s/cache.json": json.dumps(cache)})
    assert set(ranking(*options)) == names


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dump.json", "--owner", "@shop/web"], "--owner needs both a cluster and the repository"),
        (["dump.json", ".", "--owner", "@shop/wbe"], "did you mean '@shop/web'?"),
        (["dump.json", ".", "--target", "absent"], "no target matches absent"),
        ([".", "--owner", "x", "--against", "karpenter"], "--owner cannot be used with --against"),
    ],
)
def test_mistakes(arguments, message):
    dump()
    plain()
    write({"CODEOWNERS": OWNERS})
    done = k8slint("drain", *arguments)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_two_environments_need_a_choice():
    dump()
    environments()
    web = ranking()["web"]
    assert (line(web), web["source"]["candidates"]) == (None, ["production", "staging"])
    assert "--target: production or staging" in k8slint("drain", "dump.json", ".").stdout
    web = ranking("--target", "production")["web"]
    assert (web["source"]["target"], web["source"]["path"]) == ("production", "base/web.yaml")


def test_a_workload_of_only_one_environment_also_needs_the_choice():
    dump(*running("cache", "cd", volumes=SCRATCH))
    environments()
    cache = json.dumps(written_workload("cache", volumes=SCRATCH))
    overlay("staging", "", {"cache.json": cache}, uses="../base, cache.json")
    assert line(ranking()["cache"]) is None
    assert line(ranking("--target", "production")["cache"]) is None
    assert line(ranking("--target", "staging")["cache"]) == "staging/cache.json:1"


@pytest.mark.parametrize(
    ("marks", "path"),
    [
        ({"annotations": {TRACKING_ID: "blue:apps/Deployment:shop/web"}}, "blue/web.yaml"),
        ({"annotations": {TRACKING_ID: "team_green:apps/Deployment:shop/web"}}, "green/web.yaml"),
        ({"labels": {"argocd.argoproj.io/instance": "green"}}, "green/web.yaml"),
        ({"labels": {"app.kubernetes.io/instance": "blue"}}, "blue/web.yaml"),
        ({"annotations": {TRACKING_ID: "red:apps/Deployment:shop/web"}}, None),
        ({}, None),
    ],
)
def test_the_marks_of_argo_cd_choose_the_application(marks, path):
    dump(**marks)
    for name in ("blue", "green"):
        plain(folder=name)
        write({f"apps/{name}.json": application(name, name, cluster=name)})
    assert ranking()["web"]["source"]["path"] == path


def test_an_application_that_could_not_be_rendered_is_not_confused_with_its_namesake():
    dump(annotations={TRACKING_ID: "web:apps/Deployment:shop/web"})
    plain(folder="staging")
    remote = {
        "repoURL": "https://charts.example.invalid",
        "chart": "web",
        "targetRevision": "1.0.0",
    }
    write({"apps/staging/web.json": application("web", "staging", cluster="staging")})
    write({"apps/production/web.json": application("web", None, cluster="production", **remote)})
    assert line(ranking()["web"]) is None
    assert line(ranking("--target", "production")["web"]) is None
    assert line(ranking("--target", "staging")["web"]) == "staging/pdb.yaml:7"


def test_the_labels_of_flux_choose_the_kustomization():
    need("kustomize")
    prefix = "kustomize.toolkit.fluxcd.io"
    dump(labels={f"{prefix}/name": "web", f"{prefix}/namespace": "green"})
    for name in ("blue", "green"):
        plain(folder=name)
        spec = {"path": name, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
        metadata = {"name": "web", "namespace": name}
        fields = {"kind": "Kustomization", "metadata": metadata, "spec": spec}
        write({f"clusters/{name}/web.yaml": json.dumps({"apiVersion": f"{prefix}/v1", **fields})})
    assert ranking()["web"]["source"]["path"] == "green/web.yaml"


def test_the_name_of_a_helm_release_chooses_the_target():
    need("helm")
    dump(annotations={"meta.helm.sh/release-name": "green"})
    chart(more={"templates/web.yaml": deployment(), "templates/pdb.yaml": budget()})
    targets = [{"name": name, "chart": "shop", "release": name} for name in ("blue", "green")]
    write({".k8slint.yaml": json.dumps({"targets": targets})})
    assert ranking()["web"]["source"]["target"] == "green"


@pytest.mark.parametrize(
    ("written", "label", "path"),
    [
        ("{{ .Release.Name }}", "shop-0.9.0", "shop/templates/web.yaml"),
        ("{{ .Release.Name }}", "nginx-0.9.0", None),
        ("{{ .Release.Name }}-other", "shop-0.9.0", None),
    ],
)
def test_a_chart_that_was_installed_by_hand(written, label, path):
    need("helm")
    dump(annotations={"meta.helm.sh/release-name": "web"}, labels={"helm.sh/chart": label})
    chart(more={"templates/web.yaml": deployment(written, replicas=5, app="web")})
    web = ranking()["web"]
    assert (web["source"]["path"], web["differences"]) == (path, [])


def test_an_object_that_only_has_the_same_name_is_not_the_source():
    dump()
    plain(namespace="bank")
    write({"k8s/clash.yaml": budget(namespace="shop")})
    assert line(ranking()["web"]) is None
    plain()
    write({"k8s/clash.yaml": ""})
    dump(annotations={"meta.helm.sh/release-name": "web"})
    assert line(ranking()["web"]) is None


def test_a_job_is_traced_to_its_cron_job():
    cron_job = live("batch/v1", "CronJob", "report")
    template = written_workload("report", volumes=SCRATCH)["spec"]["template"]
    job = live("batch/v1", "Job", "report-29", ownerReferences=owned_by(cron_job))
    pod = running_pod("report-29-x", "c", spec={"volumes": SCRATCH}, ownerReferences=owned_by(job))
    dump(job | {"spec": {"template": template}}, pod)
    plain()
    del cron_job["metadata"]["uid"]
    cron_job["spec"] = {"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}}
    write({"k8s/report.json": json.dumps(cron_job)})
    assert line(ranking()["report-29"]) == "k8s/report.json:1"


@pytest.mark.parametrize(
    ("in_git", "fields", "is_fixed"),
    [
        ({"replicas": 3}, [("spec.replicas", "3", "2")], True),
        ({"replicas": 1}, [("spec.replicas", "1", "2")], False),
        (
            {"limit": "maxUnavailable: 1"},
            [("spec.minAvailable", None, "2"), ("spec.maxUnavailable", "1", None)],
            True,
        ),
    ],
)
def test_git_and_the_cluster_differ(in_git, fields, is_fixed):
    dump()
    plain(**in_git)
    web = ranking()["web"]
    found = [(one["field"], one["in_git"], one["in_cluster"]) for one in web["differences"]]
    assert (found, web["fixed_in_git"]) == (fields, is_fixed)
    text = k8slint("drain", "dump.json", ".").stdout
    assert ("Git and the cluster differ" in text, "already has a fix" in text) == (True, is_fixed)


def test_an_annotation_that_is_not_synced():
    dump(*running("cache", "cd", volumes=SCRATCH))
    write(
        {"k8s/cache.json": json.dumps(written_workload("cache", {SAFE: "true"}, volumes=SCRATCH))}
    )
    cache = ranking()["cache"]
    assert ([one["in_git"] for one in cache["differences"]], cache["fixed_in_git"]) == (
        ["true"],
        True,
    )


def test_a_pdb_that_is_not_in_git_is_not_called_fixed():
    dump()
    write({"k8s/web.yaml": deployment(namespace="shop")})
    web = ranking()["web"]
    assert ([one["field"] for one in web["differences"]], web["fixed_in_git"]) == ([""], False)


def test_unready_pods_and_an_autoscaler_are_no_difference():
    scaler = live("autoscaling/v2", "HorizontalPodAutoscaler", "web")
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler["spec"] = {"scaleTargetRef": reference, "minReplicas": 1, "maxReplicas": 9}
    pdb = live_budget("web", 3, 0, minAvailable=2)
    write({"dump.json": listing(*map(node, "abc"), *running("web", "abc"), pdb, scaler)})
    plain(replicas=5)
    del scaler["metadata"]["uid"], scaler["spec"]["minReplicas"]
    write({"k8s/hpa.yaml": stream(json.dumps(scaler))})
    web = ranking()["web"]
    assert (web["differences"], web["fixed_in_git"]) == ([], False)


@pytest.mark.parametrize("folder", [".", "k8s"])
def test_manifests_without_a_namespace_are_not_mixed_into_the_dump(folder):
    dump()
    plain(replicas=3, folder=folder, namespace=None)
    web = ranking()["web"]
    assert (web["target"], web["source"]["target"], web["fixed_in_git"]) == (
        "dump.json",
        folder,
        True,
    )


def test_a_named_pdb_still_adds_to_the_dump():
    dump(*running("cache", "cd"))
    write({"new.yaml": budget("cache", namespace="shop")})
    assert set(ranking(paths=("dump.json", "new.yaml"))) == {"web", "cache"}


def test_a_volume_that_the_api_server_made_an_empty_dir_is_no_difference():
    dump(*running("cache", "cd", volumes=SCRATCH))
    write({"k8s/cache.json": json.dumps(written_workload("cache", volumes=[{"name": "scratch"}]))})
    assert ranking()["cache"]["differences"] == []
