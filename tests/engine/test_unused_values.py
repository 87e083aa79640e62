"""`unused-value` and `autoscaler-not-rendered`, which need a chart and so have no fixtures."""

import os
import shutil

import pytest

from support import CONTAINER, commit, found, git, k8slint, need, report, write

DEPLOYMENT = f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  replicas: {{{{ .Values.replicaCount }}}}
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec: {{containers: [{CONTAINER}]}}
"""
GIT_SOURCE = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {url: "https://example.invalid/shop.git"}
"""
HELM_RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: flux-system}
spec:
  chart:
    spec: {chart: ./web, sourceRef: {kind: GitRepository, name: flux-system}}
  values:
    replicas: 6
"""
APPLICATION = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web}
spec:
  destination: {namespace: shop}
  source:
    repoURL: https://example.invalid/shop.git
    path: web
    helm:
"""


@pytest.fixture(autouse=True)
def in_repository(here):
    need("helm")
    git("init", "-q")
    git("remote", "add", "origin", "https://example.invalid/shop.git")


def chart(name="web", values="replicaCount: 2\n", live=None, text=None, metadata=""):
    """Write a chart. `text` is a template that is printed in a ConfigMap."""
    files = {
        "Chart.yaml": f"apiVersion: v2\nname: {name.split('/')[-1]}\nversion: 1.0.0\n{metadata}",
        "values.yaml": values,
        "templates/app.yaml": DEPLOYMENT,
    }
    if live:
        files["values-live.yaml"] = live
    if text:
        header = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\n"
        files["templates/more.yaml"] = f"{header}data:\n  a: |\n    {text}\n"
    write(files, name)


def check(*arguments, rule="unused-value"):
    result = report(*arguments, "--select", rule, "--min-severity", "note")
    assert result["errors"] == []
    return result


@pytest.mark.parametrize(
    ("live", "text", "meant"),
    [
        ("replicas: 6", None, "replicaCount"),
        ("replicaCont: 6", None, "replicaCount"),
        ("web: {replicaCount: 6}", None, "replicaCount"),
        ("pdb: {minAvailable: 1}", "{{ .Values.podDisruptionBudget }}", "podDisruptionBudget"),
        ("nodeSelector: {a: b}", "{{ with .Values.web }}{{ .nodeSelector }}{{ end }}", "web.nodeS"),
        ("oldWorker: {replicas: 3}", "{{ (.Values.newWorker).replicas }}", "newWorker.replicas"),
        ("pdb: {enabled: true}", "{{ (.Values.pdb).create }}", "pdb.create"),
        (
            "pools: {a: {replica: 3}}",
            "{{ range .Values.pools }}{{ .replicas }}{{ end }}",
            "pools.a.replicas",
        ),
        (
            "annotations: {karpenter.sh/do-not-disrupt: 'true'}",
            "{{ toJson .Values.podAnnotations }}",
            "podAnnotations.karpenter.sh/do-not-disrupt",
        ),
        ("replicas: 6", "{{ randAlphaNum 9 }}", "replicaCount"),
        ("replicas: 6", "{{ toJson .Values | sha256sum }}", "replicaCount"),
    ],
)
def test_a_key_that_is_never_read_is_a_warning_with_a_suggestion(live, text, meant):
    chart(live=f"# Live\n{live}\n", text=text)
    result = check()
    assert found(result) == ["unused-value web/values-live.yaml:2"]
    assert result["findings"][0]["severity"] == "warning"
    assert f"did you mean `{meant}" in result["findings"][0]["help"]


@pytest.mark.parametrize(
    ("live", "text"),
    [
        ("banner: welcome", None),
        ("tolerations: []", None),
        ("global: {replicas: 6}", None),
        ("replicas: &count 6\nreplicaCount: *count", None),
        ("cache: {enabled: false, replicas: 6}", None),
        ("replicas: 6", "{{ if .Values.never }}{{ .Values.replicas }}{{ end }}"),
        ("spec: {replicas: 6}", "{{ if .Values.never }}{{ toJson .Values.spec }}{{ end }}"),
        (
            "web: {replicas: 6}",
            '{{ define "x" }}{{ if .on }}{{ .part.replicas }}{{ end }}{{ end }}'
            '{{ include "x" (dict "part" .Values.web) }}',
        ),
        (
            "web: {replicas: 6}",
            "{{ $all := dict }}{{ $_ := merge $all .Values.web }}"
            "{{ if $all.on }}{{ $all.replicas }}{{ end }}",
        ),
        (
            "replicas: 6\nextra: '{{ .Values.replicas }}'",
            "{{ if .Values.never }}{{ tpl .Values.extra . }}{{ end }}",
        ),
        # Only a render shows that this template reads the key.
        ("replicas: 6", '{{ index .Values (lower "REPLICAS") }}'),
    ],
)
def test_a_value_that_may_be_read_is_not_reported(live, text):
    chart(live=live, text=text)
    assert found(check()) == []


def test_a_value_that_only_reaches_a_secret_is_not_reported():
    chart(live="replicas: 6\ntolerations: [{operator: Exists}]\n")
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n"
    write({"web/templates/s.yaml": secret + "  a: '{{ index .Values (lower \"REPLICAS\") }}'"})
    assert found(check()) == ["unused-value web/values-live.yaml:2"]


@pytest.mark.parametrize(
    ("values", "live", "why"),
    [
        ("replicaCount: 2", "replicas: 2", "already renders"),
        ("replicaCount: 2", "mailer: {tolerations: [{operator: Exists}]}", "nothing in `mailer`"),
        ("replicaCount: 2\npriorityClassName: high", "banner: a", "own values.yaml"),
    ],
)
def test_a_harmless_value_or_a_leftover_is_a_note(values, live, why):
    chart(values=values, live=live)
    [finding] = check()["findings"]
    assert finding["severity"] == "note"
    assert why in finding["consequence"]


def test_a_subchart_value_is_reported_only_if_the_subchart_is_there():
    needs = "dependencies: [{name: db, version: 1.0.0, repository: 'https://example.invalid'}]"
    chart(values="replicaCount: 2\ndb: {replicas: 3}\n", metadata=needs)
    assert found(check()) == []
    chart("web/charts/db")
    result = check()
    assert found(result) == ["unused-value web/values.yaml:2"]
    assert result["findings"][0]["help"] == "did you mean `db.replicaCount`?"


@pytest.mark.parametrize(
    ("other", "is_reported"), [("{{ .Values.replicas }}", False), ("{{ .Values.a }}", True)]
)
def test_a_file_may_also_serve_a_chart_that_reads_the_key(other, is_reported):
    chart()
    chart("api", text=other)
    targets = "targets: [{chart: web, values: [all.yaml]}, {chart: api, values: [all.yaml]}]"
    write({".k8slint.yaml": targets, "all.yaml": "replicas: 6\n"})
    assert found(check()) == ["unused-value all.yaml:1"] * is_reported
    assert [finding["severity"] for finding in check("web")["findings"]] == ["note"]


def test_a_file_may_also_serve_a_remote_chart():
    chart()
    local = "releases:\n- {name: web, chart: ./web, values: [all.yaml]}\n"
    write({"helmfile.yaml": local, "all.yaml": "replicas: 6\n"})
    assert found(check()) == ["unused-value all.yaml:1"]
    remote = "- {name: db, chart: 'oci://example.invalid/db', values: [all.yaml]}\n"
    write({"helmfile.yaml": local + remote})
    assert found(check()) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("flux.yaml", f"{GIT_SOURCE}---\n{HELM_RELEASE}"),
        (
            "flux.yaml",
            f"{GIT_SOURCE}---\n{HELM_RELEASE}  postRenderers:\n"
            "  - kustomize: {images: [{name: app, newTag: '2'}]}\n",
        ),
        ("argo.yaml", f"{APPLICATION}      valuesObject:\n        replicas: 6\n"),
        ("argo.yaml", f"{APPLICATION}      values: |\n        a: b\n        replicas: 6\n"),
        ("helmfile.yaml", "releases:\n- name: web\n  chart: ./web\n  values:\n  - replicas: 6\n"),
    ],
)
def test_inline_values_are_reported_and_suppressed_at_their_line(name, text):
    need("kustomize")
    chart()
    write({name: text})
    line = text[: text.index("replicas: 6")].count("\n") + 1
    assert found(check()) == [f"unused-value {name}:{line}"]
    write({name: text.replace("replicas: 6", "replicas: 6 # k8slint: ignore[unused-value] old")})
    assert found(check()) == []


def test_values_that_a_parent_chart_passes_on_are_not_reported():
    chart()
    chart("apps", live="replicas: 6\n")
    values = "      values: |\n        {{- toYaml .Values | nindent 8 }}\n"
    write({"apps/templates/web.yaml": APPLICATION + values})
    assert found(check()) == []


def test_suppressions_baselines_and_comparisons():
    chart(live="replicaCount: 6\n")
    commit()
    write({"web/values-live.yaml": "replicas: 6\r\n"})
    wanted = ["unused-value web/values-live.yaml:1"]
    assert found(check("--since", "HEAD")) == wanted
    assert found(check("--changed", "web/values-live.yaml")) == wanted
    commit({"web/values-live.yaml": "replicas: 6\n"})
    write({"web/values-live.yaml": "a: b\nreplicas: 7\n"})
    assert found(check("--since", "HEAD")) == []
    k8slint("--write-baseline", "baseline.json")
    write({"web/values-live.yaml": "replicas: 8\n"})
    assert found(check("--baseline", "baseline.json")) == []
    write({"web/values-live.yaml": "# k8slint: ignore[unused-value] for a script\nreplicas: 8\n"})
    result = check(rule="unused-value,unused-suppression")
    assert (found(result), result["summary"]["suppressed"]) == ([], 1)


def test_only_a_suspect_key_costs_a_render_and_only_once(tmp_path_factory):
    tools = tmp_path_factory.mktemp("tools")
    log = tools / "log"
    write({"helm": f'#!/bin/sh\necho "$@" >> {log}\nexec {shutil.which("helm")} "$@"\n'}, tools)
    (tools / "helm").chmod(0o755)

    def renders():
        log.write_text("")
        report("--select", "unused-value", env={"PATH": f"{tools}:{os.environ['PATH']}"})
        return sum(line.startswith("template") for line in log.read_text().splitlines())

    chart(live="replicaCount: 61\n")
    assert renders() == 2  # The chart is also rendered with its defaults.
    chart(live="replicas: 62\ntolerations: [{operator: Exists}]\n")
    assert (renders(), renders()) == (2, 0)


SWITCH = "replicaCount: 2\napi:\n  scaling:\n    enabled: false\n    maxReplicas: 6\n"
HPA = """\
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 9}
"""


def idle_switches(*arguments):
    return found(check(*arguments, rule="autoscaler-not-rendered"))


def test_a_switch_without_an_autoscaler_is_reported_although_another_component_has_one():
    chart(values=SWITCH)
    write({"web/templates/hpa.yaml": HPA})
    assert idle_switches() == ["autoscaler-not-rendered web/values.yaml:4"]
    k8slint("--write-baseline", "baseline.json")
    assert idle_switches("--baseline", "baseline.json") == []
    comment = "false # k8slint: ignore[autoscaler-not-rendered] planned"
    write({"web/values.yaml": SWITCH.replace("false", comment)})
    assert idle_switches() == []


@pytest.mark.parametrize(
    "files",
    [
        {"templates/hpa.yaml": f"{{{{ if .Values.api.scaling.enabled }}}}\n{HPA}{{{{ end }}}}"},
        {"templates/a.yaml": "# {{ toJson .Values.api }}\n"},
        {"values.yaml": SWITCH.replace("api", "global")},
        {"values.yaml": SWITCH.replace("maxReplicas", "other")},
        {
            "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n"
            "dependencies: [{name: db, version: 1.0.0, repository: 'https://example.invalid'}]"
        },
    ],
)
def test_a_switch_that_may_work_is_not_reported(files):
    chart(values=SWITCH)
    write(files, "web")
    assert idle_switches() == []
