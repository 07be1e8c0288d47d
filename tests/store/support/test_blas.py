"""BLAS is limited for every caller, and is left as it was found."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401 (which loads a BLAS)
import pytest
import threadpoolctl

from fastsim.engine.threads import serial_blas


def counts():
    pools = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
    return {pool["num_threads"] for pool in pools}


@pytest.fixture
def callers():
    """Two threads that outlive their calls, with BLAS on two threads."""
    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:
        if counts() != {2}:
            pytest.skip("needs a BLAS whose threads can be set")
        yield [lambda job, *given, pool=pool: pool.submit(job, *given).result() for pool in (a, b)]


def overlap(callers, count):
    """The first to enter is the first to leave. What each sees inside, and afterwards."""
    limits = [serial_blas(), serial_blas()]
    seen = []
    for caller, limit in zip(callers, limits, strict=True):
        caller(limit.__enter__)
    for caller, limit in zip(callers, limits, strict=True):
        seen.append(caller(count))
        caller(limit.__exit__, None, None, None)
    return seen + [caller(count) for caller in callers]


def test_whichever_thread_leaves_last_restores_the_count(callers):
    assert overlap(callers, counts) == [{1}, {1}, {2}, {2}]


def test_a_limit_that_each_thread_has_for_itself(callers, monkeypatch):
    from fastsim_store.support import blas

    class Library(threading.local):
        count = 8

        def get_num_threads(self):
            return self.count

        def set_num_threads(self, count):
            self.count = count

    library = Library()
    monkeypatch.setattr(blas, "_libraries", lambda _: {"by thread": library})
    assert overlap(callers, library.get_num_threads) == [1, 1, 8, 8]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_another_thread_is_limited_during_a_fork(callers):
    """A fork hangs if OpenBLAS is running on several threads."""
    with serial_blas():
        pass
    callers[0]((limit := serial_blas()).__enter__)
    inside = callers[0](counts)
    if not (child := os.fork()):
        os._exit(7 * (counts() == {2}))
    callers[0](limit.__exit__, None, None, None)
    assert (inside, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) == ({1}, 7)
