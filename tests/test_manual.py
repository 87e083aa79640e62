"""The manual's examples work, and its links lead somewhere."""

import re

import pytest

from charts import chart
from support import ROOT, deployment, found, k8slint, need, report, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


def test_links():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / (name or page.name)
            assert target.exists(), (page, link)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [heading.replace(" ", "-") for heading in headings], (page, link)


def test_the_readme_shows_real_output():
    sample = (ROOT / "README.md").read_text().partition("```\nerror[")[2].partition("```")[0]
    assert sample
    assert sample in k8slint("examples/shop", cwd=ROOT).stdout


@pytest.mark.parametrize("example", blocks("docs/configuration.md", "yaml"))
def test_a_configuration(example, here):
    need("helm")
    chart("charts/shop")
    write({"apps/base/web.yaml": deployment(), "apps/ingress/api.yaml": deployment("api")})
    [baseline] = blocks("docs/configuration.md", "json")
    write({".k8slint.yaml": example, ".k8slint-baseline.json": baseline, "prod.yaml": ""})
    assert report()["errors"] == []


def test_the_plugin(here):
    service = "apiVersion: v1\nkind: Service\nspec: {type: NodePort}\n"
    write({"p.py": blocks("docs/plugins.md", "python")[0], "a.yaml": service})
    assert found(report(".", "--plugin", "p.py")) == ["no-node-port a.yaml:3"]
