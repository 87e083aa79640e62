"""The values that a pipeline passes to Helm, and the values files that only fit a chart."""

import json
from pathlib import Path

import pytest

from charts import VALUES, WEB, chart
from support import commit, git, k8slint, need, report, write

SOUND = VALUES.replace("replicas: 2", "replicas: 3")
SMALL = "replicas: 2\n"
LARGE = "replicas: 5\n"
INSTALL = "helm upgrade --install shop ./shop"


@pytest.fixture(autouse=True)
def tree(here):
    need("helm")
    chart("shop", {"values.yaml": SOUND})


def outcome(*arguments):
    """The exit status, the environments that have a finding, and the gaps."""
    result = report(*arguments or ["."])
    assert result["errors"] == []
    names = sorted(name for finding in result["findings"] for name in finding["environments"])
    return result["status"], names, sorted((gap["cause"], gap["path"]) for gap in result["skipped"])


def workflow(script, more=""):
    lines = "".join(f"          {line}\n" for line in script.splitlines())
    return f"jobs:\n  ship:\n    steps:\n      - run: |\n{lines}        {more}\n"


def application(files):
    source = {"repoURL": "https://git.example.com/a.git", "path": "shop"}
    spec = {"source": source | {"helm": {"valueFiles": files}}, "destination": {"name": "a"}}
    header = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
    return json.dumps(header | {"metadata": {"name": "shop"}, "spec": spec})


SCRIPTS = {
    ".github/workflows/ship.yml": workflow(
        "helm upgrade -i shop ../shop \\\n  -f pier.yaml", "working-directory: misc"
    ),
    ".github/actions/ship/action.yml": (
        f"runs:\n  steps:\n    - run: >-\n        {INSTALL}\n        --values=misc/pier.yaml\n"
    ),
    ".gitlab-ci.yml": (
        "ship:\n  script:\n    - !reference [.setup, script]\n    - cd misc\n"
        "    - helm --kube-context live install shop ../shop -f pier.yaml\n"
    ),
    "azure-pipelines.yml": f"steps:\n- bash: {INSTALL} -f $(Build.SourcesDirectory)/misc/pier.yaml",
    ".circleci/config.yml": (
        f"jobs:\n  ship:\n    steps:\n    - run:\n        command: {INSTALL} -n << parameters.a >>"
        " -f misc/pier.yaml"
    ),
    "Jenkinsfile": f"stage('Ship') {{\n sh '''\n {INSTALL} \\\\\n -f misc/pier.yaml\n '''\n}}",
    "Makefile": (
        "VALUES := misc/pier.yaml\nship:\n\t@echo it's time\n"
        "\t@$(HELM) upgrade $(FLAGS) $(NAME) shop -f $(VALUES)\n"
    ),
    "justfile": "ship name:\n  helm secrets upgrade {{name}} shop -f misc/pier.yaml\n",
    "Taskfile.yml": (
        "tasks:\n  ship:\n    dir: misc\n    cmds:\n"
        "      - helm install {{.NAME}} ../shop -f pier.yaml\n"
    ),
    "bin/ship": (
        '\ufeff#!/bin/sh\r\ncd "$(dirname "$0")/../misc"\r\n'
        "if helm install shop ../shop \\\r\n -f pier.yaml; then echo done; fi # it's up\r\n"
    ),
}


@pytest.mark.parametrize("path", SCRIPTS)
def test_a_values_file_that_a_command_names_is_checked(path):
    write({path: SCRIPTS[path].encode(), "misc/pier.yaml": SMALL})
    assert outcome() == (1, ["misc/pier"], [])


def test_a_variable_in_a_file_name_gives_an_environment_for_each_match():
    script = f'{INSTALL} -f "a/$SITE/size.yaml" -f b/${{SITE}}.yaml'
    write({"ship.sh": script, "a/eu/size.yaml": SMALL, "a/us/size.yaml": SMALL})
    write({"b/eu.yaml": "web: {}", "b/us.yaml": LARGE})
    assert outcome() == (1, ["eu"], [])


def test_a_command_replaces_the_environment_that_it_describes():
    write({"shop/values-eu.yaml": SMALL, "ship.sh": f"{INSTALL} -f shop/values-eu.yaml"})
    assert outcome() == (1, ["eu"], [])
    write({"ship.sh": f"{INSTALL} -f shop/values-eu.yaml --set replicas=4"})
    assert outcome() == (0, [], [])
    write({"ship.sh": f"{INSTALL} -f shop/values-eu.yaml --set replicas=$(cat size)"})
    assert outcome() == (0, [], [("unknown-value", "shop")])


def test_a_finding_names_the_line_of_the_command_that_sets_the_value():
    script = f"echo start\n{INSTALL} -n live --set password=hunter2,budget.minAvailable=3"
    write({".github/workflows/ship.yml": workflow(script)})
    said = k8slint(".").stdout
    assert "PodDisruptionBudget live/web" in said
    assert (".github/workflows/ship.yml:6" in said, "hunter2" in said) == (True, False)


@pytest.mark.parametrize(
    ("more", "status", "cause"),
    [
        ("-f made-later.yaml", 0, "unseen-values"),
        ("$EXTRA_VALUES", 0, "unseen-values"),
        ("--post-renderer ./patch", 0, "plugin"),
        ("-f secrets.yaml", 1, "unseen-values"),
        ("-f sealed.yaml", 0, "unknown-value"),
    ],
)
def test_what_may_override_a_value_lowers_the_finding(more, status, cause):
    write({"ship.sh": f"{INSTALL} -f pier.yaml {more}", "pier.yaml": SMALL})
    write({"sealed.yaml": "replicas: ENC[AES256_GCM,data:x]\nsops: {}\n"})
    code, _, gaps = outcome()
    assert (code, cause in dict(gaps)) == (status, True)


REMOTE = "helm install queue house/queue -f queue.yaml"


@pytest.mark.parametrize(
    "files",
    [
        {"ship.sh": f"kind create cluster\n{REMOTE}"},
        {"test/e2e/setup.sh": REMOTE.replace("queue.yaml", "../../queue.yaml")},
        {"Makefile": f"e2e-setup:\n\t{REMOTE}"},
        {"Makefile": f"cluster:\n\tminikube start\ntools:\n\t{REMOTE}"},
        {"ship.sh": f'echo "Now run:\n  {REMOTE}\n"\ncat <<END\n{REMOTE}\nEND\n# {REMOTE}'},
        {"ship.sh": f"echo {REMOTE}", "README.md": REMOTE, "NOTES": REMOTE},
        {"form.yml": f"description: {REMOTE}"},
    ],
)
def test_a_test_cluster_or_prose_does_not_fail_the_run(files):
    write({**files, "queue.yaml": "size: 1\n"})
    assert outcome()[0] == 0


def test_a_remote_chart_is_unchecked_until_it_is_fetched(repository):
    url, _ = repository
    script = f"helm repo add house {url}\nhelm install a house/shop --version 1.0.0 -f a.yaml"
    write({"ship.sh": script, "a.yaml": "unrelated: 1\n"})
    assert outcome() == (2, [], [("remote-chart", "ship.sh")])
    assert outcome(".", "--fetch") == (1, [], [])


def test_a_chart_that_is_a_variable_is_found_by_its_keys():
    write({"ship.sh": "helm install a $CHART -f misc/pier.yaml", "misc/pier.yaml": SMALL})
    assert outcome() == (1, ["misc/pier"], [])
    chart("till", {"values.yaml": SOUND})
    assert outcome() == (0, [], [("unused-values", "misc/pier.yaml")])


def test_since_sees_a_change_to_the_command():
    git("init")
    commit({"ship.sh": f"{INSTALL} -f pier.yaml --set replicas=4", "pier.yaml": SMALL})
    write({"ship.sh": f"{INSTALL} -f pier.yaml"})
    assert outcome("--since", "HEAD")[:2] == (1, ["pier"])


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"envs/common.yaml": SMALL, "envs/eu.yaml": "web: {}", "envs/us.yaml": LARGE}, ["eu"]),
        ({"deploy/base/values.yaml": SMALL, "deploy/prod/values.yaml": "web: {}"}, ["prod"]),
        ({"config/pier.yaml": SMALL, "config/quay.yaml": LARGE}, ["pier"]),
        ({"clusters/live/eu/shop.yaml": SMALL}, ["live/eu"]),
        ({"shop/env/eu.yaml": SMALL, "shop/values-common.yaml": "web: {}"}, ["eu"]),
    ],
)
def test_files_that_fit_the_chart_are_its_environments(files, names):
    write(files)
    assert outcome() == (1, names, [])


@pytest.mark.parametrize(
    "files",
    [
        {"misc/pier.yaml": SMALL},
        {"envs/prod/queue.yaml": SMALL},
        {"envs/redis.yaml": SMALL},
        {"shop/features/small.yaml": SMALL},
        {"envs/prod/values.yaml": SMALL, "envs/prod/size.yaml": LARGE},
        {"envs/prod.yaml": f"{SMALL}budget: {{amount: 1, currency: EUR}}"},
        {"envs/prod.yaml": 'replicas: "["'},
    ],
)
def test_a_file_that_may_not_be_an_environment_is_only_listed(files):
    write(files)
    assert outcome() == (0, [], [("unused-values", path) for path in sorted(files)])


def test_examples_and_other_settings_are_neither_checked_nor_listed():
    write({"shop/examples/prod.yaml": SMALL, "docs/values-prod.yaml": SMALL, "a.yaml": "web: 1"})
    assert outcome() == (0, [], [])


def test_naming_a_file_that_fits_checks_its_environment():
    write({"envs/common.yaml": SMALL, "envs/eu.yaml": "web: {}", "envs/us.yaml": "web: {}"})
    assert outcome("envs/eu.yaml") == (1, ["eu"], [])


def test_one_deployed_environment_does_not_hide_the_others():
    write({"shop/values-eu.yaml": LARGE, "shop/values-us.yaml": SMALL})
    write({"app.json": application(["values-eu.yaml"])})
    assert outcome() == (1, ["us"], [])


def test_an_environment_that_may_need_other_layers_is_only_listed():
    write({"shop/values-eu.yaml": "", "shop/values-us.yaml": SMALL, "shop/values-big.yaml": LARGE})
    write({"app.json": application(["values-eu.yaml", "values-big.yaml"])})
    assert outcome() == (0, [], [("unused-values", "shop/values-us.yaml")])


def test_an_environment_that_a_parent_chart_leaves_out_is_only_listed():
    chart("apps", {"templates/web.yaml": application(["values-eu.yaml"]), "templates/pdb.yaml": ""})
    write({"shop/values-eu.yaml": LARGE, "shop/values-us.yaml": SMALL})
    assert outcome() == (0, [], [("unused-values", "shop/values-us.yaml")])


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (f"{SMALL}host: {{{{ DOMAIN }}}}", 1),
        (f"{SMALL}host: ${{DOMAIN}}", 1),
        ("replicas: {{ SIZE }}", 0),
        ("replicas: ${SIZE}", 0),
        ('replicas: "{{ SIZE }}"', 0),
        (f"{{% if small %}}\n{SMALL}{{% else %}}\n{LARGE}{{% endif %}}", 0),
        (f"{SMALL}{{{{ if .Debug }}}}\ndebug: true\n{{{{ end }}}}", 1),
    ],
)
def test_values_that_a_pipeline_fills_in_are_unknown(text, status):
    as_number = WEB.replace(".Values.replicas", ".Values.replicas | int | max 1")
    write({"shop/values-eu.yaml": text, "shop/templates/web.yaml": as_number})
    code, _, gaps = outcome()
    assert (code, gaps) == (status, [("unknown-value", "shop/values-eu.yaml")])


def test_the_template_of_a_file_that_envsubst_makes_is_read():
    write({"ship.sh": f"envsubst < pier.in > out.yaml\n{INSTALL} -f out.yaml"})
    write({"pier.in": f"{SMALL}host: $DOMAIN"})
    assert outcome()[::2] == (1, [("unknown-value", "pier.in")])


def test_init_proposes_only_the_files_that_are_not_checked():
    write({"envs/eu.yaml": LARGE, "misc/pier.yaml": SMALL})
    k8slint("init")
    written = Path(".k8slint.yaml").read_text()
    assert ("misc/pier.yaml" in written, "envs/eu" in written) == (True, False)


def test_a_variable_in_the_working_directory_is_a_wildcard_too():
    script = workflow("helm install a ../../shop -f size.yaml", "working-directory: a/${{ b }}")
    write({".github/workflows/a.yml": script, "a/eu/size.yaml": SMALL, "a/us/size.yaml": LARGE})
    assert outcome() == (1, ["eu"], [])


def test_a_chart_that_is_named_like_an_example_has_environments_too():
    chart("sample-app", {"values.yaml": SOUND, "env/eu.yaml": SMALL})
    assert outcome() == (1, ["eu"], [])


def test_values_of_a_local_chart_in_a_test_cluster_are_only_listed():
    write({"ship.sh": f"kind create cluster\n{INSTALL} -f envs/a.yaml", "envs/a.yaml": SMALL})
    assert outcome() == (0, [], [("unused-values", "envs/a.yaml")])


def test_the_environment_of_a_subchart_is_only_listed():
    dependency = {"name": "shop", "version": "1.0.0", "repository": "file://../shop"}
    chart("all", {"templates/web.yaml": "", "templates/pdb.yaml": ""}, dependencies=[dependency])
    write({"shop/values-eu.yaml": SMALL})
    assert outcome() == (0, [], [("unused-values", "shop/values-eu.yaml")])


@pytest.mark.parametrize(("option", "status"), [("--set replicas=4", 0), ("--set tag=1 --wait", 1)])
def test_a_variable_with_options_counts_only_if_it_may_change_the_size(option, status):
    write({"Makefile": f"MORE += {option}\nship:\n\t{INSTALL} -f a.yaml $(MORE)", "a.yaml": SMALL})
    assert outcome()[0] == status


def test_too_many_combinations_of_files_are_listed():
    write({f"{folder}/n{number}.yaml": SMALL for folder in "ab" for number in range(15)})
    write({"ship.sh": f"{INSTALL} -f a/$A.yaml -f b/$B.yaml"})
    status, _, gaps = outcome()
    assert (status, len(gaps)) == (0, 30)


@pytest.mark.parametrize("path", ["shop/values.yaml", "shop/values-eu.yaml"])
def test_a_baseline_still_hides_a_finding_once_a_script_deploys_the_chart(path):
    write({"shop/values-eu.yaml": "", path: VALUES})
    k8slint(".", "--write-baseline", "known.json")
    write({"ship.sh": "helm install till ./shop -n live -f shop/values-eu.yaml"})
    assert outcome()[0] == 1
    assert outcome(".", "--baseline", "known.json")[0] == 0


def test_only_an_older_baseline_for_the_defaults_hides_the_finding_in_a_file_that_fits():
    write({"shop/values.yaml": VALUES})
    k8slint(".", "--write-baseline", "known.json")
    write({"envs/eu.yaml": "web: {}"})
    assert outcome(".", "--baseline", "known.json")[:2] == (1, ["eu"])
    write({"known.json": Path("known.json").read_text().replace(', "environment": ""', "")})
    assert outcome(".", "--baseline", "known.json")[0] == 0


def test_a_baseline_for_one_environment_hides_nothing_in_another():
    write({"envs/eu.yaml": SMALL, "envs/us.yaml": LARGE})
    k8slint(".", "--write-baseline", "known.json")
    write({"envs/us.yaml": SMALL})
    assert outcome(".", "--baseline", "known.json")[:2] == (1, ["us"])


def test_a_changed_file_that_fits_is_listed_once():
    write({"misc/values.yaml": SMALL})
    assert outcome("--changed", "misc/values.yaml") == (
        0,
        [],
        [("unused-values", "misc/values.yaml")],
    )
