"""`--since` and the hook in each state that a Git checkout can be in."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from charts import chart
from repositories import manifest
from support import budget, commit, deployment, found, git, k8slint, need, pod, report, write

SOUND = {"k8s/web.yaml": deployment(replicas=3), "k8s/pdb.yaml": budget()}
BROKEN = {"k8s/web.yaml": deployment(replicas=2)}
BLOCKS = "pdb-blocks-eviction k8s/pdb.yaml:6"
LOCAL = "-c", "protocol.file.allow=always"


@pytest.fixture(autouse=True)
def clone(here):
    git("init", "--initial-branch", "main")


def since(reference="HEAD", *options, **details):
    return report("--since", reference, *options, **details)


def hook(*paths, env=None, **details):
    env = {"PRE_COMMIT": "1", **(env or {})}
    return report("--changed", "--with-deletions", *paths, env=env, **details)


def start_merge():
    identity = "-c", "user.name=k8slint tests", "-c", "user.email=tests@example.com"
    subprocess.run(["git", *identity, "merge", "--no-commit", "main"], capture_output=True)
    assert Path(".git/MERGE_HEAD").exists()


def test_during_a_merge_the_other_branchs_findings_are_not_new():
    commit(SOUND)
    git("branch", "feature")
    commit({"k8s/theirs.yaml": pod("theirs")})
    git("switch", "feature")
    commit({"k8s/ours.yaml": pod("ours")})
    start_merge()
    assert found(since("main")) == ["bare-pod k8s/ours.yaml:2"]


def test_the_hook_sees_what_two_branches_break_together():
    commit({"k8s/web.yaml": deployment(replicas=4), "k8s/pdb.yaml": budget()})
    git("branch", "feature")
    commit({"k8s/web.yaml": deployment(replicas=3)})
    git("switch", "feature")
    commit({"k8s/pdb.yaml": budget(limit="minAvailable: 3")})
    start_merge()
    assert found(hook()) == [BLOCKS]


def test_a_merge_conflict_is_named_until_it_is_resolved():
    commit(SOUND)
    git("branch", "feature")
    commit({"k8s/web.yaml": deployment(replicas=4)})
    git("switch", "feature")
    commit({"k8s/web.yaml": deployment(replicas=5)})
    start_merge()
    done = k8slint("--since", "main")
    assert done.returncode == 2
    assert "k8s/web.yaml: this file has a merge conflict" in done.stderr
    write(BROKEN)
    assert found(since("main")) == [BLOCKS]


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_is_told_to_overlook_counts(mark):
    commit(SOUND)
    git("update-index", mark, "k8s/web.yaml")
    write(BROKEN)
    assert found(since()) == [BLOCKS]


@pytest.fixture
def submodule(tmp_path_factory):
    """A submodule at `k8s`, whose upstream has a second commit that breaks its PDB."""
    upstream = tmp_path_factory.mktemp("upstream")
    git("init", "--initial-branch", "main", cwd=upstream)
    for replicas in (3, 2):
        files = {"web.yaml": deployment(replicas=replicas), "pdb.yaml": budget(), "old.yaml": pod()}
        write(files, upstream)
        git("add", "--all", cwd=upstream)
        git("commit", "--message", "change", cwd=upstream)
    git(*LOCAL, "submodule", "add", upstream.as_uri(), "k8s")
    git("checkout", "main~1", cwd="k8s")
    commit({"other/api.yaml": deployment("api")})
    git("checkout", "main", cwd="k8s")
    git("add", "k8s")
    return upstream


@pytest.mark.usefixtures("submodule")
def test_a_submodule_is_compared_with_its_earlier_commit():
    assert found(since()) == [BLOCKS]
    assert BLOCKS in found(hook())


@pytest.mark.usefixtures("submodule")
def test_a_submodule_that_moves_keeps_its_findings():
    git("mv", "k8s", "deploy")
    assert found(since()) == [BLOCKS.replace("k8s", "deploy")]
    git("checkout", "main~1", cwd="deploy")
    git("add", "deploy")
    result = since()
    assert (result["status"], result["cured"], result["newly_pinning"]) == (0, [], [])


@pytest.mark.usefixtures("submodule")
@pytest.mark.parametrize(
    "command", [("submodule", "deinit", "--force", "k8s"), ("-C", "k8s", "checkout", "main~1")]
)
def test_a_submodule_whose_new_commit_is_not_checked_out_fails(command):
    commit()
    git(*command)
    result = since("HEAD~1")
    [gap] = result["skipped"]
    assert (result["status"], gap["path"]) == (2, "k8s")
    assert "git submodule update" in gap["reason"]
    assert since("HEAD~1", "other")["status"] == 0
    assert since("HEAD~1", "--allow-unchecked")["status"] == 0


@pytest.mark.usefixtures("submodule")
def test_the_command_in_the_message_fetches_a_submodules_earlier_commit(here, tmp_path_factory):
    commit()
    copy = tmp_path_factory.mktemp("copy")
    git(*LOCAL, "clone", "--recurse-submodules", "--shallow-submodules", here.as_uri(), copy)
    done = k8slint("--since", "HEAD~1", cwd=copy)
    assert done.returncode == 2
    command = re.search("run `(.*?)`", done.stderr)[1]
    subprocess.run(command.split(), cwd=copy, check=True, capture_output=True)
    assert found(since("HEAD~1", cwd=copy)) == [BLOCKS]


@pytest.mark.parametrize("edit", ["change", "add", "delete"])
def test_a_change_outside_a_sparse_checkout_fails_unless_it_is_out_of_scope(edit):
    commit({**SOUND, "other/api.yaml": deployment("api")})
    if edit == "delete":
        os.remove("k8s/web.yaml")
    commit({"change": BROKEN, "add": {"k8s/pod.yaml": pod()}, "delete": {}}[edit])
    git("sparse-checkout", "set", "other")
    result = since("HEAD~1")
    [gap] = result["skipped"]
    assert (result["status"], gap["path"], result["cured"]) == (2, "k8s", [])
    assert "sparse checkout" in gap["reason"]
    assert since("HEAD~1", "other")["status"] == 0


def test_a_sparse_checkout_fails_if_it_lacks_a_changed_file_that_a_target_needs():
    need("kustomize")
    commit({**SOUND, "app/kustomization.yaml": "resources: [../k8s/web.yaml, ../k8s/pdb.yaml]"})
    commit(BROKEN)
    git("sparse-checkout", "set", "app")
    assert since("HEAD~1", "app")["status"] == 2


def test_a_file_behind_a_filter_hides_no_finding_and_is_named():
    need("helm")
    git("config", "filter.hide.clean", "base64")
    git("config", "filter.hide.smudge", "base64 -d")
    chart("shop", {"values-prod.yaml": "replicas: 3\n"})
    commit({".gitattributes": "values-prod.yaml filter=hide\n"})
    write({"shop/values-prod.yaml": "replicas: 4\n"})
    result = since()
    assert (result["status"], result["cured"], result["newly_pinning"]) == (0, [], [])
    write({"shop/values-prod.yaml": "replicas: 2\n"})
    result = since()
    assert found(result) == ["pdb-blocks-eviction shop/templates/pdb.yaml:6"]
    assert "through the filter `hide`" in " ".join(result["summary"]["notices"])
    assert report("drain", "--since", "HEAD")["status"] == 2


def commit_and_touch(files):
    write(files)
    # Git reads a file again if it is not older than the index.
    for path in files:
        os.utime(path, (1, 1))
    commit()
    for path in files:
        os.utime(path, (2, 2))


def test_the_command_in_the_message_settles_whether_a_file_behind_a_filter_has_changed():
    git("config", "filter.hide.clean", "base64")
    commit_and_touch({"my apps/a pod.yaml": pod(), ".gitattributes": "*.yaml filter=hide\n"})
    result = since()
    assert result["status"] == 2
    command = re.search("run `(.*?)`", result["errors"][0]["message"])[1]
    subprocess.run(command, shell=True, check=True)
    assert since()["status"] == 0
    write({"my apps/a pod.yaml": pod("longer-name")})
    assert since()["status"] == 1


@pytest.mark.parametrize("attribute", ["eol=crlf", "filter=large"])
def test_a_touched_file_is_unchanged_if_only_its_line_endings_or_git_lfs_make_it_differ(attribute):
    content = pod().replace("\n", "\r\n").encode()
    digest = hashlib.sha256(content).hexdigest()
    pointer = f"version 1\\noid sha256:{digest}\\nsize {len(content)}\\n"
    git("config", "filter.large.clean", f"cat >/dev/null; printf '{pointer}'")
    commit_and_touch({"pod.yaml": content, ".gitattributes": f"*.yaml {attribute}\n"})
    result = since()
    assert (result["status"], result["summary"]["targets"]) == (0, 0)


def test_the_hook_sees_a_link_that_pre_commit_does_not_pass():
    write({"three.txt": deployment(replicas=3), "two.txt": deployment(replicas=2)})
    write({"k8s/pdb.yaml": budget()})
    os.symlink("../three.txt", "k8s/web.yaml")
    commit()
    os.remove("k8s/web.yaml")
    os.symlink("../two.txt", "k8s/web.yaml")
    git("add", "--all")
    assert found(hook()) == [BLOCKS]


def applications(*names):
    def spec(name):
        source = {"repoURL": "https://git.example.com/a.git", "path": name}
        return {"source": source, "destination": {"namespace": "shop"}}

    return {
        f"argo/{name}.yaml": manifest("argoproj.io/v1alpha1", "Application", name, spec=spec(name))
        for name in names
    }


@pytest.fixture
def two_applications():
    files = {"web/web.yaml": deployment(replicas=3), "guard/pdb.yaml": budget()}
    commit({**files, "guard/pod.yaml": pod(), **applications("web", "guard")})


@pytest.mark.usefixtures("two_applications")
def test_the_hook_before_a_push_compares_with_the_commit_that_pre_commit_names():
    commit({"web/web.yaml": deployment(replicas=2)})
    commit({"README.md": "later"})
    refs = {"PRE_COMMIT_FROM_REF": "HEAD~2", "PRE_COMMIT_TO_REF": "HEAD"}
    result = hook("web/web.yaml", "README.md", env=refs)
    assert found(result) == ["pdb-blocks-eviction guard/pdb.yaml:6"]


@pytest.mark.usefixtures("two_applications")
def test_the_hook_sees_a_deletion_from_any_folder():
    git("rm", "-r", "argo/web.yaml", "web")
    write({"guard/hpa.yaml": ""})
    assert found(hook("--min-severity", "note", cwd="argo")) == [
        "pdb-selects-nothing ../guard/pdb.yaml:7"
    ]


def test_a_path_that_is_in_neither_version_is_reported():
    commit({**SOUND, "k8s/gone.yaml": pod()})
    os.remove("k8s/gone.yaml")
    commit()
    commit()
    [notice, *_] = report("--changed", "k8s/gone.yaml")["summary"]["notices"]
    assert notice.startswith("k8s/gone.yaml does not exist")


@pytest.mark.usefixtures("submodule")
def test_a_new_submodule_that_is_not_checked_out_fails():
    git("branch", "empty", git("commit-tree", "-m", "empty", git("mktree").strip()).strip())
    git("reset", "--soft", "empty")
    commit()
    git("submodule", "deinit", "--force", "k8s")
    result = since("empty")
    assert (result["status"], [gap["path"] for gap in result["skipped"]]) == (2, ["k8s"])
