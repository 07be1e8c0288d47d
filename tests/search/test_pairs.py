"""`pairs` and `duplicates` against a naive float64 oracle."""

import csv
import itertools
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastsim
from fastsim.engine import searcher
from fastsim_store.support.resources import Resources
from tests import oracle
from tests.budget.test_budget import peak_of

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
every_metric = pytest.mark.parametrize("metric", oracle.METRICS)


def awkward(rows, seed):
    """Whole numbers, so that scores tie; with copies, zero and constant rows, and repeated keys."""
    random = np.random.default_rng(seed)
    vectors = random.integers(-2, 3, (rows, 5)).astype(np.float32)
    vectors[random.choice(rows, rows // 5)] = vectors[7]
    vectors[[3, rows - 2]] = 0
    vectors[11] = 1
    return vectors, [f"k{row % (rows - 40)}" for row in range(rows)]


@pytest.fixture(scope="module")
def tables(make_store):
    return [(each[0], make_store(*each)) for each in (awkward(330, 0), awkward(90, 1))]


def matrix(a, b, metric):
    return np.array([oracle.scores(b, row, metric) for row in a])


def reaching(scores, threshold, metric):
    return scores <= threshold if metric == "euclidean" else scores >= threshold


def thresholds(scores, metric):
    """Scores that occur, and so tie with the threshold; and the next float past each."""
    best_first = np.sort(scores[~np.isnan(scores)])[:: 1 if metric == "euclidean" else -1]
    for score in best_first[[0, len(best_first) // 12, len(best_first) * 3 // 5]]:
        yield score
        yield np.nextafter(score, -np.inf if metric == "euclidean" else np.inf)


def naive_duplicates(scores, threshold, metric):
    kept = []
    for row, line in enumerate(scores):
        near = oracle.ranking(line, metric, kept)[:1]
        if len(near) and reaching(line[near[0]], threshold, metric):
            yield row, near[0], line[near[0]]
        else:
            kept.append(row)


def assert_pairs(found, scores, wanted, a, b):
    rows = np.nonzero(wanted)
    assert list(found) == ["row_a", "row_b", "key_a", "key_b", "score"]
    assert_array_equal([found["row_a"], found["row_b"]], rows)
    assert_array_equal(found["score"], scores[rows])
    assert_array_equal(found["key_a"], np.array(a.words[:])[rows[0]])
    assert_array_equal(found["key_b"], np.array(b.words[:])[rows[1]])


@every_metric
def test_pairs(tables, metric, path):
    (vectors, store), (others, other) = tables
    own, across = matrix(vectors, vectors, metric), matrix(vectors, others, metric)
    for threshold in thresholds(own, metric):
        found = fastsim.pairs(store, threshold, metric=metric)
        assert_pairs(found, own, np.triu(reaching(own, threshold, metric), 1), store, store)
        found = fastsim.pairs(store, threshold, other, metric=metric)
        assert_pairs(found, across, reaching(across, threshold, metric), store, other)


@every_metric
def test_duplicates(tables, metric, path):
    vectors, store = tables[0]
    scores = matrix(vectors, vectors, metric)
    for threshold in thresholds(scores, metric):
        found = fastsim.duplicates(store, threshold, metric=metric)
        assert list(found) == ["row", "key", "duplicate_of", "score"]
        lines = found[["row", "duplicate_of", "score"]].itertuples(index=False, name=None)
        assert list(lines) == list(naive_duplicates(scores, threshold, metric))
        assert found["key"].tolist() == [store.words[row] for row in found["row"]]


def test_a_dropped_row_drops_no_other(make_store):
    chain = make_store([[0.0], [1], [2], [3], [4], [2.5]])
    found = fastsim.duplicates(chain, 1.5, metric="euclidean")
    assert found[["row", "duplicate_of"]].to_numpy().tolist() == [[1, 0], [3, 2], [5, 2]]


@pytest.mark.parametrize(("batch", "room", "threads"), [(4, 40, 1), (64, 64, 2), (100, 900, 2)])
def test_neither_room_nor_threads_change_anything(tables, monkeypatch, batch, room, threads):
    (_, store), (_, other) = tables
    calls = [
        lambda **more: fastsim.pairs(store, 0.9, **more),
        lambda **more: fastsim.pairs(other, 0.9, store, **more),
        lambda **more: fastsim.duplicates(store, 0.9, **more),
    ]
    expected = [call() for call in calls]
    plan = searcher.make_plan
    monkeypatch.setattr(searcher, "make_plan", lambda *a, **k: plan(*a, **k, largest_batch=batch))
    monkeypatch.setattr(searcher, "_MOST_PAIRS_HELD", room)
    for call, frame in zip(calls, expected, strict=True):
        assert call(threads=threads).equals(frame)


@every_metric
def test_wide_vectors_have_the_bits_of_similarity(make_store, metric):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(2500, 160)) / np.arange(1, 161)
    vectors[1500:] = vectors[:1000] + 0.02 * random.normal(size=(1000, 160))
    store = make_store(vectors.astype("f4"))
    scores = fastsim.pairwise(store, store.words[:], metric=metric).to_numpy()
    threshold = np.quantile(scores, 0.002 if metric == "euclidean" else 0.998, method="nearest")
    found = fastsim.pairs(store, threshold, metric=metric, memory="12MB")
    assert_pairs(found, scores, np.triu(reaching(scores, threshold, metric), 1), store, store)
    asked = found[["key_a", "key_b"]]
    assert_array_equal(found["score"], fastsim.similarity(store, asked, metric=metric))
    dropped = set()
    for a, b in zip(found["row_a"], found["row_b"], strict=True):
        if a not in dropped:
            dropped.add(b)
    found = fastsim.duplicates(store, threshold, metric=metric, memory="12MB")
    assert found["row"].tolist() == sorted(dropped)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
@pytest.mark.parametrize("job", [fastsim.pairs, fastsim.duplicates])
def test_a_file_holds_the_same_table(tables, tmp_path, suffix, job):
    store = tables[0][1]
    for threshold in (0.3, 2):
        expected = job(store, threshold)
        output = tmp_path / f"{threshold}{suffix}"
        assert job(store, threshold, output=output, memory="9MB") == len(expected)
        if suffix == ".parquet":
            found = pd.read_parquet(output)
        else:
            delimiter = "," if suffix == ".csv" else "\t"
            found = pd.read_csv(output, sep=delimiter, converters={"score": float})
        assert found.to_dict("list") == expected.to_dict("list")


def test_keys_stay_text_in_a_file(make_store, tmp_path):
    store = make_store(np.ones((5, 2)), ["x", "=1+1", 'a,"b"', "two\nlines", "caf\udce9"])
    for suffix in (".csv", ".parquet"):
        fastsim.duplicates(store, 1, output=tmp_path / f"out{suffix}")
    with open(tmp_path / "out.csv", newline="") as file:
        keys = [line["key"] for line in csv.DictReader(file)]
    assert keys == ["'=1+1", 'a,"b"', r"two\nlines", r"caf\xe9"]
    keys = pd.read_parquet(tmp_path / "out.parquet")["key"].tolist()
    assert keys == [*store.words[1:4], r"caf\xe9"]
    assert fastsim.duplicates(store, 1)["key"].tolist() == store.words[1:]


@pytest.fixture(scope="module")
def copies(make_store):
    return make_store(np.ones((9000, 4)))


def test_too_many_pairs_are_refused_early(copies, make_store):
    with pytest.raises(fastsim.InputError, match="at least [\\d,]+, at 40 bytes each.*output="):
        fastsim.pairs(make_store(np.ones((900, 4))), 1, memory="9MB")
    with pytest.raises(fastsim.InputError, match="going by a sample.*output="):
        fastsim.pairs(copies, 1)


def test_a_sample_refuses_no_result_that_fits(make_store):
    vectors = np.random.default_rng(0).normal(size=(9000, 16))
    vectors[:670] = vectors[0]
    assert len(fastsim.pairs(make_store(vectors), 0.999, memory="9MB")) == 670 * 669 // 2


def test_copies_take_no_more_room(copies, make_store, tmp_path):
    def listed(memory):
        assert (fastsim.duplicates(copies, 1, memory=memory)["duplicate_of"] == [0] * 8999).all()

    def written(memory):
        output = tmp_path / "out.parquet"
        assert fastsim.pairs(few, 1, output=output, overwrite=True, memory=memory) == 700 * 699 // 2

    few = make_store(np.ones((700, 4)))
    for job in (listed, written):
        job(None)
        assert peak_of(job, 9e6) < 9e6


def test_what_is_refused(tables, make_store, tmp_path):
    store = tables[0][1]
    with pytest.raises(fastsim.InputError, match="other: .* has 3 dimensions"):
        fastsim.pairs(store, 0.5, make_store(np.eye(3)))
    for job, name in itertools.product([fastsim.pairs, fastsim.duplicates], ["a.xlsx", "a"]):
        with pytest.raises(fastsim.InputError, match="must end in .csv"):
            job(store, 0.5, output=tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_one_row_has_no_pairs(make_store):
    store = make_store([[1.0, 2]])
    assert fastsim.pairs(store, -1).empty and fastsim.duplicates(store, -1).empty


def test_the_bar_reaches_its_end(tables, monkeypatch):
    monkeypatch.setattr(Resources, "progress_bar", lambda *shown: nullcontext(steps.append))
    for job in (fastsim.pairs, fastsim.duplicates):
        steps = []
        job(tables[0][1], 0.5)
        assert sum(steps) == 330
