"""Analogies on equal terms, against a plain NumPy search."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fastsim
from fastsim.evaluation.tasks.words import candidates
from fastsim_store.support.resources import Resources

QUESTIONS = np.array([(a, a + 1, b, b + 1) for a, b in itertools.permutations(range(0, 40, 2), 2)])
TABLE = pd.DataFrame(QUESTIONS, columns=["a", "a*", "b", "b*"]).map("w{}".format)


def right(vectors):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    a, a_star, b, answer = QUESTIONS.T
    scores = (unit[a_star] - unit[a] + unit[b]) @ unit.T
    np.put_along_axis(scores, QUESTIONS[:, :3], -np.inf, axis=1)
    return scores.argmax(axis=1) == answer


@pytest.fixture(scope="module")
def tables():
    """The large table is the better, but holds many more wrong answers."""
    random = np.random.default_rng(0)
    truth = random.normal(size=(3000, 6))
    truth[1:40:2] = truth[:40:2] + 1
    noise = random.normal(size=(2, *truth.shape))
    return np.float32(truth + 0.3 * noise[0])[:60], np.float32(truth + 0.1 * noise[1])


@pytest.mark.parametrize("protocol", ["default", "gensim", "glove"])
def test_shared_scores_and_tests_use_the_shared_candidates(make_store, tables, protocol):
    small, large = tables
    stores = {
        "small": make_store(small),
        "large": make_store(large[::-1], [f"w{n}" for n in range(2999, -1, -1)]),
    }
    report = fastsim.evaluate(stores, TABLE, protocol=protocol, draws=0, memory="16MB")
    own, shared = [right(small).mean(), right(large).mean()], right(large[:60])
    assert report.scores["score"].tolist() == approx(own)
    assert report.scores["score_shared"].tolist() == approx([own[0], shared.mean()])
    assert report.items().query("store == 'large'")["value_shared"].tolist() == shared.tolist()
    test = report.comparisons.iloc[0]
    assert own[0] > own[1] and test["better"] == "large"
    pairs = QUESTIONS[:, [0, 2]]
    expected = fastsim.stats.clustered_test(right(small), shared, statistic="accuracy", units=pairs)
    assert test["p"] == approx(expected.p) and test["p_mcnemar"] < test["p"]
    text = " ".join(str(report).split())
    assert "order them differently" in text and "case variants, 60 in each" in text


def test_a_small_budget_finds_the_same_candidates(make_store):
    ours = make_store(np.eye(5), ["a", "B", "c", "Straße", "e"])
    theirs = make_store(np.eye(4), ["STRASSE", "b", "a", "e"])
    for memory in (100, 10**6):
        with candidates(ours, fastsim.Protocol(), Resources(memory, 1), [theirs]) as rows:
            assert rows.read(0, len(rows)).tolist() == [0, 1, 3, 4]


def test_a_store_that_knows_no_question_takes_no_candidates_away(make_store, tables):
    stores = {
        "a": make_store(tables[0]),
        "b": make_store(tables[0]),
        "c": make_store(np.eye(3), "xyz"),
    }
    report = fastsim.evaluate(stores, TABLE, draws=0)
    assert report.scores["score_shared"][:2].tolist() == approx([right(tables[0]).mean()] * 2)
    assert "order them differently" not in " ".join(str(report).split())


def test_unknown_words_can_still_count_against_a_store(make_store, tables):
    stores = {"whole": make_store(tables[0]), "part": make_store(tables[0][:30])}
    report = fastsim.evaluate(stores, TABLE, protocol=fastsim.Protocol(unknown="wrong"), draws=0)
    assert report.comparisons[["used", "better"]].iloc[0].tolist() == [380, "whole"]
