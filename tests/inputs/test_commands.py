"""Targets whose manifests a command prints."""

import os
import time
from pathlib import Path

import pytest

from charts import chart
from k8slint import lint
from support import (
    budget,
    commit,
    deployment,
    found,
    git,
    k8slint,
    need,
    pod,
    report,
    rules_of,
    snapshot,
    stream,
    write,
)

pytestmark = pytest.mark.usefixtures("here")

RUN = "--run-commands"
SHOP = """\
function(settings) [
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'web' },
    spec: {
      replicas: settings.pods,
      selector: { matchLabels: { app: 'web' } },
      template: {
        metadata: { labels: { app: 'web' } },
        spec: { containers: [{ name: 'web', image: 'web' }] },
      },
    },
  },
  {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name: 'web' },
    spec: {
      minAvailable: 2,
      selector: { matchLabels: { app: 'web' } },
    },
  },
]
"""


def target(command, inputs="[source]", more=""):
    entry = f"{{name: live, command: {command}, inputs: {inputs}{more}}}"
    write({".k8slint.yaml": f"targets:\n  - {entry}\n"})


def script(text, *arguments):
    write({"source/run.sh": text})
    target("[sh, source/run.sh]")
    return report(RUN, *arguments)


def error_of(result):
    assert result["status"] == 2
    [error] = result["errors"]
    return error["message"]


@pytest.mark.parametrize("options", ["", "-y, "])
def test_jsonnet_is_checked_in_each_environment(options):
    need("jsonnet")
    write(
        {
            "lib/shop.libsonnet": SHOP,
            "envs/dev.jsonnet": "(import 'shop.libsonnet')({ pods: 2 })",
            "envs/prod.jsonnet": "(import 'shop.libsonnet')({ pods: 3 })",
        }
    )
    target(f"[jsonnet, {options}-J, lib, 'envs/{{env}}.jsonnet']", "['envs/{env}.jsonnet', lib]")
    result = report(RUN)
    assert found(result) == ["pdb-blocks-eviction lib/shop.libsonnet:20"]
    [finding] = result["findings"]
    assert (finding["environments"], finding["related"][0]["location"]["line"]) == (["dev"], 7)
    assert (result["skipped"], result["summary"]["targets"]) == ([], 2)
    comment = "2,  # k8slint: ignore[pdb-blocks-eviction] drained by hand"
    write({"lib/shop.libsonnet": SHOP.replace("2,", comment)})
    assert report(RUN)["status"] == 0


def test_nothing_runs_without_the_flag(here):
    write({"source/run.sh": f"touch {here}/ran; cat source/pod.yaml", "source/pod.yaml": pod()})
    target("[sh, source/run.sh]")
    result = report()
    assert (result["status"], result["findings"]) == (2, [])
    assert [gap["cause"] for gap in result["skipped"]] == ["needs-command"]
    assert (lint().exit_status, os.path.exists("ran")) == (2, False)
    assert [finding.rule for finding in lint(run_commands=True).findings] == ["bare-pod"]
    with open(".k8slint.yaml", "a") as file:
        file.write("run-commands: true\n")
    assert "`run-commands`" in k8slint().stderr


@pytest.mark.parametrize(("options", "causes"), [([], ["needs-command"]), ([RUN], [])])
def test_a_values_file_among_the_inputs_is_not_called_unused(options, causes):
    write({"source/values.yaml": "replicas: 2\n", "source/web.yaml": deployment()})
    target("[cat, source/web.yaml]")
    result = report("--changed", "source/values.yaml", *options)
    assert [gap["cause"] for gap in result["skipped"]] == causes


def test_the_command_has_no_shell_and_sees_only_a_copy_of_its_inputs():
    write({"source/$(pod) *.txt": pod(), "other.txt": pod()})
    target("[cat, 'source/$(pod) *.txt']")
    assert rules_of(report(RUN)) == ["bare-pod"]
    assert "only the files that `inputs` lists" in error_of(script("cat other.txt"))
    write({"source/run.sh": "#!/bin/sh\ncat source/*.txt; rm source/*; touch new"})
    target("[./source/run.sh]")
    before = snapshot()
    assert (rules_of(report(RUN)), snapshot()) == (["bare-pod"], before)


def test_inputs_may_be_above_the_configuration_or_installed_packages():
    write({"lib/node_modules/pod.txt": pod(), "deploy/.keep": ""})
    os.chdir("deploy")
    target("[cat, ../lib/node_modules/pod.txt]", "[../lib, {optional: vendor}]")
    assert rules_of(report(RUN)) == ["bare-pod"]


def test_a_field_that_several_lines_may_set_is_shown_at_the_command():
    write({"source/a.txt": stream(deployment(), budget()), "source/b.txt": budget("other")})
    location = script("cat source/a.txt")["findings"][0]["location"]
    assert (location["path"], location["line"]) == (".k8slint.yaml", 2)
    assert (location["source"], location["rendered"]) == (
        "line 19 of the command's output",
        "minAvailable: 2",
    )
    write({"source/b.txt": budget("other", "minAvailable: 1")})
    assert found(report(RUN)) == ["pdb-blocks-eviction source/a.txt:19"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("true", "printed no Kubernetes object"),
        ('echo \'{"web": {"kind": "Pod"}}\'', "printed no Kubernetes object"),
        ("echo 'kind: [Pod'", "in the output of `sh source/run.sh`"),
        ("echo 'kind: Secret\ndata: {'", "in the output of `sh source/run.sh`"),
        ("echo broken >&2; exit 3", "`sh source/run.sh` failed: broken"),
        ("cat /dev/zero", "printed more than 256 MiB"),
    ],
)
def test_a_command_that_fails_is_an_error(text, message):
    assert message in error_of(script(text))


def test_a_command_and_its_children_end_with_the_render(here):
    late = f"(sleep 2; touch {here}/late)"
    assert "within 1 seconds" in error_of(script(f"{late} & wait", "--render-timeout=1"))
    script(f"{late} >/dev/null 2>&1 &")
    time.sleep(2.5)
    assert not os.path.exists("late")


def test_secrets_reach_no_output_and_nothing_is_cached(monkeypatch):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: hunter22}\n"
    monkeypatch.setenv("DEPLOY_TOKEN", "swordfish")
    write({"source/all.txt": stream(secret, pod())})
    assert "hunter22" not in str(script("cat source/all.txt", "--min-severity=note"))
    assert not snapshot(os.environ["XDG_CACHE_HOME"])
    message = error_of(script("cat source/all.txt >&2; echo $DEPLOY_TOKEN >&2; false"))
    assert "kind: Secret" in message
    assert "hunter22" not in message
    assert "swordfish" not in message


@pytest.mark.parametrize("mode", [["--since", "HEAD"], ["--changed", "source/web.txt"]])
def test_each_version_has_its_own_inputs(mode):
    git("init")
    target("[sh, -c, 'cat source/*']")
    commit({"source/pdb.txt": budget() + "---\n", "source/web.txt": deployment(replicas=3)})
    write({"source/web.txt": deployment(replicas=2)})
    assert rules_of(report(*mode, RUN)) == ["pdb-blocks-eviction"]
    unrun = report(*mode)
    assert (unrun["status"], unrun["skipped"][0]["cause"]) == (2, "needs-command")
    commit()
    write({"other.yaml": deployment("other")})
    assert report("--since", "HEAD")["status"] == report("--since", "HEAD", RUN)["status"] == 0
    os.remove("source/pdb.txt")
    assert report("--since", "HEAD")["status"] == 2
    assert len(report("--since", "HEAD", RUN)["cured"]) == 1


def test_fix_leaves_the_inputs_alone():
    write({"source/all.yaml": stream(deployment(), budget())})
    target("[cat, source/all.yaml]")
    before = snapshot()
    done = k8slint(RUN, "--fix", "--unsafe-fixes")
    assert (done.returncode, snapshot()) == (1, before)
    assert "a command generates the object" in done.stdout


def test_a_chart_among_the_inputs_is_not_also_checked_with_its_defaults():
    need("helm")
    chart()
    target("[helm, template, shop, --set, replicas=3]", "[shop]")
    result = report(RUN)
    assert (result["status"], result["summary"]["targets"]) == (0, 1)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{command: [cat]}", "needs `inputs`"),
        ("{command: cat a, inputs: [a]}", "must be a list"),
        ("{command: [cat], inputs: [b]}", "names b, which does not exist"),
        ("{command: [cat], inputs: [a], paths: [a]}", "needs exactly one"),
        ("{command: [cat], inputs: [a], set: {a: 1}}", "applies only to charts"),
        ("{command: [cat, '{env}'], inputs: [a]}", "uses the capture {env}"),
        ("{paths: [a], inputs: [a]}", "applies only to a target that has a `command`"),
        ("{command: [no-such-program], inputs: [a]}", "was not found on PATH"),
    ],
)
def test_mistakes_in_the_entry(entry, message):
    write({"a": pod(), ".k8slint.yaml": f"targets: [{entry}]"})
    done = k8slint(RUN)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_helm_settings_on_a_target_without_a_chart_are_reported():
    write({"web.yaml": deployment()})
    Path(".k8slint.yaml").write_text("targets: [{paths: [web.yaml], set: {a: 1}, release: web}]")
    assert "`set` and `release` had no effect on the target web.yaml" in k8slint().stdout
