"""Searches of stores with levels, on tables that are made to mislead a screen that stops early."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim
from fastsim.engine import window
from tests import oracle
from tests.tables import KINDS, steep, table, words

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")

CUTS = (64, 128)
# One query takes the four-bit pass, nine half a tile, and seventy several groups of lanes.
COUNTS = [1, 9, 70]


def check_all(store, vectors, queries, metric="cosine", k=5):
    """The best k, a radius that ends on a score, and a band."""
    lines = [oracle.scores(vectors, query, metric) for query in queries]
    rows, scores = oracle.top(lines, k, metric)
    low, high = np.sort(scores[0, [-1, 1]])
    for count in COUNTS:
        some = queries[:count]
        found = fastsim.neighbours(store, some, k, metric=metric)
        assert_array_equal(found.rows, rows[:count])
        assert_array_equal(found.scores, scores[:count])
        bands = [(low, high), (-np.inf, high) if metric == "euclidean" else (low, np.inf)]
        for least, most in bands:
            ends = [end for end in (least, most) if np.isfinite(end)]
            upper = ends[1] if len(ends) > 1 else None
            inside = fastsim.within(store, some, ends[0], upper=upper, metric=metric)
            ranked = ((line, oracle.ranking(line, metric)) for line in lines[:count])
            expected = [r[(least <= line[r]) & (line[r] <= most)] for line, r in ranked]
            assert_array_equal(inside["row"], np.concatenate(expected))


def in_the_tail(vectors, count, cut):
    """Unit vectors with no part along the table's leading axes."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    leading = np.linalg.svd(units - units.mean(axis=0), full_matrices=False)[2][:cut]
    some = table("normal", count, vectors.shape[1], seed=5)
    some -= some @ leading.T @ leading
    return some / np.linalg.norm(some, axis=1, keepdims=True)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table(make_store, kind):
    vectors = table(kind, 420, 150)
    vectors[:210:3, 0] /= 2  # a constant query has no correlation
    queries = vectors[:210:3][vectors[:210:3].std(axis=1, dtype=float) > 0]
    metric = oracle.METRICS[KINDS.index(kind) % 4]
    check_all(make_store(vectors, cuts=CUTS), vectors, queries, metric)


@pytest.mark.parametrize("metric", oracle.METRICS)
def test_rows_whose_score_lies_all_in_the_tail(make_store, metric):
    """They come last, when the thresholds are high and every head has been seen to mislead."""
    usual = steep(1500, 150)
    queries = in_the_tail(usual, 70, 128)
    twins = queries[:8] + 0.02 * table("normal", 8, 150, seed=6)
    vectors = np.vstack([usual, twins, queries[:4]])
    check_all(make_store(vectors, cuts=CUTS), vectors, queries, metric)


@pytest.mark.parametrize("cut", CUTS)
def test_ties_at_a_cut(make_store, cut):
    """Rows with one head and tails of one length, whose bounds tie. Some scores tie too."""
    usual = steep(900, 150)
    tails = in_the_tail(usual, 30, cut)
    alike = usual[0] + np.vstack([tails, -tails, tails[:10], tails[:10]])
    vectors = np.vstack([usual, alike])[np.random.default_rng(0).permutation(980)]
    check_all(make_store(vectors, cuts=CUTS), vectors, np.vstack([alike[:69], usual[:1]]), k=2)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_queries_unlike_every_row(make_store, metric):
    vectors = steep(1000, 150) + np.float32(0.3)
    unlike = [-vectors[:20], np.eye(20, 150), table("normal", 30, 150, seed=2) * 1e6]
    queries = np.random.default_rng(0).permutation(np.vstack(unlike)).astype(np.float32)
    check_all(make_store(vectors, cuts=CUTS), vectors, queries, metric)


@pytest.mark.parametrize(("dim", "cuts"), [(2, None), (81, (64,)), (4096, CUTS)])
def test_few_and_many_dimensions(make_store, dim, cuts):
    vectors = steep(200, dim)
    store = make_store(vectors, cuts=cuts)
    assert store.raw.screen.levels.cuts == (cuts or ())
    check_all(store, vectors, vectors[:10] + np.float32(0.05) * table("normal", 10, dim))


@pytest.fixture(scope="module")
def store(make_store):
    vectors = steep(600, 150) * np.linspace(0.5, 2, 600, dtype=np.float32)[:, None]
    vectors[300] = 0
    return make_store(vectors, cuts=CUTS)


@pytest.mark.parametrize("metric", oracle.METRICS)
def test_a_graph_and_ranks(store, tmp_path, metric):
    some = np.arange(1, 600, 9)
    rows, scores = oracle.neighbours(store.vectors[:], some, 400, metric)
    graph = fastsim.knn_graph(store, tmp_path / "graph.h5", 3, metric=metric)
    assert_array_equal(graph.rows[some], rows[:, :3])
    assert_array_equal(graph.scores[some], scores[:, :3])
    for place in 0, 7, 399:
        pairs = list(zip(words(some), words(rows[:, place]), strict=True))
        assert (fastsim.rank(store, pairs, metric=metric) == place + 1).all()


@pytest.mark.parametrize(("metric", "size"), [("cosine", 2), ("cosine", 70), ("euclidean", 70)])
def test_a_graph_whose_batches_meet_themselves_in_parts(store, tmp_path, monkeypatch, metric, size):
    monkeypatch.setattr(window, "_MOST_MEETING", size)
    some = np.arange(1, 600, 9)
    graph = fastsim.knn_graph(store, tmp_path / "graph.h5", 30, metric=metric, threads=3)
    rows, scores = oracle.neighbours(store.vectors[:], some, 30, metric)
    assert_array_equal(graph.rows[some], rows)
    assert_array_equal(graph.scores[some], scores)


@pytest.mark.parametrize("rule", ["3cosadd", "3cosmul", "euclidean", "pairdirection"])
def test_analogies(store, rule):
    trios = np.random.default_rng(0).random((120, 55)).argsort()[:, :3]
    found = fastsim.analogy(store, list(map(words, trios)), 2, rule=rule)
    lines = [oracle.analogy_scores(store.vectors[:], trio, rule) for trio in trios[::6]]
    assert_array_equal(found.rows[::6], oracle.top(lines, 2, rule, None, trios[::6])[0])


def test_csls_and_masks_give_what_one_level_gives(store, make_store):
    plain = make_store(store.vectors[:])
    assert not plain.raw.screen.levels.cuts
    mask = np.random.default_rng(0).random(600) < 0.3
    for options in {"correction": "csls"}, {"among": mask}, {"among": words(range(0, 600, 50))}:
        ours, theirs = (fastsim.neighbours(s, words(range(70)), **options) for s in (store, plain))
        assert_array_equal(ours.rows, theirs.rows)
        assert_array_equal(ours.scores, theirs.scores)


def test_sorted_lanes_keep_their_queries(make_store):
    """Enough rows and queries for thresholds to be seeded."""
    vectors = steep(7000, 100)
    found = fastsim.neighbours(make_store(vectors, cuts=(64,)), words(range(310)))
    rows, scores = oracle.neighbours(vectors, range(0, 310, 17), 10)
    assert_array_equal(found.rows[::17], rows)
    assert_array_equal(found.scores[::17], scores)


def test_rows_whose_tails_undo_their_heads(make_store):
    """Their estimates are far too high, so the second search must not raise a threshold on them."""
    head, tail = np.eye(128, dtype=np.float32)[[0, 70]]
    tail /= 2
    vectors = table("normal", 20_000, 128)
    vectors[:, 64:] *= 0.05
    vectors[:, 0] = -np.abs(vectors[:, 0])  # so that the first level rules them all out
    vectors[:2] = head - 1.2 * tail
    vectors[-3000::2000] = head - tail  # so far apart that rescoring beats reading their tails
    store = make_store(vectors, cuts=(64,))
    for k in 1, 2:
        found = fastsim.neighbours(store, (head + tail)[None], k, memory="12MB", threads=1)
        rows, scores = oracle.top([oracle.scores(vectors, head + tail)], k)
        assert_array_equal(found.rows, rows)
        assert_array_equal(found.scores, scores)
