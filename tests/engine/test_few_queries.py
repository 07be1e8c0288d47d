"""Few queries on tables large enough for the high plane to be read alone."""

import os
import threading
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim
from fastsim.engine import small_search, threads
from fastsim_store.format import codecs
from fastsim_store.write import writer
from tests import oracle
from tests.tables import KINDS, table, words

ROWS, DIM = 20_000, 38


def check(found, vectors, queries, k, metric="cosine", **oracle_options):
    rows, scores = oracle.neighbours(vectors, queries, k, metric, **oracle_options)
    assert_array_equal(found.rows, rows)
    assert_array_equal(found.scores, scores)


@pytest.fixture(scope="module")
def vectors():
    return table("normal", ROWS, DIM)


@pytest.fixture(scope="module", params=[1, 2], ids=["codes 1", "codes 2"])
def store(request, make_store, vectors):
    codec = codecs.CODECS[request.param]
    with (
        mock.patch.object(codecs, "NEWEST", codec),
        mock.patch.object(writer, "NEWEST", codec),
    ):
        return make_store(vectors)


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


@pytest.mark.parametrize("count", [1, 3, 9])
@pytest.mark.parametrize("memory", ["9MB", "64MB"], ids=["scan", "kept buffers"])
def test_masks_and_exclusions(store, vectors, count, memory):
    mask, queries = np.random.default_rng(0).random(ROWS) < 0.4, np.arange(count)
    best = oracle.neighbours(vectors, queries, 30, among=np.flatnonzero(mask))[0][:, ::2].ravel()
    found = fastsim.neighbours(
        store, words(queries), among=mask, exclude=words(best), memory=memory
    )
    check(found, vectors, queries, 10, among=np.flatnonzero(mask), without=best)


@pytest.mark.parametrize("place", [0, 30, 9000])
def test_one_rank_and_one_band(store, vectors, place):
    scores = oracle.scores(vectors, vectors[0])
    ranking = oracle.ranking(scores, without=[0])
    assert fastsim.rank(store, ["w0", f"w{ranking[place]}"]).tolist() == [place + 1]
    low, high = scores[ranking[[place + 5, place]]]
    assert_array_equal(
        fastsim.within(store, "w0", low, upper=high)["row"], ranking[place : place + 6]
    )


def test_a_threshold_that_rises_too_far_is_caught(store, vectors, monkeypatch):
    monkeypatch.setattr(small_search, "caution_for", lambda dim: -20.0)
    with fastsim.open(store.path) as fresh:
        check(fastsim.neighbours(fresh, "w1"), vectors, [1], 10)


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
