"""Seeded properties of reading, checking and editing."""

import copy
import json
from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import k8slint
from k8slint.core.selectors import LabelIndex, from_label_selector
from k8slint.core.values import dig, has_path
from k8slint.inputs.sources.kustomize.trees import objects_of
from k8slint.inputs.syntax.editing import edited
from k8slint.inputs.syntax.yaml_values import parse_yaml
from k8slint.model.catalog import ByHome, Distance, distance
from styles import any_document, paths_in, styled
from support import ROOT, stream

FIXTURES = sorted((ROOT / "tests/fixtures").glob("*/fires.yaml"))
ODD_VALUES = [
    *(None, True, False, 0, -1, 1.5, 2**63, 10**400, "", "x", "0", "50%", "-5%", "${X}", "٣", "²"),
    *([], [None], [[]], ["x"], [{}], [{"name": []}], {}, {"x": {}}, {"name": 1}, {"": None}),
]
# Text that is close to YAML's own syntax.
SCRAPS = [
    *("a", "b", "1", "on", "~", "-", "- ", ":", ": ", " ", "  ", "#", " #", "'", '"', "\\", "\\n"),
    *(
        "|",
        "|-",
        ">",
        "[",
        "]",
        "{}",
        ",",
        "&",
        "*",
        "!",
        "?",
        "%",
        ".",
        "é",
        "\t",
        "\r",
        "<<",
        "---",
    ),
]
words = st.lists(st.sampled_from(SCRAPS), max_size=4).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=12,
)
mappings = st.dictionaries(words, values, min_size=1, max_size=4)
seeds = st.integers(0, 2**32).map(Random)


def same(one, other):
    return json.dumps(one) == json.dumps(other)


@given(mappings, seeds)
def test_every_style_reads_back(value, random):
    text = styled(value, random)
    assert same(parse_yaml(text).value, value)


def documents_of(fixture):
    return [obj.data for obj in objects_of(fixture.read_bytes())]


def checked(folder, files, **options):
    folder.mkdir()
    for index, text in enumerate(files):
        (folder / f"{index}.yaml").write_text(text, encoding="utf-8", newline="")
    return k8slint.lint(folder, config=False, min_severity="note", **options)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.parent.name)
def test_any_value_at_any_field_gives_findings_or_a_clear_error(fixture, tmp_path):
    random, original = Random(fixture.parent.name), documents_of(fixture)
    for attempt in range(12):
        documents = json.loads(json.dumps(original))
        for document in random.sample(documents, (len(documents) + 1) // 2):
            *above, last = random.choice(list(paths_in(document))[1:])
            dig(document, *above)[last] = copy.deepcopy(random.choice(ODD_VALUES))
        name = random.choice(["cluster-autoscaler", "karpenter"])
        result = checked(
            tmp_path / str(attempt),
            [stream(*(json.dumps(d) + "\n" for d in documents))],
            node_autoscaler=name,
        )
        assert [
            error for error in result.errors if "not a Kubernetes object" not in error.message
        ] == []


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.parent.name)
def test_order_files_and_formatting_do_not_change_the_findings(fixture, tmp_path):
    random = Random(fixture.parent.name)
    # Of two definitions the last wins, so there order does matter.
    named = {
        (d["kind"], dig(d, "metadata", "namespace"), dig(d, "metadata", "name")): d
        for d in documents_of(fixture)
    }
    documents, outcomes = list(named.values()), []
    for attempt in range(4):
        random.shuffle(documents)
        texts, count = [any_document(d, random) for d in documents], random.randint(1, 3)
        files = [stream(*texts[start::count]) for start in range(count)]
        result = checked(
            tmp_path / str(attempt),
            files,
            node_autoscaler=["karpenter", "cluster-autoscaler"][attempt // 2],
        )
        assert result.errors == ()
        outcomes.append(
            Counter(
                (f.rule, f.severity, f.object, f.message, f.label, f.help) for f in result.findings
            )
        )
    assert (outcomes[0], outcomes[2]) == (outcomes[1], outcomes[3])


keys, labels = st.sampled_from("abc"), st.sampled_from(["", "x", "y"])
expressions = st.one_of(
    st.fixed_dictionaries(
        {
            "key": keys,
            "operator": st.sampled_from(["In", "NotIn"]),
            "values": st.lists(labels, min_size=1),
        }
    ),
    st.fixed_dictionaries({"key": keys, "operator": st.sampled_from(["Exists", "DoesNotExist"])}),
)


def naive_match(wanted, terms, own):
    return all(own.get(key) == value for key, value in wanted.items()) and all(
        (own.get(term["key"]) in term["values"] if "values" in term else term["key"] in own)
        == (term["operator"] in ("In", "Exists"))
        for term in terms
    )


@settings(max_examples=300)
@given(
    st.lists(st.dictionaries(keys, labels)),
    st.dictionaries(keys, labels),
    st.lists(expressions, max_size=3),
)
def test_the_selector_index_equals_the_naive_match(pods, wanted, terms):
    index = LabelIndex(range(len(pods)), pods.__getitem__)
    selector = from_label_selector({"matchLabels": wanted, "matchExpressions": terms})
    expected = [(n, True) for n, own in enumerate(pods) if naive_match(wanted, terms, own)]
    assert sorted(index.select(selector)) == expected


@pytest.mark.parametrize("seed", range(8))
def test_an_edit_changes_one_thing_and_keeps_every_comment(seed):
    random = Random(seed)
    documents = [document for fixture in FIXTURES for document in documents_of(fixture)]
    for document in random.sample(documents, 100):
        text = any_document(document, random)
        path = random.choice(list(paths_in(document))[1:])
        value, is_item = dig(document, *path), type(path[-1]) is int
        action, new = random.choice(
            [("insert", {"a": "1", "b": 2}), ("remove", None)]
            if is_item
            else [("rename", "new/key"), ("remove", None)]
        )
        if random.random() < 0.5 and type(value) is not list:
            action, new = "set", random.choice(["true", 300, "it's"])
            path += (
                random.choice([("extra",), ("extra", "on")])
                if type(value) is dict or value is None
                else ()
            )
        result = edited(text, action, path, new)
        data = json.loads(result) if text[0] == "{" else parse_yaml(result).value
        if action == "remove":
            assert len(dig(data, *path[:-1]) or ()) == len(dig(document, *path[:-1])) - 1
        else:
            assert not has_path(data, path) if action == "rename" else dig(data, *path) == new
        for comment in ("# why", "# é", "# end"):
            assert result.count(comment) == text.count(comment)
        assert result.count("\r") == (result.count("\n") if "\r" in text else 0)
        changed = Counter(text.splitlines()) - Counter(result.splitlines())
        assert action == "remove" or changed.total() <= 2


HOMES = st.tuples(st.sampled_from([None, "a", "b", "${X}"]), st.sampled_from([None, "x", "y"]))


@given(st.lists(HOMES, max_size=8), HOMES)
def test_the_index_of_nearby_files_agrees_with_comparing_every_path(homes, origin):
    index = ByHome(homes, lambda home: home)
    near = [home for home in homes if distance(origin, home) != Distance.APART]
    least = min((distance(origin, home) for home in near), default=None)
    assert index.possibly_together(origin) == near
    assert index.together(origin) == [home for home in near if not distance(origin, home)]
    assert index.closest(origin) == [home for home in near if distance(origin, home) == least]
