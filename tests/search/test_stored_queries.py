"""A store or a file of vectors as the queries of a search, and `source=`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim
from tests import oracle
from tests.search.test_pairs import every_metric, matrix

RANDOM = np.random.default_rng(0)
VECTORS = RANDOM.integers(-3, 4, (80, 6)).astype("f4")
OTHERS = RANDOM.integers(-3, 4, (30, 6)).astype("f4")


@pytest.fixture(scope="module")
def store(make_store):
    return make_store(VECTORS)


@pytest.fixture(scope="module")
def source(make_store):
    return make_store(OTHERS)


@pytest.mark.filterwarnings("error")
def test_a_file_of_vectors(store, source, tmp_path):
    np.save(bare := tmp_path / "bare.npy", OTHERS)
    named = fastsim.export(source, tmp_path / "named.txt")
    expected = fastsim.within(store, OTHERS, 0.5)
    for path, prefix in [(bare, ""), (named, "w"), (source.path, "w")]:
        found = fastsim.neighbours(store, path, 3, temp_dir=tmp_path)
        assert found.queries == [f"{prefix}{row}" for row in range(30)]
        lines = oracle.top(matrix(OTHERS, VECTORS, "cosine"), 3)
        assert_array_equal((found.rows, found.scores), lines)
        found = fastsim.within(store, path, 0.5)
        assert found["query"].tolist() == [f"{prefix}{row}" for row in expected["query"]]
        assert found[["row", "score"]].equals(expected[["row", "score"]])
    assert fastsim.pairs(store, 0.5, named).equals(fastsim.pairs(store, 0.5, source))
    assert set(tmp_path.iterdir()) == {bare, named}


def test_text_is_a_word_even_if_it_names_a_file(store, source):
    with pytest.raises(fastsim.UnknownWordError, match="pathlib.Path"):
        fastsim.neighbours(store, str(source.path))


@pytest.mark.parametrize("name", ["our.npy", "our new.CSV", "our.txt.gz"])
@pytest.mark.parametrize("unknown", ["error", "skip"])
def test_the_name_of_a_file_is_not_composed(make_store, tmp_path, monkeypatch, name, unknown):
    store = make_store(VECTORS[:7], ["our", "new", "npy", "csv", "txt", "gz", "key.npy"])
    monkeypatch.chdir(tmp_path)
    options = {"lookup": "flexible", "unknown": unknown}
    composed = fastsim.neighbours(store, name, **options).stand_ins
    assert composed
    (tmp_path / name).touch()
    (tmp_path / "key.npy").touch()
    for search in (fastsim.neighbours, fastsim.within):
        with pytest.raises(fastsim.UnknownWordError, match="pathlib.Path.*in a list"):
            search(store, name, 1, **options)
    assert fastsim.neighbours(store, [name], **options).stand_ins == composed
    assert fastsim.neighbours(store, "key.npy", **options).queries == ["key.npy"]


def test_a_fault_in_a_file_is_named(store, tmp_path):
    path = tmp_path / "q.npy"
    for values, message in [
        (np.eye(3), "q.npy has 3 dimensions"),
        (np.full((2, 6), np.nan), "queries: .*q.npy"),
        (np.eye(7, 6), "'6' has no cosine"),
    ]:
        np.save(path, values)
        with pytest.raises(fastsim.InputError, match=message):
            fastsim.neighbours(store, path)
    with pytest.warns(fastsim.FastsimWarning, match="1 with no cosine in .*q.npy"):
        assert set(fastsim.within(store, path, -1, unknown="skip")["query"]) == set("012345")


@pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
def test_a_query_whose_key_repeats_has_its_own_vector(store, make_store):
    found = fastsim.neighbours(store, make_store(OTHERS[:3], "aba"))
    assert_array_equal(found.rows, fastsim.neighbours(store, OTHERS[:3]).rows)


@every_metric
def test_within_and_rank_from_a_source(store, source, metric):
    scores = matrix(OTHERS, VECTORS, metric)
    order = oracle.ranking(scores[2], metric)
    found = fastsim.within(store, "w2", scores[2, order[-1]], metric=metric, source=source)
    assert_array_equal([found["row"], found["score"]], [order, scores[2, order]])
    pairs = [("w2", f"w{row}") for row in order]
    assert_array_equal(fastsim.rank(store, pairs, metric=metric, source=source.path), range(1, 81))


def test_each_word_of_a_pair_is_looked_up_in_its_own_store(store, source):
    with pytest.raises(fastsim.UnknownWordError, match=source.path.name):
        fastsim.rank(store, [("w50", "w1")], source=source)
    with pytest.warns(fastsim.FastsimWarning, match="first words: skipped 1"):
        found = fastsim.rank(store, [("w50", "w1"), ("w1", "w50")], source=source, unknown="skip")
    assert np.isnan(found).tolist() == [True, False]
