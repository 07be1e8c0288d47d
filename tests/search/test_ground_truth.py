"""A graph of other queries, its exports, and the recall of an index against it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim
from fastsim.search import knn_graph
from fastsim.search.graph_file import GraphFile
from tests import oracle
from tests.search.test_graph_file import VECTORS as OF_THE_KEPT_FILE
from tests.search.test_graph_file import arrays_of
from tests.search.test_pairs import awkward, every_metric, matrix
from tests.store.format.test_flips import flipped

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
VECTORS, KEYS = awkward(200, 0)
QUERIES, QUERY_KEYS = awkward(60, 1)


@pytest.fixture(scope="module")
def store(make_store):
    return make_store(VECTORS, KEYS)


@pytest.fixture(scope="module")
def queries(make_store):
    return make_store(QUERIES, QUERY_KEYS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def truth(k, metric="cosine", among=None):
    return oracle.top(matrix(QUERIES, VECTORS, metric), k, metric, among)


def lines(graph):
    return graph.rows, graph.scores


@every_metric
def test_every_row_answers_every_query(store, queries, metric, path):
    graph = fastsim.knn_graph(store, "g.h5", 7, queries=queries, metric=metric)
    assert_array_equal(lines(graph), truth(7, metric))
    one = fastsim.knn_graph(store, "one.h5", 7, queries=VECTORS[-1:], metric=metric)
    assert_array_equal(lines(one), oracle.top(matrix(VECTORS[-1:], VECTORS, metric), 7, metric))


def test_queries_in_any_form(store, queries):
    np.save("q.npy", QUERIES)
    np.insert(QUERIES.view("i4"), 0, 5, axis=1).tofile("q.fvecs")
    with h5py.File("benchmark.hdf5", "w") as file:
        file.update(train=VECTORS, test=QUERIES)
    before = set(Path().iterdir())
    for given in [queries.path, "q.npy", Path("q.fvecs"), "benchmark.hdf5", QUERIES]:
        graph = fastsim.knn_graph(store, "g.h5", 300, queries=given, among=150, overwrite=True)
        assert graph.k == 150 and graph.to_sparse().shape == (60, 200)
        assert_array_equal(graph.rows[:, :5], truth(5, among=range(150))[0])
    assert set(Path().iterdir()) == before | {Path("g.h5")}
    with ThreadPoolExecutor(2) as pool:
        farmed = fastsim.knn_graph(store, "farmed.h5", 5, queries="q.npy", executor=pool)
    assert_array_equal(lines(farmed), truth(5))
    with pytest.raises(fastsim.InputError, match="queries: .* has 3 dimensions"):
        fastsim.knn_graph(store, "new.h5", queries=np.eye(3))
    with pytest.raises(fastsim.InputError, match="include_self"):
        farmed.to_sparse(include_self=True)


def test_it_resumes_with_the_same_queries_only(store, monkeypatch):
    def append(file, *found):
        starts.append(file.done)
        if len(starts) == 3:
            raise KeyboardInterrupt
        write(file, *found)

    starts = []
    write = GraphFile.append
    np.save("q.npy", QUERIES)
    monkeypatch.setattr(GraphFile, "append", append)
    monkeypatch.setattr(knn_graph, "_QUERIES_AT_ONCE", 20)
    with pytest.raises(KeyboardInterrupt):
        fastsim.knn_graph(store, "g.h5", 5, queries="q.npy")
    for other in (None, QUERIES[::-1]):
        with pytest.raises(fastsim.InputError, match="begun with other queries"):
            fastsim.knn_graph(store, "g.h5", 5, queries=other)
    assert_array_equal(lines(fastsim.knn_graph(store, "g.h5", 5, queries="q.npy")), truth(5))
    assert starts == [0, 20, 40, 40]


def test_only_a_graph_of_queries_has_the_new_version(store, queries):
    for given, version in [(None, 1), (queries, 2)]:
        with h5py.File(fastsim.knn_graph(store, f"{version}.h5", queries=given).path) as file:
            assert file.attrs["format_version"] == version
    kept = fastsim.open_graph(Path(__file__).parent / "graph-format-2.h5")
    scores = matrix(OF_THE_KEPT_FILE[:3] + 1, OF_THE_KEPT_FILE, "cosine")
    assert_array_equal(lines(kept), oracle.top(scores, 2))


def test_ivecs_and_ibin(store, queries):
    graph = fastsim.knn_graph(store, "g.h5", 4, queries=queries)
    rows = truth(4)[0]
    found = np.fromfile(graph.export("t.ivecs"), "<i4").reshape(60, 5)
    assert (found[:, 0] == 4).all() and (found[:, 1:] == rows).all()
    assert np.fromfile(graph.export("t.ibin"), "<i4").tolist() == [60, 4, *rows.ravel()]
    with pytest.raises(fastsim.InputError, match="End it in one of .ivecs"):
        graph.export("t.csv")
    with flipped("g.h5", arrays_of(graph.path)["rows"].start, 0):
        for use in (lambda g: g.export("damaged.ibin"), lambda g: fastsim.recall(g, rows)):
            with pytest.raises(fastsim.FastsimError, match="g.h5 is damaged"):
                use(fastsim.open_graph("g.h5"))
    assert not Path("damaged.ibin").exists()


@pytest.mark.parametrize(("metric", "name"), [("cosine", "angular"), ("euclidean", "euclidean")])
def test_ann_benchmarks(store, metric, name):
    np.save("q.npy", QUERIES)
    fastsim.knn_graph(store, "g.h5", 4, queries="q.npy", metric=metric, among=150)
    rows, scores = truth(4, metric, range(150))
    distances = np.nan_to_num(scores if metric == "euclidean" else 1 - scores, nan=np.inf)
    with h5py.File(fastsim.open_graph("g.h5").export("t.hdf5")) as file:
        expected = {"type": "dense", "distance": name, "dimension": 5, "point_type": "float"}
        assert dict(file.attrs) == expected
        assert_array_equal(file["train"], VECTORS[:150], strict=True)
        assert_array_equal(file["test"], QUERIES, strict=True)
        assert_array_equal(file["neighbors"], rows.astype("i4"), strict=True)
        assert_array_equal(file["distances"], distances.astype("f4"), strict=True)
    with pytest.raises(fastsim.InputError, match="must be made with queries="):
        fastsim.knn_graph(store, "own.h5").export("own.hdf5")


def naive_recall(answers, scores, k, metric, own=False):
    right = true = 0
    for query, (line, given) in enumerate(zip(scores, answers, strict=True)):
        best = oracle.ranking(line, metric, without=[query] * own)[:k]
        given = [row for row in given if not (own and row == query)][:k]
        true += len(best)
        right += sum(
            row in best or (len(best) == k and line[row] == line[best[-1]])
            for row in set(given) - {-1}
        )
    return right / true


@every_metric
def test_recall(store, queries, metric):
    graph = fastsim.knn_graph(store, "g.h5", 8, queries=queries, metric=metric)
    scores = matrix(QUERIES, VECTORS, metric)
    # An exact index that gives ties to the higher row.
    other_ties = 199 - oracle.top(scores[:, ::-1], 8, metric)[0]
    other_ties[other_ties == 200] = -1
    assert (np.sort(other_ties) != np.sort(graph.rows)).any()
    random = np.random.default_rng(0)
    wrong = np.where(random.random((60, 8)) < 0.4, random.integers(-1, 200, (60, 8)), other_ties)
    wrong[:, 2] = wrong[:, 1]
    for k in (1, 3, 8):
        assert fastsim.recall(graph, other_ties[:, :k]) == 1
        assert fastsim.recall("g.h5", wrong, k) == naive_recall(wrong, scores, k, metric) < 1


def test_recall_passes_over_a_querys_own_row(make_store):
    graph = fastsim.knn_graph(make_store(VECTORS), "g.h5", 4, metric="euclidean")
    scores = matrix(VECTORS, VECTORS, "euclidean")
    answers = oracle.top(scores, 5, "euclidean")[0]
    assert fastsim.recall(graph, answers) == 1
    with pytest.warns(fastsim.FastsimWarning, match="own row.*5 answers"):
        found = fastsim.recall(graph, answers[:, :4])
    assert found == naive_recall(answers[:, :4], scores, 4, "euclidean", own=True)


def test_answers_in_any_form(store, queries):
    graph = fastsim.knn_graph(store, "g.h5", 4, queries=queries)
    np.save("a.npy", graph.rows)
    both = graph.export("a.ibin").read_bytes() + graph.scores.astype("f4").tobytes()
    Path("both.ibin").write_bytes(both)
    files = [graph.export("a.ivecs"), "a.ibin", "both.ibin", "a.npy"]
    for answers in [*files, graph, graph.rows.tolist(), graph.rows.astype("u8")]:
        assert fastsim.recall(graph, answers) == 1
    Path("cut.ibin").write_bytes(both[:-4])
    Path("empty.ivecs").touch()
    for answers, k, message in [
        (graph.rows[1:], None, "59 lines"),
        (graph.scores, None, "whole numbers"),
        (graph.rows + 200, None, "line 0 of rows holds"),
        (graph.rows, 5, "k is 5"),
        ("cut.ibin", None, "cut.ibin is no whole"),
        ("empty.ivecs", None, "empty.ivecs is no whole"),
        ("none.npy", None, "none.npy"),
    ]:
        with pytest.raises(fastsim.FastsimError, match=message):
            fastsim.recall(graph, answers, k)


def test_the_vectors_are_found_again_or_asked_for(store, queries):
    Path("old").mkdir()
    shutil.copy(store.path, "old/s.h5")
    np.save("old/q.npy", QUERIES)
    answers = fastsim.knn_graph("old/s.h5", "old/g.h5", 4, queries="old/q.npy").rows[::-1]
    expected = fastsim.recall("old/g.h5", answers)
    Path("old").rename("new")
    assert fastsim.recall("new/g.h5", answers) == expected
    np.save("new/q.npy", QUERIES[::-1])
    with pytest.raises(fastsim.InputError, match="not made from .*q.npy.*queries="):
        fastsim.recall("new/g.h5", answers)
    Path("new/s.h5").unlink()
    with pytest.raises(fastsim.InputError, match="give store="):
        fastsim.recall("new/g.h5", answers)
    assert fastsim.recall("new/g.h5", answers, store=store, queries=QUERIES) == expected


def test_a_graph_leads_to_no_absolute_path(store):
    answers = fastsim.knn_graph(store, "g.h5", 4).rows[::-1].copy()
    with h5py.File("g.h5", "r+") as file:
        file.attrs["paths"] = np.bytes_(json.dumps({"store": str(store.path)}))
    with pytest.raises(fastsim.InputError, match="give store="):
        fastsim.recall("g.h5", answers)
