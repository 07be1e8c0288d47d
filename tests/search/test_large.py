"""Tables large enough for many blocks, batches and windows, samples and changes of path."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim
from fastsim.engine.reductions import TopK
from tests import oracle
from tests.tables import table, words


def check(found, vectors, queries, k, metric="cosine", places=slice(None, None, 37)):
    rows, scores = oracle.neighbours(vectors, queries[places], k, metric)
    assert_array_equal(found.rows[places], rows)
    assert_array_equal(found.scores[places], scores)


@pytest.mark.parametrize("kind", ["normal", "clustered", "one-hot", "wild-norms"])
@pytest.mark.parametrize(("k", "metric"), [(10, "euclidean"), (100, "cosine")])
def test_budget_threads_and_path_change_no_bit(make_store, monkeypatch, kind, k, metric):
    vectors, queries = table(kind, 8000, 24), np.arange(0, 8000, 20)
    store = make_store(vectors)
    found = fastsim.neighbours(store, words(queries), k, metric=metric)
    check(found, vectors, queries, k, metric)
    for kernel, threads in [("", 1), ("", 3), ("blas-float32", 2)]:
        monkeypatch.setenv("FASTSIM_KERNEL", kernel)
        options = {"metric": metric, "memory": "10MB", "threads": threads}
        again = fastsim.neighbours(store, words(queries), k, **options)
        assert_array_equal(again.rows, found.rows)
        assert_array_equal(again.scores, found.scores)


def test_a_sample_that_holds_all_the_best_rows_misleads_nobody(make_store, path):
    vectors, queries = table("normal", 8000, 24), np.arange(0, 8000, 64)
    vectors[::32] += 3  # the very rows that seed the thresholds
    check(fastsim.neighbours(make_store(vectors), words(queries), 50), vectors, queries, 50)


def test_bars_that_rise_too_far_are_caught(make_store, monkeypatch, tmp_path):
    start = TopK.__init__

    def reckless(self, k, metric, leave_out, dim, *rest):
        start(self, k, metric, leave_out, dim, *rest)
        self.thresholds = self.thresholds._replace(caution=-20.0) if dim else self.thresholds

    monkeypatch.setattr(TopK, "__init__", reckless)
    vectors, queries = table("normal", 2000, 24), np.arange(2000)
    store = make_store(vectors)
    check(fastsim.neighbours(store, words(queries)), vectors, queries, 10)
    check(fastsim.knn_graph(store, tmp_path / "graph.h5"), vectors, queries, 10)


@pytest.mark.parametrize("kind", ["normal", "duplicates", "clustered", "zeros"])
@pytest.mark.parametrize("metric", ["cosine", "dot"])
def test_a_graph_of_many_windows(make_store, path, tmp_path, kind, metric):
    vectors, queries = table(kind, 3000, 24), np.arange(3000)
    store, options = make_store(vectors), {"metric": metric, "memory": "8MB"}
    graph = fastsim.knn_graph(store, tmp_path / "graph.h5", 20, **options)
    check(graph, vectors, queries, 20, metric)


@pytest.mark.parametrize("rule", ["3cosadd", "3cosmul", "euclidean", "pairdirection"])
def test_questions_in_many_batches(make_store, path, rule):
    vectors, random = table("normal", 3000, 24), np.random.default_rng(0)
    shared = [random.choice(40, 3, replace=False) for _ in range(3000)]
    questions = np.vstack([shared, random.permutation(3000).reshape(-1, 3)])
    asked = list(map(words, questions))
    found = fastsim.analogy(make_store(vectors), asked, 3, rule=rule, memory="10MB")
    lines = [oracle.analogy_scores(vectors, question, rule) for question in questions[::97]]
    rows, scores = oracle.top(lines, 3, rule, withouts=questions[::97])
    assert_array_equal(found.rows[::97], rows)
    assert_array_equal(found.scores[::97], scores)


def test_real_vectors(minilm, path):
    vectors, queries = minilm.raw.vectors.read(0, len(minilm)), np.arange(0, 30000, 100)
    found = fastsim.neighbours(minilm, [minilm.words[row] for row in queries], 40)
    check(found, vectors, queries, 40, places=slice(None, None, 75))
