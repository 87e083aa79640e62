"""`--fix` and `--diff`."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from textwrap import indent

import pytest

from k8slint.inputs.syntax.editing import edited
from k8slint.inputs.syntax.yaml_values import parse_yaml
from support import (
    ROOT,
    budget,
    deployment,
    git,
    hpa,
    k8slint,
    pod,
    report,
    rules_of,
    snapshot,
    stream,
    write,
)

pytestmark = pytest.mark.usefixtures("here")

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
UNSAFE = ("--fix", "--unsafe-fixes")
SCRATCH = deployment(pod_spec="volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}]")
FOREVER = (
    "tolerations:\n      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: "
    "NoExecute%s}"
)


def annotated(line, text=SCRATCH):
    return text.replace("      labels", f"      annotations:\n        {line}\n      labels")


def on_top(line):
    return SCRATCH.replace("  name: web\n", f"  name: web\n  annotations:\n    {line}\n", 1)


def fixed(content, *arguments):
    write({"a.yaml": content})
    result = report("a.yaml", "--platform", "eks", *arguments)
    return Path("a.yaml").read_bytes(), result


MARKED = SCRATCH.replace("    spec:", '      annotations:\n        %s: "%s"\n    spec:')


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (annotated(f"{SAFE}: true  # why"), annotated(f'{SAFE}: "true"  # why')),
        (annotated(f"'{SAFE}ion': 'True'"), annotated(f"'{SAFE}': 'true'")),
        (annotated(f'{SAFE}-local-volumes: "a, b"'), annotated(f'{SAFE}-local-volumes: "a,b"')),
        (on_top(f'{SAFE}: "true"'), MARKED % (SAFE, "true")),
        (
            stream(
                deployment(replicas=None), hpa().replace("kind: Deployment", "kind: deploymnet")
            ),
            stream(deployment(replicas=None), hpa()),
        ),
    ],
)
def test_safe_fixes(before, after):
    content, result = fixed(before, "--fix")
    assert (content.decode(), result["status"]) == (after, 0)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (SCRATCH, MARKED % (f"{SAFE}-local-volumes", "a,b")),
        (stream(deployment(), budget()), stream(deployment(), budget(limit="maxUnavailable: 1"))),
        (
            stream(deployment(replicas="2 # see the HPA"), hpa()),
            stream(deployment().replace("replicas: 2", "# see the HPA"), hpa()),
        ),
        (
            deployment(pod_spec=FOREVER % ""),
            deployment(pod_spec=FOREVER % ", tolerationSeconds: 300"),
        ),
    ],
)
def test_unsafe_fixes_need_their_flag_and_say_what_is_at_stake(before, after):
    assert fixed(before, "--fix")[0].decode() == before
    content, result = fixed(before, *UNSAFE)
    assert (content.decode(), result["status"]) == (after, 0)
    assert all(fix["risk"] and fix["state"] == "fixed" for fix in result["fixes"])
    assert fixed(after, *UNSAFE)[1]["fixes"] == []


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("# é😀\n" + text).encode("utf-8-sig"),
        lambda text: ("# é😀\n" + text).encode("utf-16"),
        lambda text: b"# caf\xe9 \xe2\x82\n" + text.encode().rstrip(),
    ],
)
def test_encoding_and_line_ends_are_kept(saved):
    assert fixed(saved(on_top(f"{SAFE}: true")), "--fix")[0] == saved(MARKED % (SAFE, "true"))


def test_modes_and_links_are_kept():
    write({"real/a.yaml": annotated(f"{SAFE}: true")})
    os.chmod("real/a.yaml", 0o640)
    os.symlink("real/a.yaml", "link.yaml")
    assert report("link.yaml", "--fix")["status"] == 0
    assert (os.path.islink("link.yaml"), os.stat("real/a.yaml").st_mode & 0o777) == (True, 0o640)
    assert os.listdir("real") == ["a.yaml"]


def test_a_file_that_changed_meanwhile_is_not_written():
    meddle = (
        "from k8slint import *\nruns = []\n@rule('meddle', Severity.NOTE)\ndef meddle(cluster):\n"
        "    runs.append(1)\n    if len(runs) == 2:\n"
        "        print('# mine', file=open('a.yaml', 'a'))\n"
        "@hookimpl\ndef k8slint_rules():\n    return [meddle]\n"
    )
    write({"p.py": meddle})
    content, result = fixed(pod(), *UNSAFE, "--plugin", "p.py")
    assert (content.decode(), result["status"], rules_of(result)) == (
        pod() + "# mine\n",
        2,
        ["bare-pod"],
    )
    assert "changed while" in result["errors"][0]["message"]
    assert result["fixes"][0]["state"] == "left"


@pytest.mark.parametrize(
    "text",
    [
        budget(limit="<<: *limit").replace("spec:", "x: &limit {minAvailable: 2}\nspec:"),
        budget(limit="minAvailable: &n 2") + "x: *n\n",
    ],
)
def test_a_field_behind_an_alias_is_not_edited(text):
    content, result = fixed(stream(deployment(), text), *UNSAFE)
    assert (content.decode(), result["fixes"][0]["state"]) == (stream(deployment(), text), "left")
    assert any(word in result["fixes"][0]["reason"] for word in ("alias", "anchor"))


def test_selectors_and_suppressed_findings_are_never_touched():
    text = stream(
        "# k8slint: ignore[bare-pod]\n" + pod(), deployment("a", app="x"), deployment("b", app="x")
    )
    content, result = fixed(text, *UNSAFE)
    assert (content.decode(), rules_of(result), result["fixes"]) == (text, ["selector-overlap"], [])


def test_the_diff_is_what_fix_does_and_shows_no_secret():
    secret = "stringData: {p: hunter2}\napiVersion: v1\nkind: Secret\n"
    near = f"apiVersion: v1\nkind: Pod\nmetadata:\n  annotations: {{{SAFE}: true}}\n"
    write({"k8s/a.yaml": stream(SCRATCH, pod()).rstrip(), "k8s/b.yaml": stream(near, secret)})
    before = snapshot()
    done = k8slint("k8s", "--diff", "--unsafe-fixes", "--platform", "eks")
    assert (done.returncode, snapshot(), "hunter2" in done.stdout) == (1, before, False)
    assert "Would fix" in done.stderr
    shutil.copytree("k8s", "copy")
    k8slint("copy", *UNSAFE, "--platform", "eks")
    git("init")
    subprocess.run(["git", "apply"], input=done.stdout.encode(), check=True)
    assert sorted(snapshot("k8s").values()) == sorted(snapshot("copy").values())


@pytest.mark.parametrize("rule", sorted(path.name for path in (ROOT / "tests/fixtures").iterdir()))
def test_a_second_run_of_fix_changes_no_fixture(rule):
    text = (ROOT / "tests/fixtures" / rule / "fires.yaml").read_text()
    flags = [
        word
        for line in text.splitlines()
        if line.startswith("# flags:")
        for word in line.split()[2:]
    ]
    flags = [*UNSAFE, "--min-severity", "note", *(flags if "--config" not in flags else ())]
    content, result = fixed(text, *flags)
    again, second = fixed(content, *flags)
    assert (again, result["errors"], second["findings"]) == (content, [], result["findings"])


@pytest.mark.parametrize("odd", range(14))
@pytest.mark.parametrize(("usual", "other"), [("\n", "\r\n"), ("\r\n", "\n")], ids=["lf", "crlf"])
def test_each_line_keeps_its_own_end(usual, other, odd):
    texts = SCRATCH.replace("  replicas", "  # sized by hand\n  replicas").splitlines()
    lines = [text + (other if index == odd else usual) for index, text in enumerate(texts)]
    source = "".join(lines)
    without = "".join(line for line in lines if "replicas" not in line)
    assert edited(source, "remove", ("spec", "replicas"), None) == without
    added = edited(source, "set", ("spec", "template", "metadata", "annotations"), {"a": "b"})
    new = ("annotations:", "a: b")
    assert [line for line in added.splitlines(True) if line.strip() not in new] == lines


@pytest.mark.parametrize("reason", ["would no longer decrypt", "has other hard links"])
def test_a_file_that_an_edit_would_damage_is_not_written(reason):
    seal = "sops:\n  mac: ENC[AES256_GCM,data:bWFj,type:str]\n" if "decrypt" in reason else ""
    write({"app.yaml": SCRATCH + seal})
    if not seal:
        os.link("app.yaml", "twin.txt")
    before = snapshot()
    [fix] = report("app.yaml", "--fix", "--unsafe-fixes", "--min-severity", "note")["fixes"]
    assert (fix["state"], snapshot()) == ("left", before)
    assert reason in fix["reason"]


@pytest.mark.parametrize("form", ["block", "flow", "json", "anchors"])
def test_each_item_of_a_list_is_fixed_and_nothing_else_changes(form):
    def listed(value):
        notes = f"      annotations: {{cluster-autoscaler.kubernetes.io/safe-to-evict: {value}}}\n"
        items = [deployment(name).replace("      labels", notes + "      labels") for name in "abc"]
        values = [parse_yaml(item).value for item in items]
        if form == "json":
            return json.dumps({"apiVersion": "v1", "kind": "List", "items": values}, indent=2)
        items = [json.dumps(each) + "\n" for each in values] if form == "flow" else items
        body = "".join(f"# item\n- {indent(item, '  ')[2:]}" for item in items)
        body = body.replace("replicas: 2", "replicas: &n 2") if form == "anchors" else body
        return f"apiVersion: v1\nkind: List\nitems:\n{body}"

    write({"list.yaml": listed("true")})
    assert k8slint("list.yaml", "--fix").returncode == 0
    assert Path("list.yaml").read_text() == listed('"true"')


@pytest.mark.parametrize(
    ("before", "path", "after"),
    [
        ("a:\n- b\nc: 1\n", ("a", 0), "a: []\nc: 1\n"),
        ("a:  # why\r\n  - b: 1\r\n    c: 2\r\n", ("a", 0), "a: []  # why\r\n"),
        ("a:\n  - b  # why\n", ("a", 0), "a: []\n# why\n"),
        ("a:\n  - b", ("a", 0), "a: []"),
        ("- - b\n- c\n", (0, 0), "- []\n- c\n"),
        ("a:\n  b: 1\n", ("a", "b"), "a: {}\n"),
        ("a:\n  tolerations:\n  - key: b\nc: 1\n", ("a", "tolerations", 0), "a: {}\nc: 1\n"),
        ('{\n  "a": [\n    1\n  ]\n}\n', ("a", 0), '{\n  "a": []\n}\n'),
    ],
)
def test_the_only_item_or_key_can_be_removed(before, path, after):
    assert edited(before, "remove", path, None) == after


@pytest.mark.parametrize(
    ("before", "action", "path", "after"),
    [
        (
            "a:\r\n# why\r\n- c\r\n",
            "insert",
            ("a", 0),
            "a:\r\n- b: 1\r\n# why\r\n- c\r\n",
        ),
        ("a: 1\nspec: 1\n", "set", ("metadata",), "a: 1\nmetadata:\n  b: 1\nspec: 1\n"),
        # A comment at the top of a document may be about the whole document, so it stays there.
        ("# why\nspec: 1\n", "set", ("metadata",), "# why\nmetadata:\n  b: 1\nspec: 1\n"),
        ("a:\n- c\n", "append", ("d",), "a:\n- c\nd:\n- b: 1\n"),
        ("a: [\n  c,\n]\n", "insert", ("a", 0), "a: [\n  {b: 1},\n  c,\n]\n"),
        ('{\n\t"a": 1\n}\n', "set", ("c",), '{\n\t"a": 1,\n\t"c": {\n\t\t"b": 1\n\t}\n}\n'),
    ],
)
def test_new_text_goes_where_a_person_would_write_it(before, action, path, after):
    assert edited(before, action, path, {"b": 1}) == after
