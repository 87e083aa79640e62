"""The cases under cases/: inputs of every kind, and faults rewritten from public reports.

Their expectations are model-labelled.
"""

import json
from itertools import pairwise

import pytest

from support import ROOT, need, report, rules_of

CASES = sorted((ROOT / "tests/cases").glob("*/*/case.json"))
FAILING = {"never": [], "error": ["error"], "warning": ["error", "warning"]}


def is_wanted(finding, wanted):
    subjects = [part["object"] for part in (finding, *finding["related"])]
    return (
        finding["rule"] == wanted["rule"]
        and wanted.get("object") in (None, *(f"{each['kind']}/{each['name']}" for each in subjects))
        and all(
            finding["location"][key] == wanted[key] for key in ("path", "line") if key in wanted
        )
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: "/".join(case.parts[-3:-1]))
def test_case(case):
    for marker, program in (("Chart.yaml", "helm"), ("kustomization.yaml", "kustomize")):
        if any(case.parent.rglob(marker)):
            need(program)
    for run in json.loads(case.read_text())["runs"]:
        stdin = (case.parent / run["stdin"]).read_bytes() if "stdin" in run else b""
        result = report(
            *run["args"], "--min-severity", "note", "--no-config", cwd=case.parent, stdin=stdin
        )
        fail_on = dict(pairwise(run["args"])).get("--fail-on", "warning")
        fails = any(finding["severity"] in FAILING[fail_on] for finding in result["findings"])
        status = 2 if "error" in run else int(fails)
        assert result["status"] == status == (0 if run.get("clean") else run.get("exit", status))
        for wanted in run.get("reports", []):
            assert any(is_wanted(finding, wanted) for finding in result["findings"]), wanted
        for rule, count in {
            **dict.fromkeys(run.get("silent", []), 0),
            **run.get("count", {}),
        }.items():
            assert rules_of(result).count(rule) == count, rule
        if "error" in run:
            assert any(run["error"] in json.dumps(error) for error in result["errors"])
        else:
            assert result["errors"] == []
