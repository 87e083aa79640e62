"""The pre-commit hook and the Action, run for real, and a team's first day with them."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from charts import chart
from github_runner import run_action
from repositories import manifest
from support import ROOT, budget, commit, deployment, git, hpa, k8slint, need, pod, stream, write


@pytest.fixture(scope="module")
def runner(checkout, tmp_path_factory):
    """Install the Action once, in a workspace whose files are named like Python's modules."""
    temp, workspace = tmp_path_factory.mktemp("runner"), tmp_path_factory.mktemp("workspace")
    write(dict.fromkeys(("venv.py", "pip.py"), "raise SystemExit(9)"), workspace)
    job = run_action(checkout, temp, workspace, steps=slice(1))
    assert job.status == 0, job.log
    run = partial(run_action, checkout, temp, steps=slice(1, None))
    run.cache = Path(job.step_outputs["cache"])
    return run


@pytest.fixture
def team(here, tmp_path_factory, monkeypatch):
    # The tests share this folder, so that pre-commit installs the hook only once.
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.getbasetemp() / "pre-commit"))
    git("init")
    return here


def pre_commit(*arguments):
    git("add", "--all")
    command = [sys.executable, "-m", "pre_commit", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout
    return done.returncode, done.stdout


def use_hooks(checkout, hook):
    revision = git("rev-parse", "HEAD", cwd=checkout).strip()
    repos = [{"repo": str(checkout), "rev": revision, "hooks": [{"id": hook}]}]
    write({".pre-commit-config.yaml": json.dumps({"repos": repos})})


def test_try_repo_reports_the_pdb_that_a_changed_deployment_broke(team, checkout):
    write({"k8s/web.yaml": deployment(replicas=3), "k8s/pdb.yaml": budget()})
    commit()
    write({"k8s/web.yaml": deployment(replicas=2)})
    status, output = pre_commit("try-repo", checkout, "k8slint")
    assert (status, "::: k8s/pdb.yaml:6:3" in output) == (1, True)
    assert "--> k8s/web.yaml:6:3" in output


def test_the_hooks(team, checkout):
    write(
        {
            "k8s/web.yaml": deployment(replicas=None),
            "k8s/hpa.yaml": hpa(),
            "k8s/api.yaml": deployment("api"),
        }
    )
    write({"k8s/old.yaml": pod()})
    use_hooks(checkout, "k8slint")
    commit()
    write({"README.md": "words", "-odd.txt": ""})
    assert pre_commit("run")[0] == 0
    commit()
    os.remove("k8s/web.yaml")
    status, output = pre_commit("run")
    assert (status, "[scale-target-missing]" in output) == (1, True)
    commit()
    assert pre_commit("run", "--from-ref", "HEAD~1", "--to-ref", "HEAD")[0] == 1

    use_hooks(checkout, "k8slint-fix")
    shutil.rmtree("k8s")
    commit()
    marked = pod().replace(
        "  name", "  annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: true}\n  name", 1
    )
    write({"k8s/pod.yaml": marked})
    assert "files were modified" in pre_commit("run")[1]
    assert Path("k8s/pod.yaml").read_text() == marked.replace("true", '"true"')
    assert pre_commit("run")[0] == 0


def test_the_action_annotates_summarises_and_counts(team, runner):
    write({"my apps/a.yaml": stream(pod(), deployment(), budget()), "other/b.yaml": pod("b")})
    write({"k8slint/__init__.py": "raise SystemExit(9)"})
    job = runner(team, {"paths": "my apps\n", "sarif-file": "out/k.sarif"})
    assert job.outputs == {
        "errors": "1",
        "warnings": "1",
        "notes": "0",
        "findings": "2",
        "cured": "0",
        "problems": "0",
        "unchecked": "0",
        "exit-code": "1",
    }
    assert [command.partition(",")[0] for command in job.commands] == [
        "::warning file=my apps/a.yaml",
        "::error file=my apps/a.yaml",
    ]
    assert (job.status, "| error | pdb-blocks-eviction |" in job.summary) == (1, True)
    assert len(json.loads(Path("out/k.sarif").read_text())["runs"][0]["results"]) == 2
    assert (
        runner(
            team, {"paths": "other 'my apps'", "fail-on": "error", "args": "--select bare-pod"}
        ).status
        == 0
    )


def test_the_action_reviews_a_change(team, runner):
    commit({"web.yaml": deployment(replicas=3), "pdb.yaml": budget(), "old.yaml": pod("old")})
    commit({"fixed.yaml": pod("fixed")})
    commit({"web.yaml": deployment(replicas=2), "fixed.yaml": deployment("fixed")})
    job = runner(team, {"since": "HEAD~1"})
    assert (job.status, job.outputs["findings"], job.outputs["cured"]) == (1, "1", "1")
    assert [command.partition(",")[0] for command in job.commands] == ["::error file=web.yaml"]
    assert "the reported field is at pdb.yaml:6" in job.commands[0]
    assert "+  maxUnavailable: 1\n" in job.summary
    assert "### Can no longer be drained" in job.summary


def test_the_action_fails_on_an_unchecked_target_unless_allowed(team, runner):
    spec = {"source": {"repoURL": "https://charts.example.invalid", "chart": "cache"}}
    write({"app.yaml": manifest("argoproj.io/v1alpha1", "Application", "cache", spec=spec)})
    job = runner(team, {})
    assert (job.status, job.outputs["unchecked"]) == (2, "1")
    assert "Checked 1 of 2 targets" in job.summary
    assert "For 1 remote chart, run with --fetch" in job.summary
    assert runner(team, {"allow-unchecked": "true"}).status == 0


@pytest.mark.parametrize("name", ["paths", "config", "baseline", "fail-on", "since", "args"])
def test_inputs_of_the_action_are_never_run_by_a_shell(name, team, runner):
    write({"a.yaml": pod()})
    for text in (
        "$(touch ran) `touch ran`; touch ran",
        '"; touch ran; echo "\n::add-mask::x\'',
        "gone",
    ):
        job = runner(team, {name: text})
        assert (job.status, job.outputs["exit-code"], os.path.exists("ran")) == (2, "2", False)
        assert job.commands
        assert all(command.startswith(("::error ", "::warning ")) for command in job.commands)


def test_the_action_fetches_into_the_folder_that_it_keeps(team, runner, repository):
    need("helm")
    url, asked = repository
    spec = {"source": {"repoURL": url, "chart": "shop", "targetRevision": "1.0.0"}}
    write({"app.yaml": manifest("argoproj.io/v1alpha1", "Application", "shop", spec=spec)})
    for was_kept in (False, True, False):
        if not was_kept:
            shutil.rmtree(runner.cache, ignore_errors=True)
        asked.clear()
        assert (runner(team, {"fetch": "true"}).outputs["errors"], not asked) == ("1", was_kept)


def test_the_action_runs_commands_only_if_asked(team, runner):
    write(
        {
            "pod.txt": pod(),
            ".k8slint.yaml": "targets: [{command: [cat, pod.txt], inputs: [pod.txt]}]",
        }
    )
    assert runner(team, {}).outputs["unchecked"] == "1"
    assert runner(team, {"run-commands": "true"}).outputs["warnings"] == "1"


def test_the_workflows_pass_actionlint(team):
    need("actionlint")
    example = (ROOT / "examples/workflow.yml").read_text().replace("OWNER/k8slint@main", "./")
    write(
        {".github/workflows/example.yml": example, "action.yml": (ROOT / "action.yml").read_text()}
    )
    shutil.copy(ROOT / ".github/workflows/ci.yml", ".github/workflows")
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_a_team_adopts_k8slint_with_init_a_baseline_the_hook_and_the_action(team, checkout, runner):
    need("helm")
    chart("charts/shop")
    write({f"k8s/pod-{n}.yaml": pod(f"old-{n}") for n in range(299)})
    assert k8slint("init").returncode == 0
    assert "1 error and 299 warnings" in k8slint().stdout

    assert k8slint("--write-baseline", ".k8slint-baseline.json").returncode == 0
    write({".k8slint.yaml": Path(".k8slint.yaml").read_text().replace("# baseline:", "baseline:")})
    use_hooks(checkout, "k8slint")
    assert (k8slint().returncode, pre_commit("run")[0], runner(team).status) == (0, 0, 0)
    commit()

    write({"k8s/new.yaml": pod("new")})
    status, output = pre_commit("run")
    assert (status, output.count("warning[bare-pod]"), "Pod new" in output) == (1, 1, True)
    job = runner(team)
    assert (job.status, len(job.commands), job.outputs["findings"]) == (1, 1, "1")

    write(
        {"k8s/new.yaml": "# k8slint: ignore[bare-pod] deleted after the migration\n" + pod("new")}
    )
    job = runner(team, {"args": "--fail-on note"})
    assert (pre_commit("run")[0], job.status) == (0, 0)
    assert "1 suppressed finding and 300 findings in the baseline" in job.summary
