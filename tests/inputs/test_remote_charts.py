"""What `--fetch` does with charts that cannot be downloaded, and with their schemas."""

import pytest

from charts import chart
from repositories import manifest
from support import k8slint, need, report, rules_of, write

pytestmark = pytest.mark.usefixtures("here")


def application(name, url, version="1.0.0", **more):
    source = {"repoURL": url, "chart": "barge", "targetRevision": version, **more}
    return manifest("argoproj.io/v1alpha1", "Application", name, spec={"source": source})


@pytest.mark.parametrize("key", ["$ref", "$dynamicRef", "$schema"])
def test_an_address_in_a_schema_is_not_followed(key, repository):
    need("helm")
    url, asked = repository
    chart(more={"values.schema.json": f'{{"{key}": "{url}/gone.json"}}'})
    result = report(".", "--fetch")
    assert (rules_of(result), result["errors"], asked) == (["pdb-blocks-eviction"], [], [])


@pytest.mark.parametrize(
    ("tag", "is_version"),
    [("latest", False), ("1.2.3_abc", False), ("v1.2.3-rc.1", True), ("1.x", True), (">=1", True)],
)
def test_an_oci_tag_that_is_no_version_is_a_gap(tag, is_version, repository):
    need("helm")
    url, asked = repository
    write({"app.yaml": application("a", url.removeprefix("http://"), tag)})
    result = report(".", "--fetch")
    assert (result["status"], bool(result["errors"]), bool(asked)) == (2, is_version, is_version)
    assert [gap["cause"] for gap in result["skipped"]] == ([] if is_version else ["unsupported"])


@pytest.mark.parametrize("more", [{}, {"helm": {"valueFiles": ["values-prod.yaml"]}}])
def test_one_missing_chart_is_one_message(more, repository):
    need("helm")
    url, _ = repository
    write({f"{name}.yaml": application(name, url, **more) for name in "abc"})
    write({"d.yaml": application("d", url, "2.0.0", **more)})
    done = k8slint(".", "--fetch")
    first, second = done.stderr.splitlines()
    assert first.endswith("(also needed by 2 other targets)")
    assert "also needed" not in second
    assert (done.returncode, "4 targets whose download failed" in done.stdout) == (2, True)
    for accepted, status in (
        ("cause: fetch-failed", 0),
        ("cause: render-failed", 0),
        ("cause: remote-chart", 2),
        ("path: [a.yaml, d.yaml]", 2),
    ):
        write({".k8slint.yaml": f"unchecked: [{{{accepted}, reason: retired}}]"})
        assert k8slint(".", "--fetch").returncode == status


@pytest.mark.parametrize("suffix", [":1.0.0", "@sha256:abcd", ":1.0.0@sha256:abcd"])
@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("deploy.sh", "helm upgrade web %s -f site.yaml"),
        ("main.tf", 'resource "helm_release" "web" {\n  name = "web"\n  chart = "%s"\n}\n'),
        ("helmfile.yaml", 'releases: [{name: web, chart: "%s"}]'),
    ],
)
def test_a_tag_or_a_digest_is_not_a_part_of_the_name_of_a_chart(path, text, suffix):
    write({path: text % f"oci://127.0.0.1:1/charts/web{suffix}", "site.yaml": "size: 1"})
    [gap] = report(".")["skipped"]
    assert gap["reason"].endswith("the chart web from oci://127.0.0.1:1/charts is remote")
