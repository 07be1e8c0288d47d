"""The protocols, against gensim itself and against cases worked by hand."""

import sys

import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors

import fastsim
from fastsim import Protocol
from fastsim.datasets import read_task
from fastsim.evaluation.protocol import rows_of


@pytest.fixture(scope="module")
def cased(make_store):
    """Words in up to eight cases, with near vectors, so that variants crowd the top five."""
    random = np.random.default_rng(0)
    stems = [f"{a}{b}x" for a in "bcdfg" for b in "aeiou"] + ["straße", "kır"]
    words, vectors = ["strasse", "kir"], list(random.normal(size=(2, 6)))
    for stem in stems:
        centre = random.normal(size=6)
        forms = [
            "".join(c.upper() if bits >> place & 1 else c for place, c in enumerate(stem))
            for bits in random.permutation(8)[: random.integers(1, 9)]
        ]
        words += forms
        vectors += [centre + 0.1 * random.normal(size=6) for _ in forms]
    order = random.permutation(len(words))
    words, vectors = [words[row] for row in order], np.float32(vectors)[order]
    model = KeyedVectors(6)
    model.add_vectors(words, vectors)
    return make_store(vectors, words), model, [*stems, "KIR", "Strasse", "unknown"]


@pytest.mark.parametrize("vocabulary", [300_000, 60])
def test_gensim_protocol_equals_gensim(cased, tmp_path, vocabulary):
    store, model, asked = cased
    random, protocol = np.random.default_rng(1), Protocol("gensim", vocabulary=vocabulary)
    pairs, questions = tmp_path / "pairs.tsv", tmp_path / "questions.txt"
    lines = [[*random.choice(asked, 2, replace=False), str(random.random())] for _ in range(300)]
    # gensim's cosine of a word with itself is 1 only to rounding, which would break the ties.
    lines = [line for line in lines if line[0].upper() != line[1].upper()]
    pairs.write_text("\n".join(map("\t".join, lines)), "utf-8")
    lines = [" ".join(random.choice(asked, 4)) for _ in range(3000)]
    questions.write_text("\n".join([": one", *lines]), "utf-8")

    report = fastsim.evaluate(store, [pairs, questions], protocol=protocol)
    scores = report.scores.set_index("task")
    _, rho, unknown = model.evaluate_word_pairs(pairs, restrict_vocab=vocabulary)
    assert scores.loc["pairs", "score"] == pytest.approx(rho.statistic, abs=1e-5)
    assert 100 * (1 - scores["used"] / scores["total"])["pairs"] == pytest.approx(unknown)
    accuracy, sections = model.evaluate_word_analogies(questions, restrict_vocab=vocabulary)
    assert 0 < accuracy == pytest.approx(scores.loc["questions", "score"], abs=1e-12)
    items = report.items("questions")
    for value, name in enumerate(["incorrect", "correct"]):
        chosen = items.loc[items["value"] == value, ["a", "a_star", "b", "answers"]]
        assert [tuple(map(str.upper, row)) for row in chosen.to_numpy()] == sections[-1][name]


def test_only_the_dotless_i_needs_a_scan():
    letters = map(chr, range(sys.maxunicode + 1))
    assert [c for c in letters if c.upper().casefold() != c.casefold()] == ["ı"]


@pytest.mark.parametrize(
    ("protocol", "rows"),
    [
        (Protocol(), [1, 2, 0, 3, -1]),
        (Protocol(vocabulary=2), [1, 0, 0, -1, -1]),
        (Protocol("gensim"), [0, 0, 0, 3, -1]),
        (Protocol("glove"), [2, 2, 2, -1, -1]),
        (Protocol(lookup="exact"), [1, 2, -1, -1, -1]),
    ],
    ids=str,
)
def test_look_up(make_store, protocol, rows):
    store = make_store(np.eye(4), ["CAT", "Cat", "cat", "Dog"])
    assert rows_of(store, ["Cat", "cat", "cAt", "dog", "bird"], protocol).tolist() == rows


@pytest.mark.parametrize(
    ("rule", "keys"),
    [
        ("casefold", ["Cat", "CAT", "Dog", " "]),
        ("upper", ["CAT", "CAT", "Dog", " "]),
        ("lower", ["cat", "cat", "", ""]),
    ],
)
def test_match_takes_a_protocols_rule(make_store, rule, keys):
    store = make_store(np.eye(5), ["CAT", "Cat", "cat", "Dog", " "])
    texts = ["Cat", "cAt", "dog", " "]
    found = fastsim.match(store, texts, lookup=rule)
    assert list(map("".join, found["keys"])) == keys
    assert (found["status"] == "exact").tolist() == list(map(str.__eq__, texts, keys))


@pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
def test_a_flexible_protocol_finds_what_match_finds(make_store):
    words = ["ice_cream", "polar", "bear", "cake", "snow", "cup"]
    store = make_store(np.random.default_rng(0).normal(size=(6, 8)), words)
    pairs = [("ice cream", "cake"), ("polar bear", "snow"), ("cup", "cake"), ("snow", "cup")]
    pairs += [("cake", "snow"), ("cup", "zzyzx")]
    task = read_task(pd.DataFrame(pairs, columns=["word1", "word2"]).assign(rating=range(6)))
    assert fastsim.evaluate(store, task).scores["used"][0] == 3
    report = fastsim.evaluate(store, task, protocol=Protocol(lookup="flexible"))
    expected = fastsim.similarity(store, pairs, lookup="flexible", unknown="skip")
    np.testing.assert_array_equal(report.items(task.name)["value"], expected)
    assert report.scores["used_subwords"][0] == 0
    assert report.words.set_index("word")["status"].to_dict() == {
        "ice cream": "substituted",
        "polar bear": "composed",
        "zzyzx": "unknown",
    }


def test_an_answer_is_right_as_the_key_that_it_was_respelt_to(make_store):
    vectors = [[1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 1], [-1, -1, -1]]
    store = make_store(np.array(vectors), ["cow", "milk", "van", "ice_cream", "far"])
    protocol = Protocol(lookup="flexible")
    items = pd.DataFrame({"a": ["cow"], "a_star": "milk", "b": "van", "answers": [["ice cream"]]})
    task = fastsim.datasets.Task("sweet", "analogies", "analogy", items)
    assert fastsim.evaluate(store, task, protocol=protocol).scores["score"][0] == 1
    found = fastsim.evaluate_translation(
        store, store, {"ice_cream": "ice cream"}, protocol=protocol
    )
    assert found.items["rank"][0] == 1


@pytest.mark.parametrize(
    ("protocol", "predicted", "right"),
    [
        (Protocol(), "Queen", 1),
        (Protocol("gensim"), "Queen", 1),
        (Protocol("glove"), "King", 0),
        (Protocol(match="row"), "Queen", 0),
        (Protocol(vocabulary=5), "queen", 1),
    ],
    ids=str,
)
def test_what_an_analogy_leaves_out_and_accepts(make_store, protocol, predicted, right):
    vectors = {
        **{"man": [1, 0, 0], "king": [0, 1, 0], "woman": [0, 0, 1]},
        **{"queen": [-1, 1, 0.2], "King": [-1, 1, 1], "Queen": [-1, 1, 0.8]},
    }
    store = make_store(np.float32(list(vectors.values())), vectors)
    question = pd.DataFrame([["man", "king", "woman", "queen"]])
    item = fastsim.evaluate(store, question, protocol=protocol).items().iloc[0]
    assert (item["predicted"], item["value"]) == (predicted, right)


def test_unknown_items_can_count_as_wrong(make_store):
    store = make_store([[1, 0], [1, 0.1], [0, 1.0]], "xyz")
    columns = ["probe", "c1", "c2", "answer"]
    questions = pd.DataFrame([list("xyzy"), list("xyqy")], columns=columns)
    for unknown, score in [("drop", 1), ("wrong", 0.5)]:
        report = fastsim.evaluate(store, questions, protocol=Protocol(unknown=unknown))
        assert report.scores["score"].item() == score
    assert "default (unknown=wrong)" in str(report)


@pytest.mark.parametrize(
    "settings", [{"case": 1}, {"lookup": "x"}, {"vocabulary": 0}, {"epsilon": 0}]
)
def test_bad_settings(settings):
    with pytest.raises(fastsim.FastsimError):
        Protocol(**settings)
