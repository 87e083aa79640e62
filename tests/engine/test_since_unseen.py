"""A change to a part that cannot be rendered fails the run. A change beside that part does not."""

import json
import shutil

import pytest

from charts import VALUES, chart, chart_files, packaged
from repositories import OURS, REMOTE, manifest
from support import budget, commit, deployment, git, need, report, rules_of, write

URL = "https://git.example.com/a.git"
OWN = {"repoURL": URL, "path": "extras"}
EXTRAS = {"extras/api.yaml": deployment("api")}


@pytest.fixture(autouse=True)
def clone(here):
    need("helm", "kustomize")
    git("init")
    git("remote", "add", "origin", URL)


def statuses(files):
    """Return the exit status of `--since` and of the hook for a change, which is then undone."""
    write(files)
    found = report("--since", "HEAD")["status"], report("--changed", *files)["status"]
    git("checkout", ".")
    return found


def application(*sources):
    spec = {"sources": [*sources, OWN, {"repoURL": URL, "ref": "own"}]}
    return {"app.yaml": manifest("argoproj.io/v1alpha1", "Application", "app", spec=spec)}


@pytest.mark.parametrize(
    "source",
    [
        {"repoURL": "https://charts.example.invalid", "chart": "cache"},
        {"repoURL": "https://git.example.invalid/charts.git", "path": "cache"},
    ],
    ids=["chart", "repository"],
)
def test_one_remote_source_of_an_application(source):
    source = {**source, "targetRevision": "1.0.0", "helm": {"valueFiles": ["$own/site/cache.yaml"]}}
    commit({**EXTRAS, **application(source), "site/cache.yaml": "size: 1"})
    assert statuses(application({**source, "targetRevision": "2.0.0"})) == (2, 2)
    assert statuses({"site/cache.yaml": "size: 2"}) == (2, 2)
    # A release without its chart is unchecked, even if its other files are read.
    status = 2 if "chart" in source else 0
    assert statuses({"extras/api.yaml": deployment("api", replicas=3)}) == (status, status)


@pytest.mark.parametrize("plugin", [{"plugin": {"name": "tanka"}}, {}], ids=["plugin", "jsonnet"])
def test_a_folder_that_only_another_program_can_render(plugin):
    files = {"made/main.jsonnet": "import 'lib.libsonnet'", "made/lib.libsonnet": "[]"}
    commit({**EXTRAS, **files, **application({"repoURL": URL, "path": "made", **plugin})})
    assert statuses({"made/lib.libsonnet": "[{}]"}) == (2, 2)


def test_the_git_source_of_a_flux_kustomization():
    def source(tag):
        spec = {"url": "https://git.example.invalid/base.git", "ref": {"tag": tag}}
        return {
            "git.yaml": manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "b", spec=spec)
        }

    spec = {"path": "deploy", "sourceRef": {"kind": "GitRepository", "name": "b"}}
    flux = manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "base", spec=spec)
    commit({**EXTRAS, **source("v1"), "flux.yaml": flux})
    assert statuses(source("v2")) == (2, 2)
    assert statuses({"extras/api.yaml": deployment("api", replicas=3)}) == (0, 0)


def test_a_dependency_that_is_not_downloaded():
    def metadata(version):
        needs = [{"name": "cache", "version": version, "repository": "https://example.invalid"}]
        fields = {"apiVersion": "v2", "name": "shop", "version": "1.0.0", "dependencies": needs}
        return {"shop/Chart.yaml": json.dumps(fields)}

    chart("shop", {"values-prod.yaml": "replicas: 3"})
    commit(metadata("1.0.0"))
    assert statuses(metadata("2.0.0")) == (2, 2)
    assert statuses({"shop/values-prod.yaml": "{replicas: 3, cache: {size: 2}}"}) == (2, 2)
    assert statuses({"shop/values-prod.yaml": "replicas: 4"}) == (0, 0)
    commit({".k8slint.yaml": "unchecked: [{cause: missing-dependency, reason: checked nightly}]"})
    write(metadata("2.0.0"))
    result = report("--since", "HEAD")
    assert (result["status"], result["summary"]["coverage"]["accepted"]) == (0, 2)
    assert "could not be rendered" in json.dumps(result["skipped"])


def test_a_remote_base_and_a_patch_for_it():
    def overlay(address, count):
        fields = {"resources": ["api.yaml", address], "replicas": [{"name": "far", "count": count}]}
        return {"extras/kustomization.yaml": json.dumps(fields)}

    commit({**EXTRAS, **overlay(REMOTE, 3)})
    assert statuses(overlay(REMOTE.replace("v1", "v2"), 3)) == (2, 2)
    assert statuses(overlay(REMOTE, 1)) == (2, 2)
    assert statuses({"extras/api.yaml": "# A comment.\n" + deployment("api")}) == (0, 0)


def test_encrypted_values():
    def secret(text):
        fields = {"stringData": {"values.yaml": f"ENC[{text}]"}, "sops": {"mac": text}}
        return {"flux/secret.yaml": manifest("v1", "Secret", "sizes", **fields)}

    chart("shop", {"templates/pdb.yaml": None})
    spec = {"chart": {"spec": {"chart": "shop", "sourceRef": OURS}}}
    spec["valuesFrom"] = [{"kind": "Secret", "name": "sizes"}]
    release = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", spec=spec)
    commit({**secret("one"), "flux/shop.yaml": release})
    assert statuses(secret("two")) == (2, 2)
    assert statuses({"shop/values.yaml": VALUES.replace("2", "5")}) == (0, 0)


def test_a_patch_for_a_missing_base_counts_beside_an_edit_that_can_be_seen():
    def overlay(far, near, comment=""):
        counts = [{"name": "far", "count": far}, {"name": "api", "count": near}]
        fields = {"resources": ["api.yaml", REMOTE], "replicas": counts}
        return {"extras/kustomization.yaml": comment + json.dumps(fields)}

    commit({**EXTRAS, **overlay(3, 3)})
    assert statuses(overlay(1, 4)) == (2, 2)
    assert statuses(overlay(3, 4, "# A comment.\n")) == (0, 0)


@pytest.mark.parametrize(
    "source",
    [
        {"repoURL": "https://charts.example.invalid", "chart": "shop"},
        {"repoURL": URL, "path": "vendor/shop"},
    ],
    ids=["mapped chart", "own repository"],
)
def test_another_version_than_the_one_on_disk(source):
    chart("vendor/shop", {"templates/pdb.yaml": None})
    write({".k8slint.yaml": 'sources: {"https://charts.example.invalid/{name}": "vendor/{name}"}'})
    commit({**EXTRAS, **application({**source, "targetRevision": "1.0.0"})})
    write(application({**source, "targetRevision": "2.0.0"}))
    [gap] = report("--since", "HEAD")["newly_unchecked"]
    assert "the target now asks for 2.0.0" in gap["reason"]
    assert statuses(application({**source, "targetRevision": "2.0.0"})) == (2, 2)


def test_a_dependency_whose_archive_git_ignores():
    def ask_for(version):
        needs = [{"name": "part", "version": version, "repository": "https://example.invalid"}]
        chart("shop", {"templates/pdb.yaml": None}, dependencies=needs)

    def build(version, replicas):
        shutil.rmtree("shop/charts", ignore_errors=True)
        own = {
            "templates/web.yaml": deployment("part", replicas),
            "templates/pdb.yaml": budget("part"),
        }
        write(
            {f"shop/charts/part-{version}.tgz": packaged(chart_files("part", own, version), "part")}
        )

    ask_for("1.0.0")
    build("1.0.0", replicas=3)
    commit({".gitignore": "*.tgz"})
    ask_for("2.0.0")
    assert report("--since", "HEAD")["status"] == 2
    build("2.0.0", replicas=3)
    assert report("--since", "HEAD")["status"] == 0
    build("2.0.0", replicas=2)
    assert rules_of(report("--since", "HEAD")) == ["pdb-blocks-eviction"]


@pytest.mark.parametrize("value", ["1.0.0", "${WANTED:-1.0.0}"])
def test_the_version_of_a_remote_chart_in_a_variable_of_a_script(value):
    install = "helm install cache oci://charts.example.invalid/cache --version $V -f cache.yaml"
    script = f"V={value}\n{install}\n"
    commit({**EXTRAS, "ship.sh": script, "cache.yaml": "size: 1"})
    assert statuses({"ship.sh": script.replace("1.0.0", "2.0.0")}) == (2, 2)
    assert statuses({"ship.sh": f"{script}echo done\n"}) == (0, 0)


def test_a_library_of_a_generator_that_is_not_run():
    commit({**EXTRAS, "env/main.jsonnet": "import 'k.libsonnet'", "lib/size.libsonnet": "3"})
    assert statuses({"lib/size.libsonnet": "2"}) == (2, 2)
    assert statuses({"notes.txt": "2"}) == (0, 0)


def test_the_source_of_a_cdk8s_project():
    commit({**EXTRAS, "infra/cdk8s.yaml": "app: npx ts-node main.ts", "infra/lib/size.ts": "3"})
    assert statuses({"infra/lib/size.ts": "2"}) == (2, 2)
    assert statuses({"web/index.ts": "2"}) == (0, 0)
