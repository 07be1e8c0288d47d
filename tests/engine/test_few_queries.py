"""Few queries on tables large enough for the high plane to be read alone."""

import os
import threading
from unittest import mock

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from xxhash import xxh3_64_intdigest

import fastsim
from fastsim.engine import small_search, threads
from tests import oracle
from tests.tables import KINDS, steep, table, words

ROWS, DIM = 20_000, 38


def check(found, vectors, queries, k, metric="cosine", **oracle_options):
    rows, scores = oracle.neighbours(vectors, queries, k, metric, **oracle_options)
    assert_array_equal(found.rows, rows)
    assert_array_equal(found.scores, scores)


def as_codes_1(path):
    """Rewrite a small store's codes of one level as the first release wrote them."""
    with h5py.File(path, "r+") as file:
        screen = file["screen"]
        high, low = (np.hstack([screen[p][:] % 16, screen[p][:] // 16]) for p in ("high", "low"))
        facts = screen["quantisation"][:]
        facts[:, 1] = screen["residuals"]
        for name, values in {"codes": 8 * high + low, "facts": facts}.items():
            screen[name] = values
            file[f"checksums/screen/{name}"] = np.uint64([xxh3_64_intdigest(values.tobytes())])
        file.attrs["codes_version"] = 1
    return fastsim.open(path)


@pytest.fixture(scope="module", params=["codes 1", "one level", "levels"])
def store(request, make_store):
    if request.param == "levels":
        return make_store(steep(ROWS, 150))
    made = make_store(table("normal", ROWS, DIM))
    return as_codes_1(made.path) if request.param == "codes 1" else made


@pytest.fixture(scope="module")
def vectors(store):
    return store.vectors[:]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table(make_store, kind):
    vectors = table(kind, ROWS, DIM)
    vectors[[0, 3], 0] /= 2  # a constant query has no correlation
    with make_store(vectors) as store:
        for metric, k, queries in zip(
            oracle.METRICS, [10, 1, 3, 100], [[0], [0, 3], [0, 3, 6], [3]], strict=True
        ):
            found = fastsim.neighbours(store, words(queries), k, metric=metric, threads=3)
            check(found, vectors, queries, k, metric)
        metric, queries = oracle.METRICS[KINDS.index(kind) % 4], [0, 3] * 3
        found = fastsim.neighbours(store, words(queries), metric=metric, threads=3)
        check(found, vectors, queries, 10, metric)


@pytest.mark.parametrize("count", [1, 3, 9])
@pytest.mark.parametrize("memory", ["9MB", "64MB"], ids=["scan", "kept buffers"])
def test_masks_and_exclusions(store, vectors, count, memory):
    mask, queries = np.random.default_rng(0).random(ROWS) < 0.4, np.arange(count)
    best = oracle.neighbours(vectors, queries, 30, among=np.flatnonzero(mask))[0][:, ::2].ravel()
    found = fastsim.neighbours(
        store, words(queries), among=mask, exclude=words(best), memory=memory
    )
    check(found, vectors, queries, 10, among=np.flatnonzero(mask), without=best)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_search_that_starts_at_its_own_row_goes_all_the_way_round(store, vectors, threads):
    for own, among in (0, ROWS), (7777, ROWS), (ROWS - 1, ROWS), (9000, 9001), (12_345, 9001):
        found = fastsim.neighbours(store, f"w{own}", 40, among=among, threads=threads)
        check(found, vectors, [own], 40, among=np.arange(among))


def test_kept_buffers_serve_each_next_search(store, vectors):
    """The number of queries picks the screen, and the panels that it has."""
    for count, metric in zip([4, 1, 17, 16, 32, 3, 5, 5], oracle.METRICS * 2, strict=True):
        queries = np.arange(count) * 601
        found = fastsim.neighbours(store, words(queries), metric=metric, threads=2)
        check(found, vectors, queries, 10, metric)


@pytest.mark.parametrize("count", [2, 20])
def test_scores_that_rise_to_the_last_row(make_store, count):
    """Every row is a hit when it is met, so the screen keeps stopping for room."""
    angles = np.linspace(3, 0, 40_000)
    vectors = np.column_stack([np.cos(angles), np.sin(angles), table("normal", 40_000, 6) / 999])
    vectors = vectors.astype(np.float32)
    queries = vectors[-count:] + np.float32(0.001)
    found = fastsim.neighbours(make_store(vectors), queries, threads=2)
    rows, scores = oracle.top([oracle.scores(vectors, query) for query in queries], 10)
    assert_array_equal(found.rows, rows)
    assert_array_equal(found.scores, scores)


@pytest.mark.parametrize("place", [0, 30, 9000])
def test_one_rank_and_one_band(store, vectors, place):
    scores = oracle.scores(vectors, vectors[0])
    ranking = oracle.ranking(scores, without=[0])
    assert fastsim.rank(store, ["w0", f"w{ranking[place]}"]).tolist() == [place + 1]
    low, high = scores[ranking[[place + 5, place]]]
    assert_array_equal(
        fastsim.within(store, "w0", low, upper=high)["row"], ranking[place : place + 6]
    )


@pytest.mark.parametrize("queries", [[1], [1, 2, 3, 4, 5]])
def test_a_threshold_that_rises_too_far_is_caught(store, vectors, monkeypatch, queries):
    monkeypatch.setattr(small_search, "caution_for", lambda *_: -20.0)
    with fastsim.open(store.path) as fresh:
        check(fastsim.neighbours(fresh, words(queries)), vectors, queries, 10)


@pytest.mark.skipif(not hasattr(os, "RWF_NOWAIT"), reason="only Linux says what it has cached")
def test_rows_that_are_not_cached_are_asked_for_first(store, vectors, monkeypatch):
    preadv, asked = os.preadv, []

    def cold(file, buffers, offset, flags=0):
        if flags:
            raise BlockingIOError
        return preadv(file, buffers, offset)

    monkeypatch.setattr(os, "preadv", cold)
    monkeypatch.setattr(os, "posix_fadvise", lambda file, offset, *rest: asked.append(offset))
    check(found := fastsim.neighbours(store, "w1", 100, threads=1), vectors, [1], 100)
    assert set(store.raw.vectors.offsets(found.rows[0])) <= set(asked)


def test_threads_are_kept_until_the_store_is_closed(store, monkeypatch):
    monkeypatch.setattr(threads, "_IDLE_SECONDS", 60)
    before = set(threading.enumerate())
    with fastsim.open(store.path) as fresh:
        fastsim.neighbours(fresh, "w1", threads=3)
        started = set(threading.enumerate()) - before
        fastsim.neighbours(fresh, "w2", threads=3)
        assert len(started) == 2 and set(threading.enumerate()) - before == started
    assert not set(threading.enumerate()) - before


@pytest.mark.parametrize("count", [1, 50])
def test_the_caller_does_the_work_of_threads_that_cannot_start(store, vectors, monkeypatch, count):
    monkeypatch.setattr(threading.Thread, "start", mock.Mock(side_effect=RuntimeError))
    with fastsim.open(store.path) as fresh:
        found = fastsim.neighbours(fresh, words(range(count)), threads=48)
    check(found, vectors, range(count), 10)


def test_rescoring_goes_on_when_its_room_for_rows_is_full(make_store, monkeypatch):
    monkeypatch.setattr(small_search, "_RESCORED_BYTES", 3 * 4 * 32)
    vectors = table("normal", 2000, 32)
    found = fastsim.neighbours(make_store(vectors), ["w5", "w6"], 50)
    assert_array_equal((found.rows, found.scores), oracle.neighbours(vectors, [5, 6], 50))
