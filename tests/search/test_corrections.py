import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastsim
from fastsim.engine import reductions, searcher
from fastsim.engine.searcher import Searcher
from tests import oracle
from tests.tables import table, words


@pytest.mark.parametrize("among", [None, range(0, 150, 2)])
@pytest.mark.parametrize("kind", ["normal", "ties"])
def test_hub_corrections(make_store, path, among, kind):
    vectors, queries = table(kind, 150, 12) + np.float32(kind == "normal"), [3, 10, 77, 140]
    hubby, listed = make_store(vectors), among and words(among)
    found = fastsim.neighbours(hubby, words(queries), 5, among=listed, correction="csls")
    lines = [oracle.csls_scores(vectors, query, among=among) for query in queries]
    rows, scores = oracle.top(lines, 5, among=among, withouts=[[query] for query in queries])
    assert_allclose(found.scores, scores, atol=1e-12)
    assert kind == "ties" or found.rows.tolist() == rows.tolist()
    for metric in ["cosine", "euclidean"]:
        options = {"among": listed, "correction": "dinu", "metric": metric}
        found = fastsim.neighbours(hubby, words(queries), 5, **options)
        expected = [oracle.dinu(vectors, query, 5, metric, among) for query in queries]
        assert_array_equal(np.stack([found.rows, found.scores], axis=1), expected)


def conneau(sources, targets):
    """Every source's CSLS with every target."""
    cosines = np.array([oracle.scores(targets, vector, "cosine") for vector in sources])
    of_source, of_target = (np.sort(each)[:, -10:].mean(axis=1) for each in (cosines, cosines.T))
    return 2 * cosines - of_source[:, None] - of_target


def test_across_stores(make_store, monkeypatch):
    targets = table("normal", 120, 12) + 0.5
    sources = targets[:90] + table("normal", 90, 12, seed=1) / 4
    reference, aligned, asked = make_store(targets), make_store(sources), [3, 80, 3, 41]
    plain = fastsim.neighbours(reference, words(asked), 5, source=aligned.path)
    assert_array_equal(plain.scores, fastsim.neighbours(reference, sources[asked], 5).scores)
    assert plain.rows[:, 0].tolist() == asked

    searched, scan = [], Searcher._scan
    monkeypatch.setattr(Searcher, "_scan", lambda *a, **k: searched.append(a[2]) or scan(*a, **k))
    whole = conneau(sources, targets)
    for queries, options, expected, counts in [
        (words(asked), {}, whole[asked], [120, 2 * 4]),
        (words(asked), {}, whole[asked], [4]),
        (words([0, 3]), {}, whole[[0, 3]], [2 * 2]),
        (words([*asked * 4, 5, 6, 7, 8]), {}, whole[[*asked * 4, 5, 6, 7, 8]], [20]),
        (sources[asked], {}, whole[asked], [2 * 4]),
        ("w3", {"among": 60}, conneau(sources, targets[:60])[[3]], [60, 2]),
        ("w3", {"source_among": 50}, conneau(sources[:50], targets)[[3]], [120, 2]),
    ]:
        found = fastsim.neighbours(
            reference, queries, 5, source=aligned, correction="csls", **options
        )
        assert_array_equal(found.rows, np.argsort(-expected)[:, :5])
        assert_allclose(found.scores, -np.sort(-expected)[:, :5], atol=1e-12)
        assert searched == counts
        searched.clear()


def test_an_excluded_word_still_counts_as_a_neighbour(make_store):
    vectors = table("normal", 150, 12) + 1
    line = oracle.csls_scores(vectors, 3)
    (rows,), (scores,) = oracle.top([line], 6, withouts=[[3]])
    for exclude in [f"w{rows[0]}", {"w3": f"w{rows[0]}"}]:
        found = fastsim.neighbours(make_store(vectors), "w3", 5, exclude=exclude, correction="csls")
        assert_allclose(found.scores[0], scores[1:], atol=1e-12)


@pytest.mark.parametrize("rash", [False, True])
@pytest.mark.parametrize(("metric", "k"), [("cosine", 1), ("correlation", 40)])
def test_one_scan_for_new_words_gives_the_bits_of_two(
    make_store, monkeypatch, path, metric, k, rash
):
    """Rash thresholds rise too far, so that both lists have to be searched for again."""
    vectors = table("normal", 7000, 24) + 0.3
    vectors[5000:5100] = 0
    store, asked = make_store(vectors), words(range(0, 4500, 15))
    options = {"metric": metric, "correction": "csls", "memory": "16MB"}
    fastsim.neighbours(store, "w1", **options)
    two = fastsim.neighbours(store, store[asked], k + 1, exclude="w5000", **options)
    if rash:
        monkeypatch.setattr(reductions, "caution_for", lambda *_: -20.0)
    one = fastsim.neighbours(store, store[asked], k + 1, **options)
    assert_array_equal(one.rows, two.rows)
    assert_array_equal(one.scores, two.scores)


def test_csls_of_tight_clusters_searches_each_alone(make_store, monkeypatch):
    vectors = table("clustered", 300, 12)
    sizes = []
    search = searcher.top_k_of_twins
    monkeypatch.setattr(
        searcher, "top_k_of_twins", lambda *a: sizes.append(len(a[1])) or search(*a)
    )
    found = fastsim.neighbours(make_store(vectors), words(range(300)), 3, correction="csls")
    assert len(sizes) == 3 and sum(sizes) == 300
    for query in [0, 150, 299]:
        _, scores = oracle.top([oracle.csls_scores(vectors, query)], 3, withouts=[[query]])
        assert_allclose(found.scores[query], scores[0], rtol=0, atol=1e-14)
