"""Analogies whose best answer lies at the very end of a cosine's range."""

import numpy as np
import pytest

import fastsim
from fastsim.search.analogy import RULES
from tests import oracle


@pytest.mark.parametrize("rule", ["only-b", "ignore-a"])
def test_an_answer_with_a_cosine_of_minus_one_is_found(make_store, rule):
    vectors = [[1, 0, 0], [24, 30, 20], [12, 15, 10], [-12, -15, -10]]
    store = make_store(np.float32(vectors), ["a", "c", "b", "opposite"])
    found = fastsim.analogy(store, [("a", "c", "b")] * 6, rule=rule)
    assert found.rows.tolist() == [[3]] * 6
    assert np.allclose(found.scores, -1, rtol=0, atol=1e-15)


@pytest.mark.parametrize("rule", RULES)
def test_parallel_and_opposite_words_are_answered_under_every_rule(make_store, rule):
    random = np.random.default_rng(0)
    b = random.integers(1, 40, (60, 3))
    vectors = np.stack([random.normal(size=(60, 3)), 2 * b, b, -b], axis=1).astype(np.float32)
    store = make_store(vectors.reshape(-1, 3))
    for first, table in zip(range(0, 240, 4), vectors, strict=True):
        question = [f"w{first + place}" for place in range(3)]
        found = fastsim.analogy(store, [question] * 6, 1, rule=rule, among=[f"w{first + 3}"])
        assert found.rows.tolist() == [[first + 3]] * 6
        assert np.allclose(found.scores, oracle.analogy_scores(table, (0, 1, 2), rule)[3])
