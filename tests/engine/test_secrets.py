"""No value of a Secret reaches a report, an error, a diff or the cache."""

import base64
import json

import pytest

from charts import PDB, chart
from repositories import manifest
from support import (
    budget,
    deployment,
    found,
    git,
    hpa,
    k8slint,
    need,
    report,
    snapshot,
    stream,
    write,
)

pytestmark = pytest.mark.usefixtures("here")

WORD = "made-up-word"
HEAD = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
SECRET = f"{HEAD}stringData: {{password: {WORD}}}\n"
AS_JSON = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"p": WORD}}
WRAPPER = "apiVersion: example.com/v1\nkind: Template\nmetadata: {name: t}\n"
FORMS = [
    SECRET.replace("kind: ", "kind: !!str "),
    SECRET.replace("kind: ", "kind:  # made once\n  "),
    SECRET.replace("kind: ", "kind: >-\n  "),
    SECRET.replace("kind: Secret", "'kind': 'Secret'"),
    SECRET + "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n",
    f"{HEAD}stringData:\n  # was {WORD}\n  a: &a |\n    {WORD}\n    more\n  b: *a\n  c:\n",
    f"x: &fields {{p: {WORD}}}\n{HEAD}stringData: *fields\n",
    f"x: &fields {{p: {WORD}}}\n{HEAD}stringData: {{<<: *fields}}\n",
    f"{WRAPPER}objects: [{json.dumps(AS_JSON)}]\n",
    json.dumps(AS_JSON),
    json.dumps({"apiVersion": "v1", "kind": "SecretList", "items": [{"data": {"p": WORD}}]}),
]


@pytest.mark.parametrize("form", FORMS)
def test_the_cache_holds_no_secret(form):
    need("helm")
    chart(more={"templates/pdb.yaml": stream(PDB, form)})
    result = report("shop", env={"K8SLINT_CACHE_DIR": "cache"})
    assert "pdb-blocks-eviction shop/templates/pdb.yaml:6" in found(result)
    assert result["errors"] == []
    stored = b"".join(snapshot("cache").values())
    assert (b"minAvailable" in stored, WORD.encode() in stored) == (True, False)


def test_a_rendered_secret_that_does_not_parse_is_an_error():
    need("helm")
    chart(more={"templates/secret.yaml": SECRET + "x: " + "[" * 300 + "]" * 300})
    [error] = report("shop")["errors"]
    assert "in the output of shop/templates/secret.yaml: nested more than" in error["message"]


def assert_hidden(*arguments, says):
    done = k8slint(*arguments, "--format", "json", env={"K8SLINT_CACHE_DIR": "cache"})
    everything = done.stdout + done.stderr + str(snapshot("cache"))
    assert (done.returncode, says in done.stderr) == (2, True), done.stderr
    assert WORD not in everything
    assert base64.b64encode(WORD.encode()).decode() not in everything


SCHEMA = '{"properties": {"login": {"pattern": "^[a-z]+$"}}}'
FAIL = "templates/check.yaml"


@pytest.mark.parametrize(
    ("more", "arguments", "says"),
    [
        ({"values.schema.json": SCHEMA}, ["-f", "prod.yaml"], "login"),
        ({"values.schema.json": SCHEMA}, ["--set", f'login=it\'s "{WORD}"'], "login"),
        ({FAIL: '{{ fail (print "weak: " .Values.login) }}'}, ["-f", "prod.yaml"], "weak"),
        ({FAIL: '{{ fail (print "weak: " (b64enc .Values.login)) }}'}, ["-f", "prod.yaml"], "weak"),
        ({FAIL: "{{ fail .Values.password }}", "values.yaml": f"password: {WORD}"}, [], "shop/"),
        (
            {"values.schema.json": SCHEMA, "values-prod.yaml": f"login: {WORD}"},
            ["-f", "shop/values-prod.yaml"],
            "login",
        ),
        ({}, ["--set", f"login=a,{WORD}"], "has no value"),
    ],
)
def test_helms_error_quotes_no_secret(more, arguments, says):
    need("helm")
    chart(more={"templates/web.yaml": None, "templates/pdb.yaml": None, **more})
    write({"prod.yaml": f"login: {WORD}\n"})
    assert_hidden("shop", *arguments, says=says)


ADD = json.dumps([{"op": "add", "path": "/stringData/token", "value": WORD}])


@pytest.mark.parametrize(
    "fields",
    [
        {"secretGenerator": [{"name": "db", "literals": [f"password={WORD}", "user"]}]},
        {"secretGenerator": [{"name": "db", "literals": [WORD]}]},
        {"resources": ["nameless.yaml"]},
        {"patches": [{"patch": ADD}]},
        {"patches": [{"patch": SECRET + "]"}]},
    ],
)
def test_kustomizes_error_quotes_no_secret(fields):
    need("kustomize")
    nameless = SECRET.replace("{name: s}", "{}")
    write({"kustomization.yaml": json.dumps(fields), "nameless.yaml": nameless}, "app")
    assert_hidden("app", says="`kustomize build` failed")


@pytest.mark.parametrize(
    "rest",
    [
        f"secretGenerator:\n- {{name: db, literals: [password={WORD}]}}\n",
        f"- target: {{kind: Secret}}\n  patch: '{ADD}'\n",
        f"- patch: '{json.dumps(AS_JSON)}'\n",
    ],
)
def test_a_diff_shows_no_secret_as_context(rest):
    need("kustomize")
    patch = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  replicas: 3"
    own = "resources: [web.yaml]\npatches:\n- patch: |\n    " + patch.replace("\n", "\n    ")
    resources = stream(deployment(replicas=None), hpa(), f"{HEAD}stringData: {{a: b}}\n")
    write({"kustomization.yaml": f"{own}\n{rest}", "web.yaml": resources}, "app")
    diff = k8slint("app", "--diff", "--unsafe-fixes").stdout
    assert ("-      replicas: 3" in diff, WORD in diff) == (True, False)


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        (
            deployment().replace(
                "      labels",
                "      annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: true, "
                f"login: {WORD}}}\n      labels",
            ),
            "| cluster-autoscaler.kubernetes.io/safe-to-evict: true\n",
        ),
        (
            stream(deployment(), budget().partition("spec:")[0])
            + f"spec: {{x: {WORD}, minAvailable: 2, selector: {{matchLabels: {{app: web}}}}}}\n",
            "| minAvailable: 2\n",
        ),
        (
            deployment().replace("resources", f"env: [{{name: A, value: {WORD}}}], x"),
            "| name: app\n",
        ),
    ],
    ids=["after", "before", "within"],
)
def test_an_excerpt_shows_only_its_own_field(content, shown):
    write({"app.yaml": content})
    said = k8slint("app.yaml", "--min-severity", "note").stdout
    assert (shown in said, WORD in said) == (True, False), said


@pytest.mark.parametrize("kind", ["Secret", "!!str Secret", "&kind Secret", ">-\n  Secret"])
def test_an_excerpt_hides_the_value_of_a_secret_however_its_kind_is_written(kind):
    schema = {"properties": {"stringData": {"properties": {"pin": {"maxLength": 4}}}}}
    policy = {"name": "short-pin", "kinds": ["Secret"], "schema": schema}
    secret = f"apiVersion: v1\nkind: {kind}\nmetadata: {{name: a}}\nstringData:\n  pin: {WORD}\n"
    write({".k8slint.yaml": json.dumps({"policies": [policy]}), "secret.yaml": secret})
    said = k8slint().stdout
    assert ("|   pin\n" in said, WORD in said) == (True, False), said


@pytest.mark.parametrize(
    ("demand", "is_checked"),
    [({"additionalProperties": {"minLength": 1}}, False), ({"required": ["password"]}, True)],
)
def test_a_policy_says_when_it_needs_the_values_of_a_rendered_secret(demand, is_checked):
    need("helm")
    chart(more={"templates/secret.yaml": SECRET})
    policy = {
        "name": "filled",
        "kinds": ["Secret"],
        "schema": {"properties": {"stringData": demand}},
    }
    write({".k8slint.yaml": json.dumps({"policies": [policy]})})
    done = k8slint("shop", "--select", "filled")
    assert done.returncode == 0
    assert ("Policy filled could not check the values of Secret" in done.stdout) != is_checked


FLUX_PATCH = {
    "path": "app",
    "sourceRef": {"kind": "GitRepository", "name": "flux-system"},
    "patches": [{"patch": SECRET}],
}
FLUX_VALUES = {
    "chart": {"spec": {"chart": "shop", "sourceRef": FLUX_PATCH["sourceRef"]}},
    "values": {"auth": {"password": WORD}},
}


@pytest.mark.parametrize(
    "gitops_object",
    [
        manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "app", spec=FLUX_PATCH),
        manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", spec=FLUX_VALUES),
    ],
    ids=["patch", "values"],
)
def test_a_secret_in_a_rendered_gitops_object_is_not_cached(gitops_object):
    need("helm", "kustomize")
    chart()
    write({"app/all.yaml": stream(HEAD, deployment("app", 1), budget("app"))})
    write({"kustomization.yaml": "resources: [sync.yaml]", "sync.yaml": gitops_object}, "cluster")
    result = report(".", env={"K8SLINT_CACHE_DIR": "cache"})
    assert (result["summary"]["coverage"]["unchecked"], result["errors"]) == (0, [])
    assert WORD not in str(snapshot("cache"))


@pytest.mark.parametrize(
    ("before", "ignored"),
    [(f"password: {WORD}", ""), (f"token: |\n  {WORD}", ""), (f"login: {WORD}", "prod.yaml")],
)
def test_a_diff_of_a_values_file_shows_no_password_as_context(before, ignored):
    need("helm")
    git("init")
    chart()
    write({"prod.yaml": f"{before}\nreplicas: 2\n", ".gitignore": ignored})
    diff = k8slint("shop", "-f", "prod.yaml", "--diff", "--unsafe-fixes").stdout
    assert ("+++ b/prod.yaml" in diff, WORD in diff) == (True, False)
