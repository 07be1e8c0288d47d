"""A search that loses its fast path is still right, so these count the work that it does."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim
from fastsim.engine import reductions
from fastsim.engine.machine import has_integer_kernel
from fastsim.engine.scan import Scan
from fastsim.engine.searcher import Searcher
from fastsim.kernels.tiles import LANES
from tests import oracle
from tests.tables import steep, table, words

ROWS, DIM = 20_000, 128

pytestmark = pytest.mark.skipif(not has_integer_kernel(), reason="the float path is the only one")


@pytest.fixture(scope="module")
def store(make_store):
    return make_store(table("normal", ROWS, DIM))


@pytest.fixture(scope="module")
def large(make_store):
    return make_store(table("normal", 4 * ROWS, DIM))


@pytest.fixture
def counts(monkeypatch):
    """Those of the one Searcher that the test makes."""
    made, start = [], Searcher.__init__
    monkeypatch.setattr(Searcher, "__init__", lambda s, *a: (start(s, *a), made.append(s))[0])
    return lambda: made[-1].counts


@pytest.mark.parametrize("metric", ["cosine", "correlation", "dot", "euclidean"])
@pytest.mark.parametrize("queries", [1, 16, 600])
def test_neighbours_rescore_few_rows(store, counts, queries, metric):
    fastsim.neighbours(store, words(range(queries)), metric=metric)
    assert counts()["floats"] == 0
    assert ROWS * queries <= counts()["codes"] <= 1.1 * ROWS * queries
    assert 10 * queries <= counts()["rescored"] <= (400 if queries == 1 else 60) * queries


@pytest.mark.parametrize("rule", ["3cosadd", "3cosmul", "euclidean"])
def test_analogies_rescore_few_rows(store, counts, rule):
    trios = np.random.default_rng(0).random((500, 40)).argsort()[:, :3]
    fastsim.analogy(store, list(map(words, trios)), rule=rule)
    assert counts()["floats"] == 0 and 500 <= counts()["rescored"] <= 500 * 30


def test_a_graph_multiplies_each_pair_once(make_store, counts, tmp_path):
    fastsim.knn_graph(make_store(table("normal", 12_000, 32)), tmp_path / "graph.h5")
    assert counts()["floats"] == 0 and counts()["codes"] < 0.7 * 12_000**2
    assert counts()["rescored"] <= 60 * 12_000


def test_csls_of_new_words_rescores_few_rows(make_store, counts):
    store = make_store(table("normal", 6000, 32))
    fastsim.neighbours(store, "w0", correction="csls")
    fastsim.neighbours(store, words(range(1, 301)), correction="csls")
    assert counts()["floats"] == 0 and counts()["rescored"] <= 2 * 60 * 300


def test_ranks_and_bands_rescore_only_rows_near_their_edges(store, counts):
    found = fastsim.neighbours(store, words(range(50)), 20)
    fastsim.rank(store, [(f"w{query}", line[-1]) for query, line in enumerate(found.words)])
    assert counts()["floats"] == 0 and counts()["rescored"] <= 50 * 60
    inside = len(fastsim.within(store, words(range(50)), 0.28))
    assert counts()["floats"] == 0 and inside <= counts()["rescored"] <= 5 * inside


def test_rows_that_the_codes_cannot_tell_apart_take_the_float_path(make_store, counts):
    fastsim.neighbours(make_store(table("clustered", ROWS, 32)), words(range(400)))
    assert counts()["floats"] > 2 * counts()["codes"]


@pytest.mark.parametrize(("metric", "value"), [("euclidean", 0), ("dot", 0), ("cosine", 1)])
def test_half_the_rows_tied_are_not_all_rescored(make_store, counts, tmp_path, metric, value):
    vectors = table("normal", 3000, 32)
    vectors[np.random.default_rng(0).random(3000) < 0.5] = value
    store, some = make_store(vectors), np.arange(0, 3000, 97)
    rows, scores = oracle.neighbours(vectors, some, 10, metric)
    for search in [
        lambda: fastsim.knn_graph(store, tmp_path / "graph.h5", metric=metric),
        lambda: fastsim.neighbours(store, words(range(3000)), metric=metric),
    ]:
        found = search()
        assert counts()["rescored"] <= 60 * 3000
        assert_array_equal(found.rows[some], rows)
        assert_array_equal(found.scores[some], scores)


def read_so_far():
    return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])


counts_bytes = pytest.mark.skipif(sys.platform != "linux", reason="bytes read are counted in /proc")


@counts_bytes
@pytest.mark.parametrize(("queries", "least", "most"), [(1, 0.125, 0.22), (16, 0.25, 0.35)])
def test_few_queries_read_a_share_of_the_vectors_bytes(large, queries, least, most):
    """The high plane is an eighth of them, and both planes a quarter."""
    fastsim.neighbours(large, words(range(queries)), 1)  # loads the kernels
    before = read_so_far()
    fastsim.neighbours(large, words(range(queries)), 1)
    assert least < (read_so_far() - before) / (len(large) * DIM * 4) < most


@pytest.fixture(scope="module")
def levelled(make_store):
    store = make_store(steep(ROWS, 256))
    assert len(store.raw.screen.levels.cuts) > 1
    return store


def with_nearest(store, some):
    return [
        (w, line[0]) for w, line in zip(some, fastsim.neighbours(store, some).words, strict=True)
    ]


@pytest.mark.parametrize(
    ("search", "most"),
    [
        (lambda store, some, _: fastsim.neighbours(store, some), 0.7),
        (lambda store, some, _: fastsim.neighbours(store, some, metric="euclidean"), 0.7),
        (lambda store, some, _: fastsim.within(store, some, 0.9), 0.27),
        (lambda store, some, _: fastsim.rank(store, with_nearest(store, some)), 0.6),
        (lambda store, _, folder: fastsim.knn_graph(store, folder / "graph.h5"), 0.8),
    ],
    ids=["cosine", "euclidean", "within", "rank", "graph"],
)
def test_levels_spare_most_products(levelled, counts, tmp_path, search, most):
    search(levelled, words(range(640)), tmp_path)
    assert counts()["floats"] == 0
    assert 0.25 <= counts()["multiplied"] * LANES / (counts()["codes"] * levelled.dim) < most


@counts_bytes
def test_one_query_reads_only_the_leading_levels(levelled):
    fastsim.within(levelled, "w0", 0.9)
    before = read_so_far()
    fastsim.within(levelled, "w1", 0.9)
    assert read_so_far() - before < ROWS * levelled.dim / 4


@pytest.fixture
def batches(monkeypatch):
    """The kind and size of each batch that is put to all the rows."""
    seen, run = [], Scan.run

    def noting(scan, batch, reduction, counted=True):
        seen.extend([(type(batch).__name__, batch.width)] * counted)
        return run(scan, batch, reduction, counted=counted)

    monkeypatch.setattr(Scan, "run", noting)
    return seen


@pytest.mark.parametrize("metric", oracle.METRICS)
def test_up_to_32_queries_need_no_scan(levelled, batches, metric):
    for count in 1, 3, 4, 32, 33:
        fastsim.neighbours(levelled, words(range(count)), metric=metric)
    assert batches == [("VectorBatch", 33)]


@pytest.mark.parametrize(
    ("metric", "caution"), [*((metric, None) for metric in oracle.METRICS), ("cosine", -0.3)]
)
def test_many_queries_on_a_small_budget_share_a_pass(
    make_store, batches, monkeypatch, metric, caution
):
    store = make_store(steep(3000, 384), cuts=(64, 128))
    queries = steep(2500, 384, seed=1)
    queries[7] *= metric in ("cosine", "correlation")
    expected = fastsim.neighbours(store, queries, metric=metric)
    batches.clear()
    if caution:  # so that many are searched again
        monkeypatch.setattr(reductions, "caution_for", lambda *_: caution)
    found = fastsim.neighbours(store, queries, metric=metric, memory="16MB", threads=2)
    assert batches == [("LeanBatch", 2500)]
    assert_array_equal(found.rows, expected.rows)
    assert_array_equal(found.scores, expected.scores)


def test_a_lean_batch_gives_way_where_the_float_path_is_needed(make_store, batches):
    vectors = table("clustered", 3000, 300)
    found = fastsim.neighbours(make_store(vectors), words(range(1500)), memory="16MB", threads=2)
    assert [kind for kind, _ in batches[:2]] == ["LeanBatch", "VectorBatch"]
    rows, scores = oracle.neighbours(vectors, range(0, 1500, 100), 10)
    assert_array_equal(found.rows[::100], rows)
    assert_array_equal(found.scores[::100], scores)
