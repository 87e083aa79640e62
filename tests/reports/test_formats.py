"""The formats for CI."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from support import budget, deployment, git, k8slint, pod, shared, stream, write

pytestmark = pytest.mark.usefixtures("here")

FORMATS = ("text", "concise", "json", "sarif", "github", "junit", "gitlab", "markdown", "rdjson")
HOSTILE_NAME = r'"a\n::error::b\e[2J\0<img src=x>|[c](http://d)]]>%0A##[error]@team"'
HOSTILE_FILE = "a,b::c\n#%<i>.yaml"


@pytest.fixture
def faults():
    """Run from a subfolder, so that paths from the repository's root differ."""
    write(
        {
            "k8s/my app.yaml": stream(deployment(), budget()),
            "k8s/bad.yaml": "apiVersion: v1\nkind: [",
        }
    )
    git("init")
    return lambda name: k8slint(".", "--format", name, cwd="k8s").stdout


@pytest.fixture
def hostile():
    write({HOSTILE_FILE: pod(HOSTILE_NAME)})
    return lambda name: k8slint(".", "--format", name).stdout


def test_sarif(faults):
    [run] = json.loads(faults("sarif"))["runs"]
    [result] = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == (
        "k8s/my%20app.yaml",
        19,
    )
    assert result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == 6
    assert "## Fix" in run["tool"]["driver"]["rules"][result["ruleIndex"]]["help"]["markdown"]
    assert run["invocations"][0]["executionSuccessful"] is False
    write({"k8s/my app.yaml": "# moved\n" + stream(budget(), deployment())})
    moved = json.loads(k8slint("k8s", "--format", "sarif").stdout)["runs"][0]["results"][0]
    assert moved["partialFingerprints"] == result["partialFingerprints"]


def test_sarif_is_valid_whatever_it_holds(faults, hostile):
    [path] = shared("schemas").glob("sarif*.json")
    schema = json.loads(path.read_text())
    write({"clean/web.yaml": deployment()})
    others = [("clean",), ("clean", "--config", "gone.yaml"), ("-",)]
    reports = [k8slint(*each, "--format", "sarif", stdin=pod()).stdout for each in others]
    for report in (faults("sarif"), hostile("sarif"), *reports):
        jsonschema.validate(json.loads(report), schema)
    assert json.loads(reports[0])["runs"][0]["results"] == []


def test_sarif_stays_within_githubs_limits():
    write({"pods.yaml": stream(*(pod(f"p{n}") for n in range(5001)), deployment(), budget())})
    [run] = json.loads(k8slint(".", "--format", "sarif").stdout)["runs"]
    assert (len(run["results"]), run["results"][0]["level"]) == (5000, "error")
    [notification, *_] = run["invocations"][0]["toolExecutionNotifications"]
    assert "2 of the least severe findings are left out" in notification["message"]["text"]


def test_github(faults, hostile):
    problem, finding = faults("github").splitlines()
    assert problem.startswith("::error file=k8s/bad.yaml,line=2,title=")
    assert finding.startswith(
        "::error file=k8s/my app.yaml,line=19,col=3,title=k8slint pdb-blocks-eviction::Pod"
    )
    [line] = [line for line in hostile("github").splitlines() if "bare-pod" in line]
    assert line.startswith("::warning file=a%2Cb%3A%3Ac%0A#%25<i>.yaml,line=2,")
    assert "%250A" in line


def test_junit(faults, hostile):
    suite = ElementTree.fromstring(faults("junit"))[0]
    assert (suite.get("failures"), suite.get("errors"), int(suite.get("tests"))) == (
        "1",
        "1",
        len(suite),
    )
    assert suite[0].get("file") == "k8s/my app.yaml"
    failure = ElementTree.fromstring(hostile("junit")).find(".//failure")
    assert "\\x00<img src=x>" in failure.get("message")


def test_gitlab(faults):
    finding, problem = json.loads(faults("gitlab"))
    assert finding["location"] == {"path": "k8s/my app.yaml", "lines": {"begin": 19}}
    assert (finding["check_name"], finding["severity"], problem["severity"]) == (
        "pdb-blocks-eviction",
        "critical",
        "blocker",
    )


def test_markdown(faults, hostile):
    assert "| error | pdb-blocks-eviction | k8s/my app.yaml:19 |" in faults("markdown")
    [row] = [line for line in hostile("markdown").splitlines() if "| bare-pod" in line]
    assert len(re.findall(r"(?<!\\)\|", row)) == 6
    assert not re.search(r"<img|(?<!\\)\]\(|@team|http://", row)


@pytest.mark.parametrize("name", FORMATS)
def test_no_format_lets_a_name_start_a_line_or_a_control_sequence(name, hostile):
    output = hostile(name)
    assert not re.search(r"[\x00-\x09\x0b-\x1f]|\n\s*::error::", output)
    assert "##[" not in output


def test_one_run_prints_for_people_and_writes_files():
    write({"pod.yaml": pod()})
    done = k8slint("pod.yaml", *(f"--report={name}=out/{name}" for name in FORMATS))
    assert (done.returncode, done.stdout) == (1, Path("out/text").read_text())
    for name in FORMATS:
        alone = k8slint("pod.yaml", "--format", name)
        assert (alone.returncode, alone.stdout) == (1, Path("out", name).read_text())
    assert "same file" in k8slint(".", "--report", "json=a", "--report", "sarif=./a").stderr
    assert "did you mean 'sarif'?" in k8slint(".", "--report", "sarf=a").stderr
