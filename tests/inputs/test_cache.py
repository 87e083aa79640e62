"""What the cache stores: no private input, no transient failure, and no unverified download."""

import hashlib
import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from charts import base, chart, chart_files, overlay, packaged
from repositories import manifest
from support import (
    ROOT,
    budget,
    commit,
    deployment,
    git,
    k8slint,
    need,
    report,
    rules_of,
    snapshot,
    stream,
    write,
)

WORD = "made-up-word"
BLOCKED = "pdb-blocks-eviction"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {login: %s}\n"
# The chart changes the value, so a search for the value itself would not keep it out.
PRINTS_LOGIN = {"templates/login.yaml": CONFIG_MAP % "{{ .Values.login | lower | quote }}"}
LOGIN = f"login: {WORD.upper()}\n"
OWN = {"kind": "GitRepository", "name": "flux-system"}


@pytest.fixture(autouse=True)
def tree(here):
    need("helm", "kustomize")
    git("init")
    write({".gitignore": "*.local*\n"})


def cache():
    return Path(os.environ["XDG_CACHE_HOME"], "k8slint")


def stored():
    return b"".join(snapshot(cache() / "entries").values()).decode(errors="replace").lower()


def assert_checked_and_not_stored(*arguments, **details):
    result = report(*arguments, **details)
    assert (BLOCKED in rules_of(result), result["errors"]) == (True, [])
    assert WORD not in stored()


def application(**source):
    return manifest("argoproj.io/v1alpha1", "Application", "a", spec={"source": source})


@pytest.mark.parametrize("way", ["option", "ignored", "excluded", "outside", "link", "pipe"])
def test_private_values_are_not_stored(way, tmp_path_factory):
    chart(more=PRINTS_LOGIN)
    outside = tmp_path_factory.mktemp("outside") / "values.yaml"
    write({"a.local.yaml": LOGIN, "mine.yaml": LOGIN, outside: LOGIN})
    write({".git/info/exclude": "mine.yaml"})
    os.symlink("a.local.yaml", "link.yaml")
    files = {"ignored": "a.local.yaml", "excluded": "mine.yaml", "link": "link.yaml"}
    files |= {"outside": outside, "pipe": "/dev/stdin"}
    given = ["-f", files[way]] if way in files else ["--set-string", f"login={WORD}"]
    assert_checked_and_not_stored("shop", *given, stdin=LOGIN)


@pytest.mark.parametrize(("name", "is_stored"), [("git-crypt", False), ("lfs", True)])
def test_values_that_a_git_filter_may_have_decrypted_are_not_stored(name, is_stored):
    chart(more=PRINTS_LOGIN)
    write({"live/prod.yaml": LOGIN})
    git("add", "live")
    write({"live/.gitattributes": f"prod.yaml filter={name}"})
    assert BLOCKED in rules_of(report("shop", "-f", "live/prod.yaml"))
    assert (WORD in stored()) == is_stored


@pytest.mark.parametrize("way", ["tracked", "untracked", "no repository"])
def test_other_values_and_built_dependencies_are_stored(way):
    more = {**PRINTS_LOGIN, "Chart.lock": "{}", "charts/db.tgz": packaged(chart_files("db"), "db")}
    chart(more=more)
    write({".gitignore": "charts/\n*.lock\n*.local*", "a.local.yaml": LOGIN, "b.yaml": LOGIN})
    if way == "tracked":
        git("add", "--force", "a.local.yaml")
    if way == "no repository":
        shutil.rmtree(".git")
    report("shop", "-f", "b.yaml" if way == "untracked" else "a.local.yaml")
    assert WORD in stored()


def test_an_ignored_file_that_a_chart_reads_is_not_stored_but_other_charts_are():
    template = CONFIG_MAP % '{{ .Files.Get "login.local" }}'
    chart(more={"templates/login.yaml": template, "login.local": WORD})
    chart("other", {"templates/login.yaml": CONFIG_MAP % "public-word"})
    assert_checked_and_not_stored(".")
    assert "public-word" in stored()


def test_the_rejection_of_private_values_is_not_stored():
    chart(more={"templates/check.yaml": "{{ fail (lower .Values.login) }}"})
    write({"a.local.yaml": LOGIN})
    assert report("shop", "-f", "a.local.yaml")["status"] == 2
    assert WORD not in stored()


@pytest.mark.parametrize(
    "fields",
    [
        "configMapGenerator: [{name: d, envs: [a.local.env]}]",
        "patches: [{path: patch.local.yaml}]",
        "helmCharts: [{name: db, valuesFile: a.local.yaml}]",
    ],
)
def test_a_build_with_an_ignored_file_is_not_stored(fields):
    base(replicas=2)
    chart(
        "live/charts/db", {**PRINTS_LOGIN, "templates/web.yaml": None, "templates/pdb.yaml": None}
    )
    write({"live/charts/db/values.yaml": "login: none"})
    patch = f"apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web, labels: {{a: {WORD}}}}}"
    files = {"a.local.env": f"A={WORD}", "a.local.yaml": LOGIN, "patch.local.yaml": patch}
    overlay("live", fields, files)
    assert_checked_and_not_stored("live")


PASSED_ON = "{{ .Values.login }}"
TEMPLATE = {
    "metadata": {"name": "a"},
    "spec": {"source": {"path": "shop", "helm": {"values": "login: {{`{{ .v | lower }}`}}"}}},
}
CHILDREN = {
    "values": application(path="shop", helm={"valuesObject": {"login": PASSED_ON}}),
    "generated": manifest(
        "argoproj.io/v1alpha1",
        "ApplicationSet",
        "a",
        spec={
            "goTemplate": True,
            "generators": [{"list": {"elements": [{"v": PASSED_ON}]}}],
            "template": TEMPLATE,
        },
    ),
    "overlay": application(path="base", kustomize={"commonAnnotations": {"a": PASSED_ON}}),
}


@pytest.mark.parametrize("child", CHILDREN)
def test_what_a_parent_passes_down_is_not_stored(child):
    if child == "overlay":
        base(replicas=2)
    else:
        chart(more=PRINTS_LOGIN)
    empty = {"templates/web.yaml": None, "templates/pdb.yaml": None}
    chart("apps", {**empty, "templates/app.yaml": CHILDREN[child]})
    targets = [{"name": "apps", "chart": "apps", "values": ["a.local.yaml"]}]
    write({"a.local.yaml": LOGIN, ".k8slint.yaml": json.dumps({"targets": targets})})
    assert_checked_and_not_stored()


def test_what_flux_substitutes_from_a_private_config_map_is_not_stored():
    generator = "configMapGenerator: [{name: vars, envs: [a.local.env]}]\n"
    generator += "generatorOptions: {disableNameSuffixHash: true}"
    write({"kustomization.yaml": generator, "a.local.env": f"A={WORD}"}, "vars")
    variables = {"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}

    def flux(path, **more):
        spec = {"path": path, "sourceRef": OWN, **more}
        return manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", path, spec=spec)

    write({"cluster.yaml": stream(flux("vars"), flux("apps"))})
    write({"apps/web.yaml": flux("web", postBuild=variables)})
    write({"web/all.yaml": stream(deployment(pod_spec="hostname: ${A}"), budget())})
    assert_checked_and_not_stored(".")


def test_an_ignored_values_file_of_a_helmfile_release_is_not_stored():
    chart(more=PRINTS_LOGIN)
    releases = "releases: [{name: a, chart: ./shop, values: [a.local.yaml]}]"
    write({"helmfile.yaml": releases, "a.local.yaml": LOGIN})
    assert_checked_and_not_stored(".")


def test_ignored_state_values_of_a_helmfile_are_not_stored():
    chart(more=PRINTS_LOGIN)
    releases = "releases: [{name: a, chart: ./shop, values: [{login: {{ .Values.login }} }]}]"
    write(
        {"helmfile.yaml.gotmpl": f"values: [a.local.yaml]\n---\n{releases}", "a.local.yaml": LOGIN}
    )
    assert_checked_and_not_stored(".")


@pytest.mark.parametrize("is_generated", [True, False])
def test_an_ignored_file_that_argo_cd_reads_is_not_stored(is_generated):
    chart(more=PRINTS_LOGIN)
    files = {"repoURL": "", "files": [{"path": "shop/*.local.yaml"}]}
    source = {"path": "shop", "helm": {"values": "login: {{ .v | lower }}"}}
    template = {**TEMPLATE, "spec": {"source": source}}
    spec = {"goTemplate": True, "generators": [{"git": files}], "template": template}
    generated = manifest("argoproj.io/v1alpha1", "ApplicationSet", "a", spec=spec)
    plain = application(
        path="shop", helm={"fileParameters": [{"name": "login", "path": "a.local"}]}
    )
    write({"shop/a.local.yaml": f"v: {WORD}", "shop/a.local": WORD})
    write({"app.yaml": generated if is_generated else plain})
    assert_checked_and_not_stored("app.yaml")


def test_an_ignored_override_file_of_argo_cd_is_not_stored():
    chart(more=PRINTS_LOGIN | {".argocd-source.yaml": f"helm: {{valuesObject: {{{LOGIN}}}}}"})
    write({"app.yaml": application(path="shop"), ".gitignore": ".argocd-source.yaml"})
    assert_checked_and_not_stored("app.yaml")


@pytest.fixture
def wrap(tmp_path_factory):
    """Return a function that makes an environment in which a script runs before a program."""

    def environment(program, script):
        folder = tmp_path_factory.mktemp("bin")
        write({program: f'#!/bin/sh\n{script}\nexec {shutil.which(program)} "$@"\n'}, folder)
        (folder / program).chmod(0o755)
        return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}

    return environment


def failing(condition):
    return f'if {condition}; then echo "Error: open x: too many open files" >&2; exit 1; fi'


@pytest.mark.parametrize(
    ("program", "files"),
    [
        ("helm", chart_files(more={"templates/a.yaml": "{{ nope }}"})),
        ("helm", chart_files(more={"templates/a.yaml": "a: b: c"})),
        ("helm", chart_files(more={"values.schema.json": '{"required": ["a"]}'})),
        ("kustomize", {"kustomization.yaml": "resources: [missing.yaml]"}),
    ],
)
def test_an_error_in_the_input_is_stored(program, files, wrap):
    write(files, "app")
    broken = wrap(program, failing('[ "$1" != version ]'))
    for paths, cwd in ((["app"], "."), (["."], "app")):
        errors = report(*paths, "--no-cache", cwd=cwd)["errors"]
        report("app")
        assert report(*paths, cwd=cwd, env=broken)["errors"] == errors != []


@pytest.mark.parametrize(
    ("program", "condition"),
    [
        ("kustomize", '[ "$1" = build ]'),
        ("helm", '[ "$2" = jobs ]'),
        ("helm", 'echo "$*" | grep -q include-crds'),
        ("helm", 'echo "$*" | grep -q values-1'),
        ("helm", 'for a; do :; done; ls "$a/templates" 2>&1 | grep -q k8slint'),
    ],
    ids=["build", "template", "release", "advice", "tracing"],
)
def test_a_transient_failure_is_not_stored(program, condition, wrap):
    base(replicas=2)
    chart(more={"templates/pdb.yaml": budget(limit="{{- toYaml .Values.budget | nindent 2 }}")})
    releases = 'releases: [{name: {{ lower "A" }}, chart: ./shop, values: [{replicas: 2}]}]'
    write({"helmfile.yaml.gotmpl": releases})

    def output(*more, **details):
        done = k8slint(".", "--diff", "--unsafe-fixes", *more, **details)
        return done.stdout + done.stderr

    wanted = output("--no-cache")
    assert output(env=wrap(program, failing(condition))) != wanted
    assert output() == wanted


def test_a_transient_failure_while_exploring_is_reported(wrap):
    source = ROOT / "tests/cases/stress/cache-keeps-a-passing-failure/shop"
    shutil.copytree(source, "shop")
    [gap] = report("shop", env=wrap("helm", failing('echo "$*" | grep -q values-0')))["skipped"]
    assert (gap["cause"], "too many open files" in gap["reason"]) == ("unexplored", True)


def test_a_transient_failure_before_exploring_is_reported(wrap):
    chart("live/charts/shop")
    write({"live/kustomization.yaml": "helmCharts: [{name: shop, releaseName: a}]"})
    broken = wrap("helm", failing('echo "$*" | grep -q release-name'))
    assert [gap["cause"] for gap in report("live", "--explore", env=broken)["skipped"]] == [
        "unexplored"
    ]


@pytest.fixture
def server():
    """Return a loopback URL, the answers that it gives by path, and the paths that were asked for.

    An answer is a body, or a body with its headers.
    """
    answers, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if (answer := answers.get(self.path)) is None:
                return self.send_error(404)
            body, headers = answer if isinstance(answer, tuple) else (answer, {})
            self.send_response(200)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            return self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", answers, asked
        running.shutdown()


def assert_fetch_recovers(answers, path, wrong, says):
    right, answers[path] = answers[path], wrong
    [error] = report(".", "--fetch")["errors"]
    assert says in error["message"]
    answers[path] = right
    assert BLOCKED in rules_of(report(".", "--fetch"))


WEB = deployment().encode()
WHOLE = stream(deployment(), budget()).encode()


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        (b"<html>Please log in</html>", "may need a login"),
        (b'{"error": "log in"}', "may need a login"),
        (b"", "may need a login"),
        ((WEB, {"Content-Length": len(WHOLE)}), "before the file was complete"),
        ((b"fff\r\n" + WEB, {"Transfer-Encoding": "chunked"}), "IncompleteRead"),
    ],
)
def test_a_bad_download_of_a_file_is_not_stored(server, wrong, says):
    url, answers, _ = server
    answers["/v1.0.0/all.yaml"] = WHOLE
    overlay("live", uses=f'"{url}/v1.0.0/all.yaml"')
    assert_fetch_recovers(answers, "/v1.0.0/all.yaml", wrong, says)


ARCHIVE = packaged(chart_files())
OTHER_ARCHIVE = packaged(chart_files(more={"templates/pdb.yaml": None}))


def digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def serve_chart(answers, **fields):
    entry = {"apiVersion": "v2", "name": "shop", "version": "1.0.0", "urls": ["a.tgz"], **fields}
    old = {**entry, "version": "0.9.0", "urls": ["b.tgz"], "digest": digest(OTHER_ARCHIVE)[7:]}
    index = {"apiVersion": "v1", "entries": {"shop": [entry, old]}}
    answers |= {"/index.yaml": json.dumps(index).encode(), "/a.tgz": ARCHIVE}


@pytest.mark.parametrize("version", ["1.0.0", "1.x"])
def test_an_archive_must_have_the_digest_in_the_index(server, version):
    url, answers, _ = server
    serve_chart(answers, digest=digest(ARCHIVE)[7:])
    write({"app.yaml": application(repoURL=url, chart="shop", targetRevision=version)})
    assert_fetch_recovers(answers, "/a.tgz", OTHER_ARCHIVE, "the digest of a.tgz differs")


def test_an_archive_without_a_digest_must_be_complete(server):
    url, answers, _ = server
    serve_chart(answers)
    write({"app.yaml": application(repoURL=url, chart="shop", targetRevision="1.0.0")})
    assert_fetch_recovers(answers, "/a.tgz", ARCHIVE[:-4], "not a chart archive")


@pytest.mark.parametrize("part", ["blob", "manifest"])
def test_an_oci_chart_must_have_its_digest(server, part):
    url, answers, _ = server
    config, kind = b'{"name": "shop", "version": "1.0.0"}', "application/vnd.cncf.helm"

    def blob(content, media_type):
        answers[f"/v2/shop/blobs/{digest(content)}"] = content
        return {
            "mediaType": f"{kind}.{media_type}",
            "digest": digest(content),
            "size": len(content),
        }

    def image(archive):
        layers = [blob(archive, "chart.content.v1.tar+gzip")]
        fields = {"schemaVersion": 2, "config": blob(config, "config.v1+json"), "layers": layers}
        headers = {"Content-Type": "application/vnd.oci.image.manifest.v1+json"}
        return json.dumps(fields).encode(), headers

    version = digest(image(ARCHIVE)[0])
    answers[path := f"/v2/shop/manifests/{version}"] = image(ARCHIVE)
    address = url.replace("http", "oci")
    write({"app.yaml": application(repoURL=address, chart="shop", targetRevision=version)})
    if part == "blob":
        path = f"/v2/shop/blobs/{digest(ARCHIVE)}"
    wrong = OTHER_ARCHIVE if part == "blob" else image(OTHER_ARCHIVE)
    assert_fetch_recovers(answers, path, wrong, "cannot fetch shop")


@pytest.fixture
def other(tmp_path_factory):
    """Another repository, which an Application deploys at its tag."""
    folder = tmp_path_factory.mktemp("other")
    base(folder / "web", 2)
    for command in (["init"], ["add", "."], ["commit", "-m", "one"], ["tag", "v1"]):
        git(*command, cwd=folder)
    write({"app.yaml": application(repoURL=f"file://{folder}", path="web", targetRevision="v1")})
    return folder


def test_a_changed_checkout_is_fetched_again_or_is_an_error(other):
    for is_reachable in (True, False):
        assert rules_of(report(".", "--fetch")) == [BLOCKED]
        next(cache().rglob("web.yaml")).write_text(deployment(replicas=3))
        if not is_reachable:
            shutil.rmtree(other)
    assert "cannot fetch" in report(".", "--fetch")["errors"][0]["message"]
    assert "minavailable" in stored()


def test_only_our_own_old_checkouts_are_deleted(other):
    report(".", "--fetch")
    store = cache() / "repositories"
    [old] = store.iterdir()
    write({f"{'a' * 40}/notes.txt": "mine"}, store)
    for folder in store.iterdir():
        os.utime(folder, (0, 0))
    write({"new.txt": ""}, other)
    for command in (["add", "."], ["commit", "-m", "two"]):
        git(*command, cwd=other)
    write({"app.yaml": application(repoURL=f"file://{other}", path="web")})
    report(".", "--fetch")
    assert (old.exists(), (store / ("a" * 40)).exists()) == (False, True)


def test_trimming_deletes_no_file_of_the_users():
    chart()
    files = [cache() / "entries" / name for name in ("film.mkv", "a" * 64)]
    write(dict.fromkeys(files, ""))
    for file in files:
        os.truncate(file, 257 * 1024**2)
        os.utime(file, (0, 0))
    report("shop")
    assert all(file.exists() for file in files)


def test_since_fetches_once_for_both_versions(other, server, wrap):
    url, answers, asked = server
    serve_chart(answers)

    def write_chart_application(replicas):
        source = {"repoURL": url, "chart": "shop", "helm": {"values": f"replicas: {replicas}"}}
        spec = {"source": source, "destination": {"namespace": "shop"}}
        write({"b.yaml": manifest("argoproj.io/v1alpha1", "Application", "b", spec=spec)})

    write_chart_application(3)
    commit()
    write_chart_application(2)
    counting = wrap("git", f'[ "$1" = fetch ] && echo >>{other}/fetches')
    result = report(".", "--fetch", "--no-cache", "--since", "HEAD", env=counting)
    assert rules_of(result) == [BLOCKED]
    assert (asked.count("/a.tgz"), (other / "fetches").read_text()) == (1, "\n")


@pytest.mark.parametrize(("folder", "quoted"), [("-shop", "./-shop"), ("a b", "'a b'")])
def test_a_suggested_command_quotes_the_path(folder, quoted):
    needed = {"name": "db", "version": "1.0.0", "repository": "https://charts.example.com"}
    chart(folder, name="shop", dependencies=[needed])
    assert f"`helm dependency build {quoted}`" in report(".")["skipped"][0]["reason"]
