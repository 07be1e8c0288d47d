"""A graph's file that is damaged, overwritten or cut short gives the old lines or an error."""

import os
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xxhash
from numpy.testing import assert_array_equal

import fastsim
from fastsim.search import graph_file
from fastsim.search.graph_file import GraphFile
from tests import oracle
from tests.store.format.test_flips import flipped, place_in, plain, refuses
from tests.tables import table

HERE = Path(__file__).parent
VECTORS = np.arange(24).reshape(6, 4) ** 2 % 7  # of both files here; never remake them


@pytest.fixture(scope="module")
def store(make_store):
    return make_store(table("zeros", 200, 8))


@pytest.fixture(params=[True, False], ids=["with checks", "without"])
def make_graph(request, store, tmp_path):
    def make(name="graph.h5", metric="cosine"):
        fastsim.knn_graph(store, tmp_path / name, 3, metric=metric)
        if not request.param:
            with h5py.File(tmp_path / name, "r+") as file:
                del file["checks"]
        return tmp_path / name

    return make


def arrays_of(path):
    return GraphFile(graph_file.open_file(path)).arrays


def test_a_graph_with_checks_opens_and_is_as_documented():
    graph = fastsim.open_graph(HERE / "graph-with-checks.h5")
    rows, scores = oracle.neighbours(VECTORS, range(6), 2)
    assert_array_equal((graph.rows, graph.scores), (rows, scores))
    lines = [a.tobytes() + b.tobytes() for a, b in zip(graph.rows, graph.scores, strict=True)]
    with h5py.File(graph.path) as file:
        assert list(file["checks"]) == [xxhash.xxh3_64_intdigest(b) % 2**32 | 1 for b in lines]


@pytest.mark.parametrize("metric", ["cosine", "correlation", "dot", "euclidean"])
def test_flips_all_over_the_file(make_graph, store, metric):
    path = make_graph(metric=metric)
    arrays = arrays_of(path)
    against = None if "checks" in arrays else store
    expected = plain(fastsim.open_graph(path, store=store))
    random = np.random.default_rng(0)
    places = [place_in(array, random) for array in list(arrays.values()) * 5]
    places += random.integers(arrays["rows"].start, size=10).tolist()
    refused = 0
    for place in places:
        with flipped(path, place, random.integers(1, 7)):

            def read():
                graph = fastsim.open_graph(path, store=against)
                return graph.rows, graph.scores, None

            refused += refuses(read, path, expected)
    assert refused > 12


def test_a_released_graph_is_checked_against_its_store(make_store, store, tmp_path):
    path = shutil.copy(HERE / "graph-format-1.h5", tmp_path / "graph.h5")
    its_own = make_store(VECTORS.astype("f4"), "abcdef")
    assert len(fastsim.open_graph(path, store=its_own)) == 6
    with pytest.raises(fastsim.FastsimError, match="not made from"):
        fastsim.open_graph(path, store=store)
    refusal = pytest.raises(fastsim.FastsimError, match="damaged: line 1 ")
    with flipped(path, arrays_of(path)["scores"].start + 16, 0), refusal:
        fastsim.open_graph(path, store=its_own)
    for name, byte in [("rows", 0), ("rows", 7), ("scores", 7)]:  # these show without the store
        refusal = pytest.raises(fastsim.FastsimError, match="damaged: line 0 ")
        with flipped(path, arrays_of(path)[name].start + byte, 6), refusal:
            fastsim.open_graph(path).to_sparse()


@pytest.mark.parametrize("held", [True, False], ids=["in memory", "on disk"])
@pytest.mark.parametrize("harm", ["overwrite", "truncate"])
def test_a_file_that_changes_under_an_open_graph(make_graph, monkeypatch, harm, held):
    path = make_graph()
    if not held:
        monkeypatch.setattr(graph_file, "cache_bytes", lambda budget: 0)
    used, unused = (fastsim.open_graph(path) for _ in range(2))
    rows = used.rows
    expected = np.array([rows, used.scores])
    if harm == "overwrite":
        shutil.copyfile(make_graph("other.h5", "euclidean"), path)
    else:
        os.truncate(path, 100)
    assert type(rows) is np.ndarray and not rows.flags.writeable
    assert_array_equal([rows, used.scores], expected)
    for read in [lambda: unused.rows, lambda: pickle.loads(pickle.dumps(used))]:
        with pytest.raises(fastsim.FastsimError, match="graph.h5 .*damaged"):
            read()


def test_a_graph_outlives_its_name_and_the_working_folder(make_graph, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    graph = fastsim.open_graph(make_graph().name)
    monkeypatch.chdir(tmp_path.parent)
    expected = pickle.loads(pickle.dumps(graph)).rows
    (tmp_path / "graph.h5").unlink()
    assert_array_equal(graph.rows, expected)


@pytest.mark.parametrize("harm", [None, "rows", "scores", "done"])
def test_resuming_goes_on_from_the_last_sound_line(make_graph, store, tmp_path, monkeypatch, harm):
    expected = plain(fastsim.open_graph(make_graph("whole.h5")))
    partial = make_graph("graph.h5.partial")
    with h5py.File(partial, "r+") as file:
        for name in set(file) - {"done"}:
            file[name][100:] = 0
        file["done"][0] = 164 if harm == "done" else 100
        if harm in ("rows", "scores"):
            file[harm][60] = (file[harm][60].view("i8") ^ 1).view(file[harm].dtype)
    starts = []
    append = GraphFile.append
    monkeypatch.setattr(GraphFile, "append", lambda s, *a: starts.append(s.done) or append(s, *a))
    assert plain(fastsim.knn_graph(store, tmp_path / "graph.h5", 3)) == expected
    assert starts[0] == (60 if harm in ("rows", "scores") else 100)
    assert "checks" in arrays_of(tmp_path / "graph.h5")
