import threading

import numpy as np
import pytest

import fastsim
from fastsim_store.support import threads
from fastsim_store.support.threads import by_bytes, in_order, spans_within


@pytest.fixture(params=[0, 1, 99])
def limited(request, monkeypatch):
    """A system that lets only so many more threads run."""
    start, most = threading.Thread.start, threading.active_count() + request.param

    def start_if_allowed(thread):
        if threading.active_count() >= most:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_if_allowed)


def test_work_is_done_with_as_many_threads_as_can_start(limited, tmp_path):
    assert list(in_order(str, range(50), 8)) == list(map(str, range(50)))
    vectors = np.random.default_rng(0).standard_normal((3000, 300), np.float32)
    blocks = (
        ([f"w{row}" for row in range(n, n + 500)], vectors[n : n + 500])
        for n in range(0, 3000, 500)
    )
    store = fastsim.convert(blocks, tmp_path / "s.h5", threads=8)
    assert fastsim.verify(store, threads=8) and np.array_equal(store.vectors, vectors)


def test_no_thread_starts_without_address_space_for_the_work(monkeypatch):
    monkeypatch.setattr(threads, "address_space_left", lambda: 100 * 2**20)
    assert threads.start_threads(int, 4) == []


def test_a_failure_or_an_early_stop_leaves_no_thread():
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        list(in_order(lambda number: 1 / number, range(-9, 9), 3))
    results = in_order(str, range(99), 3)
    assert next(results) == "0"
    results.close()
    assert set(threading.enumerate()) <= before


def test_batches_by_cost():
    assert list(spans_within(np.array([2, 3, 9, 1, 4, 1]), 5)) == [(0, 2), (2, 3), (3, 5), (5, 6)]
    words = ["a", "b", "c" * 500, "d", "e", "f"]
    assert list(by_bytes(words, 1000, most=2)) == [words[:2], words[2:3], words[3:5], ["f"]]
